//! All the games of one ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use scoregate_ledger::{Ledger, SignIns};
use scoregate_model::{Catalog, GameDefinition, Seq};

use super::Game;
use crate::base::{Actor, EngineError, Kind, Result, Settings, Supervisor};
use crate::projection::Stores;
use crate::write::{Apply, Defined};

const NEW_GAMES_POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Engine {
    ledger: Ledger,
    stores: Stores,
    pub(super) settings: Settings,
    supervisor: Supervisor,
    games: Arc<RwLock<BTreeMap<String, Arc<Game>>>>,
    opening: Arc<tokio::sync::Mutex<()>>,
}

impl Engine {
    /// An engine with no game open yet.
    pub fn new(ledger: Ledger, stores: Stores, settings: Settings) -> Self {
        let (supervisor, games, opening) = Default::default();
        Self { ledger, stores, settings, supervisor, games, opening }
    }

    /// Opens every game that the ledger holds, and from then on those that other gateways add.
    pub async fn open_all_games(&self) -> Result<()> {
        self.open_new_games().await?;
        let engine = self.clone();
        self.supervisor.run("games", move || engine.clone().look_for_new_games());
        Ok(())
    }

    async fn look_for_new_games(self) {
        loop {
            tokio::time::sleep(NEW_GAMES_POLL).await;
            if let Err(error) = self.open_new_games().await {
                tracing::debug!(%error, "could not look for new games");
            }
        }
    }

    async fn open_new_games(&self) -> Result<()> {
        for name in self.ledger.game_names().await? {
            self.open(&name).await?;
        }
        Ok(())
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
        game.writer.run(move |admission| Box::pin(admission.define(definition, apply, actor))).await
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
