//! Runs every background task. One that panics is started again, or its gateway would look well and do nothing.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Keeps a bug that strikes at once from filling the log.
const RESTART_AFTER: Duration = Duration::from_secs(1);

/// Diffs, audits and backtests take memory beyond the caches', so a game runs one at a time, and a gateway few.
#[derive(Clone)]
pub(crate) struct HeavyWork {
    game: std::sync::Arc<tokio::sync::Mutex<()>>,
    gateway: std::sync::Arc<tokio::sync::Semaphore>,
}

impl HeavyWork {
    pub(crate) fn new() -> Self {
        const AT_ONCE: usize = 2;
        Self { game: Default::default(), gateway: tokio::sync::Semaphore::new(AT_ONCE).into() }
    }

    pub(crate) fn for_another_game(&self) -> Self {
        Self { game: Default::default(), ..self.clone() }
    }

    pub(crate) async fn lock(&self) -> impl Send {
        (self.game.lock().await, self.gateway.acquire().await)
    }
}

#[derive(Clone, Default)]
pub struct Supervisor {
    pub(crate) stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Supervisor {
    /// One whose tasks can also be stopped by themselves.
    pub(crate) fn child(&self) -> Self {
        Self { stopping: self.stopping.child_token(), tasks: self.tasks.clone() }
    }

    /// Stopping drops the task wherever it is.
    pub fn run<F: Future<Output = ()> + Send + 'static>(
        &self,
        task: &'static str,
        start: impl Fn() -> F + Send + 'static,
    ) {
        let stopping = self.stopping.clone();
        self.run_to_its_end(task, move || stopping.clone().run_until_cancelled_owned(Box::pin(start())));
    }

    /// For a task that watches `stopping` itself. No lock in this crate is poisoned by a panic.
    pub(crate) fn run_to_its_end<F: Future + Send + 'static>(
        &self,
        task: &'static str,
        start: impl Fn() -> F + Send + 'static,
    ) {
        self.tasks.spawn(async move {
            while AssertUnwindSafe(Box::pin(start())).catch_unwind().await.is_err() {
                tracing::error!(task, "a task has failed by a bug, and will be restarted");
                tokio::time::sleep(RESTART_AFTER).await;
            }
        });
    }

    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
