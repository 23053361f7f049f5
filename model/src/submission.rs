//! A result as its sender gave it, and the checks that every source of results shares.

use std::collections::BTreeMap;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    GameDefinition, HashKey, LinkHash, Millis, Player, ResultId, UnknownStats, did_you_mean, limits, quoted,
};

pub type Stats = BTreeMap<CompactString, i64>;
pub type Links = BTreeMap<CompactString, LinkHash>;
pub type Tags = BTreeMap<CompactString, CompactString>;

/// Parsed, with no defaults filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Result", description = "One player's result.", deny_unknown_fields)]
pub struct Submission {
    /// Unique in the game for ever. Derive it from the match and the player, so that a retry repeats it.
    #[schemars(with = "Opaque")]
    pub id: ResultId,
    #[schemars(with = "Opaque")]
    pub player: Player,
    /// When it was played. The default is when it is received.
    pub at: Option<Millis>,
    #[schemars(with = "BTreeMap<String, Integer>", extend("minProperties" = 1, "maxProperties" = limits::STATS, "propertyNames" = { "minLength": 1 }))]
    pub stats: Stats,
    #[schemars(with = "Option<Opaque>")]
    #[serde(rename = "match")]
    pub game_match: Option<CompactString>,
    #[schemars(with = "Option<Integer>")]
    pub duration_ms: Option<i64>,
    /// Stored only as a keyed hash.
    #[schemars(with = "Option<Opaque>")]
    pub device: Option<CompactString>,
    pub account_created_at: Option<Millis>,
    #[schemars(with = "Option<Opaque>")]
    pub team: Option<CompactString>,
    pub outcome: Option<Outcome>,
    #[schemars(with = "Option<BTreeMap<String, Opaque>>", extend("maxProperties" = limits::TAGS))]
    pub tags: Tags,
    /// What else ties accounts together, by kind, such as `ip` or `payment`. Stored only as keyed hashes.
    #[schemars(with = "Option<BTreeMap<String, Opaque>>", extend("maxProperties" = limits::LINKS))]
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub links: Tags,
    /// Orders results on `latest` boards where clocks disagree.
    #[schemars(with = "Option<Integer>")]
    pub version: Option<i64>,
    /// The id of this player's result that this one corrects.
    #[schemars(with = "Option<Opaque>")]
    pub replaces: Option<ResultId>,
}

/// Case-sensitive text without control characters. An integer is taken as its digits.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Opaque {
    Text(#[schemars(length(max = limits::TEXT_BYTES))] String),
    Digits(i64),
}

/// A 64-bit integer, which may be sent as a string.
#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[allow(dead_code, reason = "it only describes what `Draft` takes")]
enum Integer {
    Number(i64),
    Text(String),
}

impl Submission {
    /// The device, unless it is one of the placeholders that platforms give when tracking is off.
    pub fn linking_device(&self) -> Option<&str> {
        self.device.as_deref().filter(|device| !device.chars().all(|c| "0-:{} ".contains(c)))
    }

    /// Without those that are blank, or a placeholder such as `0.0.0.0`.
    pub(crate) fn link_hashes(&self, key: &HashKey) -> Links {
        let real = self.links.iter().filter(|(_, value)| !value.chars().all(|c| "0-:{}. ".contains(c)));
        real.map(|(kind, value)| (kind.clone(), key.link(kind, value))).collect()
    }
}

