//! The one task that writes a game's log. It takes all that is waiting, loads what that needs,
//! decides, and commits once. A caller who hangs up cancels nothing.

mod accounts;
mod cache;
mod decisions;
mod definitions;
mod filling;
mod histories;
mod judging;
mod loading;
mod openings;
mod periods;
mod pipeline;
mod repair;
mod replacing;
mod results;
mod screening;
mod segments;
mod state;
mod tallies;
mod undo;
mod working;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use scoregate_model::{
    BoardId, CaseId, Claim, GameDefinition, InvalidField, Millis, PlayerNumber, Promotion, Receipt, Rewind,
    Seq, Submission, limits,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub(crate) use self::accounts::Account;
pub(crate) use self::decisions::Part;
pub use self::decisions::{Claiming, Command};
pub use self::definitions::{Apply, Defined, NewExemption};
pub use self::openings::{NewOpening, Opened};
pub use self::periods::Settled;
pub(crate) use self::periods::{Closing, Finalizing, Ranked};
use self::pipeline::Gathered;
pub(crate) use self::repair::{Mismatch, derive};
use self::state::Admission;
pub(crate) use self::tallies::Tallies;
use crate::pulse::Owed;
use crate::rewinds::Loss;
use crate::supervisor::{RESTART_AFTER, survives};
use crate::{EngineError, Game, Result};

const PLAYERS_A_COMMIT: usize = 100;
const WAITING_RESULTS_MAX: usize = 30_000;
/// A commit takes no more requests once it has this many results.
const RESULTS_A_COMMIT: usize = 4_000;

/// Who asked for a change, and why.
#[derive(Clone, Debug, Default)]
pub struct Actor {
    /// The name of their key.
    pub by: Option<String>,
    pub note: Option<String>,
}

impl Actor {
    pub fn name(&self) -> &str {
        self.by.as_deref().unwrap_or("anonymous")
    }

    pub(crate) fn checked(self) -> Result<Self, InvalidField> {
        if self.note.as_ref().is_some_and(|note| note.len() > limits::NOTE_BYTES) {
            return Err(InvalidField::new(
                "note",
                format!("is over the limit of {} bytes", limits::NOTE_BYTES),
            ));
        }
        Ok(Self { note: self.note.filter(|note| !note.trim().is_empty()), ..self })
    }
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
    Results(Sent, (oneshot::Sender<Result<Receipts>>, Owed)),
    /// Anything else, which gets a commit to itself.
    Task(Task),
}

pub(crate) struct Request {
    work: Work,
    room: OwnedSemaphorePermit,
    queued_at: Instant,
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
        self.requests
            .send(Request { work: work(reply), room, queued_at: Instant::now() })
            .map_err(|_| EngineError::Stopping)?;
        answer.await.map_err(|_| {
            if self.requests.is_closed() { EngineError::Stopping } else { EngineError::Interrupted }
        })?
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
        self.queue
            .ask(items.len(), |reply| Work::Results(Sent { items, flags }, (reply, self.pulse.owe())))
            .await
    }

    /// From 0 to 1. At 1 more results are refused.
    pub fn queue_fullness(&self) -> f64 {
        1.0 - self.queue.room.available_permits() as f64 / WAITING_RESULTS_MAX as f64
    }

    /// Whether the largest batch might be refused, which is cheaper to learn before it is parsed.
    pub fn is_crowded(&self) -> bool {
        self.queue.room.available_permits() < limits::BATCH_RESULTS
    }

    /// Returns the entry that holds the decision, or None if it changed nothing.
    pub async fn decide(&self, command: Command, actor: Actor) -> Result<Option<Seq>> {
        self.act(vec![Part::Command(command)], actor).await
    }

    /// Undoes the action that begins at an entry, or the one later part of an action that it is.
    pub async fn undo(&self, seq: Seq, actor: Actor) -> Result<Option<Seq>> {
        let mut parts = self.log.read().await?.parts_in_force(seq).await?;
        // The first goes last, so that the action shows as undone only once all of it is.
        parts.retain(|&part| part != seq);
        let parts: Vec<_> = parts.into_iter().chain([seq]).map(Part::Undo).collect();
        // What takes several commits is tried first, so that a refusal leaves none of it done.
        for parts in parts.chunks(PLAYERS_A_COMMIT).skip(1) {
            let parts = parts.to_vec();
            self.queue.run(move |admission| Box::pin(admission.rehearse(parts, seq))).await?;
        }
        self.act(parts, actor).await
    }

    /// Commits one action a few players at a time, so that results go on being admitted meanwhile.
    pub(crate) async fn act(&self, parts: Vec<Part>, actor: Actor) -> Result<Option<Seq>> {
        let (actor, mut first) = (actor.checked()?, None);
        for parts in parts.chunks(PLAYERS_A_COMMIT) {
            let (parts, actor) = (parts.to_vec(), actor.clone());
            first = self.queue.run(move |admission| Box::pin(admission.decide(parts, first, actor))).await?;
        }
        Ok(first)
    }

