//! The rows of a CSV file. The parser is given a line at a time, so that a stray quote costs only its own.

use std::collections::VecDeque;
use std::io;

use csv_core::ReadRecordResult;

use super::input::Text;
use super::lines::{self, Line, Lines, ROW_BYTES_MAX};
use super::record::{COLUMNS_MAX, Kind, Numbered, Record};

const ROW_LINES_MAX: usize = 1_000;

pub(super) struct Sheet {
    lines: Lines,
    /// Lines that were read in search of a closing quote, and are rows of their own after all.
    returned: VecDeque<Line>,
    separator: u8,
    /// A quote that opens beyond this many cells is stray.
    width: usize,
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Sheet {
    pub(super) fn new(text: Text, separator: u8, width: usize) -> Self {
        Self {
            lines: Lines::new(text),
            returned: VecDeque::new(),
            separator,
            width,
            parser: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            bytes: Vec::new(),
            ends: vec![0; COLUMNS_MAX],
        }
    }

    pub(super) fn read(&mut self) -> io::Result<Option<Numbered>> {
        while let Some(Line { number, bytes }) = self.line()? {
            match bytes {
                None => return Ok(Some((number, Err(lines::too_long())))),
                Some(bytes) if lines::is_empty(&bytes) => {}
                Some(bytes) => return Ok(Some((number, self.record(&bytes)?))),
            }
        }
        Ok(None)
    }

    fn line(&mut self) -> io::Result<Option<Line>> {
        self.returned.pop_front().map_or_else(|| self.lines.read(), |line| Ok(Some(line)))
    }

    fn record(&mut self, first_line: &[u8]) -> io::Result<Result<Record, String>> {
        self.parser.reset();
        let (mut further, mut length, mut cells) = (Vec::<Line>::new(), 0, 0);
        let fault = loop {
            let line = further.last().and_then(|line| line.bytes.as_deref()).unwrap_or(first_line);
            self.bytes.resize(length + line.len(), 0);
            let (state, _, more_bytes, more_cells) =
                self.parser.read_record(line, &mut self.bytes[length..], &mut self.ends[cells..]);
            (length, cells) = (length + more_bytes, cells + more_cells);
            match state {
                ReadRecordResult::Record => return Ok(Ok(self.parsed(cells, further.last()))),
                ReadRecordResult::InputEmpty => {}
                _ => break format!("has more than the limit of {COLUMNS_MAX} cells"),
            }
            let is_room = cells < self.width && further.len() < ROW_LINES_MAX && length <= ROW_BYTES_MAX;
            let next = if is_room { self.line()? } else { None };
            let goes_on = next
                .as_ref()
                .and_then(|next| next.bytes.as_ref())
                .is_some_and(|next| self.continues_cell(next));
            further.extend(next);
            if !goes_on {
                break format!("has a quote in cell {} that is not closed", cells + 1);
            }
        };
        further.into_iter().rev().for_each(|line| self.returned.push_front(line));
        Ok(Err(fault))
    }

    /// Inside a quoted cell, a quote is doubled or ends the cell.
    fn continues_cell(&self, mut line: &[u8]) -> bool {
        while let Some(quote) = memchr::memchr(b'"', line) {
            match &line[quote + 1..] {
                [b'"', rest @ ..] => line = rest,
                rest => {
                    let next = rest.iter().find(|&&byte| byte != b' ');
                    return next.is_none_or(|next| [self.separator, b'\r', b'\n'].contains(next));
                }
            }
        }
        true
    }

    fn parsed(&self, cells: usize, last_line: Option<&Line>) -> Record {
        let (mut record, mut start) = (Record::default(), 0);
        for (place, &end) in self.ends[..cells].iter().enumerate() {
            record.push(place, Kind::Typed, &self.bytes[start..end]);
            start = end;
        }
        record.runs_to = last_line.map(|line| line.number);
        record
    }
}
