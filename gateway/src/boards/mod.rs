//! Reads of live boards.

pub(crate) mod entries;
pub(crate) mod periods;
pub(crate) mod query;
pub(crate) mod standings;

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use scoregate_engine::{EngineError, wall_time};
use scoregate_model::{InvalidField, Period, Player, Seq, limits, quoted};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::entries::EntryJson;
use self::query::{AroundQuery, PlainQuery, RankQuery, ScoreQuery, TopQuery};
use crate::caller::Caller;
use crate::input::Nothing;
use crate::{Problem, Result, Role, input};

const SPAN_DEFAULT: u64 = 5;

fn not_listed(player: &Player) -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "not_listed",
        format!("the player {} is not listed on this board", quoted(player.as_str())),
    )
}

pub(crate) async fn list(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    let (catalog, Nothing {}) = (caller.game(Role::Read)?.catalog(), input::query(&uri)?);
    let boards = catalog.boards.values().map(|board| {
        let ranking = &board.ranking;
        json!({
            "name": board.name, "stat": ranking.stat, "operator": ranking.operator, "order": ranking.order, "then": ranking.then,
            "ranks": ranking.ranks, "segment_by": ranking.segment_by, "overall": ranking.overall, "period": board.period_of(wall_time()),
        })
    });
    Ok(Json(json!({ "stats": catalog.definition.stats, "boards": boards.collect::<Vec<_>>() })))
}

pub(crate) async fn top(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, TopQuery::read(&uri)?);
    let int64 = query.int64;
    let table = game.top(caller.path("board"), &scope, query.paging()?).await?;
    Ok(Json(int64.page(&table)).into_response())
}

#[derive(Serialize)]
struct PlayerRank<'a> {
    #[serde(flatten)]
    entry: EntryJson<'a>,
    total: u64,
    percentile: f64,
    as_of_seq: Seq,
    period: &'a Option<Period>,
}

pub(crate) async fn rank(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, RankQuery::read(&uri)?);
    let (board, player) = (caller.path("board"), Player::parse(caller.path("player"))?);
    let mut table = game.lookup(board, &scope, std::slice::from_ref(&player)).await?;
    if table.entries.is_empty() && query.r#as.is_some() {
        table = Box::pin(game.around_hidden(board, &scope, &player, 0)).await?.unwrap_or(table);
    }
    let entry = table.entries.first().ok_or_else(|| not_listed(&player))?;
    let (total, percentile, as_of_seq) = (table.total, table.percentile(entry.rank), table.as_of_seq);
    Ok(Json(PlayerRank {
        entry: query.int64.entry(entry),
        total,
        percentile,
        as_of_seq,
        period: &table.period,
    })
    .into_response())
}

#[derive(Serialize)]
pub(crate) struct ScoreRank {
    rank: u64,
    exact: bool,
    /// With the newcomer.
    total: u64,
    percentile: f64,
    as_of_seq: Seq,
    period: Option<Period>,
}

pub(crate) async fn rank_of_score(caller: Caller, uri: Uri) -> Result<Json<ScoreRank>> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, ScoreQuery::read(&uri)?);
    let score = query.score.ok_or_else(|| InvalidField::new("score", "is required"))?;
    let then =
        query.then.iter().flat_map(|values| values.split(',')).map(str::parse).collect::<Result<_, _>>();
    let then = then.map_err(|_| InvalidField::new("then", "must be whole numbers, separated by commas"))?;
    let table = game.rank_of_score(caller.path("board"), &scope, score, then).await?;
    let (rank, exact) =
        table.entries.first().map(|entry| (entry.rank, entry.exact)).ok_or(EngineError::Stopping)?;
    Ok(Json(ScoreRank {
        rank,
        exact,
        total: table.total,
        percentile: table.percentile(rank),
        as_of_seq: table.as_of_seq,
        period: table.period,
    }))
}

pub(crate) async fn around(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, AroundQuery::read(&uri)?);
    let (board, player, span) =
        (caller.path("board"), Player::parse(caller.path("player"))?, query.span.unwrap_or(SPAN_DEFAULT));
    let mut table = game.around(board, &scope, &player, span).await?;
    if table.entries.is_empty() && query.r#as.is_some() {
        table = Box::pin(game.around_hidden(board, &scope, &player, span)).await?.unwrap_or(table);
    }
    if table.entries.is_empty() {
        Err(not_listed(&player))
    } else {
        Ok(Json(query.int64.page(&table)).into_response())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `players`")]
struct Wanted<'a> {
    #[serde(borrow)]
    players: Vec<&'a RawValue>,
}

#[derive(Serialize)]
struct Found<'a> {
    as_of_seq: Seq,
    period: &'a Option<Period>,
    /// In rank order.
    entries: Vec<EntryJson<'a>>,
    absent: Vec<&'a Player>,
}

pub(crate) async fn lookup(caller: Caller, uri: Uri, body: Body) -> Result<Response> {
    let (game, (query, scope)) = (caller.game(Role::Read)?, PlainQuery::read(&uri)?);
    let bytes = input::bytes(body).await?;
    let Wanted { players } = input::json(&bytes)?;
    input::at_most("players", players.len(), limits::PAGE as usize)?;
    let players = players.iter().enumerate().map(|(index, json)| {
        Player::from_json(json).map_err(|error| InvalidField::new(format!("players[{index}]"), error.reason))
    });
    let players = players.collect::<Result<Vec<_>, _>>()?;
    let table = game.lookup(caller.path("board"), &scope, &players).await?;
    let mut answered: BTreeSet<_> = table.entries.iter().map(|entry| &entry.player).collect();
    let absent = players.iter().filter(|player| answered.insert(player)).collect();
    Ok(Json(Found {
        as_of_seq: table.as_of_seq,
        period: &table.period,
        entries: query.int64.entries(&table),
        absent,
    })
    .into_response())
}
