//! The entries that webhooks announce, and how far each has been told.

use scoregate_model::{Entry, Millis, Player, Seq};

use crate::log::{COLUMN_COUNT, COLUMNS, PLAYER_NAME, entry, name};
use crate::sql::Param::{Int, Text};
use crate::{GameLog, Result, Session};

impl GameLog {
    /// Records that a subscriber has been told up to `told`, and holds it for `holder` until `until`.
    /// Returns where it is, or None if another holder has it. A new one begins at `start`.
    pub async fn hold_subscriber(
        &self,
        subscriber: &str,
        holder: i64,
        (start, told): (Seq, Seq),
        (now, until): (Millis, Millis),
    ) -> Result<Option<Seq>> {
        let sql = "INSERT INTO subscribers (game, name, holder, held_until, seq)
                   VALUES ($1, $2, $3, $4, $7)
                   ON CONFLICT (game, name) DO UPDATE SET holder = $3, held_until = $4,
                       seq = CASE WHEN subscribers.seq < $5 THEN $5 ELSE subscribers.seq END
                   WHERE subscribers.holder = $3 OR subscribers.held_until <= $6 RETURNING seq";
        let mut session = self.transaction().await?;
        let row = session
            .query(sql, &[Text(subscriber), Int(holder), Int(until.0), Int(told.0), Int(now.0), Int(start.0)])
            .await?
            .pop();
        session.commit().await?;
        row.map(|row| row.get(0).map(Seq)).transpose()
    }
}

impl Session {
    pub async fn notices(&mut self, after: Seq, limit: i64) -> Result<Vec<(Entry, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} FROM log t WHERE notice = 1 AND game = $1 AND seq > $2 ORDER BY seq LIMIT $3"
        );
        let rows = self.query(&sql, &[Int(after.0), Int(limit)]).await?;
        rows.iter().map(|row| Ok((entry(row)?, name(row, COLUMN_COUNT)?))).collect()
    }
}
