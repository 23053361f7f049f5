//! Tells other systems what has happened: in log order, at least once, and signed as Standard Webhooks specifies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use scoregate_engine::{Engine, EngineError, Game, Notice, wall_time};
use scoregate_model::{DefinitionError, GameDefinition, Seq, Span, did_you_mean, quoted};
use serde::Deserialize;
use serde_json::json;
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP};
use tokio::task::JoinSet;

const POLL: Duration = Duration::from_millis(250);
const RESPONSE_TIME_MAX: Duration = Duration::from_secs(10);
const HOLD: Span = Span(15_000);
const BACKOFF_MAX: Duration = Duration::from_secs(300);
const LEDGER_BACKOFF_MAX: Duration = Duration::from_secs(4);
/// The specification's least, 24 bytes, in base64.
const SECRET_CHARS_MIN: usize = 32;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    url: String,
    secret: String,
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

    /// Delivers for as long as the returned set is kept. A new endpoint hears of what happens from this
    /// call on, and of everything in a game that is added later.
    pub fn start(self, engine: &Engine) -> reqwest::Result<JoinSet<()>> {
        let mut tasks = JoinSet::new();
        for endpoint in self.0 {
            let http = reqwest::Client::builder()
                .timeout(RESPONSE_TIME_MAX)
                .redirect(reqwest::redirect::Policy::none())
                .build()?;
            let starts: BTreeMap<_, _> =
                engine.games().iter().map(|game| (game.name().to_owned(), game.head())).collect();
            let engine = engine.clone();
            tasks.spawn(async move {
                let (mut couriers, mut known) = (JoinSet::new(), BTreeSet::new());
                loop {
                    let wanted = |game: &Arc<Game>| {
                        endpoint.settings.games.as_ref().is_none_or(|games| games.contains(game.name()))
                    };
                    for game in engine
                        .games()
                        .into_iter()
                        .filter(wanted)
                        .filter(|game| known.insert(game.name().to_owned()))
                    {
                        let start = starts.get(game.name()).copied().unwrap_or_default();
                        let (endpoint, http) = (endpoint.clone(), http.clone());
                        couriers.spawn(
                            Courier { endpoint, http, game, holder: rand::random(), start, sent: None }.run(),
                        );
                    }
                    tokio::time::sleep(POLL).await;
                }
            });
        }
        Ok(tasks)
    }
}

/// Carries one game's notices to one endpoint.
struct Courier {
    endpoint: Arc<Endpoint>,
    http: reqwest::Client,
    game: Arc<Game>,
    holder: i64,
    start: Seq,
    /// Only the ledger says how far an endpoint has been told, so that this goes back when the log does.
    /// This is a notice that it may not know of yet.
    sent: Option<Notice>,
}

#[derive(Debug, thiserror::Error)]
enum Undelivered {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("{0}")]
    Endpoint(String),
}

impl Courier {
    async fn run(mut self) {
        let mut backoff = POLL;
        loop {
            match self.deliver_waiting().await {
                Ok(()) => backoff = POLL,
                Err(error) => {
                    let is_theirs = matches!(error, Undelivered::Endpoint(_));
                    backoff = if is_theirs { BACKOFF_MAX } else { LEDGER_BACKOFF_MAX }.min(2 * backoff);
                    tracing::warn!(webhook = self.endpoint.name, game = self.game.name(), %error, retry_in = ?backoff, "not delivered");
                    self.hold(Span(0)).await.ok();
                }
            }
            tokio::time::sleep(backoff).await;
        }
    }

    /// How far the endpoint has been told. None while another gateway is delivering.
    async fn hold(&mut self, lasts: Span) -> Result<Option<Seq>, EngineError> {
        let places = (self.start, self.sent.as_ref());
        let told = self.game.hold_subscriber(&self.endpoint.name, self.holder, places, lasts).await?;
        self.sent = None;
        Ok(told)
    }

    fn report_waiting(&self, oldest: Option<&Notice>) {
        let labels = [("game", self.game.name().to_owned()), ("webhook", self.endpoint.name.clone())];
        metrics::gauge!("scoregate_webhook_waiting_timestamp_seconds", &labels)
            .set(oldest.map_or(0.0, |notice| notice.time.0 as f64 / 1e3));
    }

    async fn deliver_waiting(&mut self) -> Result<(), Undelivered> {
        let mut told = match self.game.subscriber(&self.endpoint.name).await? {
            Some(told) => Some(told),
            None => self.hold(Span(0)).await?,
        };
        while let Some(mut place) = told {
            let notices = self.game.notices(place).await?;
            self.report_waiting(notices.first());
            if notices.is_empty() {
                break;
            }
            for notice in notices {
                // Anywhere else, another gateway has been at work or the log has gone back.
                if self.hold(HOLD).await? != Some(place) {
                    break;
                }
                self.report_waiting(Some(&notice));
                self.send(&notice).await.map_err(Undelivered::Endpoint)?;
                (place, self.sent) = (notice.seq, Some(notice));
            }
            told = self.hold(Span(0)).await?;
        }
        Ok(())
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
