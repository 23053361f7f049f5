//! The results that some detectors watch, kept small, and found by player, by second, by match and by link.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash};

use scoregate_model::{Millis, Outcome, PlayerNumber, RecordedResult, ResultState, Seq, Transition};

const CROWD: usize = 500;
const USES_MAX: usize = 500;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Play {
    pub(crate) at: Millis,
    pub(crate) seq: Seq,
    /// Not a number where the result lacks the stat.
    pub(crate) score: f32,
    /// Here and in the next three, 0 is none.
    pub(crate) duration_ms: u32,
    pub(crate) device: u32,
    pub(crate) game_match: u32,
    pub(crate) team: u32,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) has_own_time: bool,
    pub(crate) is_in_play: bool,
}

impl Play {
    pub(crate) fn shares_match_with(&self, other: &Self) -> bool {
        self.game_match != 0 && self.game_match == other.game_match
    }

    fn second(&self) -> Option<u32> {
        u32::try_from(self.at.0 / 1_000).ok().filter(|_| self.has_own_time)
    }

    pub(crate) fn is_timed_match(&self) -> bool {
        self.game_match != 0 && self.duration_ms > 0
    }
}

/// When a player was first and last on a device, or on another link.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    pub(crate) link: u32,
    pub(crate) is_device: bool,
    pub(crate) first: Millis,
    pub(crate) last: Millis,
}

#[derive(Default)]
pub(crate) struct Record {
    /// In order of play, unless the player is due to be judged.
    pub(crate) plays: Vec<Play>,
    /// In order of link.
    pub(crate) uses: Vec<Use>,
    /// When the account was made, or failing that when it first played.
    pub(crate) born: Option<Millis>,
}

/// Pairs of a key and a player. Two keys may share a short hash, and are then taken for one.
#[derive(Default)]
pub(crate) struct Index(BTreeSet<(u32, u32)>);

impl Index {
    fn add(&mut self, key: u32, player: PlayerNumber) {
        self.0.insert((key, player.0 as u32));
    }

    fn remove(&mut self, key: u32, player: PlayerNumber) {
        self.0.remove(&(key, player.0 as u32));
    }

    pub(crate) fn between(&self, low: u32, high: u32) -> impl Iterator<Item = PlayerNumber> + Clone {
        self.0
            .range((low, 0)..)
            .take_while(move |pair| pair.0 <= high)
            .map(|pair| PlayerNumber(pair.1.into()))
    }

    pub(crate) fn at(&self, key: u32) -> impl Iterator<Item = PlayerNumber> + Clone {
        self.between(key, key)
    }
}

#[derive(Default)]
pub(crate) struct Population {
    pub(crate) players: BTreeMap<PlayerNumber, Record>,
    pub(crate) by_second: Index,
    pub(crate) by_match: Index,
    pub(crate) by_link: Index,
    /// The links that too many share to tie anybody together. Their users are not indexed.
    crowded: BTreeSet<u32>,
    uses: usize,
    pub(crate) plays: usize,
    /// The players with something new, each with the earliest time that it touches.
    pub(crate) stirred: BTreeMap<PlayerNumber, Millis>,
}

fn short_hash(value: impl Hash) -> u32 {
    (foldhash::quality::FixedState::default().hash_one(value) as u32).max(1)
}

/// A quarter at a time: doubling would leave much of the memory empty.
fn make_room<T>(list: &mut Vec<T>) {
    if list.len() == list.capacity() {
        list.reserve_exact(1 + list.len() / 4);
    }
}

impl Population {
    /// An elder had results in entries that have been forgotten, so this is not their first.
    pub(crate) fn add(&mut self, seq: Seq, result: &RecordedResult, stat: Option<&str>, is_elder: bool) {
        let (player, team) = (result.player, result.text.as_ref().and_then(|text| text.team.as_ref()));

        let play = Play {
            at: result.at,
            seq,
            score: stat.and_then(|stat| result.stat(stat)).map_or(f32::NAN, |score| score as f32),
            duration_ms: result.duration_ms.map_or(0, |duration| duration.try_into().unwrap_or(u32::MAX)),
            game_match: result.game_match().map_or(0, short_hash),
            team: team.map_or(0, short_hash),
            device: result.device.map_or(0, |device| device.0 as u32),
            outcome: result.outcome,
            has_own_time: result.has_own_time(),
            is_in_play: ResultState::from(result.verdict).is_in_play(),
        };
        play.second().inspect(|&second| self.by_second.add(second, player));
        if play.is_timed_match() {
            self.by_match.add(play.game_match, player);
        }
        self.plays += 1;
        self.stir(player, play.at);
        let record = self.players.entry(player).or_default();
        make_room(&mut record.plays);
        record.plays.push(play);
        // History that is imported with no times would all be born on the day of the import.
        let is_dated = !is_elder && (play.has_own_time || (result.at_defaulted && !result.backfill));
        record.born =
            [record.born, result.account_created(), is_dated.then_some(play.at)].into_iter().flatten().min();

        let device = result.linking_device().map(|device| (device.0 as u32, true));
        for (link, is_device) in device.into_iter().chain(result.links().map(|link| (link.0 as u32, false))) {
            let found = record.uses.binary_search_by_key(&link, |own| own.link);
            if found.is_err() && record.uses.len() == USES_MAX {
                continue;
            }
            let place = found.unwrap_or_else(|place| {
                make_room(&mut record.uses);
                record.uses.insert(place, Use { link, is_device, first: play.at, last: play.at });
                self.uses += 1;
                if !self.crowded.contains(&link) {
                    self.by_link.add(link, player);
                    // Counting costs as much as the crowd is large, so it is done only now and then.
                    if short_hash(seq).is_multiple_of(64) && self.by_link.at(link).nth(CROWD).is_some() {
                        self.crowded.insert(link);
                    }
                }
                place
            });
            let own = &mut record.uses[place];
            (own.first, own.last) = (own.first.min(play.at), own.last.max(play.at));
        }
    }

