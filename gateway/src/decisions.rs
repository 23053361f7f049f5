//! What the risk team decides.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::http::{Method, Uri};
use scoregate_engine::{Claiming, Command, Game, Kind, NewExemption, ResultFilter, Swept};
use scoregate_model::{CaseId, Claim, InvalidField, Millis, Player, Ruling, Seq};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::input::{self, Nothing};
use crate::{Result, Role};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold a `note`")]
struct Noted {
    note: Option<String>,
}

fn player(caller: &Caller) -> Result<Player> {
    Ok(Player::parse(caller.path("player"))?)
}

/// A decision that changed nothing is answered with the log's last entry, which reflects it as well.
async fn record(caller: &Caller, game: &Game, command: Command, note: Option<String>) -> Result<Json<Value>> {
    Ok(Json(json!({ "seq": game.decide(command, caller.actor(note)).await?.unwrap_or_else(|| game.head()) })))
}

async fn noted(caller: &Caller, uri: &Uri, body: Body, command: Result<Command>) -> Result<Json<Value>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(uri)?);
    let Noted { note } = input::object(body).await?;
    record(caller, &game, command?, note).await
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
    record(
        &caller,
        &game,
        Command::Case { case: CaseId(caller.id(Kind::Case)?), ruling: decision, version },
        note,
    )
    .await
}

pub(crate) async fn undo_case(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, caller.id(Kind::Case).map(|id| Command::UndoCase(CaseId(id)))).await
}

pub(crate) async fn undo(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    let Noted { note } = input::object(body).await?;
    let (seq, actor) = (Seq(caller.id(Kind::Decision)?), caller.actor(note));
    let undone = crate::jobs::to_the_end(async move { game.undo(seq, actor).await.map(|_| game.head()) });
    Ok(Json(json!({ "seq": undone.await? })))
}

pub(crate) async fn claim(caller: Caller, method: Method, uri: Uri) -> Result<Json<Claim>> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Params {
        take_over: bool,
    }
    let (game, Params { take_over }) = (caller.game(Role::Review)?, input::query(&uri)?);
    let claiming = match (method, take_over) {
        (Method::DELETE, _) => Claiming::Release,
        (_, true) => Claiming::TakeOver,
        (_, false) => Claiming::Take,
    };
    Ok(Json(game.claim(CaseId(caller.id(Kind::Case)?), claiming, caller.actor(None)).await?))
}

pub(crate) async fn ban(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object, which may hold `until` and a `note`")]
    struct Banned {
        until: Option<Millis>,
        note: Option<String>,
    }
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    let Banned { until, note } = input::object(body).await?;
    record(&caller, &game, Command::Ban { player: player(&caller)?, until }, note).await
}

pub(crate) async fn unban(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, player(&caller).map(Command::Unban)).await
}

pub(crate) async fn void(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Ok(Command::Void(caller.path("id").into()))).await
}

pub(crate) async fn restore(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    noted(&caller, &uri, body, Ok(Command::Restore(caller.path("id").into()))).await
}

/// Takes no note, which could name the player.
pub(crate) async fn erase(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    record(&caller, &game, Command::Erase(player(&caller)?), None).await
}

pub(crate) async fn void_where(caller: Caller, uri: Uri, body: Body) -> Result<Json<Swept>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `filter` and `dry_run`")]
    struct Asked {
        filter: ResultFilter,
        dry_run: bool,
        through: Option<Seq>,
        note: Option<String>,
    }
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    let Asked { filter, dry_run, through, note } = input::object(body).await?;
    let actor = (!dry_run).then(|| caller.actor(note));
    Ok(Json(crate::jobs::to_the_end(async move { game.void_where(&filter, through, actor).await }).await?))
}

pub(crate) async fn exempt(caller: Caller, method: Method, uri: Uri, body: Body) -> Result<Json<Value>> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "an object with `player` or `device`")]
    struct Asked {
        player: Option<String>,
        device: Option<String>,
        device_hash: Option<String>,
        rules: BTreeSet<String>,
        until: Option<Millis>,
        note: Option<String>,
    }
    let (game, Nothing {}) = (caller.game(Role::Review)?, input::query(&uri)?);
    let Asked { player, device, device_hash, rules, until, note } = input::object(body).await?;
    if until.is_none() == (method == Method::POST) {
        return Err(InvalidField::new(
            "until",
            "is required to grant an exemption, and has no use in withdrawing one",
        )
        .into());
    }
    let exemption = NewExemption {
        player: player.as_deref().map(Player::parse).transpose()?,
        device,
        device_hash,
        rules,
        until,
    };
    Ok(Json(json!({ "seq": game.exempt(exemption, caller.actor(note)).await? })))
}
