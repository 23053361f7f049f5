//! Ranks rows of the ledger in bounded memory, with no help from the sorted sets.

use scoregate_ledger::{CopiedRow, ListedRow, Listing, Sorter};
use scoregate_model::{Board, Encoding, Player, Ranks, Sharding, Standing, TableKey, Ties};
use scoregate_ranker::{Codec, Member};

use crate::Result;

const TABLE_BYTES: usize = size_of::<u32>();

/// The board's whole order, as bytes that compare as the rows do.
pub(crate) fn exact_codec(board: &Board, ties: Ties) -> Codec {
    Codec::of(board.ranking.orders().collect(), Encoding::Exact, Sharding::None, ties)
}

/// Takes rows table by table, and gives them back ranked.
pub(crate) struct Sorted {
    sorter: Sorter,
    codec: Codec,
    style: Ranks,
    pub(crate) tables: Vec<TableKey>,
    pub(crate) total: u64,
    /// The last row that was given back.
    last: Option<RankedRow>,
}

#[derive(Clone)]
pub(crate) struct RankedRow {
    /// Its table's place in [`Sorted::tables`].
    pub(crate) table: usize,
    pub(crate) row: CopiedRow,
    /// Rows are in the order of these.
    pub(crate) key: Vec<u8>,
}

impl Sorted {
    pub(crate) async fn new(board: &Board, ties: Ties) -> Result<Self> {
        let (sorter, codec) = (Sorter::new().await?, exact_codec(board, ties));
        Ok(Self { sorter, codec, style: board.ranking.ranks, tables: Vec::new(), total: 0, last: None })
    }

    pub(crate) fn key(&self, table: usize, player: &Player, standing: &Standing) -> Vec<u8> {
        [&(table as u32).to_be_bytes()[..], &self.codec.encode(player, standing).member.bytes].concat()
    }

    pub(crate) fn player(&self, ranked: &RankedRow) -> Player {
        self.codec.player(&Member { score: 0.0, bytes: ranked.key[TABLE_BYTES..].into() })
    }

    pub(crate) async fn add(&mut self, page: Vec<ListedRow>) -> Result<()> {
        let mut keyed = Vec::with_capacity(page.len());
        for row in page {
            if self.tables.last() != Some(&row.table) {
                self.tables.push(row.table);
            }
            keyed.push((
                self.key(self.tables.len() - 1, &row.player, &row.standing),
                row.number,
                row.standing,
            ));
        }
        self.total += keyed.len() as u64;
        Ok(self.sorter.add(&keyed).await?)
    }

    pub(crate) fn rewind(&mut self) {
        self.last = None;
    }

    /// None past the end.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<RankedRow>>> {
        let (after, mut page) = (self.last.as_ref().map_or(&[][..], |last| &last.key), Vec::new());
        for (key, number, standing) in self.sorter.page(after, Listing::ROWS_A_PAGE).await? {
            let table = key.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) as usize);
            let last =
                page.last().or(self.last.as_ref()).filter(|last| last.table == table).map(|last| &last.row);
            let place = last.map_or(1, |last| last.place + 1);
            let is_tied = last.is_some_and(|last| {
                (last.standing.score, &last.standing.then) == (standing.score, &standing.then)
            });
            let rank = self.style.following(last.map_or(0, |last| last.rank), place, is_tied);
            page.push(RankedRow { table, row: CopiedRow { place, rank, number, standing }, key });
        }
        let Some(last) = page.last() else { return Ok(None) };
        self.last = Some(last.clone());
        Ok(Some(page))
    }
}
