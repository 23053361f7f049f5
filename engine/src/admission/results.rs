//! Judges one batch of results: a few set-wide reads, then decisions in order.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use scoregate_ledger::{PlayerRow, PlayerState, Sealed, Seat, StoredResult, Timeline, Writer, Writes};
use scoregate_model::{
    Catalog, Check, DeviceHash, Event, Finding, MatchHash, Millis, Player, PlayerNumber, Receipt,
    RecordedResult, ResultState, Verdict, limits,
};
use scoregate_rules::{DeviceHistory, History, Roster, Rosters, Subject};

use super::accounts::{Account, Stored};
use super::cache::Slot;
use super::histories::{self, Reader};
use super::replacing::Corrections;
use super::screening::{NewResult, Replaced, Screened, screen};
use super::state::Admission;
use super::{Receipts, Sent};
use crate::past::Past;
use crate::{Clock, Result, wall_time};

const SEATS_CACHED_MAX: usize = 8;

type Ordered<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

struct OpenAccount {
    account: Account,
    stored: Stored,
    slot: Slot<Account>,
    /// The places of this player's results in the batch.
    results: Vec<usize>,
}

struct OpenDevice {
    history: Option<DeviceHistory>,
    slot: Slot<DeviceHistory>,
    results: Vec<usize>,
}

struct Batch {
    new: Vec<NewResult>,
    accounts: Ordered<Player, OpenAccount>,
    devices: Ordered<DeviceHash, OpenDevice>,
    /// The players whom a reviewer has approved on a device.
    cleared: HashSet<(PlayerNumber, DeviceHash)>,
    rosters: Rosters,
    roster_slots: Vec<(CompactString, MatchHash, Slot<Roster>)>,
    corrections: Corrections,
    writes: Writes,
}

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
    players: Vec<Player>,
    devices: Vec<DeviceHash>,
    matches: Vec<MatchHash>,
}

impl Admission {
    pub(super) async fn judge_batch(
        &mut self,
        mut writer: Writer,
        sent: &[Sent],
        doubt_every_id: bool,
    ) -> Result<Judged> {
        let (mut now, clock) = (self.now(&writer.held_head()), self.game.shared.settings.clock);
        let received = if let Clock::Replay { started } = clock { started } else { now };
        let in_doubt = |id: &_| self.pipeline.recent_ids.note(id) || doubt_every_id;
        let context = (&*self.catalog, self.game.log.key(), &mut self.segments);
        let (screened, new, segments) = screen(&mut writer, context, sent, received, in_doubt).await?;
        let (mut receipts, mut sealed, mut touched) = (Vec::new(), None, Touched::default());
        if !new.is_empty() {
            let accounts = self.open_accounts(&mut writer, &new).await?;
            let mut batch = Batch {
                new,
                accounts,
                devices: Ordered::default(),
                cleared: HashSet::default(),
                rosters: Rosters::default(),
                roster_slots: Vec::new(),
                corrections: Corrections::default(),
                writes: Writes { segments, ..Writes::default() },
            };
            self.seat(&mut writer, &mut batch).await?;
            self.read_tallies(&mut writer, &mut batch).await?;
            self.read_histories(&mut writer, &mut batch).await?;
            self.read_careers(&mut writer, &mut batch).await?;
            self.read_rosters(&mut writer, &mut batch).await?;
            let times = batch.new.iter().map(|item| item.result.at).collect();
            receipts = self.judge(&writer, &mut batch, &mut now);
            self.gather_writes(&mut writer, &mut batch, now).await?;
            sealed = Some(writer.seal(std::mem::take(&mut batch.writes), now, wall_time()));
            touched = self.put_back(batch, times);
        }
        let answer = |item| match item {
            Screened::New(place) => Ok(receipts[place].clone()),
            Screened::Repeat(place) => Ok(Receipt { duplicate: true, ..receipts[place].clone() }),
            Screened::Answered(answer) => *answer,
        };
        let answers = screened.into_iter().map(|items| items.into_iter().map(answer).collect()).collect();
        Ok(Judged { sealed, answers, touched })
    }

