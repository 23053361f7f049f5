//! What match servers send.

use std::collections::BTreeMap;

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Flags, Game, wall_time};
use scoregate_model::{InvalidField, Receipt, ResultId, Submission, Verdict, limits};
use serde::{Deserialize, Serialize};

use super::boards::entries::Int64;
use super::boards::standings::{OnBoard, by_board};
use crate::auth::Role;
use crate::http::{Caller, Items, Params, Problem, Raw, Result, Submitter, parse_json};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Manner {
    /// Never late, whatever its `at`. Needs the role `admin`.
    backfill: bool,
    /// Record all of the results or none.
    atomic: bool,
    /// Add the player's score and rank on each board to each receipt.
    standings: bool,
    int64: Int64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Receipt")]
pub(crate) struct Recorded {
    #[serde(flatten)]
    receipt: Receipt,
    /// If asked for. Null if they could not be read, which does not undo the receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    standings: Option<Option<BTreeMap<String, OnBoard>>>,
}

impl Manner {
    fn allow(&self, caller: &Caller) -> Result<()> {
        if self.backfill { caller.require(Role::Admin) } else { Ok(()) }
    }

    async fn record(
        &self,
        caller: &Caller,
        game: &Game,
        results: Vec<Result<Submission, InvalidField>>,
    ) -> Result<Vec<Result<Recorded, EngineError>>> {
        let whose = results.iter().filter(|_| self.standings).map(|result| {
            result.as_ref().ok().map(|result| (result.player.clone(), result.at.unwrap_or_else(wall_time)))
        });
        let whose: Vec<_> = whose.collect();
        let submitted = game.writer.submit(
            results,
            Flags { backfill: self.backfill, atomic: self.atomic, key: caller.key_name().map(Into::into) },
        );
        let answers = tokio::time::timeout(caller.app.request_timeout, submitted).await;
        let answers =
            answers.map_err(|_| Problem::ledger_unavailable("no commit within request_timeout".into()))??;
        count(game, &answers);

        let wanted: Vec<_> = whose
            .into_iter()
            .zip(&answers)
            .filter_map(|(whose, answer)| whose.filter(|_| answer.is_ok()))
            .collect();
        let found = if wanted.is_empty() {
            Vec::new()
        } else {
            Box::pin(game.boards.standings(&wanted)).await.unwrap_or_default()
        };
        let mut found = found.into_iter().map(|found| Some(by_board(found?, self.int64)));
        let recorded = answers.into_iter().map(|answer| {
            Ok(Recorded { receipt: answer?, standings: self.standings.then(|| found.next().flatten()) })
        });
        Ok(recorded.collect())
    }
}

fn count(game: &Game, answers: &[Result<Receipt, EngineError>]) {
    let kind = |answer: &Result<Receipt, _>| match answer {
        Err(_) => "invalid",
        Ok(Receipt { duplicate: true, .. }) => "duplicate",
        Ok(Receipt { verdict: Verdict::Accepted, .. }) => "accepted",
        Ok(Receipt { verdict: Verdict::Held, .. }) => "held",
        Ok(Receipt { verdict: Verdict::Rejected, .. }) => "rejected",
    };
    for alike in answers.chunk_by(|a, b| kind(a) == kind(b)) {
        metrics::counter!("scoregate_results_total", "game" => game.name().to_owned(), "verdict" => kind(&alike[0])).increment(alike.len() as u64);
    }
    for receipt in answers.iter().flatten().filter(|receipt| !receipt.duplicate) {
        for finding in &receipt.findings {
            metrics::counter!("scoregate_findings_total", "game" => game.name().to_owned(), "rule" => finding.rule.clone()).increment(1);
        }
        for board in &receipt.late {
            metrics::counter!("scoregate_late_results_total", "game" => game.name().to_owned(), "board" => board.clone()).increment(1);
        }
        for missed in &receipt.unscored {
            metrics::counter!("scoregate_unscored_total", "game" => game.name().to_owned(), "board" => missed.board.clone()).increment(1);
        }
        for board in &receipt.unsegmented {
            metrics::counter!("scoregate_unsegmented_total", "game" => game.name().to_owned(), "board" => board.clone()).increment(1);
        }
    }
}

pub(crate) async fn submit(
    Submitter(caller, game): Submitter,
    Params(manner): Params<Manner>,
    body: Raw<Submission>,
) -> Result<Json<Recorded>> {
    manner.allow(&caller)?;
    let result = Submission::from_json(parse_json(&body.bytes)?)?;
    Ok(Json(manner.record(&caller, &game, vec![Ok(result)]).await?.pop().ok_or(EngineError::Stopping)??))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `results`")]
pub(crate) struct Batch<'a> {
    #[serde(borrow)]
    #[schemars(with = "Vec<Submission>", length(max = limits::BATCH_RESULTS))]
    results: Items<'a, { limits::BATCH_RESULTS }>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Receipts {
    /// One for each result, in order.
    receipts: Vec<Item>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Item {
    Recorded(Recorded),
    Refused { id: Option<ResultId>, error: Problem },
}

pub(crate) async fn submit_batch(
    Submitter(caller, game): Submitter,
    Params(manner): Params<Manner>,
    body: Raw<Batch<'static>>,
) -> Result<Json<Receipts>> {
    manner.allow(&caller)?;
    if game.writer.is_crowded() {
        return Err(EngineError::Overloaded.into());
    }
    let results = parse_json::<Batch<'_>>(&body.bytes)?.results.within_limit("results")?;
    let answers = manner
        .record(&caller, &game, results.iter().map(|json| Submission::from_json(json)).collect())
        .await?;
    let cause = answers
        .iter()
        .find_map(|answer| answer.as_ref().err().filter(|error| !matches!(error, EngineError::BatchAborted)));
    let aborted = cause.filter(|_| manner.atomic).cloned();
    let items = answers.into_iter().zip(results).map(|(answer, json)| match answer {
        Ok(receipt) => Item::Recorded(receipt),
        Err(error) => Item::Refused { id: Submission::id_in_json(json), error: error.into() },
    });
    let receipts: Vec<_> = items.collect();
    match aborted {
        Some(cause) => Err(Problem::from(cause).with("receipts", receipts)),
        None => Ok(Json(Receipts { receipts })),
    }
}
