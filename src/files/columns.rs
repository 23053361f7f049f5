//! Which column or flag gives each field of a result.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_model::{Field, did_you_mean, quoted};

use super::error::FileError;
use super::{Destination, ReadingArgs};

const NAMES_SHOWN: usize = 20;
/// What files call the time of play.
const TIME_NAMES: [&str; 8] =
    ["date", "time", "datetime", "date_time", "timestamp", "played_at", "created_at", "achieved_at"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Field(Field),
    Stat(String),
    Tag(String),
    Link(String),
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Field(field) => f.write_str(field.name()),
            Self::Stat(name) => write!(f, "stats.{name}"),
            Self::Tag(name) => write!(f, "tags.{name}"),
            Self::Link(kind) => write!(f, "links.{kind}"),
        }
    }
}

impl Target {
    fn named(header: &str, stats: &BTreeSet<String>) -> Option<Self> {
        let header = unquoted(header);
        let stat = |name: &str| {
            let found = stats.get(name).or_else(|| stats.iter().find(|stat| plain(stat) == plain(name)));
            found.cloned().map(Self::Stat)
        };
        match header.split_once('.') {
            Some((group, name)) if plain(group) == "tags" => Some(Self::Tag(name.into())),
            Some((group, kind)) if plain(group) == "links" => Some(Self::Link(kind.into())),
            Some((group, name)) if plain(group) == "stats" => stat(name),
            _ => Field::named(&plain(header)).map(Self::Field).or_else(|| stat(header)),
        }
    }
}

/// Headers match in any case, and with spaces or dashes for underscores.
pub(super) fn plain(header: &str) -> String {
    unquoted(header).to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

fn unquoted(header: &str) -> &str {
    header.trim().trim_matches('"')
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) targets: Vec<Target>,
}

impl Column {
    pub(super) fn is_ignored(&self) -> bool {
        self.targets.is_empty() && !self.name.is_empty()
    }
}

pub(super) struct Columns {
    pub(super) all: Vec<Column>,
    pub(super) constants: Vec<(Target, String)>,
    pub(super) scales: BTreeMap<String, i64>,
    pub(super) has_ids: bool,
    pub(super) has_times: bool,
}

impl Columns {
    /// With `stats_are_nested`, only `stats.NAME` is a stat, as a log's own `level` is not.
    pub(super) fn new(
        header: &[String],
        stats_are_nested: bool,
        flags: &ReadingArgs,
        game: &Destination,
    ) -> Result<Self, FileError> {
        let all = header.iter().map(|name| Column { name: name.clone(), targets: Vec::new() }).collect();
        let scales = flags.scales(&game.stats)?;
        let mut columns = Self { all, constants: Vec::new(), scales, has_ids: false, has_times: false };
        let given = columns.follow_flags(flags, &game.stats)?;
        let mut found = BTreeSet::new();
        for column in columns.all.iter_mut().filter(|column| column.targets.is_empty()) {
            let target = Target::named(&column.name, &game.stats).filter(|target| {
                let is_bare_stat = matches!(target, Target::Stat(_)) && !column.name.contains('.');
                !(given.contains(target) || stats_are_nested && is_bare_stat)
            });
            if target.as_ref().is_some_and(|target| !found.insert(target.to_string())) {
                return Err(FileError::RepeatedColumn(quoted(&column.name)));
            }
            column.targets.extend(target);
        }
        let at = Target::Field(Field::At);
        columns.has_ids = columns.gives(|target| *target == Target::Field(Field::Id));
        columns.has_times = columns.all.iter().any(|column| column.targets.contains(&at));
        columns.check_enough(game, given.contains(&at))?;
        columns.check_flags_apply(flags)?;
        Ok(columns)
    }

    /// Returns what the flags give.
    fn follow_flags(
        &mut self,
        flags: &ReadingArgs,
        stats: &BTreeSet<String>,
    ) -> Result<Vec<Target>, FileError> {
        let mut given = Vec::new();
        let mut give = |flag, name: &str| {
            let target = Target::named(name, stats).ok_or_else(|| {
                let valid =
                    Field::ALL.into_iter().map(|field| field.name()).chain(stats.iter().map(String::as_str));
                let (wanted, hint) = ("a field, a stat, tags.NAME or links.KIND", did_you_mean(name, valid));
                FileError::UnknownName { flag, name: quoted(name), wanted, hint }
            })?;
            if given.contains(&target) {
                return Err(FileError::GivenTwice { flag, name: quoted(name) });
            }
            given.push(target.clone());
            Ok(target)
        };
        for (name, column) in &flags.column {
            let (target, place) = (give("--column", name)?, self.place_of(column, flags)?);
            self.all[place].targets.push(target);
        }
        for (name, value) in &flags.set {
            match give("--set", name)? {
                // A result with no time takes the present one, and is the same result on a second run.
                Target::Field(Field::At) if value == "now" => {}
                target => self.constants.push((target, value.clone())),
            }
        }
        Ok(given)
    }

