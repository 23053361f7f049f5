//! Reads of boards as they stand. Nothing here writes.

mod boards;
pub(crate) mod cursor;
mod export;
mod scope;
mod sorted;
mod source;
mod standings;

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use scoregate_ledger::GameLog;
use scoregate_model::{BoardId, LayoutId, Seq, TableKey};
use scoregate_ranker::Generation;
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::boards::{BoardEntry, Table};
use self::export::EXPORTS_AT_ONCE;
pub use self::export::Export;
pub use self::scope::Scope;
pub(crate) use self::scope::{Target, find_period, latest_table};
pub(crate) use self::sorted::{RankedRow, Sorted, exact_codec};
pub use self::standings::{PlayerStandings, TableStanding};
use crate::projection::Projections;

const CACHED_ROWS_MAX: u64 = 200_000;
const OLD_ROWS_MAX: u32 = 1_000_000;
const UNUSED_KEPT_FOR: Duration = Duration::from_secs(60);

/// Each cache's keys begin with the era of the view.
#[derive(Clone)]
pub struct BoardReader {
    log: GameLog,
    projections: Arc<Projections>,
    /// Pages by layout, table, offset and limit, each with when it was read.
    tops: Cache<(u64, LayoutId, TableKey, u64, u64), (Instant, Arc<Table>)>,
    top_age_max: Duration,
    /// Tables that were lately loaded from the ledger, by their period's last change, each with its size.
    old_tables: Cache<(u64, BoardId, TableKey, Seq), (Arc<Generation>, u32)>,
    exports: Arc<Semaphore>,
}

impl BoardReader {
    pub(crate) fn new(projections: &Arc<Projections>, top_age_max: Duration) -> Self {
        let tops = Cache::builder().max_capacity(CACHED_ROWS_MAX).eviction_policy(EvictionPolicy::lru());
        let tops = tops.weigher(|_, top: &(_, Arc<Table>)| top.1.entries.len() as u32 + 1);
        let old = Cache::builder().max_capacity(OLD_ROWS_MAX.into()).eviction_policy(EvictionPolicy::lru());
        let old = old.weigher(|_, table: &(_, u32)| table.1.clamp(100, OLD_ROWS_MAX));
        Self {
            log: projections.feed.log.clone(),
            projections: projections.clone(),
            tops: tops.time_to_idle(UNUSED_KEPT_FOR).build(),
            exports: Arc::new(Semaphore::new(EXPORTS_AT_ONCE)),
            top_age_max,
            old_tables: old.time_to_idle(UNUSED_KEPT_FOR).build(),
        }
    }

    /// Drops every cached name.
    pub(crate) fn forget(&self) {
        self.tops.invalidate_all();
        self.old_tables.invalidate_all();
    }

    pub(crate) async fn free_expired(&self) {
        self.tops.run_pending_tasks().await;
        self.old_tables.run_pending_tasks().await;
    }
}
