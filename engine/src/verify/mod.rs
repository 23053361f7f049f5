//! Whether boards are right: diffs, the promotions that they allow, and audits.

mod audit;
mod diffs;
mod explaining;
mod groups;
mod promoting;
mod reports;

use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::GameLog;

pub use self::audit::{Audit, LayoutAudit};
pub use self::promoting::Promoted;
use crate::base::HeavyWork;
use crate::projection::Projections;
use crate::write::WriterHandle;

/// How long a diff or an audit waits for a layout that is not ready.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Verifier {
    log: GameLog,
    projections: Arc<Projections>,
    writer: WriterHandle,
    heavy_work: HeavyWork,
}

impl Verifier {
    pub(crate) fn new(projections: &Arc<Projections>, writer: &WriterHandle, heavy_work: &HeavyWork) -> Self {
        let (log, writer) = (projections.log.clone(), writer.clone());
        Self { log, projections: projections.clone(), writer, heavy_work: heavy_work.clone() }
    }
}
