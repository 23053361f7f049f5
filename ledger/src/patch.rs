//! How a revision differs from an earlier copy. A ban takes one row out and shifts all below it, which is two
//! pieces here, however large the table.

use std::collections::BTreeMap;
use std::ops::Range;

use scoregate_model::TableKey;
use serde::{Deserialize, Serialize};

use crate::CopiedRow;

/// Every read of a revision loads its patch, so past this it is stored whole.
const SIZE_MAX: usize = 20_000;

/// A table that is not named is as it is in the base. This is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch(pub(crate) BTreeMap<TableKey, Pieces>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pieces {
    /// In order.
    pub(crate) runs: Vec<Run>,
    /// The rows that the base lacks, in order.
    pub(crate) added: Vec<CopiedRow>,
}

/// Consecutive rows of the base, all moved alike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    /// The first row's place in the base.
    from: u64,
    count: u64,
    place_shift: i64,
    rank_shift: i64,
}

impl Patch {
    pub fn added(&self) -> Vec<(&TableKey, &CopiedRow)> {
        self.0.iter().flat_map(|(table, pieces)| pieces.added.iter().map(move |row| (table, row))).collect()
    }
}

impl Run {
    fn in_base(&self) -> Range<u64> {
        self.from..self.from + self.count
    }

    fn shifted(&self, in_base: Range<u64>) -> Range<u64> {
        in_base.start.saturating_add_signed(self.place_shift)
            ..in_base.end.saturating_add_signed(self.place_shift)
    }
}

impl Pieces {
    /// A table as it is in the base.
    pub(crate) fn whole(count: u64) -> Self {
        Self { runs: vec![Run { from: 1, count, place_shift: 0, rank_shift: 0 }], added: Vec::new() }
    }

    pub(crate) fn total(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum::<u64>() + self.added.len() as u64
    }

    /// A row of the base as the revision has it.
    pub(crate) fn carry(&self, row: CopiedRow) -> Option<CopiedRow> {
        let run = self.runs.get(self.runs.partition_point(|run| run.in_base().end <= row.place))?;
        (run.from <= row.place).then(|| CopiedRow {
            place: row.place.saturating_add_signed(run.place_shift),
            rank: row.rank.saturating_add_signed(run.rank_shift),
            ..row
        })
    }

    /// Where the base has the rows that the revision has at these places.
    pub(crate) fn places_in_base(&self, places: &Range<u64>) -> impl Iterator<Item = u64> {
        self.runs.iter().flat_map(move |run| {
            let own = run.shifted(run.in_base());
            (own.start.max(places.start)..own.end.min(places.end))
                .map(|place| place.saturating_add_signed(-run.place_shift))
        })
    }

    /// The places of the rows that `other`, a patch of the same table, also has. With `at_same_rank`, only those.
    pub(crate) fn shared_with(&self, other: &Self, at_same_rank: bool) -> Vec<Range<u64>> {
        let shared = self.runs.iter().flat_map(|run| {
            let own = run.in_base();
            let first = other.runs.partition_point(|theirs| theirs.in_base().end <= own.start);
            let met = other.runs[first..].iter().take_while(move |theirs| theirs.from < own.end);
            met.filter(move |theirs| !at_same_rank || theirs.rank_shift == run.rank_shift)
                .map(move |theirs| run.shifted(own.start.max(theirs.from)..own.end.min(theirs.in_base().end)))
        });
        shared.collect()
    }
}

/// Builds a patch from the rows of a revision and of its base, met in order, one table after another.
#[derive(Default)]
pub struct Patcher {
    patch: Patch,
    /// The table under way, and how many rows the base has had in it.
    table: Option<(TableKey, Pieces, u64)>,
    size: usize,
    rows: usize,
}

impl Patcher {
    /// `old` is a row of the base and `new` one of the revision. If both are given, they are of one standing.
    pub fn meet(&mut self, table: &TableKey, old: Option<&CopiedRow>, new: Option<&CopiedRow>) {
        if self.table.as_ref().is_some_and(|(current, ..)| current != table) {
            self.end_table();
        }
        let (_, pieces, in_base) = self.table.get_or_insert_with(|| (table.clone(), Pieces::default(), 0));
        *in_base += u64::from(old.is_some());
        self.rows += usize::from(new.is_some());
        match (old, new) {
            (Some(old), Some(new)) => {
                let (place_shift, rank_shift) =
                    (new.place as i64 - old.place as i64, new.rank as i64 - old.rank as i64);
                match pieces.runs.last_mut() {
                    Some(run)
                        if (run.in_base().end, run.place_shift, run.rank_shift)
                            == (old.place, place_shift, rank_shift) =>
                    {
                        run.count += 1;
                    }
                    _ => pieces.runs.push(Run { from: old.place, count: 1, place_shift, rank_shift }),
                }
            }
            (None, Some(new)) => pieces.added.push(new.clone()),
            (_, None) => {}
        }
    }

    fn end_table(&mut self) {
        if let Some((table, pieces, _)) =
            self.table.take().filter(|(_, pieces, in_base)| *pieces != Pieces::whole(*in_base))
        {
            self.size += 1 + pieces.runs.len() + pieces.added.len();
            self.patch.0.insert(table, pieces);
        }
    }

    pub fn is_too_large(&self) -> bool {
        let under_way =
            self.table.as_ref().map_or(0, |(_, pieces, _)| pieces.runs.len() + pieces.added.len());
        self.size + under_way > SIZE_MAX
    }

    /// None where the revision is better stored whole, as the base of those to come.
    pub fn finish(mut self) -> Option<Patch> {
        self.end_table();
        (!self.is_too_large() && self.size <= self.rows).then_some(self.patch)
    }
}
