//! Which of a game's background jobs runs when. Each is a task of its own, so a slow one delays no other. A job
//! says when it is next due, and until then or until the log moves it costs nothing.

use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::{Job, Lease};
use scoregate_model::{Millis, Seq, Span};
use tokio::sync::Mutex;

use super::purging::Purging;
use super::{Engine, Game};
use crate::base::{Clock, Result, Supervisor};
use crate::periods::Age;

const EXPIRE_EVERY: Duration = Duration::from_millis(100);
const TEND_EVERY: Duration = Duration::from_millis(250);
const PURGE_EVERY: Duration = Duration::from_millis(500);
const SEAL_EVERY: Duration = Duration::from_millis(500);
const SCHEDULE_EVERY: Duration = Duration::from_secs(1);
const SWEEP_EVERY: Duration = Duration::from_secs(2);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// A follower that is further behind than this rebuilds.
const CHANGES_KEPT: Span = Span(15 * 60_000);
const JOB_LEASE: Span = Span(4_000);

pub(super) fn start(game: &Arc<Game>, engine: &Engine) {
    let (settings, jobs) = (engine.settings, Jobs(game, engine.supervisor()));
    let purging = Arc::<Mutex<Purging>>::default();
    jobs.run(Duration::ZERO, Idle::Rest, async |game| {
        game.news.notified().await;
        game.projections.learn_head().await?;
        game.writer.announce_loss().await.map(|()| Millis::MIN)
    });
    jobs.run(PURGE_EVERY, Idle::Rest, move |game| {
        let purging = purging.clone();
        async move { purging.lock().await.step(&game).await.map(again_unless) }
    });
    jobs.run(PURGE_EVERY, Idle::InTurn, async |game| {
        Ok(game.projections.log.finish_wipes().await.map(|()| Millis::MAX)?)
    });
    jobs.run(TEND_EVERY, Idle::Rest, async |game| Ok(again_unless(game.projections.forget_followed())));
    jobs.run(PURGE_EVERY, Idle::Rest, async |game| game.writer.drop_off_duty().await);
    // The catalog under which no group's name was left unused.
    let clean_under = Arc::<Mutex<Option<Seq>>>::default();
    jobs.run(SWEEP_EVERY, Idle::InTurn, move |game| {
        let clean_under = clean_under.clone();
        async move {
            game.projections.drop_cleared_tables().await?;
            game.settlements.sweep_copies().await?;
            let (mut clean_under, catalog) = (clean_under.lock().await, game.catalog().seq);
            let was_clean = clean_under.take() == Some(catalog);
            if game.projections.log.sweep_boards().await? || !was_clean {
                game.writer.wipe_unused_groups().await?;
            }
            *clean_under = Some(catalog);
            Ok(Millis::MAX)
        }
    });
    jobs.run(SWEEP_EVERY, Idle::InTurn, async |game| {
        let catalog = game.catalog();
        game.projections.sweep(|layout| catalog.has_dropped(layout)).await;
        Ok(Millis::MAX)
    });
    jobs.run(TRIM_EVERY, Idle::Rest, async |game| {
        let log = &game.projections.log;
        Ok(log
            .trim_commits(log.now() - CHANGES_KEPT)
            .await?
            .map_or(Millis::MAX, |oldest| oldest + CHANGES_KEPT))
    });
    if let Some(open) = settings.open_entries.map(i64::from) {
        let room = engine.shared.for_filters.clone();
        jobs.run(SEAL_EVERY, Idle::Rest, move |game| {
            let room = room.clone();
            async move { Ok(game.projections.log.tend_filter(open, &room).await.map(|()| Millis::MAX)?) }
        });
        jobs.run(SEAL_EVERY, Idle::Rest, move |game| async move {
            Ok(again_unless(game.projections.log.seal(open).await?))
        });
    }
    if settings.clock == Clock::Wall {
        jobs.run(EXPIRE_EVERY, Idle::Rest, async |game| match game.projections.learn_head().await?.wake_at {
            Some(at) if at <= game.projections.log.now() => game.writer.expire().await.map(|()| at),
            later => Ok(later.unwrap_or(Millis::MAX)),
        });
        jobs.run(TEND_EVERY, Idle::Rest, async |game| game.desk.rate_cases().await);
        jobs.run(TEND_EVERY, Idle::Rest, async |game| game.settlements.tend_periods(Age::LastClosed).await);
        jobs.run(TEND_EVERY, Idle::Rest, async |game| game.settlements.tend_periods(Age::Older).await);
        jobs.run(TEND_EVERY, Idle::Rest, async |game| game.settlements.take_snapshots().await);
    }
    for (job, every) in [(Job::Diffs, settings.diff_every), (Job::Audit, settings.audit_every)] {
        every.inspect(|&every| {
            jobs.run(every.min(SCHEDULE_EVERY), Idle::Rest, move |game| do_if_due(game, job, every))
        });
    }
}

fn again_unless(is_done: bool) -> Millis {
    if is_done { Millis::MAX } else { Millis::MIN }
}

/// What a job does while nothing calls for it.
#[derive(Clone, Copy, PartialEq)]
enum Idle {
    Rest,
    /// It looks for what can change with no entry.
    InTurn,
}

struct Jobs<'a>(&'a Arc<Game>, &'a Supervisor);

impl Jobs<'_> {
    /// Each run comes a pause after the log has moved, the last has failed, or the time that it returned.
    fn run<F: Future<Output = Result<Millis>> + Send>(
        &self,
        pause: Duration,
        idle: Idle,
        job: impl Fn(Arc<Game>) -> F + Clone + Send + 'static,
    ) {
        let game = self.0.clone();
        self.1.run("upkeep", move || {
            let (game, job, mut was_failing) = (game.clone(), job.clone(), false);
            async move {
                let (feed, rounds) = (&game.projections.feed, &game.projections.rounds);
                loop {
                    tokio::time::sleep(pause).await;
                    let seen = feed.vouched();
                    let outcome = Box::pin(job(game.clone())).await;
                    if let (Err(error), false) = (&outcome, was_failing) {
                        tracing::warn!(game = game.name(), %error, "a background job failed, and will be tried again");
                    }
                    was_failing = outcome.is_err();
                    tokio::select! { biased;
                        () = feed.rest(seen, outcome.unwrap_or(Millis::MIN)) => {}
                        () = rounds.turn(), if idle == Idle::InTurn => {}
                    }
                }
            }
        });
    }
}

/// Whichever gateway finds the job due does it, so the schedule also outlasts restarts. One that was never done
/// counts from the first time that it is looked at.
async fn do_if_due(game: Arc<Game>, job: Job, every: Duration) -> Result<Millis> {
    let log = &game.projections.log;
    let due = || async {
        let last = log.read().await?.last_job(job).await?;
        if last.is_none() {
            log.finish_job(job, "").await?;
        }
        Result::<_>::Ok(last.map_or(log.now(), |(done_at, _)| done_at) + Span(every.as_millis() as i64))
    };
    let (mut lease, at) = (Lease::new(log, job.name(), JOB_LEASE), due().await?);
    let work = async {
        match (due().await? <= log.now(), job) {
            (false, _) => Ok(()),
            (true, Job::Audit) => game.verifier.audit(None, None).await.map(drop),
            (true, _) => game.verifier.diff_every_shadow().await,
        }
    };
    if at <= log.now() && lease.hold().await? {
        lease.release_after(work).await?;
    }
    Ok(at)
}
