//! `scoregate import`: a file of results, or an existing leaderboard's sorted sets.

mod results;
mod sets;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::files::{Destination, ReadingArgs, ResultFile};
use crate::output::Outcome;
use crate::remote::{Outline, Remote};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").args(["file", "redis"]).required(true))]
pub(crate) struct Args {
    /// A CSV or JSON file of results, or - for standard input, whose lines are sent as they come if they have ids
    #[arg(conflicts_with = "Sets")]
    file: Option<PathBuf>,
    /// Send them as a match server would, so that they can be late, and not as history
    #[arg(long, requires = "file")]
    live: bool,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten, next_help_heading = "Sorted sets, in place of a file")]
    sets: Option<sets::Args>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(Args { file, live, mut reading, sets, remote }: Args) -> Result<Outcome> {
    let client = remote.client().await?;
    let Outline { stats, boards } = Outline::of(&client).await?;
    match (file, sets) {
        (Some(file), _) => {
            let game =
                Destination { stats, zones: boards.into_iter().filter_map(|board| board.zone).collect() };
            reading.is_live = live;
            let file = if file.as_os_str() == "-" {
                ResultFile::follow(reading, &game)
            } else {
                ResultFile::open(&file, reading, &game)
            };
            results::run(client, file?, live, remote.json).await
        }
        (None, Some(sets)) => sets::run(&client, sets, reading.scales(&stats)?, &boards, remote.json).await,
        (None, None) => bail!("name a file, or sorted sets with --redis"),
    }
}
