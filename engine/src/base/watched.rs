//! A value that tasks wait on. Tokio's `watch` wakes them in a random order, which no seed could replay.

use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct Watched<T>(RwLock<T>, Notify);

impl<T> Watched<T> {
    pub(crate) fn get(&self) -> RwLockReadGuard<'_, T> {
        self.0.read()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.0.write());
        self.1.notify_waiters();
    }

    /// Ends at the first update after this call, whenever it is awaited.
    pub(crate) fn changed(&self) -> Notified<'_> {
        self.1.notified()
    }

    /// False if it has not come to hold in time.
    pub(crate) async fn wait(&self, patience: Duration, holds: impl Fn(&T) -> bool) -> bool {
        let deadline = Instant::now() + patience;
        loop {
            let (changed, is_so) = (self.changed(), holds(&self.get()));
            if is_so || tokio::time::timeout_at(deadline, changed).await.is_err() {
                return is_so;
            }
        }
    }
}
