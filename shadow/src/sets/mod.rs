//! Sorted sets that another program keeps, read as standings.

mod diff;
mod reading;

use scoregate_model::{Encoding, Millis, Order as Direction, Packing, Sharding, Ties};
use scoregate_ranker::{Codec, Decoded, ForeignSets, Item, Member, RankerError};

pub use self::diff::compare_sets;
pub use self::reading::{Found, Reading};

/// One side: where its sets are, and how their members are to be read.
pub struct Sets {
    sets: ForeignSets,
    encoding: Encoding,
    codec: Codec,
}

/// A player's members on one side, each with the place of its key. More than one is a fault.
type Held = Vec<(usize, Member)>;

impl Sets {
    pub async fn open(
        url: &str,
        keys: &[String],
        encoding: Encoding,
        direction: Direction,
    ) -> Result<Self, RankerError> {
        let codec = Codec::of(vec![direction], encoding, Sharding::None, Ties::Earliest);
        Ok(Self { sets: ForeignSets::open(url, keys).await?, encoding, codec })
    }

    /// Gives at least the members with these names.
    async fn fetch(&self, names: &[&[u8]], each: impl FnMut(usize, Member)) -> Result<(), RankerError> {
        // An exact member begins with its score, so it cannot be asked for by name.
        if self.encoding == Encoding::Exact {
            self.sets.scan(each).await
        } else {
            self.sets.fetch(names, each).await
        }
    }

    fn hold(&self, held: &mut Held, key: usize, member: Member) {
        // A scan may give a member twice.
        held.retain(|(other_key, other)| (*other_key, &other.bytes) != (key, &member.bytes));
        held.reserve_exact(1);
        held.push((key, member));
    }

    fn keys_of(&self, held: &Held) -> Vec<String> {
        held.iter().map(|(key, _)| self.sets.keys()[*key].clone()).collect()
    }

    fn name<'a>(&self, member: &'a Member) -> &'a [u8] {
        member.bytes.get(self.codec.shape().prefix_len..).unwrap_or(&member.bytes)
    }

    fn decode(&self, member: &Member) -> Option<Decoded> {
        self.codec.decode(&Item { member: member.clone(), index: Default::default() })
    }

    /// How far its decoding can be trusted for the score: a small multiplier lets time spill into it.
    fn clarity(&self) -> (u8, i64) {
        match self.encoding {
            Encoding::Exact => (2, 0),
            Encoding::Plain => (1, 0),
            Encoding::Packed(packing) => (0, packing.multiplier),
        }
    }

    /// The instant that a member stands for if this is its score, and how far off rounding may have put it.
    fn implied_time(&self, member: &Member, score: i64) -> Option<(Millis, f64)> {
        let Encoding::Packed(Packing { multiplier, tick, until, .. }) = self.encoding else {
            return Some((self.decode(member)?.achieved_at?, 0.0));
        };
        let time_term = (member.score as i128).saturating_sub(i128::from(score) * i128::from(multiplier));
        let millis =
            i128::from(until.0.div_euclid(tick.0)).saturating_sub(time_term).saturating_mul(tick.0.into());
        let rounding = (member.score.abs().next_up() - member.score.abs()) / 2.0;
        Some((
            Millis(millis.clamp(Millis::MIN.0.into(), Millis::MAX.0.into()) as i64),
            (rounding + 1.0) * tick.0 as f64,
        ))
    }
}
