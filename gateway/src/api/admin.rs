//! What engineers do: definitions, layouts, rankings, diffs, promotions and audits.

use std::sync::Arc;

use axum::Json;
use axum::response::{Html, IntoResponse, Response};
use schemars::JsonSchema;
use scoregate_engine::shadow::Report;
use scoregate_engine::{
    Apply, Audit, Backtest, BacktestOptions, Candidate, Defined, EngineError, Kind, Layouts, NewOpening,
    Opened, Promoted, Rankings, Suggestions,
};
use scoregate_model::{GameDefinition, Player, ReportId, limits};
use serde::{Deserialize, Serialize};

use crate::auth::Role;
use crate::http::{
    Admin, Caller, Definer, Described, Items, Job, NoParams, Operation, Params, Problem, Raw, Result,
    Reviewer, Sent, Wait, parse_json, run_job, to_the_end,
};

const REPORTS_DEFAULT: u64 = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DefineQuery {
    /// Also remove what the definition leaves out.
    #[serde(default)]
    prune: bool,
    /// With `prune`, remove even a board that has a final settlement.
    #[serde(default)]
    drop_final: bool,
}

pub(crate) async fn define(
    Definer(caller, ()): Definer,
    Params(query): Params<DefineQuery>,
    Sent(definition): Sent<GameDefinition>,
) -> Result<Json<Defined>> {
    let apply = match (query.prune, query.drop_final) {
        (false, _) => Apply::Merge,
        (true, false) => Apply::Prune,
        (true, true) => Apply::PruneFinal,
    };
    let (engine, game, actor) =
        (caller.app.engine.clone(), caller.path("game").to_owned(), caller.actor(None));
    Ok(Json(to_the_end(async move { engine.define(&game, definition, apply, actor).await }).await?))
}

pub(crate) async fn layouts(Admin(caller, game): Admin, _: NoParams) -> Result<Json<Layouts>> {
    Ok(Json(game.projections.layouts(caller.path("board"))?))
}

pub(crate) async fn rankings(Admin(caller, game): Admin, _: NoParams) -> Result<Json<Rankings>> {
    Ok(Json(game.projections.rankings(caller.path("board"))?))
}

/// The board that the path names, and its layout or its ranking.
fn named(caller: &Caller) -> (String, Candidate) {
    let candidate = match caller.path("ranking") {
        "" => Candidate::Layout(caller.path("layout").into()),
        ranking => Candidate::Ranking(ranking.into()),
    };
    (caller.path("board").into(), candidate)
}

