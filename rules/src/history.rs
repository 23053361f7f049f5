//! The part of the log that rules look back on, and which stretches of it are known.
//!
//! More history can only make a rule fire, never stop it. So a caller fetches a [`Gap`] a page at a
//! time, and may stop as soon as none is asked for: a flood is judged from its first page.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::mem::discriminant;
use std::ops::Range;

use compact_str::CompactString;
use rangemap::RangeSet;
use scoregate_model::{Check, Millis, RecordedResult, ResultState, Rule, Seq, Span};

use crate::device::{Sightings, exposure};
use crate::pair::{self, Matches, Played};
use crate::rate::{self, Amounts};

/// A result's place in time. The entry's number orders results of the same millisecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub at: Millis,
    pub seq: Seq,
}

impl Moment {
    const FIRST: Self = Self::start_of(Millis(i64::MIN));
    const LAST: Self = Self::start_of(Millis(i64::MAX));

    pub(crate) const fn start_of(at: Millis) -> Self {
        Self { at, seq: Seq(0) }
    }
}

/// A stretch of time whose results have not been read from the log.
pub type Gap = Range<Moment>;

/// Whether a history that one set of rules filled serves the other. It goes by what each rule looks back on, and
/// not by names, limits, actions, or rules that look back on nothing.
pub fn remember_alike(old: &[Rule], new: &[Rule]) -> bool {
    fn looks_back_on(rule: &Rule) -> Option<impl PartialEq> {
        let (stat, window) = match &rule.check {
            Check::Rate { stat, window, .. } => (stat.as_ref(), window),
            Check::Pair { window, .. } | Check::Device { window, .. } => (None, window),
            _ => return None,
        };
        // A link that is ignored is not remembered at all.
        let ignored =
            if let Check::Device { ignore, link: Some(_), .. } = &rule.check { Some(ignore) } else { None };
        Some((kind(rule), stat, window, &rule.filter, ignored))
    }
    old.iter().filter_map(looks_back_on).eq(new.iter().filter_map(looks_back_on))
}

fn kind(rule: &Rule) -> impl PartialEq {
    (discriminant(&rule.check), rule.link())
}

/// A history knows a rule by its place among those of its kind.
pub(crate) fn place_in_kind(rules: &[Rule], place: usize) -> usize {
    rules[..place].iter().filter(|rule| kind(rule) == kind(&rules[place])).count()
}

/// What one player has done, or what has been done on one device or link.
pub trait History {
    /// The earliest stretch that must be read before `result` can be judged.
    fn gap(&self, rules: &[Rule], result: &RecordedResult) -> Option<Gap>;

    /// Takes in one result, or lets it go if its state no longer counts. Doing so twice changes nothing.
    fn remember(&mut self, rules: &[Rule], seq: Seq, result: &RecordedResult, state: ResultState);

    /// Declares that every result in `stretch` has been remembered.
    fn mark_known(&mut self, stretch: Gap);

    /// Lets go of what results from `at` on will not need, once enough has piled up.
    fn trim(&mut self, rules: &[Rule], at: Millis);

    /// The number of events held.
    fn size(&self) -> usize;
}

/// It is not serialized with a history: only a backtest does that, which reads no gaps.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known {
    pub(crate) stretches: RangeSet<Moment>,
    pub(crate) size_after_trim: usize,
}

impl Known {
    /// The whole gap that first cuts into the window, so that reading it serves later results too.
    pub(crate) fn gap_around(&self, at: Millis, window: Span) -> Option<Gap> {
        let onwards = Moment::start_of(at - window + Span(1))..Moment::LAST;
        self.stretches.gaps(&onwards).next().filter(|gap| gap.start.at < at + window)
    }

    /// Where to cut, if the history has grown by a quarter since it was last cut. A result that is earlier than
    /// `at` by more than a quarter of the window has its past read again.
    pub(crate) fn cut(&mut self, size: usize, at: Millis, longest_window: Option<Span>) -> Option<Moment> {
        const SIZE_WORTH_TRIMMING: usize = 8;
        let window =
            longest_window.filter(|_| size > SIZE_WORTH_TRIMMING.max(self.size_after_trim * 5 / 4))?;
        let cut = Moment::start_of(at - window - Span(window.0 / 4));
        self.stretches.remove(Moment::FIRST..cut);
        Some(cut)
    }
}

/// A player's counted and held results, as each rate rule weighs them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlayerHistory {
    #[serde(skip)]
    known: Known,
    amounts: Vec<Amounts>,
    matches: BTreeMap<usize, Matches>,
}

