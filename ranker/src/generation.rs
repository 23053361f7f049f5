//! One complete copy of a board in one layout: filling it, advancing it and scanning it.

use crate::frozen::Frozen;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use scoregate_model::{
    BoardId, Change, Commit, Layout, LayoutId, Millis, Player, Position, RankBy, Ranking, Ranks, Schedule,
    Sharding, Standing, TableKey,
};

use crate::estimate::Histograms;
use crate::store::{Anchor, Answer, Names, Probe, Query, RegistryKey, ShardKey, Store, TableWrite};
use crate::{Codec, Item, Member, RankerError, Result};

#[derive(Clone)]
pub struct Generation {
    store: Store,
    /// Answers reads in the store's place.
    frozen: Option<Arc<Frozen>>,
    pub(crate) guests: Option<Arc<[crate::guest::Guests]>>,
    name: String,
    layout: LayoutId,
    shards: Vec<ShardKey>,
    pub(crate) codec: Codec,
    pub(crate) rank_by: RankBy,
    pub(crate) ranks: Ranks,
    /// Given where the codec depends on the end of each table's period.
    schedule: Option<Schedule>,
    pub(crate) histograms: Arc<Histograms>,
    /// The tables of the last read that found one lost.
    suspects: Arc<Mutex<Vec<TableKey>>>,
    /// Range shards must be read at one position, so this process does not write while it reads them.
    pub(crate) turns: Arc<tokio::sync::RwLock<()>>,
}

/// A page of one shard, as it stood at one position.
pub struct Scanned {
    pub position: Position,
    pub items: Vec<Item>,
}

impl From<Answer> for Scanned {
    fn from(Answer { position, found, .. }: Answer) -> Self {
        Self { position, items: found.into_iter().flatten().flat_map(|found| found.after).collect() }
    }
}

/// The last value for each player of each table of one shard. None takes the player out.
type Pending<'a> = BTreeMap<&'a TableKey, HashMap<&'a Player, Option<&'a Standing>>>;

impl Generation {
    pub(crate) fn new(
        store: Store,
        registry: &RegistryKey,
        name: &str,
        ranking: &Ranking,
        layout: &Layout,
    ) -> Self {
        Self {
            store,
            name: name.into(),
            frozen: None,
            guests: None,
            layout: layout.id,
            shards: (0..layout.sharding.shards()).map(|shard| registry.shard(name, shard)).collect(),
            codec: Codec::new(ranking, layout),
            rank_by: layout.rank_by,
            ranks: ranking.ranks,
            schedule: ranking.schedule.clone().filter(|_| layout.follows_period_end()),
            histograms: Arc::default(),
            suspects: Arc::default(),
            turns: Default::default(),
        }
    }

    /// An empty one, in a store of its own.
    pub(crate) fn private(ranking: &Ranking, layout: &Layout) -> Result<Self> {
        Ok(Self::new(Store::open("memory")?, &RegistryKey::new("", 0), "", ranking, layout))
    }

    pub(crate) fn reading_from(self, frozen: Frozen) -> Self {
        Self { frozen: Some(Arc::new(frozen)), ..self }
    }

