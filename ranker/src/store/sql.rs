//! Sorted sets in the ledger's database, for the exact encoding. Each is a [`Tree`], and a row for each player
//! that holds their index value.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::{GameLog, Session, SetId, StoredSet};
use scoregate_model::{Player, Position, TableKey};

use super::hot::Shift;
use super::lanes::{Laned, Lanes};
use super::tree::{Edit, Tree, Wanted};
use super::{Anchor, Answer, Found, Names, Query, RegistryKey, Shape, ShardKey, Swap, TableWrite};
use crate::member::Bytes;
use crate::{RankerError, Result};

const NODE: u8 = 0;
const PLAYER: u8 = 1;

pub(super) struct SqlStore {
    pub(super) log: GameLog,
    /// Keeps this store's registry apart from those of others in the same ledger.
    pub(super) realm: String,
    lanes: Lanes,
}

struct Set {
    id: SetId,
    tree: Tree,
}

fn state(position: Position) -> Vec<u8> {
    [position.seq.0, position.token].map(i64::to_be_bytes).concat()
}

async fn position(session: &mut Session, shard: &ShardKey) -> Result<Position> {
    match session.set_state(shard.name()).await?.unwrap_or_default().as_chunks() {
        (&[seq, token], []) => Ok(Position {
            seq: scoregate_model::Seq(i64::from_be_bytes(seq)),
            token: i64::from_be_bytes(token),
        }),
        _ => Err(RankerError::Lost),
    }
}

/// Does `work` on each tree until none lacks a node. Each round reads one more level of them all.
async fn with_nodes<T>(
    session: &mut Session,
    sets: &mut [Set],
    work: impl Fn(usize, &Tree, &mut Wanted) -> T,
) -> Result<Vec<T>> {
    loop {
        let (mut outcomes, mut missing) = (Vec::new(), Vec::new());
        for (place, set) in sets.iter().enumerate() {
            let mut wanted = Wanted::new();
            outcomes.push(work(place, &set.tree, &mut wanted));
            missing.extend(wanted.into_iter().map(|id| (place, id)));
        }
        if missing.is_empty() {
            return Ok(outcomes);
        }
        let keys = missing.iter().map(|&(place, id)| sets[place].id.key(NODE, &id.to_be_bytes())).collect();
        for (bytes, (place, id)) in session.set_rows(keys).await?.into_iter().zip(missing) {
            bytes.and_then(|bytes| sets[place].tree.learn(id, &bytes)).ok_or(RankerError::Lost)?;
        }
    }
}

/// For each set, the members of those of its players who have one.
async fn members_of<'a>(
    session: &mut Session,
    (sets, shape): (&[Set], Shape),
    players: impl Fn(usize) -> Vec<&'a [u8]>,
) -> Result<Vec<BTreeMap<&'a [u8], Bytes>>> {
    let filled = (0..sets.len()).filter(|&place| sets[place].tree.total() > 0);
    let asked: Vec<_> =
        filled.flat_map(|place| players(place).into_iter().map(move |name| (place, name))).collect();
    let keys = asked.iter().map(|&(place, name)| sets[place].id.key(PLAYER, name)).collect();
    let mut members = vec![BTreeMap::new(); sets.len()];
    for (index, (place, name)) in session.set_rows(keys).await?.into_iter().zip(asked) {
        let Some(index) = index else { continue };
        members[place].insert(name, index.iter().take(shape.prefix_len).chain(name).copied().collect());
    }
    Ok(members)
}

fn name(player: &Player) -> &[u8] {
    player.as_str().as_bytes()
}

impl SqlStore {
    pub(super) fn new(log: &GameLog, realm: String) -> Arc<Self> {
        Arc::new(Self { log: log.clone(), realm, lanes: Lanes::default() })
    }

    /// A table with no members gets an empty set.
    async fn open(&self, session: &mut Session, shard: &ShardKey, tables: &[&TableKey]) -> Result<Vec<Set>> {
        let stored = session.sets(shard.name(), tables.iter().copied()).await?;
        let stored: BTreeMap<_, _> = stored.iter().map(|set| (&set.table, set)).collect();
        let sets = tables.iter().map(|table| match stored.get(table) {
            Some(set) => Tree::from_root(&set.root).map(|tree| Set { id: set.id, tree }),
            None => Some(Set { id: SetId(self.log.random()), tree: Tree::default() }),
        });
        sets.collect::<Option<_>>().ok_or(RankerError::Lost)
    }

