//! Runs the detectors along the log, beside the writer. One gateway at a time does, and the others see how far it is.

mod allowances;
mod charging;
mod following;
mod progress;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use scoregate_ledger::GameLog;
use scoregate_model::{Millis, Seq};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

pub(crate) use self::allowances::Allowances;
pub(crate) use self::charging::charge;
pub(crate) use self::following::judge;
use self::progress::{Progress, detectors};
use crate::base::{Clock, EngineError, Result, Supervisor};
use crate::projection::Projections;
use crate::write::WriterHandle;

const PROGRESS_POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    /// Every detector has judged the log through this entry.
    pub as_of_seq: Seq,
    /// By name.
    pub detectors: BTreeMap<String, Scanned>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Scanned {
    /// The results that it has ever cited.
    pub findings: u64,
    pub open_cases: u64,
    /// Why it judges nobody, if so.
    pub silent: Option<String>,
}

pub(crate) struct Scanner {
    log: GameLog,
    projections: Arc<Projections>,
    writer: WriterHandle,
    allowances: Allowances,
    /// Somebody is waiting, so the next round need not.
    hurry: Notify,
}

impl Scanner {
    /// In a replay it works only while somebody waits.
    pub(crate) fn start(
        projections: &Arc<Projections>,
        writer: &WriterHandle,
        allowances: &Allowances,
        clock: Clock,
        supervisor: &Supervisor,
    ) -> Arc<Self> {
        let (log, writer) = (projections.log.clone(), writer.clone());
        let (projections, allowances) = (projections.clone(), allowances.clone());
        let scanner = Arc::new(Self { log, projections, writer, allowances, hurry: Notify::new() });
        let following = scanner.clone();
        supervisor.run("detection", move || following.clone().follow(clock == Clock::Wall));
        scanner
    }

    /// None if the game has no detectors.
    async fn progress(&self) -> Result<Option<Progress>> {
        match &detectors(&self.projections.catalog())[..] {
            [] => Ok(None),
            rules => Progress::read(&self.log, rules).await.map(Some),
        }
    }

    /// Why each silent detector is so.
    pub(crate) async fn silences(&self) -> Result<BTreeMap<String, String>> {
        Ok(self.progress().await?.map(|progress| progress.silences).unwrap_or_default())
    }

    /// Whether they have judged this entry, and all that were made by that time.
    pub(crate) async fn has_passed(&self, seq: Seq, time: Millis) -> Result<bool> {
        let head = self.projections.head();
        Ok(self
            .progress()
            .await?
            .is_none_or(|own| own.judged >= seq && (own.judged >= head || own.judged_time >= time)))
    }

    /// Returns the log's present head once they have judged it, and opened their cases.
    pub(crate) async fn catch_up(&self) -> Result<Seq> {
        let head = self.projections.learn_head().await?.position.seq;
        // A ledger that goes back may never reach it.
        while self
            .progress()
            .await?
            .is_some_and(|progress| progress.judged < head.min(self.projections.head()))
        {
            self.hurry.notify_one();
            tokio::time::sleep(PROGRESS_POLL).await;
        }
        Ok(head)
    }

    /// For a caller who can come back.
    pub(crate) async fn catch_up_within(&self, patience: Duration) -> Result<Seq> {
        let behind = EngineError::DetectorsBehind(self.projections.head());
        tokio::time::timeout(patience, self.catch_up()).await.unwrap_or(Err(behind))
    }
}
