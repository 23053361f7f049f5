//! What a board means, apart from how it is stored.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::LayoutSettings;
use super::{DefinitionError, GameDefinition, TagFilter};
use crate::period::PeriodSettings;
use crate::{Schedule, Span, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Sum,
    Best,
    Latest,
    Balance,
}

serde_plain::derive_display_from_serialize!(Operator);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Desc,
    Asc,
}

impl Order {
    /// `Less` if `a` ranks ahead of `b`.
    pub fn compare<T: Ord>(self, a: T, b: T) -> Ordering {
        match self {
            Self::Desc => b.cmp(&a),
            Self::Asc => a.cmp(&b),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ties {
    #[default]
    Earliest,
    Latest,
    Player,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ranks {
    #[default]
    Unique,
    Shared,
    Dense,
}

impl Ranks {
    /// The rank at `place`, given that of the row before it, which for the first row is 0.
    pub fn following(self, last_rank: u64, place: u64, is_tied: bool) -> u64 {
        match self {
            Self::Shared | Self::Dense if is_tied => last_rank,
            Self::Unique | Self::Shared => place,
            Self::Dense => last_rank + 1,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Settle {
    /// Waits for the open cases that have a result in the period.
    #[default]
    Reviewed,
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshots {
    pub every: Span,
    #[serde(default = "three")]
    pub keep: u64,
}

/// What happens to a board as time passes. Unlike its meaning, this can be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upkeep {
    pub grace: Span,
    pub settle: Settle,
    pub keep: Span,
    pub snapshots: Option<Snapshots>,
    /// None where every rank is paid.
    pub prize_ranks: Option<u64>,
    pub max_segments: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThenColumn {
    pub stat: String,
    #[serde(default)]
    pub order: Order,
    pub operator: Option<Operator>,
}

/// A board's meaning, which never changes once the board exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranking {
    pub stat: String,
    pub operator: Operator,
    pub order: Order,
    /// Each with its operator filled in on `sum` and `balance` boards, and none on others.
    pub then: Vec<ThenColumn>,
    pub ties: Ties,
    pub filter: TagFilter,
    pub min_results: u64,
    pub ranks: Ranks,
    /// None on an all-time board. Seasons are the one part of a meaning that can grow.
    pub schedule: Option<Schedule>,
    pub segment_by: Vec<String>,
    pub overall: bool,
    pub show_tags: Vec<String>,
}

impl Ranking {
    /// The score's order, then each `then` column's.
    pub fn orders(&self) -> impl Iterator<Item = Order> {
        [self.order].into_iter().chain(self.then.iter().map(|column| column.order))
    }

    pub(crate) fn differing_key(&self, other: &Self) -> Option<&'static str> {
        let Self {
            stat,
            operator,
            order,
            then,
            ties,
            filter,
            min_results,
            ranks,
            schedule,
            segment_by,
            overall,
            show_tags,
        } = self;
        let has_seasons = |schedule: &Option<Schedule>| {
            schedule.as_ref().is_some_and(|schedule| schedule.seasons().is_some())
        };
        let same = [
            ("stat", *stat == other.stat),
            ("operator", *operator == other.operator),
            ("order", *order == other.order),
            ("then", *then == other.then),
            ("ties", *ties == other.ties),
            ("where", *filter == other.filter),
            ("min_results", *min_results == other.min_results),
            ("ranks", *ranks == other.ranks),
            (
                "period",
                *schedule == other.schedule || (has_seasons(schedule) && has_seasons(&other.schedule)),
            ),
            ("segment_by", *segment_by == other.segment_by),
            ("overall", *overall == other.overall),
            ("show_tags", *show_tags == other.show_tags),
        ];
        same.into_iter().find(|(_, same)| !same).map(|(key, _)| key)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BoardSettings {
    /// The stat that is ranked.
    stat: String,
    /// How a player's results combine.
    operator: Operator,
    #[serde(default)]
    order: Order,
    /// Up to 4 tie-break columns.
    #[serde(default)]
    then: Vec<ThenColumn>,
    /// Who ranks ahead where the score and the `then` columns are equal.
    #[serde(default)]
    ties: Ties,
    /// `unique` is 1, 2, 3, 4; `shared` is 1, 2, 2, 4; `dense` is 1, 2, 2, 3.
    #[serde(default)]
    ranks: Ranks,
    /// Only results with one of these values for each of these tags.
    #[serde(default, rename = "where")]
    filter: TagFilter,
    /// Counted results needed to be listed.
    #[serde(default = "one")]
    min_results: u64,
    /// Gives the board a table for each period. Without it, the board is all-time.
    period: Option<PeriodSettings>,
    /// How long after its end a period still takes results. Default: 10m.
    grace: Option<Span>,
    settle: Option<Settle>,
    /// The ranks that prizes are paid on. Only a case that could change those holds up a settlement. Default: all.
    prize_ranks: Option<u64>,
    /// How long a settled period stays in Redis. Default: 7d.
    keep: Option<Span>,
    /// Adds a table for each combination of these tags.
    #[serde(default)]
    segment_by: Vec<String>,
    /// In each period. A result that would make another counts everywhere else. Default: 1,000,000.
    max_segments: Option<u64>,
    /// False leaves out the table of everybody.
    overall: Option<bool>,
    /// Tags of the result behind an entry to show with it.
    #[serde(default)]
    show_tags: Vec<String>,
    /// Stores the tables at an interval, which gives entries a `previous_rank`.
    snapshots: Option<Snapshots>,
    /// The layout that starts live. Default: `default`.
    pub(crate) initial_layout: Option<String>,
    /// False leaves out the layout `default`, for a board that is too large for one shard.
    pub(crate) default_layout: Option<bool>,
    /// Ways of storing the board. One that is not live is a shadow.
    #[serde(default)]
    pub(crate) layouts: BTreeMap<String, LayoutSettings>,
}

fn one() -> u64 {
    1
}

fn three() -> u64 {
    3
}

impl BoardSettings {
    pub(crate) fn upkeep(&self) -> Result<Upkeep, DefinitionError> {
        if self.period.is_none() {
            let given = [
                ("grace", self.grace.is_some()),
                ("settle", self.settle.is_some()),
                ("keep", self.keep.is_some()),
                ("prize_ranks", self.prize_ranks.is_some()),
            ];
            super::refuse_unused(&given, &[], "a board without `period`")?;
        }
        if self.segment_by.is_empty() {
            let given = [("max_segments", self.max_segments.is_some())];
            super::refuse_unused(&given, &[], "a board without `segment_by`")?;
        }
        for (key, value) in [("prize_ranks", self.prize_ranks), ("max_segments", self.max_segments)] {
            if value == Some(0) {
                return Err(DefinitionError::new("must be at least 1").at(key));
            }
        }
        if self.snapshots.is_some_and(|snapshots| {
            snapshots.every < Span(1_000) || !(1..=limits::SNAPSHOTS).contains(&snapshots.keep)
        }) {
            let message =
                format!("must have `every` of 1s or more, and `keep` from 1 to {}", limits::SNAPSHOTS);
            return Err(DefinitionError::new(message).at("snapshots"));
        }
        Ok(Upkeep {
            grace: self.grace.unwrap_or(Span(600_000)),
            settle: self.settle.unwrap_or_default(),
            keep: self.keep.unwrap_or(Span(7 * 86_400_000)),
            snapshots: self.snapshots,
            prize_ranks: self.prize_ranks,
            max_segments: self.max_segments.unwrap_or(limits::SEGMENTS),
        })
    }

    pub(crate) fn ranking(&self, game: &GameDefinition) -> Result<Ranking, DefinitionError> {
        game.check_stat(&self.stat)?;
        self.filter.check()?;
        if self.min_results == 0 {
            return Err(DefinitionError::new("must be at least 1").at("min_results"));
        }
        if self.then.len() > limits::THEN_COLUMNS {
            let message = format!("has more than the limit of {} columns", limits::THEN_COLUMNS);
            return Err(DefinitionError::new(message).at("then"));
        }
        if self.overall == Some(false) && self.segment_by.is_empty() {
            return Err(DefinitionError::new("can be false only with `segment_by`").at("overall"));
        }
        for (key, tags) in [("segment_by", &self.segment_by), ("show_tags", &self.show_tags)] {
            if tags.len() > limits::TAGS
                || tags.iter().enumerate().any(|(place, tag)| tag.is_empty() || tags[..place].contains(tag))
            {
                return Err(
                    DefinitionError::new(format!("must name up to {} different tags", limits::TAGS)).at(key)
                );
            }
        }
        let columns = self.then.iter().enumerate();
        let then = columns
            .map(|(index, column)| self.column(column, game).map_err(|error| error.at(index).at("then")))
            .collect::<Result<_, _>>()?;
        Ok(Ranking {
            stat: self.stat.clone(),
            operator: self.operator,
            order: self.order,
            then,
            ties: self.ties,
            filter: self.filter.clone(),
            min_results: self.min_results,
            ranks: self.ranks,
            schedule: self
                .period
                .as_ref()
                .map(PeriodSettings::schedule)
                .transpose()
                .map_err(|error| error.at("period"))?,
            segment_by: self.segment_by.clone(),
            overall: self.overall.unwrap_or(true),
            show_tags: self.show_tags.clone(),
        })
    }

    fn column(&self, column: &ThenColumn, game: &GameDefinition) -> Result<ThenColumn, DefinitionError> {
        game.check_stat(&column.stat)?;
        let refuse = |message: &str| Err(DefinitionError::new(message).at("operator"));
        let operator = match (self.operator, column.operator) {
            (_, Some(Operator::Balance)) => return refuse("must be sum, best or latest"),
            (Operator::Sum | Operator::Balance, own) => own.or(Some(Operator::Sum)),
            (board, Some(own)) if own != board => {
                return refuse(
                    "does not apply on a best or latest board, whose columns all come from one result",
                );
            }
            _ => None,
        };
        Ok(ThenColumn { operator, ..column.clone() })
    }
}
