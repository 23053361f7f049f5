//! `scoregate replay`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use scoregate_engine::{
    Actor, Apply, Clock, Engine, EngineError, Ledger, Settings, Stores, Summary, replay, wall_time,
};
use scoregate_gateway::EntryJson;
use scoregate_model::{Catalog, Player, grouped};
use serde_json::json;

use crate::boards::{Row, heading};
use crate::config::{Config, DEFAULT_FILE};
use crate::files::{Destination, ReadingArgs, ResultFile};
use crate::output::{self, Outcome, Refusals, say, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV or JSON file of results, or - for standard input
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
    /// In each diff of a ranking, show the results that make the difference for this player
    #[arg(long)]
    player: Option<String>,
    /// Record the results in this ledger [default: a scratch one]
    #[arg(long, value_name = "URL")]
    ledger: Option<String>,
    /// Rank them in this store [default: memory]
    #[arg(long, value_name = "URL")]
    ranker: Option<String>,
    #[command(flatten)]
    reading: ReadingArgs,
}

pub(crate) async fn run(args: Args) -> Result<Outcome> {
    let config = Config::read(&args.config)?;
    let (name, definition) = config.game(args.game.as_deref())?;
    ensure!(
        args.ledger.is_some() || !args.reading.again && args.reading.source.is_none(),
        "--again and --source do not apply without --ledger, because a scratch ledger starts empty"
    );
    let schedules = Catalog::of(definition)?.boards.into_values().filter_map(|board| board.ranking.schedule);
    let zones = schedules.map(|schedule| schedule.zone().into()).collect();
    let mut file =
        ResultFile::open(&args.file, args.reading, &Destination { stats: definition.stats.clone(), zones })?;
    let bar = &file.bar.clone();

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
        let game = engine.game(name)?;
        if args.ledger.is_some() {
            file.vet(async |id| match game.desk.result(id).await {
                Err(EngineError::Unknown { .. }) => Ok(false),
                found => Ok(found.map(|_| true)?),
            })
            .await?;
        }
        let rows = file.rows("Replaying")?;
        let refused = |line, error| refusals.add(bar, || format!("{}, line {line}: {error}", file.name));
        let mut summary = replay(&game, rows, args.top, refused).await?;
        if let Some(player) = args.player.as_deref().map(Player::parse).transpose()? {
            ensure!(
                summary.diffs.iter().any(|report| report.movement.is_some()),
                "--player does not apply, because no board has a second ranking"
            );
            for report in summary.diffs.iter_mut().filter(|report| report.movement.is_some()) {
                *report = game.verifier.explained((**report).clone(), Some(&player)).await?.into();
            }
        }
        Ok(summary)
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
        (name, json!({ "period": board.period, "total": board.total, "entries": board.entries.iter().map(EntryJson::from).collect::<Vec<_>>() }))
    });
    let boards: BTreeMap<_, _> = boards.collect();
    output::say_json(
        &json!({ "results": summary.results, "rules": summary.rules, "silent": summary.silent, "suspects": summary.suspects, "boards": boards, "diffs": summary.diffs }),
    )
}

fn print_text(summary: &Summary) -> Result<()> {
    say(summary.results)?;
    if !summary.rules.is_empty() {
        say(format!(
            "\n{}",
            table(
                ["Rule", "Findings"],
                summary.rules.iter().map(|(rule, count)| [rule.clone(), grouped(*count)])
            )
        ))?;
    }
    crate::scan::print_silences(&summary.silent)?;
    if !summary.suspects.is_empty() {
        say(format!("\n{}", crate::scan::suspects(&summary.suspects)))?;
    }
    for (name, board) in &summary.boards {
        let rows = board.entries.iter().map(|entry| Row {
            rank: entry.rank,
            tier: entry.tier.clone().flatten(),
            player: Some(entry.player.clone()),
            score: entry.score,
            then: entry.then.clone(),
            achieved_at: entry.achieved_at,
            exact: entry.exact,
        });
        say(format!(
            "\nBoard {}",
            heading(name, board.period.as_ref(), board.total, crate::boards::entrant(board.is_of_groups))
        ))?;
        if !board.entries.is_empty() {
            say(Row::table(rows))?;
        }
    }
    summary.diffs.iter().try_for_each(|report| say(format!("\n{}", report.to_string().trim_end())))
}
