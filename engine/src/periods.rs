//! Reads of a board's periods, settlements and snapshots, all from the ledger.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use scoregate_ledger::{Series, Session, StoredCopy};
use scoregate_model::{CaseId, Millis, Period, Player, PlayerNumber, Seq, Settle, Standing, limits};
use serde::{Deserialize, Serialize};

use crate::boards::within;
use crate::scope::Target;
use crate::{EngineError, Game, Kind, Paging, Result, Scope, Whence, cursor, wall_time};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    Settlement,
    Snapshot,
}

/// A page of one revision of a settlement, or of one snapshot.
#[derive(Clone, Debug)]
pub struct KeptTable {
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    pub revision: i64,
    /// Every one that is kept, newest first.
    pub revisions: Vec<i64>,
    /// The table may have changed since the newest revision.
    pub outdated: bool,
    pub final_revision: Option<i64>,
    pub created_at: Millis,
    pub checksum: String,
    pub total: u64,
    pub entries: Vec<KeptEntry>,
    pub next: Option<String>,
    pub previous: Option<String>,
}

#[derive(Clone, Debug)]
pub struct KeptEntry {
    pub rank: u64,
    /// None once erased.
    pub player: Option<Player>,
    pub number: PlayerNumber,
    pub standing: Standing,
}

/// Who has another rank than in the revision before.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moves {
    pub period: Option<Period>,
    pub revision: i64,
    /// Those who left come first, and then the rest by their new rank.
    pub moved: Vec<Move>,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    pub player: Option<Player>,
    pub from: Option<u64>,
    pub to: Option<u64>,
}

/// The published copies, newest first, and the place among them of the one that is wanted.
async fn revisions(
    session: &mut Session,
    target: &Target<'_>,
    kept: Kept,
    wanted: Option<i64>,
) -> Result<(Vec<StoredCopy>, usize)> {
    let mut copies = session
        .copies(Series {
            board: target.board.id,
            period: target.table.period(),
            is_snapshot: kept == Kept::Snapshot,
        })
        .await?;
    copies.retain(|copy| copy.is_published);
    copies.sort_by_key(|copy| -copy.revision);
    let (place, label) = (
        copies.iter().position(|copy| wanted.is_none_or(|wanted| copy.revision == wanted)),
        target.board.label(&target.table),
    );
    match (place, wanted, kept) {
        (Some(place), ..) => Ok((copies, place)),
        (None, Some(revision), _) if !copies.is_empty() => {
            Err(EngineError::unknown(Kind::Revision, revision))
        }
        (None, _, Kept::Settlement) => Err(EngineError::unknown(Kind::Settlement, label)),
        (None, _, Kept::Snapshot) => Err(EngineError::unknown(Kind::Snapshot, label)),
    }
}

impl Game {
    /// The current period, every season, and each other period that has had a standing or been settled.
    pub async fn periods(&self, board: &str, cursor: Option<&str>, limit: u64) -> Result<Periods> {
        within("limit", limit, 1..=limits::PAGE)?;
        let before = cursor::number(cursor, i64::MAX)?;
        let (view, mut session, now) = (self.view(), self.log.read().await?, wall_time());
        let board = view.board(board)?;
        let rows = session.periods(board.id, Millis(before), limit as i64 + 1).await?;
        let seasons =
            board.ranking.schedule.as_ref().and_then(|schedule| schedule.seasons()).unwrap_or_default();
        let known = rows
            .iter()
            .map(|row| row.start)
            .chain([now])
            .filter_map(|at| board.period_of(at))
            .chain(seasons.iter().cloned());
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
                waiting_for_case: if is_reviewed { session.open_case_in(&period).await? } else { None },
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
        Ok(Periods {
            next: periods.last().filter(|_| has_more).map(|last| last.start.0.to_string()),
            periods,
        })
    }

