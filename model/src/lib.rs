//! The vocabulary that every other crate speaks. Nothing here does I/O or reads a clock.

mod case;
mod catalog;
mod definition;
mod entry;
mod finding;
mod ids;
mod json;
pub mod limits;
mod player;
mod standing;
mod submission;
mod suggest;
mod time;

pub use case::{Case, CaseStatus, Claim, Ruling, Stake};
pub use catalog::{Board, Catalog};
pub use definition::{
    Bounds, Check, DefinitionError, Direction, Encoding, Expression, GameDefinition, Layout, Operator, Order,
    Packing, RankBy, Ranking, Rule, Sharding, TagFilter, ThenColumn, Ties,
};
pub use entry::{
    Decision, DecisionKind, DefinitionChange, Effects, Entry, Event, Exempt, Exemption, Opening, PeriodEvent,
    PeriodStep, Promotion, RecordedResult, ResultText, Transition,
};
pub use finding::{Action, Finding, Mode, Receipt, ResultState, Verdict};
pub use ids::{
    BoardId, CaseId, DeviceHash, HashKey, IdHash, LayoutId, MatchHash, Player, PlayerNumber, Position,
    ReportId, ResultId, Seq, TableKey,
};
pub use player::{Career, PlayerStatus, Record};
pub use standing::{Change, Commit, Standing, Tally};
pub use submission::{Draft, Field, InvalidField, Outcome, Stats, Submission, Tags, parse_integer};
pub use suggest::{did_you_mean, grouped, printable, quoted, spreadsheet_text, with_nearest_name};
pub use time::{Millis, Span};
