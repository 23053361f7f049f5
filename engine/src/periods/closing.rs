//! The entries that settle, finalize and clear a period, each made under the head lock.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use scoregate_ledger::{LedgerError, NewCopy, Settlement, Writes};
use scoregate_model::{Board, BoardId, CaseId, Event, FamilyId, Millis, PeriodEvent, PeriodStep, Seq, Ties};
use serde::{Deserialize, Serialize};

use super::Settlements;
use super::waits::Waits;
use crate::base::{Actor, EngineError, Kind, Result};
use crate::write::Admission;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    pub seq: Seq,
    pub revision: i64,
}

pub(super) struct Finalizing {
    pub(super) revision: i64,
    pub(super) despite_cases: bool,
    /// The open cases that could change the table, as found while the log stood at or past `found_at`.
    pub(super) cases: BTreeSet<CaseId>,
    pub(super) found_at: Seq,
    pub(super) prize_ranks: Option<u64>,
}

pub(super) enum Closing {
    /// With `insist`, even if the tables have changed since the copy was made.
    Settle {
        copy: NewCopy,
        ties: Ties,
        insist: bool,
    },
    /// The tables were found to be as the newest revision has them.
    Confirm {
        as_of_seq: Seq,
        checksum: String,
    },
    Finalize(Finalizing),
    Clear,
}

impl Settlements {
    /// None if the period has moved on, so that the step no longer applies.
    pub(super) async fn close_period(
        &self,
        (board, start): (&Board, Millis),
        closing: Closing,
        actor: Actor,
    ) -> Result<Option<Settled>> {
        let period = (board.family, board.id, start);
        let (waits, actor) = (self.waits.clone(), actor.checked()?);
        self.writer.run(move |admission| Box::pin(close(admission, waits, period, closing, actor))).await
    }
}

async fn close(
    admission: &mut Admission,
    waits: Waits,
    (board, ranking, start): (FamilyId, BoardId, Millis),
    closing: Closing,
    Actor { by, note }: Actor,
) -> Result<Option<Settled>> {
    let (mut writer, now) = admission.begin().await?;
    let known = admission
        .catalog
        .deciding(board, Some(start))
        .ok_or_else(|| EngineError::unknown(Kind::Board, board))?;
    // By a slower clock, another was promoted before the period ended.
    if known.id != ranking {
        return Ok(None);
    }
    let (head, mut row) = (writer.held_head(), writer.period(board, start).await?);
    let (is_up_to_date, refuse) = (row.is_up_to_date(), |reason: String| Err(EngineError::Refused(reason)));
    let step = match (closing, row.settlement.as_mut()) {
        (
            Closing::Confirm { as_of_seq, checksum }
            | Closing::Settle { copy: NewCopy { as_of_seq, checksum, .. }, .. },
            Some(old),
        ) if as_of_seq < row.checked_seq || checksum == old.checksum => {
            row.checked_seq = row.checked_seq.max(as_of_seq);
            None
        }
        (Closing::Confirm { .. }, _) => return Ok(None),
        (Closing::Settle { copy, insist: false, .. }, _) if row.revise_seq > copy.as_of_seq => {
            return Ok(None);
        }
        (Closing::Settle { copy, ties, .. }, _) => {
            let first = Settlement {
                revision: 0,
                checksum: String::new(),
                final_revision: None,
                settled_at: now,
                tiers: known.tiers.clone(),
                ties,
            };
            let new = row.settlement.get_or_insert(first);
            (new.revision, new.checksum, row.checked_seq) =
                (new.revision + 1, copy.checksum.clone(), copy.as_of_seq);
            match writer.publish_copy(&copy, new.revision, now).await {
                Err(LedgerError::WriteConflict) => return Ok(None),
                outcome => outcome?,
            }
            Some(PeriodStep::Settled {
                revision: new.revision,
                as_of_seq: copy.as_of_seq,
                checksum: copy.checksum,
            })
        }
        (Closing::Finalize(_), None) => return refuse("the period has not been settled".into()),
        (
            Closing::Finalize(Finalizing { revision, .. }),
            Some(&mut Settlement { final_revision: Some(already), .. }),
        ) => {
            return match already == revision {
                true => Ok(Some(Settled { seq: head.position.seq, revision })),
                false => refuse(format!("revision {already} is already final")),
            };
        }
        (Closing::Finalize(asked), Some(settlement)) => {
            let Finalizing { revision, despite_cases, mut cases, found_at, prize_ranks } = asked;
            // Otherwise the last prizes would have to be found again, which must not hold up the writer.
            let is_as_found =
                row.revise_seq.max(head.erased_seq) <= found_at && prize_ranks == known.upkeep.prize_ranks;
            if let Some(period) = known.period_of(start).filter(|_| is_as_found) {
                cases.extend(waits.of(&mut writer, known, &period).await?.cases_stirred(found_at).await?);
            }
            let superseded = |why: &str| refuse(format!("revision {revision} is superseded{why}"));
            if !cases.is_empty() && !despite_cases {
                return Err(EngineError::OpenCases(cases.into()));
            } else if revision != settlement.revision {
                return superseded(&format!(" or does not exist: the newest is {}", settlement.revision));
            } else if !is_up_to_date {
                return superseded(": the table has changed since, so settle it again");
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
    let event = step.map(|step| Event::Period(PeriodEvent { note, board, period: start, step, by }));
    let head = admission.commit(writer, event.map(Writes::of).unwrap_or_default(), now).await?;
    Ok(row.settlement.map(|settlement| Settled { seq: head.position.seq, revision: settlement.revision }))
}
