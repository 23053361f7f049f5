//! A game's background jobs. Each has its own loop, so a slow one delays no other.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::{Head, Job};
use scoregate_model::{Seq, Span};

use crate::{Clock, Game, Result, wall_time};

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

const SCHEDULE_POLL: Duration = Duration::from_secs(1);
/// Another gateway takes over a scheduled job from one that has been silent for this long.
const JOB_LEASE: Span = Span(4_000);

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
        every(&game, Some(HEAD_POLL), || game.announce_loss()),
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
        scheduled(&game, Job::Diffs, settings.diff_every),
        scheduled(&game, Job::Audit, settings.audit_every),
    );
}

/// Whichever gateway finds the job due does it, so the schedule also outlasts restarts.
async fn scheduled(game: &Game, job: Job, pause: Option<Duration>) {
    let (Some(pause), holder) = (pause, rand::random::<i64>() | 1) else { return };
    let done_by = || wall_time() - Span(pause.as_millis() as i64);
    let hold = || game.log.hold_job(job, holder, done_by(), (wall_time(), wall_time() + JOB_LEASE));
    let renew = || async {
        loop {
            tokio::time::sleep(JOB_LEASE.duration() / 4).await;
            hold().await.ok();
        }
    };
    every(game, Some(pause.min(SCHEDULE_POLL)), || async {
        let last = game.log.read().await?.last_job(job).await?;
        if last.is_some_and(|(done_at, _)| done_at > done_by()) || !hold().await? {
            return Ok(());
        }
        tokio::select! {
            done = game.do_job(job) => done,
            never = renew() => never,
        }
    })
    .await;
}

async fn every<F: Future<Output = Result<()>>>(game: &Game, pause: Option<Duration>, job: impl Fn() -> F) {
    let Some(pause) = pause else { return };
    let mut was_failing = false;
    loop {
        tokio::time::sleep(pause).await;
        let outcome = Box::pin(job()).await;
        if let (Err(error), false) = (&outcome, was_failing) {
            tracing::warn!(game = game.name(), %error, "a background job failed, and will be tried again");
        }
        was_failing = outcome.is_err();
    }
}

impl Game {
    pub async fn last_erasure(&self) -> Result<scoregate_model::Seq> {
        Ok(self.learn_head().await?.erased_seq)
    }

    async fn poll_head(&self) -> Result<()> {
        let head = self.learn_head().await?;
        if self.shared.settings.clock == Clock::Wall && head.wake_at.is_some_and(|at| at <= wall_time()) {
            self.expire().await?;
        }
        Ok(())
    }

    /// Learns what other gateways have written, or that the ledger has gone back.
    pub(crate) async fn learn_head(&self) -> Result<Head> {
        let known = self.known();
        let mut session = self.log.read().await?;
        let head = session.head().await?;
        self.notice_rewind(known, &head, &mut session).await?;
        if head.catalog_seq > self.catalog().seq {
            self.adopt(Arc::new(session.catalog(head.catalog_seq).await?));
        }
        self.feed.vouch(head.position);
        Ok(head)
    }

    async fn do_job(&self, job: Job) -> Result<()> {
        if job == Job::Audit {
            return self.audit(None, None).await.map(drop);
        }
        let catalog = self.catalog();
        for board in catalog.boards.values() {
            for shadow in board.shadows() {
                self.diff(&board.name, &shadow.name).await?;
            }
        }
        Ok(self.log.finish_job(job, wall_time(), "").await?)
    }
}