    pub async fn claim(&self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        self.queue.run(move |admission| Box::pin(admission.claim(case, claiming, actor))).await
    }

    pub async fn exempt(&self, exemption: NewExemption, actor: Actor) -> Result<Seq> {
        let (actor, player) = (actor.checked()?, exemption.player.clone());
        let exempting = actor.clone();
        let (seq, ends_probation) =
            self.queue.run(|admission| Box::pin(admission.exempt(exemption, exempting))).await?;
        if let Some(player) = player.filter(|_| ends_probation) {
            self.decide(Command::EndProbation(player), actor).await?;
        }
        Ok(seq)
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

    pub(crate) async fn close_period(
        &self,
        period: (BoardId, Millis),
        closing: Closing,
        actor: Actor,
    ) -> Result<Option<Settled>> {
        let actor = actor.checked()?;
        self.queue.run(move |admission| Box::pin(admission.close_period(period, closing, actor))).await
    }

    pub(crate) async fn record_loss(&self, loss: Loss) -> Result<Option<Rewind>> {
        self.queue.run(move |admission| Box::pin(admission.record_loss(loss))).await
    }

    /// Ends the probations and timed bans that have run out.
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

/// After a panic it begins again with empty caches, and the requests that were waiting.
pub(crate) async fn run(game: Arc<Game>, mut requests: mpsc::UnboundedReceiver<Request>) {
    while !survives("writer", Box::pin(serve(&game, &mut requests))).await {
        game.pulse.set_restarting(true);
        game.log.rest().await;
        tokio::time::sleep(RESTART_AFTER).await;
        game.pulse.set_restarting(false);
    }
}

async fn serve(game: &Arc<Game>, requests: &mut mpsc::UnboundedReceiver<Request>) {
    let (mut admission, label) = (Admission::new(game.clone()), Arc::<str>::from(game.name()));
    let (mut size_in_flight, mut size_answered) = (0, 0);
    while !game.shared.stop.is_cancelled() {
        let (mut batch, mut size, mut task, mut oldest) = (Gathered::default(), 0, None, None);
        while size < RESULTS_A_COMMIT && task.is_none() {
            // While a commit is under way, waiting for the last batch's senders to return costs nothing.
            let next = match requests.try_recv() {
                Ok(request) => Some(request),
                Err(_) if size >= size_answered.max(1) => None,
                Err(_) => tokio::select! {
                    request = requests.recv() => request,
                    () = admission.pipeline.flight_ended() => None,
                },
            };
            let next = if next.is_none() && size == 0 {
                admission.land().await;
                game.shared.stop.run_until_cancelled(requests.recv()).await.flatten()
            } else {
                next
            };
            let Some(Request { work, room, queued_at }) = next else { break };
            oldest.get_or_insert(queued_at);
            match work {
                Work::Task(found) => task = Some(found),
                Work::Results(sent, reply) => {
                    batch.sent.push(sent);
                    batch.replies.push(reply);
                    size += room.num_permits();
                }
            }
        }
        if let Some(oldest) = oldest.filter(|_| size > 0) {
            metrics::histogram!("scoregate_commit_results", "game" => label.clone()).record(size as f64);
            metrics::histogram!("scoregate_admission_wait_seconds", "game" => label.clone())
                .record(oldest.elapsed());
            admission.admit(batch).await;
            size_answered = std::mem::replace(&mut size_in_flight, size);
        }
        if let Some(task) = task {
            admission.land().await;
            task(&mut admission).await;
        }
    }
    admission.land().await;
}

#[tokio::test]
async fn a_writer_that_panics_is_restarted_and_its_game_is_not_ready_meanwhile() {
    use crate::{Engine, Ledger, Settings, Stores};

    let stores = Stores::open("memory", &Default::default()).unwrap();
    let engine = Engine::new(Ledger::scratch().await.unwrap(), stores, Settings::default());
    let definition =
        r#"{ "stats": ["points"], "boards": { "main": { "stat": "points", "operator": "sum" } } }"#;
    engine
        .define("arena", serde_json::from_str(definition).unwrap(), Apply::IfNew, Actor::default())
        .await
        .unwrap();
    let game = engine.game("arena").unwrap();

    let struck = game.queue.run::<()>(|admission| {
        Box::pin(async {
            let _lock = admission.begin().await?;
            panic!("a planted bug")
        })
    });
    assert!(matches!(struck.await, Err(EngineError::Interrupted)));
    assert!(matches!(game.check_writes().await, Err(EngineError::Interrupted)));

    let sent = serde_json::from_str(r#"{ "id": "1", "player": "a", "stats": { "points": 1 } }"#).unwrap();
    let sent = Submission::from_json(sent);
    assert_eq!(game.submit(vec![sent], Flags::default()).await.unwrap()[0].as_ref().unwrap().seq, Seq(2));
    game.check_writes().await.unwrap();
    engine.stop().await;
}
