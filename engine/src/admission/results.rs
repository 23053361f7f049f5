//! Judges one batch of results: a few set-wide reads, then decisions in order.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use scoregate_ledger::{PlayerRow, PlayerState, Sealed, Seat, Timeline, Writer, Writes};
use scoregate_model::{
    Case, CaseId, CaseStatus, DeviceHash, Event, Millis, Player, PlayerNumber, Receipt, RecordedResult,
};
use scoregate_rules::{DeviceHistory, History, PlayerHistory, Subject};

use super::accounts::{Account, Stored};
use super::cache::Slot;
use super::histories::{self, Reader};
use super::screening::{NewResult, Screened, screen};
use super::state::Admission;
use super::{Receipts, Sent};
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
        let (screened, new) =
            screen(&mut writer, (&self.catalog.definition, self.game.log.key()), sent, received, in_doubt)
                .await?;
        let (mut receipts, mut sealed, mut touched) = (Vec::new(), None, Touched::default());
        if !new.is_empty() {
            let accounts = self.open_accounts(&mut writer, &new).await?;
            let mut batch = Batch {
                new,
                accounts,
                devices: Ordered::default(),
                cleared: HashSet::default(),
                writes: Writes::default(),
            };
            self.seat(&mut writer, &mut batch).await?;
            self.read_histories(&mut writer, &mut batch).await?;
            let times = batch.new.iter().map(|item| item.result.at).collect();
            receipts = self.judge(&writer, &mut batch, &mut now);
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
        for account in Account::load(writer, &self.catalog, rows).await? {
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
                Account::new(
                    PlayerRow { number: last_player, name: name.clone(), state },
                    &self.catalog,
                    PlayerHistory::empty(),
                )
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

    /// Runs the rules on each result in turn, with no I/O, and gathers what the commit writes.
    fn judge(&self, writer: &Writer, batch: &mut Batch, now: &mut Millis) -> Vec<Receipt> {
        let (head, replaying) = (writer.held_head(), self.game.shared.settings.clock != Clock::Wall);
        let (mut seq, mut last_case) = (head.position.seq, head.last_case);
        let mut receipts = Vec::with_capacity(batch.new.len());
        for NewResult { id, player, mut result, .. } in batch.new.drain(..) {
            seq = seq.next();
            if replaying {
                *now = result.at.max(*now);
            }
            let (account, device) = (&mut batch.accounts[&player].account, result.linking_device());
            let subject = Subject {
                first_seen: account.row.state.first_seen,
                status: &mut account.row.state.status,
                tallies: &mut account.tallies,
                history: &mut account.history,
                device: device.and_then(|device| batch.devices[&device].history.as_mut()),
                device_cleared: device.is_some_and(|device| batch.cleared.contains(&(result.player, device))),
            };
            scoregate_rules::decide(&self.catalog, seq, &mut result, subject, *now);
            join_case(account, &mut result, &mut last_case, *now);
            receipts.push(result.receipt(id, seq, false));
            batch.writes.events.push(Event::Result(Box::new(result)));
        }
        for open in batch.accounts.values() {
            open.account.write_changes(&open.stored, &self.catalog, &mut batch.writes);
        }
        receipts
    }

    fn put_back(&self, batch: Batch, times: Vec<Millis>) -> Touched {
        let touched = Touched {
            players: batch.accounts.keys().cloned().collect(),
            devices: batch.devices.keys().copied().collect(),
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
        touched
    }
}

fn join_case(account: &mut Account, result: &mut RecordedResult, last_case: &mut CaseId, now: Millis) {
    let mut rules = result
        .findings
        .iter()
        .filter(|finding| finding.opens_case())
        .map(|finding| finding.rule.clone())
        .peekable();
    if rules.peek().is_none() {
        return;
    }
    let case = account.open_case.get_or_insert_with(|| {
        last_case.0 += 1;
        Case {
            id: *last_case,
            player: result.player,
            status: CaseStatus::Open,
            version: 0,
            rules: Default::default(),
            result_count: 0,
            opened_at: now,
        }
    });
    case.version += 1;
    case.result_count += 1;
    case.rules.extend(rules);
    (result.case, account.row.state.open_case) = (Some(case.id), Some(case.id));
}
