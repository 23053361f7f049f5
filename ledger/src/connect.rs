//! Opening a ledger, and lending its connections.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Row as _, SqlitePool};
use tempfile::TempDir;
use tracing::Dispatch;

use crate::host::{Host, Stepper, System};
use crate::link::Server;
use crate::sql::Connection;
use crate::{LedgerError, Result, migrations, pool};

pub(crate) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const WRITERS: usize = 8;
/// One game gets only half of them, so that its reads cannot starve another's.
const READERS: usize = 2 * READERS_A_GAME;
pub(crate) const READERS_A_GAME: usize = 8;

/// Writers have a pool to themselves, so that no amount of reading delays a commit.
#[derive(Clone)]
pub struct Ledger {
    writers: Pool,
    readers: Pool,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) background_writers: Arc<tokio::sync::Semaphore>,
    _lock: Option<Arc<File>>,
    _scratch: Option<Arc<TempDir>>,
}

#[derive(Clone)]
enum Pool {
    Postgres(pool::Pool),
    Sqlite(SqlitePool),
    Stepped(Arc<dyn Stepper>),
}

impl Pool {
    /// `begin` starts a transaction, as PostgreSQL and as SQLite put it.
    async fn lend(&self, begin: Option<(&'static str, &'static str)>) -> Result<Connection> {
        Ok(match (self, begin) {
            (Self::Postgres(pool), None) => Connection::Postgres(pool.lend().await?),
            (Self::Postgres(pool), Some((begin, _))) => Connection::Postgres(pool.begin(begin).await?),
            (Self::Sqlite(pool), None) => Connection::Sqlite(pool.acquire().await?),
            (Self::Sqlite(pool), Some((_, begin))) => {
                Connection::SqliteTransaction(pool.begin_with(begin).await?)
            }
            (Self::Stepped(stepper), _) => {
                Connection::Stepped(stepper.lend(begin.map(|begin| begin.1)).await?)
            }
        })
    }
}

enum Address {
    Postgres(Box<PgConnectOptions>),
    Sqlite(Box<SqliteConnectOptions>),
}

impl Address {
    fn parse(url: &str) -> Result<Self> {
        let parsed = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                // sqlx would log the value of a parameter that it does not know, and a malformed line of .pgpass.
                tracing::dispatcher::with_default(&Dispatch::none(), || url.parse())
                    .map(|options| Self::Postgres(Box::new(options)))
            }
            Some(("sqlite", path))
                if path.contains(":memory:")
                    || path.contains("mode=memory")
                    || path.trim_matches('/').is_empty() =>
            {
                return Err(LedgerError::Url(" (a receipt means stored, so it needs a file)".into()));
            }
            Some(("sqlite", _)) => url.parse().map(|options| Self::Sqlite(Box::new(options))),
            _ => return Err(LedgerError::Url(String::new())),
        };
        parsed.map_err(|error| LedgerError::Url(format!(" ({error})")))
    }
}

/// Their names, leaving out whatever could be a piece of a password that was not percent-encoded.
fn unknown_parameters(url: &str) -> impl Iterator<Item = &str> {
    const KNOWN: &str = "sslmode ssl-mode sslrootcert ssl-root-cert ssl-ca sslcert ssl-cert sslkey ssl-key
        statement-cache-capacity host hostaddr port dbname user password application_name options";
    let query =
        url.split_once('?').map(|(_, query)| query).filter(|query| !query.contains('@')).unwrap_or_default();
    let names = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    names.filter(|name| {
        name.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
            && KNOWN.split_whitespace().all(|known| known != *name)
    })
}

/// Not on the file itself, since closing a second handle to that would drop SQLite's own locks.
fn lock_beside(file: &Path) -> Result<File> {
    let path = file.canonicalize().unwrap_or_else(|_| file.into()).with_added_extension("lock");
    let failed = |error: io::Error| sqlx::Error::Io(io::Error::other(format!("{}: {error}", file.display())));
    let lock = File::create(path).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(LedgerError::InUse(file.display().to_string())),
        Err(TryLockError::Error(error)) => Err(failed(error).into()),
    }
}

impl Ledger {
    fn new(writers: Pool, readers: Pool) -> Self {
        let background_writers = Arc::new(tokio::sync::Semaphore::new(WRITERS / 4));
        Self { writers, readers, background_writers, host: Arc::new(System), _lock: None, _scratch: None }
    }

