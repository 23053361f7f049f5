//! All that admission knows of a player, and the rows that a change to it writes.

use foldhash::HashMap;
use scoregate_ledger::{CaseRow, PlayerRow, PlayerState, Seat, Session, TallyRow, Writes};
use scoregate_model::{
    Case, CaseId, Catalog, Change, Finding, Millis, PlayerNumber, RecordedResult, TableKey, Tally,
};
use scoregate_rules::{History, PlayerHistory};

use crate::{EngineError, Result};

pub(crate) struct Account {
    pub(crate) row: PlayerRow,
    /// One for each of the catalog's boards, in its order.
    pub(crate) tallies: Vec<Option<Tally>>,
    pub(crate) history: PlayerHistory,
    /// Those that have been needed lately, not all.
    pub(crate) seats: Vec<Seat>,
    pub(crate) open_case: Option<Case>,
}

/// An account as the ledger has it, to compare with once it has been worked on.
pub(crate) struct Stored {
    /// None for a new player.
    pub(crate) state: Option<PlayerState>,
    tallies: Vec<Option<Tally>>,
    case_version: Option<i64>,
}

impl Account {
    pub(crate) fn new(row: PlayerRow, catalog: &Catalog, history: PlayerHistory) -> Self {
        Self { row, tallies: vec![None; catalog.boards.len()], history, seats: Vec::new(), open_case: None }
    }

    pub(crate) async fn load(
        session: &mut Session,
        catalog: &Catalog,
        rows: Vec<PlayerRow>,
    ) -> Result<Vec<Self>> {
        let numbers: Vec<_> = rows.iter().map(|row| row.number).collect();
        let cases: Vec<_> = rows.iter().filter_map(|row| row.state.open_case).collect();
        let places: HashMap<_, _> = numbers.iter().copied().zip(0..).collect();
        let mut accounts: Vec<_> =
            rows.into_iter().map(|row| Self::new(row, catalog, PlayerHistory::default())).collect();
        for (index, board) in catalog.boards.values().enumerate() {
            for row in session.tallies(board.id, &TableKey::OVERALL, &numbers).await? {
                accounts[places[&row.player]].tallies[index] = row.tally;
            }
        }
        for CaseRow { case, .. } in session.cases_by_id(&cases).await? {
            if let Some(&place) = places.get(&case.player) {
                accounts[place].open_case = Some(case);
            }
        }
        Ok(accounts)
    }

    pub(crate) async fn load_one(
        session: &mut Session,
        catalog: &Catalog,
        number: PlayerNumber,
    ) -> Result<Self> {
        let rows = session.players_by_number(&[number]).await?;
        let account = Self::load(session, catalog, rows).await?.pop();
        account.ok_or(EngineError::Erased)
    }

    pub(crate) fn stored(&self) -> Stored {
        Stored {
            state: Some(self.row.state.clone()),
            tallies: self.tallies.clone(),
            case_version: self.open_case.as_ref().map(|case| case.version),
        }
    }

    /// An estimate, for the cache's bound.
    pub(crate) fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + size_of_val(&self.tallies[..])
            + size_of_val(&self.seats[..])
            + 64 * (self.history.size()
                + self
                    .row
                    .state
                    .career
                    .as_ref()
                    .map_or(0, |career| career.stats.len() + career.records.len()))
    }

    /// Counts a result on every board that takes it, or on none if it would overdraw or overflow one.
    pub(crate) fn count(&mut self, catalog: &Catalog, result: &RecordedResult) -> Result<(), Finding> {
        scoregate_rules::count(catalog, &self.tallies, result).map(|counted| self.store(counted))
    }

    pub(crate) fn store(&mut self, counted: Vec<(usize, Tally)>) {
        counted.into_iter().for_each(|(place, tally)| self.tallies[place] = Some(tally));
    }

    /// The player's open case, which is opened if they have none. True if it was.
    pub(crate) fn case(&mut self, last_case: &mut CaseId, now: Millis) -> (&mut Case, bool) {
        let is_new = self.open_case.is_none();
        last_case.0 += i64::from(is_new);
        let case = self.open_case.get_or_insert_with(|| Case::open(*last_case, self.row.number, now));
        self.row.state.open_case = Some(case.id);
        (case, is_new)
    }

    pub(crate) fn write_changes(&self, stored: &Stored, catalog: &Catalog, writes: &mut Writes) {
        if stored.state.as_ref() != Some(&self.row.state) {
            writes.players.push(self.row.clone());
        }
        writes
            .cases
            .extend(self.open_case.iter().filter(|case| Some(case.version) != stored.case_version).cloned());
        let was_shown = stored.state.as_ref().is_some_and(|state| state.status.listed());
        let is_shown = self.row.state.status.listed();
        for (board, (old, new)) in catalog.boards.values().zip(stored.tallies.iter().zip(&self.tallies)) {
            let standing =
                |tally: &Option<Tally>, shown: bool| board.ranking.listed(tally.as_ref().filter(|_| shown)?);
            let (before, after) = (standing(old, was_shown), standing(new, is_shown));
            let (board, table) = (board.id, TableKey::OVERALL);
            if old != new || before != after {
                let (player, listed) = (self.row.number, after.is_some());
                writes.tallies.push(TallyRow {
                    board,
                    table: table.clone(),
                    player,
                    tally: new.clone(),
                    listed,
                });
            }
            if before != after {
                writes.changes.push(Change { board, table, player: self.row.name.clone(), before, after });
            }
        }
    }
}
