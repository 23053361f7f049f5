//! Sends a file of results as a backfill. Ids come from the rows, so running it again counts nothing twice.

use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use reqwest::Method;
use scoregate_engine::replay::{Counts, Rows};
use scoregate_model::{Receipt, limits};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::output::{Outcome, Refusals, say, say_json};
use crate::remote::{Client, Problem};

const ROWS_A_REQUEST: usize = 2_000;

#[derive(Serialize)]
struct Batch {
    results: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Receipts {
    receipts: Vec<Answer>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Recorded(Receipt),
    Refused { error: Problem },
}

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
        let (mut lines, mut results, mut bytes) = (Vec::new(), Vec::new(), 0);
        while results.len() < ROWS_A_REQUEST
            && bytes < limits::BODY_BYTES / 2
            && let Some(row) = rows.next()
        {
            let row = row.with_context(|| file.to_string())?;
            match row.result {
                Ok(result) => {
                    let result = to_raw_value(&result)?;
                    bytes += result.get().len();
                    results.push(result);
                    lines.push(row.line);
                }
                Err(error) => refuse(&mut counts, row.line, &error),
            }
        }
        let Some(first) = lines.first() else { break };
        let request =
            client.of_game(Method::POST, &["batches"]).query(&[("backfill", true)]).json(&Batch { results });
        let stopped = || format!("stopped at line {first} of {file}; running this again is safe");
        let Receipts { receipts } = client.send(request).await.with_context(stopped)?;
        for (line, answer) in lines.into_iter().zip(receipts) {
            match answer {
                Answer::Recorded(receipt) => counts.add(&receipt),
                Answer::Refused { error } => refuse(&mut counts, line, &error),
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
