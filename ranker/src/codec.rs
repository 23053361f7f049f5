//! How a layout turns a standing into a member and a shard, and back.

use std::cmp::Ordering;

use scoregate_model::{Encoding, Layout, Millis, Order, Packing, Player, Ranking, Sharding, Standing, Ties};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::member::Bytes;
use crate::store::Shape;
use crate::{Item, Member};

const VALUE_BYTES: usize = 8;
const TIME_BYTES: usize = 6;
const TIME_OFFSET: i64 = 1 << 47;

#[derive(Clone, Debug)]
pub struct Codec {
    /// The score's order, then each `then` column's.
    orders: Vec<Order>,
    encoding: Encoding,
    sharding: Sharding,
    ties: Ties,
}

/// What a stored member says. A lossy encoding says less than the standing did, or something else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decoded {
    pub player: Player,
    pub score: i64,
    pub then: SmallVec<[i64; 2]>,
    pub achieved_at: Option<Millis>,
}

impl Decoded {
    /// What shared and dense ranks go by.
    pub fn values(&self) -> Vec<i64> {
        [&[self.score], &self.then[..]].concat()
    }

    pub fn standing(&self) -> Standing {
        Standing {
            score: self.score,
            then: self.then.clone(),
            achieved_at: self.achieved_at.unwrap_or_default(),
        }
    }
}

impl Codec {
    pub fn new(ranking: &Ranking, layout: &Layout) -> Self {
        Self::of(ranking.orders().collect(), layout.encoding, layout.sharding.clone(), layout.ties)
    }

    /// `orders` is the score's, then each `then` column's.
    pub fn of(orders: Vec<Order>, encoding: Encoding, sharding: Sharding, ties: Ties) -> Self {
        Self { orders, encoding, sharding, ties }
    }

    pub(crate) fn until(mut self, end: Millis) -> Self {
        if let Encoding::Packed(packing) = &mut self.encoding {
            packing.until = end;
        }
        self
    }

    /// A member that sorts just ahead of everyone with these values, or just `past` them. `values` is
    /// the score, and then as many of the `then` columns as matter.
    pub(crate) fn boundary(&self, values: &[i64], past: bool) -> Member {
        // No name has this byte, so enough of it follows any member with the same beginning.
        const HIGHEST: u8 = 0xff;
        let is_upper = past != self.shape().reversed;
        match self.encoding {
            Encoding::Exact => {
                let mut bytes: Bytes = self
                    .orders
                    .iter()
                    .zip(values)
                    .flat_map(|(order, value)| (value ^ flip(*order)).to_be_bytes())
                    .collect();
                if past {
                    bytes.resize(self.shape().prefix_len + 1, HIGHEST);
                }
                Member { score: 0.0, bytes }
            }
            Encoding::Plain => {
                Member { score: values[0] as f64, bytes: is_upper.then_some(HIGHEST).into_iter().collect() }
            }
            Encoding::Packed(packing) => Member {
                score: ((i128::from(values[0]) + i128::from(is_upper)) * i128::from(packing.multiplier))
                    as f64,
                bytes: Bytes::new(),
            },
        }
    }

    /// Stands for one distinct set of values, and sorts as they do.
    pub(crate) fn marker(&self, values: &[i64]) -> (Player, Standing) {
        let achieved_at =
            if let Encoding::Packed(packing) = self.encoding { packing.until } else { Millis(0) };
        (
            format!("{values:?}").as_str().into(),
            Standing { score: values[0], then: values[1..].into(), achieved_at },
        )
    }

    pub fn shape(&self) -> Shape {
        match self.encoding {
            Encoding::Exact => {
                let time_is_sorted = self.ties != Ties::Player;
                let prefix_len =
                    VALUE_BYTES * self.orders.len() + if time_is_sorted { TIME_BYTES } else { 0 };
                Shape { prefix_len, reversed: false }
            }
            Encoding::Plain | Encoding::Packed(_) => {
                Shape { prefix_len: 0, reversed: self.orders[0] == Order::Desc }
            }
        }
    }

    /// Whether an entry can be decoded only with its index value.
    pub(crate) fn decodes_from_index(&self) -> bool {
        self.encoding == Encoding::Exact && self.ties == Ties::Player
    }

    pub fn sharding(&self) -> &Sharding {
        &self.sharding
    }

    /// `Less` if this layout lists `a` first.
    pub fn compare(&self, a: &Member, b: &Member) -> Ordering {
        if self.shape().reversed { b.cmp(a) } else { a.cmp(b) }
    }

