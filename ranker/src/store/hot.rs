//! Sets that are whole in SQL, with a copy of each one's top in Redis. SQL is moved on only while the copy is at its
//! position, and then the copy is. One that stays anywhere else is not read, and is made again.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use scoregate_model::{Player, Position, Seq, TableKey};
use tokio::time::Instant;

use super::lanes::Laned;
use super::sql::SqlStore;
use super::tree::{Tree, Wanted};
use super::{
    Anchor, Answer, Found, Names, Probe, Query, RegistryKey, Resident, Shape, ShardKey, Swap, TableWrite,
};
use crate::registry::GENERATION;
use crate::{Item, Member, RankerError, Result};

/// A copy that is out of step may be about to be written by another gateway, which gets this long.
const PATIENCE: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_millis(10);
const TABLES_A_PAGE: usize = 100;
const ROWS_A_WRITE: usize = 2_000;
/// The one member of a table's counter, whose prefix is the whole table's size.
const TOTAL: &str = "total";

pub(super) struct HotStore {
    pub(super) whole: Arc<SqlStore>,
    pub(super) copy: Resident,
    pub(super) top: u64,
    /// The last entry that SQL was seen to have.
    pub(super) reached: AtomicI64,
}

/// What a write changes in the copy.
pub(super) struct Shift([TableWrite; 2]);

/// No table's own name begins so.
fn counter(table: &TableKey) -> TableKey {
    format!("%{table}").as_str().into()
}

/// Only a table with a tail has a counter.
fn counter_write(table: &TableKey, total: u64, top: u64, shape: Shape) -> TableWrite {
    let mut write = TableWrite { table: counter(table), ..TableWrite::default() };
    if total > top {
        let index = total.to_be_bytes().into_iter().chain(std::iter::repeat(0)).take(shape.prefix_len);
        let bytes = index.clone().chain(TOTAL.bytes()).collect();
        write.puts.push(Item { member: Member { score: 0.0, bytes }, index: index.collect() });
    } else {
        write.removals.push(TOTAL.into());
    }
    write
}

impl Shift {
    /// `tree` is as the write leaves it, and `left` are the members in the top that it replaced or removed.
    pub(super) fn of(
        write: &TableWrite,
        left: Vec<&[u8]>,
        (tree, top, shape): (&Tree, u64, Shape),
        wanted: &mut Wanted,
    ) -> Self {
        let ranked =
            write.puts.iter().filter_map(|item| Some((tree.rank(&item.member.bytes, wanted)?.0, item)));
        let (arrived, others): (Vec<_>, Vec<_>) = ranked.partition(|&(rank, _)| rank < top);
        // Each who left lets at most one up from the tail, and each who arrived pushes at most one down. Among
        // those stand some of the others.
        let reach = top + write.puts.len() as u64;
        let among =
            if arrived.is_empty() { 0 } else { others.iter().filter(|&&(rank, _)| rank < reach).count() };
        let risen = tree.items(top.saturating_sub(left.len() as u64)..top, wanted);
        let fallen = tree.items(top..top + (arrived.len() + among) as u64, wanted);
        let out = left
            .into_iter()
            .chain(fallen.iter().map(|item| &item.member.bytes[..]))
            .map(|member| (member, None));
        let staying = arrived
            .into_iter()
            .map(|own| own.1)
            .chain(&risen)
            .map(|item| (&item.member.bytes[..], Some(item)));
        let by_name: BTreeMap<_, _> =
            out.chain(staying).map(|(member, item)| (&member[shape.prefix_len..], item)).collect();
        let gone = by_name
            .iter()
            .filter(|own| own.1.is_none())
            .map(|own| Player::from(&*String::from_utf8_lossy(own.0)));
        let (removals, puts) = (gone.collect(), by_name.into_values().flatten().cloned().collect());
        Self([
            TableWrite { table: write.table.clone(), puts, removals },
            counter_write(&write.table, tree.total(), top, shape),
        ])
    }
}

impl HotStore {
    pub(super) async fn create(&self, shard: &ShardKey, position: Position) -> Result<()> {
        self.whole.create(shard, position).await?;
        self.copy.create(shard, position).await
    }

    fn reach(&self, position: Position) -> Position {
        self.reached.fetch_max(position.seq.0, Ordering::Relaxed);
        position
    }

