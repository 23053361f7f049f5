//! The log as followers see it: its head, and the commits that lead there.

use std::cmp::max_by_key;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::{GameLog, LedgerError};
use scoregate_model::{Commit, Millis, Position, Seq, Span};

use super::rewinds::{Loss, Sighting};
use crate::base::{Result, Watched};

const RECENT_CHANGES_MAX: usize = 100_000;
const CHANGES_A_STEP: usize = 4_000;
/// The wall clock can jump while a timer runs.
const NAP_MAX: Duration = Duration::from_secs(20);

pub(crate) struct Feed {
    pub(crate) log: GameLog,
    head: Watched<Sighting>,
    recent: Mutex<Recent>,
    /// The log is known to lead here, and the game's catalog to be the one in force. Followers can learn of later
    /// entries first, and a promotion may be among them, or they may be of a log that has gone back.
    vouched: Watched<Sighting>,
    /// One that the log does not tell of yet.
    loss: Mutex<Option<Loss>>,
}

/// This gateway's own last commits, which spare followers a read of the ledger.
#[derive(Default)]
struct Recent {
    commits: VecDeque<Arc<Commit>>,
    weight: usize,
}

fn weight(commit: &Commit) -> usize {
    commit.changes.len() + 1
}

impl Feed {
    pub(crate) fn new(log: GameLog, head: Position) -> Self {
        let (watched, recent, vouched, loss) = Default::default();
        let feed = Self { log, head: watched, recent, vouched, loss };
        feed.rewind(head);
        feed.vouch(head);
        feed
    }

    fn sight(&self, position: Position) -> Sighting {
        Sighting { position, at: self.log.now() }
    }

    /// The positions that the log must still lead through.
    pub(super) fn sightings(&self) -> Vec<Sighting> {
        let (vouched, observed) = (*self.vouched.get(), *self.head.get());
        let adds_nothing = vouched.position == observed.position || vouched.position.seq == Seq(0);
        if adds_nothing { vec![observed] } else { vec![vouched, observed] }
    }

    pub(crate) fn note_loss(&self, loss: Loss) {
        let mut noted = self.loss.lock();
        let Loss { through, seen_at } = noted.unwrap_or(loss);
        *noted = Some(Loss { through: through.max(loss.through), seen_at: seen_at.min(loss.seen_at) });
    }

    pub(crate) fn loss(&self) -> Option<Loss> {
        *self.loss.lock()
    }

    pub(crate) fn forget_loss(&self) {
        self.loss.lock().take();
    }

    pub(crate) fn head(&self) -> Position {
        self.head.get().position
    }

    pub(super) fn head_moved(&self) -> impl Future<Output = ()> {
        self.head.changed()
    }

    fn observe(&self, position: Position) {
        if position.seq > self.head().seq {
            self.head
                .update(|head| *head = max_by_key(*head, self.sight(position), |seen| seen.position.seq));
        }
    }

    pub(crate) fn vouched(&self) -> Position {
        self.vouched.get().position
    }

    /// For a caller who has had the game adopt the catalog of this position.
    pub(crate) fn vouch(&self, position: Position) {
        self.observe(position);
        if position.seq > self.vouched().seq {
            self.vouched
                .update(|old| *old = max_by_key(*old, self.sight(position), |seen| seen.position.seq));
        }
    }

    /// Whether a ledger whose head is there has nothing to tell this gateway, nor to be told.
    pub(crate) fn is_up_with(&self, head: Position) -> bool {
        self.vouched() == head && self.head() == head && self.loss().is_none()
    }

    /// Returns once another position than `seen` is vouched for, or the time has come.
    pub(crate) async fn rest(&self, seen: Position, until: Millis) {
        loop {
            let (moved, now) = (self.vouched.changed(), self.log.now());
            if self.vouched() != seen || now >= until {
                return;
            }
            tokio::time::timeout(Span(until.0 - now.0).duration().min(NAP_MAX), moved).await.ok();
        }
    }

    /// Reads the head from the ledger, which other gateways may have moved.
    pub(crate) async fn refresh(&self) -> Result<Position, LedgerError> {
        let position = self.log.read().await?.head().await?.position;
        self.observe(position);
        Ok(position)
    }

    pub(crate) fn forget_recent(&self) {
        *self.recent.lock() = Recent::default();
    }

    /// True if none is left.
    pub(super) fn forget_through(&self, seq: Seq) -> bool {
        let mut recent = self.recent.lock();
        while let Some(oldest) = recent.commits.pop_front_if(|commit| commit.to.seq <= seq) {
            recent.weight -= weight(&oldest);
        }
        recent.commits.is_empty()
    }

    pub(crate) fn rewind(&self, position: Position) {
        self.forget_recent();
        self.vouched.update(|vouched| *vouched = Sighting::default());
        self.head.update(|head| *head = self.sight(position));
    }

    pub(crate) fn publish(&self, commit: Commit) {
        let to = commit.to;
        if commit.from == to {
            return;
        }
        let mut recent = self.recent.lock();
        if recent.commits.back().is_some_and(|last| last.to.seq > commit.from.seq) {
            *recent = Recent::default();
        }
        recent.weight += weight(&commit);
        recent.commits.push_back(Arc::new(commit));
        while recent.weight > RECENT_CHANGES_MAX {
            let oldest = recent.commits.pop_front();
            recent.weight -= oldest.map_or(0, |commit| weight(&commit));
        }
        drop(recent);
        self.vouch(to);
    }

    /// The next few commits, or None if the ledger has no way on from `from`.
    pub(crate) async fn after(&self, from: Position) -> Result<Option<Vec<Arc<Commit>>>, LedgerError> {
        let own = self.recent_after(from);
        if !own.is_empty() {
            return Ok(Some(own));
        }
        let Some(commits) = self.log.read().await?.commits_after(from, CHANGES_A_STEP as i64).await? else {
            return Ok(None);
        };
        self.observe(commits.last().map_or(from, |commit| commit.to));
        Ok(Some(commits.into_iter().map(Arc::new).collect()))
    }

    fn recent_after(&self, mut from: Position) -> Vec<Arc<Commit>> {
        let recent = self.recent.lock();
        let first = recent.commits.partition_point(|commit| commit.from.seq < from.seq);
        let (mut commits, mut taken) = (Vec::new(), 0);
        for commit in recent.commits.range(first..) {
            if commit.from != from || taken >= CHANGES_A_STEP {
                break;
            }
            (from, taken) = (commit.to, taken + weight(commit));
            commits.push(commit.clone());
        }
        commits
    }
}
