//! A player's findings, gathered for a reviewer.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{CaseId, Millis, PlayerNumber};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub id: CaseId,
    pub player: PlayerNumber,
    pub status: CaseStatus,
    /// Rises with every change, so that nobody decides on results that they have not seen.
    pub version: i64,
    pub rules: BTreeSet<String>,
    pub result_count: u64,
    pub opened_at: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
