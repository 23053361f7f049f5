//! Takes each period that is over from its settlement to the unlinking of its sets.

use scoregate_ledger::{Patch, PeriodRow, Series};
use scoregate_model::{Board, InvalidField, Period, Settle, Span};

use crate::admission::{Closing, Finalizing, Ranked};
use crate::copying::{Maker, is_being_made};
use crate::follower::Follower;
use crate::scope::find_period;
use crate::waits::Wait;
use crate::{Actor, EngineError, Game, Result, Settled, wall_time};

/// A period is left alone until it has not changed for this long, so that one action gives one revision.
const QUIET: Span = Span(1_000);
const ATTEMPTS: usize = 3;
/// About what a copy's row takes, with its indexes.
const ROW_BYTES: u64 = 150;

fn named_period(board: &Board, wanted: &str) -> Result<Period> {
    let all_time = || {
        InvalidField::new("period", format!("the board {} is all-time, so it is never settled", board.name))
    };
    Ok(find_period(board, Some(wanted), wall_time())?.ok_or_else(all_time)?)
}

impl Game {
    /// Settles a period now, whatever it was waiting for. An unchanged table keeps its revision.
    pub async fn settle(&self, board: &str, period: &str, actor: Actor) -> Result<Settled> {
        let actor = actor.checked()?;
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

    /// Marks the newest revision as the one that prizes are paid on, unless an open case could change them.
    pub async fn finalize(
        &self,
        board: &str,
        period: &str,
        (revision, despite_cases): (i64, bool),
        actor: Actor,
    ) -> Result<Settled> {
        self.learn_head().await?;
        let view = self.view();
        let (board, period) =
            view.board(board).and_then(|board| Ok((board, named_period(board, period)?)))?;
        for _ in 0..ATTEMPTS {
            // All the cases are gone through here, and under the head lock only those that have changed since.
            let mut session = self.log.read().await?;
            let found_at = session.head().await?.position.seq;
            let cases = match session.period(board.id, period.start).await?.settlement {
                Some(settlement) if settlement.final_revision.is_some() => Default::default(),
                _ => Wait::begin(self, &mut session, board, &period).await?.all_cases().await?,
            };
            drop(session);
            let closing = Closing::Finalize(Finalizing {
                revision,
                despite_cases,
                cases,
                found_at,
                prize_ranks: board.upkeep.prize_ranks,
            });
            if let Some(settled) = self.close_period((board.id, period.start), closing, actor.clone()).await?
            {
                return Ok(settled);
            }
        }
        Err(EngineError::Overloaded)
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
            let series = Series { board: board.id, period: Some(period.start), is_snapshot: false };
            let mut maker = Maker::begin(self, board, series).await?;
            let (copy, mut session) = (maker.copy, self.log.read_steadily().await?);
            let as_of_seq = session.head().await?.position.seq;
            if waits_for_cases
                && Wait::begin(self, &mut session, board, period).await?.any_case().await?.is_some()
            {
                self.log.discard_copy(copy).await?;
                break;
            }
            let (ties, copies) =
                (session.period(board.id, period.start).await?.ties(board), session.copies(series).await?);
            let newest = copies.iter().max_by_key(|copy| copy.revision);
            // Each patch repeats the last, so once they outweigh a copy the next ones had better start afresh.
            let patched = |base| {
                copies.iter().filter(|copy| copy.base == base).map(|copy| copy.patch_bytes).sum::<u64>()
            };
            let mut sorted = maker.sort(session, ties).await?;
            let compared = match newest.filter(|newest| newest.is_published) {
                Some(newest) => Some((maker.compare(&mut sorted, newest.base).await?, newest)),
                None => None,
            };
            let (checksum, rows) = match compared {
                Some(((checksum, _), newest)) if checksum == newest.checksum => (checksum, None),
                Some(((checksum, Some(patch)), newest))
                    if patched(newest.base) < ROW_BYTES * sorted.total =>
                {
                    (checksum, Some((newest.base, patch)))
                }
                _ => (maker.store(&mut sorted).await?, Some((copy, Patch::default()))),
            };
            let ranked = Ranked { as_of_seq, checksum, ties, copy, rows, insist: attempt == ATTEMPTS };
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
            let waiting = self.waits.still_waiting(&mut self.log.read().await?, board, &rows).await?;
            for row in rows.iter().filter(|row| row.cleared_seq.is_none() && !waiting.contains(&row.start)) {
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
            || (waits_for_cases
                && Wait::begin(self, &mut session, board, period).await?.any_case().await?.is_some())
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
        for board in view.catalog.boards.values().filter(|board| board.ranking.schedule.is_some()) {
            for layout in board.layouts.values() {
                while self.drop_cleared_page(view.follower(layout)).await? {}
            }
        }
        Ok(())
    }

    /// Looks at the next few periods in a layout's store, so that the cost does not grow with their number.
    /// True if it unlinked any. A store that is down is tried again next time, and holds up no other.
    async fn drop_cleared_page(&self, follower: &Follower) -> Result<bool> {
        const TABLES_A_PAGE: usize = 128;
        let Some(generation) = follower.status.borrow().serving.clone() else { return Ok(false) };
        let after = follower.searched.lock().clone();
        let Ok(tables) = generation.periods(&after, TABLES_A_PAGE).await else { return Ok(false) };
        *follower.searched.lock() = tables.get(TABLES_A_PAGE - 1).cloned().unwrap_or_default();
        let periods: Vec<_> =
            tables.iter().filter_map(|table| Some((follower.board.id, table.period()?))).collect();
        let mut cleared = self.log.read().await?.periods_among(&periods).await?;
        cleared.retain(|_, row| row.cleared_seq.is_some());
        for row in cleared.values() {
            if generation.drop_period(row.start).await.is_err() {
                return Ok(false);
            }
        }
        Ok(!cleared.is_empty())
    }
}
