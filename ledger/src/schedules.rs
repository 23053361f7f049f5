//! When each scheduled job was last done, by whichever gateway.

use scoregate_model::Millis;

use crate::sql::Param::{Int, Text};
use crate::{GameLog, Result, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Diffs,
    Audit,
    Detection,
    /// A write that means nothing, and that waits for no lock of the game's.
    Probe,
}

impl Job {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl GameLog {
    /// `outcome` must name no player, since no erasure looks here. An empty one leaves the last.
    pub async fn finish_job(&self, job: Job, outcome: &str) -> Result<()> {
        let sql = "INSERT INTO schedules (game, job, done_at, outcome) VALUES ($1, $2, $3, $4)
            ON CONFLICT (game, job) DO UPDATE SET done_at = $3, outcome = coalesce(nullif($4, ''), schedules.outcome)";
        self.write_one(sql, &[Text(&job.name()), Int(self.now().0), Text(outcome)]).await.map(drop)
    }
}

impl Session {
    /// When a job was last done, and its outcome.
    pub async fn last_job(&mut self, job: Job) -> Result<Option<(Millis, Option<String>)>> {
        let sql = "SELECT done_at, outcome FROM schedules WHERE game = $1 AND job = $2";
        Ok(self.query(sql, &[Text(&job.name())]).await?.pop())
    }
}
