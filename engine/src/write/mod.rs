//! The one task that writes a game's log. It takes all that is waiting, loads what that needs,
//! decides, and commits once. A caller who hangs up cancels nothing.

mod cache;
mod decisions;
mod definitions;
mod exemptions;
mod filling;
mod grouping;
mod losses;
mod openings;
mod pasts;
mod pipeline;
mod placing;
mod pulse;
mod repair;
mod results;
mod seasons;
mod shared;
mod state;
mod task;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use itertools::Itertools;
use scoregate_model::{InvalidField, Player, PlayerNumber, Receipt, ResultId, Submission, limits};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;

pub use self::decisions::Claiming;
pub(crate) use self::decisions::acting::Intent;
pub(crate) use self::decisions::erasure::{parsed, scrub};
pub(crate) use self::decisions::referral::Charges;
pub use self::decisions::steps::Command;
pub(crate) use self::decisions::steps::Part;
pub(crate) use self::decisions::sweeps::Sweep;
pub use self::definitions::{Apply, Defined};
pub use self::exemptions::NewExemption;
pub use self::openings::{NewOpening, Opened};
use self::pasts::Pasts;
pub(crate) use self::placing::unplaced::unplaced;
use self::pulse::{Owed, Pulse};
pub(crate) use self::state::{Admission, WriteCaches};
use crate::base::{Actor, EngineError, Result, Settings, Supervisor};
use crate::projection::Projections;

const WAITING_RESULTS_MAX: usize = 30_000;
const MOVED_AT_ONCE: usize = 1_000;

#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// The name of the one that sent them.
    pub key: Option<compact_str::CompactString>,
    pub backfill: bool,
    /// If any result is invalid or conflicts, none is recorded.
    pub atomic: bool,
}

/// Results that were sent together. One that could not be parsed keeps its place.
#[derive(Clone)]
struct Sent {
    items: Arc<Vec<Result<Submission, InvalidField>>>,
    flags: Flags,
    /// Of the players whose results are corrected, and of those with long careers.
    pasts: Vec<Pasts>,
    was_handed_back: bool,
}

impl Sent {
    /// The players whose logs it is to be handed back for, which happens only once.
    fn unread_among(&self, long: &foldhash::HashMap<ResultId, PlayerNumber>) -> Vec<PlayerNumber> {
        let items = self.items.iter().flatten().filter(|_| !self.was_handed_back);
        items.filter_map(|item| long.get(&item.id).copied()).sorted().dedup().collect()
    }
}

type Receipts = Vec<Result<Receipt>>;
type Task = Box<dyn for<'a> FnOnce(&'a mut Admission) -> BoxFuture<'a, ()> + Send>;

enum Work {
    Results(Sent, (oneshot::Sender<Result<Receipts>>, Owed)),
    /// Anything else, which gets a commit to itself.
    Task(Task),
}

struct Request {
    work: Work,
    room: OwnedSemaphorePermit,
    queued_at: Instant,
}

/// The way to the task. Its queue is bounded by the number of results in it, not of requests.
#[derive(Clone)]
pub struct WriterHandle {
    projections: Arc<Projections>,
    requests: mpsc::UnboundedSender<Request>,
    room: Arc<Semaphore>,
    pulse: Arc<Pulse>,
    long_careers: Arc<tokio::sync::Mutex<()>>,
    moved_at_once: usize,
}

impl WriterHandle {
    pub(crate) fn start(
        projections: &Arc<Projections>,
        caches: &WriteCaches,
        Settings { clock, moved_at_once, .. }: Settings,
        supervisor: &Supervisor,
    ) -> Self {
        let ((requests, waiting), room) =
            (mpsc::unbounded_channel(), Arc::new(Semaphore::new(WAITING_RESULTS_MAX)));
        let handle = Self {
            projections: projections.clone(),
            requests,
            room,
            pulse: Arc::default(),
            long_careers: Arc::default(),
            moved_at_once: moved_at_once.unwrap_or(MOVED_AT_ONCE),
        };
        let (projections, caches, pulse) = (projections.clone(), caches.clone(), handle.pulse.clone());
        let (waiting, stopping) = (Arc::new(tokio::sync::Mutex::new(waiting)), supervisor.stopping.clone());
        // After a panic it begins again with empty caches, and the requests that were waiting.
        supervisor.run_to_its_end("writer", move || {
            let admission = Admission::new(&projections, &caches, clock);
            task::serve(admission, pulse.running(), waiting.clone(), stopping.clone())
        });
        handle
    }

