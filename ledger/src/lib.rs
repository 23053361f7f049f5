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
mod writer;

pub use connect::Ledger;
pub use error::LedgerError;
pub use head::{GameLog, Head};
pub use log::{StoredResult, Stretch, Timeline};
pub use players::{PlayerRow, PlayerState, Seat};
pub use reports::StoredReport;
pub use sql::Session;
pub use standings::{ListedRow, TallyRow};
pub use writer::{Sealed, Writer, Writes};

type Result<T, E = LedgerError> = std::result::Result<T, E>;