struct Rate<'a> {
    rule: &'a Rule,
    stat: Option<&'a str>,
    window: Span,
    max: i64,
}

impl Rate<'_> {
    fn amount(&self, result: &RecordedResult) -> Option<i64> {
        rate::amount(self.stat, result).filter(|_| self.rule.filter.admits(result))
    }
}

fn rates(rules: &[Rule]) -> impl Iterator<Item = Rate<'_>> {
    rules.iter().filter_map(|rule| match &rule.check {
        Check::Rate { stat, window, max, link: None } => {
            Some(Rate { rule, stat: stat.as_deref(), window: *window, max: *max })
        }
        _ => None,
    })
}

/// The place and the window of each pair rule that takes notice of a result.
fn pairs<'a>(rules: &'a [Rule], result: &'a RecordedResult) -> impl Iterator<Item = (usize, Span)> + 'a {
    rules.iter().enumerate().filter_map(move |(place, rule)| match rule.check {
        Check::Pair { window, .. } if rule.filter.admits(result) => {
            Played::of(result).map(|_| (place_in_kind(rules, place), window))
        }
        _ => None,
    })
}

impl PlayerHistory {
    /// The matches whose rosters must be at hand to judge `result`, or be kept up with it.
    pub fn matches_needed(&self, rules: &[Rule], result: &RecordedResult) -> Vec<CompactString> {
        let near =
            pairs(rules, result).flat_map(|(place, window)| self.matches_near(place, result.at, window));
        let has_pairs = rules.iter().any(|rule| matches!(rule.check, Check::Pair { .. }));
        let own = has_pairs.then(|| Played::of(result)).flatten();
        near.chain(&own).map(|played| played.game_match.clone()).collect()
    }

    pub(crate) fn matches_near(
        &self,
        place: usize,
        at: Millis,
        window: Span,
    ) -> impl Iterator<Item = &Played> {
        self.matches.get(&place).into_iter().flat_map(move |matches| pair::near(matches, at, window))
    }

    /// An estimate of what it takes beside itself.
    pub fn bytes(&self) -> usize {
        // The known stretches are in a tree, whose smallest node has room for eleven.
        const KNOWN_BYTES: usize = 384;
        let amounts = self.amounts.iter().map(Amounts::bytes);
        KNOWN_BYTES + amounts.chain(self.matches.values().map(|matches| 96 * matches.len())).sum::<usize>()
    }

    /// The history of a player whom the log has never seen.
    pub fn empty() -> Self {
        let mut history = Self::default();
        history.mark_known(Moment::FIRST..Moment::LAST);
        history
    }

    pub(crate) fn trips(&self, rules: &[Rule], index: usize, result: &RecordedResult) -> bool {
        rates(rules).nth(index).is_some_and(|rate| self.exceeds(index, &rate, result))
    }

    fn exceeds(&self, index: usize, rate: &Rate<'_>, result: &RecordedResult) -> bool {
        rate.amount(result).is_some_and(|amount| match self.amounts.get(index) {
            Some(amounts) => amounts.exceeds(result.at, amount, rate.window, rate.max),
            None => amount > rate.max,
        })
    }
}

impl History for PlayerHistory {
    fn gap(&self, rules: &[Rule], result: &RecordedResult) -> Option<Gap> {
        let gaps = rates(rules).enumerate().filter_map(|(index, rate)| {
            rate.amount(result)?;
            self.known.gap_around(result.at, rate.window).filter(|_| !self.exceeds(index, &rate, result))
        });
        let of_pairs =
            pairs(rules, result).filter_map(|(_, window)| self.known.gap_around(result.at, window));
        gaps.chain(of_pairs).min_by_key(|gap| gap.start)
    }

    fn remember(&mut self, rules: &[Rule], seq: Seq, result: &RecordedResult, state: ResultState) {
        let (moment, counts) = (Moment { at: result.at, seq }, state.is_in_play());
        for (place, _) in pairs(rules, result) {
            let matches = self.matches.entry(place).or_default();
            match Played::of(result).filter(|_| counts) {
                Some(played) => matches.insert(moment, played),
                None => matches.remove(&moment),
            };
        }
        if self.amounts.is_empty() {
            self.amounts = vec![Amounts::default(); rates(rules).count()];
        }
        for (rate, amounts) in rates(rules).zip(&mut self.amounts) {
            amounts.set(moment, rate.amount(result), counts);
        }
    }