impl GameDefinition {
    pub fn unlisted<'a>(&self, stats: &'a Stats) -> impl Iterator<Item = &'a str> {
        stats.keys().map(CompactString::as_str).filter(|&stat| !self.stats.contains(stat))
    }

    /// Refuses what is wrong with a result that is new, and not a retry.
    pub fn admit(&self, sent: &Submission, now: Millis, is_backfill: bool) -> Result<(), InvalidField> {
        let in_paths = [
            ("id", sent.id.as_str()),
            ("player", sent.player.as_str()),
            ("match", sent.game_match.as_deref().unwrap_or_default()),
        ];
        if let Some((field, _)) = in_paths.into_iter().find(|(_, text)| [".", ".."].contains(text)) {
            return Err(InvalidField::new(field, "must not be . or .., which no URL's path can hold"));
        }
        for stat in self.unlisted(&sent.stats) {
            let reason = match (self.unknown_stats, Self::check_name(stat)) {
                (UnknownStats::Keep, Ok(())) => continue,
                (UnknownStats::Keep, Err(error)) => error.message,
                (UnknownStats::Refuse, _) => {
                    format!("is not a stat of this game{}", did_you_mean(stat, &self.stats))
                }
            };
            return Err(InvalidField::new(format!("stats.{stat}"), reason));
        }
        match sent.at {
            Some(at) if at > now + self.max_ahead => Err(InvalidField::new(
                "at",
                format!("{at} is more than max_ahead ({}) in the future", self.max_ahead),
            )),
            Some(at) if at < Millis::PLAUSIBLE && !is_backfill => Err(InvalidField::new(
                "at",
                format!(
                    "{at} is before 1971, as an unset time is, or seconds that were taken for milliseconds"
                ),
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Win,
    Loss,
    Draw,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Win => "win",
            Self::Loss => "loss",
            Self::Draw => "draw",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct InvalidField {
    pub field: String,
    pub reason: String,
}

impl InvalidField {
    pub fn new(field: impl AsRef<str>, reason: impl Into<String>) -> Self {
        let field =
            field.as_ref().chars().take(2 * limits::NAME_BYTES).flat_map(char::escape_debug).collect();
        Self { field, reason: reason.into() }
    }
}

/// The fields of a result that hold one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Id,
    Player,
    At,
    Match,
    DurationMs,
    Device,
    AccountCreatedAt,
    Team,
    Outcome,
    Version,
    Replaces,
}

impl Field {
    pub const ALL: [Self; 11] = [
        Self::Id,
        Self::Player,
        Self::At,
        Self::Match,
        Self::DurationMs,
        Self::Device,
        Self::AccountCreatedAt,
        Self::Team,
        Self::Outcome,
        Self::Version,
        Self::Replaces,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Player => "player",
            Self::At => "at",
            Self::Match => "match",
            Self::DurationMs => "duration_ms",
            Self::Device => "device",
            Self::AccountCreatedAt => "account_created_at",
            Self::Team => "team",
            Self::Outcome => "outcome",
            Self::Version => "version",
            Self::Replaces => "replaces",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|field| field.name() == name)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::At | Self::AccountCreatedAt)
    }
}

/// A submission being put together from text, one checked field at a time.
#[derive(Default)]
pub struct Draft(Submission);

impl Draft {
    pub fn set(&mut self, field: Field, text: &str) -> Result<(), InvalidField> {
        self.try_set(field, text).map_err(|reason| InvalidField::new(field.name(), reason))
    }

    fn try_set(&mut self, field: Field, text: &str) -> Result<(), String> {
        let result = &mut self.0;
        match field {
            Field::Id => result.id = opaque(text)?.into(),
            Field::Player => result.player = opaque(text)?.into(),
            Field::At => result.at = Some(text.parse()?),
            Field::Match => result.game_match = Some(opaque(text)?.into()),
            Field::Device => result.device = Some(opaque(text)?.into()),
            Field::AccountCreatedAt => result.account_created_at = Some(text.parse()?),
            Field::Team => result.team = Some(opaque(text)?.into()),
            Field::Replaces => result.replaces = Some(opaque(text)?.into()),
            Field::Version => result.version = Some(parse_integer(text)?),
            Field::DurationMs => match parse_integer(text)? {
                ..0 => return Err("must not be negative".into()),
                duration => result.duration_ms = Some(duration),
            },
            Field::Outcome => {
                result.outcome = Some(match text {
                    "win" => Outcome::Win,
                    "loss" => Outcome::Loss,
                    "draw" => Outcome::Draw,
                    _ => return Err(format!("{} is not win, loss or draw", quoted(text))),
                });
            }
        }
        Ok(())
    }

    pub fn set_stat(&mut self, name: &str, text: &str) -> Result<(), InvalidField> {
        insert(&mut self.0.stats, "stats", limits::STATS, name, parse_integer(text))
    }

    pub fn set_tag(&mut self, name: &str, text: &str) -> Result<(), InvalidField> {
        insert(&mut self.0.tags, "tags", limits::TAGS, name, opaque(text).map(Into::into))
    }

    pub fn set_link(&mut self, kind: &str, text: &str) -> Result<(), InvalidField> {
        insert(&mut self.0.links, "links", limits::LINKS, &kind.to_lowercase(), opaque(text).map(Into::into))
    }

    pub fn finish(self) -> Result<Submission, InvalidField> {
        let result = self.0;
        for (field, text) in [("id", result.id.as_str()), ("player", result.player.as_str())] {
            if text.is_empty() {
                return Err(InvalidField::new(field, "is required and must not be empty"));
            }
        }
        if result.stats.is_empty() {
            return Err(InvalidField::new("stats", "is required and must hold at least one stat"));
        }
        Ok(result)
    }

    pub(crate) fn unknown_field(name: &str) -> InvalidField {
        let valid = Field::ALL.into_iter().map(Field::name).chain(["stats", "tags", "links"]);
        InvalidField::new(name, format!("is not a field of a result{}", did_you_mean(name, valid)))
    }
}

fn insert<V>(
    map: &mut BTreeMap<CompactString, V>,
    group: &str,
    limit: usize,
    name: &str,
    value: Result<V, String>,
) -> Result<(), InvalidField> {
    if map.len() == limit {
        return Err(InvalidField::new(group, format!("holds more than the limit of {limit}")));
    }
    if name.is_empty() {
        return Err(InvalidField::new(group, "has an empty name"));
    }
    let invalid = |reason: String| InvalidField::new(format!("{group}.{name}"), reason);
    let name = opaque(name).map_err(|reason| invalid(format!("the name {reason}")))?;
    match map.insert(name.into(), value.map_err(invalid)?) {
        Some(_) => Err(invalid("is given twice".into())),
        None => Ok(()),
    }
}

fn opaque(text: &str) -> Result<&str, String> {
    if text.len() > limits::TEXT_BYTES {
        Err(format!("is {} bytes long, over the limit of {}", text.len(), limits::TEXT_BYTES))
    } else if text.contains(char::is_control) {
        Err("must not hold control characters".into())
    } else {
        Ok(text)
    }
}

impl Player {
    /// Checks a name that a caller asks about, by the rules for one in a result.
    pub fn parse(text: &str) -> Result<Self, InvalidField> {
        opaque(text).map(Self::from).map_err(|reason| InvalidField::new("player", reason))
    }
}

/// A 64-bit integer, never by way of a double. `120.0` is 120, but `1.000` could be a thousand.
pub(crate) fn parse_integer(text: &str) -> Result<i64, String> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};

    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    match whole.parse::<i64>() {
        Ok(value) if fraction.bytes().all(|digit| digit == b'0') => {
            if fraction.len() == 3 && (1..1000).contains(&value.unsigned_abs()) {
                return Err(format!(
                    "{} could be {value} or {value}000; write it without the point",
                    quoted(text)
                ));
            }
            Ok(value)
        }
        Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => {
            Err(format!("{} does not fit in a 64-bit signed integer", quoted(text)))
        }
        _ => Err(format!("{} is not a whole number in plain digits", quoted(text))),
    }
}
