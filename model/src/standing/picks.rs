//! `attempts`, `best_by` and `best_of`. A tally keeps the results that count or yet could, so that the order in which
//! they come makes no difference.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{More, Tally};
use crate::{Millis, Operator, Ranking, RecordedResult, ResultId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pick {
    id: ResultId,
    /// Its own period's start, where a window has several that each allow their attempts.
    period: Option<Millis>,
    /// Of the tag that `best_by` names.
    value: Option<CompactString>,
    alone: Tally,
}

impl Pick {
    fn played(&self) -> (Millis, &ResultId) {
        (self.alone.achieved_at, &self.id)
    }
}

impl Ranking {
    pub(super) fn pick(&self, result: &RecordedResult) -> Option<Pick> {
        let schedule =
            self.schedule.as_ref().filter(|own| own.window() > 1 && self.selection.attempts.is_some());
        Some(Pick {
            alone: self.tally_of(result)?,
            id: result.text.as_ref()?.id.clone(),
            period: schedule.and_then(|own| Some(own.windows_of(result.at).first()?.start)),
            value: self.selection.best_by.as_ref().and_then(|tag| result.tag(tag)).map(Into::into),
        })
    }

    /// `new` is not empty.
    pub(super) fn with_picks(&self, old: Option<&Tally>, new: Vec<Pick>) -> Tally {
        let results = old.map_or(0, Tally::results) + new.len() as u64;
        let before = match old.and_then(|old| old.more.as_deref()) {
            Some(More::Picks(picks)) => &picks[..],
            _ => &[],
        };
        let allowed = self.attempted(before.iter().chain(&new).collect());
        let counted = self.best(allowed.clone());
        let sum = counted[1..]
            .iter()
            .fold(counted[0].alone.clone(), |sum, pick| self.merge(&sum, pick.alone.clone()));
        // An earlier result that arrives later can take an attempt, and so bring back one that was not among the best.
        let (results, kept) = if self.selection.attempts.is_some() {
            (allowed.len() as u64, allowed)
        } else {
            (results, counted)
        };
        Tally { results, more: Some(Box::new(More::Picks(kept.into_iter().cloned().collect()))), ..sum }
    }

    fn attempted<'a>(&self, mut picks: Vec<&'a Pick>) -> Vec<&'a Pick> {
        let Some(attempts) = self.selection.attempts else { return picks };
        picks.sort_by(|a, b| a.played().cmp(&b.played()));
        picks
            .chunk_by(|a, b| a.period == b.period)
            .flat_map(|period| period.iter().take(attempts))
            .copied()
            .collect()
    }

    fn best<'a>(&self, mut picks: Vec<&'a Pick>) -> Vec<&'a Pick> {
        picks.sort_by(|a, b| self.by_merit(a, b));
        let mut values = BTreeSet::new();
        picks.retain(|&pick| pick.value.as_ref().is_none_or(|value| values.insert(value)));
        picks.truncate(self.selection.best_of.unwrap_or(usize::MAX));
        picks
    }

    fn by_merit(&self, a: &Pick, b: &Pick) -> Ordering {
        self.compare_values(&a.alone.values, &b.alone.values).then_with(|| a.played().cmp(&b.played()))
    }

    /// Those of a player's counted results in one table that are within their attempts.
    pub fn attempts<'a>(&self, results: impl Iterator<Item = &'a RecordedResult>) -> BTreeSet<ResultId> {
        let picks: Vec<_> = results.filter_map(|result| self.pick(result)).collect();
        self.attempted(picks.iter().collect()).into_iter().map(|pick| pick.id.clone()).collect()
    }

    /// Those of a player's counted results in one table that make up their score, each with what it gives.
    pub fn shares<'a>(&self, results: impl Iterator<Item = &'a RecordedResult>) -> BTreeMap<ResultId, i64> {
        let picks: Vec<_> = results.filter_map(|result| self.pick(result)).collect();
        let mut counted = self.best(self.attempted(picks.iter().collect()));
        if self.operator == Operator::Latest {
            counted.sort_by(|a, b| b.alone.newest.cmp(&a.alone.newest));
        }
        if matches!(self.operator, Operator::Best | Operator::Latest) {
            counted.truncate(1);
        }
        counted.into_iter().map(|pick| (pick.id.clone(), pick.alone.standing().score)).collect()
    }
}
