//! A player's findings, gathered for a reviewer.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CaseId, Finding, Millis, PlayerNumber, RingId, Seq};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub id: CaseId,
    pub player: PlayerNumber,
    pub status: CaseStatus,
    /// Rises with all that is new, so that nobody decides on what they have not seen.
    pub version: i64,
    pub rules: BTreeSet<String>,
    pub result_count: u64,
    pub opened_at: Millis,
    /// The entry that closed it.
    pub decision: Option<Seq>,
    #[serde(default)]
    pub ring: Option<RingId>,
    /// Each rule's weightiest finding. Of those it is the furthest past the limit, and then the last.
    #[serde(default)]
    pub findings: BTreeMap<String, Finding>,
    /// The entries in force that ruled on some of its results, and left it open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<Seq>,
}

impl Case {
    pub fn open(id: CaseId, player: PlayerNumber, now: Millis) -> Self {
        Self {
            id,
            player,
            status: CaseStatus::Open,
            version: 0,
            rules: BTreeSet::new(),
            result_count: 0,
            opened_at: now,
            decision: None,
            ring: None,
            findings: BTreeMap::new(),
            pieces: Vec::new(),
        }
    }

    /// Takes in one more result, by its findings.
    pub fn join<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) {
        self.version += 1;
        self.result_count += 1;
        self.note(findings);
    }

    /// Takes in findings, and leaves its version and its count of results to the caller.
    pub fn note<'a>(&mut self, findings: impl IntoIterator<Item = &'a Finding>) {
        for finding in findings.into_iter().filter(|finding| finding.opens_case()) {
            self.rules.insert(finding.rule.clone());
            if self
                .findings
                .get(&finding.rule)
                .is_none_or(|kept| (kept.weight(), kept.excess) <= (finding.weight(), finding.excess))
            {
                self.findings.insert(finding.rule.clone(), finding.clone());
            }
        }
    }
}

/// The best rank that hangs on a case: the one that its player holds, or would take if approved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stake {
    pub board: String,
    /// None where only a settlement does.
    pub rank: Option<u64>,
    pub holds_up_settlement: bool,
}

/// Some open cases: how many, and the oldest of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenCases {
    pub count: u64,
    pub first: Vec<CaseId>,
}

impl From<BTreeSet<CaseId>> for OpenCases {
    fn from(all: BTreeSet<CaseId>) -> Self {
        Self { count: all.len() as u64, first: all.into_iter().take(100).collect() }
    }
}

/// Such as `cases 4, 7, 9`.
impl std::fmt::Display for OpenCases {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named: Vec<_> = self.first.iter().take(20).map(CaseId::to_string).collect();
        write!(f, "case{} {}", if self.count == 1 { "" } else { "s" }, named.join(", "))?;
        match self.count - named.len() as u64 {
            0 => Ok(()),
            more => write!(f, " and {} more", crate::grouped(more)),
        }
    }
}

/// A reviewer's hold on a case, which keeps others from deciding it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Claim {
    pub by: String,
    pub until: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Open,
    Approved,
    Voided,
    Banned,
}

impl CaseStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Approved => "approved",
            Self::Voided => "voided",
            Self::Banned => "banned",
        }
    }
}

/// What a reviewer can decide about a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Approve,
    Void,
    Ban,
}

impl From<Ruling> for CaseStatus {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Approve => Self::Approved,
            Ruling::Void => Self::Voided,
            Ruling::Ban => Self::Banned,
        }
    }
}
