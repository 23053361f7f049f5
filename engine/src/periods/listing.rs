//! Lists of a board's periods and segments, from the ledger.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use scoregate_model::{CaseId, Millis, Settle, TableKey, limits};
use serde::{Deserialize, Serialize};

use super::Settlements;
use crate::base::{Paging, Result, Whence, cut_page, page_number, within};
use crate::query::{Scope, Target, cursor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PeriodState {
    Upcoming,
    Running,
    /// It has ended, and still takes results.
    Grace,
    /// It is closed, and not yet settled.
    Closed,
    Settled,
    Final,
}

serde_plain::derive_display_from_serialize!(PeriodState);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PeriodView {
    pub name: String,
    pub start: Millis,
    pub end: Millis,
    pub state: PeriodState,
    pub revision: Option<i64>,
    pub final_revision: Option<i64>,
    pub checksum: Option<String>,
    /// The table may have changed since the newest revision.
    pub outdated: bool,
    /// It has left the sorted sets, and is read from the ledger.
    pub cleared: bool,
    /// One of the open cases that its settlement waits for.
    pub waiting_for_case: Option<CaseId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Periods {
    /// Newest first.
    pub periods: Vec<PeriodView>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Segments {
    /// The tags of each.
    pub segments: Vec<BTreeMap<String, String>>,
    pub next: Option<String>,
}

impl Settlements {
    /// The current period, every season, and each other period that has had a standing or been settled.
    pub async fn periods(&self, board: &str, cursor: Option<&str>, limit: u64) -> Result<Periods> {
        within("limit", limit, 1..=limits::PAGE)?;
        let before = page_number(cursor, i64::MAX)?;
        let (view, mut session, now) = (self.projections.view(), self.log.read().await?, self.log.now());
        let board = view.board(board)?;
        let rows = session.periods(board.family, Millis(before), limit as i64 + 1).await?;

        let starts = rows.iter().map(|row| row.start).chain([now]);
        let known = starts.filter_map(|at| board.period_of(at)).chain(board.seasons().iter().cloned());
        let known: BTreeMap<_, _> =
            known.filter(|period| period.start.0 < before).map(|period| (period.start, period)).collect();
        let (has_more, mut periods) = (known.len() as u64 > limit, Vec::new());
        for period in known.into_values().rev().take(limit as usize) {
            let row = rows.iter().find(|row| row.start == period.start).cloned().unwrap_or_default();
            let state = match &row.settlement {
                Some(settlement) if settlement.final_revision.is_some() => PeriodState::Final,
                Some(_) => PeriodState::Settled,
                None if now < period.start => PeriodState::Upcoming,
                None if now < period.end => PeriodState::Running,
                None if now < board.closes_at(&period) => PeriodState::Grace,
                None => PeriodState::Closed,
            };
            let is_reviewed = state == PeriodState::Closed && board.upkeep.settle == Settle::Reviewed;
            periods.push(PeriodView {
                waiting_for_case: if is_reviewed {
                    let board = view.catalog.in_period(board, Some(period.start));
                    self.waits.of(&mut session, board, &period).await?.any_case().await?
                } else {
                    None
                },
                name: period.name,
                start: period.start,
                end: period.end,
                state,
                outdated: row.settlement.is_some() && !row.is_up_to_date(),
                cleared: row.cleared_seq.is_some(),
                revision: row.settlement.as_ref().map(|settlement| settlement.revision),
                final_revision: row.settlement.as_ref().and_then(|settlement| settlement.final_revision),
                checksum: row.settlement.map(|settlement| settlement.checksum),
            });
        }
        let next = periods.last().filter(|_| has_more).map(|last| last.start.0.to_string());
        Ok(Periods { next, periods })
    }

    /// The segments in which somebody is listed: in the scope's period, or else in any.
    pub async fn segments(
        &self,
        board: &str,
        scope: &Scope,
        Paging { whence, limit, .. }: Paging,
    ) -> Result<Segments> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = match (&scope.period, &scope.ranking) {
            (None, None) if scope.tags.is_empty() && scope.bucket_of.is_none() => {
                Target::of(view.board(board)?, &TableKey::OVERALL)
            }
            _ => cursor::pin(scope, &whence).whole_period(&view, board, self.log.now())?,
        };
        let (board, mut session) = (target.board, self.log.read().await?);
        let past = match &whence {
            Whence::Cursor(cursor) => cursor::read_in_period(&target, cursor)?.1,
            Whence::Offset(_) => target.table.clone(),
        };
        let mut tables = if scope.period.is_some() {
            session.segments_past(board.id, &past, limit + 1).await?
        } else {
            session.segments_of_any_period(board.id, &past, limit + 1).await?
        };
        let next = cut_page(&mut tables, limit).map(|last| cursor::write(&target, (0, last, 0)));
        Ok(Segments { next, segments: tables.iter().map(|table| board.tags_of(table)).collect() })
    }
}
