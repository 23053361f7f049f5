//! Buckets for those whom a ranking counts, and the one that was live did not.

use itertools::Itertools;
use scoregate_ledger::{GameLog, Listing, RowKey, Writes};
use scoregate_model::{Board, PlayerNumber, TableKey};

use crate::base::Result;
use crate::players::{Account, PlayerLog};
use crate::write::pasts::Pasts;
use crate::write::{Admission, WriterHandle};

const PLAYERS_A_COMMIT: usize = 100;

/// In the periods that have not ended. One whose results name no league is left out.
pub(crate) async fn unplaced(log: &GameLog, board: &Board) -> Result<Vec<PlayerNumber>> {
    let (Some(places), mut found) = (board.places(), Vec::new()) else { return Ok(Vec::new()) };
    let mut periods = log.read().await?.periods_in_sets(board).await?;
    periods.retain(|start| {
        start.and_then(|start| board.period_of(start)).is_none_or(|period| period.end > log.now())
    });
    for table in periods.into_iter().map(|period| TableKey::new(period, [])) {
        let mut listing = Listing::of(board.id, &table);
        loop {
            let mut session = log.read().await?;
            let Some(page) = listing.next_tallies(&mut session, false).await? else { break };
            let placed =
                session.tallies(&page.iter().map(|row| (places, table.clone(), row.1)).collect_vec()).await?;
            let placed: foldhash::HashSet<_> = placed.iter().map(|row| row.player).collect();
            let others = page.iter().map(|row| row.1).filter(|player| !placed.contains(player)).collect_vec();
            let league = board.ranking.buckets.as_ref().and_then(|buckets| buckets.by.as_deref());
            for (player, past) in PlayerLog::read(&mut session, &others).await? {
                found.extend(
                    past.counted_in(board, &table)
                        .any(|result| league.is_none_or(|tag| result.tag(tag).is_some()))
                        .then_some(player),
                );
            }
        }
    }
    Ok(found.into_iter().unique().collect())
}

impl WriterHandle {
    /// For a ranking that has just become live.
    pub(crate) async fn place_unplaced(&self, board: &Board) -> Result<()> {
        for players in unplaced(&self.projections.log, board)
            .await?
            .chunks(PLAYERS_A_COMMIT)
            .map(Vec::from)
            .collect_vec()
        {
            let pasts = Pasts::whole_of(&self.projections, players.clone()).await?;
            self.run(|admission| Box::pin(admission.place_players(players, pasts))).await?;
        }
        Ok(())
    }
}

impl Admission {
    async fn place_players(&mut self, players: Vec<PlayerNumber>, pasts: Pasts) -> Result<()> {
        let ((mut writer, now), mut writes) = (self.begin().await?, Writes::default());
        let pasts = pasts.top_up(&mut writer, self.projections.view().era, &self.catalog).await?;
        let (rows, pasts) =
            (writer.players_by_number(&players).await?, pasts.take_whole(&mut writer, &players).await?);
        let accounts = Account::load(&mut writer, &self.catalog, rows).await?;
        let mut accounts: std::collections::BTreeMap<_, _> =
            accounts.into_iter().map(|account| (account.row.number, account)).collect();
        let counted = pasts
            .values()
            .flat_map(PlayerLog::counted)
            .filter(|result| accounts.contains_key(&result.player));
        let (results, Some(placer)) =
            (counted.sorted_by_key(|result| result.seq).collect_vec(), self.placer())
        else {
            return Ok(());
        };
        let is_placed =
            |(places, table, player): &RowKey| accounts[player].tallies.get(*places, table).is_some();
        let placed = placer.place(&mut writer, &results, is_placed, &mut writes).await?;
        for placed in placed {
            let account = accounts.get_mut(&results[placed.result].player);
            writes.events.extend(account.map(|account| placed.give_to(account, &results)));
        }
        for account in accounts.values() {
            self.accounts.forget(&account.row.name);
            account.write_changes(&account.stored(), &self.catalog, &mut writes);
        }
        self.commit(writer, writes, now).await.map(drop)
    }
}
