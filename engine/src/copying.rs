//! Writes ranked copies of a period's tables, as settlements and as snapshots, from the ledger alone
//! and in bounded memory. Any gateway may do it: a copy counts only once one commit publishes it.

use std::collections::VecDeque;
use std::fmt::Write;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use scoregate_ledger::{
    CopiedRow, CopyId, Listing, NamedRow, Patch, Patcher, Revision, Series, Session, StoredCopy,
};
use scoregate_model::{Board, Span, Standing, TableKey, Ties};
use sha2::{Digest, Sha256};

use crate::ranking::{RankedRow, Sorted};
use crate::{Game, Result, wall_time};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// Another gateway takes over from a maker who has been silent for this long.
const SILENCE_MAX: Span = Span(3_000);

/// A copy that is being made.
pub(crate) struct Maker<'a> {
    game: &'a Game,
    board: &'a Board,
    series: Series,
    pub(crate) copy: CopyId,
    heard_at: Instant,
}

impl<'a> Maker<'a> {
    pub(crate) async fn begin(game: &'a Game, board: &'a Board, series: Series) -> Result<Self> {
        Ok(Self {
            game,
            board,
            series,
            copy: game.log.begin_copy(series, wall_time()).await?,
            heard_at: Instant::now(),
        })
    }

    async fn write(&mut self, rows: &[(&TableKey, &CopiedRow)]) -> Result<()> {
        if !rows.is_empty() || self.heard_at.elapsed() > HEARTBEAT {
            self.game.log.extend_copy(self.copy, rows, wall_time()).await?;
            self.heard_at = Instant::now();
        }
        Ok(())
    }

    /// `session` must be steady.
    pub(crate) async fn sort(&mut self, mut session: Session, ties: Ties) -> Result<Sorted> {
        let (mut sorted, mut listing) =
            (Sorted::new(self.board, ties).await?, Listing::of_period(self.board.id, self.series.period));
        let (board, settled) = (self.board, self.series.period.filter(|_| !self.series.is_snapshot));
        let settled = settled.and_then(|start| board.period_of(start));
        loop {
            let page = match &settled {
                Some(period) => {
                    listing
                        .next_page_by(&mut session, |player, tally| board.paid(period, &player.state, tally))
                        .await?
                }
                None => listing.next_page(&mut session).await?,
            };
            let Some(page) = page else { return Ok(sorted) };
            sorted.add(page).await?;
            self.write(&[]).await?;
        }
    }

    /// Writes every row, and returns the checksum.
    pub(crate) async fn store(&mut self, sorted: &mut Sorted) -> Result<String> {
        let mut digest = Sha256::new();
        sorted.rewind();
        while let Some(page) = sorted.next_page().await? {
            digest.update(checksum_lines(sorted, &page));
            self.write(
                &page.iter().map(|ranked| (&sorted.tables[ranked.table], &ranked.row)).collect::<Vec<_>>(),
            )
            .await?;
        }
        Ok(hex::encode(digest.finalize()))
    }

    /// Returns the checksum, and how the rows differ from those of `base` unless they differ much.
    pub(crate) async fn compare(
        &mut self,
        sorted: &mut Sorted,
        base: CopyId,
    ) -> Result<(String, Option<Patch>)> {
        let mut old = BaseRows {
            game: self.game,
            revision: Revision::whole(base),
            places: sorted.tables.iter().cloned().zip(0..).collect(),
            page: VecDeque::new(),
            after: Some((TableKey::new(self.series.period, []), 0)),
        };
        let (mut digest, mut patcher) = (Sha256::new(), Patcher::default());
        while let Some(page) = sorted.next_page().await? {
            digest.update(checksum_lines(sorted, &page));
            for new in &page {
                if !patcher.is_too_large() {
                    let same = old.skip_to(Some(new), sorted, &mut patcher).await?;
                    patcher.meet(&sorted.tables[new.table], same.as_ref(), Some(&new.row));
                }
            }
            self.write(&[]).await?;
        }
        old.skip_to(None, sorted, &mut patcher).await?;
        Ok((hex::encode(digest.finalize()), patcher.finish()))
    }
}

/// The rows of an earlier copy, in the order that they were written.
struct BaseRows<'a> {
    game: &'a Game,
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
                let mut session = self.game.log.read().await?;
                self.page = self
                    .revision
                    .rows_past(&mut session, &table, place, Listing::ROWS_A_PAGE as u64)
                    .await?
                    .into();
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

pub(crate) fn is_being_made(copies: &[StoredCopy]) -> bool {
    copies.iter().any(|copy| !copy.is_published && copy.touched_at > wall_time() - SILENCE_MAX)
}
