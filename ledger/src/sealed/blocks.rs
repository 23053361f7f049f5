//! Sealed results, compressed with their neighbours in the log.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_model::Seq;

use crate::log::LogRow;
use crate::sql::{Input, Insert, Lookup, pack_tightly};
use crate::{LedgerError, Result, Session};

/// Part of the format. Reading one result unpacks this many, and a usual block fits in a row of PostgreSQL's.
const ENTRIES_A_BLOCK: i64 = 32;
const BLOCKS_A_QUERY: usize = 512;

/// By their numbers, each in log order.
pub(super) type Blocks = BTreeMap<i64, Vec<LogRow>>;

pub(super) fn block_of(seq: Seq) -> i64 {
    seq.0 / ENTRIES_A_BLOCK
}

impl Session {
    /// Of the blocks that hold these entries, the rows that are `wanted`.
    pub(super) async fn blocks(
        &mut self,
        seqs: impl Iterator<Item = Seq>,
        wanted: impl Fn(&LogRow) -> bool,
    ) -> Result<Blocks> {
        let bound = self.seal_below;
        let numbers = seqs.filter(|&seq| seq < bound).map(block_of).dedup().sorted().dedup().collect_vec();
        let mut blocks = Blocks::new();
        for numbers in numbers.chunks(BLOCKS_A_QUERY) {
            let matching = "t.game = $1 AND t.number = i.number";
            let lookup =
                Lookup { select: "t.number, t.results", table: "sealed_blocks", matching, first: "" };
            let input = Input::default().ints("number", numbers.iter().copied());
            for (number, packed) in self.lookup::<(i64, Vec<u8>)>(lookup, &[], input).await? {
                let bytes =
                    lz4_flex::block::decompress_size_prepended(&packed).map_err(LedgerError::corrupt)?;
                let rows: Vec<LogRow> = rmp_serde::from_slice(&bytes).map_err(LedgerError::corrupt)?;
                let mut rows = rows.into_iter().filter(&wanted).collect_vec();
                rows.shrink_to_fit();
                blocks.insert(number, rows);
            }
        }
        Ok(blocks)
    }

    pub(super) async fn put_blocks(&mut self, blocks: &Blocks) -> Result<()> {
        let packed = blocks.values().map(|rows| lz4_flex::block::compress_prepend_size(&pack_tightly(rows)));
        let input = Input::default().ints("number", blocks.keys().copied()).blobs("results", packed);
        let on_conflict = "ON CONFLICT (game, number) DO UPDATE SET results = excluded.results";
        self.insert(Insert { table: "sealed_blocks", input, on_conflict }).await
    }
}
