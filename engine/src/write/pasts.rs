//! Players' logs, read and digested before the writer is asked, which then reads only what has been added. Where
//! that will not do, the writer reads a log itself, so nothing rests on these but speed.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_ledger::Session;
use scoregate_model::{Catalog, PlayerNumber, Seq};
use tokio::sync::MutexGuard;

use super::WriterHandle;
use crate::base::{Result, compute_aside_if};
use crate::players::PlayerLog;
use crate::projection::Projections;

const PLAYERS_A_READ: usize = 500;
/// In results. The writer reads up to so many itself in the time that a commit takes.
pub(super) const LONG_CAREER: usize = 4_096;

/// For each player, the results that may change state. A merged player stands for whom they were merged into.
pub(super) type Wanted = BTreeMap<PlayerNumber, Vec<Seq>>;

#[derive(Clone, Default)]
pub(crate) struct Pasts {
    logs: BTreeMap<PlayerNumber, PlayerLog>,
    era: u64,
    through: Seq,
    /// The catalog that they were digested under.
    catalog: Seq,
}

fn all_of(players: impl IntoIterator<Item = PlayerNumber>) -> Wanted {
    players.into_iter().map(|player| (player, Vec::new())).collect()
}

async fn by_holder(session: &mut Session, wanted: &Wanted) -> Result<Wanted> {
    let mut held = Wanted::new();
    for row in session.players_by_number(&wanted.keys().copied().collect_vec()).await? {
        let named = &wanted[&row.number];
        held.entry(session.holder(row).await?.number).or_default().extend(named);
    }
    Ok(held)
}

impl Pasts {
    /// Makes these the whole logs of the wanted players, whom it gives by their holders. An action of several commits
    /// thus reads a player's only once.
    async fn read_whole(&mut self, projections: &Projections, wanted: &Wanted) -> Result<Wanted> {
        let (view, through) = (projections.view(), projections.feed.vouched().seq);
        let mut session = projections.log.read().await?;
        let wanted = by_holder(&mut session, wanted).await?;
        self.logs.retain(|player, _| wanted.contains_key(player) && self.era == view.era);
        self.catch_up(&mut session, through).await?;
        let unread = wanted.keys().copied().filter(|player| !self.logs.contains_key(player)).collect_vec();
        self.logs.extend(PlayerLog::read_through(&mut session, &unread, through).await?);
        (self.era, self.catalog) = (view.era, view.catalog.seq);
        Ok(wanted)
    }

    pub(super) async fn whole_of(
        projections: &Projections,
        players: impl IntoIterator<Item = PlayerNumber>,
    ) -> Result<Self> {
        let mut whole = Self::default();
        whole.read_whole(projections, &all_of(players)).await.map(|_| whole)
    }

    /// Adds digests, in which no result changes state, of any number of players' logs.
    pub(super) async fn add(
        &mut self,
        projections: &Projections,
        catalog: &Catalog,
        players: &[PlayerNumber],
    ) -> Result<()> {
        let (era, through) = (projections.view().era, projections.feed.vouched().seq);
        self.logs.retain(|_, _| (self.era, self.catalog) == (era, catalog.seq));
        (self.era, self.catalog) = (era, catalog.seq);
        self.catch_up(&mut projections.log.read().await?, through).await?;
        let unread = players.iter().copied().filter(|player| !self.logs.contains_key(player)).collect_vec();
        for players in unread.chunks(PLAYERS_A_READ) {
            let mut session = projections.log.read().await?;
            let holders =
                by_holder(&mut session, &all_of(players.iter().copied())).await?.into_keys().collect_vec();
            let logs = PlayerLog::read_through(&mut session, &holders, through).await?;
            self.logs.extend(logs.into_iter().map(|(player, log)| (player, log.digested(catalog, &[]))));
        }
        Ok(())
    }

    /// Those that are of no more use are dropped.
    async fn catch_up(&mut self, session: &mut Session, through: Seq) -> Result<()> {
        let kin = self
            .logs
            .iter()
            .flat_map(|(&player, log)| log.kin(player).into_iter().map(move |kin| (kin, player)));
        let readers = kin.into_group_map();
        let later =
            session.later_entries_of(&readers.keys().copied().sorted().collect_vec(), self.through).await?;
        for (entry, state) in later.into_iter().take_while(|(entry, _)| entry.seq <= through) {
            for player in entry.event.filed_under().and_then(|kin| readers.get(&kin)).into_iter().flatten() {
                if self.logs.get_mut(player).is_some_and(|log| !log.note_later(entry.clone(), state)) {
                    self.logs.remove(player);
                }
            }
        }
        self.logs.values_mut().for_each(PlayerLog::keep_own);
        self.through = through;
        Ok(())
    }

    /// For the writer.
    pub(super) async fn top_up(
        mut self,
        session: &mut Session,
        era: u64,
        catalog: &Catalog,
    ) -> Result<Ready> {
        self.logs.retain(|_, _| (self.era, self.catalog) == (era, catalog.seq));
        self.catch_up(session, Seq(i64::MAX)).await?;
        Ok(Ready(self.logs))
    }
}

impl WriterHandle {
    /// Digests of the wanted players' logs, which `whole` keeps for the next time. Changes to long careers take
    /// turns, until the guard is dropped, since each would leave the other's digest of no use.
    pub(super) async fn digests(
        &self,
        whole: &mut Pasts,
        wanted: &Wanted,
    ) -> Result<(Pasts, Option<MutexGuard<'_, ()>>)> {
        if wanted.is_empty() {
            return Ok((Pasts::default(), None));
        }
        let (mut held, mut turn) = (whole.read_whole(&self.projections, wanted).await?, None);
        if whole.logs.values().any(|log| log.results.len() > LONG_CAREER) {
            turn = Some(self.long_careers.lock().await);
            held = whole.read_whole(&self.projections, wanted).await?;
        }
        let catalog = self.projections.catalog();
        let digest = || {
            whole.logs.iter().map(|(player, log)| (*player, log.digested(&catalog, &held[player]))).collect()
        };
        let logs = compute_aside_if(turn.is_some(), digest);
        Ok((Pasts { logs, era: whole.era, through: whole.through, catalog: catalog.seq }, turn))
    }
}

/// Logs that are true of the head.
#[derive(Default)]
pub(crate) struct Ready(BTreeMap<PlayerNumber, PlayerLog>);

impl Ready {
    /// All that came with these requests.
    pub(super) async fn of(
        sent: &[super::Sent],
        session: &mut Session,
        era: u64,
        catalog: &Catalog,
    ) -> Result<Self> {
        let mut ready = Self::default();
        for pasts in sent.iter().flat_map(|sent| &sent.pasts) {
            ready.0.extend(pasts.clone().top_up(session, era, catalog).await?.0);
        }
        Ok(ready)
    }

    /// Of pasts that were read whole.
    pub(super) async fn take_whole(
        mut self,
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<BTreeMap<PlayerNumber, PlayerLog>> {
        let (read, unread): (Vec<_>, Vec<_>) = players.iter().partition(|player| self.0.contains_key(player));
        let mut logs = PlayerLog::read(session, &unread).await?;
        logs.extend(read.iter().filter_map(|player| self.0.remove_entry(player)));
        Ok(logs)
    }

    /// A player's log, in which these results can change state.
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
