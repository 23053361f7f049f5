//! The sorted-set interface. A shard is a set for each table, plus one position for them all, and
//! each call on it is atomic.

mod address;
mod connection;
mod health;
mod hot;
mod keys;
mod lanes;
mod memory;
mod redis;
mod sql;
mod tree;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use scoregate_ledger::GameLog;
use scoregate_model::{Player, Position, TableKey};

pub(crate) use self::connection::Connection;
pub use self::health::{Health, NodeHealth};
use self::hot::HotStore;
pub use self::keys::{RegistryKey, ShardKey};
use self::lanes::Laned;
use self::memory::MemoryStore;
use self::redis::RedisStore;
use self::sql::SqlStore;
use crate::{Item, Member, Result};

/// How a shard's sets are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Members are this many bytes and then the player. Above zero, every score is 0, and an index
    /// beside the set maps each player to their prefix.
    pub prefix_len: usize,
    /// Ranks count from the greatest member.
    pub reversed: bool,
}

/// Absolute values for one table. No player appears twice.
#[derive(Clone, Debug, Default)]
pub struct TableWrite {
    pub table: TableKey,
    pub puts: Vec<Item>,
    pub removals: Vec<Player>,
}

/// A place in a set, and how many members to return from either side of it.
#[derive(Clone, Debug)]
pub struct Probe {
    pub anchor: Anchor,
    pub before: u64,
    /// Counts the member at the anchor, if there is one.
    pub after: u64,
}

#[derive(Clone, Debug)]
pub enum Anchor {
    Offset(u64),
    Player(Player),
    /// Where this member is, or would be.
    Member(Member),
    /// Just past where this member is, or would be. Right even if the set breaks its shape.
    Past(Member),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// The number of members ahead of the anchor.
    pub ahead: u64,
    pub before: Vec<Item>,
    pub after: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub position: Position,
    pub total: u64,
    /// One for each probe. None for a player who is not in the set.
    pub found: Vec<Option<Found>>,
}

/// The same probes of each of some tables.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub tables: &'a [TableKey],
    pub shape: Shape,
    pub with_index: bool,
    pub probes: &'a [Probe],
}

pub type Names<'a> = (Bound<&'a TableKey>, Bound<&'a TableKey>);

/// Changes to a registry's fields, made only if `guard` holds the expected value.
pub struct Swap<'a> {
    pub guard: &'a str,
    pub expected: Option<&'a str>,
    /// None deletes the field.
    pub fields: &'a [(&'a str, Option<&'a str>)],
}

impl Swap<'_> {
    fn apply(&self, registry: &mut BTreeMap<String, String>) -> bool {
        if registry.get(self.guard).map(String::as_str) != self.expected {
            return false;
        }
        for &(field, value) in self.fields {
            match value {
                Some(value) => registry.insert(field.into(), value.into()),
                None => registry.remove(field),
            };
        }
        true
    }
}

/// What follows this is the first segment of the table's period, or if the table is a segment, another period.
fn past_its_period(table: &TableKey) -> TableKey {
    let [_, past_segments] = table.overall().segment_bounds();
    if table.is_segment() { past_segments } else { table.clone() }
}

/// Comes before each call, and can delay or fail it.
type Turns = dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync;

#[derive(Clone)]
pub struct Store(Backend);

#[derive(Clone)]
enum Backend {
    Resident(Resident),
    Sql(Arc<SqlStore>),
    Hot(Arc<HotStore>),
}

/// A store that holds its sets in memory.
#[derive(Clone)]
enum Resident {
    Memory(Arc<MemoryStore>, Option<Arc<Turns>>),
    Redis(Arc<RedisStore>),
}

