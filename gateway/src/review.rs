//! What the risk team reads and decides.

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use scoregate_engine::{CasePage, CaseView, Command, EngineError, Game, Kind, ResultView};
use scoregate_model::{CaseId, CaseStatus, InvalidField, Player, Ruling, limits};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::input::{self, Nothing};
use crate::{Result, Role};

const CASES_DEFAULT: u64 = 100;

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
    Ok(Json(game.cases(status, cursor.as_deref(), limit.unwrap_or(CASES_DEFAULT)).await?))
}

fn case_id(caller: &Caller) -> Result<CaseId> {
    Ok(caller
        .path("id")
        .parse()
        .map(CaseId)
        .map_err(|_| EngineError::unknown(Kind::Case, caller.path("id")))?)
}

pub(crate) async fn case(caller: Caller, uri: Uri) -> Result<Json<CaseView>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    Ok(Json(game.case(case_id(&caller)?).await?))
}

pub(crate) async fn decide(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `decision` and `version`")]
    struct Decided {
        decision: Ruling,
        version: i64,
        note: Option<String>,
    }

    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    let Decided { decision, version, note } = input::object(body).await?;
    record(&caller, &game, Command::Case { case: case_id(&caller)?, ruling: decision, version }, note).await
}

pub(crate) async fn ban(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Player::parse(caller.path("player")).map(Command::Ban)).await
}

pub(crate) async fn unban(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Player::parse(caller.path("player")).map(Command::Unban)).await
}

pub(crate) async fn void(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Ok(Command::Void(caller.path("id").into()))).await
}

pub(crate) async fn restore(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Ok(Command::Restore(caller.path("id").into()))).await
}

async fn noted(
    caller: &Caller,
    uri: &Uri,
    body: Body,
    command: Result<Command, InvalidField>,
) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object, which may hold a `note`")]
    struct Noted {
        note: Option<String>,
    }

    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(uri)?);
    let Noted { note } = input::object(body).await?;
    record(caller, &game, command?, note).await
}

async fn record(caller: &Caller, game: &Game, command: Command, note: Option<String>) -> Result<Json<Value>> {
    if note.as_ref().is_some_and(|note| note.len() > limits::NOTE_BYTES) {
        return Err(
            InvalidField::new("note", format!("is over the limit of {} bytes", limits::NOTE_BYTES)).into()
        );
    }
    Ok(Json(json!({ "seq": game.decide(command, caller.actor(note)).await? })))
}
