//! `scoregate export`: one whole table, a page at a time.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use scoregate_client::Client;
use scoregate_model::{limits, spreadsheet_text};
use serde::Deserialize;
use serde_json::Value;

use crate::boards::{Page, Row, TableArgs, heading};
use crate::output::Outcome;
use crate::remote::Remote;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    table: TableArgs,
    /// Export the period's settlement: the final revision if there is one, or else the newest
    #[arg(long)]
    settled: bool,
    /// Export this revision of the settlement
    #[arg(long)]
    revision: Option<i64>,
    /// Write CSV here, or JSON Lines with --json or a name in .jsonl [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(args: Args) -> Result<Outcome> {
    let client = args.remote.client().await?;
    let Some(path) = &args.output else {
        return match args.write(&client, std::io::stdout()).await {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe) =>
            {
                Ok(Outcome::Same)
            }
            outcome => outcome,
        };
    };
    // A table that was cut short must not pass for a whole one.
    let cannot_write = || format!("cannot write {}", path.display());
    let partial = path.with_added_extension("partial");
    let outcome = args.write(&client, std::fs::File::create(&partial).with_context(cannot_write)?).await;
    if outcome.is_ok() { std::fs::rename(partial, path) } else { std::fs::remove_file(partial) }
        .with_context(cannot_write)?;
    outcome
}

impl Args {
    async fn revision(&self, client: &Client) -> Result<Option<i64>> {
        if !self.settled || self.revision.is_some() {
            return Ok(self.revision);
        }
        let page = self.table.read(client, &["settlement"], &[("limit", "1".into())]).await?;
        Ok(page["final_revision"].as_i64().or(page["revision"].as_i64()))
    }

    async fn write(&self, client: &Client, out: impl Write) -> Result<Outcome> {
        let is_json = self.remote.json
            || self.output.as_ref().is_some_and(|path| path.extension().is_some_and(|end| end == "jsonl"));
        let revision = self.revision(client).await?;
        let route = if revision.is_some() { "settlement" } else { "top" };
        let (mut out, bar) = (BufWriter::new(out), ProgressBar::no_length());
        let (mut cursor, mut began_at) = (None, None);
        loop {
            let query = [
                ("limit", Some(limits::PAGE.to_string())),
                ("revision", revision.map(|revision| revision.to_string())),
                ("cursor", cursor),
            ];
            let query: Vec<_> = query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
            let answer = self.table.read(client, &[route], &query).await?;
            let page = Page::deserialize(&answer)?;
            if is_json {
                answer["entries"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .try_for_each(|entry: &Value| writeln!(out, "{entry}"))?;
            } else {
                out.write_all(&csv_rows(&page.entries, began_at.is_none())?)?;
            }
            let began_at = *began_at.get_or_insert(page.as_of_seq);
            bar.set_length(page.total);
            bar.inc(page.entries.len() as u64);
            cursor = page.next;
            if cursor.is_none() {
                out.flush()?;
                bar.finish_and_clear();
                let settled = revision.map(|revision| {
                    let state = if answer["final_revision"] == revision { "final" } else { "NOT final" };
                    format!(
                        ", revision {revision} ({state}), checksum {}",
                        answer["checksum"].as_str().unwrap_or_default()
                    )
                });
                eprintln!(
                    "{}{}",
                    heading(&self.table.board, page.period.as_ref(), bar.position()),
                    settled.unwrap_or_default()
                );
                if revision.is_some()
                    && (answer["outdated"] == true || answer["revisions"][0] != answer["revision"])
                {
                    eprintln!("note: the table has changed since this revision");
                }
                if page.as_of_seq != began_at {
                    eprintln!(
                        "note: the game took results meanwhile, so a player who moved may be missing or there twice; pay prizes on a final revision, with --settled"
                    );
                }
                return Ok(Outcome::Same);
            }
        }
    }
}

fn csv_rows(rows: &[Row], with_header: bool) -> Result<Vec<u8>> {
    let mut sheet = csv::Writer::from_writer(Vec::new());
    if with_header {
        let then = (1..=rows.first().map_or(0, |row| row.then.len())).map(|column| format!("then_{column}"));
        sheet.write_record(
            ["rank", "player", "score", "achieved_at"].map(String::from).into_iter().chain(then),
        )?;
    }
    for row in rows {
        let player = row.player.as_ref().map(|player| spreadsheet_text(player.as_str()).into_owned());
        let cells = [
            Some(row.rank.to_string()),
            player,
            Some(row.score.to_string()),
            row.achieved_at.map(|at| at.to_string()),
        ];
        sheet.write_record(
            cells.into_iter().map(Option::unwrap_or_default).chain(row.then.iter().map(i64::to_string)),
        )?;
    }
    Ok(sheet.into_inner()?)
}
