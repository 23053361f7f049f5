//! One row of a sheet or one JSON object, as cells under the columns of a header.

use std::ops::Range;

/// As many as a spreadsheet has.
pub(super) const COLUMNS_MAX: usize = 16_384;
pub(super) const NOT_UTF_8: &str = "is not UTF-8 text; save the file as UTF-8";

/// The line on which a record begins, and the record or what is wrong with it.
pub(super) type Numbered = (u64, Result<Record, String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A sheet's cell, which may be padded or escaped.
    Typed,
    /// A JSON string, which is meant exactly.
    Text,
    /// A JSON number, whose decimal mark is a point.
    Number,
    /// Any other JSON.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub(super) place: usize,
    pub(super) kind: Kind,
    pub(super) bytes: &'a [u8],
}

#[derive(Default)]
pub(super) struct Record {
    bytes: Vec<u8>,
    cells: Vec<(usize, Kind, Range<usize>)>,
    /// Its last line, if a quoted cell holds line breaks.
    pub(super) runs_to: Option<u64>,
}

impl Record {
    pub(super) fn push(&mut self, place: usize, kind: Kind, bytes: &[u8]) {
        self.cells.push((place, kind, self.bytes.len()..self.bytes.len() + bytes.len()));
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.cells.iter().map(|(place, kind, span)| Cell {
            place: *place,
            kind: *kind,
            bytes: &self.bytes[span.clone()],
        })
    }
}

impl Cell<'_> {
    pub(super) fn is_blank(self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }
}
