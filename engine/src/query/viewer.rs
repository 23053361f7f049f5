//! A board as one player is to see it: if they are hidden, with themselves in place.

use foldhash::HashSet;
use scoregate_ledger::GameLog;
use scoregate_model::{Player, Standing};

use super::BoardReader;
use super::scope::Target;
use crate::base::Result;

#[derive(Clone)]
pub(crate) struct HiddenViewer {
    pub(super) player: Player,
    pub(super) standing: Standing,
}

impl Target<'_> {
    pub(super) async fn admit(&mut self, log: &GameLog, viewer: &Player) -> Result<()> {
        let mut session = log.read().await?;
        let Some(row) = session.players_by_name(&[viewer]).await?.pop() else { return Ok(()) };
        let row = session.holder(row).await?;
        if row.state.status.listed() {
            // Or they would be missing from a page that was cached while they were hidden.
            self.min_seq = session.last_decision_on(row.number).await?;
        } else if let Some(own) =
            session.tallies(&[(self.board.id, self.table.clone(), row.number)]).await?.pop()
        {
            let standing = own.tally.and_then(|tally| self.board.ranking.listed(&tally));
            self.viewer = standing.map(|standing| Box::new(HiddenViewer { player: row.name, standing }));
            // The board must have caught up with their hiding, or they could be on it twice.
            self.min_seq = Some(session.head().await?.position.seq);
        }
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
