//! What is kept about a player, apart from their standings.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{Millis, Seq};

/// What can keep a player off the boards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlayerStatus {
    pub banned: bool,
    /// Hidden until their case is decided.
    pub restricted: bool,
    pub probation_until: Option<Millis>,
    pub banned_until: Option<Millis>,
}

impl PlayerStatus {
    /// Reads no clock: a probation or a timed ban lasts until the entry that ends it.
    pub fn listed(&self) -> bool {
        !self.banned && !self.restricted && self.probation_until.is_none()
    }

    pub fn next_expiry(&self) -> Option<Millis> {
        self.probation_until.into_iter().chain(self.banned_until).min()
    }

    /// Without whatever has run out by `now`.
    pub fn at(mut self, now: Millis) -> Self {
        self.probation_until.take_if(|until| *until <= now);
        self.banned &= self.banned_until.take_if(|until| *until <= now).is_none();
        self
    }
}

/// A summary of a player's counted results, so that no rule has to read them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Career {
    /// It holds only while the catalog's `rules_seq` is this.
    pub rules_seq: Seq,
    pub results: u64,
    pub stats: BTreeMap<CompactString, Record>,
    /// For each outlier rule, by its place among the rules and by the value of its tag.
    pub records: BTreeMap<(usize, CompactString), Record>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub count: u64,
    pub min: i64,
    pub max: i64,
    pub sum: i64,
}

impl Record {
    pub fn of(value: i64) -> Self {
        Self { count: 1, min: value, max: value, sum: value }
    }

    pub fn include(&mut self, value: i64) {
        *self = Self {
            count: self.count + 1,
            min: self.min.min(value),
            max: self.max.max(value),
            sum: self.sum.saturating_add(value),
        };
    }
}
