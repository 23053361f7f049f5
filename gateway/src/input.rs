//! Reads queries and bodies. Handlers call these after checking the caller, so a stranger's body is
//! never parsed.

use std::time::Duration;

use axum::body::{Body, HttpBody};

use axum::http::{StatusCode, Uri};
use http_body_util::BodyExt;
use scoregate_model::{InvalidField, limits, with_nearest_name};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Problem, Result};

const BODY_TIME_MAX: Duration = Duration::from_secs(30);
/// A client that is cut off while it still sends may never see the refusal, so this much is let pass.
const DISCARDED_BYTES_MAX: usize = 4 * limits::BODY_BYTES;

/// For routes that take no parameter. One that is given is refused, since its sender expects an effect.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

pub(crate) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    query_text(uri.query().unwrap_or_default())
}

pub(crate) fn query_text<T: DeserializeOwned>(query: &str) -> Result<T> {
    let reader = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(reader).map_err(|error| named(&error, "query"))
}

fn named(error: &serde_path_to_error::Error<impl std::fmt::Display>, whole: &str) -> Problem {
    let field = if error.path().iter().len() == 0 { whole.into() } else { error.path().to_string() };
    InvalidField::new(field, with_nearest_name(&error.inner().to_string())).into()
}

pub(crate) async fn bytes(mut body: Body) -> Result<Vec<u8>> {
    let read = async {
        let (mut bytes, mut length) = (Vec::new(), 0);
        while length + body.size_hint().lower().min(u32::MAX.into()) as usize <= DISCARDED_BYTES_MAX {
            let Some(frame) = body.frame().await else {
                return Ok((length <= limits::BODY_BYTES).then_some(bytes));
            };
            let data = frame?.into_data().unwrap_or_default();
            length += data.len();
            if length <= limits::BODY_BYTES {
                bytes.extend_from_slice(&data);
            }
        }
        Ok::<_, axum::Error>(None)
    };
    match tokio::time::timeout(BODY_TIME_MAX, read).await {
        Ok(Ok(Some(bytes))) => Ok(bytes),
        Ok(Ok(None)) => {
            Err(Problem::too_large(format!("the body is over the limit of {} MiB", limits::BODY_BYTES >> 20)))
        }
        Ok(Err(_)) => Err(Problem::new(StatusCode::BAD_REQUEST, "unparseable", "the body was cut short")),
        Err(_) => Err(Problem::new(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            format!("the body took over {BODY_TIME_MAX:?} to arrive"),
        )),
    }
}

/// 400 for what is not JSON, and 422 for JSON of the wrong shape.
pub(crate) fn json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let unparseable = |error| {
        Problem::new(StatusCode::BAD_REQUEST, "unparseable", format!("the body is not JSON: {error}"))
    };
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    match serde_path_to_error::deserialize(&mut reader) {
        Ok(value) => reader.end().map(|()| value).map_err(unparseable),
        Err(error) if error.inner().is_data() => Err(named(&error, "body")),
        Err(error) => Err(unparseable(error.into_inner())),
    }
}

/// A body in which every field is optional may be left out.
pub(crate) async fn object<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bytes = bytes(body).await?;
    json(if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes })
}

pub(crate) fn at_most(field: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        Err(Problem::too_large(format!("{field} holds {count} items, over the limit of {limit}")))
    } else {
        Ok(())
    }
}
