//! What the rules say about a result.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Evidence, ResultId, Seq};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Reject,
    Hold,
    Restrict,
    Probation,
    Flag,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// The finding is recorded, and its action is not taken.
    Observe,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: String,
    pub action: Action,
    pub mode: Mode,
    /// Holds no name, id or tag value, because it outlives an erasure.
    pub message: String,
    /// How far past its rule's limit the result was, where a rule measures that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excess: Option<u64>,
    /// A detector's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Arc<Evidence>>,
}

impl Finding {
    /// The rule of a case that a reviewer opened.
    pub const BY_HAND: &str = "by_hand";
    pub const OVERDRAFT: &str = "overdraft";
    pub const OVERFLOW: &str = "overflow";

    pub fn new(rule: &str, action: Action, mode: Mode, message: String) -> Self {
        Self { rule: rule.into(), action, mode, message, excess: None, evidence: None }
    }

    /// What it adds to its player's risk, out of a hundred.
    pub(crate) fn weight(&self) -> u8 {
        match (&self.evidence, self.action) {
            (Some(evidence), _) => evidence.weight(),
            (None, Action::Reject) => 50,
            (None, Action::Hold | Action::Restrict) => 35,
            (None, Action::Flag | Action::Probation) => 25,
        }
    }

    pub fn enforces(&self, action: Action) -> bool {
        self.mode == Mode::Enforce && self.action == action
    }

    /// Arithmetic that does not work out is no sign of cheating, and a probation ends by itself.
    pub fn opens_case(&self) -> bool {
        self.mode == Mode::Enforce && self.action != Action::Probation && !self.is_built_in()
    }

    pub fn is_built_in(&self) -> bool {
        [Self::OVERDRAFT, Self::OVERFLOW].contains(&self.rule.as_str())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    Accepted,
    Held,
    Rejected,
}

/// Where a result stands now: its verdict, as decisions have since changed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultState {
    Counted,
    Held,
    Voided,
    Rejected,
}

impl ResultState {
    /// It counts, or will if its case is approved.
    pub fn is_in_play(self) -> bool {
        matches!(self, Self::Counted | Self::Held)
    }
}

impl From<Verdict> for ResultState {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Accepted => Self::Counted,
            Verdict::Held => Self::Held,
            Verdict::Rejected => Self::Rejected,
        }
    }
}

/// Proof that the ledger has committed a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub id: ResultId,
    pub seq: Seq,
    pub verdict: Verdict,
    pub duplicate: bool,
    pub listed: bool,
    pub findings: Vec<Finding>,
    pub late: Vec<String>,
    /// The boards on which it counts in no segment, since they were at `max_segments`. Left out if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsegmented: Vec<String>,
    /// The boards that it misses because their formula failed on it. Left out if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscored: Vec<Unscored>,
    /// Its stats that the game does not list yet. Left out if there are none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_stats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unscored {
    pub board: String,
    pub reason: crate::Failure,
}

serde_plain::derive_display_from_serialize!(Action);
serde_plain::derive_display_from_serialize!(Verdict);
serde_plain::derive_display_from_serialize!(ResultState);