    /// Returns once the copy is there too, or another gateway has moved SQL on.
    pub(super) async fn position(
        &self,
        shard: &ShardKey,
        shape: Shape,
        tables: &[TableKey],
    ) -> Result<Position> {
        let first = self.reach(self.whole.position(shard, shape, &[]).await?);
        let (mut now, mut last_seen) = (first, None);
        loop {
            let copied = unless_lost(self.copy.position(shard, shape, tables).await)?;
            let is_unmoved = last_seen.take_if(|(seen, _)| *seen != copied).is_none() && last_seen.is_some();
            if copied == Some(now) {
                return Ok(now);
            } else if now != first {
                // That gateway has a ranker of its own, and the names in this one would outlast an erasure.
                return if is_unmoved { self.copy.remove(shard).await.map(|()| now) } else { Ok(now) };
            } else if last_seen.get_or_insert((copied, Instant::now())).1.elapsed() >= PATIENCE {
                self.copy_again(shard, shape, now).await?;
                last_seen = None;
            }
            tokio::time::sleep(LOOK_EVERY).await;
            now = self.reach(self.whole.position(shard, shape, &[]).await?);
        }
    }

    /// Gives up if another gateway comes between. Until it is whole the copy is at entry 0, where nobody reads it.
    async fn copy_again(&self, shard: &ShardKey, shape: Shape, position: Position) -> Result<()> {
        let mark = || Position { seq: Seq(0), token: self.whole.log.random() };
        let (mut at, mut past) = (mark(), Bound::Unbounded);
        self.copy.remove(shard).await?;
        self.copy.create(shard, at).await?;
        loop {
            let names = (past.as_ref(), Bound::Unbounded);
            let tables = self.whole.tables(shard, names, TABLES_A_PAGE).await?;
            for table in &tables {
                for offset in (0..self.top).step_by(ROWS_A_WRITE) {
                    let after = (self.top - offset).min(ROWS_A_WRITE as u64);
                    let probes = &[Probe { anchor: Anchor::Offset(offset), before: 0, after }];
                    let query =
                        Query { tables: std::slice::from_ref(table), shape, with_index: true, probes };
                    let Some(answer) =
                        unless_lost(self.whole.read(shard, query).await)?.and_then(|mut own| own.pop())
                    else {
                        return self.copy.remove(shard).await;
                    };
                    let puts = answer.found.into_iter().flatten().flat_map(|found| found.after).collect();
                    let rows = TableWrite { table: table.clone(), puts, removals: Vec::new() };
                    let (writes, next) =
                        ([rows, counter_write(table, answer.total, self.top, shape)], mark());
                    if answer.position != position
                        || unless_lost(self.copy.apply(shard, shape, at, next, &writes).await)? != Some(next)
                    {
                        return Ok(());
                    }
                    at = next;
                    if answer.total <= offset + after {
                        break;
                    }
                }
            }
            // A period that was cleared meanwhile would stay in the copy, where no erasure reaches its names.
            if self.whole.tables(shard, names, TABLES_A_PAGE).await? != tables {
                return self.copy.remove(shard).await;
            }
            let Some(last) = tables.get(TABLES_A_PAGE - 1) else { break };
            past = Bound::Excluded(last.clone());
        }
        match unless_lost(self.whole.position(shard, shape, &[]).await)? {
            Some(still) if still == position => {
                unless_lost(self.copy.apply(shard, shape, at, position, &[]).await).map(drop)
            }
            Some(_) => Ok(()),
            None => self.copy.remove(shard).await,
        }
    }

    pub(super) async fn tables(
        &self,
        shard: &ShardKey,
        names: Names<'_>,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        self.whole.tables(shard, names, limit).await
    }

    pub(super) async fn periods(
        &self,
        shard: &ShardKey,
        after: &TableKey,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        self.whole.periods(shard, after, limit).await
    }

    pub(super) async fn apply(
        &self,
        shard: &ShardKey,
        shape: Shape,
        from: Position,
        to: Position,
        writes: &[TableWrite],
    ) -> Result<Position> {
        if unless_lost(self.copy.position(shard, shape, &[]).await)? != Some(from) {
            let at = self.position(shard, shape, &[]).await?;
            if at != from {
                return Ok(at);
            }
        }
        let shifts = match self.whole.apply_watching_top(shard, shape, (from, to), writes, self.top).await? {
            Ok(shifts) => Vec::from_iter(shifts.into_iter().flat_map(|shift| shift.0)),
            Err(elsewhere) => return Ok(self.reach(elsewhere)),
        };
        match unless_lost(self.copy.apply(shard, shape, from, to, &shifts).await)? {
            Some(at) if at == to => Ok(self.reach(to)),
            _ => self.position(shard, shape, &[]).await,
        }
    }

