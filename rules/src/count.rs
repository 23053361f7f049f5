//! The arithmetic that can refuse a result: overdrafts and overflows.

use scoregate_model::{
    Action, Board, BoardId, Catalog, Finding, Mode, Operator, RecordedResult, TableKey, Tally,
};

/// The tallies that change if a result counts, or why it cannot count. `had_in` gives the tallies that an overdraft
/// is measured from, which for a correction are those from before its original was set aside.
pub fn count<'a>(
    catalog: &Catalog,
    tally_in: impl Fn(BoardId, &TableKey) -> Option<&'a Tally>,
    had_in: impl Fn(BoardId, &TableKey) -> Option<&'a Tally>,
    result: &RecordedResult,
) -> Result<Vec<(BoardId, TableKey, Tally)>, Finding> {
    let mut counted = Vec::new();
    for board in catalog.tallied() {
        for table in board.tables(result) {
            let before = tally_in(board.id, &table);
            let Some(after) = board.ranking.fold(before, result) else { continue };
            overdraft(board, &table, had_in(board.id, &table), Some(&after))
                .or_else(|| overflow(board, &table, &after))
                .map_or(Ok(()), Err)?;
            counted.push((board.id, table, after));
        }
    }
    Ok(counted)
}

/// A change may not take a balance below zero, or further below it. A shadow refuses nothing, here or for an overflow.
pub fn overdraft(
    board: &Board,
    table: &TableKey,
    before: Option<&Tally>,
    after: Option<&Tally>,
) -> Option<Finding> {
    let is_balance = board.ranking.operator == Operator::Balance;
    let [had, has] = [before, after].map(|tally| tally.filter(|_| is_balance).map_or(0, Tally::total));
    (has < had && has < 0 && board.decides(table.period())).then(|| {
        reject(Finding::OVERDRAFT, format!("it would take the balance on {} from {had} to {has}", board.name))
    })
}

pub fn overflow(board: &Board, table: &TableKey, tally: &Tally) -> Option<Finding> {
    let message = || format!("it would take a total on {} out of the 64-bit range", board.name);
    (!tally.fits_in_64_bits() && board.is_to_decide(table.period()))
        .then(|| reject(Finding::OVERFLOW, message()))
}

fn reject(rule: &str, message: String) -> Finding {
    Finding::new(rule, Action::Reject, Mode::Enforce, message)
}
