//! A result as the log keeps it.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Placing, is_default};
use crate::{
    Action, CaseId, DeviceHash, Finding, HashKey, LinkHash, Links, Millis, Outcome, PlayerNumber,
    PlayerStatus, Probation, Receipt, ResultId, Seq, Stats, Submission, Tags, Terms, Unscored, Verdict,
};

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
