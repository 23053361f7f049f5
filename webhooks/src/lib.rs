//! Tells other systems what has happened: in log order, at least once, and signed as Standard Webhooks specifies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::Url;
use reqwest::redirect::Policy;
use schemars::JsonSchema;
use scoregate_engine::{Engine, EngineError, Game, Lease, Notice, wall_time};
use scoregate_model::{DefinitionError, GameDefinition, Seq, Span, did_you_mean, quoted};
use serde::Deserialize;
use serde_json::json;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};

const POLL: Duration = Duration::from_millis(250);
const RESPONSE_TIME_MAX: Duration = Duration::from_secs(10);
/// Three quarters of it outlast one delivery.
const LEASE: Span = Span(15_000);
const BACKOFF_MAX: Duration = Duration::from_secs(300);
const LEDGER_RETRY_AFTER: Duration = Duration::from_secs(2);
/// The specification's least, 24 bytes, in base64.
const SECRET_CHARS_MIN: usize = 32;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    pub url: String,
    pub secret: String,
    pub games: Option<BTreeSet<String>>,
    events: Option<BTreeSet<String>>,
}

struct Endpoint {
    name: String,
    url: Url,
    signer: standardwebhooks::Webhook,
    settings: WebhookSettings,
}

#[derive(Default)]
pub struct Webhooks(Vec<Arc<Endpoint>>);

impl Endpoint {
    fn new(name: &str, settings: &WebhookSettings) -> Result<Self, DefinitionError> {
        GameDefinition::check_name(name)?;
        let url = Url::parse(&settings.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| DefinitionError::new("must start with http:// or https://").at("url"))?;
        let is_long = settings.secret.trim_start_matches("whsec_").len() >= SECRET_CHARS_MIN;
        let signer = standardwebhooks::Webhook::new(&settings.secret).ok().filter(|_| is_long).ok_or_else(|| {
            DefinitionError::new("must be whsec_ and then 24 or more random bytes in base64, as `openssl rand -base64 32` makes").at("secret")
        })?;
        if let Some(unknown) =
            settings.events.iter().flatten().find(|event| !Notice::KINDS.contains(&event.as_str()))
        {
            let message =
                format!("{} is not an event{}", quoted(unknown), did_you_mean(unknown, Notice::KINDS));
            return Err(DefinitionError::new(message).at("events"));
        }
        Ok(Self { name: name.into(), url, signer, settings: settings.clone() })
    }
}

impl Webhooks {
    pub fn new(all: &BTreeMap<String, WebhookSettings>) -> Result<Self, DefinitionError> {
        let endpoints = all.iter().map(|(name, settings)| {
            Endpoint::new(name, settings).map(Arc::new).map_err(|error| error.at(name).at("webhooks"))
        });
        endpoints.collect::<Result<_, _>>().map(Self)
    }

    /// Delivers until the engine stops. A new endpoint hears of what happens from this call on, and of
    /// everything in a game that is added later.
    pub fn start(self, engine: &Engine) -> reqwest::Result<()> {
        let starts: BTreeMap<_, _> =
            engine.games().iter().map(|game| (game.name().to_owned(), game.head())).collect();
        for endpoint in self.0 {
            let http =
                reqwest::Client::builder().timeout(RESPONSE_TIME_MAX).redirect(Policy::none()).build()?;
            let (games, starts) = (engine.clone(), starts.clone());
            engine.supervisor().run("webhooks", move || {
                dispatch(games.clone(), endpoint.clone(), http.clone(), starts.clone())
            });
        }
        Ok(())
    }
}

