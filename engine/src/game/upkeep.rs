//! Which of a game's background jobs runs when. Each is a task of its own, so a slow one delays no other.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::{Job, Lease};
use scoregate_model::{Seq, Span};
use tokio::time::Instant;

use super::Game;
use crate::base::{Clock, HeavyWork, Result, Settings, Supervisor};

const HEAD_POLL: Duration = Duration::from_millis(100);
const RATE_EVERY: Duration = Duration::from_millis(250);
const PERIOD_POLL: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
const UNUSED_READS_KEPT: Duration = Duration::from_secs(30);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// A follower that is further behind than this rebuilds.
const CHANGES_KEPT: Span = Span(15 * 60_000);

const ERASURE_POLL: Duration = Duration::from_millis(500);
/// Other gateways' followers get this long to pass an erasure, and this one's builds and diffs longer.
const GRACE_MIN: Duration = Duration::from_secs(1);
const GRACE_MAX: Duration = Duration::from_secs(60);

const SCHEDULE_POLL: Duration = Duration::from_secs(1);
const JOB_LEASE: Span = Span(4_000);

pub(super) fn start(game: &Arc<Game>, settings: Settings, supervisor: &Supervisor, heavy_work: HeavyWork) {
    let (jobs, purged, is_live) =
        (Jobs(game, supervisor), Arc::<Mutex<Seq>>::default(), settings.clock == Clock::Wall);
    jobs.every(ERASURE_POLL, move |game| purge_erased(game, heavy_work.clone(), purged.clone()));
    jobs.every(HEAD_POLL, move |game| async move {
        let is_due =
            game.projections.learn_head().await?.wake_at.is_some_and(|at| at <= game.projections.log.now());
        if is_live && is_due { game.writer.expire().await } else { Ok(()) }
    });
    jobs.every(HEAD_POLL, async |game| game.writer.announce_loss().await);
    jobs.every(SWEEP_EVERY, async |game| {
        game.projections.drop_cleared_tables().await?;
        game.settlements.sweep_copies().await
    });
    jobs.every(SWEEP_EVERY, async |game| {
        let catalog = game.catalog();
        game.projections.sweep(|layout| catalog.has_dropped(layout)).await;
        Ok(())
    });
    jobs.every(UNUSED_READS_KEPT, async |game| {
        game.boards.free_unused();
        Ok(())
    });
    jobs.every(TRIM_EVERY, async |game| {
        let log = &game.projections.log;
        Ok(log.trim_commits(log.now() - CHANGES_KEPT).await?)
    });
    if is_live {
        jobs.every(RATE_EVERY, async |game| game.desk.rate_cases().await);
        jobs.every(PERIOD_POLL, async |game| game.settlements.tend_periods().await);
        jobs.every(PERIOD_POLL, async |game| game.settlements.take_snapshots().await);
    }
    for (job, pause) in [(Job::Diffs, settings.diff_every), (Job::Audit, settings.audit_every)] {
        pause.inspect(|&pause| jobs.every(pause.min(SCHEDULE_POLL), move |game| do_if_due(game, job, pause)));
    }
}

struct Jobs<'a>(&'a Arc<Game>, &'a Supervisor);

impl Jobs<'_> {
    fn every<F: Future<Output = Result<()>> + Send>(
        &self,
        pause: Duration,
        job: impl Fn(Arc<Game>) -> F + Clone + Send + 'static,
    ) {
        let game = self.0.clone();
        self.1.run("upkeep", move || {
            let (game, job, mut was_failing) = (game.clone(), job.clone(), false);
            async move {
                loop {
                    tokio::time::sleep(pause).await;
                    let outcome = Box::pin(job(game.clone())).await;
                    if let (Err(error), false) = (&outcome, was_failing) {
                        tracing::warn!(game = game.name(), %error, "a background job failed, and will be tried again");
                    }
                    was_failing = outcome.is_err();
                }
            }
        });
    }
}

/// Whichever gateway finds the job due does it, so the schedule also outlasts restarts. One that was never done
/// counts from the first time that it is looked at.
async fn do_if_due(game: Arc<Game>, job: Job, pause: Duration) -> Result<()> {
    let log = &game.projections.log;
    let is_due = || async {
        let last = log.read().await?.last_job(job).await?;
        let Some((done_at, _)) = last else { return log.finish_job(job, "").await.map(|()| false) };
        Ok(done_at + Span(pause.as_millis() as i64) <= log.now())
    };
    let mut lease = Lease::new(log, job.name(), JOB_LEASE);
    let work = async {
        match (is_due().await?, job) {
            (false, _) => Ok(()),
            (true, Job::Audit) => game.verifier.audit(None, None).await.map(drop),
            (true, _) => game.verifier.diff_every_shadow().await,
        }
    };
    if is_due().await? && lease.hold().await? { lease.release_after(work).await } else { Ok(()) }
}

/// Followers need an erased name to take it out of their sets. One that has not by the end of the grace
/// finds no way on, and rebuilds. `purged` is how far the recorded changes are known to be gone.
async fn purge_erased(game: Arc<Game>, heavy_work: HeavyWork, purged: Arc<Mutex<Seq>>) -> Result<()> {
    let feed = &game.projections.feed;
    let erased = feed.log.read().await?.head().await?.erased_seq;
    if erased <= *purged.lock() {
        return Ok(());
    }
    game.boards.forget();
    let began = Instant::now();
    tokio::time::sleep(GRACE_MIN).await;
    while !(game.projections.have_passed(erased) && heavy_work.try_lock().is_ok())
        && began.elapsed() <= GRACE_MAX
    {
        tokio::time::sleep(GRACE_MIN).await;
    }
    game.boards.forget();
    feed.forget_recent();
    if feed.log.purge_commits(erased).await? {
        *purged.lock() = erased;
    }
    Ok(())
}
