//! `scoregate top`, `rank`, `periods` and `settle`.

use anyhow::Result;
use scoregate_client::{Client, Request};
use scoregate_engine::{Periods, Settled};
use scoregate_model::{Millis, Period, Player, counted, grouped};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files::pair;
use crate::output::{Outcome, say, say_json, table};
use crate::remote::{Outline, Remote};

/// Which table of which board.
#[derive(clap::Args)]
pub(crate) struct TableArgs {
    pub(crate) board: String,
    /// current, previous, a season's name, or a date or time within a period [default: current]
    #[arg(long)]
    period: Option<String>,
    /// Choose a segment; give one for each tag that the board is segmented by
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair::<String>)]
    pub(crate) tag: Vec<(String, String)>,
    /// Choose this player's bucket
    #[arg(long, value_name = "PLAYER", conflicts_with = "tag")]
    pub(crate) bucket_of: Option<String>,
    /// Read a ranking other than the live one
    #[arg(long, value_name = "NAME")]
    ranking: Option<String>,
}

impl TableArgs {
    pub(crate) fn request<'a>(&self, client: &'a Client, path: &[&str]) -> Request<'a> {
        let tags: Vec<_> = self.tag.iter().map(|(name, value)| (format!("tags.{name}"), value)).collect();
        client
            .get(&[&["boards", &self.board], path].concat())
            .query(&[("period", &self.period), ("bucket_of", &self.bucket_of), ("ranking", &self.ranking)])
            .query(&tags)
    }

    /// What its rows are of.
    pub(crate) async fn entrant(&self, client: &Client) -> Result<&'static str> {
        let boards = Outline::of(client).await?.boards;
        Ok(entrant(boards.iter().any(|board| board.name == self.board && board.group_by.is_some())))
    }

    async fn read(&self, client: &Client, path: &[&str], query: &[(&str, String)]) -> Result<Value> {
        Ok(self.request(client, path).query(query).send().await?)
    }
}

#[derive(Deserialize)]
pub(crate) struct Page {
    pub(crate) period: Option<Period>,
    pub(crate) total: u64,
    #[serde(default)]
    pub(crate) entries: Vec<Row>,
}

#[derive(Deserialize)]
pub(crate) struct Row {
    pub(crate) rank: u64,
    pub(crate) player: Option<Player>,
    pub(crate) score: i64,
    pub(crate) then: Vec<i64>,
    pub(crate) achieved_at: Option<Millis>,
    pub(crate) exact: bool,
    pub(crate) tier: Option<String>,
}

impl Row {
    pub(crate) fn table(rows: impl IntoIterator<Item = Self>) -> String {
        let rows = rows.into_iter().map(|row| {
            let values: Vec<_> = [row.score].into_iter().chain(row.then).map(grouped).collect();
            [
                format!(
                    "{}{}{}",
                    if row.exact { "" } else { "about " },
                    row.rank,
                    row.tier.map(|tier| format!(" ({tier})")).unwrap_or_default()
                ),
                row.player.map_or_else(|| "(erased)".into(), |player| player.to_string()),
                values.join(" / "),
                row.achieved_at.map(|at| at.to_string()).unwrap_or_default(),
            ]
        });
        table(["Rank", "Player", "Score", "Achieved at"], rows)
    }
}

pub(crate) fn entrant(is_of_groups: bool) -> &'static str {
    if is_of_groups { "group" } else { "player" }
}

pub(crate) fn heading(board: &str, period: Option<&Period>, total: u64, entrant: &str) -> String {
    let period = period.map(|period| format!(", {}", period.name)).unwrap_or_default();
    format!("{board}{period}: {}", counted(total, entrant))
}

async fn print(client: &Client, table: &TableArgs, page: Value, json: bool) -> Result<Outcome> {
    if json {
        say_json(&page)?;
    } else {
        let Page { period, total, entries, .. } = Page::deserialize(page)?;
        say(heading(&table.board, period.as_ref(), total, table.entrant(client).await?))?;
        if !entries.is_empty() {
            say(Row::table(entries))?;
        }
    }
    Ok(Outcome::Same)
}

