//! Reads a CSV or JSON Lines log, one result at a time.

use scoregate_engine::replay::Row;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, BufRead, BufReader, Cursor, Read};

use csv::{ByteRecord, StringRecord};
use jiff::tz::TimeZone;
use scoregate_model::{InvalidField, Submission, limits, quoted};
use serde_json::value::RawValue;

use super::columns::{Columns, plain};
use super::numbers::Decimal;
use super::times::{self, DateOrder};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const HEAD_BYTES: u64 = 64 << 10;
const TITLE_ROWS_MAX: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";
pub(super) const NOT_UTF_8: &str = "is not UTF-8 text; save the file as UTF-8";

/// What the user has said about their file.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    /// (field, the column that holds it).
    pub(super) columns: Vec<(String, String)>,
    /// (field, its value in every row).
    pub(super) constants: Vec<(String, String)>,
    /// What each stat is multiplied by.
    pub(super) scales: BTreeMap<String, i64>,
    pub(super) zone: Option<TimeZone>,
    pub(super) dates: Option<DateOrder>,
    pub(super) decimal: Option<Decimal>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("the file is one JSON array; write one result on each line instead (`jq -c '.[]'` does it)")]
    JsonArray,
    #[error(
        "the file is not CSV or JSON Lines text; if it is a workbook or an archive, save or unpack it as CSV"
    )]
    Binary,
    #[error(
        "no header has the column {wanted} (the file begins {begins}); name the players' column with --column player=NAME"
    )]
    NoHeader { wanted: String, begins: String },
    #[error("no column is one of the game's stats ({0}); name one with --column STAT=NAME or --set STAT=1")]
    NoStat(String),
    #[error("more than one column is {0}")]
    RepeatedColumn(String),
    #[error("{0}")]
    Mapping(String),
}

type Text = Box<dyn Read + Send>;

pub(crate) struct Rows {
    format: Format,
    reading: Reading,
}

enum Format {
    Csv { reader: Box<csv::Reader<Lines>>, columns: Columns, row: ByteRecord },
    JsonLines { reader: BufReader<Text>, line: u64 },
}

fn csv_reader<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

impl Rows {
    pub(super) fn open(
        bytes: impl Read + Send + 'static,
        stats: &BTreeSet<String>,
        reading: Reading,
    ) -> Result<Self, FileError> {
        let mut bytes = BufReader::new(bytes);
        let is_gzip = bytes.fill_buf()?.starts_with(GZIP_MAGIC);
        let bytes: Text =
            if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let mut text =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let whole: Text = Box::new(Cursor::new(head.clone()).chain(text));
        let format = match head.trim_ascii_start() {
            [] => return Err(FileError::Empty),
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                return Err(FileError::JsonArray);
            }
            [b'{', ..] if reading.columns.len() + reading.constants.len() + reading.scales.len() > 0 => {
                return Err(FileError::Mapping(
                    "--column, --set and --scale apply only to CSV, and this is JSON Lines".into(),
                ));
            }
            [b'{', ..] => Format::JsonLines { reader: BufReader::new(whole), line: 0 },
            _ => {
                let (titles, separator, header) = find_header(&head, &reading)?;
                let lines = Lines { text: whole, bytes: 0, line: 1, last: b'\n', starts: VecDeque::new() };
                let (mut reader, mut row) = (csv_reader(lines, separator), ByteRecord::new());
                for _ in 0..=titles {
                    reader.read_byte_record(&mut row).map_err(io::Error::from)?;
                }
                Format::Csv { reader: Box::new(reader), columns: Columns::new(header, stats, &reading)?, row }
            }
        };
        Ok(Self { format, reading })
    }

    /// What the user may not expect about how their file is read.
    pub(super) fn notices(&self) -> Vec<String> {
        match &self.format {
            Format::Csv { columns, .. } => columns.notices(),
            Format::JsonLines { .. } => Vec::new(),
        }
    }

    fn read(&mut self) -> io::Result<Option<Row>> {
        match &mut self.format {
            Format::Csv { reader, columns, row } => {
                while reader.read_byte_record(row)? {
                    if !columns.is_filler(row) {
                        return Ok(Some(Row {
                            line: reader.get_mut().first_line(row),
                            result: columns.submission(row, &self.reading),
                        }));
                    }
                }
                Ok(None)
            }
            Format::JsonLines { reader, line } => loop {
                let mut text = Vec::new();
                if reader.by_ref().take(limits::BODY_BYTES as u64).read_until(b'\n', &mut text)? == 0 {
                    return Ok(None);
                }
                *line += 1;
                if text.len() == limits::BODY_BYTES && !text.ends_with(b"\n") {
                    reader.skip_until(b'\n')?;
                    let reason = format!("is longer than the limit of {} bytes", limits::BODY_BYTES);
                    return Ok(Some(Row { line: *line, result: Err(InvalidField::new("row", reason)) }));
                } else if !text.trim_ascii().is_empty() {
                    return Ok(Some(Row { line: *line, result: json_result(&text, &self.reading) }));
                }
            },
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Row, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(FileError::from).transpose()
    }
}

