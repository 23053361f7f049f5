//! Every route of the API. The router and the OpenAPI document are both made from this table.

mod admin;
mod boards;
mod data;
mod decisions;
mod health;
mod keys;
mod metrics;
mod players;
mod reference;
mod review;
mod submit;

use axum::http::{Method, StatusCode, Uri, header};
use axum::routing::get;
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tower_http::compression::predicate::{DefaultPredicate, Predicate, SizeAbove};
use tower_http::compression::{CompressionLayer, CompressionLevel};
use tower_http::cors::{AllowOrigin, CorsLayer};

pub use self::boards::entries::EntryJson;
use self::boards::{export, kept, periods, standings, stream};
pub use self::metrics::start_counting;
use crate::http::Audience::{self, Downloads, Players};
use crate::http::{
    App, Problem, Route, describe_api, observe, poll_job, refuse_proxies, route, serve_connections,
};

const PAGE_DEFAULT: u64 = 100;

pub(crate) const GAME: &str = "/v1/games/{game}";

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
        route(Method::POST, "/results", submit::submit, "submit", "Record one result, exactly once"),
        route(Method::POST, "/batches", submit::submit_batch, "submit_batch", "Record up to 5,000 results"),
        route(Method::PUT, "/players/{player}/profile", players::set_profile, "set_profile", "Set what is shown with a player's entries"),
    ]));
    routes.extend(group("Reading boards", GAME, [
        route(Method::GET, "/boards", boards::list, "boards", "The game's stats and boards"),
        route(Method::GET, "/boards/{board}/top", boards::top, "top", "A page of a board").to(Players),
        route(Method::GET, "/boards/{board}/stream", stream::top, "stream", "A top page, whenever it changes").to(Players),
        route(Method::GET, "/boards/{board}/players/{player}", boards::rank, "rank", "A player's rank").to(Players),
        route(Method::GET, "/boards/{board}/players/{player}/around", boards::around, "around", "A player and their neighbours").to(Players),
        route(Method::POST, "/boards/{board}/lookup", boards::lookup, "lookup", "The ranks of up to 1,000 players").to(Players),
        route(Method::GET, "/boards/{board}/groups/{group}/members", boards::members, "members", "A group's members, with their parts"),
        route(Method::GET, "/boards/{board}/rank", boards::rank_of_score, "rank_of_score", "The rank that a score would take").to(Players),
        route(Method::GET, "/boards/{board}/export", export::table, "export", "A whole table, as of one entry").to(Downloads),
        route(Method::GET, "/boards/{board}/periods", periods::list, "periods", "A board's periods, newest first"),
        route(Method::GET, "/boards/{board}/segments", periods::segments, "segments", "A board's segments"),
        route(Method::GET, "/boards/{board}/settlement", kept::settlement, "settlement", "A page of a settled table").to(Downloads),
        route(Method::GET, "/boards/{board}/settlement/rows", kept::rows, "settled_rows", "A page of all of a settlement's tables").to(Downloads),
        route(Method::GET, "/boards/{board}/settlement/players/{player}", kept::winnings, "winnings", "What one player won"),
        route(Method::GET, "/boards/{board}/settlement/changes", kept::changes, "changes", "Who moved with a revision"),
        route(Method::GET, "/boards/{board}/snapshots", kept::snapshot, "snapshot", "A page of a snapshot"),
        route(Method::GET, "/players/{player}/standings", standings::of_player, "standings", "A player's standing on every board"),
        route(Method::GET, "/players/{player}/results", standings::results, "own_results", "A player's results, without findings"),
        route(Method::POST, "/players/{player}/tokens", players::token, "token", "A short-lived token, with which a player reads boards"),
    ]));
    routes.extend(group("Reviewing", GAME, [
        route(Method::GET, "/results/{id}", review::result, "result", "A result with its findings"),
        route(Method::POST, "/results/{id}/void", decisions::void, "void", "Stop a result counting"),
        route(Method::POST, "/results/{id}/restore", decisions::restore, "restore", "Make a result count"),
        route(Method::GET, "/matches/{match}", review::game_match, "match", "The results of a match"),
        route(Method::POST, "/players/{player}/ban", decisions::ban, "ban", "Take a player off every board"),
        route(Method::POST, "/players/{player}/unban", decisions::unban, "unban", "Put a player back"),
        route(Method::POST, "/players/{player}/merge", decisions::merge, "merge", "Make a player's results another's"),
        route(Method::DELETE, "/players/{player}/profile", players::wipe_profile, "wipe_profile", "Take a profile away"),
        route(Method::DELETE, "/players/{player}/probation", decisions::end_probation, "end_probation", "End a player's probation"),
        route(Method::GET, "/cases", review::cases, "cases", "Cases, oldest first"),
        route(Method::POST, "/cases", decisions::open_case, "open_case", "Open a case by hand"),
        route(Method::GET, "/cases/{id}", review::case, "case", "One case"),
        route(Method::POST, "/cases/{id}/decision", decisions::decide, "decide", "Decide a case at a version"),
        route(Method::POST, "/cases/{id}/undo", decisions::undo_case, "undo_case", "Reopen a case"),
        route(Method::POST, "/cases/{id}/claim", decisions::claim, "claim", "Keep others from deciding a case"),
        route(Method::DELETE, "/cases/{id}/claim", decisions::release, "release", "Give up a claim"),
        route(Method::GET, "/rings/{id}", review::ring, "ring", "Cases that were found together, and what ties them"),
        route(Method::POST, "/rings/{id}/decision", decisions::decide_ring, "decide_ring", "Decide a ring's open cases as one"),
        route(Method::POST, "/rings/{id}/undo", decisions::undo_ring, "undo_ring", "Undo the last decision on a ring"),
        route(Method::GET, "/players/{player}/risk", review::risk, "risk", "A player's risk, and what it is made of"),
        route(Method::GET, "/boards/{board}/players/{player}/explanation", boards::explanation, "explanation", "Why a player stands where they do"),
        route(Method::GET, "/boards/{board}/prizes", periods::prizes, "prizes", "The paid places, with risks and open cases"),
        route(Method::POST, "/scans", review::scan, "scan", "Wait until the detectors have judged the whole log"),
        route(Method::GET, "/queue", review::queue, "queue", "Open cases by risk and by what is at stake"),
        route(Method::GET, "/decisions", review::trail, "trail", "The audit trail, newest first"),
        route(Method::POST, "/decisions/{id}/undo", decisions::undo, "undo", "Undo a decision"),
        route(Method::POST, "/voids", decisions::void_where, "void_where", "Void results by a filter"),
        route(Method::POST, "/restores", decisions::restore_where, "restore_where", "Count what one rule stopped, or what came late"),
        route(Method::POST, "/backtests", admin::backtest, "backtest", "Try changed rules on the log"),
        route(Method::POST, "/suggestions", admin::suggest, "suggest", "Propose detectors, caps and rates"),
        route(Method::GET, "/rules", review::rules, "rules", "How often each rule fires, and exemptions"),
        route(Method::POST, "/exemptions", decisions::exempt, "exempt", "Exempt a player or a device"),
        route(Method::DELETE, "/exemptions", decisions::withdraw, "withdraw", "Withdraw an exemption"),
    ]));
    routes.extend(group("Administering", GAME, [
        route(Method::PUT, "/definition", admin::define, "define", "Put a game's definition in force"),
        route(Method::DELETE, "/players/{player}", decisions::erase, "erase", "Erase a player's personal data"),
        route(Method::POST, "/openings", admin::open, "open", "Bring in an existing leaderboard"),
        route(Method::GET, "/definition", data::definition, "definition", "The definition in force"),
        route(Method::GET, "/log", data::log, "log", "Every entry, as JSON Lines").to(Downloads),
        route(Method::GET, "/players/{player}/export", data::player, "export_player", "All that is held on one player"),
        route(Method::POST, "/boards/{board}/settle", periods::settle, "settle", "Settle a period now"),
        route(Method::POST, "/boards/{board}/finalize", periods::finalize, "finalize", "Mark a revision final"),
        route(Method::GET, "/boards/{board}/layouts", admin::layouts, "layouts", "A board's layouts"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/diffs", admin::diff, "diff", "Compare a shadow with the live layout"),
        route(Method::GET, "/boards/{board}/layouts/{layout}/diffs", admin::reports, "reports", "A layout's reports, newest first"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/promote", admin::promote, "promote", "Cut over, if the gate is open"),
        route(Method::POST, "/boards/{board}/layouts/{layout}/rebuild", admin::rebuild, "rebuild", "Build a layout afresh"),
        route(Method::GET, "/boards/{board}/rankings", admin::rankings, "rankings", "A board's rankings"),
        route(Method::POST, "/boards/{board}/rankings/{ranking}/diffs", admin::diff, "diff_ranking", "Show who would move under a ranking"),
        route(Method::GET, "/boards/{board}/rankings/{ranking}/diffs", admin::reports, "ranking_reports", "A ranking's reports, newest first"),
        route(Method::POST, "/boards/{board}/rankings/{ranking}/promote", admin::promote, "promote_ranking", "Make a ranking live"),
        route(Method::POST, "/boards/{board}/rankings/{ranking}/rebuild", admin::rebuild_ranking, "rebuild_ranking", "Build a ranking's sets afresh"),
        route(Method::GET, "/boards/{board}/diffs/{id}", admin::report, "report", "One report"),
        route(Method::POST, "/boards/{board}/diffs", admin::diff_boards, "diff_boards", "Compare two boards"),
        route(Method::POST, "/audits", admin::audit, "audit", "Check everything against the log"),
        route(Method::GET, "/jobs/{id}", poll_job, "job", "Poll what was started with wait=false"),
    ]));
    routes.extend(group("Outside any game", "", [
        route(Method::GET, "/v1/games", boards::games, "games", "The games that the key reaches"),
        route(Method::POST, "/v1/keys", keys::create, "create_key", "Make a key, and show its secret once"),
        route(Method::GET, "/v1/keys", keys::list, "keys", "Every key that there has been"),
        route(Method::PATCH, "/v1/keys/{name}", keys::expire, "expire_key", "Set when a key expires"),
        route(Method::DELETE, "/v1/keys/{name}", keys::revoke, "revoke_key", "Revoke a key for good"),
        route(Method::GET, "/healthz", health::alive, "alive", "Whether the process answers"),
        route(Method::GET, "/readyz", health::ready, "ready", "Whether it can take results and serve boards"),
        route(Method::GET, "/metrics", metrics::scrape, "metrics", "Metrics for Prometheus"),
    ]));
    routes
}

/// Serves the API and `pages` until `shutdown`, and then lets the requests in progress finish.
pub async fn serve(listener: TcpListener, app: App, pages: Router<App>, shutdown: impl Future<Output = ()>) {
    let shutdown = async {
        shutdown.await;
        app.streams.stopping.cancel();
    };
    tokio::select! {
        biased;
        () = app.token_rates.forget_the_idle() => {}
        () = metrics::keep() => {}
        () = app.keys.keep_up() => {}
        () = serve_connections(listener, router(app.clone(), pages), app.request_timeout, shutdown) => {}
    }
}

fn cors(origins: &[String]) -> CorsLayer {
    let listed = origins.iter().filter_map(|origin| origin.parse().ok());
    CorsLayer::new()
        .allow_origin(if origins.iter().any(|origin| origin == "*") {
            AllowOrigin::any()
        } else {
            AllowOrigin::list(listed)
        })
        .allow_methods([Method::GET, Method::POST])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE, header::IF_NONE_MATCH])
        .expose_headers([header::ETAG, header::RETRY_AFTER])
        .max_age(std::time::Duration::from_secs(3_600))
}

