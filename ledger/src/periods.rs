//! Where each period of a board stands.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_model::{Board, CaseId, FamilyId, Millis, Period, PlayerNumber, Seq, Tiers, Ties};
use serde::{Deserialize, Serialize};

use crate::sql::Param::{self, Int};
use crate::sql::{Input, Insert, Lookup, Packed, pack};
use crate::{Result, Session, Writer};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PeriodRow {
    pub start: Millis,
    pub changed_seq: Seq,
    /// The last change that calls for a new revision, and when it was made.
    pub revise_seq: Seq,
    pub changed_at: Millis,
    /// The newest revision was found true at this entry.
    pub checked_seq: Seq,
    /// The entry that let it leave the sorted sets.
    pub cleared_seq: Option<Seq>,
    pub settlement: Option<Settlement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub revision: i64,
    pub checksum: String,
    pub final_revision: Option<i64>,
    /// As of the first revision.
    pub settled_at: Millis,
    pub ties: Ties,
    #[serde(default)]
    pub tiers: Tiers,
}

impl PeriodRow {
    /// A settled period keeps the tie rule that it was first settled by.
    pub fn ties(&self, board: &Board) -> Ties {
        let settlement = self.settlement.as_ref().filter(|_| board.decides(Some(self.start)));
        settlement.map_or(board.live().ties, |settlement| settlement.ties)
    }

    pub fn is_up_to_date(&self) -> bool {
        self.settlement.is_some() && self.revise_seq <= self.checked_seq
    }
}

/// The periods that a commit changes, and whether that calls for a new revision.
pub type PeriodMarks = BTreeMap<(FamilyId, Millis), bool>;

pub(crate) fn insert(marks: &PeriodMarks, seq: Seq, now: Millis) -> Insert {
    let input = Input::default()
        .ints("board", marks.keys().map(|key| key.0.0))
        .ints("start", marks.keys().map(|key| key.1.0))
        .ints("changed_seq", marks.keys().map(|_| seq.0))
        .ints("revise_seq", marks.values().map(|&revises| if revises { seq.0 } else { 0 }))
        .ints("changed_at", marks.values().map(|&revises| if revises { now.0 } else { 0 }));
    let on_conflict = "ON CONFLICT (game, board, start) DO UPDATE SET changed_seq = excluded.changed_seq, changed_at = CASE WHEN excluded.revise_seq = 0 THEN periods.changed_at ELSE excluded.changed_at END,
                       revise_seq = CASE WHEN excluded.revise_seq = 0 THEN periods.revise_seq ELSE excluded.revise_seq END";
    Insert { table: "periods", input, on_conflict }
}

const COLUMNS: &str = "t.board, t.start, t.changed_seq, t.revise_seq, t.changed_at, t.checked_seq, nullif(t.cleared_seq, 0), t.settlement";

type Stored = (FamilyId, Millis, Seq, Seq, Millis, Seq, Option<Seq>, Option<Packed<Settlement>>);

fn period_row(row: Stored) -> PeriodRow {
    let (_, start, changed_seq, revise_seq, changed_at, checked_seq, cleared_seq, settlement) = row;
    let settlement = settlement.map(|packed| packed.0);
    PeriodRow { start, changed_seq, revise_seq, changed_at, checked_seq, cleared_seq, settlement }
}

