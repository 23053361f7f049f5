//! Scoregate over HTTP.

mod admin;
mod boards;
mod caller;
mod console;
mod decisions;
mod health;
mod input;
mod jobs;
mod keys;
mod metrics;
mod problem;
mod results;
mod review;
mod webhooks;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post, put};
use axum::serve::ListenerExt;
use scoregate_engine::Engine;
use tokio::net::TcpListener;

pub use boards::entries::EntryJson;
pub use keys::{KeySettings, Keys, Role, new_secret};
use problem::Problem;
pub use webhooks::{WebhookSettings, Webhooks};

/// How long requests in progress get to finish once shutdown is asked for.
const DRAIN_MAX: Duration = Duration::from_secs(10);

struct Gateway {
    engine: Engine,
    keys: Keys,
    jobs: jobs::Jobs,
    /// Stands in for the console's cookie on a gateway without keys.
    open_token: String,
}

type App = Arc<Gateway>;
type Result<T, E = Problem> = std::result::Result<T, E>;

pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    keys: Keys,
    shutdown: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let (drain, draining) = tokio::sync::oneshot::channel();
    let app = Arc::new(Gateway { engine, keys, jobs: jobs::Jobs::default(), open_token: new_secret().0 });
    let serving = axum::serve(listener, routes(app)).with_graceful_shutdown(async { drop(draining.await) });
    tokio::select! {
        outcome = serving => outcome,
        () = async {
            shutdown.await;
            drain.send(()).ok();
            tokio::time::sleep(DRAIN_MAX).await;
        } => Ok(()),
    }
}

fn routes(app: App) -> Router {
    let of_a_game = [
        ("/results", post(results::submit)),
        ("/batches", post(results::submit_batch)),
        ("/results/{id}", get(review::result)),
        ("/results/{id}/void", post(decisions::void)),
        ("/results/{id}/restore", post(decisions::restore)),
        ("/matches/{match}", get(review::game_match)),
        ("/players/{player}/standings", get(boards::standings::of_player)),
        ("/players/{player}/results", get(boards::standings::results)),
        ("/players/{player}/ban", post(decisions::ban)),
        ("/players/{player}/unban", post(decisions::unban)),
        ("/cases", get(review::cases)),
        ("/cases/{id}", get(review::case)),
        ("/cases/{id}/decision", post(decisions::decide)),
        ("/cases/{id}/undo", post(decisions::undo_case)),
        ("/cases/{id}/claim", post(decisions::claim).delete(decisions::claim)),
        ("/queue", get(review::queue)),
        ("/decisions", get(review::trail)),
        ("/decisions/{id}/undo", post(decisions::undo)),
        ("/voids", post(decisions::void_where)),
        ("/rules", get(review::rules)),
        ("/exemptions", post(decisions::exempt).delete(decisions::exempt)),
        ("/players/{player}", delete(decisions::erase)),
        ("/backtests", post(admin::backtest)),
        ("/suggestions", post(admin::suggest)),
        ("/boards", get(boards::list)),
        ("/boards/{board}/top", get(boards::top)),
        ("/boards/{board}/players/{player}", get(boards::rank)),
        ("/boards/{board}/players/{player}/around", get(boards::around)),
        ("/boards/{board}/lookup", post(boards::lookup)),
        ("/boards/{board}/rank", get(boards::rank_of_score)),
        ("/boards/{board}/periods", get(boards::periods::list)),
        ("/boards/{board}/segments", get(boards::periods::segments)),
        ("/boards/{board}/settlement", get(boards::periods::settlement)),
        ("/boards/{board}/settlement/changes", get(boards::periods::changes)),
        ("/boards/{board}/snapshots", get(boards::periods::snapshot)),
        ("/boards/{board}/settle", post(boards::periods::settle)),
        ("/boards/{board}/finalize", post(boards::periods::finalize)),
        ("/boards/{board}/layouts", get(admin::layouts)),
        ("/boards/{board}/layouts/{layout}/diffs", post(admin::diff).get(admin::reports)),
        ("/boards/{board}/layouts/{layout}/promote", post(admin::promote)),
        ("/boards/{board}/layouts/{layout}/rebuild", post(admin::rebuild)),
        ("/boards/{board}/diffs/{id}", get(admin::report)),
        ("/boards/{board}/diffs", post(admin::diff_boards)),
        ("/openings", post(admin::open)),
        ("/definition", put(admin::define)),
        ("/audits", post(admin::audit)),
        ("/jobs/{id}", get(jobs::poll)),
    ];
    let router = of_a_game.into_iter().fold(Router::new(), |router, (path, handlers)| {
        router.route(&format!("/v1/games/{{game}}{path}"), handlers)
    });
    let router = router
        .merge(console::routes())
        .route("/v1/games", get(caller::games))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::scrape))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "unknown_route", "there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "wrong_method",
                "this route does not take this method",
            )
        })
        .with_state(app);
    if tracing::enabled!(tracing::Level::DEBUG) { router.layer(middleware::from_fn(trace)) } else { router }
}

/// Logs the route's pattern, not the path, which can hold a player's name.
async fn trace(request: Request, next: Next) -> Response {
    let (began, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let response = next.run(request).await;
    let (route, status) = (route.as_ref().map(MatchedPath::as_str), response.status().as_u16());
    tracing::debug!(%method, route, status, took = ?began.elapsed(), "answered");
    response
}
