//! What a board means, apart from how it is stored.

use std::cmp::Ordering;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Score, TagFilter};
use crate::Schedule;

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

/// A tie-break column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub score: Score,
    pub order: Order,
    /// Filled in on `sum` and `balance` boards, and none on others.
    pub operator: Option<Operator>,
}

/// Which of a player's results count, if not all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub attempts: Option<usize>,
    pub best_by: Option<String>,
    pub best_of: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Buckets {
    /// Players in each.
    pub size: u64,
    /// A tag. Only players with the same value share a bucket.
    pub by: Option<String>,
}

impl Buckets {
    /// A bucket is a segment, whose last tag has this name and the bucket's number.
    pub const TAG: &str = "bucket";
}

/// It never changes once it is live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranking {
    pub score: Score,
    pub operator: Operator,
    pub order: Order,
    pub then: Vec<Column>,
    pub ties: Ties,
    pub filter: TagFilter,
    pub min_results: u64,
    pub ranks: Ranks,
    pub selection: Selection,
    /// From here on, a board's rankings all have the same. Seasons are the one part that can grow.
    pub schedule: Option<Schedule>,
    pub segment_by: Vec<String>,
    pub overall: bool,
    pub show_tags: Vec<String>,
    pub group_by: Option<String>,
    pub buckets: Option<Buckets>,
}

fn first_differing<const KEYS: usize>(same: [(&'static str, bool); KEYS]) -> Option<&'static str> {
    same.into_iter().find(|(_, same)| !same).map(|(key, _)| key)
}

impl Ranking {
    /// The name of the one that a board's own keys make.
    pub const DEFAULT: &str = "default";

    /// The score's order, then each `then` column's.
    pub fn orders(&self) -> impl Iterator<Item = Order> {
        [self.order].into_iter().chain(self.then.iter().map(|column| column.order))
    }

    /// The first key by which the two can give the same results another score.
    pub fn rescoring_key(&self, other: &Self) -> Option<&'static str> {
        first_differing([
            (if other.score.stat().is_some() { "stat" } else { "score" }, self.score == other.score),
            ("operator", self.operator == other.operator),
            ("order", self.order == other.order || self.operator != Operator::Best),
            ("where", self.filter == other.filter),
            ("attempts", self.selection.attempts == other.selection.attempts),
            ("best_by", self.selection.best_by == other.selection.best_by),
            ("best_of", self.selection.best_of == other.selection.best_of),
        ])
    }

    /// Among those that a ranking can override.
    pub(crate) fn differing_key(&self, other: &Self) -> Option<&'static str> {
        self.rescoring_key(other).or(first_differing([
            ("order", self.order == other.order),
            ("then", self.then == other.then),
            ("ties", self.ties == other.ties),
            ("min_results", self.min_results == other.min_results),
            ("ranks", self.ranks == other.ranks),
        ]))
    }

    pub(crate) fn differing_shared_key(&self, other: &Self) -> Option<&'static str> {
        let has_seasons =
            |ranking: &Self| ranking.schedule.as_ref().is_some_and(|own| own.seasons().is_some());
        first_differing([
            ("operator", (self.operator == Operator::Balance) == (other.operator == Operator::Balance)),
            ("period", self.schedule == other.schedule || (has_seasons(self) && has_seasons(other))),
            ("buckets", self.buckets == other.buckets),
            ("segment_by", self.segment_by == other.segment_by),
            ("overall", self.overall == other.overall),
            ("show_tags", self.show_tags == other.show_tags),
            ("group_by", self.group_by == other.group_by),
        ])
    }

    /// A key that needs a player's results one by one, which a score from elsewhere cannot stand in for.
    pub fn key_against_openings(&self) -> Option<&'static str> {
        first_differing([
            ("attempts", self.selection.attempts.is_none()),
            ("best_by", self.selection.best_by.is_none()),
            ("best_of", self.selection.best_of.is_none()),
            ("last", self.window() == 1),
            ("group_by", self.group_by.is_none()),
            ("buckets", self.buckets.is_none()),
        ])
    }

    /// How many periods each table counts.
    pub fn window(&self) -> usize {
        self.schedule.as_ref().map_or(1, Schedule::window)
    }

    /// As it is shown, with the order of ties, so that two which differ never read alike.
    pub fn in_full(&self) -> String {
        let then = self.then.iter().map(|column| {
            let operator = column.operator.map(|operator| format!("{operator} of ")).unwrap_or_default();
            format!(", then {operator}{}{}", column.score, lowest_first(column.order))
        });
        let ties = match self.ties {
            Ties::Earliest => "",
            Ties::Latest => ", ties to the latest",
            Ties::Player => ", ties by player",
        };
        let ranks = match self.ranks {
            Ranks::Unique => "",
            Ranks::Shared => ", shared ranks",
            Ranks::Dense => ", dense ranks",
        };
        let listed = (self.min_results > 1).then(|| format!(", from {} results", self.min_results));
        let (order, then) = (lowest_first(self.order), then.collect::<String>());
        format!("{self}{order}{}{then}{ties}{ranks}{}", self.filter.clause(), listed.unwrap_or_default())
    }
}

fn lowest_first(order: Order) -> &'static str {
    if order == Order::Asc { ", lowest first" } else { "" }
}

/// How it scores, in a few words.
impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.operator, self.score)?;
        let Selection { attempts, best_by, best_of } = &self.selection;
        attempts.iter().try_for_each(|count| write!(f, ", in the first {count} attempts"))?;
        best_by.iter().try_for_each(|tag| write!(f, ", the best for each {tag}"))?;
        best_of.iter().try_for_each(|count| write!(f, ", the {count} best"))?;
        if self.window() > 1 {
            write!(f, ", over the last {} periods", self.window())?;
        }
        self.group_by.iter().try_for_each(|tag| write!(f, ", for each {tag}"))?;
        self.buckets.iter().try_for_each(|buckets| write!(f, ", in buckets of {}", buckets.size))
    }
}
