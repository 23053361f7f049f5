//! A thrown match is over quickly. Rivals and friends meet as often, but play theirs out.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_model::{Evidence, Millis, Outcome, PlayerNumber, limits};

use crate::chance::{quantile, thousandths};
use crate::population::Play;
use crate::sight::{HOUR, Judge, Sight, Sign, VOTERS_MIN, around};

/// What may count as short, as a share of the usual length. The longest is last.
const SHORT: [f64; 2] = [0.25, 0.5];
const SHORT_SHARE_MIN: f64 = 0.05;
/// The share of a colluding pair's matches that are taken to be short.
const THROWN: f64 = 0.9;
const SHORT_MIN: usize = 3;
/// The two sides report a match no further apart than this.
const REPORTED_WITHIN: i64 = 6 * HOUR;
const MATCHES_VOTED: usize = 20;
const VOTES_MAX: usize = 20_000;
/// For an opponent to count at all, and past the logarithm of the number of players for all of them together.
const OPPONENT_MARGIN: f64 = 2.0;
const SURPRISE_MARGIN: f64 = 3.0;

pub(crate) struct Collusion {
    usual_length: f64,
    /// For each bound, the share of matches under it.
    short_shares: [f64; SHORT.len()],
}

#[derive(Clone, Copy)]
struct Meeting {
    own: Play,
    theirs: Play,
}

impl Meeting {
    /// One player can leave early without the other.
    fn length(&self) -> f64 {
        self.own.duration_ms.max(self.theirs.duration_ms).into()
    }

    /// Unless they were on one team, or both won or both lost.
    fn of(own: &Play, theirs: &[Play]) -> Option<Self> {
        let theirs = around(theirs, own.at, REPORTED_WITHIN)
            .iter()
            .find(|other| other.shares_match_with(own) && other.is_timed_match())?;
        let fared_alike =
            own.outcome == theirs.outcome && matches!(own.outcome, Some(Outcome::Win | Outcome::Loss));
        ((own.team == 0 || own.team != theirs.team) && !fared_alike)
            .then_some(Self { own: *own, theirs: *theirs })
    }
}

fn others_in<'a>(
    sight: &'a Sight<'_>,
    player: PlayerNumber,
    play: &Play,
) -> impl Iterator<Item = PlayerNumber> + 'a {
    sight
        .population
        .by_match
        .at(play.game_match)
        .filter(move |&other| other != player)
        .take(limits::PAIR_ROSTER)
}

fn matches(sight: &Sight<'_>, player: PlayerNumber, least: usize) -> Vec<Play> {
    sight.plays(player, least).into_iter().filter(Play::is_timed_match).collect()
}

/// A run of one pair's meetings.
struct Run {
    /// The logarithm of how much likelier it is of colluders than of anybody.
    weight: f64,
    meetings: Vec<Meeting>,
    level: usize,
}

