//! What every route needs: its caller, its input, its errors and its description. It knows of no route.

mod caller;
mod input;
mod jobs;
mod observe;
mod openapi;
mod problem;
mod server;
mod streams;
mod viewer;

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
pub(crate) use self::openapi::{Audience, Described, Operation, Route, Shown, describe_api, route};
pub use self::problem::{Problem, Refusal};
pub(crate) use self::server::serve_connections;
pub(crate) use self::streams::{Streams, Subscription};
pub(crate) use self::viewer::{Viewer, rendering};
use crate::auth::{Keys, Sessions, SsoSettings, TokenRates};

/// How it is reached, apart from by keys.
pub struct Access {
    pub request_timeout: Duration,
    pub sso: Option<SsoSettings>,
    /// Whose pages may call the routes that a token reaches.
    pub origins: Vec<String>,
    pub token_requests_per_second: std::num::NonZeroU32,
}

pub struct Gateway {
    pub(crate) engine: Engine,
    pub keys: Keys,
    pub sessions: Sessions,
    pub(crate) request_timeout: Duration,
    pub(crate) origins: Vec<String>,
    pub(crate) token_rates: TokenRates,
    pub(crate) streams: Streams,
    jobs: Jobs,
    bodies: Budgets,
}

pub type App = Arc<Gateway>;
pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

impl Gateway {
    pub fn new(engine: Engine, keys: Keys, access: Access) -> App {
        let Access { request_timeout, sso, origins, token_requests_per_second } = access;
        sso.iter().for_each(|_| keys.never_open());
        let ((jobs, bodies), sessions) = (Default::default(), Sessions::new(engine.sign_ins(), sso));
        let (token_rates, streams) =
            (TokenRates::new(token_requests_per_second), Streams::new(server::room_for_connections()));
        Arc::new(Self {
            engine,
            keys,
            sessions,
            request_timeout,
            origins,
            token_rates,
            streams,
            jobs,
            bodies,
        })
    }
}
