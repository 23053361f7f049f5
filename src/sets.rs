//! `scoregate shadow compare`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use scoregate_engine::shadow::{Report, Sets, Sides, compare_sets};
use scoregate_engine::wall_time;
use scoregate_model::{Encoding, Order, Span};

use crate::output::{self, Outcome};
use crate::setup::named;

#[derive(clap::Args)]
pub(crate) struct CompareArgs {
    /// The Redis that holds the live sets
    #[arg(long, value_name = "URL")]
    redis: String,
    /// The live set's key, or a pattern such as 'board:*' for its shards; may be repeated
    #[arg(long, value_name = "KEY", required = true)]
    live: Vec<String>,
    /// plain, exact, or packed:MULTIPLIER:TICK:UNTIL
    #[arg(long, value_name = "ENCODING", default_value = "plain")]
    live_encoding: Encoding,
    /// The candidate's key or pattern; may be repeated
    #[arg(long, value_name = "KEY", required = true)]
    candidate: Vec<String>,
    #[arg(long, value_name = "ENCODING", default_value = "plain")]
    candidate_encoding: Encoding,
    /// The Redis that holds the candidate's [default: the same]
    #[arg(long, value_name = "URL")]
    candidate_redis: Option<String>,
    /// desc if the highest score ranks first, or asc
    #[arg(long, default_value = "desc", value_parser = named::<Order>)]
    order: Order,
    /// The pause before members that differ are read again; at least as long as the candidate can lag
    #[arg(long, value_name = "DURATION", default_value = "250ms")]
    pause: Span,
    #[arg(long)]
    json: bool,
    /// Also write the report as a web page
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

pub(crate) async fn compare(args: CompareArgs) -> Result<Outcome> {
    let candidate_redis = args.candidate_redis.as_ref().unwrap_or(&args.redis);
    let sides = Sides {
        live: Sets::open(&args.redis, &args.live, args.live_encoding, args.order)
            .await
            .context("the live side")?,
        candidate: Sets::open(candidate_redis, &args.candidate, args.candidate_encoding, args.order)
            .await
            .context("the candidate")?,
    };
    let report = compare_sets(sides, args.order, args.pause.duration()).await?;
    output::report(
        &Report { board: args.live.join(", "), created_at: wall_time(), ..report },
        args.json,
        args.html.as_deref(),
    )
}
