//! An existing leaderboard's sorted sets become openings.

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use scoregate_client::{Client, Problem};
use scoregate_engine::shadow::Sets;
use scoregate_engine::{NewOpening, PackedSpan, wall_time};
use scoregate_model::{Encoding, Millis, did_you_mean, grouped, quoted};
use serde::Deserialize;
use serde_json::json;

use crate::output::{Outcome, Refusals, say, say_json};
use crate::remote::Board;

const OPENINGS_A_REQUEST: usize = 2_000;

#[derive(clap::Args)]
#[group(id = "Sets", requires_all = ["board", "redis", "key", "through"])]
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
    /// The sets hold every result up to this time (or `now`), and no later one, so stop writing to them first
    #[arg(long, required = false, value_name = "TIME", value_parser = |text: &str| if text == "now" { Ok(wall_time()) } else { text.parse::<Millis>() })]
    through: Millis,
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

pub(super) async fn run(
    client: &Client,
    Args { board, period, redis, key, encoding, through }: Args,
    boards: &[Board],
    json: bool,
) -> Result<Outcome> {
    if let Encoding::Packed(packing) = encoding {
        let is_decodable = (PackedSpan::of(packing, through).earliest..=packing.until).contains(&through);
        ensure!(
            is_decodable,
            "in this encoding time spills into the score, so the true scores cannot be read back from it"
        );
    }
    let order =
        boards.iter().find(|known| known.name == board).map(|known| known.order).with_context(|| {
            format!(
                "there is no board {}{}",
                quoted(&board),
                did_you_mean(&board, boards.iter().map(|known| &known.name))
            )
        })?;
    let standings = Sets::open(&redis, &key, encoding, order).await?.standings().await?;

    let (bar, mut refusals) = (ProgressBar::new(standings.len() as u64), Refusals::default());
    let (mut opened, mut unchanged) = (0u64, 0u64);
    for chunk in standings.chunks(OPENINGS_A_REQUEST) {
        let mut openings = Vec::new();
        for (player, standing) in chunk {
            match standing {
                Ok(found) => openings.push(NewOpening {
                    board: board.clone(),
                    period: period.clone(),
                    player: player.clone(),
                    score: found.score,
                    achieved_at: found.achieved_at.unwrap_or(through),
                    through,
                }),
                Err(reason) => refusals.add(&bar, || format!("member {}: {reason}", quoted(player.as_str()))),
            }
        }
        let Receipts { receipts } = client.act(&["openings"], &json!({ "openings": openings })).await?;
        for (opening, receipt) in openings.iter().zip(receipts) {
            match receipt.error {
                Some(problem) => {
                    refusals.add(&bar, || format!("member {}: {problem}", quoted(opening.player.as_str())))
                }
                None if receipt.duplicate => unchanged += 1,
                None => opened += 1,
            }
        }
        bar.inc(chunk.len() as u64);
    }
    bar.finish_and_clear();
    let (outcome, invalid) = (refusals.finish(), standings.len() as u64 - opened - unchanged);
    if json {
        say_json(
            &json!({ "opened": opened, "duplicate": unchanged, "invalid": invalid, "through": through }),
        )?;
    } else {
        let [opened, unchanged, invalid] = [opened, unchanged, invalid].map(grouped);
        say(format!(
            "{board}: {opened} opened, {unchanged} already there, {invalid} invalid, through {through}"
        ))?;
    }
    Ok(outcome)
}
