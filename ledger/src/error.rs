//! What can go wrong in the ledger.

use sqlx::error::DatabaseError;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::SqliteError;

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("a ledger is sqlite://FILE or postgres://…{0}")]
    Url(String),
    #[error("the ledger was written by a newer version of Scoregate (it has migration {0})")]
    Newer(i64),
    #[error(
        "another program keeps its migrations in this database's _sqlx_migrations; give the ledger a database of its own, \
         or on PostgreSQL a schema, by ending its URL in ?options=-csearch_path=SCHEMA"
    )]
    Shared,
    #[error("the database's encoding is {0}, which cannot hold every name; make it with ENCODING 'UTF8'")]
    Encoding(String),
    #[error("the ledger's address leads to a standby, not to the primary")]
    Standby,
    #[error("another process is using {0}; gateways can share a ledger only on PostgreSQL")]
    InUse(String),
    #[error("the ledger cannot be migrated: {0}")]
    Migration(MigrateError),
    /// If this came from a commit, that commit may or may not have happened.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(sqlx::Error),
    /// Nothing was written, and the same statement would be refused again.
    #[error("the ledger refuses a statement: {0}")]
    Refused(sqlx::Error),
    /// Nothing was written.
    #[error("the log has moved on, or already holds one of these ids")]
    WriteConflict,
    #[error("a temporary file: {0}")]
    TemporaryFile(String),
    #[error("the ledger holds something that cannot be read: {0}")]
    Corrupt(String),
}

impl LedgerError {
    pub fn corrupt(cause: impl ToString) -> Self {
        Self::Corrupt(cause.to_string())
    }

    /// For the files that hold what outgrows memory.
    pub fn temporary_file(cause: impl std::fmt::Display) -> Self {
        Self::TemporaryFile(cause.to_string())
    }

    /// Whether only a person can put it right, so that trying again is of no use.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::Standby | Self::Unavailable(_) | Self::WriteConflict | Self::TemporaryFile(_))
    }

    /// Whether it was a value that was refused, which says nothing of other requests.
    pub fn is_about_the_data(&self) -> bool {
        let Self::Refused(sqlx::Error::Database(error)) = self else { return false };
        if error.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_some() {
            // Too big, a constraint, and a mismatch of types.
            return error
                .code()
                .and_then(|code| code.parse::<u32>().ok())
                .is_some_and(|code| (18..=20).contains(&(code & 0xff)));
        }
        error.code().is_some_and(|code| ["22", "23", "54"].iter().any(|class| code.starts_with(class)))
    }
}

fn is_refusal(error: &dyn DatabaseError) -> bool {
    /// Unsupported, bad data, a constraint, rights or schema, a limit, a trigger, and damage.
    const POSTGRES_CLASSES: [&str; 8] = ["0A", "22", "23", "42", "54", "P0", "XX001", "XX002"];
    /// SQLITE_ERROR, CORRUPT, TOOBIG, CONSTRAINT, MISMATCH and NOTADB, which are an extended code's low byte.
    const SQLITE_CODES: [u32; 6] = [1, 11, 18, 19, 20, 26];
    let code = error.code().unwrap_or_default();
    match error.try_downcast_ref::<SqliteError>() {
        Some(_) => code.parse::<u32>().is_ok_and(|code| SQLITE_CODES.contains(&(code & 0xff))),
        None => POSTGRES_CLASSES.iter().any(|class| code.starts_with(class)),
    }
}

impl From<sqlx::Error> for LedgerError {
    fn from(error: sqlx::Error) -> Self {
        match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => Self::WriteConflict,
            Some(cause) if is_refusal(cause) => Self::Refused(error),
            _ => Self::Unavailable(error),
        }
    }
}

impl From<std::io::Error> for LedgerError {
    fn from(error: std::io::Error) -> Self {
        Self::Unavailable(error.into())
    }
}
