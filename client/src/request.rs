//! One request, and its retries.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, RequestBuilder, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Client, Error, Problem};

/// Longer than a gateway lets a result wait by default.
const ATTEMPT_MAX: Duration = Duration::from_secs(40);

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    builder: RequestBuilder,
    is_repeatable: bool,
}

struct Failure {
    error: Error,
    retry_after: Duration,
}

impl<'a> Request<'a> {
    pub(crate) fn new(client: &'a Client, method: Method, under_games: &[&str]) -> Self {
        let mut url = client.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["v1", "games"])
            .extend(under_games);
        let builder =
            client.secret.iter().fold(client.http.request(method, url), RequestBuilder::bearer_auth);
        Self { client, builder, is_repeatable: false }
    }

    pub fn query(self, pairs: &(impl Serialize + ?Sized)) -> Self {
        Self { builder: self.builder.query(pairs), ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self { builder: self.builder.json(body), ..self }
    }

    /// Says that it is quick, and that doing it twice does no harm.
    pub fn repeatable(self) -> Self {
        Self { builder: self.builder.timeout(ATTEMPT_MAX), is_repeatable: true, ..self }
    }

    pub async fn send<T: DeserializeOwned>(self) -> Result<T, Error> {
        let Self { client, builder, is_repeatable } = self;
        let request = builder.build().map_err(|error| Error::unsendable(error.without_url()))?;
        let attempt = || attempt(client, request.try_clone().expect("its body is in memory"));
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(3));
        let mut left = if is_repeatable { client.patience } else { Duration::ZERO };
        let retried = attempt
            .retry(pauses.with_jitter().without_max_times())
            .when(|failure| failure.error.is_transient());
        let within_patience = |failure: &Failure, pause: Option<Duration>| {
            // Added, so that clients who were all told the same time do not all return at once.
            let pause = pause?.saturating_add(failure.retry_after);
            left = left.checked_sub(pause)?;
            Some(pause)
        };
        retried.adjust(within_patience).await.map_err(|failure| failure.error)
    }
}

async fn attempt<T: DeserializeOwned>(client: &Client, request: reqwest::Request) -> Result<T, Failure> {
    let unanswered =
        |error| Failure { error: Error::unanswered(&client.base, &error), retry_after: Duration::ZERO };
    let response = client.http.execute(request).await.map_err(unanswered)?;
    let seconds =
        response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let (status, body) = (response.status(), response.bytes().await.map_err(unanswered)?);
    let answer = if status.is_success() {
        serde_json::from_slice(&body).map(Ok)
    } else {
        serde_json::from_slice::<Problem>(&body).map(|problem| Err(problem.into()))
    };
    let answer = answer.unwrap_or_else(|_| Err(Error::foreign(&client.base, status.as_u16())));
    answer.map_err(|error| Failure { error, retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
}
