//! Random games. Values are few and close together, so that ties and rules come up all the time.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use crate::rig::time;

pub(super) const PLAYERS: [&str; 7] = ["m", "z", "a", "ab", "B", "é", "10"];
pub(super) const POINTS_MAX: i64 = 3;
pub(super) const RATE: (usize, i64) = (2, 8);
pub(super) const DEVICE: (usize, i64) = (2, 15);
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
}

impl Sent {
    pub(super) fn json(&self) -> Value {
        let stats = [("points", self.points), ("level", self.level), ("coins", Some(self.coins))];
        let stats: Map<_, _> =
            stats.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        json!({
            "id": self.id, "player": PLAYERS[self.player], "at": time(self.at), "stats": stats,
            "version": self.version, "device": self.device,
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
    live: &'static str,
}

impl BoardPlan {
    pub(super) fn adds_up(&self) -> bool {
        ["sum", "balance"].contains(&self.operator)
    }

    fn settings(&self) -> Value {
        let then = self.then.map(|(order, operator)| json!({ "stat": "level", "order": order, "operator": self.adds_up().then_some(operator) }));
        json!({
            "stat": if self.operator == "balance" { "coins" } else { "points" },
            "operator": self.operator, "order": self.order, "ties": self.ties, "then": then.as_slice(),
            "initial_layout": self.live,
            "layouts": { "hashed": { "sharding": "hash", "shards": 3 }, "ranged": { "sharding": "range", "bounds": [0, 2] } },
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Results picked with replacement, so in any order and some of them again.
    Send(Vec<usize>),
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
        select(&["default", "hashed", "ranged"][..]),
    )
        .prop_map(move |(order, ties, then, live)| BoardPlan { operator, order, ties, then, live })
}

fn sent(id: usize) -> impl Strategy<Value = Sent> {
    let stats = (weighted(0.9, -2..=POINTS_MAX + 1), weighted(0.7, 0..3i64), -2..4i64);
    (0..PLAYERS.len(), 0..40i64, stats, weighted(0.2, -1..2i64), weighted(0.3, 1..3u8)).prop_map(
        move |(player, at, (points, level, coins), version, device)| Sent {
            id,
            player,
            at,
            points,
            level,
            coins,
            version,
            device,
        },
    )
}

pub(super) fn plan() -> impl Strategy<Value = Plan> {
    let step = prop_oneof![
        5 => vec(0..RESULTS, 1..8).prop_map(Step::Send),
        1 => (0..PLAYERS.len(), prop::bool::weighted(0.3)).prop_map(|(player, banned)| Step::Ban(player, banned)),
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