    /// For a simulation. The tables must be up to date.
    pub fn stepped(host: Arc<dyn Stepper>) -> Self {
        Self { host: host.clone(), ..Self::new(Pool::Stepped(host.clone()), Pool::Stepped(host)) }
    }

    /// Checks a URL without connecting.
    pub fn check_url(url: &str) -> Result<()> {
        Address::parse(url).map(drop)
    }

    /// Connects, and brings the tables up to date.
    pub async fn open(url: &str) -> Result<Self> {
        match Address::parse(url)? {
            Address::Postgres(options) => {
                unknown_parameters(url).for_each(|name| {
                    tracing::warn!(name, "a parameter of the ledger's URL is not known, and is ignored")
                });
                Self::postgres(*options).await
            }
            Address::Sqlite(options) => {
                let lock = lock_beside(options.get_filename())?;
                Ok(Self {
                    _lock: Some(Arc::new(lock)),
                    ..Self::sqlite(options.synchronous(SqliteSynchronous::Full)).await?
                })
            }
        }
    }

    /// A ledger in a temporary folder, which goes when the last clone does.
    pub async fn scratch() -> Result<Self> {
        let folder = TempDir::with_prefix("scoregate-").map_err(sqlx::Error::Io)?;
        let options = SqliteConnectOptions::new().filename(folder.path().join("scratch.db"));
        let ledger = Self::sqlite(options.synchronous(SqliteSynchronous::Off)).await?;
        Ok(Self { _scratch: Some(Arc::new(folder)), ..ledger })
    }

    async fn postgres(options: PgConnectOptions) -> Result<Self> {
        let server = Server::new(options);
        let mut link = server.connect().await?;
        link.run(Duration::MAX, migrations::on_postgres).await?;
        link.close().await;
        let pool = |links| Pool::Postgres(pool::Pool::new(server.clone(), links));
        Ok(Self::new(pool(WRITERS), pool(READERS)))
    }

    async fn sqlite(options: SqliteConnectOptions) -> Result<Self> {
        let options = options
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(Duration::from_secs(15))
            .statement_cache_capacity(256)
            .row_buffer_size(4096)
            .disable_statement_logging();
        let pool =
            |connections| SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
        let writing = options
            .clone()
            .pragma("cache_size", "-131072")
            .pragma("wal_autocheckpoint", "16384")
            .pragma("secure_delete", "on");
        let writers = pool(1).connect_with(writing).await?;
        migrations::on_sqlite(&writers).await?;
        let readers = pool(READERS as u32).acquire_timeout(ACQUIRE_TIMEOUT).connect_lazy_with(options);
        Ok(Self::new(Pool::Sqlite(writers), Pool::Sqlite(readers)))
    }

    /// Waits for work in progress, and leaves a SQLite ledger as one file.
    pub async fn close(&self) {
        for pool in [&self.readers, &self.writers] {
            match pool {
                Pool::Postgres(pool) => pool.close().await,
                Pool::Sqlite(pool) => pool.close().await,
                Pool::Stepped(_) => {}
            }
        }
    }

    pub(crate) async fn reader(&self) -> Result<Connection> {
        self.readers.lend(None).await
    }

    /// SQLite's write-ahead log keeps old pages until it is emptied. False if readers held that up.
    pub(crate) async fn drop_old_pages(&self) -> Result<bool> {
        let Pool::Sqlite(pool) = &self.writers else { return Ok(true) };
        // Every write waits while this waits for a reader.
        let briefly =
            "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 15000";
        let answers = sqlx::raw_sql(briefly).fetch_all(pool).await?;
        Ok(answers.get(1).is_some_and(|answer| answer.try_get(0).is_ok_and(|busy: i64| busy == 0)))
    }

    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self.writers, Pool::Postgres(_))
    }

    pub(crate) async fn steady_reader(&self) -> Result<Connection> {
        self.readers.lend(Some(("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "BEGIN"))).await
    }

    pub(crate) fn has_writers_to_spare(&self) -> bool {
        matches!(&self.writers, Pool::Postgres(pool) if pool.is_half_free())
    }

    /// For a commit that needs a transaction only where it cannot be one statement.
    pub(crate) async fn writer(&self) -> Result<Connection> {
        if self.is_postgres() { self.writers.lend(None).await } else { self.transaction().await }
    }

    pub(crate) async fn transaction(&self) -> Result<Connection> {
        self.writers.lend(Some(("BEGIN", "BEGIN IMMEDIATE"))).await
    }
}
