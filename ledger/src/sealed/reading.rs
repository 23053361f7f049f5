//! Sealed results, by their place in the log or by what they are indexed under.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_model::{Millis, Seq};

use super::index::{Key, Span};
use crate::log::LogRow;
use crate::{LedgerError, Result, Session, StoredResult};

/// What the table gave and what is sealed, in order, and each once.
pub(crate) fn joined<T, K: Ord>(mut open: Vec<T>, sealed: Vec<T>, order: impl Fn(&T) -> K) -> Vec<T> {
    open.extend(sealed);
    open.sort_by_key(&order);
    open.dedup_by_key(|item| order(item));
    open
}

impl Session {
    pub(crate) async fn sealed_at(&mut self, mut seqs: Vec<Seq>) -> Result<Vec<LogRow>> {
        seqs.sort_unstable();
        let blocks = self.blocks(seqs.iter().copied(), |row| seqs.binary_search(&row.seq).is_ok()).await?;
        Ok(blocks.into_values().flatten().collect())
    }

    /// Those in (`after`, `through`].
    pub(crate) async fn sealed_between(&mut self, after: Seq, through: Seq) -> Result<Vec<LogRow>> {
        let end = self.end_of_sealed(after).await?.min(through.next());
        let range = after.next()..end;
        let blocks = self.blocks((range.start.0..end.0).map(Seq), |row| range.contains(&row.seq)).await?;
        Ok(blocks.into_values().flatten().collect())
    }

    /// No entry from there on is sealed, if it is past `after`.
    pub(crate) async fn end_of_sealed(&mut self, after: Seq) -> Result<Seq> {
        if self.seal_below <= after.next() { Ok(self.seal_below) } else { self.sealed_below("").await }
    }

    /// All that are in any of the spans, in log order.
    pub(crate) async fn sealed_among(&mut self, spans: &[Span]) -> Result<Vec<LogRow>> {
        let keys = self.keys_in(spans, usize::MAX).await?.concat();
        self.rows_of(&keys).await
    }

    /// The last `limit` of each span, all in log order.
    pub(crate) async fn last_sealed<const N: usize>(
        &mut self,
        spans: [Span; N],
        limit: usize,
    ) -> Result<Vec<LogRow>> {
        const KEYS_A_STEP: usize = 65_536;
        let mut keys = Vec::new();
        for span in spans {
            let (mut rest, start) = (Some(span), keys.len());
            while let Some(span) = rest {
                let step = self.keys_in(std::slice::from_ref(&span), KEYS_A_STEP).await?.concat();
                rest = step.get(KEYS_A_STEP - 1).map(|last| span.past(*last));
                keys.extend(step);
                keys.drain(start..start.max(keys.len().saturating_sub(limit)));
            }
        }
        self.rows_of(&keys).await
    }

    /// For each span, the first `limit` that are `wanted`.
    pub(crate) async fn sealed_in(
        &mut self,
        spans: Vec<Span>,
        limit: usize,
        wanted: impl Fn(&StoredResult) -> bool,
    ) -> Result<Vec<Vec<StoredResult>>> {
        let mut pages = vec![Vec::new(); spans.len()];
        let mut open = spans.into_iter().zip(0..).collect_vec();
        while !open.is_empty() {
            let keys = self.keys_in(&open.iter().map(|(span, _)| span.clone()).collect_vec(), limit).await?;
            let rows = self.rows_of(&keys.concat()).await?;
            let rows: BTreeMap<_, _> = rows.iter().map(|row| (row.seq, row)).collect();
            for (keys, (span, place)) in keys.into_iter().zip(std::mem::take(&mut open)) {
                let page: &mut Vec<_> = &mut pages[place];
                for key in &keys {
                    page.extend(Some(rows[&key.seq()].result()?).filter(&wanted));
                }
                page.truncate(limit);
                if let Some(last) = keys.last().filter(|_| keys.len() == limit && page.len() < limit) {
                    open.push((span.past(*last), place));
                }
            }
        }
        Ok(pages)
    }

    async fn rows_of(&mut self, keys: &[Key]) -> Result<Vec<LogRow>> {
        let seqs = keys.iter().map(|key| key.seq()).sorted().dedup().collect_vec();
        // An unlocked writer's bound can be out of date, which only its commit finds out.
        let (count, bound) = (seqs.len(), std::mem::replace(&mut self.seal_below, Seq(i64::MAX)));
        let rows = self.sealed_at(seqs).await;
        self.seal_below = bound;
        rows.and_then(|rows| match rows.len() == count {
            true => Ok(rows),
            false => Err(LedgerError::corrupt("a sealed result is in the index, and not in its block")),
        })
    }
}

impl StoredResult {
    pub(crate) fn moment(&self) -> (Millis, Seq) {
        (self.result.at, self.seq)
    }
}
