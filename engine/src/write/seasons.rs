//! Changes to a board's seasons: which are refused, and the results that the others move.

use scoregate_ledger::{Writer, Writes};
use scoregate_model::{Board, Catalog, DefinitionError, Layout, Millis, Period};

use crate::base::Result;
use crate::players::{check_range, derive, pages};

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
            writes.tallies.extend(mismatch.tallies.into_iter().filter(|row| has_seasons(row.board)));
            writes.changes.extend(mismatch.changes.into_iter().filter(|change| has_seasons(change.board)));
        }
    }
    writes
        .periods
        .extend(writes.tallies.iter().filter_map(|row| Some(((row.board, row.table.period()?), true))));
    check_range(catalog, writes.tallies.iter().map(|row| (row.board, row.tally.as_ref())))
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
