//! `scoregate shadow` and `rebuild`: the commands on a running gateway's layouts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use scoregate_client::{Client, Error};
use scoregate_engine::shadow::Report;
use scoregate_engine::{Layouts, Promoted};
use scoregate_model::grouped;
use serde::Deserialize;
use serde_json::json;

use crate::output::{self, Outcome, say, say_json, table};
use crate::remote::{Outline, Remote};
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
    let (client, mut boards) = (remote.client().await?, BTreeMap::new());
    let all = Outline::of(&client).await?;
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
