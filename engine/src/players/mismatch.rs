//! Works out a player's derived rows from the log's entries alone.

use std::collections::BTreeSet;

use itertools::Itertools;
use scoregate_ledger::{PlayerRow, Segment, Session, TallyRow};
use scoregate_model::{Catalog, Change, PlayerNumber, ResultState, Seq};

use super::log::PlayerLog;
use super::rows::{differences, folded};
use crate::base::Result;

/// One player whose derived rows are not what the log gives, with the rows that they should be.
#[derive(Clone)]
pub(crate) struct Mismatch {
    pub(crate) player: PlayerRow,
    /// Those that they have played in.
    pub(crate) tables: BTreeSet<Segment>,
    pub(crate) tallies: Vec<TallyRow>,
    pub(crate) result_states: Vec<(Seq, ResultState)>,
    pub(crate) changes: Vec<Change>,
}

/// Without the head lock or a steady session, a player who is written to meanwhile can seem to differ.
pub(crate) async fn derive(
    session: &mut Session,
    catalog: &Catalog,
    numbers: &[PlayerNumber],
) -> Result<Vec<Mismatch>> {
    let mut pasts = PlayerLog::read(session, numbers).await?;
    let mut stored =
        session.all_tallies(catalog, numbers).await?.into_iter().into_group_map_by(|row| row.player);
    let mut mismatches = Vec::new();
    for mut player in session.players_by_number(numbers).await? {
        let past = pasts.remove(&player.number).unwrap_or_default();
        let status = past.status;
        let status_differs = std::mem::replace(&mut player.state.status, status) != status;
        let terms_differ = std::mem::replace(&mut player.state.terms, past.terms) != past.terms;
        let misindexed = past.results.iter().filter(|(_, result)| Some(result.state) != result.indexed_state);
        let result_states: Vec<_> = misindexed.map(|(seq, result)| (*seq, result.state)).collect();
        let mut tallies = past.tallies(catalog);
        tallies.extend(past.places(catalog));
        let rows = stored.remove(&player.number).unwrap_or_default();
        let kept =
            rows.iter().filter(|row| past.places_of_the_erased().contains(&(row.board, row.table.clone())));
        tallies.extend(folded(kept));
        let tables =
            rows.iter().map(|row| (row.board, row.table.clone())).chain(tallies.keys().cloned()).collect();
        let differing = differences(catalog, (player.number, status.listed()), tallies, rows);
        let (mut tallies, mut changes) = (Vec::new(), Vec::new());
        for difference in differing {
            changes.extend(difference.change(catalog, &player.name));
            tallies.push(difference.new);
        }
        if status_differs || terms_differ || !result_states.is_empty() || !tallies.is_empty() {
            player.state.career = None;
            mismatches.push(Mismatch { player, tables, tallies, result_states, changes });
        }
    }
    Ok(mismatches)
}
