//! What commands print, and how they exit.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use scoregate_engine::shadow::{DiffVerdict, Report};
use scoregate_model::printable;
use serde::Serialize;

/// As `diff` exits. The worst of several is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Same = 0,
    Diverged = 1,
    Trouble = 2,
}

impl From<DiffVerdict> for Outcome {
    fn from(verdict: DiffVerdict) -> Self {
        match verdict {
            DiffVerdict::Identical => Self::Same,
            DiffVerdict::Diverged => Self::Diverged,
            DiffVerdict::Inconclusive => Self::Trouble,
        }
    }
}

/// A line on standard output. A reader that has had enough, such as `head`, is no error.
pub(crate) fn say(line: impl std::fmt::Display) -> Result<()> {
    match writeln!(std::io::stdout().lock(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

pub(crate) fn say_json(value: &impl Serialize) -> Result<()> {
    say(serde_json::to_string_pretty(value)?)
}

pub(crate) fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    table.trim_fmt()
}

pub(crate) fn write_html<'a>(
    path: Option<&Path>,
    reports: impl IntoIterator<Item = &'a Report>,
) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    std::fs::write(path, Report::html_page(reports))
        .with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn report(report: &Report, json: bool, html: Option<&Path>) -> Result<Outcome> {
    if json {
        say_json(report)?
    } else {
        say(report.to_string().trim_end())?
    }
    write_html(html, [report])?;
    Ok(report.measures.verdict.into())
}

/// Names the first few rows that were not recorded, and counts the rest.
pub(crate) struct Refusals {
    count: u64,
    shown: u64,
}

impl Default for Refusals {
    fn default() -> Self {
        Self { count: 0, shown: 100 }
    }
}

impl Refusals {
    pub(crate) fn all() -> Self {
        Self { count: 0, shown: u64::MAX }
    }

    pub(crate) fn add(&mut self, bar: &indicatif::ProgressBar, message: impl FnOnce() -> String) {
        self.count += 1;
        if self.count <= self.shown {
            bar.suspend(|| eprintln!("{}", printable(&message())));
        }
    }

    pub(crate) fn finish(self) -> Outcome {
        if self.count > self.shown {
            eprintln!("…and {} more that were not recorded", self.count - self.shown);
        }
        if self.count > 0 { Outcome::Trouble } else { Outcome::Same }
    }
}

/// As when the reader of a pipe has had enough.
pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
