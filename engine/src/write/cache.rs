//! Caches whose values are taken out to be worked on, so that work which fails leaves none of them half changed.
//! Every game's are in the same store, where the least used go first.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// What the cache itself spends on an entry.
const ENTRY_BYTES: usize = 384;

pub(super) struct Cache<K, V> {
    store: moka::sync::Cache<(u64, K), Arc<Cell<V>>, foldhash::fast::RandomState>,
    /// Sets this cache's keys apart in the store.
    owner: u64,
    last_owner: Arc<AtomicU64>,
}

pub(super) struct Cell<V> {
    value: Mutex<Option<V>>,
    weight: u32,
}

/// Where a value was taken from. Putting it back there spares the cache a write.
pub(super) type Slot<V> = Option<Arc<Cell<V>>>;

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + 'static> Cache<K, V> {
    pub(super) fn new(bytes_max: u64) -> Self {
        let builder = moka::sync::Cache::builder()
            .max_capacity(bytes_max)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .weigher(|_, cell: &Arc<Cell<V>>| cell.weight);
        Self { store: builder.build_with_hasher(Default::default()), owner: 0, last_owner: Arc::default() }
    }

    /// An empty one, within the same bound.
    pub(super) fn sibling(&self) -> Self {
        let owner = self.last_owner.fetch_add(1, Ordering::Relaxed) + 1;
        Self { store: self.store.clone(), owner, last_owner: self.last_owner.clone() }
    }

    pub(super) fn take(&self, key: &K) -> (Option<V>, Slot<V>) {
        let slot = self.store.get(&(self.owner, key.clone()));
        (slot.as_ref().and_then(|cell| cell.value.lock().take()), slot)
    }

    pub(super) fn put_back(&self, key: &K, value: V, slot: Slot<V>, bytes: usize) {
        // In steps, so that a value which grows is seldom weighed again.
        let step = ENTRY_BYTES.max(bytes.next_power_of_two() / 8);
        let weight = u32::try_from((ENTRY_BYTES + bytes).next_multiple_of(step)).unwrap_or(u32::MAX);
        match slot.filter(|cell| cell.weight == weight) {
            Some(cell) => *cell.value.lock() = Some(value),
            None => {
                let cell = Arc::new(Cell { value: Mutex::new(Some(value)), weight });
                self.store.insert((self.owner, key.clone()), cell);
            }
        }
    }

    pub(super) fn forget(&self, key: &K) {
        self.take(key);
    }

    /// What it held can no longer be reached, and is pushed out in time.
    pub(super) fn clear(&mut self) {
        *self = self.sibling();
    }
}

#[test]
fn siblings_see_nothing_of_each_other_and_share_one_bound() {
    let (mut first, entries) = (Cache::new(100 * ENTRY_BYTES as u64), 1_000);
    let second = first.sibling();
    first.put_back(&0, "first", None, 0);
    assert_eq!(second.take(&0).0, None);
    first.clear();
    assert_eq!(first.take(&0).0, None);
    for key in 0..entries {
        [&first, &second].into_iter().for_each(|cache| cache.put_back(&key, "any", None, 0));
    }
    first.store.run_pending_tasks();
    let kept = |cache: &Cache<_, _>| (0..entries).filter(|key| cache.take(key).0.is_some()).count();
    assert_eq!((kept(&first), kept(&second)), (50, 50));
}
