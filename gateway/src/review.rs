//! What the risk team reads.

use axum::Json;
use axum::http::Uri;
use scoregate_engine::{CasePage, CaseView, Claims, Kind, QueueFilter, ResultView};
use scoregate_model::{CaseId, CaseStatus, Seq};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::input::{self, Nothing};
use crate::{Result, Role};

const PAGE_DEFAULT: u64 = 100;
const RESULTS_OF_ONE_CASE: u64 = 5_000;

pub(crate) async fn result(caller: Caller, uri: Uri) -> Result<Json<ResultView>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(game.result(&caller.path("id").into()).await?))
}

pub(crate) async fn game_match(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        cursor: Option<String>,
    }

    let (game, Params { cursor }) = (caller.game(Role::Review)?, input::query(&uri)?);
    let (results, next) = game.results_of_match(caller.path("match"), cursor.as_deref()).await?;
    Ok(Json(json!({ "match": caller.path("match"), "results": results, "next": next })))
}

pub(crate) async fn cases(caller: Caller, uri: Uri) -> Result<Json<CasePage>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        status: Option<CaseStatus>,
        cursor: Option<String>,
        limit: Option<u64>,
    }

    let (game, Params { status, cursor, limit }) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(game.cases(status, cursor.as_deref(), limit.unwrap_or(PAGE_DEFAULT)).await?))
}

pub(crate) async fn case(caller: Caller, uri: Uri) -> Result<Json<CaseView>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(game.case(CaseId(caller.id(Kind::Case)?), RESULTS_OF_ONE_CASE).await?))
}

pub(crate) async fn queue(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        rule: Option<String>,
        offset: Option<u32>,
        limit: Option<u32>,
    }
    let (game, Params { rule, offset, limit }) = (caller.game(Role::Review)?, input::query(&uri)?);
    let (filter, limit) = (
        QueueFilter { status: CaseStatus::Open, rule, claims: Claims::Any },
        limit.unwrap_or(PAGE_DEFAULT as u32),
    );
    Ok(Json(json!({ "cases": game.queue(&filter, offset.unwrap_or(0), limit).await? })))
}

pub(crate) async fn trail(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        before: Option<Seq>,
        limit: Option<u64>,
    }
    let (game, Params { before, limit }) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(json!({ "decisions": game.trail(before, limit.unwrap_or(PAGE_DEFAULT)).await? })))
}

pub(crate) async fn rules(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(json!({ "rules": game.rule_stats().await?, "exemptions": game.exemptions().await? })))
}
