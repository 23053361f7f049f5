//! The gateways, each of which is started again whenever it ends, and the calls that clients make on them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_engine::{Actor, Apply, Engine, EngineError, Game, Settings, Stores};
use scoregate_ledger::Ledger;
use scoregate_ranker::store::Store;

use crate::database::Database;
use crate::history::{Edits, GAME, Plan};
use crate::machine::Machine;
use crate::world::World;

#[derive(Clone)]
pub(crate) struct Gateway {
    pub(crate) machine: Machine,
    pub(crate) engine: Engine,
}

pub(crate) struct Cluster {
    pub(crate) world: Arc<World>,
    pub(crate) database: Arc<Database>,
    pub(crate) plan: Plan,
    /// None while one is down.
    gateways: Mutex<Vec<Option<Gateway>>>,
}

/// Whether the product promises that the same call can be made again.
fn is_retryable(error: &EngineError) -> bool {
    match error {
        EngineError::Ledger(cause) => !cause.is_lasting(),
        EngineError::Overloaded | EngineError::Stopping | EngineError::BoardUnavailable { .. } => true,
        _ => false,
    }
}

impl Cluster {
    pub(crate) fn start(world: Arc<World>, database: Arc<Database>, plan: Plan) -> Arc<Self> {
        let gateways = Mutex::new(vec![None; plan.gateways]);
        let (cluster, shared) = (Arc::new(Self { world, database, plan, gateways }), memory());
        for place in 0..plan.gateways {
            tokio::spawn(cluster.clone().keep_running(place, plan.shares_ranker.then(|| shared.clone())));
        }
        cluster
    }

    /// Without a shared ranker, each process has its own, which goes with it.
    async fn keep_running(self: Arc<Self>, place: usize, shared: Option<Store>) {
        let every = self.plan.has_schedules.then_some(Duration::from_secs(4));
        let top_cache = Duration::from_millis(100);
        let Plan { open_entries, moved_at_once, .. } = self.plan;
        let settings = Settings {
            top_cache,
            open_entries,
            moved_at_once,
            diff_every: every,
            audit_every: every,
            ..Settings::default()
        };
        for life in 1.. {
            let machine = Machine::new(&format!("g{place}.{life}"), &self.world, &self.database);
            let (stepper, store) = (machine.clone(), shared.clone().unwrap_or_else(memory));
            let store = store.stepped(Arc::new(move || Box::pin(stepper.clone().reach_ranker())));
            let engine = Engine::new(Ledger::stepped(Arc::new(machine.clone())), Stores::of(store), settings);
            // As `serve` does, with a file that is soon out of date.
            let defined = engine
                .define(GAME, self.plan.definition(Edits::default()), Apply::IfNew, Actor::default())
                .await;
            if defined.is_ok() && engine.open_all_games().await.is_ok() {
                self.gateways.lock()[place] =
                    Some(Gateway { machine: machine.clone(), engine: engine.clone() });
                machine.dead.cancelled().await;
                self.gateways.lock()[place] = None;
            }
            engine.stop().await;
            self.world.pause(1..1_500).await;
        }
    }

    pub(crate) fn running(&self) -> Vec<Gateway> {
        self.gateways.lock().iter().flatten().cloned().collect()
    }

    /// Tries one gateway after another until one answers. An attempt that outlasts `patience_ms` may yet land.
    pub(crate) async fn call<T>(
        &self,
        patience_ms: u64,
        call: impl AsyncFn(&Gateway, &Game) -> Result<T, EngineError>,
    ) -> Result<T, EngineError> {
        loop {
            let chosen = self.world.pick(&self.gateways.lock());
            if let Some(gateway) = chosen {
                let attempt = async { call(&gateway, &*gateway.engine.game(GAME)?).await };
                let attempt = tokio::time::timeout(Duration::from_millis(patience_ms), Box::pin(attempt));
                match gateway.machine.dead.run_until_cancelled(attempt).await {
                    Some(Ok(answer)) if !answer.as_ref().is_err_and(is_retryable) => return answer,
                    Some(Ok(Err(error))) => {
                        self.world.note(format_args!("{} refuses: {error}", gateway.machine.name))
                    }
                    _ => {}
                }
            }
            self.world.pause(5..50).await;
        }
    }
}

fn memory() -> Store {
    Store::open("memory").expect("the in-process store always opens")
}
