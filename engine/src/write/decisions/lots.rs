//! Sorts the parts of an action into commits that are each short.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_ledger::StoredResult;
use scoregate_model::{Decision, Effects, PlayerNumber, Seq, Transition};

use super::cutting::{RESULTS_A_COMMIT, balances, cut, cut_case, overdraft};
use super::steps::{Part, Step, look_up};
use super::sweeps::Sweep;
use crate::base::{Actor, EngineError, Result};
use crate::players::{PlayerLog, case_numbered};
use crate::projection::Projections;
use crate::write::pasts::Wanted;

const PLAYERS_A_COMMIT: usize = 100;

/// The parts of one commit, which are about different players.
#[derive(Default)]
pub(super) struct Lot {
    pub(super) parts: Vec<Part>,
    /// Those of them that count on no commit before this one.
    pub(super) independent: Vec<Part>,
    pub(super) wanted: Wanted,
    results: usize,
}

pub(super) struct Lots<'a> {
    projections: &'a Projections,
    actor: &'a Actor,
    pub(super) all: Vec<Lot>,
    undone: BTreeSet<Seq>,
    /// In a game with a balance: what each player's parts that may not overdraw it would do, and the entry that the first undoes.
    forecasts: BTreeMap<PlayerNumber, (Option<Seq>, Vec<Effects>)>,
}

fn reversed(decision: &Decision) -> Effects {
    let results = decision
        .effects
        .results
        .iter()
        .map(|&(seq, Transition { from, to })| (seq, Transition { from: to, to: from }));
    Effects { results: results.collect(), unexcused: decision.effects.excused.clone(), ..Effects::default() }
}

impl<'a> Lots<'a> {
    pub(super) async fn of(
        projections: &'a Projections,
        mut parts: Vec<Part>,
        actor: &'a Actor,
    ) -> Result<Self> {
        let mut lots =
            Self { projections, actor, all: Vec::new(), undone: BTreeSet::new(), forecasts: BTreeMap::new() };
        parts.reverse();
        while let Some(part) = parts.pop() {
            parts.extend(lots.take_in(part).await?);
        }
        Ok(lots)
    }

    /// `reach` is whose log it needs, if any, and which results it may change.
    fn add(&mut self, part: Part, reach: Option<(PlayerNumber, Vec<Seq>)>, is_independent: bool) {
        let results = reach.as_ref().map_or(0, |(_, named)| named.len());
        let has_room = |lot: &Lot| {
            lot.parts.len() < PLAYERS_A_COMMIT
                && lot.results + results <= RESULTS_A_COMMIT
                && reach.as_ref().is_none_or(|(player, _)| !lot.wanted.contains_key(player))
        };
        let mut lot = self.all.pop_if(|last| has_room(last)).unwrap_or_default();
        lot.independent.extend(is_independent.then(|| part.clone()));
        lot.parts.push(part);
        lot.wanted.extend(reach);
        self.all.push(Lot { results: lot.results + results, ..lot });
    }

    fn forecast(&mut self, player: PlayerNumber, undone: Option<Seq>, effects: impl FnOnce() -> Effects) {
        if balances(&self.projections.catalog()).next().is_some() {
            self.forecasts.entry(player).or_insert((undone, Vec::new())).1.push(effects());
        }
    }

    fn add_sweep(&mut self, sweep: Sweep, player: PlayerNumber, seqs: Vec<Seq>) {
        if sweep == Sweep::Excuse {
            self.forecast(player, None, || Effects { excused: seqs.clone(), ..Effects::default() });
        }
        self.add(Part::Sweep(sweep, player, seqs.clone()), Some((player, seqs)), true);
    }

    /// Empty unless cutting these results needs it.
    async fn past_for(&self, player: PlayerNumber, results: &[StoredResult]) -> Result<PlayerLog> {
        let has_balance = balances(&self.projections.catalog()).next().is_some();
        let players = Vec::from_iter(
            (has_balance && results.iter().any(|stored| stored.result.original.is_some())).then_some(player),
        );
        let mut session = self.projections.log.read().await?;
        Ok(PlayerLog::read_with_kin(&mut session, &players).await?.remove(&player).unwrap_or_default())
    }

    /// Gives any parts that must follow it, the next one last. A refusal is left for the writer to give, at its own head.
    async fn take_in(&mut self, part: Part) -> Result<Vec<Part>> {
        let (log, catalog, mut following) = (&self.projections.log, self.projections.catalog(), Vec::new());
        let found = match &part {
            Part::Undo(seq) if !self.undone.insert(*seq) => return Ok(following),
            Part::Sweep(sweep, player, seqs) if seqs.len() <= RESULTS_A_COMMIT => {
                self.add_sweep(*sweep, *player, seqs.clone());
                return Ok(following);
            }
            Part::Refer(_) | Part::Charge(_) | Part::EraseMerged(..) => None,
            _ => {
                match look_up((&mut log.read().await?, log.key()), part.clone(), self.actor, log.now()).await
                {
                    Err(error @ EngineError::Ledger(_)) => return Err(error),
                    found => found.ok(),
                }
            }
        };
        match found {
            None => self.add(part, None, true),
            Some((player, Step::Sweep(sweep, results))) if results.len() > RESULTS_A_COMMIT => {
                let past = self.past_for(player, &results).await?;
                cut(&catalog, &past, results, sweep)
                    .into_iter()
                    .for_each(|seqs| self.add_sweep(sweep, player, seqs));
            }
            Some((player, Step::Rule(whole, results))) if results.len() > RESULTS_A_COMMIT => {
                let cuts = cut_case(&catalog, &self.past_for(player, &results).await?, results, whole.ruling);
                for piece in whole.in_pieces(cuts) {
                    self.add(
                        Part::Rule(piece.clone()),
                        piece.results.map(|seqs| (player, seqs)),
                        piece.is_first,
                    );
                }
            }
            Some((player, step)) => {
                let mut is_independent = true;
                if let Step::Undo(seq, decision) = &step {
                    self.forecast(player, Some(*seq), || reversed(decision));
                    is_independent = !decision.is_piece_of_a_ruling();
                    // Even those of an earlier ruling that was cut short, or they would stand with nothing to show for it.
                    if let Some((case, _)) = decision.effects.case {
                        let case = case_numbered(&mut log.read().await?, case).await?.case;
                        following.extend(
                            case.pieces.into_iter().filter(|_| case.decision == Some(*seq)).map(Part::Undo),
                        );
                    }
                }
                self.add(part, step.reach().map(|named| (player, named)), is_independent);
            }
        }
        Ok(following)
    }

    pub(super) async fn check_balances(&self) -> Result<()> {
        for (&player, (undone, parts)) in self.forecasts.iter().filter(|(_, (_, parts))| parts.len() > 1) {
            let past = PlayerLog::read_one(&mut self.projections.log.read().await?, player).await?;
            let only_goes_back = *undone == Some(past.last_entry)
                && parts.iter().all(|effects| effects.counted().next().is_none());
            if let Some(finding) =
                overdraft(&self.projections.catalog(), past, parts).filter(|_| !only_goes_back)
            {
                return Err(EngineError::Refused(finding.message));
            }
        }
        Ok(())
    }
}
