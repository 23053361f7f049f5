//! All the games of one ledger.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use scoregate_ledger::Ledger;
use scoregate_model::{Catalog, DefinitionError, GameDefinition, Millis};
use scoregate_ranker::RankerError;
use scoregate_ranker::store::{Health, Store};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{Actor, Apply, Defined, EngineError, Game, Kind, Result};

const NEW_GAMES_POLL: Duration = Duration::from_secs(1);

pub fn wall_time() -> Millis {
    Millis::cut(jiff::Timestamp::now())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Wall,
    /// The greatest `at` so far, so that a replay ends probations when live traffic would have.
    Replay { started: Millis },
}

/// The main ranker, and those that layouts name.
#[derive(Clone)]
pub struct Stores {
    main: Store,
    named: BTreeMap<String, Store>,
}

impl Stores {
    pub fn open(main: &str, named: &BTreeMap<String, String>) -> Result<Self, DefinitionError> {
        let open = |url| Store::open(url).map_err(|error| DefinitionError::new(error.to_string()));
        let named = named
            .iter()
            .map(|(name, url)| Ok((name.clone(), open(url).map_err(|error| error.at(name).at("rankers"))?)));
        Ok(Self {
            main: open(main).map_err(|error| error.at("ranker"))?,
            named: named.collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn get(&self, name: Option<&String>) -> Option<&Store> {
        name.map_or(Some(&self.main), |name| self.named.get(name))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Store> {
        [&self.main].into_iter().chain(self.named.values())
    }

    /// What each store says of itself, by its name. The main one's is empty.
    pub async fn health(&self) -> Vec<(&str, Result<Health, RankerError>)> {
        let stores = [("", &self.main)]
            .into_iter()
            .chain(self.named.iter().map(|(name, store)| (name.as_str(), store)));
        futures_util::future::join_all(
            stores.map(|(name, store)| async move { (name, store.health().await) }),
        )
        .await
    }

    /// Refuses a Redis that cannot be right. One that is only down is waited for, since results commit without it.
    pub async fn vet(&self) -> Result<(), DefinitionError> {
        for (name, health) in self.health().await {
            let objection = match health.map(|health| health.nodes) {
                Ok(Some(nodes)) => nodes.into_iter().find_map(|node| node.objection),
                Ok(None) => {
                    tracing::warn!(
                        ranker = name,
                        "Redis does not allow INFO, so it could not be checked that it is 7.0 or later, \
                         and that its maxmemory-policy is noeviction"
                    );
                    None
                }
                Err(error) => (error == RankerError::Denied).then(|| error.to_string()),
            };
            if let Some(error) = objection.map(DefinitionError::new) {
                return Err(if name.is_empty() { error.at("ranker") } else { error.at(name).at("rankers") });
            }
        }
        Ok(())
    }

    /// Refuses a layout that names a ranker which is not among these.
    pub fn check(&self, catalog: &Catalog) -> Result<(), DefinitionError> {
        for board in catalog.boards.values() {
            for layout in board.layouts.values() {
                if let Some(name) = layout.ranker.as_ref().filter(|name| !self.named.contains_key(*name)) {
                    let hint = scoregate_model::did_you_mean(name, self.named.keys());
                    let error = DefinitionError::new(format!(
                        "{} is not under [rankers]{hint}",
                        scoregate_model::quoted(name)
                    ));
                    return Err(error
                        .at("ranker")
                        .at(&layout.name)
                        .at("layouts")
                        .at(&board.name)
                        .at("boards"));
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub clock: Clock,
    /// How long a top page may be served again.
    pub top_cache: Duration,
    /// How often each shadow is diffed, and each board audited, without being asked.
    pub diff_every: Option<Duration>,
    pub audit_every: Option<Duration>,
}

/// What every game of an engine shares.
pub(crate) struct Shared {
    pub(crate) stores: Stores,
    pub(crate) settings: Settings,
    pub(crate) stop: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

#[derive(Clone)]
pub struct Engine {
    ledger: Ledger,
    shared: Arc<Shared>,
    games: Arc<RwLock<BTreeMap<String, Arc<Game>>>>,
    opening: Arc<tokio::sync::Mutex<()>>,
}

impl Engine {
    /// An engine with no game open yet.
    pub fn new(ledger: Ledger, stores: Stores, settings: Settings) -> Self {
        let shared = Shared { stores, settings, stop: CancellationToken::new(), tasks: TaskTracker::new() };
        Self { ledger, shared: Arc::new(shared), games: Arc::default(), opening: Arc::default() }
    }

    /// Opens every game that the ledger holds, and from then on those that other gateways add.
    pub async fn open_all_games(&self) -> Result<()> {
        self.open_new_games().await?;
        let engine = self.clone();
        self.shared.tasks.spawn(self.shared.stop.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(NEW_GAMES_POLL).await;
                if let Err(error) = engine.open_new_games().await {
                    tracing::debug!(%error, "could not look for new games");
                }
            }
        }));
        Ok(())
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
        let game = Game::start(name, self.ledger.game(name).await?, self.shared.clone()).await?;
        self.games.write().insert(name.into(), game.clone());
        Ok(game)
    }

    pub fn stores(&self) -> &Stores {
        &self.shared.stores
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn game(&self, name: &str) -> Result<Arc<Game>> {
        let game = self.games.read().get(name).filter(|game| game.is_defined()).cloned();
        game.ok_or_else(|| EngineError::unknown(Kind::Game, name))
    }

    pub fn games(&self) -> Vec<Arc<Game>> {
        self.games.read().values().filter(|game| game.is_defined()).cloned().collect()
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
        self.shared.stores.check(&Catalog::of(&definition)?)?;
        self.open(name).await?.define(definition, apply, actor).await
    }

    /// Finishes the commits that are under way, and stops every task.
    pub async fn stop(&self) {
        self.shared.stop.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        self.ledger.close().await;
    }

    /// Unlinks every sorted set of the open games. For a stopped engine whose ledger was scratch.
    pub async fn discard_sorted_sets(&self) {
        for game in self.games() {
            game.sweep(|_| true).await;
        }
    }
}
