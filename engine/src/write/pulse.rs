//! Whether a game's results are being committed, going by what became of those that were sent.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::Job;
use tokio::time::Instant;

use super::WriterHandle;
use crate::base::{EngineError, Result};

/// Results that have waited or failed for this long, with no commit, are not being taken.
const STALL: Duration = Duration::from_secs(2);
/// How long a commit, or a trial write, speaks for the ledger.
const PROOF_LASTS: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Pulse {
    beats: Mutex<Beats>,
    /// The last trial write. Anyone may ask for one, so they take turns and share the answer.
    trial: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
}

#[derive(Default)]
struct Beats {
    unanswered: usize,
    owed_since: Option<Instant>,
    failed_at: Option<Instant>,
    committed_at: Option<Instant>,
    is_restarting: bool,
}

fn is_within(time: Option<Instant>, span: Duration) -> bool {
    time.is_some_and(|time| time.elapsed() < span)
}

impl Beats {
    /// A failure is forgotten soon, so that a gateway which a balancer has taken out comes back.
    fn is_owing(&self) -> bool {
        self.unanswered > 0 || is_within(self.failed_at, STALL)
    }
}

/// A request for receipts. Dropped unsettled, it counts as a failure.
pub(crate) struct Owed(Option<Arc<Pulse>>);

impl Owed {
    /// For a request that failed by what was in it.
    pub(crate) fn waive(mut self) {
        if let Some(pulse) = self.0.take() {
            pulse.beats.lock().unanswered -= 1;
        }
    }

    pub(crate) fn settle(mut self) {
        let Some(pulse) = self.0.take() else { return };
        let (mut beats, now) = (pulse.beats.lock(), Some(Instant::now()));
        beats.unanswered -= 1;
        (beats.owed_since, beats.committed_at, beats.failed_at) = (now, now, None);
    }
}

impl Drop for Owed {
    fn drop(&mut self) {
        let Some(pulse) = &self.0 else { return };
        let mut beats = pulse.beats.lock();
        beats.unanswered -= 1;
        beats.failed_at = Some(Instant::now());
    }
}

impl Pulse {
    pub(crate) fn owe(self: &Arc<Self>) -> Owed {
        let mut beats = self.beats.lock();
        if !beats.is_owing() {
            beats.owed_since = Some(Instant::now());
        }
        beats.unanswered += 1;
        Owed(Some(self.clone()))
    }

    pub(super) fn running(self: &Arc<Self>) -> Running {
        self.beats.lock().is_restarting = false;
        Running(self.clone())
    }
}

/// Held by the writer's task.
pub(super) struct Running(Arc<Pulse>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.beats.lock().is_restarting = std::thread::panicking();
    }
}

impl WriterHandle {
    /// Whether results have been sent and none has been committed for a while.
    pub fn is_stalled(&self) -> bool {
        let beats = self.pulse.beats.lock();
        beats.is_owing() && !is_within(beats.owed_since, STALL)
    }

    /// Whether a balancer should send this game's results here. One game that is held up, as while a new board
    /// fills, must not take the gateway from the others, so that counts only if none of `all` is committing.
    pub async fn is_ready(&self, all: &[&Self]) -> bool {
        let is_of_use = all.iter().any(|writer| is_within(writer.pulse.beats.lock().committed_at, STALL));
        (is_of_use || !self.is_stalled()) && self.can_write().await
    }

    pub async fn can_write(&self) -> bool {
        matches!(tokio::time::timeout(STALL, self.check_writes()).await, Ok(Ok(())))
    }

    /// Fails unless the game's writer is running and the ledger takes a write.
    pub(crate) async fn check_writes(&self) -> Result<()> {
        let failed_at = match &*self.pulse.beats.lock() {
            beats if beats.is_restarting => return Err(EngineError::Interrupted),
            beats if beats.failed_at.is_none() && is_within(beats.committed_at, PROOF_LASTS) => return Ok(()),
            beats => beats.failed_at,
        };
        let mut trial = self.pulse.trial.lock().await;
        let is_current = |at: Instant| at.elapsed() < PROOF_LASTS && failed_at < Some(at);
        if let Some((_, outcome)) = trial.as_ref().filter(|(at, _)| is_current(*at)) {
            return outcome.clone();
        }
        let outcome = self.projections.log.finish_job(Job::Probe, "").await.map_err(EngineError::from);
        *trial = Some((Instant::now(), outcome.clone()));
        outcome
    }
}
