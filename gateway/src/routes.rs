//! Every route of the API. The router and the OpenAPI document are both made from this table.

use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri, header};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Router, middleware};

use crate::boards::{self, export, kept, periods, standings};
use crate::openapi::{self, DescribedHandler, Operation};
use crate::{
    App, Problem, admin, caller, console, decisions, health, jobs, metrics, observe, reference, results,
    review,
};

pub(crate) const GAME: &str = "/v1/games/{game}";

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: String,
    /// Generated clients name their functions after it, so it never changes.
    pub(crate) id: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) group: &'static str,
    pub(crate) describe: fn(&mut Operation<'_>),
    handler: MethodRouter<App>,
}

fn route<H: Handler<T, App> + DescribedHandler<A>, T: 'static, A>(
    method: Method,
    path: &str,
    handler: H,
    id: &'static str,
    summary: &'static str,
) -> Route {
    let handler = on(MethodFilter::try_from(method.clone()).expect("a standard method"), handler);
    Route { method, path: path.into(), id, summary, group: "", describe: H::describe, handler }
}

fn group(
    group: &'static str,
    under: &str,
    routes: impl IntoIterator<Item = Route>,
) -> impl Iterator<Item = Route> {
    routes.into_iter().map(move |route| Route { group, path: format!("{under}{}", route.path), ..route })
}

