//! Reads of live boards.

pub(super) mod entries;
pub(super) mod export;
pub(super) mod kept;
pub(super) mod periods;
mod query;
pub(super) mod standings;

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Bytes;
use axum::http::{StatusCode, header};
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Paging, wall_time};
use scoregate_model::{
    Buckets, InvalidField, Opaque, Operator, Order, Period, Player, Ranking, Ranks, Selection, Seq,
    ThenColumn, Tiers, limits, quoted,
};
use serde::{Deserialize, Serialize};

use self::entries::{EntryJson, Int64, Page};
use self::query::{
    AroundQuery, PAGE_DEFAULT, PlainQuery, RankQuery, Scoped, ScoreQuery, SegmentsQuery, TopQuery,
};
use crate::http::{Caller, Items, NoParams, Problem, Raw, Reader, Result, Shown, parse_json};

const SPAN_DEFAULT: u64 = 5;

fn not_listed(player: &Player) -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "not_listed",
        format!("the player {} is not listed on this board", quoted(player.as_str())),
    )
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Boards {
    stats: BTreeSet<String>,
    boards: Vec<Board>,
}

#[derive(Serialize, JsonSchema)]
struct Board {
    name: String,
    /// The live one, which the rest is of.
    ranking: String,
    /// Null where there is a `score`.
    stat: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<String>,
    operator: Operator,
    #[serde(skip_serializing_if = "Option::is_none")]
    best_of: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    best_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<usize>,
    /// How many periods each table counts, if more than one.
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group_by: Option<String>,
    /// They are segments, whose last tag is `bucket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    buckets: Option<Buckets>,
    #[serde(skip_serializing_if = "Tiers::is_empty")]
    tiers: Tiers,
    order: Order,
    then: Vec<ThenColumn>,
    ranks: Ranks,
    segment_by: Vec<String>,
    overall: bool,
    /// The current one.
    period: Option<Period>,
    /// Of its periods, if it has any.
    zone: Option<String>,
}

pub(crate) async fn list(Reader(_, game): Reader, _: NoParams) -> Result<Json<Boards>> {
    let catalog = game.catalog();
    let boards = catalog.boards.values().map(|board| {
        let Ranking {
            score,
            operator,
            order,
            then,
            ranks,
            segment_by,
            overall,
            selection,
            group_by,
            buckets,
            ..
        } = board.ranking.clone();
        let Selection { attempts, best_by, best_of } = selection;
        Board {
            name: board.name.clone(),
            ranking: board.ranking_name.clone(),
            stat: score.stat().cloned(),
            score: score.formula(),
            operator,
            best_of,
            best_by,
            attempts,
            last: Some(board.ranking.window()).filter(|&last| last > 1),
            group_by,
            buckets,
            tiers: board.tiers.clone(),
            order,
            then: then.iter().map(ThenColumn::from).collect(),
            ranks,
            segment_by,
            overall,
            period: board.period_of(wall_time()),
            zone: board.ranking.schedule.as_ref().map(|schedule| schedule.zone().into()),
        }
    });
    Ok(Json(Boards { stats: catalog.definition.stats.clone(), boards: boards.collect() }))
}

pub(crate) async fn top(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<TopQuery>,
) -> Result<Shown<Page<'static>>> {
    let int64 = query.int64;
    let table = game.boards.top(caller.path("board"), &scope, query.paging()?).await?;
    if int64 != Int64::default() {
        return Ok(Shown::json(int64.page(&table)));
    }
    let json = table
        .rendered
        .get_or_init(|| serde_json::to_vec(&int64.page(&table)).expect("a page always serializes").into());
    Ok(Shown::new(([(header::CONTENT_TYPE, "application/json")], Bytes::from_owner(json.clone()))))
}

pub(crate) async fn members(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<SegmentsQuery>,
) -> Result<Shown<Page<'static>>> {
    let group =
        Player::parse(caller.path("group")).map_err(|error| InvalidField::new("group", error.reason))?;
    let paging = Paging::new(query.cursor, query.limit.unwrap_or(PAGE_DEFAULT));
    Ok(Shown::json(
        query.int64.page(&game.boards.members(caller.path("board"), &scope, &group, paging).await?),
    ))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct PlayerRank<'a> {
    #[serde(flatten)]
    entry: EntryJson<'a>,
    total: u64,
    percentile: f64,
    as_of_seq: Seq,
    period: &'a Option<Period>,
}

