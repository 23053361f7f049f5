//! Judges the log again under other rules. People's decisions happen as they did.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use scoregate_model::{
    CaseStatus, Catalog, Check, Decision, DecisionKind, DefinitionError, DeviceHash, Entry, Event, Finding,
    LinkHash, Millis, PlayerNumber, PlayerState, Probation, RecordedResult, ResultState, Rule, Seq,
};
use scoregate_rules::{DeviceHistory, History, LinkHistory, PlayerHistory, Roster, Subject, links_watched};
use serde::{Deserialize, Serialize};

use super::shelf::Shelf;

use crate::base::Result;
use crate::players::{Bench, Holders, LoggedResult, PlayerLog, States};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tried {
    /// Taken for the day of a detector's case.
    pub(super) last_played: Millis,
    pub(super) state: PlayerState,
    history: PlayerHistory,
    pub(super) has_open_case: bool,
}

#[derive(Default)]
pub(super) struct Trial {
    /// Every version of every rule that applies at some point, in order of name.
    rules: Vec<Rule>,
    /// The rules under trial. They apply to the whole log, in place of any of the same name.
    pub(super) tried: Vec<Rule>,
    tried_names: BTreeSet<String>,
    /// As of the entry being judged.
    catalog: Catalog,
    applies: Vec<bool>,
    pub(super) players: Shelf<PlayerNumber, Tried>,
    devices: Shelf<DeviceHash, DeviceHistory>,
    cleared: HashSet<(PlayerNumber, DeviceHash)>,
    rosters: Shelf<CompactString, Roster>,
    links: Shelf<LinkHash, LinkHistory>,
    pub(super) holders: Holders,
    /// By entry, from the first. None for one that is not a result.
    states: Vec<Option<ResultState>>,
    /// What each result that gives a probation would give.
    probations: HashMap<Seq, Probation>,
    /// The entry that voided what the next one corrects. Whether that is to go depends on the trial's verdict.
    replacement: Option<Decision>,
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
            rules.extend(present.rules.iter().filter(|rule| !rules.contains(rule)).cloned().collect_vec());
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
        Ok(Self { rules, tried, tried_names, ..Self::default() })
    }

    pub(super) fn is_tried(&self, finding: &Finding) -> bool {
        self.tried_names.contains(&finding.rule)
    }

    pub(super) fn state(&self, seq: Seq) -> Option<ResultState> {
        *self.states.get(seq.0 as usize - 1)?
    }

    /// The players whose logs the next entries call for.
    pub(super) fn logs_needed(&self, entries: &[Entry]) -> Vec<PlayerNumber> {
        let restated = entries.iter().filter_map(|entry| match &entry.event {
            Event::Decision(decision)
                if !decision.effects.results.is_empty() || decision.effects.merging.is_some() =>
            {
                Some(decision.player)
            }
            Event::Result(result) => result.original.map(|_| result.player),
            _ => None,
        });
        restated.chain(self.replacement.as_ref().map(|decision| decision.player)).unique().collect()
    }

    /// Call it between pages of the log.
    pub(super) fn keep_within(&mut self, bytes: usize) -> Result<()> {
        let is_full = self.players.bytes + self.devices.bytes + self.rosters.bytes + self.links.bytes > bytes;
        let tidy = || {
            self.players.tidy(is_full)?;
            self.devices.tidy(is_full)?;
            self.rosters.tidy(is_full)?;
            self.links.tidy(is_full)
        };
        crate::base::compute_aside_if(is_full, tidy)
    }

    /// What remembers these results.
    fn fetch_for<'a>(&mut self, results: impl Iterator<Item = &'a RecordedResult>) -> Result<()> {
        for result in results {
            self.watched_device(result).iter().try_for_each(|device| self.devices.fetch(device))?;
            links_watched(&self.rules, result).try_for_each(|link| self.links.fetch(&link))?;
        }
        Ok(())
    }

    fn watched_device(&self, result: &RecordedResult) -> Option<DeviceHash> {
        let is_watched = self.rules.iter().any(|rule| matches!(rule.check, Check::Device { link: None, .. }));
        result.linking_device().filter(|_| is_watched)
    }

    /// Takes the next entry. For a result, returns it as it would have been recorded.
    pub(super) fn step(
        &mut self,
        entry: &Entry,
        pasts: &BTreeMap<PlayerNumber, PlayerLog>,
    ) -> Result<Option<RecordedResult>> {
        self.states.push(None);
        match &entry.event {
            Event::Result(recorded) => {
                return self.judge(entry, recorded, pasts.get(&recorded.player)).map(Some);
            }
            Event::Decision(decision) if decision.kind == DecisionKind::Replacement => {
                self.replacement = Some(*decision.clone())
            }
            Event::Decision(decision) => self.follow(decision, pasts.get(&decision.player), entry.time)?,
            Event::Opening(opening) => self.meet(opening.player, opening.achieved_at)?,
            _ => {
                self.catalog.record(entry)?;
                let applies = |rule| self.tried.contains(rule) || self.catalog.rules.contains(rule);
                self.applies = self.rules.iter().map(applies).collect();
            }
        }
        Ok(None)
    }

    fn meet(&mut self, player: PlayerNumber, first_seen: Millis) -> Result<()> {
        self.players.fetch(&player)?;
        // An inherited ban comes before its player's first result.
        let unseen = || PlayerState { first_seen: Millis::MAX, ..PlayerState::default() };
        let tried = self
            .players
            .at_hand
            .entry(player)
            .or_insert_with(|| Tried { state: unseen(), ..Tried::default() });
        if tried.state.first_seen == Millis::MAX {
            tried.state.first_seen = first_seen;
        }
        Ok(())
    }

    /// A player's log so far, as the trial has had it.
    fn as_tried(&mut self, player: PlayerNumber, past: &PlayerLog) -> Result<PlayerLog> {
        let mut past = past.clone();
        past.keep_held_by(player, &self.holders);
        past.openings.retain(|_, (seq, _)| seq.0 < self.states.len() as i64);
        past.results.retain(|seq, LoggedResult { result, state, .. }| {
            (result.probation, result.status) =
                (self.probations.get(seq).copied().unwrap_or_default(), Default::default());
            self.state(*seq).map(|tried| *state = tried).is_some()
        });
        self.fetch_for(past.results.values().map(|own| &*own.result)).map(|()| past)
    }

    fn judge(
        &mut self,
        entry: &Entry,
        recorded: &RecordedResult,
        past: Option<&PlayerLog>,
    ) -> Result<RecordedResult> {
        let (mut result, named) =
            (recorded.clone(), recorded.text.as_ref().and_then(|text| text.replaces.as_ref()));
        let old = past.zip(recorded.original).and_then(|(past, original)| {
            Some(
                past.line(original)
                    .find(|(_, old)| old.result.text.as_ref().is_some_and(|text| Some(&text.id) == named))?
                    .0,
            )
        });
        // An erased correction names nothing, and in format 1 each voided its original whatever its verdict.
        if let Some(replacement) = self.replacement.take().filter(|_| old.is_none()) {
            self.follow(&replacement, past, entry.time)?;
        }
        let mut tried =
            past.filter(|_| old.is_some()).map(|past| self.as_tried(recorded.player, past)).transpose()?;
        self.meet(result.player, result.at)?;
        self.fetch_for([&result].into_iter())?;
        for id in self.players.at_hand[&result.player].history.matches_needed(&self.rules, &result) {
            self.rosters.fetch(&id)?;
            self.rosters.at_hand.entry(id).or_default();
        }
        for link in links_watched(&self.rules, &result) {
            self.links.at_hand.entry(link).or_insert_with(|| LinkHistory::new(link));
        }
        let (rules, device) = (&self.rules[..], self.watched_device(&result));
        let player = self.players.at_hand.entry(result.player).or_default();
        player.last_played = result.at;
        player
            .state
            .career
            .get_or_insert_with(|| Box::new(scoregate_rules::career_of(rules, [].into_iter())));
        let mut subject = Subject {
            player: &mut player.state,
            history: &mut player.history,
            device: device.map(|device| self.devices.at_hand.entry(device).or_default()),
            device_cleared: device.is_some_and(|device| self.cleared.contains(&(result.player, device))),
            rosters: &mut self.rosters.at_hand,
            links: &mut self.links.at_hand,
        };
        let mut replaced = States::new();
        if recorded.text.is_some() {
            let bench = Bench { catalog: &self.catalog, rules, now: entry.time };
            let as_recorded = |_: Option<&_>, _| {
                Ok(recorded.findings.iter().find(|finding| finding.is_built_in()).cloned())
            };
            let (judgement, states) = bench.judge(
                &mut subject,
                |place| self.applies[place],
                &result,
                old.zip(tried.as_mut()),
                as_recorded,
            )?;
            for &place in &judgement.unjudged {
                *self.unjudged.entry(rules[place].name.clone()).or_default() += 1;
            }
            subject.conclude(rules, judgement, (entry.seq, &mut result), entry.time);
            replaced = states;
        } else if let Some(device) = subject.device {
            // An erased result cannot be judged again, but it still had its place on its device.
            device.remember(rules, entry.seq, recorded, recorded.verdict.into());
        }
        self.probations.extend((!result.probation.is_none()).then_some((entry.seq, result.probation)));
        let has_finding = result.findings.iter().any(Finding::opens_case);
        result.opened_case = has_finding && !player.has_open_case;
        player.has_open_case |= has_finding;
        self.states[entry.seq.0 as usize - 1] = Some(result.verdict.into());
        tried.inspect(|past| self.adopt_states(past, &replaced));
        Ok(result)
    }

    /// Takes over the states that these results have in a log which was tried.
    fn adopt_states(&mut self, past: &PlayerLog, changed: &States) {
        for &(seq, _) in changed {
            let LoggedResult { result, state, .. } = &past.results[&seq];
            self.states[seq.0 as usize - 1] = Some(*state);
            let device = result.linking_device().and_then(|device| self.devices.at_hand.get_mut(&device));
            device.into_iter().for_each(|device| device.remember(&self.rules, seq, result, *state));
        }
    }

    fn follow(&mut self, decision: &Decision, past: Option<&PlayerLog>, now: Millis) -> Result<()> {
        self.meet(decision.player, Millis::MAX)?;
        // A detector that is under trial has to find it again.
        let citations = &decision.effects.citations;
        let is_withdrawn =
            !citations.is_empty() && citations.iter().all(|citation| self.is_tried(&citation.finding));
        let (player, effects) = (self.players.at_hand.entry(decision.player).or_default(), &decision.effects);
        let state = &mut player.state;
        state.expire(now);
        if let Some(step) = effects.status {
            (state.status.banned, state.status.banned_until) = (step.to.banned, step.to.banned_until);
            state.status.restricted |= step.to.restricted && !step.from.restricted && !is_withdrawn;
        }
        if let Some(step) = effects.terms {
            (state.terms.waived, state.terms.shares_links) = (step.to.waived, step.to.shares_links);
            state.set_probation(state.terms.probation, now);
        }
        player.has_open_case |= decision.kind.referred_to().is_some() && !is_withdrawn;
        if let Some((_, step)) = effects.case {
            player.has_open_case = step.to == CaseStatus::Open;
            player.state.status.restricted &= player.has_open_case;
        }
        self.cleared.extend(effects.cleared_devices.iter().map(|&device| (decision.player, device)));
        for &device in &effects.uncleared_devices {
            self.cleared.remove(&(decision.player, device));
        }

        effects.merging.inspect(|&merging| self.holders.note(merging));
        let Some(past) = past.filter(|_| !effects.results.is_empty() || effects.merging.is_some()) else {
            return Ok(());
        };
        let before = effects.results.iter().filter_map(|&(seq, step)| Some((seq, self.state(seq)?, step)));
        // Where the trial gave another verdict, a void still voids and an approval still counts.
        let changed = before.filter(|&(_, state, step)| match step.to {
            _ if state == step.from => true,
            ResultState::Voided => state != ResultState::Rejected,
            ResultState::Counted => state == ResultState::Held,
            _ => false,
        });
        let mut states: States = changed.map(|(seq, _, step)| (seq, step.to)).collect();
        let mut past = self.as_tried(decision.player, past)?;
        let Tried { state, history, .. } = self.players.at_hand.entry(decision.player).or_default();
        if effects.merging.is_some() {
            (*history, states) =
                (PlayerHistory::default(), past.results.iter().map(|(seq, own)| (*seq, own.state)).collect());
        }
        Bench { catalog: &self.catalog, rules: &self.rules, now }.restate(
            state,
            (history, &mut self.links.at_hand),
            &mut past,
            &states,
        );
        self.adopt_states(&past, &states);
        Ok(())
    }
}

#[test]
fn a_correction_of_format_1_voids_its_original_across_the_end_of_a_page() {
    use scoregate_model::{Effects, Transition};
    let (player, mut past, mut trial) = (PlayerNumber(1), PlayerLog::default(), Trial::default());
    let result = Box::new(RecordedResult { player, ..RecordedResult::default() });
    let results = vec![(Seq(1), Transition { from: ResultState::Counted, to: ResultState::Voided })];
    let voiding =
        Decision::by_nobody(DecisionKind::Replacement, player, Effects { results, ..Effects::default() });
    let events =
        [Event::Result(result.clone()), Event::Decision(Box::new(voiding)), Event::Result(result.clone())];
    past.add(Seq(1), LoggedResult { result, state: ResultState::Voided, indexed_state: None });
    for (seq, event) in (1..).zip(events) {
        let page = [Entry { seq: Seq(seq), time: Millis(0), event }];
        let pasts = trial.logs_needed(&page).into_iter().map(|player| (player, past.clone())).collect();
        trial.step(&page[0], &pasts).unwrap();
    }
    assert_eq!(
        [1, 3].map(|seq| trial.state(Seq(seq))),
        [ResultState::Voided, ResultState::Counted].map(Some)
    );
}