    /// This generation with the codec of one table. Whoever encodes or decodes must go through it.
    pub fn for_table(&self, table: &TableKey) -> std::borrow::Cow<'_, Self> {
        match self.schedule.as_ref().and_then(|schedule| schedule.period_of(table.period()?)) {
            Some(period) => {
                std::borrow::Cow::Owned(Self { codec: self.codec.clone().until(period.end), ..self.clone() })
            }
            None => std::borrow::Cow::Borrowed(self),
        }
    }

    /// The first tables within a range of names that have members in any shard.
    pub async fn tables(&self, names: Names<'_>, limit: usize) -> Result<Vec<TableKey>> {
        let each =
            try_join_all(self.shards.iter().map(|shard| self.store.tables(shard, names, limit))).await?;
        Ok(BTreeSet::from_iter(each.into_iter().flatten()).into_iter().take(limit).collect())
    }

    /// A table of each of the next periods past `after`, and now and then two.
    pub async fn periods(&self, after: &TableKey, limit: usize) -> Result<Vec<TableKey>> {
        let after = after.max(&crate::ties::PAST_COMPANIONS.into()).clone();
        let each =
            try_join_all(self.shards.iter().map(|shard| self.store.periods(shard, &after, limit))).await?;
        Ok(BTreeSet::from_iter(each.into_iter().flatten()).into_iter().take(limit).collect())
    }

    /// Only for a period that nothing will write or read again.
    pub async fn drop_period(&self, start: Millis) -> Result<()> {
        const TABLES_A_CALL: usize = 250;
        let overall = TableKey::new(Some(start), []);
        let [first, end] = overall.segment_bounds();
        for shard in &self.shards {
            let mut tables = vec![overall.clone()];
            while !tables.is_empty() {
                let companions: Vec<_> = tables.iter().map(crate::ties::companion).collect();
                self.store.drop_tables(shard, &[companions, tables].concat()).await?;
                let segments = (Bound::Included(&first), Bound::Excluded(&end));
                tables = self.store.tables(shard, segments, TABLES_A_CALL).await?;
            }
        }
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn layout(&self) -> LayoutId {
        self.layout
    }

    pub fn codec(&self) -> &Codec {
        &self.codec
    }

    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    pub(crate) fn is_ranged(&self) -> bool {
        matches!(self.codec.sharding(), Sharding::Range { .. })
    }

    /// Makes every shard, empty, at `position`.
    pub async fn create(&self, position: Position) -> Result<()> {
        try_join_all(self.shards.iter().map(|shard| self.store.create(shard, position))).await.map(drop)
    }

    pub async fn positions(&self) -> Result<Vec<Position>> {
        try_join_all(self.shards.iter().map(|shard| self.store.position(shard, self.codec.shape(), &[])))
            .await
    }

    /// Each shard's position, or [`RankerError::Lost`] if a key is gone from a table that a read found amiss, or
    /// from a few others. Every read and write checks its own, so a table that is left alone costs nothing.
    pub async fn check(&self) -> Result<Vec<Position>> {
        let suspects = &self.suspects.lock().clone();
        let checks = self.shards.iter().map(async |shard| {
            let tables = [self.store.sample(shard).await?, suspects.clone()].concat();
            self.store.position(shard, self.codec.shape(), &tables).await
        });
        let positions = try_join_all(checks.collect::<Vec<_>>()).await?;
        self.suspects.lock().retain(|table| !suspects.contains(table));
        Ok(positions)
    }

    pub async fn memory_bytes(&self, table: &TableKey) -> Result<Option<u64>> {
        let companion = (self.ranks == Ranks::Dense).then(|| crate::ties::companion(table));
        let mut bytes = Vec::new();
        for table in companion.iter().chain([table]) {
            let each = self.shards.iter().map(|shard| self.store.memory_bytes(shard, table));
            bytes.extend(try_join_all(each).await?);
        }
        Ok(bytes.into_iter().sum())
    }

    /// Loads one page of a build. Giving each page its own `to` shows up a store that forgets one.
    pub async fn load<'a>(
        &self,
        from: Position,
        to: Position,
        rows: impl Iterator<Item = (&'a TableKey, &'a Player, &'a Standing)>,
    ) -> Result<()> {
        let mut pending = vec![Pending::new(); self.shards.len()];
        for (table, player, standing) in rows {
            pending[self.codec.shard(player, standing.score)]
                .entry(table)
                .or_default()
                .insert(player, Some(standing));
        }
        self.write_all(from, to, pending).await
    }

    /// As [`Self::load`], for what has changed since the build began.
    pub async fn replay<'a>(
        &self,
        from: Position,
        to: Position,
        changes: impl Iterator<Item = &'a Change>,
    ) -> Result<()> {
        let mut pending = vec![Pending::new(); self.shards.len()];
        changes.for_each(|change| self.route(change, &mut pending, |_| true));
        self.write_all(from, to, pending).await
    }

    async fn write_all(&self, from: Position, to: Position, pending: Vec<Pending<'_>>) -> Result<()> {
        let writes =
            pending.into_iter().enumerate().map(|(shard, pending)| self.write(shard, from, to, pending));
        if try_join_all(writes).await?.iter().all(|&at| at == to) { Ok(()) } else { Err(RankerError::Lost) }
    }

    /// Out of the old shard and then into the new, which mostly is the same one.
    fn route<'a>(&self, change: &'a Change, pending: &mut [Pending<'a>], takes: impl Fn(usize) -> bool) {
        for (place, value) in [(&change.before, None), (&change.after, change.after.as_ref())] {
            let shard = place.as_ref().map(|standing| self.codec.shard(&change.player, standing.score));
            if let Some(shard) = shard.filter(|&shard| takes(shard)) {
                pending[shard].entry(&change.table).or_default().insert(&change.player, value);
            }
        }
    }

    /// Applies consecutive commits to each shard that is at the start of one of them, and updates
    /// `positions` with where the shards turn out to be. Applying any of them twice changes nothing.
    pub async fn advance(
        &self,
        board: BoardId,
        positions: &mut [Position],
        commits: &[Arc<Commit>],
    ) -> Result<()> {
        let Some(last) = commits.last() else { return Ok(()) };
        let first_commit: Vec<_> =
            positions.iter().map(|&at| commits.iter().position(|commit| commit.from == at)).collect();
        let mut pending = vec![Pending::new(); self.shards.len()];
        for (index, commit) in commits.iter().enumerate() {
            for change in commit.changes.iter().filter(|change| change.board == board) {
                self.route(change, &mut pending, |shard| {
                    first_commit[shard].is_some_and(|first| first <= index)
                });
            }
        }
        let _turn = if self.is_ranged() { Some(self.turns.write().await) } else { None };
        let movable =
            positions.iter_mut().zip(pending).enumerate().filter(|(shard, _)| first_commit[*shard].is_some());
        let writes = movable.map(|(shard, (position, pending))| async move {
            self.write(shard, *position, last.to, pending).await.map(|now| *position = now)
        });
        try_join_all(writes.collect::<Vec<_>>()).await.map(drop)
    }

    async fn write(
        &self,
        shard: usize,
        from: Position,
        to: Position,
        pending: Pending<'_>,
    ) -> Result<Position> {
        const COMPANIONS_AT_ONCE: usize = 256;
        let (mut writes, mut companions) = (Vec::new(), Vec::new());
        for (table, rows) in pending {
            let own = self.for_table(table);
            let mut write = TableWrite { table: table.clone(), ..TableWrite::default() };
            for (player, standing) in rows {
                match standing {
                    Some(standing) => write.puts.push(own.codec.encode(player, standing)),
                    None => write.removals.push(player.clone()),
                }
            }
            // Each insert then walks mostly the same nodes of the set as the last.
            write.puts.sort_unstable_by(|a, b| a.member.cmp(&b.member));
            writes.push(write);
        }
        if self.ranks == Ranks::Dense {
            for tables in writes.chunks(COMPANIONS_AT_ONCE) {
                let asked = tables.iter().map(|write| async move {
                    self.for_table(&write.table).companion_write(write, from).await
                });
                for companion in try_join_all(asked.collect::<Vec<_>>()).await? {
                    match companion {
                        Ok(companion) => companions.push(companion),
                        Err(elsewhere) => return Ok(elsewhere),
                    }
                }
            }
        }
        writes.append(&mut companions);
        self.store.apply(&self.shards[shard], self.codec.shape(), from, to, &writes).await
    }

    /// The members that follow `past`, with their index values. Paging by member, not by rank, sees
    /// a player whom no write touches exactly once.
    pub async fn scan(&self, shard: usize, table: &TableKey, past: Member, limit: u64) -> Result<Scanned> {
        let probe = Probe { anchor: Anchor::Past(past), before: 0, after: limit };
        self.scan_probes(shard, table, &[probe]).await
    }

    /// The first page of a scan of each of these tables, in one call.
    pub async fn scan_each(&self, shard: usize, tables: &[TableKey], limit: u64) -> Result<Vec<Scanned>> {
        let probes = &[Probe { anchor: Anchor::Offset(0), before: 0, after: limit }];
        Ok(self.read(shard, tables, probes, true).await?.into_iter().map(Scanned::from).collect())
    }

    /// What one shard holds for these players.
    pub async fn fetch(&self, shard: usize, table: &TableKey, players: &[Player]) -> Result<Scanned> {
        self.scan_probes(shard, table, &players.iter().map(Probe::player).collect::<Vec<_>>()).await
    }

    async fn scan_probes(&self, shard: usize, table: &TableKey, probes: &[Probe]) -> Result<Scanned> {
        Ok(self.read(shard, std::slice::from_ref(table), probes, true).await?.remove(0).into())
    }

    pub(crate) async fn probe(&self, shard: usize, table: &TableKey, probes: &[Probe]) -> Result<Answer> {
        if self.guests.is_some() {
            return Box::pin(self.probe_with_guests(shard, table, probes)).await;
        }
        self.probe_store(shard, table, probes).await
    }

    pub(crate) async fn probe_store(
        &self,
        shard: usize,
        table: &TableKey,
        probes: &[Probe],
    ) -> Result<Answer> {
        Ok(self
            .read(shard, std::slice::from_ref(table), probes, self.codec.decodes_from_index())
            .await?
            .remove(0))
    }

    async fn read(
        &self,
        shard: usize,
        tables: &[TableKey],
        probes: &[Probe],
        with_index: bool,
    ) -> Result<Vec<Answer>> {
        let query = Query { tables, shape: self.codec.shape(), with_index, probes };
        if let Some(frozen) = &self.frozen {
            return frozen.read(query);
        }
        let answers = self.store.read(&self.shards[shard], query).await;
        if matches!(answers, Err(RankerError::Lost)) {
            *self.suspects.lock() = tables.to_vec();
        }
        answers
    }
}

impl Probe {
    pub(crate) fn player(player: &Player) -> Self {
        Self { anchor: Anchor::Player(player.clone()), before: 0, after: 1 }
    }
}
