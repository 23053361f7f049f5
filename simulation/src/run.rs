//! One seed: play under faults, see that work resumes once they stop, and gather what the checker needs.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use scoregate_engine::shadow::DiffVerdict;
use scoregate_engine::{EngineError, LayoutState, PeriodState, Which};
use tokio::time::{sleep, timeout};

use crate::checker::{self, Kind, Violation};
use crate::clients::{Clients, LONG_PATIENCE_MS};
use crate::cluster::{Cluster, Gateway};
use crate::database::Database;
use crate::faults;
use crate::history::{GAME, GRACE, History, MODES, Plan, ROUND, ROUNDS, TableName};
use crate::world::{SKEW_MS_MAX, World};

/// Until every round is over, by any clock.
const PLAY_LASTS: Duration = Duration::from_millis((ROUNDS * ROUND + GRACE + SKEW_MS_MAX) as u64);
/// From the last fault's start. The longest lasts 6 s.
const RECOVERY_MAX: Duration = Duration::from_secs(15);
const STAGE_MAX: Duration = Duration::from_secs(60);

pub(crate) struct Outcome {
    pub(crate) world: Arc<World>,
    pub(crate) history: History,
    pub(crate) violations: Vec<Violation>,
}

pub(crate) fn simulate(seed: u64) -> Outcome {
    let database = Arc::new(Database::new());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime starts").block_on(async {
        let world = Arc::new(World::new(seed));
        let plan = Plan::choose(&world);
        world.note(format_args!("seed {seed}: {plan:?}"));
        let cluster = Cluster::start(world.clone(), database, plan);
        let clients = Clients::new(&cluster);
        let stuck = Box::pin(stages(&clients)).await.err();
        let history = clients.history.into_inner();
        let violations = match stuck {
            Some(stage) => {
                let surprises = history.surprises.iter().map(|surprise| (Kind::Wrong, surprise.clone()));
                surprises.chain([(Kind::Outlasting, format!("with the faults over, {stage}"))]).collect()
            }
            None => checker::check(&history, plan),
        };
        Outcome { world, history, violations }
    })
}

