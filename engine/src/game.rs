//! One game: its catalog, and the tasks that serve it.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;
use scoregate_ledger::GameLog;
use scoregate_model::{Board, Catalog, Layout, LayoutId, Seq};
use scoregate_ranker::Registry;
use tokio::sync::Semaphore;

use crate::admission::{self, Queue};
use crate::boards::TopCache;
use crate::engine::Shared;
use crate::feed::Feed;
use crate::follower::Follower;
use crate::pulse::Pulse;
use crate::source::OldTables;
use crate::supervisor::keep_running;
use crate::waits::Waits;
use crate::{EngineError, Kind, Result, upkeep};

const EXPORTS_AT_ONCE: usize = 3;

pub struct Game {
    name: String,
    pub(crate) log: GameLog,
    pub(crate) shared: Arc<Shared>,
    pub(crate) feed: Arc<Feed>,
    pub(crate) queue: Queue,
    pub(crate) pulse: Arc<Pulse>,
    pub(crate) tops: TopCache,
    pub(crate) old_tables: OldTables,
    pub(crate) waits: Waits,

    /// A diff or an audit holds a whole board in memory, so they take turns.
    pub(crate) heavy_work: tokio::sync::Mutex<()>,
    /// Held while a settlement or a snapshot is being made.
    pub(crate) copying: tokio::sync::Mutex<()>,
    /// Each export holds a connection while it sorts, and then a file.
    pub(crate) exports: Arc<Semaphore>,
    view: RwLock<Arc<View>>,
}

/// A catalog, with a running follower for each of its layouts.
#[derive(Default)]
pub(crate) struct View {
    pub(crate) catalog: Arc<Catalog>,
    followers: HashMap<LayoutId, Arc<Follower>>,
}

impl View {
    pub(crate) fn board(&self, name: &str) -> Result<&Board> {
        let boards = &self.catalog.boards;
        boards.get(name).ok_or_else(|| EngineError::unknown_among(Kind::Board, name, boards.keys()))
    }

    pub(crate) fn layout(&self, board: &str, name: &str) -> Result<(&Board, &Layout)> {
        let board = self.board(board)?;
        let layout = board.layouts.get(name);
        Ok((
            board,
            layout.ok_or_else(|| EngineError::unknown_among(Kind::Layout, name, board.layouts.keys()))?,
        ))
    }

    pub(crate) fn follower(&self, layout: &Layout) -> &Arc<Follower> {
        &self.followers[&layout.id]
    }
}

impl Game {
    pub(crate) async fn start(name: &str, log: GameLog, shared: Arc<Shared>) -> Result<Arc<Self>> {
        let mut session = log.read().await?;
        let head = session.head().await?;
        let catalog = session.catalog(head.catalog_seq).await?;
        drop(session);
        let (queue, requests) = Queue::new();
        let game = Arc::new(Self {
            name: name.into(),
            feed: Arc::new(Feed::new(log.clone(), head.position)),
            log,
            queue,
            pulse: Arc::default(),
            tops: TopCache::new(shared.settings.top_cache),
            old_tables: OldTables::new(),
            waits: Waits::new(),

            heavy_work: Default::default(),
            copying: Default::default(),
            exports: Arc::new(Semaphore::new(EXPORTS_AT_ONCE)),
            shared,
            view: RwLock::default(),
        });
        game.adopt(Arc::new(catalog));
        game.shared.tasks.spawn(admission::run(game.clone(), requests));
        let kept = game.clone();
        let upkeep = keep_running("upkeep", move || upkeep::run(kept.clone()));
        game.shared.tasks.spawn(game.shared.stop.clone().run_until_cancelled_owned(upkeep));
        Ok(game)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.view.read().catalog.clone()
    }

    /// The last entry of the log that this gateway knows of.
    pub fn head(&self) -> Seq {
        self.feed.head().seq
    }

    pub(crate) fn is_defined(&self) -> bool {
        self.view.read().catalog.seq > Seq(0)
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    /// Follows a catalog if it is newer than the one in use.
    pub(crate) fn adopt(&self, catalog: Arc<Catalog>) {
        let mut view = self.view.write();
        if catalog.seq > view.catalog.seq {
            *view = self.view_of(catalog, view.followers.clone());
        }
    }

    /// After the ledger has gone back in time, nothing that was derived from it can be kept.
    pub(crate) fn start_over(&self, catalog: Arc<Catalog>) {
        let mut view = self.view.write();
        view.followers.values().for_each(|follower| follower.stop());
        *view = self.view_of(catalog, HashMap::default());
        self.tops.clear();
        self.old_tables.clear();
        self.waits.clear();
    }

    fn view_of(&self, catalog: Arc<Catalog>, mut running: HashMap<LayoutId, Arc<Follower>>) -> Arc<View> {
        let mut followers = HashMap::default();
        for board in catalog.boards.values() {
            for layout in board.layouts.values() {
                // A layout that counts time back from each period's end must learn of new seasons.
                let is_outdated =
                    |old: &Arc<Follower>| layout.follows_period_end() && old.board.ranking != board.ranking;
                let kept = if running.get(&layout.id).is_some_and(is_outdated) {
                    None
                } else {
                    running.remove(&layout.id)
                };
                let follower = kept.unwrap_or_else(|| {
                    let store = self.shared.stores.get(layout.ranker.as_ref());
                    let registry = store.map(|store| self.registry(store.fork()));
                    Follower::start(board, layout, registry, self.feed.clone(), &self.shared)
                });
                follower.set_live(layout.id == board.live().id);
                followers.insert(layout.id, follower);
            }
        }
        running.values().for_each(|dropped| dropped.stop());
        Arc::new(View { catalog, followers })
    }

    fn registry(&self, store: scoregate_ranker::store::Store) -> Registry {
        Registry::new(store, &self.name, self.log.key().fingerprint())
    }

    pub(crate) async fn sweep(&self, is_dropped: impl Fn(LayoutId) -> bool) {
        for store in self.shared.stores.all() {
            if let Err(error) = self.registry(store.clone()).sweep(&is_dropped).await {
                tracing::debug!(game = self.name, %error, "could not sweep old sorted sets");
            }
        }
    }
}
