//! Sorted sets in Redis. Whatever must be atomic is a script in `lua/`.

use std::sync::LazyLock;
use std::time::Duration;

use redis::{Script, Value, cmd};
use scoregate_model::{Position, Seq, TableKey};

use super::connection::Connection;
use super::{Anchor, Answer, Found, Query, RegistryKey, Shape, ShardKey, ShardState, Swap, TableWrite};
use crate::{Item, Member, RankerError, Result};

/// Lua's `unpack` stops short of 8,000 values, and a put is two.
const ROWS_A_STEP: usize = 1_000;

fn shard_script(flags: &str, body: &str) -> Script {
    Script::new(&format!("#!lua{flags}\n{}\n{body}", include_str!("lua/intact.lua")))
}

static APPLY: LazyLock<Script> = LazyLock::new(|| shard_script("", include_str!("lua/apply.lua")));
static READ: LazyLock<Script> =
    LazyLock::new(|| shard_script(" flags=no-writes", include_str!("lua/read.lua")));
static STATE: LazyLock<Script> =
    LazyLock::new(|| shard_script(" flags=no-writes", include_str!("lua/state.lua")));
static REGISTRY: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/registry.lua")));
static DROP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/drop.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/swap.lua")));

pub(super) struct RedisStore(Connection);

fn position_text(position: Position) -> String {
    format!("{}:{}", position.seq, position.token)
}

/// The scripts answer nil for a shard that is lost.
fn position(text: Option<String>) -> Result<Position> {
    let parse = |text: String| {
        let (seq, token) = text.split_once(':')?;
        Some(Position { seq: Seq(seq.parse().ok()?), token: token.parse().ok()? })
    };
    text.and_then(parse).ok_or(RankerError::Lost)
}

impl RedisStore {
    pub(super) fn open(url: &str) -> Result<Self> {
        Connection::new(url).map(Self)
    }

    pub(super) fn fork(&self) -> Self {
        Self(self.0.fork())
    }

    pub(super) async fn create(&self, shard: &ShardKey, position: Position) -> Result<()> {
        let mut command = cmd("HSET");
        Ok(command
            .arg(shard.position())
            .arg("position")
            .arg(position_text(position))
            .exec_async(&mut &self.0)
            .await?)
    }

    async fn tables(&self, shard: &ShardKey) -> Result<Vec<TableKey>> {
        let fields: Vec<String> = cmd("HKEYS").arg(shard.position()).query_async(&mut &self.0).await?;
        let mut tables: Vec<_> =
            fields.iter().filter_map(|field| field.strip_prefix("count:")).map(TableKey::from).collect();
        tables.sort();
        Ok(tables)
    }

    pub(super) async fn state(&self, shard: &ShardKey, shape: Shape) -> Result<ShardState> {
        let tables = self.tables(shard).await?;
        let mut call = STATE.key(shard.position());
        call.arg(shape.prefix_len);
        for table in &tables {
            call.key(&shard.table(table)).arg(table.as_str());
        }
        Ok(ShardState { position: position(call.invoke_async(&mut &self.0).await?)?, tables })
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
        call.arg(position_text(from)).arg(position_text(to)).arg(shape.prefix_len);
        for (number, write) in (1..).zip(writes) {
            call.key(&shard.table(&write.table));
            for removals in write.removals.chunks(ROWS_A_STEP) {
                call.arg(number).arg(write.table.as_str()).arg(0).arg(removals.len());
                for player in removals {
                    call.arg(player.as_str());
                }
            }
            for puts in write.puts.chunks(ROWS_A_STEP) {
                call.arg(number).arg(write.table.as_str()).arg(puts.len()).arg(0);
                for Item { member, index } in puts {
                    if shape.prefix_len == 0 {
                        call.arg(member.score)
                    } else {
                        call.arg(&index[..])
                    };
                    call.arg(&member.bytes[shape.prefix_len..]);
                }
            }
        }
        position(call.invoke_async(&mut &self.0).await?)
    }

