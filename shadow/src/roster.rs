//! Everyone whom a diff has met, numbered in that order. It is most of a diff's memory, so it is kept in
//! columns: about 35 bytes a player, and their name.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use itertools::Itertools;
use scoregate_model::{Millis, Player, Standing};

/// In place of a time, for a player with no standing.
const UNLISTED: i64 = i64::MIN;
const ROWS_A_RUN: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Roster {
    names: Names,
    numbers: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    /// Each score, with when it was achieved.
    scores: Vec<(i64, i64)>,
    then: Vec<Vec<i64>>,
}

#[derive(Default)]
struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    fn get(&self, number: u32) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start..self.ends[number as usize]]
    }
}

impl Roster {
    /// Growing would hold two copies for a moment, so there is also room for some who join meanwhile.
    pub(crate) fn expecting(players: usize) -> Self {
        let room = players + players / 16;
        let names = Names { text: String::with_capacity(16 * room), ends: Vec::with_capacity(room) };
        Self {
            names,
            numbers: HashTable::with_capacity(players),
            scores: Vec::with_capacity(room),
            ..Self::default()
        }
    }

    /// Does work in proportion to the players, off the runtime's threads if they are many.
    pub(crate) fn work<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.len() < 1_000 { work() } else { tokio::task::block_in_place(work) }
    }

    pub(crate) fn len(&self) -> usize {
        self.scores.len()
    }

    pub(crate) fn numbers(&self) -> std::ops::Range<u32> {
        0..self.len() as u32
    }

    pub(crate) fn find(&self, player: &Player) -> Option<u32> {
        let name = player.as_str();
        self.numbers.find(self.hasher.hash_one(name), |&number| self.names.get(number) == name).copied()
    }

    /// The player's number. One who is new has no standing.
    pub(crate) fn meet(&mut self, player: &Player) -> u32 {
        self.find(player).unwrap_or_else(|| {
            let (number, hash) = (self.len() as u32, |name: &str| self.hasher.hash_one(name));
            self.names.text.push_str(player.as_str());
            self.names.ends.push(self.names.text.len());
            self.scores.push((0, UNLISTED));
            self.then.iter_mut().for_each(|column| column.push(0));
            self.numbers.insert_unique(hash(player.as_str()), number, |&other| hash(self.names.get(other)));
            number
        })
    }

    pub(crate) fn set(&mut self, player: &Player, standing: Option<&Standing>) {
        let number = self.meet(player) as usize;
        self.scores[number] =
            standing.map_or((0, UNLISTED), |standing| (standing.score, standing.achieved_at.0));
        let then = standing.map_or(&[][..], |standing| &standing.then);
        self.then.resize_with(then.len().max(self.then.len()), || vec![0; self.scores.len()]);
        for (place, column) in self.then.iter_mut().enumerate() {
            column[number] = then.get(place).copied().unwrap_or(0);
        }
    }

    pub(crate) fn player(&self, number: u32) -> Player {
        self.names.get(number).into()
    }

    pub(crate) fn standing(&self, number: u32) -> Option<Standing> {
        let (score, time) = self.scores[number as usize];
        let then = self.then.iter().map(|column| column[number as usize]).collect();
        (time != UNLISTED).then_some(Standing { score, then, achieved_at: Millis(time) })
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
