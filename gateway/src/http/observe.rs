//! Gives each request an id, a line in the log and a place in the metrics. Only the route's pattern is
//! recorded, since a path can hold a player's name.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::problem::Refusal;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// An overloaded gateway must not also fill its disk. The metrics still count every answer.
static REFUSALS_LOGGED: LazyLock<DefaultDirectRateLimiter> =
    LazyLock::new(|| RateLimiter::direct(Quota::per_second(NonZeroU32::new(20).expect("not zero"))));

fn id_of(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=64).contains(&id.len())
            && id.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
    };
    let new =
        || HeaderValue::try_from(format!("{:016x}", rand::random::<u64>())).expect("hex digits fit a header");
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(new)
}

pub(crate) async fn observe(request: Request, next: Next) -> Response {
    let (began, id, method) = (Instant::now(), id_of(&request), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = next.run(request).await;

    let (took, status, route) =
        (began.elapsed(), response.status(), route.as_ref().map_or("", MatchedPath::as_str));
    metrics::histogram!("scoregate_request_seconds", "route" => route.to_owned(), "status" => status.as_str().to_owned()).record(took);
    let (request_id, status, took_ms) = (id.to_str().ok(), status.as_u16(), took.as_micros() as f64 / 1e3);
    let is_submission = || !method.is_safe() && (route.ends_with("/results") || route.ends_with("/batches"));
    let is_routine = || method.is_safe() || is_submission() || route.ends_with("/lookup");
    if let Some(refusal) = response.extensions().get::<Refusal>().filter(|_| is_submission()) {
        metrics::counter!("scoregate_refused_submissions_total", "code" => refusal.code).increment(1);
    }
    match response.extensions().get::<Refusal>() {
        Some(Refusal { code, cause }) if status != 404 && REFUSALS_LOGGED.check().is_ok() => {
            tracing::warn!(request_id, %method, route, status, took_ms, code, cause, "refused");
        }
        None if status < 400 && !is_routine() => {
            tracing::info!(request_id, %method, route, status, took_ms, "answered")
        }
        _ => tracing::debug!(request_id, %method, route, status, took_ms, "answered"),
    }
    response.headers_mut().insert(REQUEST_ID, id);
    response
}
