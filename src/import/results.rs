//! Sends a file of results as a backfill. Ids come from the rows, so running it again counts nothing twice.

use anyhow::{Context, Result};
use scoregate_client::{Client, Error, Verdict};
use scoregate_engine::Counts;
use scoregate_model::ResultId;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::files::ResultFile;
use crate::output::{Outcome, Refusals, say, say_json};

const ROWS_A_REQUEST: usize = 2_000;

pub(super) async fn run(client: &Client, file: &ResultFile, json: bool) -> Result<Outcome> {
    file.vet(async |id| is_recorded(client, id).await).await?;
    let (ResultFile { name, bar, .. }, mut rows) = (file, file.rows("Importing")?);
    let flag = if file.repeats_are_in_doubt() { ", with --again" } else { "" };
    let (mut counts, mut refusals) = (Counts::default(), Refusals::default());
    let mut refuse = |counts: &mut Counts, line, error: &dyn std::fmt::Display| {
        counts.invalid += 1;
        refusals.add(bar, || format!("{name}, line {line}: {error}"));
    };
    loop {
        let (mut lines, mut results) = (Vec::new(), Vec::new());
        while results.len() < ROWS_A_REQUEST
            && let Some(row) = rows.next()
        {
            let row = row?;
            match row.result {
                Ok(result) => {
                    results.push(result);
                    lines.push(row.line);
                }
                Err(error) => refuse(&mut counts, row.line, &error),
            }
        }
        let Some(first) = lines.first() else { break };
        let stopped = || format!("stopped at line {first} of {name}; running this again is safe{flag}");
        let outcomes = client.backfill(&results).await.with_context(stopped)?;
        for (line, outcome) in lines.into_iter().zip(outcomes) {
            match outcome.map(|receipt| (receipt.duplicate, receipt.verdict)) {
                Ok((true, _)) => counts.duplicate += 1,
                Ok((_, Verdict::Accepted)) => counts.accepted += 1,
                Ok((_, Verdict::Held)) => counts.held += 1,
                Ok((_, Verdict::Rejected)) => counts.rejected += 1,
                Err(problem) => refuse(&mut counts, line, &problem),
            }
        }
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
