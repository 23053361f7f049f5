//! Each game's log, and the tables that SQL derives from it, on SQLite or PostgreSQL.

mod actions;
mod cases;
mod commits;
mod connect;
mod copies;
mod erasure;
mod error;
mod finding_counts;
mod head;
mod log;
mod periods;
mod players;
mod reports;
mod results;
mod schedules;
mod sign_ins;
mod sorter;
mod sql;
mod standings;
mod subscribers;
mod writer;

pub use actions::StoredAction;
pub use cases::{CaseRow, Claims, QueueFilter};
pub use connect::Ledger;
pub use copies::{CopiedRow, CopyId, MovedRow, Series, StoredCopy};
pub use error::LedgerError;
pub use head::{GameLog, Head};
pub use log::{StoredResult, Touch};
pub use periods::{PeriodMarks, PeriodRow, Settlement};
pub use players::{PlayerRow, PlayerState, Seat};
pub use reports::StoredReport;
pub use results::{Stretch, Timeline};
pub use schedules::Job;
pub use sorter::Sorter;
pub use sql::Session;
pub use standings::{ListedRow, Listing, TallyRow};
pub use writer::{Sealed, Writer, Writes};

type Result<T, E = LedgerError> = std::result::Result<T, E>;
