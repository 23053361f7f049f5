//! Long work, which a caller waits for or polls. A job is known only to the gateway that runs it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Kind};
use scoregate_model::Seq;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Result;
use super::caller::{Caller, Reviewer};
use super::input::{Budgets, NoParams, Params};
use super::openapi::Shown;
use crate::auth::Role;

const RUNNING_A_GAME_MAX: usize = 32;
const KEPT_MAX: u64 = 1_000;
const KEPT_FOR: Duration = Duration::from_secs(6 * 3600);

/// The answer, and the head of the log when it was ready.
type Outcome = Arc<OnceLock<(Result<Value>, Seq)>>;

pub(crate) struct Jobs {
    /// By the path that polls each, which holds its game. Each has the role that may see it.
    outcomes: moka::sync::Cache<String, (Role, Outcome)>,
    room: Budgets,
}

impl Default for Jobs {
    fn default() -> Self {
        let outcomes = moka::sync::Cache::builder()
            .max_capacity(KEPT_MAX)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_live(KEPT_FOR);
        Self { outcomes: outcomes.build(), room: Budgets::default() }
    }
}

fn path(caller: &Caller, id: &str) -> String {
    format!("/v1/games/{}/jobs/{id}", caller.path("game"))
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Running<'a> {
    job: &'a str,
    state: &'static str,
    /// To be polled on the same gateway.
    url: &'a str,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Wait {
    /// With false, the answer is 202 and a job to poll.
    wait: Option<bool>,
}

/// A `T`, or the news that it is still being worked out.
pub(crate) struct Job<T>(Shown<T>);

impl<T> IntoResponse for Job<T> {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

fn running<T>(caller: &Caller, id: &str) -> Job<T> {
    let url = path(caller, id);
    let headers = [(header::LOCATION, url.as_str()), (header::RETRY_AFTER, "1")];
    Job(Shown::new((StatusCode::ACCEPTED, headers, Json(Running { job: id, state: "running", url: &url }))))
}

/// The work goes on if the caller hangs up, so that no rebuild or repair is left half done.
pub(crate) async fn run_job<T: Serialize>(
    (caller, role): (&Caller, Role),
    Params(Wait { wait }): Params<Wait>,
    work: impl Future<Output = Result<T, EngineError>> + Send + 'static,
) -> Result<Job<T>> {
    let jobs = &caller.app.jobs;
    let game = caller.app.engine.game(caller.path("game"))?;
    let room = jobs
        .room
        .of(game.name(), RUNNING_A_GAME_MAX)
        .try_acquire_owned()
        .map_err(|_| EngineError::Overloaded)?;
    let outcome = Outcome::default();
    let written = outcome.clone();
    let task = tokio::spawn(async move {
        let answer = to_the_end(async { work.await.map(|answer| json!(answer)) }).await;
        written.get_or_init(|| (answer, game.head()));
        drop(room);
    });
    if wait == Some(false) {
        let id = hex::encode(rand::random::<[u8; 8]>());
        jobs.outcomes.insert(path(caller, &id), (role, outcome));
        return Ok(running(caller, &id));
    }
    task.await.ok();
    outcome.get().cloned().ok_or(EngineError::Stopping)?.0.map(Shown::json).map(Job)
}

/// For work of several commits, which a caller who hangs up must not leave half done.
pub async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, EngineError>> + Send + 'static,
) -> Result<T> {
    Ok(tokio::spawn(work).await.map_err(|_| EngineError::Stopping)??)
}

/// 202 while the job runs, and then the answer that waiting would have given. An erasure voids that.
pub(crate) async fn poll_job(Reviewer(caller, game): Reviewer, _: NoParams) -> Result<Job<Value>> {
    let id = caller.path("id");
    let (role, outcome) = caller
        .app
        .jobs
        .outcomes
        .get(&path(&caller, id))
        .ok_or_else(|| EngineError::unknown(Kind::Job, id))?;
    caller.require(role)?;
    let Some((answer, ready_at)) = outcome.get().cloned() else { return Ok(running(&caller, id)) };
    if game.projections.last_erasure().await? > ready_at {
        caller.app.jobs.outcomes.invalidate(&path(&caller, id));
        return Err(EngineError::unknown(Kind::Job, id).into());
    }
    answer.map(Shown::json).map(Job)
}
