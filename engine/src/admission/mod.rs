//! The one task that writes a game's log. It takes all that is waiting, loads what that needs,
//! decides, and commits once. A caller who hangs up cancels nothing.

mod accounts;
mod cache;
mod decisions;
mod definitions;
mod histories;
mod openings;
mod repair;
mod results;
mod screening;
mod state;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use scoregate_model::{GameDefinition, InvalidField, PlayerNumber, Promotion, Receipt, Seq, Submission};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub use self::decisions::Command;
pub use self::definitions::{Apply, Defined};
pub use self::openings::{NewOpening, Opened};
pub(crate) use self::repair::{Mismatch, derive};
use self::state::Admission;
use crate::{EngineError, Game, Result};

const WAITING_RESULTS_MAX: usize = 50_000;
const RESULTS_A_COMMIT: usize = 5_000;

/// Who asked for a change, and why.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    /// The name of their key.
    pub by: Option<String>,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    pub backfill: bool,
    /// If any result is invalid or conflicts, none is recorded.
    pub atomic: bool,
}

/// Results that were sent together. One that could not be parsed keeps its place.
struct Sent {
    items: Vec<Result<Submission, InvalidField>>,
    flags: Flags,
}

type Receipts = Vec<Result<Receipt>>;
type Task = Box<dyn for<'a> FnOnce(&'a mut Admission) -> BoxFuture<'a, ()> + Send>;

enum Work {
    Results(Sent, oneshot::Sender<Result<Receipts>>),
    /// Anything else, which gets a commit to itself.
    Task(Task),
}

pub(crate) struct Request {
    work: Work,
    room: OwnedSemaphorePermit,
}

/// Bounded by the number of results in it, not of requests.
pub(crate) struct Queue {
    requests: mpsc::UnboundedSender<Request>,
    room: Arc<Semaphore>,
}

impl Queue {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<Request>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        (Self { requests, room: Arc::new(Semaphore::new(WAITING_RESULTS_MAX)) }, receiver)
    }

    async fn ask<T>(&self, size: usize, work: impl FnOnce(oneshot::Sender<Result<T>>) -> Work) -> Result<T> {
        let room = self
            .room
            .clone()
            .try_acquire_many_owned(size.max(1) as u32)
            .map_err(|_| EngineError::Overloaded)?;
        let (reply, answer) = oneshot::channel();
        self.requests.send(Request { work: work(reply), room }).map_err(|_| EngineError::Stopping)?;
        answer.await.map_err(|_| EngineError::Stopping)?
    }

    async fn run<T: Send + 'static>(
        &self,
        task: impl for<'a> FnOnce(&'a mut Admission) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.ask(1, |reply| {
            Work::Task(Box::new(|admission| Box::pin(async { drop(reply.send(task(admission).await)) })))
        })
        .await
    }
}

impl Game {
    /// Gives each item a receipt or a refusal, in order. A receipt means that the ledger has committed.
    pub async fn submit(
        &self,
        items: Vec<Result<Submission, InvalidField>>,
        flags: Flags,
    ) -> Result<Vec<Result<Receipt>>> {
        self.queue.ask(items.len(), |reply| Work::Results(Sent { items, flags }, reply)).await
    }

    /// Returns the entry that holds the decision, or the head if it changed nothing.
    pub async fn decide(&self, command: Command, actor: Actor) -> Result<Seq> {
        self.queue.run(|admission| Box::pin(admission.decide(command, actor))).await
    }

    pub async fn open(&self, openings: Vec<NewOpening>, actor: Actor) -> Result<Vec<Result<Opened>>> {
        self.queue.run(|admission| Box::pin(admission.open(openings, actor))).await
    }

    pub(crate) async fn define(
        &self,
        definition: GameDefinition,
        apply: Apply,
        actor: Actor,
    ) -> Result<Defined> {
        self.queue.run(move |admission| Box::pin(admission.define(definition, apply, actor))).await
    }

    /// Ends the probations that have run out.
    pub(crate) async fn expire(&self) -> Result<()> {
        while self.queue.run(|admission| Box::pin(admission.expire())).await? {}
        Ok(())
    }

    /// `still_holds` is asked under the head lock, so it must not wait.
    pub(crate) async fn record_promotion(
        &self,
        promotion: Promotion,
        still_holds: impl Fn() -> bool + Send + 'static,
    ) -> Result<Seq> {
        self.queue.run(|admission| Box::pin(admission.promote(promotion, still_holds))).await
    }

    /// Those of these players whose derived rows differ from the log while nothing else can write.
    pub(crate) async fn confirm_mismatches(
        &self,
        players: Vec<PlayerNumber>,
        repair: Option<Actor>,
    ) -> Result<Vec<Mismatch>> {
        self.queue.run(|admission| Box::pin(admission.confirm_mismatches(players, repair))).await
    }
}

pub(crate) async fn run(game: Arc<Game>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let stop = game.shared.stop.clone();
    let mut admission = Admission::new(game);
    let mut held_over = None;
    loop {
        let first = match held_over.take() {
            Some(request) => request,
            None => match stop.run_until_cancelled(requests.recv()).await.flatten() {
                Some(request) => request,
                None => return,
            },
        };
        let (sent, reply) = match first.work {
            Work::Task(task) => {
                task(&mut admission).await;
                continue;
            }
            Work::Results(sent, reply) => (sent, reply),
        };
        let (mut batch, mut replies, mut room) = (vec![sent], vec![reply], first.room);
        let opened = admission.begin().await;
        // Gathered only now, since more has come while the lock was being taken.
        while room.num_permits() < RESULTS_A_COMMIT {
            match requests.try_recv() {
                Ok(Request { work: Work::Results(sent, reply), room: more }) => {
                    batch.push(sent);
                    replies.push(reply);
                    room.merge(more);
                }
                other => {
                    held_over = other.ok();
                    break;
                }
            }
        }
        let outcome = match opened {
            Ok(writer) => admission.admit(writer, batch).await,
            Err(error) => Err(error),
        };
        drop(room);
        match outcome {
            Ok(answers) => {
                replies.into_iter().zip(answers).for_each(|(reply, receipts)| drop(reply.send(Ok(receipts))))
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
    }
}