    fn place_of(&self, name: &str, flags: &ReadingArgs) -> Result<usize, FileError> {
        let mut places = (0..self.all.len()).filter(|&place| plain(&self.all[place].name) == plain(name));
        let hint = match (places.next(), places.next()) {
            (Some(place), None) => return Ok(place),
            (Some(_), Some(_)) => return Err(FileError::RepeatedColumn(quoted(name))),
            _ if flags.no_header => format!("; with --no-header they are numbered 1 to {}", self.all.len()),
            _ if name.parse::<u64>().is_ok() => "; columns go by number only with --no-header".into(),
            _ => did_you_mean(name, self.all.iter().map(|column| &column.name)),
        };
        Err(FileError::NoColumn { name: quoted(name), hint })
    }

    fn gives(&self, is_wanted: impl FnMut(&Target) -> bool) -> bool {
        let constants = self.constants.iter().map(|(target, _)| target);
        self.all.iter().flat_map(|column| &column.targets).chain(constants).any(is_wanted)
    }

    fn ignored(&self) -> impl Iterator<Item = &String> {
        self.all.iter().filter(|column| column.is_ignored()).map(|column| &column.name)
    }

    fn check_enough(&self, game: &Destination, time_is_given: bool) -> Result<(), FileError> {
        if !self.gives(|target| *target == Target::Field(Field::Player)) {
            return Err(FileError::NoPlayer);
        } else if !self.gives(|target| matches!(target, Target::Stat(_))) {
            return Err(FileError::NoStat(Vec::from_iter(game.stats.clone()).join(", ")));
        }
        let lacks_periods = !game.zones.is_empty() && !self.has_times && !time_is_given;
        match self.ignored().find(|name| lacks_periods && TIME_NAMES.contains(&plain(name).as_str())) {
            Some(name) => Err(FileError::UnusedTime(quoted(name))),
            None => Ok(()),
        }
    }

    fn check_flags_apply(&self, flags: &ReadingArgs) -> Result<(), FileError> {
        if let Some(stat) =
            self.scales.keys().find(|stat| !self.gives(|target| *target == Target::Stat(stat.to_string())))
        {
            return Err(FileError::IdleFlag {
                flag: format!("--scale {stat}"),
                because: "no column is that stat",
            });
        }
        let is_timeless = !self.gives(|target| matches!(target, Target::Field(field) if field.is_time()));
        let timeless = "no column is a time; name one with --column at=COLUMN";
        let idle = [
            ("--zone", flags.zone.is_some() && is_timeless, timeless),
            ("--dates", flags.dates.is_some() && is_timeless, timeless),
            ("--source", flags.source.is_some() && self.has_ids, "the rows have ids of their own"),
            (
                "--again",
                flags.again && !self.rows_are_anonymous(),
                "ids or times tell these rows from others",
            ),
        ];
        match idle.into_iter().find(|(_, is_idle, _)| *is_idle) {
            Some((flag, _, because)) => Err(FileError::IdleFlag { flag: flag.into(), because }),
            None => Ok(()),
        }
    }

    /// Whether another file could well hold the same row for another result.
    pub(super) fn rows_are_anonymous(&self) -> bool {
        !self.has_ids && !self.has_times
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = String> {
        let mut ignored: Vec<_> = self.ignored().map(|name| quoted(name)).collect();
        if ignored.len() > NAMES_SHOWN {
            let more = ignored.split_off(NAMES_SHOWN).len();
            ignored.push(format!("and {more} more"));
        }
        let notices = [
            (!ignored.is_empty()).then(|| format!("ignoring the column(s) {}", ignored.join(", "))),
            (!self.gives(|target| *target == Target::Field(Field::At)))
                .then(|| "there is no `at` column, so every result gets the present time".into()),
        ];
        notices.into_iter().flatten()
    }
}
