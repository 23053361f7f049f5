//! Each player's risk, from what the ledger holds against them.

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::Session;
use scoregate_model::{Player, PlayerNumber, Risk};

use super::ReviewDesk;
use super::cases::LINKED_SEATS;
use crate::base::Result;
use crate::players::player_named;

impl ReviewDesk {
    pub async fn risk(&self, player: &Player) -> Result<Risk> {
        let mut session = self.log.read().await?;
        let number = player_named(&mut session, player).await?.number;
        Ok(self.risks(&mut session, &[number]).await?.remove(&number).unwrap_or_default())
    }

    pub(super) async fn risks(
        &self,
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<HashMap<PlayerNumber, Risk>> {
        let rows = session.players_by_number(players).await?;
        let mut holders: HashMap<_, _> = players.iter().map(|&player| (player, player)).collect();
        holders
            .extend(rows.iter().flat_map(|row| row.state.merged_from().map(|merged| (merged, row.number))));
        let cases = session.cases_of(&holders.keys().copied().sorted().collect_vec()).await?;
        let cases = cases.into_iter().map(|row| row.case).into_group_map_by(|case| holders[&case.player]);
        let linked = session.linked_players(players, LINKED_SEATS).await?;
        let others =
            session.players_by_name(&linked.iter().map(|link| &link.2).unique().collect_vec()).await?;
        let is_banned: HashMap<_, _> =
            others.iter().map(|row| (&row.name, row.state.status.banned)).collect();
        let banned =
            linked.iter().filter(|link| is_banned.get(&link.2) == Some(&true)).map(|link| (link.0, &link.2));
        let (banned, catalog) = (banned.unique().counts_by(|link| link.0), self.projections.catalog());
        let risks = players.iter().map(|player| {
            (
                *player,
                Risk::of(
                    cases.get(player).into_iter().flatten(),
                    banned.get(player).map_or(0, |&count| count as u64),
                    &catalog,
                ),
            )
        });
        Ok(risks.collect())
    }
}
