//! The `scoregate` command.

mod boards;
mod check;
mod config;
mod demo;
mod export;
mod import;
mod output;
mod reading;
mod remote;
mod replay;
mod serve;
mod sets;
mod setup;
mod shadow;
mod tuning;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::output::Outcome;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An anti-cheat scoring gateway, with shadow boards that prove a ranking change before cutover.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done or the same, 1 diverged or refused by the gate, 2 trouble."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a made-up game with cheaters and shadows; needs nothing else installed
    Demo(demo::Args),
    /// Write a commented configuration
    Init(setup::InitArgs),
    /// Check a configuration
    Check(config::Source),
    /// Make keys
    #[command(subcommand)]
    Key(setup::KeyCommand),
    /// Run the gateway
    Serve(config::Source),
    /// Run a CSV or JSON Lines log through rules, boards and shadows
    Replay(replay::Args),
    /// Put a configuration's games in force on a running gateway
    Apply(shadow::ApplyArgs),
    /// Show what a change of rules would have done to the log, changing nothing
    Backtest(tuning::BacktestArgs),
    /// Propose caps and rates from the log's percentiles
    Suggest(tuning::SuggestArgs),
    /// List, diff and promote layouts, or compare sorted sets of your own
    #[command(subcommand)]
    Shadow(shadow::Command),
    /// Check the ledger's tables and every layout against the log
    Audit(shadow::AuditArgs),
    /// Build a layout afresh beside the one that serves, and then switch to it
    Rebuild(shadow::RebuildArgs),
    /// Send a file of results as a backfill, or bring in an existing leaderboard's sorted sets
    Import(Box<import::Args>),
    /// Write a whole table as CSV or JSON Lines
    Export(export::Args),
    /// Print the top of a board
    Top(boards::TopArgs),
    /// Print a player's rank
    Rank(boards::RankArgs),
    /// List a board's periods, and how far each is settled
    Periods(boards::PeriodsArgs),
    /// Settle a period that is over, or mark a revision final
    Settle(boards::SettleArgs),
}

#[tokio::main]
async fn main() -> ExitCode {
    let command = Cli::parse().command;
    let level = if matches!(command, Command::Serve(_)) { "info,sqlx=warn" } else { "warn" };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| level.into()))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
    let outcome = match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Init(args) => setup::init(&args),
        Command::Check(source) => check::run(&source),
        Command::Key(command) => setup::key(command),
        Command::Serve(source) => serve::run(&source).await,
        Command::Replay(args) => replay::run(args).await,
        Command::Apply(args) => shadow::apply(args).await,
        Command::Backtest(args) => tuning::backtest(args).await,
        Command::Suggest(args) => tuning::suggest(args).await,
        Command::Shadow(command) => shadow::run(command).await,
        Command::Audit(args) => shadow::audit(args).await,
        Command::Rebuild(args) => shadow::rebuild(args).await,
        Command::Import(args) => import::run(*args).await,
        Command::Export(args) => export::run(args).await,
        Command::Top(args) => boards::top(args).await,
        Command::Rank(args) => boards::rank(args).await,
        Command::Periods(args) => boards::periods(args).await,
        Command::Settle(args) => boards::settle(args).await,
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Outcome::Trouble
    }) as u8)
}
