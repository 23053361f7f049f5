//! Players' logs, read and digested before the writer is asked, which then reads only what has been added. Where
//! that will not do, the writer reads a log itself, so nothing rests on these but speed.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_ledger::Session;
use scoregate_model::{Catalog, PlayerNumber, Seq};

use crate::base::Result;
use crate::players::PlayerLog;
use crate::projection::Projections;

const PLAYERS_A_READ: usize = 500;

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

async fn by_holder(session: &mut Session, wanted: &Wanted) -> Result<Wanted> {
    let mut held = Wanted::new();
    for row in session.players_by_number(&wanted.keys().copied().collect_vec()).await? {
        let named = &wanted[&row.number];
        held.entry(session.holder(row).await?.number).or_default().extend(named);
    }
    Ok(held)
}

impl Pasts {
    /// Makes these the whole logs of the wanted players, and gives them digested. An action of several commits
    /// thus reads a player's only once.
    pub(super) async fn prepare(&mut self, projections: &Projections, wanted: &Wanted) -> Result<Self> {
        if wanted.is_empty() {
            return Ok(Self::default());
        }
        let (view, through) = (projections.view(), projections.feed.vouched().seq);
        let mut session = projections.log.read().await?;
        let wanted = by_holder(&mut session, wanted).await?;
        self.logs.retain(|player, _| wanted.contains_key(player) && self.era == view.era);
        self.catch_up(&mut session, through).await?;
        let unread = wanted.keys().copied().filter(|player| !self.logs.contains_key(player)).collect_vec();
        self.logs.extend(PlayerLog::read_through(&mut session, &unread, through).await?);
        drop(session);
        self.era = view.era;
        let logs =
            self.logs.iter().map(|(player, log)| (*player, log.digested(&view.catalog, &wanted[player])));
        Ok(Self { logs: logs.collect(), era: view.era, through, catalog: view.catalog.seq })
    }

    /// Digests of any number of players' logs, in which no result changes state.
    pub(super) async fn read(
        projections: &Projections,
        catalog: &Catalog,
        players: &[PlayerNumber],
    ) -> Result<Self> {
        let (era, through) = (projections.view().era, projections.feed.vouched().seq);
        let mut pasts = Self { logs: BTreeMap::new(), era, through, catalog: catalog.seq };
        for players in players.chunks(PLAYERS_A_READ) {
            let mut session = projections.log.read().await?;
            let wanted = players.iter().map(|&player| (player, Vec::new())).collect();
            let holders = by_holder(&mut session, &wanted).await?.into_keys().collect_vec();
            let logs = PlayerLog::read_through(&mut session, &holders, through).await?;
            pasts.logs.extend(logs.into_iter().map(|(player, log)| (player, log.digested(catalog, &[]))));
        }
        Ok(pasts)
    }

    /// Those that are of no more use are dropped.
    pub(super) async fn catch_up(&mut self, session: &mut Session, through: Seq) -> Result<()> {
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
