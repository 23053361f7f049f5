//! `scoregate key`.

use anyhow::{Result, anyhow};
use scoregate_client::Method;
use scoregate_engine::wall_time;
use scoregate_gateway::{KeySettings, KeyView, Role, new_secret};
use scoregate_model::{GameDefinition, Span};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::output::{Outcome, say, say_json, table};
use crate::remote::Address;
use crate::setup::named;

#[derive(clap::Args)]
pub(crate) struct Wanted {
    /// What the log and the trail call this key
    #[arg(default_value = "admin")]
    name: String,
    /// Any of submit, read, review (which includes read), metrics and admin (which includes all)
    #[arg(long, value_delimiter = ',', default_value = "admin", value_parser = named::<Role>)]
    roles: Vec<Role>,
    /// The games that it reaches [default: all; with create, all that yours does]
    #[arg(long, value_delimiter = ',')]
    games: Option<Vec<String>>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new secret, and the lines for a configuration that let it in
    New {
        #[command(flatten)]
        wanted: Wanted,
        #[arg(long)]
        json: bool,
    },
    /// Make a key on a running gateway, and print its secret
    Create {
        #[command(flatten)]
        wanted: Wanted,
        /// Such as 90d [default: never]
        #[arg(long, value_name = "DURATION", value_parser = named::<Span>)]
        expires_in: Option<Span>,
        /// On each gateway [default: no limit]
        #[arg(long, value_name = "N")]
        requests_per_second: Option<u32>,
        #[command(flatten)]
        gateway: Address,
    },
    /// List every key that there has been
    List(Address),
    /// Set when a key stops working, as after its successor has been handed out
    Expire {
        name: String,
        /// Such as 1h
        #[arg(long = "in", value_name = "DURATION", value_parser = named::<Span>)]
        after: Span,
        #[command(flatten)]
        gateway: Address,
    },
    /// Stop a key for good, on every gateway
    Revoke {
        name: String,
        #[command(flatten)]
        gateway: Address,
    },
}

pub(crate) async fn run(command: Command) -> Result<Outcome> {
    let (gateway, method, name, body) = match command {
        Command::New { wanted, json } => return for_a_file(wanted, json).map(|()| Outcome::Same),
        Command::Create {
            wanted: Wanted { name, roles, games },
            expires_in,
            requests_per_second,
            gateway,
        } => {
            let expires_at = expires_in.map(|span| wall_time() + span);
            (
                gateway,
                Method::POST,
                None,
                Some(
                    json!({ "name": name, "roles": roles, "games": games, "expires_at": expires_at, "requests_per_second": requests_per_second }),
                ),
            )
        }
        Command::List(gateway) => (gateway, Method::GET, None, None),
        Command::Expire { name, after, gateway } => {
            (gateway, Method::PATCH, Some(name), Some(json!({ "expires_at": wall_time() + after })))
        }
        Command::Revoke { name, gateway } => (gateway, Method::DELETE, Some(name), None),
    };
    let (client, path) =
        (gateway.client_of("")?, Vec::from_iter(["keys"].into_iter().chain(name.as_deref())));
    let answer: Value =
        body.iter().fold(client.request(method, &path), |request, body| request.json(body)).send().await?;
    match (answer["secret"].as_str(), answer.get("keys")) {
        _ if gateway.json => say_json(&answer)?,
        (Some(secret), _) => {
            eprintln!("The secret, which is not kept anywhere:");
            say(secret)?;
        }
        (None, Some(keys)) => say(listed(Vec::deserialize(keys)?))?,
        (None, None) => say(listed(vec![KeyView::deserialize(&answer)?]))?,
    }
    Ok(Outcome::Same)
}

fn listed(keys: Vec<KeyView>) -> String {
    let rows = keys.into_iter().map(|key| {
        let roles: Vec<_> = key.roles.iter().map(Role::to_string).collect();
        let ends = key.revoked_at.or(key.expires_at).map(|at| at.to_string()).unwrap_or_default();
        let games = key.games.map_or("all".into(), |games| Vec::from_iter(games).join(","));
        [
            key.name,
            roles.join(","),
            games,
            if key.in_file { "file" } else { "ledger" }.into(),
            key.state.to_string(),
            ends,
        ]
    });
    table(["Key", "Roles", "Games", "From", "State", "Ends"], rows)
}

fn for_a_file(Wanted { name, roles, games }: Wanted, json: bool) -> Result<()> {
    GameDefinition::check_name(&name).map_err(|error| anyhow!(error.message))?;
    let (secret, sha256) = new_secret();
    let games = games.map(|games| games.into_iter().collect());
    let settings =
        KeySettings { sha256, roles: roles.into_iter().collect(), games, requests_per_second: None };
    if json {
        return say_json(
            &json!({ "name": name, "secret": secret, "sha256": settings.sha256, "roles": settings.roles, "games": settings.games }),
        );
    }
    // The secret goes to standard error, so that the rest can be appended to a configuration.
    eprintln!(
        "The secret, which is not kept anywhere: {secret}\nAdd these lines to the configuration, and restart the gateway:"
    );
    say(format!("\n[keys.{name}]\n{}", toml::to_string(&settings)?.trim_end()))
}
