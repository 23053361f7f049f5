//! Groups' tallies, made afresh from their members' parts.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use scoregate_ledger::{ListedRow, Listing, Session};
use scoregate_model::{Board, HashKey, Period, PlayerNumber, TableKey, Tally};

use crate::base::Result;

/// Whose parts count.
#[derive(Clone, Copy)]
pub(crate) enum Members<'a> {
    /// Those who are not hidden, and for whom this is true.
    Listed(&'a (dyn Fn(PlayerNumber) -> bool + Sync)),
    PaidIn(&'a Period),
}

/// By the table of their parts.
#[derive(Default)]
pub(crate) struct Groups(pub(crate) BTreeMap<TableKey, Tally>);

impl Groups {
    /// `listing` is of the board's parts.
    pub(crate) async fn read(
        session: &mut Session,
        board: &Board,
        mut listing: Listing,
        members: Members<'_>,
    ) -> Result<Self> {
        let mut groups = Self::default();
        while let Some(mut page) =
            listing.next_tallies(session, matches!(members, Members::Listed(_))).await?
        {
            match members {
                Members::Listed(counts) => page.retain(|row| counts(row.1)),
                Members::PaidIn(period) => {
                    let players = session
                        .players_by_number(&page.iter().map(|row| row.1).unique().collect_vec())
                        .await?;
                    let paid: HashSet<_> = players
                        .iter()
                        .filter(|row| row.state.is_paid_in(period))
                        .map(|row| row.number)
                        .collect();
                    page.retain(|row| paid.contains(&row.1));
                }
            }
            page.into_iter().for_each(|(table, _, part)| groups.add(board, table, &part));
        }
        Ok(groups)
    }

    pub(crate) fn add(&mut self, board: &Board, table: TableKey, part: &Tally) {
        let sum = board.ranking.with_part(self.0.get(&table), part);
        self.0.insert(table, sum);
    }

    /// Those that the board would list.
    pub(crate) fn into_rows(self, board: &Board, key: &HashKey) -> Vec<ListedRow> {
        let rows = self.0.into_iter().filter_map(|(parts, tally)| {
            let (table, name) = parts.split_last()?;
            Some(ListedRow {
                standing: board.listed(&table, &tally)?,
                table,
                number: key.group(&name),
                player: name.as_str().into(),
            })
        });
        rows.collect()
    }
}