pub(crate) async fn diff(Admin(caller, game): Admin, wait: Params<Wait>) -> Result<Job<Arc<Report>>> {
    let (board, candidate) = named(&caller);
    game.projections.check_candidate(&board, &candidate).await?;
    run_job((&caller, Role::Admin), wait, async move { game.verifier.diff(&board, &candidate).await }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with the other `board`")]
pub(crate) struct Other {
    board: String,
}

pub(crate) async fn diff_boards(
    Admin(caller, game): Admin,
    wait: Params<Wait>,
    Sent(other): Sent<Other>,
) -> Result<Job<Report>> {
    let board = caller.path("board").to_owned();
    run_job(
        (&caller, Role::Admin),
        wait,
        async move { game.verifier.diff_boards(&board, &other.board).await },
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `openings`")]
pub(crate) struct Openings<'a> {
    #[serde(borrow)]
    #[schemars(with = "Vec<NewOpening>", length(max = limits::BATCH_RESULTS))]
    openings: Items<'a, { limits::BATCH_RESULTS }>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct OpeningReceipts {
    receipts: Vec<OpeningReceipt>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum OpeningReceipt {
    Opened(Opened),
    Refused { error: Problem },
}

pub(crate) async fn open(
    Admin(caller, game): Admin,
    _: NoParams,
    body: Raw<Openings<'static>>,
) -> Result<Json<OpeningReceipts>> {
    let openings = parse_json::<Openings<'_>>(&body.bytes)?.openings.within_limit("openings")?;
    let parsed: Vec<Result<NewOpening>> =
        openings.iter().map(|json| parse_json(json.get().as_bytes())).collect();
    let mut answers =
        game.writer.open(parsed.iter().flatten().cloned().collect(), caller.actor(None)).await?.into_iter();
    let receipts = parsed.into_iter().map(|parsed| {
        let answer = parsed.and_then(|_| Ok(answers.next().ok_or(EngineError::Stopping)??));
        answer.map_or_else(|error| OpeningReceipt::Refused { error }, OpeningReceipt::Opened)
    });
    Ok(Json(OpeningReceipts { receipts: receipts.collect() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReportsQuery {
    before: Option<ReportId>,
    #[schemars(range(min = 1, max = limits::REPORTS))]
    limit: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Reports {
    reports: Vec<Report>,
}

pub(crate) async fn reports(
    Admin(caller, game): Admin,
    Params(query): Params<ReportsQuery>,
) -> Result<Json<Reports>> {
    let (limit, (board, candidate)) = (query.limit.unwrap_or(REPORTS_DEFAULT), named(&caller));
    Ok(Json(Reports { reports: game.verifier.reports(&board, &candidate, query.before, limit).await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReportQuery {
    format: Option<Format>,
    /// In a report on rankings: whose results to explain.
    player: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Html,
}

pub(crate) struct Formatted(Report, Option<Format>);

impl IntoResponse for Formatted {
    fn into_response(self) -> Response {
        match self.1 {
            Some(Format::Html) => Html(self.0.served_page(None)).into_response(),
            Some(Format::Json) | None => Json(self.0).into_response(),
        }
    }
}

impl Described for Formatted {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers::<String>("200", "", "text/html");
        Json::<Report>::describe(operation);
    }
}

pub(crate) async fn report(
    Admin(caller, game): Admin,
    Params(query): Params<ReportQuery>,
) -> Result<Formatted> {
    let player = query.player.as_deref().map(Player::parse).transpose()?;
    let report = game.verifier.report(caller.path("board"), ReportId(caller.id(Kind::Report)?)).await?;
    Ok(Formatted(game.verifier.explained(report, player.as_ref()).await?, query.format))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold `accept`")]
pub(crate) struct Promoting {
    /// A report of the same two rankings, or of the same two layouts, whose causes are then allowed.
    accept: Option<ReportId>,
}

pub(crate) async fn promote(
    Admin(caller, game): Admin,
    _: NoParams,
    Sent(sent): Sent<Promoting>,
) -> Result<Json<Promoted>> {
    let (board, candidate) = named(&caller);
    let actor = caller.actor(None);
    to_the_end(async move { game.verifier.promote(&board, &candidate, sent.accept, actor).await })
        .await
        .map(Json)
}

pub(crate) async fn rebuild(Admin(caller, game): Admin, wait: Params<Wait>) -> Result<Job<Layouts>> {
    let (board, layout) = named(&caller);
    game.projections.check_candidate(&board, &layout).await?;
    run_job((&caller, Role::Admin), wait, async move {
        game.projections.rebuild(&board, &layout).await.and_then(|()| game.projections.layouts(&board))
    })
    .await
}

pub(crate) async fn rebuild_ranking(Admin(caller, game): Admin, wait: Params<Wait>) -> Result<Job<Rankings>> {
    let (board, ranking) = named(&caller);
    game.projections.check_candidate(&board, &ranking).await?;
    run_job((&caller, Role::Admin), wait, async move {
        game.projections.rebuild(&board, &ranking).await.and_then(|()| game.projections.rankings(&board))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object, which may hold `board` and `repair`")]
pub(crate) struct Auditing {
    board: Option<String>,
    #[serde(default)]
    repair: bool,
}

pub(crate) async fn audit(
    Admin(caller, game): Admin,
    wait: Params<Wait>,
    Sent(sent): Sent<Auditing>,
) -> Result<Job<Arc<Audit>>> {
    let repair = sent.repair.then(|| caller.actor(None));
    run_job(
        (&caller, Role::Admin),
        wait,
        async move { game.verifier.audit(sent.board.as_deref(), repair).await },
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with a `definition`")]
pub(crate) struct Backtesting {
    definition: GameDefinition,
    #[serde(default)]
    retroactive: bool,
    #[serde(default)]
    open_cases: bool,
}

pub(crate) async fn backtest(
    Reviewer(caller, game): Reviewer,
    wait: Params<Wait>,
    Sent(sent): Sent<Backtesting>,
) -> Result<Job<Backtest>> {
    let options = BacktestOptions {
        retroactive: sent.retroactive,
        open_cases: sent.open_cases.then(|| caller.actor(None)),
    };
    run_job(
        (&caller, Role::Review),
        wait,
        async move { game.backtester.backtest(sent.definition, options).await },
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with a `percentile`")]
pub(crate) struct Suggesting {
    #[schemars(range(min = 50, max = 100))]
    percentile: f64,
}

pub(crate) async fn suggest(
    Reviewer(caller, game): Reviewer,
    wait: Params<Wait>,
    Sent(sent): Sent<Suggesting>,
) -> Result<Job<Suggestions>> {
    run_job((&caller, Role::Review), wait, async move { game.backtester.suggest(sent.percentile).await })
        .await
}
