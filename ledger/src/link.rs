//! One connection to PostgreSQL, on which no wait is endless.
//!
//! A slow statement and a connection that has gone silent look alike from here, and TCP cannot tell them apart
//! through a proxy. So the server is asked, on a new connection, whether it is working on the statement.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection as _, Executor as _, FromRow, PgConnection};
use tokio::sync::Mutex;

use crate::{LedgerError, Result};

const CONNECT_TIME_MAX: Duration = Duration::from_secs(10);
const PING_TIME_MAX: Duration = Duration::from_secs(1);
/// A connection that has answered this lately has proved itself, and a ping would cost a round trip.
const FRESH_FOR: Duration = Duration::from_millis(50);
const ASK_AFTER: Duration = Duration::from_secs(3);
/// Silent sessions that queue for a game's lock get it one after another, and each costs up to two of these.
const ASK_EVERY: Duration = Duration::from_secs(1);
const ASKING_TIME_MAX: Duration = Duration::from_secs(2);
/// Once is not enough, since the statement or its answer may have been on its way.
const MISSES_MAX: u32 = 2;

/// Whatever the ledger's address leads to just now.
pub(crate) struct Server {
    options: PgConnectOptions,
    /// Goes up when a connection is found silent. Those made before are then likely to be so too.
    era: AtomicU64,
    /// So that asking takes one connection, however many statements are slow.
    asking: Mutex<()>,
}

/// A server process. Its start tells it from one of another server with the same pid.
#[derive(Clone, Copy)]
struct Backend {
    pid: i32,
    started: i64,
}

const STARTED: &str = "(extract(epoch FROM backend_start) * 1000000)::bigint";

/// A role that a session has taken on cannot see even that session's activity.
const AS_LOGIN: &str = "SET ROLE NONE";

pub(crate) struct Link {
    connection: PgConnection,
    server: Arc<Server>,
    backend: Backend,
    era: u64,
    answered_at: Instant,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Idle,
    /// Its caller stopped waiting for an answer, which may yet come.
    Abandoned,
    Broken,
}

pub(crate) fn unanswered(why: &str) -> sqlx::Error {
    sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, why))
}

/// Boxed, or the state of a statement would be copied into each future that waits for one, and fill the stack.
pub(crate) fn within<T, E: From<sqlx::Error>>(
    limit: Duration,
    answer: impl Future<Output = Result<T, E>>,
) -> impl Future<Output = Result<T, E>> {
    let answer = Box::pin(answer);
    async move {
        let answer = tokio::time::timeout(limit, answer).await;
        answer.map_err(|_| unanswered(&format!("no answer within {} s", limit.as_secs())))?
    }
}

impl Server {
    pub(crate) fn new(options: PgConnectOptions) -> Arc<Self> {
        let name = options.get_application_name().unwrap_or("scoregate").to_owned();
        let options = options.application_name(&name).disable_statement_logging();
        Arc::new(Self { options, era: AtomicU64::new(0), asking: Mutex::new(()) })
    }

    fn open(&self) -> impl Future<Output = sqlx::Result<PgConnection>> {
        within(CONNECT_TIME_MAX, self.options.connect())
    }

    /// Refuses a standby even for reading, since one that is behind looks like a ledger that lost entries.
    pub(crate) async fn connect(self: &Arc<Self>) -> Result<Link> {
        within(CONNECT_TIME_MAX, async {
            let (era, mut connection) = (self.era.load(Relaxed), self.open().await?);
            let about = format!(
                "{AS_LOGIN}; SELECT pid, {STARTED}, pg_is_in_recovery(), current_setting('server_encoding')
                 FROM pg_stat_get_activity(pg_backend_pid()); RESET ROLE"
            );
            let about = connection.fetch_all(sqlx::raw_sql(sqlx::AssertSqlSafe(about))).await?;
            let about = about.first().ok_or(sqlx::Error::RowNotFound)?;
            let (pid, started, is_standby, encoding): (_, _, bool, String) = FromRow::from_row(about)?;
            if is_standby {
                return Err(LedgerError::Standby);
            }
            // SQL_ASCII keeps whatever bytes it is given.
            if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
                return Err(LedgerError::Encoding(encoding));
            }
            let (server, backend) = (self.clone(), Backend { pid, started });
            Ok(Link { connection, server, backend, era, answered_at: Instant::now(), state: State::Idle })
        })
        .await
    }

    /// Ends once the backend has been found waiting for us, while we wait for it.
    async fn silence(&self, backend: Backend) {
        let (mut misses, mut pause) = (0, ASK_AFTER);
        while misses < MISSES_MAX {
            tokio::time::sleep(std::mem::replace(&mut pause, ASK_EVERY)).await;
            let is_last = misses + 1 == MISSES_MAX;
            let _turn = self.asking.lock().await;
            misses = match within(ASKING_TIME_MAX, self.is_working(backend, is_last)).await {
                // A server that turns a connection away, as a full one does, is at least there.
                Ok(true) | Err(sqlx::Error::Database(_)) => 0,
                Ok(false) | Err(_) => misses + 1,
            };
        }
        self.era.fetch_add(1, Relaxed);
    }

    /// `or_end` ends a backend that is not, which frees its locks.
    async fn is_working(&self, backend: Backend, or_end: bool) -> sqlx::Result<bool> {
        let mut connection = self.open().await?;
        connection.execute(AS_LOGIN).await?;
        let ask = format!(
            "SELECT CASE WHEN wait_event IS DISTINCT FROM 'ClientRead' THEN true
                         WHEN $3 THEN pg_terminate_backend(pid) IS NULL ELSE false END
             FROM pg_stat_get_activity($1) WHERE {STARTED} = $2"
        );
        let ask = sqlx::query_scalar(sqlx::AssertSqlSafe(ask)).bind(backend.pid).bind(backend.started);
        let is_working = ask.bind(or_end).fetch_optional(&mut connection).await?;
        connection.close().await.ok();
        Ok(is_working.unwrap_or(false))
    }
}

impl Link {
    pub(crate) fn state(&self) -> State {
        self.state
    }

    /// Waits for as long as the server works. After any error but a taken key, the link is not used again.
    pub(crate) async fn run<'a, T, F: Future<Output = Result<T>>>(
        &'a mut self,
        limit: Duration,
        work: impl FnOnce(&'a mut PgConnection) -> F,
    ) -> Result<T> {
        if self.state == State::Broken {
            return Err(unanswered("the connection has failed").into());
        }
        self.state = State::Abandoned;

        let answer = tokio::select! {
            biased;
            answer = within(limit, work(&mut self.connection)) => answer,
            () = self.server.silence(self.backend) => Err(unanswered("the connection has gone silent").into()),
        };
        self.answered_at = Instant::now();
        self.state = if matches!(answer, Ok(_) | Err(LedgerError::WriteConflict)) {
            State::Idle
        } else {
            State::Broken
        };
        answer
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.state == State::Idle && self.era == self.server.era.load(Relaxed)
    }

    /// For one that has lain in a pool.
    pub(crate) async fn is_fit(&mut self) -> bool {
        if !self.is_trusted() || self.answered_at.elapsed() < FRESH_FOR {
            return self.is_trusted();
        }
        let ping = tokio::time::timeout(PING_TIME_MAX, self.connection.ping()).await;
        if ping.is_err() {
            self.server.era.fetch_add(1, Relaxed);
        }
        matches!(ping, Ok(Ok(())))
    }

    pub(crate) async fn close(self) {
        within(PING_TIME_MAX, self.connection.close()).await.ok();
    }
}
