//! Ranks that are guessed from the player's own shard, to save asking the others.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use scoregate_model::{Player, RankBy, TableKey};
use tokio::time::Instant;

use crate::read::Located;
use crate::store::{Anchor, Probe};
use crate::{Generation, Member, Page, Result};

const BUCKETS: u64 = 128;
const TABLES_MAX: usize = 4_096;
const HISTOGRAM_AGE_MAX: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Histograms(Mutex<HashMap<TableKey, (Instant, PerShard)>>);

type PerShard = Arc<Vec<Histogram>>;

/// One shard's members at evenly spaced offsets, the first and the last among them.
struct Histogram {
    total: u64,
    marks: Vec<(u64, Member)>,
}

impl Generation {
    pub(crate) async fn estimate_ranks(&self, table: &TableKey, players: &[Player]) -> Result<Page> {
        let (mut page, located) = self.locate(table, players).await?;
        let shards = self.shard_count() as u64;
        let ranks: Vec<_> = if self.rank_by == RankBy::Scaled {
            page.total = page.total * shards / page.positions.iter().flatten().count() as u64;
            located.iter().map(|row| (row.ahead + 1) * shards).collect()
        } else {
            let histograms = self.histograms(table).await?;
            page.total = histograms.iter().map(|histogram| histogram.total).sum();
            located.iter().map(|row| self.histogram_rank(&histograms, row)).collect()
        };
        page.total = ranks.iter().copied().fold(page.total, u64::max);
        page.rows = ranks
            .iter()
            .zip(&located)
            .map(|(&rank, row)| self.ranked(rank, &row.item))
            .collect::<Result<_>>()?;
        page.exact = false;
        Ok(page)
    }

    /// The true count in the player's own shard, and the middle of the right bucket in each other.
    fn histogram_rank(&self, histograms: &[Histogram], row: &Located) -> u64 {
        let ahead = histograms.iter().enumerate().map(|(shard, Histogram { total, marks })| {
            let passed = marks.partition_point(|mark| self.codec.compare(&mark.1, &row.item.member).is_lt());
            match (passed.checked_sub(1).map(|last| marks[last].0), marks.get(passed)) {
                _ if shard == row.shard => row.ahead,
                (None, _) => 0,
                (Some(_), None) => *total,
                (Some(low), Some((high, _))) => (low + 1 + high) / 2,
            }
        });
        ahead.sum::<u64>() + 1
    }

    async fn histograms(&self, table: &TableKey) -> Result<PerShard> {
        if let Some((made, histograms)) = self.histograms.0.lock().get_mut(table) {
            if made.elapsed() < HISTOGRAM_AGE_MAX {
                return Ok(histograms.clone());
            }
            // Others go on with the old one while this caller makes the new.
            *made = Instant::now();
        }
        let sizes = self.probe_all(table, &[]).await?;
        let sampled = sizes.iter().enumerate().map(|(shard, size)| async move {
            let offsets = (0..=BUCKETS).map(|bucket| size.total.saturating_sub(1) * bucket / BUCKETS);
            let probes: Vec<_> =
                offsets.map(|offset| Probe { anchor: Anchor::Offset(offset), before: 0, after: 1 }).collect();
            self.probe(shard, table, &probes).await.map(|answer| {
                let marks = answer
                    .found
                    .into_iter()
                    .flatten()
                    .filter_map(|mut found| Some((found.ahead, found.after.pop()?.member)));
                Histogram { total: answer.total, marks: marks.collect() }
            })
        });
        let histograms = Arc::new(try_join_all(sampled.collect::<Vec<_>>()).await?);
        let mut kept = self.histograms.0.lock();
        if kept.len() >= TABLES_MAX {
            kept.clear();
        }
        kept.insert(table.clone(), (Instant::now(), histograms.clone()));
        Ok(histograms)
    }
}