    fn mark_known(&mut self, stretch: Gap) {
        self.known.stretches.insert(stretch);
    }

    fn trim(&mut self, rules: &[Rule], at: Millis) {
        let windows = rules.iter().filter_map(|rule| match rule.check {
            Check::Rate { window, .. } | Check::Pair { window, .. } => Some(window),
            _ => None,
        });
        if let Some(cut) = self.known.cut(self.size(), at, windows.max()) {
            self.matches.values_mut().for_each(|matches| *matches = matches.split_off(&cut));
            self.amounts.iter_mut().for_each(|amounts| amounts.forget_before(cut));
            self.known.size_after_trim = self.size();
        }
    }

    fn size(&self) -> usize {
        self.amounts.iter().map(Amounts::len).chain(self.matches.values().map(Matches::len)).sum()
    }
}

/// A device's unrejected results. Only a device with more players than some rule allows needs one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceHistory {
    #[serde(skip)]
    known: Known,
    sightings: Vec<Sightings>,
}

fn devices(rules: &[Rule]) -> impl Iterator<Item = &Rule> {
    rules.iter().filter(|rule| matches!(rule.check, Check::Device { link: None, .. }))
}

impl DeviceHistory {
    pub fn is_needed(rules: &[Rule], result: &RecordedResult) -> bool {
        rules.iter().any(|rule| exposure(rule, result).is_some())
    }

    pub(crate) fn trips(&self, index: usize, rule: &Rule, result: &RecordedResult) -> bool {
        exposure(rule, result).zip(self.sightings.get(index)).is_some_and(
            |((window, seat, players), sightings)| {
                sightings.ahead(seat, result.at, window).nth(players as usize - 1).is_some()
            },
        )
    }
}

impl History for DeviceHistory {
    fn gap(&self, rules: &[Rule], result: &RecordedResult) -> Option<Gap> {
        let gaps = devices(rules).enumerate().filter_map(|(index, rule)| {
            let (window, ..) = exposure(rule, result)?;
            self.known.gap_around(result.at, window).filter(|_| !self.trips(index, rule, result))
        });
        gaps.min_by_key(|gap| gap.start)
    }

    fn remember(&mut self, rules: &[Rule], seq: Seq, result: &RecordedResult, state: ResultState) {
        let Some(seat) = result.seat else { return };
        self.sightings.resize_with(devices(rules).count(), Sightings::default);
        for (rule, sightings) in devices(rules).zip(&mut self.sightings) {
            if rule.filter.admits(result) {
                sightings.set(seat, Moment { at: result.at, seq }, state != ResultState::Rejected);
            }
        }
    }

    fn mark_known(&mut self, stretch: Gap) {
        self.known.stretches.insert(stretch);
    }

    fn trim(&mut self, rules: &[Rule], at: Millis) {
        let windows = rules.iter().filter_map(|rule| match rule.check {
            Check::Device { window, .. } => Some(window),
            _ => None,
        });
        if let Some(cut) = self.known.cut(self.size(), at, windows.max()) {
            self.sightings.iter_mut().for_each(|sightings| sightings.forget_before(cut.at));
            self.known.size_after_trim = self.size();
        }
    }

    fn size(&self) -> usize {
        self.sightings.iter().map(Sightings::len).sum()
    }
}

#[test]
fn a_history_outlasts_every_edit_but_of_what_is_looked_back_on() {
    let rules = |rules: &str| {
        let definition = format!(r#"{{ "stats": ["points"], "boards": {{}}, "rules": {{ {rules} }} }}"#);
        scoregate_model::Catalog::of(&serde_json::from_str(&definition).unwrap()).unwrap().rules
    };
    let old = r#""fast": { "kind": "rate", "window": "1m", "max": 5 }"#;
    for (from, to, is_alike) in [
        ("5", r#"9, "action": "flag""#, true),
        ("fast", "renamed", true),
        (r#""fast""#, r#""cap": { "kind": "cap", "stat": "points", "max": 1 }, "fast""#, true),
        ("1m", "2m", false),
        ("5", r#"5, "stat": "points""#, false),
        ("5", r#"5, "where": { "map": ["hill"] }"#, false),
        ("rate", "pair", false),
        ("5", r#"5, "link": "ip""#, false),
    ] {
        assert_eq!(remember_alike(&rules(old), &rules(&old.replace(from, to))), is_alike, "{to}");
    }
}