    pub(super) async fn read(&self, shard: &ShardKey, query: Query<'_>) -> Result<Answer> {
        let mut call = READ.key(shard.position());
        call.key(&shard.table(query.table));
        call.arg(query.table.as_str())
            .arg(query.shape.prefix_len)
            .arg(query.shape.reversed)
            .arg(query.with_index);
        for probe in query.probes {
            match &probe.anchor {
                Anchor::Offset(offset) => call.arg("offset").arg(offset).arg(""),
                Anchor::Player(player) => call.arg("player").arg("").arg(player.as_str()),
                Anchor::Member(member) => call.arg("member").arg(member.score).arg(&member.bytes[..]),
                Anchor::Past(member) => call.arg("past").arg(member.score).arg(&member.bytes[..]),
            };
            call.arg(probe.before).arg(probe.after);
        }
        type Probed = Option<(u64, Value, Value)>;
        let reply: Option<(String, u64, usize, Vec<Value>)> = call.invoke_async(&mut &self.0).await?;
        let (at, total, stride, probed) = reply.ok_or(RankerError::Lost)?;
        let found = probed.into_iter().zip(query.probes).map(|(probed, probe)| {
            let probed: Probed = redis::from_redis_value(probed).map_err(redis::RedisError::from)?;
            let found = probed.map(|(ahead, members, index_values)| {
                let mut before = items(&members, stride, &index_values).ok_or(RankerError::Lost)?;
                let after = before.split_off(before.len().min(ahead.min(probe.before) as usize));
                Ok(Found { ahead, before, after })
            });
            found.transpose()
        });
        Ok(Answer { position: position(Some(at))?, total, found: found.collect::<Result<_>>()? })
    }

    pub(super) async fn memory_bytes(&self, shard: &ShardKey) -> Result<u64> {
        let mut total = 0;
        for key in self.tables(shard).await?.iter().flat_map(|table| shard.table(table)) {
            total += self.0.memory_usage(&key).await?;
        }
        Ok(total)
    }

    pub(super) async fn drop_tables(&self, shard: &ShardKey, tables: &[TableKey]) -> Result<()> {
        let mut call = DROP.key(shard.position());
        for table in tables {
            call.key(&shard.table(table)).arg(table.as_str());
        }
        Ok(call.invoke_async(&mut &self.0).await?)
    }

    pub(super) async fn remove(&self, shard: &ShardKey) -> Result<()> {
        // A shard that has lost its position no longer lists its tables, but most have this one.
        let tables = [self.tables(shard).await?, vec![TableKey::OVERALL]].concat();
        let keys: Vec<_> = tables.iter().flat_map(|table| shard.table(table)).collect();
        Ok(cmd("UNLINK").arg(shard.position()).arg(keys).exec_async(&mut &self.0).await?)
    }

    pub(super) async fn registry(&self, key: &RegistryKey) -> Result<(Vec<(String, String)>, Duration)> {
        let (fields, (seconds, micros)): (_, (u64, u32)) =
            REGISTRY.key(key.name()).invoke_async(&mut &self.0).await?;
        Ok((fields, Duration::new(seconds, micros * 1_000)))
    }

    pub(super) async fn swap(&self, key: &RegistryKey, swap: Swap<'_>) -> Result<bool> {
        let mut call = SWAP.key(key.name());
        call.arg(swap.guard).arg(swap.expected.unwrap_or(""));
        for (field, value) in swap.fields {
            call.arg(field).arg(value.unwrap_or(""));
        }
        Ok(call.invoke_async(&mut &self.0).await?)
    }
}

fn bulk(value: &Value) -> Option<&[u8]> {
    match value {
        Value::BulkString(bytes) => Some(bytes),
        _ => None,
    }
}

/// Pairs a `ZRANGE` reply with the `HMGET` replies for the same members.
fn items(members: &Value, stride: usize, index_values: &Value) -> Option<Vec<Item>> {
    let mut index_values = index_values.as_sequence()?.iter().filter_map(Value::as_sequence).flatten();
    let items = members.as_sequence()?.chunks_exact(stride).map(|pair| {
        let score = pair.get(1).map_or(Some(0.0), |score| str::from_utf8(bulk(score)?).ok()?.parse().ok())?;
        let index = index_values.next().and_then(bulk).unwrap_or_default();
        Some(Item { member: Member { score, bytes: bulk(&pair[0])?.into() }, index: index.into() })
    });
    items.collect()
}
