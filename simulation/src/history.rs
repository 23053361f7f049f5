//! The game that is played, and what its clients saw. Times are in milliseconds.

use scoregate_engine::{ActionView, KeptTable, Table};
use scoregate_model::{GameDefinition, Millis, Receipt, Seq};
use serde_json::json;

use crate::world::{BEGAN, World};

pub(crate) const GAME: &str = "arena";
pub(crate) const PLAYERS: i64 = 40;
pub(crate) const POINTS_MAX: i64 = 100;
pub(crate) const RATE_WINDOW: i64 = 3_000;

pub(crate) const DEVICE_PLAYERS_MAX: usize = 2;
pub(crate) const OUTLIER_HISTORY_MIN: usize = 2;
pub(crate) const ROUND: i64 = 4_000;
pub(crate) const ROUNDS: i64 = 5;
pub(crate) const GRACE: i64 = 500;

pub(crate) const MODES: [&str; 2] = ["solo", "duo"];

/// What a seed chooses for its whole run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) gateways: usize,
    pub(crate) shares_ranker: bool,
    pub(crate) has_schedules: bool,
    pub(crate) waits_for_cases: bool,
    pub(crate) erases: bool,
    pub(crate) open_entries: Option<u32>,
    pub(crate) moved_at_once: Option<usize>,
    /// Its shadows keep their sets in the ledger, in place of being sharded.
    is_in_ledger: bool,
}

/// What an engineer changes of the rules.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edits {
    pub(crate) outlier: Option<Outlier>,
    pub(crate) has_stricter_rate: bool,
    /// It never fires, and only moves the others' places.
    pub(crate) has_idle_rule: bool,
    /// Only audits check them.
    pub(crate) has_extra_boards: bool,
    /// So many rounds have been cut off the running season of the board `cup`, as seasons of their own.
    pub(crate) cuts: i64,
}

