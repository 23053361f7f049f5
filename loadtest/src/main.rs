//! Puts load on a gateway, and then checks the board against what it acknowledged.

mod bare;
mod check;

mod drive;
mod report;
mod workload;

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use scoregate_client::Client;
use serde_json::value::RawValue;

use crate::check::Board;
use crate::workload::{Shape, Workload};

const EXAMPLES: &str = "Examples:
  scoregate-loadtest http://127.0.0.1:8700 --fill                    # the peak rate
  scoregate-loadtest http://127.0.0.1:8700 --rate 2000 --plot p.svg  # latency at a set rate";

/// Load for a Scoregate gateway. Its results stay in the ledger, so give it a game of its own.
/// A key with the roles submit and read, if one is needed, is read from SCOREGATE_KEY.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Load {
    #[arg(env = "SCOREGATE_URL")]
    url: String,
    #[arg(long, default_value = "arena")]
    game: String,
    /// A board without `where` or `min_results`. Its scores are checked if they are a stat's sum, balance or best
    #[arg(long, default_value = "season")]
    board: String,
    #[arg(long, default_value = "64")]
    connections: NonZeroU32,
    /// Seconds to measure
    #[arg(long, default_value_t = 8)]
    seconds: u32,
    /// Requests a second, each timed from when it was due [default: as fast as they are answered]
    #[arg(long)]
    rate: Option<NonZeroU32>,
    /// Give every player one result before measuring
    #[arg(long)]
    fill: bool,
    /// Check the scores of no more than this many players
    #[arg(long, value_name = "PLAYERS", default_value = "1000000")]
    check: NonZeroU64,
    /// Use a minimal HTTP client that never retries, for a load that shares its cores with the gateway
    #[arg(long)]
    bare: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Draw latency by percentile
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Traffic")]
    shape: Shape,
}

/// Returns the last entry that it wrote.
async fn fill(client: &Client, workload: &mut Workload, players: u64) -> Result<i64> {
    const PLAYERS_A_REQUEST: u64 = 2_000;
    let bar = ProgressBar::new(players);
    let batches = (0..players).step_by(PLAYERS_A_REQUEST as usize).map(|first| {
        let results = (first..players.min(first + PLAYERS_A_REQUEST))
            .map(|player| RawValue::from_string(workload.first_result(player)));
        results.collect::<Result<Vec<_>, _>>()
    });
    let sent = stream::iter(batches).map(async |batch| {
        let receipts = client.submit_all(&batch?).await?.into_iter().collect::<Result<Vec<_>, _>>()?;
        bar.inc(receipts.len() as u64);
        anyhow::Ok(receipts.iter().map(|receipt| receipt.seq).max().unwrap_or(0))
    });
    sent.buffer_unordered(3).try_fold(0, async |last, seq| Ok(seq.max(last))).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (load, secret) = (Load::parse(), std::env::var("SCOREGATE_KEY").ok());
    let client =
        secret.iter().fold(Client::new(&load.url, &load.game)?, |client, secret| client.with_key(secret));
    client.clone().with_patience(Default::default()).games().await?;

    let board = Board::find(&client, &load.board, load.shape.segments).await?;
    let mut workload = Workload::new(&load.shape, &board.stat)?;
    let filled = fill(&client, &mut workload, if load.fill { load.shape.players.get() } else { 0 }).await?;
    let checked = if load.seconds > 0 && workload.submits() && board.is_checkable {
        workload.population().min(load.check.get())
    } else {
        0
    };
    let before = board.scores(checked, filled).await?;

    let mut measured = drive::run(&load, (&client, secret.as_deref()), workload, checked).await?;
    // The clock stops only when the board has the last result, so a lagging ranker gains nothing.
    board.wait_for(measured.acknowledged.last_seq).await?;
    let seconds = measured.began.elapsed().as_secs_f64();
    let after = board.scores(checked, measured.acknowledged.last_seq).await?;
    measured.players_checked = board.check(&before, &after, &measured.acknowledged)?;

    if let Some(path) = &load.plot {
        report::plot(&measured, path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    println!(
        "{}",
        if load.json {
            report::json(&measured, seconds).to_string()
        } else {
            report::text(&measured, seconds)
        }
    );
    Ok(())
}
