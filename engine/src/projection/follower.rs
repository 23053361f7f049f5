//! Keeps one layout's sorted sets up with the log. Live layouts and shadows run this same code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use scoregate_ledger::LedgerError;
use scoregate_model::{Board, Layout, Millis, Position, Seq, TableKey};
use scoregate_ranker::{Generation, RankerError, Registry};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::feed::Feed;
use super::rewinds::Loss;
use crate::base::{Result, Rounds, Supervisor, Watched};

const CHECK_EVERY: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LayoutState {
    #[default]
    Building,
    Ready,
    Failing,
}

serde_plain::derive_display_from_serialize!(LayoutState);

#[derive(Clone, Default)]
pub(crate) struct Status {
    /// Set once a generation has been checked against the ledger and has caught up with it.
    pub(crate) serving: Option<Arc<Generation>>,
    /// The furthest that the slowest shard has been. An answer from before it is of a Redis that went back.
    pub(crate) reached: Seq,
    pub(crate) position: Seq,
    pub(crate) error: Option<String>,
    /// The error keeps the sets from moving on, and leaves them to be read.
    is_only_held_up: bool,
    /// The share of the players that a build has loaded.
    pub(crate) progress: Option<f64>,
}

impl Status {
    pub(crate) fn state(&self) -> LayoutState {
        match (&self.error, &self.serving) {
            (Some(_), _) => LayoutState::Failing,
            (None, Some(_)) => LayoutState::Ready,
            (None, None) => LayoutState::Building,
        }
    }

    pub(crate) fn serves(&self, generation: &Generation) -> bool {
        self.serving.as_ref().is_some_and(|serving| serving.name() == generation.name())
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.serving.is_some() && (self.error.is_none() || self.is_only_held_up)
    }

