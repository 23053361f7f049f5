//! A board's settings, and which of them go together.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::LayoutSettings;
use super::overrides::RankingSettings;
use super::{
    Buckets, Column, DefinitionError, GameDefinition, Operator, Order, Ranking, Ranks, Score, Selection,
    TagFilter, Tiers, Ties,
};
use crate::period::PeriodSettings;
use crate::{Span, limits};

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
    pub is_private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThenColumn {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stat: Option<String>,
    /// A formula, in place of `stat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<String>,
    #[serde(default)]
    pub order: Order,
    pub operator: Option<Operator>,
}

impl From<&Column> for ThenColumn {
    fn from(&Column { ref score, order, operator }: &Column) -> Self {
        Self { stat: score.stat().cloned(), score: score.formula(), order, operator }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BoardSettings {
    /// The stat that is ranked.
    pub(crate) stat: Option<String>,
    /// In place of `stat`: a whole number from each result, such as "stats.kills * 10 + stats.wins * 100".
    pub(crate) score: Option<String>,
    /// How a player's results combine.
    pub(crate) operator: Operator,
    #[serde(default)]
    pub(crate) order: Order,
    /// Up to 4 tie-break columns.
    #[serde(default)]
    pub(crate) then: Vec<ThenColumn>,
    /// Who ranks ahead where the score and the `then` columns are equal.
    #[serde(default)]
    pub(crate) ties: Ties,
    /// `unique` is 1, 2, 3, 4; `shared` is 1, 2, 2, 4; `dense` is 1, 2, 2, 3.
    #[serde(default)]
    pub(crate) ranks: Ranks,
    /// Only results with one of these values for each of these tags.
    #[serde(default, rename = "where")]
    pub(crate) filter: TagFilter,
    /// Counted results needed to be listed.
    #[serde(default = "one")]
    pub(crate) min_results: u64,
    /// With `sum`: only so many of a player's best results count.
    pub(crate) best_of: Option<usize>,
    /// With `sum`: only their best for each value of this tag counts.
    pub(crate) best_by: Option<String>,
    /// Only so many of their first counted results in a period count.
    pub(crate) attempts: Option<usize>,
    /// The entries are this tag's values, and not players.
    pub(crate) group_by: Option<String>,
    /// Puts each period's players into small tables, in the order in which they first play.
    pub(crate) buckets: Option<Buckets>,
    /// Each entry names the first that it reaches.
    #[serde(default)]
    pub(crate) tiers: Tiers,
    /// Other meanings for the board. One that is not live is a shadow.
    #[serde(default)]
    pub(crate) rankings: BTreeMap<String, RankingSettings>,
    /// Gives the board a table for each period. Without it, the board is all-time.
    pub(crate) period: Option<PeriodSettings>,
    /// How long after its end a period still takes results. Default: 10m.
    pub(crate) grace: Option<Span>,
    pub(crate) settle: Option<Settle>,
    /// The ranks that prizes are paid on. Only a case that could change those holds up a settlement. Default: all.
    pub(crate) prize_ranks: Option<u64>,
    /// How long a settled period stays in Redis. Default: 7d.
    pub(crate) keep: Option<Span>,
    /// Adds a table for each combination of these tags.
    #[serde(default)]
    pub(crate) segment_by: Vec<String>,
    /// In each period. A result that would make another counts everywhere else. Default: 1,000,000.
    pub(crate) max_segments: Option<u64>,
    /// Players' tokens cannot read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) private: bool,
    /// False leaves out the table of everybody.
    pub(crate) overall: Option<bool>,
    /// Tags of the result behind an entry to show with it.
    #[serde(default)]
    pub(crate) show_tags: Vec<String>,
    /// Stores the tables at an interval, which gives entries a `previous_rank`.
    pub(crate) snapshots: Option<Snapshots>,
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
            is_private: self.private,
            max_segments: self.max_segments.unwrap_or(limits::SEGMENTS),
        })
    }

    pub(crate) fn ranking(&self, game: &GameDefinition) -> Result<Ranking, DefinitionError> {
        let score = Score::of(self.stat.as_deref(), self.score.as_deref(), game)?;
        self.check_combinations()?;
        self.filter.check()?;
        if self.min_results == 0 {
            return Err(DefinitionError::new("must be at least 1").at("min_results"));
        }
        if self.then.len() > limits::THEN_COLUMNS {
            let message = format!("has more than the limit of {} columns", limits::THEN_COLUMNS);
            return Err(DefinitionError::new(message).at("then"));
        }
        if self.overall == Some(false) && self.segment_by.is_empty() && self.buckets.is_none() {
            return Err(
                DefinitionError::new("can be false only with `segment_by` or `buckets`").at("overall")
            );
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
        let of_buckets =
            self.buckets.iter().flat_map(|own| own.by.iter().cloned().chain([Buckets::TAG.into()]));
        let ranking = Ranking {
            score,
            selection: Selection {
                attempts: self.attempts,
                best_by: self.best_by.clone(),
                best_of: self.best_of,
            },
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
            segment_by: self.segment_by.iter().cloned().chain(of_buckets).collect(),
            overall: self.overall.unwrap_or(true),
            show_tags: self.show_tags.clone(),
            group_by: self.group_by.clone(),
            buckets: self.buckets.clone(),
        };
        self.tiers.check(&ranking).map_err(|error| error.at("tiers"))?;
        Ok(ranking)
    }

    fn check_combinations(&self) -> Result<(), DefinitionError> {
        let refuse = |key: &str, message: &str| Err(DefinitionError::new(message).at(key));
        for (key, count) in [("best_of", self.best_of), ("attempts", self.attempts)] {
            if count.is_some_and(|count| !(1..=limits::PICKS).contains(&count)) {
                return refuse(key, &format!("must be from 1 to {}", limits::PICKS));
            }
        }
        let (is_balance, has_buckets) = (self.operator == Operator::Balance, self.buckets.is_some());
        let (window, bucket_tag) = (
            self.period.as_ref().map_or(1, PeriodSettings::window),
            self.buckets.as_ref().and_then(|own| own.by.as_deref()),
        );
        let (adds_all, is_blank) =
            ("needs the operator sum, since no other adds up some results and not others", Some(""));
        let whole_balance = "does not apply to a balance, which is all of one player's gains and spending";
        let faults = [
            (self.best_by.as_deref() == is_blank, "best_by", "must name a tag"),
            (self.group_by.as_deref() == is_blank, "group_by", "must name a tag"),
            (self.best_of.is_some() && self.operator != Operator::Sum, "best_of", adds_all),
            (self.best_by.is_some() && self.operator != Operator::Sum, "best_by", adds_all),
            (is_balance && self.attempts.is_some(), "attempts", whole_balance),
            (is_balance && self.group_by.is_some(), "group_by", whole_balance),
            (is_balance && has_buckets, "buckets", whole_balance),
            (
                is_balance && window > 1,
                "period",
                "cannot have `last` on a balance, which would be overdrawn as gains left the window",
            ),
            (
                self.group_by.is_none()
                    && self
                        .attempts
                        .is_some_and(|count| (count.saturating_mul(window) as u64) < self.min_results),
                "min_results",
                "is more than `attempts` allows, so nobody would be listed",
            ),
            (
                self.group_by.as_ref().is_some_and(|tag| self.segment_by.contains(tag)),
                "group_by",
                "is also in `segment_by`, so each group would have a table to itself",
            ),
            (
                self.buckets.as_ref().is_some_and(|own| own.size < 2),
                "buckets",
                "must have a `size` of 2 or more",
            ),
            (
                bucket_tag == is_blank || bucket_tag == Some(Buckets::TAG),
                "buckets",
                "must name a tag in `by`, other than \"bucket\"",
            ),
            (
                has_buckets && self.group_by.is_some(),
                "buckets",
                "hold players, and with `group_by` the entries are groups",
            ),
            (
                has_buckets && window > 1,
                "buckets",
                "last for one period, and with `last` a table counts several",
            ),
            (
                has_buckets && !self.segment_by.is_empty(),
                "buckets",
                "cannot be given with `segment_by`, since a player has one bucket; name the tag in `by`",
            ),
        ];
        faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |(_, key, message)| refuse(key, message))
    }

    fn column(&self, column: &ThenColumn, game: &GameDefinition) -> Result<Column, DefinitionError> {
        let score = Score::of(column.stat.as_deref(), column.score.as_deref(), game)?;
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
        Ok(Column { score, order: column.order, operator })
    }
}
