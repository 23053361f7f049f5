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
    for board in catalog.boards.values() {
        for table in board.tables(result) {
            let before = tally_in(board.id, &table);
            let Some(after) = board.ranking.fold(before, result) else { continue };
            overdraft(board, had_in(board.id, &table), Some(&after))
                .or_else(|| overflow(board, &after))
                .map_or(Ok(()), Err)?;
            counted.push((board.id, table, after));
        }
    }
    Ok(counted)
}

/// A change may not take a balance below zero, or further below it.
pub fn overdraft(board: &Board, before: Option<&Tally>, after: Option<&Tally>) -> Option<Finding> {
    let (had, has) = (before.map_or(0, Tally::total), after.map_or(0, Tally::total));
    (board.ranking.operator == Operator::Balance && has < had && has < 0).then(|| {
        reject(Finding::OVERDRAFT, format!("it would take the balance on {} from {had} to {has}", board.name))
    })
}

pub fn overflow(board: &Board, tally: &Tally) -> Option<Finding> {
    let message = || format!("it would take a total on {} out of the 64-bit range", board.name);
    tally.standing().is_none().then(|| reject(Finding::OVERFLOW, message()))
}

fn reject(rule: &str, message: String) -> Finding {
    Finding::new(rule, Action::Reject, Mode::Enforce, message)
}
