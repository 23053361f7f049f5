//! Bringing a ledger's tables up to date, and saying why that cannot be done.

use sqlx::migrate::MigrateError;
use sqlx::{PgConnection, SqlitePool};

use crate::{LedgerError, Result, pool};

/// Every program that is built on sqlx keeps its migrations in a table of this name. Ours begin with `ledger`,
/// and are numbered in four digits.
const FOREIGN: &str = "SELECT count(*) FROM _sqlx_migrations
    WHERE (version = (SELECT min(version) FROM _sqlx_migrations) AND description <> 'ledger') OR version > 9999";

pub(crate) async fn on_postgres(connection: &mut PgConnection) -> Result<()> {
    pool::execute(connection, "SET client_min_messages = warning").await?;
    let migrated = sqlx::migrate!("migrations/postgres").run_direct(None, &mut *connection, false).await;
    let Err(error) = migrated else { return Ok(()) };
    Err(explained(error, sqlx::query_scalar(FOREIGN).fetch_one(connection).await))
}

pub(crate) async fn on_sqlite(pool: &SqlitePool) -> Result<()> {
    let Err(error) = sqlx::migrate!("migrations/sqlite").run(pool).await else { return Ok(()) };
    Err(explained(error, sqlx::query_scalar(FOREIGN).fetch_one(pool).await))
}

fn explained(error: MigrateError, foreign: sqlx::Result<i64>) -> LedgerError {
    match (error, foreign) {
        (_, Ok(1..)) => LedgerError::Shared,
        (MigrateError::VersionMissing(version), _) => LedgerError::Newer(version),
        (error, _) => LedgerError::Migration(error),
    }
}
