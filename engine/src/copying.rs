//! Writes ranked copies of a period's tables, as settlements and as snapshots, from the ledger alone
//! and in bounded memory. Any gateway may do it: a copy counts only once one commit publishes it.

use std::fmt::Write as _;
use std::time::{Duration, Instant};

use scoregate_ledger::{CopiedRow, CopyId, Listing, Series, Sorter, StoredCopy};
use scoregate_model::{
    Board, Encoding, Millis, Period, PlayerNumber, Ranks, Seq, Sharding, Span, Standing, TableKey, Ties,
};
use scoregate_ranker::Codec;
use sha2::{Digest, Sha256};

use crate::{Game, Result, wall_time};

const ROWS_A_PAGE: usize = 2_000;
const HEARTBEAT: Duration = Duration::from_millis(500);
/// Another gateway takes over from a maker who has been silent for this long.
const SILENCE_MAX: Span = Span(3_000);

/// One period's tables at one entry, in order.
pub(crate) struct Sorted {
    sorter: Sorter,
    tables: Vec<TableKey>,
    pub(crate) as_of_seq: Seq,
}

/// A copy that is being made.
pub(crate) struct Maker<'a> {
    game: &'a Game,
    board: &'a Board,
    pub(crate) copy: CopyId,
    heard_at: Instant,
}

impl<'a> Maker<'a> {
    pub(crate) async fn begin(game: &'a Game, board: &'a Board, series: Series) -> Result<Self> {
        Ok(Self {
            game,
            board,
            copy: game.log.begin_copy(series, wall_time()).await?,
            heard_at: Instant::now(),
        })
    }

    async fn write(&mut self, table: &TableKey, rows: &[CopiedRow]) -> Result<()> {
        if !rows.is_empty() || self.heard_at.elapsed() > HEARTBEAT {
            self.game.log.extend_copy(self.copy, table, rows, wall_time()).await?;
            self.heard_at = Instant::now();
        }
        Ok(())
    }

    /// None if, at the entry that was read, an open case has a result in `reviewed`.
    pub(crate) async fn sort(
        &mut self,
        period: Option<Millis>,
        ties: Ties,
        reviewed: Option<&Period>,
    ) -> Result<Option<Sorted>> {
        let codec = Codec::of(self.board.ranking.orders().collect(), Encoding::Exact, Sharding::None, ties);
        let (mut sorter, mut session) = (Sorter::new().await?, self.game.log.read_steadily().await?);
        let as_of_seq = session.head().await?.position.seq;
        if let Some(period) = reviewed
            && session.open_case_in(period).await?.is_some()
        {
            return Ok(None);
        }
        let tables = session.tables(self.board.id, period).await?;
        for (list, table) in tables.iter().enumerate() {
            let mut listing = Listing::of(self.board.id, table);
            while let Some(page) = listing.next_page(&mut session).await? {
                let keyed = page.into_iter().map(|row| {
                    (codec.encode(&row.player, &row.standing).member.bytes.to_vec(), row.number, row.standing)
                });
                sorter.add(list, &keyed.collect::<Vec<_>>()).await?;
                self.write(table, &[]).await?;
            }
        }
        Ok(Some(Sorted { sorter, tables, as_of_seq }))
    }

    /// Returns the checksum, and with `keep` writes the rows too. Anyone can check it, so its form must never change.
    pub(crate) async fn rank(&mut self, sorted: &mut Sorted, keep: bool) -> Result<String> {
        let mut digest = Sha256::new();
        for (list, table) in sorted.tables.iter().enumerate() {
            let (mut after, mut last) = (Vec::new(), None);
            loop {
                let (mut rows, mut lines) = (Vec::new(), String::new());
                for (number, standing) in sorted.sorter.page(list, &mut after, ROWS_A_PAGE).await? {
                    let row =
                        following(rows.last().or(last.as_ref()), self.board.ranking.ranks, number, standing);
                    let Standing { score, then, achieved_at } = &row.standing;
                    let then: String = then.iter().map(|value| format!(",{value}")).collect();
                    writeln!(
                        lines,
                        "{}\t{}\t{number}\t{score}{then}\t{achieved_at}",
                        table.segment(),
                        row.rank
                    )
                    .ok();
                    rows.push(row);
                }
                digest.update(lines);
                self.write(table, if keep { &rows } else { &[] }).await?;
                last = rows.pop();
                if last.is_none() {
                    break;
                }
            }
        }
        Ok(hex::encode(digest.finalize()))
    }
}

fn following(last: Option<&CopiedRow>, style: Ranks, number: PlayerNumber, standing: Standing) -> CopiedRow {
    let place = last.map_or(1, |last| last.place + 1);
    let is_tied = last
        .is_some_and(|last| (last.standing.score, &last.standing.then) == (standing.score, &standing.then));
    let rank = style.following(last.map_or(0, |last| last.rank), place, is_tied);
    CopiedRow { place, rank, number, standing }
}

pub(crate) fn is_being_made(copies: &[StoredCopy]) -> bool {
    copies.iter().any(|copy| !copy.is_published && copy.touched_at > wall_time() - SILENCE_MAX)
}
