//! What every route needs: its caller, its input, its errors and its description. It knows of no route.

mod caller;
mod input;
mod jobs;
mod observe;
mod openapi;
mod problem;
mod server;

use std::sync::Arc;
use std::time::Duration;

use scoregate_engine::Engine;

pub(crate) use self::caller::{Admin, Definer, Reader, Reviewer, Scraper, Submitter, refuse_proxies};
pub use self::caller::{Caller, refuse_other_hosts, refuse_other_sites};
use self::input::Budgets;
pub(crate) use self::input::{Items, NoParams, Params, Sent, parse_json, query_text};
pub use self::input::{Raw, at_most, split_tags};
use self::jobs::Jobs;
pub use self::jobs::to_the_end;
pub(crate) use self::jobs::{Job, Wait, poll_job, run_job};
pub(crate) use self::observe::observe;
pub(crate) use self::openapi::{Described, Operation, Route, Shown, describe_api, route};
pub use self::problem::{Problem, Refusal};
pub(crate) use self::server::serve_connections;
use crate::auth::{Keys, Sessions};

pub struct Gateway {
    pub(crate) engine: Engine,
    pub keys: Keys,
    pub sessions: Sessions,
    pub(crate) request_timeout: Duration,
    jobs: Jobs,
    bodies: Budgets,
}

pub type App = Arc<Gateway>;
pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

impl Gateway {
    pub fn new(engine: Engine, keys: Keys, request_timeout: Duration) -> App {
        let ((jobs, bodies), sessions) = (Default::default(), Sessions::new(engine.sign_ins()));
        Arc::new(Self { engine, keys, sessions, request_timeout, jobs, bodies })
    }
}
