//! Judges one batch of results in order, and gathers what that writes.

use foldhash::HashSet;
use scoregate_ledger::{Sealed, Writer};
use scoregate_model::{
    DeviceHash, Event, Finding, MatchHash, Millis, Player, Receipt, RecordedResult, ResultState, Verdict,
};
use scoregate_rules::{DeviceHistory, History, Subject};

use super::accounts::Account;
use super::loading::{Batch, OpenAccount, OpenDevice};
use super::replacing::Refused;
use super::screening::{NewResult, Replaced, Screened, screen};
use super::segments::{Room, Segments};
use super::state::Admission;
use super::{Receipts, Sent};
use crate::{Clock, Result, wall_time};

/// A batch that has been judged. The caches already hold its outcome.
pub(super) struct Judged {
    /// None if nothing in it is new.
    pub(super) sealed: Option<Sealed>,
    pub(super) answers: Vec<Receipts>,
    pub(super) touched: Touched,
}

/// What the caches must forget if a batch is not committed.
#[derive(Default)]
pub(super) struct Touched {
    pub(super) players: HashSet<Player>,
    pub(super) devices: HashSet<DeviceHash>,
    matches: Vec<MatchHash>,
}

impl Admission {
    pub(super) async fn judge_batch(
        &mut self,
        mut writer: Writer,
        sent: &[Sent],
        doubt_every_id: bool,
    ) -> Result<Judged> {
        let (began, clock) = (self.now(&writer.held_head()), self.game.shared.settings.clock);
        let received = if let Clock::Replay { started } = clock { started } else { began };
        let mut refused = Refused::default();
        let (screened, receipts, sealed, touched) = loop {
            let in_doubt = |id: &_| self.pipeline.recent_ids.note(id) || doubt_every_id;
            let context = (&*self.catalog, self.game.log.key());
            let (screened, new) = screen(&mut writer, context, sent, &refused, received, in_doubt).await?;
            if new.is_empty() {
                break (screened, Vec::new(), None, Touched::default());
            }
            let (mut batch, mut now) = (self.load(&mut writer, new).await?, began);
            let times = batch.new.iter().map(|item| item.result.at).collect();
            let mut room =
                self.segments.survey(&mut writer, batch.segments_joined(&self.catalog).into_iter()).await?;
            let receipts = self.judge(&writer, &mut batch, &mut room, &mut now);
            if batch.corrections.refused.is_empty() {
                self.gather_writes(&mut writer, &mut batch, now).await?;
                self.segments.record(&mut writer, &mut batch.writes, Some(room)).await?;
                let sealed = writer.seal(std::mem::take(&mut batch.writes), now, wall_time());
                break (screened, receipts, Some(sealed), self.put_back(batch, times));
            }
            refused.extend(batch.corrections.refused);
        };
        let answer = |item| match item {
            Screened::New(place) => Ok(receipts[place].clone()),
            Screened::Repeat(place) => Ok(Receipt { duplicate: true, ..receipts[place].clone() }),
            Screened::Answered(answer) => *answer,
        };
        let answers = screened.into_iter().map(|items| items.into_iter().map(answer).collect()).collect();
        Ok(Judged { sealed, answers, touched })
    }

    pub(super) fn forget(&mut self, touched: &Touched) {
        self.segments = Segments::default();
        touched.players.iter().for_each(|player| self.accounts.forget(player));
        touched.matches.iter().for_each(|hash| self.rosters.forget(hash));
        touched.devices.iter().for_each(|device| self.devices.forget(device));
    }

    async fn gather_writes(&self, writer: &mut Writer, batch: &mut Batch, now: Millis) -> Result<()> {
        let flipped =
            batch.accounts.values_mut().filter(|open| open.account.is_shown_or_hidden_since(&open.stored));
        let flipped = flipped.map(|open| &mut open.account).collect();
        Account::complete_tallies(writer, &self.catalog, flipped).await?;
        for open in batch.accounts.values_mut() {
            open.account.write_changes(&open.stored, &self.catalog, &mut batch.writes);
            open.account.tallies.mark_stored();
        }
        writer.set_result_states(&batch.corrections.voided).await?;
        super::periods::mark(writer, &self.catalog, &mut batch.writes, now).await
    }

