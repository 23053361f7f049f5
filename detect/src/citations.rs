//! Which results each detector has already cited, and what became of their cases.

use std::collections::BTreeMap;

use foldhash::HashMap;
use scoregate_model::{CaseId, CaseStatus, Decision, PlayerNumber, Seq};

/// Each result with its case, which it has none of if it was only observed.
pub(crate) type Cited = BTreeMap<Seq, Option<CaseId>>;

#[derive(Default)]
pub(crate) struct Citations {
    by_player: HashMap<PlayerNumber, BTreeMap<String, Cited>>,
    decided: HashMap<CaseId, CaseStatus>,
}

impl Citations {
    pub(crate) fn read(&mut self, decision: &Decision) {
        for citation in &decision.effects.citations {
            let case = decision.kind.referred_to().filter(|_| citation.finding.opens_case());
            let own = self.by_player.entry(decision.player).or_default();
            own.entry(citation.finding.rule.clone())
                .or_default()
                .extend(citation.results.iter().map(|&seq| (seq, case)));
        }
        match decision.effects.case.filter(|_| self.by_player.contains_key(&decision.player)) {
            Some((case, step)) if step.to == CaseStatus::Open => drop(self.decided.remove(&case)),
            Some((case, step)) => drop(self.decided.insert(case, step.to)),
            None => {}
        }
    }

    /// Correcting a result that a reviewer has dealt with does not make it new evidence.
    pub(crate) fn inherit(&mut self, player: PlayerNumber, original: Seq, correction: Seq) {
        for cited in self.by_player.get_mut(&player).into_iter().flat_map(BTreeMap::values_mut) {
            if let Some(&case) =
                cited.get(&original).filter(|case| case.is_some_and(|case| self.decided.contains_key(&case)))
            {
                cited.insert(correction, case);
            }
        }
    }

    pub(crate) fn of(&self, player: PlayerNumber, rule: &str) -> Option<&Cited> {
        self.by_player.get(&player)?.get(rule)
    }

    /// None while it is open.
    pub(crate) fn outcome(&self, case: Option<CaseId>) -> Option<CaseStatus> {
        self.decided.get(&case?).copied()
    }

    pub(crate) fn forget_through(&mut self, seq: Seq) {
        self.by_player.retain(|_, rules| {
            rules.retain(|_, cited| {
                *cited = cited.split_off(&seq.next());
                !cited.is_empty()
            });
            !rules.is_empty()
        });
    }
}
