//! One board's changes from a position on, for a job that may last longer than the ledger keeps them. They are
//! fetched in the background, under a lease that has an erasure wait a little longer for them.

use std::sync::Arc;
use std::time::Duration;

use scoregate_model::{BoardId, Change, Position, Seq, Span};
use tokio::sync::{Mutex, oneshot};

use crate::sql::Param::Int;
use crate::{GameLog, Lease, Result};

const ENTRIES_A_READ: i64 = 20_000;
/// Most jobs are over before the first.
const FETCH_EVERY: Duration = Duration::from_millis(400);
const LEASE: Span = Span(20_000);

/// Changes in order, each with the end of its commit, and the position that they lead to.
pub struct Changes {
    pub changes: Vec<(Seq, Change)>,
    pub end: Position,
}

pub struct Tail {
    fetcher: Arc<Fetcher>,
    _stops_on_drop: oneshot::Sender<()>,
}

struct Fetcher {
    log: GameLog,
    board: BoardId,
    /// None once the ledger has no way on.
    fetched: Mutex<Option<Changes>>,
}

impl Fetcher {
    async fn fetch_through(&self, seq: Seq) -> Result<()> {
        loop {
            let mut fetched = self.fetched.lock().await;
            let Some(own) = fetched.as_mut().filter(|own| own.end.seq < seq) else { return Ok(()) };
            match self.log.read().await?.commits_after(own.end, ENTRIES_A_READ).await? {
                Some(commits) if !commits.is_empty() => {
                    for commit in commits {
                        let changes = commit.changes.into_iter().filter(|change| change.board == self.board);
                        own.changes.extend(changes.map(|change| (commit.to.seq, change)));
                        own.end = commit.to;
                    }
                }
                _ => *fetched = None,
            }
        }
    }

    async fn fetch_to_head(&self) -> Result<()> {
        let head = self.log.read().await?.head().await?;
        self.fetch_through(head.position.seq).await
    }

    /// A failure is left for the job to meet, when it asks.
    async fn keep_up(self: Arc<Self>, mut stopped: oneshot::Receiver<()>) {
        let mut lease = Lease::new(&self.log, format!("tail {}", self.log.random()), LEASE);
        while tokio::time::timeout(FETCH_EVERY, &mut stopped).await.is_err() {
            let _ = tokio::join!(lease.hold(), self.fetch_to_head());
        }
        lease.release().await;
    }
}

impl Tail {
    pub fn start(log: &GameLog, board: BoardId, from: Position) -> Self {
        let fetched = Mutex::new(Some(Changes { changes: Vec::new(), end: from }));
        let (fetcher, (stop, stopped)) =
            (Arc::new(Fetcher { log: log.clone(), board, fetched }), oneshot::channel());
        tokio::spawn(fetcher.clone().keep_up(stopped));
        Self { fetcher, _stops_on_drop: stop }
    }

    /// All that have been fetched since the last call, and at least those through an entry. None if the ledger
    /// has gone back, or has not kept them.
    pub async fn take_through(&mut self, seq: Seq) -> Result<Option<Changes>> {
        self.fetcher.fetch_through(seq).await?;
        let mut fetched = self.fetcher.fetched.lock().await;
        Ok(fetched.as_mut().map(|own| Changes { changes: std::mem::take(&mut own.changes), end: own.end }))
    }
}

impl GameLog {
    /// Whether a job on any gateway is reading the recorded changes.
    pub async fn has_tail(&self) -> Result<bool> {
        let (tails, now) = ("FROM leases WHERE game = $1 AND name LIKE 'tail %'", self.now().0);
        let held: Vec<i64> = self.read().await?.column(&format!("SELECT held_until {tails}"), &[]).await?;
        if held.iter().any(|&until| until <= now) {
            self.write_one(&format!("DELETE {tails} AND held_until <= $2"), &[Int(now)]).await?;
        }
        Ok(held.iter().any(|&until| until > now))
    }
}
