//! Where a read is answered: by the live layout, or for a period that has left it, from the ledger.
//! An answer is true of the position that it names, or is not given.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::Listing;
use scoregate_model::{Encoding, Layout, Millis, RankBy, Seq, Sharding};
use scoregate_ranker::{Freezer, Generation, Page, RankerError};
use tokio::time::{Instant, timeout_at};

use super::BoardReader;
use super::scope::Target;
use super::sorted::sorting;
use crate::base::{EngineError, Result};
use crate::projection::View;

/// How long a read waits for its board to catch up or be rebuilt.
const PATIENCE: Duration = Duration::from_secs(2);

/// A page, with its rows' ranks in the board's style.
pub(crate) struct Answer {
    pub(crate) page: Page,
    pub(crate) ranks: Vec<u64>,
    pub(crate) as_of_seq: Seq,
}

#[derive(Clone)]
pub(super) struct OldTable {
    generation: Arc<Generation>,
    pub(super) bytes: usize,
    as_of_seq: Seq,
}

async fn ask<F: Future<Output = Result<Page, RankerError>>>(
    generation: Arc<Generation>,
    Target { table, guests, .. }: &Target<'_>,
    read: &impl Fn(Arc<Generation>) -> F,
) -> Result<Answer, RankerError> {
    let own = match generation.for_table(table) {
        own if !guests.is_empty() => {
            let rows: Vec<_> = guests.iter().map(|guest| (&guest.name, &guest.standing)).collect();
            Arc::new(Box::pin(own.with_guests(table, &rows)).await?)
        }
        Cow::Owned(own) => Arc::new(own),
        Cow::Borrowed(_) => generation.clone(),
    };
    let page = read(own.clone()).await?;
    Ok(Answer { ranks: own.styled_ranks(table, &page).await?, as_of_seq: page.as_of(), page })
}

impl BoardReader {
    pub(super) async fn read<F: Future<Output = Result<Page, RankerError>>>(
        &self,
        view: &View,
        target: &Target<'_>,
        min_seq: Option<Seq>,
        read: impl Fn(Arc<Generation>) -> F,
    ) -> Result<Answer> {
        let min_seq = min_seq.max(target.min_seq);
        let live = match target.board.is_retired {
            true => Err(unavailable(target, "its ranking has no sorted sets")),
            false => self.read_live(view, target, min_seq.unwrap_or_default(), &read).await,
        };
        match target.period.as_ref().filter(|period| period.end <= self.log.now() || target.board.is_retired)
        {
            // Asked afterwards, since the sets of an ended period can go at any moment.
            Some(period) => {
                Ok(Box::pin(self.read_old(view.era, target, period.start, &read)).await?.map_or(live, Ok)?)
            }
            None => live,
        }
    }

    /// None if the live layout has the period as it was settled.
    async fn read_old<F: Future<Output = Result<Page, RankerError>>>(
        &self,
        era: u64,
        target: &Target<'_>,
        start: Millis,
        read: &impl Fn(Arc<Generation>) -> F,
    ) -> Result<Option<Answer>> {
        let (board, as_of_seq) = (target.board, self.projections.head());
        let row = self.log.read().await?.period(board.family, start).await?;
        if row.cleared_seq.is_none() && row.ties(board) == board.live().ties && !board.is_retired {
            return Ok(None);
        }
        let layout = Layout {
            ties: row.ties(board),
            encoding: Encoding::Exact,
            sharding: Sharding::None,
            rank_by: RankBy::Count,
            ..board.live().clone()
        };
        let key = (self.owner(era), board.id, target.table.clone(), row.changed_seq);
        let old = self.caches.old_tables.get(&key, |_| true, || self.load(target, &layout)).await?;
        let answer = ask(old.generation, target, read).await.map_err(|error| unavailable(target, error))?;
        // It may hold entries that this gateway has not heard of, and has not changed since it was loaded.
        Ok(Some(Answer { as_of_seq: as_of_seq.max(old.as_of_seq), ..answer }))
    }

    async fn load(&self, target: &Target<'_>, layout: &Layout) -> Result<OldTable> {
        let failed = |error| unavailable(target, error);
        let mut freezer = Freezer::new(&target.board.ranking, layout, &target.table).map_err(failed)?;
        let (mut session, mut rows) = (self.log.read_steadily().await?, 0);
        let (as_of_seq, mut listing) =
            (session.head().await?.position.seq, Listing::of(target.board.id, &target.table));
        while let Some(page) = listing.next_page(&mut session).await? {
            rows += page.len() as u64;
            sorting(rows, || page.iter().try_for_each(|row| freezer.add(&row.player, &row.standing)))
                .map_err(failed)?;
        }
        drop(session);
        let (generation, bytes) = sorting(rows, || freezer.finish()).map_err(failed)?;
        Ok(OldTable { generation: Arc::new(generation), bytes, as_of_seq })
    }

    async fn read_live<F: Future<Output = Result<Page, RankerError>>>(
        &self,
        view: &View,
        target: &Target<'_>,
        min_seq: Seq,
        read: &impl Fn(Arc<Generation>) -> F,
    ) -> Result<Answer> {
        let follower = view.follower(target.board.live());
        let (deadline, mut failures) = (Instant::now() + PATIENCE, 0);
        loop {
            let changed = follower.status.changed();
            let (serving, reached) = {
                let status = follower.status.get();
                (status.serving.clone(), status.reached)
            };
            if let Some(generation) = serving.filter(|_| reached >= min_seq) {
                match timeout_at(deadline, ask(generation, target, read)).await {
                    Ok(Ok(answer)) if answer.as_of_seq >= reached => return Ok(answer),
                    // The first failure may be only that of a connection which Redis had closed.
                    Ok(Err(RankerError::Unavailable(_))) if failures == 0 => {
                        failures += 1;
                        continue;
                    }
                    Ok(Err(
                        error @ (RankerError::Unavailable(_)
                        | RankerError::Ledger(_)
                        | RankerError::Full(_)
                        | RankerError::Denied),
                    )) => {
                        return Err(unavailable(target, error));
                    }
                    Ok(_) => follower.doubt(),
                    Err(_) => return Err(unavailable(target, "its store is not answering")),
                }
            }
            follower.hurry.notify_one();
            if timeout_at(deadline, changed).await.is_err() {
                return Err(unavailable(target, follower.status.get().obstacle()));
            }
        }
    }
}

fn unavailable(target: &Target<'_>, reason: impl ToString) -> EngineError {
    EngineError::BoardUnavailable { board: target.board.name.clone(), reason: reason.to_string() }
}
