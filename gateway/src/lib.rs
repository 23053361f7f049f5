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
mod observe;
mod openapi;
mod problem;
mod reference;
mod results;
mod review;
mod routes;
mod server;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

pub use boards::entries::EntryJson;
pub use keys::{KeySettings, Keys, Role, new_secret};
pub use metrics::start_counting;
use problem::Problem;
use scoregate_engine::Engine;
use tokio::net::TcpListener;
pub use webhooks::{WebhookSettings, Webhooks};

struct Gateway {
    engine: Engine,
    keys: Keys,
    jobs: jobs::Jobs,
    bodies: input::Budgets,
    request_timeout: Duration,
    /// Stands in for the console's cookie on a gateway without keys.
    open_token: String,
}

type App = Arc<Gateway>;
type Result<T, E = Problem> = std::result::Result<T, E>;

/// Serves until `shutdown`, and then lets the requests in progress finish.
pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    keys: Keys,
    request_timeout: Duration,
    shutdown: impl Future<Output = ()>,
) {
    let (jobs, bodies) = Default::default();
    let app = Arc::new(Gateway { engine, keys, jobs, bodies, request_timeout, open_token: new_secret().0 });
    tokio::select! {
        biased;
        () = metrics::keep() => {}
        () = server::run(listener, routes::router(app), request_timeout, shutdown) => {}
    }
}
