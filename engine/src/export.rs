//! A whole live table as it stood at one entry, however long it takes to read.

use std::sync::Arc;

use scoregate_ledger::Listing;
use scoregate_model::{Board, Period, Seq, TableKey};
use tokio::sync::OwnedSemaphorePermit;

use crate::boards::has_more_in_the_ledger;
use crate::ranking::Sorted;
use crate::scope::Target;
use crate::{BoardEntry, EngineError, Game, Result, Scope, wall_time};

pub struct Export {
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    game: Arc<Game>,
    board: Board,
    table: TableKey,
    sorted: Sorted,
    _turn: OwnedSemaphorePermit,
}

impl Game {
    /// Sorts the table on disk first, so that a slow reader holds nothing in the ledger.
    pub async fn export(self: Arc<Self>, board: &str, scope: &Scope) -> Result<Export> {
        let view = self.view_through(scope.min_seq).await?;
        let Target { board, period, table } = scope.target(view.board(board)?, wall_time())?;
        let turn = self.exports.clone().try_acquire_owned().map_err(|_| EngineError::Overloaded)?;
        let mut session = self.log.read_steadily().await?;
        let as_of_seq = session.head().await?.position.seq;
        let ties = match &period {
            Some(period) => session.period(board.id, period.start).await?.ties(board),
            None => board.live().ties,
        };
        let mut sorted = Sorted::new(board, ties).await?;
        let mut listing = Listing::of(board.id, &table);
        while let Some(page) = listing.next_page(&mut session).await? {
            sorted.add(page).await?;
        }
        Ok(Export { as_of_seq, period, game: self, board: board.clone(), table, sorted, _turn: turn })
    }
}

impl Export {
    pub fn total(&self) -> u64 {
        self.sorted.total
    }

    /// None past the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<BoardEntry>>> {
        let Some(page) = self.sorted.next_page().await? else { return Ok(None) };
        let entries = page.into_iter().map(|ranked| BoardEntry {
            player: self.sorted.player(&ranked),
            rank: ranked.row.rank,
            score: ranked.row.standing.score,
            then: ranked.row.standing.then.into_vec(),
            achieved_at: Some(ranked.row.standing.achieved_at),
            exact: true,
            tags: None,
            previous_rank: None,
        });
        let mut entries: Vec<_> = entries.collect();
        if has_more_in_the_ledger(&self.board) {
            self.game.add_from_the_ledger(&Target::of(&self.board, &self.table), &mut entries).await?;
        }
        Ok(Some(entries))
    }
}
