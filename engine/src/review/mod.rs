//! What the risk team reads, and the work that keeps its queue in order.

mod cases;
mod explanation;
mod lines;
mod opening;
mod prizes;
mod profile;
mod results;
mod rings;
mod risks;
mod rule_stats;
mod stakes;
mod sweeping;
mod trail;

use std::sync::Arc;

use scoregate_ledger::GameLog;

pub use self::cases::{CasePage, CaseSummary, CaseView, Found, LINKED_SEATS};
pub use self::explanation::{Neighbour, RankExplanation};
pub use self::prizes::{PaidPlace, PrizeReview};
pub use self::profile::{LinkedPlayer, OtherTable, Profile, Spread};
pub use self::results::ResultView;
pub use self::rings::{Meeting, RESULTS_OF_A_MEMBER, Ring, SharedLink};
pub use self::rule_stats::{ExemptionView, RuleStats};
pub use self::stakes::{Outcomes, Place, TABLES_SHOWN};
pub use self::sweeping::{ResultFilter, Stretch, Swept};
pub use self::trail::ActionView;
use crate::periods::Settlements;
use crate::projection::Projections;
use crate::query::BoardReader;
use crate::write::WriterHandle;

pub struct ReviewDesk {
    log: GameLog,
    projections: Arc<Projections>,
    writer: WriterHandle,
    boards: BoardReader,
    settlements: Arc<Settlements>,
}

impl ReviewDesk {
    pub(crate) fn new(
        projections: &Arc<Projections>,
        writer: &WriterHandle,
        boards: &BoardReader,
        settlements: &Arc<Settlements>,
    ) -> Self {
        let (log, settlements) = (projections.log.clone(), settlements.clone());
        Self {
            log,
            projections: projections.clone(),
            writer: writer.clone(),
            boards: boards.clone(),
            settlements,
        }
    }
}
