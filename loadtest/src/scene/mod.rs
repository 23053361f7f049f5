//! A game's log with cheats planted in it, and innocents who look like them. No name, id or link tells which is which.

mod cheats;
mod innocents;
mod ordinary;

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const HOUR: f64 = 3_600.0;
const DAY: f64 = 24.0 * HOUR;
const CARRIER_ADDRESSES: u64 = 24;
const MATCH_SECONDS: f64 = 420.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Script,
    Sleepless,
    Editor,
    Farm,
    Lockstep,
    Trader,
    Feeder,
    Ordinary,
    Ladder,
    Cafe,
    Class,
    Crowd,
    Family,
    Party,
    Marathon,
    Daily,
    Uploader,
    WrongClock,
    Rivals,
    Friends,
}

impl Kind {
    pub fn cheats(self) -> bool {
        self < Self::Ordinary
    }
}

/// What sort of game it is.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Setting {
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Move each history by whole days, so that the game is ten times as busy
    #[arg(long)]
    pub busy: bool,
    /// Give every round the same length
    #[arg(long)]
    pub fixed_rounds: bool,
}

struct Account {
    name: String,
    kind: Kind,
    device: u64,
    /// None on a carrier's addresses, which change hands every day.
    address: Option<u64>,
    created: Option<f64>,
    last_played: f64,
}

/// Times are in seconds.
#[derive(Clone, Copy, Default)]
struct Round {
    account: usize,
    at: f64,
    points: i64,
    duration: Option<f64>,
    /// The match, the team, and whether that won.
    side: Option<(u64, u8, bool)>,
}

pub struct Scene {
    random: SmallRng,
    setting: Setting,
    accounts: Vec<Account>,
    rounds: Vec<Round>,
    /// The seconds from one result to the next within a sitting, with the points that they gave. The quickest first.
    samples: Vec<(f64, i64)>,
    span: Range<f64>,
}

impl Scene {
    fn empty(setting: Setting, span: Range<f64>) -> Self {
        let random = SmallRng::seed_from_u64(setting.seed);
        Self { random, setting, accounts: Vec::new(), rounds: Vec::new(), samples: Vec::new(), span }
    }

    /// Adds `copies` of each cheat, and innocents in proportion.
    pub fn planted(mut self, copies: usize) -> Self {
        self.plant_cheats(copies);
        self.plant_innocents(copies);
        self.rounds.sort_by(|a, b| a.at.total_cmp(&b.at));
        self
    }

    pub fn days_later(mut self, days: u16) -> Self {
        let created = self.accounts.iter_mut().filter_map(|account| account.created.as_mut());
        created
            .chain(self.rounds.iter_mut().map(|round| &mut round.at))
            .for_each(|at| *at += f64::from(days) * DAY);
        self
    }

    /// Gives the game away, for people who are to look at it.
    pub fn named_by_kind(mut self) -> Self {
        for (number, account) in self.accounts.iter_mut().enumerate() {
            account.name = format!("{:?}-{number}", account.kind).to_lowercase();
        }
        self
    }

    pub fn kinds(&self) -> BTreeMap<&str, Kind> {
        self.accounts.iter().map(|account| (account.name.as_str(), account.kind)).collect()
    }

    /// The hundred ordinary players who come first when their points are combined in this way.
    pub fn top_100(&self, combine: fn(i64, i64) -> i64) -> Vec<&str> {
        let mut scores = vec![0; self.accounts.len()];
        self.rounds
            .iter()
            .for_each(|round| scores[round.account] = combine(scores[round.account], round.points));
        let mut ordinary: Vec<_> =
            self.accounts.iter().zip(scores).filter(|own| own.0.kind == Kind::Ordinary).collect();
        ordinary.sort_by_key(|own| -own.1);
        ordinary.iter().take(100).map(|own| own.0.name.as_str()).collect()
    }

