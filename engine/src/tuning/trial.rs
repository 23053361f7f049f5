//! Judges the log again under other rules, in memory. People's decisions happen as they did.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use scoregate_model::{
    Career, CaseStatus, Catalog, Decision, DecisionKind, DefinitionError, DeviceHash, Entry, Event, Finding,
    Millis, PlayerNumber, PlayerStatus, RecordedResult, ResultState, Rule, Seq,
};
use scoregate_rules::{DeviceHistory, History, PlayerHistory, Rosters, Subject};

use crate::past::Past;

#[derive(Default)]
pub(super) struct Tried {
    first_seen: Millis,
    history: PlayerHistory,
    career: Career,
    has_open_case: bool,
    pub(super) status: PlayerStatus,
}

pub(super) struct Trial {
    /// Every version of every rule that applies at some point, in order of name.
    rules: Vec<Rule>,
    /// The rules under trial. They apply to the whole log, in place of any of the same name.
    tried: Vec<Rule>,
    tried_names: BTreeSet<String>,
    /// As of the entry being judged.
    catalog: Catalog,
    applies: Vec<bool>,
    pub(super) players: HashMap<PlayerNumber, Tried>,
    devices: HashMap<DeviceHash, DeviceHistory>,
    cleared: HashSet<(PlayerNumber, DeviceHash)>,
    rosters: Rosters,
    /// By entry, from the first. None for one that is not a result.
    states: Vec<Option<ResultState>>,
}

impl Trial {
    /// A rule that `proposed` leaves as it is now applies only as it did at the time, unless `retroactive`.
    pub(super) fn new(
        catalog_entries: &[Entry],
        proposed: Vec<Rule>,
        retroactive: bool,
    ) -> Result<Self, DefinitionError> {
        let (mut present, mut rules) = (Catalog::default(), Vec::<Rule>::new());
        for entry in catalog_entries {
            present.record(entry)?;
            rules.extend(
                present.rules.iter().filter(|rule| !rules.contains(rule)).cloned().collect::<Vec<_>>(),
            );
        }
        let differs = |rule: &&Rule| retroactive || present.rules.contains(rule) != proposed.contains(rule);
        let ever = if retroactive { &rules } else { &present.rules };
        let tried_names: BTreeSet<_> =
            ever.iter().chain(&proposed).filter(differs).map(|rule| rule.name.clone()).collect();
        let tried: Vec<_> =
            proposed.iter().filter(|rule| tried_names.contains(&rule.name)).cloned().collect();
        rules.retain(|rule| !tried_names.contains(&rule.name));
        rules.extend(tried.clone());
        rules.sort_by(|a, b| a.name.cmp(&b.name));
        let (catalog, applies, players, devices, cleared, rosters, states) = Default::default();
        Ok(Self { rules, tried, tried_names, catalog, applies, players, devices, cleared, rosters, states })
    }

    pub(super) fn is_tried(&self, finding: &Finding) -> bool {
        self.tried_names.contains(&finding.rule)
    }

    pub(super) fn state(&self, seq: Seq) -> Option<ResultState> {
        *self.states.get(seq.0 as usize - 1)?
    }

    /// Takes the next entry. For a result, returns it as it would have been recorded. `pasts` must hold
    /// the player of a decision that changed results.
    pub(super) fn step(
        &mut self,
        entry: &Entry,
        pasts: &HashMap<PlayerNumber, Past>,
    ) -> Result<Option<RecordedResult>, DefinitionError> {
        self.states.push(None);
        match &entry.event {
            Event::Result(recorded) => return Ok(Some(self.judge(entry, recorded))),
            Event::Decision(decision) => self.follow(decision, pasts.get(&decision.player), entry.time),
            Event::Opening(opening) => {
                self.players
                    .entry(opening.player)
                    .or_insert_with(|| Tried { first_seen: opening.achieved_at, ..Tried::default() });
            }
            _ => {
                self.catalog.record(entry)?;
                self.applies = self
                    .rules
                    .iter()
                    .map(|rule| self.tried.contains(rule) || self.catalog.rules.contains(rule))
                    .collect();
            }
        }
        Ok(None)
    }

