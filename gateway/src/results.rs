//! What match servers send.

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use scoregate_engine::{EngineError, Flags};
use scoregate_model::{Receipt, ResultId, Submission, limits};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::caller::Caller;
use crate::{Problem, Result, Role, input};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Params {
    backfill: bool,
    atomic: bool,
}

fn flags(caller: &Caller, uri: &Uri) -> Result<Flags> {
    let Params { backfill, atomic } = input::query(uri)?;
    if backfill {
        caller.require(Role::Admin)?;
    }
    Ok(Flags { backfill, atomic })
}

pub(crate) async fn submit(caller: Caller, uri: Uri, body: Body) -> Result<Json<Receipt>> {
    let (game, flags) = (caller.game(Role::Submit)?, flags(&caller, &uri)?);
    let result = Submission::from_json(input::json(&input::bytes(body).await?)?)?;
    let answer = game.submit(vec![Ok(result)], flags).await?.pop().ok_or(EngineError::Stopping)?;
    Ok(Json(answer?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `results`")]
struct Batch<'a> {
    #[serde(borrow)]
    results: Vec<&'a RawValue>,
}

#[derive(Serialize)]
pub(crate) struct Receipts {
    receipts: Vec<Item>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Item {
    Recorded(Receipt),
    Refused { id: Option<ResultId>, error: Problem },
}

pub(crate) async fn submit_batch(caller: Caller, uri: Uri, body: Body) -> Result<Json<Receipts>> {
    let (game, flags) = (caller.game(Role::Submit)?, flags(&caller, &uri)?);
    let bytes = input::bytes(body).await?;
    let Batch { results } = input::json(&bytes)?;
    input::at_most("results", results.len(), limits::BATCH_RESULTS)?;
    let answers =
        game.submit(results.iter().map(|json| Submission::from_json(json)).collect(), flags).await?;
    let cause = answers
        .iter()
        .find_map(|answer| answer.as_ref().err().filter(|error| !matches!(error, EngineError::BatchAborted)));
    let aborted = cause.filter(|_| flags.atomic).cloned();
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