/// Methods that each back end has under the same name. Those in SQL are boxed, so that the others pay nothing for their size.
macro_rules! on_backend {
    ($($(#[$doc:meta])* $vis:vis fn $method:ident($($name:ident: $type:ty),*) -> $answer:ty;)*) => {
        impl Store {$(
            $(#[$doc])*
            $vis async fn $method(&self, $($name: $type),*) -> Result<$answer> {
                let in_sql: BoxFuture<'_, _> = match &self.0 {
                    Backend::Resident(store) => return store.$method($($name),*).await,
                    Backend::Sql(store) => Box::pin(store.$method($($name),*)),
                    Backend::Hot(store) => Box::pin(store.$method($($name),*)),
                };
                in_sql.await
            }
        )*}

        impl Resident {$(
            async fn $method(&self, $($name: $type),*) -> Result<$answer> {
                match self {
                    Self::Memory(store, None) => store.$method($($name),*),
                    Self::Memory(store, Some(turn)) => turn().await.and_then(|()| store.$method($($name),*)),
                    Self::Redis(store) => store.$method($($name),*).await,
                }
            }
        )*}
    };
}

impl Store {
    /// Checks the URL. Redis is not contacted until it is needed.
    pub fn open(url: &str) -> Result<Self> {
        Ok(Self(Backend::Resident(match url {
            "memory" => Resident::Memory(Arc::default(), None),
            _ => Resident::Redis(Arc::new(RedisStore::open(url)?)),
        })))
    }

    /// Only for the exact encoding.
    pub fn in_ledger(log: &GameLog) -> Self {
        Self(Backend::Sql(SqlStore::new(log, String::new())))
    }

    /// As [`Self::in_ledger`], with the first `top` members of each table in this store too. `name` is this one's.
    pub fn over_ledger(&self, name: &str, log: &GameLog, top: u64) -> Self {
        let Backend::Resident(copy) = self.0.clone() else { return self.clone() };
        let whole = SqlStore::new(log, format!("hot:{name}"));
        Self(Backend::Hot(Arc::new(HotStore { whole, copy, top, reached: 0.into() })))
    }

    fn redis(&self) -> Option<&RedisStore> {
        let resident = match &self.0 {
            Backend::Resident(store) => store,
            Backend::Hot(store) => &store.copy,
            Backend::Sql(_) => return None,
        };
        if let Resident::Redis(store) = resident { Some(store) } else { None }
    }

    /// The same data through a connection of its own.
    pub fn fork(&self) -> Self {
        let Backend::Resident(Resident::Redis(store)) = &self.0 else { return self.clone() };
        Self(Backend::Resident(Resident::Redis(Arc::new(store.fork()))))
    }

    /// An in-process store's data, as one engine of a simulation reaches it.
    pub fn stepped(&self, turns: Arc<Turns>) -> Self {
        let Backend::Resident(Resident::Memory(store, _)) = &self.0 else { return self.clone() };
        Self(Backend::Resident(Resident::Memory(store.clone(), Some(turns))))
    }

    /// Only Redis has nodes.
    pub async fn health(&self) -> Result<Health> {
        match self.redis() {
            Some(store) => health::ask(&store.connection).await,
            None => Ok(Health { takes_writes: true, nodes: Some(Vec::new()) }),
        }
    }

    /// A few tables at random. Only Redis can lose one, so no other store gives any.
    pub(crate) async fn sample(&self, shard: &ShardKey) -> Result<Vec<TableKey>> {
        match self.redis() {
            Some(store) => store.sample(shard).await,
            None => Ok(Vec::new()),
        }
    }
}

on_backend! {
        /// Makes an empty shard at `position`, unless any of one is there.
        pub fn create(shard: &ShardKey, position: Position) -> ();
        /// Where the shard is. It checks these tables against the counts that were recorded with them.
        pub fn position(shard: &ShardKey, shape: Shape, tables: &[TableKey]) -> Position;
        /// The first tables within a range of names that have members.
        pub fn tables(shard: &ShardKey, names: Names<'_>, limit: usize) -> Vec<TableKey>;
        /// The first tables past `after`, leaving out all but the first segment of each period.
        pub(crate) fn periods(shard: &ShardKey, after: &TableKey, limit: usize) -> Vec<TableKey>;
        /// Writes and moves the shard to `to`, only if it is exactly at `from`. Returns where it is.
        pub fn apply(shard: &ShardKey, shape: Shape, from: Position, to: Position, writes: &[TableWrite]) -> Position;
        /// One answer for each table.
        pub fn read(shard: &ShardKey, query: Query<'_>) -> Vec<Answer>;
        /// What a table takes in a shard, as the store estimates it. None if it will not say.
        pub fn memory_bytes(shard: &ShardKey, table: &TableKey) -> Option<u64>;
        pub fn drop_tables(shard: &ShardKey, tables: &[TableKey]) -> ();
        pub fn remove(shard: &ShardKey) -> ();
        /// A registry's fields, and the time by the store's own clock.
        pub fn registry(key: &RegistryKey) -> (Vec<(String, String)>, Duration);
        pub fn swap(key: &RegistryKey, swap: Swap<'_>) -> bool;
}
