//! Sends a file of results as a backfill. Ids come from the rows, so running it again counts nothing twice.

use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use scoregate_client::{Client, Verdict};
use scoregate_engine::replay::Counts;
use serde_json::json;

use crate::files::Rows;
use crate::output::{Outcome, Refusals, say, say_json};

const ROWS_A_REQUEST: usize = 2_000;

pub(super) async fn run(
    client: &Client,
    file: &Path,
    (mut rows, bar): (Rows, ProgressBar),
    json: bool,
) -> Result<Outcome> {
    let (mut counts, mut refusals, file) = (Counts::default(), Refusals::default(), file.display());
    let mut refuse = |counts: &mut Counts, line, error: &dyn std::fmt::Display| {
        counts.invalid += 1;
        refusals.add(&bar, || format!("{file}, line {line}: {error}"));
    };
    loop {
        let (mut lines, mut results) = (Vec::new(), Vec::new());
        while results.len() < ROWS_A_REQUEST
            && let Some(row) = rows.next()
        {
            let row = row.with_context(|| file.to_string())?;
            match row.result {
                Ok(result) => {
                    results.push(result);
                    lines.push(row.line);
                }
                Err(error) => refuse(&mut counts, row.line, &error),
            }
        }
        let Some(first) = lines.first() else { break };
        let stopped = || format!("stopped at line {first} of {file}; running this again is safe");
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
