//! Fills a new generation of a layout from the ledger, while writes go on.

use std::time::Duration;

use scoregate_ledger::{Changes, Listing, Tail};
use scoregate_model::{Position, Seq, TableKey};
use scoregate_ranker::{Generation, RankerError};
use tokio::time::Instant;

use super::follower::{Follower, Setback};
use crate::base::{EngineError, Result};

const TAKEOVER_MAX: Duration = Duration::from_secs(30);
const CHANGES_A_WRITE: usize = 4_000;
const RENEW_EVERY: Duration = Duration::from_millis(500);

impl Follower {
    /// Builds a generation beside the one that serves, and waits until it has taken over.
    pub(crate) async fn rebuild(&self) -> Result<(), EngineError> {
        let unavailable = |reason| EngineError::BoardUnavailable { board: self.board.name.clone(), reason };
        let built = self.build().await.map_err(|setback| unavailable(setback.to_string()))?;
        let built =
            built.ok_or_else(|| EngineError::Refused("another build of this layout is under way".into()))?;
        self.doubt();
        let in_time = self.status.wait(TAKEOVER_MAX, |status| status.serves(&built)).await;
        if in_time { Ok(()) } else { Err(unavailable(self.status.get().obstacle())) }
    }

    /// Builds and publishes a generation. None if another build of this layout is under way.
    pub(crate) async fn build(&self) -> Result<Option<Generation>, Setback> {
        let (registry, nonce) = (self.registry()?, self.feed.log.random() as u32);
        let Some(generation) = registry.begin_build(&self.board, &self.layout, nonce).await? else {
            return Ok(None);
        };
        let began = Instant::now();
        let renewing = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                if let Err(error) = registry.renew(&generation).await {
                    return error;
                }
            }
        };
        let filled = tokio::select! { biased;
            filled = self.fill(&generation) => filled,
            error = renewing => Err(error.into()),
        };
        self.status.update(|status| status.progress = None);
        match filled {
            Ok(players) => {
                registry.publish(&generation).await?;
                let (board, layout) = (&self.board.name, &self.layout.name);
                tracing::info!(board, layout, players, took = ?began.elapsed(), "built from the ledger");
                Ok(Some(generation))
            }
            Err(setback) => {
                // If this fails too, the lease runs out by itself.
                registry.abandon(&generation).await.ok();
                Err(setback)
            }
        }
    }

    /// The pages are of no one position. Replaying from before the first to past the last makes them so. That is
    /// done along the way, so a build of any length needs only the last changes, and soon drops an erased name.
    async fn fill(&self, generation: &Generation) -> Result<usize, Setback> {
        let log = &self.feed.log;
        let start = log.read().await?.head().await?;
        let page_mark = || Position { token: log.random(), ..start.position };
        let (mut at, mut rows, mut tail) = (page_mark(), 0, Tail::start(log, self.board.id, start.position));
        generation.create(at).await?;
        let periods = log.read().await?.periods_in_sets(&self.board).await?;
        for (done, &period) in periods.iter().enumerate() {
            let segments = log.read().await?.segment_count(self.board.id, &TableKey::new(period, [])).await?;
            let (mut listing, mut segments_begun) = (Listing::of_period(self.board.id, period), 0);
            let mut fetched = listing.next_page(&mut log.read().await?).await?;
            while let Some(page) = fetched {
                // These precede the reading of the next page, which could otherwise put an older value over them.
                let (next, changes) =
                    (page_mark(), tail.take_through(Seq(0)).await?.ok_or(RankerError::Lost)?);
                let standings: Vec<_> =
                    page.iter().map(|row| (&row.table, &row.player, &row.standing)).collect();
                let fetching = async { listing.next_page(&mut log.read().await?).await };
                let loading = async {
                    generation.load(at, next, standings.into_iter()).await?;
                    self.replay(generation, next, &changes).await
                };
                let (loaded, following) = tokio::join!(loading, fetching);
                (at, rows, fetched) = (loaded?, rows + page.len(), following?);

                segments_begun += page.windows(2).filter(|pair| pair[0].table != pair[1].table).count();
                let share = match page.last() {
                    Some(last) if segments == 0 && !last.number.is_group() => {
                        last.number.0 as f64 / start.last_player.0.max(1) as f64
                    }
                    _ => segments_begun as f64 / segments.max(1) as f64,
                };
                self.status.update(|status| {
                    status.progress = Some((done as f64 + share.min(1.0)) / periods.len() as f64)
                });
            }
        }
        let last = tail.take_through(self.feed.refresh().await?.seq).await?.ok_or(RankerError::Lost)?;
        generation.load(self.replay(generation, at, &last).await?, last.end, [].into_iter()).await?;
        Ok(rows)
    }

    /// Returns the mark that the shards are then at.
    async fn replay(
        &self,
        generation: &Generation,
        mut at: Position,
        Changes { changes, .. }: &Changes,
    ) -> Result<Position, RankerError> {
        for changes in changes.chunks(CHANGES_A_WRITE) {
            let next = Position { token: self.feed.log.random(), ..at };
            generation.replay(at, next, changes.iter().map(|(_, change)| change)).await?;
            at = next;
        }
        Ok(at)
    }
}
