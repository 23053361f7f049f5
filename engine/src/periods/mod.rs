//! What becomes of a period: the wait for its cases, its settlement and revisions, its snapshots, and reads of those.

mod closing;
mod copying;
mod kept;
mod listing;
mod settling;
mod snapshots;
mod waits;

use std::sync::Arc;

use scoregate_ledger::{GameLog, Series};
use scoregate_model::Span;

pub use self::closing::Settled;
pub use self::kept::{About, Kept, KeptEntry, KeptTable, Move, Moves, Which, Winnings};
pub use self::listing::{PeriodState, PeriodView, Periods, Segments};
pub(crate) use self::settling::Age;
pub(crate) use self::waits::Waits;
use crate::base::Result;
use crate::detection::Scanner;
use crate::projection::Projections;
use crate::write::WriterHandle;

/// Another gateway takes over from a maker who has been silent for this long, and later deletes their copy.
const COPYING_LEASE: Span = Span(3_000);
const COPY_SILENCE_MAX: Span = Span(60_000);

pub struct Settlements {
    log: GameLog,
    projections: Arc<Projections>,
    writer: WriterHandle,
    pub(crate) waits: Waits,
    pub(crate) scanner: Arc<Scanner>,
    /// Held while a settlement or a snapshot is being made.
    copying: tokio::sync::Mutex<()>,
}

impl Settlements {
    pub(crate) fn new(projections: &Arc<Projections>, writer: &WriterHandle, scanner: Arc<Scanner>) -> Self {
        let (log, waits) = (projections.log.clone(), Waits::new(projections));
        Self {
            log,
            projections: projections.clone(),
            writer: writer.clone(),
            waits,
            scanner,
            copying: Default::default(),
        }
    }

    /// Does `work` once this gateway is making no other copy, unless another gateway is making one of the period.
    async fn as_copier<T>(&self, series: Series, work: impl Future<Output = Result<T>>) -> Result<()> {
        let (_turn, mut lease) = (self.copying.lock().await, self.log.copying_lease(series, COPYING_LEASE));
        if lease.hold().await? { lease.release_after(work).await.map(drop) } else { Ok(()) }
    }

    pub(crate) async fn sweep_copies(&self) -> Result<()> {
        Ok(self.log.sweep_copies(self.log.now() - COPY_SILENCE_MAX).await?)
    }
}

pub(crate) fn never_settled(board: &str) -> scoregate_model::InvalidField {
    scoregate_model::InvalidField::new(
        "period",
        format!("the board {board} is all-time, so it is never settled"),
    )
}
