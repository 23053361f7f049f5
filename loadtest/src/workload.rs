//! What the load asks for.

use std::fmt::Write;
use std::num::{NonZeroU32, NonZeroU64};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rand::distr::weighted::WeightedIndex;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const PLAYERS_A_MATCH: u64 = 8;
/// They are numbered after the honest players.
const CHEATERS: u64 = 300;
const TRACKS: u64 = 20;
const OLD_ACCOUNT: &str = "2020-01-01T00:00:00Z";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Kind {
    Submit,
    Rank,
    Around,
    Top,
    /// A route that does nothing, as a baseline.
    Health,
}

impl Kind {
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

fn weighted(text: &str) -> Result<(Kind, u32), String> {
    let (kind, weight) = text.split_once('=').unwrap_or((text, "1"));
    Ok((Kind::from_str(kind, true)?, weight.parse().map_err(|_| "a weight is a whole number")?))
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("must be from 0 to 1")
}

#[derive(Clone, clap::Args)]
pub(crate) struct Shape {
    #[arg(long, default_value = "100000")]
    pub(crate) players: NonZeroU64,
    /// Weights of submit, rank, around, top and health
    #[arg(long, value_delimiter = ',', value_parser = weighted, default_value = "submit=5,rank=3,around=1,top=1")]
    mix: Vec<(Kind, u32)>,
    /// Results in each submission; 1 uses the route for single results
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=5_000))]
    batch: u64,
    /// 1 is even. At 2, a quarter of the players get half of the requests
    #[arg(long, default_value = "2")]
    skew: NonZeroU32,
    /// The share of submissions that are sent twice
    #[arg(long, default_value_t = 0.01, value_parser = share)]
    retries: f64,
    /// The share of results that are over any cap, from a device farm or from a new account
    #[arg(long, default_value_t = 0.001, value_parser = share)]
    cheaters: f64,
    /// Leave out each result's match and team
    #[arg(long)]
    solo: bool,
    /// Add what the detectors go by: `at`, `duration_ms`, and an address, which half of the players share
    #[arg(long)]
    detailed: bool,
    /// The most that an honest result scores
    #[arg(long, default_value = "1000")]
    points: NonZeroU32,
    /// Put the players on this many devices [default: one each]
    #[arg(long)]
    devices: Option<NonZeroU64>,
    /// Spread the players over this many values of the tag `segment`, for a board that is segmented by it
    #[arg(long)]
    pub(crate) segments: Option<NonZeroU64>,
    /// Give each result the tags `clan`, one of so many by its player, and `track`, one of 20 by chance
    #[arg(long)]
    clans: Option<NonZeroU64>,
}

pub(crate) enum Request {
    Submit(Submission),
    Read(Kind, u64),
}

pub(crate) struct Submission {
    pub(crate) body: String,
    pub(crate) is_batch: bool,
    /// Each result's player and points.
    pub(crate) results: Vec<(u64, i64)>,
    pub(crate) twice: bool,
}

pub(crate) struct Workload {
    shape: Shape,
    stat: String,
    kinds: WeightedIndex<u64>,
    random: SmallRng,
    /// Keeps this run's ids apart from an earlier one's.
    run: u64,
    results: u64,
}

pub(crate) fn name(player: u64) -> String {
    format!("p:{player}")
}

impl Workload {
    pub(crate) fn new(shape: &Shape, stat: &str) -> Result<Self> {
        let kinds = WeightedIndex::new(shape.mix.iter().map(|pair| u64::from(pair.1))).context("--mix")?;
        let run = rand::random();
        Ok(Self {
            shape: shape.clone(),
            stat: stat.into(),
            kinds,
            random: SmallRng::seed_from_u64(run),
            run,
            results: 0,
        })
    }

    pub(crate) fn submits(&self) -> bool {
        self.shape.mix.iter().any(|&(kind, weight)| kind == Kind::Submit && weight > 0)
    }

    pub(crate) fn population(&self) -> u64 {
        self.shape.players.get() + if self.shape.cheaters > 0.0 { CHEATERS } else { 0 }
    }

    fn player(&mut self) -> u64 {
        (self.random.random::<f64>().powf(self.shape.skew.get().into()) * self.shape.players.get() as f64)
            as u64
    }

    pub(crate) fn first_result(&mut self, player: u64) -> String {
        let mut json = String::new();
        self.write_result(&mut json, player);
        json
    }

    /// Returns its points.
    fn write_result(&mut self, json: &mut String, player: u64) -> i64 {
        let mut points = self.random.random_range(1..=i64::from(self.shape.points.get()));
        let (mut device, mut created) = (self.shape.devices.map_or(player, |devices| player % devices), None);
        match player.checked_sub(self.shape.players.get()).map(|cheater| cheater % 3) {
            None => {}
            Some(0) => points *= 1_000_000,
            Some(1) => device = u64::MAX,
            Some(_) => created = Some(jiff::Timestamp::now().to_string()),
        }
        let segment = self.shape.segments.map(|segments| format!(r#""segment":{}"#, player % segments));
        let clan = self.shape.clans.map(|clans| {
            format!(r#""clan":{},"track":{}"#, player % clans, self.random.random_range(0..TRACKS))
        });
        let (Self { stat, run, results, .. }, created) = (&*self, created.as_deref().unwrap_or(OLD_ACCOUNT));
        write!(json, r#"{{"id":"{run:x}-{results}","player":"p:{player}","stats":{{"{stat}":{points}}},"#)
            .ok();
        if let Some(tags) = segment.into_iter().chain(clan).reduce(|a, b| format!("{a},{b}")) {
            write!(json, r#""tags":{{{tags}}},"#).ok();
        }
        if self.shape.detailed {
            let (at, duration, address) =
                (jiff::Timestamp::now(), 10_000 + 100 * points, player * (player % 2));
            write!(json, r#""at":"{at:.3}","duration_ms":{duration},"links":{{"ip":"a{address}"}},"#).ok();
        }
        if !self.shape.solo {
            write!(json, r#""match":"{run:x}-{}","team":{},"#, results / PLAYERS_A_MATCH, results % 2).ok();
        }
        write!(json, r#""device":"d:{device}","account_created_at":"{created}"}}"#).ok();
        self.results += 1;
        points
    }

    pub(crate) fn next(&mut self) -> Request {
        let kind = self.shape.mix[self.random.sample(&self.kinds)].0;
        if kind != Kind::Submit {
            return Request::Read(kind, self.player());
        }
        let is_batch = self.shape.batch > 1;
        let mut body = String::from(if is_batch { r#"{"results":["# } else { "" });
        let results = (0..self.shape.batch).map(|place| {
            let cheats = self.random.random_bool(self.shape.cheaters);
            let player = if cheats {
                self.shape.players.get() + self.random.random_range(0..CHEATERS)
            } else {
                self.player()
            };
            body.push_str(if place > 0 { "," } else { "" });
            (player, self.write_result(&mut body, player))
        });
        let results = results.collect();
        body.push_str(if is_batch { "]}" } else { "" });
        Request::Submit(Submission {
            body,
            is_batch,
            results,
            twice: self.random.random_bool(self.shape.retries),
        })
    }
}
