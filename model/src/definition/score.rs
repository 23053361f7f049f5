//! What a board takes from each result: a stat, or a formula over several.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::expression::{Evaluated, Expression, Gives};
use super::{DefinitionError, GameDefinition};
use crate::RecordedResult;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Score {
    Stat(String),
    /// With the stats that it names.
    Formula(Expression, Vec<String>),
}

/// Why a formula gave a result no score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    DividesByZero,
    Overflows,
    /// It reads a tag or a field that the result lacks, or gives no whole number.
    Undefined,
}

impl Score {
    pub(super) fn of(
        stat: Option<&str>,
        formula: Option<&str>,
        game: &GameDefinition,
    ) -> Result<Self, DefinitionError> {
        match (stat, formula) {
            (Some(stat), None) => game.check_stat(stat).map(|()| Self::Stat(stat.into())),
            (None, Some(source)) => Self::compile(source, game).map_err(|error| error.at("score")),
            (Some(_), Some(_)) => Err(DefinitionError::new("cannot be given with `stat`").at("score")),
            (None, None) => Err(DefinitionError::new("is required, unless there is a `score`").at("stat")),
        }
    }

    fn compile(source: &str, game: &GameDefinition) -> Result<Self, DefinitionError> {
        let formula = Expression::compile(source, game, Gives::WholeNumber)?;
        if formula.reads_history() {
            let message = "cannot read `history`, since a score must not depend on the order of results";
            return Err(DefinitionError::new(message));
        }
        let stats = formula.stats_named()?;
        let unplaced = |error: DefinitionError| DefinitionError::new(error.message);
        stats.iter().try_for_each(|stat| game.check_stat(stat).map_err(unplaced))?;
        Ok(Self::Formula(formula, stats))
    }

    /// None for a formula.
    pub fn stat(&self) -> Option<&String> {
        if let Self::Stat(stat) = self { Some(stat) } else { None }
    }

    pub fn formula(&self) -> Option<String> {
        self.stat().is_none().then(|| self.to_string())
    }

    pub fn stats(&self) -> &[String] {
        match self {
            Self::Stat(stat) => std::slice::from_ref(stat),
            Self::Formula(_, stats) => stats,
        }
    }

    /// A formula that names no stat applies to every result.
    pub(crate) fn applies_to(&self, result: &RecordedResult) -> bool {
        self.stats().is_empty() || self.stats().iter().any(|stat| result.stat(stat).is_some())
    }

    /// A missing stat is 0.
    pub(crate) fn value(&self, result: &RecordedResult) -> Result<i64, Failure> {
        match self {
            Self::Stat(stat) => Ok(result.stat(stat).unwrap_or(0)),
            Self::Formula(formula, stats) => formula.whole_number(result, stats).map_err(|why| match why {
                Evaluated::DividesByZero => Failure::DividesByZero,
                Evaluated::Overflows => Failure::Overflows,
                Evaluated::To(_) | Evaluated::Undefined => Failure::Undefined,
            }),
        }
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stat(stat) => stat.fmt(f),
            Self::Formula(formula, _) => formula.fmt(f),
        }
    }
}
