//! What admission remembers between commits, and how that is kept true when others write.

use std::sync::Arc;

use scoregate_ledger::{GameLog, Head, Session, Touch, Writer, Writes};
use scoregate_model::{Catalog, DeviceHash, FamilyId, LinkHash, MatchHash, Millis, Player, Position};
use scoregate_rules::{DeviceHistory, History, LinkHistory, Roster, links_watched, remember_alike};

use super::cache::{Cache, Slot};
use super::grouping::regroup;
use super::pipeline::{Pipeline, RecentIds};
use super::placing::Placer;
use super::results::segments::Segments;
use crate::base::{Clock, Memory, Result};
use crate::players::Account;
use crate::projection::Projections;

/// Past this many of another gateway's entries, starting afresh is cheaper than reading them.
const FOREIGN_ENTRIES_MAX: i64 = 20_000;

/// What all of a gateway's writers keep their own in.
#[derive(Clone)]
pub(crate) struct WriteCaches(Arc<Roots>);

struct Roots {
    accounts: Cache<Player, Account>,
    devices: Cache<DeviceHash, DeviceHistory>,
    rosters: Cache<MatchHash, Roster>,
    links: Cache<LinkHash, LinkHistory>,
    recent_ids: RecentIds,
}

impl WriteCaches {
    pub(crate) fn new(memory: Memory) -> Self {
        let lesser = memory.each_of_devices_links_and_matches();
        Self(Arc::new(Roots {
            accounts: Cache::new(memory.accounts()),
            devices: Cache::new(lesser),
            rosters: Cache::new(lesser),
            links: Cache::new(lesser),
            recent_ids: RecentIds::default(),
        }))
    }
}

pub(crate) struct Admission {
    pub(super) projections: Arc<Projections>,
    pub(super) log: GameLog,
    pub(super) clock: Clock,
    pub(crate) catalog: Arc<Catalog>,
    pub(super) accounts: Cache<Player, Account>,
    /// Only of devices that are crowded enough for a rule to fire.
    pub(super) devices: Cache<DeviceHash, DeviceHistory>,
    pub(super) rosters: Cache<MatchHash, Roster>,
    /// Only of the links that a rule goes by.
    pub(super) links: Cache<LinkHash, LinkHistory>,
    pub(super) recent_ids: RecentIds,
    /// The head that the caches and the catalog are true of.
    pub(super) known: Option<Head>,
    pub(super) segments: Segments,
    pub(super) pipeline: Pipeline,
}

impl Admission {
    pub(super) fn new(
        projections: &Arc<Projections>,
        WriteCaches(roots): &WriteCaches,
        clock: Clock,
    ) -> Self {
        Self {
            projections: projections.clone(),
            log: projections.log.clone(),
            clock,
            catalog: Arc::default(),
            accounts: roots.accounts.sibling(),
            devices: roots.devices.sibling(),
            rosters: roots.rosters.sibling(),
            links: roots.links.sibling(),
            recent_ids: roots.recent_ids.clone(),
            known: None,
            segments: Segments::default(),
            pipeline: Pipeline::default(),
        }
    }

    /// Takes the head lock, and drops from the caches whatever has changed behind this task's back.
    /// Also gives the time to commit at.
    pub(crate) async fn begin(&mut self) -> Result<(Writer, Millis)> {
        let mut writer = self.log.write().await?;
        let head = writer.held_head();
        match self.known {
            Some(known) if known.position == head.position => return Ok((writer, self.now(&head))),
            Some(_) => self.pipeline.take_care(),
            None => {}
        }
        // Or the commits that follow could pass the old head before anything noticed that it was lost.
        self.projections.notice_rewind(self.projections.known(), &head, &mut writer).await?;
        let has_kept_up = self.forget_touched(&mut writer).await?;
        if !has_kept_up {
            self.forget_everything();
        }
        // After a rewind the same number can stand for another catalog.
        if !has_kept_up || head.catalog_seq != self.catalog.seq {
            let known = if has_kept_up { self.catalog.clone() } else { Arc::default() };
            self.switch_to(Arc::new(writer.catalog_from(&known, head.catalog_seq).await?));
        }
        self.known = Some(head);
        // An answer that changes nothing names the head, which must reflect what another gateway did.
        self.projections.feed.vouch(head.position);
        Ok((writer, self.now(&head)))
    }

