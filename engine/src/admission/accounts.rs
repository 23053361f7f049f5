//! All that admission knows of a player, and the rows that a change to it writes.

use std::collections::BTreeMap;

use foldhash::HashMap;
use scoregate_ledger::{LedgerError, PlayerRow, PlayerState, Seat, Session, TallyRow, Writes};
use scoregate_model::{
    Board, BoardId, Case, Catalog, Change, Event, Opening, PlayerNumber, PlayerStatus, RecordedResult,
    ResultState, Seq, TableKey, Tally,
};
use scoregate_rules::{History, PlayerHistory};

use crate::Result;

pub(super) struct Account {
    pub(super) row: PlayerRow,
    /// One for each of the catalog's boards, in its order.
    pub(super) tallies: Vec<Option<Tally>>,
    pub(super) history: PlayerHistory,
    /// Those that have been needed lately, not all.
    pub(super) seats: Vec<Seat>,
    pub(super) open_case: Option<Case>,
}

/// An account as the ledger has it, to compare with once it has been worked on.
pub(super) struct Stored {
    /// None for a new player.
    pub(super) state: Option<PlayerState>,
    tallies: Vec<Option<Tally>>,
    case_version: Option<i64>,
}

impl Account {
    pub(super) fn new(row: PlayerRow, catalog: &Catalog, history: PlayerHistory) -> Self {
        Self { row, tallies: vec![None; catalog.boards.len()], history, seats: Vec::new(), open_case: None }
    }

    pub(super) async fn load(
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
        for case in session.cases_by_id(&cases).await? {
            if let Some(&place) = places.get(&case.player) {
                accounts[place].open_case = Some(case);
            }
        }
        Ok(accounts)
    }

    pub(super) async fn load_one(
        session: &mut Session,
        catalog: &Catalog,
        number: PlayerNumber,
    ) -> Result<Self> {
        let rows = session.players_by_number(&[number]).await?;
        let account = Self::load(session, catalog, rows).await?.pop();
        Ok(account.ok_or_else(|| LedgerError::Corrupt(format!("player {number} has no row")))?)
    }

    pub(super) fn stored(&self) -> Stored {
        Stored {
            state: Some(self.row.state),
            tallies: self.tallies.clone(),
            case_version: self.open_case.as_ref().map(|case| case.version),
        }
    }

    /// An estimate, for the cache's bound.
    pub(super) fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + size_of_val(&self.tallies[..])
            + size_of_val(&self.seats[..])
            + 48 * self.history.size()
    }

    pub(super) fn write_changes(&self, stored: &Stored, catalog: &Catalog, writes: &mut Writes) {
        if stored.state != Some(self.row.state) {
            writes.players.push(self.row.clone());
        }
        writes
            .cases
            .extend(self.open_case.iter().filter(|case| Some(case.version) != stored.case_version).cloned());
        let was_shown = stored.state.is_some_and(|state| state.status.listed());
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

/// What the log's entries alone say of a player.
#[derive(Default)]
pub(super) struct Past {
    pub(super) status: PlayerStatus,
    pub(super) results: BTreeMap<Seq, PastResult>,
    pub(super) openings: BTreeMap<BoardId, (Seq, Opening)>,
}

pub(super) struct PastResult {
    result: Box<RecordedResult>,
    pub(super) state: ResultState,
    /// What the look-up column says, which should be the same.
    pub(super) indexed_state: Option<ResultState>,
}

impl Past {
    pub(super) async fn read(
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<HashMap<PlayerNumber, Self>> {
        let mut pasts: HashMap<PlayerNumber, Self> = HashMap::default();
        for (entry, indexed_state) in session.entries_of(players).await? {
            match entry.event {
                Event::Result(result) => {
                    let past = pasts.entry(result.player).or_default();
                    past.status = result.status;
                    past.results.insert(
                        entry.seq,
                        PastResult { state: result.verdict.into(), result, indexed_state },
                    );
                }
                Event::Decision(decision) => {
                    let past = pasts.entry(decision.player).or_default();
                    past.status = decision.effects.status.map_or(past.status, |step| step.to);
                    for (seq, step) in decision.effects.results {
                        past.results.entry(seq).and_modify(|result| result.state = step.to);
                    }
                }
                Event::Opening(opening) => {
                    pasts
                        .entry(opening.player)
                        .or_default()
                        .openings
                        .insert(opening.board, (entry.seq, opening));
                }
                Event::Definition(_) | Event::Promotion(_) | Event::Period(_) => {}
            }
        }
        Ok(pasts)
    }

    pub(super) fn counted(&self) -> impl Iterator<Item = &RecordedResult> {
        self.results.values().filter(|past| past.state == ResultState::Counted).map(|past| &*past.result)
    }

    pub(super) fn tally(&self, board: &Board) -> Option<Tally> {
        board.ranking.fold_all(self.openings.get(&board.id).map(|(_, opening)| opening), self.counted())
    }
}
