//! What has been played on one link, for the `rate` and `device` rules that go by its kind.
//!
//! A link has no seats, since a million players may share it. Its players are in the order in which the game met them.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use scoregate_model::{Check, LinkHash, Millis, RecordedResult, ResultState, Rule, Seq, Span};

use crate::device::Sightings;
use crate::history::Known;
use crate::rate::{self, Amounts};
use crate::{Gap, History, Moment};

pub type LinkHistories = HashMap<LinkHash, LinkHistory>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkHistory {
    link: LinkHash,
    #[serde(skip)]
    known: Known,
    /// For each rule that goes by a link, which uses one of the two. Sightings are in slots as long as its window,
    /// so that the crowds of other times are never stepped over.
    kept: Vec<(Amounts, BTreeMap<i64, Sightings>)>,
}

fn by_link(rules: &[Rule]) -> impl Iterator<Item = &Rule> {
    rules.iter().filter(|rule| rule.link().is_some())
}

fn window(rule: &Rule) -> Option<Span> {
    match rule.check {
        Check::Rate { window, .. } | Check::Device { window, .. } => Some(window),
        _ => None,
    }
}

/// Those of a result's links that some rule goes by.
pub fn links_watched<'a>(
    rules: &'a [Rule],
    result: &'a RecordedResult,
) -> impl Iterator<Item = LinkHash> + 'a {
    rules.iter().filter_map(|rule| result.link(rule.link()?))
}

impl LinkHistory {
    pub fn new(link: LinkHash) -> Self {
        Self { link, known: Known::default(), kept: Vec::new() }
    }

    fn watches(&self, rule: &Rule, result: &RecordedResult) -> bool {
        let is_ignored = matches!(&rule.check, Check::Device { ignore, .. } if !ignore.is_empty() && ignore.contains(&self.link.to_string()));
        !is_ignored
            && rule.filter.admits(result)
            && rule.link().and_then(|kind| result.link(kind)) == Some(self.link)
    }

    pub(crate) fn trips(&self, rules: &[Rule], rule: &Rule, result: &RecordedResult) -> bool {
        let (index, none) = (by_link(rules).position(|other| std::ptr::eq(other, rule)), Default::default());
        let (amounts, sightings) = index.and_then(|index| self.kept.get(index)).unwrap_or(&none);
        match &rule.check {
            Check::Rate { stat, window, max, .. } => rate::amount(stat.as_deref(), result)
                .is_some_and(|amount| amounts.exceeds(result.at, amount, *window, *max)),
            Check::Device { window, max_players, .. } => {
                let (slot, mut seen) = (result.at.0.div_euclid(window.0), BTreeSet::new());
                let slots = [slot, slot - 1, slot + 1].into_iter().filter_map(|slot| sightings.get(&slot));
                let mut ahead = slots
                    .flat_map(|slot| slot.ahead(result.player.0, result.at, *window))
                    .filter(|&player| seen.insert(player));
                self.watches(rule, result) && ahead.nth(*max_players as usize - 1).is_some()
            }
            _ => false,
        }
    }
}

impl History for LinkHistory {
    fn gap(&self, rules: &[Rule], result: &RecordedResult) -> Option<Gap> {
        let gaps = by_link(rules).filter(|rule| self.watches(rule, result)).filter_map(|rule| {
            self.known.gap_around(result.at, window(rule)?).filter(|_| !self.trips(rules, rule, result))
        });
        gaps.min_by_key(|gap| gap.start)
    }

    fn remember(&mut self, rules: &[Rule], seq: Seq, result: &RecordedResult, state: ResultState) {
        self.kept.resize_with(by_link(rules).count(), Default::default);
        for (index, rule) in by_link(rules).enumerate() {
            let (is_watched, moment) = (self.watches(rule, result), Moment { at: result.at, seq });
            let (amounts, sightings) = &mut self.kept[index];
            match &rule.check {
                _ if !is_watched => {}
                Check::Rate { stat, .. } => {
                    amounts.set(moment, rate::amount(stat.as_deref(), result), state.is_in_play())
                }
                Check::Device { window, .. } => {
                    sightings.entry(result.at.0.div_euclid(window.0)).or_default().set(
                        result.player.0,
                        moment,
                        state != ResultState::Rejected,
                    );
                }
                _ => {}
            }
        }
    }

    fn mark_known(&mut self, stretch: Gap) {
        self.known.stretches.insert(stretch);
    }

    fn trim(&mut self, rules: &[Rule], at: Millis) {
        if let Some(cut) = self.known.cut(self.size(), at, by_link(rules).filter_map(window).max()) {
            for (amounts, sightings) in &mut self.kept {
                amounts.forget_before(cut);
                sightings.retain(|_, slot| {
                    slot.forget_before(cut.at);
                    slot.len() > 0
                });
            }
            self.known.size_after_trim = self.size();
        }
    }

    fn size(&self) -> usize {
        self.kept
            .iter()
            .map(|(amounts, sightings)| amounts.len() + sightings.values().map(Sightings::len).sum::<usize>())
            .sum()
    }
}