impl Collusion {
    /// Each pair of opponents has one vote, however often they meet.
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let mut pairs = Vec::new();
        for player in sight.voters() {
            let mut lengths = BTreeMap::<_, Vec<_>>::new();
            for play in matches(sight, player, 1).iter().take(MATCHES_VOTED) {
                let mut met = others_in(sight, player, play)
                    .filter_map(|other| Some((other, Meeting::of(play, &sight.record(other)?.plays)?)));
                met.next()
                    .inspect(|(other, meeting)| lengths.entry(*other).or_default().push(meeting.length()));
            }
            pairs.extend(lengths.into_values());
            if pairs.len() >= VOTES_MAX {
                break;
            }
        }
        let usual_length = quantile(&mut pairs.iter().map(|lengths| lengths[0]).collect_vec(), 0.5)?;
        let count_under = |lengths: &[f64], bound: f64| {
            lengths.iter().filter(|&&length| length < bound * usual_length).count() as f64
        };
        // The suspects themselves have no say in how often matches are short.
        pairs.retain(|lengths| {
            lengths.len() < 5 || count_under(lengths, SHORT[1]) < 0.8 * lengths.len() as f64
        });
        let short_shares = SHORT.map(|bound| {
            let short: f64 =
                pairs.iter().map(|lengths| count_under(lengths, bound) / lengths.len() as f64).sum();
            // Leaning to the high side while there are few pairs to go by.
            ((short + 3.0) / (pairs.len() + 10) as f64).max(SHORT_SHARE_MIN)
        });
        (pairs.len() >= VOTERS_MIN).then_some(Self { usual_length, short_shares })
    }

    fn is_short(&self, length: f64, level: usize) -> bool {
        length < SHORT[level] * self.usual_length
    }

    /// The most telling run, so that fair matches before or after it excuse nothing.
    fn worst_run(&self, meetings: &[Meeting]) -> Option<Run> {
        let mut worst = (0.0, 0..0, 0);
        for (level, share) in self.short_shares.into_iter().enumerate() {
            let (mut weight, mut start) = (0.0, 0);
            for (place, meeting) in meetings.iter().enumerate() {
                weight += if self.is_short(meeting.length(), level) {
                    THROWN / share
                } else {
                    (1.0 - THROWN) / (1.0 - share)
                }
                .ln();
                if weight <= 0.0 {
                    (weight, start) = (0.0, place + 1);
                } else if weight > worst.0 {
                    worst = (weight, start..place + 1, level);
                }
            }
        }
        (worst.1.len() >= SHORT_MIN).then(|| Run {
            weight: worst.0,
            meetings: meetings[worst.1].into(),
            level: worst.2,
        })
    }

    fn sign(&self, player: PlayerNumber, run: &Run, side: fn(&Meeting) -> Play) -> Sign {
        let short = run.meetings.iter().filter(|meeting| self.is_short(meeting.length(), 1)).collect_vec();
        let evidence = Evidence::Collusion {
            short_matches: short.len() as u64,
            of_matches: run.meetings.len() as u64,
            wins: run.meetings.iter().filter(|meeting| side(meeting).outcome == Some(Outcome::Win)).count()
                as u64,
            length_ms: quantile(&mut short.iter().map(|meeting| meeting.length()).collect_vec(), 0.5)
                .unwrap_or(0.0) as i64,
            usual_length_ms: self.usual_length as i64,
            usual_short: thousandths(self.short_shares[run.level]),
        };
        Sign { player, evidence, results: short.into_iter().map(|meeting| side(meeting).seq).collect() }
    }
}

impl Judge for Collusion {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let own = matches(sight, player, SHORT_MIN);
        let short = own.iter().filter(|play| self.is_short(play.duration_ms.into(), 1));
        let met = short.flat_map(|play| others_in(sight, player, play)).sorted().dedup_with_count();
        // Whoever plays more has more chances of a bad run.
        let chances = (own.len() as f64).ln();
        let runs = met.filter(|&(times, _)| times >= SHORT_MIN).filter_map(|(_, other)| {
            let theirs = matches(sight, other, SHORT_MIN);
            let run =
                self.worst_run(&own.iter().filter_map(|play| Meeting::of(play, &theirs)).collect_vec())?;
            (run.weight - chances > OPPONENT_MARGIN).then_some((other, run))
        });
        let runs = runs.collect_vec();
        // Team-mates share the matches that they lose, which are evidence only once.
        let apart = runs.iter().unique_by(|(_, run)| run.meetings[0].own.seq);
        let needed = sight.strictness() * ((sight.population.players.len() as f64).ln() + SURPRISE_MARGIN);
        if apart.map(|(_, run)| run.weight - chances).sum::<f64>() < needed {
            return Vec::new();
        }
        let signs = runs.iter().flat_map(|(other, run)| {
            [self.sign(player, run, |meeting| meeting.own), self.sign(*other, run, |meeting| meeting.theirs)]
        });
        signs.collect()
    }
}
