//! Changes to a board's seasons: which are refused, and the results that the others move.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use scoregate_ledger::{Session, Writer, Writes};
use scoregate_model::{
    Board, Catalog, DefinitionError, Duty, Entry, Event, Layout, Millis, Period, PlayerNumber,
    RecordedResult, ResultState, Seasons, Seq, TableKey,
};

use super::pasts::Pasts;
use crate::base::Result;
use crate::players::{check_range, differences, mark_period, stored_places};
use crate::projection::{Projections, View};

const ENTRIES_A_PAGE: i64 = 5_000;

/// The players who have results that a change of seasons moves. They are found and read beside the writer. A few are
/// moved by the definition's own commit, and more need understudies, which leave it none to move.
pub(super) struct Moves {
    era: u64,
    old: Arc<Catalog>,
    /// With only the boards whose seasons change.
    new: Catalog,
    /// What of those has its rows as the old seasons gave them, and its places.
    moved: Catalog,
    /// By board.
    senders: BTreeMap<String, BTreeSet<PlayerNumber>>,
    senders_max: usize,
    through: Seq,
    pasts: Pasts,
}

impl Moves {
    pub(super) async fn find(
        projections: &Projections,
        view: &View,
        mut new: Catalog,
        senders_max: usize,
    ) -> Result<Self> {
        let (old, senders, pasts) = (view.catalog.clone(), BTreeMap::new(), Pasts::default());
        let differs =
            |old: Option<&Board>, new: &Board| old.is_some_and(|old| old.seasons() != new.seasons());
        new.retain(|board| differs(old.boards.get(&board.name), board));
        let mut moved = new.clone();
        moved.retain(|board| differs(old.board_by_id(board.id), board));
        let mut moves = Self { era: view.era, old, new, moved, senders, senders_max, through: Seq(0), pasts };
        moves.catch_up(projections).await.map(|()| moves)
    }

    pub(super) fn is_from(&self, era: u64, old: &Catalog) -> bool {
        (self.era, self.old.seq) == (era, old.seq)
    }

    fn has_too_many(&self, board: &Board) -> bool {
        self.senders.get(&board.name).is_some_and(|senders| senders.len() > self.senders_max)
    }

    fn all_senders(&self) -> Vec<PlayerNumber> {
        self.senders.values().kmerge().dedup().copied().collect()
    }

    /// None if one commit can move them.
    pub(super) fn understudies_needed(&self) -> Option<Seasons> {
        let boards = self.new.boards.values().filter(|board| self.has_too_many(board));
        let seasons: Seasons = boards.map(|board| (board.name.clone(), board.seasons().into())).collect();
        (!seasons.is_empty()).then_some(seasons)
    }

    pub(super) async fn catch_up(&mut self, projections: &Projections) -> Result<()> {
        while self.scan_a_page(&mut projections.log.read().await?).await? {}
        if self.understudies_needed().is_none() {
            let senders = self.all_senders();
            self.pasts.add(projections, &self.moved, &senders).await?;
        }
        Ok(())
    }

    /// True if there may be more to learn.
    async fn scan_a_page(&mut self, session: &mut Session) -> Result<bool> {
        let boards = self.moved.tallied().filter(|board| !self.has_too_many(board));
        let boards = boards.filter_map(|new| Some((self.old.board_by_id(new.id)?, new))).collect_vec();
        if boards.is_empty() && self.new.all().all(|board| board.places().is_none()) {
            return Ok(false);
        }
        let entries = session.entries(self.through, ENTRIES_A_PAGE).await?;
        for board in self.new.all().filter(|board| board.places().is_some()).collect_vec() {
            check_places(session, (&self.old.boards[&board.name], board), &entries).await?;
        }
        for (old, new) in boards {
            let moved = entries.iter().filter(|entry| match &entry.event {
                Event::Result(result) => old.tables(result).ne(new.tables(result)),
                Event::Opening(opening) => old.keeps(opening.period) != new.keeps(opening.period),
                _ => false,
            });
            let senders = self.senders.entry(new.name.clone()).or_default();
            senders.extend(moved.filter_map(|entry| entry.event.filed_under()));
        }
        self.through = entries.last().map_or(self.through, |last| last.seq);
        Ok(entries.len() as i64 == ENTRIES_A_PAGE)
    }

