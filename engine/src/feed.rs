//! The log as followers see it: its head, and the commits that lead there.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;
use scoregate_ledger::{GameLog, LedgerError};
use scoregate_model::{Commit, Millis, Position, Seq};
use tokio::sync::watch;

use crate::rewinds::Loss;
use crate::wall_time;

const RECENT_CHANGES_MAX: usize = 100_000;
const CHANGES_A_STEP: usize = 4_000;

pub(crate) struct Feed {
    pub(crate) log: GameLog,
    head: watch::Sender<Position>,
    recent: Mutex<Recent>,
    /// The game's catalog is known to be the one in force as far as this entry. Followers can learn of later
    /// ones, a promotion among them, before the catalog has been read again.
    vouched: AtomicI64,
    opened_at: Millis,
    moved_at: AtomicI64,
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
        let (now, vouched) = (wall_time(), head.seq.0.into());
        let (head, recent, loss) = (watch::Sender::new(head), Mutex::default(), Mutex::default());
        Self { log, head, recent, vouched, opened_at: now, moved_at: now.0.into(), loss }
    }

    /// When the head was learned of.
    pub(crate) fn moved_at(&self) -> Millis {
        Millis(self.moved_at.load(Ordering::Relaxed))
    }

    pub(crate) fn note_loss(&self, loss: Loss) {
        self.loss.lock().get_or_insert(loss);
    }

    /// Sorted sets that are ahead of the log tell of a loss that no running gateway saw.
    pub(crate) fn note_sets_ahead(&self, through: Seq) {
        self.note_loss(Loss { through, seen_at: self.opened_at });
    }

    pub(crate) fn loss(&self) -> Option<Loss> {
        *self.loss.lock()
    }

    pub(crate) fn forget_loss(&self) {
        self.loss.lock().take();
    }

    pub(crate) fn head(&self) -> Position {
        *self.head.borrow()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Position> {
        self.head.subscribe()
    }

    pub(crate) fn observe(&self, position: Position) {
        self.head.send_if_modified(|head| {
            let is_newer = position.seq > head.seq;
            if is_newer {
                *head = position;
                self.moved_at.store(wall_time().0, Ordering::Relaxed);
            }
            is_newer
        });
    }

    pub(crate) fn vouched(&self) -> Seq {
        Seq(self.vouched.load(Ordering::Acquire))
    }

    /// For a caller who has had the game adopt the catalog of this position.
    pub(crate) fn vouch(&self, position: Position) {
        self.observe(position);
        self.vouched.fetch_max(position.seq.0, Ordering::Release);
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

    pub(crate) fn rewind(&self, position: Position) {
        self.forget_recent();
        self.vouched.store(0, Ordering::Release);
        self.moved_at.store(wall_time().0, Ordering::Relaxed);
        self.head.send_replace(position);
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
