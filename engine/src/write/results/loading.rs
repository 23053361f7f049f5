//! Reads all that judging a batch of results needs, in a few set-wide queries.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use scoregate_ledger::{LedgerError, Seat, Segment, Session, StoredResult, Timeline, Writer, Writes};
use scoregate_model::{
    Catalog, Check, DeviceHash, LinkHash, MatchHash, Millis, Player, PlayerNumber, TableKey, limits,
};
use scoregate_rules::{DeviceHistory, LinkHistories, LinkHistory, Roster, Rosters, links_watched};

use super::corrections::{Corrections, Doomed};
use super::histories;
use super::histories::Reader;
use super::screening::NewResult;
use crate::base::Result;
use crate::players::{Account, Stored};
use crate::write::Sent;
use crate::write::cache::Slot;
use crate::write::state::Admission;

const SEATS_CACHED_MAX: usize = 8;

pub(super) type Ordered<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

pub(super) struct OpenAccount {
    pub(super) account: Account,
    pub(super) stored: Stored,
    pub(super) slot: Slot<Account>,
    /// The places of this player's results in the batch.
    pub(super) results: Vec<usize>,
}

pub(super) struct OpenDevice {
    pub(super) history: Option<DeviceHistory>,
    pub(super) slot: Slot<DeviceHistory>,
    pub(super) results: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub(super) new: Vec<NewResult>,
    pub(super) accounts: Ordered<Player, OpenAccount>,
    pub(super) devices: Ordered<DeviceHash, OpenDevice>,
    /// The players whom a reviewer has approved on a device.
    pub(super) cleared: HashSet<(PlayerNumber, DeviceHash)>,
    pub(super) rosters: Rosters,
    pub(super) roster_slots: Vec<(CompactString, MatchHash, Slot<Roster>)>,
    pub(super) links: LinkHistories,
    /// Each with where its history came from, and the places of its results in the batch.
    pub(super) link_slots: Ordered<LinkHash, (Slot<LinkHistory>, Vec<usize>)>,
    pub(super) corrections: Corrections,
    /// How many results each rule could not judge, by day and the rule's place.
    pub(super) unjudged: HashMap<(i64, usize), i64>,
    pub(super) writes: Writes,
}

impl Batch {
    /// The segments in which a result would give its player their first row.
    pub(super) fn segments_joined(&self, catalog: &Catalog) -> Vec<Segment> {
        let mut joined = Vec::new();
        for board in catalog.all().filter(|board| {
            board.is_ranked() && board.times_live() > 0 && !board.ranking.segment_by.is_empty()
        }) {
            for item in &self.new {
                let tallies = &self.accounts[&item.player].account.tallies;
                let is_new = |table: &TableKey| table.is_segment() && tallies.get(board.id, table).is_none();
                joined.extend(board.tables(&item.result).filter(is_new).map(|table| (board.id, table)));
            }
        }
        joined
    }
}

/// Only a read that touches on the commit under way has to wait for it.
fn session(writer: &mut Writer, must_wait: bool) -> &mut Session {
    if must_wait { writer } else { writer.aside() }
}

impl Admission {
    /// Takes what it finds out of the caches, so a batch that is dropped leaves nothing there.
    pub(super) async fn load(
        &self,
        writer: &mut Writer,
        mut new: Vec<NewResult>,
        sent: &[Sent],
        now: Millis,
    ) -> Result<Batch> {
        let mut accounts = self.open_accounts(writer, &new).await?;
        while accounts.values().any(|open| open.account.row.state.merged_into().is_some()) {
            self.follow_merges(writer, accounts, &mut new).await?;
            accounts = self.open_accounts(writer, &new).await?;
        }
        let mut batch = Batch { accounts, new, ..Batch::default() };
        self.read_careers(writer, &mut batch, sent).await?;
        let newcomers = batch.accounts.values_mut().filter(|open| open.stored.state.is_none());
        batch.writes.events =
            Account::inherit_bans(writer, newcomers.map(|open| &mut open.account).collect(), now).await?;
        self.seat(writer, &mut batch).await?;
        if batch.new.iter().any(|item| item.replaces.is_some()) {
            let in_force = (self.projections.view().era, &*self.catalog);
            batch.corrections = Corrections::read(writer, in_force, &batch.new, sent).await?;
        }
        self.read_tallies(writer, &mut batch).await?;
        self.read_histories(writer, &mut batch).await?;
        self.read_links(writer, &mut batch).await?;
        self.read_rosters(writer, &mut batch).await?;
        Ok(batch)
    }

