//! What a gateway says, and how asking it can fail.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    pub id: String,
    /// A read with this as `min_seq` reflects the result.
    pub seq: i64,
    pub verdict: Verdict,
    /// It had been recorded before, perhaps by an attempt whose answer was lost.
    pub duplicate: bool,
    pub listed: bool,
    pub findings: Vec<Finding>,
    /// The boards whose period had closed.
    pub late: Vec<String>,
    /// The boards that had no room for its segment.
    #[serde(default)]
    pub unsegmented: Vec<String>,
    /// The boards that it misses because their formula failed on it.
    #[serde(default)]
    pub unscored: Vec<Unscored>,
    /// Its stats that the game does not list yet.
    #[serde(default)]
    pub unknown_stats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Unscored {
    pub board: String,
    /// `divides_by_zero`, `overflows` or `undefined`.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Held,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub rule: String,
    pub action: String,
    pub message: String,
}

/// A gateway's refusal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
#[non_exhaustive]
pub struct Problem {
    pub status: u16,
    pub code: String,
    pub detail: String,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("a gateway's URL must start with http:// or https://")]
    Url,
    #[error("this cannot be sent: {0}")]
    Unsendable(String),
    /// It may or may not have been done.
    #[error("cannot reach a gateway at {origin}: {cause}")]
    Unanswered { origin: String, cause: String },
    #[error("{origin} answered {status}, and not as Scoregate does")]
    Foreign { origin: String, status: u16 },
    #[error("cannot use the spool folder: {0}")]
    Spool(String),
    #[error(transparent)]
    Refused(#[from] Problem),
}

impl Error {
    pub(crate) fn unsendable(error: impl ToString) -> Self {
        Self::Unsendable(error.to_string())
    }

    pub(crate) fn spool(error: std::io::Error) -> Self {
        Self::Spool(error.to_string())
    }

    pub(crate) fn unanswered(url: &Url, error: &dyn std::error::Error) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Unanswered { origin: url.origin().ascii_serialization(), cause: root.to_string() }
    }

    pub(crate) fn foreign(url: &Url, status: u16) -> Self {
        Self::Foreign { origin: url.origin().ascii_serialization(), status }
    }

    /// Whether the same request may yet succeed.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Url | Self::Unsendable(_) | Self::Spool(_) => false,
            Self::Unanswered { .. } => true,
            Self::Refused(problem) if problem.code == "ledger_refused" => false,
            Self::Foreign { status, .. } | Self::Refused(Problem { status, .. }) => {
                matches!(status, 408 | 429 | 500..)
            }
        }
    }
}
