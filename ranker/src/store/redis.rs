//! Sorted sets in Redis. Whatever must be atomic is a script in `lua/`.

use std::ops::Bound;
use std::sync::LazyLock;
use std::time::Duration;

use redis::{Cmd, Script, cmd};
use scoregate_model::{Position, Seq, TableKey};

use super::connection::Connection;
use super::lanes::{Laned, Lanes};
use super::{Anchor, Answer, Found, Names, Probe, Query, RegistryKey, Shape, ShardKey, Swap, TableWrite};
use crate::member::Bytes;
use crate::{Item, Member, RankerError, Result};

const TABLES_SAMPLED: usize = 16;
const TABLES_A_REMOVAL: usize = 500;

fn shard_script(flags: &str, body: &str) -> Script {
    Script::new(&format!("#!lua{flags}\n{}\n{body}", include_str!("lua/intact.lua")))
}

static APPLY: LazyLock<Script> = LazyLock::new(|| shard_script("", include_str!("lua/apply.lua")));
static READ: LazyLock<Script> =
    LazyLock::new(|| shard_script(" flags=no-writes", include_str!("lua/read.lua")));
static STATE: LazyLock<Script> =
    LazyLock::new(|| shard_script(" flags=no-writes", include_str!("lua/state.lua")));
static REGISTRY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/registry.lua")));
static PERIODS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/periods.lua")));
static CREATE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/create.lua")));
static DROP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/drop.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/swap.lua")));

pub(super) struct RedisStore {
    pub(super) connection: Connection,
    lanes: Lanes,
}

fn position_text(position: Position) -> String {
    format!("{}:{}", position.seq, position.token)
}

fn parse_position(text: &str) -> Option<Position> {
    let (seq, token) = text.split_once(':')?;
    Some(Position { seq: Seq(seq.parse().ok()?), token: token.parse().ok()? })
}

/// The scripts answer nil for a shard that is lost.
fn position(text: Option<String>) -> Result<Position> {
    text.as_deref().and_then(parse_position).ok_or(RankerError::Lost)
}

impl RedisStore {
    pub(super) fn open(url: &str) -> Result<Self> {
        Ok(Self { connection: Connection::new(url)?, lanes: Lanes::default() })
    }

    pub(super) fn fork(&self) -> Self {
        Self { connection: self.connection.fork(), lanes: Lanes::default() }
    }

    pub(super) async fn create(&self, shard: &ShardKey, position: Position) -> Result<()> {
        let mut call = CREATE.key(shard.position());
        Ok(call.key(shard.tables()).arg(position_text(position)).invoke_async(&mut &self.connection).await?)
    }

    async fn names(&self, command: &Cmd) -> Result<Vec<TableKey>> {
        let names: Vec<String> = command.query_async(&mut &self.connection).await?;
        Ok(names.iter().map(|name| name.as_str().into()).collect())
    }

    pub(super) async fn tables(
        &self,
        shard: &ShardKey,
        (from, to): Names<'_>,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        let edge = |bound: Bound<&TableKey>, open: &str| match bound {
            Bound::Included(name) => format!("[{name}"),
            Bound::Excluded(name) => format!("({name}"),
            Bound::Unbounded => open.into(),
        };
        let range = (edge(from, "-"), edge(to, "+"), "BYLEX", "LIMIT", 0, limit);
        self.names(cmd("ZRANGE").arg(shard.tables()).arg(range)).await
    }

    pub(super) async fn periods(
        &self,
        shard: &ShardKey,
        after: &TableKey,
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        let mut call = PERIODS.key(shard.tables());
        let names: Vec<String> =
            call.arg(after.as_str()).arg(limit).invoke_async(&mut &self.connection).await?;
        Ok(names.iter().map(|name| name.as_str().into()).collect())
    }

    pub(super) async fn sample(&self, shard: &ShardKey) -> Result<Vec<TableKey>> {
        self.names(cmd("ZRANDMEMBER").arg(shard.tables()).arg(TABLES_SAMPLED)).await
    }

    pub(super) async fn position(
        &self,
        shard: &ShardKey,
        shape: Shape,
        tables: &[TableKey],
    ) -> Result<Position> {
        let mut call = STATE.key(shard.position());
        call.key(shard.tables()).arg(shape.prefix_len);
        for table in tables {
            call.key(&shard.table(table)).arg(table.as_str());
        }
        position(call.invoke_async(&mut &self.connection).await?)
    }

    pub(super) async fn apply(
        &self,
        shard: &ShardKey,
        shape: Shape,
        from: Position,
        to: Position,
        writes: &[TableWrite],
    ) -> Result<Position> {
        let mut call = APPLY.key(shard.position());
        call.key(shard.tables()).arg(position_text(from)).arg(position_text(to)).arg(shape.prefix_len);
        for TableWrite { table, puts, removals } in writes {
            call.key(&shard.table(table)).arg(table.as_str()).arg(puts.len()).arg(removals.len());
            for Item { member, index } in puts {
                if shape.prefix_len == 0 {
                    call.arg(member.score)
                } else {
                    call.arg(&index[..])
                };
                call.arg(&member.bytes[shape.prefix_len..]);
            }
            for player in removals {
                call.arg(player.as_str());
            }
        }
        position(call.invoke_async(&mut &self.connection).await?)
    }

    pub(super) async fn memory_bytes(&self, shard: &ShardKey, table: &TableKey) -> Result<Option<u64>> {
        let [ranks, index] = shard.table(table);
        Ok([self.connection.memory_usage(&ranks).await?, self.connection.memory_usage(&index).await?]
            .into_iter()
            .sum())
    }

    pub(super) async fn drop_tables(&self, shard: &ShardKey, tables: &[TableKey]) -> Result<()> {
        self.unlink(shard, tables, false).await
    }

    async fn unlink(&self, shard: &ShardKey, tables: &[TableKey], with_position: bool) -> Result<()> {
        let mut call = DROP.key(shard.position());
        call.key(shard.tables()).arg(with_position);
        for table in tables {
            call.key(&shard.table(table)).arg(table.as_str());
        }
        Ok(call.invoke_async(&mut &self.connection).await?)
    }

    /// Every step takes the position too, since another gateway may have made the shard again in between, and a reader
    /// would take the tables that are gone for empty ones.
    pub(super) async fn remove(&self, shard: &ShardKey) -> Result<()> {
        // The counts and the names both list the tables, and either key may be the one that was lost.
        let mut cursor = 0;
        loop {
            let mut scan = cmd("HSCAN");
            scan.arg(shard.position()).arg((cursor, "COUNT", TABLES_A_REMOVAL));
            let (next, fields): (u64, Vec<(String, String)>) =
                scan.query_async(&mut &self.connection).await?;
            let counted = fields.iter().filter_map(|(field, _)| field.strip_prefix("count:"));
            self.unlink(shard, &counted.map(TableKey::from).collect::<Vec<_>>(), true).await?;
            cursor = next;
            if cursor == 0 {
                break;
            }
        }
        loop {
            let named = self.tables(shard, (Bound::Unbounded, Bound::Unbounded), TABLES_A_REMOVAL).await?;
            if named.is_empty() {
                return Ok(cmd("UNLINK").arg(shard.position()).exec_async(&mut &self.connection).await?);
            }
            self.unlink(shard, &named, true).await?;
        }
    }

    pub(super) async fn registry(&self, key: &RegistryKey) -> Result<(Vec<(String, String)>, Duration)> {
        let (fields, (seconds, micros)): (_, (u64, u32)) =
            REGISTRY.key(key.name()).invoke_async(&mut &self.connection).await?;
        Ok((fields, Duration::new(seconds, micros * 1_000)))
    }

    pub(super) async fn swap(&self, key: &RegistryKey, swap: Swap<'_>) -> Result<bool> {
        let mut call = SWAP.key(key.name());
        call.arg(swap.guard).arg(swap.expected.unwrap_or(""));
        for (field, value) in swap.fields {
            call.arg(field).arg(value.unwrap_or(""));
        }
        Ok(call.invoke_async(&mut &self.connection).await?)
    }
}

