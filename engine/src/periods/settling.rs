//! Takes each period that is over from its settlement to its clearing.

use std::time::Duration;

use scoregate_ledger::{Listing, NewCopy, Patch, PeriodRow, Series};
use scoregate_model::{Board, Millis, Period, Seq, Settle, Span};

use super::closing::{Closing, Finalizing, Settled};
use super::{COPYING_LEASE, Settlements, copying};
use crate::base::{Actor, EngineError, Result};
use crate::projection::View;
use crate::query::{Sorted, find_period};

/// A period is left alone until it has not changed for this long, so that one action gives one revision.
const QUIET: Span = Span(1_000);
const DETECTORS_PATIENCE: Duration = Duration::from_secs(15);
const ATTEMPTS: usize = 3;
/// About what a copy's row takes, with its indexes.
const ROW_BYTES: i64 = 150;

/// Each is tended by a job of its own, so that no backlog stands in front of the period that has just closed.
#[derive(Clone, Copy)]
pub(crate) enum Age {
    LastClosed,
    Older,
}

fn named_period<'a>(view: &'a View, board: &str, wanted: &str, now: Millis) -> Result<(&'a Board, Period)> {
    let board = view.board(board)?;
    let period = find_period(board, Some(wanted), now)?.ok_or_else(|| super::never_settled(&board.name))?;
    Ok((view.catalog.in_period(board, Some(period.start)), period))
}

fn series_of(board: &Board, period: &Period) -> Series {
    Series { board: board.family, period: Some(period.start), is_snapshot: false }
}

impl Settlements {
    /// Settles a period as soon as the detectors have caught up, whatever cases are open. An unchanged table keeps its revision.
    pub async fn settle(&self, board: &str, period: &str, actor: Actor) -> Result<Settled> {
        let actor = actor.checked()?;
        let view = self.projections.fresh_view().await?;
        let (board, period) = named_period(&view, board, period, self.log.now())?;
        if self.log.now() < board.closes_at(&period) {
            let (name, until) = (&period.name, board.closes_at(&period));
            let reason = format!("the period {name} is not over: it takes results until {until}");
            return Err(EngineError::Refused(reason));
        }
        self.scanner.catch_up_within(DETECTORS_PATIENCE).await?;
        // An erasure changes the table, but not what was settled.
        let row = self.log.read().await?.period(board.family, period.start).await?;
        if let Some(settlement) = row.settlement.as_ref().filter(|_| row.is_up_to_date()) {
            return Ok(Settled { seq: self.projections.head(), revision: settlement.revision });
        }
        // Somebody is waiting, so another gateway's copy is raced and not waited for.
        let _turn = self.copying.lock().await;
        let lease = self.log.copying_lease(series_of(board, &period), COPYING_LEASE).seize().await?;
        lease.release_after(self.revise(board, &period, false, &actor)).await?.ok_or(EngineError::Overloaded)
    }

