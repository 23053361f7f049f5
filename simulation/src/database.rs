//! The one SQLite file that stands for PostgreSQL. Each call here blocks, so that nothing else happens meanwhile.

use std::sync::Arc;

use futures_executor::block_on;
use parking_lot::Mutex;
use scoregate_ledger::Ledger;
use scoregate_model::Seq;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqliteConnection};
use tempfile::TempDir;

pub(crate) struct Database {
    idle: Mutex<Vec<SqliteConnection>>,
    options: SqliteConnectOptions,
    /// Writers queue here on virtual time, so SQLite itself never finds its lock taken.
    pub(crate) write_lock: Arc<tokio::sync::Mutex<()>>,
    _folder: TempDir,
}

pub(crate) fn execute(connection: &mut SqliteConnection, sql: &'static str) {
    block_on(sqlx::query(sql).execute(connection)).expect("SQLite begins and ends a transaction");
}

impl Database {
    /// It runs the product's migrations, on a runtime of its own that goes by the real clock.
    pub(crate) fn new() -> Self {
        let folder = TempDir::with_prefix("scoregate-").expect("there is a temporary folder");
        let file = folder.path().join("ledger.db");
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
        runtime.block_on(async {
            Ledger::open(&format!("sqlite://{}", file.display()))
                .await
                .expect("a new ledger opens")
                .close()
                .await;
        });
        let options = SqliteConnectOptions::new().filename(file).synchronous(SqliteSynchronous::Off);
        let options = options.statement_cache_capacity(256).row_buffer_size(4096).disable_statement_logging();
        Self { idle: Mutex::default(), options, write_lock: Arc::default(), _folder: folder }
    }

    pub(crate) fn connect(&self) -> SqliteConnection {
        self.idle.lock().pop().unwrap_or_else(|| block_on(self.options.connect()).expect("the file opens"))
    }

    pub(crate) fn give_back(&self, connection: SqliteConnection) {
        self.idle.lock().push(connection);
    }

    /// The last entry that is committed, whoever knows of it.
    pub(crate) fn head(&self) -> Seq {
        let mut connection = self.connect();
        let heads = block_on(sqlx::query_scalar("SELECT head_seq FROM games").fetch_all(&mut connection));
        self.give_back(connection);
        heads.expect("the head can be read").pop().unwrap_or_default()
    }
}
