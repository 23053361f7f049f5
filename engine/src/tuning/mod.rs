//! Trying rules on the log before they are switched on.

mod backtest;
mod suggest;
mod trial;

use scoregate_ledger::{ListedRow, Listing};
use scoregate_model::Board;

pub use self::backtest::{
    Agreement, Backtest, BacktestOptions, CaseLoad, ChangedVerdict, Fired, TopChange, VerdictShift,
};
pub use self::suggest::{Suggestion, Suggestions};
use crate::{Game, Result};

const ENTRIES_A_PAGE: i64 = 5_000;
const TOP: usize = 100;

/// The least value that at least this share of a list, which must not be empty, does not exceed.
pub(crate) fn percentile(values: &mut [i64], percent: f64) -> i64 {
    let rank = (values.len() as f64 * percent / 100.0 - 1e-9).ceil() as usize;
    *values.select_nth_unstable(rank.clamp(1, values.len()) - 1).1
}

fn keep_best(board: &Board, rows: &mut Vec<ListedRow>, count: usize) {
    rows.sort_by(|a, b| {
        board.ranking.compare(board.live().ties, (&a.standing, &a.player), (&b.standing, &b.player))
    });
    rows.truncate(count);
}

impl Game {
    /// The first rows of a board's latest table in the reference order, from the ledger.
    async fn true_top(&self, board: &Board, count: usize) -> Result<Vec<ListedRow>> {
        let (table, mut best) = (self.latest_table(board).await?, Vec::new());
        let mut listing = Listing::of(board.id, &table);
        while let Some(page) = listing.next_page(&mut self.log.read().await?).await? {
            best.extend(page);
            if best.len() > 2 * count {
                keep_best(board, &mut best, count);
            }
        }
        keep_best(board, &mut best, count);
        Ok(best)
    }
}
