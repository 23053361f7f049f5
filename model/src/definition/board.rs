//! What a board means, apart from how it is stored.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::layout::LayoutSettings;
use super::{DefinitionError, GameDefinition, TagFilter};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Sum,
    Best,
    Latest,
    Balance,
}

impl std::fmt::Display for Operator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ties {
    #[default]
    Earliest,
    Latest,
    Player,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ranks {
    #[default]
    Unique,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl Ranking {
    /// The score's order, then each `then` column's.
    pub fn orders(&self) -> impl Iterator<Item = Order> {
        [self.order].into_iter().chain(self.then.iter().map(|column| column.order))
    }

    pub(crate) fn differing_key(&self, other: &Self) -> Option<&'static str> {
        let Self { stat, operator, order, then, ties, filter, min_results } = self;
        let same = [
            ("stat", *stat == other.stat),
            ("operator", *operator == other.operator),
            ("order", *order == other.order),
            ("then", *then == other.then),
            ("ties", *ties == other.ties),
            ("where", *filter == other.filter),
            ("min_results", *min_results == other.min_results),
        ];
        same.into_iter().find(|(_, same)| !same).map(|(key, _)| key)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BoardSettings {
    stat: String,
    operator: Operator,
    #[serde(default)]
    order: Order,
    #[serde(default)]
    then: Vec<ThenColumn>,
    #[serde(default)]
    ties: Ties,
    #[serde(default)]
    ranks: Ranks,
    #[serde(default, rename = "where")]
    filter: TagFilter,
    #[serde(default = "one")]
    min_results: u64,
    pub(crate) initial_layout: Option<String>,
    #[serde(default)]
    pub(crate) layouts: BTreeMap<String, LayoutSettings>,
}

fn one() -> u64 {
    1
}

impl BoardSettings {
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
