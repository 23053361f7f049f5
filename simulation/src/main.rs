//! Runs two or three engines in one thread, on virtual time and under faults, all from one seed.
//! docs/faults.md explains it.

mod checker;
mod clients;
mod cluster;
mod database;
mod faults;
mod history;
mod machine;
mod model;
mod run;
mod world;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use parking_lot::Mutex;
use scoregate_model::grouped;
use sha2::{Digest, Sha256};

use crate::checker::Kind;
use crate::history::Order;

const VIOLATIONS_SHOWN: usize = 5;

/// An engine restarts a task that panics, so nothing else would tell.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Runs Scoregate's engines under faults, and checks what their clients saw. A seed always gives the same run.
#[derive(Parser)]
struct Args {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 1)]
    seeds: u64,
    /// Write every statement, fault and answer of the last run to this file
    #[arg(long)]
    trace: Option<PathBuf>,
}

fn main() -> std::io::Result<ExitCode> {
    let (args, report_panic) = (Args::parse(), std::panic::take_hook());
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.lock().push(panic.to_string());
        report_panic(panic);
    }));
    let (mut faults, mut work, mut failed) = (BTreeMap::<_, u64>::new(), [0; 4], Vec::new());
    for seed in (args.seed..).take(args.seeds as usize) {
        let Ok(run::Outcome { world, history, mut violations }) =
            std::panic::catch_unwind(|| run::simulate(seed))
        else {
            println!("seed {seed}: FAILED by a panic");
            return Ok(ExitCode::FAILURE);
        };
        violations.extend(PANICS.lock().drain(..).map(|panic| (Kind::Wrong, panic)));
        let (trace, struck) = (world.trace.lock(), world.faults.lock());
        args.trace.iter().try_for_each(|path| std::fs::write(path, &*trace))?;
        let verdict = if violations.is_empty() { "passed" } else { "FAILED" };
        println!(
            "seed {seed}: {verdict}, {} faults, trace {:.16}",
            struck.values().sum::<u64>(),
            hex::encode(Sha256::digest(&*trace))
        );
        violations.iter().take(VIOLATIONS_SHOWN).for_each(|(kind, what)| println!("  {kind:?}: {what}"));
        failed.extend(violations.first().map(|_| seed));

        struck.iter().for_each(|(kind, count)| *faults.entry(kind.clone()).or_default() += count);
        let promotions = history.landed().filter(|(.., order)| matches!(order, Order::Promote)).count();
        let done = [
            history.results.len(),
            history.reads.len(),
            promotions,
            history.settlements.iter().map(Vec::len).sum(),
        ];
        work.iter_mut().zip(done).for_each(|(total, more)| *total += more as u64);
    }
    let [results, reads, promotions, revisions] = work.map(grouped);
    println!("{} faults: {faults:?}", grouped(faults.values().sum::<u64>()));
    println!("{results} results, {reads} reads, {promotions} promotions and {revisions} revisions");
    let Some(first) = failed.first() else { return Ok(ExitCode::SUCCESS) };
    println!("These seeds failed: {failed:?}. To replay one: scripts/simulate --seed {first} --trace FILE");
    Ok(ExitCode::FAILURE)
}
