//! What a load balancer asks. These need no key.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::http::{App, Params, Problem, Result};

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
    let games = app.engine.games();
    let writers: Vec<_> = games.iter().map(|game| &game.writer).collect();
    for game in &games {
        if asked.r#for != Some(Traffic::Reads) && !game.writer.is_ready(&writers).await {
            return not_ready(format!("the ledger is not taking the results of {}", game.name()));
        }
        if let Some((board, state)) =
            game.projections.unready_board().filter(|_| asked.r#for != Some(Traffic::Submissions))
        {
            return not_ready(format!("board {board} of {} is {state}", game.name()));
        }
    }
    Ok(Json(Health { status: "ready" }))
}
