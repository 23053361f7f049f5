//! What match servers send.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use scoregate_engine::{EngineError, Flags, Game, wall_time};
use scoregate_model::{InvalidField, Receipt, ResultId, Submission, limits};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::boards::entries::Int64;
use crate::boards::standings::{OnBoard, by_board};
use crate::caller::Caller;
use crate::{Problem, Result, Role, input};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Params {
    /// Never late, whatever its `at`. Needs the role `admin`.
    backfill: bool,
    /// Record all of the results or none.
    atomic: bool,
    /// Add the player's score and rank on each board to each receipt.
    standings: bool,
    int64: Int64,
}

#[derive(Serialize)]
pub(crate) struct Recorded {
    #[serde(flatten)]
    receipt: Receipt,
    /// If asked for. Null if they could not be read, which does not undo the receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    standings: Option<Option<BTreeMap<String, OnBoard>>>,
}

impl Params {
    fn read(caller: &Caller, uri: &Uri) -> Result<Self> {
        let params: Self = input::query(uri)?;
        if params.backfill {
            caller.require(Role::Admin)?;
        }
        Ok(params)
    }

    async fn record(
        &self,
        game: &Game,
        results: Vec<Result<Submission, InvalidField>>,
    ) -> Result<Vec<Result<Recorded, EngineError>>> {
        let whose = results.iter().filter(|_| self.standings).map(|result| {
            result.as_ref().ok().map(|result| (result.player.clone(), result.at.unwrap_or_else(wall_time)))
        });
        let whose: Vec<_> = whose.collect();
        let answers = game.submit(results, Flags { backfill: self.backfill, atomic: self.atomic }).await?;
        let wanted: Vec<_> = whose
            .into_iter()
            .zip(&answers)
            .filter_map(|(whose, answer)| whose.filter(|_| answer.is_ok()))
            .collect();
        let found = if wanted.is_empty() {
            Vec::new()
        } else {
            Box::pin(game.standings(&wanted)).await.unwrap_or_default()
        };
        let mut found = found.into_iter().map(|found| Some(by_board(found?, self.int64)));
        let recorded = answers.into_iter().map(|answer| {
            Ok(Recorded { receipt: answer?, standings: self.standings.then(|| found.next().flatten()) })
        });
        Ok(recorded.collect())
    }
}

pub(crate) async fn submit(caller: Caller, uri: Uri, body: Body) -> Result<Json<Recorded>> {
    let (game, params) = (caller.game(Role::Submit)?, Params::read(&caller, &uri)?);
    let result = Submission::from_json(input::json(&input::bytes(body).await?)?)?;
    Ok(Json(params.record(&game, vec![Ok(result)]).await?.pop().ok_or(EngineError::Stopping)??))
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
    Recorded(Recorded),
    Refused { id: Option<ResultId>, error: Problem },
}

pub(crate) async fn submit_batch(caller: Caller, uri: Uri, body: Body) -> Result<Json<Receipts>> {
    let (game, params) = (caller.game(Role::Submit)?, Params::read(&caller, &uri)?);
    let bytes = input::bytes(body).await?;
    let Batch { results } = input::json(&bytes)?;
    input::at_most("results", results.len(), limits::BATCH_RESULTS)?;
    let answers =
        params.record(&game, results.iter().map(|json| Submission::from_json(json)).collect()).await?;
    let cause = answers
        .iter()
        .find_map(|answer| answer.as_ref().err().filter(|error| !matches!(error, EngineError::BatchAborted)));
    let aborted = cause.filter(|_| params.atomic).cloned();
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
