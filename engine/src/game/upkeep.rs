//! Which of a game's background jobs runs when. Each has its own loop, so a slow one delays no other.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use scoregate_ledger::{Job, Lease};
use scoregate_model::{Seq, Span};
use tokio::time::Instant;

use super::Game;
use crate::base::{Clock, HeavyWork, Result, Settings};

const HEAD_POLL: Duration = Duration::from_millis(100);
const RATE_EVERY: Duration = Duration::from_millis(250);
const PERIOD_POLL: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// A follower that is further behind than this rebuilds.
const CHANGES_KEPT: Span = Span(15 * 60_000);

const ERASURE_POLL: Duration = Duration::from_millis(500);
/// Other gateways' followers get this long to pass an erasure, and this one's builds and diffs longer.
const GRACE_MIN: Duration = Duration::from_secs(1);
const GRACE_MAX: Duration = Duration::from_secs(60);

const SCHEDULE_POLL: Duration = Duration::from_secs(1);
const JOB_LEASE: Span = Span(4_000);

pub(super) async fn run(game: Arc<Game>, settings: Settings, heavy_work: HeavyWork) {
    let (game, purged, is_live) = (&*game, Mutex::new(Seq(0)), settings.clock == Clock::Wall);
    let Game { projections, writer, settlements, .. } = game;
    let log = &projections.log;
    tokio::join!(
        every(game, Some(ERASURE_POLL), || purge_erased(game, &heavy_work, &purged)),
        every(game, is_live.then_some(RATE_EVERY), || game.desk.rate_cases()),
        every(game, Some(HEAD_POLL), || async {
            let is_due = projections.learn_head().await?.wake_at.is_some_and(|at| at <= log.now());
            if is_live && is_due { writer.expire().await } else { Ok(()) }
        }),
        every(game, Some(HEAD_POLL), || writer.announce_loss()),
        every(game, is_live.then_some(PERIOD_POLL), || settlements.tend_periods()),
        every(game, is_live.then_some(PERIOD_POLL), || settlements.take_snapshots()),
        every(game, Some(SWEEP_EVERY), || async {
            game.boards.free_expired();
            projections.drop_cleared_tables().await?;
            settlements.sweep_copies().await
        }),
        every(game, Some(TRIM_EVERY), || async { Ok(log.trim_commits(log.now() - CHANGES_KEPT).await?) }),
        every(game, Some(SWEEP_EVERY), || async {
            let catalog = game.catalog();
            projections.sweep(|layout| catalog.has_dropped(layout)).await;
            Ok(())
        }),
        scheduled(game, Job::Diffs, settings.diff_every, || game.verifier.diff_every_shadow()),
        scheduled(game, Job::Audit, settings.audit_every, || game.verifier.audit(None, None)),
    );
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

/// Whichever gateway finds the job due does it, so the schedule also outlasts restarts. One that was never done
/// counts from the first time that it is looked at.
async fn scheduled<T, F: Future<Output = Result<T>>>(
    game: &Game,
    job: Job,
    pause: Option<Duration>,
    work: impl Fn() -> F,
) {
    let (Some(pause), log) = (pause, &game.projections.log) else { return };
    let is_due = || async {
        let last = log.read().await?.last_job(job).await?;
        let Some((done_at, _)) = last else { return log.finish_job(job, "").await.map(|()| false) };
        Ok(done_at + Span(pause.as_millis() as i64) <= log.now())
    };
    every(game, Some(pause.min(SCHEDULE_POLL)), || async {
        let mut lease = Lease::new(log, job.name(), JOB_LEASE);
        if !is_due().await? || !lease.hold().await? {
            return Ok(());
        }
        lease.release_after(async { if is_due().await? { work().await.map(drop) } else { Ok(()) } }).await
    })
    .await;
}

/// Followers need an erased name to take it out of their sets. One that has not by the end of the grace
/// finds no way on, and rebuilds. `purged` is how far the recorded changes are known to be gone.
async fn purge_erased(game: &Game, heavy_work: &HeavyWork, purged: &Mutex<Seq>) -> Result<()> {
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
