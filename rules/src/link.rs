//! What has been played on one link, for the `rate` and `device` rules that go by its kind.
//!
//! A link has no seats, since a million players may share it. Its players are in the order in which the game met them.

use foldhash::HashMap;
use scoregate_model::{Check, LinkHash, Millis, RecordedResult, ResultState, Rule, Seq, Span};

use crate::device::Sightings;
use crate::history::Known;
use crate::rate::{self, Amounts};
use crate::{Gap, History, Moment};

pub type LinkHistories = HashMap<LinkHash, LinkHistory>;

#[derive(Clone, Debug)]
pub struct LinkHistory {
    link: LinkHash,
    known: Known,
    /// For each rule that goes by a link. It uses one of the two.
    kept: Vec<(Amounts, Sightings)>,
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
        rule.filter.admits(result) && rule.link().and_then(|kind| result.link(kind)) == Some(self.link)
    }

    pub(crate) fn trips(&self, rules: &[Rule], rule: &Rule, result: &RecordedResult) -> bool {
        let (index, none) = (by_link(rules).position(|other| std::ptr::eq(other, rule)), Default::default());
        let (amounts, sightings) = index.and_then(|index| self.kept.get(index)).unwrap_or(&none);
        match &rule.check {
            Check::Rate { stat, window, max, .. } => rate::amount(stat.as_deref(), result)
                .is_some_and(|amount| amounts.exceeds(result.at, amount, *window, *max)),
            Check::Device { window, max_players, ignore, .. } => {
                !ignore.contains(&self.link.to_string())
                    && sightings.crowd_ahead(result.player.0, result.at, *window, *max_players)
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
                _ => sightings.set(result.player.0, moment, state != ResultState::Rejected),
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
                sightings.forget_before(cut.at);
            }
            self.known.size_after_trim = self.size();
        }
    }

    fn size(&self) -> usize {
        self.kept.iter().map(|(amounts, sightings)| amounts.len() + sightings.len()).sum()
    }
}
