//! A task that panics is started again, or its gateway would look well and do nothing.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::time::Duration;

use futures_util::FutureExt;

/// Keeps a bug that strikes at once from filling the log.
pub(crate) const RESTART_AFTER: Duration = Duration::from_secs(1);

/// False if it panicked. The locks here are not poisoned by that.
pub(crate) async fn survives(task: &str, work: Pin<Box<impl Future<Output = ()>>>) -> bool {
    let survived = AssertUnwindSafe(work).catch_unwind().await.is_ok();
    if !survived {
        tracing::error!(task, "a task has failed by a bug, and will be restarted");
    }
    survived
}

pub(crate) async fn keep_running<F: Future<Output = ()>>(task: &str, start: impl Fn() -> F) {
    while !survives(task, Box::pin(start())).await {
        tokio::time::sleep(RESTART_AFTER).await;
    }
}
