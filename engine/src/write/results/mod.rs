//! Takes one batch of results from what was sent to a commit that is ready.

mod careers;
pub(super) mod corrections;
mod histories;
mod judging;
mod loading;
mod placing;
mod screening;
pub(super) mod segments;

use foldhash::HashSet;
use scoregate_ledger::{Prepared, Writer};
use scoregate_model::{DeviceHash, LinkHash, MatchHash, Millis, Player, Receipt};
use scoregate_rules::{DeviceHistory, History};

use self::corrections::Refused;
use self::judging::Judging;
use self::loading::{Batch, OpenAccount, OpenDevice};
use self::screening::{Screened, screen};
use self::segments::Segments;
use super::grouping::regroup;
use super::shared::SharedRows;
use super::state::{Admission, spare_cleared};
use super::{Receipts, Sent};
use crate::base::{Clock, Result};
use crate::players::Account;

/// A batch that has been judged. The caches already hold its outcome.
pub(super) struct Judged {
    /// None if nothing in it is new.
    pub(crate) prepared: Option<Prepared>,
    pub(crate) answers: Vec<Receipts>,
    pub(crate) touched: Touched,
}

/// What the caches must forget if a batch is not committed.
#[derive(Default)]
pub(crate) struct Touched {
    pub(crate) players: HashSet<Player>,
    pub(crate) devices: HashSet<DeviceHash>,
    matches: Vec<MatchHash>,
    links: Vec<LinkHash>,
    pub(in crate::write) shared: SharedRows,
}

impl Admission {
    pub(super) async fn judge_batch(
        &mut self,
        mut writer: Writer,
        sent: &[Sent],
        doubt_every_id: bool,
    ) -> Result<Judged> {
        let (began, clock) = (self.now(&writer.held_head()), self.clock);
        let received = if let Clock::Replay { started } = clock { started } else { began };
        let mut refused = Refused::default();
        let (screened, receipts, prepared, touched) = loop {
            let in_doubt = |id: &_| self.recent_ids.note(id) || doubt_every_id;
            let context = (&*self.catalog, self.log.key());
            let (screened, new) = screen(&mut writer, context, sent, &refused, received, in_doubt).await?;
            if new.is_empty() {
                break (screened, Vec::new(), None, Touched::default());
            }
            let mut batch = self.load(&mut writer, new, sent, began).await?;
            let times = batch.new.iter().map(|item| item.result.at).collect();
            let mut room =
                self.segments.survey(&mut writer, batch.segments_joined(&self.catalog).into_iter()).await?;
            let (receipts, now) = Judging::new(self, &mut batch, &mut room, writer.held_head(), began).run();
            if batch.corrections.refused.is_empty() {
                self.gather_writes(&mut writer, &mut batch, now).await?;
                // The survey was only of the segments that a result can be refused room in.
                self.segments
                    .record(&mut writer, &mut batch.writes, self.catalog.is_plain().then_some(room))
                    .await?;
                let shared = SharedRows::written_by(&batch.writes);
                let prepared = writer.prepare(std::mem::take(&mut batch.writes), now, self.log.now());
                break (
                    screened,
                    receipts,
                    Some(prepared),
                    Touched { shared, ..self.put_back(batch, times) },
                );
            }
            refused.extend(batch.corrections.refused);
        };
        let answer = |item| match item {
            Screened::New(place) => Ok(receipts[place].clone()),
            Screened::Repeat(place) => Ok(Receipt { duplicate: true, ..receipts[place].clone() }),
            Screened::Answered(answer) => *answer,
        };
        let answers = screened.into_iter().map(|items| items.into_iter().map(answer).collect()).collect();
        Ok(Judged { prepared, answers, touched })
    }

    pub(crate) fn forget(&mut self, touched: &Touched) {
        self.segments = Segments::default();
        touched.players.iter().for_each(|player| self.accounts.forget(player));
        touched.links.iter().for_each(|link| self.links.forget(link));
        touched.matches.iter().for_each(|hash| self.rosters.forget(hash));
        touched.devices.iter().for_each(|device| self.devices.forget(device));
    }

    async fn gather_writes(&self, writer: &mut Writer, batch: &mut Batch, now: Millis) -> Result<()> {
        let flipped =
            batch.accounts.values_mut().filter(|open| open.account.is_shown_or_hidden_since(&open.stored));
        let flipped = flipped.map(|open| &mut open.account).collect();
        Account::complete_tallies(writer, &self.catalog, flipped).await?;
        self.place_newcomers(writer, batch).await?;
        for open in batch.accounts.values_mut() {
            open.account.write_changes(&open.stored, &self.catalog, &mut batch.writes);
            open.account.tallies.mark_stored();
        }
        for (&(day, place), &count) in &batch.unjudged {
            batch.writes.rule_counts.insert((day, self.catalog.rules[place].name.clone()), (0, count));
        }
        writer.set_result_states(&batch.corrections.voided).await?;
        regroup(writer, &self.catalog, self.pipeline.shared_rows(), &mut batch.writes).await?;
        spare_cleared(writer, &self.catalog, &mut batch.writes, now).await
    }

    fn put_back(&self, mut batch: Batch, times: Vec<Millis>) -> Touched {
        let touched = Touched {
            players: batch.accounts.keys().cloned().collect(),
            devices: batch.devices.keys().copied().collect(),
            matches: batch.roster_slots.iter().map(|slot| slot.1).collect(),
            links: batch.link_slots.keys().copied().collect(),
            shared: SharedRows::default(),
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
        for (link, (slot, results)) in batch.link_slots {
            let Some(mut history) = batch.links.remove(&link) else { continue };
            history.trim(rules, last_time(&results));
            self.keep_link(link, history, slot);
        }
        for (id, hash, slot) in batch.roster_slots {
            let roster = batch.rosters.remove(&id).unwrap_or_default();
            let bytes = 2 * size_of::<OpenDevice>() + roster.bytes();
            self.rosters.put_back(&hash, roster, slot, bytes);
        }
        touched
    }
}