    /// Gives merged players' results to whom they were merged into, and puts all the accounts back.
    async fn follow_merges(
        &self,
        writer: &mut Writer,
        accounts: Ordered<Player, OpenAccount>,
        new: &mut [NewResult],
    ) -> Result<()> {
        let holders =
            accounts.values().filter_map(|open| open.account.row.state.merged_into()).unique().collect_vec();
        let names: HashMap<_, _> = writer
            .aside()
            .players_by_number(&holders)
            .await?
            .into_iter()
            .map(|row| (row.number, row.name))
            .collect();
        for (name, OpenAccount { account, stored, slot, results }) in accounts {
            if let Some(holder) = account.row.state.merged_into() {
                // Another gateway has erased both since this one was cached.
                let Some(holder) = names.get(&holder) else { return Err(LedgerError::WriteConflict.into()) };
                for place in results {
                    new[place].result.sent_as.get_or_insert(account.row.number);
                    new[place].player = holder.clone();
                }
            }
            if stored.state.is_some() {
                let bytes = account.bytes();
                self.accounts.put_back(&name, account, slot, bytes);
            }
        }
        Ok(())
    }

    async fn open_accounts(
        &self,
        writer: &mut Writer,
        new: &[NewResult],
    ) -> Result<Ordered<Player, OpenAccount>> {
        let mut wanted = Ordered::with_capacity_and_hasher(new.len(), Default::default());
        for (place, item) in new.iter().enumerate() {
            let take = || (self.accounts.take(&item.player), Vec::new());
            wanted.entry(&item.player).or_insert_with(take).1.push(place);
        }
        let uncached: Vec<_> =
            wanted.iter().filter(|(_, ((account, _), _))| account.is_none()).map(|(&name, _)| name).collect();
        let session = session(writer, uncached.iter().any(|name| self.pipeline.is_writing(name)));
        let rows = session.players_by_name(&uncached).await?;
        for account in Account::load_without_tallies(session, rows).await? {
            if let Some(((found, _), _)) = wanted.get_mut(&account.row.name) {
                *found = Some(account);
            }
        }
        let mut last_player = writer.held_head().last_player;
        let opened = wanted.into_iter().map(|(name, ((known, slot), results))| {
            let newcomer = || Account::newcomer(name, &mut last_player, new[results[0]].result.at);
            let (stored, account) = known.map_or_else(newcomer, |account| (account.stored(), account));
            (name.clone(), OpenAccount { account, stored, slot, results })
        });
        Ok(opened.collect())
    }

