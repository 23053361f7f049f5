//! Answers that readers share. It uses neither moka's async cache nor its expiry, which go by the real clock.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::OnceCell;

use crate::base::Result;

/// An answer, and whether nobody has asked for it since the last sweep.
type Cell<V> = Arc<(OnceCell<Result<V>>, AtomicBool)>;

#[derive(Clone)]
pub(super) struct ReadCache<K, V>(moka::sync::Cache<K, Cell<V>>);

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Clone + Send + Sync + 'static> ReadCache<K, V> {
    pub(super) fn new(rows_max: u32, rows: fn(&V) -> u32) -> Self {
        let cache = moka::sync::Cache::builder().max_capacity(rows_max.into());
        let weigh = move |_: &K, cell: &Cell<V>| {
            cell.0.get().into_iter().flatten().map(rows).sum::<u32>().clamp(1, rows_max)
        };
        Self(cache.eviction_policy(moka::policy::EvictionPolicy::lru()).weigher(weigh).build())
    }

    /// Callers who come while one of them reads get the same answer, or the same error.
    pub(super) async fn get<F: Future<Output = Result<V>>>(
        &self,
        key: &K,
        is_fresh: impl Fn(&V) -> bool,
        read: impl FnOnce() -> F,
    ) -> Result<V> {
        let is_stale =
            |cell: &Cell<V>| cell.0.get().is_some_and(|known| !known.as_ref().is_ok_and(&is_fresh));
        let cell = self.0.entry_by_ref(key).or_insert_with_if(Cell::default, is_stale).into_value();
        cell.1.store(false, Relaxed);
        // It is put in again to be weighed.
        cell.0.get_or_init(async || read().await.inspect(|value| self.put(key, value))).await.clone()
    }

    pub(super) fn put(&self, key: &K, value: &V) {
        self.0.insert(key.clone(), Arc::new((Ok(value.clone()).into(), false.into())));
    }

    pub(super) fn drop_where(&self, is_dropped: impl Fn(&K) -> bool) {
        self.0.iter().filter(|(key, _)| is_dropped(key)).for_each(|(key, _)| self.0.invalidate(&*key));
    }

    /// Drops what nobody has asked for since the last call.
    pub(super) fn sweep(&self) {
        self.0
            .iter()
            .filter(|(_, cell)| cell.1.swap(true, Relaxed))
            .for_each(|(key, _)| self.0.invalidate(&*key));
        self.0.run_pending_tasks();
    }
}

#[tokio::test]
async fn callers_share_one_read_and_neither_an_error_nor_an_unused_answer_is_kept() {
    let (cache, reads) = (ReadCache::new(10, |_| 1), std::cell::Cell::new(0));
    let read = async || {
        reads.set(reads.get() + 1);
        tokio::task::yield_now().await;
        if reads.get() == 1 { Err(crate::base::EngineError::Overloaded) } else { Ok(reads.get()) }
    };
    let get = async |fresh_from| cache.get(&"key", |&read| read >= fresh_from, read).await.ok();
    assert_eq!(tokio::join!(get(0), get(0)), (None, None));
    assert_eq!(tokio::join!(get(0), get(0)), (Some(2), Some(2)));
    assert_eq!((get(2).await, get(3).await), (Some(2), Some(3)));
    for (sweeps, read) in [(1, 3), (1, 3), (2, 4)] {
        (0..sweeps).for_each(|_| cache.sweep());
        assert_eq!(get(0).await, Some(read));
    }
}
