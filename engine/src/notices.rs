//! What the log has to announce, and a subscriber's place in it.

use scoregate_model::{CaseStatus, Event, Millis, Seq, Span};
use serde_json::{Value, json};

use crate::{Game, Result, wall_time};

const NOTICES_A_PAGE: i64 = 50;

#[derive(Clone, Debug)]
pub struct Notice {
    pub seq: Seq,
    /// The same whenever this notice is sent, and different from that of any other game's.
    pub id: String,
    pub kind: &'static str,
    pub time: Millis,
    pub data: Value,
}

impl Notice {
    pub const KINDS: [&str; 3] = ["case.opened", "case.decided", "case.reopened"];
}

impl Game {
    /// Records that a subscriber has been told up to `told`, and keeps other holders from it for a
    /// while. Returns how far it has been told, or None if another holder has it. A new
    /// subscriber begins at `start`.
    pub async fn hold_subscriber(
        &self,
        name: &str,
        holder: i64,
        (start, told): (Seq, Seq),
        lasts: Span,
    ) -> Result<Option<Seq>> {
        Ok(self.log.hold_subscriber(name, holder, (start, told), (wall_time(), wall_time() + lasts)).await?)
    }

    pub async fn notices(&self, after: Seq) -> Result<Vec<Notice>> {
        let entries = self.log.read().await?.notices(after, NOTICES_A_PAGE).await?;
        let notices = entries.into_iter().filter_map(|(entry, player)| {
            let (case, before, status) = entry.event.case_step()?;
            let mut data = json!({ "game": self.name(), "seq": entry.seq, "case": case, "player": player, "status": status });
            match &entry.event {
                Event::Result(result) => data["findings"] = json!(result.findings),
                Event::Decision(decision) if before.is_none() => {
                    data["findings"] = decision.effects.findings.iter().take(1).map(|(_, finding)| json!(finding)).collect();
                }
                Event::Decision(decision) => (data["by"], data["note"]) = (json!(decision.by), json!(decision.note)),
                _ => {}
            }
            let kind = match (before, status) {
                (None, _) => "case.opened",
                (_, CaseStatus::Open) => "case.reopened",
                _ => "case.decided",
            };
            let id = format!("msg_{:08x}_{}_{}", self.log.key().fingerprint(), entry.time.0, entry.seq);
            Some(Notice { seq: entry.seq, id, kind, time: entry.time, data })
        });
        Ok(notices.collect())
    }
}
