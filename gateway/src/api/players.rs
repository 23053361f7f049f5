//! What a studio's backend does for a player: their token and their profile.

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::wall_time;
use scoregate_model::{InvalidField, Millis, Player, Span};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::auth::Token;
use crate::http::{NoParams, Reader, Result, Reviewer, Sent, Submitter};

const TOKEN_LASTS: Span = Span(15 * 60_000);
const TOKEN_LASTS_MAX: Span = Span(24 * 3_600_000);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold `expires_in`")]
pub(crate) struct WantedToken {
    /// Up to a day. Default: 15m.
    expires_in: Option<Span>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Issued {
    token: String,
    expires_at: Millis,
}

pub(crate) async fn token(
    Reader(caller, game): Reader,
    _: NoParams,
    Sent(wanted): Sent<WantedToken>,
) -> Result<Json<Issued>> {
    let (player, lasts) = (Player::parse(caller.path("player"))?, wanted.expires_in.unwrap_or(TOKEN_LASTS));
    if lasts.0 <= 0 || lasts > TOKEN_LASTS_MAX {
        return Err(InvalidField::new("expires_in", "must be more than zero, and a day at most").into());
    }
    let token = Token { player, expires_at: wall_time() + lasts, key: caller.key_name().map(String::from) };
    Ok(Json(Issued { token: token.signed(game.key()), expires_at: token.expires_at }))
}

/// A `name`, and whatever else is to be shown.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct Profile(Map<String, Value>);

#[derive(Serialize, JsonSchema)]
pub(crate) struct Shown {
    /// What their entries now carry.
    profile: Option<Profile>,
}

pub(crate) async fn set_profile(
    Submitter(caller, game): Submitter,
    _: NoParams,
    Sent(profile): Sent<Profile>,
) -> Result<Json<Shown>> {
    game.profiles.set(&Player::parse(caller.path("player"))?, &profile.0).await?;
    Ok(Json(Shown { profile: Some(profile) }))
}

pub(crate) async fn wipe_profile(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<Shown>> {
    game.profiles.wipe(&Player::parse(caller.path("player"))?).await?;
    Ok(Json(Shown { profile: None }))
}
