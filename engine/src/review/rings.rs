//! Cases that were found together: what ties their accounts, and deciding them as one.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::CaseRow;
use scoregate_model::{CaseId, CaseStatus, InvalidField, Millis, Outcome, RingId, Ruling, Seq};
use serde::Serialize;

use super::ReviewDesk;
use super::cases::CaseSummary;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::write::{Command, Intent, Part};

pub const RESULTS_OF_A_MEMBER: i64 = 200;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ring {
    pub id: RingId,
    /// Changes whenever any of its cases does.
    pub version: i64,
    pub cases: Vec<CaseSummary>,
    /// From the first 200 results of each case, as are the meetings.
    pub links: Vec<SharedLink>,
    pub meetings: Vec<Meeting>,
    /// When each case's results were played, in order.
    #[serde(skip)]
    pub times: BTreeMap<CaseId, Vec<Millis>>,
}

/// A device, or another link, that several of its accounts were on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SharedLink {
    /// `device`, or the link's kind.
    pub kind: String,
    pub cases: BTreeSet<CaseId>,
}

/// The matches in which two of its accounts both played.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Meeting {
    pub cases: [CaseId; 2],
    pub matches: u64,
    /// Of each.
    pub wins: [u64; 2],
    pub median_duration_ms: Option<i64>,
}

fn version(rows: &[CaseRow]) -> i64 {
    rows.iter().map(|row| row.case.version).sum()
}

impl ReviewDesk {
    async fn ring_cases(&self, id: RingId) -> Result<Vec<CaseRow>> {
        let rows = self.log.read().await?.cases_of_rings(&[id]).await?;
        if rows.is_empty() { Err(EngineError::unknown(Kind::Ring, id)) } else { Ok(rows) }
    }

    pub async fn ring(&self, id: RingId) -> Result<Ring> {
        let rows = self.ring_cases(id).await?;
        let ids = rows.iter().map(|row| row.case.id).collect_vec();
        let results = self.log.read().await?.results_of_cases(&ids, RESULTS_OF_A_MEMBER).await?;
        let (mut links, mut matches) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (case, result, text) in
            results.iter().filter_map(|own| Some((own.case?, &own.result, own.result.text.as_ref()?)))
        {
            let device = result.linking_device().map(|device| ("device", device.0));
            for link in
                device.into_iter().chain(text.links.iter().map(|(kind, link)| (kind.as_str(), link.0)))
            {
                links.entry(link).or_default().insert(case);
            }
            result.game_match().inspect(|id| matches.entry(*id).or_default().push((case, result)));
        }
        let pairs = matches.into_values().flat_map(|sides| {
            sides
                .into_iter()
                .sorted_by_key(|side| side.0)
                .dedup_by(|a, b| a.0 == b.0)
                .collect_vec()
                .into_iter()
                .tuple_combinations()
        });
        let met = pairs.map(|(a, b)| ([a.0, b.0], [a.1, b.1])).into_group_map();
        let meetings = met.into_iter().sorted_by_key(|pair| pair.0).map(|(cases, matches)| {
            let durations =
                matches.iter().filter_map(|[a, b]| a.duration_ms.max(b.duration_ms)).sorted().collect_vec();
            Meeting {
                cases,
                matches: matches.len() as u64,
                wins: [0, 1].map(|side| {
                    matches.iter().filter(|own| own[side].outcome == Some(Outcome::Win)).count() as u64
                }),
                median_duration_ms: durations.get(durations.len() / 2).copied(),
            }
        });
        let links = links
            .into_iter()
            .filter(|(_, cases)| cases.len() > 1)
            .map(|((kind, _), cases)| SharedLink { kind: kind.into(), cases });
        let links = links.sorted_by(|a, b| (&a.kind, &a.cases).cmp(&(&b.kind, &b.cases))).collect();
        let times = results
            .iter()
            .filter_map(|own| Some((own.case?, own.result.at)))
            .sorted()
            .into_group_map()
            .into_iter()
            .collect();
        Ok(Ring {
            id,
            times,
            version: version(&rows),
            links,
            meetings: meetings.collect(),
            cases: self.summaries(rows),
        })
    }

    /// Decides its open cases in one action, but for those left out, which stay open.
    pub async fn decide_ring(
        &self,
        id: RingId,
        (ruling, seen): (Ruling, i64),
        left_out: &BTreeSet<CaseId>,
        actor: Actor,
    ) -> Result<Option<Seq>> {
        let rows = self.ring_cases(id).await?;
        if version(&rows) != seen {
            return Err(EngineError::StaleRing { ring: id, version: version(&rows) });
        } else if let Some(stranger) =
            left_out.iter().find(|&&case| rows.iter().all(|row| row.case.id != case))
        {
            return Err(InvalidField::new("leave_out", format!("case {stranger} is not in ring {id}")).into());
        }
        let chosen = rows
            .iter()
            .map(|row| &row.case)
            .filter(|case| case.status == CaseStatus::Open && !left_out.contains(&case.id));
        let parts = chosen
            .map(|case| Part::Command(Command::Case { case: case.id, ruling, version: case.version }))
            .collect_vec();
        if parts.is_empty() {
            return Err(EngineError::Refused(format!("ring {id} has no open case that is not left out")));
        }
        self.writer.act_or_refuse(parts, Intent { filter: Some(format!("ring {id}")), ..actor.into() }).await
    }

    /// Undoes the last action that decided any of its cases.
    pub async fn undo_ring(&self, id: RingId, actor: Actor) -> Result<Option<Seq>> {
        let undecided =
            || EngineError::Refused(format!("ring {id} is open, so there is no decision to undo"));
        // An erasure closes a case too, and for good.
        let rows = self.ring_cases(id).await?;
        let last = rows
            .iter()
            .filter_map(|row| row.player.as_ref().and(row.case.decision))
            .max()
            .ok_or_else(undecided)?;
        self.writer.undo(self.action(last).await?.seq, false, actor).await
    }
}
