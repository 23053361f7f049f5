//! Random games. Values are few and close together, so that ties and rules come up all the time.

use std::ops::Range;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use crate::rig::{time, with};

pub(super) const PLAYERS: [&str; 7] = ["m", "z", "a", "ab", "B", "é", "10"];
pub(super) const POINTS_MAX: i64 = 3;
pub(super) const RATE: (usize, i64) = (2, 8);
pub(super) const DEVICE: (usize, i64) = (2, 15);
pub(super) const REGIONS: [&str; 2] = ["eu", "a|b"];
const RESULTS: usize = 50;

#[derive(Clone, Debug)]
pub(super) struct Sent {
    pub(super) id: usize,
    pub(super) player: usize,
    pub(super) at: i64,
    pub(super) points: Option<i64>,
    pub(super) level: Option<i64>,
    pub(super) coins: i64,
    pub(super) version: Option<i64>,
    pub(super) device: Option<u8>,
    pub(super) region: Option<&'static str>,
}

impl Sent {
    pub(super) fn json(&self) -> Value {
        let stats = [("points", self.points), ("level", self.level), ("coins", Some(self.coins))];
        let stats: Map<_, _> =
            stats.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        json!({
            "id": self.id, "player": PLAYERS[self.player], "at": time(self.at), "stats": stats,
            "version": self.version, "device": self.device, "tags": self.region.map(|region| json!({ "region": region })),
        })
    }
}

/// A board is named after its operator.
#[derive(Clone, Debug)]
pub(super) struct BoardPlan {
    pub(super) operator: &'static str,
    pub(super) order: &'static str,
    pub(super) ties: &'static str,
    /// The order and operator of a column of `level`.
    pub(super) then: Option<(&'static str, &'static str)>,
    pub(super) ranks: &'static str,
    pub(super) min_results: usize,
    pub(super) is_segmented: bool,
    /// Whether it takes only results of the first region.
    pub(super) is_filtered: bool,
    calendar: Calendar,
    keep: &'static str,
    live: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Calendar {
    AllTime,
    Hourly,
    Seasons,
}

/// One table of a board: the seconds of its period, and its segment.
pub(super) struct TablePlan {
    pub(super) period: Option<Range<i64>>,
    pub(super) region: Option<&'static str>,
}

impl TablePlan {
    pub(super) fn query(&self) -> String {
        let period = self.period.as_ref().map_or("current".into(), |period| time(period.start));
        format!(
            "period={period}{}",
            self.region
                .map(|region| format!("&tags.region={}", region.replace('|', "%7C")))
                .unwrap_or_default()
        )
    }
}

impl BoardPlan {
    pub(super) fn adds_up(&self) -> bool {
        ["sum", "balance"].contains(&self.operator)
    }

    pub(super) fn tables(&self) -> Vec<TablePlan> {
        let periods = match self.calendar {
            Calendar::AllTime => vec![None],
            Calendar::Hourly => vec![Some(-3580..20), Some(20..3620)],
            Calendar::Seasons => vec![Some(0..15), Some(20..40)],
        };
        let regions =
            || [None].into_iter().chain(REGIONS.map(Some).into_iter().filter(|_| self.is_segmented));
        periods
            .iter()
            .flat_map(|period| regions().map(|region| TablePlan { period: period.clone(), region }))
            .collect()
    }