    /// Runs the rules on each result in turn, with no I/O.
    fn judge(&self, writer: &Writer, batch: &mut Batch, room: &mut Room, now: &mut Millis) -> Vec<Receipt> {
        let (head, replaying) = (writer.held_head(), self.game.shared.settings.clock != Clock::Wall);
        let (mut seq, mut last_case) = (head.position.seq, head.last_case);
        let mut receipts = Vec::<Receipt>::with_capacity(batch.new.len());
        for NewResult { id, player, mut result, replaces, .. } in batch.new.drain(..) {
            let old = replaces.map(|old| match old {
                Replaced::Recorded(stored) => stored.seq,
                Replaced::New(place) => receipts[place].seq,
            });
            if let Some(old) = old
                && let Some((decision, voided)) =
                    batch.corrections.void(&self.catalog, &mut batch.accounts[&player].account, old)
            {
                if let Some(device) = voided.linking_device() {
                    self.devices.forget(&device);
                    let history = batch.devices.get_mut(&device).and_then(|open| open.history.as_mut());
                    history.into_iter().for_each(|history| {
                        history.remember(&self.catalog.rules, old, voided, ResultState::Voided)
                    });
                }
                batch.writes.events.push(Event::Decision(Box::new(decision)));
                seq = seq.next();
            }
            seq = seq.next();
            if replaying {
                *now = result.at.max(*now);
            }
            let (account, device) = (&mut batch.accounts[&player].account, result.linking_device());
            result.unsegmented = room.lacking(&self.catalog, &result);
            let counted = scoregate_rules::count(
                &self.catalog,
                |board, table| account.tallies.get(board, table),
                &result,
            );
            let subject = Subject {
                first_seen: account.row.state.first_seen,
                status: &mut account.row.state.status,
                history: &mut account.history,
                career: account
                    .row
                    .state
                    .career
                    .as_deref_mut()
                    .filter(|career| career.rules_seq == self.catalog.rules_seq),
                device: device.and_then(|device| batch.devices[&device].history.as_mut()),
                device_cleared: device.is_some_and(|device| batch.cleared.contains(&(result.player, device))),
                rosters: &mut batch.rosters,
            };
            let rules = &self.catalog.rules[..];
            let applies = |place, result: &RecordedResult| !self.catalog.exempts(&rules[place], result);
            scoregate_rules::decide(
                (rules, applies),
                (seq, &mut result),
                subject,
                counted.as_ref().err().cloned(),
                *now,
            );
            if let (Verdict::Accepted, Ok(counted)) = (result.verdict, counted) {
                account.store(counted);
                room.take(&self.catalog, &result);
            }
            if result.findings.iter().any(Finding::opens_case) {
                let (case, is_new) = account.case(&mut last_case, *now);
                case.join(&result.findings);
                (result.case, result.opened_case) = (Some(case.id), is_new);
            }
            batch.corrections.note(seq, &result);
            old.inspect(|&old| batch.corrections.check(&self.catalog, account, &id, (old, seq)));
            receipts.push(result.receipt(id, seq, false));
            batch.writes.events.push(Event::Result(Box::new(result)));
        }
        receipts
    }

    fn put_back(&self, mut batch: Batch, times: Vec<Millis>) -> Touched {
        let touched = Touched {
            players: batch.accounts.keys().cloned().collect(),
            devices: batch.devices.keys().copied().collect(),
            matches: batch.roster_slots.iter().map(|slot| slot.1).collect(),
        };
        let rules = &self.catalog.rules;
        let last_time = |results: &[usize]| results.last().map_or(Millis::MIN, |&place| times[place]);
        for (name, OpenAccount { mut account, slot, results, .. }) in batch.accounts {
            account.history.trim(rules, last_time(&results));
            let bytes = account.bytes();
            self.accounts.put_back(&name, account, slot, bytes);
        }
        for (hash, OpenDevice { history, slot, results }) in batch.devices {
            let Some(mut history) = history else { continue };
            history.trim(rules, last_time(&results));
            let bytes = 2 * size_of::<DeviceHistory>() + 32 * history.size();
            self.devices.put_back(&hash, history, slot, bytes);
        }
        for (id, hash, slot) in batch.roster_slots {
            let roster = batch.rosters.remove(&id).unwrap_or_default();
            let bytes = 2 * size_of::<OpenDevice>() + roster.bytes();
            self.rosters.put_back(&hash, roster, slot, bytes);
        }
        touched
    }
}