    /// Gives each result its player's number, and that player's seat on its device.
    async fn seat(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let mut seats: Ordered<(PlayerNumber, DeviceHash), Option<Seat>> = Ordered::default();
        let (mut unread, mut must_wait) = (Vec::new(), false);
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
                    must_wait |= self.pipeline.is_writing(&item.player);
                }
                cached
            });
        }
        for seat in session(writer, must_wait).seats(&unread).await? {
            seats.insert((seat.player, seat.device), Some(seat));
        }

        let gaining: Vec<_> = seats.iter().filter(|(_, seat)| seat.is_none()).map(|(key, _)| key.1).collect();
        let must_wait = gaining.iter().any(|device| self.pipeline.is_seating(device));
        let mut seat_counts: HashMap<_, _> =
            session(writer, must_wait).seat_counts(&gaining).await?.into_iter().collect();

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
        let (mut wanted, mut correcting, mut must_wait) = (Vec::new(), Vec::new(), false);
        for OpenAccount { account, results, .. } in batch.accounts.values_mut() {
            for item in results.iter().map(|&place| &batch.new[place]) {
                for board in self.catalog.tallied() {
                    for table in board.tables(&item.result) {
                        // A new place gives a row in its bucket under every ranking.
                        let kin = board.places().into_iter().flat_map(|_| self.catalog.family(board.family));
                        for board in kin.chain([board]) {
                            if !account.tallies.knows(board.id, &table) {
                                account.tallies.expect(board.id, table.clone());
                                wanted.push((board.id, table.clone(), account.row.number));
                                must_wait |= self.pipeline.is_writing(&account.row.name);
                            }
                        }
                    }
                }
            }
            if results.iter().any(|&place| batch.new[place].replaces.is_some()) {
                correcting.push(account);
            }
        }

        Account::complete_tallies(writer, &self.catalog, correcting).await?;
        let rows = session(writer, must_wait).tallies(&wanted).await?;
        if !rows.is_empty() {
            let accounts = batch.accounts.values_mut().map(|open| &mut open.account);
            let mut by_number: HashMap<_, _> =
                accounts.map(|own| (own.row.number, &mut own.tallies)).collect();
            for row in rows {
                by_number.entry(row.player).and_modify(|tallies| tallies.learn(row));
            }
        }
        Ok(())
    }

    async fn read_histories(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let (rules, new, doomed) =
            (&self.catalog.rules[..], &batch.new, &batch.corrections.doomed(&batch.new));
        let (mut apart, mut written) = (Vec::new(), Vec::new());
        for (name, OpenAccount { account, results, .. }) in &mut batch.accounts {
            let readers = if self.pipeline.is_writing(name) { &mut written } else { &mut apart };
            let merged = account.row.state.merged_from().map(|sender| sender.0).collect();
            readers.push(Reader {
                owner: account.row.number.0,
                merged,
                history: &mut account.history,
                results,
            });
        }
        histories::read(writer.aside(), Timeline::Player, rules, (new, doomed), apart).await?;
        histories::read(writer, Timeline::Player, rules, (new, doomed), written).await?;

        let devices = batch.devices.iter_mut().filter_map(|(hash, open)| {
            let needed =
                open.results.iter().any(|&place| DeviceHistory::is_needed(rules, &new[place].result));
            let history = needed.then(|| open.history.get_or_insert_default())?;
            Some(Reader { owner: hash.0, merged: Vec::new(), history, results: &open.results })
        });
        histories::read(writer, Timeline::Device, rules, (new, &Doomed::new()), devices.collect()).await
    }

    async fn read_links(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let (rules, mut histories) = (&self.catalog.rules[..], Vec::new());
        let mut doomed = Doomed::new();
        for ((_, seq), old) in batch.corrections.doomed(&batch.new) {
            doomed.extend(links_watched(rules, &old.result).map(|link| ((link.0, seq), old)));
        }
        let sent = batch.new.iter().enumerate().flat_map(|(place, item)| {
            links_watched(rules, &item.result).map(move |link| (link, Some(place)))
        });
        // What a correction replaces may have been played on another link, whose history must lose it.
        for (link, place) in sent.chain(doomed.keys().map(|key| (LinkHash(key.0), None))) {
            let opened = batch.link_slots.entry(link).or_insert_with(|| {
                let (history, slot) = self.links.take(&link);
                histories.push(history.unwrap_or_else(|| LinkHistory::new(link)));
                (slot, Vec::new())
            });
            opened.1.extend(place);
        }
        let readers = batch.link_slots.iter().zip(&mut histories).map(|((link, (_, results)), history)| {
            Reader { owner: link.0, merged: Vec::new(), history, results }
        });
        histories::read(writer, Timeline::Link, rules, (&batch.new, &doomed), readers.collect()).await?;
        batch.links = batch.link_slots.keys().copied().zip(histories).collect();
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
                    let hash = self.log.key().game_match(id);
                    let (roster, slot) = self.rosters.take(&hash);
                    batch.roster_slots.push((id.clone(), hash, slot));
                    unread.extend(roster.is_none().then_some(hash));
                    roster.unwrap_or_default()
                });
            }
        }
        for StoredResult { result, .. } in writer.rosters(&unread, limits::PAIR_ROSTER as i64).await? {
            let id = result.text.as_ref().and_then(|text| text.game_match.as_ref());
            id.and_then(|id| batch.rosters.get_mut(id)).into_iter().for_each(|roster| roster.add(&result));
        }
        Ok(())
    }
}
