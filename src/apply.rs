//! `scoregate apply`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use scoregate_client::Error;
use scoregate_engine::Defined;
use scoregate_model::DefinitionError;
use serde::Deserialize;
use serde_json::json;

use crate::config::{Config, DEFAULT_FILE};
use crate::output::{Outcome, say, say_json};
use crate::remote::Remote;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Also remove the boards, layouts, rules and stats that the file leaves out
    #[arg(long)]
    prune: bool,
    /// Remove even a board that has a final settlement, and that settlement with it
    #[arg(long, requires = "prune")]
    drop_final: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(Args { config, prune, drop_final, remote }: Args) -> Result<Outcome> {
    let config = Config::read(&config)?;
    let games = match &remote.game {
        None if config.games.len() > 1 => {
            config.games.iter().map(|(name, definition)| (name.as_str(), definition)).collect()
        }
        wanted => vec![config.game(wanted.as_deref())?],
    };
    let mut applied = BTreeMap::new();
    for (game, definition) in games {
        let client = remote.client_of(game)?;
        let request = client
            .put(&["definition"])
            .query(&[("prune", prune), ("drop_final", drop_final)])
            .json(definition);
        let defined: Defined = request.send().await.map_err(|error| in_the_file(error, &config, game))?;
        if !remote.json {
            let changes = if defined.changes.is_empty() {
                "nothing to change (keys and other settings need a restart)".into()
            } else {
                defined.changes.join(", ")
            };
            let kept =
                if defined.in_force { "" } else { "; kept what the file leaves out, which --prune removes" };
            say(format!("{game}: {changes}{kept}"))?;
        }
        applied.insert(game, defined);
    }
    if remote.json {
        say_json(&json!({ "games": applied }))?;
    }
    Ok(Outcome::Same)
}

/// Gives a gateway's objection to a definition its line in the file.
pub(crate) fn in_the_file(error: Error, config: &Config, game: &str) -> anyhow::Error {
    let Error::Refused(problem) = &error else { return error.into() };
    let located = problem.more.get("path").and_then(|path| {
        let path = Vec::<String>::deserialize(path).ok()?;
        let message = problem.detail.strip_prefix(&format!("{}: ", path.join(".")))?.into();
        Some(config.explain(&DefinitionError { path, message }.at(game).at("games")))
    });
    located.unwrap_or_else(|| error.into())
}
