//! The entries of a game's log. These types are the stored format: a field may be added with a
//! default, and none may be renamed or change its meaning.
//!
//! Text that an erasure must wipe is skipped by serde here, and stored beside the entry.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{
    Action, BoardId, CaseId, CaseStatus, DeviceHash, FamilyId, Finding, GameDefinition, HashKey, LayoutId,
    LinkHash, Links, Millis, OpenCases, Outcome, PlayerNumber, PlayerState, PlayerStatus, Probation, Receipt,
    ReportId, ResultId, ResultState, RingId, Ruling, Seq, Stats, Submission, Tags, Terms, Unscored, Verdict,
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

/// A result with its defaults filled in, and what the rules made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedResult {
    /// None once the player is erased.
    #[serde(skip)]
    pub text: Option<ResultText>,
    /// Its entry, once it has one.
    #[serde(skip)]
    pub seq: Option<Seq>,
    /// Whose it was when it came.
    pub player: PlayerNumber,
    /// The merged player whose name it was sent under.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_as: Option<PlayerNumber>,
    pub at: Millis,
    /// The sender gave no `at`, so a retry must give none either.
    #[serde(skip_serializing_if = "is_default")]
    pub at_defaulted: bool,
    pub stats: Stats,
    #[serde(skip_serializing_if = "is_default")]
    pub duration_ms: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub device: Option<DeviceHash>,
    /// How many players the log had seen on the device before this one. None on a placeholder.
    #[serde(skip_serializing_if = "is_default")]
    pub seat: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub account_created_at: Option<Millis>,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub backfill: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// The player's status once the findings had been acted on.
    #[serde(skip_serializing_if = "is_default")]
    pub status: PlayerStatus,
    #[serde(skip_serializing_if = "is_default")]
    pub case: Option<CaseId>,
    #[serde(skip_serializing_if = "is_default")]
    pub opened_case: bool,
    /// The boards whose period had closed.
    #[serde(skip_serializing_if = "is_default")]
    pub late: Vec<String>,
    /// What its findings put its player on.
    #[serde(skip_serializing_if = "is_default")]
    pub probation: Probation,
    /// For a correction: the first result of its line of corrections, of which at most one counts.
    #[serde(skip_serializing_if = "is_default")]
    pub original: Option<Seq>,
    /// The boards that had no room for its segment.
    #[serde(skip_serializing_if = "is_default")]
    pub unsegmented: Vec<String>,
    /// The boards whose formula failed on it.
    #[serde(skip_serializing_if = "is_default")]
    pub unscored: Vec<Unscored>,
    #[serde(skip_serializing_if = "is_default")]
    pub unknown_stats: Vec<String>,
    /// The name of the key that sent it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<CompactString>,
    /// The buckets that it gave its player.
    #[serde(skip_serializing_if = "is_default")]
    pub placings: Vec<Placing>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResultText {
    pub id: ResultId,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub game_match: Option<CompactString>,
    #[serde(skip_serializing_if = "is_default")]
    pub team: Option<CompactString>,
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Tags,
    /// The result that this one corrects. If this was accepted, the entry before it voided that.
    #[serde(skip_serializing_if = "is_default")]
    pub replaces: Option<ResultId>,
    #[serde(skip_serializing_if = "is_default")]
    pub links: Links,
}

impl RecordedResult {
    /// The submission as the log keeps it, before any rule has seen it.
    pub fn new(sent: Submission, player: PlayerNumber, received: Millis, key: &HashKey) -> Self {
        let links = sent.link_hashes(key);
        Self {
            player,
            at: sent.at.unwrap_or(received),
            at_defaulted: sent.at.is_none(),
            stats: sent.stats,
            duration_ms: sent.duration_ms,
            device: sent.device.map(|device| key.device(&device)),
            account_created_at: sent.account_created_at,
            outcome: sent.outcome,
            version: sent.version,
            text: Some(ResultText {
                id: sent.id,
                game_match: sent.game_match,
                team: sent.team,
                tags: sent.tags,
                replaces: sent.replaces,
                links,
            }),
            ..Self::default()
        }
    }

    pub fn sender(&self) -> PlayerNumber {
        self.sent_as.unwrap_or(self.player)
    }

