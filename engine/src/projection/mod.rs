//! What a gateway derives from a game's log: the catalog in force, and sorted sets for each of its layouts.

mod build;
mod feed;
mod follower;
mod layouts;
mod rewinds;
mod stores;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use scoregate_ledger::{GameLog, Head};
use scoregate_model::{Board, Catalog, InvalidField, Layout, LayoutId, Seq};
use scoregate_ranker::Registry;
use scoregate_ranker::store::Store;

use self::feed::Feed;
pub(crate) use self::follower::Follower;
pub use self::follower::LayoutState;
pub use self::layouts::{Candidate, LayoutStatus, Layouts, Rankings};
pub(crate) use self::rewinds::Loss;
pub use self::stores::Stores;
use crate::base::{EngineError, Kind, Result, Rounds, Supervisor};

pub struct Projections {
    pub(crate) name: String,
    pub(crate) feed: Arc<Feed>,
    pub(crate) log: GameLog,
    pub(crate) rounds: Rounds,
    stores: Stores,
    supervisor: Supervisor,
    view: RwLock<Arc<View>>,
}

/// A catalog, with a running follower for each of its layouts.
#[derive(Default)]
pub(crate) struct View {
    pub(crate) catalog: Arc<Catalog>,
    /// How often the ledger has gone back. What is cached from it holds for one era only.
    pub(crate) era: u64,
    followers: BTreeMap<LayoutId, Arc<Follower>>,
}

impl View {
    pub(crate) fn board(&self, name: &str) -> Result<&Board> {
        let boards = &self.catalog.boards;
        boards.get(name).ok_or_else(|| EngineError::unknown_among(Kind::Board, name, boards.keys()))
    }

    pub(crate) fn ranking(&self, board: &Board, name: &str) -> Result<&Board> {
        let all = || self.catalog.rankings(board);
        let unknown = || EngineError::unknown_among(Kind::Ranking, name, all().map(|own| &own.ranking_name));
        all().find(|own| own.ranking_name == name).ok_or_else(unknown)
    }

    /// A layout of the live ranking, or a ranking in the live layout.
    pub(crate) fn candidate(&self, board: &str, candidate: &Candidate) -> Result<(&Board, &Layout)> {
        let board = self.board(board)?;
        match candidate {
            Candidate::Layout(name) => {
                let unknown = || EngineError::unknown_among(Kind::Layout, name, board.layouts.keys());
                Ok((board, board.layouts.get(name).ok_or_else(unknown)?))
            }
            Candidate::Ranking(name) => self.ranking(board, name).map(|own| (own, own.live())),
        }
    }

    pub(crate) fn follower(&self, layout: &Layout) -> &Arc<Follower> {
        &self.followers[&layout.id]
    }
}

impl Projections {
    pub(crate) async fn start(
        name: &str,
        log: &GameLog,
        stores: &Stores,
        rounds: &Rounds,
        supervisor: &Supervisor,
    ) -> Result<Arc<Self>> {
        let mut session = log.read().await?;
        let head = session.head().await?;
        let projections = Self {
            name: name.into(),
            feed: Arc::new(Feed::new(log.clone(), head.position)),
            log: log.clone(),
            rounds: rounds.clone(),
            stores: stores.clone(),
            supervisor: supervisor.clone(),
            view: RwLock::default(),
        };
        projections.adopt(Arc::new(session.catalog(head.catalog_seq).await?));
        Ok(Arc::new(projections))
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.view.read().catalog.clone()
    }

    /// The last entry of the log that this gateway knows of.
    pub(crate) fn head(&self) -> Seq {
        self.feed.head().seq
    }

    pub async fn last_erasure(&self) -> Result<Seq> {
        Ok(self.learn_head().await?.erased_seq)
    }

