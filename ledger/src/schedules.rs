//! Scheduled jobs, which one gateway does for all.

use scoregate_model::Millis;

use crate::sql::Param::{Int, Text};
use crate::{GameLog, Result, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Diffs,
    Audit,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Diffs => "diffs",
            Self::Audit => "audit",
        }
    }
}

impl GameLog {
    /// Holds a job until `until`, if it was last done by `done_by` and no other holder has it. One that
    /// was never done counts from the first time that it is asked about.
    pub async fn hold_job(
        &self,
        job: Job,
        holder: i64,
        done_by: Millis,
        (now, until): (Millis, Millis),
    ) -> Result<bool> {
        let sql = "INSERT INTO schedules (game, job, done_at) VALUES ($1, $2, $5)
            ON CONFLICT (game, job) DO UPDATE SET holder = $3, held_until = $6
            WHERE schedules.done_at <= $4 AND (schedules.holder = $3 OR schedules.held_until <= $5)
            RETURNING holder";
        let mut session = self.transaction().await?;
        let row = session
            .query(sql, &[Text(job.name()), Int(holder), Int(done_by.0), Int(now.0), Int(until.0)])
            .await?
            .pop();
        session.commit().await?;
        Ok(row.map(|row| row.get::<i64>(0)).transpose()? == Some(holder))
    }

    /// Commits a write that means nothing, and that waits for no lock of the game's.
    pub async fn try_writing(&self, now: Millis) -> Result<()> {
        let sql = "INSERT INTO schedules (game, job, done_at) VALUES ($1, 'probe', $2)
            ON CONFLICT (game, job) DO UPDATE SET done_at = $2";
        let mut session = self.one_write().await?;
        session.query(sql, &[Int(now.0)]).await?;
        session.commit().await
    }

    /// `outcome` must name no player, since no erasure looks here.
    pub async fn finish_job(&self, job: Job, now: Millis, outcome: &str) -> Result<()> {
        let sql = "INSERT INTO schedules (game, job, done_at, outcome) VALUES ($1, $2, $3, $4)
            ON CONFLICT (game, job) DO UPDATE SET done_at = $3, outcome = $4, held_until = 0";
        let mut session = self.transaction().await?;
        session.query(sql, &[Text(job.name()), Int(now.0), Text(outcome)]).await?;
        session.commit().await
    }
}

impl Session {
    /// When a job was last done, and its outcome.
    pub async fn last_job(&mut self, job: Job) -> Result<Option<(Millis, Option<String>)>> {
        let rows = self
            .query("SELECT done_at, outcome FROM schedules WHERE game = $1 AND job = $2", &[Text(job.name())])
            .await?;
        rows.first().map(|row| Ok((Millis(row.get(0)?), row.get(1)?))).transpose()
    }
}
