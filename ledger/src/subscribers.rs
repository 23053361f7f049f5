//! The entries that webhooks announce, and how far each has been told.

use scoregate_model::{Entry, Millis, Player, Seq};

use crate::log::{COLUMNS, Named, PLAYER_NAME};
use crate::sql::Param::{Int, MaybeInt, Text};
use crate::{GameLog, Result, Session};

impl GameLog {
    /// A new subscriber begins at this entry. Another moves on to it only if the log has it with this time,
    /// since a ledger that goes back uses the number again.
    pub async fn move_subscriber(&self, name: &str, seq: Seq, time: Option<Millis>) -> Result<()> {
        let sql = "INSERT INTO subscribers (game, name, seq) VALUES ($1, $2, $3)
            ON CONFLICT (game, name) DO UPDATE SET seq = $3
            WHERE subscribers.seq < $3 AND (SELECT t.time FROM log t WHERE t.game = $1 AND t.seq = $3) = $4";
        self.write_one(sql, &[Text(name), Int(seq.0), MaybeInt(time.map(|time| time.0))]).await.map(drop)
    }
}

impl Session {
    pub async fn subscriber(&mut self, name: &str) -> Result<Option<Seq>> {
        Ok(self
            .column("SELECT seq FROM subscribers WHERE game = $1 AND name = $2", &[Text(name)])
            .await?
            .pop())
    }

    pub async fn notices(&mut self, after: Seq, limit: i64) -> Result<Vec<(Entry, Option<Player>)>> {
        let sql = format!(
            "SELECT {COLUMNS}, {PLAYER_NAME} AS name FROM log t WHERE notice = 1 AND game = $1 AND seq > $2 ORDER BY seq LIMIT $3"
        );
        let rows = self.query(&sql, &[Int(after.0), Int(limit)]).await?;
        rows.into_iter().map(|Named { row, name }| Ok((row.entry()?, name))).collect()
    }
}
