//! What a player may see of themselves: their standing on every board, and their results.

use std::collections::BTreeMap;

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Kind, PlayerStandings, ResultView, wall_time};
use scoregate_model::{Millis, Outcome, Period, Player, ResultId, ResultState, Seq, Stats, Tags};
use serde::{Deserialize, Serialize};

use super::entries::{Int64, Score};
use super::periods::Listing;
use crate::api::PAGE_DEFAULT;
use crate::http::{Params, Reader, Result};

#[derive(Serialize, JsonSchema)]
pub(crate) struct OnBoard {
    period: Option<Period>,
    /// Left out on a board that has only segments.
    #[serde(flatten)]
    overall: Option<OnTable>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    segments: Vec<OnSegment>,
}

#[derive(Serialize, JsonSchema)]
struct OnSegment {
    tags: BTreeMap<String, String>,
    #[serde(flatten)]
    standing: OnTable,
}

#[derive(Serialize, JsonSchema)]
struct OnTable {
    score: Score,
    then: Vec<Score>,
    achieved_at: Millis,
    results: u64,
    listed: bool,
    /// Null if they are not listed, or while the board cannot be read.
    rank: Option<u64>,
    /// On a board with tiers.
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: Option<Option<String>>,
    exact: bool,
}

pub(crate) fn by_board(found: PlayerStandings, int64: Int64) -> BTreeMap<String, OnBoard> {
    let mut boards = BTreeMap::new();
    for table in found.tables {
        let board = boards.entry(table.board).or_insert(OnBoard {
            period: table.period,
            overall: None,
            segments: Vec::new(),
        });
        let standing = OnTable {
            score: int64.score(table.standing.score),
            then: int64.scores(&table.standing.then),
            achieved_at: table.standing.achieved_at,
            results: table.results,
            listed: table.listed,
            rank: table.rank,
            tier: table.tier,
            exact: table.exact,
        };
        if table.tags.is_empty() {
            board.overall = Some(standing)
        } else {
            board.segments.push(OnSegment { tags: table.tags, standing })
        }
    }
    boards
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StandingsQuery {
    /// Each board's period is the one that holds this instant, or now.
    at: Option<Millis>,
    #[serde(default)]
    int64: Int64,
    /// Taken for uniformity: the answer always reflects every receipt.
    #[serde(rename = "min_seq")]
    _min_seq: Option<Seq>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Standings {
    player: Player,
    listed: bool,
    boards: BTreeMap<String, OnBoard>,
}

pub(crate) async fn of_player(
    Reader(caller, game): Reader,
    Params(StandingsQuery { at, int64, .. }): Params<StandingsQuery>,
) -> Result<Json<Standings>> {
    let player = Player::parse(caller.path("player"))?;
    let found =
        game.boards.standings(&[(player.clone(), at.unwrap_or_else(wall_time))]).await?.pop().flatten();
    let found = found.ok_or_else(|| EngineError::unknown(Kind::Player, &player))?;
    Ok(Json(Standings { player, listed: found.status.listed(), boards: by_board(found, int64) }))
}

/// Without findings, device or case, which would teach a cheater the rules.
#[derive(Serialize, JsonSchema)]
struct OwnResult {
    id: ResultId,
    seq: Seq,
    at: Millis,
    stats: Stats,
    #[serde(rename = "match")]
    game_match: Option<String>,
    duration_ms: Option<i64>,
    team: Option<String>,
    outcome: Option<Outcome>,
    tags: Tags,
    state: ResultState,
    /// The boards whose period had closed.
    late: Vec<String>,
}

impl From<ResultView> for OwnResult {
    fn from(result: ResultView) -> Self {
        let ResultView {
            id, seq, at, stats, game_match, duration_ms, team, outcome, tags, state, late, ..
        } = result;
        Self { id, seq, at, stats, game_match, duration_ms, team, outcome, tags, state, late }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct OwnResults {
    player: Player,
    /// The last played first.
    results: Vec<OwnResult>,
    next: Option<String>,
}

pub(crate) async fn results(
    Reader(caller, game): Reader,
    Params(Listing { cursor, limit }): Params<Listing>,
) -> Result<Json<OwnResults>> {
    let player = Player::parse(caller.path("player"))?;
    let (results, next) =
        game.desk.results_of_player(&player, cursor.as_deref(), limit.unwrap_or(PAGE_DEFAULT)).await?;
    Ok(Json(OwnResults { player, results: results.into_iter().map(OwnResult::from).collect(), next }))
}
