//! A board's rows as JSON shows them.

use schemars::JsonSchema;
use scoregate_engine::{BoardEntry, Table};
use scoregate_model::{Millis, Period, Player, Seq, Tags};
use serde::{Deserialize, Serialize};

/// How scores are sent.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Int64 {
    #[default]
    Number,
    /// For JavaScript, whose numbers stop being exact at 2^53.
    String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(super) enum Score {
    Number(i64),
    Text(String),
}

/// One row of a board.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct EntryJson<'a> {
    rank: u64,
    player: &'a Player,
    score: Score,
    then: Vec<Score>,
    /// Null on a layout that does not store it.
    achieved_at: Option<Millis>,
    /// False where the rank is an estimate.
    exact: bool,
    /// On a board with tiers: the first that it reaches, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    tier: &'a Option<Option<String>>,
    /// On a board with `show_tags`.
    #[serde(skip_serializing_if = "Option::is_none")]
    tags: Option<&'a Tags>,
    /// On a board with snapshots: the rank in the last one.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_rank: Option<Option<u64>>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Page<'a> {
    as_of_seq: Seq,
    period: &'a Option<Period>,
    total: u64,
    entries: Vec<EntryJson<'a>>,
    next: &'a Option<String>,
    previous: &'a Option<String>,
}

impl Int64 {
    pub(super) fn score(self, value: i64) -> Score {
        if self == Self::String { Score::Text(value.to_string()) } else { Score::Number(value) }
    }

    pub(super) fn scores(self, values: &[i64]) -> Vec<Score> {
        values.iter().map(|&value| self.score(value)).collect()
    }

    pub(super) fn entry(self, entry: &BoardEntry) -> EntryJson<'_> {
        let BoardEntry {
            rank,
            ref player,
            score,
            ref then,
            achieved_at,
            exact,
            ref tier,
            ref tags,
            previous_rank,
        } = *entry;
        EntryJson {
            rank,
            player,
            score: self.score(score),
            then: self.scores(then),
            achieved_at,
            exact,
            tier,
            tags: tags.as_ref(),
            previous_rank,
        }
    }

    pub(super) fn entries(self, table: &Table) -> Vec<EntryJson<'_>> {
        table.entries.iter().map(|entry| self.entry(entry)).collect()
    }

    pub(super) fn page(self, table: &Table) -> Page<'_> {
        let Table { as_of_seq, ref period, total, ref next, ref previous, .. } = *table;
        Page { as_of_seq, period, total, entries: self.entries(table), next, previous }
    }
}

impl<'a> From<&'a BoardEntry> for EntryJson<'a> {
    fn from(entry: &'a BoardEntry) -> Self {
        Int64::Number.entry(entry)
    }
}