#[rustfmt::skip]
fn table() -> Vec<Route> {
    let mut routes = Vec::new();
    routes.extend(group("Submitting", GAME, [
        route(Method::POST, "/results", results::submit, "submit", "Record one result, exactly once"),
        route(Method::POST, "/batches", results::submit_batch, "submit_batch", "Record up to 5,000 results"),
    ]));
    routes.extend(group("Reading boards", GAME, [
        route(Method::GET, "/boards", boards::list, "boards", "The game's stats and boards"),
        route(Method::GET, "/boards/{board}/top", boards::top, "top", "A page of a board"),
        route(Method::GET, "/boards/{board}/players/{player}", boards::rank, "rank", "A player's rank"),
        route(Method::GET, "/boards/{board}/players/{player}/around", boards::around, "around", "A player and their neighbours"),
        route(Method::POST, "/boards/{board}/lookup", boards::lookup, "lookup", "The ranks of up to 1,000 players"),
        route(Method::GET, "/boards/{board}/rank", boards::rank_of_score, "rank_of_score", "The rank that a score would take"),
        route(Method::GET, "/boards/{board}/export", export::table, "export", "A whole table, as of one entry"),
        route(Method::GET, "/boards/{board}/periods", periods::list, "periods", "A board's periods, newest first"),
        route(Method::GET, "/boards/{board}/segments", periods::segments, "segments", "A board's segments"),
        route(Method::GET, "/boards/{board}/settlement", kept::settlement, "settlement", "A page of a settled table"),
        route(Method::GET, "/boards/{board}/settlement/rows", kept::rows, "settled_rows", "A page of all of a settlement's tables"),
        route(Method::GET, "/boards/{board}/settlement/players/{player}", kept::winnings, "winnings", "What one player won"),
        route(Method::GET, "/boards/{board}/settlement/changes", kept::changes, "changes", "Who moved with a revision"),
        route(Method::GET, "/boards/{board}/snapshots", kept::snapshot, "snapshot", "A page of a snapshot"),
        route(Method::GET, "/players/{player}/standings", standings::of_player, "standings", "A player's standing on every board"),
        route(Method::GET, "/players/{player}/results", standings::results, "own_results", "A player's results, without findings"),
    ]));
    routes.extend(group("Reviewing", GAME, [
        route(Method::GET, "/results/{id}", review::result, "result", "A result with its findings"),
        route(Method::POST, "/results/{id}/void", decisions::void, "void", "Stop a result counting"),
        route(Method::POST, "/results/{id}/restore", decisions::restore, "restore", "Make a result count"),
        route(Method::GET, "/matches/{match}", review::game_match, "match", "The results of a match"),
        route(Method::POST, "/players/{player}/ban", decisions::ban, "ban", "Take a player off every board"),
        route(Method::POST, "/players/{player}/unban", decisions::unban, "unban", "Put a player back"),
        route(Method::DELETE, "/players/{player}/probation", decisions::end_probation, "end_probation", "End a player's probation"),
        route(Method::GET, "/cases", review::cases, "cases", "Cases, oldest first"),
        route(Method::GET, "/cases/{id}", review::case, "case", "One case"),
        route(Method::POST, "/cases/{id}/decision", decisions::decide, "decide", "Decide a case at a version"),
        route(Method::POST, "/cases/{id}/undo", decisions::undo_case, "undo_case", "Reopen a case"),
        route(Method::POST, "/cases/{id}/claim", decisions::claim, "claim", "Keep others from deciding a case"),
        route(Method::DELETE, "/cases/{id}/claim", decisions::release, "release", "Give up a claim"),
        route(Method::GET, "/queue", review::queue, "queue", "Open cases by what is at stake"),
        route(Method::GET, "/decisions", review::trail, "trail", "The audit trail, newest first"),
        route(Method::POST, "/decisions/{id}/undo", decisions::undo, "undo", "Undo a decision"),
        route(Method::POST, "/voids", decisions::void_where, "void_where", "Void results by a filter"),
        route(Method::GET, "/rules", review::rules, "rules", "How often each rule fires, and exemptions"),
        route(Method::POST, "/exemptions", decisions::exempt, "exempt", "Exempt a player or a device"),
        route(Method::DELETE, "/exemptions", decisions::withdraw, "withdraw", "Withdraw an exemption"),
    ]));
    routes.extend(group("Administering", GAME, [
        route(Method::PUT, "/definition", admin::define, "define", "Put a game's definition in force"),
        route(Method::DELETE, "/players/{player}", decisions::erase, "erase", "Erase a player's personal data"),
        route(Method::POST, "/openings", admin::open, "open", "Bring in an existing leaderboard"),
        route(Method::POST, "/backtests", admin::backtest, "backtest", "Try changed rules on the log"),
        route(Method::POST, "/suggestions", admin::suggest, "suggest", "Propose caps and rates"),
        route(Method::POST, "/boards/{board}/settle", periods::settle, "settle", "Settle a period now"),
        route(Method::POST, "/boards/{board}/finalize", periods::finalize, "finalize", "Mark a revision final"),
        route(Method::GET, "/boards/{board}/layouts", admin::layouts, "layouts", "A board's layouts"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/diffs", admin::diff, "diff", "Compare a shadow with the live layout"),
        route(Method::GET, "/boards/{board}/layouts/{layout}/diffs", admin::reports, "reports", "A layout's reports, newest first"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/promote", admin::promote, "promote", "Cut over, if the gate is open"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/rebuild", admin::rebuild, "rebuild", "Build a layout afresh"),
        route(Method::GET, "/boards/{board}/diffs/{id}", admin::report, "report", "One report"),
        route(Method::POST, "/boards/{board}/diffs", admin::diff_boards, "diff_boards", "Compare two boards"),
        route(Method::POST, "/audits", admin::audit, "audit", "Check everything against the log"),
        route(Method::GET, "/jobs/{id}", jobs::poll, "job", "Poll what was started with wait=false"),
    ]));
    routes.extend(group("Outside any game", "", [
        route(Method::GET, "/v1/games", caller::games, "games", "The games that the key reaches"),
        route(Method::GET, "/healthz", health::alive, "alive", "Whether the process answers"),
        route(Method::GET, "/readyz", health::ready, "ready", "Whether it can take results and serve boards"),
        route(Method::GET, "/metrics", metrics::scrape, "metrics", "Metrics for Prometheus"),
    ]));
    routes
}

pub(crate) fn router(app: App) -> Router {
    let routes = table();
    let document = openapi::document(&routes);
    let fixed = |kind: &'static str, content: String| {
        let content = axum::body::Bytes::from(content);
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let router =
        console::routes().route("/openapi.json", fixed("application/json", format!("{document:#}\n"))).route(
            "/reference",
            fixed("text/html; charset=utf-8", reference::page(&routes, &document).into_string()),
        );
    let wrong_method = "this route does not take this method";
    routes
        .into_iter()
        .fold(router, |router, route| router.route(&route.path, route.handler))
        .fallback(async |uri: Uri| {
            Problem::new(
                StatusCode::NOT_FOUND,
                "unknown_route",
                format!("there is no route {}", scoregate_model::quoted(uri.path())),
            )
        })
        .method_not_allowed_fallback(async move || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", wrong_method)
        })
        .layer(middleware::from_fn_with_state(app.clone(), caller::refuse_proxies))
        .layer(middleware::from_fn(observe::observe))
        .with_state(app)
}