    /// Moves their results into, or out of, the seasons that have changed. False if they have become too many.
    pub(super) async fn finish(mut self, writer: &mut Writer, writes: &mut Writes) -> Result<bool> {
        while self.scan_a_page(writer).await? {}
        if self.understudies_needed().is_some() {
            return Ok(false);
        }
        self.mark_taken_over(writer, writes).await?;
        let (catalog, mut players) = (&self.moved, Vec::new());
        for row in writer.players_by_number(&self.all_senders()).await? {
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
            check_range(catalog, rows.iter().map(|row| (row.board, &row.table, row.tally.as_ref())))?;
            rows.iter().for_each(|row| mark_period(catalog, (row.board, &row.table), writes));
            writes.tallies.extend(rows);
        }
        Ok(true)
    }

    /// An understudy's rows called for no settlement as they were written, so its changed seasons do now.
    async fn mark_taken_over(&self, session: &mut Session, writes: &mut Writes) -> Result<()> {
        let was_understudy =
            |board: &&Board| self.old.board_by_id(board.id).is_some_and(|old| old.duty == Duty::Understudy);
        let changed = self.new.boards.values().filter(was_understudy).flat_map(|board| {
            let old = self.old.boards[&board.name].seasons();
            board.seasons().iter().filter(|own| !old.contains(own)).map(|own| (board.family, own.start))
        });
        let played_in = session.periods_among(&changed.collect_vec()).await?;
        writes.periods.extend(played_in.into_keys().map(|period| (period, true)));
        Ok(())
    }
}

/// Buckets are given as results come to count, so a season can take in only those of players who have one there.
async fn check_places(session: &mut Session, (old, new): (&Board, &Board), entries: &[Entry]) -> Result<()> {
    let place_needed = |result: &RecordedResult| {
        let (places, period, _) = new.league_for(result)?;
        (period != old.period_of(result.at).map(|own| own.start)).then(|| (places, TableKey::new(period, [])))
    };
    let mut doubtful = BTreeSet::new();
    for Entry { seq, event, .. } in entries {
        match event {
            Event::Result(result) => doubtful.extend(place_needed(result).map(|_| *seq)),
            Event::Decision(own) => {
                doubtful.extend(own.effects.counted().chain(own.effects.excused.iter().copied()))
            }
            _ => {}
        }
    }
    let mut counted = session.results_at(&Vec::from_iter(doubtful)).await?;
    counted.retain(|stored| stored.state == ResultState::Counted);
    let mut needed = counted
        .iter()
        .filter_map(|own| Some((own.result.player, place_needed(&own.result)?)))
        .into_group_map();
    let mut wanted = BTreeSet::new();
    for row in session.players_by_number(&needed.keys().copied().sorted().collect_vec()).await? {
        let own = needed.remove(&row.number).unwrap_or_default();
        let holder = session.holder(row).await?.number;
        wanted.extend(own.into_iter().map(|(places, table)| (places, table, holder)));
    }
    let wanted = Vec::from_iter(wanted);
    if session.tallies(&wanted).await?.iter().filter(|row| row.tally.is_some()).count() < wanted.len() {
        let message = "would take in results that gave their players no bucket; let the season start later";
        return Err(refusal(new, message).into());
    }
    Ok(())
}

fn refusal(board: &Board, message: impl Into<String>) -> DefinitionError {
    DefinitionError::new(message).at("seasons").at("period").at(&board.name).at("boards")
}

/// Whether a change of seasons covers a time for which the log can hold results. Refuses one that
/// would rewrite a season whose prizes may have been paid.
pub(super) fn reach_results(old: &Catalog, new: &Catalog, now: Millis) -> Result<bool, DefinitionError> {
    let (horizon, mut reached) = (now + old.definition.max_ahead.max(new.definition.max_ahead), false);
    for (old, new) in old.boards.values().filter_map(|board| Some((board, new.boards.get(&board.name)?))) {
        let refuse =
            |season: &Period, why: &str| Err(refusal(new, format!("the season {} {why}", season.name)));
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