fn router(app: App, pages: Router<App>) -> Router {
    let routes = table();
    let document = describe_api(&routes);
    let fixed = |kind: &'static str, content: String| {
        let content = axum::body::Bytes::from(content);
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let router = pages.route("/openapi.json", fixed("application/json", format!("{document:#}\n"))).route(
        "/reference",
        fixed("text/html; charset=utf-8", reference::page(&routes, &document).into_string()),
    );
    let wrong_method = async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route does not take this method")
    };
    let of = |audience: Audience| {
        let own = routes.iter().filter(|route| route.audience == audience);
        own.fold(Router::new(), |router, route| router.route(&route.path, route.handler.clone()))
            .method_not_allowed_fallback(wrong_method)
    };
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(DefaultPredicate::new().and(SizeAbove::new(1_024)));
    let for_players = of(Players).layer(compression.clone());
    let router = router
        .merge(of(Audience::Servers))
        .merge(of(Downloads).layer(compression))
        .merge(if app.origins.is_empty() { for_players } else { for_players.layer(cors(&app.origins)) })
        .fallback(async |uri: Uri| {
            let detail = format!("there is no route {}", scoregate_model::quoted(uri.path()));
            Problem::new(StatusCode::NOT_FOUND, "unknown_route", detail)
        })
        .method_not_allowed_fallback(wrong_method);
    // Each layer costs every request several allocations.
    let router = if app.keys.is_open() {
        router.layer(middleware::from_fn_with_state(app.clone(), refuse_proxies))
    } else {
        router
    };
    router.layer(middleware::from_fn(observe)).with_state(app)
}
