//! A cache whose values are taken out to be worked on, so that work which fails leaves none of them
//! half changed.

use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

/// What the cache itself spends on an entry.
const ENTRY_BYTES: usize = 384;

pub(super) struct Cache<K, V>(moka::sync::Cache<K, Arc<Cell<V>>, foldhash::fast::RandomState>);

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
        Self(builder.build_with_hasher(Default::default()))
    }

    pub(super) fn take(&self, key: &K) -> (Option<V>, Slot<V>) {
        let slot = self.0.get(key);
        (slot.as_ref().and_then(|cell| cell.value.lock().take()), slot)
    }

    pub(super) fn put_back(&self, key: &K, value: V, slot: Slot<V>, bytes: usize) {
        // In steps, so that a value which grows is seldom weighed again.
        let step = ENTRY_BYTES.max(bytes.next_power_of_two() / 4);
        let weight = u32::try_from((ENTRY_BYTES + bytes).next_multiple_of(step)).unwrap_or(u32::MAX);
        match slot.filter(|cell| cell.weight == weight) {
            Some(cell) => *cell.value.lock() = Some(value),
            None => self.0.insert(key.clone(), Arc::new(Cell { value: Mutex::new(Some(value)), weight })),
        }
    }

    pub(super) fn forget(&self, key: &K) {
        self.take(key);
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.0.policy().max_capacity().unwrap_or_default());
    }
}
