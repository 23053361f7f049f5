//! Keeps copies of a board's current tables, at an interval.

use scoregate_ledger::{Series, StoredCopy};

use crate::copying::{Maker, is_being_made};
use crate::scope::find_period;
use crate::{Game, Result, wall_time};

impl Game {
    pub(crate) async fn take_snapshots(&self) -> Result<()> {
        let catalog = self.catalog();
        for board in catalog.boards.values() {
            let (Some(snapshots), Ok(period)) =
                (board.upkeep.snapshots, find_period(board, None, wall_time()))
            else {
                continue;
            };
            let series =
                Series { board: board.id, period: period.map(|period| period.start), is_snapshot: true };
            let copies = self.log.read().await?.copies(series).await?;
            let last = copies.iter().find(|copy| copy.is_published);
            if is_being_made(&copies)
                || last.is_some_and(|last| last.touched_at + snapshots.every > wall_time())
            {
                continue;
            }
            let _turn = self.copying.lock().await;
            let mut maker = Maker::begin(self, board, series).await?;
            let Some(mut sorted) = maker.sort(series.period, board.live().ties, None).await? else {
                continue;
            };
            let (checksum, revision) =
                (maker.rank(&mut sorted, true).await?, last.map_or(1, |last| last.revision + 1));
            let mut writer = self.log.write().await?;
            if writer.copies(series).await?.iter().all(|copy| copy.revision < revision) {
                let as_of_seq = sorted.as_of_seq;
                writer
                    .publish_copy(&StoredCopy {
                        id: maker.copy,
                        is_published: true,
                        revision,
                        as_of_seq,
                        touched_at: wall_time(),
                        checksum,
                    })
                    .await?;
            }
            writer.finish().await?;
            self.drop_snapshots(series, snapshots.keep as usize).await?;
        }
        Ok(())
    }

    pub(crate) async fn drop_snapshots(&self, series: Series, kept: usize) -> Result<()> {
        let copies = self.log.read().await?.copies(series).await?;
        let published: Vec<_> = copies.into_iter().filter(|copy| copy.is_published).collect();
        for copy in published.iter().skip(kept) {
            self.log.discard_copy(copy.id).await?;
        }
        Ok(())
    }
}
