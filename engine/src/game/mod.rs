//! Puts the rooms together: a game, and the engine that holds every game of a ledger.

mod engine;
mod purging;
mod replay;
mod upkeep;

use std::sync::Arc;

use scoregate_ledger::GameLog;
use scoregate_model::{Catalog, HashKey, Player, Seq};
use tokio::sync::Notify;

pub use self::engine::Engine;
pub use self::replay::{Counts, ReplayedRow, Summary, replay};
use crate::backtest::Backtester;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::detection::Scanner;
use crate::outbox::Outbox;
use crate::periods::Settlements;
use crate::profiles::Profiles;
use crate::projection::Projections;
use crate::query::BoardReader;
use crate::review::ReviewDesk;
use crate::verify::Verifier;
use crate::write::{Command, WriterHandle};

pub struct Game {
    pub projections: Arc<Projections>,
    pub writer: WriterHandle,
    pub boards: BoardReader,
    pub profiles: Arc<Profiles>,
    pub settlements: Arc<Settlements>,
    pub verifier: Verifier,
    pub backtester: Backtester,
    pub desk: ReviewDesk,
    pub outbox: Outbox,
    /// The ledger's head is not where this gateway last saw it.
    news: Notify,
}

impl Game {
    async fn start(name: &str, log: GameLog, engine: &Engine) -> Result<Arc<Self>> {
        let (settings, supervisor) = (engine.settings, engine.supervisor());
        let shared = &*engine.shared;
        let projections = Projections::start(name, &log, engine.stores(), &shared.rounds, supervisor).await?;
        let writer = WriterHandle::start(&projections, &shared.for_writing, settings, supervisor);
        let boards = BoardReader::new(&projections, &shared.for_reading, settings.top_cache);
        let scanner =
            Scanner::start(&projections, &writer, &shared.for_detecting, settings.clock, supervisor);
        let heavy_work = shared.heavy_work.for_another_game();
        let settlements = Arc::new(Settlements::new(&projections, &writer, scanner));
        let game = Arc::new(Self {
            verifier: Verifier::new(&projections, &writer, &heavy_work),
            backtester: Backtester::new(&projections, &writer, &heavy_work, settings.memory),
            desk: ReviewDesk::new(&projections, &writer, &boards, &settlements),
            outbox: Outbox::new(&projections),
            profiles: Profiles::new(&log, &shared.for_profiles),
            projections,
            writer,
            boards,
            settlements,
            news: Notify::new(),
        });
        upkeep::start(&game, engine);
        Ok(game)
    }

    pub fn name(&self) -> &str {
        &self.projections.name
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.projections.catalog()
    }

    /// What signs its players' tokens.
    pub fn key(&self) -> &HashKey {
        self.projections.log.key()
    }

    /// Also one who has only a profile, and so no entry.
    pub async fn erase(&self, player: Player, actor: Actor) -> Result<Option<Seq>> {
        match self.writer.decide(Command::Erase(player.clone()), actor).await {
            Err(EngineError::Unknown { kind: Kind::Player, .. }) if self.profiles.wipe(&player).await? => {
                Ok(self.projections.log.drop_old_pages().await.map(|_| None)?)
            }
            erased => erased,
        }
    }

    pub fn head(&self) -> Seq {
        self.projections.head()
    }
}
