//! Sends a file or a stream of results. Ids come from the rows, so running it again counts nothing twice.

use std::time::Duration;

use anyhow::{Context, Result};
use scoregate_client::{Client, Error, Verdict};
use scoregate_engine::Counts;
use scoregate_model::ResultId;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::files::ResultFile;
use crate::output::{Outcome, Refusals, say, say_json};

const ROWS_A_REQUEST: usize = 2_000;

pub(super) async fn run(client: Client, mut file: ResultFile, live: bool, json: bool) -> Result<Outcome> {
    file.vet(async |id| is_recorded(&client, id).await).await?;
    // What a queue has handed over may not come again, so a stream outwaits any outage and names every refusal.
    let (client, mut refusals) = if file.is_stream() {
        (client.with_patience(Duration::MAX), Refusals::all())
    } else {
        (client, Refusals::default())
    };
    let (mut all, (sender, mut rows)) = (file.rows("Importing")?, tokio::sync::mpsc::channel(ROWS_A_REQUEST));
    std::thread::spawn(move || all.try_for_each(|row| sender.blocking_send(row).map_err(drop)));
    let ResultFile { name, bar, .. } = &file;
    let flag = if file.repeats_are_in_doubt() { ", with --again" } else { "" };
    let (mut counts, mut come) = (Counts::default(), Vec::new());
    let mut refuse = |counts: &mut Counts, line, error: &dyn std::fmt::Display| {
        counts.invalid += 1;
        refusals.add(bar, || format!("{name}, line {line}: {error}"));
    };
    while rows.recv_many(&mut come, ROWS_A_REQUEST).await > 0 {
        let (mut lines, mut results, mut broken) = (Vec::new(), Vec::new(), Ok(()));
        for row in come.drain(..).map_while(|row| row.map_err(|error| broken = Err(error)).ok()) {
            match row.result {
                Ok(result) => {
                    results.push(result);
                    lines.push(row.line);
                }
                Err(error) => refuse(&mut counts, row.line, &error),
            }
        }
        let first = lines.first().copied().unwrap_or_default();
        let stopped = || format!("stopped at line {first} of {name}; running this again is safe{flag}");
        let outcomes = if live { client.submit_all(&results).await } else { client.backfill(&results).await }
            .with_context(stopped)?;
        for (line, outcome) in lines.into_iter().zip(outcomes) {
            match outcome.map(|receipt| (receipt.duplicate, receipt.verdict)) {
                Ok((true, _)) => counts.duplicate += 1,
                Ok((_, Verdict::Accepted)) => counts.accepted += 1,
                Ok((_, Verdict::Held)) => counts.held += 1,
                Ok((_, Verdict::Rejected)) => counts.rejected += 1,
                Err(problem) => refuse(&mut counts, line, &problem),
            }
        }
        broken?;
    }
    bar.finish_and_clear();
    if json {
        say_json(&json!({ "results": counts }))?
    } else {
        say(counts)?
    }
    Ok(refusals.finish())
}

async fn is_recorded(client: &Client, id: &ResultId) -> Result<bool> {
    match client.get(&["results", id.as_str()]).send::<IgnoredAny>().await {
        Ok(_) => Ok(true),
        Err(Error::Refused(problem)) if problem.code == "unknown_result" => Ok(false),
        Err(error) => Err(error.into()),
    }
}