    fn settings(&self) -> Value {
        let season = |name, start, end| json!({ "name": name, "start": time(start), "end": time(end) });
        let period = match self.calendar {
            Calendar::AllTime => None,
            Calendar::Hourly => {
                Some(json!({ "every": "1 hour", "start": "2026-01-01T09:00:20", "zone": "Asia/Seoul" }))
            }
            Calendar::Seasons => {
                Some(json!({ "seasons": [season("first", 0, 15), season("second", 20, 40)] }))
            }
        };
        let layouts = match self.live {
            "sql" => json!({ "sql": { "ranker": "ledger" } }),
            "hot" => json!({ "hot": { "hot": 2 } }),
            _ => {
                json!({ "hashed": { "sharding": "hash", "shards": 3 }, "ranged": { "sharding": "range", "bounds": [0, 2] } })
            }
        };
        let mut more = json!({ "ranks": self.ranks, "min_results": self.min_results });
        for (applies, settings) in [
            (period.is_some(), json!({ "period": period, "settle": "manual", "keep": self.keep })),
            (self.is_segmented, json!({ "segment_by": ["region"] })),
            (self.is_filtered, json!({ "where": { "region": [REGIONS[0]] } })),
            (
                self.ranks != "dense" || layouts.get("hashed").is_none(),
                json!({ "initial_layout": self.live, "layouts": layouts }),
            ),
        ] {
            if applies {
                more = with(more, settings);
            }
        }
        let then = self.then.map(|(order, operator)| json!({ "stat": "level", "order": order, "operator": self.adds_up().then_some(operator) }));
        let stat = if self.operator == "balance" { "coins" } else { "points" };
        with(
            more,
            json!({ "stat": stat, "operator": self.operator, "order": self.order, "ties": self.ties, "then": then.as_slice() }),
        )
    }
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Results picked with replacement, so in any order and some of them again.
    Send(Vec<usize>),
    /// A result's content under a new id, in place of the one that was recorded so many before the last.
    Correct(usize, usize),
    Ban(usize, bool),
    Void(usize),
    Restore(usize),
    Decide(usize, &'static str),
    /// A decision that is undone at once.
    Regret(Box<Step>),
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) boards: Vec<BoardPlan>,
    pub(super) results: Vec<Sent>,
    pub(super) steps: Vec<Step>,
}

impl Plan {
    pub(super) fn definition(&self) -> Value {
        let boards: Map<_, _> =
            self.boards.iter().map(|board| (board.operator.into(), board.settings())).collect();
        json!({
            "stats": ["points", "level", "coins"],
            "boards": boards,
            "rules": {
                "cap": { "kind": "cap", "stat": "points", "max": POINTS_MAX },
                "rate": { "kind": "rate", "max": RATE.0, "window": format!("{}s", RATE.1) },
                "device": { "kind": "device", "max_players": DEVICE.0, "window": format!("{}s", DEVICE.1) },
            },
        })
    }
}

fn board(operator: &'static str) -> impl Strategy<Value = BoardPlan> {
    let order = || select(&["desc", "asc"][..]);
    let then = weighted(0.5, (order(), select(&["sum", "best", "latest"][..])));
    (
        order(),
        select(&["earliest", "latest", "player"][..]),
        then,
        select(&["default", "hashed", "ranged", "sql", "hot"][..]),
        (select(&["unique", "shared", "shared", "dense"][..]), 1..3usize, select(&["0s", "7d"][..])),
        (
            select(&[Calendar::AllTime, Calendar::Hourly, Calendar::Seasons][..]),
            prop::bool::weighted(0.4),
            prop::bool::weighted(0.15),
        ),
    )
        .prop_map(move |(order, ties, then, live, (ranks, min_results, keep), division)| {
            // The model knows overdrafts of one purse only.
            let (calendar, is_segmented, is_filtered) =
                if operator == "balance" { (Calendar::AllTime, false, false) } else { division };
            BoardPlan {
                operator,
                order,
                ties,
                then,
                ranks,
                min_results,
                is_segmented,
                is_filtered,
                calendar,
                keep,
                live,
            }
        })
}

fn sent(id: usize) -> impl Strategy<Value = Sent> {
    let stats = (weighted(0.9, -2..=POINTS_MAX + 1), weighted(0.7, 0..3i64), -2..4i64);
    (
        0..PLAYERS.len(),
        0..40i64,
        stats,
        weighted(0.2, -1..2i64),
        weighted(0.3, 1..3u8),
        weighted(0.8, select(&REGIONS[..])),
    )
        .prop_map(move |(player, at, (points, level, coins), version, device, region)| Sent {
            region,
            id,
            player,
            at,
            points,
            level,
            coins,
            version,
            device,
        })
}

pub(super) fn plan() -> impl Strategy<Value = Plan> {
    let step = prop_oneof![
        5 => vec(0..RESULTS, 1..8).prop_map(Step::Send),
        1 => (0..PLAYERS.len(), prop::bool::weighted(0.3)).prop_map(|(player, banned)| Step::Ban(player, banned)),
        3 => (0..RESULTS, 0..20usize).prop_map(|(pick, back)| Step::Correct(pick, back)),
        2 => (0..RESULTS / 4).prop_map(Step::Void),
        2 => (0..RESULTS / 4).prop_map(Step::Restore),
        3 => (0..PLAYERS.len(), select(&["approve", "approve", "approve", "void", "void", "ban"][..]))
            .prop_map(|(player, decision)| Step::Decide(player, decision)),
    ];
    let step = (step, prop::bool::weighted(0.25))
        .prop_map(|(step, regret)| if regret { Step::Regret(Box::new(step)) } else { step });
    let boards = Vec::from(["sum", "best", "latest", "balance"].map(board));
    (boards, (0..RESULTS).map(sent).collect::<Vec<_>>(), vec(step, 25..90))
        .prop_map(|(boards, results, steps)| Plan { boards, results, steps })
}
