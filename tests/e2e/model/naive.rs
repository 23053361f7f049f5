//! The rules and the order, written the slow and obvious way. It shares no code with the product.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::plans::{BoardPlan, DEVICE, PLAYERS, POINTS_MAX, RATE, REGIONS, Sent, TablePlan};
use crate::rig::{time, with};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counted,
    Held,
    Voided,
    Rejected,
}

struct Recorded {
    sent: Sent,
    receipt: Value,
    state: State,
    in_open_case: bool,
    shared_device: bool,
}

#[derive(Default)]
pub(super) struct Game {
    log: Vec<Recorded>,
    replaced: BTreeSet<usize>,
    banned: BTreeSet<usize>,
    restricted: BTreeSet<usize>,
    cleared: BTreeSet<(usize, Option<u8>)>,
}

impl Game {
    fn of(&self, player: usize, states: &[State]) -> Vec<&Sent> {
        let own = self.log.iter().filter(|old| old.sent.player == player && states.contains(&old.state));
        own.map(|old| &old.sent).collect()
    }

    fn is_listed(&self, player: usize) -> bool {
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

    fn overdraws(&self, sent: &Sent) -> bool {
        sent.coins < 0
            && self.of(sent.player, &[State::Counted]).iter().map(|old| old.coins).sum::<i64>() + sent.coins
                < 0
    }

    /// Returns the receipt.
    pub(super) fn submit(&mut self, sent: &Sent) -> Value {
        if let Some(first) = self.place(sent.id) {
            return with(self.log[first].receipt.clone(), json!({ "duplicate": true }));
        }
        let (cap, device, rate, overdraft) = (
            sent.points > Some(POINTS_MAX),
            self.shares_device(sent),
            self.is_too_fast(sent),
            self.overdraws(sent),
        );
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
        self.log.push(Recorded {
            sent: sent.clone(),
            receipt: receipt.clone(),
            state,
            in_open_case: cap || device || rate,
            shared_device: device,
        });
        receipt
    }

    /// Returns what to send, and its receipt unless it is refused.
    pub(super) fn correct(&mut self, content: &Sent, back: usize) -> Option<(Value, Option<Value>)> {
        let place = self.log.len().checked_sub(back + 1)?;
        let Sent { id: old, player, .. } = self.log[place].sent;
        let sent = Sent { id: 1_000 + self.log.len(), player, ..content.clone() };
        let was_voided = std::mem::replace(&mut self.log[place].state, State::Voided) == State::Voided;
        self.replaced.extend((!was_voided).then_some(old));
        Some((with(sent.json(), json!({ "replaces": old })), (!was_voided).then(|| self.submit(&sent))))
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
            self.banned.insert(player)
        } else {
            self.banned.remove(&player)
        };
        200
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
        self.log[place].state = match old.state {
            _ if self.replaced.contains(&id) => return 409,
            State::Counted => State::Counted,
            _ if old.in_open_case && old.receipt["verdict"] == "held" => State::Held,
            _ if self.overdraws(&old.sent) => return 409,
            _ => State::Counted,
        };
        200
    }

    /// False if the player has no open case.
    pub(super) fn decide(&mut self, player: usize, decision: &str) -> bool {
        let case: Vec<_> = (0..self.log.len())
            .filter(|&place| self.log[place].in_open_case && self.log[place].sent.player == player)
            .collect();
        for &place in &case {
            let old = &self.log[place];
            self.cleared
                .extend((decision == "approve" && old.shared_device).then_some((player, old.sent.device)));
            self.log[place].state = match (decision, old.state) {
                ("approve", State::Held) if self.overdraws(&old.sent) => State::Rejected,
                ("approve", State::Held) => State::Counted,
                ("void", State::Held | State::Counted) => State::Voided,
                (_, state) => state,
            };
            self.log[place].in_open_case = false;
            self.restricted.remove(&player);
            self.banned.extend((decision == "ban").then_some(player));
        }
        !case.is_empty()
    }

    pub(super) fn table(&self, board: &BoardPlan, table: &TablePlan) -> Vec<Value> {
        let belongs = |sent: &&Sent| {
            table.period.as_ref().is_none_or(|period| period.contains(&sent.at))
                && (table.region.is_none() || sent.region == table.region)
                && (!board.is_filtered || sent.region == Some(REGIONS[0]))
        };
        let listed = (0..PLAYERS.len()).filter(|&player| self.is_listed(player));
        let mut rows: Vec<_> = listed
            .filter_map(|player| {
                Some((
                    standing(
                        board,
                        self.of(player, &[State::Counted]).into_iter().filter(belongs).collect(),
                    )?,
                    PLAYERS[player],
                ))
            })
            .collect();
        rows.sort_by_key(|&((score, level, at), player)| {
            let tie = match board.ties {
                "earliest" => at,
                "latest" => -at,
                _ => 0,
            };
            (merit(board, score, level), tie, player)
        });
        let merits: Vec<_> = rows.iter().map(|&((score, level, _), _)| merit(board, score, level)).collect();
        let entries = (1..).zip(rows).map(|(place, ((score, level, at), player))| {
            let better = merits.iter().filter(|&&other| other < merit(board, score, level));
            let rank = match board.ranks {
                "shared" => 1 + better.count(),
                "dense" => 1 + better.collect::<BTreeSet<_>>().len(),
                _ => place,
            };
            let then = board.then.map(|_| level);
            json!({ "rank": rank, "player": player, "score": score, "then": then.as_slice(), "achieved_at": time(at), "exact": true })
        });
        entries.collect()
    }
}

/// Lower is better.
fn merit(board: &BoardPlan, score: i64, level: i64) -> (i64, i64) {
    let signed = |order, value: i64| if order == "desc" { -value } else { value };
    (signed(board.order, score), board.then.map_or(0, |(order, _)| signed(order, level)))
}

/// (score, level, achieved at).
fn standing(board: &BoardPlan, mut results: Vec<&Sent>) -> Option<(i64, i64, i64)> {
    results.retain(|sent| board.operator == "balance" || sent.points.is_some());
    if results.len() < board.min_results {
        return None;
    }
    let score = |sent: &Sent| if board.operator == "balance" { sent.coins } else { sent.points.unwrap() };
    let level = |sent: &Sent| sent.level.unwrap_or(0);
    let all = || results.iter().copied();
    let latest = all().max_by_key(|sent| (sent.version.unwrap_or(0), sent.at, sent.id.to_string()))?;
    if !board.adds_up() {
        let best = all().min_by_key(|sent| (merit(board, score(sent), level(sent)), sent.at))?;
        let one = if board.operator == "best" { best } else { latest };
        return Some((score(one), level(one), one.at));
    }
    let then = match board.then {
        Some((_, "latest")) => level(latest),
        Some((_, "best")) => all().map(level).min_by_key(|&level| merit(board, 0, level))?,
        _ => all().map(level).sum(),
    };
    let last_change = all().filter(|sent| score(sent) != 0).map(|sent| sent.at).max();
    Some((all().map(score).sum(), then, last_change.or(all().map(|sent| sent.at).min())?))
}