    pub(super) async fn create(&self, shard: &ShardKey, position: Position) -> Result<()> {
        let mut session = self.log.write_in_background().await?;
        session.swap_set_state(shard.name(), None, &state(position)).await?;
        Ok(session.commit().await?)
    }

    pub(super) async fn position(&self, shard: &ShardKey, _: Shape, _: &[TableKey]) -> Result<Position> {
        position(&mut self.log.read().await?, shard).await
    }

    pub(super) async fn tables(
        &self,
        shard: &ShardKey,
        names: Names<'_>,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        Ok(self.log.read().await?.set_names(shard.name(), names, limit).await?)
    }

    pub(super) async fn periods(
        &self,
        shard: &ShardKey,
        after: &TableKey,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        let mut found = Vec::new();
        while found.len() < limit {
            let past = super::past_its_period(found.last().unwrap_or(after));
            let Some(next) = self.tables(shard, (Bound::Excluded(&past), Bound::Unbounded), 1).await?.pop()
            else {
                break;
            };
            found.push(next);
        }
        Ok(found)
    }

    pub(super) async fn apply(
        &self,
        shard: &ShardKey,
        shape: Shape,
        from: Position,
        to: Position,
        writes: &[TableWrite],
    ) -> Result<Position> {
        Ok(self.apply_watching_top(shard, shape, (from, to), writes, 0).await?.map_or_else(|at| at, |_| to))
    }

    /// Gives what the writes change among the first `top` members of each table. The inner error is where the shard
    /// is, if that is not `from`.
    pub(super) async fn apply_watching_top(
        &self,
        shard: &ShardKey,
        shape: Shape,
        (from, to): (Position, Position),
        writes: &[TableWrite],
        top: u64,
    ) -> Result<Result<Vec<Shift>, Position>> {
        let mut transaction = self.log.write_in_background().await?;
        let session = &mut transaction;
        if !session.swap_set_state(shard.name(), Some(&state(from)), &state(to)).await? {
            return position(session, shard).await.map(Err);
        }
        let mut sets =
            self.open(session, shard, &Vec::from_iter(writes.iter().map(|write| &write.table))).await?;
        let arriving =
            |place: usize| writes[place].puts.iter().map(|item| &item.member.bytes[shape.prefix_len..]);
        let named = |place: usize| arriving(place).chain(writes[place].removals.iter().map(name)).collect();
        let old = members_of(session, (&sets, shape), named).await?;
        let edits = writes.iter().zip(&old).map(|(write, old)| {
            let puts = write.puts.iter().map(|item| (item.member.bytes.clone(), Some(item.index[..].into())));
            let edits: BTreeMap<_, _> =
                old.values().map(|member| (member.clone(), None)).chain(puts).collect();
            Vec::<Edit>::from_iter(edits)
        });
        let edits: Vec<_> = edits.collect();
        let ranks = with_nodes(session, &mut sets, |place, tree, wanted| {
            Vec::from_iter(edits[place].iter().map(|(member, _)| tree.rank(member, wanted)))
        });
        let ranks = ranks.await?;

        let mut rows = Vec::new();
        for (place, Set { id, tree }) in sets.iter_mut().enumerate() {
            tree.edit(&edits[place]);
            rows.extend(tree.changes().map(|(node, bytes)| (id.key(NODE, &node.to_be_bytes()), bytes)));
            rows.extend(writes[place].removals.iter().map(|player| (id.key(PLAYER, name(player)), None)));
            let indexes = writes[place].puts.iter().map(|item| Some(item.index.to_vec()));
            rows.extend(arriving(place).map(|name| id.key(PLAYER, name)).zip(indexes));
        }
        let watched = &mut sets[..if top > 0 { writes.len() } else { 0 }];
        let shifts = with_nodes(session, watched, |place, tree, wanted| {
            let in_top = edits[place]
                .iter()
                .zip(&ranks[place])
                .filter(|own| matches!(own.1, &Some((rank, true)) if rank < top));
            Shift::of(&writes[place], in_top.map(|own| &own.0.0[..]).collect(), (tree, top, shape), wanted)
        });
        let shifts = shifts.await?;

        session.write_set_rows(rows).await?;
        let (filled, emptied): (Vec<_>, Vec<_>) =
            sets.iter().zip(writes).partition(|(set, _)| set.tree.total() > 0);
        let stored = |(set, write): (&Set, &TableWrite)| StoredSet {
            id: set.id,
            table: write.table.clone(),
            root: set.tree.root(),
        };
        session.put_sets(shard.name(), filled.into_iter().map(stored).collect()).await?;
        session.drop_sets(Vec::from_iter(emptied.iter().map(|own| own.0.id)).into_iter()).await?;
        transaction.commit().await?;
        Ok(Ok(shifts))
    }

