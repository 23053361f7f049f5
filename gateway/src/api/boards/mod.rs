//! Reads of live boards.

pub(super) mod entries;
pub(super) mod export;
pub(super) mod kept;
pub(super) mod periods;
mod query;
pub(super) mod standings;
pub(super) mod stream;

use std::collections::BTreeSet;

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Paging, RankExplanation, wall_time};
use scoregate_model::{
    Buckets, InvalidField, Opaque, Operator, Order, Period, Player, Ranking, Ranks, Selection, Seq,
    ThenColumn, Tiers, limits, quoted,
};
use serde::{Deserialize, Serialize};

use self::entries::{EntryJson, Page};
use self::query::{
    AroundQuery, LookupQuery, PartsQuery, RankQuery, Scoped, ScoreQuery, SegmentsQuery, TopQuery,
};
use crate::api::PAGE_DEFAULT;
use crate::http::{
    Caller, Items, NoParams, Problem, Raw, Reader, Result, Reviewer, Shown, Viewer, parse_json, rendering,
};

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
    /// Players' tokens cannot read it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    private: bool,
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
            private: board.upkeep.is_private,
            period: board.period_of(wall_time()),
            zone: board.ranking.schedule.as_ref().map(|schedule| schedule.zone().into()),
        }
    });
    Ok(Json(Boards { stats: catalog.definition.stats.clone(), boards: boards.collect() }))
}

pub(crate) async fn top(
    viewer: Viewer,
    Scoped(query, scope): Scoped<TopQuery>,
) -> Result<Shown<Page<'static>>> {
    let (game, int64, scope) = (&viewer.game, query.int64, viewer.scope(scope, query.viewer.as_deref())?);
    let table = game.boards.top(viewer.path("board"), &scope, query.paging()?).await?;
    Ok(viewer.answer(&scope, int64.rendered(game, &table, game.profiles.version().await).await?))
}

pub(crate) async fn members(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<SegmentsQuery>,
) -> Result<Shown<Page<'static>>> {
    let group =
        Player::parse(caller.path("group")).map_err(|error| InvalidField::new("group", error.reason))?;
    let paging = Paging::new(query.cursor, query.limit.unwrap_or(PAGE_DEFAULT));
    let table = game.boards.members(caller.path("board"), &scope, &group, paging).await?;
    Ok(Shown::json(query.int64.page(&game, &table).await?))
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
    viewer: Viewer,
    Scoped(query, scope): Scoped<RankQuery>,
) -> Result<Shown<PlayerRank<'static>>> {
    let (game, player) = (&viewer.game, Player::parse(viewer.path("player"))?);
    let scope = viewer.scope(scope, query.r#as.map(|_| player.as_str()).or(query.viewer.as_deref()))?;
    let table = game.boards.lookup(viewer.path("board"), &scope, std::slice::from_ref(&player)).await?;
    let percentile = table.percentile(table.entries.first().ok_or_else(|| not_listed(&player))?.rank);
    let entry = query.int64.entries(game, &table.entries, !table.is_of_groups).await?.remove(0);
    let (total, as_of_seq, period) = (table.total, table.as_of_seq, &table.period);
    Ok(viewer
        .answer(&scope, rendering(&PlayerRank { entry, total, percentile, as_of_seq, period }, as_of_seq)))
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
    viewer: Viewer,
    Scoped(query, scope): Scoped<ScoreQuery>,
) -> Result<Shown<ScoreRank>> {
    let scope = viewer.scope(scope, query.viewer.as_deref())?;
    let score = query.score.ok_or_else(|| InvalidField::new("score", "is required"))?;
    let then =
        query.then.iter().flat_map(|values| values.split(',')).map(str::parse).collect::<Result<_, _>>();
    let then = then.map_err(|_| InvalidField::new("then", "must be whole numbers, separated by commas"))?;
    let table = viewer.game.boards.rank_of_score(viewer.path("board"), &scope, score, then).await?;
    let (rank, exact, tier) = table
        .entries
        .first()
        .map(|entry| (entry.rank, entry.exact, entry.tier.clone()))
        .ok_or(EngineError::Stopping)?;
    let (total, percentile, as_of_seq) = (table.total, table.percentile(rank), table.as_of_seq);
    Ok(viewer.answer(
        &scope,
        rendering(
            &ScoreRank { tier, rank, exact, total, percentile, as_of_seq, period: table.period },
            as_of_seq,
        ),
    ))
}

pub(crate) async fn around(
    viewer: Viewer,
    Scoped(query, scope): Scoped<AroundQuery>,
) -> Result<Shown<Page<'static>>> {
    let (game, player) = (&viewer.game, Player::parse(viewer.path("player"))?);
    let scope = viewer.scope(scope, query.r#as.map(|_| player.as_str()).or(query.viewer.as_deref()))?;
    let table =
        game.boards.around(viewer.path("board"), &scope, &player, query.span.unwrap_or(SPAN_DEFAULT)).await?;
    if table.entries.is_empty() {
        return Err(not_listed(&player));
    }
    Ok(viewer.answer(&scope, query.int64.rendered(game, &table, game.profiles.version().await).await?))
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
    viewer: Viewer,
    Scoped(query, scope): Scoped<LookupQuery>,
    body: Raw<Wanted<'static>>,
) -> Result<Shown<Found<'static>>> {
    let (game, scope) = (&viewer.game, viewer.scope(scope, query.viewer.as_deref())?);
    let players = parse_json::<Wanted<'_>>(&body.bytes)?.players.within_limit("players")?;
    let players = players.iter().enumerate().map(|(index, json)| {
        Player::from_json(json).map_err(|error| InvalidField::new(format!("players[{index}]"), error.reason))
    });
    let players = players.collect::<Result<Vec<_>, _>>()?;
    let table = game.boards.lookup(viewer.path("board"), &scope, &players).await?;
    let mut answered: BTreeSet<_> = table.entries.iter().map(|entry| &entry.player).collect();
    let absent = players.iter().filter(|player| answered.insert(player)).collect();
    let (as_of_seq, entries) =
        (table.as_of_seq, query.int64.entries(game, &table.entries, !table.is_of_groups).await?);
    Ok(viewer
        .answer(&scope, rendering(&Found { as_of_seq, period: &table.period, entries, absent }, as_of_seq)))
}

pub(crate) async fn explanation(
    Reviewer(caller, game): Reviewer,
    Scoped(query, scope): Scoped<PartsQuery>,
) -> Result<Json<RankExplanation>> {
    let (player, page) = (
        Player::parse(caller.path("player"))?,
        (query.offset.unwrap_or(0), query.limit.unwrap_or(PAGE_DEFAULT)),
    );
    Ok(Json(game.desk.explanation(caller.path("board"), &scope, &player, page).await?))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Games {
    games: Vec<String>,
}

pub(crate) async fn games(caller: Caller, _: NoParams) -> Json<Games> {
    Json(Games { games: caller.game_names() })
}
