//! What is kept about a player, apart from their standings.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{CaseId, Millis, Period, PlayerNumber, RecordId, Seq, Span};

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
}

/// How long some results keep their player on probation. It goes by played times alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probation {
    /// By the account's date of creation.
    pub until: Option<Millis>,
    /// From when the player was first seen, which a result that arrives later can move back.
    pub min_age: Option<Span>,
}

impl Probation {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub fn or_longer(self, other: Self) -> Self {
        Self { until: self.until.max(other.until), min_age: self.min_age.max(other.min_age) }
    }
}

/// What keeps a player out of a settlement even once it has run out, and what reviewers have let them off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The end of the last timed ban that ran its course.
    pub served_ban: Option<Millis>,
    /// The longest that any unvoided result gives.
    pub probation: Probation,
    /// A reviewer has ended the probation that lasts until this, and any shorter one.
    pub waived: Option<Millis>,
    /// A reviewer has approved their sharing a link, so no `device` rule that goes by one fires on them.
    pub shares_links: bool,
}

impl Terms {
    /// Format 1 kept a probation only in the status.
    pub fn probation_given(&self, status: &PlayerStatus) -> Probation {
        if self.probation.is_none() {
            Probation { until: status.probation_until, min_age: None }
        } else {
            self.probation
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlayerState {
    /// The `at` of their first result in the log, or of any earlier one that counts or is held.
    pub first_seen: Millis,
    pub status: PlayerStatus,
    pub open_case: Option<CaseId>,
    /// Worked out from the log when a rule first needs it.
    pub career: Option<Box<Career>>,
    #[serde(default)]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merges: Option<Box<Merges>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merges {
    /// Whom they were merged into, who may in turn have been merged.
    pub into: Option<PlayerNumber>,
    /// All who were merged into them, directly or not.
    pub from: BTreeSet<PlayerNumber>,
}

impl PlayerState {
    pub fn merged_into(&self) -> Option<PlayerNumber> {
        self.merges.as_ref()?.into
    }

    pub fn merged_from(&self) -> impl Iterator<Item = PlayerNumber> {
        self.merges.iter().flat_map(|merges| merges.from.iter().copied())
    }

    /// Whether it has run out or not.
    pub fn probation_end(&self) -> Option<Millis> {
        let Probation { until, min_age } = self.terms.probation_given(&self.status);
        until.max(min_age.map(|age| self.first_seen + age)).filter(|&end| Some(end) > self.terms.waived)
    }

    pub fn set_probation(&mut self, probation: Probation, now: Millis) {
        (self.terms.probation, self.status.probation_until) = (probation, None);
        self.status.probation_until = self.probation_end().filter(|&end| end > now);
    }

    pub fn end_probation(&mut self) {
        self.terms.probation = self.terms.probation_given(&self.status);
        self.terms.waived = self.terms.waived.max(self.probation_end());
        self.status.probation_until = None;
    }

    /// Takes whatever has run out by `now` from the status into the terms.
    pub fn expire(&mut self, now: Millis) {
        self.terms.probation = self.terms.probation_given(&self.status);
        self.expire_ban(now);
        self.status.probation_until.take_if(|until| *until <= now);
    }

    pub fn expire_ban(&mut self, now: Millis) {
        if let Some(until) = self.status.banned_until.take_if(|until| *until <= now) {
            (self.status.banned, self.terms.served_ban) = (false, self.terms.served_ban.max(Some(until)));
        }
    }

    /// It never shortens a ban in force.
    pub fn ban(&mut self, until: Option<Millis>, now: Millis) {
        self.expire_ban(now);
        let status = &mut self.status;
        status.banned_until =
            if status.banned { status.banned_until.zip(until).map(|(old, new)| old.max(new)) } else { until };
        status.banned = true;
    }

    /// The player is out of the settlement of every period that ends before this. Time alone never changes it.
    pub fn unpaid_until(&self) -> Option<Millis> {
        let PlayerStatus { banned, restricted, banned_until, .. } = self.status;
        if restricted || (banned && banned_until.is_none()) {
            return Some(Millis(i64::MAX));
        }
        banned_until.max(self.terms.served_ban).max(self.probation_end())
    }

    pub fn is_paid_in(&self, period: &Period) -> bool {
        self.unpaid_until() <= Some(period.end)
    }
}

/// A summary of a player's counted results, so that no rule has to read them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Career {
    /// Above 0 in format 1, which kept records by their rule's place. Such a career is folded again.
    pub by_place_since: Seq,
    pub results: u64,
    pub stats: BTreeMap<CompactString, Record>,
    /// For outlier rules, by the value of the rule's tag.
    pub records: BTreeMap<(RecordId, CompactString), Record>,
    /// The records that have taken in every counted result.
    #[serde(default)]
    pub kept: BTreeSet<RecordId>,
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
