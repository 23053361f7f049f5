//! Runs the rules on each result of a loaded batch in turn, with no I/O.

use scoregate_ledger::Head;
use scoregate_model::{
    CaseId, Decision, DecisionKind, Effects, Event, Finding, Millis, Player, Receipt, RecordedResult,
    ResultState, Seq, Transition, Verdict,
};
use scoregate_rules::{History, Subject};

use super::corrections::already_voided;
use super::loading::{Batch, OpenAccount};
use super::screening::{NewResult, Replaced};
use super::segments::Room;
use crate::base::{Clock, Result};
use crate::players::{Bench, PlayerLog};
use crate::write::state::Admission;

pub(super) struct Judging<'a> {
    admission: &'a Admission,
    batch: &'a mut Batch,
    room: &'a mut Room,
    head: Seq,
    last_case: CaseId,
    now: Millis,
}

impl<'a> Judging<'a> {
    pub(super) fn new(
        admission: &'a Admission,
        batch: &'a mut Batch,
        room: &'a mut Room,
        head: Head,
        now: Millis,
    ) -> Self {
        Self { admission, batch, room, head: head.position.seq, last_case: head.last_case, now }
    }

    /// Returns the receipts, and the time to commit at. They are void if a correction was refused.
    pub(super) fn run(mut self) -> (Vec<Receipt>, Millis) {
        let mut receipts = Vec::<Receipt>::with_capacity(self.batch.new.len());
        for NewResult { id, player, mut result, replaces, .. } in std::mem::take(&mut self.batch.new) {
            if self.admission.clock != Clock::Wall {
                self.now = result.at.max(self.now);
            }
            let old = replaces.map(|old| match old {
                Replaced::Recorded(seq) => seq,
                Replaced::New(place) => receipts[place].seq,
            });
            let seq = self.judge(&player, &mut result, old).unwrap_or_else(|refusal| {
                self.batch.corrections.refused.insert(id.clone(), refusal);
                Seq(0)
            });
            receipts.push(result.receipt(id, seq, false));
            self.batch.writes.events.push(Event::Result(Box::new(result)));
        }
        (receipts, self.now)
    }

    /// Returns the result's entry.
    fn judge(&mut self, player: &Player, result: &mut RecordedResult, old: Option<Seq>) -> Result<Seq> {
        let (catalog, batch) = (&*self.admission.catalog, &mut *self.batch);
        let (rules, OpenAccount { account, stored, .. }) = (&catalog.rules[..], &mut batch.accounts[player]);
        let correcting = old.zip(batch.corrections.pasts.get_mut(&result.player));
        if let Some((old, past)) = &correcting {
            // By an earlier correction of this batch.
            if past.results.get(old).is_none_or(|named| named.state == ResultState::Voided) {
                return Err(already_voided(
                    &result.text.take().and_then(|text| text.replaces).unwrap_or_default(),
                ));
            }
            result.original = Some(past.original(*old));
        }
        result.unsegmented = self.room.lacking(catalog, result);

        let (before, device) = (old.map(|_| account.row.state.clone()), result.linking_device());
        let mut subject = Subject {
            player: &mut account.row.state,
            history: &mut account.history,
            device: device.and_then(|device| batch.devices[&device].history.as_mut()),
            device_cleared: device.is_some_and(|device| batch.cleared.contains(&(result.player, device))),
            rosters: &mut batch.rosters,
            links: &mut batch.links,
        };
        let count = |past: Option<&PlayerLog>, verdict| match past {
            Some(past) => account.tallies.count_instead(catalog, result, verdict, past),
            None => Ok(account.tallies.count(catalog, result, verdict, None)),
        };
        let bench = Bench { catalog, rules, now: self.now };
        let (judgement, replaced) = bench.judge(&mut subject, |_| true, result, correcting, count)?;
        if let Some(before) = before.filter(|_| !replaced.is_empty()) {
            let results =
                replaced.iter().map(|&(seq, from)| (seq, Transition { from, to: ResultState::Voided }));
            let effects =
                Effects { results: results.collect(), ..Effects::default() }.between(&before, subject.player);
            let decision = Decision::by_nobody(DecisionKind::Replacement, result.player, effects);
            batch.writes.events.push(Event::Decision(Box::new(decision)));
        }
        for &place in &judgement.unjudged {
            *batch.unjudged.entry((result.at.day(), place)).or_default() += 1;
        }
        let seq = Seq(self.head.0 + batch.writes.events.len() as i64 + 1);
        subject.conclude(rules, judgement, (seq, result), self.now);

        for (seq, _) in replaced {
            account.touch_case(stored);
            batch.corrections.voided.push((seq, ResultState::Voided));
            // One that was rejected has had no place on its device until now.
            let old = &batch.corrections.pasts[&result.player].results[&seq].result;
            let Some(device) = old.linking_device() else { continue };
            self.admission.devices.forget(&device);
            if let Some(history) = batch.devices.get_mut(&device).and_then(|open| open.history.as_mut()) {
                history.remember(rules, seq, old, ResultState::Voided);
            }
        }
        if result.verdict == Verdict::Accepted {
            self.room.take(catalog, result);
        }
        if result.findings.iter().any(Finding::opens_case) {
            let (case, is_new) = account.case(&mut self.last_case, self.now);
            case.join(&result.findings);
            (result.case, result.opened_case) = (Some(case.id), is_new);
        }
        batch.corrections.note(seq, result);
        Ok(seq)
    }
}
