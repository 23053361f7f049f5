//! What a load balancer asks. These need no key.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::{App, Problem, Result};

const READY_TIME_MAX: Duration = Duration::from_secs(3);

pub(crate) async fn alive() -> Json<Value> {
    Json(json!({ "status": "ok" }))
}

/// Ready once the ledger answers and every live layout serves. Shadows have no say.
pub(crate) async fn ready(State(app): State<App>) -> Result<Json<Value>> {
    let not_ready = |detail: String| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", detail);
    for game in app.engine.games() {
        match tokio::time::timeout(READY_TIME_MAX, game.unready_board()).await {
            Ok(Ok(None)) => {}
            Ok(Ok(Some((board, state)))) => {
                return Err(not_ready(format!("board {board} of {} is {state}", game.name())));
            }
            Ok(Err(_)) | Err(_) => return Err(not_ready("the ledger is not answering".into())),
        }
    }
    Ok(Json(json!({ "status": "ready" })))
}