impl Laned for RedisStore {
    fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    async fn read_alone(&self, shard: &ShardKey, query: Query<'_>) -> Result<Vec<Answer>> {
        let mut call = READ.key(shard.position());
        call.arg(query.shape.prefix_len).arg(query.shape.reversed).arg(query.with_index);
        for table in query.tables {
            call.key(&shard.table(table)).arg(table.as_str());
        }
        for probe in query.probes {
            match &probe.anchor {
                Anchor::Offset(offset) => call.arg("offset").arg(offset).arg(""),
                Anchor::Player(player) => call.arg("player").arg("").arg(player.as_str()),
                Anchor::Member(member) if query.shape.prefix_len > 0 => {
                    call.arg("member").arg("").arg(&member.bytes[..])
                }
                Anchor::Member(member) => call.arg("member").arg(member.score).arg(&member.bytes[..]),
                Anchor::Past(member) => call.arg("past").arg(member.score).arg(&member.bytes[..]),
            };
            call.arg(probe.before).arg(probe.after);
        }
        let reply: Option<Vec<u8>> = call.invoke_async(&mut &self.connection).await?;
        let mut reply = Reply(reply.as_deref().ok_or(RankerError::Lost)?);
        query.tables.iter().map(|_| reply.answer(query.probes).ok_or(RankerError::Lost)).collect()
    }
}

/// What is left to read of the answer of `read.lua`.
struct Reply<'a>(&'a [u8]);

impl<'a> Reply<'a> {
    fn number(&mut self) -> Option<u64> {
        rmp::decode::read_int(&mut self.0).ok()
    }

    fn list(&mut self) -> Option<u64> {
        rmp::decode::read_array_len(&mut self.0).ok().map(u64::from)
    }

    /// Empty where Redis had no value, which Lua holds as `false`.
    fn bytes(&mut self) -> Option<&'a [u8]> {
        match rmp::decode::read_str_len(&mut self.0) {
            Ok(length) => self.0.split_off(..length as usize),
            Err(rmp::decode::ValueReadError::TypeMismatch(rmp::Marker::False)) => Some(&[]),
            Err(_) => None,
        }
    }

    fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    fn answer(&mut self, probes: &[Probe]) -> Option<Answer> {
        let (position, total, stride, _) =
            (parse_position(self.text()?)?, self.number()?, self.number()?, self.list()?);
        let found = probes
            .iter()
            .map(|probe| if self.list()? == 0 { Some(None) } else { self.found(probe, stride).map(Some) });
        Some(Answer { position, total, found: found.collect::<Option<_>>()? })
    }

    fn found(&mut self, probe: &Probe, stride: u64) -> Option<Found> {
        let (ahead, count) = (self.number()?, self.list()? / stride);
        let mut after = Vec::with_capacity(count as usize);
        for _ in 0..count {
            let bytes = Bytes::from_slice(self.bytes()?);
            let score = if stride == 1 { 0.0 } else { self.text()?.parse().ok()? };
            after.push(Item { member: Member { score, bytes }, index: Default::default() });
        }
        let mut items = after.iter_mut();
        for _ in 0..self.list()? {
            for _ in 0..self.list()? {
                items.next()?.index = self.bytes()?.into();
            }
        }
        let before = after.drain(..count.min(ahead).min(probe.before) as usize).collect();
        Some(Found { ahead, before, after })
    }
}
