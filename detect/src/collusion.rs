//! A thrown match is over quickly. Rivals and friends meet as often, but play theirs out.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use scoregate_model::{Evidence, Millis, Outcome, PlayerNumber, limits};

use crate::chance::{quantile, thousandths};
use crate::population::Play;
use crate::sight::{Judge, Sight, Sign, VOTERS_MIN};

/// What may count as short, as a share of the usual length. The longest is last.
const SHORT: [f64; 2] = [0.25, 0.5];
const SHORT_SHARE_MIN: f64 = 0.05;
/// The share of a colluding pair's matches that are taken to be short.
const THROWN: f64 = 0.9;
/// With one opponent. Fewer can be a series that the better player won easily.
const SHORT_MIN: usize = 5;
/// The other side's report of a match is among so many of their results before and after this side's.
const REPORTS_APART_MAX: usize = 50;
const OWN_MATCHES: usize = 200;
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
    fn of(sight: &Sight<'_>, own: &Play, other: PlayerNumber) -> Option<Self> {
        let plays = &sight.record(other)?.plays;
        let (earlier, later) = plays.split_at(plays.partition_point(|play| play.at < own.at));
        let mut nearest = later.iter().interleave(earlier.iter().rev()).take(2 * REPORTS_APART_MAX);
        let theirs = nearest.find(|play| {
            play.shares_match_with(own) && play.is_timed_match() && sight.is_evidence(other)(play)
        })?;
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

/// One pair's meetings.
struct Series {
    /// Of its most telling run: the logarithm of how much likelier that is of colluders than of these two.
    weight: f64,
    level: usize,
    meetings: Vec<Meeting>,
}

impl Collusion {
    /// Each pair of opponents has one vote, however often they meet.
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let mut pairs = Vec::new();
        for player in sight.voters() {
            let mut lengths = BTreeMap::<_, Vec<_>>::new();
            for play in matches(sight, player, 1).iter().take(MATCHES_VOTED) {
                let mut met = others_in(sight, player, play)
                    .filter_map(|other| Some((other, Meeting::of(sight, play, other)?)));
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

    /// Whoever was in several of the short ones among these matches.
    fn met_briefly(&self, sight: &Sight<'_>, player: PlayerNumber, plays: &[Play]) -> BTreeSet<PlayerNumber> {
        let short =
            plays.iter().filter(|play| play.is_timed_match() && self.is_short(play.duration_ms.into(), 1));
        let met = short.flat_map(|play| others_in(sight, player, play)).sorted().dedup_with_count();
        met.filter(|&(times, _)| times >= SHORT_MIN).map(|(_, other)| other).collect()
    }

    /// How often a player's matches with anybody else are short. A champion's are, and a quitter's.
    fn own_shares(&self, sight: &Sight<'_>, player: PlayerNumber) -> [f64; SHORT.len()] {
        let plays = sight
            .record(player)
            .map_or(&[][..], |record| &record.plays[record.plays.len().saturating_sub(OWN_MATCHES)..]);
        let suspects = self.met_briefly(sight, player, plays);
        let others = plays.iter().filter(|play| {
            play.is_timed_match() && others_in(sight, player, play).all(|other| !suspects.contains(&other))
        });
        let lengths = others.map(|play| f64::from(play.duration_ms)).collect_vec();
        std::array::from_fn(|level| {
            let (short, usual) = (
                lengths.iter().filter(|&&length| self.is_short(length, level)).count(),
                self.short_shares[level],
            );
            usual.max((short as f64 + 10.0 * usual) / (lengths.len() + 10) as f64)
        })
    }

    /// Fair matches before or after a run excuse nothing.
    fn weigh(&self, meetings: Vec<Meeting>, shares: [f64; SHORT.len()]) -> Series {
        let mut worst = (0.0, 0);
        for (level, share) in shares.into_iter().enumerate().filter(|&(_, share)| share < THROWN) {
            let mut weight: f64 = 0.0;
            for meeting in &meetings {
                let odds = if self.is_short(meeting.length(), level) {
                    THROWN / share
                } else {
                    (1.0 - THROWN) / (1.0 - share)
                };
                weight = (weight + odds.ln()).max(0.0);
                if weight > worst.0 {
                    worst = (weight, level);
                }
            }
        }
        Series { weight: worst.0, level: worst.1, meetings }
    }

    fn short<'a>(&self, series: &'a Series) -> impl Iterator<Item = &'a Meeting> + Clone {
        series.meetings.iter().filter(|meeting| self.is_short(meeting.length(), 1))
    }

    fn sign(&self, player: PlayerNumber, series: &Series, side: fn(&Meeting) -> Play) -> Sign {
        let short = self.short(series);
        let evidence = Evidence::Collusion {
            short_matches: short.clone().count() as u64,
            of_matches: series.meetings.len() as u64,
            wins: series.meetings.iter().filter(|meeting| side(meeting).outcome == Some(Outcome::Win)).count()
                as u64,
            length_ms: quantile(&mut short.clone().map(Meeting::length).collect_vec(), 0.5).unwrap_or(0.0)
                as i64,
            usual_length_ms: self.usual_length as i64,
            usual_short: thousandths(self.short_shares[series.level]),
        };
        Sign { player, evidence, results: short.map(|meeting| side(meeting).seq).collect() }
    }
}

impl Judge for Collusion {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let own = matches(sight, player, SHORT_MIN);
        let suspects = self.met_briefly(sight, player, &own);
        if suspects.is_empty() {
            return Vec::new();
        }
        let mut meetings = BTreeMap::<_, Vec<_>>::new();
        for play in &own {
            for other in others_in(sight, player, play).filter(|other| suspects.contains(other)) {
                meetings.entry(other).or_default().extend(Meeting::of(sight, play, other));
            }
        }
        // Whoever plays more has more chances of a bad run.
        let (chances, own_shares) = ((own.len() as f64).ln(), self.own_shares(sight, player));
        let all = meetings.into_iter().map(|(other, meetings)| {
            let theirs = self.own_shares(sight, other);
            (other, self.weigh(meetings, std::array::from_fn(|level| own_shares[level].max(theirs[level]))))
        });
        let telling = all
            .filter(|(_, series)| {
                series.weight - chances > OPPONENT_MARGIN && self.short(series).count() >= SHORT_MIN
            })
            .collect_vec();
        // Team-mates share the matches that they lose, which are evidence only once.
        let apart =
            telling.iter().unique_by(|(_, series)| self.short(series).next().map(|meeting| meeting.own.seq));
        let needed = sight.strictness() * ((sight.population.players.len() as f64).ln() + SURPRISE_MARGIN);
        if apart.map(|(_, series)| series.weight - chances).sum::<f64>() < needed {
            return Vec::new();
        }
        let signs = telling.iter().flat_map(|(other, series)| {
            [
                self.sign(player, series, |meeting| meeting.own),
                self.sign(*other, series, |meeting| meeting.theirs),
            ]
        });
        signs.collect()
    }
}