    fn judge(&mut self, entry: &Entry, recorded: &RecordedResult) -> RecordedResult {
        let (rules, mut result) = (&self.rules[..], recorded.clone());
        let player = self
            .players
            .entry(result.player)
            .or_insert_with(|| Tried { first_seen: result.at, ..Tried::default() });
        let device = result.linking_device();
        let history = device.map(|device| self.devices.entry(device).or_default());
        match &recorded.text {
            // An erased result cannot be judged again, but it still had its place on its device.
            None => history
                .into_iter()
                .for_each(|history| history.remember(rules, entry.seq, recorded, recorded.verdict.into())),
            Some(_) => {
                for id in PlayerHistory::default().matches_needed(rules, recorded) {
                    self.rosters.entry(id).or_default();
                }
                let subject = Subject {
                    status: &mut player.status,
                    first_seen: player.first_seen,
                    history: &mut player.history,
                    career: scoregate_rules::needs_career(rules).then_some(&mut player.career),
                    device: history,
                    device_cleared: device
                        .is_some_and(|device| self.cleared.contains(&(result.player, device))),
                    rosters: &mut self.rosters,
                };
                let applies = |place: usize, result: &RecordedResult| {
                    self.applies[place] && !self.catalog.exempts(&rules[place], result)
                };
                let built_in = recorded.findings.iter().find(|finding| finding.is_built_in()).cloned();
                scoregate_rules::decide(
                    (rules, applies),
                    (entry.seq, &mut result),
                    subject,
                    built_in,
                    entry.time,
                );
            }
        }
        let has_finding = result.findings.iter().any(Finding::opens_case);
        result.opened_case = has_finding && !player.has_open_case;
        player.has_open_case |= has_finding;
        self.states[entry.seq.0 as usize - 1] = Some(result.verdict.into());
        result
    }

    fn follow(&mut self, decision: &Decision, past: Option<&Past>, now: Millis) {
        let (player, effects) = (self.players.entry(decision.player).or_default(), &decision.effects);
        player.status = player.status.at(now);
        if let Some(step) = effects.status {
            (player.status.banned, player.status.banned_until) = (step.to.banned, step.to.banned_until);
            player.status.restricted |= step.to.restricted && !step.from.restricted;
        }
        player.has_open_case |= matches!(decision.kind, DecisionKind::Referral { .. });
        if let Some((_, step)) = effects.case {
            player.has_open_case = step.to == CaseStatus::Open;
            player.status.restricted &= player.has_open_case;
        }
        self.cleared.extend(effects.cleared_devices.iter().map(|&device| (decision.player, device)));
        for &device in &effects.uncleared_devices {
            self.cleared.remove(&(decision.player, device));
        }

        let Some(past) = past.filter(|_| !effects.results.is_empty()) else { return };
        for (seq, step) in &effects.results {
            let (Some(state), Some(old)) = (&mut self.states[seq.0 as usize - 1], past.results.get(seq))
            else {
                continue;
            };
            // Where the trial gave another verdict, a void still voids and an approval still counts.
            let carries_over = match step.to {
                ResultState::Voided => *state != ResultState::Rejected,
                ResultState::Counted => *state == ResultState::Held,
                _ => false,
            };
            if *state == step.from || carries_over {
                *state = step.to;
                player.history.remember(&self.rules, *seq, &old.result, step.to);
                let device = old.result.linking_device().and_then(|device| self.devices.get_mut(&device));
                device
                    .into_iter()
                    .for_each(|device| device.remember(&self.rules, *seq, &old.result, step.to));
            }
        }
        let counted = past
            .results
            .iter()
            .filter(|(seq, _)| self.states.get(seq.0 as usize - 1) == Some(&Some(ResultState::Counted)));
        player.career = scoregate_rules::career_of(&self.rules, Seq(0), counted.map(|(_, old)| &*old.result));
    }
}
