//! Sorts any number of standings in bounded memory, in a temporary SQLite file.

use scoregate_model::{PlayerNumber, Standing};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use tempfile::TempDir;

use crate::sql::Param::{Bytes, Int};
use crate::sql::{Connection, Input, Insert, pack_tightly};
use crate::{Result, Session};

/// Rows are read back in the order of their keys.
pub struct Sorter {
    session: Session,
    _folder: TempDir,
}

impl Sorter {
    pub async fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("scoregate-").map_err(sqlx::Error::Io)?;
        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("sort.db"))
            .create_if_missing(true)
            .row_buffer_size(4096);
        let options = options
            .journal_mode(SqliteJournalMode::Off)
            .synchronous(SqliteSynchronous::Off)
            .pragma("cache_size", "-32768");
        let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
        let mut transaction = pool.begin().await?;
        let table =
            "CREATE TABLE sorted (game INTEGER, key BLOB, value BLOB, PRIMARY KEY (game, key)) WITHOUT ROWID";
        sqlx::query(table).execute(&mut *transaction).await?;
        Ok(Self { session: Session::new(Connection::SqliteTransaction(transaction), 0), _folder: folder })
    }

    pub async fn add(&mut self, rows: &[(Vec<u8>, PlayerNumber, Standing)]) -> Result<()> {
        let input = Input::default()
            .blobs("key", rows.iter().map(|row| row.0.clone()))
            .blobs("value", rows.iter().map(|row| pack_tightly(&(row.1, &row.2))));

        self.session.insert(Insert { table: "sorted", input, on_conflict: "" }).await
    }

    /// The rows whose keys follow `after`.
    pub async fn page(
        &mut self,
        after: &[u8],
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, PlayerNumber, Standing)>> {
        let rows = self
            .session
            .query(
                "SELECT key, value FROM sorted WHERE game = $1 AND key > $2 ORDER BY key LIMIT $3",
                &[Bytes(after), Int(limit as i64)],
            )
            .await?;
        rows.iter()
            .map(|row| row.unpack(1).and_then(|(number, standing)| Ok((row.get(0)?, number, standing))))
            .collect()
    }
}
