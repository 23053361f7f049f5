//! Who would enter or leave the top 100 of a board.

use std::collections::BTreeSet;

use scoregate_ledger::{ListedRow, Listing};
use scoregate_model::{Board, PlayerNumber};

use super::comparison::TopChange;
use super::trial::Trial;
use super::{Backtester, TOP};
use crate::base::Result;
use crate::players::{Groups, Members, PlayerLog};
use crate::query::latest_table;

const PLAYERS_A_PAGE: usize = 500;

fn keep_best(board: &Board, rows: &mut Vec<ListedRow>, count: usize) {
    rows.sort_by(|a, b| {
        board.ranking.compare(board.live().ties, (&a.standing, &a.player), (&b.standing, &b.player))
    });
    rows.truncate(count);
}

impl Backtester {
    /// The first rows of a board's latest table in the reference order, from the ledger.
    pub(super) async fn true_top(&self, board: &Board, count: usize) -> Result<Vec<ListedRow>> {
        let (table, mut best) = (latest_table(&self.log, board).await?, Vec::new());
        let mut listing = Listing::of(board.id, &table);
        while let Some(page) = listing.next_page(&mut self.log.read().await?).await? {
            best.extend(page);
            if best.len() > 2 * count {
                keep_best(board, &mut best, count);
            }
        }
        keep_best(board, &mut best, count);
        self.projections.check_kept([board]).await.map(|()| best)
    }

    pub(super) async fn top_change(
        &self,
        board: &Board,
        trial: &Trial,
        affected: &BTreeSet<PlayerNumber>,
    ) -> Result<TopChange> {
        let affected: &BTreeSet<_> = &affected.iter().map(|&player| trial.holders.of(player)).collect();
        let mut before = self.true_top(board, TOP + affected.len()).await?;
        let mut after: Vec<_> =
            before.iter().filter(|row| !affected.contains(&row.number)).cloned().collect();
        before.truncate(TOP);
        let (table, tallied) = (latest_table(&self.log, board).await?, board.tallied());
        let mut groups = Groups::default();
        if board.is_of_groups() {
            let (parts, is_unaffected) =
                (Listing::of_period(tallied.id, table.period()), |member| !affected.contains(&member));
            groups = Groups::read(&mut self.log.read().await?, board, parts, Members::Listed(&is_unaffected))
                .await?;
        }
        for numbers in Vec::from_iter(affected.iter().copied()).chunks(PLAYERS_A_PAGE) {
            let mut session = self.log.read().await?;
            let mut pasts = PlayerLog::read(&mut session, numbers).await?;
            let places =
                numbers.iter().filter_map(|&number| Some((board.places()?, table.overall(), number)));
            let places = session.tallies(&places.collect::<Vec<_>>()).await?;
            for row in session.players_by_number(numbers).await? {
                let mut past = pasts.remove(&row.number).unwrap_or_default();
                past.results
                    .iter_mut()
                    .for_each(|(seq, own)| own.state = trial.state(*seq).unwrap_or(own.state));
                let mut state =
                    trial.players.peek(&row.number, |tried| tried.state.clone())?.unwrap_or_default();
                state.expire(self.log.now());
                if board.is_of_groups() {
                    let parts = past.tallies_on(&tallied).filter(|_| state.status.listed());
                    parts.for_each(|((_, table), part)| groups.add(board, table, &part));
                    continue;
                }
                let bucket = places
                    .iter()
                    .find(|place| place.player == row.number)
                    .and_then(|place| place.tally.as_ref()?.bucket());
                let is_there = state.status.listed() && (!board.is_copied(&table) || bucket == Some(&table));
                let tally = past.tally(board, &board.folded_in(&table)).filter(|_| is_there);
                if let Some(standing) = tally.and_then(|tally| board.ranking.listed(&tally)) {
                    after.push(ListedRow {
                        table: table.clone(),
                        number: row.number,
                        player: row.name,
                        standing,
                    });
                }
            }
            keep_best(board, &mut after, TOP);
        }
        if board.is_of_groups() {
            after = groups.into_rows(board, self.log.key());
            after.retain(|row| row.table == table);
        }
        keep_best(board, &mut after, TOP);
        let only_in = |one: &[ListedRow], other: &[ListedRow]| {
            let ranked = (1..).zip(one).filter(|(_, row)| other.iter().all(|kept| kept.number != row.number));
            ranked.map(|(rank, row)| (rank, row.player.clone())).collect()
        };
        Ok(TopChange { leave: only_in(&before, &after), enter: only_in(&after, &before) })
    }
}
