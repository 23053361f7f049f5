//! The entries that webhooks announce, and how far each has been told.

use scoregate_model::{Entry, Millis, Player, Seq};

use crate::log::{COLUMN_COUNT, COLUMNS, PLAYER_NAME, entry, name};
use crate::sql::Param::{Int, Text};
use crate::{GameLog, Result, Session};

impl GameLog {
    /// Holds a subscriber for `holder` until `until`. Returns where it is, or None if another holder has it.
    /// A new one begins at `start`. `told` is an entry's number and time: the subscriber moves on to it
    /// only if that is still in the log, since a ledger that goes back uses the number again.
    pub async fn hold_subscriber(
        &self,
        subscriber: &str,
        holder: i64,
        (start, told): (Seq, Option<(Seq, Millis)>),
        (now, until): (Millis, Millis),
    ) -> Result<Option<Seq>> {
        let sql = "INSERT INTO subscribers (game, name, holder, held_until, seq)
                   VALUES ($1, $2, $3, $4, $7)
                   ON CONFLICT (game, name) DO UPDATE SET holder = $3, held_until = $4,
                       seq = CASE WHEN subscribers.seq < $5
                           AND (SELECT t.time FROM log t WHERE t.game = $1 AND t.seq = $5) = $8
                           THEN $5 ELSE subscribers.seq END
                   WHERE subscribers.holder = $3 OR subscribers.held_until <= $6 RETURNING seq";
        let (told, time) = told.unwrap_or_default();
        let values =
            [Text(subscriber), Int(holder), Int(until.0), Int(told.0), Int(now.0), Int(start.0), Int(time.0)];
        let mut session = self.one_write().await?;
        let row = session.query(sql, &values).await?.pop();
        session.commit().await?;
        row.map(|row| row.get(0).map(Seq)).transpose()
    }
}

impl Session {
    pub async fn subscriber(&mut self, name: &str) -> Result<Option<Seq>> {
        let rows =
            self.query("SELECT seq FROM subscribers WHERE game = $1 AND name = $2", &[Text(name)]).await?;
        rows.first().map(|row| row.get(0).map(Seq)).transpose()
    }

    pub async fn notices(&mut self, after: Seq, limit: i64) -> Result<Vec<(Entry, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM log t WHERE notice = 1 AND game = $1 AND seq > $2 ORDER BY seq LIMIT $3"
        );
        let rows = self.query(&sql, &[Int(after.0), Int(limit)]).await?;
        rows.iter().map(|row| Ok((entry(row)?, name(row, COLUMN_COUNT)?))).collect()
    }
}