    async fn ask<T>(&self, size: usize, work: impl FnOnce(oneshot::Sender<Result<T>>) -> Work) -> Result<T> {
        let room = self.room.clone().try_acquire_many_owned(size.max(1) as u32);
        let ((reply, answer), room) = (oneshot::channel(), room.map_err(|_| EngineError::Overloaded)?);
        let request = Request { work: work(reply), room, queued_at: Instant::now() };
        self.requests.send(request).map_err(|_| EngineError::Stopping)?;
        answer.await.map_err(|_| {
            if self.requests.is_closed() { EngineError::Stopping } else { EngineError::Interrupted }
        })?
    }

    /// Gives a task the writer's state to itself, once every batch before it is answered.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        task: impl for<'a> FnOnce(&'a mut Admission) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.ask(1, |reply| {
            Work::Task(Box::new(|admission| Box::pin(async { drop(reply.send(task(admission).await)) })))
        })
        .await
    }

    /// Gives each item a receipt or a refusal, in order. A receipt means that the ledger has committed.
    pub async fn submit(
        &self,
        items: Vec<Result<Submission, InvalidField>>,
        flags: Flags,
    ) -> Result<Vec<Result<Receipt>>> {
        let corrections = items.iter().flatten().filter(|item| item.replaces.is_some()).collect_vec();
        let (mut pasts, mut _turn) = (Vec::new(), None);
        // A failure is left for the writer to meet.
        if !corrections.is_empty()
            && let Ok(wanted) = Box::pin(results::corrections::wanted(&self.projections, &corrections)).await
            && let Ok((digests, turn)) = Box::pin(self.digests(&mut Pasts::default(), &wanted)).await
        {
            (pasts, _turn) = (vec![digests], turn);
        }
        let mut sent = Sent { items: Arc::new(items), flags, pasts, was_handed_back: false };
        loop {
            let asking =
                self.ask(sent.items.len(), |reply| Work::Results(sent.clone(), (reply, self.pulse.owe())));
            let players = match asking.await {
                Err(EngineError::LongCareers(long)) => sent.unread_among(&long),
                answer => return answer,
            };
            let mut careers = Pasts::default();
            Box::pin(careers.add(&self.projections, &self.projections.catalog(), &players)).await?;
            // First, so that a correction's digest is taken where a player has both.
            sent.pasts.insert(0, careers);
            sent.was_handed_back = true;
        }
    }

    /// From 0 to 1. At 1 more results are refused.
    pub fn queue_fullness(&self) -> f64 {
        1.0 - self.room.available_permits() as f64 / WAITING_RESULTS_MAX as f64
    }

    /// Whether the largest batch might be refused, which is cheaper to learn before it is parsed.
    pub fn is_crowded(&self) -> bool {
        self.room.available_permits() < limits::BATCH_RESULTS
    }

    pub async fn open(&self, openings: Vec<NewOpening>, actor: Actor) -> Result<Vec<Result<Opened>>> {
        let names = openings
            .iter()
            .map(|opening| &opening.player)
            .filter(|name| Player::parse(name.as_str()).is_ok());
        let rows = self.projections.log.read().await?.players_by_name(&names.unique().collect_vec()).await?;
        let pasts =
            Pasts::whole_of(&self.projections, rows.iter().map(|row| row.number).collect_vec()).await?;
        self.run(|admission| Box::pin(admission.open(openings, pasts, actor))).await
    }

    /// Ends the probations and timed bans that have run out.
    pub(crate) async fn expire(&self) -> Result<()> {
        while self.run(|admission| Box::pin(admission.expire())).await? {}
        Ok(())
    }
}
