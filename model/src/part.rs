//! What a result does for its player in one table, and if nothing, why.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Board, RecordedResult, TableKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Counts,
    Outdone,
    Superseded,
    PastAttempts,
    InOpening,
    Held,
    Rejected,
    Voided,
    Corrected,
    Late,
    NoStat,
    Filtered,
    NoTag,
    FormulaFailed,
    NoRoom,
    OtherSegment,
}

impl Part {
    pub fn words(self) -> &'static str {
        match self {
            Self::Counts => "counts",
            Self::Outdone => "not among their best",
            Self::Superseded => "not their latest",
            Self::PastAttempts => "played after their last attempt",
            Self::InOpening => "their opening stands in for it",
            Self::Held => "held for review",
            Self::Rejected => "rejected by a rule",
            Self::Voided => "voided",
            Self::Corrected => "replaced by a correction",
            Self::Late => "came after its period had closed",
            Self::NoStat => "lacks what this board scores",
            Self::Filtered => "its tags are not those that this board takes",
            Self::NoTag => "lacks a tag that this table needs",
            Self::FormulaFailed => "the board's formula fails on it",
            Self::NoRoom => "the board had no room for its segment",
            Self::OtherSegment => "played in another segment",
        }
    }
}

impl Board {
    pub fn was_played_for(&self, table: &TableKey, result: &RecordedResult) -> bool {
        let schedule = self.ranking.schedule.as_ref();
        schedule.is_none_or(|own| {
            own.windows_of(result.at).iter().any(|period| Some(period.start) == table.period())
        })
    }

    /// What keeps a counted result of its period out of a table into which results are folded.
    pub fn miss(&self, table: &TableKey, result: &RecordedResult) -> Option<Part> {
        let (ranking, is_elsewhere) = (&self.ranking, !self.tables(result).any(|own| own == *table));
        let lacks_a_segment =
            || is_elsewhere && ranking.segment_by.iter().any(|tag| result.tag(tag).is_none());
        match () {
            () if !ranking.score.applies_to(result) => Some(Part::NoStat),
            () if !ranking.filter.admits(result) => Some(Part::Filtered),
            () if !ranking.takes(result) => Some(Part::NoTag),
            () if self.is_among(&result.late, result) => Some(Part::Late),
            () if lacks_a_segment() => Some(Part::NoTag),
            () if is_elsewhere && self.is_among(&result.unsegmented, result) => Some(Part::NoRoom),
            () if is_elsewhere => Some(Part::OtherSegment),
            () => ranking.values(result).is_err().then_some(Part::FormulaFailed),
        }
    }
}
