//! Everyone whom a diff has met, numbered in that order. Names and standings are spooled, so a player takes about
//! 12 bytes of memory here.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use itertools::Itertools;
use scoregate_ledger::LedgerError;
use scoregate_model::{Millis, Player, Standing};

use crate::spool::Spool;

const ROWS_A_RUN: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Roster {
    /// Each is a name's length, the name, and any standing's score, time and further columns.
    records: Spool,
    places: Vec<u32>,
    numbers: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

/// Its name, and its standing.
fn parts(record: &[u8]) -> (&[u8], &[u8]) {
    record[2..].split_at(u16::from_le_bytes([record[0], record[1]]).into())
}

fn player(record: &[u8]) -> Player {
    String::from_utf8_lossy(parts(record).0).as_ref().into()
}

fn standing(record: &[u8]) -> Option<Standing> {
    let mut values = parts(record).1.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes));
    Some(Standing { score: values.next()?, achieved_at: Millis(values.next()?), then: values.collect() })
}

impl Roster {
    /// Growing would hold two copies for a moment, so there is also room for some who join meanwhile.
    pub(crate) fn expecting(players: usize) -> Self {
        let places = Vec::with_capacity(players + players / 16);
        Self { places, numbers: HashTable::with_capacity(players), ..Self::default() }
    }

    /// Fails once there is no room for the temporary file, rather than go on to fill the memory.
    pub(crate) fn check(&self) -> Result<(), LedgerError> {
        self.records.failure.as_ref().map_or(Ok(()), |failure| Err(LedgerError::temporary_file(failure)))
    }

    /// Does work in proportion to the players, off the runtime's threads if they are many.
    pub(crate) fn work<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.len() < 1_000 { work() } else { tokio::task::block_in_place(work) }
    }

    pub(crate) fn len(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn numbers(&self) -> std::ops::Range<u32> {
        0..self.len() as u32
    }

    pub(crate) fn find(&self, player: &Player) -> Option<u32> {
        let name = player.as_str().as_bytes();
        let is_theirs = |&number: &u32| parts(&self.records.get(self.places[number as usize])).0 == name;
        self.numbers.find(self.hasher.hash_one(name), is_theirs).copied()
    }

    /// The player's number. One who is new has no standing.
    pub(crate) fn meet(&mut self, player: &Player) -> u32 {
        self.find(player).unwrap_or_else(|| {
            self.set(player, None);
            self.len() as u32 - 1
        })
    }

    pub(crate) fn set(&mut self, player: &Player, standing: Option<&Standing>) {
        let name = player.as_str().as_bytes();
        let mut record = [&(name.len() as u16).to_le_bytes(), name].concat();
        if let Some(Standing { score, then, achieved_at }) = standing {
            record.extend(
                [score, &achieved_at.0].into_iter().chain(then).flat_map(|value| value.to_le_bytes()),
            );
        }
        let (place, new) = (self.records.add(&record), self.len() as u32);
        if let Some(number) = self.find(player) {
            return self.places[number as usize] = place;
        }
        self.places.push(place);
        let hash =
            |&number: &u32| self.hasher.hash_one(parts(&self.records.get(self.places[number as usize])).0);
        self.numbers.insert_unique(self.hasher.hash_one(name), new, hash);
    }

    pub(crate) fn player(&self, number: u32) -> Player {
        player(&self.records.get(self.places[number as usize]))
    }

    pub(crate) fn standing(&self, number: u32) -> Option<Standing> {
        standing(&self.records.get(self.places[number as usize]))
    }

    /// None for one who has no standing.
    pub(crate) fn listed(&self, number: u32) -> Option<(Player, Standing)> {
        let record = self.records.get(self.places[number as usize]);
        standing(&record).map(|standing| (player(&record), standing))
    }

    /// The numbers that `row` gives a row for, in order. Rows are large, so they are sorted a run at a
    /// time, and made again for the merge.
    pub(crate) fn sorted<T>(
        &self,
        row: impl Fn(u32) -> Option<T>,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Vec<u32> {
        let numbered = |number| Some((row(number)?, number));
        let runs = self.numbers().step_by(ROWS_A_RUN).map(|first| {
            let rows = (first..self.numbers().end).take(ROWS_A_RUN).filter_map(numbered);
            let mut run = Vec::with_capacity(ROWS_A_RUN.min(self.len()));
            run.extend(rows.sorted_unstable_by(|a, b| compare(&a.0, &b.0)).map(|(_, number)| number));
            run.into_iter().filter_map(numbered)
        });
        let mut order = Vec::with_capacity(self.len());
        order.extend(runs.kmerge_by(|a, b| compare(&a.0, &b.0).is_lt()).map(|(_, number)| number));
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_and_gaps_that_span_runs_come_out_as_one_sort_would_give_them() {
        let mut roster = Roster::default();
        for number in 0..2 * ROWS_A_RUN as i64 + 1 {
            let standing = Standing { score: number % 3, ..Standing::default() };
            roster.set(&number.to_string().as_str().into(), (number % 7 != 0).then_some(&standing));
        }
        let row = |number| Some((roster.standing(number)?.score, roster.player(number)));
        let mut expected: Vec<_> = roster.numbers().filter(|number| number % 7 != 0).collect();
        expected.sort_by_cached_key(|&number| row(number));
        assert!(roster.sorted(row, Ord::cmp) == expected);
    }
}
