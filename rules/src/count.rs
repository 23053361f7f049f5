//! The arithmetic that can refuse a result: overdrafts and overflows.

use scoregate_model::{Action, Catalog, Finding, Mode, Operator, RecordedResult, Tally};

/// The tallies that change if a result counts, by their boards' places, or why it cannot count.
pub fn count(
    catalog: &Catalog,
    tallies: &[Option<Tally>],
    result: &RecordedResult,
) -> Result<Vec<(usize, Tally)>, Finding> {
    let reject = |rule: &str, message| Finding {
        rule: rule.into(),
        action: Action::Reject,
        mode: Mode::Enforce,
        message,
    };
    let mut counted = Vec::new();
    for (index, (board, before)) in catalog.boards.values().zip(tallies).enumerate() {
        let Some(after) = board.ranking.fold(before.as_ref(), result) else { continue };
        let (had, has) = (before.as_ref().map_or(0, Tally::total), after.total());
        if board.ranking.operator == Operator::Balance && has < had && has < 0 {
            let message = format!("it would take the balance on {} from {had} to {has}", board.name);
            return Err(reject(Finding::OVERDRAFT, message));
        }
        if after.standing().is_none() {
            let message = format!("it would take a total on {} out of the 64-bit range", board.name);
            return Err(reject(Finding::OVERFLOW, message));
        }
        counted.push((index, after));
    }
    Ok(counted)
}
