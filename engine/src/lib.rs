//! The running system: admission to the log, the followers that keep sorted sets up with it, and
//! the reads and jobs built on both. Each folder is a room, and docs/architecture.md maps them.

mod backtest;
mod base;
mod detection;
mod game;
mod outbox;
mod periods;
mod players;
mod profiles;
mod projection;
mod query;
mod review;
mod verify;
mod write;

pub use scoregate_ledger::{
    CASES_OF_A_PLAYER, Claims, KeyRow, Lease, Ledger, QueueFilter, SignIns, StoredKeys, wall_time,
};
pub use scoregate_ranker::PackedSpan;
pub use scoregate_ranker::store::Health;
pub use scoregate_shadow as shadow;

pub use self::backtest::*;
pub use self::base::*;
pub use self::detection::*;
pub use self::game::*;
pub use self::outbox::*;
pub use self::periods::*;
pub use self::profiles::*;
pub use self::projection::*;
pub use self::query::*;
pub use self::review::*;
pub use self::verify::*;
pub use self::write::*;