    pub(super) fn forget(&self, touched: &Touched) {
        touched.players.iter().for_each(|player| self.accounts.forget(player));
        touched.matches.iter().for_each(|hash| self.rosters.forget(hash));
        touched.devices.iter().for_each(|device| self.devices.forget(device));
    }

    async fn open_accounts(
        &self,
        writer: &mut Writer,
        new: &[NewResult],
    ) -> Result<Ordered<Player, OpenAccount>> {
        let mut wanted = Ordered::with_capacity_and_hasher(new.len(), Default::default());
        for (place, item) in new.iter().enumerate() {
            wanted
                .entry(&item.player)
                .or_insert_with(|| (self.accounts.take(&item.player), Vec::new()))
                .1
                .push(place);
        }
        let uncached: Vec<_> =
            wanted.iter().filter(|(_, ((account, _), _))| account.is_none()).map(|(&name, _)| name).collect();
        let rows = writer.players_by_name(&uncached).await?;
        for account in Account::load_without_tallies(writer, rows).await? {
            if let Some(((found, _), _)) = wanted.get_mut(&account.row.name) {
                *found = Some(account);
            }
        }
        let mut last_player = writer.held_head().last_player;
        let opened = wanted.into_iter().map(|(name, ((known, slot), results))| {
            let is_new = known.is_none();
            let account = known.unwrap_or_else(|| {
                last_player.0 += 1;
                let state = PlayerState { first_seen: new[results[0]].result.at, ..PlayerState::default() };
                Account::new(PlayerRow { number: last_player, name: name.clone(), state })
            });
            let mut stored = account.stored();
            stored.state = stored.state.filter(|_| !is_new);
            (name.clone(), OpenAccount { account, stored, slot, results })
        });
        Ok(opened.collect())
    }

    /// Gives each result its player's number, and that player's seat on its device.
    async fn seat(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let mut seats: Ordered<(PlayerNumber, DeviceHash), Option<Seat>> = Ordered::default();
        let mut unread = Vec::new();
        for (place, item) in batch.new.iter_mut().enumerate() {
            let open = &batch.accounts[&item.player];
            item.result.player = open.account.row.number;
            let Some(hash) = item.result.device.filter(|_| item.links_players) else { continue };
            let opened = batch.devices.entry(hash).or_insert_with(|| {
                let (history, slot) = self.devices.take(&hash);
                OpenDevice { history, slot, results: Vec::new() }
            });
            opened.results.push(place);
            seats.entry((item.result.player, hash)).or_insert_with(|| {
                let cached = open.account.seats.iter().find(|seat| seat.device == hash).copied();
                if cached.is_none() && open.stored.state.is_some() {
                    unread.push((item.result.player, hash));
                }
                cached
            });
        }
        for seat in writer.seats(&unread).await? {
            seats.insert((seat.player, seat.device), Some(seat));
        }

        let gaining: Vec<_> = seats.iter().filter(|(_, seat)| seat.is_none()).map(|(key, _)| key.1).collect();
        let mut seat_counts: HashMap<_, _> = writer.seat_counts(&gaining).await?.into_iter().collect();

        for item in batch.new.iter_mut().filter(|item| item.links_players) {
            let (player, Some(device)) = (item.result.player, item.result.device) else { continue };
            let seat = *seats[&(player, device)].get_or_insert_with(|| {
                let taken = seat_counts.entry(device).or_insert(0);
                let seat = Seat { device, player, seat: *taken, cleared: false };
                *taken += 1;
                batch.writes.seats.push(seat);
                seat
            });
            item.result.seat = Some(seat.seat);
            batch.cleared.extend(seat.cleared.then_some((player, device)));
            let cached = &mut batch.accounts[&item.player].account.seats;
            if !cached.contains(&seat) {
                cached.truncate(SEATS_CACHED_MAX - 1);
                cached.insert(0, seat);
            }
        }
        Ok(())
    }

