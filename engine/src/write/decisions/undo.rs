//! Reverses a decision. Whatever a later decision has since changed stays as that one left it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_ledger::{Seat, StoredResult};
use scoregate_model::{
    CaseId, CaseStatus, Decision, DecisionKind, ResultState, Ruling, Seq, Transition, Verdict,
};

use super::draft::{Draft, holding_case};
use crate::base::{EngineError, Result};
use crate::players::{Restated, case_numbered};

impl Draft<'_> {
    pub(crate) async fn undo(&mut self, seq: Seq, decision: &Decision) -> Result<DecisionKind> {
        if decision.is_piece_of_a_ruling() {
            let closed = || {
                EngineError::Refused(format!(
                    "entry {seq} is part of a case that has since been decided; undo that"
                ))
            };
            let case = self
                .account
                .open_case
                .as_mut()
                .filter(|case| case.pieces.contains(&seq))
                .ok_or_else(closed)?;
            case.pieces.retain(|&piece| piece != seq);
        }
        let mut past = self.past(&decision.effects.restated().collect_vec()).await?;
        if decision.effects.restated().any(|result| !past.results.contains_key(&result)) {
            return Err(EngineError::Refused(format!(
                "entry {seq} changed results that have since gone back to another player; decide on those one by one"
            )));
        }
        let (mut overridden, mut restored) = (past.replaced.clone(), BTreeSet::new());
        for (&other, Restated { kind, results, .. }) in &past.in_force {
            if other > seq {
                overridden.extend(results.iter().map(|(seq, _)| *seq));
            } else if other < seq && *kind == DecisionKind::Restore {
                restored.extend(
                    results.iter().filter(|(_, to)| *to == ResultState::Counted).map(|(seq, _)| *seq),
                );
            }
        }
        let (effects, was_banned) = (&decision.effects, self.account.row.state.status.banned);
        if let Some((case, _)) = effects.case {
            // An unban may have reopened it since.
            if case_numbered(self.writer, case).await?.case.decision == Some(seq) {
                self.reopen(case).await?;
            }
            let was_lifted = effects.status.is_some_and(|step| step.from.restricted && !step.to.restricted);
            self.account.row.state.status.restricted |=
                was_lifted && self.account.row.state.open_case == Some(case);
        }
        let state = &mut self.account.row.state;
        match (decision.kind, effects.terms) {
            (DecisionKind::Ban { .. } | DecisionKind::Unban | DecisionKind::Case(Ruling::Ban), _) => {
                past.bans.undo(seq);
                past.bans.apply(state, self.now);
            }
            (DecisionKind::Case(Ruling::Approve), Some(step)) => {
                state.terms.shares_links = step.from.shares_links
            }
            (DecisionKind::EndProbation, Some(step)) if state.terms.waived == step.to.waived => {
                state.terms.waived = step.from.waived;
                state.set_probation(state.terms.probation, self.now);
            }
            _ => {}
        }
        let steps: BTreeMap<_, _> =
            effects.results.iter().copied().filter(|(seq, _)| !overridden.contains(seq)).collect();
        for stored in self.writer.results_at(&steps.keys().copied().collect_vec()).await? {
            // One that counted by an approval stands or falls with its case.
            let by_approval = stored.result.verdict == Verdict::Held && !restored.contains(&stored.seq);
            let before = match steps[&stored.seq].from {
                ResultState::Counted if by_approval => ResultState::Held,
                before => before,
            };
            let state = self.revived(&stored, before).await?;
            self.set_state(&stored, state);
        }
        self.effects.unexcused.clone_from(&effects.excused);
        self.writer.set_excused(&effects.excused, false).await?;
        // Taking out what the last entry put in only goes back to what was.
        let only_goes_back = past.last_entry == seq
            && self.effects.results.iter().all(|(_, step)| step.to != ResultState::Counted);
        let refolded =
            if only_goes_back { self.refold(&mut past) } else { self.refold_with_checks(&mut past) };
        refolded
            .map_err(|refusal| EngineError::Refused(format!("entry {seq} cannot be undone: {refusal}")))?;
        if was_banned {
            self.return_all_to_review(past.held()).await?;
        } else {
            let held = self.effects.results.iter().filter(|(_, step)| step.to == ResultState::Held);
            self.return_to_review(&held.map(|(seq, _)| *seq).collect_vec()).await?;
        }

        let cleared: Vec<_> =
            effects.cleared_devices.iter().map(|&device| (decision.player, device)).collect();
        self.writes.seats.extend(
            self.writer.seats(&cleared).await?.into_iter().map(|seat| Seat { cleared: false, ..seat }),
        );
        self.effects.uncleared_devices.clone_from(&effects.cleared_devices);
        self.writer.mark_undone(seq, self.seq).await?;
        Ok(DecisionKind::Undo(seq))
    }

    pub(crate) async fn reopen(&mut self, id: CaseId) -> Result<()> {
        if let Some(newer) = self.account.row.state.open_case {
            let reason =
                format!("the player has case {newer} open, and can have only one; decide that one first");
            return Err(EngineError::Refused(reason));
        }
        let mut case = case_numbered(self.writer, id).await?.case;
        if case.status == CaseStatus::Open {
            return Err(EngineError::Refused(format!(
                "case {id} is open, for a player whom this one was merged with; decide it first"
            )));
        }
        case.player = self.account.row.number;
        self.effects.case = Some((id, Transition { from: case.status, to: CaseStatus::Open }));
        (case.status, case.version, case.decision) = (CaseStatus::Open, case.version + 1, None);
        (self.account.row.state.open_case, self.account.open_case) = (Some(id), Some(case));
        Ok(())
    }

    async fn status_of(&mut self, case: Option<CaseId>) -> Result<Option<CaseStatus>> {
        let Some(case) = case else { return Ok(None) };
        if !self.case_statuses.contains_key(&case) {
            self.case_statuses.insert(case, case_numbered(self.writer, case).await?.case.status);
        }
        Ok(self.case_statuses.get(&case).copied())
    }

    /// The state to go back to, given what has become of the result's case meanwhile.
    pub(super) async fn revived(
        &mut self,
        stored: &StoredResult,
        before: ResultState,
    ) -> Result<ResultState> {
        Ok(match before {
            ResultState::Counted | ResultState::Held if self.awaits_review(stored) => ResultState::Held,
            ResultState::Held => match self.status_of(holding_case(stored)).await? {
                Some(CaseStatus::Approved) => ResultState::Counted,
                Some(CaseStatus::Voided) => ResultState::Voided,
                _ => ResultState::Held,
            },
            _ => before,
        })
    }
}
