//! A Bloom filter of a log's ids and matches, which spares the writer a search of the sealed part for each new one.

use std::sync::Arc;

use fastbloom::AtomicBloomFilter;
use scoregate_model::{IdHash, Millis, Seq};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::index::{By, Key, Span, id_hash};
use crate::sql::Param::Int;
use crate::{GameLog, Head, Result, Session};

/// With these, a new id is taken for an old one about once in 200 times. A filter is made twice that large.
const BITS_AN_ENTRY: i64 = 12;
const HASHES: u32 = 5;
/// With fewer, it would rule out too little to be worth loading.
const BITS_AN_ENTRY_MIN: i64 = 2;
const BITS_A_KIB: i64 = 8 * 1024;
const HASHES_A_PAGE: i64 = 16_384;

/// The memory that all games' filters share, in KiB.
#[derive(Clone)]
pub struct FilterRoom(Arc<Semaphore>);

impl FilterRoom {
    pub fn new(bytes: u64) -> Self {
        Self(Arc::new(Semaphore::new((bytes >> 10) as usize)))
    }

    /// How many bits a log of this length would get if `own` were given back. A quarter is left for other games.
    fn offer(&self, entries: i64, own: i64) -> i64 {
        (2 * BITS_AN_ENTRY * entries).min((self.0.available_permits() as i64 * BITS_A_KIB + own) * 3 / 4)
    }

    fn filter(&self, entries: i64) -> Option<Filter> {
        let bits = Some(self.offer(entries, 0)).filter(|&bits| bits > BITS_AN_ENTRY_MIN * entries)?;
        let kib = bits / BITS_A_KIB + 1;
        let room = self.0.clone().try_acquire_many_owned(u32::try_from(kib).ok()?).ok()?;
        let bloom = AtomicBloomFilter::with_num_bits((kib * BITS_A_KIB) as usize).seed(&0).hashes(HASHES);
        Some(Filter { bloom: Arc::new((bloom, room)), through: Seq(0), time: Millis(0) })
    }
}

#[derive(Clone)]
pub(crate) struct Filter {
    bloom: Arc<(AtomicBloomFilter, OwnedSemaphorePermit)>,
    /// It knows the log up to this entry. The entry's time tells that from a log which has gone back since.
    pub(crate) through: Seq,
    pub(crate) time: Millis,
}

impl Filter {
    pub(crate) fn may_have(&self, hash: i64) -> bool {
        self.bloom.0.contains_hash(hash as u64)
    }

    pub(crate) fn may_have_id(&self, id: IdHash) -> bool {
        self.may_have(Key::of_id(id, Seq(0)).owner())
    }

    fn add(&self, hash: i64) {
        self.bloom.0.insert_hash(hash as u64);
    }

    pub(crate) async fn is_of_this_log(&self, session: &mut Session) -> Result<bool> {
        let last = session.entries(Seq(self.through.0 - 1), 1).await?.pop();
        Ok(self.through == Seq(0) || last.is_some_and(|entry| entry.time == self.time))
    }
}

impl GameLog {
    /// The filter, if it knows all that may be sealed at this head.
    pub(crate) fn filter_at(&self, head: &Head) -> Option<Filter> {
        self.filter.lock().clone().filter(|filter| filter.through >= head.seal_below)
    }

    /// Keeps the filter ahead of the sealing, which leaves the newest `open` entries alone.
    pub async fn tend_filter(&self, open: i64, room: &FilterRoom) -> Result<()> {
        let (head, known) = (self.read().await?.head().await?, self.filter.lock().clone());
        let entries = head.position.seq.0;
        let bits = known.as_ref().map_or(0, |filter| filter.bloom.0.num_bits() as i64);
        let through = known.as_ref().map_or(Seq(0), |filter| filter.through);
        let is_due = entries - through.0 > open / 2 || through < head.seal_below;
        let is_outgrown = bits < BITS_AN_ENTRY * entries && room.offer(entries, bits) > bits + bits / 2;
        if known.is_some() && is_outgrown && room.offer(entries, 0) < room.offer(entries, bits) {
            // The next one needs its room.
            *self.filter.lock() = None;
            return Ok(());
        }
        let larger = (is_due && is_outgrown).then(|| room.filter(entries)).flatten();
        let Some(filter) = larger.or(known) else { return Ok(()) };
        if is_due {
            self.add_hashes(&filter, head.position.seq).await?;
        }
        let is_true = filter.is_of_this_log(&mut self.read().await?).await?;
        let filter =
            if is_due { Filter { through: head.position.seq, time: head.time, ..filter } } else { filter };
        *self.filter.lock() = is_true.then_some(filter);
        Ok(())
    }

    async fn add_hashes(&self, filter: &Filter, through: Seq) -> Result<()> {
        let start = self.read().await?.sealed_below("").await?.max(filter.through.next());
        for from in (start.0..=through.0).step_by(HASHES_A_PAGE as usize) {
            let sql = "SELECT id_hash, match_hash FROM log WHERE game = $1 AND seq >= $2 AND seq < $3";
            let rows: Vec<(Option<Vec<u8>>, Option<i64>)> =
                self.read().await?.query(sql, &[Int(from), Int(from + HASHES_A_PAGE)]).await?;
            for (id, game_match) in rows {
                let id = id.map(id_hash).transpose()?.map(|id| Key::of_id(id, Seq(0)).owner());
                id.into_iter().chain(game_match).for_each(|hash| filter.add(hash));
            }
        }
        for by in [By::Id, By::Match] {
            let mut rest = [Span::of_owners(by, i64::MIN..=i64::MAX).within(filter.through.next()..=through)];
            loop {
                let keys = self.read().await?.keys_in(&rest, 16 * HASHES_A_PAGE as usize).await?.concat();
                keys.iter().for_each(|key| filter.add(key.owner()));
                let Some(last) = keys.last() else { break };
                rest[0].from = last.next();
            }
        }
        Ok(())
    }
}
