//! Judges the log again under other rules, in memory. People's decisions happen as they did.

use std::collections::{BTreeMap, BTreeSet, hash_map};

use foldhash::{HashMap, HashSet};
use scoregate_model::{
    CaseStatus, Catalog, Decision, DecisionKind, DefinitionError, DeviceHash, Entry, Event, Finding, Millis,
    PlayerNumber, PlayerState, Probation, RecordedResult, ResultState, Rule, Seq, Verdict,
};
use scoregate_rules::{DeviceHistory, History, PlayerHistory, Rosters, Subject};

use crate::past::Past;

pub(super) struct Tried {
    pub(super) state: PlayerState,
    history: PlayerHistory,
    has_open_case: bool,
    /// What each result that gives a probation would give.
    probations: BTreeMap<Seq, Probation>,
}

impl Default for Tried {
    fn default() -> Self {
        let state =
            PlayerState { first_seen: Millis::MAX, career: Some(Box::default()), ..PlayerState::default() };
        Self { state, history: PlayerHistory::default(), has_open_case: false, probations: BTreeMap::new() }
    }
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
    /// What the last correction voided, with the states from before.
    replaced: Vec<(Seq, ResultState)>,
    /// How many results each rule could not judge, by its name.
    pub(super) unjudged: BTreeMap<String, u64>,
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
        let (catalog, applies, players, devices, cleared, rosters, states, replaced, unjudged) =
            Default::default();
        Ok(Self {
            rules,
            tried,
            tried_names,
            catalog,
            applies,
            players,
            devices,
            cleared,
            rosters,
            states,
            replaced,
            unjudged,
        })
    }

    pub(super) fn is_tried(&self, finding: &Finding) -> bool {
        self.tried_names.contains(&finding.rule)
    }

    pub(super) fn state(&self, seq: Seq) -> Option<ResultState> {
        *self.states.get(seq.0 as usize - 1)?
    }

    /// Takes the next entry. For a result, returns it as it would have been recorded. `pasts` must hold
    /// the player of a correction, or of a decision that changed results.
    pub(super) fn step(
        &mut self,
        entry: &Entry,
        pasts: &HashMap<PlayerNumber, Past>,
    ) -> Result<Option<RecordedResult>, DefinitionError> {
        self.states.push(None);
        match &entry.event {
            Event::Result(recorded) => {
                return Ok(Some(self.judge(entry, recorded, pasts.get(&recorded.player))));
            }
            Event::Decision(decision) => self.follow(decision, pasts.get(&decision.player), entry.time),
            Event::Opening(opening) => {
                if let hash_map::Entry::Vacant(new) = self.players.entry(opening.player) {
                    new.insert(Tried::default()).state.first_seen = opening.achieved_at;
                }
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

    fn subject(&mut self, result: &RecordedResult) -> (Subject<'_>, &[Rule], &Catalog, &[bool]) {
        let (player, device) = (self.players.entry(result.player).or_default(), result.linking_device());
        let subject = Subject {
            player: &mut player.state,
            history: &mut player.history,
            device: device.map(|device| self.devices.entry(device).or_default()),
            device_cleared: device.is_some_and(|device| self.cleared.contains(&(result.player, device))),
            rosters: &mut self.rosters,
        };
        (subject, &self.rules, &self.catalog, &self.applies)
    }

    fn judge_again(&mut self, entry: &Entry, result: &mut RecordedResult, past: Option<&Past>) {
        for id in PlayerHistory::default().matches_needed(&self.rules, result) {
            self.rosters.entry(id).or_default();
        }
        let correction = result.original.zip(past);
        // Only for an accepted correction has an entry set aside what it would replace.
        if let Some((original, past)) = correction.filter(|_| result.verdict != Verdict::Accepted) {
            let line = past.line(original).filter_map(|(seq, _)| Some((seq, self.state(seq)?)));
            self.replaced = line.filter(|(_, state)| state.is_in_play()).collect();
            let voided: Vec<_> = self.replaced.iter().map(|&(seq, _)| (seq, ResultState::Voided)).collect();
            self.set_states(result.player, past, &voided, entry.time);
        }
        let (subject, rules, catalog, applies) = self.subject(result);
        let mut judgement =
            subject.judge(rules, |place| applies[place] && !catalog.exempts(&rules[place], result), result);
        judgement.findings.extend(result.findings.iter().find(|finding| finding.is_built_in()).cloned());
        for &place in &judgement.unjudged {
            *self.unjudged.entry(self.rules[place].name.clone()).or_default() += 1;
        }
        let replaced = std::mem::take(&mut self.replaced);
        if let Some((_, past)) = correction.filter(|_| judgement.verdict() != Verdict::Accepted) {
            self.set_states(result.player, past, &replaced, entry.time);
        }
        let (subject, rules, ..) = self.subject(result);
        subject.conclude(rules, judgement, (entry.seq, result), entry.time);
    }

    fn judge(&mut self, entry: &Entry, recorded: &RecordedResult, past: Option<&Past>) -> RecordedResult {
        let mut result = recorded.clone();
        let state = &mut self.players.entry(result.player).or_default().state;
        if state.first_seen == Millis::MAX {
            state.first_seen = result.at;
        }
        if recorded.text.is_some() {
            self.judge_again(entry, &mut result, past);
        } else if let (Subject { device: Some(device), .. }, rules, ..) = self.subject(recorded) {
            // An erased result cannot be judged again, but it still had its place on its device.
            device.remember(rules, entry.seq, recorded, recorded.verdict.into());
        }
        let player = self.players.entry(result.player).or_default();
        player.probations.extend((!result.probation.is_none()).then_some((entry.seq, result.probation)));
        let has_finding = result.findings.iter().any(Finding::opens_case);
        result.opened_case = has_finding && !player.has_open_case;
        player.has_open_case |= has_finding;
        self.states[entry.seq.0 as usize - 1] = Some(result.verdict.into());
        result
    }

    fn follow(&mut self, decision: &Decision, past: Option<&Past>, now: Millis) {
        let (player, effects) = (self.players.entry(decision.player).or_default(), &decision.effects);
        let state = &mut player.state;
        state.expire(now);
        if let Some(step) = effects.status {
            (state.status.banned, state.status.banned_until) = (step.to.banned, step.to.banned_until);
            state.status.restricted |= step.to.restricted && !step.from.restricted;
        }
        if let Some(step) = effects.terms {
            state.terms.waived = step.to.waived;
            state.set_probation(state.terms.probation, now);
        }
        player.has_open_case |= matches!(decision.kind, DecisionKind::Referral { .. });
        if let Some((_, step)) = effects.case {
            player.has_open_case = step.to == CaseStatus::Open;
            player.state.status.restricted &= player.has_open_case;
        }
        self.cleared.extend(effects.cleared_devices.iter().map(|&device| (decision.player, device)));
        for &device in &effects.uncleared_devices {
            self.cleared.remove(&(decision.player, device));
        }

        let Some(past) = past.filter(|_| !effects.results.is_empty()) else { return };
        let before = effects.results.iter().filter_map(|&(seq, step)| Some((seq, self.state(seq)?, step)));
        // Where the trial gave another verdict, a void still voids and an approval still counts.
        let changed = before.filter(|&(_, state, step)| match step.to {
            _ if state == step.from => true,
            ResultState::Voided => state != ResultState::Rejected,
            ResultState::Counted => state == ResultState::Held,
            _ => false,
        });
        let (before, after): (Vec<_>, Vec<_>) =
            changed.map(|(seq, state, step)| ((seq, state), (seq, step.to))).unzip();
        if decision.kind == DecisionKind::Replacement {
            self.replaced = before;
        }
        self.set_states(decision.player, past, &after, now);
    }

    fn set_states(&mut self, player: PlayerNumber, past: &Past, states: &[(Seq, ResultState)], now: Millis) {
        let player = self.players.entry(player).or_default();
        for &(seq, state) in states {
            let Some(old) = past.results.get(&seq) else { continue };
            self.states[seq.0 as usize - 1] = Some(state);
            player.history.remember(&self.rules, seq, &old.result, state);
            let device = old.result.linking_device().and_then(|device| self.devices.get_mut(&device));
            device.into_iter().for_each(|device| device.remember(&self.rules, seq, &old.result, state));
        }
        let is = |seq: &Seq, state| self.states.get(seq.0 as usize - 1) == Some(&Some(state));
        let counted =
            past.results.iter().filter(|(seq, _)| is(seq, ResultState::Counted)).map(|(_, old)| &*old.result);
        player.state.career = Some(Box::new(scoregate_rules::career_of(&self.rules, Seq(0), counted)));
        let first_seen = past.first_seen(|seq| *self.states.get(seq.0 as usize - 1)?);
        player.state.first_seen = first_seen.unwrap_or(player.state.first_seen);
        let unvoided = player.probations.iter().filter(|(seq, _)| !is(seq, ResultState::Voided));
        player.state.set_probation(
            unvoided.fold(Probation::default(), |longest, (_, own)| longest.or_longer(*own)),
            now,
        );
    }
}
