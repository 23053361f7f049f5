//! Each game's log, and the tables that SQL derives from it, on SQLite or PostgreSQL.

mod cases;
mod commits;
mod connect;
mod error;
mod head;
mod log;
mod players;
mod reports;
mod sql;
mod standings;

pub use connect::Ledger;
pub use error::LedgerError;
pub use head::{GameLog, Head, Writer, Writes};
pub use log::{StoredResult, Stretch, Timeline};
pub use players::{PlayerRow, PlayerState, Seat};
pub use reports::StoredReport;
pub use sql::Session;
pub use standings::{ListedRow, TallyRow};

type Result<T, E = LedgerError> = std::result::Result<T, E>;
