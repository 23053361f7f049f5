//! From a player's tallies to their rows in the ledger.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_ledger::{TallyRow, Writes};
use scoregate_model::{
    Board, BoardId, Catalog, Change, Millis, Player, PlayerNumber, PlayerState, Rows, TableKey, Tally,
};

use super::account::{Account, Stored};

/// With their places, if they have any.
pub(crate) type Folded = BTreeMap<(BoardId, TableKey), Tally>;

pub(crate) struct Difference {
    /// The tally that was listed, if one was.
    pub(crate) was_listed: Option<Tally>,
    pub(crate) new: TallyRow,
}

impl Difference {
    /// For the sorted sets, if its board has any.
    pub(crate) fn change(&self, catalog: &Catalog, player: &Player) -> Option<Change> {
        let TallyRow { board, table, tally, listed, .. } = &self.new;
        let [before, after] = [self.was_listed.as_ref(), tally.as_ref().filter(|_| *listed)]
            .map(|tally| tally.map(Tally::standing));
        let is_ranked = catalog.board_by_id(*board)?.is_ranked();
        is_ranked.then(|| Change {
            board: *board,
            table: table.clone(),
            player: player.clone(),
            before,
            after,
        })
    }
}

pub(crate) fn folded<'a>(rows: impl IntoIterator<Item = &'a TallyRow>) -> Folded {
    rows.into_iter().filter_map(|row| Some(((row.board, row.table.clone()), row.tally.clone()?))).collect()
}

/// Those among a player's rows that say which buckets they are in.
pub(crate) fn stored_places<'a>(catalog: &Catalog, rows: impl IntoIterator<Item = &'a TallyRow>) -> Folded {
    folded(
        rows.into_iter()
            .filter(|row| catalog.board_by_id(row.board).is_some_and(|board| board.rows == Rows::Places)),
    )
}

/// The rows that must be written for `stored` to be what the tallies give.
pub(crate) fn differences(
    catalog: &Catalog,
    (player, is_shown): (PlayerNumber, bool),
    mut tallies: Folded,
    stored: Vec<TallyRow>,
) -> Vec<Difference> {
    let copies = tallies.iter().filter_map(|((board, table), tally)| {
        let place = tallies.get(&(catalog.board_by_id(*board)?.places()?, table.clone()))?;
        Some(((*board, place.bucket()?.clone()), tally.clone()))
    });
    tallies.extend(copies.collect_vec());
    let mut stored: BTreeMap<_, _> =
        stored.into_iter().map(|row| ((row.board, row.table), (row.tally, row.listed))).collect();
    let keys = stored.keys().merge(tallies.keys()).dedup().cloned().collect_vec();
    let differing = keys.into_iter().filter_map(|key| {
        let (tally, (old, was_listed)) = (tallies.remove(&key), stored.remove(&key).unwrap_or_default());
        let (board, table) = (catalog.board_by_id(key.0)?, key.1);
        let listed = is_shown && tally.as_ref().is_some_and(|tally| board.listed(&table, tally).is_some());
        (old != tally || was_listed != listed).then(|| Difference {
            was_listed: old.filter(|_| was_listed),
            new: TallyRow { board: board.id, table, player, tally, listed },
        })
    });
    differing.collect()
}

/// Notes that a row is written outside the ordinary way, so that its period may need another revision.
pub(crate) fn mark_period(catalog: &Catalog, (board, table): (BoardId, &TableKey), writes: &mut Writes) {
    if let Some((board, start)) =
        catalog.board_by_id(board).filter(|board| board.rows != Rows::Places).zip(table.period())
    {
        *writes.periods.entry((board.family, start)).or_default() |= board.decides(Some(start));
    }
}

impl Account {
    pub(crate) fn write_changes(&self, stored: &Stored, catalog: &Catalog, writes: &mut Writes) {
        if stored.state.as_ref() != Some(&self.row.state) {
            writes.players.push(self.row.clone());
        }
        writes
            .cases
            .extend(self.open_case.iter().filter(|&case| Some(case) != stored.case.as_deref()).cloned());
        for cell in self.tallies.cells() {
            let Some(board) = catalog.board_by_id(cell.board) else { continue };
            let (old, new) = (cell.stored().as_ref(), cell.tally.as_ref());
            self.write_row(stored, (board, &cell.table), [old, new], writes);
            let Some(place) = board.places().and_then(|places| self.tallies.find(places, &cell.table)) else {
                continue;
            };
            let [was_in, is_in] = [place.stored(), &place.tally].map(|place| place.as_ref()?.bucket());
            if let Some(bucket) = is_in.or(was_in) {
                self.write_row(stored, (board, bucket), [was_in.and(old), is_in.and(new)], writes);
            }
        }
    }

    fn write_row(
        &self,
        stored: &Stored,
        (board, table): (&Board, &TableKey),
        [old, new]: [Option<&Tally>; 2],
        writes: &mut Writes,
    ) {
        let (was_shown, is_shown) = (
            stored.state.as_ref().is_some_and(|state| state.status.listed()),
            self.row.state.status.listed(),
        );
        let standing = |tally: Option<&Tally>, shown: bool| board.listed(table, tally.filter(|_| shown)?);
        let (before, after, is_part) =
            (standing(old, was_shown), standing(new, is_shown), matches!(board.rows, Rows::Parts { .. }));
        if let Some(start) = table.period() {
            let is_paid = |until: Option<Millis>| {
                until.is_none_or(|until| board.period_of(start).is_some_and(|period| until <= period.end))
            };
            let (was_paid, is_paid) = (
                is_paid(stored.state.as_ref().and_then(PlayerState::unpaid_until)),
                is_paid(self.row.state.unpaid_until()),
            );
            // A group can be listed for how many results its members have.
            let differs =
                standing(old, was_paid) != standing(new, is_paid) || (is_part && is_paid && old != new);
            if differs || before != after {
                *writes.periods.entry((board.family, start)).or_default() |=
                    differs && board.decides(Some(start));
            }
        }
        if old == new && before == after {
            return;
        }
        let (player, listed) = (self.row.number, after.is_some());
        writes.tallies.push(TallyRow {
            board: board.id,
            table: table.clone(),
            player,
            tally: new.cloned(),
            listed,
        });
        if is_part {
            writes
                .former_parts
                .entry((board.id, table.clone()))
                .or_default()
                .insert(player, before.and(old).cloned());
        } else if before != after {
            writes.changes.push(Change {
                board: board.id,
                table: table.clone(),
                player: self.row.name.clone(),
                before,
                after,
            });
        }
    }
}
