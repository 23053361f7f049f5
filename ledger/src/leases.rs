//! Which gateway does a piece of work that only one need do. A lease spares effort, and proves nothing: its
//! holder can stall past its end, so the work itself must be safe to do twice.

use scoregate_model::{Millis, Span};
use tokio::time::Instant;

use crate::sql::Param::{Int, Text};
use crate::{GameLog, Result};

/// A clone is the same holder.
#[derive(Clone)]
pub struct Lease {
    log: GameLog,
    name: String,
    holder: i64,
    /// Another gateway takes over from a holder who has been silent for this long.
    lasts: Span,
    renewed_at: Option<Instant>,
}

impl Lease {
    pub fn new(log: &GameLog, name: String, lasts: Span) -> Self {
        Self { log: log.clone(), name, holder: log.random(), lasts, renewed_at: None }
    }

    /// Takes or keeps it, for three quarters of its length or more. False if another holder has it.
    pub async fn hold(&mut self) -> Result<bool> {
        if self.renewed_at.is_none_or(|at| at.elapsed() >= self.lasts.duration() / 4) {
            self.take(self.log.now()).await?;
        }
        Ok(self.renewed_at.is_some())
    }

    /// Takes it even from another holder.
    pub async fn seize(mut self) -> Result<Self> {
        self.take(Millis::MAX).await.map(|()| self)
    }

    async fn take(&mut self, if_over_by: Millis) -> Result<()> {
        let sql = "INSERT INTO leases (game, name, holder, held_until) VALUES ($1, $2, $3, $4)
            ON CONFLICT (game, name) DO UPDATE SET holder = $3, held_until = $4
            WHERE leases.holder = $3 OR leases.held_until <= $5 RETURNING holder";
        let (asked_at, until) = (Instant::now(), self.log.now() + self.lasts);
        let params = [Text(&self.name), Int(self.holder), Int(until.0), Int(if_over_by.0)];
        self.renewed_at = self.log.write_one(sql, &params).await?.then_some(asked_at);
        Ok(())
    }

    /// If this fails, the lease runs out by itself.
    pub async fn release(&mut self) {
        if self.renewed_at.take().is_some() {
            let sql = "DELETE FROM leases WHERE game = $1 AND name = $2 AND holder = $3";
            self.log.write_one(sql, &[Text(&self.name), Int(self.holder)]).await.ok();
        }
    }

    pub async fn release_after<T>(mut self, work: impl Future<Output = T>) -> T {
        let done = self.keep_during(work).await;
        self.release().await;
        done
    }

    /// Keeps a lease that is held until `work` ends.
    pub async fn keep_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let renewing = async {
            loop {
                tokio::time::sleep(self.lasts.duration() / 4).await;
                self.hold().await.ok();
            }
        };
        tokio::select! {
            biased;
            done = Box::pin(work) => done,
            never = renewing => never,
        }
    }
}
