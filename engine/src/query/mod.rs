//! Reads of boards as they stand. Nothing here writes.

mod boards;
mod cache;
pub(crate) mod cursor;
mod export;
mod scope;
mod sorted;
mod source;
mod standings;

use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::GameLog;
use scoregate_model::{BoardId, LayoutId, Seq, TableKey};
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::boards::{BoardEntry, Table};
use self::cache::ReadCache;
use self::export::EXPORTS_AT_ONCE;
pub use self::export::Export;
pub use self::scope::Scope;
pub(crate) use self::scope::{Target, find_period, latest_table};
pub(crate) use self::sorted::{RankedRow, Sorted, exact_codec};
use self::source::OldTable;
pub use self::standings::{PlayerStandings, TableStanding};
use crate::projection::Projections;

const CACHED_ROWS_MAX: u32 = 200_000;
const OLD_ROWS_MAX: u32 = 1_000_000;

/// The view's era, and the page's layout, table, offset and limit.
type TopKey = (u64, LayoutId, TableKey, u64, u64);

#[derive(Clone)]
pub struct BoardReader {
    log: GameLog,
    projections: Arc<Projections>,
    /// Each with when it was read.
    tops: ReadCache<TopKey, (Instant, Arc<Table>)>,
    top_age_max: Duration,
    /// Tables that were lately loaded from the ledger, by the era and their period's last change.
    old_tables: ReadCache<(u64, BoardId, TableKey, Seq), OldTable>,
    exports: Arc<Semaphore>,
}

impl BoardReader {
    pub(crate) fn new(projections: &Arc<Projections>, top_age_max: Duration) -> Self {
        Self {
            log: projections.log.clone(),
            projections: projections.clone(),
            tops: ReadCache::new(CACHED_ROWS_MAX, |(_, table)| table.entries.len() as u32 + 1),
            exports: Arc::new(Semaphore::new(EXPORTS_AT_ONCE)),
            top_age_max,
            old_tables: ReadCache::new(OLD_ROWS_MAX, |table| table.rows.max(100)),
        }
    }

    /// Drops every cached name.
    pub(crate) fn forget(&self) {
        self.tops.0.invalidate_all();
        self.old_tables.0.invalidate_all();
        self.free_unused();
    }

    pub(crate) fn free_unused(&self) {
        self.tops.sweep();
        self.old_tables.sweep();
    }
}
