//! Made-up traffic for a game with the stats `points` and `level`. It knows only the HTTP API.

use jiff::{SignedDuration, Timestamp};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const PERFECT_GAME: i64 = 1_000_000;
/// Points come in coarse steps, so that ties are as common as in an arcade game.
const POINTS_STEP: i64 = 50_000;
const PLAYERS_A_MATCH: usize = 8;
const FIRST_NAMES: [&str; 20] = [
    "amber", "brisk", "coral", "dusky", "eager", "frost", "gilded", "hazel", "iron", "jade", "keen", "lunar",
    "misty", "noble", "onyx", "plucky", "quiet", "rusty", "solar", "tidal",
];
const LAST_NAMES: [&str; 20] = [
    "adder", "bison", "crane", "dingo", "egret", "ferret", "gecko", "heron", "ibex", "jackal", "koala",
    "lynx", "marten", "newt", "otter", "puffin", "quail", "raven", "stoat", "tapir",
];

pub struct Traffic {
    random: SmallRng,
    matches: u64,
    /// Honest players take turns, so none of them plays often enough to look like a script.
    next_player: usize,
}

impl Traffic {
    pub const HONEST_PLAYERS: usize = FIRST_NAMES.len() * LAST_NAMES.len();

    pub fn new(seed: u64) -> Self {
        Self { random: SmallRng::seed_from_u64(seed), matches: 0, next_player: 0 }
    }

    fn result(&mut self, player: &str, points: i64, at: Timestamp) -> Value {
        json!({
            "id": format!("m{}:{player}", self.matches),
            "match": format!("m{}", self.matches),
            "player": player,
            "at": at,
            "stats": { "points": points, "level": self.random.random_range(1..=20) },
            "duration_ms": self.random.random_range(120_000..600_000),
            "device": format!("phone-of-{player}"),
            "account_created_at": at - SignedDuration::from_hours(24 * 90),
        })
    }

    fn solo(&mut self, player: &str, points: i64, at: Timestamp) -> Value {
        self.matches += 1;
        self.result(player, points, at)
    }

    /// One match, whose players finish a second apart and the last of them at `end`.
    pub fn honest_match(&mut self, end: Timestamp) -> Vec<Value> {
        self.matches += 1;
        let results = (0..PLAYERS_A_MATCH).map(|place| {
            // A stride that shares no factor with their number visits everyone, in no order of name.
            self.next_player = (self.next_player + 173) % Self::HONEST_PLAYERS;
            let (first, last) = (self.next_player / LAST_NAMES.len(), self.next_player % LAST_NAMES.len());
            let points = POINTS_STEP * self.random.random_range(10..=PERFECT_GAME / POINTS_STEP);
            let at = end - SignedDuration::from_secs((PLAYERS_A_MATCH - 1 - place) as i64);
            self.result(&format!("{}-{}", FIRST_NAMES[first], LAST_NAMES[last]), points, at)
        });
        results.collect()
    }

    /// An impossible score, a script's burst, a farm of accounts on one device, and a brand-new account.
    pub fn cheaters(&mut self, end: Timestamp) -> Vec<Value> {
        let ago = |seconds| end - SignedDuration::from_secs(seconds);
        let mut results = vec![self.solo("score-editor", 999_999_999, ago(300))];
        results.extend(
            (0..12).map(|round| self.solo("night-script", PERFECT_GAME - POINTS_STEP, ago(240 - 2 * round))),
        );
        for account in 1..=6 {
            let mut result = self.solo(&format!("farm-{account}"), PERFECT_GAME, ago(180 - 10 * account));
            result["device"] = "one-emulator".into();
            results.push(result);
        }
        let mut newcomer = self.solo("born-today", PERFECT_GAME, ago(60));
        newcomer["account_created_at"] = json!(ago(1_200));
        results.push(newcomer);
        results
    }
}
