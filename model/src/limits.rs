//! The stated limits. Input past one is refused with a message that names it.

pub const BODY_BYTES: usize = 8 << 20;
pub const BATCH_RESULTS: usize = 5_000;
pub const TEXT_BYTES: usize = 256;
pub const NOTE_BYTES: usize = 4_096;
pub(crate) const EXPRESSION_BYTES: usize = 1_000;
pub(crate) const NAME_BYTES: usize = 64;
pub(crate) const STATS: usize = 32;
pub(crate) const TAGS: usize = 16;
pub(crate) const LINKS: usize = 8;
pub(crate) const THEN_COLUMNS: usize = 4;
/// Of `best_of` and `attempts`. A tally keeps so many results.
pub(crate) const PICKS: usize = 1_000;
/// Of a period's `last`. Each result is written to so many tables.
pub(crate) const WINDOW: usize = 366;
pub(crate) const TIERS: usize = 100;
pub const PAGE: u64 = 1_000;
pub const REPORTS: u64 = 100;
pub const SPAN: u64 = 100;
pub(crate) const SHARDS: usize = 256;
pub const SHARDED_OFFSET: u64 = 10_000;
/// A pair rule looks at this many of a player's matches, the nearest in time.
pub const PAIR_MATCHES: usize = 200;
/// And at this many results of each, the first in the log.
pub const PAIR_ROSTER: usize = 200;
/// In one period of one board, unless the board sets `max_segments`.
pub(crate) const SEGMENTS: u64 = 1_000_000;
pub(crate) const SNAPSHOTS: u64 = 10;
/// Of one player in one batch, since each folds their whole past again.
pub const CORRECTIONS: usize = 100;
/// For each layout, beside those that a promotion names.
pub const REPORTS_KEPT: i64 = 1_000;
/// The accounts that one player's can have been merged from.
pub const MERGED: usize = 100;
pub const PROFILE_BYTES: usize = 2_048;
