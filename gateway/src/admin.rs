//! What engineers do: definitions, layouts, diffs, promotions and audits.

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use axum::response::{Html, IntoResponse, Response};
use scoregate_engine::shadow::Report;
use scoregate_engine::{Apply, Defined, EngineError, Kind, Layouts, NewOpening, Promoted};
use scoregate_model::{ReportId, limits};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::input::{self, Nothing};
use crate::{Result, Role, jobs};

const REPORTS_DEFAULT: u64 = 10;

pub(crate) async fn define(caller: Caller, uri: Uri, body: Body) -> Result<Json<Defined>> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Params {
        prune: bool,
    }

    caller.require(Role::Admin)?;
    let apply = if input::query::<Params>(&uri)?.prune { Apply::Prune } else { Apply::Merge };
    Ok(Json(
        caller
            .app
            .engine
            .define(caller.path("game"), input::object(body).await?, apply, caller.actor(None))
            .await?,
    ))
}

pub(crate) async fn layouts(caller: Caller, uri: Uri) -> Result<Json<Layouts>> {
    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    Ok(Json(game.layouts(caller.path("board"))?))
}

fn board_and_layout(caller: &Caller) -> (String, String) {
    (caller.path("board").into(), caller.path("layout").into())
}

pub(crate) async fn diff(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, (board, layout)) = (caller.game(Role::Admin)?, board_and_layout(&caller));
    game.check_layout(&board, &layout)?;
    jobs::run(&caller, &uri, async move { game.diff(&board, &layout).await }).await
}

pub(crate) async fn diff_boards(caller: Caller, uri: Uri, body: Body) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with the other `board`")]
    struct Other {
        board: String,
    }

    let (game, board) = (caller.game(Role::Admin)?, caller.path("board").to_owned());
    let other: Other = input::object(body).await?;
    jobs::run(&caller, &uri, async move { game.diff_boards(&board, &other.board).await }).await
}

pub(crate) async fn open(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `openings`")]
    struct Batch<'a> {
        #[serde(borrow)]
        openings: Vec<&'a RawValue>,
    }

    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let bytes = input::bytes(body).await?;
    let Batch { openings } = input::json(&bytes)?;
    input::at_most("openings", openings.len(), limits::BATCH_RESULTS)?;
    let parsed: Vec<Result<NewOpening>> =
        openings.iter().map(|json| input::json(json.get().as_bytes())).collect();
    let mut answers =
        game.open(parsed.iter().flatten().cloned().collect(), caller.actor(None)).await?.into_iter();
    let receipts = parsed.into_iter().map(|parsed| {
        let answer = parsed.and_then(|_| Ok(answers.next().ok_or(EngineError::Stopping)??));
        answer.map_or_else(|error| json!({ "error": error }), |opened| json!(opened))
    });
    Ok(Json(json!({ "receipts": receipts.collect::<Vec<_>>() })))
}

pub(crate) async fn reports(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        before: Option<ReportId>,
        limit: Option<u64>,
    }

    let (game, Params { before, limit }) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let reports = game
        .reports(caller.path("board"), caller.path("layout"), before, limit.unwrap_or(REPORTS_DEFAULT))
        .await?;
    Ok(Json(json!({ "reports": reports })))
}

pub(crate) async fn report(caller: Caller, uri: Uri) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        format: Option<Format>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum Format {
        Json,
        Html,
    }

    let (game, Params { format }) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let report = game.report(caller.path("board"), ReportId(caller.id(Kind::Report)?)).await?;
    Ok(match format {
        Some(Format::Html) => Html(Report::html_page([&report])).into_response(),
        Some(Format::Json) | None => Json(report).into_response(),
    })
}

pub(crate) async fn promote(caller: Caller, uri: Uri, body: Body) -> Result<Json<Promoted>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object, which may hold `accept`")]
    struct Asked {
        accept: Option<ReportId>,
    }

    let (game, Nothing {}) = (caller.game(Role::Admin)?, input::query(&uri)?);
    let Asked { accept } = input::object(body).await?;
    Ok(Json(game.promote(caller.path("board"), caller.path("layout"), accept, caller.actor(None)).await?))
}

pub(crate) async fn rebuild(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, (board, layout)) = (caller.game(Role::Admin)?, board_and_layout(&caller));
    game.check_layout(&board, &layout)?;
    jobs::run(&caller, &uri, async move {
        game.rebuild(&board, &layout).await.and_then(|()| game.layouts(&board))
    })
    .await
}

pub(crate) async fn audit(caller: Caller, uri: Uri, body: Body) -> Result<Response> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "an object, which may hold `board` and `repair`")]
    struct Asked {
        board: Option<String>,
        repair: bool,
    }

    let game = caller.game(Role::Admin)?;
    let Asked { board, repair } = input::object(body).await?;
    let repair = repair.then(|| caller.actor(None));
    jobs::run(&caller, &uri, async move { game.audit(board.as_deref(), repair).await }).await
}

pub(crate) async fn backtest(caller: Caller, uri: Uri, body: Body) -> Result<Response> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "an object with a `definition`")]
    struct Asked {
        definition: Option<scoregate_model::GameDefinition>,
        retroactive: bool,
        open_cases: bool,
    }
    let game = caller.game(Role::Admin)?;
    let Asked { definition, retroactive, open_cases } = input::object(body).await?;
    let definition =
        definition.ok_or_else(|| scoregate_model::InvalidField::new("definition", "is required"))?;
    let options =
        scoregate_engine::BacktestOptions { retroactive, open_cases: open_cases.then(|| caller.actor(None)) };
    jobs::run(&caller, &uri, async move { game.backtest(definition, options).await }).await
}

pub(crate) async fn suggest(caller: Caller, uri: Uri, body: Body) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with a `percentile`")]
    struct Asked {
        percentile: f64,
    }
    let game = caller.game(Role::Admin)?;
    let Asked { percentile } = input::object(body).await?;
    jobs::run(&caller, &uri, async move { game.suggest(percentile).await }).await
}
