//! A board's periods, segments, settlements and snapshots.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use scoregate_engine::{Kept, Moves, Periods, Settled};
use scoregate_model::{Millis, Period, Player, PlayerNumber, Seq};
use serde::{Deserialize, Serialize};

use super::entries::Score;
use super::query::{ChangesQuery, PAGE_DEFAULT, RevisionQuery, paging};
use crate::caller::Caller;
use crate::input::Nothing;
use crate::{Result, Role, input, jobs};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listing {
    pub(super) cursor: Option<String>,
    pub(super) limit: Option<u64>,
}

pub(crate) async fn list(caller: Caller, uri: Uri) -> Result<Json<Periods>> {
    let (game, Listing { cursor, limit }) = (caller.game(Role::Read)?, input::query(&uri)?);
    Ok(Json(game.periods(caller.path("board"), cursor.as_deref(), limit.unwrap_or(PAGE_DEFAULT)).await?))
}

#[derive(Serialize)]
pub(crate) struct Segments {
    /// The tags of each.
    segments: Vec<BTreeMap<String, String>>,
}

pub(crate) async fn segments(caller: Caller, uri: Uri) -> Result<Json<Segments>> {
    let (game, Nothing {}) = (caller.game(Role::Read)?, input::query(&uri)?);
    Ok(Json(Segments { segments: game.segments(caller.path("board")).await? }))
}

/// A page of one revision of a settlement, or of one snapshot.
#[derive(Serialize)]
pub(crate) struct KeptPage {
    as_of_seq: Seq,
    period: Option<Period>,
    revision: i64,
    /// Every one that is kept, newest first.
    revisions: Vec<i64>,
    final_revision: Option<i64>,
    created_at: Millis,
    checksum: String,
    total: u64,
    entries: Vec<KeptRow>,
    next: Option<String>,
    previous: Option<String>,
}

#[derive(Serialize)]
struct KeptRow {
    rank: u64,
    /// Null once erased.
    player: Option<Player>,
    /// What the checksum takes in place of the name, so that it outlasts an erasure.
    player_number: PlayerNumber,
    score: Score,
    then: Vec<Score>,
    achieved_at: Millis,
    exact: bool,
}

async fn kept_page(caller: Caller, uri: Uri, kept: Kept) -> Result<Json<KeptPage>> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, RevisionQuery::read(&uri)?);
    let paging = paging(query.limit, query.offset, query.cursor)?;
    let table = game.kept_table(caller.path("board"), &scope, (kept, query.revision), paging).await?;
    let entries = table.entries.into_iter().map(|entry| KeptRow {
        rank: entry.rank,
        player: entry.player,
        player_number: entry.number,
        score: query.int64.score(entry.standing.score),
        then: query.int64.scores(&entry.standing.then),
        achieved_at: entry.standing.achieved_at,
        exact: true,
    });
    Ok(Json(KeptPage {
        as_of_seq: table.as_of_seq,
        period: table.period,
        revision: table.revision,
        revisions: table.revisions,
        final_revision: table.final_revision,
        created_at: table.created_at,
        checksum: table.checksum,
        total: table.total,
        entries: entries.collect(),
        next: table.next,
        previous: table.previous,
    }))
}

pub(crate) async fn settlement(caller: Caller, uri: Uri) -> Result<Json<KeptPage>> {
    kept_page(caller, uri, Kept::Settlement).await
}

pub(crate) async fn snapshot(caller: Caller, uri: Uri) -> Result<Json<KeptPage>> {
    kept_page(caller, uri, Kept::Snapshot).await
}

pub(crate) async fn changes(caller: Caller, uri: Uri) -> Result<Json<Moves>> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, ChangesQuery::read(&uri)?);
    Ok(Json(
        game.moves(caller.path("board"), &scope, query.revision, paging(query.limit, None, query.cursor)?)
            .await?,
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settling {
    period: String,
    note: Option<String>,
}

pub(crate) async fn settle(caller: Caller, uri: Uri, body: Body) -> Result<Json<Settled>> {
    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let Settling { period, note } = input::object(body).await?;
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    jobs::to_the_end(async move { game.settle(&board, &period, actor).await }).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Finalizing {
    period: String,
    revision: i64,
    note: Option<String>,
}

pub(crate) async fn finalize(caller: Caller, uri: Uri, body: Body) -> Result<Json<Settled>> {
    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let Finalizing { period, revision, note } = input::object(body).await?;
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    jobs::to_the_end(async move { game.finalize(&board, &period, revision, actor).await }).await.map(Json)
}
