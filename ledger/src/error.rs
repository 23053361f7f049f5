//! What can go wrong in the ledger.

use sqlx::migrate::MigrateError;

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("a ledger is sqlite://FILE or postgres://…{0}")]
    Url(String),
    #[error("the ledger was written by a newer version of Scoregate (it has migration {0})")]
    Newer(i64),
    #[error("another process is using {0}; gateways can share a ledger only on PostgreSQL")]
    InUse(String),
    #[error("the ledger cannot be migrated: {0}")]
    Migration(MigrateError),
    /// If this came from a commit, that commit may or may not have happened.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(sqlx::Error),
    /// Nothing was written.
    #[error("the log has moved on, or already holds one of these ids")]
    Outrun,
    #[error("the ledger holds something that cannot be read: {0}")]
    Corrupt(String),
}

impl From<sqlx::Error> for LedgerError {
    fn from(error: sqlx::Error) -> Self {
        let is_taken = error.as_database_error().is_some_and(|error| error.is_unique_violation());
        if is_taken { Self::Outrun } else { Self::Unavailable(error) }
    }
}

impl From<MigrateError> for LedgerError {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::Newer(version),
            other => Self::Migration(other),
        }
    }
}
