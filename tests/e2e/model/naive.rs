//! The rules and decisions, written the slow and obvious way. It shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::plans::{DEVICE, POINTS_MAX, RATE, Sent};
use crate::rig::with;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counted,
    Held,
    Voided,
    Rejected,
}

#[derive(Clone)]
struct Recorded {
    sent: Sent,
    receipt: Value,
    state: State,
    case: Option<usize>,
    shared_device: bool,
    /// The place of the first result of its line of corrections.
    original: usize,
}

#[derive(Clone, Default)]
pub(super) struct Game {
    /// Every result that has ever counted, in the order in which they first did.
    pub(super) ever_counted: Vec<Sent>,
    log: Vec<Recorded>,
    replaced: BTreeSet<usize>,
    /// Each player's open case, known by the place of its first result.
    open: BTreeMap<usize, usize>,
    banned: BTreeSet<usize>,
    restricted: BTreeSet<usize>,
    cleared: BTreeSet<(usize, Option<u8>)>,
}

impl Game {
    fn of(&self, player: usize, states: &[State]) -> Vec<&Sent> {
        let own = self.log.iter().filter(|old| old.sent.player == player && states.contains(&old.state));
        own.map(|old| &old.sent).collect()
    }

    pub(super) fn counted(&self, player: usize) -> Vec<&Sent> {
        self.of(player, &[State::Counted])
    }

    pub(super) fn all_counted(&self) -> impl Iterator<Item = &Sent> {
        self.log.iter().filter(|old| old.state == State::Counted).map(|old| &old.sent)
    }

    fn note_counted(&mut self) {
        for old in self.log.iter().filter(|old| old.state == State::Counted) {
            if self.ever_counted.iter().all(|noted| noted.id != old.sent.id) {
                self.ever_counted.push(old.sent.clone());
            }
        }
    }

    pub(super) fn is_listed(&self, player: usize) -> bool {
        !self.banned.contains(&player) && !self.restricted.contains(&player)
    }

    fn is_too_fast(&self, sent: &Sent) -> bool {
        let (own, (max, window)) = (self.of(sent.player, &[State::Counted, State::Held]), RATE);
        (sent.at - window + 1..=sent.at)
            .any(|start| own.iter().filter(|old| (start..start + window).contains(&old.at)).count() >= max)
    }

    fn shares_device(&self, sent: &Sent) -> bool {
        let there = || self.log.iter().filter(|old| sent.device.is_some() && old.sent.device == sent.device);
        let earlier: BTreeSet<_> =
            there().map(|old| old.sent.player).take_while(|&player| player != sent.player).collect();
        let near =
            there().filter(|old| old.state != State::Rejected && (old.sent.at - sent.at).abs() < DEVICE.1);
        let near: BTreeSet<_> = near.map(|old| old.sent.player).collect();
        (&earlier & &near).len() >= DEVICE.0 && !self.cleared.contains(&(sent.player, sent.device))
    }

    pub(super) fn balance(&self, player: usize) -> i64 {
        self.of(player, &[State::Counted]).iter().map(|old| old.coins).sum()
    }

    /// Counts a result in place of the earlier ones of its line, unless that would overdraw.
    fn count(&mut self, place: usize) -> bool {
        let (player, earlier) =
            (self.log[place].sent.player, self.rivals(place).into_iter().filter(|&rival| rival < place));
        let had = self.balance(player);
        let before = self.set(earlier.map(|rival| (rival, State::Voided)).chain([(place, State::Counted)]));
        let overdraws = self.balance(player) < had.min(0);
        if overdraws {
            self.set(before);
        }
        !overdraws
    }

    fn is_in_open_case(&self, old: &Recorded) -> bool {
        old.case.is_some() && old.case == self.open.get(&old.sent.player).copied()
    }

    /// The other results of its line that count or are held.
    fn rivals(&self, place: usize) -> Vec<usize> {
        let is_rival = |old: &Recorded| {
            old.original == self.log[place].original && [State::Counted, State::Held].contains(&old.state)
        };
        (0..self.log.len()).filter(|&other| other != place && is_rival(&self.log[other])).collect()
    }

    /// Returns the states from before.
    fn set(&mut self, states: impl IntoIterator<Item = (usize, State)>) -> Vec<(usize, State)> {
        states
            .into_iter()
            .map(|(place, state)| (place, std::mem::replace(&mut self.log[place].state, state)))
            .collect()
    }

    /// Returns the receipt.
    pub(super) fn submit(&mut self, sent: &Sent) -> Value {
        if let Some(first) = self.place(sent.id) {
            return with(self.log[first].receipt.clone(), json!({ "duplicate": true }));
        }
        self.record(sent, self.log.len(), self.balance(sent.player))
    }

