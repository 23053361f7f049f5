//! A board's periods, segments, settlements and snapshots.

use std::collections::BTreeMap;

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{Kept, Moves, Periods, Settled};
use scoregate_model::{Millis, Period, Player, PlayerNumber, Seq, limits};
use serde::{Deserialize, Serialize};

use super::entries::Score;
use super::query::{ChangesQuery, PAGE_DEFAULT, RevisionQuery, Scoped, paging};
use crate::caller::{Admin, Reader};
use crate::input::{NoParams, Params, Sent};
use crate::{Result, jobs};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listing {
    pub(super) cursor: Option<String>,
    #[schemars(range(min = 1, max = limits::PAGE))]
    pub(super) limit: Option<u64>,
}

pub(crate) async fn list(
    Reader(caller, game): Reader,
    Params(Listing { cursor, limit }): Params<Listing>,
) -> Result<Json<Periods>> {
    Ok(Json(game.periods(caller.path("board"), cursor.as_deref(), limit.unwrap_or(PAGE_DEFAULT)).await?))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Segments {
    /// The tags of each.
    segments: Vec<BTreeMap<String, String>>,
}

pub(crate) async fn segments(Reader(caller, game): Reader, _: NoParams) -> Result<Json<Segments>> {
    Ok(Json(Segments { segments: game.segments(caller.path("board")).await? }))
}

/// A page of one revision of a settlement, or of one snapshot.
#[derive(Serialize, JsonSchema)]
pub(crate) struct KeptPage {
    as_of_seq: Seq,
    period: Option<Period>,
    revision: i64,
    /// Every one that is kept, newest first.
    revisions: Vec<i64>,
    /// The table may have changed since the newest revision.
    outdated: bool,
    final_revision: Option<i64>,
    created_at: Millis,
    checksum: String,
    total: u64,
    entries: Vec<KeptRow>,
    next: Option<String>,
    previous: Option<String>,
}

#[derive(Serialize, JsonSchema)]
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

async fn kept_page(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<RevisionQuery>,
    kept: Kept,
) -> Result<Json<KeptPage>> {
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
        outdated: table.outdated,
        final_revision: table.final_revision,
        created_at: table.created_at,
        checksum: table.checksum,
        total: table.total,
        entries: entries.collect(),
        next: table.next,
        previous: table.previous,
    }))
}

pub(crate) async fn settlement(reader: Reader, query: Scoped<RevisionQuery>) -> Result<Json<KeptPage>> {
    kept_page(reader, query, Kept::Settlement).await
}

pub(crate) async fn snapshot(reader: Reader, query: Scoped<RevisionQuery>) -> Result<Json<KeptPage>> {
    kept_page(reader, query, Kept::Snapshot).await
}

pub(crate) async fn changes(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<ChangesQuery>,
) -> Result<Json<Moves>> {
    Ok(Json(
        game.moves(caller.path("board"), &scope, query.revision, paging(query.limit, None, query.cursor)?)
            .await?,
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settling {
    period: String,
    note: Option<String>,
}

pub(crate) async fn settle(
    Admin(caller, game): Admin,
    _: NoParams,
    Sent(Settling { period, note }): Sent<Settling>,
) -> Result<Json<Settled>> {
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    jobs::to_the_end(async move { game.settle(&board, &period, actor).await }).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finalizing {
    period: String,
    revision: i64,
    note: Option<String>,
}

pub(crate) async fn finalize(
    Admin(caller, game): Admin,
    _: NoParams,
    Sent(Finalizing { period, revision, note }): Sent<Finalizing>,
) -> Result<Json<Settled>> {
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    jobs::to_the_end(async move { game.finalize(&board, &period, revision, actor).await }).await.map(Json)
}
