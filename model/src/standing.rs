//! The fold from results to a standing, and the order of standings.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{
    BoardId, Millis, Opening, Operator, Player, Position, Ranking, RecordedResult, ResultId, TableKey, Ties,
};

/// Everything that a player's place in a table depends on, their name aside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub score: i64,
    pub then: SmallVec<[i64; 2]>,
    pub achieved_at: Millis,
}

/// The fold of a set of results. Adding them in any order gives the same tally.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The score, then the `then` columns. Wide, so that only a final total can overflow.
    values: SmallVec<[i128; 2]>,
    achieved_at: Millis,
    results: u64,
    any_nonzero: bool,
    /// The greatest (version, at, id) so far, where a `latest` operator needs it.
    newest: Option<Box<(i64, Millis, ResultId)>>,
    /// An opening stands in for the results up to here.
    through: Option<Millis>,
    /// The time, the id and the chosen tags of the result behind it, on a board that shows tags.
    shown: Option<Box<(Millis, ResultId, crate::Tags)>>,
}

impl Tally {
    pub fn tags(&self) -> crate::Tags {
        self.shown.as_ref().map(|shown| shown.2.clone()).unwrap_or_default()
    }

    pub fn total(&self) -> i128 {
        self.values[0]
    }

    pub fn results(&self) -> u64 {
        self.results
    }

    /// None if a total has left the 64-bit range.
    pub fn standing(&self) -> Option<Standing> {
        let mut values = self.values.iter().map(|&value| i64::try_from(value).ok());
        Some(Standing {
            score: values.next()??,
            then: values.collect::<Option<_>>()?,
            achieved_at: self.achieved_at,
        })
    }
}

impl Ranking {
    /// The tally with one more counted result in it, or None if this board takes no notice of it.
    pub fn fold(&self, tally: Option<&Tally>, result: &RecordedResult) -> Option<Tally> {
        if tally.is_some_and(|tally| tally.through >= Some(result.at)) {
            return None;
        }
        let single = self.tally_of(result)?;
        Some(match tally {
            Some(tally) => self.merge(tally, single),
            None => single,
        })
    }

