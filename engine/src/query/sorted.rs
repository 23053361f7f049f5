//! Ranks rows of the ledger in bounded memory, with no help from the sorted sets.

use std::fs::File;

use std::sync::Arc;

use grenad::{Merger, MergerIter, Reader};
use scoregate_ledger::{CopiedRow, LedgerError, Listing, Session};
use scoregate_model::{Board, Encoding, HashKey, Period, Player, Ranks, Sharding, Standing, TableKey, Ties};
use scoregate_ranker::{Codec, Distinct, Member};

use super::boards::BoardEntry;
use crate::base::Result;
use crate::players::{Groups, Members};

const TABLE_BYTES: usize = size_of::<u32>();
/// Rows are sorted in runs of this size, each of which goes to a temporary file.
const RUN_BYTES: usize = 32 << 20;
/// From here on, sorting would hold up the other tasks of its thread.
const ROWS_SORTED_ASIDE: u64 = 10_000;

/// The board's whole order, as bytes that compare as the rows do.
pub(crate) fn exact_codec(board: &Board, ties: Ties) -> Codec {
    Codec::of(board.ranking.orders().collect(), Encoding::Exact, Sharding::None, ties)
}

pub(super) fn sorting<T>(rows: u64, work: impl FnOnce() -> T) -> T {
    crate::base::compute_aside_if(rows >= ROWS_SORTED_ASIDE, work)
}

/// The rows of a listing, ranked table by table.
pub(crate) struct Sorted {
    runs: Vec<Arc<File>>,
    /// None before the first page.
    merged: Option<MergerIter<Arc<File>, Distinct>>,
    codec: Codec,
    style: Ranks,
    pub(crate) tables: Vec<TableKey>,
    pub(crate) total: u64,
    /// The last row that was given back, and its table.
    last: Option<(usize, CopiedRow)>,
}

pub(crate) struct RankedRow {
    /// Its table's place in [`Sorted::tables`].
    pub(crate) table: usize,
    pub(crate) row: CopiedRow,
    /// Rows are in the order of these.
    pub(crate) key: Vec<u8>,
}

impl Sorted {
    /// `session` must be steady. Given a period, the rows are of those who are paid in it, listed or not.
    pub(crate) async fn read(
        mut session: Session,
        board: &Board,
        ties: Ties,
        mut listing: Listing,
        paid_in: Option<(&Period, &HashKey)>,
    ) -> Result<Self> {
        let mut groups = match paid_in.filter(|_| board.is_of_groups()) {
            Some((period, key)) => {
                let parts = Listing::of_period(board.tallied().id, Some(period.start));
                let mut rows = Groups::read(&mut session, board, parts, Members::PaidIn(period))
                    .await?
                    .into_rows(board, key);
                rows.retain(|row| listing.covers(&row.table));
                rows.sort_by_cached_key(|row| session.ordered_key(&row.table).into_owned());
                Some(rows)
            }
            None => None,
        };
        let (codec, (runs, merged, tables, total, last)) = (exact_codec(board, ties), Default::default());
        let mut sorted = Self { runs, merged, codec, style: board.ranking.ranks, tables, total, last };
        let mut sorter = grenad::Sorter::builder(Distinct);
        sorter.dump_threshold(RUN_BYTES).max_nb_chunks(usize::MAX);
        let mut sorter = sorter.build();
        while let Some(page) = match paid_in {
            Some(_) if board.is_of_groups() => groups.take(),
            Some((period, _)) => {
                listing
                    .next_page_by(&mut session, |player, table, tally| {
                        board.paid(period, &player.state, table, tally)
                    })
                    .await?
            }
            None => listing.next_page(&mut session).await?,
        } {
            sorted.total += page.len() as u64;
            sorting(sorted.total, || {
                page.into_iter().try_for_each(|row| {
                    sorted.tables.extend((sorted.tables.last() != Some(&row.table)).then_some(row.table));
                    let key = sorted.key(sorted.tables.len() - 1, &row.player, &row.standing);
                    sorter
                        .insert(
                            key,
                            rmp_serde::to_vec(&(row.number, row.standing))
                                .map_err(LedgerError::temporary_file)?,
                        )
                        .map_err(LedgerError::temporary_file)
                })
            })?;
        }
        let runs =
            sorting(sorted.total, || sorter.into_reader_cursors()).map_err(LedgerError::temporary_file)?;
        Ok(Self { runs: runs.into_iter().map(|run| Arc::new(run.into_inner())).collect(), ..sorted })
    }

