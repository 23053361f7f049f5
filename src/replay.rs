//! `scoregate replay`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use scoregate_engine::replay::{self, DateOrder, Decimal, Reading, ReplayError, Rows, Summary};
use scoregate_engine::{Actor, Apply, Clock, Engine, EngineError, Ledger, Settings, Stores, wall_time};
use scoregate_gateway::EntryJson;
use scoregate_model::grouped;
use serde_json::json;

use crate::config::{Config, DEFAULT_FILE};
use crate::output::{self, Outcome, Refusals, say, table};
use crate::setup::named;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV or JSON Lines file of results, or - for standard input
    file: PathBuf,
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Needed if the configuration has more than one
    #[arg(long)]
    game: Option<String>,
    /// How many rows of each board to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: u64,
    #[arg(long)]
    json: bool,
    /// Also write the diffs as one web page
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Record the results in this ledger [default: a scratch one]
    #[arg(long, value_name = "URL")]
    ledger: Option<String>,
    /// Rank them in this store [default: memory]
    #[arg(long, value_name = "URL")]
    ranker: Option<String>,
    #[command(flatten, next_help_heading = "Reading the file")]
    reading: ReadingArgs,
}

#[derive(clap::Args)]
struct ReadingArgs {
    /// Take a field, stat or tags.NAME from a column of another name
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = pair::<String>)]
    column: Vec<(String, String)>,
    /// Give every row this value
    #[arg(long, value_name = "FIELD=VALUE", value_parser = pair::<String>)]
    set: Vec<(String, String)>,
    /// Multiply a stat, to make decimal scores whole
    #[arg(long, value_name = "STAT=1000", value_parser = pair::<std::num::NonZeroU32>)]
    scale: Vec<(String, std::num::NonZeroU32)>,
    /// The zone of times that have no offset [default: UTC]
    #[arg(long, value_name = "Asia/Seoul", value_parser = |name: &str| TimeZone::get(name))]
    zone: Option<TimeZone>,
    /// How to read a date such as 03/04/2026
    #[arg(long, value_name = "dmy|mdy|ymd", value_parser = named::<DateOrder>)]
    dates: Option<DateOrder>,
    /// The decimal mark, for a number such as 1,200
    #[arg(long, value_name = "point|comma", value_parser = named::<Decimal>)]
    decimal: Option<Decimal>,
}

fn pair<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("must be NAME=VALUE")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

impl From<ReadingArgs> for Reading {
    fn from(ReadingArgs { column, set, scale, zone, dates, decimal }: ReadingArgs) -> Self {
        let scales = scale.into_iter().map(|(stat, scale)| (stat, scale.get().into())).collect();
        Self { columns: column, constants: set, scales, zone, dates, decimal }
    }
}

pub(crate) async fn run(args: Args) -> Result<Outcome> {
    let config = Config::read(&args.config)?;
    let (name, definition) = config.game(args.game.as_deref())?;
    let file = args.file.display().to_string();
    let (bytes, bar): (Box<dyn Read + Send>, _) = if file == "-" {
        (
            Box::new(std::io::stdin()),
            ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {bytes}")?),
        )
    } else {
        let opened = std::fs::File::open(&args.file).with_context(|| format!("cannot read {file}"))?;
        let style =
            ProgressStyle::with_template("Replaying {wide_bar} {percent}% of {total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(opened.metadata()?.len()).with_style(style);
        (Box::new(opened), bar)
    };
    let rows = Rows::open(bar.wrap_read(bytes), &definition.stats, args.reading.into())
        .with_context(|| file.clone())?;
    rows.notices().iter().for_each(|notice| bar.suspend(|| eprintln!("note: {notice}")));

    // What the file names is a gateway's own storage, which a trial must not touch.
    let in_memory = config.rankers.keys().map(|name| (name.clone(), "memory".into())).collect();
    let stores = Stores::open(args.ranker.as_deref().unwrap_or("memory"), &in_memory)
        .map_err(|error| anyhow!("--{error}"))?;
    let ledger = match &args.ledger {
        Some(url) => Ledger::open(url).await.context("cannot open the ledger")?,
        None => Ledger::scratch().await?,
    };
    let engine = Engine::new(
        ledger,
        stores,
        Settings { clock: Clock::Replay { started: wall_time() }, ..Settings::default() },
    );
    let mut refusals = Refusals::default();
    let replaying = async {
        match engine.define(name, definition.clone(), Apply::IfNew, Actor::default()).await {
            Err(EngineError::Definition(error)) => return Err(config.explain(&error.at(name).at("games"))),
            Ok(defined) if !defined.in_force => bar.suspend(|| {
                eprintln!(
                    "note: the ledger's own definition of {name} is in force, and differs from the file's"
                )
            }),
            defined => drop(defined?),
        }
        let refused = |line, error| refusals.add(&bar, || format!("{file}, line {line}: {error}"));
        replay::run(&*engine.game(name)?, rows, args.top, refused).await.map_err(|error| match error {
            ReplayError::File(error) => anyhow!("{file}: {error}"),
            ReplayError::Engine(error) => error.into(),
        })
    };
    let summary = tokio::select! {
        summary = replaying => summary,
        () = crate::serve::stop_signal()? => Err(anyhow!("interrupted")),
    };
    bar.finish_and_clear();
    engine.stop().await;
    if args.ledger.is_none() {
        engine.discard_sorted_sets().await;
    }
    let (of_rows, summary) = (refusals.finish(), summary?);
    if args.json {
        print_json(&summary)?
    } else {
        print_text(&summary)?
    }
    output::write_html(args.html.as_deref(), summary.diffs.iter().map(|report| &**report))?;
    Ok(summary.diffs.iter().map(|report| report.measures.verdict.into()).fold(of_rows, Ord::max))
}

fn print_json(summary: &Summary) -> Result<()> {
    let boards = summary.boards.iter().map(|(name, board)| {
        (name, json!({ "total": board.total, "entries": board.entries.iter().map(EntryJson::from).collect::<Vec<_>>() }))
    });
    let boards: BTreeMap<_, _> = boards.collect();
    output::say_json(
        &json!({ "results": summary.results, "rules": summary.rules, "boards": boards, "diffs": summary.diffs }),
    )
}

fn print_text(summary: &Summary) -> Result<()> {
    let replay::Counts { accepted, held, rejected, duplicate, invalid } = summary.results;
    let [accepted, held, rejected, duplicate, invalid] =
        [accepted, held, rejected, duplicate, invalid].map(grouped);
    say(format!(
        "Results: {accepted} accepted, {held} held, {rejected} rejected, {duplicate} duplicate, {invalid} invalid"
    ))?;
    if !summary.rules.is_empty() {
        say(format!(
            "\n{}",
            table(
                ["Rule", "Findings"],
                summary.rules.iter().map(|(rule, count)| [rule.clone(), grouped(*count)])
            )
        ))?;
    }
    for (name, board) in &summary.boards {
        let rows = board.entries.iter().map(|entry| {
            let values: Vec<_> =
                [entry.score].iter().chain(&entry.then).map(|value| grouped(*value)).collect();
            [
                entry.rank.to_string(),
                entry.player.to_string(),
                values.join(" / "),
                entry.achieved_at.map(|at| at.to_string()).unwrap_or_default(),
            ]
        });
        say(format!("\nBoard {name}: {} player(s)", grouped(board.total)))?;
        if !board.entries.is_empty() {
            say(table(["Rank", "Player", "Score", "Achieved at"], rows))?;
        }
    }
    summary.diffs.iter().try_for_each(|report| say(format!("\n{}", report.to_string().trim_end())))
}
