//! Made-up traffic for a game with the stats `points` and `level`. It knows only the HTTP API.

mod planted;
mod scene;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::planted::Plant;
pub use self::scene::{Kind, Scene, Setting};

const PERFECT_GAME: i64 = 1_000_000;
/// Points come in coarse steps, so that ties are as common as in an arcade game.
const POINTS_STEP: i64 = 25_000;
const PLAYERS_A_MATCH: usize = 8;
const MATCH_SECONDS: i64 = 420;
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
}

fn before(end: Timestamp, seconds: i64) -> Timestamp {
    end - SignedDuration::from_secs(seconds)
}

impl Traffic {
    pub const HONEST_PLAYERS: usize = FIRST_NAMES.len() * LAST_NAMES.len();

    pub fn new(seed: u64) -> Self {
        Self { random: SmallRng::seed_from_u64(seed), matches: 0 }
    }

    /// Three days of ordinary play up to `end`, then `copies` of each plant, in the order of sending.
    pub fn history(&mut self, end: Timestamp, copies: usize) -> Vec<Value> {
        let ends = (1..=3 * 86_400 / MATCH_SECONDS)
            .rev()
            .map(|matches_ago| before(end, MATCH_SECONDS * matches_ago));
        let mut results: Vec<_> = ends.flat_map(|end| self.honest_match(end)).collect();
        for plant in Plant::ALL {
            (1..=copies).for_each(|copy| results.extend(self.plant(plant, copy, end)));
        }
        results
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
            "account_created_at": before(at, 90 * 86_400),
        })
    }

    fn solo(&mut self, player: &str, points: i64, at: Timestamp) -> Value {
        self.matches += 1;
        self.result(player, points, at)
    }

    /// Skill is from 0 to 30.
    fn points(&mut self, skill: i64) -> i64 {
        POINTS_STEP * (skill + self.random.random_range(1..=10))
    }

    /// Four against four, who finish a second apart and the last of them at `end`.
    pub fn honest_match(&mut self, end: Timestamp) -> Vec<Value> {
        self.matches += 1;
        let players = rand::seq::index::sample(&mut self.random, Self::HONEST_PLAYERS, PLAYERS_A_MATCH);
        let results = players.into_iter().enumerate().map(|(place, number)| {
            let name = format!(
                "{}-{}",
                FIRST_NAMES[number / LAST_NAMES.len()],
                LAST_NAMES[number % LAST_NAMES.len()]
            );
            let points = self.points(number as i64 * 7 % 26);
            let mut result = self.result(&name, points, before(end, (PLAYERS_A_MATCH - 1 - place) as i64));
            (result["team"], result["outcome"]) =
                if place % 2 == 0 { ("red".into(), "win".into()) } else { ("blue".into(), "loss".into()) };
            result
        });
        results.collect()
    }
}
