//! A client of a Scoregate gateway.
//!
//! ```no_run
//! # async fn play() -> Result<(), scoregate_client::Error> {
//! let client = scoregate_client::Client::new("http://127.0.0.1:8700", "arena")?.with_key("sg_…");
//! let result = serde_json::json!({ "id": "m812:ana", "player": "ana", "stats": { "points": 120 } });
//! let receipt = client.submit(&result).await?;
//! # Ok(()) }
//! ```
//!
//! A result is anything that serializes as the HTTP API describes. Its id makes it count once however often it is
//! sent, so the client retries whatever got no answer, a 429 or a 5xx.

mod answers;
mod batcher;
mod request;
mod spool;

use std::time::Duration;

pub use answers::{Error, Finding, Problem, Receipt, Unscored, Verdict};
pub use batcher::Batcher;
pub use request::{Lines, Request};
pub use reqwest::Method;
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
pub use spool::Spool;

const RESULTS_A_REQUEST: usize = 2_000;
/// Half of the gateway's limit.
const BYTES_A_REQUEST: usize = 4 << 20;

/// What became of one result of a batch.
pub type Outcome = Result<Receipt, Problem>;

/// A client of one game. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    game: String,
    secret: Option<String>,
    patience: Duration,
}

impl Client {
    pub fn new(url: &str, game: &str) -> Result<Self, Error> {
        let base =
            Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or(Error::Url)?;
        // This does nothing in a program that has chosen its own.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        // Shorter than the gateway keeps an idle connection by default.
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(5))
            .pool_idle_timeout(Duration::from_secs(20));
        let http = if base.scheme() == "http" { http.tls_certs_only([]) } else { http };
        let is_local = matches!(base.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let http = if is_local { http.no_proxy() } else { http }
            .build()
            .map_err(|error| Error::unanswered(&base, &error))?;
        Ok(Self { http, base, game: game.into(), secret: None, patience: Duration::from_secs(60) })
    }

    pub fn with_key(self, secret: &str) -> Self {
        Self { secret: Some(secret.trim().into()), ..self }
    }

    /// How long the pauses between retries may add up to. The default is a minute, and zero never retries.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn with_game(self, game: &str) -> Self {
        Self { game: game.into(), ..self }
    }

    pub fn game(&self) -> &str {
        &self.game
    }

    /// A receipt means that the ledger has the result, whatever its verdict.
    pub async fn submit(&self, result: &impl Serialize) -> Result<Receipt, Error> {
        self.post(&["results"]).json(result).repeatable().send().await
    }

    /// Sends any number of results, in as many requests as they need, and answers for each in order.
    /// After an error it is safe to send them all again.
    pub async fn submit_all(&self, results: &[impl Serialize]) -> Result<Vec<Outcome>, Error> {
        self.send_batches(results, false).await
    }

    /// As [`Self::submit_all`], for results that are never late. It needs the role `admin`.
    pub async fn backfill(&self, results: &[impl Serialize]) -> Result<Vec<Outcome>, Error> {
        self.send_batches(results, true).await
    }

    async fn send_batches(&self, results: &[impl Serialize], backfill: bool) -> Result<Vec<Outcome>, Error> {
        #[derive(Serialize)]
        struct Batch {
            results: Vec<Box<RawValue>>,
        }
        #[derive(Deserialize)]
        struct Receipts {
            receipts: Vec<Item>,
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Item {
            Recorded(Receipt),
            Refused { error: Problem },
        }
        let mut outcomes = Vec::with_capacity(results.len());
        while outcomes.len() < results.len() {
            let (mut batch, mut bytes) = (Batch { results: Vec::new() }, 0);
            for result in results[outcomes.len()..].iter().take(RESULTS_A_REQUEST) {
                let json = to_raw_value(result).map_err(Error::unsendable)?;
                bytes += json.get().len();
                if bytes > BYTES_A_REQUEST && !batch.results.is_empty() {
                    break;
                }
                batch.results.push(json);
            }
            let request = self.post(&["batches"]).query(&[("backfill", backfill)]).json(&batch);
            let Receipts { receipts } = request.repeatable().send().await?;
            if receipts.len() != batch.results.len() {
                return Err(Error::foreign(&self.base, 200));
            }
            outcomes.extend(receipts.into_iter().map(|item| match item {
                Item::Recorded(receipt) => Ok(receipt),
                Item::Refused { error } => Err(error),
            }));
        }
        Ok(outcomes)
    }

    /// The games that the key reaches.
    pub async fn games(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Games {
            games: Vec<String>,
        }
        self.request(Method::GET, &["games"]).repeatable().send::<Games>().await.map(|all| all.games)
    }

    /// Any route of the game. Each part of `path` is percent-encoded.
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        self.of_game(reqwest::Method::GET, path).repeatable()
    }

    /// It is sent once, unless it is marked [`Request::repeatable`].
    pub fn post(&self, path: &[&str]) -> Request<'_> {
        self.of_game(reqwest::Method::POST, path)
    }

    pub fn put(&self, path: &[&str]) -> Request<'_> {
        self.of_game(reqwest::Method::PUT, path)
    }

    /// Any route under `/v1`, such as those of keys. It is sent once.
    pub fn request(&self, method: Method, under_v1: &[&str]) -> Request<'_> {
        Request::new(self, method, under_v1)
    }

    fn of_game(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.request(method, &[&["games", self.game.as_str()], path].concat())
    }

    /// Short for a [`Self::post`] of JSON.
    pub async fn act<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T, Error> {
        self.post(path).json(body).send().await
    }
}
