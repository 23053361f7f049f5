//! Changes to a board's seasons: which are refused, and the results that the others move.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use scoregate_ledger::{Session, TallyRow, Writer, Writes};
use scoregate_model::{Board, Catalog, DefinitionError, Event, Layout, Millis, Period, PlayerNumber, Seq};

use super::pasts::Pasts;
use crate::base::Result;
use crate::players::{check_range, differences, mark_period, stored_places};
use crate::projection::{Projections, View};

const ENTRIES_A_PAGE: i64 = 5_000;

/// The players who have results that a change of seasons moves. They are found and read beside the writer, so
/// that its commit takes no longer than their rows do to write.
pub(super) struct Moves {
    era: u64,
    old: Arc<Catalog>,
    /// With only the boards whose seasons change, and their places.
    new: Catalog,
    senders: BTreeSet<PlayerNumber>,
    through: Seq,
    pasts: Pasts,
}

impl Moves {
    pub(super) async fn find(projections: &Projections, view: &View, mut new: Catalog) -> Result<Self> {
        let is_changed = |board: &&Board| {
            view.catalog.board_by_id(board.id).is_some_and(|old| old.seasons() != board.seasons())
        };
        let kept: BTreeSet<_> = new
            .tallied()
            .filter(is_changed)
            .flat_map(|board| board.places().into_iter().chain([board.id]))
            .collect();
        new.retain(|board| kept.contains(&board.id));
        let (old, senders, pasts) = (view.catalog.clone(), BTreeSet::new(), Pasts::default());
        let mut moves = Self { era: view.era, old, new, senders, through: Seq(0), pasts };
        moves.catch_up(projections).await.map(|()| moves)
    }

    pub(super) fn is_from(&self, era: u64, old: &Catalog) -> bool {
        (self.era, self.old.seq) == (era, old.seq)
    }

    pub(super) async fn catch_up(&mut self, projections: &Projections) -> Result<()> {
        while self.scan_a_page(&mut projections.log.read().await?).await? {}
        self.pasts.add(projections, &self.new, &self.senders.iter().copied().collect_vec()).await
    }

    /// True if there may be more.
    async fn scan_a_page(&mut self, session: &mut Session) -> Result<bool> {
        let entries = session.entries(self.through, ENTRIES_A_PAGE).await?;
        let boards =
            self.new.tallied().filter_map(|new| Some((self.old.board_by_id(new.id)?, new))).collect_vec();
        for entry in &entries {
            let is_moved = boards.iter().any(|(old, new)| match &entry.event {
                Event::Result(result) => old.tables(result).ne(new.tables(result)),
                Event::Opening(opening) => old.keeps(opening.period) != new.keeps(opening.period),
                _ => false,
            });
            self.senders.extend(entry.event.filed_under().filter(|_| is_moved));
            self.through = entry.seq;
        }
        Ok(entries.len() as i64 == ENTRIES_A_PAGE)
    }

    /// Moves their results into, or out of, the seasons that have changed.
    pub(super) async fn finish(mut self, writer: &mut Writer, writes: &mut Writes) -> Result<()> {
        while self.scan_a_page(writer).await? {}
        let (catalog, mut players) = (&self.new, Vec::new());
        for row in writer.players_by_number(&Vec::from_iter(self.senders)).await? {
            players.push(writer.holder(row).await?);
        }
        let players = players.into_iter().unique_by(|row| row.number).collect_vec();
        let stored = writer.all_tallies(catalog, &players.iter().map(|row| row.number).collect_vec()).await?;
        let mut stored = stored.into_iter().into_group_map_by(|row| row.player);
        let mut pasts = self.pasts.top_up(writer, self.era, catalog).await?;
        for player in players {
            let (past, stored) = (
                pasts.take(writer, catalog, player.number, &[]).await?,
                stored.remove(&player.number).unwrap_or_default(),
            );
            let mut tallies = stored_places(catalog, &stored);
            tallies.extend(past.tallies(catalog));
            let moved = differences(catalog, (player.number, player.state.status.listed()), tallies, stored);
            writes.changes.extend(moved.iter().filter_map(|own| own.change(catalog, &player.name)));
            let rows = moved.into_iter().map(|own| own.new).collect_vec();
            check_places(catalog, &rows)?;
            check_range(catalog, rows.iter().map(|row| (row.board, &row.table, row.tally.as_ref())))?;
            rows.iter().for_each(|row| mark_period(catalog, (row.board, &row.table), writes));
            writes.tallies.extend(rows);
        }
        Ok(())
    }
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

/// Whether a change of seasons covers a time for which the log can hold results. Refuses one that
/// would rewrite a season whose prizes may have been paid.
pub(super) fn reach_results(old: &Catalog, new: &Catalog, now: Millis) -> Result<bool, DefinitionError> {
    let (horizon, mut reached) = (now + old.definition.max_ahead.max(new.definition.max_ahead), false);
    for (old, new) in old.boards.values().filter_map(|board| Some((board, new.boards.get(&board.name)?))) {
        let refuse = |season: &Period, why: &str| {
            let error = DefinitionError::new(format!("the season {} {why}", season.name));
            Err(error.at("seasons").at("period").at(&new.name).at("boards"))
        };
        for season in old.seasons().iter().filter(|season| !new.seasons().contains(season)) {
            let moved =
                new.seasons().iter().find(|other| (&other.name, other.start) == (&season.name, season.start));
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
            new.seasons().iter().filter(|season| !old.seasons().contains(season) && season.start <= horizon)
        {
            if old.layouts.values().any(Layout::follows_period_end) {
                let why = "has begun, and a layout with until = \"period-end\" has its end in every score; drop that layout first";
                return refuse(season, why);
            }
            reached |=
                old.seasons().iter().all(|other| (&other.name, other.start) != (&season.name, season.start));
        }
    }
    Ok(reached)
}
