//! Redis, the in-process store and those in the ledger must be indistinguishable.

use std::collections::BTreeMap;
use std::ops::Bound;

use futures_util::FutureExt;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use scoregate_ledger::Ledger;
use scoregate_model::{Encoding, Millis, Order, Player, Position, Seq, Sharding, Standing, TableKey, Ties};
use scoregate_ranker::store::{Anchor, Found, Probe, Query, RegistryKey, Store, Swap, TableWrite};
use scoregate_ranker::{Codec, Item, RankerError};
use scoregate_testbed::Redis;

const NAMES: [&str; 8] = ["a", "ab", "B", "é", "z", "{x}", "10", "9"];
const SCORES: [i64; 7] = [i64::MIN, -1, 0, 1, (1 << 53) - 1, (1 << 53) + 1, i64::MAX];

fn at(seq: i64) -> Position {
    Position { seq: Seq(seq), token: -seq }
}

fn both(redis: &Redis) -> [Store; 2] {
    ["memory", &redis.url()].map(|url| Store::open(url).unwrap())
}

/// On each database: SQL alone, and with a top of so many in Redis.
async fn in_ledger(redis: &Redis, top: u64) -> Vec<Store> {
    let mut stores = Vec::new();
    for ledger in [Ledger::scratch().await, Ledger::open(&scoregate_testbed::new_database()).await] {
        let log = ledger.unwrap().game("game").await.unwrap();
        stores
            .extend([Store::in_ledger(&log), Store::open(&redis.url()).unwrap().over_ledger("", &log, top)]);
    }
    stores
}

fn item(codec: &Codec, name: &str, score: i64) -> Item {
    codec.encode(&name.into(), &Standing { score, achieved_at: Millis(5), ..Standing::default() })
}

/// What every probe must find, from a sorted list.
fn expected(codec: &Codec, sorted: &[Item], probe: &Probe) -> Option<Found> {
    let ahead = match &probe.anchor {
        Anchor::Offset(offset) => sorted.len().min(*offset as usize),
        Anchor::Player(player) => sorted.iter().position(|item| codec.player(&item.member) == *player)?,
        Anchor::Member(member) => sorted.partition_point(|item| codec.compare(&item.member, member).is_lt()),
        Anchor::Past(member) => sorted.partition_point(|item| codec.compare(&item.member, member).is_le()),
    };
    let (before, after) = sorted.split_at(ahead);
    Some(Found {
        ahead: ahead as u64,
        before: before[ahead.saturating_sub(probe.before as usize)..].to_vec(),
        after: after.iter().take(probe.after as usize).cloned().collect(),
    })
}

async fn check(store: &Store, codec: &Codec, batches: &[BTreeMap<&str, Option<i64>>]) {
    let (shard, table) = (RegistryKey::new("game", 1).shard("generation", 0), TableKey::from("a {table}"));
    store.remove(&shard).await.unwrap();
    store.create(&shard, at(0)).await.unwrap();
    for (seq, batch) in (0..).zip(batches) {
        let puts = batch.iter().filter_map(|(name, score)| Some(item(codec, name, (*score)?))).collect();
        let removals =
            batch.iter().filter(|(_, score)| score.is_none()).map(|(&name, _)| name.into()).collect();
        let writes = [TableWrite { table: table.clone(), puts, removals }];
        assert_eq!(store.apply(&shard, codec.shape(), at(seq), at(seq + 1), &writes).await, Ok(at(seq + 1)));
    }

    let held: BTreeMap<_, _> = batches.iter().flatten().collect();
    let mut sorted: Vec<_> =
        held.iter().filter_map(|(name, score)| Some(item(codec, name, (**score)?))).collect();
    sorted.sort_by(|a, b| codec.compare(&a.member, &b.member));
    let members = NAMES.iter().flat_map(|name| SCORES.map(|score| item(codec, name, score).member));
    let anchors = members.flat_map(|member| [Anchor::Member(member.clone()), Anchor::Past(member)]);
    let anchors =
        anchors.chain((0..10).map(Anchor::Offset)).chain(NAMES.map(|name| Anchor::Player(name.into())));
    let probes: Vec<_> = anchors.map(|anchor| Probe { anchor, before: 2, after: 3 }).collect();
    let query = Query {
        tables: std::slice::from_ref(&table),
        shape: codec.shape(),
        with_index: true,
        probes: &probes,
    };
    let answer = store.read(&shard, query).await.unwrap().remove(0);
    assert_eq!(answer.total, sorted.len() as u64);
    for (probe, found) in probes.iter().zip(answer.found) {
        assert_eq!(found, expected(codec, &sorted, probe), "{probe:?}");
    }
}