    pub fn shard(&self, player: &Player, score: i64) -> usize {
        match &self.sharding {
            Sharding::None => 0,
            Sharding::Hash { shards } => crc32fast::hash(player.as_str().as_bytes()) as usize % shards,
            Sharding::Range { bounds } => bounds.partition_point(|&bound| bound <= score),
        }
    }

    /// The number that a `plain` or `packed` layout would store if a double could hold it.
    pub fn unrounded(&self, standing: &Standing) -> Option<i128> {
        match self.encoding {
            Encoding::Exact => None,
            Encoding::Plain => Some(standing.score.into()),
            Encoding::Packed(Packing { multiplier, tick, until, .. }) => {
                let ticks = |time: Millis| i128::from(time.0.div_euclid(tick.0));
                Some(
                    i128::from(standing.score) * i128::from(multiplier) + ticks(until)
                        - ticks(standing.achieved_at),
                )
            }
        }
    }

    pub fn encode(&self, player: &Player, standing: &Standing) -> Item {
        let name = player.as_str().as_bytes();
        if let Some(value) = self.unrounded(standing) {
            return Item {
                member: Member { score: value as f64, bytes: name.into() },
                index: SmallVec::new(),
            };
        }
        let mut index = SmallVec::<[u8; 16]>::new();
        let values =
            [standing.score].into_iter().chain(standing.then.iter().copied()).chain(std::iter::repeat(0));
        for (order, value) in self.orders.iter().zip(values) {
            index.extend_from_slice(&(value ^ flip(*order)).to_be_bytes());
        }
        let time = standing.achieved_at.0.wrapping_add(TIME_OFFSET) ^ self.time_flip();
        index.extend_from_slice(&time.to_be_bytes()[VALUE_BYTES - TIME_BYTES..]);
        let mut bytes = Bytes::from_slice(&index[..self.shape().prefix_len]);
        bytes.extend_from_slice(name);
        Item { member: Member { score: 0.0, bytes }, index }
    }

    /// The name in a member, even one that this codec could not have written.
    pub fn player(&self, member: &Member) -> Player {
        let name = member.bytes.get(self.shape().prefix_len..).unwrap_or(&member.bytes);
        str::from_utf8(name).map_or_else(|_| name.escape_ascii().to_string().as_str().into(), Player::from)
    }

    /// What a member is sorted by, as `redis-cli` would find it: its score, or its prefix in hex.
    pub fn shown(&self, member: &Member) -> String {
        match self.shape().prefix_len {
            0 if member.score.fract() == 0.0 => format!("{:.0}", member.score),
            0 => member.score.to_string(),
            length => member.bytes.iter().take(length).map(|byte| format!("{byte:02x}")).collect(),
        }
    }

    /// None for a member that is too short to be one of this codec's.
    pub fn decode(&self, item: &Item) -> Option<Decoded> {
        let (player, stored) = (self.player(&item.member), item.member.score);
        let (score, then, achieved_at) = match self.encoding {
            Encoding::Plain => (stored as i64, SmallVec::new(), None),
            Encoding::Packed(Packing { multiplier, tick, until, .. }) => {
                let (stored, multiplier) = (stored as i128, i128::from(multiplier));
                let ticks = i128::from(until.0.div_euclid(tick.0)) - stored.rem_euclid(multiplier);
                let time = Millis(saturate(ticks.saturating_mul(tick.0.into())));
                (saturate(stored.div_euclid(multiplier)), SmallVec::new(), Some(time))
            }
            Encoding::Exact => {
                let key: &[u8] = if self.decodes_from_index() { &item.index } else { &item.member.bytes };
                let (values, rest) = key.split_at_checked(VALUE_BYTES * self.orders.len())?;
                let mut values = self
                    .orders
                    .iter()
                    .zip(values.chunks(VALUE_BYTES))
                    .map(|(order, bytes)| number(bytes) ^ flip(*order));
                let time = (number(rest.get(..TIME_BYTES)?) ^ self.time_flip()) - TIME_OFFSET;
                (values.next()?, values.collect(), Some(Millis(time)))
            }
        };
        Some(Decoded { player, score, then, achieved_at })
    }

    fn time_flip(&self) -> i64 {
        if self.ties == Ties::Latest { 2 * TIME_OFFSET - 1 } else { 0 }
    }
}

/// XORed with a value, this makes the better one's big-endian bytes sort first.
fn flip(order: Order) -> i64 {
    match order {
        Order::Asc => i64::MIN,
        Order::Desc => i64::MAX,
    }
}

