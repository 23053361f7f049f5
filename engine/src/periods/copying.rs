//! Writes ranked copies of a period's tables, as settlements and as snapshots, from the ledger alone
//! and in bounded memory. Any gateway may do it: a copy counts only once one commit publishes it.

use std::collections::VecDeque;
use std::fmt::Write;

use foldhash::HashMap;
use scoregate_ledger::{CopiedRow, CopyId, GameLog, Listing, NamedRow, Patch, Patcher, Revision};
use scoregate_model::{Millis, Standing, TableKey};
use sha2::{Digest, Sha256};

use crate::base::Result;
use crate::query::{RankedRow, Sorted};

/// Writes every row, and returns the checksum.
pub(super) async fn store(log: &GameLog, copy: CopyId, sorted: &mut Sorted) -> Result<String> {
    let mut digest = Sha256::new();
    sorted.rewind();
    while let Some(page) = sorted.next_page()? {
        digest.update(checksum_lines(sorted, &page));
        let rows: Vec<_> = page.iter().map(|ranked| (&sorted.tables[ranked.table], &ranked.row)).collect();
        log.extend_copy(copy, &rows).await?;
    }
    Ok(hex::encode(digest.finalize()))
}

/// Returns the checksum, and how the rows differ from those of `base` unless they differ much.
pub(super) async fn compare(
    log: &GameLog,
    (base, start): (CopyId, Millis),
    sorted: &mut Sorted,
) -> Result<(String, Option<Patch>)> {
    let mut old = BaseRows {
        log,
        revision: Revision::whole(base),
        places: sorted.tables.iter().cloned().zip(0..).collect(),
        page: VecDeque::new(),
        after: Some((TableKey::new(Some(start), []), 0)),
    };
    let (mut digest, mut patcher) = (Sha256::new(), Patcher::default());
    while let Some(page) = sorted.next_page()? {
        digest.update(checksum_lines(sorted, &page));
        for new in &page {
            if !patcher.is_too_large() {
                let same = old.skip_to(Some(new), sorted, &mut patcher).await?;
                patcher.meet(&sorted.tables[new.table], same.as_ref(), Some(&new.row));
            }
        }
        // Once the patch is given up, nothing else here would let the lease be renewed.
        tokio::task::yield_now().await;
    }
    old.skip_to(None, sorted, &mut patcher).await?;
    Ok((hex::encode(digest.finalize()), patcher.finish()))
}

/// The rows of an earlier copy, in the order that they were written.
struct BaseRows<'a> {
    log: &'a GameLog,
    revision: Revision,
    /// Those of the new copy's tables.
    places: HashMap<TableKey, usize>,
    page: VecDeque<NamedRow>,
    /// None at the end.
    after: Option<(TableKey, u64)>,
}

impl BaseRows<'_> {
    /// Passes the rows that come before `new`, which the new copy lacks, and returns its own if the base has it.
    async fn skip_to(
        &mut self,
        new: Option<&RankedRow>,
        sorted: &Sorted,
        patcher: &mut Patcher,
    ) -> Result<Option<CopiedRow>> {
        while !patcher.is_too_large() {
            if let Some((table, place)) = self.after.take_if(|_| self.page.is_empty()) {
                let mut session = self.log.read().await?;
                let rows = self.revision.rows_past(&mut session, &table, place, Listing::ROWS_A_PAGE as u64);
                self.page = rows.await?.into();
                self.after = self.page.back().map(|last| (last.table.clone(), last.row.place));
            }
            let Some(old) = self.page.front() else { break };
            match (new, self.places.get(&old.table)) {
                (Some(new), Some(&table)) if table > new.table => break,
                (Some(new), Some(&table)) if table == new.table => {
                    if (old.row.number, &old.row.standing) == (new.row.number, &new.row.standing) {
                        return Ok(self.page.pop_front().map(|old| old.row));
                    } else if old
                        .player
                        .as_ref()
                        .is_some_and(|name| sorted.key(table, name, &old.row.standing) > new.key)
                    {
                        break;
                    }
                }
                // A table that is gone has no place among the new ones, so it waits until the last has ended.
                (Some(new), None) if new.row.place > 1 => break,
                _ => {}
            }
            patcher.meet(&old.table, Some(&old.row), None);
            self.page.pop_front();
        }
        Ok(None)
    }
}

/// Anyone can check a checksum, so this form must never change.
fn checksum_lines(sorted: &Sorted, page: &[RankedRow]) -> String {
    let mut lines = String::new();
    for RankedRow { table, row: CopiedRow { rank, number, standing, .. }, .. } in page {
        let (segment, Standing { score, then, achieved_at }) = (sorted.tables[*table].segment(), standing);
        let then: String = then.iter().map(|value| format!(",{value}")).collect();
        writeln!(lines, "{segment}\t{rank}\t{number}\t{score}{then}\t{achieved_at}").ok();
    }
    lines
}