/// Starts a courier for each game that an endpoint wants.
async fn dispatch(
    engine: Engine,
    endpoint: Arc<Endpoint>,
    http: reqwest::Client,
    starts: BTreeMap<String, Seq>,
) {
    let mut known = BTreeSet::new();
    loop {
        for game in engine.games() {
            let name = game.name().to_owned();
            let (is_wanted, start) = (
                endpoint.settings.games.as_ref().is_none_or(|games| games.contains(&name)),
                starts.get(&name),
            );
            if is_wanted && known.insert(name) {
                let (endpoint, lease) = (endpoint.clone(), game.outbox.lease(&endpoint.name, LEASE));
                let courier = Courier {
                    endpoint,
                    http: http.clone(),
                    game,
                    lease,
                    start: start.copied().unwrap_or_default(),
                };
                engine.supervisor().run("webhook", move || courier.clone().run());
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Carries one game's notices to one endpoint. Only the ledger says how far that has been told, so that this
/// goes back when the log does.
#[derive(Clone)]
struct Courier {
    endpoint: Arc<Endpoint>,
    http: reqwest::Client,
    game: Arc<Game>,
    lease: Lease,
    start: Seq,
}

#[derive(Debug, thiserror::Error)]
enum Undelivered {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("{0}")]
    Endpoint(String),
}

impl Courier {
    async fn run(self) {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(2 * POLL)
            .with_max_delay(BACKOFF_MAX)
            .without_max_times();
        let attempt = || async {
            let mut lease = self.lease.clone();
            let delivered = self.deliver_waiting(&mut lease).await;
            lease.release().await;
            delivered
        };
        let complain = |error: &Undelivered, retry_in| {
            tracing::warn!(webhook = self.endpoint.name, game = self.game.name(), %error, ?retry_in, "not delivered");
        };
        loop {
            let news = self.game.outbox.news();
            let attempts = attempt.retry(pauses).when(|error| matches!(error, Undelivered::Endpoint(_)));
            let delivered =
                attempts.notify(complain).await.inspect_err(|error| complain(error, LEDGER_RETRY_AFTER));
            if matches!(delivered, Ok(true)) {
                news.await;
            }
            tokio::time::sleep(if delivered.is_ok() { POLL } else { LEDGER_RETRY_AFTER }).await;
        }
    }

    fn report_waiting(&self, oldest: Option<&Notice>) {
        let labels = [("game", self.game.name().to_owned()), ("webhook", self.endpoint.name.clone())];
        metrics::gauge!("scoregate_webhook_waiting_timestamp_seconds", &labels)
            .set(oldest.map_or(0.0, |notice| notice.time.0 as f64 / 1e3));
    }

    /// False if some are left to another gateway.
    async fn deliver_waiting(&self, lease: &mut Lease) -> Result<bool, Undelivered> {
        let (outbox, name) = (&self.game.outbox, &self.endpoint.name);
        loop {
            let mut place = outbox.told(name, self.start).await?;
            let notices = outbox.notices(place).await?;
            self.report_waiting(notices.first());
            if notices.is_empty() || !lease.hold().await.map_err(EngineError::from)? {
                return Ok(notices.is_empty());
            }
            for notices in notices.chunk_by(|a, b| a.seq == b.seq) {
                // Anywhere else, another gateway has been at work or the log has gone back.
                if !lease.hold().await.map_err(EngineError::from)?
                    || outbox.told(name, self.start).await? != place
                {
                    break;
                }
                for notice in notices {
                    lease.hold().await.map_err(EngineError::from)?;
                    self.report_waiting(Some(notice));
                    self.send(notice).await.map_err(Undelivered::Endpoint)?;
                }
                outbox.mark_told(name, &notices[0]).await?;
                place = notices[0].seq;
            }
        }
    }

    async fn send(&self, notice: &Notice) -> Result<(), String> {
        let Endpoint { url, signer, settings, .. } = &*self.endpoint;
        if settings.events.as_ref().is_some_and(|events| !events.contains(notice.kind)) {
            return Ok(());
        }
        let (body, now) = (
            json!({ "type": notice.kind, "timestamp": notice.time, "data": notice.data }).to_string(),
            wall_time().0 / 1_000,
        );
        let signature = signer.sign(&notice.id, now, body.as_bytes()).map_err(|error| error.to_string())?;
        let request = self
            .http
            .post(url.clone())
            .header("content-type", "application/json")
            .header(HEADER_WEBHOOK_ID, &notice.id);
        let request = request
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_SIGNATURE, signature)
            .body(body);
        // A URL can hold a token, so it stays out of the log.
        let status = request.send().await.map_err(|error| with_causes(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }
}

fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
