//! Finding out that a ledger has lost its last entries, and which.

use scoregate_model::{Event, Millis, Position, Seq};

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
        let before = self.query(sql, &[Int(known.seq.0)]).await?.pop();
        Ok(before.is_some_and(|(seq, token)| Position { seq, token } != known))
    }

    /// The last entry up to `through` that was written by `time`, with its own time.
    pub async fn last_entry_by(&mut self, through: Seq, time: Millis) -> Result<Option<(Seq, Millis)>> {
        // Times never decrease along the log.
        let (mut found, mut rest) = (None, 1..through.0 + 1);
        while !rest.is_empty() {
            let middle = rest.start.midpoint(rest.end - 1);
            match self.entries(Seq(middle - 1), 1).await?.pop().filter(|entry| entry.time <= time) {
                Some(entry) => (found, rest.start) = (Some((entry.seq, entry.time)), middle + 1),
                None => rest.end = middle,
            }
        }
        Ok(found)
    }

    pub async fn has_rewind_after(&mut self, after: Seq) -> Result<bool> {
        let entries =
            self.entries_where("notice = 1 AND seq > $2 AND player IS NULL", &[Int(after.0)]).await?;
        Ok(entries.iter().any(|entry| matches!(entry.event, Event::Rewind(_))))
    }
}
