//! Reads of settlements and snapshots.

use std::collections::BTreeMap;

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{About, Game, Kept, KeptEntry, KeptTable, Moves, ShownProfile};
use scoregate_model::{Millis, Player};
use serde::Serialize;

use super::entries::{Int64, Score};
use super::query::{RevisionQuery, RowsQuery, Scoped, WinningsQuery, paging, which};
use crate::http::{Reader, Result};

/// A page of one revision of a settlement, or of one snapshot.
#[derive(Serialize, JsonSchema)]
pub(crate) struct KeptPage {
    #[serde(flatten)]
    about: About,
    /// Left out of a page of every segment.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
    entries: Vec<KeptRow>,
    next: Option<String>,
    previous: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct KeptRow {
    /// Its segment's, on a row of one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, String>,
    rank: u64,
    /// Null once erased.
    player: Option<Player>,
    /// What the checksum takes in place of the name, so that it outlasts an erasure.
    player_number: Score,
    /// Where there are tiers: the first that it reaches, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<Option<String>>,
    score: Score,
    then: Vec<Score>,
    achieved_at: Millis,
    exact: bool,
    /// As it is now, if the player has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    profile: Option<ShownProfile>,
}

fn row(KeptEntry { tags, rank, tier, player, number, standing, .. }: KeptEntry, int64: Int64) -> KeptRow {
    let (score, then) = (int64.score(standing.score), int64.scores(&standing.then));
    KeptRow {
        tags,
        rank,
        player,
        // A group's is beyond 2^53.
        player_number: if number.is_group() { int64.score(number.0) } else { Score::Number(number.0) },
        tier,
        score,
        then,
        achieved_at: standing.achieved_at,
        exact: true,
        profile: None,
    }
}

async fn page(
    game: &Game,
    KeptTable { about, total, entries, next, previous }: KeptTable,
    int64: Int64,
) -> Result<Json<KeptPage>> {
    let has_one = |entry: &KeptEntry| entry.player.is_some() && !entry.number.is_group();
    let mut profiles = game
        .profiles
        .of(entries.iter().filter(|entry| has_one(entry)).flat_map(|entry| &entry.player))
        .await?
        .into_iter();
    let entries = entries.into_iter().map(|entry| KeptRow {
        profile: has_one(&entry).then(|| profiles.next()).flatten().flatten(),
        ..row(entry, int64)
    });
    Ok(Json(KeptPage { about, total, entries: entries.collect(), next, previous }))
}

async fn kept_page(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<RevisionQuery>,
    kept: Kept,
) -> Result<Json<KeptPage>> {
    let (which, int64) = (which(query.revision.as_deref())?, query.int64);
    page(
        &game,
        game.settlements.kept_table(caller.path("board"), &scope, (kept, which), query.paging()?).await?,
        int64,
    )
    .await
}

pub(crate) async fn settlement(reader: Reader, query: Scoped<RevisionQuery>) -> Result<Json<KeptPage>> {
    kept_page(reader, query, Kept::Settlement).await
}

pub(crate) async fn snapshot(reader: Reader, query: Scoped<RevisionQuery>) -> Result<Json<KeptPage>> {
    kept_page(reader, query, Kept::Snapshot).await
}

pub(crate) async fn rows(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<RowsQuery>,
) -> Result<Json<KeptPage>> {
    let (which, paging) = (which(query.revision.as_deref())?, paging(query.limit, None, query.cursor)?);
    page(
        &game,
        game.settlements.settled_rows(caller.path("board"), &scope, which, paging).await?,
        query.int64,
    )
    .await
}

pub(crate) async fn changes(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<RowsQuery>,
) -> Result<Json<Moves>> {
    let (which, paging) = (which(query.revision.as_deref())?, paging(query.limit, None, query.cursor)?);
    Ok(Json(game.settlements.moves(caller.path("board"), &scope, which, paging).await?))
}

/// One player's places in a settlement.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Won {
    #[serde(flatten)]
    about: About,
    /// In the table that was named. Left out if that is everybody's, and they are only in segments.
    #[serde(flatten)]
    place: Option<Place>,
    segments: Vec<Place>,
}

#[derive(Serialize, JsonSchema)]
struct Place {
    #[serde(flatten)]
    row: KeptRow,
    total: u64,
}

pub(crate) async fn winnings(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<WinningsQuery>,
) -> Result<Json<Won>> {
    let player = Player::parse(caller.path("player"))?;
    let found = game
        .settlements
        .winnings(caller.path("board"), &scope, which(query.revision.as_deref())?, &player)
        .await?;
    if found.entries.is_empty() {
        return Err(super::not_listed(&player).with("revision", found.about.revision));
    }
    let places =
        found.entries.into_iter().map(|(entry, total)| Place { row: row(entry, query.int64), total });
    let (mut named, segments): (Vec<_>, _) = places.partition(|place| place.row.tags == found.tags);
    Ok(Json(Won { about: found.about, place: named.pop(), segments }))
}