/// Fails with what never happened.
async fn stages(clients: &Clients<'_>) -> Result<(), &'static str> {
    let is_over = Cell::new(false);
    let faults_then_recovery = async {
        timeout(PLAY_LASTS, faults::inflict(clients.cluster)).await.ok();
        faults::disarm(clients.cluster);
        is_over.set(true);
        clients.world.note(format_args!("the faults are over"));
        timeout(RECOVERY_MAX, recover(clients)).await.map_err(|_| "a gateway did not serve again")
    };
    let (played, recovered) =
        tokio::join!(timeout(PLAY_LASTS + STAGE_MAX, play(clients, &is_over)), faults_then_recovery);
    recovered.and(played.map_err(|_| "a client was never answered"))?;
    timeout(STAGE_MAX, settle_unasked(clients)).await.map_err(|_| "a round was never settled")?;
    timeout(STAGE_MAX, promote_each(clients)).await.map_err(|_| "a layout was never promoted")?;
    timeout(STAGE_MAX, gather(clients)).await.map_err(|_| "the history could not be gathered")
}

async fn play(clients: &Clients<'_>, is_over: &Cell<bool>) {
    let roles = (0..11).map(|role| async move {
        while !is_over.get() {
            match role {
                0..4 => clients.serve_a_match().boxed_local(),
                4..7 => clients.read().boxed_local(),
                7..9 => clients.review().boxed_local(),
                9 => clients.engineer().boxed_local(),
                _ => clients.pay_prizes().boxed_local(),
            }
            .await;
        }
    });
    join_all(roles).await;
}

/// Ends once every gateway takes a result, is ready, and shows that result's entry on each board.
async fn recover(clients: &Clients<'_>) {
    let serves = async |gateway: Gateway| {
        let game = gateway.engine.game(GAME)?;
        if !game.writer.is_ready(&[]).await {
            return Ok(false);
        }
        let played = std::iter::repeat_with(|| clients.play()).find(|played| played.replaces.is_none());
        let (played, sent_at) = (Vec::from_iter(played), clients.world.now());
        let answer = match clients.send(&game, &played).await {
            Ok(mut answers) => answers.remove(0),
            Err(error) => {
                // It may have been committed, so the history must come to know.
                clients.submit(played, Vec::new()).await;
                return Err(error);
            }
        };
        clients.record(played[0].clone(), sent_at, answer);
        for table in [TableName::Total, TableName::Record(None), TableName::Round(ROUNDS - 1)] {
            clients.read_on(&game, table, clients.last_seq.get()).await?;
        }
        let are_ready = game
            .projections
            .layouts("total")?
            .layouts
            .iter()
            .all(|layout| layout.state == LayoutState::Ready);
        Ok::<_, EngineError>(
            are_ready && game.projections.unready_board().is_none() && !gateway.machine.dead.is_cancelled(),
        )
    };
    loop {
        let serving = join_all(clients.cluster.running().into_iter().map(serves)).await;
        if serving.iter().filter(|serves| matches!(serves, Ok(true))).count() == clients.cluster.plan.gateways
        {
            return;
        }
        sleep(Duration::from_millis(200)).await;
    }
}

/// With no case left to wait for, each round that was played in must settle, and leave the sorted sets.
async fn settle_unasked(clients: &Clients<'_>) {
    while clients.decide_a_case().await {}
    let was_played = |name: &str| {
        let history = clients.history.borrow();
        history.reads.iter().any(|read| {
            read.page.total > 0 && read.page.period.as_ref().is_some_and(|period| period.name == name)
        })
    };
    loop {
        let periods = clients
            .ask(LONG_PATIENCE_MS, async |_, game| game.settlements.periods("round", None, 100).await)
            .await;
        let mut played =
            periods.iter().flat_map(|listed| &listed.periods).filter(|period| was_played(&period.name));
        if periods.is_some()
            && played.all(|period| {
                matches!(period.state, PeriodState::Settled | PeriodState::Final) && period.cleared
            })
        {
            return;
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn promote_each(clients: &Clients<'_>) {
    for layout in clients.cluster.plan.layouts() {
        let is_live = async |_: &Gateway, game: &scoregate_engine::Game| {
            clients.read_on(game, TableName::Total, clients.cluster.database.head()).await?;
            Ok(game.projections.layouts("total")?.live == layout)
        };
        while clients.ask(LONG_PATIENCE_MS, is_live).await != Some(true) {
            clients.promote(layout).await;
        }
    }
    while clients.audit().await == Some(DiffVerdict::Inconclusive) {}
    clients.backtest().await;
}

async fn gather(clients: &Clients<'_>) {
    let all =
        clients.history.borrow().results.iter().map(|recorded| recorded.played.clone()).enumerate().collect();
    clients.submit(Vec::new(), all).await;
    for round in 0..ROUNDS {
        if !clients.settle(round).await {
            clients.surprise(format!("round {round} could not be settled"));
        }
        let mut revisions = Vec::new();
        while let Some(next) = clients.revision(round, Which::Number(revisions.len() as i64 + 1)).await {
            clients.world.note(format_args!("round {round}: {:?}", next.about));
            revisions.push(next);
        }
        clients.history.borrow_mut().settlements.push(revisions);
    }
    let records = [None, Some(MODES[0]), Some(MODES[1])].map(TableName::Record);
    for table in records.into_iter().chain((0..ROUNDS).map(TableName::Round)) {
        clients
            .ask(LONG_PATIENCE_MS, async |_, game| {
                clients.read_on(game, table, clients.cluster.database.head()).await
            })
            .await;
    }
    let trail = clients.ask(LONG_PATIENCE_MS, async |_, game| game.desk.trail(None, None, 1_000).await).await;
    clients.history.borrow_mut().trail = trail.unwrap_or_default();
}
