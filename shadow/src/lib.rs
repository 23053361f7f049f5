//! Compares two layouts or two rankings of a board with each other and with the ledger, while writes go on.

mod boards;
mod capture;
mod causes;
mod compare;
mod diff;
mod gate;
mod history;
mod measures;
mod movement;
mod rankings;
mod report;
mod roster;
mod served;
mod sets;
mod show;
mod spool;
mod styles;
mod totals;

pub use boards::compare_boards;
pub use diff::{Side, diff};
pub use gate::{Shut, gate};
pub use movement::{Explanation, Movement, Mover, Share, Spot, Zone, ZoneKind};
pub use rankings::compare_rankings;
pub use report::{
    Band, Cause, Causes, Cost, DiffVerdict, Duplicate, Example, Latency, Measures, Placement, PrizeRank,
    Report, Served, Sides, Subject, TableReport,
};
use scoregate_ledger::LedgerError;
use scoregate_model::Layout;
pub use sets::{Found, Reading, Sets, compare_sets};
pub use show::Links;

/// Why a diff is inconclusive.
#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// A layout, and what is wrong with it.
    #[error("{1}")]
    Unreadable(Box<Layout>, String),
    #[error("the ledger no longer holds the changes made since the diff began")]
    ChangesGone,
}

type Result<T, E = Trouble> = std::result::Result<T, E>;
