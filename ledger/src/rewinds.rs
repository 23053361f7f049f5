//! Finding out that a ledger has lost its last entries, and which.

use scoregate_model::{Event, Millis, Position, Seq};

use crate::log::{COLUMNS, entry};
use crate::sql::Param::Int;
use crate::{Head, Result, Session};

impl Session {
    /// Whether a position that the log was once at is no longer on the way to `head`. Once the commits
    /// around it have been trimmed there is no telling, and the answer is no.
    pub async fn has_lost(&mut self, known: Position, head: &Head) -> Result<bool> {
        if head.position.seq <= known.seq {
            return Ok(head.position != known);
        }
        let sql = "SELECT from_seq, from_token FROM commits WHERE game = $1 AND from_seq <= $2
                   ORDER BY from_seq DESC LIMIT 1";
        let Some(row) = self.query(sql, &[Int(known.seq.0)]).await?.pop() else { return Ok(false) };
        Ok(Position { seq: Seq(row.get(0)?), token: row.get(1)? } != known)
    }

    /// The last entry up to `through` that was written by `time`, with its own time.
    pub async fn last_entry_by(&mut self, through: Seq, time: Millis) -> Result<Option<(Seq, Millis)>> {
        let sql = "SELECT seq, time FROM log WHERE game = $1 AND seq <= $2 AND time <= $3 ORDER BY seq DESC LIMIT 1";
        let row = self.query(sql, &[Int(through.0), Int(time.0)]).await?.pop();
        row.map(|row| Ok((Seq(row.get(0)?), Millis(row.get(1)?)))).transpose()
    }

    pub async fn has_rewind_after(&mut self, after: Seq) -> Result<bool> {
        let sql = format!(
            "SELECT {COLUMNS} FROM log t WHERE notice = 1 AND game = $1 AND seq > $2 AND player IS NULL ORDER BY seq"
        );
        let entries =
            self.query(&sql, &[Int(after.0)]).await?.iter().map(entry).collect::<Result<Vec<_>>>()?;
        Ok(entries.iter().any(|entry| matches!(entry.event, Event::Rewind(_))))
    }
}
