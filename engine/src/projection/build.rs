//! Fills a new generation of a layout from the ledger, while writes go on.

use std::time::Duration;

use scoregate_ledger::Listing;
use scoregate_model::{Position, TableKey};
use scoregate_ranker::Generation;
use tokio::time::Instant;

use super::follower::{Follower, Setback};
use crate::base::{EngineError, Result};

const TAKEOVER_MAX: Duration = Duration::from_secs(30);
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

    /// The pages are of no one position. Replaying from before the first to past the last makes them so.
    async fn fill(&self, generation: &Generation) -> Result<usize, Setback> {
        let log = &self.feed.log;
        let start = log.read().await?.head().await?;
        let page_mark = || Position { token: log.random(), ..start.position };
        let (mut at, mut rows) = (page_mark(), 0);
        generation.create(at).await?;
        let periods = log.read().await?.periods_in_sets(&self.board).await?;
        for (done, &period) in periods.iter().enumerate() {
            let segments = log.read().await?.segment_count(self.board.id, &TableKey::new(period, [])).await?;
            let (mut listing, mut segments_begun) = (Listing::of_period(self.board.id, period), 0);
            let mut fetched = listing.next_page(&mut log.read().await?).await?;
            while let Some(page) = fetched {
                let next = page_mark();
                let standings: Vec<_> =
                    page.iter().map(|row| (&row.table, &row.player, &row.standing)).collect();
                let fetching = async { listing.next_page(&mut log.read().await?).await };
                let (loaded, following) =
                    tokio::join!(generation.load(at, next, standings.into_iter()), fetching);
                loaded?;
                (at, rows, fetched) = (next, rows + page.len(), following?);

                segments_begun += page.windows(2).filter(|pair| pair[0].table != pair[1].table).count();
                let share = match page.last() {
                    Some(last) if segments == 0 => last.number.0 as f64 / start.last_player.0.max(1) as f64,
                    _ => segments_begun as f64 / segments as f64,
                };
                self.status.update(|status| {
                    status.progress = Some((done as f64 + share.min(1.0)) / periods.len() as f64)
                });
            }
        }
        generation.load(at, start.position, [].into_iter()).await?;
        let end = self.feed.refresh().await?;
        let mut positions = vec![start.position; generation.shard_count()];
        while positions.iter().any(|at| at.seq < end.seq)
            && self.step(generation, &mut positions, end).await?
        {}
        Ok(rows)
    }
}
