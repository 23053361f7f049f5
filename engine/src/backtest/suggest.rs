//! The detectors that the log has fields for, and caps and rates that lie well clear of its best real players.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_model::{
    Behaviour, Catalog, InvalidField, Millis, Operator, Order, PlayerNumber, Record, ResultState, Seq, Span,
    percentile,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Backtester, ENTRIES_A_PAGE, TOP};
use crate::base::Result;

/// Only the latest are read, since their values are held in memory.
const ENTRIES_MAX: i64 = 10_000_000;
/// A value that is this many times the one below it is no longer of the real players' tail.
const BREAK: f64 = 10.0;
/// Records go on being broken, and a limit must spare those who will break them.
const HEADROOM: f64 = 4.0;
const WINDOWS: [Span; 2] = [Span(60_000), Span(3_600_000)];

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestions {
    pub percentile: f64,
    /// Counted results, and their players.
    pub results: u64,
    pub players: u64,
    /// On whom at least one of the rules would fire.
    pub players_touched: u64,
    pub rules: Vec<Suggestion>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    pub name: String,
    /// As the configuration takes it. A cap or a rate holds and never rejects, in case a champion does reach it.
    pub rule: Value,
    /// The game has a rule of this name already.
    pub name_is_taken: bool,
    /// On whom a cap or a rate would fire. A backtest tells that of a detector.
    pub players: u64,
    /// How many of them are in each board's top 100.
    pub top_100: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Activity {
    times: Vec<Millis>,
    stats: BTreeMap<CompactString, Record>,
}

/// The most of these sorted times that any span shorter than `window` holds.
fn busiest(times: &[Millis], window: Span) -> i64 {
    let counts = times
        .iter()
        .enumerate()
        .map(|(last, &end)| last + 1 - times.partition_point(|&at| at <= end - window));
    counts.max().unwrap_or(0) as i64
}

/// Climbs from the percentile for as long as the values follow on from each other, and adds headroom.
fn clear_of(values: &mut [i64], percent: f64) -> i64 {
    let mut top = percentile(values, percent);
    for &value in values.iter().filter(move |&&value| value > top).sorted() {
        if value as f64 <= BREAK * top.max(1) as f64 {
            top = value;
        }
    }
    (top as f64 + (HEADROOM - 1.0) * (top as f64).abs()) as i64
}

/// The same from the other end, where positive values are measured by their ratios.
fn clear_below(values: &mut [i64], percent: f64) -> i64 {
    let mut least = percentile(values, 100.0 - percent);
    if least <= 0 {
        return clear_of(&mut values.iter().map(|value| value.saturating_neg()).collect_vec(), percent)
            .saturating_neg();
    }
    for &value in values.iter().filter(move |&&value| value < least).sorted().rev() {
        if value as f64 * BREAK >= least as f64 {
            least = value;
        }
    }
    (least as f64 / HEADROOM.sqrt()) as i64
}

fn detectors(catalog: &Catalog) -> Vec<Behaviour> {
    let ranked =
        catalog.boards.values().map(|board| &board.ranking).filter(|ranking| ranking.order == Order::Desc);
    let paced = ranked
        .filter(|ranking| matches!(ranking.operator, Operator::Best | Operator::Sum))
        .flat_map(|ranking| ranking.score.stats().iter().cloned());
    let paces = paced.sorted().dedup().map(|stat| Behaviour::Pace { stat });
    paces
        .chain([
            Behaviour::Rhythm,
            Behaviour::Sleepless,
            Behaviour::Farm,
            Behaviour::Lockstep,
            Behaviour::Collusion,
        ])
        .collect()
}

impl Backtester {
    /// The search for a cap starts at the percentile of results, and for a rate at that of players' busiest spans.
    pub async fn suggest(&self, percent: f64) -> Result<Suggestions> {
        if !(50.0..=100.0).contains(&percent) {
            return Err(InvalidField::new("percentile", "must be from 50 to 100").into());
        }
        let _turn = self.heavy_work.lock().await;
        let (head, catalog) = (self.projections.learn_head().await?.position.seq, self.projections.catalog());
        let (mut players, mut values) =
            (HashMap::<PlayerNumber, Activity>::default(), BTreeMap::<_, Vec<_>>::new());
        let mut detectors = detectors(&catalog).into_iter().map(|behaviour| (behaviour, false)).collect_vec();
        for after in ((head.0 - ENTRIES_MAX).max(0)..head.0).step_by(ENTRIES_A_PAGE as usize) {
            let page = self.log.read().await?.results_after(Seq(after), ENTRIES_A_PAGE).await?;
            for stored in page
                .into_iter()
                .filter(|stored| stored.state == ResultState::Counted && stored.result.text.is_some())
            {
                detectors
                    .iter_mut()
                    .for_each(|(behaviour, has_fields)| *has_fields |= behaviour.can_judge(&stored.result));
                let activity = players.entry(stored.result.player).or_default();
                activity.times.push(stored.result.at);
                for (stat, value) in stored.result.stats {
                    activity
                        .stats
                        .entry(stat.clone())
                        .and_modify(|record| record.include(value))
                        .or_insert(Record::of(value));
                    values.entry(stat).or_default().push(value);
                }
            }
        }
        players.values_mut().for_each(|activity| activity.times.sort_unstable());

        let mut found: Vec<(String, Value, HashSet<PlayerNumber>)> = Vec::new();
        let those = |test: &dyn Fn(&Activity) -> bool| {
            players.iter().filter(|(_, activity)| test(activity)).map(|(&player, _)| player).collect()
        };
        for (stat, values) in
            values.iter_mut().filter(|(stat, _)| catalog.definition.stats.contains(stat.as_str()))
        {
            let orders: BTreeSet<_> = catalog
                .boards
                .values()
                .filter(|board| board.ranking.score.stats().iter().any(|own| own == stat))
                .map(|board| board.ranking.order == Order::Asc)
                .collect();
            if orders.contains(&true) {
                let min = clear_below(values, percent);
                let touched =
                    those(&|activity| activity.stats.get(stat).is_some_and(|record| record.min < min));
                found.push((
                    format!("low-{stat}"),
                    json!({ "kind": "cap", "stat": stat, "min": min, "action": "hold" }),
                    touched,
                ));
            }
            if orders.is_empty() || orders.contains(&false) {
                let max = clear_of(values, percent);
                let touched =
                    those(&|activity| activity.stats.get(stat).is_some_and(|record| record.max > max));
                found.push((
                    format!("high-{stat}"),
                    json!({ "kind": "cap", "stat": stat, "max": max, "action": "hold" }),
                    touched,
                ));
            }
        }
        for window in WINDOWS.into_iter().filter(|_| !players.is_empty()) {
            let max = clear_of(
                &mut players.values().map(|activity| busiest(&activity.times, window)).collect_vec(),
                percent,
            );
            let touched = those(&|activity| busiest(&activity.times, window) > max);
            found.push((
                format!("busy-{window}"),
                json!({ "kind": "rate", "window": window, "max": max, "action": "hold" }),
                touched,
            ));
        }

        for (behaviour, _) in detectors.into_iter().filter(|(_, has_fields)| *has_fields) {
            let (name, rule) = match &behaviour {
                Behaviour::Pace { stat } => (format!("pace-{stat}"), json!({ "kind": "pace", "stat": stat })),
                other => (other.kind().into(), json!({ "kind": other.kind() })),
            };
            found.push((name, rule, HashSet::default()));
        }

        let mut tops = Vec::new();
        for board in catalog.boards.values() {
            tops.push((&board.name, self.true_top(board, TOP).await?));
        }
        let players_touched = found.iter().flat_map(|found| &found.2).collect::<HashSet<_>>().len() as u64;
        let rules = found.into_iter().map(|(name, rule, touched)| {
            let in_tops = tops.iter().map(|(board, top)| {
                (board.to_string(), top.iter().filter(|row| touched.contains(&row.number)).count() as u64)
            });
            let name_is_taken = catalog.rules.iter().any(|rule| rule.name == name);
            Suggestion {
                name,
                rule,
                name_is_taken,
                players: touched.len() as u64,
                top_100: in_tops.collect(),
            }
        });
        let results = players.values().map(|activity| activity.times.len() as u64).sum();
        Ok(Suggestions {
            percentile: percent,
            results,
            players: players.len() as u64,
            players_touched,
            rules: rules.collect(),
        })
    }
}

#[test]
fn a_limit_clears_a_long_tail_and_not_an_absurd_value() {
    let tail = || (1..=1_000).chain([3_000, 20_000]);
    assert_eq!(clear_of(&mut tail().chain([999_999_999]).collect_vec(), 99.0), 80_000);
    assert_eq!(
        clear_below(&mut tail().map(|lap| lap + 40_000).chain([1, 30_000]).collect_vec(), 99.0),
        15_000
    );
    assert_eq!(clear_below(&mut [-10, 0, 5], 99.0), -40);
}