    /// Learns what other gateways have written, or that the ledger has gone back.
    pub(crate) async fn learn_head(&self) -> Result<Head> {
        let known = self.known();
        let mut session = self.log.read().await?;
        let head = session.head().await?;
        self.notice_rewind(known, &head, &mut session).await?;
        let catalog = self.catalog();
        if head.catalog_seq > catalog.seq {
            self.adopt(Arc::new(session.catalog_from(&catalog, head.catalog_seq).await?));
        }
        self.feed.vouch(head.position);
        Ok(head)
    }

    /// The catalog as of at least `min_seq`, which may be another gateway's entry.
    pub(crate) async fn view_through(&self, min_seq: Option<Seq>) -> Result<Arc<View>> {
        if let Some(seq) = min_seq.filter(|&seq| seq > self.feed.vouched().seq) {
            self.learn_head().await?;
            if seq > self.head() {
                let reason = format!("is past the log's last entry, {}", self.head());
                return Err(InvalidField::new("min_seq", reason).into());
            }
        }
        Ok(self.view())
    }

    /// The catalog as of the ledger's head.
    pub(crate) async fn fresh_view(&self) -> Result<Arc<View>> {
        self.learn_head().await.map(|_| self.view())
    }

    /// For the end of a long read. A board's rows are deleted once it has left the catalog, so they may have been few.
    pub(crate) async fn check_kept<const N: usize>(&self, boards: [&Board; N]) -> Result<()> {
        let view = self.fresh_view().await?;
        boards.iter().find(|board| view.catalog.board_by_id(board.id).is_none()).map_or(Ok(()), |board| {
            let reason = "a definition changed it while it was being read".into();
            Err(EngineError::BoardUnavailable { board: board.name.clone(), reason })
        })
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    /// Follows a catalog if it is newer than the one in use.
    pub(crate) fn adopt(&self, catalog: Arc<Catalog>) {
        let mut view = self.view.write();
        if catalog.seq > view.catalog.seq {
            *view = self.view_of(catalog, view.era, view.followers.clone());
        }
    }

    /// After the ledger has gone back in time, nothing that was derived from it can be kept.
    fn start_over(&self, catalog: Arc<Catalog>) {
        let mut view = self.view.write();
        view.followers.values().for_each(|follower| follower.stop());
        *view = self.view_of(catalog, view.era + 1, BTreeMap::new());
    }

    fn view_of(
        &self,
        catalog: Arc<Catalog>,
        era: u64,
        mut running: BTreeMap<LayoutId, Arc<Follower>>,
    ) -> Arc<View> {
        let mut followers = BTreeMap::new();
        for (board, layout) in catalog.layouts() {
            // A layout that counts time back from each period's end must learn of new seasons.
            let is_outdated =
                |old: &Arc<Follower>| layout.follows_period_end() && old.board.ranking != board.ranking;
            let is_kept = !running.get(&layout.id).is_some_and(is_outdated);
            let kept = is_kept.then(|| running.remove(&layout.id)).flatten();
            let follower = kept.unwrap_or_else(|| {
                let registry = self.stores.lend(layout, &self.log).map(|store| self.registry(store));
                let (feed, rounds) = (self.feed.clone(), self.rounds.clone());
                Follower::start(board, layout, registry, feed, rounds, self.supervisor.child())
            });
            follower.set_live(board.is_live() && layout.id == board.live().id);
            followers.insert(layout.id, follower);
        }
        running.values().for_each(|dropped| dropped.stop());
        Arc::new(View { catalog, era, followers })
    }

    fn registry(&self, store: Store) -> Registry {
        Registry::new(store, &self.name, self.log.key().fingerprint())
    }

    pub(crate) async fn sweep(&self, is_dropped: impl Fn(LayoutId) -> bool) {
        let log = self.catalog().has_sets_in_ledger.then_some(&self.log);
        for store in self.stores.all(log) {
            if let Err(error) = self.registry(store).sweep(&is_dropped).await {
                tracing::debug!(game = self.name, %error, "could not sweep old sorted sets");
            }
        }
        if let Some(log) = log
            && let Err(error) = log.delete_dropped_sets().await
        {
            tracing::debug!(game = self.name, %error, "could not delete old sorted sets");
        }
    }
}
