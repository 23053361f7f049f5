//! The `scoregate` command.

mod apply;
mod audit;
mod boards;
mod check;
mod config;
mod demo;
mod export;
mod files;
mod import;
mod keys;
mod log;
mod output;
mod remote;
mod replay;
mod scan;
mod serve;
mod sets;
mod setup;
mod shadow;
mod tuning;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::output::Outcome;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An anti-cheat scoring gateway, with shadow boards that prove a ranking change before cutover.
#[derive(Parser)]
#[command(
    version,
    after_help = "Cases and bans are worked in a gateway's console, or over HTTP.\nExit status: 0 done or the same, 1 diverged or refused by the gate, 2 trouble."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a made-up game with cheaters and shadows; needs nothing else installed
    #[command(after_help = "Example:\n  scoregate demo --listen 127.0.0.1:9000")]
    Demo(demo::Args),
    /// Write a commented configuration
    #[command(after_help = "Example:\n  scoregate init -c arcade.toml")]
    Init(setup::InitArgs),
    /// Check a configuration
    #[command(after_help = "Example:\n  scoregate check -c arcade.toml")]
    Check(config::Source),
    /// Make, list and end keys
    #[command(subcommand)]
    #[command(
        after_help = "Examples:\n  scoregate key new admin >> scoregate.toml\n  scoregate key create match-eu --roles submit --games arena\n  scoregate key revoke match-eu"
    )]
    Key(keys::Command),
    /// Run the gateway
    #[command(
        after_help = "Examples:\n  scoregate serve\n  scoregate serve --ledger postgres://scoregate@db/scoregate --ranker redis://cache:6379"
    )]
    Serve(config::Source),
    /// Run a CSV or JSON log through rules, detectors, boards and shadows
    #[command(
        after_help = "Examples:\n  scoregate replay results.csv --top 20\n  scoregate replay goals.csv --column player=scorer --set goals=1"
    )]
    Replay(replay::Args),
    /// Put a configuration's games in force on a running gateway. Its other settings need a restart
    #[command(after_help = "Examples:\n  scoregate apply -c scoregate.toml\n  scoregate apply --prune")]
    Apply(apply::Args),
    /// Show what a change of rules would have done to the log. Only --open-cases changes anything
    #[command(after_help = "Example:\n  scoregate backtest -c stricter.toml")]
    Backtest(tuning::BacktestArgs),
    /// Wait until the detectors have judged the whole log, and say what they found
    #[command(after_help = "Example:\n  scoregate scan --json")]
    Scan(remote::Remote),
    /// Propose detectors, and caps and rates that spare the log's best players
    #[command(after_help = "Example:\n  scoregate suggest --percentile 99.9")]
    Suggest(tuning::SuggestArgs),
    /// List, diff and promote layouts and rankings, or compare sorted sets of your own
    #[command(subcommand)]
    #[command(
        after_help = "Examples:\n  scoregate shadow list\n  scoregate shadow diff season wide --html report.html\n  scoregate shadow promote season wide"
    )]
    Shadow(shadow::Command),
    /// Check the ledger's tables and every layout against the log
    #[command(after_help = "Example:\n  scoregate audit --repair")]
    Audit(audit::Args),
    /// Build a layout afresh beside the one that serves, and then switch to it
    #[command(after_help = "Example:\n  scoregate rebuild season wide")]
    Rebuild(shadow::RebuildArgs),
    /// Send a file of results as a backfill, or bring in an existing leaderboard's sorted sets
    #[command(
        after_help = "Examples:\n  scoregate import results.csv.gz --zone Asia/Seoul\n  scoregate import --board season --redis redis://old:6379 --key season --through now"
    )]
    Import(Box<import::Args>),
    /// Write a whole table as CSV, JSON Lines or a workbook
    #[command(after_help = "Example:\n  scoregate export daily --period previous --settled -o prizes.csv")]
    Export(export::Args),
    /// Print a game's log as JSON Lines
    #[command(after_help = "Example:\n  scoregate log --after 1000 --follow")]
    Log(log::Args),
    /// Print the top of a board
    #[command(
        after_help = "Examples:\n  scoregate top season -n 20\n  scoregate top daily --period 2026-12-01 --tag region=eu"
    )]
    Top(boards::TopArgs),
    /// Print a player's rank
    #[command(after_help = "Example:\n  scoregate rank season ana --around 3")]
    Rank(boards::RankArgs),
    /// List a board's periods, and how far each is settled
    #[command(after_help = "Example:\n  scoregate periods daily")]
    Periods(boards::PeriodsArgs),
    /// Settle a period that is over, or mark a revision final
    #[command(
        after_help = "Examples:\n  scoregate settle daily --period 2026-12-01\n  scoregate settle daily --period 2026-12-01 --finalize 1"
    )]
    Settle(boards::SettleArgs),
    /// Print the JSON Schema of the configuration, for editors
    #[command(after_help = "Example:\n  scoregate schema > scoregate.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(scoregate completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// A gateway logs JSON, unless a person is watching.
fn start_log(is_gateway: bool) {
    let (level, is_watched) =
        (if is_gateway { "info,sqlx=warn" } else { "warn" }, std::io::stderr().is_terminal());
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| level.into());
    // With its disk full, a gateway must go on without its log.
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if is_gateway && !is_watched {
        log.json().flatten_event(true).init()
    } else {
        log.with_ansi(is_watched).init()
    }
}

fn main() -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().expect("threads can be started");
    let code = runtime.block_on(run());
    // Dropping it would wait for as long as a look-up of a name hangs.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    code
}

async fn run() -> ExitCode {
    let command = Cli::parse().command;
    start_log(matches!(command, Command::Serve(_)));
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
    let outcome = match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Init(args) => setup::init(&args),
        Command::Check(source) => check::run(&source),
        Command::Key(command) => keys::run(command).await,
        Command::Log(args) => log::run(args).await,
        Command::Serve(source) => serve::run(&source).await,
        Command::Replay(args) => replay::run(args).await,
        Command::Apply(args) => apply::run(args).await,
        Command::Backtest(args) => tuning::backtest(args).await,
        Command::Scan(remote) => scan::run(remote).await,
        Command::Suggest(args) => tuning::suggest(args).await,
        Command::Shadow(command) => shadow::run(command).await,
        Command::Audit(args) => audit::run(args).await,
        Command::Rebuild(args) => shadow::rebuild(args).await,
        Command::Import(args) => import::run(*args).await,
        Command::Export(args) => export::run(args).await,
        Command::Top(args) => boards::top(args).await,
        Command::Rank(args) => boards::rank(args).await,
        Command::Periods(args) => boards::periods(args).await,
        Command::Settle(args) => boards::settle(args).await,
        Command::Schema => output::say_json(&schemars::schema_for!(config::Config)).map(|()| Outcome::Same),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "scoregate", &mut script);
            output::say(String::from_utf8_lossy(&script)).map(|()| Outcome::Same)
        }
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("error: {:#}", remote::with_advice(error));
        Outcome::Trouble
    }) as u8)
}
