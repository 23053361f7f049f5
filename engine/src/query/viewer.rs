//! A board as one player is to see it: if they are hidden, with themselves in place.

use foldhash::{HashMap, HashSet};
use scoregate_ledger::GameLog;
use scoregate_model::{Catalog, Player, Rows, Standing, Tags, Tally};

use super::BoardReader;
use super::scope::Target;
use crate::base::Result;

/// An entry as a hidden viewer sees it: their own, or that of a group with their part in it.
#[derive(Clone)]
pub(crate) struct Guest {
    pub(super) name: Player,
    pub(super) standing: Standing,
    pub(super) tags: Tags,
}

impl Target<'_> {
    pub(super) async fn admit(&mut self, log: &GameLog, catalog: &Catalog, viewer: &Player) -> Result<()> {
        let mut session = log.read().await?;
        let Some(row) = session.players_by_name(&[viewer]).await?.pop() else { return Ok(()) };
        let (row, board) = (session.holder(row).await?, self.board);
        if row.state.status.listed() {
            // Or they would be missing from a page that was cached while they were hidden.
            self.min_seq = session.last_decision_on(row.number).await?;
            return Ok(());
        }
        let mut tallies = Vec::<(Player, Tally)>::new();
        if let Rows::Groups { parts } = board.rows {
            let own = session.all_tallies(catalog, &[row.number]).await?.into_iter();
            let own = own.filter(|own| own.board == parts && !own.listed).filter_map(|own| {
                let (_, group) = own.table.split_last().filter(|(table, _)| *table == self.table)?;
                Some((log.key().group(&group), group, own.tally?))
            });
            let own: Vec<_> = own.collect();
            let keys: Vec<_> = own.iter().map(|own| (board.id, self.table.clone(), own.0)).collect();
            let groups =
                session.tallies(&keys).await?.into_iter().filter_map(|row| Some((row.player, row.tally?)));
            let groups: HashMap<_, _> = groups.filter(|(_, tally)| tally.results() > 0).collect();
            tallies.extend(own.iter().map(|(number, group, part)| {
                (group.as_str().into(), board.ranking.with_part(groups.get(number), part))
            }));
        } else {
            let own = session.tallies(&[(board.id, self.table.clone(), row.number)]).await?.pop();
            tallies.extend(own.and_then(|own| Some((row.name, own.tally?))));
        }
        let guests = tallies.into_iter().filter_map(|(name, tally)| {
            Some(Guest { name, standing: board.ranking.listed(&tally)?, tags: tally.tags() })
        });
        self.guests = guests.collect();
        // So that the others' rows are no older than theirs.
        self.min_seq = Some(session.head().await?.position.seq);
        Ok(())
    }
}

impl BoardReader {
    /// With those whose results are a hidden player's.
    pub async fn hidden_among(&self, players: &[&Player]) -> Result<HashSet<Player>> {
        let mut hidden = HashSet::default();
        for players in players.chunks(scoregate_model::limits::PAGE as usize) {
            let mut session = self.log.read().await?;
            for row in session.players_by_name(players).await? {
                let name = row.name.clone();
                hidden.extend((!session.holder(row).await?.state.status.listed()).then_some(name));
            }
        }
        Ok(hidden)
    }
}
