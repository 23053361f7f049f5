//! `scoregate init` and `scoregate key new`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use scoregate_gateway::{KeySettings, Role, new_secret};
use scoregate_model::{GameDefinition, with_nearest_name};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::json;

use crate::config::DEFAULT_FILE;
use crate::output::{Outcome, say, say_json};

#[derive(clap::Args)]
pub(crate) struct InitArgs {
    /// Where to write it
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
}

pub(crate) fn init(InitArgs { config }: &InitArgs) -> Result<Outcome> {
    let path = config.display();
    std::fs::File::create_new(config)
        .and_then(|mut file| file.write_all(include_bytes!("scoregate.toml")))
        .with_context(|| format!("cannot write {path}"))?;
    say(format!("Wrote {path}. Edit it, and then run: scoregate serve -c {path}"))?;
    Ok(Outcome::Same)
}

#[derive(clap::Subcommand)]
pub(crate) enum KeyCommand {
    /// Print a new secret, and the lines that let it in
    New {
        /// What the log and the configuration call this key
        #[arg(default_value = "admin")]
        name: String,
        /// Any of submit, read, review (which includes read), metrics and admin (which includes all)
        #[arg(long, alias = "role", value_delimiter = ',', default_value = "admin", value_parser = named::<Role>)]
        roles: Vec<Role>,
        /// The games that it reaches [default: all]
        #[arg(long, alias = "game", value_delimiter = ',')]
        games: Option<Vec<String>>,
        #[arg(long)]
        json: bool,
    },
}

/// Reads an argument as the configuration would.
pub(crate) fn named<T: for<'de> Deserialize<'de>>(text: &str) -> Result<T, String> {
    T::deserialize(StrDeserializer::<Error>::new(text)).map_err(|error| with_nearest_name(&error.to_string()))
}

pub(crate) fn key(KeyCommand::New { name, roles, games, json }: KeyCommand) -> Result<Outcome> {
    GameDefinition::check_name(&name).map_err(|error| anyhow!(error.message))?;
    let (secret, sha256) = new_secret();
    let games = games.map(|games| games.into_iter().collect());
    let settings =
        KeySettings { sha256, roles: roles.into_iter().collect(), games, requests_per_second: None };
    if json {
        say_json(
            &json!({ "name": name, "secret": secret, "sha256": settings.sha256, "roles": settings.roles, "games": settings.games }),
        )?;
    } else {
        // The secret goes to standard error, so that the rest can be appended to a configuration.
        eprintln!(
            "The secret, which is not kept anywhere: {secret}\nAdd these lines to the configuration, and restart the gateway:"
        );
        say(format!("\n[keys.{name}]\n{}", toml::to_string(&settings)?.trim_end()))?;
    }
    Ok(Outcome::Same)
}
