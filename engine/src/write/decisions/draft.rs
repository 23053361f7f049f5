//! What each kind of decision does to a player.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_ledger::{Seat, StoredResult, Writer, Writes};
use scoregate_model::{
    CaseId, CaseStatus, Catalog, Check, DecisionKind, Effects, Finding, Millis, PlayerStatus, ResultState,
    Ruling, Seq, Transition, Verdict,
};

use super::erasure::{Mentions, wipe};
use super::steps::Rule;
use crate::base::{EngineError, Result};
use crate::players::{Account, PlayerLog, is_voidable};
use crate::write::pasts::Ready;

/// A decision being worked out.
pub(crate) struct Draft<'a> {
    pub(crate) writer: &'a mut Writer,
    pub(crate) catalog: &'a Catalog,
    pub(crate) writes: &'a mut Writes,
    pub(crate) pasts: &'a mut Ready,
    pub(crate) account: Account,
    pub(crate) effects: Effects,
    /// Those that have been read, since thousands of results can be in one case.
    pub(crate) case_statuses: BTreeMap<CaseId, CaseStatus>,
    /// The entry that it will be.
    pub(crate) seq: Seq,
    pub(crate) now: Millis,
}

impl Draft<'_> {
    /// The player's log, in which these results can change state.
    pub(super) async fn past(&mut self, named: &[Seq]) -> Result<PlayerLog> {
        self.pasts.take(self.writer, self.catalog, self.account.row.number, named).await
    }

    pub(super) fn recall_career(&mut self, past: &PlayerLog) {
        if let Some(career) =
            self.account.row.state.career.as_mut().filter(|_| !self.effects.results.is_empty())
        {
            **career = past.career(&self.catalog.rules);
        }
    }

    pub(crate) fn ban(&mut self, until: Option<Millis>) -> DecisionKind {
        self.account.row.state.ban(until, self.now);
        DecisionKind::Ban { until }
    }

    pub(crate) async fn unban(&mut self) -> Result<DecisionKind> {
        let mut past = self.past(&[]).await?;
        past.bans.unban(self.seq, self.now);
        past.bans.apply(&mut self.account.row.state, self.now);
        self.return_all_to_review(past.held()).await.map(|()| DecisionKind::Unban)
    }

    pub(crate) fn end_probation(&mut self) -> DecisionKind {
        self.account.row.state.end_probation();
        DecisionKind::EndProbation
    }

    /// A ban closes a case with its results still held. Without the ban, somebody must decide them.
    pub(super) async fn return_all_to_review(&mut self, mut held: BTreeSet<Seq>) -> Result<()> {
        self.return_to_review(held.pop_last().as_slice()).await?;
        if let Some(open) = self.account.row.state.open_case.filter(|_| !held.is_empty()) {
            self.writer.senders_in_case(open).await?.iter().for_each(|(seq, _)| _ = held.remove(seq));
        }
        self.return_to_review(&Vec::from_iter(held)).await
    }

    pub(super) async fn return_to_review(&mut self, held: &[Seq]) -> Result<()> {
        if self.account.row.state.status.banned {
            return Ok(());
        }
        for stored in self.writer.results_at(held).await?.into_iter().rev() {
            match (&mut self.account.open_case, stored.case) {
                (None, Some(closed)) => self.reopen(closed).await?,
                (Some(open), own) if own != Some(open.id) => {
                    open.join(stored.result.findings.iter().chain(&stored.later_findings));
                    self.writer.amend_results(&[stored.seq], Some(open.id), &stored.later_findings).await?;
                    self.effects.joined_case.push(stored.seq);
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) fn set_state(&mut self, result: &StoredResult, to: ResultState) {
        self.effects
            .results
            .extend((result.state != to).then_some((result.seq, Transition { from: result.state, to })));
    }

    pub(super) async fn rule_on(&mut self, rule: &Rule, results: &[StoredResult]) -> Result<DecisionKind> {
        match rule.ruling {
            Ruling::Approve => self.approve(results).await?,
            Ruling::Void => drop(self.void(results).await?),
            Ruling::Ban => drop(self.ban(None)),
        }
        if rule.is_last {
            // Even a ban lifts the restriction: with the case closed, nothing else could.
            self.account.row.state.status.restricted = false;
            self.close_case(rule.ruling.into());
        } else if let Some(case) = &mut self.account.open_case {
            case.pieces.push(self.seq);
        }
        Ok(DecisionKind::Case(rule.ruling))
    }

    fn close_case(&mut self, status: CaseStatus) {
        self.account.row.state.open_case = None;
        if let Some(mut case) = self.account.open_case.take() {
            (case.status, case.version, case.decision) = (status, case.version + 1, Some(self.seq));
            self.effects.case = Some((case.id, Transition { from: CaseStatus::Open, to: status }));
            self.writes.cases.push(case);
        }
    }

    /// For tallies that have been changed along with the log.
    pub(super) fn note_states(&mut self, before: &PlayerLog, after: &PlayerLog) {
        let states = before.results.iter().zip(after.results.values());
        self.effects.results.extend(
            states.filter_map(|((seq, old), new)| Some((*seq, Transition::of(old.state, new.state)?))),
        );
        self.recall_career(after);
    }

    async fn approve(&mut self, results: &[StoredResult]) -> Result<()> {
        let held = results.iter().filter(|stored| stored.state == ResultState::Held);
        let before = self.past(&held.map(|stored| stored.seq).collect_vec()).await?;
        let mut past = before.clone();
        for (seq, finding) in self.account.approve(self.catalog, &mut past, results, self.now) {
            for held in results.iter().filter(|stored| stored.seq == seq) {
                self.add_findings(held, held.case, vec![finding.clone()]).await?;
            }
        }
        self.note_states(&before, &past);
        let found_shared = |by_link: bool| {
            let rules = self.catalog.rules.iter().filter(
                move |rule| matches!(&rule.check, Check::Device { link, .. } if link.is_some() == by_link),
            );
            results.iter().filter(move |stored| {
                let mut findings = stored.result.findings.iter().chain(&stored.later_findings);
                findings.any(|finding| {
                    finding.opens_case() && rules.clone().any(|rule| rule.name == finding.rule)
                })
            })
        };
        self.account.row.state.terms.shares_links |= found_shared(true).next().is_some();
        let seats: BTreeMap<_, _> =
            found_shared(false).filter_map(|stored| stored.result.device.zip(stored.result.seat)).collect();
        for (device, seat) in seats {
            self.effects.cleared_devices.push(device);
            self.writes.seats.push(Seat { device, player: self.account.row.number, seat, cleared: true });
        }
        Ok(())
    }

    pub(super) async fn add_findings(
        &mut self,
        stored: &StoredResult,
        case: Option<CaseId>,
        findings: Vec<Finding>,
    ) -> Result<()> {
        self.writer
            .amend_results(&[stored.seq], case, &[&stored.later_findings[..], &findings].concat())
            .await?;
        self.effects.findings.extend(findings.into_iter().map(|finding| (stored.seq, finding)));
        Ok(())
    }

    pub(crate) async fn void(&mut self, results: &[StoredResult]) -> Result<DecisionKind> {
        for stored in results.iter().filter(|stored| is_voidable(stored)) {
            self.set_state(stored, ResultState::Voided);
        }
        let mut past = self.past(&results.iter().map(|stored| stored.seq).collect_vec()).await?;
        self.refold(&mut past).map(|()| DecisionKind::Void)
    }

    /// Brings the player's probation and tallies into line with the results that this has changed.
    pub(crate) fn refold(&mut self, past: &mut PlayerLog) -> Result<()> {
        self.effects.results.iter().for_each(|(seq, step)| past.set_state(*seq, step.to));
        if !self.effects.results.is_empty() {
            past.review_probation(&mut self.account.row.state, self.now);
        }
        self.recall_career(past);
        past.excuse(&self.effects);
        let Effects { results, excused, unexcused, .. } = &self.effects;
        if excused.len() + unexcused.len() > 0
            || results.iter().any(|(_, step)| [step.from, step.to].contains(&ResultState::Counted))
        {
            self.account.tallies = self.account.tallies.refolded(self.catalog, past);
            self.account.tallies.check_range(self.catalog)?;
        }
        Ok(())
    }

    /// As [`Self::refold`], for what is not a void, and so may overdraw no balance and count no result twice.
    pub(crate) fn refold_with_checks(&mut self, past: &mut PlayerLog) -> Result<()> {
        let before = self.account.tallies.clone();
        self.refold(past)?;
        if self.effects.results.iter().any(|(seq, _)| past.clashes(*seq)) {
            return Err(beside_its_correction());
        }
        self.account
            .tallies
            .overdraft_since(&before, self.catalog)
            .map_or(Ok(()), |finding| Err(EngineError::Refused(finding.message)))
    }

    /// A result that was held is held again for as long as its case can still approve it.
    pub(crate) fn awaits_review(&self, stored: &StoredResult) -> bool {
        stored.result.verdict == Verdict::Held
            && holding_case(stored).is_some_and(|case| Some(case) == self.account.row.state.open_case)
    }

    pub(crate) async fn restore(&mut self, stored: &StoredResult) -> Result<DecisionKind> {
        let mut past = self.past(&[stored.seq]).await?;
        if past.replaced.contains(&stored.seq) {
            return Err(beside_its_correction());
        } else if stored.state != ResultState::Counted {
            if self.awaits_review(stored) {
                self.set_state(stored, ResultState::Held);
            } else {
                let steps = past.count_in_its_line(stored.seq).into_iter();
                self.effects.results.extend(
                    steps.map(|(seq, from)| (seq, Transition { from, to: past.results[&seq].state })),
                );
            }
            self.refold_with_checks(&mut past)?;
        }
        Ok(DecisionKind::Restore)
    }

    /// `status` says whether the name is to stay banned.
    pub(crate) async fn erase(&mut self, status: PlayerStatus, mentions: &Mentions) -> Result<DecisionKind> {
        self.close_case(CaseStatus::Voided);
        let tallies = &mut self.account.tallies;
        let cells = tallies
            .cells()
            .iter()
            .filter_map(|cell| Some((self.catalog.board_by_id(cell.board)?, &cell.table)));
        let buckets = cells
            .filter_map(|(board, table)| Some((board.id, tallies.bucket(board, table)?.clone())))
            .collect_vec();
        tallies.clear();
        let name = self.writer.key().player(&self.account.row.name);
        self.writer.keep_ban(name, &status).await?;
        self.writer.wipe_profile(name).await?;
        let state = std::mem::take(&mut self.account.row.state);
        // A merge's note is about these two alone.
        if state.merges.is_some() {
            for action in self.writer.actions_on(self.account.row.number).await? {
                if action.entry.event.merging().is_some() {
                    self.writer.wipe_note(action.first()).await?;
                }
            }
        }
        // A merged player's results are in their holder's log.
        let past = if state.merged_into().is_some() { PlayerLog::default() } else { self.past(&[]).await? };
        let mut played_in = past.segments(self.catalog);
        played_in.extend(buckets);
        wipe(self.writer, self.catalog, (&self.account.row, mentions), played_in).await?;
        Ok(DecisionKind::Erasure)
    }
}

/// The case that says whether a held result counts. Citing it in a later one does not hold it again.
pub(super) fn holding_case(stored: &StoredResult) -> Option<CaseId> {
    if stored.later_findings.iter().any(Finding::opens_case) { stored.result.case } else { stored.case }
}

fn beside_its_correction() -> EngineError {
    EngineError::Refused(
        "the result was replaced, and would count beside its correction; correct that instead".into(),
    )
}