    pub(super) async fn read(&self, shard: &ShardKey, query: Query<'_>) -> Result<Vec<Answer>> {
        let tables = &Vec::from_iter(query.tables.iter().flat_map(|table| [table.clone(), counter(table)]));
        let probes = &[query.probes, &[Probe::player(&TOTAL.into())]].concat();
        let reached = Seq(self.reached.load(Ordering::Relaxed).max(1));
        let answers = unless_lost(self.copy.read(shard, Query { tables, probes, ..query }).await)?;
        let mut answers = answers.into_iter().flatten().filter(|answer| answer.position.seq >= reached);
        let mut copied = Vec::new();
        while let Some((mut own, mut counted)) = answers.next().zip(answers.next()) {
            let counter = counted.found.pop().flatten().and_then(|mut found| found.after.pop());
            let total =
                counter.and_then(|item| item.member.bytes.first_chunk().copied().map(u64::from_be_bytes));
            own.found.pop();
            copied.push((own.total, Answer { total: total.unwrap_or(own.total), ..own }));
        }
        let is_enough = |(held, answer): &(u64, Answer)| {
            let within = |(found, probe): (&Option<Found>, &Probe)| {
                found.as_ref().is_some_and(|found| found.ahead + probe.after.max(1) <= *held)
            };
            *held == answer.total || answer.found.iter().zip(query.probes).all(within)
        };
        if !copied.is_empty() && copied.iter().all(is_enough) {
            return Ok(copied.into_iter().map(|own| own.1).collect());
        }
        // What runs on into the tail begins with the copy's rows, or a diff would never see those.
        let mut answers = self.whole.read(shard, query).await?;
        for (whole, (_, copied)) in
            answers.iter_mut().zip(copied).filter(|(whole, own)| whole.position == own.1.position)
        {
            for (whole, copied) in whole.found.iter_mut().zip(copied.found) {
                if let Some((whole, copied)) = whole.as_mut().zip(copied) {
                    whole.after.splice(..copied.after.len().min(whole.after.len()), copied.after);
                }
            }
        }
        Ok(answers)
    }

    pub(super) async fn memory_bytes(&self, shard: &ShardKey, table: &TableKey) -> Result<Option<u64>> {
        self.copy.memory_bytes(shard, table).await
    }

    /// The copy's go first, since only SQL's are listed for another try, and last, since they may have been copied again.
    pub(super) async fn drop_tables(&self, shard: &ShardKey, tables: &[TableKey]) -> Result<()> {
        let copies = Vec::from_iter(tables.iter().flat_map(|table| [table.clone(), counter(table)]));
        unless_lost(self.copy.drop_tables(shard, &copies).await)?;
        self.whole.drop_tables(shard, tables).await?;
        unless_lost(self.copy.drop_tables(shard, &copies).await).map(drop)
    }

    pub(super) async fn remove(&self, shard: &ShardKey) -> Result<()> {
        self.whole.remove(shard).await?;
        self.copy.remove(shard).await
    }

    /// Redis lists the generations too, so that their copies are swept even if the ledger goes back to before them.
    pub(super) async fn registry(&self, key: &RegistryKey) -> Result<(Vec<(String, String)>, Duration)> {
        let (mut listed, _) = self.copy.registry(&key.of_copies(&self.whole.realm)).await?;
        let (own, now) = self.whole.registry(key).await?;
        let unlisted = own.iter().filter(|field| !listed.contains(field));
        self.list(key, unlisted.map(|(field, value)| (field.as_str(), Some(value.as_str()))).collect())
            .await?;
        listed.extend(own);
        Ok((listed, now))
    }

    pub(super) async fn swap(&self, key: &RegistryKey, swap: Swap<'_>) -> Result<bool> {
        self.list(key, swap.fields.iter().copied().filter(|(_, value)| value.is_none()).collect()).await?;
        self.whole.swap(key, swap).await
    }

    async fn list(&self, key: &RegistryKey, mut fields: Vec<(&str, Option<&str>)>) -> Result<()> {
        fields.retain(|(field, _)| field.starts_with(GENERATION));
        if !fields.is_empty() {
            self.copy
                .swap(&key.of_copies(&self.whole.realm), Swap { guard: "", expected: None, fields: &fields })
                .await?;
        }
        Ok(())
    }
}

fn unless_lost<T>(outcome: Result<T>) -> Result<Option<T>> {
    if matches!(outcome, Err(RankerError::Lost)) { Ok(None) } else { outcome.map(Some) }
}