#[test]
fn every_probe_finds_what_a_sorted_list_would() {
    let (redis, runtime) = (Redis::start(), tokio::runtime::Runtime::new().unwrap());
    let codecs = (
        select(&[Order::Desc, Order::Asc][..]),
        select(&[Encoding::Exact, Encoding::Plain][..]),
        select(&[Ties::Earliest, Ties::Player][..]),
    )
        .prop_map(|(order, encoding, ties)| Codec::of(vec![order], encoding, Sharding::None, ties));
    let batch = btree_map(select(&NAMES[..]), prop::option::weighted(0.8, select(&SCORES[..])), 0..6);
    let config =
        Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let exact_only = runtime.block_on(in_ledger(&redis, 3));
    let outcome = TestRunner::new(config).run(&(codecs, vec(batch, 0..5)), |(codec, batches)| {
        let stores = both(&redis)
            .into_iter()
            .chain(exact_only.iter().filter(|_| codec.shape().prefix_len > 0).cloned());
        stores.for_each(|store| runtime.block_on(check(&store, &codec, &batches)));
        Ok(())
    });
    outcome.unwrap();
}

#[tokio::test]
async fn a_batch_applies_only_from_its_own_position_however_large_it_is() {
    let (redis, shard) = (Redis::start(), RegistryKey::new("game", 1).shard("generation", 0));
    let codec = Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::None, Ties::Earliest);
    let (shape, names) = (codec.shape(), || (0..9_000).map(|number| number.to_string()));
    let fill =
        [TableWrite { puts: names().map(|name| item(&codec, &name, 1)).collect(), ..TableWrite::default() }];
    let empty = [TableWrite {
        removals: names().map(|name| Player::from(&*name)).collect(),
        ..TableWrite::default()
    }];
    for store in both(&redis).into_iter().chain(in_ledger(&redis, 100).await) {
        store.remove(&shard).await.unwrap();
        assert_eq!(store.apply(&shard, shape, at(0), at(1), &fill).await, Err(RankerError::Lost));
        store.create(&shard, at(0)).await.unwrap();
        let of_another_log = Position { token: 7, ..at(1) };
        for (from, to, writes, position, total) in [
            (at(0), at(1), &fill, at(1), 9_000),
            (of_another_log, at(2), &empty, at(1), 9_000),
            (at(1), at(2), &empty, at(2), 0),
            (at(0), at(1), &fill, at(2), 0),
        ] {
            assert_eq!(store.apply(&shard, shape, from, to, writes).await, Ok(position));
            let query = Query { tables: &[TableKey::OVERALL], shape, with_index: false, probes: &[] };
            assert_eq!(store.read(&shard, query).await.unwrap()[0].total, total);
            assert_eq!(store.position(&shard, shape, &[]).await, Ok(position));
            let named = store.tables(&shard, (Bound::Unbounded, Bound::Unbounded), 9).await.unwrap();
            assert_eq!(named.len(), usize::from(total > 0));
        }
    }
}

