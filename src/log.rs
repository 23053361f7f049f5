//! `scoregate log`.

use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use scoregate_client::{Client, Error};
use serde_json::Value;

use crate::output::Outcome;
use crate::remote::Remote;

const POLL: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Begin past this entry: the `seq` of the last line that you have
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    /// That line's `time`, to be told if the ledger has gone back since
    #[arg(long, value_name = "TIME", requires = "after")]
    time: Option<String>,
    /// Stay, and print entries as they come, through a gateway's restarts
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(Args { after, time, follow, remote }: Args) -> Result<Outcome> {
    let mut last = (after, time);
    let (client, mut out) = (remote.client().await?, BufWriter::new(std::io::stdout()));
    loop {
        let copied = copy(&client, &mut last, &mut out).await;
        let pause = match copied.and(out.flush().map_err(Into::into)) {
            Err(error) if crate::output::is_broken_pipe(&error) => {
                return Ok(Outcome::Same);
            }
            Err(error) if follow && error.downcast_ref().is_some_and(Error::is_transient) => {
                eprintln!("note: {error:#}; trying again");
                RETRY_AFTER
            }
            Ok(()) if follow => POLL,
            done => return done.map(|()| Outcome::Same),
        };
        tokio::time::sleep(pause).await;
    }
}

async fn copy(
    client: &Client,
    (after, time): &mut (u64, Option<String>),
    out: &mut impl Write,
) -> Result<()> {
    let mut lines =
        client.get(&["log"]).query(&[("after", *after)]).query(&[("time", &time)]).lines().await?;
    while let Some(line) = lines.next::<Value>().await? {
        writeln!(out, "{line}")?;
        (*after, *time) = (line["seq"].as_u64().unwrap_or(*after), line["time"].as_str().map(String::from));
    }
    Ok(())
}
