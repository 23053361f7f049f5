//! A board as one player is to see it: if they are hidden, with themselves in place.

use foldhash::HashSet;
use scoregate_ledger::GameLog;
use scoregate_model::{Player, Seq, Standing};

use super::BoardReader;
use super::scope::Target;
use crate::base::Result;

#[derive(Clone)]
pub(crate) struct HiddenViewer {
    pub(super) player: Player,
    pub(super) standing: Standing,
    /// The board must have caught up with their hiding, or they could be on it twice.
    pub(super) by: Seq,
}

impl HiddenViewer {
    /// None for a player who sees what everybody does.
    pub(super) async fn of(log: &GameLog, target: &Target<'_>, player: &Player) -> Result<Option<Box<Self>>> {
        let mut session = log.read().await?;
        let hidden = session.players_by_name(&[player]).await?.pop().filter(|row| !row.state.status.listed());
        let wanted = hidden.map(|row| (target.board.id, target.table.clone(), row.number));
        let tally = session.tallies(wanted.as_slice()).await?.pop();
        let Some(standing) = tally.and_then(|row| target.board.ranking.listed(&row.tally?)) else {
            return Ok(None);
        };
        Ok(Some(Box::new(Self { player: player.clone(), standing, by: session.head().await?.position.seq })))
    }
}

impl BoardReader {
    pub async fn hidden_among(&self, players: &[&Player]) -> Result<HashSet<Player>> {
        let mut hidden = HashSet::default();
        for players in players.chunks(scoregate_model::limits::PAGE as usize) {
            let rows = self.log.read().await?.players_by_name(players).await?;
            hidden.extend(rows.into_iter().filter(|row| !row.state.status.listed()).map(|row| row.name));
        }
        Ok(hidden)
    }
}
