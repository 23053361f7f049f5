//! The arithmetic that can refuse a result: overdrafts and overflows.

use scoregate_model::{Action, BoardId, Catalog, Finding, Mode, Operator, RecordedResult, TableKey, Tally};

/// The tallies that change if a result counts, or why it cannot count.
pub fn count<'a>(
    catalog: &Catalog,
    tally_in: impl Fn(BoardId, &TableKey) -> Option<&'a Tally>,
    result: &RecordedResult,
) -> Result<Vec<(BoardId, TableKey, Tally)>, Finding> {
    let reject = |rule: &str, message| Finding {
        rule: rule.into(),
        action: Action::Reject,
        mode: Mode::Enforce,
        message,
    };
    let mut counted = Vec::new();
    for board in catalog.boards.values() {
        for table in board.tables(result) {
            let before = tally_in(board.id, &table);
            let Some(after) = board.ranking.fold(before, result) else { continue };
            let (had, has) = (before.map_or(0, Tally::total), after.total());
            if board.ranking.operator == Operator::Balance && has < had && has < 0 {
                return Err(reject(
                    Finding::OVERDRAFT,
                    format!("it would take the balance on {} from {had} to {has}", board.name),
                ));
            } else if after.standing().is_none() {
                return Err(reject(
                    Finding::OVERFLOW,
                    format!("it would take a total on {} out of the 64-bit range", board.name),
                ));
            }
            counted.push((board.id, table, after));
        }
    }
    Ok(counted)
}
