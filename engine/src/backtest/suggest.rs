//! Caps and rates at a percentile of the log.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_model::{
    InvalidField, Millis, Order, PlayerNumber, Record, ResultState, Seq, Span, percentile,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Backtester, ENTRIES_A_PAGE, TOP};
use crate::base::Result;

/// Only the latest are read, since their values are held in memory.
const ENTRIES_MAX: i64 = 10_000_000;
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
    /// As the configuration takes it. It holds and never rejects: the top percentile is the champions.
    pub rule: Value,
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

impl Backtester {
    /// A cap is at the percentile of results, and a rate at that of players' busiest spans.
    pub async fn suggest(&self, percent: f64) -> Result<Suggestions> {
        if !(50.0..=100.0).contains(&percent) {
            return Err(InvalidField::new("percentile", "must be from 50 to 100").into());
        }
        let _turn = self.heavy_work.lock().await;
        let (head, catalog) = (self.projections.learn_head().await?.position.seq, self.projections.catalog());
        let (mut players, mut values) =
            (HashMap::<PlayerNumber, Activity>::default(), BTreeMap::<_, Vec<_>>::new());
        for after in ((head.0 - ENTRIES_MAX).max(0)..head.0).step_by(ENTRIES_A_PAGE as usize) {
            let page = self.log.read().await?.results_after(Seq(after), ENTRIES_A_PAGE).await?;
            for stored in page
                .into_iter()
                .filter(|stored| stored.state == ResultState::Counted && stored.result.text.is_some())
            {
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
                .filter(|board| board.ranking.stat == *stat)
                .map(|board| board.ranking.order == Order::Asc)
                .collect();
            if orders.contains(&true) {
                let min = percentile(values, 100.0 - percent);
                let touched =
                    those(&|activity| activity.stats.get(stat).is_some_and(|record| record.min < min));
                found.push((
                    format!("low-{stat}"),
                    json!({ "kind": "cap", "stat": stat, "min": min, "action": "hold" }),
                    touched,
                ));
            }
            if orders.is_empty() || orders.contains(&false) {
                let max = percentile(values, percent);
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
            let max = percentile(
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

        let mut tops = Vec::new();
        for board in catalog.boards.values() {
            tops.push((&board.name, self.true_top(board, TOP).await?));
        }
        let players_touched = found.iter().flat_map(|found| &found.2).collect::<HashSet<_>>().len() as u64;
        let rules = found.into_iter().map(|(name, rule, touched)| {
            let in_tops = tops.iter().map(|(board, top)| {
                (board.to_string(), top.iter().filter(|row| touched.contains(&row.number)).count() as u64)
            });
            Suggestion { name, rule, players: touched.len() as u64, top_100: in_tops.collect() }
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
