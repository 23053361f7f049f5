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
#[derive(Default)]
pub(crate) struct Refusals(u64);

impl Refusals {
    const SHOWN: u64 = 100;

    pub(crate) fn add(&mut self, bar: &indicatif::ProgressBar, message: impl FnOnce() -> String) {
        self.0 += 1;
        if self.0 <= Self::SHOWN {
            bar.suspend(|| eprintln!("{}", printable(&message())));
        }
    }

    pub(crate) fn finish(self) -> Outcome {
        if self.0 > Self::SHOWN {
            eprintln!("…and {} more that were not recorded", self.0 - Self::SHOWN);
        }
        if self.0 > 0 { Outcome::Trouble } else { Outcome::Same }
    }
}