    /// In the order of play, to the second. The only stat is `points`.
    pub fn results(&self) -> impl Iterator<Item = Value> {
        let time = |seconds: f64| Timestamp::from_second(seconds as i64).ok();
        self.rounds.iter().enumerate().map(move |(number, round)| {
            let account = &self.accounts[round.account];
            let of_carrier = || account.device.wrapping_add((round.at / DAY) as u64) % CARRIER_ADDRESSES;
            let address = account.address.unwrap_or_else(of_carrier);
            json!({
                "id": format!("{}-{number}", self.setting.seed),
                "player": account.name,
                "at": time(round.at),
                "stats": { "points": round.points },
                "duration_ms": round.duration.map(|seconds| (seconds * 1e3) as i64),
                "device": format!("{:x}", account.device),
                "links": { "ip": format!("{:x}", address.wrapping_mul(0x9e37_79b9_7f4a_7c15)) },
                "account_created_at": account.created.and_then(time),
                "match": round.side.map(|side| format!("{:x}", side.0)),
                "team": round.side.map(|side| side.1),
                "outcome": round.side.map(|side| if side.2 { "win" } else { "loss" }),
            })
        })
    }

    fn between(&mut self, range: Range<f64>) -> f64 {
        self.random.random_range(range)
    }

    /// Evenly spread over orders of magnitude.
    fn scale_between(&mut self, range: Range<f64>) -> f64 {
        self.between(range.start.ln()..range.end.ln()).exp()
    }

    /// Around 1, with a long tail upwards.
    fn scatter(&mut self, spread: f64) -> f64 {
        (spread * ((0..12).map(|_| self.between(0.0..1.0)).sum::<f64>() - 6.0)).exp()
    }

    /// A time that leaves room for something so long.
    fn start_of(&mut self, length: f64) -> f64 {
        self.between(self.span.start..(self.span.end - length).max(self.span.start + 1.0))
    }

    fn account(&mut self, kind: Kind, first_played: f64) -> usize {
        let created = self.random.random_bool(0.5).then_some(first_played - self.between(30.0..600.0));
        let address = self.random.random_bool(0.6).then_some(self.random.random());
        let (name, device) = (format!("{:012x}", self.random.random::<u64>() >> 16), self.random.random());
        self.accounts.push(Account { name, kind, device, address, created, last_played: first_played });
        self.accounts.len() - 1
    }

    fn add(&mut self, round: Round) {
        let last = &mut self.accounts[round.account].last_played;
        *last = last.max(round.at);
        self.rounds.push(round);
    }

    /// A result that a person could have made in so long.
    fn play(&mut self, account: usize, at: f64, seconds: f64) {
        let possible = self.samples.partition_point(|sample| sample.0 <= seconds);
        let points = self.samples[..possible].choose(&mut self.random).map_or(0, |sample| sample.1);
        self.add(Round { account, at, points, ..Round::default() });
    }

    fn human_gap(&mut self) -> f64 {
        self.samples.choose(&mut self.random).map_or(60.0, |sample| sample.0)
    }

    /// Returns when it ends.
    fn sitting(&mut self, account: usize, mut at: f64, rounds: Range<usize>) -> f64 {
        for _ in 0..self.random.random_range(rounds) {
            let gap = self.human_gap();
            at += gap;
            self.play(account, at, gap);
        }
        at
    }

    fn full_match(&mut self) -> f64 {
        if self.setting.fixed_rounds { MATCH_SECONDS } else { MATCH_SECONDS * self.scatter(0.3) }
    }

    /// Of which the honest few are quit early.
    fn honest_match(&mut self) -> f64 {
        if self.random.random_bool(0.08) { self.between(15.0..120.0) } else { self.full_match() }
    }

    /// Plays a match that begins at `at`, and returns when the next could.
    fn contest(&mut self, winners: &[usize], losers: &[usize], at: f64, length: f64) -> f64 {
        let id = self.random.random();
        for (team, accounts) in (0..).zip([winners, losers]) {
            for &account in accounts {
                let points = self.random.random_range(if team == 0 { 100..400 } else { 0..100 });
                let at = at + length + self.between(0.0..2.0);
                let side = Some((id, team, team == 0));
                self.add(Round { account, at, points, duration: Some(length), side });
            }
        }
        at + length + self.between(10.0..60.0)
    }
}
