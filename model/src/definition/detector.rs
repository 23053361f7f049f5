//! The rules that follow the log and learn what is usual from it. The `detect` crate runs them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RecordedResult;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detector {
    pub behaviour: Behaviour,
    pub sensitivity: Sensitivity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Rhythm,
    Sleepless,
    Pace { stat: String },
    Farm,
    Lockstep,
    Collusion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sensitivity {
    /// Asks for more evidence.
    Low,
    #[default]
    Normal,
    /// Asks for less, and suspects more of the innocent.
    High,
}

impl Behaviour {
    /// Its `kind` in a configuration.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Rhythm => "rhythm",
            Self::Sleepless => "sleepless",
            Self::Pace { .. } => "pace",
            Self::Farm => "farm",
            Self::Lockstep => "lockstep",
            Self::Collusion => "collusion",
        }
    }

    /// Whether a result has the fields that [`Self::needs`] names.
    pub fn can_judge(&self, result: &RecordedResult) -> bool {
        let has_time = || result.has_own_time() && !result.at.is_midnight();
        match self {
            Self::Rhythm | Self::Sleepless | Self::Lockstep => has_time(),
            Self::Pace { stat } => {
                result.stat(stat).is_some() && (result.duration_ms > Some(0) || has_time())
            }
            Self::Farm => result.linking_device().is_some(),
            Self::Collusion => result.game_match().is_some() && result.duration_ms > Some(0),
        }
    }

    pub fn needs(&self) -> String {
        match self {
            Self::Rhythm | Self::Sleepless | Self::Lockstep => "a time of day in `at`".into(),
            Self::Pace { stat } => format!("{stat}, and `duration_ms` or a time of day in `at`"),
            Self::Farm => "a `device`".into(),
            Self::Collusion => "a `match` and `duration_ms`".into(),
        }
    }
}

/// When it fires, in words.
impl std::fmt::Display for Behaviour {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Rhythm => "rounds follow each other more evenly than people here play",
            Self::Sleepless => "an account plays on for longer than a person stays awake",
            Self::Pace { stat } => return write!(f, "high {stat} are made faster than the game allows"),
            Self::Farm => "many accounts are made within hours, on a few linked devices",
            Self::Lockstep => "accounts report at the same moments, outside any shared match",
            Self::Collusion => "the same opponents keep ending their matches early",
        })
    }
}
