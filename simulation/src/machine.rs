//! One gateway's process, from its start to its end: its clock, and its way to the ledger and the sorted sets.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use scoregate_ledger::{Host, LedgerError, Loan, Stepper};
use scoregate_model::Millis;
use scoregate_ranker::RankerError;
use sqlx::SqliteConnection;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::database::{Database, execute};
use crate::world::World;

/// A fault that waits for the next step of its kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trap {
    StatementFails,
    StatementIsSlow,
    CommitIsLost,
    /// The commit happens, and its maker is told that it failed.
    AnswerIsLost,
    AnswerIsSlow,
    CrashAfterCommit,
    RankerFails,
    RankerIsSlow,
}

#[derive(Default)]
pub(crate) struct Condition {
    pub(crate) skew_ms: i64,
    pub(crate) frozen_until: Option<Instant>,
    pub(crate) cut_off_until: Option<Instant>,
    pub(crate) traps: Vec<Trap>,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) name: Arc<str>,
    pub(crate) condition: Arc<Mutex<Condition>>,
    pub(crate) dead: CancellationToken,
    world: Arc<World>,
    database: Arc<Database>,
}

fn unreachable() -> LedgerError {
    io::Error::from(io::ErrorKind::ConnectionReset).into()
}

impl Machine {
    pub(crate) fn new(name: &str, world: &Arc<World>, database: &Arc<Database>) -> Self {
        let (condition, dead) = Default::default();
        Self { name: name.into(), condition, dead, world: world.clone(), database: database.clone() }
    }

    fn springs(&self, trap: Trap) -> bool {
        let traps = &mut self.condition.lock().traps;
        let is_set = traps.iter().position(|set| *set == trap).map(|place| traps.remove(place)).is_some();
        if is_set {
            self.world.strike(&self.name, trap);
        }
        is_set
    }

    /// Lets some time pass before a step, in which any other task may take one. False if the process is gone.
    async fn wait(&self, slowed_by: Option<Trap>) -> bool {
        let waiting = async {
            self.world
                .pause(if slowed_by.is_some_and(|trap| self.springs(trap)) { 50..2_500 } else { 0..3 })
                .await;
            let frozen_until = self.condition.lock().frozen_until;
            if let Some(until) = frozen_until.filter(|until| *until > Instant::now()) {
                tokio::time::sleep_until(until).await;
            }
        };
        self.dead.run_until_cancelled(waiting).await.is_some() && !self.dead.is_cancelled()
    }

    async fn reach_ledger(&self, fails_by: Trap) -> Result<(), LedgerError> {
        let is_alive = self.wait(Some(Trap::StatementIsSlow)).await;
        let is_cut_off = self.condition.lock().cut_off_until.is_some_and(|until| Instant::now() < until);
        if is_alive && !is_cut_off && !self.springs(fails_by) { Ok(()) } else { Err(unreachable()) }
    }

    pub(crate) async fn reach_ranker(self) -> Result<(), RankerError> {
        if !self.wait(Some(Trap::RankerIsSlow)).await || self.springs(Trap::RankerFails) {
            return Err(RankerError::Unavailable("the connection was reset".into()));
        }
        self.world.note(format_args!("{} ranker", self.name));
        Ok(())
    }
}

impl Host for Machine {
    fn now(&self) -> Millis {
        Millis(self.world.now().0 + self.condition.lock().skew_ms)
    }

    fn random(&self) -> i64 {
        self.world.among(i64::MIN..i64::MAX)
    }
}

impl Stepper for Machine {
    fn lend(&self, begin: Option<&'static str>) -> BoxFuture<'_, Result<Box<dyn Loan>, LedgerError>> {
        /// As PostgreSQL's `lock_timeout`.
        const LOCK_WAIT_MAX: Duration = Duration::from_secs(15);
        Box::pin(async move {
            let lock = match begin {
                Some("BEGIN IMMEDIATE") => {
                    let locking =
                        tokio::time::timeout(LOCK_WAIT_MAX, self.database.write_lock.clone().lock_owned());
                    let locked = self.dead.run_until_cancelled(locking).await;
                    Some(locked.and_then(Result::ok).ok_or_else(unreachable)?)
                }
                _ => None,
            };
            let mut connection = self.database.connect();
            begin.inspect(|begin| execute(&mut connection, begin));
            let (machine, connection) = (self.clone(), Some(connection));
            Ok(Box::new(Lent { machine, connection, in_transaction: begin.is_some(), _lock: lock }) as _)
        })
    }
}

struct Lent {
    machine: Machine,
    connection: Option<SqliteConnection>,
    in_transaction: bool,
    _lock: Option<OwnedMutexGuard<()>>,
}

impl Lent {
    fn connection(&mut self) -> &mut SqliteConnection {
        self.connection.as_mut().expect("it is taken only on drop")
    }
}

impl Loan for Lent {
    fn turn<'a>(&'a mut self, sql: &'a str) -> BoxFuture<'a, Result<&'a mut SqliteConnection, LedgerError>> {
        Box::pin(async move {
            let machine = &self.machine;
            machine.reach_ledger(Trap::StatementFails).await?;
            machine.world.note(format_args!(
                "{} {:.100}",
                machine.name,
                sql.lines().next().unwrap_or_default()
            ));
            Ok(self.connection())
        })
    }

    fn commit(mut self: Box<Self>) -> BoxFuture<'static, Result<(), LedgerError>> {
        Box::pin(async move {
            let machine = self.machine.clone();
            machine.reach_ledger(Trap::CommitIsLost).await?;
            if std::mem::take(&mut self.in_transaction) {
                execute(self.connection(), "COMMIT");
            }
            drop(self);
            machine.world.note(format_args!("{} COMMIT at {}", machine.name, machine.database.head()));
            if machine.springs(Trap::CrashAfterCommit) {
                machine.dead.cancel();
            }
            let is_answered =
                machine.wait(Some(Trap::AnswerIsSlow)).await && !machine.springs(Trap::AnswerIsLost);
            if is_answered { Ok(()) } else { Err(unreachable()) }
        })
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if self.in_transaction {
            execute(self.connection(), "ROLLBACK");
        }
        self.connection.take().into_iter().for_each(|connection| self.machine.database.give_back(connection));
    }
}