/// Remembers where lines begin. The CSV reader's own count is from before any blank lines, is one
/// short after a CRLF, and stands still on a bare CR.
struct Lines {
    text: Text,
    bytes: u64,
    line: u64,
    last: u8,
    /// (offset, line) of the first byte of each line that is not empty and has not been passed.
    starts: VecDeque<(u64, u64)>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        for &byte in &buffer[..count] {
            match (self.last, byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => self.line += 1,
                (b'\r' | b'\n', _) => self.starts.push_back((self.bytes, self.line)),
                _ => {}
            }
            (self.last, self.bytes) = (byte, self.bytes + 1);
        }
        Ok(count)
    }
}

impl Lines {
    fn first_line(&mut self, row: &ByteRecord) -> u64 {
        let offset = row.position().map_or(0, csv::Position::byte);
        self.starts.drain(..self.starts.partition_point(|start| start.0 < offset));
        self.starts.front().map_or(self.line, |start| start.1)
    }
}

fn json_result(line: &[u8], reading: &Reading) -> Result<Submission, InvalidField> {
    let text = str::from_utf8(line).map_err(|_| InvalidField::new("row", NOT_UTF_8))?;
    let json: &RawValue = serde_json::from_str(text.trim_end()).map_err(|error| {
        InvalidField::new(
            "row",
            format!("is not one whole JSON object (the fault is at column {})", error.column()),
        )
    })?;
    Submission::from_json_with(json, Some(&|text| times::read(text, reading.zone.as_ref(), reading.dates)))
}

/// The header is the first row that names the players' column, under whichever separator does so
/// soonest. Returns the number of rows above it, the separator, and the header.
fn find_header(head: &[u8], reading: &Reading) -> Result<(usize, u8, StringRecord), FileError> {
    let mapped = reading.columns.iter().find(|(field, _)| plain(field) == "player");
    let wanted = mapped.map_or("player", |(_, column)| column);
    let candidates = SEPARATORS.into_iter().filter_map(|separator| {
        let rows = csv_reader(head, separator).into_byte_records().map_while(Result::ok).take(TITLE_ROWS_MAX);
        let mut rows = rows.map(StringRecord::from_byte_record_lossy).enumerate();
        let (titles, mut header) =
            rows.find(|(_, row)| row.iter().any(|cell| plain(cell) == plain(wanted)))?;
        header.trim();
        Some((titles, separator, header))
    });
    candidates.min_by_key(|(titles, _, header)| (*titles, std::cmp::Reverse(header.len()))).ok_or_else(|| {
        let text = String::from_utf8_lossy(head);
        if text.contains('\0') {
            return FileError::Binary;
        }
        FileError::NoHeader {
            wanted: quoted(wanted),
            begins: quoted(text.trim_start().lines().next().unwrap_or_default()),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_of_a_file_is_refused_or_means_the_same_over_http() {
        let samples = [
            "player,points,at\na,12.0,2026-12-01 18:04:05\n",
            "player,points,at\na,\"1,200.5\",03/04/2026 6:04 PM\n",
            "Title\r\nPlayer;Points;At;tags.x\r\n\"a\";1,5e2;1796148245.120;y\r\n",
            "player\tpoints\tat\tduration_ms\na\t-1\t1796148245120000\t7\n",
            r#"{"id":1,"player":"a","stats":{"points":"1.5"},"at":"2026-12-01","tags":{"x":2}}"#,
        ];
        let stats = BTreeSet::from(["points".to_owned()]);
        scoregate_testbed::fuzz(&samples, |bytes| {
            let told = Reading {
                scales: [("points".into(), 1_000)].into(),
                zone: jiff::tz::TimeZone::get("Pacific/Apia").ok(),
                dates: Some(DateOrder::Dmy),
                decimal: Some(Decimal::Comma),
                ..Reading::default()
            };
            for reading in [Reading::default(), told] {
                let Ok(rows) = Rows::open(std::io::Cursor::new(bytes.to_vec()), &stats, reading) else {
                    continue;
                };
                for result in rows.map_while(Result::ok).filter_map(|row| row.result.ok()) {
                    assert_eq!(
                        Submission::from_json(&serde_json::value::to_raw_value(&result).unwrap()),
                        Ok(result)
                    );
                }
            }
        });
    }
}
