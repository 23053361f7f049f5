//! Tells what a file holds, and reads it one result at a time.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use scoregate_model::{InvalidField, Submission, counted, quoted};

use super::columns::{Columns, plain};
use super::error::{FileError, RowFault};
use super::header::Header;
use super::ids::ContentIds;
use super::input::{Input, Text};
use super::json::{Layout, Objects};
use super::record::{Numbered, Record};
use super::sheet::Sheet;
use super::times::Zone;
use super::values::{Escapes, Values, may_be_escaped};
use super::{Destination, ReadingArgs};

const HEAD_BYTES: u64 = 1 << 20;
const TOTAL_NAMES: [&str; 4] = ["total", "totals", "grand_total", "sum"];

pub(super) struct Contents {
    input: Input,
    game: Destination,
    format: Format,
    zone: Zone,
    pub(super) columns: Columns,
    pub(super) flags: ReadingArgs,
}

fn is_nested_stat(key: &str) -> bool {
    key.starts_with("stats.")
}

enum Format {
    Csv(Arc<Header>),
    Json(Layout),
}

impl Contents {
    pub(super) fn open(input: Input, flags: ReadingArgs, game: &Destination) -> Result<Self, FileError> {
        let mut head = Vec::new();
        input.text()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let (columns, format) = match Layout::of(&head) {
            _ if head.trim_ascii().is_empty() => return Err(FileError::Empty),
            Some(_) if flags.no_header => {
                return Err(FileError::IdleFlag { flag: "--no-header".into(), because: "the file is JSON" });
            }
            Some(layout) => {
                let keys = Objects::new(input.text()?, layout).into_header()?;
                (
                    Columns::new(&keys, keys.iter().any(|key| is_nested_stat(key)), &flags, game)?,
                    Format::Json(layout),
                )
            }
            None => {
                let header = Header::find(&head, &flags, &game.stats)?;
                (Columns::new(&header.names, false, &flags, game)?, Format::Csv(header.into()))
            }
        };
        let contents = Self {
            input,
            game: game.clone(),
            format,
            zone: Zone::of(flags.zone.clone(), &game.zones),
            columns,
            flags,
        };
        contents.values().constants().map_err(|fault| FileError::BadConstant(fault.into_field()))?;
        Ok(contents)
    }

    /// What the user may not expect about how their file is read.
    pub(super) fn notices(&self) -> Vec<String> {
        let above = match &self.format {
            Format::Csv(header) if header.rows_above > 0 => {
                Some(format!("ignoring {} above the header", counted(header.rows_above as u64, "row")))
            }
            _ => None,
        };
        above.into_iter().chain(self.columns.notices()).collect()
    }

    fn values(&self) -> Values<'_> {
        Values { columns: &self.columns, flags: &self.flags, zone: &self.zone }
    }

    /// Whether each row can be sent as it comes: it ends with its line, and is the same result if it comes again.
    pub(super) fn can_stream(&self) -> bool {
        self.columns.has_ids && !matches!(self.format, Format::Json(Layout::Free))
    }

    pub(super) fn rows(self: Arc<Self>) -> Result<Rows, FileError> {
        Ok(self.clone().rows_of(self.input.text()?))
    }

    /// Of a text that begins as its own does.
    pub(super) fn rows_of(self: Arc<Self>, text: Text) -> Rows {
        let records = match &self.format {
            Format::Csv(header) => {
                Records::Csv(Box::new(Sheet::new(text, header.separator, header.names.len())), header.clone())
            }
            Format::Json(layout) => Records::Json(
                Objects::new(text, *layout)
                    .knowing(self.columns.all.iter().map(|column| column.name.clone())),
            ),
        };
        let ids = (!self.columns.has_ids).then(|| ContentIds::new(&self.columns, self.flags.source.clone()));
        Rows { contents: self, later_columns: None, records, ids, sums: BTreeMap::new() }
    }
}

enum Records {
    Csv(Box<Sheet>, Arc<Header>),
    Json(Objects),
}

impl Records {
    fn read(&mut self) -> Result<Option<Numbered>, FileError> {
        let (sheet, header) = match self {
            Self::Json(objects) => return objects.read(),
            Self::Csv(sheet, header) => (sheet, header),
        };
        while let Some((line, row)) = sheet.read()? {
            if Some(line) > header.line && !row.as_ref().is_ok_and(|row| header.is_filler(row)) {
                return Ok(Some((line, row.and_then(|row| header.fit(row)))));
            }
        }
        Ok(None)
    }
}

pub(super) struct Rows {
    contents: Arc<Contents>,
    /// Once a stream has brought keys that its start lacked.
    later_columns: Option<Columns>,
    records: Records,
    ids: Option<ContentIds>,
    /// Of each stat so far, where a row of totals would pass for a result.
    sums: BTreeMap<String, i128>,
}

