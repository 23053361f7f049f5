//! From a CSV's header to the fields of a result, and from each row to a submission.

use std::collections::{BTreeMap, BTreeSet};

use csv::{ByteRecord, StringRecord};
use foldhash::HashMap;
use scoregate_model::{Draft, Field, InvalidField, Submission, did_you_mean, quoted};

use super::rows::{FileError, Reading};
use super::{numbers, times};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Field(&'static str),
    Stat(String),
    Tag(String),
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Field(name) => f.write_str(name),
            Self::Stat(name) => write!(f, "stats.{name}"),
            Self::Tag(name) => write!(f, "tags.{name}"),
        }
    }
}

enum Source {
    Column(usize),
    Constant(String),
}

/// Headers match in any case, and with spaces or dashes for underscores.
pub(super) fn plain(header: &str) -> String {
    header.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

fn target(header: &str, stats: &BTreeSet<String>) -> Option<Target> {
    let (header, name) = (header.trim(), plain(header));
    let stat = |wanted: &str| {
        stats
            .get(header)
            .or_else(|| stats.iter().find(|stat| plain(stat) == wanted))
            .cloned()
            .map(Target::Stat)
    };
    match name.split_once('.') {
        Some(("tags", _)) => Some(Target::Tag(header.split_once('.')?.1.into())),
        Some(("stats", name)) => stat(name),
        _ => Field::named(&name).map(|field| Target::Field(field.name())).or_else(|| stat(&name)),
    }
}

pub(super) struct Columns {
    header: StringRecord,
    sources: BTreeMap<Target, Source>,
    /// The columns that no field reads, by name.
    ignored: Vec<(String, usize)>,
    /// How often each row has been seen, where ids come from content.
    seen: HashMap<[u8; 16], u32>,
}

impl Columns {
    pub(super) fn new(
        header: StringRecord,
        stats: &BTreeSet<String>,
        reading: &Reading,
    ) -> Result<Self, FileError> {
        let named_target = |flag: &str, name: &str| {
            let valid =
                Field::ALL.into_iter().map(|field| field.name()).chain(stats.iter().map(String::as_str));
            target(name, stats).ok_or_else(|| {
                FileError::Mapping(format!(
                    "{flag} {} is not a field, a stat or tags.NAME{}",
                    quoted(name),
                    did_you_mean(name, valid)
                ))
            })
        };
        let only_column = |name: &str| {
            let mut places = (0..header.len()).filter(|&place| plain(&header[place]) == plain(name));
            match (places.next(), places.next()) {
                (Some(place), None) => Ok(place),
                (None, _) => Err(FileError::Mapping(format!(
                    "there is no column {}{}",
                    quoted(name),
                    did_you_mean(name, &header)
                ))),
                _ => Err(FileError::RepeatedColumn(quoted(name))),
            }
        };
        let mut sources = BTreeMap::new();
        for (name, column) in &reading.columns {
            sources.insert(named_target("--column", name)?, Source::Column(only_column(column)?));
        }
        for (name, value) in &reading.constants {
            sources.insert(named_target("--set", name)?, Source::Constant(value.clone()));
        }
        if let Some(name) = reading.scales.keys().find(|name| !stats.contains(*name)) {
            return Err(FileError::Mapping(format!(
                "--scale {} is not a stat{}",
                quoted(name),
                did_you_mean(name, stats)
            )));
        }
        let given: BTreeSet<_> = sources.keys().cloned().collect();
        let mut ignored = Vec::new();
        for (place, name) in header.iter().enumerate() {
            if reading.columns.iter().any(|(_, column)| plain(column) == plain(name)) {
                continue;
            }
            match target(name, stats).filter(|target| !given.contains(target)) {
                Some(target) => {
                    if sources.insert(target, Source::Column(place)).is_some() {
                        return Err(FileError::RepeatedColumn(quoted(name)));
                    }
                }
                None if name.is_empty() => {}
                None => ignored.push((plain(name), place)),
            }
        }
        if !sources.keys().any(|target| matches!(target, Target::Stat(_))) {
            return Err(FileError::NoStat(stats.iter().cloned().collect::<Vec<_>>().join(", ")));
        }
        ignored.sort();
        Ok(Self { header, sources, ignored, seen: HashMap::default() })
    }

    fn has(&self, field: Field) -> bool {
        self.sources.contains_key(&Target::Field(field.name()))
    }

    pub(super) fn notices(&self) -> Vec<String> {
        let ignored: Vec<_> = self.ignored.iter().map(|(_, place)| quoted(&self.header[*place])).collect();
        let notices = [
            (!ignored.is_empty()).then(|| format!("ignoring the column(s) {}", ignored.join(", "))),
            (!self.has(Field::At))
                .then(|| "there is no `at` column, so every result gets the present time".into()),
        ];
        notices.into_iter().flatten().collect()
    }

    /// An empty row, or the header again, as where two files were joined.
    pub(super) fn is_filler(&self, row: &ByteRecord) -> bool {
        row.iter().all(|cell| cell.trim_ascii().is_empty())
            || row.iter().map(<[u8]>::trim_ascii).eq(self.header.iter().map(str::as_bytes))
    }

    pub(super) fn submission(
        &mut self,
        row: &ByteRecord,
        reading: &Reading,
    ) -> Result<Submission, InvalidField> {
        let named =
            (0..self.header.len()).rfind(|&place| !self.header[place].is_empty()).map_or(0, |last| last + 1);
        if row.len() < named || row.iter().skip(named).any(|cell| !cell.trim_ascii().is_empty()) {
            let reason = format!(
                "has {} cells, where the header has {named}; is a separator or a quote out of place?",
                row.len()
            );
            return Err(InvalidField::new("row", reason));
        }
        let mut draft = Draft::default();
        for (target, source) in &self.sources {
            let invalid = |reason: String| InvalidField::new(target.to_string(), reason);
            let text = match source {
                Source::Constant(text) => text,
                Source::Column(place) => {
                    str::from_utf8(&row[*place]).map_err(|_| invalid(super::rows::NOT_UTF_8.into()))?.trim()
                }
            };
            match target {
                _ if text.is_empty() => {}
                Target::Tag(name) => draft.set_tag(name, text)?,
                Target::Stat(name) => {
                    let value = numbers::read(text, reading.decimal, reading.scales.get(name).copied());
                    draft.set_stat(name, &value.map_err(invalid)?.to_string())?;
                }
                Target::Field(name) => {
                    let field = Field::named(name).expect("a target is made from a field");
                    let normal = match field {
                        Field::At | Field::AccountCreatedAt => {
                            times::read(text, reading.zone.as_ref(), reading.dates).map(|at| at.to_string())
                        }
                        Field::DurationMs | Field::Version => {
                            numbers::read(text, reading.decimal, None).map(|value| value.to_string())
                        }
                        Field::Outcome => Ok(text.to_lowercase()),
                        _ => Ok(text.into()),
                    };
                    draft.set(field, &normal.map_err(invalid)?)?;
                }
            }
        }
        if self.has(Field::Id) {
            return draft.finish();
        }
        draft.set(Field::Id, "pending")?;
        let result = draft.finish()?;
        Ok(Submission { id: self.content_id(&result, row).as_str().into(), ..result })
    }

    /// Taken from the parsed values, so that saving the file another way changes no id. Ids are
    /// stored, so this derivation must never change.
    fn content_id(&mut self, result: &Submission, row: &ByteRecord) -> String {
        let ignored = self
            .ignored
            .iter()
            .map(|(name, place)| (name, String::from_utf8_lossy(row[*place].trim_ascii())));
        let Submission {
            player,
            at,
            stats,
            game_match,
            duration_ms,
            device,
            account_created_at,
            team,
            outcome,
            tags,
            version,
            ..
        } = result;
        let content = (
            (
                player,
                at,
                stats,
                game_match,
                duration_ms,
                device,
                account_created_at,
                team,
                outcome,
                tags,
                version,
            ),
            ignored.filter(|(_, cell)| !cell.is_empty()).collect::<Vec<_>>(),
        );
        let hash = blake3::hash(
            &rmp_serde::to_vec(&(content, &result.replaces)).expect("a result always serializes"),
        );
        let before = self.seen.entry(std::array::from_fn(|index| hash.as_bytes()[index])).or_default();
        *before += 1;
        format!("row:{}:{}", &hash.to_hex()[..32], *before - 1)
    }
}
