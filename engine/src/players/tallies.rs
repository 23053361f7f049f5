//! One player's tallies and places, in as many tables as have been needed. A bucket's copies are not among them.

use scoregate_ledger::TallyRow;
use scoregate_model::{Board, BoardId, Catalog, Finding, RecordedResult, TableKey, Tally, Verdict};

use super::log::PlayerLog;
use crate::base::{EngineError, Result};

#[derive(Clone, Default)]
pub(crate) struct Tallies {
    /// In order of board and table.
    cells: Vec<Cell>,
    /// The player has a tally in no other table.
    pub(crate) is_complete: bool,
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub(crate) board: BoardId,
    pub(crate) table: TableKey,
    pub(crate) tally: Option<Tally>,
    /// What the ledger has, if this has been set since.
    stored: Option<Box<Option<Tally>>>,
}

impl Cell {
    pub(crate) fn stored(&self) -> &Option<Tally> {
        self.stored.as_deref().unwrap_or(&self.tally)
    }
}

/// Taking results out can carry a total past 64 bits, just as adding them can, and no table could list it.
pub(crate) fn check_range<'a>(
    catalog: &Catalog,
    mut tallies: impl Iterator<Item = (BoardId, &'a TableKey, Option<&'a Tally>)>,
) -> Result<()> {
    let too_large = tallies.find_map(|(board, table, tally)| {
        let board = catalog.board_by_id(board)?;
        scoregate_rules::overflow(board, table, tally?).and(Some(board))
    });
    too_large.map_or(Ok(()), |board| {
        Err(EngineError::Refused(format!("a total on {} would leave the 64-bit range", board.name)))
    })
}

impl Tallies {
    fn place(&self, board: BoardId, table: &TableKey) -> Result<usize, usize> {
        self.cells.binary_search_by(|cell| (cell.board, &cell.table).cmp(&(board, table)))
    }

    pub(crate) fn cells(&self) -> &[Cell] {
        &self.cells
    }

    pub(crate) fn get(&self, board: BoardId, table: &TableKey) -> Option<&Tally> {
        self.find(board, table)?.tally.as_ref()
    }

    pub(super) fn find(&self, board: BoardId, table: &TableKey) -> Option<&Cell> {
        self.cells.get(self.place(board, table).ok()?)
    }

    /// The table of their bucket, beside a table of everybody.
    pub(crate) fn bucket(&self, board: &Board, overall: &TableKey) -> Option<&TableKey> {
        self.get(board.places()?, overall)?.bucket()
    }

    pub(crate) fn knows(&self, board: BoardId, table: &TableKey) -> bool {
        self.is_complete || self.place(board, table).is_ok()
    }

    fn cell(&mut self, board: BoardId, table: TableKey) -> &mut Cell {
        let place = self.place(board, &table).unwrap_or_else(|place| {
            self.cells.reserve_exact(1);
            self.cells.insert(place, Cell { board, table, tally: None, stored: None });
            place
        });
        &mut self.cells[place]
    }

    /// A total can have left it while its ranking was a shadow, which must not keep its results from being voided.
    fn once_in_range(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.stored().as_ref().is_none_or(Tally::fits_in_64_bits))
    }

    pub(crate) fn check_range(&self, catalog: &Catalog) -> Result<()> {
        check_range(catalog, self.once_in_range().map(|cell| (cell.board, &cell.table, cell.tally.as_ref())))
    }

    pub(crate) fn overflow(&self, catalog: &Catalog) -> Option<Finding> {
        self.once_in_range().find_map(|cell| {
            scoregate_rules::overflow(catalog.board_by_id(cell.board)?, &cell.table, cell.tally.as_ref()?)
        })
    }

    /// The first balance that is overdrawn here by more than it was in `before`.
    pub(crate) fn overdraft_since(&self, before: &Self, catalog: &Catalog) -> Option<Finding> {
        self.cells.iter().find_map(|cell| {
            scoregate_rules::overdraft(
                catalog.board_by_id(cell.board)?,
                &cell.table,
                before.get(cell.board, &cell.table),
                cell.tally.as_ref(),
            )
        })
    }

    /// Finds whether a result would overdraw or overflow a tally, and if not, and it is accepted, counts it on every
    /// board that takes it. `had` is what a correction's player had with its original.
    pub(crate) fn count(
        &mut self,
        catalog: &Catalog,
        result: &RecordedResult,
        verdict: Verdict,
        had: Option<&Self>,
    ) -> Option<Finding> {
        let (has_in, had_in) = (
            |board, table: &_| self.get(board, table),
            |board, table: &_| had.unwrap_or(self).get(board, table),
        );
        match scoregate_rules::count(catalog, has_in, had_in, result) {
            Ok(counted) if verdict == Verdict::Accepted => {
                counted.into_iter().for_each(|(board, table, tally)| self.set(board, table, Some(tally)));
                // The original may have counted on tables that the correction does not.
                self.overdraft_since(had?, catalog)
            }
            counted => counted.err(),
        }
    }

    /// As [`Self::count`], for a correction. `past` is without what it replaces.
    pub(crate) fn count_instead(
        &mut self,
        catalog: &Catalog,
        result: &RecordedResult,
        verdict: Verdict,
        past: &PlayerLog,
    ) -> Result<Option<Finding>> {
        let mut new = self.refolded(catalog, past);
        let finding = new.count(catalog, result, verdict, Some(self));
        new.check_range(catalog)?;
        if verdict == Verdict::Accepted && finding.is_none() {
            *self = new;
        }
        Ok(finding)
    }

    /// Declares that the table is being read, so that no row means no tally.
    pub(crate) fn expect(&mut self, board: BoardId, table: TableKey) {
        self.cell(board, table);
    }

    /// Takes in the ledger's row, unless the table has been set since.
    pub(crate) fn learn(&mut self, row: TallyRow) {
        let cell = self.cell(row.board, row.table);
        if cell.stored.is_none() {
            cell.tally = row.tally;
        }
    }

    pub(crate) fn set(&mut self, board: BoardId, table: TableKey, tally: Option<Tally>) {
        let cell = self.cell(board, table);
        let old = std::mem::replace(&mut cell.tally, tally);
        cell.stored.get_or_insert_with(|| Box::new(old));
    }

    /// For tallies that are complete. A best or a latest cannot be taken back out, so all are folded afresh.
    pub(crate) fn refolded(&self, catalog: &Catalog, past: &PlayerLog) -> Self {
        let mut new = self.clone();
        let folded =
            self.cells.iter().filter(|cell| catalog.board_by_id(cell.board).is_none_or(Board::is_tallied));
        folded.for_each(|cell| new.set(cell.board, cell.table.clone(), None));
        past.tallies(catalog)
            .into_iter()
            .for_each(|((board, table), tally)| new.set(board, table, Some(tally)));
        new
    }

    /// Their places too.
    pub(crate) fn clear(&mut self) {
        for cell in &mut self.cells {
            let old = cell.tally.take();
            cell.stored.get_or_insert_with(|| Box::new(old));
        }
    }

    /// Takes what was set to be stored. A long career keeps only the tables that it has just changed.
    pub(crate) fn mark_stored(&mut self) {
        const CELLS_KEPT: usize = 12;
        if self.cells.len() > CELLS_KEPT {
            self.cells.retain(|cell| cell.stored.is_some());
            self.is_complete = false;
        }
        self.cells.iter_mut().for_each(|cell| cell.stored = None);
    }
}