    /// The tags of each of a board's segments, in the order that a checksum takes them.
    pub async fn segments(&self, board: &str) -> Result<Vec<BTreeMap<String, String>>> {
        let view = self.view();
        let board = view.board(board)?;
        Ok(self
            .log
            .read()
            .await?
            .segments(board.id)
            .await?
            .iter()
            .map(|segment| Target::of(board, segment).scope().tags)
            .collect())
    }

    /// Of the newest revision, unless one is named or the cursor is of one.
    pub async fn kept_table(
        &self,
        board: &str,
        scope: &Scope,
        (kept, revision): (Kept, Option<i64>),
        paging: Paging,
    ) -> Result<KeptTable> {
        let Paging { whence, limit, .. } = paging;
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).target(view.board(board)?, wall_time())?;
        let (revision, after, through) = match whence {
            Whence::Offset(offset) => (revision, offset, u64::MAX),
            Whence::Cursor(cursor) => cursor::read_in_copy(target, &cursor)
                .map(|(revision, after, through)| (Some(revision), after, through))?,
        };
        // A snapshot can be dropped while it is read.
        let mut session = self.log.read_steadily().await?;
        let (copies, place) = revisions(&mut session, target, kept, revision).await?;
        let (copy, revision) = (&copies[place], copies[place].revision);
        let total = session.copied_total(copy.id, &target.table).await?;
        let (after, through) = if through == u64::MAX {
            (after.min(total), (after.min(total) + limit).min(total))
        } else {
            (through.min(total).saturating_sub(limit), through.min(total))
        };
        let rows = session.copied_rows(copy.id, &target.table, after, through - after).await?;
        let row = match (&target.period, kept) {
            (Some(period), Kept::Settlement) => Some(session.period(target.board.id, period.start).await?),
            _ => None,
        };
        Ok(KeptTable {
            as_of_seq: copy.as_of_seq,
            period: target.period.clone(),
            revision,
            revisions: copies.iter().map(|copy| copy.revision).collect(),
            outdated: row.as_ref().is_some_and(|row| !row.is_up_to_date()),
            final_revision: row.and_then(|row| row.settlement?.final_revision),
            created_at: copy.touched_at,
            checksum: copy.checksum.clone(),
            total,
            entries: rows
                .into_iter()
                .map(|(row, player)| KeptEntry {
                    rank: row.rank,
                    player,
                    number: row.number,
                    standing: row.standing,
                })
                .collect(),
            next: (through < total).then(|| cursor::write_in_copy(target, revision, through, u64::MAX)),
            previous: (after > 0).then(|| cursor::write_in_copy(target, revision, 0, after)),
        })
    }

    /// The first revision has none.
    pub async fn moves(
        &self,
        board: &str,
        scope: &Scope,
        revision: Option<i64>,
        Paging { whence, limit, .. }: Paging,
    ) -> Result<Moves> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).target(view.board(board)?, wall_time())?;
        let (revision, mut in_old, mut in_new) = match whence {
            Whence::Offset(_) => (revision, 0, 0),
            Whence::Cursor(cursor) => cursor::read_in_copy(target, &cursor)
                .map(|(revision, old, new)| (Some(revision), old, new))?,
        };
        let mut session = self.log.read().await?;
        let (copies, place) = revisions(&mut session, target, Kept::Settlement, revision).await?;
        let (new, mut moved) = (&copies[place], Vec::new());
        if let Some(old) = copies.get(place + 1) {
            if in_new == 0 {
                for row in session.moved_rows([old.id, new.id], &target.table, true, (in_old, limit)).await? {
                    in_old = row.place;
                    moved.push(Move { player: row.player, from: Some(row.rank), to: None });
                }
            }
            for row in session
                .moved_rows([new.id, old.id], &target.table, false, (in_new, limit - moved.len() as u64))
                .await?
            {
                in_new = row.place;
                moved.push(Move { player: row.player, from: row.other_rank, to: Some(row.rank) });
            }
        }
        let next = (moved.len() as u64 == limit)
            .then(|| cursor::write_in_copy(target, new.revision, in_old, in_new));
        Ok(Moves { period: target.period.clone(), revision: new.revision, moved, next })
    }
}
