//! Follows a log for all of a game's detectors, and keeps track of who is due to be judged.

use std::collections::BTreeMap;

use scoregate_model::{
    Behaviour, Catalog, DecisionKind, Entry, Event, Exempt, Millis, PlayerNumber, Rule, Seq, TagFilter,
};

use crate::accusations::Accusations;
use crate::citations::Citations;
use crate::collusion::Collusion;
use crate::farm::Farm;
use crate::lockstep::Lockstep;
use crate::pace::Pace;
use crate::population::Population;
use crate::rhythm::Rhythm;
use crate::sight::{Judge, Sight};
use crate::sleepless::Sleepless;

const PLAYS_A_STEP: usize = 50_000;
/// Up to this many results, what is usual is learned again whenever there is a new one.
const PLAYS_OF_A_YOUNG_GAME: usize = 2_000;

/// Past this many it has settled, and learning it again is seldom worth judging everybody again.
const PLAYS_OF_A_GROWN_GAME: usize = 500_000;

/// The start of what the detectors remember.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizon {
    pub forgotten: Seq,
    /// No later player has a result among the forgotten entries.
    pub last_elder: PlayerNumber,
}

struct Watcher {
    rule: Rule,
    /// None while there is too little to learn from.
    judge: Option<Box<dyn Judge>>,
}

/// The detectors that look at the same results.
struct Watch {
    filter: TagFilter,
    stat: Option<String>,
    watchers: Vec<Watcher>,
    population: Population,
    /// The results that have come since it last learned. None if everybody is to be judged again anyway.
    unlearned: Option<usize>,
    /// How many results there were when everybody was last judged.
    plays_judged: usize,
    due: BTreeMap<PlayerNumber, Millis>,
}

pub struct Detection {
    watches: Vec<Watch>,
    citations: Citations,
    /// Whom each player has been merged with. A decision on one can be about a result that came as another's.
    merged: BTreeMap<PlayerNumber, std::collections::BTreeSet<PlayerNumber>>,
    horizon: Horizon,
    last_read: Seq,
    bytes_judged: usize,
}

fn learn(sight: &Sight<'_>) -> Option<Box<dyn Judge>> {
    Some(match &sight.rule.detector()?.behaviour {
        Behaviour::Rhythm => Box::new(Rhythm::learn(sight)?),
        Behaviour::Sleepless => Box::new(Sleepless::learn(sight)?),
        Behaviour::Pace { stat } => Box::new(Pace::learn(sight, stat)?),
        Behaviour::Farm => Box::new(Farm::learn(sight)?),
        Behaviour::Lockstep => Box::new(Lockstep::learn(sight)?),
        Behaviour::Collusion => Box::new(Collusion::learn(sight)?),
    })
}

impl Detection {
    /// It is to read the entries that follow the horizon. Rules that are not detectors are passed over.
    pub fn new(rules: &[Rule], horizon: Horizon) -> Self {
        let mut watches = Vec::<Watch>::new();
        for (rule, detector) in rules.iter().filter_map(|rule| Some((rule, rule.detector()?))) {
            let stat =
                if let Behaviour::Pace { stat } = &detector.behaviour { Some(stat.clone()) } else { None };
            let fits = |watch: &Watch| {
                watch.filter == rule.filter && (stat.is_none() || watch.stat.is_none() || watch.stat == stat)
            };
            let place = watches.iter().position(fits).unwrap_or_else(|| {
                let (filter, (watchers, population, due)) = (rule.filter.clone(), Default::default());
                watches.push(Watch {
                    filter,
                    stat: None,
                    watchers,
                    population,
                    unlearned: None,
                    plays_judged: 0,
                    due,
                });
                watches.len() - 1
            });
            watches[place].stat = watches[place].stat.take().or(stat);
            watches[place].watchers.push(Watcher { rule: rule.clone(), judge: None });
        }
        Self {
            watches,
            citations: Citations::default(),
            merged: BTreeMap::new(),
            horizon,
            last_read: horizon.forgotten,
            bytes_judged: 0,
        }
    }

    pub fn last_read(&self) -> Seq {
        self.last_read
    }

    pub fn horizon(&self) -> Horizon {
        self.horizon
    }