impl Edits {
    pub(crate) fn rate_max(self) -> usize {
        if self.has_stricter_rate { 4 } else { 6 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Outlier {
    pub(crate) factor: i64,
    pub(crate) by_mode: bool,
}

impl Plan {
    pub(crate) fn choose(world: &World) -> Self {
        Self {
            gateways: world.pick(&[2, 3]),
            shares_ranker: !world.one_in(4),
            has_schedules: world.one_in(3),
            waits_for_cases: world.one_in(2),
            erases: world.one_in(2),
            is_in_ledger: world.one_in(3),
            open_entries: world.pick(&[None, Some(0), Some(8), Some(40)]),
            moved_at_once: world.pick(&[None, Some(0), Some(0), Some(20)]),
        }
    }

    pub(crate) fn layouts(self) -> [&'static str; 3] {
        if self.is_in_ledger { ["default", "sql", "hot"] } else { ["default", "wide", "ranged"] }
    }

    pub(crate) fn definition(self, edits: Edits) -> GameDefinition {
        let bound = |round| Millis(BEGAN.0 + round * ROUND);
        let season = |n, end| json!({ "name": format!("r{n}"), "start": bound(n), "end": bound(end) });
        let rounds: Vec<_> = (0..ROUNDS).map(|n| season(n, n + 1)).collect();
        let cut: Vec<_> =
            (0..edits.cuts).map(|n| season(n, n + 1)).chain([season(edits.cuts, 1_000)]).collect();
        let layouts = if self.is_in_ledger {
            json!({ "sql": { "ranker": "ledger" }, "hot": { "hot": 5 } })
        } else {
            json!({ "wide": { "sharding": "hash", "shards": 3 }, "ranged": { "sharding": "range", "bounds": [100, 400] } })
        };
        let mut definition = json!({
            "stats": ["points"],
            "boards": {
                "total": { "stat": "points", "operator": "sum", "layouts": layouts },
                "record": { "stat": "points", "operator": "best", "segment_by": ["mode"] },
                "cup": { "stat": "points", "operator": "sum", "period": { "seasons": cut }, "segment_by": ["mode"] },
                "round": {
                    "stat": "points", "operator": "sum", "period": { "seasons": rounds }, "grace": format!("{GRACE}ms"),
                    "settle": if self.waits_for_cases { "reviewed" } else { "auto" }, "keep": "3s",
                    "rankings": { "best": { "operator": "best" } },
                },
            },
            "rules": {
                "cap": { "kind": "cap", "stat": "points", "max": POINTS_MAX },
                "rate": { "kind": "rate", "window": format!("{RATE_WINDOW}ms"), "max": edits.rate_max() },
                "device": { "kind": "device", "window": "1d", "max_players": DEVICE_PLAYERS_MAX, "action": "reject" },
            },
        });
        if edits.has_extra_boards {
            definition["boards"]["teams"] =
                json!({ "stat": "points", "operator": "sum", "group_by": "mode", "best_of": 2 });
            definition["boards"]["league"] =
                json!({ "stat": "points", "operator": "sum", "buckets": { "size": 8, "by": "mode" } });
        }
        if edits.has_idle_rule {
            definition["rules"]["any"] = json!({ "kind": "cap", "stat": "points", "min": 0 });
        }
        if let Some(Outlier { factor, by_mode }) = edits.outlier {
            definition["rules"]["outlier"] = json!({
                "kind": "outlier", "stat": "points", "min_history": OUTLIER_HISTORY_MIN, "factor": factor,
                "by": by_mode.then_some("mode"), "action": "hold",
            });
        }
        serde_json::from_str(&definition.to_string()).expect("the definition is valid")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Played {
    pub(crate) id: String,
    pub(crate) player: String,
    pub(crate) device: String,
    pub(crate) mode: &'static str,
    pub(crate) points: i64,
    pub(crate) at: Millis,
    pub(crate) replaces: Option<String>,
}

impl Played {
    pub(crate) fn round(&self) -> i64 {
        (self.at.0 - BEGAN.0) / ROUND
    }
}

/// A result that has been acknowledged.
pub(crate) struct Recorded {
    pub(crate) played: Played,
    pub(crate) first_sent: Millis,
    pub(crate) first_answered: Millis,
    pub(crate) receipt: Receipt,
    /// The answers when it was sent again. Every result is, at the end.
    pub(crate) repeats: Vec<Receipt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TableName {
    Total,
    Record(Option<&'static str>),
    Round(i64),
    /// A round under the ranking `best`. No read names it.
    BestOfRound(i64),
}

pub(crate) struct Read {
    pub(crate) table: TableName,
    pub(crate) min_seq: Seq,
    pub(crate) page: Table,
    /// The log's last entry when the answer came.
    pub(crate) max_seq: Seq,
}

#[derive(Clone, Debug)]
pub(crate) enum Order {
    Ban(String),
    Unban(String),
    Erase(String),
    VoidResult(String),
    Approve(String),
    VoidCase(String),
    Define(Edits),
    Promote,
    PromoteRanking(&'static str),
    Settle(i64),
    Finalize { round: i64, revision: i64 },
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) results: Vec<Recorded>,
    pub(crate) reads: Vec<Read>,
    /// Each is given under its place here as a name, by which the trail shows where it landed, if it did.
    pub(crate) orders: Vec<Order>,
    /// The entries that orders were answered with.
    pub(crate) acknowledged: Vec<(usize, Seq)>,
    pub(crate) trail: Vec<ActionView>,
    /// Every revision of each round, oldest first.
    pub(crate) settlements: Vec<Vec<KeptTable>>,
    /// Answers that no fault excuses.
    pub(crate) surprises: Vec<String>,
}

impl History {
    /// What a table means once the log has reached an entry. A round keeps the ranking that was live at its end.
    pub(crate) fn meaning(&self, table: TableName, seq: Seq) -> TableName {
        let TableName::Round(round) = table else { return table };
        let in_time = self
            .trail
            .iter()
            .filter(|action| action.seq <= seq && action.time.0 < BEGAN.0 + (round + 1) * ROUND);
        let promotions =
            in_time.filter_map(|action| match self.orders[action.by.as_ref()?.parse::<usize>().ok()?] {
                Order::PromoteRanking(name) => Some((action.seq, name)),
                _ => None,
            });
        if promotions.max().is_some_and(|(_, name)| name == "best") {
            TableName::BestOfRound(round)
        } else {
            table
        }
    }

    /// The orders that the trail shows, each with its entry.
    pub(crate) fn landed(&self) -> impl Iterator<Item = (Seq, usize, &Order)> {
        self.trail.iter().filter(|action| !action.summary.contains("second copy")).filter_map(|action| {
            let place: usize = action.by.as_ref()?.parse().ok()?;
            Some((action.seq, place, &self.orders[place]))
        })
    }
}
