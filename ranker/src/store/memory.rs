//! Sorted sets inside the process, with the semantics of the Redis scripts.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use scoregate_model::{Position, TableKey};
use tokio::time::Instant;

use super::{Anchor, Answer, Found, Names, Probe, Query, RegistryKey, Shape, ShardKey, Swap, TableWrite};
use crate::member::Bytes;
use crate::{Item, Member, RankerError, Result};

#[derive(Default)]
pub(super) struct MemoryStore {
    shards: RwLock<HashMap<ShardKey, Arc<RwLock<Shard>>>>,
    registries: Mutex<HashMap<RegistryKey, BTreeMap<String, String>>>,
    first_asked: OnceLock<Instant>,
}

#[derive(Default)]
struct Shard {
    position: Position,
    tables: BTreeMap<TableKey, Table>,
}

#[derive(Default)]
struct Table {
    members: indexset::BTreeSet<Member>,
    by_player: HashMap<Bytes, Item>,
}

impl MemoryStore {
    fn shard(&self, key: &ShardKey) -> Result<Arc<RwLock<Shard>>> {
        self.shards.read().get(key).cloned().ok_or(RankerError::Lost)
    }

    pub(super) fn create(&self, key: &ShardKey, position: Position) -> Result<()> {
        let empty = Arc::new(RwLock::new(Shard { position, ..Shard::default() }));
        self.shards.write().entry(key.clone()).or_insert(empty);
        Ok(())
    }

    pub(super) fn position(&self, key: &ShardKey, _: Shape, _: &[TableKey]) -> Result<Position> {
        Ok(self.shard(key)?.read().position)
    }

    pub(super) fn tables(&self, key: &ShardKey, names: Names<'_>, limit: usize) -> Result<Vec<TableKey>> {
        let shard = self.shard(key)?;
        Ok(shard
            .read()
            .tables
            .range::<TableKey, _>(names)
            .take(limit)
            .map(|(name, _)| name.clone())
            .collect())
    }

    pub(super) fn periods(&self, key: &ShardKey, after: &TableKey, limit: usize) -> Result<Vec<TableKey>> {
        let shard = self.shard(key)?;
        let shard = shard.read();
        let next = |last: &TableKey| {
            let past = super::past_its_period(last);
            let mut later = shard.tables.range::<TableKey, _>((Bound::Excluded(&past), Bound::Unbounded));
            Some(later.next()?.0.clone())
        };
        Ok(std::iter::successors(next(after), next).take(limit).collect())
    }

    pub(super) fn apply(
        &self,
        key: &ShardKey,
        shape: Shape,
        from: Position,
        to: Position,
        writes: &[TableWrite],
    ) -> Result<Position> {
        let shard = self.shard(key)?;
        let mut shard = shard.write();
        if shard.position != from {
            return Ok(shard.position);
        }
        for write in writes {
            let table = shard.tables.entry(write.table.clone()).or_default();
            for player in &write.removals {
                if let Some(old) = table.by_player.remove(player.as_str().as_bytes()) {
                    table.members.remove(&old.member);
                }
            }
            for item in &write.puts {
                if let Some(old) =
                    table.by_player.insert(item.member.bytes[shape.prefix_len..].into(), item.clone())
                {
                    table.members.remove(&old.member);
                }
                table.members.insert(item.member.clone());
            }
            if table.members.is_empty() {
                shard.tables.remove(&write.table);
            }
        }
        shard.position = to;
        Ok(to)
    }

    pub(super) fn read(&self, key: &ShardKey, query: Query<'_>) -> Result<Vec<Answer>> {
        let shard = self.shard(key)?;
        let shard = shard.read();
        let answer = |table: &Table| Answer {
            position: shard.position,
            total: table.members.len() as u64,
            found: query.probes.iter().map(|probe| table.probe(probe, &query)).collect(),
        };
        let answers = query
            .tables
            .iter()
            .map(|name| shard.tables.get(name).map_or_else(|| answer(&Table::default()), answer));
        Ok(answers.collect())
    }

    pub(super) fn memory_bytes(&self, key: &ShardKey, table: &TableKey) -> Result<Option<u64>> {
        let size = |table: &Table| {
            table.members.len() * size_of::<Member>()
                + table.by_player.capacity() * size_of::<(Bytes, Item)>()
        };
        Ok(Some(self.shard(key)?.read().tables.get(table).map_or(0, size) as u64))
    }

    pub(super) fn drop_tables(&self, key: &ShardKey, tables: &[TableKey]) -> Result<()> {
        let shard = self.shard(key)?;
        let _freed_after_the_lock: Vec<_> =
            tables.iter().map(|table| shard.write().tables.remove(table)).collect();
        Ok(())
    }

    pub(super) fn remove(&self, key: &ShardKey) -> Result<()> {
        // Freed after the lock is let go.
        let _shard = self.shards.write().remove(key);
        Ok(())
    }

    pub(super) fn registry(&self, key: &RegistryKey) -> Result<(Vec<(String, String)>, Duration)> {
        let fields = self.registries.lock().get(key).cloned().unwrap_or_default();
        Ok((fields.into_iter().collect(), self.first_asked.get_or_init(Instant::now).elapsed()))
    }

    pub(super) fn swap(&self, key: &RegistryKey, swap: Swap<'_>) -> Result<bool> {
        Ok(swap.apply(self.registries.lock().entry(key.clone()).or_default()))
    }
}

impl Table {
    fn probe(&self, probe: &Probe, query: &Query<'_>) -> Option<Found> {
        let (total, reversed) = (self.members.len(), query.shape.reversed);
        let place = |member: &Member| {
            let (below, present) = (self.members.rank(member), usize::from(self.members.contains(member)));
            (if reversed { total - below - present } else { below }, present)
        };
        let ahead = match &probe.anchor {
            Anchor::Offset(offset) => total.min(*offset as usize),
            Anchor::Player(player) => place(&self.by_player.get(player.as_str().as_bytes())?.member).0,
            Anchor::Member(member) => place(member).0,
            Anchor::Past(member) => {
                let (ahead, present) = place(member);
                ahead + present
            }
        };
        let items = |start: usize, end: usize| {
            let lowest = if reversed { total - end } else { start };
            let members = (start < end).then(|| self.members.range_idx(lowest..lowest + end - start));
            let mut items: Vec<_> =
                members.into_iter().flatten().map(|member| self.item(member, query)).collect();
            if reversed {
                items.reverse();
            }
            items
        };
        Some(Found {
            ahead: ahead as u64,
            before: items(ahead.saturating_sub(probe.before as usize), ahead),
            after: items(ahead, total.min(ahead + probe.after as usize)),
        })
    }

    fn item(&self, member: &Member, query: &Query<'_>) -> Item {
        let indexed = query.with_index.then(|| &self.by_player[&member.bytes[query.shape.prefix_len..]]);
        Item { member: member.clone(), index: indexed.map(|item| item.index.clone()).unwrap_or_default() }
    }
}