    /// Takes the next entry.
    pub fn read(&mut self, entry: &Entry) {
        self.last_read = entry.seq;
        match &entry.event {
            Event::Decision(decision) => {
                self.citations.read(decision);
                decision.effects.merging.inspect(|merging| self.tie([merging.from, merging.into]));
            }
            Event::Result(result) => result
                .original
                .into_iter()
                .for_each(|original| self.citations.inherit(result.player, original, entry.seq)),
            _ => {}
        }
        for Watch { filter, stat, population, unlearned, .. } in &mut self.watches {
            match &entry.event {
                Event::Result(result) if result.text.is_some() && filter.admits(result) => {
                    population.add(
                        entry.seq,
                        result,
                        stat.as_deref(),
                        result.player <= self.horizon.last_elder,
                    );
                    *unlearned = unlearned.map(|count| count + 1);
                }
                Event::Decision(decision) => match decision.kind {
                    DecisionKind::Erasure => population.erase(decision.player),
                    DecisionKind::Detection { .. } | DecisionKind::Expiry => {}
                    _ => {
                        population.restate(decision.player, &decision.effects.results);
                        for &other in self.merged.get(&decision.player).into_iter().flatten() {
                            population.restate(other, &decision.effects.results);
                        }
                        population.stir(decision.player, Millis::MIN);
                    }
                },
                Event::Exemption(exemption) => match exemption.exempt {
                    Exempt::Player(player) => population.stir(player, Millis::MIN),
                    Exempt::Device(_) => *unlearned = None,
                },
                _ => {}
            }
        }
    }

    fn tie(&mut self, players: [PlayerNumber; 2]) {
        let all: std::collections::BTreeSet<_> = players
            .iter()
            .filter_map(|player| self.merged.get(player))
            .flatten()
            .copied()
            .chain(players)
            .collect();
        self.merged.extend(all.iter().map(|&player| (player, all.clone())));
    }

    pub fn bytes(&self) -> usize {
        self.watches.iter().map(|watch| watch.population.bytes()).sum()
    }

    /// Whether what has been read must be judged before more is.
    pub fn is_full(&self, bytes_max: usize) -> bool {
        self.bytes() > self.bytes_judged.max(bytes_max.min(self.bytes_judged + bytes_max / 2))
    }

    /// For when a round's accusations were lost.
    pub fn doubt_everybody(&mut self) {
        self.watches.iter_mut().for_each(|watch| watch.unlearned = None);
    }

    /// Does a short step of judging what has been read, and returns false once there is none left. Whenever the
    /// results have grown by a quarter, it learns what is usual afresh.
    pub fn judge(&mut self, catalog: &Catalog, accusations: &mut Accusations) -> bool {
        let citations = &self.citations;
        for Watch { watchers, population, unlearned, plays_judged, due, .. } in &mut self.watches {
            if due.is_empty() {
                *due = population.take_stirred();
                let (population, plays) = (&*population, population.plays);
                let is_silent = watchers.iter().any(|watcher| watcher.judge.is_none());
                let enough =
                    if plays <= PLAYS_OF_A_YOUNG_GAME { 1 } else { plays / if is_silent { 10 } else { 5 } };
                if unlearned.is_none_or(|count| count >= enough) {
                    let mut is_news = unlearned.replace(0).is_none()
                        || *plays_judged < PLAYS_OF_A_GROWN_GAME
                        || plays > 4 * *plays_judged;
                    for Watcher { rule, judge } in watchers.iter_mut() {
                        let was_silent = judge.is_none();
                        *judge = learn(&Sight { population, citations, catalog, rule });
                        is_news |= was_silent && judge.is_some();
                    }
                    if is_news {
                        (*due, *plays_judged) =
                            (population.players.keys().map(|&player| (player, Millis::MIN)).collect(), plays);
                    }
                }
            }
            let mut work = 0;
            while let Some((player, from)) = due.pop_first() {
                for Watcher { rule, judge } in watchers.iter() {
                    // A farm looks the same from each of its accounts.
                    let is_known = || {
                        rule.detector().is_some_and(|own| own.behaviour == Behaviour::Farm)
                            && accusations.has(player, rule)
                    };
                    if let Some(judge) = judge.as_ref().filter(|_| !is_known()) {
                        accusations.add(
                            rule,
                            judge.judge(&Sight { population, citations, catalog, rule }, player, from),
                            citations,
                        );
                    }
                }
                work += 1 + population.players.get(&player).map_or(0, |record| record.plays.len());
                if work > PLAYS_A_STEP {
                    return true;
                }
            }
        }
        false
    }

    /// For after a round of judging. It forgets the oldest entries, a third at a time.
    pub fn make_room(&mut self, bytes_max: usize) {
        while self.bytes() > bytes_max {
            let forgotten = &mut self.horizon.forgotten;
            forgotten.0 += 1 + (self.last_read.0 - forgotten.0) / 3;
            self.citations.forget_through(*forgotten);
            let elders = self.watches.iter_mut().map(|watch| watch.population.forget_through(*forgotten));
            self.horizon.last_elder = elders.fold(self.horizon.last_elder, Ord::max);
        }
        self.bytes_judged = self.bytes();
    }

    /// Why each detector that judges nobody does not.
    pub fn silences(&self) -> BTreeMap<String, String> {
        let silent =
            self.watches.iter().flat_map(|watch| &watch.watchers).filter(|watcher| watcher.judge.is_none());
        let reasons = silent.filter_map(|Watcher { rule, .. }| {
            Some((
                rule.name.clone(),
                format!("too few players have results with {}", rule.detector()?.behaviour.needs()),
            ))
        });
        reasons.collect()
    }
}