    /// Marks the newest revision as the one that prizes are paid on, unless an open case could change them.
    pub async fn finalize(
        &self,
        board: &str,
        period: &str,
        (revision, despite_cases): (i64, bool),
        actor: Actor,
    ) -> Result<Settled> {
        let view = self.projections.fresh_view().await?;
        let (board, period) = named_period(&view, board, period, self.log.now())?;
        for _ in 0..ATTEMPTS {
            self.scanner.catch_up_within(DETECTORS_PATIENCE).await?;
            // All the cases are gone through here, and under the head lock only those that have changed since.
            let mut session = self.log.read().await?;
            let found_at = session.head().await?.position.seq;
            let cases = match session.period(board.family, period.start).await?.settlement {
                Some(settlement) if settlement.final_revision.is_some() => Default::default(),
                _ => self.waits.of(&mut session, board, &period).await?.all_cases().await?,
            };
            drop(session);
            let prize_ranks = board.upkeep.prize_ranks;
            let closing =
                Closing::Finalize(Finalizing { revision, despite_cases, cases, found_at, prize_ranks });
            if let Some(settled) = self.close_period((board, period.start), closing, actor.clone()).await? {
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
        actor: &Actor,
    ) -> Result<Option<Settled>> {
        let series = series_of(board, period);
        // A commit that was under way as the period closed belongs in the first revision, but a table
        // that never stops changing must still get one.
        for attempt in 1..=ATTEMPTS {
            let (id, mut session) = (self.log.begin_copy(series).await?, self.log.read_steadily().await?);
            let as_of_seq = session.head().await?.position.seq;
            if waits_for_cases
                && self.waits.of(&mut session, board, period).await?.any_case().await?.is_some()
            {
                break;
            }
            let ties = session.period(board.family, period.start).await?.ties(board);
            let (copies, listing) =
                (session.copies(series).await?, Listing::of_period(board.id, series.period));
            let mut sorted =
                Sorted::read(session, board, ties, listing, Some((period, self.log.key()))).await?;
            let (newest, base) = (copies.first(), copies.first().map_or(id, |newest| newest.base));
            let (checksum, patch) = match newest {
                Some(_) => copying::compare(&self.log, (base, period.start), &mut sorted).await?,
                None => Default::default(),
            };
            // Each patch repeats the last, so once they outweigh a copy the next ones had better start afresh.
            let patched: i64 =
                copies.iter().filter(|copy| copy.base == base).map(|copy| copy.patch_bytes).sum();
            let settle = |checksum, base, patch| {
                let copy = NewCopy { id, as_of_seq, checksum, base, patch };
                Closing::Settle { copy, ties, insist: attempt == ATTEMPTS }
            };
            let closing = match patch {
                _ if newest.is_some_and(|newest| newest.checksum == checksum) => {
                    Closing::Confirm { as_of_seq, checksum }
                }
                Some(patch) if patched < ROW_BYTES * sorted.total as i64 => {
                    // A patch cannot be searched, and a group that no row has loses its name.
                    if board.is_of_groups() {
                        self.log.extend_copy(id, &patch.added()).await?;
                    }
                    settle(checksum, base, patch)
                }
                _ => settle(copying::store(&self.log, id, &mut sorted).await?, id, Patch::default()),
            };
            let settled = self.close_period((board, period.start), closing, actor.clone()).await?;
            if settled.is_some() {
                return Ok(settled);
            }
        }
        Ok(None)
    }

    /// Settles and revises the periods that are due, and clears those that have been kept long enough. Returns when
    /// there is next something to do.
    pub(crate) async fn tend_periods(&self, age: Age) -> Result<Millis> {
        let (catalog, mut due) = (self.projections.catalog(), Millis::MAX);
        for board in catalog.boards.values() {
            let (Some(schedule), grace) = (&board.ranking.schedule, board.upkeep.grace) else { continue };
            let closed_by = self.log.now() - grace;
            due = schedule.next_boundary(closed_by).map_or(due, |next| due.min(next + grace));
            let Some(last) = schedule.find("previous", closed_by) else { continue };
            let mut session = self.log.read().await?;
            let mut rows = match age {
                Age::LastClosed => vec![session.period(board.family, last.start).await?],
                Age::Older => session.uncleared_periods(board.family).await?,
            };
            // One in which nobody has a place is settled all the same, unless it was over before there was a board.
            let is_due = |row: &PeriodRow| {
                row.revise_seq > Seq(0)
                    || row.settlement.is_some()
                    || board.period_of(row.start).map(|own| own.end) > board.added_at
            };
            rows.retain(|row| {
                is_due(row)
                    && row.cleared_seq.is_none()
                    && (row.start < last.start) == matches!(age, Age::Older)
            });
            let waiting = self.waits.still_waiting(&mut session, (&catalog, board), &rows).await?;
            drop(session);
            for row in &rows {
                due = due.min(match (waiting.get(&row.start), board.period_of(row.start)) {
                    (Some(&until), _) => until,
                    (None, Some(period)) if period.start == row.start => {
                        let board = catalog.in_period(board, Some(row.start));
                        self.tend_period(board, &period, row).await?
                    }
                    // It is of a season that was removed, or never came to be.
                    (None, _) => Millis::MAX,
                });
            }
        }
        Ok(due)
    }

    /// Returns when to look at it again.
    async fn tend_period(&self, board: &Board, period: &Period, row: &PeriodRow) -> Result<Millis> {
        let series = series_of(board, period);
        let waits_for_cases = match (&row.settlement, board.upkeep.settle) {
            (Some(settlement), _) if row.is_up_to_date() => {
                let kept_until = settlement.settled_at + board.upkeep.keep;
                if kept_until <= self.log.now() {
                    self.drop_snapshots(Series { is_snapshot: true, ..series }, 0).await?;
                    self.close_period((board, period.start), Closing::Clear, Actor::default()).await?;
                }
                return Ok(kept_until);
            }
            (None, Settle::Manual) => return Ok(Millis::MAX),
            (settlement, mode) => settlement.is_none() && mode == Settle::Reviewed,
        };
        let has_case =
            async || self.waits.of(&mut self.log.read().await?, board, period).await?.any_case().await;
        if row.changed_at <= self.log.now() - QUIET
            && self.scanner.has_passed(row.changed_seq, board.closes_at(period)).await?
            && !(waits_for_cases && has_case().await?.is_some())
        {
            self.as_copier(series, self.revise(board, period, waits_for_cases, &Actor::default())).await?;
        }
        Ok(Millis::MIN)
    }
}
