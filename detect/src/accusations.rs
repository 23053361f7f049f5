//! What one round of judging comes to: who is suspected of what, and with whom.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use scoregate_model::{Citation, Evidence, Finding, Mode, PlayerNumber, Rule, Seq};

use crate::citations::Citations;
use crate::sight::Sign;

#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub player: PlayerNumber,
    /// Of the results that each rule has not cited before. A ring's member may have none.
    pub citations: Vec<Citation>,
}

struct Charge {
    finding: Finding,
    /// How many results its sign had. The largest speaks for the others.
    size: usize,
    results: BTreeSet<Seq>,
}

#[derive(Default)]
pub struct Accusations {
    charges: BTreeMap<PlayerNumber, BTreeMap<String, Charge>>,
    partners: BTreeMap<PlayerNumber, BTreeSet<PlayerNumber>>,
    repeats_the_old: bool,
}

fn finding(rule: &Rule, evidence: Evidence) -> Finding {
    let plain = Finding::new(&rule.name, rule.action, rule.mode, evidence.to_string());
    Finding { evidence: Some(Arc::new(evidence)), ..plain }
}

impl Accusations {
    /// Ones that also cite what has been cited before.
    pub fn of_old_and_new() -> Self {
        Self { repeats_the_old: true, ..Self::default() }
    }

    pub(crate) fn add(&mut self, rule: &Rule, signs: Vec<Sign>, citations: &Citations) {
        let Some(first) = signs.first().map(|sign| sign.player) else { return };
        for Sign { player, evidence, results } in signs {
            if player != first && rule.mode == Mode::Enforce {
                self.partners.entry(first).or_default().insert(player);
                self.partners.entry(player).or_default().insert(first);
            }
            let own = self.charges.entry(player).or_default();
            let fresh = || Charge {
                finding: finding(rule, evidence.clone()),
                size: results.len(),
                results: BTreeSet::new(),
            };
            let charge = own.entry(rule.name.clone()).or_insert_with(fresh);
            if results.len() > charge.size {
                *charge = Charge { results: std::mem::take(&mut charge.results), ..fresh() };
            }
            // What was only observed is cited again once the rule is enforced.
            let is_known = |case: &Option<_>| case.is_some() || rule.mode == Mode::Observe;
            let cited = citations.of(player, &rule.name).filter(|_| !self.repeats_the_old);
            charge.results.extend(
                results.iter().filter(|seq| !cited.and_then(|cited| cited.get(seq)).is_some_and(is_known)),
            );
        }
    }

    pub(crate) fn has(&self, player: PlayerNumber, rule: &Rule) -> bool {
        self.charges.get(&player).is_some_and(|own| own.contains_key(&rule.name))
    }

    /// Each ring, and each lone suspect, with anything new against them.
    pub fn into_groups(mut self) -> Vec<Vec<Suspect>> {
        let mut groups = Vec::new();
        while let Some(&first) = self.charges.keys().next() {
            let (mut group, mut unvisited) = (Vec::new(), vec![first]);
            while let Some(player) = unvisited.pop() {
                let Some(charges) = self.charges.remove(&player) else { continue };
                unvisited.extend(self.partners.remove(&player).unwrap_or_default());
                let new = charges.into_values().filter(|charge| !charge.results.is_empty());
                let citations = new.map(|Charge { finding, results, .. }| Citation {
                    finding,
                    results: Vec::from_iter(results),
                });
                group.push(Suspect { player, citations: citations.collect() });
            }
            groups.extend(group.iter().any(|suspect| !suspect.citations.is_empty()).then_some(group));
        }
        groups
    }
}