fn number(big_endian: &[u8]) -> i64 {
    big_endian.iter().fold(0, |number, &byte| number << 8 | i64::from(byte))
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Where a packed formula keeps scores and times apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PackedSpan {
    /// Beyond plus or minus this score, a double can no longer hold every tick.
    pub score_max: i64,
    /// From here to `until`, the time term stays below the multiplier.
    pub earliest: Millis,
}

impl PackedSpan {
    /// For results from `since` on, whose time term is at most that of `since`.
    pub fn of(packing: Packing, since: Millis) -> Self {
        let Packing { multiplier, tick, until, .. } = packing;
        let last_tick = i128::from(until.0.div_euclid(tick.0));
        let time_term = (last_tick - i128::from(since.0.div_euclid(tick.0))).max(0);
        Self {
            score_max: saturate(((1 << 53) - time_term).max(0) / i128::from(multiplier)),
            earliest: Millis(saturate((last_tick - i128::from(multiplier) + 1) * i128::from(tick.0)))
                .max(Millis::MIN),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use scoregate_model::{Column, Operator, Score, Span, TagFilter};

    use super::*;

    fn entries() -> impl Strategy<Value = (Standing, Player)> {
        let value = || prop_oneof![-1..2i64, any::<i64>(), Just(i64::MIN), Just(i64::MAX)];
        let time = prop_oneof![-1..2i64, Just(Millis::MIN.0), Just(Millis::MAX.0)];
        (value(), value(), time, "[aé{]{1,3}").prop_map(|(score, then, at, name)| {
            (
                Standing { score, then: [then].into_iter().collect(), achieved_at: Millis(at) },
                name.as_str().into(),
            )
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn exact_members_sort_as_the_reference_does_and_decode_whole(
            (a, b) in (entries(), entries()),
            orders in prop::array::uniform2(prop::sample::select(vec![Order::Asc, Order::Desc])),
            ties in prop::sample::select(vec![Ties::Earliest, Ties::Latest, Ties::Player]),
        ) {
            let ranking = Ranking {
                score: Score::Stat("a".into()),
                operator: Operator::Best,
                order: orders[0],
                then: vec![Column { score: Score::Stat("b".into()), order: orders[1], operator: None }],
                ties,
                filter: TagFilter::default(),
                min_results: 1, ranks: scoregate_model::Ranks::Unique, schedule: None, segment_by: Vec::new(), overall: true, show_tags: Default::default(),
                selection: Default::default(), group_by: None, buckets: None,
            };
            let codec = Codec::of(orders.into(), Encoding::Exact, Sharding::None, ties);
            let (item_a, item_b) = (codec.encode(&a.1, &a.0), codec.encode(&b.1, &b.0));
            prop_assert_eq!(codec.compare(&item_a.member, &item_b.member), ranking.compare(ties, (&a.0, &a.1), (&b.0, &b.1)));
            let decoded = codec.decode(&item_a).unwrap();
            prop_assert_eq!((decoded.standing(), decoded.player), a);
        }
    }

    #[test]
    fn the_shard_hash_is_crc32() {
        let codec =
            Codec::of(vec![Order::Desc], Encoding::Exact, Sharding::Hash { shards: 100 }, Ties::Earliest);
        assert_eq!(codec.shard(&"123456789".into(), 0), 0xCBF4_3926 % 100);
    }

    #[test]
    fn packed_formulas_are_exact_within_their_span() {
        let since = "2026-01-01T00:00:00Z".parse().unwrap();
        let packing = |multiplier| Packing {
            until_period_end: false,
            multiplier,
            tick: Span(1000),
            until: "2100-01-01T00:00:00Z".parse().unwrap(),
        };
        assert_eq!(PackedSpan::of(packing(100_000_000_000), since).score_max, 90_071);
        assert_eq!(PackedSpan::of(packing(10_000_000_000), since).score_max, 900_719);
        assert_eq!(
            PackedSpan::of(packing(10_000_000), since).earliest.to_string(),
            "2099-09-07T06:13:21.000Z"
        );

        let codec = Codec::of(
            vec![Order::Desc],
            Encoding::Packed(packing(100_000_000_000)),
            Sharding::None,
            Ties::Earliest,
        );
        let distinct_values = |score| {
            let standings = (0..1000).map(|second| Standing {
                score,
                achieved_at: since + Span(second * 1000),
                ..Default::default()
            });
            let stored = standings.map(|standing| codec.encode(&"a".into(), &standing).member);
            stored.collect::<std::collections::BTreeSet<_>>().len()
        };
        assert_eq!(distinct_values(90_071), 1000);
        assert_eq!(distinct_values(1_000_000), 63);
    }
}
