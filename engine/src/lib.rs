//! The running system: admission to the log, the followers that keep sorted sets up with it, and
//! the reads and jobs built on both.

mod admission;
mod audit;
mod bans;
mod boards;
mod build;
mod copying;
mod cursor;
mod desk;
mod engine;
mod erasure;
mod error;
mod export;
mod feed;
mod follower;
mod game;
mod kept;
mod layouts;
mod notices;
mod past;
mod periods;
mod pulse;
mod ranking;
pub mod replay;
mod rewinds;
mod scope;
mod settling;
mod snapshots;
mod source;
mod standings;
mod supervisor;
mod tuning;
mod upkeep;
mod waits;

pub use admission::{
    Actor, Apply, Claiming, Command, Defined, Flags, NewExemption, NewOpening, Opened, Settled,
};
pub use audit::{Audit, LayoutAudit};
pub use boards::{Between, BoardEntry, Paging, Table, Whence};
pub use desk::*;
pub use engine::{Clock, Engine, Settings, Stores, wall_time};
pub use error::{EngineError, Kind};
pub use export::Export;
pub use follower::LayoutState;
pub use game::Game;
pub use kept::{About, Kept, KeptEntry, KeptTable, Move, Moves, Which, Winnings};
pub use layouts::{LayoutStatus, Layouts, Promoted};
pub use notices::Notice;
pub use periods::{PeriodState, PeriodView, Periods, Segments};
pub use scope::Scope;
pub use scoregate_ledger::{Claims, Ledger, QueueFilter};
pub use scoregate_ranker::PackedSpan;
pub use scoregate_ranker::store::Health;
pub use scoregate_shadow as shadow;
pub use standings::{PlayerStandings, TableStanding};
pub use tuning::*;

type Result<T, E = EngineError> = std::result::Result<T, E>;
