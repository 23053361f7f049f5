//! Finds a CSV file's separator and header from its first rows.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Cursor;

use scoregate_model::quoted;

use super::ReadingArgs;
use super::columns::plain;
use super::error::FileError;
use super::record::{COLUMNS_MAX, Cell, Record};
use super::sheet::Sheet;

const ROWS_SEARCHED: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

pub(super) struct Header {
    pub(super) separator: u8,
    pub(super) names: Vec<String>,
    /// None if the columns are only numbered.
    pub(super) line: Option<u64>,
    pub(super) rows_above: usize,
}

impl Header {
    pub(super) fn find(
        head: &[u8],
        flags: &ReadingArgs,
        stats: &BTreeSet<String>,
    ) -> Result<Self, FileError> {
        if flags.no_header {
            return Self::numbered(head);
        }
        let is_player = |(field, _): &&(String, String)| plain(field) == "player";
        let wanted: Vec<&str> = match (flags.column.iter().find(is_player), flags.set.iter().find(is_player))
        {
            (Some((_, column)), _) if column.trim().parse::<u64>().is_ok() => {
                return Err(FileError::NumberedWithHeader(column.clone()));
            }
            (Some((_, column)), _) => vec![column],
            (None, None) => vec!["player"],
            (None, Some(_)) => {
                flags.column.iter().map(|(_, column)| column).chain(stats).map(String::as_str).collect()
            }
        };
        Self::named(head, &wanted.iter().map(|name| plain(name)).collect()).ok_or_else(|| {
            let text = String::from_utf8_lossy(head);
            let first = (1..).zip(text.lines()).find(|(_, line)| !line.trim().is_empty());
            match first.filter(|_| !text.contains('\0')) {
                Some((line, begins)) => FileError::NoHeader {
                    wanted: quoted(wanted.first().unwrap_or(&"player")),
                    line,
                    begins: quoted(begins),
                },
                None => FileError::Binary,
            }
        })
    }

    /// The first row that has a wanted name, under whichever separator finds one soonest.
    fn named(head: &[u8], wanted: &BTreeSet<String>) -> Option<Self> {
        let candidates = SEPARATORS.into_iter().filter_map(|separator| {
            first_rows(head, separator).enumerate().find_map(|(rows_above, (line, row))| {
                let names: Vec<_> =
                    row.cells().map(|cell| String::from_utf8_lossy(cell.bytes).trim().to_owned()).collect();
                let is_header = names.iter().any(|name| wanted.contains(&plain(name)));
                is_header.then_some(Self { separator, names, line: Some(line), rows_above })
            })
        });
        candidates.min_by_key(|header| (header.line, Reverse(header.names.len())))
    }

    /// The separator is the one that cuts most rows into the same number of cells. A draw goes to the one
    /// that is less often part of a value: `ana;1,5` is two cells, and so is `clan|ana,15`.
    fn numbered(head: &[u8]) -> Result<Self, FileError> {
        if head.contains(&0) {
            return Err(FileError::Binary);
        }
        let candidates = b"|,;\t".iter().filter_map(|&separator| {
            let widths: Vec<_> = first_rows(head, separator).map(|(_, row)| row.cells().len()).collect();
            let rows_of = |width: usize| widths.iter().filter(|&&other| other == width).count();
            let width =
                widths.iter().copied().filter(|&width| width > 1).max_by_key(|&width| rows_of(width))?;
            Some((rows_of(width), separator, width)).filter(|(rows, ..)| 2 * rows >= widths.len())
        });
        let (_, separator, width) = candidates.max_by_key(|(rows, ..)| *rows).unwrap_or((0, b',', 1));
        let names = (1..=width).map(|number| number.to_string()).collect();
        Ok(Self { separator, names, line: None, rows_above: 0 })
    }

    /// An empty row, or the header again, as where two files were joined.
    pub(super) fn is_filler(&self, row: &Record) -> bool {
        let cells = row.cells().map(|cell| cell.bytes.trim_ascii());
        row.cells().all(Cell::is_blank)
            || self.line.is_some() && cells.eq(self.names.iter().map(String::as_bytes))
    }

    pub(super) fn fit(&self, row: Record) -> Result<Record, String> {
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let count = row.cells().len();
        if count < named || !row.cells().skip(named).all(Cell::is_blank) {
            let others = if self.line.is_some() { "the header has" } else { "other rows have" };
            return Err(format!(
                "has {count} cells, where {others} {named}; is a separator or a quote out of place?"
            ));
        }
        Ok(row)
    }
}

fn first_rows(head: &[u8], separator: u8) -> impl Iterator<Item = (u64, Record)> {
    let mut sheet = Sheet::new(Box::new(Cursor::new(head.to_vec())), separator, COLUMNS_MAX);
    let rows = std::iter::from_fn(move || sheet.read().ok()?).take(ROWS_SEARCHED);
    rows.filter_map(|(line, row)| Some((line, row.ok().filter(|row| !row.cells().all(Cell::is_blank))?)))
}
