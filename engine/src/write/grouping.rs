//! Carries what a commit does to members' parts over to their groups.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_ledger::{Listing, Segment, Session, TallyRow, Writer, Writes};
use scoregate_model::{Board, Catalog, Change, Player, PlayerNumber, Rows, TableKey, Tally};

use super::shared::SharedRows;
use crate::base::Result;
use crate::players::{Groups, Members};

type Parts = BTreeMap<PlayerNumber, Option<Tally>>;

/// One group in one table.
struct Regrouped<'a> {
    board: &'a Board,
    parts_table: Segment,
    name: Player,
    row: TallyRow,
    /// What each member who is written gave before, where that is known.
    former: Parts,
    present: Parts,
    /// A member's last result there has stopped counting, which happens only under the head lock.
    has_lost_one: bool,
}

impl Regrouped<'_> {
    async fn tally(&self, session: &mut Session, old: Option<Tally>) -> Result<Option<Tally>> {
        let changed = self.present.iter().try_fold(old, |group, (member, part)| {
            self.board.ranking.with_part_changed(group, self.former.get(member)?.as_ref(), part.as_ref()).ok()
        });
        if let Some(tally) = changed.filter(|_| !self.present.is_empty()) {
            return Ok(tally);
        }
        let ((parts, table), is_unwritten) =
            (&self.parts_table, |member| !self.present.contains_key(&member));
        let mut groups =
            Groups::read(session, self.board, Listing::of(*parts, table), Members::Listed(&is_unwritten))
                .await?;
        self.present.values().flatten().for_each(|part| groups.add(self.board, table.clone(), part));
        Ok(groups.0.remove(table))
    }
}

/// A group that `former_parts` names with no part to write is counted again.
pub(super) async fn regroup(
    writer: &mut Writer,
    catalog: &Catalog,
    in_flight: &SharedRows,
    writes: &mut Writes,
) -> Result<()> {
    let board_of = |parts| match catalog.board_by_id(parts)?.rows {
        Rows::Parts { groups } => catalog.board_by_id(groups),
        _ => None,
    };
    let mut former = std::mem::take(&mut writes.former_parts);
    let mut written: BTreeMap<_, Vec<_>> = former.keys().map(|key| (key.clone(), Vec::new())).collect();
    for row in writes.tallies.iter().filter(|row| !catalog.is_plain() && board_of(row.board).is_some()) {
        written.entry((row.board, row.table.clone())).or_default().push(row);
    }
    let groups = written.into_iter().filter_map(|(parts_table, rows)| {
        let (board, (table, name)): (_, (TableKey, _)) =
            (board_of(parts_table.0)?, parts_table.1.split_last()?);
        Some(Regrouped {
            board,
            row: TallyRow {
                board: board.id,
                table,
                player: writer.key().group(&name),
                tally: None,
                listed: false,
            },
            name: name.as_str().into(),
            former: former.remove(&parts_table).unwrap_or_default(),
            present: rows.iter().map(|row| (row.player, row.tally.clone().filter(|_| row.listed))).collect(),
            has_lost_one: rows.is_empty() || rows.iter().any(|row| row.tally.is_none()),
            parts_table,
        })
    });
    let groups = groups.collect_vec();
    let mut stored =
        in_flight.or_stored(writer.aside(), groups.iter().map(|group| group.row.key()).collect()).await?;
    for group in groups {
        let old = stored.remove(&group.row.key()).unwrap_or_else(|| group.row.clone());
        let tally = group.tally(writer, old.tally.clone().filter(|tally| tally.results() > 0)).await?;
        let Regrouped { board, name, row, has_lost_one, .. } = group;
        let before = old.tally.as_ref().filter(|_| old.listed).map(Tally::standing);
        let after = tally.as_ref().and_then(|tally| board.listed(&row.table, tally));
        let tally = tally.or_else(|| (old.tally.is_some() && !has_lost_one).then(Tally::of_nobody));
        let row = TallyRow { tally, listed: after.is_some(), ..row };
        if row == old {
            continue;
        }
        writes.groups.extend((row.listed && !old.listed).then(|| (row.player, name.clone())));
        if before != after {
            // Whether that calls for a revision went by the parts.
            row.table
                .period()
                .into_iter()
                .for_each(|start| _ = writes.periods.entry((board.family, start)).or_default());
            writes.changes.push(Change {
                board: board.id,
                table: row.table.clone(),
                player: name,
                before,
                after,
            });
        }
        writes.tallies.push(row);
    }
    Ok(())
}
