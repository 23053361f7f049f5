//! Players' logs, read and digested before the writer is asked, which then reads only what has been added. Where
//! that will not do, the writer reads a log itself, so nothing rests on these but speed.

use std::collections::BTreeMap;

use scoregate_ledger::Session;
use scoregate_model::{Catalog, PlayerNumber, Seq};

use crate::base::Result;
use crate::players::PlayerLog;
use crate::projection::Projections;

/// For each player, the results that may change state.
pub(super) type Wanted = BTreeMap<PlayerNumber, Vec<Seq>>;

#[derive(Clone, Default)]
pub(crate) struct Pasts {
    logs: BTreeMap<PlayerNumber, PlayerLog>,
    era: u64,
    through: Seq,
    /// The catalog that they were digested under.
    catalog: Seq,
}

impl Pasts {
    /// Makes these the whole logs of the wanted players, and gives them digested. An action of several commits
    /// thus reads a player's only once.
    pub(super) async fn prepare(&mut self, projections: &Projections, wanted: &Wanted) -> Result<Self> {
        let (view, through) = (projections.view(), projections.feed.vouched().seq);
        self.logs.retain(|player, _| wanted.contains_key(player) && self.era == view.era);
        let (known, unread): (Vec<_>, Vec<_>) =
            wanted.keys().partition(|player| self.logs.contains_key(player));
        let mut whole = std::mem::take(&mut self.logs);
        if !wanted.is_empty() {
            let mut session = projections.log.read().await?;
            for (entry, state) in session.later_entries_of(&known, self.through).await? {
                if let Some(player) = entry.event.player().filter(|_| entry.seq <= through) {
                    whole.entry(player).or_default().note(entry, state);
                }
            }
            whole.extend(PlayerLog::read_through(&mut session, &unread, through).await?);
        }
        // What is added to theirs can be filed under another name.
        whole.retain(|player, log| wanted.contains_key(player) && !log.has_kin);
        let logs = whole.iter().map(|(player, log)| (*player, log.digested(&view.catalog, &wanted[player])));
        let digested = Self { logs: logs.collect(), era: view.era, through, catalog: view.catalog.seq };
        *self = Self { logs: whole, ..digested };
        Ok(digested)
    }

    /// For the writer, under the head lock. Those that are of no more use are dropped.
    pub(super) async fn top_up(
        mut self,
        session: &mut Session,
        era: u64,
        catalog: &Catalog,
    ) -> Result<Ready> {
        self.logs.retain(|_, _| (self.era, self.catalog) == (era, catalog.seq));
        for (entry, state) in
            session.later_entries_of(&Vec::from_iter(self.logs.keys().copied()), self.through).await?
        {
            let Some(player) = entry.event.player() else { continue };
            if self.logs.get_mut(&player).is_some_and(|log| !log.note_later(entry, state)) {
                self.logs.remove(&player);
            }
        }
        Ok(Ready(self.logs))
    }
}

/// Logs that are true of the head.
#[derive(Default)]
pub(crate) struct Ready(pub(super) BTreeMap<PlayerNumber, PlayerLog>);

impl Ready {
    /// A player's log, in which these results and the held ones can change state.
    pub(super) async fn take(
        &mut self,
        session: &mut Session,
        catalog: &Catalog,
        player: PlayerNumber,
        named: &[Seq],
    ) -> Result<PlayerLog> {
        match self.0.remove(&player).filter(|log| log.can_restate(named.iter().copied())) {
            Some(log) => Ok(log),
            None => Ok(PlayerLog::read_one(session, player).await?.digested(catalog, named)),
        }
    }
}