pub(crate) async fn rank(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<RankQuery>,
) -> Result<Shown<PlayerRank<'static>>> {
    let (board, player) = (caller.path("board"), Player::parse(caller.path("player"))?);
    let mut table = game.boards.lookup(board, &scope, std::slice::from_ref(&player)).await?;
    if table.entries.is_empty() && query.r#as.is_some() {
        table = Box::pin(game.boards.around_hidden(board, &scope, &player, 0)).await?.unwrap_or(table);
    }
    let entry = table.entries.first().ok_or_else(|| not_listed(&player))?;
    let (total, percentile, as_of_seq) = (table.total, table.percentile(entry.rank), table.as_of_seq);
    Ok(Shown::json(PlayerRank {
        entry: query.int64.entry(entry),
        total,
        percentile,
        as_of_seq,
        period: &table.period,
    }))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ScoreRank {
    rank: u64,
    /// On a board with tiers.
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<Option<String>>,
    exact: bool,
    /// With the newcomer.
    total: u64,
    percentile: f64,
    as_of_seq: Seq,
    period: Option<Period>,
}

pub(crate) async fn rank_of_score(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<ScoreQuery>,
) -> Result<Json<ScoreRank>> {
    let score = query.score.ok_or_else(|| InvalidField::new("score", "is required"))?;
    let then =
        query.then.iter().flat_map(|values| values.split(',')).map(str::parse).collect::<Result<_, _>>();
    let then = then.map_err(|_| InvalidField::new("then", "must be whole numbers, separated by commas"))?;
    let table = game.boards.rank_of_score(caller.path("board"), &scope, score, then).await?;
    let (rank, exact, tier) = table
        .entries
        .first()
        .map(|entry| (entry.rank, entry.exact, entry.tier.clone()))
        .ok_or(EngineError::Stopping)?;
    Ok(Json(ScoreRank {
        tier,
        rank,
        exact,
        total: table.total,
        percentile: table.percentile(rank),
        as_of_seq: table.as_of_seq,
        period: table.period,
    }))
}

pub(crate) async fn around(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<AroundQuery>,
) -> Result<Shown<Page<'static>>> {
    let (board, player, span) =
        (caller.path("board"), Player::parse(caller.path("player"))?, query.span.unwrap_or(SPAN_DEFAULT));
    let mut table = game.boards.around(board, &scope, &player, span).await?;
    if table.entries.is_empty() && query.r#as.is_some() {
        table = Box::pin(game.boards.around_hidden(board, &scope, &player, span)).await?.unwrap_or(table);
    }
    if table.entries.is_empty() {
        Err(not_listed(&player))
    } else {
        Ok(Shown::json(query.int64.page(&table)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `players`")]
pub(crate) struct Wanted<'a> {
    #[serde(borrow)]
    #[schemars(with = "Vec<Opaque>", length(max = limits::PAGE))]
    players: Items<'a, { limits::PAGE as usize }>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Found<'a> {
    as_of_seq: Seq,
    period: &'a Option<Period>,
    /// In rank order.
    entries: Vec<EntryJson<'a>>,
    absent: Vec<&'a Player>,
}

pub(crate) async fn lookup(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<PlainQuery>,
    body: Raw<Wanted<'static>>,
) -> Result<Shown<Found<'static>>> {
    let players = parse_json::<Wanted<'_>>(&body.bytes)?.players.within_limit("players")?;
    let players = players.iter().enumerate().map(|(index, json)| {
        Player::from_json(json).map_err(|error| InvalidField::new(format!("players[{index}]"), error.reason))
    });
    let players = players.collect::<Result<Vec<_>, _>>()?;
    let table = game.boards.lookup(caller.path("board"), &scope, &players).await?;
    let mut answered: BTreeSet<_> = table.entries.iter().map(|entry| &entry.player).collect();
    let absent = players.iter().filter(|player| answered.insert(player)).collect();
    Ok(Shown::json(Found {
        as_of_seq: table.as_of_seq,
        period: &table.period,
        entries: query.int64.entries(&table),
        absent,
    }))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Games {
    games: Vec<String>,
}

pub(crate) async fn games(caller: Caller, _: NoParams) -> Json<Games> {
    Json(Games { games: caller.game_names() })
}
