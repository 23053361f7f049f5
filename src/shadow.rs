//! The commands that change and check a running gateway's layouts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use scoregate_client::{Client, Error};
use scoregate_engine::shadow::{DiffVerdict, Report};
use scoregate_engine::{Audit, Defined, Layouts, Promoted};
use scoregate_model::{DefinitionError, grouped};
use serde::Deserialize;
use serde_json::json;

use crate::config::{Config, DEFAULT_FILE};
use crate::output::{self, Outcome, say, say_json, table};
use crate::remote::Remote;
use crate::sets;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show each layout's state and lag
    List {
        /// [default: every board]
        board: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Show whose rank would change, and why, if a shadow went live
    Diff {
        board: String,
        /// The shadow
        #[arg(required_unless_present = "with_board")]
        layout: Option<String>,
        /// Compare with another board of the game instead, such as one with another operator
        #[arg(long, value_name = "BOARD", conflicts_with = "layout")]
        with_board: Option<String>,
        /// Also write the report as a web page
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Make a shadow live, if a fresh diff allows it. Promoting the old layout rolls back
    Promote {
        board: String,
        layout: String,
        /// Allow the causes that this report showed
        #[arg(long, value_name = "REPORT")]
        accept: Option<i64>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Diff sorted sets that exist already: read-only, with no gateway or ledger
    Compare(sets::CompareArgs),
}

pub(crate) async fn run(command: Command) -> Result<Outcome> {
    match command {
        Command::List { board, remote } => list(&remote, board).await,
        Command::Diff { board, layout, with_board, html, remote } => {
            let client = remote.client().await?;
            let report: Report = match layout {
                Some(layout) => {
                    client.act(&["boards", &board, "layouts", &layout, "diffs"], &json!({})).await?
                }
                None => client.act(&["boards", &board, "diffs"], &json!({ "board": with_board })).await?,
            };
            output::report(&report, remote.json, html.as_deref())
        }
        Command::Promote { board, layout, accept, remote } => promote(&remote, &board, &layout, accept).await,
        Command::Compare(args) => sets::compare(args).await,
    }
}

async fn layouts_of(client: &Client, board: &str) -> Result<Layouts> {
    Ok(client.get(&["boards", board, "layouts"]).send().await?)
}

async fn list(remote: &Remote, only: Option<String>) -> Result<Outcome> {
    #[derive(Deserialize)]
    struct Boards {
        boards: Vec<Named>,
    }

    #[derive(Deserialize)]
    struct Named {
        name: String,
    }

    let (client, mut boards) = (remote.client().await?, BTreeMap::new());
    let all: Boards = client.get(&["boards"]).send().await?;
    for name in
        only.map_or_else(|| all.boards.into_iter().map(|board| board.name).collect(), |only| vec![only])
    {
        boards.insert(name.clone(), layouts_of(&client, &name).await?);
    }
    let rows = boards.iter().flat_map(|(board, all)| {
        all.layouts.iter().map(move |layout| {
            let state = match (layout.progress, &layout.error) {
                (_, Some(error)) => format!("{}: {error}", layout.state),
                (Some(share), None) => format!("{}, {:.0}% built", layout.state, 100.0 * share),
                (None, None) => layout.state.to_string(),
            };
            let role = if layout.name == all.live { "live" } else { "shadow" };
            [
                board.clone(),
                layout.name.clone(),
                role.into(),
                layout.settings.clone(),
                grouped(layout.lag),
                state,
            ]
        })
    });
    if remote.json {
        say_json(&json!({ "boards": boards }))?
    } else {
        say(table(["Board", "Layout", "Role", "Settings", "Lag", "State"], rows))?
    }
    Ok(Outcome::Same)
}

async fn promote(remote: &Remote, board: &str, layout: &str, accept: Option<i64>) -> Result<Outcome> {
    let client = remote.client().await?;
    let old = layouts_of(&client, board).await?.live;
    let refusal = match client
        .act::<Promoted>(&["boards", board, "layouts", layout, "promote"], &json!({ "accept": accept }))
        .await
    {
        Ok(promoted) if remote.json => return say_json(&promoted).map(|()| Outcome::Same),
        Ok(Promoted { seq, report }) => {
            say(format!(
                "{}\n{layout} is live from entry {seq}. {old} goes on as a shadow; promote it to roll back.",
                report.sentence()
            ))?;
            return Ok(Outcome::Same);
        }
        Err(Error::Refused(problem)) if problem.code == "gate_shut" => problem,
        Err(error) => return Err(error.into()),
    };
    let report = refusal.more.get("report").and_then(|report| Report::deserialize(report).ok());
    match &report {
        _ if remote.json => say_json(&refusal)?,
        Some(report) => say(report)?,
        None => {}
    }
    eprintln!("Not promoted: {refusal}");
    Ok(report.map_or(Outcome::Trouble, |report| report.measures.verdict.into()))
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Also remove the boards, layouts, rules and stats that the file leaves out
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn apply(ApplyArgs { config, prune, remote }: ApplyArgs) -> Result<Outcome> {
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
        let request = client.put(&["definition"]).query(&[("prune", prune)]).json(definition);
        let defined: Defined = request.send().await.map_err(|error| in_the_file(error, &config, game))?;
        if !remote.json {
            let changes = if defined.changes.is_empty() {
                "nothing to change".into()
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

#[derive(clap::Args)]
pub(crate) struct AuditArgs {
    /// Whose layouts to check [default: every board's]
    board: Option<String>,
    /// Rewrite wrong rows and rebuild damaged layouts
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn audit(AuditArgs { board, repair, remote }: AuditArgs) -> Result<Outcome> {
    let audit: Audit =
        remote.client().await?.act(&["audits"], &json!({ "board": board, "repair": repair })).await?;
    if remote.json {
        return say_json(&audit).map(|()| audit.verdict.into());
    }
    let names = |players: &[scoregate_model::Player]| {
        players.iter().take(5).map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let of_ledger = if audit.ledger_wrong > 0 { DiffVerdict::Diverged } else { DiffVerdict::Identical };
    let ledger = [
        "the ledger's tables".into(),
        of_ledger.to_string(),
        grouped(audit.players),
        grouped(audit.ledger_wrong),
        String::new(),
        names(&audit.ledger_examples),
    ];
    let layouts = audit.layouts.iter().map(|found| {
        let causes: Vec<_> = found.causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
        let detail = if causes.is_empty() {
            String::new()
        } else {
            format!("{} ({})", names(&found.examples), causes.join(", "))
        };
        [
            format!("{}: {}{}", found.board, found.layout, if found.live { " (live)" } else { "" }),
            match (found.verdict, found.wrong, found.rebuilt) {
                (DiffVerdict::Identical, 1.., _) => "undamaged, but misorders".into(),
                (verdict, _, true) => format!("{verdict}, rebuilt"),
                (verdict, _, false) => verdict.to_string(),
            },
            grouped(found.players),
            grouped(found.wrong),
            grouped(found.top_100_churn),
            found.reason.clone().unwrap_or(detail),
        ]
    });
    say(format!("Audit against the log: {}\n", audit.verdict))?;
    say(table(
        ["Checked", "Verdict", "Players", "Wrong", "Top-100 churn", "For example"],
        [ledger].into_iter().chain(layouts),
    ))?;
    if audit.repaired {
        say("\nThe damage has been repaired. Audit again to see that nothing is left.")?;
    }
    Ok(audit.verdict.into())
}

#[derive(clap::Args)]
pub(crate) struct RebuildArgs {
    board: String,
    /// [default: the live one]
    layout: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn rebuild(RebuildArgs { board, layout, remote }: RebuildArgs) -> Result<Outcome> {
    let client = remote.client().await?;
    let layout = layout.unwrap_or(layouts_of(&client, &board).await?.live);
    let layouts: Layouts = client.act(&["boards", &board, "layouts", &layout, "rebuild"], &json!({})).await?;
    if remote.json {
        say_json(&layouts)?
    } else {
        say(format!("{board}: {layout} is rebuilt, and the new copy has taken over"))?
    }
    Ok(Outcome::Same)
}