impl Session {
    async fn periods_where(&mut self, clauses: &str, params: &[Param<'_>]) -> Result<Vec<PeriodRow>> {
        let sql = format!("SELECT {COLUMNS} FROM periods t WHERE game = $1 AND board = $2 AND {clauses}");
        Ok(self.query(&sql, params).await?.into_iter().map(period_row).collect())
    }

    /// Those with no standing yet are left out.
    pub async fn periods_among(
        &mut self,
        wanted: &[(FamilyId, Millis)],
    ) -> Result<BTreeMap<(FamilyId, Millis), PeriodRow>> {
        let matching = "t.game = $1 AND t.board = i.board AND t.start = i.start";
        let lookup = Lookup { select: COLUMNS, table: "periods", matching, first: "" };
        let input = Input::default()
            .ints("board", wanted.iter().map(|key| key.0.0))
            .ints("start", wanted.iter().map(|key| key.1.0));
        let rows = self.lookup::<Stored>(lookup, &[], input).await?;
        Ok(rows.into_iter().map(|row| ((row.0, row.1), period_row(row))).collect())
    }

    /// A period with no standing yet gets a blank row.
    pub async fn period(&mut self, board: FamilyId, start: Millis) -> Result<PeriodRow> {
        let row = self.periods_where("start = $3", &[Int(board.0), Int(start.0)]).await?.pop();
        Ok(row.unwrap_or(PeriodRow { start, ..PeriodRow::default() }))
    }

    /// Newest first.
    pub async fn periods(&mut self, board: FamilyId, before: Millis, limit: i64) -> Result<Vec<PeriodRow>> {
        self.periods_where(
            "start < $3 ORDER BY start DESC LIMIT $4",
            &[Int(board.0), Int(before.0), Int(limit)],
        )
        .await
    }

    pub async fn uncleared_periods(&mut self, board: FamilyId) -> Result<Vec<PeriodRow>> {
        self.periods_where("cleared_seq = 0 ORDER BY start", &[Int(board.0)]).await
    }

    /// The periods whose tables belong in the sorted sets. On an all-time board that is one None.
    pub async fn periods_in_sets(&mut self, board: &Board) -> Result<Vec<Option<Millis>>> {
        if board.ranking.schedule.is_none() {
            return Ok(vec![None]);
        }
        Ok(self.uncleared_periods(board.family).await?.iter().map(|row| Some(row.start)).collect())
    }

    /// Those of these cases that have a result which was played in the period.
    pub async fn cases_played_in(&mut self, cases: &[CaseId], period: &Period) -> Result<Vec<CaseId>> {
        let matching = "t.case_id = i.id AND t.game = $1 AND t.at + 0 >= $2 AND t.at + 0 < $3";
        let lookup = Lookup { select: "i.id", table: "log", matching, first: "LIMIT 1" };
        let input = Input::default().ints("id", cases.iter().map(|case| case.0));
        let rows = self.lookup(lookup, &[Int(period.start.0), Int(period.end.0)], input).await?;
        Ok(rows.into_iter().map(|(case,)| case).collect())
    }

    /// The players whom an entry past `after` could have given a case, or a part in the period.
    pub async fn players_stirred(&mut self, after: Seq, period: &Period) -> Result<Vec<PlayerNumber>> {
        const ENTRIES_A_PAGE: i64 = 8_192;
        let sql = "SELECT DISTINCT coalesce(held_by, player) FROM log WHERE game = $1 AND seq > $2 AND player + 0 > 0
            AND (state IS NULL OR case_id + 0 > 0 OR at + 0 < $3)";
        let mut players: BTreeSet<_> =
            self.column(sql, &[Int(after.0), Int(period.end.0)]).await?.into_iter().collect();
        for from in (after.0..self.end_of_sealed(after).await?.0).step_by(ENTRIES_A_PAGE as usize) {
            for row in self.sealed_between(Seq(from), Seq(from + ENTRIES_A_PAGE)).await? {
                let result = row.result()?.result;
                players.extend((result.at < period.end).then_some(result.player));
            }
        }
        Ok(players.into_iter().collect())
    }
}

impl Writer {
    /// With its settlements, snapshots and reports.
    pub async fn drop_periods(&mut self, board: FamilyId) -> Result<()> {
        for change in ["DELETE FROM periods", "DELETE FROM reports", "UPDATE copies SET state = 2"] {
            self.execute(&format!("{change} WHERE game = $1 AND board = $2"), &[Int(board.0)]).await?;
        }
        Ok(())
    }

    /// Writes what settling, finalizing and clearing change.
    pub async fn put_period(&mut self, board: FamilyId, row: &PeriodRow) -> Result<()> {
        let one = |value: i64| [value].into_iter();
        let input = Input::default()
            .ints("board", one(board.0))
            .ints("start", one(row.start.0))
            .ints("checked_seq", one(row.checked_seq.0))
            .ints("cleared_seq", one(row.cleared_seq.unwrap_or_default().0))
            .blobs("settlement", [row.settlement.as_ref().map(pack)].into_iter());
        let on_conflict = "ON CONFLICT (game, board, start) DO UPDATE
                           SET checked_seq = excluded.checked_seq, cleared_seq = excluded.cleared_seq, settlement = excluded.settlement";
        self.insert(Insert { table: "periods", input, on_conflict }).await
    }
}
