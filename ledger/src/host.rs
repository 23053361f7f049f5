//! The clock and the source of chance. A ledger carries them for all that is built on it, so that a simulation
//! can put its own in their place. Pauses and deadlines go by Tokio's clock, which it can stop.

use futures_util::future::BoxFuture;
use scoregate_model::Millis;
use sqlx::SqliteConnection;

use crate::Result;

pub trait Host: Send + Sync {
    fn now(&self) -> Millis {
        wall_time()
    }

    fn random(&self) -> i64 {
        rand::random()
    }
}

pub(crate) struct System;

impl Host for System {}

pub fn wall_time() -> Millis {
    Millis::cut(jiff::Timestamp::now())
}

/// A host that also lends the connections to a SQLite ledger, and says when each statement runs.
pub trait Stepper: Host {
    /// `begin` starts a transaction, which dropping the loan rolls back.
    fn lend(&self, begin: Option<&'static str>) -> BoxFuture<'_, Result<Box<dyn Loan>>>;
}

pub trait Loan: Send + Sync {
    /// The statement then runs to its end before anything else does.
    fn turn<'a>(&'a mut self, sql: &'a str) -> BoxFuture<'a, Result<&'a mut SqliteConnection>>;

    fn commit(self: Box<Self>) -> BoxFuture<'static, Result<()>>;
}
