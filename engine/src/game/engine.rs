//! All the games of one ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use scoregate_ledger::{FilterRoom, Ledger, SignIns};
use scoregate_model::{Catalog, GameDefinition, Seq};

use super::Game;
use crate::base::{Actor, EngineError, HeavyWork, Kind, Result, Rounds, Settings, Supervisor};
use crate::detection::Allowances;
use crate::projection::Stores;
use crate::query::ReadCaches;
use crate::write::{Apply, Defined, WriteCaches};

const HEADS_POLL: Duration = Duration::from_millis(100);
const UNUSED_READS_KEPT: Duration = Duration::from_secs(30);

/// What all games draw on, so that none of it grows with their number.
pub(super) struct Shared {
    pub(super) rounds: Rounds,
    pub(super) heavy_work: HeavyWork,
    pub(super) for_writing: WriteCaches,
    pub(super) for_reading: ReadCaches,
    pub(super) for_detecting: Allowances,
    pub(super) for_filters: FilterRoom,
    pub(super) for_profiles: crate::profiles::ProfileCache,
}

#[derive(Clone)]
pub struct Engine {
    ledger: Ledger,
    stores: Stores,
    pub(super) settings: Settings,
    pub(super) shared: Arc<Shared>,
    supervisor: Supervisor,
    games: Arc<RwLock<BTreeMap<String, Arc<Game>>>>,
    opening: Arc<tokio::sync::Mutex<()>>,
    /// The ledger has a game that is not open here.
    newcomer: Arc<tokio::sync::Notify>,
}

impl Engine {
    /// An engine with no game open yet.
    pub fn new(ledger: Ledger, stores: Stores, settings: Settings) -> Self {
        let (supervisor, games, opening, newcomer): (Supervisor, _, _, _) = Default::default();
        let shared = Arc::new(Shared {
            rounds: Rounds::default(),
            heavy_work: HeavyWork::new(),
            for_writing: WriteCaches::new(settings.memory),
            for_reading: ReadCaches::new(settings.memory),
            for_detecting: Allowances::new(settings.memory),
            for_profiles: crate::profiles::ProfileCache::new(settings.memory),
            for_filters: FilterRoom::new(settings.memory.id_filters()),
        });
        let caches = shared.for_reading.clone();
        supervisor.run("caches", move || caches.clone().free_unused_every(UNUSED_READS_KEPT));
        Self { ledger, stores, settings, shared, supervisor, games, opening, newcomer }
    }

    /// Opens every game that the ledger holds, and from then on learns what other gateways write and add.
    pub async fn open_all_games(&self) -> Result<()> {
        self.open_new_games().await?;
        let (opening, polling) = (self.clone(), self.clone());
        self.supervisor.run("games", move || opening.clone().open_games_as_they_come());
        self.supervisor.run("heads", move || polling.clone().poll_heads());
        Ok(())
    }

    async fn open_games_as_they_come(self) {
        loop {
            self.newcomer.notified().await;
            if let Err(error) = self.open_new_games().await {
                tracing::debug!(%error, "could not open a new game");
            }
        }
    }

    async fn open_new_games(&self) -> Result<()> {
        for (name, _) in self.ledger.heads().await?.iter().filter(|(_, head)| head.seq > Seq(0)) {
            self.open(name).await?;
        }
        Ok(())
    }

    /// One query serves all games.
    async fn poll_heads(self) {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(HEADS_POLL).await;
            let heads = self.ledger.heads().await;
            if let (Err(error), false) = (&heads, was_failing) {
                tracing::warn!(%error, "the ledger could not be read, and will be tried again");
            }
            was_failing = heads.is_err();
            let games = self.games.read();
            for (name, head) in heads.unwrap_or_default() {
                match games.get(&name) {
                    Some(game) if !game.projections.feed.is_up_with(head) => game.news.notify_one(),
                    None if head.seq > Seq(0) => self.newcomer.notify_one(),
                    _ => {}
                }
            }
        }
    }

    async fn open(&self, name: &str) -> Result<Arc<Game>> {
        let _only_opener = self.opening.lock().await;
        if let Some(game) = self.games.read().get(name) {
            return Ok(game.clone());
        }
        let game = Game::start(name, self.ledger.game(name).await?, self).await?;
        self.games.write().insert(name.into(), game.clone());
        Ok(game)
    }

    pub fn stores(&self) -> &Stores {
        &self.stores
    }

    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    pub fn keys(&self) -> scoregate_ledger::StoredKeys {
        scoregate_ledger::StoredKeys(self.ledger.clone())
    }

    pub fn sign_ins(&self) -> SignIns {
        SignIns(self.ledger.clone())
    }

    pub fn game(&self, name: &str) -> Result<Arc<Game>> {
        let game = self.games.read().get(name).filter(|game| game.catalog().seq > Seq(0)).cloned();
        game.ok_or_else(|| EngineError::unknown(Kind::Game, name))
    }

    pub fn games(&self) -> Vec<Arc<Game>> {
        self.games.read().values().filter(|game| game.catalog().seq > Seq(0)).cloned().collect()
    }

    /// Puts a definition in force, adding the game if it is new.
    pub async fn define(
        &self,
        name: &str,
        definition: GameDefinition,
        apply: Apply,
        actor: Actor,
    ) -> Result<Defined> {
        GameDefinition::check_name(name)?;
        self.stores.check(&Catalog::of(&definition)?)?;
        let game = self.open(name).await?;
        game.writer.define(definition, apply, actor).await
    }

    /// Finishes the commits that are under way, and stops every task.
    pub async fn stop(&self) {
        self.supervisor.stop().await;
        self.ledger.close().await;
    }

    /// Unlinks every sorted set of the open games. For a stopped engine whose ledger was scratch.
    pub async fn discard_sorted_sets(&self) {
        for game in self.games() {
            game.projections.sweep(|_| true).await;
        }
    }
}

#[tokio::test]
async fn a_writer_that_panics_is_restarted_and_its_game_is_not_ready_meanwhile() {
    use scoregate_model::Submission;

    use crate::write::Flags;

    let stores = Stores::open("memory", &Default::default()).unwrap();
    let engine = Engine::new(Ledger::scratch().await.unwrap(), stores, Settings::default());
    let definition =
        r#"{ "stats": ["points"], "boards": { "main": { "stat": "points", "operator": "sum" } } }"#;
    engine
        .define("arena", serde_json::from_str(definition).unwrap(), Apply::IfNew, Actor::default())
        .await
        .unwrap();
    let game = engine.game("arena").unwrap();

    let struck = game.writer.run::<()>(|admission| {
        Box::pin(async {
            let _lock = admission.begin().await?;
            panic!("a planted bug")
        })
    });
    assert!(matches!(struck.await, Err(EngineError::Interrupted)));
    assert!(matches!(game.writer.check_writes().await, Err(EngineError::Interrupted)));

    let sent = serde_json::from_str(r#"{ "id": "1", "player": "a", "stats": { "points": 1 } }"#).unwrap();
    let sent = Submission::from_json(sent);
    assert_eq!(
        game.writer.submit(vec![sent], Flags::default()).await.unwrap()[0].as_ref().unwrap().seq,
        Seq(2)
    );
    game.writer.check_writes().await.unwrap();
    engine.stop().await;
}
