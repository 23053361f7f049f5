//! What a load balancer asks. These need no key.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use scoregate_engine::Game;
use serde::{Deserialize, Serialize};

use crate::http::{App, Params, Problem, Result};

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

pub(crate) async fn can_write(game: &Game) -> bool {
    matches!(tokio::time::timeout(READY_TIME_MAX, game.writer.check_writes()).await, Ok(Ok(())))
}

/// Shadows have no say.
pub(crate) async fn ready(State(app): State<App>, Params(asked): Params<Asked>) -> Result<Json<Health>> {
    let not_ready = |detail: String| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", detail));
    let games = app.engine.games();
    // One game that is held up, as while a new board fills, must not take the gateway from the others.
    let is_of_use = games.iter().any(|game| game.writer.is_committing());
    for game in games {
        if asked.r#for != Some(Traffic::Reads)
            && ((game.writer.is_stalled() && !is_of_use) || !can_write(&game).await)
        {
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
