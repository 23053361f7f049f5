//! What a load balancer asks. These need no key.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::Params;
use crate::{App, Problem, Result};

const READY_TIME_MAX: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub(crate) struct Health {
    status: &'static str,
}

pub(crate) async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Traffic {
    Submissions,
    Reads,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Asked {
    /// Submissions need only the ledger, and reads only the live layouts. The default is both.
    r#for: Option<Traffic>,
}

/// Shadows have no say.
pub(crate) async fn ready(State(app): State<App>, Params(asked): Params<Asked>) -> Result<Json<Health>> {
    let not_ready = |detail: String| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", detail));
    for game in app.engine.games() {
        if asked.r#for != Some(Traffic::Reads)
            && !matches!(tokio::time::timeout(READY_TIME_MAX, game.check_ledger()).await, Ok(Ok(())))
        {
            return not_ready("the ledger is not answering".into());
        }
        if let Some((board, state)) =
            game.unready_board().filter(|_| asked.r#for != Some(Traffic::Submissions))
        {
            return not_ready(format!("board {board} of {} is {state}", game.name()));
        }
    }
    Ok(Json(Health { status: "ready" }))
}
