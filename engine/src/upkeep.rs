//! A game's background jobs. Each has its own loop, so a slow one delays no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::Head;
use scoregate_model::{LayoutId, Seq, Span};
use scoregate_shadow::Report;

use crate::{Audit, Clock, Game, Result, wall_time};

const HEAD_POLL: Duration = Duration::from_millis(100);
const ERASURE_POLL: Duration = Duration::from_millis(500);
const RATE_EVERY: Duration = Duration::from_millis(250);
const PERIOD_POLL: Duration = Duration::from_millis(250);
/// A copy whose maker has been silent for this long is deleted.
const COPY_SILENCE_MAX: Span = Span(60_000);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// A follower that is further behind than this rebuilds.
const CHANGES_KEPT: Span = Span(15 * 60_000);

/// What this gateway's last diffs and audit found, for metrics.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) diffs: Mutex<BTreeMap<LayoutId, Arc<Report>>>,
    pub(crate) audit: Mutex<Option<Arc<Audit>>>,
}

pub(crate) async fn run(game: Arc<Game>) {
    let settings = game.shared.settings;
    let purged = Mutex::new(Seq(0));
    tokio::join!(
        every(&game, Some(ERASURE_POLL), || async {
            let before = *purged.lock();
            game.purge_erased(before).await.map(|now| *purged.lock() = now)
        }),
        every(&game, (settings.clock == Clock::Wall).then_some(RATE_EVERY), || game.rate_cases()),
        every(&game, Some(HEAD_POLL), || game.poll_head()),
        every(&game, (settings.clock == Clock::Wall).then_some(PERIOD_POLL), || game.tend_periods()),
        every(&game, (settings.clock == Clock::Wall).then_some(PERIOD_POLL), || game.take_snapshots()),
        every(&game, Some(SWEEP_EVERY), || async {
            game.old_tables.free_expired().await;
            game.drop_cleared_tables().await?;
            Ok(game.log.sweep_copies(wall_time() - COPY_SILENCE_MAX).await?)
        }),
        every(&game, Some(TRIM_EVERY), || async {
            Ok(game.log.trim_commits(wall_time() - CHANGES_KEPT).await?)
        }),
        every(&game, Some(SWEEP_EVERY), || async {
            let catalog = game.catalog();
            game.sweep(|layout| catalog.has_dropped(layout)).await;
            Ok(())
        }),
        every(&game, settings.diff_every, || game.diff_every_shadow()),
        every(&game, settings.audit_every, || async { game.audit(None, None).await.map(drop) }),
    );
}

async fn every<F: Future<Output = Result<()>>>(game: &Game, pause: Option<Duration>, job: impl Fn() -> F) {
    let Some(pause) = pause else { return };
    let mut was_failing = false;
    loop {
        tokio::time::sleep(pause).await;
        let outcome = job().await;
        if let (Err(error), false) = (&outcome, was_failing) {
            tracing::warn!(game = game.name(), %error, "a background job failed, and will be tried again");
        }
        was_failing = outcome.is_err();
    }
}

impl Game {
    async fn poll_head(&self) -> Result<()> {
        let head = self.learn_head().await?;
        if self.shared.settings.clock == Clock::Wall && head.wake_at.is_some_and(|at| at <= wall_time()) {
            self.expire().await?;
        }
        Ok(())
    }

    /// Learns what other gateways have written, or that the ledger has been restored from a backup.
    pub(crate) async fn learn_head(&self) -> Result<Head> {
        let known = self.feed.head();
        let mut session = self.log.read().await?;
        let head = session.head().await?;
        if head.position != known && head.position.seq <= known.seq {
            tracing::warn!(game = self.name(), from = %known.seq, to = %head.position.seq, "the ledger has gone back");
            let catalog = session.catalog(head.catalog_seq).await?;
            self.feed.rewind(head.position);
            self.start_over(Arc::new(catalog));
        } else if head.catalog_seq > self.catalog().seq {
            self.adopt(Arc::new(session.catalog(head.catalog_seq).await?));
        }
        self.feed.observe(head.position);
        Ok(head)
    }

    async fn diff_every_shadow(&self) -> Result<()> {
        let catalog = self.catalog();
        for board in catalog.boards.values() {
            for shadow in board.shadows() {
                self.diff(&board.name, &shadow.name).await?;
            }
        }
        Ok(())
    }
}
