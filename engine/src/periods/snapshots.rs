//! Keeps copies of a board's current tables, at an interval.

use scoregate_ledger::{Listing, NewCopy, Patch, Series};
use scoregate_model::{Board, Millis};

use super::{Settlements, copying};
use crate::base::Result;
use crate::query::{Sorted, find_period};

impl Settlements {
    /// Returns when the next is due.
    pub(crate) async fn take_snapshots(&self) -> Result<Millis> {
        let (catalog, mut due) = (self.projections.catalog(), Millis::MAX);
        for board in catalog.boards.values() {
            let (Some(snapshots), now) = (board.upkeep.snapshots, self.log.now()) else { continue };
            due = board.ranking.schedule.iter().filter_map(|own| own.next_boundary(now)).fold(due, Ord::min);
            let Ok(period) = find_period(board, None, now) else { continue };
            let series =
                Series { board: board.family, period: period.map(|period| period.start), is_snapshot: true };
            let last = self.log.read().await?.copies(series).await?.into_iter().next();
            let own_due = last.as_ref().map_or(now, |last| last.published_at + snapshots.every);
            due = due.min(own_due);
            if own_due > now {
                continue;
            }
            let revision = last.map_or(1, |last| last.revision + 1);
            self.as_copier(series, self.take_snapshot(board, series, revision)).await?;
            self.drop_snapshots(series, snapshots.keep as usize).await?;
        }
        Ok(due)
    }

    async fn take_snapshot(&self, board: &Board, series: Series, revision: i64) -> Result<()> {
        let (id, mut session) = (self.log.begin_copy(series).await?, self.log.read_steadily().await?);
        let (as_of_seq, ties) = (session.head().await?.position.seq, board.live().ties);
        let listing = Listing::of_period(board.id, series.period);
        let mut sorted = Sorted::read(session, board, ties, listing, None).await?;
        self.projections.check_kept([board]).await?;
        let checksum = copying::store(&self.log, id, &mut sorted).await?;
        let mut writer = self.log.write().await?;
        if writer.copies(series).await?.iter().all(|copy| copy.revision < revision) {
            let copy = NewCopy { id, as_of_seq, checksum, base: id, patch: Patch::default() };
            writer.publish_copy(&copy, revision, self.log.now()).await?;
        }
        Ok(writer.finish().await?)
    }

    pub(super) async fn drop_snapshots(&self, series: Series, kept: usize) -> Result<()> {
        let copies = self.log.read().await?.copies(series).await?;
        for copy in copies.iter().skip(kept) {
            self.log.discard_snapshot(copy.id).await?;
        }
        Ok(())
    }
}
