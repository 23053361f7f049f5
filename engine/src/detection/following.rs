//! The rounds in which the detectors read new entries, judge the players whom those touch, and bring charges.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use scoregate_detect::{Accusations, Detection, Horizon, Suspect};
use scoregate_ledger::{Job, Lease};
use scoregate_model::{Catalog, Millis, Position, Seq, Span};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::progress::{Progress, detectors};
use super::{Scanner, charge};
use crate::base::{Actor, Result, compute_aside_if};

const ENTRIES_A_PAGE: i64 = 5_000;
const PAGES_AT_ONCE: usize = 3;
const LEASE: Span = Span(3_000);
/// Unless somebody waits, a round is followed by a pause this many times as long, which leaves the cores to the writer.
const PAUSE_A_ROUND: u32 = 3;
const PAUSE_MIN: Duration = Duration::from_secs(1);
/// Whoever waits on another gateway cannot cut it short.
const PAUSE_MAX: Duration = Duration::from_secs(8);

/// What this gateway has read of the log.
struct Memory {
    detection: Detection,
    /// The era of the ledger, and the digest of the detectors.
    valid_for: (u64, String),
    last_time: Millis,
}

/// Judges all that has been read.
pub(crate) async fn judge(
    detection: &mut Detection,
    catalog: &Catalog,
    mut accusations: Accusations,
    bytes_max: usize,
) -> Vec<Vec<Suspect>> {
    while compute_aside_if(true, || detection.judge(catalog, &mut accusations)) {
        tokio::task::yield_now().await;
    }
    compute_aside_if(true, || detection.make_room(bytes_max));
    accusations.into_groups()
}

impl Scanner {
    pub(super) async fn follow(self: Arc<Self>, is_live: bool) {
        let (mut lease, mut memory, mut was_failing) =
            (Lease::new(&self.log, Job::Detection.name(), LEASE), None, false);
        let mut judged = (0, Seq(0));
        loop {
            self.pause(if is_live { PAUSE_MIN } else { Duration::MAX }).await;
            let (seen, view) = (self.projections.feed.vouched(), self.projections.view());
            if detectors(&view.catalog).is_empty() {
                memory = None;
                self.rest(seen, &mut memory).await;
            } else if judged == (view.era, self.projections.head()) {
                self.rest(seen, &mut memory).await;
            } else {
                let outcome = self.take_turn(&mut lease, &mut memory).await;
                if let (Err(error), false) = (&outcome, was_failing) {
                    tracing::warn!(game = self.projections.name, %error, "the detectors failed, and will try again");
                }
                was_failing = outcome.is_err();
                judged = (view.era, outcome.unwrap_or_default());
            }
        }
    }

    /// Until the log moves. Meanwhile it gives back the memory that other games have come to need.
    async fn rest(&self, seen: Position, memory: &mut Option<Memory>) {
        let game = &self.projections.name;
        loop {
            self.allowances.note(game, memory.as_ref().map_or(0, |own| own.detection.bytes()));
            tokio::select! { biased;
                () = self.projections.feed.rest(seen, Millis::MAX) => return,
                () = self.allowances.exceeded(game) => {}
            }
            if let Some(Memory { detection, .. }) = memory {
                compute_aside_if(true, || detection.make_room(self.allowances.of(game)));
            }
        }
    }

    async fn pause(&self, longest: Duration) {
        tokio::time::timeout(longest, self.hurry.notified()).await.ok();
    }

    /// Returns how far the log is known to be judged, by any gateway.
    async fn take_turn(&self, lease: &mut Lease, memory: &mut Option<Memory>) -> Result<Seq> {
        let head = self.projections.learn_head().await?.position.seq;
        let view = self.projections.view();
        let rules = detectors(&view.catalog);
        let mut progress = Progress::read(&self.log, &rules).await?;
        if progress.judged >= head || !lease.hold().await? {
            return Ok(progress.judged);
        }
        let (valid_for, (forgotten, last_elder)) = ((view.era, progress.detectors.clone()), progress.horizon);
        memory.take_if(|own| own.valid_for != valid_for || own.detection.last_read() < forgotten);
        let memory = memory.get_or_insert_with(|| Memory {
            detection: Detection::new(&rules, Horizon { forgotten, last_elder }),
            valid_for,
            last_time: Millis::MIN,
        });
        let round = async {
            let began = Instant::now();
            let game = &self.projections.name;
            self.read(memory, head).await?;
            let Memory { detection, last_time, .. } = memory;
            let groups =
                judge(detection, &view.catalog, Accusations::default(), self.allowances.of(game)).await;
            self.allowances.note(game, detection.bytes());
            let seq = detection.last_read();
            charge(&self.log, &self.writer, groups, Some(seq), Actor::default())
                .await
                .inspect_err(|_| detection.doubt_everybody())?;
            if seq > progress.judged {
                let Horizon { forgotten, last_elder } = detection.horizon();
                (progress.judged, progress.judged_time) = (seq, *last_time);
                (progress.horizon, progress.silences) = ((forgotten, last_elder), detection.silences());
                progress.write(&self.log).await?;
            }
            self.pause((PAUSE_A_ROUND * began.elapsed()).min(PAUSE_MAX)).await;
            Ok(progress.judged)
        };
        lease.keep_during(round).await
    }

    /// Through `head`, or as far as there is room for. The next pages are fetched while one is taken in.
    async fn read(&self, Memory { detection, last_time, .. }: &mut Memory, head: Seq) -> Result<()> {
        let pages = (detection.last_read().0..head.0).step_by(ENTRIES_A_PAGE as usize).map(|after| {
            let (log, limit) = (self.log.clone(), ENTRIES_A_PAGE.min(head.0 - after));
            AbortOnDropHandle::new(tokio::spawn(
                async move { log.read().await?.entries(Seq(after), limit).await },
            ))
        });
        let mut pages = futures_util::stream::iter(pages).buffered(PAGES_AT_ONCE);
        let game = &self.projections.name;
        while !detection.is_full(self.allowances.of(game))
            && let Some(page) = pages.next().await
        {
            let entries = page.expect("reading a page does not panic")?;
            // Only a ledger that has gone back leaves a hole.
            let Some(last) = entries.last().filter(|_| entries[0].seq == detection.last_read().next()) else {
                break;
            };
            *last_time = last.time;
            compute_aside_if(true, || entries.into_iter().for_each(|entry| detection.read(&entry)));
            self.allowances.note(game, detection.bytes());
        }
        Ok(())
    }
}
