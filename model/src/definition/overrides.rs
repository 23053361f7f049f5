//! A ranking's settings: those of its board's keys that it overrides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BoardSettings, DefinitionError, Operator, Order, Ranks, TagFilter, ThenColumn, Tiers, Ties};

/// Each key is the board's unless it is given here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RankingSettings {
    stat: Option<String>,
    score: Option<String>,
    operator: Option<Operator>,
    order: Option<Order>,
    then: Option<Vec<ThenColumn>>,
    ties: Option<Ties>,
    ranks: Option<Ranks>,
    #[serde(rename = "where")]
    filter: Option<TagFilter>,
    min_results: Option<u64>,
    /// 0 takes the board's away.
    best_of: Option<usize>,
    /// "" takes the board's away.
    best_by: Option<String>,
    /// 0 takes the board's away.
    attempts: Option<usize>,
    tiers: Option<Tiers>,

    // These are read only so as to be refused with a reason.
    #[schemars(skip)]
    group_by: Option<Value>,
    #[schemars(skip)]
    buckets: Option<Value>,
    #[schemars(skip)]
    period: Option<Value>,
    #[schemars(skip)]
    last: Option<Value>,
    #[schemars(skip)]
    segment_by: Option<Value>,
}

impl RankingSettings {
    pub(crate) fn over(&self, board: &BoardSettings) -> Result<BoardSettings, DefinitionError> {
        let Self { group_by, buckets, period, last, segment_by, .. } = self;
        let shared = [
            ("group_by", group_by),
            ("buckets", buckets),
            ("period", period),
            ("last", last),
            ("segment_by", segment_by),
        ];
        if let Some((key, _)) = shared.into_iter().find(|(_, value)| value.is_some()) {
            let message = "cannot be overridden, since a board's rankings share its tables; add a board under a new name";
            return Err(DefinitionError::new(message).at(key));
        }
        let (own, board) = (self.clone(), board.clone());
        let operator = own.operator.unwrap_or(board.operator);
        if (operator == Operator::Balance) != (board.operator == Operator::Balance) {
            let message =
                "cannot switch to or from balance, which rejects results that other operators count";
            return Err(DefinitionError::new(message).at("operator"));
        }
        let (stat, score) = if own.stat.is_some() || own.score.is_some() {
            (own.stat, own.score)
        } else {
            (board.stat, board.score)
        };
        let count = |own: Option<usize>, board| own.map_or(board, |count| (count > 0).then_some(count));
        Ok(BoardSettings {
            stat,
            score,
            operator,
            order: own.order.unwrap_or(board.order),
            then: own.then.unwrap_or(board.then),
            ties: own.ties.unwrap_or(board.ties),
            ranks: own.ranks.unwrap_or(board.ranks),
            filter: own.filter.unwrap_or(board.filter),
            min_results: own.min_results.unwrap_or(board.min_results),
            best_of: count(own.best_of, board.best_of),
            best_by: own.best_by.map_or(board.best_by, |tag| (!tag.is_empty()).then_some(tag)),
            attempts: count(own.attempts, board.attempts),
            tiers: own.tiers.unwrap_or(board.tiers),
            ..board
        })
    }
}