/// Two gateways that make a hot layout's copy again both begin by removing it.
#[tokio::test]
async fn a_slow_removal_never_leaves_part_of_a_newer_shard_to_be_read() {
    let (redis, shard) = (Redis::start(), RegistryKey::new("game", 1).shard("generation", 0));
    let codec = Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::None, Ties::Earliest);
    let (store, shape) = (Store::open(&redis.url()).unwrap(), codec.shape());
    let make_again = async || {
        let writes = [TableWrite { puts: vec![item(&codec, "a", 1)], ..TableWrite::default() }];
        store.remove(&shard).await.unwrap();
        store.create(&shard, at(0)).await.unwrap();
        assert_eq!(store.apply(&shard, shape, at(0), at(1), &writes).await, Ok(at(1)));
    };
    for overtaken_at in 0..8 {
        make_again().await;
        let (mut removal, mut step) = (std::pin::pin!(store.remove(&shard)), 0);
        // Each poll sends one command, which the read then follows on the same connection.
        while (&mut removal).now_or_never().is_none() {
            if step == overtaken_at {
                make_again().await;
            }
            let query = Query { tables: &[TableKey::OVERALL], shape, with_index: false, probes: &[] };
            let total = store.read(&shard, query).await.map(|answers| answers[0].total);
            assert!(matches!(total, Ok(1) | Err(RankerError::Lost)), "{total:?} at {overtaken_at}, {step}");
            step += 1;
        }
    }
}

/// No erasure would reach the names in a period that was cleared, if it stayed in Redis.
#[tokio::test]
async fn a_table_that_is_dropped_while_its_top_is_copied_again_does_not_stay_in_redis() {
    let (redis, shard) = (Redis::start(), RegistryKey::new("game", 1).shard("generation", 0));
    let codec = Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::None, Ties::Earliest);
    let (store, copy) = (in_ledger(&redis, 3).await.pop().unwrap(), Store::open(&redis.url()).unwrap());
    let writes = [TableWrite { puts: vec![item(&codec, "a", 1)], ..TableWrite::default() }];
    for dropped_at in 0.. {
        store.remove(&shard).await.unwrap();
        store.create(&shard, at(0)).await.unwrap();
        store.apply(&shard, codec.shape(), at(0), at(1), &writes).await.unwrap();
        copy.remove(&shard).await.unwrap();
        let (mut copying, mut steps) = (std::pin::pin!(store.position(&shard, codec.shape(), &[])), 0);
        while futures_util::poll!(&mut copying).is_pending() {
            futures_util::pending!();
            let has_begun = copy.position(&shard, codec.shape(), &[]).await.is_ok();
            if has_begun && steps == dropped_at {
                store.drop_tables(&shard, &[TableKey::OVERALL]).await.unwrap();
            }
            steps += i32::from(has_begun);
        }
        let left = copy.tables(&shard, (Bound::Unbounded, Bound::Unbounded), 9).await.unwrap();
        assert_eq!(left.len(), usize::from(steps <= dropped_at), "at step {dropped_at} of {steps}");
        if steps <= dropped_at {
            break;
        }
    }
}

/// Redis can go back to before a removal, and what it then holds must not pass for a new shard's.
#[tokio::test]
async fn a_shard_is_not_created_over_another() {
    let (redis, shard) = (Redis::start(), RegistryKey::new("game", 1).shard("generation", 0));
    let codec = Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::None, Ties::Earliest);
    let writes = [TableWrite { puts: vec![item(&codec, "a", 1)], ..TableWrite::default() }];
    for store in both(&redis).into_iter().chain(in_ledger(&redis, 3).await) {
        store.remove(&shard).await.unwrap();
        store.create(&shard, at(0)).await.unwrap();
        store.apply(&shard, codec.shape(), at(0), at(1), &writes).await.unwrap();
        store.create(&shard, at(5)).await.unwrap();
        assert_eq!(store.position(&shard, codec.shape(), &[]).await, Ok(at(1)));
    }
}

