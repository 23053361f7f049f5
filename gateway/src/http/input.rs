//! Queries and bodies. Handlers take these after the caller, so a stranger's body is never read.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use http_body_util::BodyExt;
use schemars::JsonSchema;
use scoregate_engine::EngineError;
use scoregate_model::{InvalidField, limits};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;
use super::{App, Result};

/// A client that is cut off while it still sends may never see the refusal, so this much is let pass.
const DISCARDED_BYTES_MAX: usize = 4 * limits::BODY_BYTES;
/// The bodies that one game's requests may hold at once.
const BUDGET_BYTES: usize = 4 * limits::BODY_BYTES;
/// The limit on connections is bound enough for bodies of this size.
const SMALL_BODY_BYTES: usize = 4 << 10;

pub(crate) struct Params<T>(pub(crate) T);

/// For routes that take no parameter. One that is given is refused, since its sender expects an effect.
pub(crate) type NoParams = Params<Nothing>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        query_text(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

pub(crate) fn query_text<T: DeserializeOwned>(query: &str) -> Result<T> {
    let reader = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(reader).map_err(|error| Problem::of_field(&error, "query"))
}

/// One for each game, so that a flood of one leaves room for the others.
#[derive(Default)]
pub(crate) struct Budgets(Mutex<foldhash::HashMap<String, Arc<Semaphore>>>);

impl Budgets {
    pub(crate) fn of(&self, game: &str, size: usize) -> Arc<Semaphore> {
        let mut budgets = self.0.lock().expect("nothing panics under this lock");
        budgets.entry(game.into()).or_insert_with(|| Arc::new(Semaphore::new(size))).clone()
    }
}

/// A body that its handler parses. `T` says what it should hold.
pub struct Raw<T = ()> {
    pub bytes: Vec<u8>,
    charged: Option<OwnedSemaphorePermit>,
    holds: PhantomData<fn() -> T>,
}

impl<T> Raw<T> {
    async fn read(mut body: Body, budget: impl Fn() -> Arc<Semaphore>) -> Result<Self> {
        let too_large =
            || Problem::too_large(format!("the body is over the limit of {} MiB", limits::BODY_BYTES >> 20));
        let (mut kept, mut length) = (Ok(Self { bytes: Vec::new(), charged: None, holds: PhantomData }), 0);
        loop {
            let at_least = body.size_hint().lower().saturating_add(length as u64);
            if at_least > DISCARDED_BYTES_MAX as u64 {
                return Err(too_large());
            } else if at_least > limits::BODY_BYTES as u64 {
                kept = Err(too_large());
            }
            let Some(frame) = body.frame().await else { return kept };
            let cut_short =
                |_| Problem::new(StatusCode::BAD_REQUEST, "unparseable", "the body was cut short");
            let data = frame.map_err(cut_short)?.into_data().unwrap_or_default();
            length += data.len();
            kept = kept.and_then(|mut raw| {
                if length > SMALL_BODY_BYTES {
                    raw.charge(
                        budget()
                            .try_acquire_many_owned(data.len() as u32)
                            .map_err(|_| EngineError::Overloaded)?,
                    );
                }
                raw.bytes.extend_from_slice(&data);
                Ok(raw)
            });
        }
    }

    fn charge(&mut self, more: OwnedSemaphorePermit) {
        match &mut self.charged {
            Some(charged) => charged.merge(more),
            None => self.charged = Some(more),
        }
    }
}

impl<T> FromRequest<App> for Raw<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let (Parts { uri, .. }, body) = request.into_parts();
        let named = uri.path().strip_prefix("/v1/games/").and_then(|rest| rest.split('/').next());
        // Anybody can post to the sign-in form, so it shares its room with nothing.
        let other = if uri.path() == "/sign-in" { "/sign-in" } else { "" };
        // Nor may players' lookups take the room of their game's results.
        let kind = if uri.path().ends_with("/lookup") { "/lookup" } else { "" };
        let budget = || {
            let game = named.filter(|name| app.engine.game(name).is_ok());
            app.bodies.of(&game.map_or(other.into(), |game| format!("{game}{kind}")), BUDGET_BYTES)
        };
        tokio::time::timeout(app.request_timeout, Self::read(body, budget)).await.map_err(|_| {
            let detail =
                format!("the body took longer to arrive than request_timeout, {:?}", app.request_timeout);
            Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail)
        })?
    }
}

/// A JSON body. One in which every field is optional may be left out.
pub(crate) struct Sent<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequest<App> for Sent<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let body = Raw::<T>::from_request(request, app).await?;
        parse_json(if body.bytes.trim_ascii().is_empty() { b"{}" } else { &body.bytes }).map(Self)
    }
}

/// 400 for what is not JSON, and 422 for JSON of the wrong shape.
pub(crate) fn parse_json<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let unparseable = |error| {
        Problem::new(StatusCode::BAD_REQUEST, "unparseable", format!("the body is not JSON: {error}"))
    };
    // serde would take a list's items for a struct's fields.
    if bytes.trim_ascii_start().starts_with(b"[") {
        serde_json::from_slice::<de::IgnoredAny>(bytes).map_err(unparseable)?;
        let reason = r#"must be a JSON object, not a list; a batch is {"results": [...]}, sent to /batches"#;
        return Err(InvalidField::new("body", reason).into());
    }
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    match serde_path_to_error::deserialize(&mut reader) {
        Ok(value) => reader.end().map(|()| value).map_err(unparseable),
        Err(error) if error.inner().is_data() => Err(Problem::of_field(&error, "body")),
        Err(error) => Err(unparseable(error.into_inner())),
    }
}

/// A list whose items are parsed one by one. Those past the limit are only counted.
pub(crate) struct Items<'a, const LIMIT: usize> {
    first: Vec<&'a RawValue>,
    count: usize,
}

impl<'a, const LIMIT: usize> Items<'a, LIMIT> {
    pub(crate) fn within_limit(self, field: &str) -> Result<Vec<&'a RawValue>> {
        at_most(field, self.count, LIMIT).map(|()| self.first)
    }
}

impl<'de: 'a, 'a, const LIMIT: usize> Deserialize<'de> for Items<'a, LIMIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self { first: Vec::new(), count: 0 })
    }
}

impl<'de: 'a, 'a, const LIMIT: usize> de::Visitor<'de> for Items<'a, LIMIT> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<&'de RawValue>()? {
            self.count += 1;
            self.first.extend((self.count <= LIMIT).then_some(item));
        }
        Ok(self)
    }
}

pub fn at_most(field: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        Err(Problem::too_large(format!("{field} holds {count} items, over the limit of {limit}")))
    } else {
        Ok(())
    }
}

/// Takes the `tags.NAME` parameters out of a query.
pub fn split_tags(uri: &Uri) -> Result<(String, BTreeMap<String, String>)> {
    let (tagged, rest): (Vec<_>, Vec<_>) =
        uri.query().unwrap_or_default().split('&').partition(|pair| pair.starts_with("tags."));
    let mut tags = BTreeMap::new();
    for (name, value) in query_text::<Vec<(String, String)>>(&tagged.join("&"))? {
        if tags.insert(name["tags.".len()..].to_owned(), value).is_some() {
            return Err(InvalidField::new(name, "is given twice").into());
        }
    }
    Ok((rest.join("&"), tags))
}