impl Rows {
    fn result(&mut self, record: &Record) -> Result<Submission, RowFault> {
        self.learn_keys()?;
        let values = Values {
            columns: self.later_columns.as_ref().unwrap_or(&self.contents.columns),
            ..self.contents.values()
        };
        let mut result =
            values.result(record, Escapes::Undone).map_err(|fault| match (fault, record.runs_to) {
                (RowFault::Invalid(InvalidField { field, reason }), Some(last)) => InvalidField {
                    field,
                    reason: format!("{reason} (a quote makes this row run to line {last})"),
                }
                .into(),
                (fault, _) => fault,
            })?;
        if let Some(ids) = &mut self.ids {
            // A row's id follows its text as it is written.
            let written = record.cells().any(may_be_escaped).then(|| values.result(record, Escapes::Kept));
            result.id = ids.next(written.and_then(Result::ok).as_ref().unwrap_or(&result), record);
        }
        if self.contents.columns.rows_are_anonymous() {
            self.refuse_totals(&result)?;
        }
        Ok(result)
    }

    fn learn_keys(&mut self) -> Result<(), InvalidField> {
        let Contents { columns, flags, game, .. } = &*self.contents;
        let known = self.later_columns.as_ref().unwrap_or(columns).all.len();
        if let Records::Json(objects) = &mut self.records
            && let Some(keys) = objects.keys_past(known)
        {
            let are_nested = columns.all.iter().any(|column| is_nested_stat(&column.name));
            let columns =
                Columns::new(&keys, are_nested, flags, game).inspect_err(|_| objects.forget_keys_past(known));
            self.later_columns = Some(columns.map_err(|error| InvalidField::new("row", error.to_string()))?);
        }
        Ok(())
    }

    fn refuse_totals(&mut self, result: &Submission) -> Result<(), InvalidField> {
        let is_sum =
            result.stats.iter().any(|(stat, &value)| self.sums.get(stat.as_str()) == Some(&value.into()));
        if is_sum && TOTAL_NAMES.contains(&plain(result.player.as_str().trim_end_matches(':')).as_str()) {
            let name = quoted(result.player.as_str());
            let reason = format!(
                "{name} has the sum of the rows above; remove this row or, if it is a player's, move it to the top"
            );
            return Err(InvalidField::new("player", reason));
        }
        for (stat, &value) in &result.stats {
            *self.sums.entry(stat.to_string()).or_default() += i128::from(value);
        }
        Ok(())
    }
}

impl Iterator for Rows {
    type Item = Result<(u64, Result<Submission, RowFault>), FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.records.read().transpose()?.map(|(line, record)| match record {
            Ok(record) => (line, self.result(&record)),
            Err(reason) => (line, Err(InvalidField::new("row", reason).into())),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::super::numbers::Decimal;
    use super::super::times::DateForm;
    use super::*;

    #[test]
    fn a_row_of_a_file_is_refused_or_means_the_same_over_http() {
        let samples = [
            "player,points,at\na,12.0,2026-12-01 18:04:05\n",
            "player,points,at\na,\"1,200.5\",03/04/2026 6:04 PM\n",
            "Title\r\nPlayer;Points;At;tags.x\r\n\"a\";1,5e2;1796148245.120;y\r\n",
            "player\tpoints\tat\tduration_ms\na\t-1\t1796148245120000\t7\n",
            "player,points,at,note\n' a ',1:02:03.5,46115.5,\"x\ny\"\nb,4min:56sec,20260403,\n",
            r#"{"id":1,"player":"a","stats":{"points":"1.5"},"at":"2026-12-01","tags":{"x":2}}"#,
            "[\n{\"player\":\"a\",\"points\":1e2,\"at\":1796148245},\n{\"more\":[]}]",
        ];
        let game = Destination { stats: ["points".to_owned()].into(), zones: [].into() };
        let told = |dates| ReadingArgs {
            scale: vec![("points".into(), 1_000.try_into().unwrap())],
            zone: jiff::tz::TimeZone::get("Pacific/Apia").ok(),
            dates: Some(dates),
            decimal: Some(Decimal::Comma),
            ..ReadingArgs::default()
        };
        scoregate_testbed::fuzz(&samples, |bytes| {
            for flags in [ReadingArgs::default(), told(DateForm::Dmy), told(DateForm::Serial)] {
                let input = Input::piped(std::io::Cursor::new(bytes.to_vec())).unwrap();
                let Ok(contents) = Contents::open(input, flags, &game) else { continue };
                let rows = Arc::new(contents).rows().unwrap();
                for result in rows.map_while(Result::ok).filter_map(|(_, result)| result.ok()) {
                    assert_eq!(
                        Submission::from_json(&serde_json::value::to_raw_value(&result).unwrap()),
                        Ok(result)
                    );
                }
            }
        });
    }
}
