//! A client of a running gateway.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(clap::Args)]
#[command(next_help_heading = "Gateway")]
pub(crate) struct Remote {
    /// The running gateway. Its key, if it needs one, is read from SCOREGATE_KEY
    #[arg(long, env = "SCOREGATE_URL", default_value = "http://127.0.0.1:8700")]
    url: String,
    /// Needed if there is more than one
    #[arg(long)]
    pub(crate) game: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

/// A gateway's refusal.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub(crate) struct Problem {
    pub(crate) code: String,
    pub(crate) detail: String,
    #[serde(flatten)]
    pub(crate) more: Map<String, Value>,
}

pub(crate) struct Client {
    http: reqwest::Client,
    base: Url,
    secret: Option<String>,
    pub(crate) game: String,
}

pub(crate) fn choose_game(wanted: Option<&str>, mut games: Vec<String>) -> Result<String> {
    match (wanted, games.len()) {
        (Some(name), _) => Ok(name.into()),
        (None, 0) => bail!("no game is defined"),
        (None, 1) => Ok(games.remove(0)),
        (None, _) => bail!("choose a game with --game: {}", games.join(", ")),
    }
}

impl Remote {
    pub(crate) fn client_of(&self, game: &str) -> Result<Client> {
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(5)).build()?;
        Client::new(http, &self.url, std::env::var("SCOREGATE_KEY").ok(), game)
    }

    /// A client of the game that `--game` names, or of the only one that the key reaches.
    pub(crate) async fn client(&self) -> Result<Client> {
        #[derive(Deserialize)]
        struct Games {
            games: Vec<String>,
        }

        let client = self.client_of("")?;
        let Games { games } = client.send(client.request(Method::GET, &[])).await?;
        Ok(Client { game: choose_game(self.game.as_deref(), games)?, ..client })
    }
}

impl Client {
    fn new(http: reqwest::Client, url: &str, secret: Option<String>, game: &str) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        Ok(Self {
            http,
            base: base.context("--url must start with http:// or https://")?,
            secret,
            game: game.into(),
        })
    }

    /// For a gateway in this very process, which needs no proxy and no certificates.
    pub(crate) fn local(url: &str, game: &str) -> Result<Self> {
        Self::new(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, url, None, game)
    }

    fn request(&self, method: Method, under_games: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["v1", "games"])
            .extend(under_games);
        let request = self.http.request(method, url);
        match &self.secret {
            Some(secret) => request.bearer_auth(secret.trim()),
            None => request,
        }
    }

    pub(crate) fn of_game(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.request(method, &[&[self.game.as_str()], path].concat())
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.send(self.of_game(Method::GET, path).query(query)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> Result<T> {
        self.send(self.of_game(Method::POST, path).json(body)).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let origin = self.base.origin().ascii_serialization();
        let response = request.send().await.map_err(|error| {
            anyhow!(
                "cannot reach a gateway at {origin} (--url names another): {}",
                anyhow!(error).root_cause()
            )
        })?;
        let status = response.status();
        let unexpected = || format!("{origin} answered {status}, and not as Scoregate does");
        if status.is_success() {
            return response.json().await.with_context(unexpected);
        }
        match response.json::<Problem>().await.with_context(unexpected)? {
            problem if problem.code == "missing_key" => {
                bail!("this gateway needs a key; put its secret in SCOREGATE_KEY")
            }
            problem => Err(problem.into()),
        }
    }
}
