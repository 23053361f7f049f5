//! An existing leaderboard's sorted sets become openings.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use scoregate_client::{Client, Problem};
use scoregate_engine::shadow::{Found, Reading, Sets};
use scoregate_engine::{Layouts, NewOpening, PackedSpan, wall_time};
use scoregate_model::{Encoding, Millis, Player, Seq, Span, did_you_mean, grouped, quoted};
use serde::Deserialize;
use serde_json::json;

use crate::files::numbers::{self, Decimal};
use crate::output::{Outcome, Refusals, say, say_json};
use crate::remote::Board;

const OPENINGS_A_REQUEST: usize = 2_000;
const ROUNDS_MAX: usize = 10;

#[derive(clap::Args)]
#[group(
    id = "Sets",
    requires_all = ["board", "redis", "key", "through"],
    conflicts_with_all = ["column", "no_header", "set", "zone", "dates", "decimal", "source", "again"]
)]
pub(super) struct Args {
    /// The board that takes the standings
    #[arg(long, required = false)]
    board: String,
    /// The period that takes them, on a board that has periods [default: current]
    #[arg(long)]
    period: Option<String>,
    /// The Redis that holds the sets, which is only read
    #[arg(long, value_name = "URL", required = false)]
    redis: String,
    /// The set's key, or a pattern such as 'board:*' for its shards; may be repeated
    #[arg(long, value_name = "KEY")]
    key: Vec<String>,
    /// plain, exact, or packed:MULTIPLIER:TICK:UNTIL
    #[arg(long, default_value = "plain")]
    encoding: Encoding,
    /// `now` for sets that take every result, or the time at which they stopped taking them
    #[arg(long, required = false, value_name = "TIME")]
    through: Through,
    /// At least as long as can pass between a result's reaching the sets and the gateway, in either order
    #[arg(long, value_name = "DURATION", default_value = "500ms")]
    pause: Span,
}

#[derive(Clone, Copy)]
enum Through {
    Now,
    Time(Millis),
}

impl std::str::FromStr for Through {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "now" { Ok(Self::Now) } else { text.parse().map(Self::Time) }
    }
}

/// The point up to which a reading holds every result.
#[derive(Clone, Copy)]
struct Moment {
    through: Millis,
    as_of_seq: Option<Seq>,
}

#[derive(Deserialize)]
struct Receipts {
    receipts: Vec<Receipt>,
}

#[derive(Deserialize)]
struct Receipt {
    #[serde(default)]
    duplicate: bool,
    error: Option<Problem>,
}

struct Import<'a> {
    client: &'a Client,
    args: Args,
    sets: Sets,
    stat: &'a str,
    scale: Option<i64>,
    bar: ProgressBar,
    refusals: Refusals,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    opened: u64,
    duplicate: u64,
    invalid: u64,
}

pub(super) async fn run(
    client: &Client,
    args: Args,
    mut scales: BTreeMap<String, i64>,
    boards: &[Board],
    json: bool,
) -> Result<Outcome> {
    if let Encoding::Packed(packing) = args.encoding {
        let through = if let Through::Time(time) = args.through { time } else { wall_time() };
        let is_decodable = (PackedSpan::of(packing, through).earliest..=packing.until).contains(&through);
        ensure!(
            is_decodable,
            "in this encoding time spills into the score, so the true scores cannot be read back from it"
        );
    }
    let Board { name, stat, order, .. } =
        boards.iter().find(|known| known.name == args.board).with_context(|| {
            let hint = did_you_mean(&args.board, boards.iter().map(|known| &known.name));
            format!("there is no board {}{hint}", quoted(&args.board))
        })?;
    let stat = stat.as_deref().unwrap_or("score");
    let scale = scales.remove(stat);
    if let Some(other) = scales.keys().next() {
        bail!("--scale {other} does not apply, because the board {name} ranks {stat}");
    }
    let sets = Sets::open(&args.redis, &args.key, args.encoding, *order).await?;
    let (bar, refusals, counts) = (ProgressBar::no_length(), Refusals::default(), Counts::default());
    let mut import = Import { client, args, sets, stat, scale, bar, refusals, counts };
    let through = match import.args.through {
        Through::Now => import.while_written().await?,
        Through::Time(through) => import.as_left_at(through).await.map(|()| through)?,
    };
    import.bar.finish_and_clear();
    let (outcome, Counts { opened, duplicate, invalid }) = (import.refusals.finish(), import.counts);
    if json {
        say_json(
            &json!({ "opened": opened, "duplicate": duplicate, "invalid": invalid, "through": through }),
        )?;
    } else {
        let [opened, duplicate, invalid] = [opened, duplicate, invalid].map(grouped);
        say(format!(
            "{name}: {opened} opened, {duplicate} already there, {invalid} invalid, through {through}"
        ))?;
    }
    Ok(outcome)
}