#[derive(clap::Args)]
pub(crate) struct TopArgs {
    #[command(flatten)]
    table: TableArgs,
    /// How many rows to print
    #[arg(short = 'n', long, default_value_t = 10)]
    limit: u64,
    /// How many rows to pass over
    #[arg(long, default_value_t = 0)]
    offset: u64,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn top(TopArgs { table, limit, offset, remote }: TopArgs) -> Result<Outcome> {
    let query = [("limit", limit.to_string()), ("offset", offset.to_string())];
    let client = remote.client().await?;
    print(&client, &table, table.read(&client, &["top"], &query).await?, remote.json).await
}

#[derive(clap::Args)]
pub(crate) struct RankArgs {
    #[command(flatten)]
    table: TableArgs,
    player: String,
    /// Also print this many rows above and below
    #[arg(long, value_name = "N")]
    around: Option<u64>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn rank(RankArgs { table, player, around, remote }: RankArgs) -> Result<Outcome> {
    let client = remote.client().await?;
    let answer = if let Some(span) = around {
        table.read(&client, &["players", &player, "around"], &[("span", span.to_string())]).await?
    } else {
        let mut entry = table.read(&client, &["players", &player], &[]).await?;
        if !remote.json {
            entry["entries"] = json!([entry]);
        }
        entry
    };
    print(&client, &table, answer, remote.json).await
}

#[derive(clap::Args)]
pub(crate) struct PeriodsArgs {
    board: String,
    /// How many to list, newest first
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: u64,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn periods(PeriodsArgs { board, limit, remote }: PeriodsArgs) -> Result<Outcome> {
    let list: Periods = remote
        .client()
        .await?
        .get(&["boards", &board, "periods"])
        .query(&[("limit", &limit.to_string())])
        .send()
        .await?;
    let rows = list.periods.iter().map(|period| {
        let state = match period.waiting_for_case {
            Some(case) => format!("{}, waiting for case {case}", period.state),
            None if period.outdated => format!("{}, changed since", period.state),
            None => period.state.to_string(),
        };
        let [newest, last] = [period.revision, period.final_revision]
            .map(|revision| revision.map(|revision| revision.to_string()).unwrap_or_default());
        [period.name.clone(), period.start.to_string(), period.end.to_string(), state, newest, last]
    });
    if remote.json {
        say_json(&list)?
    } else {
        say(table(["Period", "Start", "End", "State", "Revision", "Final"], rows))?
    }
    Ok(Outcome::Same)
}

#[derive(clap::Args)]
pub(crate) struct SettleArgs {
    board: String,
    /// previous, a season's name, or a date or time within a period [default: previous]
    #[arg(long)]
    period: Option<String>,
    /// Instead, mark this revision as the one that prizes are paid on. It cannot be undone
    #[arg(long, value_name = "REVISION", requires = "period")]
    finalize: Option<i64>,
    /// Finalize although open cases could change the table. The audit trail records them
    #[arg(long, requires = "finalize")]
    despite_cases: bool,
    /// Why, for the audit trail
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn settle(
    SettleArgs { board, period, finalize, despite_cases, note, remote }: SettleArgs,
) -> Result<Outcome> {
    let period = period.as_deref().unwrap_or("previous");
    let (route, state, body) = match finalize {
        Some(revision) => (
            "finalize",
            "final",
            json!({ "period": period, "revision": revision, "despite_cases": despite_cases, "note": note }),
        ),
        None => ("settle", "settled", json!({ "period": period, "note": note })),
    };
    let client = remote.client().await?;
    let settled: Settled = client.act(&["boards", &board, route], &body).await?;
    if remote.json {
        return say_json(&settled).map(|()| Outcome::Same);
    }
    // A board with only segments has no one table to describe.
    let table =
        TableArgs { board, period: Some(period.into()), tag: Vec::new(), bucket_of: None, ranking: None };
    let answer = table
        .read(&client, &["settlement"], &[("limit", "1".into()), ("revision", settled.revision.to_string())])
        .await
        .unwrap_or_default();
    let entrant = table.entrant(&client).await?;
    let subject = Page::deserialize(&answer).map_or_else(
        |_| format!("{}, {period}", table.board),
        |page| heading(&table.board, page.period.as_ref(), page.total, entrant),
    );
    say(format!("{subject}; {state} at revision {}", settled.revision))?;
    if let Some(other) = answer["final_revision"].as_i64().filter(|&other| other != settled.revision) {
        say(format!("Revision {other} is final, and stays the one that prizes are paid on."))?;
    }
    Ok(Outcome::Same)
}
