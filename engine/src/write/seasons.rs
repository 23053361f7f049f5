//! Changes to a board's seasons: which are refused, and the results that the others move.

use scoregate_ledger::{TallyRow, Writer, Writes};
use scoregate_model::{Board, Catalog, DefinitionError, Layout, Millis, Period};

use crate::base::Result;
use crate::players::{check_range, derive, mark_period, pages};

/// Moves results that are already in the log into, or out of, the seasons that have changed.
pub(super) async fn refill(
    writer: &mut Writer,
    catalog: &Catalog,
    boards: &[&Board],
    writes: &mut Writes,
) -> Result<()> {
    let has_seasons = |id| boards.iter().any(|board| board.id == id && !seasons(board).is_empty());
    for numbers in pages(writer.held_head().last_player) {
        for mismatch in derive(writer, catalog, &numbers).await? {
            let rows: Vec<_> = mismatch.tallies.into_iter().filter(|row| has_seasons(row.board)).collect();
            check_places(catalog, &rows)?;
            rows.iter().for_each(|row| mark_period(catalog, (row.board, &row.table), writes));
            writes.tallies.extend(rows);
            writes.changes.extend(mismatch.changes.into_iter().filter(|change| has_seasons(change.board)));
        }
    }
    check_range(catalog, writes.tallies.iter().map(|row| (row.board, &row.table, row.tally.as_ref())))
}

/// `rows` are all that change for one player.
fn check_places(catalog: &Catalog, rows: &[TallyRow]) -> Result<(), DefinitionError> {
    for row in rows.iter().filter(|row| row.tally.is_some() && !row.table.is_segment()) {
        let is_its_copy = |other: &TallyRow| {
            other.board == row.board && other.table.is_segment() && other.table.overall() == row.table
        };
        let board = catalog
            .board_by_id(row.board)
            .filter(|board| board.places().is_some() && board.decides(row.table.period()));
        if let Some(board) = board.filter(|_| !rows.iter().any(is_its_copy)) {
            let message =
                "would take in results that gave their players no bucket; let the season start later";
            return Err(DefinitionError::new(message)
                .at("seasons")
                .at("period")
                .at(&board.name)
                .at("boards"));
        }
    }
    Ok(())
}

fn seasons(board: &Board) -> &[Period] {
    board.ranking.schedule.as_ref().and_then(|schedule| schedule.seasons()).unwrap_or_default()
}

/// Whether a change of seasons covers a time for which the log can hold results. Refuses one that
/// would rewrite a season whose prizes may have been paid.
pub(super) fn reach_results(old: &Catalog, new: &Catalog, now: Millis) -> Result<bool, DefinitionError> {
    let (horizon, mut reached) = (now + old.definition.max_ahead.max(new.definition.max_ahead), false);
    for (old, new) in old.boards.values().filter_map(|board| Some((board, new.boards.get(&board.name)?))) {
        let refuse = |season: &Period, why: &str| {
            let error = DefinitionError::new(format!("the season {} {why}", season.name));
            Err(error.at("seasons").at("period").at(&new.name).at("boards"))
        };
        for season in seasons(old).iter().filter(|season| !seasons(new).contains(season)) {
            let moved =
                seasons(new).iter().find(|other| (&other.name, other.start) == (&season.name, season.start));
            match moved {
                _ if season.end <= now => return refuse(season, "has ended, so it must stay as it is"),
                None if season.start <= now => {
                    return refuse(season, "is running, so only its end can be moved");
                }
                None => reached |= season.start <= horizon,
                Some(moved) => reached |= season.end.min(moved.end) <= horizon,
            }
        }
        for season in
            seasons(new).iter().filter(|season| !seasons(old).contains(season) && season.start <= horizon)
        {
            if old.layouts.values().any(Layout::follows_period_end) {
                let why = "has begun, and a layout with until = \"period-end\" has its end in every score; drop that layout first";
                return refuse(season, why);
            }
            reached |=
                seasons(old).iter().all(|other| (&other.name, other.start) != (&season.name, season.start));
        }
    }
    Ok(reached)
}
