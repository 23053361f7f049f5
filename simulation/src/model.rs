//! What the manual says becomes of results and orders, taken in log order. It uses none of the product's logic.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_model::{Millis, Seq, Verdict};

use crate::history::{
    DEVICE_PLAYERS_MAX, Edits, History, OUTLIER_HISTORY_MIN, Order, Outlier, POINTS_MAX, Played, RATE_WINDOW,
    ROUNDS, Recorded, TableName,
};

/// A score, and when it was achieved.
pub(crate) type Standing = (i64, Millis);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counted,
    Held,
    Rejected,
    Voided,
}

struct Judged<'a> {
    played: &'a Played,
    /// An erasure ends a life, and the next result under that name begins another.
    life: usize,
    /// The place of the first result in its line of corrections.
    line: usize,
    state: State,
    is_late: bool,
    is_in_the_open_case: bool,
    crowded_its_device: bool,
}

impl Judged<'_> {
    fn is_in_play(&self) -> bool {
        matches!(self.state, State::Counted | State::Held)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// Empty while they are banned.
    pub(crate) standings: BTreeMap<TableName, Standing>,
    pub(crate) has_open_case: bool,
    pub(crate) life: usize,
}

#[derive(Default)]
pub(crate) struct Model<'a> {
    results: Vec<Judged<'a>>,
    lives: BTreeMap<&'a str, usize>,
    banned: BTreeSet<&'a str>,
    /// A device, and a player's life on it.
    cleared: BTreeSet<(&'a str, &'a str, usize)>,
    edits: Edits,
    /// What each player was like from each entry on.
    pub(crate) players: BTreeMap<&'a str, BTreeMap<Seq, Snapshot>>,
    /// The rules that each result should have tripped, by its id.
    pub(crate) findings: BTreeMap<&'a str, BTreeSet<&'static str>>,
}

impl<'a> Model<'a> {
    pub(crate) fn of(history: &'a History) -> Self {
        let results = history.results.iter().map(|recorded| (recorded.receipt.seq, Ok(recorded)));
        let events: BTreeMap<_, _> =
            results.chain(history.landed().map(|(seq, _, order)| (seq, Err(order)))).collect();
        let mut model = Self::default();
        for (seq, event) in events {
            let touched = match event {
                Ok(recorded) => Some(model.judge(recorded)),
                Err(order) => model.obey(order),
            };
            if let Some(player) = touched {
                let snapshot = model.snapshot(player);
                model.players.entry(player).or_default().insert(seq, snapshot);
            }
        }
        model
    }

    pub(crate) fn life(&self, player: &str) -> usize {
        self.lives.get(player).copied().unwrap_or(0)
    }

    /// The places of the results of a player's present life.
    fn own(&self, player: &str) -> Vec<usize> {
        let is_own = |result: &Judged<'_>| result.played.player == player && result.life == self.life(player);
        (0..self.results.len()).filter(|&place| is_own(&self.results[place])).collect()
    }

    fn place_of(&self, id: &str) -> Option<usize> {
        self.results.iter().position(|result| result.played.id == id)
    }

