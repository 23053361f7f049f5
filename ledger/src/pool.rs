//! A pool of links to PostgreSQL. Not sqlx's, which pings each returned connection with no deadline,
//! so that a silent one keeps its place for ever.

use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use sqlx::{Connection as _, PgConnection};

use crate::connect::ACQUIRE_TIMEOUT;
use crate::link::{Link, Server, State, unanswered, within};
use crate::{LedgerError, Result};

/// The server's own limit is shorter, but does not cover a commit that waits for a replica.
const STATEMENT_TIME_MAX: Duration = Duration::from_secs(65);
/// A server process keeps the memory of its largest statement.
const LINK_AGE_MAX: Duration = Duration::from_secs(30 * 60);

/// The timeouts keep a frozen or unreachable gateway from stopping the others, or using up their connections.
/// Every statement here is a walk down a known index, so the planner is told to consider nothing else.
/// In a large game most of the WAL is whole pages, which LZ4 shrinks to about a third.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '10s';
    SET idle_session_timeout = '1min';
    SET lock_timeout = '15s';
    SET statement_timeout = '60s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET client_min_messages = error;
    SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'wal_compression'
        AND source = 'default' AND 'lz4' = ANY (enumvals) AND has_parameter_privilege(name, 'SET');
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

struct Maker(Arc<Server>);

impl managed::Manager for Maker {
    type Type = Link;
    type Error = LedgerError;

    async fn create(&self) -> Result<Link> {
        let mut link = self.0.connect().await?;
        link.run(STATEMENT_TIME_MAX, |connection| execute(connection, SETTINGS)).await?;
        Ok(link)
    }

    async fn recycle(&self, link: &mut Link, metrics: &Metrics) -> RecycleResult<LedgerError> {
        let is_fit = metrics.age() < LINK_AGE_MAX && link.is_fit().await;
        is_fit.then_some(()).ok_or(RecycleError::message("unfit"))
    }
}

pub(crate) async fn execute(connection: &mut PgConnection, sql: &'static str) -> Result<()> {
    Ok(sqlx::Executor::execute(connection, sqlx::raw_sql(sql)).await.map(drop)?)
}

#[derive(Clone)]
pub(crate) struct Pool(managed::Pool<Maker>);

/// A link that is out of its pool. Dropping it rolls back its transaction.
pub(crate) struct Lent {
    link: Option<Object<Maker>>,
    in_transaction: bool,
}

impl Pool {
    pub(crate) fn new(server: Arc<Server>, links: usize) -> Self {
        let pool = managed::Pool::builder(Maker(server)).max_size(links);
        Self(pool.queue_mode(QueueMode::Lifo).build().expect("only timeouts need a runtime"))
    }

    pub(crate) async fn lend(&self) -> Result<Lent> {
        let lent = async {
            match self.0.get().await {
                Ok(link) => Ok(Lent { link: Some(link), in_transaction: false }),
                Err(PoolError::Backend(error)) => Err(error),
                Err(_) => Err(unanswered("it has been closed").into()),
            }
        };
        within(ACQUIRE_TIMEOUT, lent).await
    }

    pub(crate) async fn begin(&self, begin: &'static str) -> Result<Lent> {
        let mut lent = self.lend().await?;
        lent.in_transaction = true;
        lent.run(|connection| execute(connection, begin)).await?;
        Ok(lent)
    }

    pub(crate) fn is_half_free(&self) -> bool {
        let status = self.0.status();
        status.size - status.available <= status.max_size / 2
    }

    pub(crate) async fn close(&self) {
        let idle = self.0.retain(|_, _| false).removed;
        self.0.close();
        for link in idle {
            link.close().await;
        }
    }
}

impl Lent {
    pub(crate) async fn run<'a, T, F: Future<Output = Result<T>>>(
        &'a mut self,
        work: impl FnOnce(&'a mut PgConnection) -> F,
    ) -> Result<T> {
        self.link.as_mut().expect("it is taken only on drop").run(STATEMENT_TIME_MAX, work).await
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_trusted())
    }

    /// Outside a transaction each statement has committed already.
    pub(crate) async fn commit(&mut self) -> Result<()> {
        if self.in_transaction {
            self.run(|connection| execute(connection, "COMMIT")).await?;
            self.in_transaction = false;
        }
        Ok(())
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let (Some(mut link), in_transaction) = (self.link.take(), self.in_transaction) else { return };
        match (link.state(), tokio::runtime::Handle::try_current()) {
            (State::Idle, _) if !in_transaction => {}
            (State::Broken, _) | (_, Err(_)) => drop(Object::take(link)),
            (_, Ok(runtime)) => drop(runtime.spawn(async move {
                let tidied = link.run(STATEMENT_TIME_MAX, |connection| async move {
                    if in_transaction {
                        execute(connection, "ROLLBACK").await
                    } else {
                        Ok(connection.ping().await?)
                    }
                });
                if tidied.await.is_err() {
                    drop(Object::take(link));
                }
            })),
        }
    }
}
