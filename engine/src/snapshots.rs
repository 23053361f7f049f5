//! Keeps copies of a board's current tables, at an interval.

use scoregate_ledger::{Patch, Series, StoredCopy};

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
            let mut session = self.log.read_steadily().await?;
            let as_of_seq = session.head().await?.position.seq;
            let mut sorted = maker.sort(session, board.live().ties).await?;
            let (checksum, revision) =
                (maker.store(&mut sorted).await?, last.map_or(1, |last| last.revision + 1));
            let mut writer = self.log.write().await?;
            if writer.copies(series).await?.iter().all(|copy| copy.revision < revision) {
                let (id, touched_at) = (maker.copy, wall_time());
                let copy = StoredCopy {
                    id,
                    base: id,
                    patch_bytes: 0,
                    is_published: true,
                    revision,
                    as_of_seq,
                    touched_at,
                    checksum,
                };
                writer.publish_copy(&copy, &Patch::default()).await?;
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
