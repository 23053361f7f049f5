//! Takes each period that is over from its settlement to the unlinking of its sets.

use scoregate_ledger::{PeriodRow, Series};
use scoregate_model::{Board, InvalidField, Period, Settle, Span};

use crate::admission::{Closing, Ranked};
use crate::copying::{Maker, is_being_made};
use crate::scope::find_period;
use crate::{Actor, EngineError, Game, Result, Settled, wall_time};

/// A period is left alone until it has not changed for this long, so that one action gives one revision.
const QUIET: Span = Span(1_000);
const ATTEMPTS: usize = 3;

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
        // An erasure changes the table, but not what was settled.
        let row = self.log.read().await?.period(board.id, period.start).await?;
        if let Some(settlement) = row.settlement.as_ref().filter(|_| row.is_up_to_date()) {
            return Ok(Settled { seq: self.head(), revision: settlement.revision });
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
