//! Cuts an action into commits that are each short, and reads for each beforehand what it can.

use scoregate_model::{CaseId, Claim, Event, PlayerNumber, ResultState, Ruling, Seq};

use super::Claiming;
use super::cutting::{RESULTS_A_COMMIT, cut};
use super::steps::{Command, Part, Step, look_up};
use super::sweeps::Sweep;
use crate::base::{Actor, EngineError, Result};
use crate::players::{action_at, case_numbered};
use crate::write::WriterHandle;
use crate::write::pasts::{Pasts, Wanted};

const PLAYERS_A_COMMIT: usize = 100;

/// What all the parts of an action have in common.
#[derive(Clone, Default)]
pub(crate) struct Intent {
    pub(crate) actor: Actor,
    pub(crate) filter: Option<String>,
    /// A case that has changed, closed or been claimed is passed over, and refuses nothing.
    pub(crate) passes_over_cases: bool,
}

impl From<Actor> for Intent {
    fn from(actor: Actor) -> Self {
        Self { actor, ..Self::default() }
    }
}

/// A part, and if it needs its player's log, whose that is and which results it may change.
type Reaching = (Part, Option<(PlayerNumber, Vec<Seq>)>);

/// The parts of one commit, which are about different players.
#[derive(Default)]
struct Lot {
    parts: Vec<Part>,
    wanted: Wanted,
    results: usize,
}

impl WriterHandle {
    /// Returns the first entry that holds the decision, or None if it changed nothing.
    pub async fn decide(&self, command: Command, actor: Actor) -> Result<Option<Seq>> {
        self.act(vec![Part::Command(command)], actor).await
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
        let (lots, mut whole) = (self.lots(parts, &intent.actor).await?, Pasts::default());
        for lot in lots.iter().skip(1) {
            // These count on the commit before them.
            let parts = lot.parts.iter().filter(|part| !matches!(part, Part::Rule(part) if !part.is_first));
            let (parts, intent): (Vec<_>, _) = (parts.cloned().collect(), intent.clone());
            if !parts.is_empty() {
                let pasts = whole.prepare(&self.projections, &lot.wanted).await?;
                self.run(move |admission| Box::pin(admission.rehearse((parts, pasts), intent))).await?;
            }
        }
        self.commit_each(lots, whole, intent).await
    }

    /// Commits one action a little at a time, so that results go on being admitted meanwhile.
    pub(crate) async fn act(&self, parts: Vec<Part>, intent: impl Into<Intent>) -> Result<Option<Seq>> {
        let intent = intent.into();
        self.commit_each(self.lots(parts, &intent.actor).await?, Pasts::default(), intent).await
    }

    async fn commit_each(&self, lots: Vec<Lot>, mut whole: Pasts, intent: Intent) -> Result<Option<Seq>> {
        let (intent, mut first) = (Intent { actor: intent.actor.checked()?, ..intent }, None);
        for Lot { mut parts, wanted, .. } in lots {
            while !parts.is_empty() {
                let (pasts, intent) = (whole.prepare(&self.projections, &wanted).await?, intent.clone());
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

    async fn lots(&self, parts: Vec<Part>, actor: &Actor) -> Result<Vec<Lot>> {
        let mut lots = Vec::<Lot>::new();
        for whole in parts {
            for (part, reach) in self.pieces(whole, actor).await? {
                let results = reach.as_ref().map_or(0, |(_, named)| named.len());
                let has_room = |lot: &Lot| {
                    lot.parts.len() < PLAYERS_A_COMMIT
                        && lot.results + results <= RESULTS_A_COMMIT
                        && reach.as_ref().is_none_or(|(player, _)| !lot.wanted.contains_key(player))
                };
                let mut lot = lots.pop_if(|last| has_room(last)).unwrap_or_default();
                lot.parts.push(part);
                lot.wanted.extend(reach);
                lots.push(Lot { results: lot.results + results, ..lot });
            }
        }
        Ok(lots)
    }

    /// The part itself, unless it has too many results. A refusal is left for the writer to give, at its own head.
    async fn pieces(&self, part: Part, actor: &Actor) -> Result<Vec<Reaching>> {
        let (log, catalog) = (&self.projections.log, self.projections.catalog());
        match &part {
            Part::Sweep(_, player, results) if results.len() <= RESULTS_A_COMMIT => {
                return Ok(vec![(part.clone(), Some((*player, results.clone())))]);
            }
            Part::Refer(_) | Part::Charge(_) | Part::EraseMerged(..) => return Ok(vec![(part, None)]),
            Part::Sweep(..) | Part::Rule(_) | Part::Command(_) | Part::Undo(_) => {}
        }
        let (player, step) =
            match look_up((&mut log.read().await?, log.key()), part.clone(), actor, log.now()).await {
                Ok(found) => found,
                Err(error @ EngineError::Ledger(_)) => return Err(error),
                Err(_) => return Ok(vec![(part, None)]),
            };
        Ok(match step {
            Step::Sweep(sweep, mut results) if results.len() > RESULTS_A_COMMIT => {
                if sweep == Sweep::Excuse {
                    results.iter_mut().for_each(|stored| stored.result.late.clear());
                }
                let cuts = cut(&catalog, &results, |stored| {
                    (stored.state == ResultState::Counted) != (sweep == Sweep::Count)
                });
                cuts.into_iter()
                    .map(|seqs| (Part::Sweep(sweep, player, seqs.clone()), Some((player, seqs))))
                    .collect()
            }
            Step::Rule(whole, results) if results.len() > RESULTS_A_COMMIT => {
                let moving =
                    if whole.ruling == Ruling::Approve { ResultState::Held } else { ResultState::Counted };
                let pieces = whole.in_pieces(cut(&catalog, &results, |stored| stored.state == moving));
                pieces
                    .map(|piece| (Part::Rule(piece.clone()), piece.results.map(|seqs| (player, seqs))))
                    .collect()
            }
            step => vec![(part, step.reach().map(|named| (player, named)))],
        })
    }

    pub async fn claim(&self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        self.run(move |admission| Box::pin(admission.claim(case, claiming, actor))).await
    }
}