    /// The tally of a player's opening, if they have one, and their counted results.
    pub fn fold_all<'a>(
        &self,
        opening: Option<&Opening>,
        results: impl Iterator<Item = &'a RecordedResult>,
    ) -> Option<Tally> {
        let opened = opening.map(|opening| Tally {
            values: [opening.score.into()].into_iter().chain(self.then.iter().map(|_| 0)).collect(),
            achieved_at: opening.achieved_at,
            // They were listed where they came from.
            results: self.min_results,
            any_nonzero: opening.score != 0,
            newest: None,
            through: Some(opening.through),
            shown: None,
        });
        results.fold(opened, |tally, result| self.fold(tally.as_ref(), result).or(tally))
    }

    fn tally_of(&self, result: &RecordedResult) -> Option<Tally> {
        let score = result.stat(&self.stat).filter(|_| self.filter.admits(result))?;
        let then = self.then.iter().map(|column| result.stat(&column.stat).unwrap_or(0));
        let needs_newest = self.operator == Operator::Latest
            || self.then.iter().any(|column| column.operator == Some(Operator::Latest));
        let crate::ResultText { id, tags, .. } = result.text.as_ref()?;
        let shown = || {
            self.show_tags
                .iter()
                .filter_map(|tag| tags.get_key_value(tag.as_str()))
                .map(|(tag, value)| (tag.clone(), value.clone()))
        };
        Some(Tally {
            values: [score].into_iter().chain(then).map(i128::from).collect(),
            achieved_at: result.at,
            results: 1,
            any_nonzero: score != 0,
            newest: needs_newest.then(|| Box::new((result.version.unwrap_or(0), result.at, id.clone()))),
            through: None,
            shown: (!self.show_tags.is_empty()).then(|| Box::new((result.at, id.clone(), shown().collect()))),
        })
    }

    fn merge(&self, old: &Tally, new: Tally) -> Tally {
        let new_is_latest = new.newest > old.newest;
        let mut new_is_shown = new.shown > old.shown;
        let (values, achieved_at) = match self.operator {
            Operator::Sum | Operator::Balance => {
                let achieved_at = match (old.any_nonzero, new.any_nonzero) {
                    (true, true) => old.achieved_at.max(new.achieved_at),
                    (true, false) => old.achieved_at,
                    (false, true) => new.achieved_at,
                    (false, false) => old.achieved_at.min(new.achieved_at),
                };
                let then = self.then.iter().zip(old.values[1..].iter().zip(&new.values[1..]));
                let then =
                    then.map(|(column, (&old, &new))| match column.operator.unwrap_or(Operator::Sum) {
                        Operator::Sum | Operator::Balance => old + new,
                        Operator::Best if column.order.compare(new, old).is_lt() => new,
                        Operator::Latest if new_is_latest => new,
                        Operator::Best | Operator::Latest => old,
                    });
                ([old.total() + new.total()].into_iter().chain(then).collect(), achieved_at)
            }
            Operator::Best | Operator::Latest => {
                let new_wins = if self.operator == Operator::Latest {
                    new_is_latest
                } else {
                    let by_values = self.compare_values(&new.values, &old.values);
                    by_values
                        .then(new.achieved_at.cmp(&old.achieved_at))
                        .then_with(|| new.shown.cmp(&old.shown))
                        .is_lt()
                };
                new_is_shown = new_wins;
                let winner = if new_wins { &new } else { old };
                (winner.values.clone(), winner.achieved_at)
            }
        };
        Tally {
            values,
            achieved_at,
            results: old.results + 1,
            any_nonzero: old.any_nonzero || new.any_nonzero,
            newest: if new_is_latest { new.newest } else { old.newest.clone() },
            through: old.through,
            shown: if new_is_shown { new.shown } else { old.shown.clone() },
        }
    }

    /// The standing that a table shows for a player who is not hidden.
    pub fn listed(&self, tally: &Tally) -> Option<Standing> {
        tally.standing().filter(|_| tally.results >= self.min_results)
    }

    /// The reference order, better first, that every layout is judged by.
    pub fn compare(&self, ties: Ties, a: (&Standing, &Player), b: (&Standing, &Player)) -> Ordering {
        let by_then = self.then.iter().zip(a.0.then.iter().zip(&b.0.then));
        let by_time = match ties {
            Ties::Earliest => a.0.achieved_at.cmp(&b.0.achieved_at),
            Ties::Latest => b.0.achieved_at.cmp(&a.0.achieved_at),
            Ties::Player => Ordering::Equal,
        };
        by_then
            .fold(self.order.compare(a.0.score, b.0.score), |so_far, (column, (a, b))| {
                so_far.then(column.order.compare(a, b))
            })
            .then(by_time)
            .then_with(|| a.1.cmp(b.1))
    }

    fn compare_values(&self, a: &[i128], b: &[i128]) -> Ordering {
        let pairs = self.orders().zip(a.iter().zip(b));
        pairs.fold(Ordering::Equal, |so_far, (order, (a, b))| so_far.then(order.compare(a, b)))
    }
}

/// One player's row in one table, before and after a commit. None where they are not listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub board: BoardId,
    pub table: TableKey,
    pub player: Player,
    pub before: Option<Standing>,
    pub after: Option<Standing>,
}

/// What followers need of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub from: Position,
    pub to: Position,
    pub changes: Vec<Change>,
}

/// The least value that at least this share of a list, which must not be empty, does not exceed.
pub fn percentile(values: &mut [i64], percent: f64) -> i64 {
    let rank = (values.len() as f64 * percent / 100.0 - 1e-9).ceil() as usize;
    *values.select_nth_unstable(rank.clamp(1, values.len()) - 1).1
}
