//! What a batch needs for its corrections. One that is accepted comes after an entry that voids what it replaces.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::Session;
use scoregate_model::{
    Catalog, PlayerNumber, RecordedResult, ResultId, ResultState, Seq, Submission, quoted,
};

use super::screening::{NewResult, Replaced};
use crate::base::{EngineError, Result};
use crate::players::{LoggedResult, PlayerLog};
use crate::projection::Projections;
use crate::write::Sent;
use crate::write::pasts::{Ready, Wanted};

pub(super) type Refused = HashMap<ResultId, EngineError>;

/// The results that a batch may void, by their entry and the player or link whose history holds them.
pub(super) type Doomed<'a> = BTreeMap<(i64, Seq), &'a LoggedResult>;

pub(super) fn already_voided(id: &ResultId) -> EngineError {
    let id = quoted(id.as_str());
    EngineError::Refused(format!(
        "replaces: the result {id} is already voided or replaced; correct the one that counts"
    ))
}

/// Whose logs these corrections need, before their request joins the writer's queue.
pub(crate) async fn wanted(projections: &Projections, corrections: &[&Submission]) -> Result<Wanted> {
    let ids: Vec<_> = corrections
        .iter()
        .flat_map(|item| &item.replaces)
        .map(|id| projections.log.key().result(id))
        .collect();
    let (mut session, mut wanted) = (projections.log.read().await?, Wanted::new());
    // An original may come in the same request.
    for row in
        session.players_by_name(&corrections.iter().map(|item| &item.player).unique().collect_vec()).await?
    {
        wanted.entry(row.number).or_default();
    }
    for (_, old, _) in session.results_by_id(&ids).await? {
        wanted.entry(old.result.sender()).or_default().push(old.seq);
    }
    Ok(wanted)
}

/// The pasts of the players who have a correction in a batch, kept up as it is judged.
#[derive(Default)]
pub(super) struct Corrections {
    pub(super) pasts: BTreeMap<PlayerNumber, PlayerLog>,
    pub(super) voided: Vec<(Seq, ResultState)>,
    /// If there are any, the batch must be judged again without them.
    pub(super) refused: Refused,
}

impl Corrections {
    pub(super) async fn read(
        session: &mut Session,
        (era, catalog): (u64, &Catalog),
        new: &[NewResult],
        sent: &[Sent],
    ) -> Result<Self> {
        let (mut wanted, mut corrections) = (Wanted::new(), Self::default());
        for (item, old) in new.iter().filter_map(|item| Some((item, item.replaces.as_ref()?))) {
            let own = wanted.entry(item.result.player).or_default();
            own.extend(if let Replaced::Recorded(seq) = old { Some(seq) } else { None });
        }
        let mut ready = Ready::of(sent, session, era, catalog).await?;
        for (player, named) in wanted {
            corrections.pasts.insert(player, ready.take(session, catalog, player, &named).await?);
        }
        Ok(corrections)
    }

    pub(super) fn doomed(&self, new: &[NewResult]) -> Doomed<'_> {
        let mut doomed = Doomed::new();
        for item in new {
            if let (Some(Replaced::Recorded(old)), Some(past)) =
                (&item.replaces, self.pasts.get(&item.result.player))
            {
                doomed.extend(
                    past.line(past.original(*old)).map(|(seq, past)| ((item.result.player.0, seq), past)),
                );
            }
        }
        doomed
    }

    pub(super) fn note(&mut self, seq: Seq, result: &RecordedResult) {
        if let Some(past) = self.pasts.get_mut(&result.player) {
            let (state, result) = (result.verdict.into(), Box::new(result.clone()));
            past.add(seq, LoggedResult { result, state, indexed_state: None });
        }
    }
}
