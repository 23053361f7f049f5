//! JSON objects as the rows of a table. Each key is a column, and `{"stats": {"points": 1}}` is `stats.points`.

use std::fmt;
use std::io::{self, BufRead, Read};

use indexmap::IndexSet;
use scoregate_model::quoted;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::FileError;
use super::input::Text;
use super::lines::{self, Line, Lines, ROW_BYTES_MAX};
use super::record::{COLUMNS_MAX, Kind, NOT_UTF_8, Numbered, Record};

const KEY_BYTES_MAX: usize = 1_024;

#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// One object on each line, so a broken one costs only itself.
    Lines,
    /// An array, or objects laid out over lines in any other way.
    Free,
}

impl Layout {
    /// None if the file is not JSON.
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        let is_end = |byte: &u8| b"\r\n".contains(byte);
        let above: usize =
            head.split_inclusive(is_end).take_while(|line| is_remark(line)).map(<[u8]>::len).sum();
        match head[above..].trim_ascii_start() {
            [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [] | [b'{' | b']' | b'/', ..]) => {
                Some(Self::Free)
            }
            start @ [b'{', ..] => {
                let mut values = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>();
                let is_whole = values.next().is_some_and(|first| first.is_ok());
                let (first, rest) = start.split_at(values.byte_offset());
                let is_alone = !first.iter().any(is_end) && !rest.split(is_end).next()?.contains(&b'{');
                Some(if is_whole && !is_alone { Self::Free } else { Self::Lines })
            }
            _ => None,
        }
    }
}

fn is_remark(line: &[u8]) -> bool {
    lines::is_empty(line) || line.trim_ascii_start().starts_with(b"//")
}

/// Without its position, which is counted from the object's start.
fn cause(error: &serde_json::Error) -> String {
    if error.is_data() {
        return "another kind of value".into();
    }
    error.to_string().split(" at line").next().unwrap_or_default().into()
}

pub(super) struct Objects {
    source: Source,
    /// In the order in which they first have a value.
    columns: IndexSet<String, foldhash::fast::RandomState>,
}

enum Source {
    Lines(Lines),
    Free(Values),
}

impl Objects {
    pub(super) fn new(text: Text, layout: Layout) -> Self {
        let source = match layout {
            Layout::Lines => Source::Lines(Lines::new(text)),
            Layout::Free => Source::Free(Values { text, line: 1, last: 0, in_array: false }),
        };
        Self { source, columns: IndexSet::default() }
    }

    pub(super) fn knowing(self, keys: impl Iterator<Item = String>) -> Self {
        Self { columns: keys.collect(), ..self }
    }

    /// Those that have been met, if they are more than so many.
    pub(super) fn keys_past(&self, known: usize) -> Option<Vec<String>> {
        (self.columns.len() > known).then(|| self.columns.iter().cloned().collect())
    }

    pub(super) fn forget_keys_past(&mut self, known: usize) {
        self.columns.truncate(known);
    }

    /// Reads to the end, since any object may have a key that the others lack.
    pub(super) fn into_header(mut self) -> Result<Vec<String>, FileError> {
        let mut first_fault = None;
        while let Some((line, record)) = self.read()? {
            first_fault = first_fault.or(record.err().map(|reason| FileError::Broken { line, reason }));
        }
        if self.columns.is_empty() {
            return Err(first_fault.unwrap_or(FileError::Empty));
        }
        Ok(self.columns.into_iter().collect())
    }

    pub(super) fn read(&mut self) -> Result<Option<Numbered>, FileError> {
        let (line, json) = match &mut self.source {
            Source::Lines(lines) => loop {
                match lines.read()? {
                    None => return Ok(None),
                    Some(Line { bytes: Some(bytes), .. }) if is_remark(&bytes) => {}
                    Some(Line { number, bytes }) => break (number, bytes.ok_or_else(lines::too_long)),
                }
            },
            Source::Free(values) => match values.next_value()? {
                None => return Ok(None),
                Some((line, json)) => (line, Ok(json.get().into())),
            },
        };
        Ok(Some((line, json.and_then(|json| self.record(&json)))))
    }

