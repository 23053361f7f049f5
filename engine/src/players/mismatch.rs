//! Works out a player's derived rows from the log's entries alone.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use scoregate_ledger::{PlayerRow, Session, TallyRow};
use scoregate_model::{BoardId, Catalog, Change, Millis, PlayerNumber, ResultState, Seq};

use super::log::PlayerLog;
use crate::base::Result;

/// One player whose derived rows are not what the log gives, with the rows that they should be.
#[derive(Clone)]
pub(crate) struct Mismatch {
    pub(crate) player: PlayerRow,
    /// Those that they have played in.
    pub(crate) periods: BTreeSet<(BoardId, Millis)>,
    pub(crate) tallies: Vec<TallyRow>,
    pub(crate) result_states: Vec<(Seq, ResultState)>,
    pub(crate) changes: Vec<Change>,
}

/// Without the head lock, a player who is written to meanwhile can seem to differ.
pub(crate) async fn derive(
    session: &mut Session,
    catalog: &Catalog,
    numbers: &[PlayerNumber],
) -> Result<Vec<Mismatch>> {
    let mut pasts = PlayerLog::read(session, numbers).await?;
    let mut stored = HashMap::<_, BTreeMap<_, _>>::default();
    for row in session.all_tallies(catalog, numbers).await? {
        stored.entry(row.player).or_default().insert((row.board, row.table), (row.tally, row.listed));
    }
    let mut mismatches = Vec::new();
    for mut player in session.players_by_number(numbers).await? {
        let past = pasts.remove(&player.number).unwrap_or_default();
        let status = past.status;
        let status_differs = std::mem::replace(&mut player.state.status, status) != status;
        let terms_differ = std::mem::replace(&mut player.state.terms, past.terms) != past.terms;
        let misindexed = past.results.iter().filter(|(_, result)| Some(result.state) != result.indexed_state);
        let result_states: Vec<_> = misindexed.map(|(seq, result)| (*seq, result.state)).collect();
        let (mut tallies, mut changes) = (Vec::new(), Vec::new());
        let mut rows = stored.remove(&player.number).unwrap_or_default();
        let mut folded: BTreeMap<_, _> =
            past.tallies(catalog).into_iter().map(|(board, table, tally)| ((board, table), tally)).collect();
        let keys: BTreeSet<_> = rows.keys().chain(folded.keys()).cloned().collect();
        let periods = keys.iter().filter_map(|(board, table)| Some((*board, table.period()?))).collect();
        for key in keys {
            let Some(board) = catalog.board_by_id(key.0) else { continue };
            let (tally, (old, was_listed)) = (folded.remove(&key), rows.remove(&key).unwrap_or_default());
            let after =
                tally.as_ref().filter(|_| status.listed()).and_then(|tally| board.ranking.listed(tally));
            if old != tally || was_listed != after.is_some() {
                let ((board, table), listed) = (key, after.is_some());
                let before = old.filter(|_| was_listed).and_then(|tally| tally.standing());
                tallies.push(TallyRow { board, table: table.clone(), player: player.number, tally, listed });
                changes.push(Change { board, table, player: player.name.clone(), before, after });
            }
        }
        if status_differs || terms_differ || !result_states.is_empty() || !tallies.is_empty() {
            player.state.career = None;
            mismatches.push(Mismatch { player, periods, tallies, result_states, changes });
        }
    }
    Ok(mismatches)
}
