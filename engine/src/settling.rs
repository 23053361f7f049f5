//! Writes ranked copies of a period's tables, as settlements and as snapshots, from the ledger alone
//! and in bounded memory. Any gateway may do it: a copy counts only once one commit publishes it.

use std::fmt::Write as _;
use std::time::{Duration, Instant};

use scoregate_ledger::{CopiedRow, CopyId, PeriodRow, Series, Sorter, StoredCopy};
use scoregate_model::{
    Board, Encoding, InvalidField, Millis, Period, PlayerNumber, Ranks, Seq, Settle, Sharding, Span,
    Standing, TableKey, Ties,
};
use scoregate_ranker::Codec;
use sha2::{Digest, Sha256};

use crate::admission::{Closing, Ranked};
use crate::scope::find_period;
use crate::{Actor, EngineError, Game, Result, Settled, wall_time};

const ROWS_A_PAGE: usize = 2_000;
/// A period is left alone until it has not changed for this long, so that one action gives one revision.
const QUIET: Span = Span(1_000);
const HEARTBEAT: Duration = Duration::from_millis(500);
/// Another gateway takes over from a maker who has been silent for this long.
const SILENCE_MAX: Span = Span(3_000);
const ATTEMPTS: usize = 3;

/// One period's tables at one entry, in order.
struct Sorted {
    sorter: Sorter,
    tables: Vec<TableKey>,
    as_of_seq: Seq,
}

/// A copy that is being made.
struct Maker<'a> {
    game: &'a Game,
    board: &'a Board,
    copy: CopyId,
    heard_at: Instant,
}