    fn judge(&mut self, Recorded { played, receipt, .. }: &'a Recorded) -> &'a str {
        let (life, named) =
            (self.life(&played.player), played.replaces.as_ref().and_then(|id| self.place_of(id)));
        let line = named.map_or(self.results.len(), |named| self.results[named].line);
        let (replaced, others): (Vec<_>, Vec<_>) = self.own(&played.player).into_iter().partition(|&place| {
            Some(place) == named || (self.results[place].line == line && self.results[place].is_in_play())
        });
        let others: Vec<_> = others.into_iter().map(|place| &self.results[place]).collect();
        let tripped = [
            ("cap", played.points > POINTS_MAX),
            ("device", self.crowds_its_device(played, life)),
            ("rate", is_too_fast(self.edits.rate_max(), played, &others)),
            ("outlier", self.edits.outlier.is_some_and(|rule| is_outlier(rule, played, &others))),
        ];
        let findings: BTreeSet<_> =
            tripped.into_iter().filter_map(|(rule, trips)| trips.then_some(rule)).collect();
        let state = match verdict(&findings) {
            Verdict::Rejected => State::Rejected,
            Verdict::Held => State::Held,
            Verdict::Accepted => State::Counted,
        };
        if state == State::Counted {
            replaced.into_iter().for_each(|place| self.results[place].state = State::Voided);
        }
        let (is_late, is_in_the_open_case) = (!receipt.late.is_empty(), !findings.is_empty());
        let crowded_its_device = findings.contains("device");
        self.results.push(Judged {
            played,
            life,
            line,
            state,
            is_late,
            is_in_the_open_case,
            crowded_its_device,
        });
        self.findings.insert(&played.id, findings);
        &played.player
    }

    fn crowds_its_device(&self, played: &Played, life: usize) -> bool {
        let on_it = || self.results.iter().filter(|result| result.played.device == played.device);
        let who = |result: &Judged<'a>| (result.played.player.as_str(), result.life);
        let earlier: BTreeSet<_> =
            on_it().map(who).take_while(|other| *other != (&played.player, life)).collect();
        let unrejected: BTreeSet<_> =
            on_it().filter(|result| result.state != State::Rejected).map(who).collect();
        earlier.intersection(&unrejected).count() >= DEVICE_PLAYERS_MAX
            && !self.cleared.contains(&(&played.device, &played.player, life))
    }

    /// Returns the player whom it is about.
    fn obey(&mut self, order: &'a Order) -> Option<&'a str> {
        match order {
            Order::Ban(player) => drop(self.banned.insert(player)),
            Order::Unban(player) => drop(self.banned.remove(player.as_str())),
            Order::Erase(player) => *self.lives.entry(player).or_default() += 1,
            Order::Approve(player) => self.close_case(player, true),
            Order::VoidCase(player) => self.close_case(player, false),
            Order::VoidResult(id) => {
                let place = self.place_of(id)?;
                self.results[place].state = State::Voided;
                return Some(&self.results[place].played.player);
            }
            Order::Define(edits) => self.edits = *edits,
            Order::Promote | Order::PromoteRanking(_) | Order::Settle(_) | Order::Finalize { .. } => {}
        }
        match order {
            Order::Ban(player)
            | Order::Unban(player)
            | Order::Erase(player)
            | Order::Approve(player)
            | Order::VoidCase(player) => Some(player),
            _ => None,
        }
    }

    fn close_case(&mut self, player: &'a str, approves: bool) {
        for place in self.own(player) {
            let (earlier, [result, ..]) = self.results.split_at_mut(place) else { continue };
            if !std::mem::take(&mut result.is_in_the_open_case) {
                continue;
            }
            if approves && result.crowded_its_device {
                self.cleared.insert((&result.played.device, player, result.life));
            }
            if approves && result.state == State::Held {
                let rivals =
                    earlier.iter_mut().filter(|other| other.line == result.line && other.is_in_play());
                rivals.for_each(|rival| rival.state = State::Voided);
                result.state = State::Counted;
            } else if !approves && result.is_in_play() {
                result.state = State::Voided;
            }
        }
    }

    fn snapshot(&self, player: &str) -> Snapshot {
        let own: Vec<_> = self.own(player).into_iter().map(|place| &self.results[place]).collect();
        let mut standings = BTreeMap::<_, Standing>::new();
        for Judged { played, is_late, .. } in
            own.iter().filter(|own| own.state == State::Counted && !self.banned.contains(player))
        {
            let round = (!is_late && played.round() < ROUNDS).then_some(TableName::Round(played.round()));
            for table in round.into_iter().chain([TableName::Total]) {
                let (total, at) = standings.entry(table).or_insert((0, played.at));
                (*total, *at) = (*total + played.points, played.at.max(*at));
            }
            let best_of_round = round.map(|_| TableName::BestOfRound(played.round()));
            for table in [None, Some(played.mode)].map(TableName::Record).into_iter().chain(best_of_round) {
                let best = standings.entry(table).or_insert((played.points, played.at));
                *best =
                    std::cmp::min_by_key(*best, (played.points, played.at), |&(points, at)| (-points, at));
            }
        }
        Snapshot {
            standings,
            has_open_case: own.iter().any(|own| own.is_in_the_open_case),
            life: self.life(player),
        }
    }
}

fn is_too_fast(max: usize, played: &Played, others: &[&Judged<'_>]) -> bool {
    let in_play = others.iter().filter(|other| other.is_in_play()).map(|other| other.played.at.0);
    let times: Vec<_> = in_play.chain([played.at.0]).collect();
    let mut spans =
        times.iter().map(|&start| start..start + RATE_WINDOW).filter(|span| span.contains(&played.at.0));
    spans.any(|span| times.iter().filter(|at| span.contains(at)).count() > max)
}

fn is_outlier(rule: Outlier, played: &Played, others: &[&Judged<'_>]) -> bool {
    let alike = others
        .iter()
        .filter(|other| other.state == State::Counted && (!rule.by_mode || other.played.mode == played.mode));
    let points: Vec<_> = alike.map(|other| other.played.points).collect();
    points.len() >= OUTLIER_HISTORY_MIN && points.iter().all(|best| played.points > rule.factor * best)
}

pub(crate) fn verdict(findings: &BTreeSet<&str>) -> Verdict {
    match (findings.contains("cap") || findings.contains("device"), findings.is_empty()) {
        (true, _) => Verdict::Rejected,
        (false, false) => Verdict::Held,
        (false, true) => Verdict::Accepted,
    }
}
