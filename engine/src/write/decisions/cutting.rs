//! Cuts very many of one player's results into parts that each fit a commit, and checks that those can all be done.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_ledger::{Segment, StoredResult};
use scoregate_model::{Board, Catalog, Effects, Finding, Operator, RecordedResult, ResultState, Ruling, Seq};

use super::sweeps::{Sweep, sound_original};
use crate::players::{PlayerLog, is_voidable};

pub(super) const RESULTS_A_COMMIT: usize = 5_000;

/// What some results add to each balance.
#[derive(Default)]
struct Net(BTreeMap<Segment, i128>);

pub(super) fn balances(catalog: &Catalog) -> impl Iterator<Item = &Board> {
    catalog.tallied().filter(|board| board.ranking.operator == Operator::Balance)
}

impl Net {
    fn add(&mut self, catalog: &Catalog, result: &RecordedResult, sign: i128) {
        for board in balances(catalog) {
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

/// Leaves out what a ruling would not change.
pub(super) fn cut_case(
    catalog: &Catalog,
    past: &PlayerLog,
    mut results: Vec<StoredResult>,
    ruling: Ruling,
) -> Vec<Vec<Seq>> {
    if ruling == Ruling::Void {
        results.retain(is_voidable);
        return cut(catalog, past, results, Sweep::Void);
    }
    // An approval also clears each device that a rule has found shared.
    let found = |stored: &StoredResult| {
        let rules =
            stored.result.findings.iter().chain(&stored.later_findings).map(|finding| finding.rule.clone());
        (stored.result.device, rules.collect_vec(), (stored.state == ResultState::Held).then_some(stored.seq))
    };
    cut(catalog, past, results.into_iter().unique_by(found).collect(), Sweep::Count)
}

/// Every part moves each balance the way that the whole does, so none is ever outside of what it was and what it will be.
/// `past` is needed only for corrections in a game with a balance.
pub(super) fn cut(
    catalog: &Catalog,
    past: &PlayerLog,
    mut results: Vec<StoredResult>,
    sweep: Sweep,
) -> Vec<Vec<Seq>> {
    if sweep == Sweep::Excuse {
        results.iter_mut().for_each(|stored| stored.result.late.clear());
    }
    let all: BTreeSet<_> = results.iter().map(|stored| stored.seq).collect();
    // A correction starts or stops counting in exchange for another result of its line.
    let exchanged = |stored: &StoredResult| match sweep {
        Sweep::Count => past.rivals(stored.seq).map(|(seq, _)| seq).filter(|&seq| seq < stored.seq).last(),
        Sweep::Disown => sound_original(past, &all, stored),
        Sweep::Void | Sweep::Excuse => None,
    };
    let add = |net: &mut Net, stored: &StoredResult, sign: i128| {
        if stored.state != ResultState::Voided
            && (stored.state == ResultState::Counted) != (sweep == Sweep::Count)
        {
            net.add(catalog, &stored.result, sign);
            exchanged(stored).inspect(|seq| net.add(catalog, &past.results[seq].result, -sign));
        }
    };
    // Disowning a correction goes by what else of its line is disowned.
    let line = |stored: &&StoredResult| {
        stored.result.original.filter(|_| sweep == Sweep::Disown).unwrap_or(stored.seq)
    };
    let (mut parts, mut part, mut own, mut rest) = (Vec::new(), Vec::new(), Net::default(), Net::default());
    results.iter().for_each(|stored| add(&mut rest, stored, 1));
    for (_, line) in &results.iter().sorted_by_key(line).chunk_by(line) {
        if part.len() >= RESULTS_A_COMMIT && own.goes_the_way_of(&rest) {
            parts.push(std::mem::take(&mut part));
            own = Net::default();
        }
        for stored in line {
            part.push(stored.seq);
            add(&mut own, stored, 1);
            add(&mut rest, stored, -1);
        }
    }
    parts.push(part);
    parts
}

/// What several parts would overdraw together, though each may fit alone.
pub(super) fn overdraft(catalog: &Catalog, mut past: PlayerLog, parts: &[Effects]) -> Option<Finding> {
    let tallies =
        |past: &PlayerLog| BTreeMap::from_iter(balances(catalog).flat_map(|board| past.tallies_on(board)));
    let before = tallies(&past);
    for effects in parts {
        for (seq, step) in &effects.results {
            if past.results.get(seq).is_some_and(|own| own.state == step.from) {
                past.set_state(*seq, step.to);
            }
        }
        past.excuse(effects);
    }
    let after = tallies(&past);
    before.keys().chain(after.keys()).find_map(|key| {
        scoregate_rules::overdraft(catalog.board_by_id(key.0)?, &key.1, before.get(key), after.get(key))
    })
}