    pub(super) async fn memory_bytes(&self, _: &ShardKey, _: &TableKey) -> Result<Option<u64>> {
        Ok(Some(0))
    }

    pub(super) async fn drop_tables(&self, shard: &ShardKey, tables: &[TableKey]) -> Result<()> {
        let mut session = self.log.write_in_background().await?;
        let sets = session.sets(shard.name(), tables.iter()).await?;
        session.drop_sets(Vec::from_iter(sets.iter().map(|set| set.id)).into_iter()).await?;
        Ok(session.commit().await?)
    }

    pub(super) async fn remove(&self, shard: &ShardKey) -> Result<()> {
        Ok(self.log.drop_shard(shard.name()).await?)
    }

    /// A registry's name, its bytes, and its fields.
    async fn stored_registry(
        &self,
        key: &RegistryKey,
    ) -> Result<(String, Option<Vec<u8>>, BTreeMap<String, String>)> {
        let name = [&key.name(), ":", &self.realm].concat();
        let bytes = self.log.read().await?.set_state(&name).await?;
        let fields = bytes.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
        Ok((name, bytes, fields))
    }

    pub(super) async fn registry(&self, key: &RegistryKey) -> Result<(Vec<(String, String)>, Duration)> {
        let fields = self.stored_registry(key).await?.2;
        Ok((fields.into_iter().collect(), Duration::from_millis(self.log.now().0.max(0) as u64)))
    }

    pub(super) async fn swap(&self, key: &RegistryKey, swap: Swap<'_>) -> Result<bool> {
        loop {
            let (name, old, mut fields) = self.stored_registry(key).await?;
            if !swap.apply(&mut fields) {
                return Ok(false);
            }
            let (new, mut session) =
                (serde_json::json!(fields).to_string(), self.log.write_in_background().await?);
            if session.swap_set_state(&name, old.as_deref(), new.as_bytes()).await? {
                return Ok(session.commit().await.map(|()| true)?);
            }
        }
    }
}

impl Laned for SqlStore {
    fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    async fn read_alone(&self, shard: &ShardKey, query: Query<'_>) -> Result<Vec<Answer>> {
        let session = &mut self.log.read_steadily().await?;
        let position = position(session, shard).await?;
        let mut sets = self.open(session, shard, &Vec::from_iter(query.tables)).await?;
        let players = query.probes.iter().filter_map(|probe| match &probe.anchor {
            Anchor::Player(player) => Some(name(player)),
            _ => None,
        });
        let players: Vec<_> = players.collect();
        let members = members_of(session, (&sets, query.shape), |_| players.clone()).await?;
        let answers = with_nodes(session, &mut sets, |place, tree, wanted| {
            let found = query.probes.iter().map(|probe| {
                let ahead = match &probe.anchor {
                    Anchor::Offset(offset) => tree.total().min(*offset),
                    Anchor::Player(player) => {
                        tree.rank(members[place].get(name(player))?, wanted).filter(|own| own.1)?.0
                    }
                    Anchor::Member(member) => tree.rank(&member.bytes, wanted)?.0,
                    Anchor::Past(member) => {
                        tree.rank(&member.bytes, wanted).map(|(ahead, is_in)| ahead + u64::from(is_in))?
                    }
                };
                let [before, after] = [ahead.saturating_sub(probe.before)..ahead, ahead..ahead + probe.after]
                    .map(|places| {
                        let mut items = tree.items(places, wanted);
                        items.iter_mut().filter(|_| !query.with_index).for_each(|item| item.index.clear());
                        items
                    });
                Some(Found { ahead, before, after })
            });
            Answer { position, total: tree.total(), found: found.collect() }
        });
        answers.await
    }
}
