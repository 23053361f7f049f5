//! Commits an action a little at a time, and reads for each commit beforehand what it can.

use scoregate_model::{CaseId, Claim, Event, Seq};

use super::Claiming;
use super::erasure::Mentions;
use super::lots::{Lot, Lots};
use super::steps::{Command, Part};
use crate::base::{Actor, EngineError, Result};
use crate::players::{action_at, case_numbered};
use crate::write::WriterHandle;
use crate::write::pasts::Pasts;

/// What all the parts of an action have in common.
#[derive(Clone, Default)]
pub(crate) struct Intent {
    pub(crate) actor: Actor,
    pub(crate) filter: Option<String>,
    /// A case that has changed, closed or been claimed is passed over, and refuses nothing.
    pub(crate) passes_over_cases: bool,
    /// Of whom it erases.
    pub(crate) mentions: Mentions,
}

impl From<Actor> for Intent {
    fn from(actor: Actor) -> Self {
        Self { actor, ..Self::default() }
    }
}

impl WriterHandle {
    /// Returns the first entry that holds the decision, or None if it changed nothing.
    pub async fn decide(&self, command: Command, actor: Actor) -> Result<Option<Seq>> {
        let mut intent = Intent::from(actor);
        if let Command::Erase(player) = &command {
            intent.mentions = Mentions::of(&self.projections, player).await?;
        }
        self.act(vec![Part::Command(command)], intent).await
    }

    pub async fn undo_case(&self, id: CaseId, actor: Actor) -> Result<Option<Seq>> {
        let decision = case_numbered(&mut self.projections.log.read().await?, id).await?.case.decision;
        let undecided =
            || EngineError::Refused(format!("case {id} is open, so there is no decision to undo"));
        self.undo(decision.ok_or_else(undecided)?, true, actor).await
    }

    /// Undoes the action that begins at an entry. If it `is_share`, or for a later entry, only what the action did to that entry's player.
    pub async fn undo(&self, seq: Seq, is_share: bool, actor: Actor) -> Result<Option<Seq>> {
        let mut session = self.projections.log.read().await?;
        let action = action_at(&mut session, seq).await?;
        let first = action.first();
        if let Some(merged) = action.entry.event.merging().filter(|merging| !merging.is_undo) {
            drop(session);
            return self.undo_merge(first, merged, actor).await;
        }
        let share = action.entry.event.filed_under().filter(|_| is_share || seq != first);
        let mut parts = session.parts_in_force(first, share).await?;
        drop(session);
        if parts.is_empty() {
            parts.push(seq);
        }
        let filter = if let Event::Decision(decision) = action.entry.event { decision.filter } else { None };
        self.act_or_refuse(parts.into_iter().map(Part::Undo).collect(), Intent { filter, ..actor.into() })
            .await
    }

    /// What takes several commits is tried first, so that a refusal leaves none of it done.
    pub(crate) async fn act_or_refuse(&self, parts: Vec<Part>, intent: Intent) -> Result<Option<Seq>> {
        let (lots, mut whole) = (Lots::of(&self.projections, parts, &intent.actor).await?, Pasts::default());
        lots.check_balances().await?;
        for lot in lots.all.iter().skip(1).filter(|lot| !lot.independent.is_empty()) {
            let ((pasts, _turn), parts, intent) =
                (self.digests(&mut whole, &lot.wanted).await?, lot.independent.clone(), intent.clone());
            self.run(move |admission| Box::pin(admission.rehearse((parts, pasts), intent))).await?;
        }
        self.commit_each(lots.all, whole, intent).await
    }

    /// Results go on being admitted between its commits.
    pub(crate) async fn act(&self, parts: Vec<Part>, intent: impl Into<Intent>) -> Result<Option<Seq>> {
        let intent = intent.into();
        let lots = Lots::of(&self.projections, parts, &intent.actor).await?.all;
        self.commit_each(lots, Pasts::default(), intent).await
    }

    async fn commit_each(&self, lots: Vec<Lot>, mut whole: Pasts, intent: Intent) -> Result<Option<Seq>> {
        let (intent, mut first) = (Intent { actor: intent.actor.checked()?, ..intent }, None);
        for Lot { mut parts, wanted, .. } in lots {
            while !parts.is_empty() {
                let ((pasts, _turn), intent) = (self.digests(&mut whole, &wanted).await?, intent.clone());
                let done = self
                    .run(move |admission| Box::pin(admission.decide((parts, pasts), first, intent)))
                    .await;
                (first, parts) = done.map_err(|error| match first {
                    Some(first) if error.is_about_a_case() || matches!(error, EngineError::Refused(_)) => {
                        EngineError::Refused(format!(
                            "{error}. What was done until then stands, as entry {first}"
                        ))
                    }
                    _ => error,
                })?;
            }
        }
        Ok(first)
    }

    pub async fn claim(&self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        self.run(move |admission| Box::pin(admission.claim(case, claiming, actor))).await
    }
}
