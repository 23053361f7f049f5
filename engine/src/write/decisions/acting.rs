//! Cuts an action into commits that are each short, and reads for each beforehand what it can.

use scoregate_model::{CaseId, Catalog, Claim, DecisionKind, Event, Operator, PlayerNumber, Seq};

use super::Claiming;
use super::steps::{Command, Part, look_up};
use super::sweeps::Sweep;
use crate::base::{Actor, EngineError, Result};
use crate::write::WriterHandle;
use crate::write::pasts::{Pasts, Wanted};

const PLAYERS_A_COMMIT: usize = 100;
const RESULTS_A_COMMIT: usize = 5_000;

/// Parts about different players.
#[derive(Default)]
struct Share {
    parts: Vec<Part>,
    wanted: Wanted,
    results: usize,
}

impl Part {
    /// A balance is swept in one, since undoing only some of it could overdraw it. So is what a key sent, whose
    /// corrections could lie in another part.
    pub(crate) fn sweeps(
        sweep: Sweep,
        catalog: &Catalog,
        player: PlayerNumber,
        results: &[Seq],
    ) -> impl Iterator<Item = Self> {
        let has_balance = catalog.boards.values().any(|board| board.ranking.operator == Operator::Balance);
        results
            .chunks(if has_balance || sweep == Sweep::Disown { usize::MAX } else { RESULTS_A_COMMIT })
            .map(move |results| Self::Sweep(sweep, player, results.into()))
    }
}

impl WriterHandle {
    /// Returns the entry that holds the decision, or None if it changed nothing.
    pub async fn decide(&self, command: Command, actor: Actor) -> Result<Option<Seq>> {
        self.act(vec![Part::Command(command)], actor).await
    }

    /// Undoes the action that begins at an entry, or the one later part of an action that it is.
    pub async fn undo(&self, seq: Seq, actor: Actor) -> Result<Option<Seq>> {
        let action = self.projections.log.read().await?.action(seq).await?;
        if let Some(Event::Decision(decision)) = action.map(|action| action.entry.event)
            && decision.kind == DecisionKind::Merge
        {
            return self.undo_merge(decision.part_of.unwrap_or(seq), actor).await;
        }
        let mut parts = self.projections.log.read().await?.parts_in_force(seq).await?;
        // The first goes last, so that the action shows as undone only once all of it is.
        parts.sort_by_key(|&part| part == seq);
        if parts.is_empty() {
            parts.push(seq);
        }
        self.act_or_refuse(parts.into_iter().map(Part::Undo).collect(), actor).await
    }

    /// What takes several commits is tried first, so that a refusal leaves none of it done.
    pub(crate) async fn act_or_refuse(&self, parts: Vec<Part>, actor: Actor) -> Result<Option<Seq>> {
        let (shares, mut whole) = (self.share_out(parts, &actor).await?, Pasts::default());
        for share in shares.iter().skip(1) {
            let pasts = whole.prepare(&self.projections, &share.wanted).await?;
            let (parts, actor) = (share.parts.clone(), actor.clone());
            self.run(move |admission| Box::pin(admission.rehearse((parts, pasts), actor))).await?;
        }
        self.commit_each(shares, whole, actor).await
    }

    /// Commits one action a little at a time, so that results go on being admitted meanwhile.
    pub(crate) async fn act(&self, parts: Vec<Part>, actor: Actor) -> Result<Option<Seq>> {
        self.commit_each(self.share_out(parts, &actor).await?, Pasts::default(), actor).await
    }

    async fn commit_each(&self, shares: Vec<Share>, mut whole: Pasts, actor: Actor) -> Result<Option<Seq>> {
        let (actor, mut first) = (actor.checked()?, None);
        for Share { mut parts, wanted, .. } in shares {
            while !parts.is_empty() {
                let (pasts, actor) = (whole.prepare(&self.projections, &wanted).await?, actor.clone());
                (first, parts) = self
                    .run(move |admission| Box::pin(admission.decide((parts, pasts), first, actor)))
                    .await?;
            }
        }
        Ok(first)
    }

    async fn share_out(&self, parts: Vec<Part>, actor: &Actor) -> Result<Vec<Share>> {
        let mut shares = Vec::<Share>::new();
        for part in parts {
            let reach = self.reach(&part, actor).await?;
            let results = reach.as_ref().map_or(0, |(_, named)| named.len());
            let has_room = |share: &Share| {
                share.parts.len() < PLAYERS_A_COMMIT
                    && share.results + results <= RESULTS_A_COMMIT
                    && reach.as_ref().is_none_or(|(player, _)| !share.wanted.contains_key(player))
            };
            let mut share = shares.pop_if(|last| has_room(last)).unwrap_or_default();
            share.parts.push(part);
            share.wanted.extend(reach);
            shares.push(Share { results: share.results + results, ..share });
        }
        Ok(shares)
    }

    /// A refusal is left for the writer to give, at its own head.
    async fn reach(&self, part: &Part, actor: &Actor) -> Result<Option<(PlayerNumber, Vec<Seq>)>> {
        let log = &self.projections.log;
        match part {
            Part::Sweep(_, player, results) => return Ok(Some((*player, results.clone()))),
            Part::Refer(_) | Part::Charge(_) | Part::EraseMerged(..) => return Ok(None),
            Part::Command(_) | Part::Undo(_) => {}
        }
        let mut session = log.read().await?;
        match look_up((&mut session, log.key()), part.clone(), actor, log.now()).await {
            Ok((player, step)) => Ok(step.reach(&mut session).await?.map(|named| (player, named))),
            Err(error @ EngineError::Ledger(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub async fn claim(&self, case: CaseId, claiming: Claiming, actor: Actor) -> Result<Claim> {
        self.run(move |admission| Box::pin(admission.claim(case, claiming, actor))).await
    }
}
