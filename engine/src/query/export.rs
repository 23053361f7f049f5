//! A whole live table as it stood at one entry, however long it takes to read.

use scoregate_ledger::Listing;
use scoregate_model::{Board, Period, Seq, TableKey};
use tokio::sync::OwnedSemaphorePermit;

use super::BoardReader;
use super::boards::{BoardEntry, has_more_in_the_ledger};
use super::scope::{Scope, Target};
use super::sorted::Sorted;
use crate::base::{EngineError, Result};

/// Each holds a connection while it sorts, and then files.
pub(super) const EXPORTS_AT_ONCE: usize = 3;

pub struct Export {
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    boards: BoardReader,
    board: Board,
    table: TableKey,
    sorted: Sorted,
    _turn: OwnedSemaphorePermit,
}

impl BoardReader {
    /// Sorts the table on disk first, so that a slow reader holds nothing in the ledger.
    pub async fn export(&self, board: &str, scope: &Scope) -> Result<Export> {
        let view = self.projections.view_through(scope.min_seq).await?;
        let Target { board, period, table, .. } = scope.find(&view, board, &self.log).await?;
        let turn = self.exports.clone().try_acquire_owned().map_err(|_| EngineError::Overloaded)?;
        let mut session = self.log.read_steadily().await?;
        let as_of_seq = session.head().await?.position.seq;
        let ties = match &period {
            Some(period) => session.period(board.family, period.start).await?.ties(board),
            None => board.live().ties,
        };
        let sorted = Sorted::read(session, board, ties, Listing::of(board.id, &table), None).await?;
        Ok(Export {
            as_of_seq,
            period,
            boards: self.clone(),
            board: board.clone(),
            table,
            sorted,
            _turn: turn,
        })
    }
}

impl Export {
    pub fn total(&self) -> u64 {
        self.sorted.total
    }

    pub fn is_of_groups(&self) -> bool {
        self.board.is_of_groups()
    }

    /// None past the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<BoardEntry>>> {
        let Some(page) = self.sorted.next_page()? else { return Ok(None) };
        let entries = page.into_iter().map(|ranked| BoardEntry {
            tier: self.board.tiers.name(ranked.row.rank, ranked.row.standing.score, self.sorted.total),
            ..self.sorted.entry(ranked)
        });
        let mut entries: Vec<_> = entries.collect();
        if has_more_in_the_ledger(&self.board) {
            // A download can outlast its board's rows, if an understudy takes their place.
            let catalog = self.boards.projections.catalog();
            let heir = catalog.rankings(&self.board).find(|own| own.first_id == self.board.first_id);
            let target = Target::of(heir.unwrap_or(&self.board), &self.table);
            self.boards.add_from_the_ledger(&target, &mut entries).await?;
        }
        Ok(Some(entries))
    }
}