    /// The results of a device's first player are found by their name, which one that was sent under another lacks.
    pub fn indexed_seat(&self) -> Option<i64> {
        self.seat.map(|seat| seat.max(self.sent_as.is_some().into()))
    }

    pub fn stat(&self, name: &str) -> Option<i64> {
        self.stats.get(name).copied()
    }

    pub fn tag(&self, name: &str) -> Option<&str> {
        self.text.as_ref()?.tags.get(name).map(CompactString::as_str)
    }

    pub fn link(&self, kind: &str) -> Option<LinkHash> {
        self.text.as_ref()?.links.get(kind).copied()
    }

    pub fn links(&self) -> impl Iterator<Item = LinkHash> {
        self.text.iter().flat_map(|text| text.links.values().copied())
    }

    pub fn game_match(&self) -> Option<&str> {
        self.text.as_ref()?.game_match.as_deref().filter(|id| !id.is_empty())
    }

    /// Whether `at` is the sender's, and no mistake.
    pub fn has_own_time(&self) -> bool {
        !self.at_defaulted && self.at >= Millis::PLAUSIBLE
    }

    /// The account's date of creation, unless that is a mistake.
    pub fn account_created(&self) -> Option<Millis> {
        self.account_created_at.filter(|&created| created >= Millis::PLAUSIBLE)
    }

    /// Format 1 recorded a probation only in the status.
    pub fn probation_given(&self) -> Probation {
        let has_one = self.findings.iter().any(|finding| finding.enforces(Action::Probation));
        Terms { probation: self.probation, ..Terms::default() }.probation_given(&if has_one {
            self.status
        } else {
            PlayerStatus::default()
        })
    }

    /// The device, if it is one that links players.
    pub fn linking_device(&self) -> Option<DeviceHash> {
        self.seat.and(self.device)
    }

    pub fn receipt(&self, id: ResultId, seq: Seq, duplicate: bool) -> Receipt {
        Receipt {
            id,
            seq,
            verdict: self.verdict,
            duplicate,
            listed: self.status.listed(),
            findings: self.findings.clone(),
            late: self.late.clone(),
            unsegmented: self.unsegmented.clone(),
            unscored: self.unscored.clone(),
            unknown_stats: self.unknown_stats.clone(),
        }
    }

    /// The first field, the player aside, in which a resent result differs from this one.
    pub fn differing_field(&self, sent: &Submission, key: &HashKey) -> Option<String> {
        let text = self.text.as_ref()?;
        let differing_stat = self
            .stats
            .keys()
            .chain(sent.stats.keys())
            .find(|&name| self.stats.get(name) != sent.stats.get(name));
        let differing_tag =
            text.tags.keys().chain(sent.tags.keys()).find(|&name| text.tags.get(name) != sent.tags.get(name));
        let links = sent.link_hashes(key);
        // A file that format 1 imported lost its links, and may be imported again.
        let differing_link = text.links.keys().chain(links.keys()).find(|&kind| {
            text.links.get(kind) != links.get(kind) && !(self.backfill && text.links.is_empty())
        });
        let single = [
            ("at", (!self.at_defaulted).then_some(self.at) == sent.at),
            ("match", text.game_match == sent.game_match),
            ("duration_ms", self.duration_ms == sent.duration_ms),
            ("device", self.device == sent.device.as_ref().map(|device| key.device(device))),
            ("account_created_at", self.account_created_at == sent.account_created_at),
            ("team", text.team == sent.team),
            ("outcome", self.outcome == sent.outcome),
            ("version", self.version == sent.version),
            ("replaces", text.replaces == sent.replaces),
        ];
        differing_stat
            .map(|name| format!("stats.{name}"))
            .or_else(|| single.into_iter().find(|(_, same)| !same).map(|(field, _)| field.into()))
            .or_else(|| differing_tag.map(|name| format!("tags.{name}")))
            .or_else(|| differing_link.map(|kind| format!("links.{kind}")))
    }
}

/// A change to one player, by a person or by the passing of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(skip)]
    pub note: Option<String>,
    pub kind: DecisionKind,
    pub player: PlayerNumber,
    /// The name of the key that asked. None for the clock, or on a gateway without keys.
    pub by: Option<String>,
    pub effects: Effects,
    /// The first entry of the action that this is a later part of, where one touches many players.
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
        Self { note: None, kind, player, by: None, effects, part_of: None }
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
