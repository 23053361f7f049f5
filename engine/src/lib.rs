//! The running system: admission to the log, the followers that keep sorted sets up with it, and
//! the reads and jobs built on both.

mod admission;
mod audit;
mod boards;
mod build;
mod cursor;
mod engine;
mod error;
mod feed;
mod follower;
mod game;
mod layouts;
pub mod replay;
mod review;
mod upkeep;

pub use admission::{Actor, Apply, Command, Defined, Flags, NewOpening, Opened};
pub use audit::{Audit, LayoutAudit};
pub use boards::{BoardEntry, Lookup, PlayerRank, Table, Whence};
pub use engine::{Clock, Engine, Settings, Stores, wall_time};
pub use error::{EngineError, Kind};
pub use follower::LayoutState;
pub use game::Game;
pub use layouts::{LayoutStatus, Layouts, Promoted};
pub use review::{BoardStanding, CasePage, CaseView, PlayerStandings, ResultView};
pub use scoregate_ledger::Ledger;
pub use scoregate_ranker::PackedSpan;
pub use scoregate_shadow as shadow;

type Result<T, E = EngineError> = std::result::Result<T, E>;
