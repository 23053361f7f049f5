//! `scoregate export`: a live table as of one entry, or a settlement.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use scoregate_client::Client;
use scoregate_console::{Cell, Workbook};
use scoregate_engine::About;
use scoregate_model::{counted, limits};
use serde::Deserialize;
use serde_json::Value;

use crate::boards::{Page, Row, TableArgs, heading};
use crate::output::{Outcome, is_broken_pipe};
use crate::remote::{Outline, Remote};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    table: TableArgs,
    /// Export the period's settlement, with all its segments: the final revision if there is one, or else the newest
    #[arg(long)]
    settled: bool,
    /// Export this revision of the settlement: a number, final or newest
    #[arg(long)]
    revision: Option<String>,
    /// Export only the table of everybody, without a settlement's segments
    #[arg(long, conflicts_with = "tag")]
    overall: bool,
    /// Write CSV here, a workbook for a name in .xlsx, or JSON Lines with --json or a name in .jsonl, .ndjson or .json [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(args: Args) -> Result<Outcome> {
    let client = args.remote.client().await?;
    let Some(path) = &args.output else {
        return match args.write(&client, std::io::stdout()).await {
            Err(error) if is_broken_pipe(&error) => Ok(Outcome::Same),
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
    async fn write(&self, client: &Client, out: impl Write + Send) -> Result<Outcome> {
        let ending =
            self.output.as_ref().and_then(|path| path.extension()).unwrap_or_default().to_ascii_lowercase();
        let is_json = self.remote.json || ["jsonl", "ndjson", "json"].iter().any(|json| ending == *json);
        let format = match is_json {
            _ if ending == "xlsx" => Format::Workbook(None),
            true => Format::JsonLines,
            false => Format::Csv,
        };
        let mut sheet =
            Sheet { out: BufWriter::new(out), format, tags: Vec::new(), bar: ProgressBar::no_length() };
        let summary = if self.settled || self.revision.is_some() {
            self.write_settlement(client, &mut sheet).await?
        } else {
            self.write_live(client, &mut sheet).await?
        };
        if let Format::Workbook(Some(book)) = sheet.format {
            book.finish(&mut sheet.out)?;
        }
        sheet.out.flush()?;
        sheet.bar.finish_and_clear();
        eprintln!("{summary}");
        Ok(Outcome::Same)
    }

    async fn write_live(&self, client: &Client, sheet: &mut Sheet<impl Write>) -> Result<String> {
        let mut lines = self.table.request(client, &["export"]).lines().await?;
        let Page { period, total, .. } = lines.next().await?.context("the gateway's answer is empty")?;
        sheet.bar.set_length(total);
        let mut entries = Vec::new();
        while let Some(entry) = lines.next().await? {
            if entries.len() as u64 == limits::PAGE {
                sheet.write(&std::mem::take(&mut entries))?;
            }
            entries.push(entry);
        }
        sheet.write(&entries)?;
        ensure!(
            sheet.bar.position() == total,
            "the table was cut short, at {} of {total} rows",
            sheet.bar.position()
        );
        Ok(heading(&self.table.board, period.as_ref(), total, self.table.entrant(client).await?))
    }

    async fn write_settlement(&self, client: &Client, sheet: &mut Sheet<impl Write>) -> Result<String> {
        let is_one_table = self.overall || !self.table.tag.is_empty() || self.table.bucket_of.is_some();
        if !is_one_table {
            let board =
                Outline::of(client).await?.boards.into_iter().find(|board| board.name == self.table.board);
            sheet.tags = board.map(|board| board.segment_by).unwrap_or_default();
        }
        let path: &[_] = if is_one_table { &["settlement"] } else { &["settlement", "rows"] };
        let mut cursor = None;
        loop {
            let request = self.table.request(client, path).query(&[("limit", limits::PAGE)]);
            let page: SettledPage =
                request.query(&[("revision", &self.revision), ("cursor", &cursor)]).send().await?;
            sheet.write(&page.entries)?;
            cursor = page.next;
            if cursor.is_none() {
                let rows = sheet.bar.position();
                let size = match sheet.tags.is_empty() {
                    true => counted(rows, self.table.entrant(client).await?),
                    false => counted(rows, "row") + " in all its tables",
                };
                return Ok(self.label(&page.about, &size));
            }
        }
    }

    fn label(&self, about: &About, size: &str) -> String {
        let period = about.period.as_ref().map(|period| period.name.as_str()).unwrap_or_default();

        let state = if about.is_final { "final" } else { "NOT final" };
        let mut label = format!(
            "{}, {period}: {size}, revision {} ({state}), checksum {}",
            self.table.board, about.revision, about.checksum
        );
        if about.newest_revision > about.revision {
            label += &format!(
                "\nnote: the table has changed since this revision; a newer one exists, revision {}",
                about.newest_revision
            );
        } else if about.outdated {
            label += "\nnote: the table has changed since this revision";
        }
        label
    }
}

#[derive(Deserialize)]
struct SettledPage {
    #[serde(flatten)]
    about: About,
    entries: Vec<Value>,
    next: Option<String>,
}

enum Format {
    Csv,
    JsonLines,
    /// It is begun with the first page, which says what its columns are.
    Workbook(Option<Box<Workbook>>),
}

/// The file being written.
struct Sheet<W: Write> {
    out: BufWriter<W>,
    format: Format,
    /// The tags that get a column each.
    tags: Vec<String>,
    /// Its position is the number of rows so far.
    bar: ProgressBar,
}

impl<W: Write> Sheet<W> {
    fn write(&mut self, entries: &[Value]) -> Result<()> {
        match &mut self.format {
            Format::JsonLines => entries.iter().try_for_each(|entry| writeln!(self.out, "{entry}"))?,
            Format::Csv => {
                let (headings, rows) = cells(entries, &self.tags)?;
                let mut csv = csv::Writer::from_writer(Vec::new());
                let rows = rows.into_iter().map(|row| row.into_iter().map(Cell::into_csv).collect());
                (self.bar.position() == 0)
                    .then_some(headings)
                    .into_iter()
                    .chain(rows)
                    .try_for_each(|row| csv.write_record(row))?;
                self.out.write_all(&csv.into_inner()?)?;
            }
            Format::Workbook(begun) => {
                let (headings, rows) = cells(entries, &self.tags)?;
                let mut book = begun.take().map_or_else(|| Workbook::new(headings).map(Box::new), Ok)?;
                rows.into_iter().try_for_each(|row| book.add(row))?;
                *begun = Some(book);
            }
        }
        self.bar.inc(entries.len() as u64);
        Ok(())
    }
}

/// With their headings.
fn cells(entries: &[Value], tags: &[String]) -> Result<(Vec<String>, Vec<Vec<Cell>>)> {
    let rows = entries.iter().map(Row::deserialize).collect::<Result<Vec<_>, _>>()?;
    let has_tiers = entries.first().is_some_and(|entry| entry.get("tier").is_some());
    let mut headings = Vec::from(["rank", "player", "score", "achieved_at"].map(String::from));
    headings
        .extend((1..=rows.first().map_or(0, |row| row.then.len())).map(|column| format!("then_{column}")));
    headings.extend(
        has_tiers.then(|| "tier".into()).into_iter().chain(tags.iter().map(|tag| format!("tags.{tag}"))),
    );
    let rows = rows.into_iter().zip(entries).map(|(row, entry)| {
        let mut cells = vec![
            Cell::number(Some(row.rank)),
            Cell::text(row.player),
            Cell::Number(row.score),
            Cell::text(row.achieved_at),
        ];
        cells.extend(row.then.into_iter().map(Cell::Number));
        let texts =
            has_tiers.then(|| &entry["tier"]).into_iter().chain(tags.iter().map(|tag| &entry["tags"][tag]));
        cells.extend(texts.map(|text| Cell::text(text.as_str())));
        cells
    });
    Ok((headings, rows.collect()))
}
