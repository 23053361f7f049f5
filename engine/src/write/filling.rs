//! Folds the log into the tables that a new definition brings, in the transaction that applies it.

use std::collections::BTreeSet;

use scoregate_ledger::{TallyRow, Writer, Writes};
use scoregate_model::{Board, Catalog, DefinitionError, Layout, Millis, Period, PlayerNumber, quoted};

use crate::base::Result;
use crate::players::{PlayerLog, check_range, derive, pages};

/// New boards have no followers yet, so their rows are written with no recorded changes.
pub(super) async fn fill(writer: &mut Writer, boards: &[Board], writes: &mut Writes) -> Result<()> {
    let mut segments = BTreeSet::new();
    for numbers in pages(if boards.is_empty() { PlayerNumber(0) } else { writer.held_head().last_player }) {
        let (players, pasts) =
            (writer.players_by_number(&numbers).await?, PlayerLog::read(writer, &numbers).await?);
        let mut rows = Vec::new();
        for board in boards {
            for (player, past) in
                players.iter().filter_map(|player| Some((player, pasts.get(&player.number)?)))
            {
                for (_, table, tally) in past.tallies_on(board) {
                    if tally.standing().is_none() {
                        let whose = quoted(player.name.as_str());
                        let error =
                            DefinitionError::new(format!("the total of {whose} would not fit in 64 bits"));
                        return Err(error.at(&board.name).at("boards").into());
                    }
                    writes.periods.extend(table.period().map(|start| ((board.id, start), true)));
                    segments.extend(table.is_segment().then(|| (board.id, table.clone())));
                    let listed = player.state.status.listed() && board.ranking.listed(&tally).is_some();
                    let (board, player) = (board.id, player.number);
                    rows.push(TallyRow { board, table, player, tally: Some(tally), listed });
                }
            }
        }
        writer.fill_tallies(&rows).await?;
    }
    writes.segments.extend(segments);
    Ok(())
}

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
pub(super) fn seasons_reach_results(
    old: &Catalog,
    new: &Catalog,
    now: Millis,
) -> Result<bool, DefinitionError> {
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