#[tokio::test]
async fn a_registry_changes_only_as_expected() {
    let (redis, key) = (Redis::start(), RegistryKey::new("game", 1));
    for store in both(&redis).into_iter().chain(in_ledger(&redis, 100).await) {
        for (expected, value, done) in
            [(None, "first", true), (None, "second", false), (Some("first"), "third", true)]
        {
            assert_eq!(
                store.swap(&key, Swap { guard: "field", expected, fields: &[("field", Some(value))] }).await,
                Ok(done)
            );
        }
        assert_eq!(store.registry(&key).await.unwrap().0, [("field".to_owned(), "third".to_owned())]);
    }
}

/// Enough players for a tree of three levels, which then shrinks to nothing.
#[tokio::test]
async fn a_large_set_in_the_ledger_keeps_its_order_and_redis_exactly_its_top() {
    const TOP: usize = 70;
    let (redis, shard) = (Redis::start(), RegistryKey::new("game", 1).shard("generation", 0));
    let codec = Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::None, Ties::Earliest);
    let (shape, copy) = (codec.shape(), Store::open(&redis.url()).unwrap());
    let read = async |store: &Store, probes: &[Probe]| {
        store
            .read(&shard, Query { tables: &[TableKey::OVERALL], shape, with_index: true, probes })
            .await
            .unwrap()
            .remove(0)
    };
    for store in in_ledger(&redis, TOP as u64).await.into_iter().skip(1).step_by(2) {
        let (mut random, mut held) = (SmallRng::seed_from_u64(1), BTreeMap::new());
        store.remove(&shard).await.unwrap();
        store.create(&shard, at(0)).await.unwrap();
        let mut sorted = Vec::<Item>::new();
        for seq in 0..60 {
            let mut batch = BTreeMap::new();
            for _ in 0..if seq < 2 { 4_000 } else { random.random_range(1..40) } {
                let near_the_edge = sorted.get(random.random_range(0..2 * TOP)).filter(|_| seq >= 2);
                let name = near_the_edge.map_or_else(
                    || random.random_range(0..9_000).to_string(),
                    |own| codec.player(&own.member).to_string(),
                );
                let lowest = if seq < 2 { 0 } else { 960 };
                batch.insert(name, random.random_bool(0.8).then(|| random.random_range(lowest..1_000)));
            }
            let leaving = if seq >= 50 { sorted.len().div_ceil(60 - seq as usize) } else { 0 };
            batch.retain(|_, _| leaving == 0);
            batch.extend(sorted[..leaving].iter().map(|own| (codec.player(&own.member).to_string(), None)));
            let puts = batch.iter().filter_map(|(name, score)| Some(item(&codec, name, (*score)?))).collect();
            let removals =
                batch.iter().filter(|own| own.1.is_none()).map(|own| own.0.as_str().into()).collect();
            let writes = [TableWrite { puts, removals, ..TableWrite::default() }];
            assert_eq!(store.apply(&shard, shape, at(seq), at(seq + 1), &writes).await, Ok(at(seq + 1)));

            held.extend(batch);
            sorted = held.iter().filter_map(|(name, score)| Some(item(&codec, name, (*score)?))).collect();
            sorted.sort_by(|a, b| a.member.cmp(&b.member));
            let all = [Probe { anchor: Anchor::Offset(0), before: 0, after: 10_000 }];
            assert_eq!(
                read(&copy, &all).await.found[0].as_ref().unwrap().after,
                sorted[..TOP.min(sorted.len())]
            );
            for place in [0, TOP - 3, TOP - 2, TOP, random.random_range(0..4_000)] {
                let Some(own) = sorted.get(place) else { continue };
                let probe =
                    [Probe { anchor: Anchor::Player(codec.player(&own.member)), before: 100, after: 3 }];
                let answer = read(&store, &probe).await;
                assert_eq!(
                    (answer.total, &answer.found[0]),
                    (sorted.len() as u64, &expected(&codec, &sorted, &probe[0]))
                );
            }
        }
        assert_eq!(store.tables(&shard, (Bound::Unbounded, Bound::Unbounded), 9).await, Ok(Vec::new()));
    }
}
