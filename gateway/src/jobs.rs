//! Long work, which a caller waits for or polls. A job is known only to the gateway that runs it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use scoregate_engine::{EngineError, Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::caller::{Admin, Caller};
use crate::input::{NoParams, Params};
use crate::openapi::Shown;
use crate::{Problem, Result};

const RUNNING_MAX: usize = 32;
const KEPT_MAX: u64 = 1_000;
const KEPT_FOR: Duration = Duration::from_secs(3600);

type Outcome = Arc<OnceLock<Result<Value>>>;

pub(crate) struct Jobs {
    /// By the path that polls each, which holds its game.
    outcomes: moka::sync::Cache<String, Outcome>,
    room: Arc<Semaphore>,
}

impl Default for Jobs {
    fn default() -> Self {
        let outcomes = moka::sync::Cache::builder()
            .max_capacity(KEPT_MAX)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_idle(KEPT_FOR);
        Self { outcomes: outcomes.build(), room: Arc::new(Semaphore::new(RUNNING_MAX)) }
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
pub(crate) async fn run<T: Serialize>(
    caller: &Caller,
    Params(Wait { wait }): Params<Wait>,
    work: impl Future<Output = Result<T, EngineError>> + Send + 'static,
) -> Result<Job<T>> {
    let jobs = &caller.app.jobs;
    let room = jobs.room.clone().try_acquire_owned().map_err(|_| EngineError::Overloaded)?;
    let outcome = Outcome::default();
    let written = outcome.clone();
    let task = tokio::spawn(async move {
        let answer = work.await.map(|answer| json!(answer)).map_err(Problem::from);
        written.get_or_init(|| answer);
        drop(room);
    });
    if wait == Some(false) {
        let id = hex::encode(rand::random::<[u8; 8]>());
        jobs.outcomes.insert(path(caller, &id), outcome);
        return Ok(running(caller, &id));
    }
    task.await.ok();
    outcome.get().cloned().ok_or(EngineError::Stopping)?.map(Shown::json).map(Job)
}

/// For work of several commits, which a caller who hangs up must not leave half done.
pub(crate) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, EngineError>> + Send + 'static,
) -> Result<T> {
    Ok(tokio::spawn(work).await.map_err(|_| EngineError::Stopping)??)
}

/// 202 while the job runs, and then the answer that waiting would have given.
pub(crate) async fn poll(Admin(caller, _): Admin, _: NoParams) -> Result<Job<Value>> {
    let id = caller.path("id");
    let outcome = caller
        .app
        .jobs
        .outcomes
        .get(&path(&caller, id))
        .ok_or_else(|| EngineError::unknown(Kind::Job, id))?;
    outcome.get().cloned().map_or_else(|| Ok(running(&caller, id)), |answer| answer.map(Shown::json).map(Job))
}
