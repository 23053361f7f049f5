//! The entries that settle, finalize and clear a period.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use scoregate_ledger::{CopyId, LedgerError, Patch, Settlement, StoredCopy, Writes};
use scoregate_model::{BoardId, CaseId, Event, Millis, PeriodEvent, PeriodStep, Seq, Ties};
use serde::{Deserialize, Serialize};

use super::Settlements;
use super::waits::{Wait, Waits};
use crate::base::{Actor, EngineError, Kind, Result};
use crate::write::Admission;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    pub seq: Seq,
    pub revision: i64,
}

/// A period's tables as they were at one entry.
pub(crate) struct Ranked {
    pub(crate) as_of_seq: Seq,
    pub(crate) checksum: String,
    pub(crate) ties: Ties,
    pub(crate) copy: CopyId,
    /// The copy that holds its rows, which may be itself, and how it differs from that. None if the checksum was
    /// that of the newest revision.
    pub(crate) rows: Option<(CopyId, Patch)>,
    /// Publish it even if the tables have changed since.
    pub(crate) insist: bool,
}

pub(crate) struct Finalizing {
    pub(crate) revision: i64,
    pub(crate) despite_cases: bool,
    /// The open cases that could change the table, as found while the log stood at or past `found_at`.
    pub(crate) cases: BTreeSet<CaseId>,
    pub(crate) found_at: Seq,
    pub(crate) prize_ranks: Option<u64>,
}

pub(crate) enum Closing {
    Settle(Ranked),
    Finalize(Finalizing),
    Clear,
}

impl Settlements {
    /// None if the period has moved on, so that the step no longer applies.
    pub(super) async fn close_period(
        &self,
        period: (BoardId, Millis),
        closing: Closing,
        actor: Actor,
    ) -> Result<Option<Settled>> {
        let (waits, actor) = (self.waits.clone(), actor.checked()?);
        self.writer.run(move |admission| Box::pin(close(admission, waits, period, closing, actor))).await
    }
}

async fn close(
    admission: &mut Admission,
    waits: Waits,
    (board, start): (BoardId, Millis),
    closing: Closing,
    actor: Actor,
) -> Result<Option<Settled>> {
    let (mut writer, now) = admission.begin().await?;
    let known =
        admission.catalog.board_by_id(board).ok_or_else(|| EngineError::unknown(Kind::Board, board))?;
    let (head, mut row) = (writer.held_head(), writer.period(board, start).await?);
    let is_up_to_date = row.is_up_to_date();
    let refuse = |reason: String| Err(EngineError::Refused(reason));
    let step = match (closing, &mut row.settlement) {
        (Closing::Settle(ranked), Some(old))
            if ranked.as_of_seq < row.checked_seq || ranked.checksum == old.checksum =>
        {
            row.checked_seq = row.checked_seq.max(ranked.as_of_seq);
            None
        }
        (Closing::Settle(Ranked { rows: None, .. }), _) => return Ok(None),
        (Closing::Settle(ranked), _) if row.revise_seq > ranked.as_of_seq && !ranked.insist => {
            return Ok(None);
        }
        (
            Closing::Settle(Ranked { as_of_seq, checksum, ties, copy, rows: Some((base, patch)), .. }),
            settlement,
        ) => {
            let (revision, final_revision, settled_at) = (0, None, now);
            let new = settlement.get_or_insert(Settlement {
                revision,
                checksum: String::new(),
                final_revision,
                settled_at,
                ties,
            });
            (new.revision, new.checksum, row.checked_seq) = (new.revision + 1, checksum.clone(), as_of_seq);
            let published = StoredCopy {
                id: copy,
                base,
                patch_bytes: 0,
                revision: new.revision,
                as_of_seq,
                published_at: now,
                checksum: checksum.clone(),
            };
            match writer.publish_copy(&published, &patch).await {
                Err(LedgerError::WriteConflict) => return Ok(None),
                outcome => outcome?,
            }
            Some(PeriodStep::Settled { revision: new.revision, as_of_seq, checksum })
        }
        (Closing::Finalize(_), None) => return refuse("the period has not been settled".into()),
        (
            Closing::Finalize(Finalizing { revision, .. }),
            Some(Settlement { final_revision: Some(already), .. }),
        ) => {
            return match *already == revision {
                true => Ok(Some(Settled { seq: head.position.seq, revision })),
                false => refuse(format!("revision {already} is already final")),
            };
        }
        (
            Closing::Finalize(Finalizing { revision, despite_cases, mut cases, found_at, prize_ranks }),
            Some(settlement),
        ) => {
            // Otherwise the last prizes would have to be found again, which must not hold up the writer.
            let is_as_found =
                row.revise_seq.max(head.erased_seq) <= found_at && prize_ranks == known.upkeep.prize_ranks;
            if let Some(period) = known.period_of(start).filter(|_| is_as_found) {
                let mut wait = Wait::begin(&waits, &mut writer, known, &period).await?;
                cases.extend(wait.cases_stirred(found_at).await?);
            }
            if !cases.is_empty() && !despite_cases {
                return Err(EngineError::OpenCases(cases.into()));
            } else if revision != settlement.revision {
                return refuse(format!(
                    "revision {revision} is superseded or does not exist: the newest is {}",
                    settlement.revision
                ));
            } else if !is_up_to_date {
                return refuse(format!(
                    "revision {revision} is superseded: the table has changed since, so settle it again"
                ));
            } else if !is_as_found {
                return Ok(None);
            }
            settlement.final_revision = Some(revision);
            Some(PeriodStep::Finalized { revision, despite: cases.into() })
        }
        (Closing::Clear, _) if !is_up_to_date || row.cleared_seq.is_some() => return Ok(None),
        (Closing::Clear, _) => {
            row.cleared_seq = Some(head.position.seq.next());
            Some(PeriodStep::Cleared)
        }
    };
    writer.put_period(board, &row).await?;
    let events = step.map(|step| {
        Event::Period(PeriodEvent { note: actor.note, board, period: start, step, by: actor.by })
    });
    let head = admission.commit(writer, events.map(Writes::of).unwrap_or_default(), now).await?;
    Ok(row.settlement.map(|settlement| Settled { seq: head.position.seq, revision: settlement.revision }))
}
