//! A game's definition: its stats, boards, layouts and rules. The same types are read from the
//! configuration and kept in the log.

mod arithmetic;
mod board;
mod detector;
mod expression;
mod layout;
mod overrides;
mod ranking;
mod rule;
mod score;
mod tier;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use board::BoardSettings;
pub use board::{Settle, Snapshots, ThenColumn, Upkeep};
pub use detector::{Behaviour, Detector, Sensitivity};
pub use expression::{Evaluated, Expression};
pub use layout::{Encoding, Layout, Packing, RankBy, Sharding};
pub use ranking::{Buckets, Column, Operator, Order, Ranking, Ranks, Selection, Ties};
use rule::RuleSettings;
pub use rule::{Bounds, Check, Direction, Rule};
use schemars::JsonSchema;
pub use score::{Failure, Score};
use serde::{Deserialize, Serialize};
pub use tier::{Tier, Tiers};

use crate::{HashKey, RecordedResult, Span, did_you_mean, limits, quoted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GameDefinition {
    /// The stats that a result may carry.
    pub stats: BTreeSet<String>,
    /// What becomes of a result with another stat.
    #[serde(default)]
    pub unknown_stats: UnknownStats,
    /// How far in the future a result's `at` may be.
    #[serde(default = "five_minutes")]
    pub max_ahead: Span,
    #[serde(default)]
    pub(crate) boards: BTreeMap<String, BoardSettings>,
    #[serde(default)]
    pub(crate) rules: BTreeMap<String, RuleSettings>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UnknownStats {
    #[default]
    Refuse,
    /// It is recorded whole, so that a later board can use the stat.
    Keep,
}

fn five_minutes() -> Span {
    Span(300_000)
}

impl Default for GameDefinition {
    fn default() -> Self {
        Self {
            stats: BTreeSet::new(),
            unknown_stats: UnknownStats::default(),
            max_ahead: five_minutes(),
            boards: BTreeMap::new(),
            rules: BTreeMap::new(),
        }
    }
}

impl GameDefinition {
    /// The form that is stored, in which ignored devices are keyed hashes like any other. The hashes of `in_force` stay
    /// as they are, so that what a gateway shows can be sent back.
    pub fn sealed(mut self, key: &HashKey, in_force: &Self) -> Self {
        self.rules.values_mut().for_each(|rule| rule.seal(key, in_force));
        self
    }

    /// Names appear in URLs and Redis keys, so they keep to a small alphabet.
    pub fn check_name(name: &str) -> Result<(), DefinitionError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if (1..=limits::NAME_BYTES).contains(&name.len()) && name.chars().all(allowed) {
            return Ok(());
        }
        let limit = limits::NAME_BYTES;
        Err(DefinitionError::new(format!(
            "{} is not a name: use 1 to {limit} letters, digits, - or _",
            quoted(name)
        )))
    }

    /// The one that a board ranks from the highest down, or else the only one.
    fn main_stat(&self) -> Option<String> {
        let ranked = self.boards.values().filter_map(|board| board.ranking(self).ok());
        let ranked: BTreeSet<_> = ranked
            .filter(|ranking| ranking.order == Order::Desc)
            .filter_map(|ranking| ranking.score.stat().cloned())
            .collect();
        let stats = if ranked.is_empty() { &self.stats } else { &ranked };
        stats.first().filter(|_| stats.len() == 1).cloned()
    }

    fn check_stat(&self, stat: &str) -> Result<(), DefinitionError> {
        if self.stats.contains(stat) {
            return Ok(());
        }
        let hint = did_you_mean(stat, &self.stats);
        Err(DefinitionError::new(format!("{} is not among the game's stats{hint}", quoted(stat))).at("stat"))
    }

    pub(crate) fn check_stats(&self) -> Result<(), DefinitionError> {
        if self.stats.is_empty() {
            return Err(DefinitionError::new("must name at least one stat").at("stats"));
        }
        self.stats.iter().try_for_each(|stat| Self::check_name(stat)).map_err(|error| error.at("stats"))
    }
}

/// Lets through only results that carry one of the listed values for each listed tag.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TagFilter(BTreeMap<String, BTreeSet<String>>);

impl TagFilter {
    pub fn admits(&self, result: &RecordedResult) -> bool {
        result.text.as_ref().map_or(self.0.is_empty(), |text| self.admits_tags(&text.tags))
    }

    pub fn admits_tags(&self, tags: &crate::Tags) -> bool {
        self.0
            .iter()
            .all(|(tag, values)| tags.get(tag.as_str()).is_some_and(|value| values.contains(value.as_str())))
    }

    fn clause(&self) -> String {
        let each = self
            .0
            .iter()
            .map(|(tag, values)| format!(", where {tag} is {}", Vec::from_iter(values.clone()).join(" or ")));
        each.collect()
    }

    fn check(&self) -> Result<(), DefinitionError> {
        match self.0.iter().find(|(_, values)| values.is_empty()) {
            Some((tag, _)) => Err(DefinitionError::new("must list at least one value").at(tag).at("where")),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", path.join("."))]
pub struct DefinitionError {
    /// The keys that lead to the fault, outermost first.
    pub path: Vec<String>,
    pub message: String,
}

impl DefinitionError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into() }
    }

    /// Places the fault under one more key.
    pub fn at(mut self, key: impl ToString) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

fn required<T>(value: Option<T>, key: &str, owner: &str) -> Result<T, DefinitionError> {
    value.ok_or_else(|| DefinitionError::new(format!("is required by {owner}")).at(key))
}

/// A setting that would have no effect is refused, since its author expects one.
fn refuse_unused(given: &[(&str, bool)], used: &[&str], owner: &str) -> Result<(), DefinitionError> {
    match given.iter().find(|(key, is_given)| *is_given && !used.contains(key)) {
        Some((key, _)) => Err(DefinitionError::new(format!("does not apply to {owner}")).at(key)),
        None => Ok(()),
    }
}

fn positive(span: Span, key: &str) -> Result<Span, DefinitionError> {
    if span.0 > 0 { Ok(span) } else { Err(DefinitionError::new("must be longer than zero").at(key)) }
}