impl Import<'_> {
    /// Sets that have stopped. Any write shows that they hold results from after `through`.
    async fn as_left_at(&mut self, through: Millis) -> Result<()> {
        let first = self.sets.read(None).await?;
        tokio::time::sleep(self.args.pause.duration()).await;
        let (steady, changed) = self.sets.read(None).await?.steady_since(&first);
        if let Some(player) = changed.players().next() {
            bail!(
                "the sets are still written to (member {} has just changed), so they do not end at {through}; give --through now",
                quoted(player.as_str())
            );
        }
        self.bar.set_length(steady.players().len() as u64);
        self.open(steady, Moment { through, as_of_seq: None }).await
    }

    /// Takes each member at a moment that it held still around, so that no result is on its way to
    /// only one of the sets and the gateway. Returns the last such moment.
    async fn while_written(&mut self) -> Result<Millis> {
        let (mut waiting, mut through) = (self.sets.read(None).await?, wall_time());
        self.bar.set_length(waiting.players().len() as u64);
        for round in 0..ROUNDS_MAX {
            tokio::time::sleep(self.args.pause.duration()).await;
            let as_of_seq = Some(self.log_position().await?);
            through = wall_time();
            tokio::time::sleep(self.args.pause.duration()).await;
            let again = self.sets.read((round > 0).then_some(&waiting)).await?;
            let steady;
            (steady, waiting) = again.steady_since(&waiting);
            self.open(steady, Moment { through, as_of_seq }).await?;
            if waiting.players().len() == 0 {
                break;
            }
        }
        for player in waiting.players() {
            self.refuse(player, "it kept changing, so which results it holds cannot be told; run this again");
        }
        Ok(through)
    }

    async fn log_position(&self) -> Result<Seq> {
        let Layouts { layouts, .. } =
            self.client.get(&["boards", &self.args.board, "layouts"]).send().await?;
        Ok(Seq(layouts.iter().map(|layout| layout.as_of_seq.0 + layout.lag as i64).max().unwrap_or(0)))
    }

    async fn open(&mut self, reading: Reading, moment: Moment) -> Result<()> {
        let standings: Vec<_> = self.sets.standings(reading).collect();
        for chunk in standings.chunks(OPENINGS_A_REQUEST) {
            let mut openings = Vec::new();
            for (player, found) in chunk {
                match found
                    .as_ref()
                    .map_err(String::clone)
                    .and_then(|found| self.opening(player, found, moment))
                {
                    Ok(opening) => openings.push(opening),
                    Err(reason) => self.refuse(player, reason),
                }
            }
            let Receipts { receipts } =
                self.client.act(&["openings"], &json!({ "openings": openings })).await?;
            for (opening, receipt) in openings.iter().zip(receipts) {
                match receipt.error {
                    Some(problem) => self.refuse(&opening.player, problem),
                    None if receipt.duplicate => self.counts.duplicate += 1,
                    None => self.counts.opened += 1,
                }
            }
            self.bar.inc(chunk.len() as u64);
        }
        Ok(())
    }

    fn opening(&self, player: &Player, found: &Found, moment: Moment) -> Result<NewOpening, String> {
        let Moment { through, as_of_seq } = moment;
        let achieved_at = found.achieved_at.unwrap_or(through);
        if as_of_seq.is_none() && found.not_before > Some(through) {
            return Err(format!("it holds a result of {achieved_at}, which is later than --through"));
        }
        let score = numbers::read(&found.score, Some(Decimal::Point), self.scale)
            .map_err(|error| format!("its score {}", error.about(&found.score, Some(self.stat))))?;
        let Args { board, period, .. } = &self.args;
        Ok(NewOpening {
            board: board.clone(),
            period: period.clone(),
            player: player.clone(),
            score,
            achieved_at,
            through,
            as_of_seq,
        })
    }

    fn refuse(&mut self, player: &Player, reason: impl std::fmt::Display) {
        self.counts.invalid += 1;
        self.refusals.add(&self.bar, || format!("member {}: {reason}", quoted(player.as_str())));
    }
}