    pub(crate) fn key(&self, table: usize, player: &Player, standing: &Standing) -> Vec<u8> {
        [&(table as u32).to_be_bytes()[..], &self.codec.encode(player, standing).member.bytes].concat()
    }

    pub(crate) fn player(&self, ranked: &RankedRow) -> Player {
        self.codec.player(&Member { score: 0.0, bytes: ranked.key[TABLE_BYTES..].into() })
    }

    pub(super) fn entry(&self, ranked: RankedRow) -> BoardEntry {
        let (player, CopiedRow { rank, standing, .. }) = (self.player(&ranked), ranked.row);
        let Standing { score, then, achieved_at } = standing;
        BoardEntry {
            player,
            rank,
            score,
            then: then.into_vec(),
            achieved_at: Some(achieved_at),
            exact: true,
            tier: None,
            tags: None,
            previous_rank: None,
        }
    }

    /// Up to `limit` rows past a place and through a rank, and the last one's place if there are more.
    pub(crate) fn page(
        &mut self,
        after: u64,
        last_rank: u64,
        limit: u64,
    ) -> Result<(Vec<RankedRow>, Option<u64>)> {
        let mut rows = Vec::new();
        while rows.len() as u64 <= limit
            && let Some(page) = self.next_page()?.filter(|page| page[0].row.rank <= last_rank)
        {
            rows.extend(page.into_iter().filter(|own| own.row.place > after && own.row.rank <= last_rank));
        }
        let last = crate::base::cut_page(&mut rows, limit).map(|last| last.row.place);
        Ok((rows, last))
    }

    pub(crate) fn rewind(&mut self) {
        (self.merged, self.last) = (None, None);
    }

    /// None past the end.
    pub(crate) fn next_page(&mut self) -> Result<Option<Vec<RankedRow>>, LedgerError> {
        if self.merged.is_none() {
            let (mut merger, runs) = (Merger::builder(Distinct), self.runs.iter());
            let runs: Result<Vec<_>, _> = runs.map(|run| Reader::new(run.clone())?.into_cursor()).collect();
            merger.extend(runs.map_err(LedgerError::temporary_file)?);
            self.merged =
                Some(merger.build().into_stream_merger_iter().map_err(LedgerError::temporary_file)?);
        }
        let mut page = Vec::new();
        while let Some(merged) = self.merged.as_mut().filter(|_| page.len() < Listing::ROWS_A_PAGE)
            && let Some((key, value)) = merged.next().map_err(LedgerError::temporary_file)?
        {
            let (number, standing): (_, Standing) =
                rmp_serde::from_slice(value).map_err(LedgerError::temporary_file)?;
            let table = key.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) as usize);
            let last = self.last.as_ref().filter(|last| last.0 == table).map(|last| &last.1);
            let place = last.map_or(1, |last| last.place + 1);
            let is_tied = last.is_some_and(|last| {
                (last.standing.score, &last.standing.then) == (standing.score, &standing.then)
            });
            let rank = self.style.following(last.map_or(0, |last| last.rank), place, is_tied);
            let (_, row) = self.last.insert((table, CopiedRow { place, rank, number, standing }));
            page.push(RankedRow { table, row: row.clone(), key: key.into() });
        }
        Ok(Some(page).filter(|page| !page.is_empty()))
    }
}
