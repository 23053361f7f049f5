//! `scoregate shadow` and `rebuild`: the commands on a running gateway's layouts and rankings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use scoregate_client::{Client, Error};
use scoregate_engine::shadow::Report;
use scoregate_engine::{LayoutStatus, Layouts, Promoted, Rankings};
use scoregate_model::grouped;
use serde::Deserialize;
use serde_json::json;

use crate::output::{self, Outcome, say, say_json, table};
use crate::remote::{Outline, Remote};
use crate::sets;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the state and lag of each layout and ranking
    List {
        /// [default: every board]
        board: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Show whose rank would change, and why, if a shadow went live
    Diff {
        board: String,
        /// The shadow layout
        #[arg(required_unless_present_any = ["with_board", "ranking"])]
        layout: Option<String>,
        /// Compare a ranking with the live one instead
        #[arg(long, value_name = "NAME", conflicts_with_all = ["layout", "with_board"])]
        ranking: Option<String>,
        /// Show the results that make the difference for this player
        #[arg(long, requires = "ranking")]
        player: Option<String>,
        /// Compare with another board of the game instead, such as one with another operator
        #[arg(long, value_name = "BOARD", conflicts_with = "layout")]
        with_board: Option<String>,
        /// Also write the report as a web page
        #[arg(long, value_name = "OUT")]
        html: Option<PathBuf>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Make a shadow live, if a fresh diff allows it. Promoting the old one rolls back
    Promote {
        board: String,
        #[arg(required_unless_present = "ranking")]
        layout: Option<String>,
        /// Promote a ranking instead
        #[arg(long, value_name = "NAME", conflicts_with = "layout")]
        ranking: Option<String>,
        /// Allow the moves, or for a layout the causes, that this report showed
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
        Command::Diff { board, layout, ranking, player, with_board, html, remote } => {
            let client = remote.client().await?;
            let mut report: Report = match candidate(layout, ranking) {
                Some((kind, name)) => {
                    client.act(&["boards", &board, kind, &name, "diffs"], &json!({})).await?
                }
                None => client.act(&["boards", &board, "diffs"], &json!({ "board": with_board })).await?,
            };
            if let Some((player, id)) = player.zip(report.id).filter(|_| report.movement.is_some()) {
                report = client
                    .get(&["boards", &board, "diffs", &id.to_string()])
                    .query(&[("player", player)])
                    .send()
                    .await?;
            }
            output::report(&report, remote.json, html.as_deref())
        }
        Command::Promote { board, layout, ranking, accept, remote } => {
            let (kind, name) = candidate(layout, ranking).unwrap_or_default();
            promote(&remote, &board, (kind, &name), accept).await
        }
        Command::Compare(args) => sets::compare(args).await,
    }
}

/// Its two parts of a route.
fn candidate(layout: Option<String>, ranking: Option<String>) -> Option<(&'static str, String)> {
    ranking.map(|name| ("rankings", name)).or(layout.map(|name| ("layouts", name)))
}

fn row(board: &str, live: &str, own: &LayoutStatus) -> [String; 6] {
    let state = match (own.progress, &own.error) {
        (_, Some(error)) => format!("{}: {error}", own.state),
        (Some(share), None) => format!("{}, {:.0}% built", own.state, 100.0 * share),
        (None, None) => own.state.to_string(),
    };
    let role = if own.name == live { "live" } else { "shadow" };
    [board.into(), own.name.clone(), role.into(), own.settings.clone(), grouped(own.lag), state]
}

async fn layouts_of(client: &Client, board: &str) -> Result<Layouts> {
    Ok(client.get(&["boards", board, "layouts"]).send().await?)
}

async fn list(remote: &Remote, only: Option<String>) -> Result<Outcome> {
    let (client, mut boards, mut rankings) = (remote.client().await?, BTreeMap::new(), BTreeMap::new());
    let all = Outline::of(&client).await?;
    for name in
        only.map_or_else(|| all.boards.into_iter().map(|board| board.name).collect(), |only| vec![only])
    {
        boards.insert(name.clone(), layouts_of(&client, &name).await?);
        let own: Rankings = client.get(&["boards", &name, "rankings"]).send().await?;
        rankings.extend((own.rankings.len() > 1).then_some((name, own)));
    }
    if remote.json {
        return say_json(&json!({ "boards": boards, "rankings": rankings })).map(|()| Outcome::Same);
    }
    let rows =
        boards.iter().flat_map(|(board, all)| all.layouts.iter().map(|own| row(board, &all.live, own)));
    say(table(["Board", "Layout", "Role", "Settings", "Lag", "State"], rows))?;
    if !rankings.is_empty() {
        let rows = rankings
            .iter()
            .flat_map(|(board, all)| all.rankings.iter().map(|own| row(board, &all.live, own)));
        say(format!("\n{}", table(["Board", "Ranking", "Role", "Meaning", "Lag", "State"], rows)))?;
    }
    Ok(Outcome::Same)
}

async fn promote(
    remote: &Remote,
    board: &str,
    (kind, name): (&str, &str),
    accept: Option<i64>,
) -> Result<Outcome> {
    let client = remote.client().await?;
    let all: serde_json::Value = client.get(&["boards", board, kind]).send().await?;
    let old = all["live"].as_str().unwrap_or_default();
    let refusal = match client
        .act::<Promoted>(&["boards", board, kind, name, "promote"], &json!({ "accept": accept }))
        .await
    {
        Ok(promoted) if remote.json => return say_json(&promoted).map(|()| Outcome::Same),
        Ok(Promoted { seq, report }) => {
            say(format!(
                "{}\n{name} is live from entry {seq}. {old} goes on as a shadow; promote it to roll back.",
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
    /// Rebuild a ranking that is not live instead, in the live layout
    #[arg(long, value_name = "NAME", conflicts_with = "layout")]
    ranking: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn rebuild(RebuildArgs { board, layout, ranking, remote }: RebuildArgs) -> Result<Outcome> {
    let client = remote.client().await?;
    let (kind, layout) =
        candidate(layout, ranking).unwrap_or(("layouts", layouts_of(&client, &board).await?.live));
    let all: serde_json::Value =
        client.act(&["boards", &board, kind, &layout, "rebuild"], &json!({})).await?;
    if remote.json {
        say_json(&all)?
    } else {
        say(format!("{board}: {layout} is rebuilt, and the new copy has taken over"))?
    }
    Ok(Outcome::Same)
}
