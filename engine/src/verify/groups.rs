//! The part of an audit that checks groups' totals against their members' parts.

use scoregate_ledger::{Listing, Segment};
use scoregate_model::{Board, Change, Millis, Player, Tally};

use super::Verifier;
use crate::base::Result;
use crate::players::{Groups, Members};

/// A group whose row is not what its parts give.
pub(super) struct WrongGroup {
    pub(super) parts: Segment,
    pub(super) correction: Change,
}

impl Verifier {
    pub(super) async fn wrong_groups(&self, board: &Board) -> Result<Vec<WrongGroup>> {
        let periods = match board.ranking.schedule {
            Some(_) => self
                .log
                .read()
                .await?
                .periods(board.family, Millis::MAX, i64::MAX)
                .await?
                .iter()
                .map(|row| Some(row.start))
                .collect(),
            None => vec![None],
        };
        let (parts, mut wrong) = (board.tallied().id, Vec::new());
        for period in periods {
            let mut session = self.log.read_steadily().await?;
            let Groups(summed) = Groups::read(
                &mut session,
                board,
                Listing::of_period(parts, period),
                Members::Listed(&|_| true),
            )
            .await?;
            let summed = summed.into_iter().filter_map(|(own, tally)| {
                let (table, name) = own.split_last()?;
                Some(((table, self.log.key().group(&name)), (Player::from(name.as_str()), tally)))
            });
            let (mut summed, mut listing, mut differing) = (
                std::collections::BTreeMap::from_iter(summed),
                Listing::of_period(board.id, period),
                Vec::new(),
            );
            while let Some(page) = listing.next_tallies(&mut session, false).await? {
                for (table, number, stored) in page.into_iter().filter(|row| row.2.results() > 0) {
                    match summed.remove(&(table.clone(), number)) {
                        Some((_, tally)) if tally == stored => {}
                        Some((name, tally)) => differing.push((table, name, Some(stored), Some(tally))),
                        None => differing.extend(
                            session
                                .players_by_number(&[number])
                                .await?
                                .pop()
                                .map(|row| (table, row.name, Some(stored), None)),
                        ),
                    }
                }
            }
            differing.extend(
                summed.into_iter().map(|((table, _), (name, tally))| (table, name, None, Some(tally))),
            );
            wrong.extend(differing.into_iter().map(|(table, player, stored, summed)| {
                let [before, after] =
                    [stored, summed].map(|tally: Option<Tally>| board.listed(&table, &tally?));
                WrongGroup {
                    parts: (parts, table.clone().and(player.as_str())),
                    correction: Change { board: board.id, table, player, before, after },
                }
            }));
        }
        Ok(wrong)
    }
}
