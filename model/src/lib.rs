//! The vocabulary that every other crate speaks. Nothing here does I/O or reads a clock.

mod case;
mod catalog;
#[cfg(feature = "columns")]
mod columns;
mod definition;
mod entry;
mod evidence;
mod finding;
mod ids;
mod json;
pub mod limits;
mod part;
mod period;
mod player;
mod risk;
mod spreadsheet;
mod standing;
mod submission;
mod time;
mod wording;

pub use case::{Case, CaseStatus, Claim, OpenCases, Ruling, Stake};
pub use catalog::{Board, Catalog, Duty, Promoted, Rows, Seasons};
pub use definition::{
    Behaviour, Bounds, Buckets, Check, Column, DefinitionError, Detector, Direction, Encoding, Evaluated,
    Expression, Failure, GameDefinition, Layout, Operator, Order, Packing, RankBy, Ranking, Ranks, Rule,
    Score, Selection, Sensitivity, Settle, Sharding, Snapshots, TagFilter, ThenColumn, Tier, Tiers, Ties,
    UnknownStats, Upkeep,
};
pub use entry::{
    Citation, Decision, DecisionKind, DefinitionChange, Effects, Entry, Event, Exempt, Exemption,
    LatePlacing, Merging, News, Opening, PeriodEvent, PeriodStep, Placing, Promotion, RecordedResult,
    Regrouping, ResultText, Rewind, Transition,
};
pub use evidence::{Evidence, Habits};
pub use finding::{Action, Finding, Mode, Receipt, ResultState, Unscored, Verdict};
pub use ids::{
    BoardId, CaseId, DeviceHash, FamilyId, HashKey, IdHash, LayoutId, LinkHash, MatchHash, Player,
    PlayerNumber, Position, RecordId, ReportId, ResultId, RingId, Seq, TableKey,
};
pub use json::whole_digits;
pub use part::Part;
pub use period::{Period, Schedule};
pub use player::{Career, Merges, PlayerState, PlayerStatus, Probation, Record, Terms};
pub use risk::{Risk, Signal, Topic};
pub use spreadsheet::{from_spreadsheet_text, spreadsheet_text};
pub use standing::{Change, Commit, Recount, Standing, Tally, percentile};
pub use submission::{Draft, Field, InvalidField, Links, Opaque, Outcome, Stats, Submission, Tags};
pub use time::{Millis, Span};
pub use wording::{counted, did_you_mean, grouped, printable, quoted, with_nearest_name};
