//! One request, and its retries.

use std::collections::VecDeque;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Method, RequestBuilder, Response, header};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Client, Error, Problem};

/// Longer than a gateway lets a result wait by default.
const ATTEMPT_MAX: Duration = Duration::from_secs(40);

const LINES_MAX: Duration = Duration::from_secs(24 * 3600);

#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    builder: RequestBuilder,
    is_repeatable: bool,
    /// A part of the path is `.` or `..`, and so would lead to another route.
    has_dots: bool,
}

struct Failure {
    error: Error,
    retry_after: Duration,
}

impl<'a> Request<'a> {
    pub(crate) fn new(client: &'a Client, method: Method, under_v1: &[&str]) -> Self {
        let mut url = client.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(under_v1);
        let builder =
            client.secret.iter().fold(client.http.request(method, url), RequestBuilder::bearer_auth);
        Self {
            client,
            builder,
            is_repeatable: false,
            has_dots: under_v1.iter().any(|part| [".", ".."].contains(part)),
        }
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
        self.retried(|client, response| async move {
            let (status, body) = (response.status(), response.bytes().await);
            let body = body.map_err(|error| Error::unanswered(&client.base, &error))?;
            serde_json::from_slice(&body).map_err(|_| Error::foreign(&client.base, status.as_u16()))
        })
        .await
    }

    /// For an answer in JSON Lines, which may take long to begin and to end.
    pub async fn lines(self) -> Result<Lines<'a>, Error> {
        let patient = Self { builder: self.builder.timeout(LINES_MAX), ..self };
        patient
            .retried(
                |client, response| async move { Ok(Lines { client, response, unread: VecDeque::new() }) },
            )
            .await
    }

    async fn retried<T, F: Future<Output = Result<T, Error>>>(
        self,
        read: impl Fn(&'a Client, Response) -> F,
    ) -> Result<T, Error> {
        let Self { client, builder, is_repeatable, has_dots } = self;
        if has_dots {
            return Err(Error::unsendable("no name or id is . or .., which a URL's path cannot hold"));
        }
        let request = builder.build().map_err(|error| Error::unsendable(error.without_url()))?;
        let attempt = || async {
            let response = attempt(client, request.try_clone().expect("its body is in memory")).await?;
            read(client, response).await.map_err(|error| Failure { error, retry_after: Duration::ZERO })
        };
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

/// An answer that is read a line at a time.
pub struct Lines<'a> {
    client: &'a Client,
    response: Response,
    unread: VecDeque<u8>,
}

impl Lines<'_> {
    /// None at the end. An answer that is cut short is an error.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return serde_json::from_slice(&line)
                    .map(Some)
                    .map_err(|_| Error::foreign(&self.client.base, 200));
            }
            match self.response.chunk().await.map_err(|error| Error::unanswered(&self.client.base, &error))? {
                Some(chunk) => self.unread.extend(chunk),
                None => return Ok(None),
            }
        }
    }
}

/// Gives a success with its body unread.
async fn attempt(client: &Client, request: reqwest::Request) -> Result<Response, Failure> {
    let unanswered =
        |error| Failure { error: Error::unanswered(&client.base, &error), retry_after: Duration::ZERO };
    let response = client.http.execute(request).await.map_err(unanswered)?;
    if response.status().is_success() {
        return Ok(response);
    }
    let seconds =
        response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let (status, body) = (response.status(), response.bytes().await.map_err(unanswered)?);
    let problem = serde_json::from_slice::<Problem>(&body);
    let error = problem.map_or_else(|_| Error::foreign(&client.base, status.as_u16()), Error::from);
    Err(Failure { error, retry_after: Duration::from_secs(seconds.unwrap_or(0)) })
}
