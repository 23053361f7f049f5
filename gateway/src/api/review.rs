//! What the risk team reads.

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{
    ActionView, CasePage, CaseSummary, CaseView, Claims, ExemptionView, Kind, QueueFilter, ResultView, Ring,
    RuleStats, Scan,
};
use scoregate_model::{CaseId, CaseStatus, Player, RingId, Risk, Seq, limits};
use serde::{Deserialize, Serialize};

use crate::api::PAGE_DEFAULT;
use crate::auth::Role;
use crate::http::{Job, NoParams, Params, Result, Reviewer, Sent, Wait, run_job};

pub(super) const RESULTS_OF_ONE_CASE: u64 = 5_000;

pub(crate) async fn result(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<ResultView>> {
    Ok(Json(game.desk.result(&caller.path("id").into()).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MatchQuery {
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Match {
    r#match: String,
    results: Vec<ResultView>,
    next: Option<String>,
}

pub(crate) async fn game_match(
    Reviewer(caller, game): Reviewer,
    Params(query): Params<MatchQuery>,
) -> Result<Json<Match>> {
    let (results, next) = game.desk.results_of_match(caller.path("match"), query.cursor.as_deref()).await?;
    Ok(Json(Match { r#match: caller.path("match").into(), results, next }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CasesQuery {
    status: Option<CaseStatus>,
    player: Option<String>,
    cursor: Option<String>,
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: Option<u64>,
}

pub(crate) async fn cases(
    Reviewer(_, game): Reviewer,
    Params(query): Params<CasesQuery>,
) -> Result<Json<CasePage>> {
    let player = query.player.as_deref().map(Player::parse).transpose()?;
    Ok(Json(
        game.desk
            .cases(
                (query.status, player.as_ref()),
                query.cursor.as_deref(),
                query.limit.unwrap_or(PAGE_DEFAULT),
            )
            .await?,
    ))
}

pub(crate) async fn case(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<CaseView>> {
    Ok(Json(game.desk.case(CaseId(caller.id(Kind::Case)?), RESULTS_OF_ONE_CASE).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct QueueQuery {
    rule: Option<String>,
    /// Only cases whose player has a rank on this board, or would have.
    board: Option<String>,
    offset: Option<u32>,
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Queue {
    cases: Vec<CaseSummary>,
}

pub(crate) async fn queue(
    Reviewer(_, game): Reviewer,
    Params(query): Params<QueueQuery>,
) -> Result<Json<Queue>> {
    let filter = QueueFilter {
        status: CaseStatus::Open,
        rule: query.rule,
        board: query.board,
        claims: Claims::Any,
        before: None,
    };
    let cases = game
        .desk
        .queue(&filter, query.offset.unwrap_or(0), query.limit.unwrap_or(PAGE_DEFAULT as u32))
        .await?;
    Ok(Json(Queue { cases }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrailQuery {
    player: Option<String>,
    before: Option<Seq>,
    #[schemars(range(min = 1, max = limits::PAGE))]
    limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Trail {
    decisions: Vec<ActionView>,
}

pub(crate) async fn trail(
    Reviewer(_, game): Reviewer,
    Params(query): Params<TrailQuery>,
) -> Result<Json<Trail>> {
    let player = query.player.as_deref().map(Player::parse).transpose()?;
    Ok(Json(Trail {
        decisions: game
            .desk
            .trail(player.as_ref(), query.before, query.limit.unwrap_or(PAGE_DEFAULT))
            .await?,
    }))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Rules {
    rules: Vec<RuleStats>,
    exemptions: Vec<ExemptionView>,
}

pub(crate) async fn rules(Reviewer(_, game): Reviewer, _: NoParams) -> Result<Json<Rules>> {
    Ok(Json(Rules { rules: game.desk.rule_stats().await?, exemptions: game.desk.exemptions().await? }))
}

pub(crate) async fn ring(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<Ring>> {
    Ok(Json(game.desk.ring(RingId(caller.id(Kind::Ring)?)).await?))
}

pub(crate) async fn risk(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Json<Risk>> {
    Ok(Json(game.desk.risk(&Player::parse(caller.path("player"))?).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an empty object")]
pub(crate) struct Scanning {}

pub(crate) async fn scan(
    Reviewer(caller, game): Reviewer,
    wait: Params<Wait>,
    _: Sent<Scanning>,
) -> Result<Job<Scan>> {
    run_job((&caller, Role::Review), wait, async move { game.desk.scan().await }).await
}