    /// False if there is no telling what was touched.
    async fn forget_touched(&mut self, writer: &mut Writer) -> Result<bool> {
        let head = writer.held_head();
        let is_near = |known: &Position| {
            head.position.seq.0 - known.seq.0 <= FOREIGN_ENTRIES_MAX && head.seal_below <= known.seq.next()
        };
        let Some(known) = self.known.map(|known| known.position).filter(is_near) else { return Ok(false) };
        if head.erased_seq > known.seq || !writer.leads_to_head(known).await? {
            return Ok(false);
        }
        let touched = writer.touched(known.seq, head.position.seq).await?;
        self.segments.forget_counts();

        // An approval can take a held result out of its device's history, and a void can empty a segment.
        if touched.iter().any(|touch| !touch.is_result) {
            self.devices.clear();
            self.links.clear();
            self.segments = Segments::default();
        } else if self.catalog.rules.iter().any(|rule| rule.link().is_some()) {
            // A busy link is in every commit, and too long to read again each time.
            for stored in writer.results_after(known.seq, head.position.seq.0 - known.seq.0).await? {
                for link in links_watched(&self.catalog.rules, &stored.result) {
                    let (Some(mut history), slot) = self.links.take(&link) else { continue };
                    history.remember(&self.catalog.rules, stored.seq, &stored.result, stored.state);
                    self.keep_link(link, history, slot);
                }
            }
        }
        for Touch { player, device, game_match, .. } in touched {
            game_match.inspect(|hash| self.rosters.forget(hash));
            player.inspect(|player| self.accounts.forget(player));
            device.inspect(|device| self.devices.forget(device));
        }
        Ok(true)
    }

    pub(super) fn keep_link(&self, link: LinkHash, history: LinkHistory, slot: Slot<LinkHistory>) {
        let bytes = 2 * size_of::<LinkHistory>() + 32 * history.size();
        self.links.put_back(&link, history, slot, bytes);
    }

    fn switch_to(&mut self, catalog: Arc<Catalog>) {
        fn boards(
            catalog: &Catalog,
        ) -> std::collections::BTreeMap<scoregate_model::BoardId, &scoregate_model::Ranking> {
            catalog.all().map(|board| (board.id, &board.ranking)).collect()
        }
        if boards(&self.catalog) != boards(&catalog) || !remember_alike(&self.catalog.rules, &catalog.rules) {
            self.forget_everything();
        }
        self.projections.adopt(catalog.clone());
        self.catalog = catalog;
    }

    fn forget_everything(&mut self) {
        self.accounts.clear();
        self.devices.clear();
        self.rosters.clear();
        self.links.clear();
        self.segments = Segments::default();
    }

    /// None where no board has buckets.
    pub(super) fn placer(&self) -> Option<Placer<'_>> {
        let boards: Vec<_> = self.catalog.all().filter(|board| board.places().is_some()).collect();
        (!boards.is_empty()).then(|| Placer {
            boards,
            key: self.log.key(),
            in_flight: self.pipeline.shared_rows(),
        })
    }

    pub(super) fn now(&self, head: &Head) -> Millis {
        match self.clock {
            Clock::Wall => self.log.now().max(head.time),
            Clock::Replay { .. } => head.time,
        }
    }

    pub(crate) async fn commit(&mut self, writer: Writer, writes: Writes, time: Millis) -> Result<Head> {
        self.commit_under(self.catalog.clone(), writer, writes, time).await
    }

    /// `catalog` is the one that the commit leaves in force.
    pub(super) async fn commit_under(
        &mut self,
        catalog: Arc<Catalog>,
        mut writer: Writer,
        mut writes: Writes,
        time: Millis,
    ) -> Result<Head> {
        regroup(&mut writer, &catalog, self.pipeline.shared_rows(), &mut writes).await?;
        spare_cleared(&mut writer, &catalog, &mut writes, time).await?;
        // What this learns is dropped with it, since the commit may yet fail.
        if writes.tallies.iter().any(|row| row.table.is_segment()) {
            std::mem::take(&mut self.segments).record(&mut writer, &mut writes, None).await?;
        }
        let (head, commit) = writer.commit(writes, time, self.log.now()).await?;
        self.known = Some(head);
        // Before the feed vouches for the entry, or a read that waits for it could find the old catalog.
        self.switch_to(catalog);
        self.projections.feed.publish(commit);
        Ok(head)
    }
}

/// A period that has left the sorted sets is not put back there.
pub(super) async fn spare_cleared(
    session: &mut Session,
    catalog: &Catalog,
    writes: &mut Writes,
    now: Millis,
) -> Result<()> {
    let has_ended = |&(board, start): &(FamilyId, Millis)| {
        catalog
            .family(board)
            .next()
            .and_then(|board| board.period_of(start))
            .is_some_and(|period| period.end <= now)
    };
    let ended: Vec<_> = writes.periods.keys().copied().filter(has_ended).collect();
    let mut cleared = session.periods_among(&ended).await?;
    cleared.retain(|_, row| row.cleared_seq.is_some());
    if !cleared.is_empty() {
        writes.changes.retain(|change| {
            let family = catalog.board_by_id(change.board).map(|board| board.family);
            family.zip(change.table.period()).is_none_or(|period| !cleared.contains_key(&period))
        });
    }
    Ok(())
}
