//! Gives players their buckets, in the order in which their results come to count.

pub(super) mod unplaced;

use std::collections::BTreeSet;

use itertools::Itertools;
use scoregate_ledger::{RowKey, Session, TallyRow, Writes};
use scoregate_model::{Board, Event, HashKey, LatePlacing, Placing, RecordedResult, TableKey, Tally};

use super::shared::SharedRows;
use crate::base::Result;
use crate::players::Account;

pub(super) struct Placed {
    /// Which of the results gave it.
    pub(super) result: usize,
    pub(super) placing: Placing,
    /// Its row among the board's places.
    pub(super) table: TableKey,
    pub(super) place: Tally,
}

impl Placed {
    /// For results that are in the log. Returns the entry that records it.
    fn give_to(self, account: &mut Account, results: &[&RecordedResult]) -> Event {
        let Self { result, placing, table, place } = self;
        account.tallies.set(placing.places, table, Some(place));
        Event::Placing(LatePlacing {
            player: account.row.number,
            result: results[result].seq.unwrap_or_default(),
            placing,
        })
    }
}

pub(super) struct Placer<'a> {
    pub(super) boards: Vec<&'a Board>,
    pub(super) key: &'a HashKey,
    pub(super) in_flight: &'a SharedRows,
}

impl Placer<'_> {
    /// Gives one player the buckets that these results of theirs call for, and returns the entries.
    pub(super) async fn place_account(
        &self,
        session: &mut Session,
        account: &mut Account,
        results: &[&RecordedResult],
        writes: &mut Writes,
    ) -> Result<Vec<Event>> {
        let is_placed = |(places, table, _): &RowKey| account.tallies.get(*places, table).is_some();
        let placed = self.place(session, results, is_placed, writes).await?.into_iter();
        Ok(placed.map(|placed| placed.give_to(account, results)).collect())
    }

    /// For results that have just been counted. The leagues' counts go into `writes`, and the places are the caller's to write.
    pub(super) async fn place(
        &self,
        session: &mut Session,
        results: &[&RecordedResult],
        is_placed: impl Fn(&RowKey) -> bool,
        writes: &mut Writes,
    ) -> Result<Vec<Placed>> {
        let (mut claims, mut claimed) = (Vec::new(), BTreeSet::new());
        for (index, result) in results.iter().enumerate() {
            for &board in &self.boards {
                let Some((places, period, league)) = board.league_for(result) else { continue };
                let own = (places, TableKey::new(period, []), result.player);
                if !is_placed(&own) && claimed.insert(own.clone()) {
                    claims.push((index, board, (places, own.1, self.key.group(league))));
                }
            }
        }
        let leagues = claims.iter().map(|claim| claim.2.clone()).unique().collect_vec();
        if leagues.is_empty() {
            return Ok(Vec::new());
        }
        let mut counts = self.in_flight.or_stored(session, leagues.clone()).await?;
        let counted_before =
            writes.tallies.extract_if(.., |row| row.player.is_group() && leagues.contains(&row.key()));
        counts.extend(counted_before.map(|row| (row.key(), row)));
        let placed = claims.into_iter().filter_map(|(result, board, league)| {
            let ((places, table, player), tags) = (league.clone(), &results[result].text.as_ref()?.tags);
            let blank = TallyRow { board: places, table: table.clone(), player, tally: None, listed: false };
            let count = &mut counts.entry(league).or_insert(blank).tally;
            let ahead = count.as_ref().map_or(0, Tally::results);
            *count = Some(Tally::of_league(ahead + 1));
            let (period, bucket) = (table.period(), ahead / board.ranking.buckets.as_ref()?.size + 1);
            let place = Tally::of_bucket(board.bucket_table(period, tags, bucket));
            Some(Placed { result, placing: Placing { places, period, bucket }, table, place })
        });
        let placed = placed.collect();
        writes.tallies.extend(leagues.iter().filter_map(|league| counts.remove(league)));
        Ok(placed)
    }
}
