//! Trying rules on the log before they are switched on.

mod comparison;
mod detectors;
mod shelf;
mod suggest;
mod top;
mod trial;

use std::sync::Arc;

use scoregate_ledger::GameLog;

pub use self::comparison::{
    Agreement, Backtest, BacktestOptions, CaseLoad, ChangedVerdict, Fired, TopChange, VerdictShift,
};
pub use self::suggest::{Suggestion, Suggestions};
use crate::base::{HeavyWork, Memory};
use crate::projection::Projections;
use crate::write::WriterHandle;

const ENTRIES_A_PAGE: i64 = 5_000;
const TOP: usize = 100;

pub struct Backtester {
    log: GameLog,
    projections: Arc<Projections>,
    writer: WriterHandle,
    heavy_work: HeavyWork,
    memory: Memory,
}

impl Backtester {
    pub(crate) fn new(
        projections: &Arc<Projections>,
        writer: &WriterHandle,
        heavy_work: &HeavyWork,
        memory: Memory,
    ) -> Self {
        let (log, writer) = (projections.log.clone(), writer.clone());
        Self { log, projections: projections.clone(), writer, heavy_work: heavy_work.clone(), memory }
    }
}
