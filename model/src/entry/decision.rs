//! A decision as the log keeps it, with its effects.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::{
    CaseId, CaseStatus, DeviceHash, Finding, Millis, PlayerNumber, PlayerState, PlayerStatus, ResultState,
    RingId, Ruling, Seq, Terms,
};

/// A change to one player, by a person or by the passing of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(skip)]
    pub note: Option<String>,
    /// In words, what picked out the results or the cases of an action on many.
    #[serde(skip)]
    pub filter: Option<String>,
    pub kind: DecisionKind,
    pub player: PlayerNumber,
    /// The name of the key that asked. None for the clock, or on a gateway without keys.
    pub by: Option<String>,
    pub effects: Effects,
    /// The first entry of the action that this is a later part of, where one touches many players or results.
    pub part_of: Option<Seq>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecisionKind {
    Case(Ruling),
    /// Reverses the decision at this entry.
    Undo(Seq),
    Ban {
        until: Option<Millis>,
    },
    Unban,
    /// An erased player of this name was banned.
    InheritedBan {
        until: Option<Millis>,
    },
    EndProbation,
    Void,
    Restore,
    /// A probation or a timed ban ran out.
    Expiry,
    Erasure,
    /// A result was voided by the correction that follows.
    Replacement,
    /// A backtest's findings, or a reviewer's own, were put into a case.
    Referral {
        case: CaseId,
        opened: bool,
    },
    /// A detector's findings. They go into no case if it only observes.
    Detection {
        case: Option<CaseId>,
        opened: bool,
    },
    /// An audit set the player's derived rows to what the log gives.
    Repair,
    /// Each of the two players has one, and first the one who is merged.
    Merge,
}

impl DecisionKind {
    /// The case that it put findings into.
    pub fn referred_to(self) -> Option<CaseId> {
        match self {
            Self::Referral { case, .. } => Some(case),
            Self::Detection { case, .. } => case,
            _ => None,
        }
    }

    pub fn can_be_undone(self) -> bool {
        matches!(
            self,
            Self::Case(_)
                | Self::Ban { .. }
                | Self::Unban
                | Self::EndProbation
                | Self::Void
                | Self::Restore
                | Self::Merge
        )
    }
}

/// What a decision did, so that reading the log never means deciding again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    pub results: Vec<(Seq, Transition<ResultState>)>,
    /// Why a held result was rejected on approval, or what a backtest found in it.
    pub findings: Vec<(Seq, Finding)>,
    /// Findings that are each about several results, or about none.
    #[serde(skip_serializing_if = "is_default")]
    pub citations: Vec<Citation>,
    /// The ring that their open case joined.
    #[serde(skip_serializing_if = "is_default")]
    pub ring: Option<RingId>,
    pub status: Option<Transition<PlayerStatus>>,
    #[serde(skip_serializing_if = "is_default")]
    pub terms: Option<Transition<Terms>>,
    pub case: Option<(CaseId, Transition<CaseStatus>)>,
    #[serde(skip_serializing_if = "is_default")]
    pub merging: Option<Merging>,
    /// Held results that went from a closed case to the open one.
    #[serde(skip_serializing_if = "is_default")]
    pub joined_case: Vec<Seq>,
    /// Late results that now count as if they had been in time.
    #[serde(skip_serializing_if = "is_default")]
    pub excused: Vec<Seq>,
    /// Those that are late again.
    #[serde(skip_serializing_if = "is_default")]
    pub unexcused: Vec<Seq>,
    /// Devices on which the player no longer trips a device rule.
    pub cleared_devices: Vec<DeviceHash>,
    /// Devices on which they can again.
    pub uncleared_devices: Vec<DeviceHash>,
}

/// One player's results become another's, or go back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merging {
    pub from: PlayerNumber,
    pub into: PlayerNumber,
    pub is_undo: bool,
    /// The end of the ban that comes with them, which may have been served. For good, it is the last instant.
    pub ban: Option<Millis>,
    /// The open case that goes with them.
    pub case: Option<CaseId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    pub finding: Finding,
    pub results: Vec<Seq>,
}

impl Effects {
    /// The results whose state or lateness it changes.
    pub fn restated(&self) -> impl Iterator<Item = Seq> {
        self.results.iter().map(|(seq, _)| seq).chain(&self.excused).chain(&self.unexcused).copied()
    }

    /// The results that count from here on.
    pub fn counted(&self) -> impl Iterator<Item = Seq> {
        self.results.iter().filter(|(_, step)| step.to == ResultState::Counted).map(|(seq, _)| *seq)
    }

    /// Records how a player's status and terms have changed.
    pub fn between(self, from: &PlayerState, to: &PlayerState) -> Self {
        Self {
            status: Transition::of(from.status, to.status),
            terms: Transition::of(from.terms, to.terms),
            ..self
        }
    }
}

/// What other systems are told of a decision, beside its case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Banned,
    Unbanned,
    Voided,
    Restored,
    Erased,
    Merged(Merging),
}

impl Decision {
    /// It goes by the effects, so a ban on a case, an undo and a ban that runs out are all told.
    pub fn news(&self) -> impl Iterator<Item = News> + use<> {
        let (is_erasure, is_by_hand) =
            (self.kind == DecisionKind::Erasure, self.kind != DecisionKind::Replacement);
        let ban = self.effects.status.filter(|step| {
            !is_erasure
                && (step.from.banned, step.from.banned_until) != (step.to.banned, step.to.banned_until)
        });
        let news = [
            ban.map(|step| if step.to.banned { News::Banned } else { News::Unbanned }),
            (is_by_hand && self.voided().next().is_some()).then_some(News::Voided),
            self.restored().next().map(|_| News::Restored),
            is_erasure.then_some(News::Erased),
            self.effects.merging.filter(|merging| merging.from == self.player).map(News::Merged),
        ];
        news.into_iter().flatten()
    }

    /// Whether it rules on only some of a very large case's results.
    pub fn is_piece_of_a_ruling(&self) -> bool {
        matches!(self.kind, DecisionKind::Case(_)) && self.effects.case.is_none()
    }

    pub fn voided(&self) -> impl Iterator<Item = Seq> {
        self.effects.results.iter().filter(|(_, step)| step.to == ResultState::Voided).map(|(seq, _)| *seq)
    }

    /// Those that count by it, other than by the approval of their case.
    pub fn restored(&self) -> impl Iterator<Item = Seq> {
        let is_approval = self.kind == DecisionKind::Case(Ruling::Approve);
        self.effects.counted().filter(move |_| !is_approval).chain(self.effects.excused.iter().copied())
    }

    /// One that follows from a result or from the passing of time.
    pub fn by_nobody(kind: DecisionKind, player: PlayerNumber, effects: Effects) -> Self {
        Self { note: None, filter: None, kind, player, by: None, effects, part_of: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transition<T> {
    pub from: T,
    pub to: T,
}

impl<T: PartialEq> Transition<T> {
    pub fn of(from: T, to: T) -> Option<Self> {
        (from != to).then_some(Self { from, to })
    }
}
