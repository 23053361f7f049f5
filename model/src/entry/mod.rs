//! The entries of a game's log. These types are the stored format: a field may be added with a
//! default, and none may be renamed or change its meaning.
//!
//! Text that an erasure must wipe is skipped by serde here, and stored beside the entry.

mod decision;
mod result;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::decision::{Citation, Decision, DecisionKind, Effects, Merging, News, Transition};
pub use self::result::{RecordedResult, ResultText};
use crate::{
    BoardId, CaseId, CaseStatus, DeviceHash, FamilyId, GameDefinition, LayoutId, Millis, OpenCases,
    PlayerNumber, ReportId, Seasons, Seq,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: Seq,
    /// The commit's time, which never decreases along the log.
    pub time: Millis,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Result(Box<RecordedResult>),
    Decision(Box<Decision>),
    Definition(Box<DefinitionChange>),
    Promotion(Promotion),
    Opening(Opening),
    Period(PeriodEvent),
    Exemption(Box<Exemption>),
    Rewind(Rewind),
    Placing(LatePlacing),
    Regrouping(Regrouping),
}

/// A player's bucket in one period. Its league is the tag of the result that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placing {
    /// The rows that keep the board's places.
    pub places: BoardId,
    pub period: Option<Millis>,
    pub bucket: u64,
}

/// For a result that a decision has counted, or that is older than the board.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatePlacing {
    pub player: PlayerNumber,
    pub result: Seq,
    pub placing: Placing,
}

/// An audit set some groups' totals to what their members' parts give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regrouping {
    pub by: Option<String>,
}

/// The ledger went back in time, and lost entries that had been acknowledged. Their numbers are used again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// The last entry that is known to have been kept, and when it was written.
    pub after_seq: Seq,
    pub since: Millis,
    /// The last that is known to have been lost. There may have been more.
    pub through_seq: Seq,
}

impl Event {
    pub fn player(&self) -> Option<PlayerNumber> {
        match self {
            Self::Result(result) => Some(result.player),
            Self::Decision(decision) => Some(decision.player),
            Self::Opening(opening) => Some(opening.player),
            Self::Placing(late) => Some(late.player),
            Self::Exemption(exemption) => match exemption.exempt {
                Exempt::Player(player) => Some(player),
                Exempt::Device(_) => None,
            },
            Self::Definition(_)
            | Self::Promotion(_)
            | Self::Period(_)
            | Self::Rewind(_)
            | Self::Regrouping(_) => None,
        }
    }

    /// As [`Self::player`], but a result goes by the name that it was sent under, which no merge changes.
    pub fn filed_under(&self) -> Option<PlayerNumber> {
        if let Self::Result(result) = self { Some(result.sender()) } else { self.player() }
    }

    pub fn merging(&self) -> Option<Merging> {
        if let Self::Decision(decision) = self { decision.effects.merging } else { None }
    }

    pub fn changes_catalog(&self) -> bool {
        matches!(self, Self::Definition(_) | Self::Promotion(_) | Self::Exemption(_))
    }

    /// The case that this opens, decides or reopens, with its status before (if it existed) and after.
    pub fn case_step(&self) -> Option<(CaseId, Option<CaseStatus>, CaseStatus)> {
        match self {
            Self::Result(result) => {
                Some((result.case.filter(|_| result.opened_case)?, None, CaseStatus::Open))
            }
            Self::Decision(decision) => match (decision.kind, decision.effects.case) {
                (
                    DecisionKind::Referral { case, opened: true }
                    | DecisionKind::Detection { case: Some(case), opened: true },
                    _,
                ) => Some((case, None, CaseStatus::Open)),
                (_, step) => step.map(|(case, step)| (case, Some(step.from), step.to)),
            },
            _ => None,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefinitionChange {
    /// What is in force from this entry on.
    pub definition: GameDefinition,
    /// What was asked for, where that differs because nothing was pruned.
    pub submitted: Option<GameDefinition>,
    /// What it added, changed or removed, in words.
    pub changes: Vec<String>,
    pub by: Option<String>,
    /// Where the filling of its new boards began. Placings from before it are of a filling that was given up.
    #[serde(default)]
    pub filled_from: Option<Seq>,
    /// The boards that have an understudy until the next definition, and its seasons.
    #[serde(default, skip_serializing_if = "Seasons::is_empty")]
    pub understudies: Seasons,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Promotion {
    pub board: FamilyId,
    /// Each ranking has the board's layouts under ids of its own, so this also says which ranking is live.
    pub layout: Transition<LayoutId>,
    /// Its name, if it is the ranking that changes.
    #[serde(default)]
    pub ranking: Option<String>,
    /// The fresh diff that opened the gate.
    pub report: ReportId,
    pub accepted: Option<ReportId>,
    pub by: Option<String>,
}

/// Lets a player or a device past some rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exemption {
    #[serde(skip)]
    pub note: Option<String>,
    pub exempt: Exempt,
    /// Empty for every rule.
    pub rules: BTreeSet<String>,
    /// It covers results played before this. None withdraws it.
    pub until: Option<Millis>,
    pub by: Option<String>,
    /// It leaves their exemptions from other rules as they are. In format 1 each replaced the last.
    #[serde(default)]
    pub keeps_others: bool,
}

impl Exemption {
    pub fn covers(&self, rule: &str) -> bool {
        self.rules.is_empty() || self.rules.contains(rule)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exempt {
    Player(PlayerNumber),
    Device(DeviceHash),
}

/// A standing brought in from another leaderboard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub board: FamilyId,
    /// The period's start. None on an all-time board.
    pub period: Option<Millis>,
    pub player: PlayerNumber,
    pub score: i64,
    pub achieved_at: Millis,
    /// It stands in for the player's results on this board up to here.
    pub through: Millis,
    pub by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeriodEvent {
    #[serde(skip)]
    pub note: Option<String>,
    pub board: FamilyId,
    pub period: Millis,
    pub step: PeriodStep,
    pub by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PeriodStep {
    Settled {
        revision: i64,
        as_of_seq: Seq,
        checksum: String,
    },
    Finalized {
        revision: i64,
        /// The open cases that could have changed the table.
        #[serde(default, skip_serializing_if = "is_default")]
        despite: OpenCases,
    },
    /// The period's tables may leave the sorted sets.
    Cleared,
}