    /// `had` is the balance from before anything was set aside for it.
    fn record(&mut self, sent: &Sent, original: usize, had: i64) -> Value {
        let (cap, device, rate) =
            (sent.points > Some(POINTS_MAX), self.shares_device(sent), self.is_too_fast(sent));
        let overdraft = self.balance(sent.player) + sent.coins < had.min(0);
        let (state, verdict) = match (cap || overdraft, rate) {
            (true, _) => (State::Rejected, "rejected"),
            (false, true) => (State::Held, "held"),
            (false, false) => (State::Counted, "accepted"),
        };
        self.restricted.extend(device.then_some(sent.player));
        let fired = [("cap", cap), ("device", device), ("rate", rate), ("overdraft", overdraft)];
        let findings: Vec<_> =
            fired.iter().filter(|rule| rule.1).map(|rule| json!({ "rule": rule.0 })).collect();
        let receipt = json!({ "verdict": verdict, "duplicate": false, "listed": self.is_listed(sent.player), "findings": findings });
        let case = (cap || device || rate).then(|| *self.open.entry(sent.player).or_insert(self.log.len()));
        self.log.push(Recorded {
            sent: sent.clone(),
            receipt: receipt.clone(),
            state,
            case,
            shared_device: device,
            original,
        });
        self.note_counted();
        receipt
    }

    /// Returns what to send, and its receipt unless it is refused.
    pub(super) fn correct(&mut self, content: &Sent, back: usize) -> Option<(Value, Option<Value>)> {
        let place = self.log.len().checked_sub(back + 1)?;
        let Sent { id: old, player, .. } = self.log[place].sent;
        let sent = Sent { id: 1_000 + self.log.len(), player, ..content.clone() };
        let json = with(sent.json(), json!({ "replaces": old }));
        if self.log[place].state == State::Voided {
            return Some((json, None));
        }
        let had = self.balance(player);
        let aside =
            self.set(self.rivals(place).into_iter().chain([place]).map(|place| (place, State::Voided)));
        let receipt = self.record(&sent, self.log[place].original, had);
        if receipt["verdict"] != "accepted" {
            self.set(aside);
        } else {
            self.replaced.extend(aside.iter().map(|(place, _)| self.log[*place].sent.id));
        }
        Some((json, Some(receipt)))
    }

    fn place(&self, id: usize) -> Option<usize> {
        self.log.iter().position(|old| old.sent.id == id)
    }

    /// This and the next two return the HTTP status.
    pub(super) fn ban(&mut self, player: usize, banned: bool) -> u16 {
        if self.log.iter().all(|old| old.sent.player != player) {
            return 404;
        }
        if banned {
            self.banned.insert(player);
        } else {
            self.banned.remove(&player);
            self.return_held_to_review(player);
        }
        200
    }

    /// Undoing the unban does not close their case again.
    pub(super) fn return_held_to_review(&mut self, player: usize) {
        for held in
            self.log.iter_mut().rev().filter(|old| old.sent.player == player && old.state == State::Held)
        {
            held.case = Some(*self.open.entry(player).or_insert(held.case.unwrap()));
        }
    }

    pub(super) fn void(&mut self, id: usize) -> u16 {
        let Some(place) = self.place(id) else { return 404 };
        if self.log[place].state != State::Rejected {
            self.log[place].state = State::Voided;
        }
        200
    }

    pub(super) fn restore(&mut self, id: usize) -> u16 {
        let Some(place) = self.place(id) else { return 404 };
        let old = &self.log[place];
        let is_corrected =
            self.rivals(place).iter().any(|&rival| rival > place && self.log[rival].state == State::Counted);
        let (state, awaits_review) =
            (old.state, self.is_in_open_case(old) && old.receipt["verdict"] == "held");
        match state {
            _ if self.replaced.contains(&id) || is_corrected => return 409,
            State::Counted => {}
            _ if awaits_review => self.log[place].state = State::Held,
            _ if !self.count(place) => return 409,
            _ => {}
        }
        self.note_counted();
        200
    }

    /// False if the player has no open case.
    pub(super) fn decide(&mut self, player: usize, decision: &str) -> bool {
        let case: Vec<_> = (0..self.log.len())
            .filter(|&place| self.is_in_open_case(&self.log[place]) && self.log[place].sent.player == player)
            .collect();
        for &place in &case {
            let old = &self.log[place];
            self.cleared
                .extend((decision == "approve" && old.shared_device).then_some((player, old.sent.device)));
            let state = old.state;
            self.log[place].state = match (decision, state) {
                ("approve", State::Held) if !self.count(place) => State::Rejected,
                ("approve", State::Held) => State::Counted,
                ("void", State::Held | State::Counted) => State::Voided,
                (_, state) => state,
            };
            self.open.remove(&player);
            self.restricted.remove(&player);
            self.banned.extend((decision == "ban").then_some(player));
        }
        self.note_counted();
        !case.is_empty()
    }
}
