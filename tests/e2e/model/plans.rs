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
pub(super) const CLANS: [&str; 3] = ["m", "eu", "c|%"];
pub(super) const TRACKS: [&str; 3] = ["x", "y", ""];
/// It divides by zero at level 2.
const FORMULA: &str = "stats.points * 2 + 2 / (stats.level - 2)";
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
    pub(super) clan: Option<&'static str>,
    pub(super) track: Option<&'static str>,
}

impl Sent {
    pub(super) fn json(&self) -> Value {
        let stats = [("points", self.points), ("level", self.level), ("coins", Some(self.coins))];
        let stats: Map<_, _> =
            stats.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        let tags = [("region", self.region), ("clan", self.clan), ("track", self.track)];
        let tags: Map<_, _> =
            tags.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        json!({
            "id": self.id, "player": PLAYERS[self.player], "at": time(self.at), "stats": stats,
            "version": self.version, "device": self.device, "tags": tags,
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct BoardPlan {
    pub(super) name: &'static str,
    pub(super) meaning: Meaning,
    pub(super) entries: Entries,
    /// It is defined halfway, and so filled from the log, as every ranking is.
    pub(super) is_late: bool,
    has_next: bool,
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

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Meaning {
    pub(super) has_formula: bool,
    pub(super) best_of: Option<usize>,
    /// By track.
    pub(super) is_best_by: bool,
    pub(super) attempts: Option<usize>,
    pub(super) has_tiers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Entries {
    Players,
    Clans,
    /// Of two players each, and by track or not.
    Buckets(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Calendar {
    AllTime,
    Hourly,
    LastTwoHours,
    Seasons,
}

/// One table of a board: the seconds of its period, and its segment.
#[derive(Clone)]
pub(super) struct TablePlan {
    pub(super) period: Option<Range<i64>>,
    /// The periods that it counts.
    pub(super) counts: Vec<Range<i64>>,
    /// Its players.
    pub(super) bucket: Option<Vec<usize>>,
    pub(super) region: Option<&'static str>,
}

impl TablePlan {
    pub(super) fn query(&self) -> String {
        let period = self.period.as_ref().map_or("current".into(), |period| time(period.start));
        let bucket = self
            .bucket
            .as_ref()
            .map(|players| format!("&bucket_of={}", PLAYERS[players[0]]))
            .unwrap_or_default();
        format!(
            "period={period}{bucket}{}",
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

    /// Without its buckets.
    pub(super) fn tables(&self) -> Vec<TablePlan> {
        let hours = [-3580..20, 20..3620, 3620..7220];
        let windows = match self.calendar {
            Calendar::AllTime => vec![vec![]],
            Calendar::Hourly => hours[..2].chunks(1).map(Vec::from).collect(),
            Calendar::LastTwoHours => [&hours[..1], &hours[..2], &hours[1..]].map(Vec::from).into(),
            Calendar::Seasons => [0..15, 20..40].chunks(1).map(Vec::from).collect(),
        };
        let regions =
            || [None].into_iter().chain(REGIONS.map(Some).into_iter().filter(|_| self.is_segmented));
        let tables = windows.iter().flat_map(|counts| {
            regions().map(|region| TablePlan {
                period: counts.last().cloned(),
                counts: counts.clone(),
                bucket: None,
                region,
            })
        });
        tables.collect()
    }

    /// The board under its ranking `next`, which changes most of what a ranking can.
    pub(super) fn next(&self) -> Option<Self> {
        let Meaning { has_formula, attempts, has_tiers, .. } = self.meaning;
        let meaning = Meaning {
            has_formula: !has_formula,
            best_of: Some(2),
            is_best_by: false,
            attempts: attempts.xor(Some(3)),
            has_tiers: !has_tiers,
        };
        self.has_next.then(|| Self {
            meaning,
            operator: "sum",
            ties: "latest",
            is_filtered: false,
            ..self.clone()
        })
    }

    /// What a ranking can override.
    fn keys(&self) -> Value {
        let Meaning { has_formula, best_of, is_best_by, attempts, has_tiers } = self.meaning;
        let then = self.then.map(|(order, operator)| {
            let source =
                if has_formula { json!({ "score": "stats.level + 0" }) } else { json!({ "stat": "level" }) };
            with(source, json!({ "order": order, "operator": self.adds_up().then_some(operator) }))
        });
        let last = if self.order == "desc" {
            json!({ "name": "bronze", "min_score": 2 })
        } else {
            json!({ "name": "bronze", "max_score": 2 })
        };
        let silver = if self.ranks == "dense" {
            json!({ "name": "silver", "top": 2 })
        } else {
            json!({ "name": "silver", "percent": 50 })
        };
        json!({
            "stat": (!has_formula).then_some(if self.operator == "balance" { "coins" } else { "points" }), "score": has_formula.then_some(FORMULA),
            "operator": self.operator, "order": self.order, "ties": self.ties, "then": then.as_slice(),
            "where": if self.is_filtered { json!({ "region": [REGIONS[0]] }) } else { json!({}) },
            "best_of": best_of, "best_by": is_best_by.then_some("track"), "attempts": attempts,
            "tiers": if has_tiers { json!([{ "name": "gold", "top": 1 }, silver, last]) } else { json!([]) },
        })
    }

    fn settings(&self, has_rankings: bool) -> Value {
        let season = |name, start, end| json!({ "name": name, "start": time(start), "end": time(end) });
        let period = match self.calendar {
            Calendar::AllTime => None,
            Calendar::Hourly | Calendar::LastTwoHours => {
                let last = (self.calendar == Calendar::LastTwoHours).then_some(2);
                Some(
                    json!({ "every": "1 hour", "start": "2026-01-01T09:00:20", "zone": "Asia/Seoul", "last": last }),
                )
            }
            Calendar::Seasons => {
                Some(json!({ "seasons": [season("first", 0, 15), season("second", 20, 40)] }))
            }
        };
        let layouts = match self.live {
            "sql" => json!({ "sql": { "ranker": "ledger" } }),
            "hot" => json!({ "hot": { "hot": 2 } }),
            _ if self.has_next => json!({ "hashed": { "sharding": "hash", "shards": 3 } }),
            _ => {
                json!({ "hashed": { "sharding": "hash", "shards": 3 }, "ranged": { "sharding": "range", "bounds": [0, 2] } })
            }
        };
        let mut more = json!({ "ranks": self.ranks, "min_results": self.min_results });
        for (applies, settings) in [
            (period.is_some(), json!({ "period": period, "settle": "manual", "keep": self.keep })),
            (self.is_segmented, json!({ "segment_by": ["region"] })),
            (self.entries == Entries::Clans, json!({ "group_by": "clan" })),
            (self.entries == Entries::Buckets(false), json!({ "buckets": { "size": 2 } })),
            (self.entries == Entries::Buckets(true), json!({ "buckets": { "size": 2, "by": "track" } })),
            (
                self.ranks != "dense" || layouts.get("hashed").is_none(),
                json!({ "initial_layout": self.live, "layouts": layouts }),
            ),
        ] {
            if applies {
                more = with(more, settings);
            }
        }
        if let Some(next) = self.next().filter(|_| has_rankings) {
            more["rankings"]["next"] =
                with(next.keys(), json!({ "best_by": "", "attempts": next.meaning.attempts.unwrap_or(0) }));
        }
        with(more, self.keys())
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
    pub(super) fn definition(&self, is_whole: bool) -> Value {
        let boards = self.boards.iter().filter(|board| is_whole || !board.is_late);
        let boards: Map<_, _> = boards.map(|board| (board.name.into(), board.settings(is_whole))).collect();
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

fn meaning(operator: &str) -> impl Strategy<Value = Meaning> + use<> {
    let (is_sum, is_balance, sometimes) =
        (operator == "sum", operator == "balance", || prop::bool::weighted(0.3));
    (sometimes(), weighted(0.4, 1..4usize), sometimes(), weighted(0.3, 2..5usize), sometimes()).prop_map(
        move |(has_formula, best_of, is_best_by, attempts, has_tiers)| Meaning {
            has_formula: has_formula && !is_balance,
            best_of: best_of.filter(|_| is_sum),
            is_best_by: is_best_by && is_sum,
            attempts: attempts.filter(|_| !is_balance),
            has_tiers,
        },
    )
}

fn board((name, operator): (&'static str, &'static str)) -> impl Strategy<Value = BoardPlan> {
    use Entries::{Buckets, Clans, Players};
    let entries = select(&[Players, Players, Players, Clans, Clans, Buckets(false), Buckets(true)][..]);
    let order = || select(&["desc", "asc"][..]);
    let then = weighted(0.5, (order(), select(&["sum", "best", "latest"][..])));
    (
        order(),
        select(&["earliest", "latest", "player"][..]),
        then,
        select(&["default", "hashed", "ranged", "sql", "hot"][..]),
        (select(&["unique", "shared", "shared", "dense"][..]), 1..3usize, select(&["0s", "7d"][..])),
        (
            select(
                &[
                    Calendar::AllTime,
                    Calendar::AllTime,
                    Calendar::Hourly,
                    Calendar::LastTwoHours,
                    Calendar::Seasons,
                ][..],
            ),
            prop::bool::weighted(0.3),
            prop::bool::weighted(0.15),
            entries,
        ),
        (meaning(operator), prop::bool::weighted(0.3), prop::bool::weighted(0.3)),
    )
        .prop_map(
            move |(
                order,
                ties,
                then,
                live,
                (ranks, min_results, keep),
                division,
                (meaning, is_late, has_next),
            )| {
                // The model knows overdrafts of one purse only.
                let is_balance = operator == "balance";
                let (calendar, is_segmented, is_filtered, entries) = match division {
                    _ if is_balance => (Calendar::AllTime, false, false, Players),
                    (Calendar::LastTwoHours, _, is_filtered, Buckets(by)) => {
                        (Calendar::Hourly, false, is_filtered, Buckets(by))
                    }
                    (calendar, _, is_filtered, Buckets(by)) => (calendar, false, is_filtered, Buckets(by)),
                    division => division,
                };
                BoardPlan {
                    name,
                    meaning,
                    entries,
                    is_late: is_late && !is_balance,
                    has_next: has_next && !is_balance && live != "ranged",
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
            },
        )
}

fn sent(id: usize) -> impl Strategy<Value = Sent> {
    let stats = (weighted(0.9, -2..=POINTS_MAX + 1), weighted(0.7, 0..3i64), -2..4i64);
    (
        0..PLAYERS.len(),
        0..40i64,
        stats,
        weighted(0.2, -1..2i64),
        weighted(0.3, 1..3u8),
        (
            weighted(0.8, select(&REGIONS[..])),
            weighted(0.9, select(&CLANS[..])),
            weighted(0.9, select(&TRACKS[..])),
        ),
    )
        .prop_map(move |(player, at, (points, level, coins), version, device, (region, clan, track))| {
            Sent { clan, track, region, id, player, at, points, level, coins, version, device }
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
    let boards = Vec::from(
        [("sum", "sum"), ("another", "sum"), ("best", "best"), ("latest", "latest"), ("balance", "balance")]
            .map(board),
    );
    (boards, (0..RESULTS).map(sent).collect::<Vec<_>>(), vec(step, 25..90))
        .prop_map(|(boards, results, steps)| Plan { boards, results, steps })
}
