//! Puts findings that come after the receipt into a player's case. The results count until that is decided.

use itertools::Itertools;
use scoregate_ledger::StoredResult;
use scoregate_model::{
    Action, CaseId, CaseStatus, Citation, DecisionKind, Evidence, Finding, Mode, PlayerNumber, RingId, Seq,
};

use super::draft::Draft;
use crate::base::Result;

/// What is held against one player.
#[derive(Clone, Debug)]
pub(crate) struct Charges {
    pub(crate) player: PlayerNumber,
    pub(crate) citations: Vec<Citation>,
    pub(crate) ring: Option<RingId>,
    /// How far the detectors had read. None where a person brings them.
    pub(crate) detected_at: Option<Seq>,
}

impl Draft<'_> {
    /// A backtest's findings, each about one result. One that has a case already is left out.
    pub(crate) async fn refer(
        &mut self,
        found: Vec<(StoredResult, Vec<Finding>)>,
        last_case: &mut CaseId,
    ) -> Result<DecisionKind> {
        let (mut id, mut opened) = (CaseId::default(), false);
        for (stored, findings) in found.into_iter().filter(|(stored, _)| stored.case.is_none()) {
            let (case, is_new) = self.account.case(last_case, self.now);
            case.join(&findings);
            (id, opened) = (case.id, opened || is_new);
            self.add_findings(&stored, Some(id), findings).await?;
        }
        Ok(DecisionKind::Referral { case: id, opened })
    }

    /// Bringing the same charges twice changes nothing.
    pub(crate) async fn charge(&mut self, charges: Charges, last_case: &mut CaseId) -> Result<DecisionKind> {
        let Charges { citations, ring, detected_at, .. } = charges;
        let had_case = self.account.open_case.is_some();
        // The detectors judge a player again when they come to a decision, and must not overrule it meanwhile.
        let is_outdated = match detected_at {
            Some(seq) => self.writer.has_action_on(self.account.row.number, seq).await?,
            None => false,
        };
        if !is_outdated {
            for citation in citations {
                self.cite(citation, detected_at.is_some(), last_case).await?;
            }
            if let Some(case) =
                self.account.open_case.as_mut().filter(|case| ring.is_some() && case.ring != ring)
            {
                (case.ring, case.version, self.effects.ring) = (ring, case.version + 1, ring);
            }
        }
        let case = self.account.row.state.open_case;
        let opened = case.is_some() && !had_case;
        Ok(match detected_at {
            Some(_) => DecisionKind::Detection { case, opened },
            None => DecisionKind::Referral { case: case.unwrap_or_default(), opened },
        })
    }

    /// The detectors know this too, but only for as long as they remember the entries.
    async fn is_cleared_of(&mut self, finding: &Finding) -> Result<bool> {
        if !matches!(finding.evidence.as_deref(), Some(Evidence::Farm { .. })) {
            return Ok(false);
        }
        let cases = self.writer.cases_of(&[self.account.row.number]).await?;
        Ok(cases
            .iter()
            .any(|row| row.case.status == CaseStatus::Approved && row.case.rules.contains(&finding.rule)))
    }

    async fn cite(
        &mut self,
        Citation { finding, results }: Citation,
        is_detectors: bool,
        last_case: &mut CaseId,
    ) -> Result<()> {
        let (mut cited, open_case) =
            (self.writer.results_at(&results).await?, self.account.row.state.open_case);
        cited.retain(|stored| {
            let is_same = |old: &Finding| {
                old.rule == finding.rule && (old.mode == Mode::Enforce || finding.mode == Mode::Observe)
            };
            // A person may bring up again what was decided.
            let is_known = stored.later_findings.iter().any(is_same)
                && (finding.evidence.is_some() || stored.case == open_case);
            stored.state.is_in_play() && !is_known && self.account.row.holds(&stored.result)
        });
        if (cited.is_empty() && !results.is_empty()) || self.is_cleared_of(&finding).await? {
            return Ok(());
        }
        let mut joined = None;
        if finding.opens_case() {
            self.account.row.state.status.restricted |= is_detectors && finding.enforces(Action::Restrict);
            let (case, _) = self.account.case(last_case, self.now);
            case.result_count += cited.iter().filter(|stored| stored.case != Some(case.id)).count() as u64;
            // More of the same is no news, and a bot that is still running would otherwise outrun every decision.
            case.version += i64::from(!(is_detectors && case.rules.contains(&finding.rule)));
            case.note([&finding]);
            joined = Some(case.id);
        }
        for alike in cited.chunk_by(|a, b| a.case == b.case && a.later_findings == b.later_findings) {
            let (seqs, findings) = (
                alike.iter().map(|stored| stored.seq).collect_vec(),
                [&alike[0].later_findings[..], std::slice::from_ref(&finding)].concat(),
            );
            self.writer.amend_results(&seqs, joined.or(alike[0].case), &findings).await?;
        }
        for stored in cited.iter().filter(|_| is_detectors) {
            self.writes.rule_counts.entry((stored.result.at.day(), finding.rule.clone())).or_default().0 += 1;
        }
        self.effects
            .citations
            .push(Citation { finding, results: cited.iter().map(|stored| stored.seq).collect() });
        Ok(())
    }
}
