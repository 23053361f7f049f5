//! Making, listing and ending keys. A key manages only those within its own games.

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use scoregate_model::Millis;
use serde::{Deserialize, Serialize};

use crate::auth::{KeyView, NewKey};
use crate::http::{Caller, Definer, NoParams, Problem, Result, Sent};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Created {
    #[serde(flatten)]
    key: KeyView,
    /// It is not kept, and cannot be shown again.
    secret: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct KeyList {
    keys: Vec<KeyView>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `expires_at`")]
pub(crate) struct Expiring {
    expires_at: Millis,
}

fn beyond_its_games() -> Problem {
    Problem::new(
        StatusCode::FORBIDDEN,
        "wrong_game",
        "a key manages only keys whose games are all among its own",
    )
}

async fn named(caller: &Caller) -> Result<KeyView> {
    Some(caller.app.keys.named(caller.path("name")).await?)
        .filter(|key| caller.covers(key.games.as_ref()))
        .ok_or_else(beyond_its_games)
}

fn logged(caller: &Caller, key: KeyView, what: &str) -> KeyView {
    tracing::info!(key = key.name, by = caller.key_name(), "{what}");
    key
}

pub(crate) async fn create(
    Definer(caller, ()): Definer,
    _: NoParams,
    Sent(mut new): Sent<NewKey>,
) -> Result<Json<Created>> {
    new.games = new.games.or_else(|| caller.games().cloned());
    if !caller.covers(new.games.as_ref()) {
        return Err(beyond_its_games());
    }
    let (key, secret) = caller.app.keys.create(new).await?;
    Ok(Json(Created { key: logged(&caller, key, "made a key"), secret }))
}

pub(crate) async fn list(Definer(caller, ()): Definer, _: NoParams) -> Result<Json<KeyList>> {
    let mut keys = caller.app.keys.read().await?;
    keys.retain(|key| caller.covers(key.games.as_ref()));
    Ok(Json(KeyList { keys }))
}

pub(crate) async fn expire(
    Definer(caller, ()): Definer,
    _: NoParams,
    Sent(sent): Sent<Expiring>,
) -> Result<Json<KeyView>> {
    let key = caller.app.keys.expire(&named(&caller).await?, sent.expires_at).await?;
    Ok(Json(logged(&caller, key, "set when a key expires")))
}

pub(crate) async fn revoke(Definer(caller, ()): Definer, _: NoParams) -> Result<Json<KeyView>> {
    let key = caller.app.keys.revoke(&named(&caller).await?).await?;
    Ok(Json(logged(&caller, key, "revoked a key")))
}
