//! Answers that readers share. Not moka's async cache, which wakes its callers by the real clock, as no seed could replay.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::base::Result;

const UNUSED_KEPT_FOR: Duration = Duration::from_secs(60);

type Cell<V> = Arc<OnceCell<Result<V>>>;

#[derive(Clone)]
pub(super) struct ReadCache<K, V>(pub(super) moka::sync::Cache<K, Cell<V>>);

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Clone + Send + Sync + 'static> ReadCache<K, V> {
    pub(super) fn new(rows_max: u32, rows: fn(&V) -> u32) -> Self {
        let cache = moka::sync::Cache::builder().max_capacity(rows_max.into()).time_to_idle(UNUSED_KEPT_FOR);
        let weigh = move |_: &K, cell: &Cell<V>| {
            cell.get().into_iter().flatten().map(rows).sum::<u32>().clamp(1, rows_max)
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
        let is_stale = |cell: &Cell<V>| cell.get().is_some_and(|known| !known.as_ref().is_ok_and(&is_fresh));
        let cell = self.0.entry_by_ref(key).or_insert_with_if(Cell::default, is_stale).into_value();
        // It is put in again to be weighed.
        cell.get_or_init(async || read().await.inspect(|value| self.put(key, value))).await.clone()
    }

    pub(super) fn put(&self, key: &K, value: &V) {
        self.0.insert(key.clone(), Arc::new(Ok(value.clone()).into()));
    }
}

#[tokio::test]
async fn callers_share_one_read_and_an_error_is_not_kept() {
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
}
