//! What decisions and erasures do to sealed results. Each must come before the same is done in the table.

use std::collections::BTreeSet;

use itertools::Itertools;
use scoregate_model::{HashKey, Seq};

use super::index::{Key, Page, Span};
use crate::log::LogRow;
use crate::sql::{Input, Insert};
use crate::{Result, Session, StoredResult};

/// So that a large decision holds few blocks at once.
const RESULTS_A_REWRITE: usize = 1_024;

impl Session {
    /// Applies a change to those of these results that are sealed, and gives them as they were. No other is sealed before the commit.
    pub(crate) async fn change_sealed(
        &mut self,
        seqs: impl Iterator<Item = Seq>,
        change: impl Fn(&mut LogRow),
    ) -> Result<Vec<LogRow>> {
        let bound = self.seal_below;
        let (seqs, mut changed) =
            (seqs.filter(|&seq| seq < bound).sorted().dedup().collect_vec(), Vec::new());
        if !seqs.is_empty() {
            self.lock_sealed().await?;
        }
        for seqs in seqs.chunks(RESULTS_A_REWRITE) {
            let mut blocks = self.blocks(seqs.iter().copied(), |_| true).await?;
            for row in blocks.values_mut().flatten().filter(|row| seqs.binary_search(&row.seq).is_ok()) {
                changed.push(row.clone());
                change(row);
            }
            self.put_blocks(&blocks).await?;
        }
        Ok(changed)
    }

    /// For the queries that their keys do not serve.
    pub(crate) async fn copy_to_table(&mut self, rows: &[LogRow]) -> Result<()> {
        let results: Vec<_> = rows.iter().map(LogRow::result).try_collect()?;
        let input = Input::default()
            .ints("seq", rows.iter().map(|row| row.seq.0))
            .ints("time", results.iter().map(|stored| stored.received_at.0))
            .ints("player", results.iter().map(|stored| stored.result.sender().0))
            .ints("at", results.iter().map(|stored| stored.result.at.0))
            .ints("device", results.iter().map(|stored| Some(stored.result.linking_device()?.0)))
            .ints("seat", results.iter().map(|stored| stored.result.indexed_seat()))
            .ints("state", rows.iter().map(|row| row.state))
            .ints("excused", rows.iter().map(|row| row.excused))
            .blobs("later_findings", rows.iter().map(|row| row.later_findings.clone()))
            .blobs("body", rows.iter().map(|row| row.body.clone()))
            .blobs("erasable", rows.iter().map(|row| row.erasable.clone()));
        self.insert(Insert { table: "log", input, on_conflict: "ON CONFLICT (game, seq) DO NOTHING" }).await
    }

    /// Their text, and the keys of their links and matches.
    pub(crate) async fn wipe_sealed(&mut self, results: &[StoredResult], hashing: &HashKey) -> Result<()> {
        let wiped =
            self.change_sealed(results.iter().map(|stored| stored.seq), |row| row.erasable = None).await?;
        let sealed =
            results.iter().filter(|stored| wiped.binary_search_by_key(&stored.seq, |row| row.seq).is_ok());
        let mut keys = BTreeSet::new();
        for StoredResult { seq, result, .. } in sealed {
            let game_match = result.text.as_ref().and_then(|text| text.game_match.as_ref());
            keys.extend(Key::erasable(
                (result.at, *seq),
                result.links(),
                game_match.map(|id| hashing.game_match(id).0),
            ));
        }
        let spans = keys
            .iter()
            .map(|&key| Span::between(key, key.next()).within(key.seq()..=key.seq()))
            .collect_vec();
        let mut old = self.pages_from(&spans.iter().collect_vec(), 1).await?.concat();
        old.sort_by_key(|page| (page.run, page.last()));
        old.dedup();
        let rest = |page: &Page| page.keys.iter().copied().filter(|key| !keys.contains(key)).collect();
        let new = old.iter().map(|page| Page { run: page.run, keys: rest(page) }).collect_vec();
        self.replace_pages(&old, &new).await
    }
}
