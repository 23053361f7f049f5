//! How commands reach a running gateway.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use scoregate_client::{Client, Error};
use scoregate_model::Order;
use serde::Deserialize;

/// Long enough for a board that is being rebuilt, and short enough for a person at a terminal.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(next_help_heading = "Gateway")]
pub(crate) struct Address {
    /// The running gateway. Its key, if it needs one, is read from SCOREGATE_KEY
    #[arg(long, env = "SCOREGATE_URL", default_value = "http://127.0.0.1:8700")]
    url: String,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

/// For a command on one game.
#[derive(clap::Args)]
pub(crate) struct Remote {
    #[command(flatten)]
    address: Address,
    /// Needed if there is more than one
    #[arg(long, help_heading = "Gateway")]
    pub(crate) game: Option<String>,
}

impl std::ops::Deref for Remote {
    type Target = Address;

    fn deref(&self) -> &Address {
        &self.address
    }
}

/// What the commands need of a game's definition.
#[derive(Deserialize)]
pub(crate) struct Outline {
    pub(crate) stats: BTreeSet<String>,
    pub(crate) boards: Vec<Board>,
}

#[derive(Deserialize)]
pub(crate) struct Board {
    pub(crate) name: String,
    /// None where it has a formula.
    pub(crate) stat: Option<String>,
    pub(crate) order: Order,
    pub(crate) zone: Option<String>,
    pub(crate) segment_by: Vec<String>,
    pub(crate) group_by: Option<String>,
}

impl Outline {
    pub(crate) async fn of(client: &Client) -> Result<Self> {
        Ok(client.get(&["boards"]).send().await?)
    }
}

pub(crate) fn choose_game(wanted: Option<&str>, mut games: Vec<String>) -> Result<String> {
    match (wanted, games.len()) {
        (Some(name), _) => Ok(name.into()),
        (None, 0) => bail!("no game is defined"),
        (None, 1) => Ok(games.remove(0)),
        (None, _) => bail!("choose a game with --game: {}", games.join(", ")),
    }
}

impl Address {
    pub(crate) fn client_of(&self, game: &str) -> Result<Client> {
        let client = Client::new(&self.url, game).context("--url")?.with_patience(PATIENCE);
        Ok(std::env::var("SCOREGATE_KEY").iter().fold(client, |client, secret| client.with_key(secret)))
    }
}

impl Remote {
    /// A client of the game that `--game` names, or of the only one that the key reaches.
    pub(crate) async fn client(&self) -> Result<Client> {
        let client = self.client_of("")?;
        let games = client.clone().with_patience(Duration::ZERO).games().await?;
        Ok(client.with_game(&choose_game(self.game.as_deref(), games)?))
    }
}

/// Puts a failure to reach a gateway in the command line's terms.
pub(crate) fn with_advice(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Error::Refused(problem)) if problem.code == "missing_key" => {
            anyhow!("this gateway needs a key; put its secret in SCOREGATE_KEY")
        }
        Some(Error::Refused(problem)) if problem.code == "open_cases" => {
            anyhow!(problem.detail.replace("despite_cases", "--despite-cases"))
        }
        Some(Error::Unanswered { .. }) => anyhow!("{error:#} (--url names another)"),
        _ => error,
    }
}
