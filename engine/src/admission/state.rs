//! What admission remembers between commits, and how that is kept true when others write.

use std::sync::Arc;

use scoregate_ledger::{Head, Touch, Writer, Writes};
use scoregate_model::{Catalog, DeviceHash, Event, MatchHash, Millis, Player, Position, Rewind, Seq};
use scoregate_rules::{DeviceHistory, Roster};

use super::accounts::Account;
use super::cache::Cache;
use super::pipeline::Pipeline;
use super::segments::Segments;
use crate::rewinds::Loss;
use crate::{Clock, Game, Result, wall_time};

const ACCOUNT_CACHE_BYTES: u64 = 320 << 20;
const DEVICE_CACHE_BYTES: u64 = 64 << 20;
const ROSTER_CACHE_BYTES: u64 = 64 << 20;
/// Past this many of another gateway's entries, starting afresh is cheaper than reading them.
const FOREIGN_ENTRIES_MAX: i64 = 20_000;

pub(super) struct Admission {
    pub(super) game: Arc<Game>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) accounts: Cache<Player, Account>,
    /// Only of devices that are crowded enough for a rule to fire.
    pub(super) devices: Cache<DeviceHash, DeviceHistory>,
    pub(super) rosters: Cache<MatchHash, Roster>,
    /// The head that the caches and the catalog are true of.
    pub(super) known: Option<Head>,

    pub(super) segments: Segments,
    pub(super) pipeline: Pipeline,
}

impl Admission {
    pub(super) fn new(game: Arc<Game>) -> Self {
        Self {
            game,
            catalog: Arc::default(),
            accounts: Cache::new(ACCOUNT_CACHE_BYTES),
            devices: Cache::new(DEVICE_CACHE_BYTES),
            rosters: Cache::new(ROSTER_CACHE_BYTES),
            known: None,
            segments: Segments::default(),
            pipeline: Pipeline::default(),
        }
    }

    /// Takes the head lock, and drops from the caches whatever has changed behind this task's back.
    pub(super) async fn begin(&mut self) -> Result<Writer> {
        let mut writer = self.game.log.write().await?;
        let head = writer.held_head();
        match self.known {
            Some(known) if known.position == head.position => return Ok(writer),
            Some(_) => self.pipeline.take_care(),
            None => {}
        }
        // Or the commits that follow could pass the old head before anything noticed that it was lost.
        self.game.notice_rewind(self.game.known(), &head, &mut writer).await?;
        if !self.forget_touched(&mut writer).await? {
            self.forget_everything();
            self.catalog = Arc::new(writer.catalog(head.catalog_seq).await?);
            self.game.adopt(self.catalog.clone());
        }
        self.known = Some(head);
        // An answer that changes nothing names the head, which must reflect what another gateway did.
        self.game.feed.vouch(head.position);
        Ok(writer)
    }

    /// False if there is no telling what was touched.
    async fn forget_touched(&mut self, writer: &mut Writer) -> Result<bool> {
        let head = writer.held_head();
        let is_near = |known: &Position| head.position.seq.0 - known.seq.0 <= FOREIGN_ENTRIES_MAX;
        let Some(known) = self.known.map(|known| known.position).filter(is_near) else { return Ok(false) };
        if head.catalog_seq != self.catalog.seq
            || head.erased_seq > known.seq
            || !writer.leads_to_head(known).await?
        {
            return Ok(false);
        }
        let touched = writer.touched(known.seq, head.position.seq).await?;
        self.segments.forget_counts();
        // An approval can take a held result out of its device's history, and a void can empty a segment.
        if touched.iter().any(|touch| !touch.is_result) {
            self.devices.clear();
            self.segments = Segments::default();
        }
        for Touch { player, device, game_match, .. } in touched {
            game_match.inspect(|hash| self.rosters.forget(hash));
            player.inspect(|player| self.accounts.forget(player));
            device.inspect(|device| self.devices.forget(device));
        }
        Ok(true)
    }

    pub(super) fn forget_everything(&mut self) {
        self.accounts.clear();
        self.devices.clear();
        self.rosters.clear();
        self.segments = Segments::default();
    }

    pub(super) fn now(&self, head: &Head) -> Millis {
        match self.game.shared.settings.clock {
            Clock::Wall => wall_time().max(head.time),
            Clock::Replay { .. } => head.time,
        }
    }

    pub(super) async fn commit(
        &mut self,
        mut writer: Writer,
        mut writes: Writes,
        time: Millis,
    ) -> Result<Head> {
        super::periods::spare_cleared(&mut writer, &self.catalog, &mut writes, time).await?;
        self.commit_as_it_is(writer, writes, time).await
    }

    pub(super) async fn commit_as_it_is(
        &mut self,
        mut writer: Writer,
        mut writes: Writes,
        time: Millis,
    ) -> Result<Head> {
        // What this learns is dropped with it, since the commit may yet fail.
        if writes.tallies.iter().any(|row| row.table.is_segment()) {
            std::mem::take(&mut self.segments).record(&mut writer, &mut writes, None).await?;
        }
        let (head, commit) = writer.commit(writes, time, wall_time()).await?;
        self.known = Some(head);
        self.game.feed.publish(commit);
        Ok(head)
    }

    /// None if another gateway has recorded it.
    pub(super) async fn record_loss(&mut self, loss: Loss) -> Result<Option<Rewind>> {
        let mut writer = self.begin().await?;
        let kept = writer.last_entry_by(Seq(loss.through.0 - 1), loss.seen_at).await?;
        let (after_seq, since) = kept.unwrap_or_default();
        if writer.has_rewind_after(after_seq).await? {
            return Ok(None);
        }
        let (rewind, now) =
            (Rewind { after_seq, since, through_seq: loss.through }, self.now(&writer.held_head()));
        self.commit(writer, Writes { events: vec![Event::Rewind(rewind)], ..Writes::default() }, now).await?;
        Ok(Some(rewind))
    }

    /// A change of definition alters what the cached values mean.
    pub(super) fn switch_to(&mut self, catalog: Catalog) {
        if catalog.definition != self.catalog.definition {
            self.forget_everything();
        }
        self.catalog = Arc::new(catalog);
        self.game.adopt(self.catalog.clone());
    }
}
