//! Reads of boards as they stand. Nothing here writes.

mod boards;
mod cache;
pub(crate) mod cursor;
mod export;
mod members;
mod scope;
mod sorted;
mod source;
mod standings;
mod viewer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use scoregate_ledger::GameLog;
use scoregate_model::{BoardId, LayoutId, Seq, TableKey};
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::boards::{BoardEntry, Rendered, Rendering, Table};
use self::cache::ReadCache;
use self::export::EXPORTS_AT_ONCE;
pub use self::export::Export;
pub use self::scope::Scope;
pub(crate) use self::scope::{Target, find_period, latest_period, latest_table};
pub(crate) use self::sorted::{RankedRow, Sorted, exact_codec};
use self::source::OldTable;
pub use self::standings::{PlayerStandings, TableStanding};
use crate::base::Memory;
use crate::projection::Projections;

/// About what a cached row takes.
const ROW_BYTES: u64 = 200;

/// Whose answers are cached, and of which era. A game takes a new number to forget them.
type Owner = (u64, u64);

/// What all of a gateway's games keep their answers in.
#[derive(Clone)]
pub(crate) struct ReadCaches {
    /// By layout, table, offset and limit. Each has when it was read.
    tops: ReadCache<(Owner, LayoutId, TableKey, u64, u64), Top>,
    /// Tables that were lately loaded from the ledger, by their period's last change.
    old_tables: ReadCache<(Owner, BoardId, TableKey, Seq), OldTable>,
    last_owner: Arc<AtomicU64>,
}

type Top = (Instant, Arc<Table>);

impl ReadCaches {
    pub(crate) fn new(memory: Memory) -> Self {
        let rows = |bytes: u64| u32::try_from(bytes / ROW_BYTES).unwrap_or(u32::MAX);
        Self {
            tops: ReadCache::new(rows(memory.top_pages()), |(_, table)| table.entries.len() as u32 + 1),
            old_tables: ReadCache::new(rows(memory.old_tables()), |table| {
                (table.bytes as u64 / ROW_BYTES) as u32 + 100
            }),
            last_owner: Arc::default(),
        }
    }

    fn new_owner(&self) -> u64 {
        self.last_owner.fetch_add(1, Ordering::Relaxed)
    }

    pub(crate) async fn free_unused_every(self, pause: Duration) {
        loop {
            tokio::time::sleep(pause).await;
            self.tops.sweep();
            self.old_tables.sweep();
        }
    }
}

#[derive(Clone)]
pub struct BoardReader {
    log: GameLog,
    projections: Arc<Projections>,
    caches: ReadCaches,
    owner: Arc<AtomicU64>,
    top_age_max: Duration,
    exports: Arc<Semaphore>,
}

impl BoardReader {
    pub(crate) fn new(projections: &Arc<Projections>, caches: &ReadCaches, top_age_max: Duration) -> Self {
        Self {
            log: projections.log.clone(),
            projections: projections.clone(),
            caches: caches.clone(),
            owner: Arc::new(caches.new_owner().into()),
            exports: Arc::new(Semaphore::new(EXPORTS_AT_ONCE)),
            top_age_max,
        }
    }

    fn owner(&self, era: u64) -> Owner {
        (self.owner.load(Ordering::Relaxed), era)
    }

    /// Drops every cached name.
    pub(crate) fn forget(&self) {
        let old = self.owner.swap(self.caches.new_owner(), Ordering::Relaxed);
        self.caches.tops.drop_where(|key| key.0.0 == old);
        self.caches.old_tables.drop_where(|key| key.0.0 == old);
    }
}