    /// Those of the tables on which the results would count. A correction can change any of its player's.
    async fn read_tallies(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let (mut wanted, mut correcting) = (Vec::new(), Vec::new());
        for OpenAccount { account, results, .. } in batch.accounts.values_mut() {
            for item in results.iter().map(|&place| &batch.new[place]) {
                for board in self.catalog.boards.values() {
                    for table in board.tables(&item.result) {
                        if !account.tallies.knows(board.id, &table) {
                            account.tallies.expect(board.id, table.clone());
                            wanted.push((board.id, table, account.row.number));
                        }
                    }
                }
            }
            if results.iter().any(|&place| batch.new[place].replaces.is_some()) {
                correcting.push(account);
            }
        }
        batch.corrections = Corrections::read(
            writer,
            &correcting.iter().map(|account| account.row.number).collect::<Vec<_>>(),
        )
        .await?;
        Account::complete_tallies(writer, &self.catalog, correcting).await?;
        let rows = writer.tallies(&wanted).await?;
        if !rows.is_empty() {
            let mut by_number: HashMap<_, _> = batch
                .accounts
                .values_mut()
                .map(|open| (open.account.row.number, &mut open.account.tallies))
                .collect();
            for row in rows {
                by_number.entry(row.player).and_modify(|tallies| tallies.learn(row));
            }
        }
        Ok(())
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

    async fn read_histories(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let (rules, new) = (&self.catalog.rules[..], &batch.new);
        let players = batch.accounts.values_mut().map(|open| Reader {
            owner: open.account.row.number.0,
            history: &mut open.account.history,
            results: &open.results,
        });
        histories::read(writer, Timeline::Player, rules, new, players.collect()).await?;

        let devices = batch.devices.iter_mut().filter_map(|(hash, open)| {
            let needed =
                open.results.iter().any(|&place| DeviceHistory::is_needed(rules, &new[place].result));
            let history = needed.then(|| open.history.get_or_insert_default())?;
            Some(Reader { owner: hash.0, history, results: &open.results })
        });
        histories::read(writer, Timeline::Device, rules, new, devices.collect()).await
    }

    /// A player's whole past is read only once after each change to the rules or to their results.
    async fn read_careers(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let Catalog { rules, rules_seq, .. } = &*self.catalog;
        if !scoregate_rules::needs_career(rules) {
            return Ok(());
        }
        let is_stale = |open: &&mut OpenAccount| {
            open.account.row.state.career.as_ref().is_none_or(|career| career.rules_seq != *rules_seq)
        };
        let stale: Vec<_> = batch.accounts.values_mut().filter(is_stale).collect();
        let known: Vec<_> = stale
            .iter()
            .filter(|open| open.stored.state.is_some())
            .map(|open| open.account.row.number)
            .collect();
        let pasts = Past::read(writer, &known).await?;
        for OpenAccount { account, .. } in stale {
            let counted = pasts.get(&account.row.number).into_iter().flat_map(Past::counted);
            account.row.state.career = Some(Box::new(scoregate_rules::career_of(rules, *rules_seq, counted)));
        }
        Ok(())
    }

    async fn read_rosters(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        if !self.catalog.rules.iter().any(|rule| matches!(rule.check, Check::Pair { .. })) {
            return Ok(());
        }
        let mut unread = Vec::new();
        for item in &batch.new {
            for id in
                batch.accounts[&item.player].account.history.matches_needed(&self.catalog.rules, &item.result)
            {
                batch.rosters.entry(id).or_insert_with_key(|id| {
                    let hash = self.game.log.key().game_match(id);
                    let (roster, slot) = self.rosters.take(&hash);
                    batch.roster_slots.push((id.clone(), hash, slot));
                    unread.extend(roster.is_none().then_some(hash));
                    roster.unwrap_or_default()
                });
            }
        }
        for StoredResult { result, .. } in
            writer.results_of_matches(&unread, limits::PAIR_ROSTER as i64).await?
        {
            let id = result.text.as_ref().and_then(|text| text.game_match.as_ref());
            id.and_then(|id| batch.rosters.get_mut(id)).into_iter().for_each(|roster| roster.add(&result));
        }
        Ok(())
    }

    /// Runs the rules on each result in turn, with no I/O.
    fn judge(&self, writer: &Writer, batch: &mut Batch, now: &mut Millis) -> Vec<Receipt> {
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
            }
            if result.findings.iter().any(Finding::opens_case) {
                let (case, is_new) = account.case(&mut last_case, *now);
                case.join(&result.findings);
                (result.case, result.opened_case) = (Some(case.id), is_new);
            }
            batch.corrections.note(seq, &result);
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
