//! Cuts very many of one player's results into parts that each fit a commit.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_ledger::{Segment, StoredResult};
use scoregate_model::{Catalog, Operator, RecordedResult, Seq};

pub(super) const RESULTS_A_COMMIT: usize = 5_000;

/// What some results add to each balance.
#[derive(Default)]
struct Net(BTreeMap<Segment, i128>);

impl Net {
    fn add(&mut self, catalog: &Catalog, result: &RecordedResult, sign: i128) {
        for board in catalog.tallied().filter(|board| board.ranking.operator == Operator::Balance) {
            let amount = board.ranking.fold(None, result).map_or(0, |tally| tally.total());
            board
                .tables(result)
                .for_each(|table| *self.0.entry((board.id, table)).or_default() += sign * amount);
        }
    }

    fn goes_the_way_of(&self, other: &Self) -> bool {
        self.0.iter().all(|(table, own)| own.signum() * other.0[table].signum() >= 0)
    }
}

/// A line of corrections stays in one part. Every part moves each balance the way that the whole does, so none
/// is ever outside of what it was and what it will be. `moves` says which results start or stop counting.
pub(super) fn cut(
    catalog: &Catalog,
    results: &[StoredResult],
    moves: impl Fn(&StoredResult) -> bool,
) -> Vec<Vec<Seq>> {
    let line = |stored: &&StoredResult| stored.result.original.unwrap_or(stored.seq);
    let (mut parts, mut part, mut own, mut rest) = (Vec::new(), Vec::new(), Net::default(), Net::default());
    results.iter().filter(|stored| moves(stored)).for_each(|stored| rest.add(catalog, &stored.result, 1));
    for (_, line) in &results.iter().sorted_by_key(line).chunk_by(line) {
        if part.len() >= RESULTS_A_COMMIT && own.goes_the_way_of(&rest) {
            parts.push(std::mem::take(&mut part));
            own = Net::default();
        }
        for stored in line {
            part.push(stored.seq);
            if moves(stored) {
                own.add(catalog, &stored.result, 1);
                rest.add(catalog, &stored.result, -1);
            }
        }
    }
    parts.push(part);
    parts
}
