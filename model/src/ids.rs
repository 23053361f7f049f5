//! Identifiers and positions.

use std::borrow::Borrow;
use std::fmt;

use compact_str::{CompactString, ToCompactString};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Millis;

macro_rules! numbers {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

macro_rules! texts {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

numbers! {
    /// The number of an entry in its game's log, dense from 1.
    Seq,
    /// Stands for a player wherever their name must not outlive an erasure.
    PlayerNumber,
    /// Of one ranking's rows. Never reused, so a board that is dropped and added again starts afresh.
    BoardId,
    /// Shared by a board's rankings, as its periods, settlements, openings and reports are. It has the number of the first.
    FamilyId,
    /// Never reused, and new whenever the layout's settings change.
    LayoutId,
    CaseId,
    ReportId,
    DeviceHash,
    /// Of a link's kind and value. Unlike a device's, an erasure wipes it.
LinkHash,
MatchHash,
/// Shared by the cases that were found together.
RingId,
/// What an outlier rule keeps a record of. Rules that differ only in their name or their limits share one.
    RecordId,
}

texts! {
    /// A player's name: opaque, case-sensitive, and ordered by its bytes.
    Player,
    ResultId,
    /// One table of a board: a period and a segment.
    TableKey,
}

impl Seq {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl PlayerNumber {
    /// From here on a number stands for a group or a league, and is a hash of its name.
    pub const FIRST_GROUP: Self = Self(1 << 62);

    pub fn is_group(self) -> bool {
        self >= Self::FIRST_GROUP
    }
}

impl DeviceHash {
    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }

    pub fn from_hex(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16).map(|bits| Self(bits as i64))
    }
}

impl LinkHash {
    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }
}

impl TableKey {
    /// The all-time table of every player.
    pub const OVERALL: Self = Self(CompactString::const_new(""));

    /// The period's start if there is one, and then a bar and a value for each tag of the segment.
    pub fn new<'a>(period: Option<Millis>, segment: impl IntoIterator<Item = &'a str>) -> Self {
        let key = period.map(|start| start.to_compact_string()).unwrap_or_default();
        segment.into_iter().fold(Self(key), Self::and)
    }

    /// With one more tag's value.
    pub fn and(mut self, value: &str) -> Self {
        self.0.push('|');
        self.0.push_str(&value.replace('%', "%25").replace('|', "%7C"));
        self
    }

    /// Undoes [`Self::and`].
    pub fn split_last(&self) -> Option<(Self, String)> {
        self.0.rsplit_once('|').map(|(rest, value)| (rest.into(), unescaped(value)))
    }

    pub fn period(&self) -> Option<Millis> {
        self.0.split('|').next().filter(|start| !start.is_empty())?.parse().ok()
    }

    /// This table's period, as the key of its table of everybody.
    pub fn overall(&self) -> Self {
        Self::new(self.period(), [])
    }

    pub fn is_segment(&self) -> bool {
        !self.segment().is_empty()
    }

    /// The keys of the segments of this table of everybody all lie between these two. Another period's keys
    /// can lie between the first and this table's own.
    pub fn segment_bounds(&self) -> [Self; 2] {
        ['|', '}'].map(|edge| Self(format!("{self}{edge}").into()))
    }

    /// The part after the period, which is empty for a table of everybody.
    pub fn segment(&self) -> &str {
        self.0.find('|').map_or("", |bar| &self.0[bar..])
    }

    pub fn segment_values(&self) -> Vec<String> {
        self.0.split('|').skip(1).map(unescaped).collect()
    }
}

fn unescaped(value: &str) -> String {
    value.replace("%7C", "|").replace("%25", "%")
}

/// The end of a commit. The token tells this log from a restored copy that reached the same number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub seq: Seq,
    pub token: i64,
}

/// What makes a result unique for ever. It outlives the raw id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IdHash(pub [u8; 16]);

/// A game's key for hashing ids. The hashes are stored, so their derivation is part of the format.
#[derive(Clone)]
pub struct HashKey(pub [u8; 32]);

impl HashKey {
    pub fn result(&self, id: &ResultId) -> IdHash {
        IdHash(self.digest(b'r', id.as_str()))
    }

    pub fn player(&self, name: &Player) -> IdHash {
        IdHash(self.digest(b'p', name.as_str()))
    }

    /// A hash, so that no writer has to hand one out.
    pub fn group(&self, name: &str) -> PlayerNumber {
        PlayerNumber(i64::from_be_bytes(self.digest(b'g', name)) & i64::MAX | PlayerNumber::FIRST_GROUP.0)
    }

    pub fn device(&self, device: &str) -> DeviceHash {
        DeviceHash(i64::from_be_bytes(self.digest(b'd', device)))
    }

    pub fn link(&self, kind: &str, value: &str) -> LinkHash {
        LinkHash(i64::from_be_bytes(self.digest(b'l', &format!("{kind}\n{value}"))))
    }

    pub fn game_match(&self, id: &str) -> MatchHash {
        MatchHash(i64::from_be_bytes(self.digest(b'm', id)))
    }

    /// What only this game can make of a token's text. Comparing two takes the same time wherever they differ.
    pub fn signature(&self, text: &str) -> blake3::Hash {
        self.digest::<32>(b't', text).into()
    }

    /// Tells this game from one of the same name in another ledger, without revealing the key.
    pub fn fingerprint(&self) -> u32 {
        u32::from_be_bytes(self.digest(b'f', ""))
    }

    fn digest<const BYTES: usize>(&self, domain: u8, text: &str) -> [u8; BYTES] {
        let hash = blake3::Hasher::new_keyed(&self.0).update(&[domain]).update(text.as_bytes()).finalize();
        std::array::from_fn(|index| hash.as_bytes()[index])
    }
}
