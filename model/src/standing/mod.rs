//! The fold from results to a standing, and the order of standings.

mod groups;
mod picks;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::groups::Recount;
use self::picks::Pick;
use crate::{
    BoardId, Failure, Millis, Opening, Operator, Player, Position, Ranking, RecordedResult, ResultId,
    Selection, TableKey, Ties,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    more: Option<Box<More>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum More {
    /// On a board that counts only some results: those that do, or yet could.
    Picks(Vec<Pick>),
    /// Among a board's places: the table of the player's bucket.
    Bucket(TableKey),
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

    pub fn fits_in_64_bits(&self) -> bool {
        self.values.iter().all(|&value| i64::try_from(value).is_ok())
    }

    /// A total that no result is refused for, such as a group's or a shadow's, stops at the end of the range.
    pub fn standing(&self) -> Standing {
        let mut values =
            self.values.iter().map(|&value| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
        Standing { score: values.next().unwrap_or(0), then: values.collect(), achieved_at: self.achieved_at }
    }

    /// Of a group whose members are all hidden. Its row keeps its segment in being.
    pub fn of_nobody() -> Self {
        Self::of_league(0)
    }

    /// Among a board's places: how many players a league has had.
    pub fn of_league(players: u64) -> Self {
        let (values, achieved_at, any_nonzero, newest, through, shown, more) = Default::default();
        Self { results: players, values, achieved_at, any_nonzero, newest, through, shown, more }
    }

    pub fn of_bucket(table: TableKey) -> Self {
        Self { more: Some(Box::new(More::Bucket(table))), ..Self::of_league(0) }
    }

    pub fn bucket(&self) -> Option<&TableKey> {
        if let More::Bucket(table) = self.more.as_deref()? { Some(table) } else { None }
    }
}

impl Ranking {
    /// The tally with one more counted result in it, or None if this board takes no notice of it.
    pub fn fold(&self, tally: Option<&Tally>, result: &RecordedResult) -> Option<Tally> {
        if tally.is_some_and(|tally| tally.through >= Some(result.at)) {
            return None;
        }
        if self.selection != Selection::default() {
            return Some(self.with_picks(tally, vec![self.pick(result)?]));
        }
        let single = self.tally_of(result)?;
        Some(match tally {
            Some(tally) => self.merge(tally, single),
            None => single,
        })
    }

    pub fn opened(&self, opening: &Opening) -> Tally {
        Tally {
            values: [opening.score.into()].into_iter().chain(self.then.iter().map(|_| 0)).collect(),
            achieved_at: opening.achieved_at,
            // They were listed where they came from.
            results: self.min_results,
            any_nonzero: opening.score != 0,
            newest: None,
            through: Some(opening.through),
            shown: None,
            more: None,
        }
    }

    /// As [`Self::fold`] for each in turn, but it selects only once.
    pub fn fold_all<'a>(
        &self,
        start: Option<Tally>,
        results: impl Iterator<Item = &'a RecordedResult>,
    ) -> Option<Tally> {
        if self.selection == Selection::default() {
            return results.fold(start, |tally, result| self.fold(tally.as_ref(), result).or(tally));
        }
        let picks: Vec<_> = results.filter_map(|result| self.pick(result)).collect();
        if picks.is_empty() { start } else { Some(self.with_picks(start.as_ref(), picks)) }
    }

    /// Whether a result has the stats and tags that it needs to count. Its formulas may still fail.
    pub(crate) fn takes(&self, result: &RecordedResult) -> bool {
        self.score.applies_to(result)
            && self.filter.admits(result)
            && self.selection.best_by.as_ref().is_none_or(|tag| result.tag(tag).is_some())
            && self.group_by.as_ref().is_none_or(|tag| result.tag(tag).is_some_and(|group| !group.is_empty()))
    }

    /// The score, then the `then` columns.
    pub(crate) fn values(&self, result: &RecordedResult) -> Result<SmallVec<[i128; 2]>, Failure> {
        let scores = [&self.score].into_iter().chain(self.then.iter().map(|column| &column.score));
        scores.map(|score| score.value(result).map(i128::from)).collect()
    }

    fn tally_of(&self, result: &RecordedResult) -> Option<Tally> {
        let values = self.takes(result).then(|| self.values(result))?.ok()?;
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
            any_nonzero: values[0] != 0,
            values,
            achieved_at: result.at,
            results: 1,
            more: None,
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
            results: old.results + new.results,
            any_nonzero: old.any_nonzero || new.any_nonzero,
            newest: if new_is_latest { new.newest } else { old.newest.clone() },
            through: old.through,
            shown: if new_is_shown { new.shown } else { old.shown.clone() },
            more: None,
        }
    }

    /// The standing that a table shows for a player who is not hidden.
    pub fn listed(&self, tally: &Tally) -> Option<Standing> {
        (tally.results >= self.min_results).then(|| tally.standing())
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