impl<'a> Maker<'a> {
    async fn begin(game: &'a Game, board: &'a Board, series: Series) -> Result<Self> {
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
    async fn sort(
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
            let mut after = PlayerNumber(0);
            loop {
                let page = session.listed(self.board.id, table, after, ROWS_A_PAGE).await?;
                let Some(last) = page.last() else { break };
                after = last.number;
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
    async fn rank(&mut self, sorted: &mut Sorted, keep: bool) -> Result<String> {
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
    let rank = match (style, last) {
        (Ranks::Unique, _) | (_, None) => place,
        (_, Some(last)) if (last.standing.score, &last.standing.then) == (standing.score, &standing.then) => {
            last.rank
        }
        (Ranks::Shared, _) => place,
        (Ranks::Dense, Some(last)) => last.rank + 1,
    };
    CopiedRow { place, rank, number, standing }
}

fn is_being_made(copies: &[StoredCopy]) -> bool {
    copies.iter().any(|copy| !copy.is_published && copy.touched_at > wall_time() - SILENCE_MAX)
}

fn named_period(board: &Board, wanted: &str) -> Result<Period> {
    let all_time = || {
        InvalidField::new("period", format!("the board {} is all-time, so it is never settled", board.name))
    };
    Ok(find_period(board, Some(wanted), wall_time())?.ok_or_else(all_time)?)
}

impl Game {
    /// Settles a period now, whatever it was waiting for. An unchanged table keeps its revision.
    pub async fn settle(&self, board: &str, period: &str, actor: Actor) -> Result<Settled> {
        self.learn_head().await?;
        let view = self.view();
        let (board, period) =
            view.board(board).and_then(|board| Ok((board, named_period(board, period)?)))?;
        if wall_time() < board.closes_at(&period) {
            return Err(EngineError::Refused(format!(
                "the period {} is not over: it takes results until {}",
                period.name,
                board.closes_at(&period)
            )));
        }
        self.revise(board, &period, false, actor).await?.ok_or(EngineError::Overloaded)
    }

    /// Marks the newest revision as the one that prizes are paid on.
    pub async fn finalize(&self, board: &str, period: &str, revision: i64, actor: Actor) -> Result<Settled> {
        let view = self.view();
        let board = view.board(board)?;
        let closing = self.close_period(
            (board.id, named_period(board, period)?.start),
            Closing::Finalize(revision),
            actor,
        );
        closing.await?.ok_or(EngineError::Overloaded)
    }

    async fn revise(
        &self,
        board: &Board,
        period: &Period,
        waits_for_cases: bool,
        actor: Actor,
    ) -> Result<Option<Settled>> {
        let _turn = self.copying.lock().await;
        // A commit that was under way as the period closed belongs in the first revision, but a table
        // that never stops changing must still get one.
        for attempt in 1..=ATTEMPTS {
            let settlement = self.log.read().await?.period(board.id, period.start).await?.settlement;
            let ties = settlement.as_ref().map_or(board.live().ties, |settlement| settlement.ties);
            let mut maker = Maker::begin(
                self,
                board,
                Series { board: board.id, period: Some(period.start), is_snapshot: false },
            )
            .await?;
            let copy = maker.copy;
            let Some(mut sorted) =
                maker.sort(Some(period.start), ties, waits_for_cases.then_some(period)).await?
            else {
                self.log.discard_copy(copy).await?;
                break;
            };
            let checksum = maker.rank(&mut sorted, settlement.is_none()).await?;
            let has_rows = settlement.as_ref().is_none_or(|old| old.checksum != checksum);
            if has_rows && settlement.is_some() {
                maker.rank(&mut sorted, true).await?;
            }
            let ranked = Ranked {
                as_of_seq: sorted.as_of_seq,
                checksum,
                ties,
                copy,
                has_rows,
                insist: attempt == ATTEMPTS,
            };
            let settled =
                self.close_period((board.id, period.start), Closing::Settle(ranked), actor.clone()).await?;
            // This leaves alone a copy that was published.
            self.log.discard_copy(copy).await?;
            if settled.is_some() {
                return Ok(settled);
            }
        }
        Ok(None)
    }

    /// Settles and revises the periods that are due, and clears those that have been kept long enough.
    pub(crate) async fn tend_periods(&self) -> Result<()> {
        let catalog = self.catalog();
        for board in catalog.boards.values() {
            let Some(schedule) = &board.ranking.schedule else { continue };
            let mut rows = self.log.read().await?.uncleared_periods(board.id).await?;
            // One in which nobody played has no row, and is settled all the same.
            let last_closed = schedule.find("previous", wall_time() - board.upkeep.grace);
            if let Some(period) = last_closed.filter(|period| {
                Some(period.end) > board.added_at && rows.iter().all(|row| row.start != period.start)
            }) {
                rows.push(self.log.read().await?.period(board.id, period.start).await?);
            }
            for row in rows.iter().filter(|row| row.cleared_seq.is_none()) {
                if let Some(period) =
                    board.period_of(row.start).filter(|period| board.closes_at(period) <= wall_time())
                {
                    self.tend_period(board, &period, row).await?;
                }
            }
        }
        Ok(())
    }

    async fn tend_period(&self, board: &Board, period: &Period, row: &PeriodRow) -> Result<()> {
        let series = Series { board: board.id, period: Some(period.start), is_snapshot: false };
        let waits_for_cases = match (&row.settlement, board.upkeep.settle) {
            (Some(settlement), _) if row.is_up_to_date() => {
                if settlement.settled_at + board.upkeep.keep <= wall_time() {
                    self.drop_snapshots(Series { is_snapshot: true, ..series }, 0).await?;
                    self.close_period((board.id, period.start), Closing::Clear, Actor::default()).await?;
                }
                return Ok(());
            }
            (None, Settle::Manual) => return Ok(()),
            (settlement, mode) => settlement.is_none() && mode == Settle::Reviewed,
        };
        let mut session = self.log.read().await?;
        let must_wait = row.changed_at > wall_time() - QUIET
            || (waits_for_cases && session.open_case_in(period).await?.is_some())
            || is_being_made(&session.copies(series).await?);
        drop(session);
        if !must_wait {
            self.revise(board, period, waits_for_cases, Actor::default()).await?;
        }
        Ok(())
    }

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
            let Some(mut sorted) = maker.sort(series.period, board.live().ties, None).await? else {
                continue;
            };
            let (checksum, revision) =
                (maker.rank(&mut sorted, true).await?, last.map_or(1, |last| last.revision + 1));
            let mut writer = self.log.write().await?;
            if writer.copies(series).await?.iter().all(|copy| copy.revision < revision) {
                let as_of_seq = sorted.as_of_seq;
                writer
                    .publish_copy(&StoredCopy {
                        id: maker.copy,
                        is_published: true,
                        revision,
                        as_of_seq,
                        touched_at: wall_time(),
                        checksum,
                    })
                    .await?;
            }
            writer.finish().await?;
            self.drop_snapshots(series, snapshots.keep as usize).await?;
        }
        Ok(())
    }

    async fn drop_snapshots(&self, series: Series, kept: usize) -> Result<()> {
        let copies = self.log.read().await?.copies(series).await?;
        let published: Vec<_> = copies.into_iter().filter(|copy| copy.is_published).collect();
        for copy in published.iter().skip(kept) {
            self.log.discard_copy(copy.id).await?;
        }
        Ok(())
    }

    /// Unlinks the sets of periods that the log has cleared.
    pub(crate) async fn drop_cleared_tables(&self) -> Result<()> {
        let view = self.view();
        for board in view.catalog.boards.values() {
            for layout in board.layouts.values() {
                let serving = view.follower(layout).status.borrow().serving.clone();
                let Some(generation) = serving.filter(|_| board.ranking.schedule.is_some()) else { continue };
                // A store that is down is tried again next time, and holds up no other.
                let Ok(tables) = generation.tables().await else { continue };
                let mut periods: Vec<_> =
                    tables.iter().filter_map(|table| Some((board.id, table.period()?))).collect();
                periods.dedup();
                let rows = self.log.read().await?.periods_among(&periods).await?;
                for table in tables {
                    let is_cleared =
                        table.period().and_then(|start| rows.get(&(board.id, start))?.cleared_seq).is_some();
                    if is_cleared && generation.drop_table(&table).await.is_err() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
