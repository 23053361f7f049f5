//! Whether a fresh diff allows a promotion.

use std::collections::BTreeSet;

use scoregate_model::ReportId;

use crate::{Cause, DiffVerdict, Report, Subject};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shut {
    #[error("the diff is inconclusive: {0}")]
    Inconclusive(String),
    #[error("the candidate has {1} {0} player(s); rebuild it first")]
    Damaged(Cause, u64),
    #[error("the live layout cannot be read, and the candidate does not equal the ledger's order")]
    NotTheReference,
    #[error("the layouts have diverged; read report {0}, and accept it to promote all the same")]
    Diverged(ReportId),
    #[error("players would move; read report {0}, and accept it to promote")]
    Moves(ReportId),
    #[error("report {0} is not of these two rankings as they are now defined")]
    OtherRankings(ReportId),
    #[error("report {0} is not of these two layouts as they are now set")]
    OtherPair(ReportId),
    #[error("layout {layout} now shows {cause}, which report {accepted} did not")]
    NewCause { layout: String, cause: Cause, accepted: ReportId },
}

pub fn gate(fresh: &Report, accepted: Option<&Report>) -> Result<(), Shut> {
    let causes = &fresh.measures.causes;
    if let Some((&cause, &players)) = causes.candidate.iter().find(|(cause, _)| cause.is_damage()) {
        return Err(Shut::Damaged(cause, players));
    }
    // One that reached no verdict showed its reader nothing.
    let accepted = accepted.filter(|own| own.measures.verdict != DiffVerdict::Inconclusive);
    let accepted = match (fresh.measures.verdict, accepted) {
        (DiffVerdict::Identical, _) => return Ok(()),
        (DiffVerdict::Inconclusive, _) => {
            return Err(Shut::Inconclusive(fresh.reason.clone().unwrap_or_default()));
        }
        _ if fresh.layout_ids.live.is_none() => return Err(Shut::NotTheReference),
        (_, None) if fresh.subject == Subject::Rankings => {
            return Err(Shut::Moves(fresh.id.unwrap_or_default()));
        }
        (_, None) => return Err(Shut::Diverged(fresh.id.unwrap_or_default())),
        (_, Some(accepted)) => accepted,
    };
    let id = accepted.id.unwrap_or_default();
    if fresh.subject == Subject::Rankings {
        // Tiers can change under one id.
        let defined = |report: &Report| {
            BTreeSet::from_iter(
                report.layout_ids.each().into_iter().copied().zip(report.settings.each().map(String::clone)),
            )
        };
        if defined(fresh) != defined(accepted) {
            return Err(Shut::OtherRankings(id));
        }
    }
    // The report that let a layout in also lets it be rolled back, with the sides swapped.
    let shown = |layout| {
        let sides = accepted.layout_ids.each().into_iter().zip(accepted.measures.causes.each());
        sides
            .into_iter()
            .find(|(side, _)| **side == layout)
            .map(|(_, causes)| causes)
            .ok_or(Shut::OtherPair(id))
    };
    let shown = [shown(fresh.layout_ids.live)?, shown(fresh.layout_ids.candidate)?];
    // Ties are judged by the live layout's rule, so on the way back the same ties are the other side's fault.
    let is_rollback = accepted.layout_ids.live == fresh.layout_ids.candidate;
    let ties_differ = is_rollback && shown.iter().any(|causes| causes.contains_key(&Cause::TieOrder));
    for ((layout, found), shown) in [&fresh.against, &fresh.layout].into_iter().zip(causes.each()).zip(shown)
    {
        let was_shown =
            |cause: &Cause| shown.contains_key(cause) || (ties_differ && *cause == Cause::TieOrder);
        if let Some(&cause) = found.keys().find(|cause| !was_shown(cause)) {
            return Err(Shut::NewCause { layout: layout.clone(), cause, accepted: id });
        }
    }
    Ok(())
}

#[test]
fn an_inconclusive_report_cannot_be_accepted() {
    let layout_ids = crate::Sides {
        live: Some(scoregate_model::LayoutId(1)),
        candidate: Some(scoregate_model::LayoutId(2)),
    };
    let blank = Report { id: Some(ReportId(1)), subject: Subject::Rankings, layout_ids, ..Report::default() };
    let mut fresh = Report { id: Some(ReportId(2)), ..blank.clone() };
    fresh.measures.verdict = DiffVerdict::Diverged;
    assert_eq!(gate(&fresh, Some(&blank)), Err(Shut::Moves(ReportId(2))));
    assert_eq!(gate(&fresh, Some(&fresh)), Ok(()));
}