    /// Why the layout cannot answer, for when it cannot.
    pub(crate) fn obstacle(&self) -> String {
        match self.state() {
            LayoutState::Building => "it is being built from the ledger".into(),
            LayoutState::Ready => "it is behind the log".into(),
            LayoutState::Failing => self.error.clone().unwrap_or_default(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Setback {
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Ranker(#[from] RankerError),
    #[error("its ranker is not under [rankers] in this gateway's configuration")]
    NoRanker,
}

pub(crate) struct Follower {
    pub(crate) board: Board,
    pub(crate) layout: Layout,
    pub(crate) feed: Arc<Feed>,
    pub(crate) status: Watched<Status>,
    registry: Option<Registry>,
    live: AtomicBool,
    doubt: Notify,
    pub(crate) hurry: Notify,
    /// When the sets were last known to be of this log.
    agreed_at: Mutex<Millis>,
    /// How far the search for cleared periods has come.
    pub(crate) searched: Mutex<TableKey>,
    rounds: Rounds,
    supervisor: Supervisor,
}

impl Follower {
    pub(crate) fn start(
        board: &Board,
        layout: &Layout,
        registry: Option<Registry>,
        feed: Arc<Feed>,
        rounds: Rounds,
        supervisor: Supervisor,
    ) -> Arc<Self> {
        let follower = Arc::new(Self {
            board: board.clone(),
            layout: layout.clone(),
            agreed_at: Mutex::new(feed.log.now()),
            feed,
            status: Watched::default(),
            registry,
            live: AtomicBool::new(false),
            doubt: Notify::new(),
            hurry: Notify::new(),
            searched: Mutex::default(),
            rounds,
            supervisor,
        });
        let running = follower.clone();
        follower.supervisor.run("follower", move || running.clone().run());
        follower
    }

    pub(crate) fn stop(&self) {
        self.supervisor.stopping.cancel();
    }

    pub(crate) fn set_live(&self, live: bool) {
        self.live.store(live, Ordering::Relaxed);
    }

    /// Has the follower look at its shards now, since a reader found something amiss.
    pub(crate) fn doubt(&self) {
        self.doubt.notify_one();
    }

    /// The generation that serves, or what stands in the way of one.
    pub(crate) async fn ready(&self, patience: Duration) -> Result<Arc<Generation>, String> {
        self.status.wait(patience, |status| status.state() == LayoutState::Ready).await;
        let status = self.status.get();
        status.serving.clone().filter(|_| status.error.is_none()).ok_or_else(|| status.obstacle())
    }

    pub(crate) fn registry(&self) -> Result<&Registry, Setback> {
        self.registry.as_ref().ok_or(Setback::NoRanker)
    }

    async fn run(self: Arc<Self>) {
        let (board, layout) = (&self.board.name, &self.layout.name);
        let mut lost = None;
        loop {
            let mut current = None;
            match self.adopt_and_follow(lost.as_deref(), &mut current).await {
                Ok(()) => continue,
                Err(Setback::Ranker(RankerError::Lost)) if self.is_replaced(current.as_deref()).await => {
                    continue;
                }
                Err(Setback::Ranker(RankerError::Lost)) => {
                    tracing::warn!(
                        board,
                        layout,
                        "sorted sets are lost or damaged; rebuilding from the ledger"
                    );
                    lost = current.or(lost);
                    self.rounds.raise_alarm();
                    self.status
                        .update(|status| *status = Status { reached: status.reached, ..Status::default() });
                    // Only a second loss in a row would spin, and a build is what comes between.
                    tokio::time::sleep(RETRY_AFTER / 10).await;
                }
                Err(setback) => {
                    if self.status.get().error.is_none() {
                        tracing::warn!(board, layout, error = %setback, "a layout cannot follow the log");
                        self.rounds.raise_alarm();
                    }
                    self.status.update(|status| {
                        status.error = Some(setback.to_string());
                        status.is_only_held_up = matches!(
                            setback,
                            Setback::Ledger(_)
                                | Setback::Ranker(RankerError::Full(_) | RankerError::Ledger(_))
                        );
                    });
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// Whether a rebuild has put another generation in this one's place, after which its sets are swept.
    async fn is_replaced(&self, generation: Option<&str>) -> bool {
        let (Some(name), Some(registry)) = (generation, &self.registry) else { return false };
        matches!(registry.serving(&self.board, &self.layout).await, Ok(Some(serving)) if serving.name() != name)
    }

    /// Returns when the registry names another generation, or after a build.
    async fn adopt_and_follow(
        &self,
        lost: Option<&str>,
        current: &mut Option<String>,
    ) -> Result<(), Setback> {
        let serving = self.registry()?.serving(&self.board, &self.layout).await?;
        let Some(generation) = serving.filter(|generation| Some(generation.name()) != lost) else {
            self.status.update(|status| (status.serving, status.error) = (None, None));
            if self.build().await?.is_none() {
                tokio::time::sleep(RETRY_AFTER).await;
            }
            return Ok(());
        };
        *current = Some(generation.name().into());
        self.follow(Arc::new(generation)).await
    }

    async fn follow(&self, generation: Arc<Generation>) -> Result<(), Setback> {
        let mut positions = generation.check().await?;
        let head = self.feed.refresh().await?;
        let furthest = positions.iter().map(|position| position.seq).max().unwrap_or_default();
        // This may be the only trace of entries that no running gateway saw.
        if furthest > self.feed.head().seq {
            self.feed.note_loss(Loss { through: furthest, seen_at: *self.agreed_at.lock() });
        }
        self.catch_up(&generation, &mut positions, head).await?;
        self.report(&positions, |status| (status.serving, status.error) = (Some(generation.clone()), None));
        let mut checked = Instant::now();
        loop {
            let (head_moved, head, began) = (self.feed.head_moved(), self.feed.head(), Instant::now());
            if self.step(&generation, &mut positions, head).await? {
                self.report(&positions, |_| ());
                // A pause lets the next write carry more, unless a reader is waiting. A shadow can afford longer.
                if positions.iter().all(|position| position.seq >= head.seq) {
                    let share = if self.live.load(Ordering::Relaxed) { 4 } else { 8 };
                    let pause = (began.elapsed() * share).min(RETRY_AFTER);
                    tokio::time::timeout(pause, self.hurry.notified()).await.ok();
                }
                if checked.elapsed() < CHECK_EVERY {
                    continue;
                }
            } else {
                let check_is_due = async {
                    tokio::time::sleep_until(checked + CHECK_EVERY).await;
                    self.rounds.turn().await;
                };
                tokio::select! { biased;
                    () = head_moved => continue,
                    () = self.doubt.notified() => {}
                    () = check_is_due => {}
                }
            }
            let serving = self.registry()?.serving(&self.board, &self.layout).await?;
            if serving.is_none_or(|serving| serving.name() != generation.name()) {
                return Ok(());
            }
            positions = generation.check().await?;
            self.report(&positions, |_| ());
            checked = Instant::now();
        }
    }

    fn report(&self, positions: &[Position], also: impl FnOnce(&mut Status)) {
        *self.agreed_at.lock() = self.feed.log.now();
        self.status.update(|status| {
            status.position = positions.iter().map(|position| position.seq).min().unwrap_or_default();
            status.reached = status.reached.max(status.position);
            also(status);
        });
    }

    /// Brings every shard to `head` or past it. Each position is thereby shown to be the ledger's own.
    async fn catch_up(
        &self,
        generation: &Generation,
        positions: &mut [Position],
        head: Position,
    ) -> Result<(), Setback> {
        loop {
            let all_at_head = !self.step(generation, positions, head).await?;
            if all_at_head || positions.iter().all(|at| *at == positions[0] && at.seq >= head.seq) {
                return Ok(());
            }
        }
    }

    /// Moves the shards that are furthest behind. False if all are at `head`.
    async fn step(
        &self,
        generation: &Generation,
        positions: &mut [Position],
        head: Position,
    ) -> Result<bool, Setback> {
        let Some(&behind) = positions.iter().filter(|&&at| at != head).min_by_key(|at| at.seq) else {
            return Ok(false);
        };
        let commits = self.feed.after(behind).await?.ok_or(RankerError::Lost)?;
        generation.advance(self.board.id, positions, &commits).await?;
        Ok(!commits.is_empty())
    }
}
