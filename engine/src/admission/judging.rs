//! Runs the rules on each result of a loaded batch in turn, with no I/O.

use scoregate_ledger::Head;
use scoregate_model::{
    CaseId, Event, Finding, Millis, Player, Receipt, RecordedResult, ResultState, Seq, Verdict,
};
use scoregate_rules::{History, Judgement, Subject};

use super::loading::Batch;
use super::replacing::{SetAside, already_voided};
use super::screening::{NewResult, Replaced};
use super::segments::Room;
use super::state::Admission;
use crate::{Clock, Result};

pub(super) struct Judging<'a> {
    admission: &'a Admission,
    batch: &'a mut Batch,
    room: &'a mut Room,
    head: Seq,
    last_case: CaseId,
    now: Millis,
}

impl Batch {
    fn subject(&mut self, player: &Player, result: &RecordedResult) -> Subject<'_> {
        let (account, device) = (&mut self.accounts[player].account, result.linking_device());
        Subject {
            player: &mut account.row.state,
            history: &mut account.history,
            device: device.and_then(|device| self.devices[&device].history.as_mut()),
            device_cleared: device.is_some_and(|device| self.cleared.contains(&(result.player, device))),
            rosters: &mut self.rosters,
        }
    }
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
            if self.admission.game.shared.settings.clock != Clock::Wall {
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
        let (catalog, rules) = (&*self.admission.catalog, &self.admission.catalog.rules[..]);
        let account = &mut self.batch.accounts[player].account;
        let aside =
            old.map(|old| self.batch.corrections.set_aside(catalog, account, (old, result), self.now));
        let named = || result.text.as_ref().and_then(|text| text.replaces.clone()).unwrap_or_default();
        let aside = aside.map(|aside| aside.ok_or_else(|| already_voided(&named()))).transpose()?;

        result.unsegmented = self.room.lacking(catalog, result);
        let (has, had) = (&account.tallies, aside.as_ref().map_or(&account.tallies, |aside| &aside.tallies));
        let counted = scoregate_rules::count(
            catalog,
            |board, table| has.get(board, table),
            |board, table| had.get(board, table),
            result,
        );
        let applies = |place| !catalog.exempts(&rules[place], result);
        let mut judgement = self.batch.subject(player, result).judge(rules, applies, result);
        match counted {
            Err(finding) => judgement.findings.push(finding),
            Ok(counted) if judgement.verdict() == Verdict::Accepted => {
                self.batch.accounts[player].account.store(counted)
            }
            Ok(_) => {}
        }
        if let Some(aside) = aside {
            self.replace(player, aside, &mut judgement)?;
        }

        for &place in &judgement.unjudged {
            *self.batch.unjudged.entry((result.at.day(), place)).or_default() += 1;
        }
        let seq = Seq(self.head.0 + self.batch.writes.events.len() as i64 + 1);
        self.batch.subject(player, result).conclude(rules, judgement, (seq, result), self.now);
        if result.verdict == Verdict::Accepted {
            self.room.take(catalog, result);
        }
        if result.findings.iter().any(Finding::opens_case) {
            let (case, is_new) = self.batch.accounts[player].account.case(&mut self.last_case, self.now);
            case.join(&result.findings);
            (result.case, result.opened_case) = (Some(case.id), is_new);
        }
        self.batch.corrections.note(seq, result);
        Ok(seq)
    }

    /// Voids what a correction has set aside, or puts it back if the correction does not count.
    fn replace(&mut self, player: &Player, aside: SetAside, judgement: &mut Judgement) -> Result<()> {
        let (catalog, open) = (&*self.admission.catalog, &mut self.batch.accounts[player]);
        if judgement.verdict() == Verdict::Accepted {
            // The original may have counted on tables that the correction does not.
            judgement.findings.extend(open.account.tallies.overdraft_since(&aside.tallies, catalog));
        }
        let in_range = open.account.tallies.check_range(catalog);
        if judgement.verdict() != Verdict::Accepted || in_range.is_err() {
            self.batch.corrections.put_back(catalog, &mut open.account, aside);
            return in_range;
        }
        open.account.touch_case(&open.stored);
        let (decision, voided) = self.batch.corrections.void(&open.account, aside);
        for (seq, result) in voided {
            let Some(device) = result.linking_device() else { continue };
            self.admission.devices.forget(&device);
            let history = self.batch.devices.get_mut(&device).and_then(|open| open.history.as_mut());
            history
                .into_iter()
                .for_each(|history| history.remember(&catalog.rules, seq, result, ResultState::Voided));
        }
        self.batch.writes.events.push(Event::Decision(Box::new(decision)));
        Ok(())
    }
}