    pub(crate) fn is_crowded(&self, link: u32) -> bool {
        self.crowded.contains(&link)
    }

    pub(crate) fn stir(&mut self, player: PlayerNumber, from: Millis) {
        self.stirred.entry(player).and_modify(|earliest| *earliest = from.min(*earliest)).or_insert(from);
    }

    pub(crate) fn restate(&mut self, player: PlayerNumber, steps: &[(Seq, Transition<ResultState>)]) {
        let states: BTreeMap<_, _> = steps.iter().map(|(seq, step)| (*seq, step.to.is_in_play())).collect();
        for play in self.players.get_mut(&player).into_iter().flat_map(|record| &mut record.plays) {
            play.is_in_play = states.get(&play.seq).copied().unwrap_or(play.is_in_play);
        }
    }

    pub(crate) fn erase(&mut self, player: PlayerNumber) {
        let Some(record) = self.players.remove(&player) else { return };
        (self.plays, self.uses) = (self.plays - record.plays.len(), self.uses - record.uses.len());
        for play in &record.plays {
            play.second().inspect(|&second| self.by_second.remove(second, player));
            self.by_match.remove(play.game_match, player);
        }
        record.uses.iter().for_each(|own| self.by_link.remove(own.link, player));
    }

    /// Puts the stirred players' plays in order, and hands them over.
    pub(crate) fn take_stirred(&mut self) -> BTreeMap<PlayerNumber, Millis> {
        let mut stirred = std::mem::take(&mut self.stirred);
        stirred.retain(|player, _| {
            self.players
                .get_mut(player)
                .map(|record| record.plays.sort_by_key(|play| (play.at, play.seq)))
                .is_some()
        });
        stirred
    }

    /// Returns the last player who had a result among those entries.
    pub(crate) fn forget_through(&mut self, seq: Seq) -> PlayerNumber {
        let mut last = PlayerNumber::default();
        (self.by_second, self.by_match, self.by_link) = Default::default();
        self.players.retain(|&player, Record { plays, uses, .. }| {
            if plays.extract_if(.., |play| play.seq <= seq).count() > 0 {
                last = player;
                let earliest = plays.iter().map(|play| play.at).min().unwrap_or(Millis::MAX);
                uses.retain(|own| own.last >= earliest);
                plays.shrink_to_fit();
            }
            !plays.is_empty()
        });
        let records = || self.players.iter().map(|(player, record)| (record, player.0 as u32));
        let plays =
            || records().flat_map(|(record, player)| record.plays.iter().map(move |play| (play, player)));
        self.by_second.0 = plays().filter_map(|(play, player)| Some((play.second()?, player))).collect();
        self.by_match.0 =
            plays().filter(|own| own.0.is_timed_match()).map(|own| (own.0.game_match, own.1)).collect();
        let uses =
            || records().flat_map(|(record, player)| record.uses.iter().map(move |own| (own.link, player)));
        self.by_link.0 = uses().filter(|own| !self.crowded.contains(&own.0)).collect();
        (self.plays, self.uses) = (plays().count(), uses().count());
        last
    }

    /// An estimate, with the room that lists and trees leave empty.
    pub(crate) fn bytes(&self) -> usize {
        let indexed = self.by_second.0.len() + self.by_match.0.len() + self.by_link.0.len();
        let lists = self.plays * size_of::<Play>() + self.uses * size_of::<Use>();
        lists * 5 / 4 + 18 * indexed + 2 * size_of::<(PlayerNumber, Record)>() * self.players.len()
    }
}