    fn record(&mut self, json: &[u8]) -> Result<Record, String> {
        let text = str::from_utf8(json).map_err(|_| NOT_UTF_8)?.trim_end().trim_end_matches(',');
        let members = |text| {
            serde_json::from_str(text).map(|Members(members)| members).map_err(|error| {
                format!("is not one whole JSON object ({} at column {})", cause(&error), error.column())
            })
        };
        let mut record = Record::default();
        for (key, value) in members(text)? {
            if value.get().starts_with('{') && key.len() <= KEY_BYTES_MAX {
                for (inner_key, value) in members(value.get())? {
                    self.add(&mut record, format!("{key}.{inner_key}"), value)?;
                }
            } else {
                self.add(&mut record, key, value)?;
            }
        }
        let mut places: Vec<_> = record.cells().map(|cell| cell.place).collect();
        places.sort_unstable();
        match places.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("has the key {} twice", quoted(&self.columns[pair[0]]))),
            None => Ok(record),
        }
    }

    fn add(&mut self, record: &mut Record, key: String, value: &RawValue) -> Result<(), String> {
        let json = value.get();
        if json == "null" {
            return Ok(());
        } else if key.len() > KEY_BYTES_MAX {
            return Err(format!("has a key over the limit of {KEY_BYTES_MAX} bytes"));
        } else if self.columns.len() == COLUMNS_MAX && !self.columns.contains(&key) {
            return Err(format!("would give the file more than the limit of {COLUMNS_MAX} different keys"));
        }
        let (place, _) = self.columns.insert_full(key);
        if json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            record.push(place, Kind::Number, json.as_bytes());
        } else if let Ok(text) = serde_json::from_str::<String>(json) {
            record.push(place, Kind::Text, text.as_bytes());
        } else {
            record.push(place, Kind::Other, json.as_bytes());
        }
        Ok(())
    }
}

/// Gives an array's items one at a time, and counts lines as they go by.
struct Values {
    text: Text,
    line: u64,
    last: u8,
    in_array: bool,
}

impl Values {
    fn next_value(&mut self) -> Result<Option<(u64, Box<RawValue>)>, FileError> {
        let mut in_remark = false;
        loop {
            match self.text.fill_buf()?.first() {
                None if self.in_array => {
                    return Err(FileError::Broken {
                        line: self.line,
                        reason: "the array is cut short".into(),
                    });
                }
                None => return Ok(None),
                Some(b'\r' | b'\n') => in_remark = false,
                Some(_) if in_remark => {}
                Some(&mark @ (b'/' | b'`')) => {
                    self.read_exact(&mut [0])?;
                    in_remark = self.text.fill_buf()?.first() == Some(&mark);
                    if !in_remark {
                        let reason = format!("is not valid JSON (a stray {})", char::from(mark));
                        return Err(FileError::Broken { line: self.line, reason });
                    }
                }
                Some(b'[') if !self.in_array => self.in_array = true,
                Some(b']') if self.in_array => self.in_array = false,
                Some(b',' | b' ' | b'\t') => {}
                Some(_) => break,
            }
            self.read_exact(&mut [0])?;
        }
        let (line, mut text) = (self.line, self.take(ROW_BYTES_MAX as u64));
        let value = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut text));
        value.map(|value| Some((line, value))).map_err(|error| match error {
            _ if error.is_io() => FileError::Io(error.into()),
            _ if text.limit() == 0 => {
                FileError::Broken { line, reason: format!("a result {}", lines::too_long()) }
            }
            _ => {
                let reason = format!("is not valid JSON ({})", cause(&error));
                FileError::Broken { line: line + error.line().saturating_sub(1) as u64, reason }
            }
        })
    }
}

impl Read for Values {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        for &byte in &buffer[..count] {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && self.last != b'\r');
            self.last = byte;
        }
        Ok(count)
    }
}

/// An object's members in order, repeats included, which a map would hide.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
