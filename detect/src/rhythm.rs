//! A script's rounds follow each other more evenly than a person's. Gaps are compared as logarithms, so a spread
//! is a share of the gap.

use std::ops::RangeInclusive;

use itertools::Itertools;
use scoregate_model::{Evidence, Habits, Millis, PlayerNumber};

use crate::chance::{quantile, thousandths};
use crate::habits;
use crate::sight::{HOUR, Judge, SECOND, SITTING_GAP_MAX, Sight, Sign, VOTERS_MIN, gaps, recent};

/// Quicker is an upload of saved results. Slower leaves time to sleep, and could be a daily habit.
const PACES: RangeInclusive<i64> = 4 * SECOND..=6 * HOUR;
const OCTAVES: usize = 26;
const VOTES_AN_OCTAVE: u8 = 2;
/// Where a quarter of people's gaps differ from the last by less than this, the game itself sets a beat.
const FREE_CHANGE: f64 = 0.2;

/// So many gaps in a row, how many of the closest among them count, and the spread that people do not get under
/// in a game without a beat. The last finds a timer that is often interrupted.
const TESTS: [(usize, usize, f64); 4] = [(12, 12, 0.06), (20, 20, 0.18), (40, 40, 0.22), (40, 24, 0.04)];

pub(crate) struct Rhythm {
    /// For results outside a match, and in one, whose length sets much of the pace.
    usual: [Option<Usual>; 2],
    habits: Habits,
}

struct Usual {
    /// By the octave of the pace: the share of each test's spread that is still too even for a person.
    allowance: [f64; OCTAVES],
    spread: f64,
}

fn octave(gap: i64) -> usize {
    (gap.max(1).ilog2() as usize).min(OCTAVES - 1)
}

impl Rhythm {
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let usual = [false, true].map(|in_matches| Usual::learn(sight, in_matches));
        usual.iter().any(Option::is_some).then(|| Self { usual, habits: habits::learn(sight) })
    }
}

impl Usual {
    fn learn(sight: &Sight<'_>, in_matches: bool) -> Option<Self> {
        let (mut changes, mut in_sittings, mut voters) = (vec![Vec::new(); OCTAVES], Vec::new(), 0);
        for player in sight.voters() {
            let (mut cast, plays) = ([0; OCTAVES], sight.timed_plays(player, 3));
            for ((gap, next), play) in gaps(&plays).tuple_windows().zip(plays.iter().skip(1)) {
                if (play.game_match != 0) == in_matches
                    && PACES.contains(&gap)
                    && next > 0
                    && cast[octave(gap)] < VOTES_AN_OCTAVE
                {
                    let change = (next as f64 / gap as f64).ln().abs();
                    cast[octave(gap)] += 1;
                    changes[octave(gap)].push(change);
                    in_sittings.extend((gap.max(next) < SITTING_GAP_MAX).then_some(change));
                }
            }
            voters += usize::from(cast != [0; OCTAVES]);
        }
        if in_sittings.len() < VOTERS_MIN {
            in_sittings = changes.concat();
        }
        let overall = quantile(&mut in_sittings, 0.25).filter(|_| voters >= VOTERS_MIN)?;
        let allowance = std::array::from_fn(|octave| {
            let votes = &mut changes[octave];
            let change = quantile(votes, 0.25).filter(|_| votes.len() >= 2 * VOTERS_MIN).unwrap_or(overall);
            // Squared, since under a beat people differ most in how closely they keep it.
            (change / FREE_CHANGE).min(1.0).powi(2)
        });
        // The median change between two draws is close to their standard deviation.
        Some(Self { allowance, spread: quantile(&mut in_sittings, 0.5)? })
    }
}

#[derive(Clone, Copy)]
struct Beat {
    log_gap: f64,
    spread: f64,
}

impl Beat {
    fn of(log_gaps: &[f64]) -> Self {
        let log_gap = log_gaps.iter().sum::<f64>() / log_gaps.len() as f64;
        let variance =
            log_gaps.iter().map(|own| (own - log_gap).powi(2)).sum::<f64>() / log_gaps.len() as f64;
        Self { log_gap, spread: variance.sqrt() }
    }

    fn of_closest(log_gaps: &[f64], count: usize) -> Option<Self> {
        let sorted = log_gaps.iter().copied().sorted_by(f64::total_cmp).collect_vec();
        sorted
            .windows(count)
            .min_by(|a, b| (a[count - 1] - a[0]).total_cmp(&(b[count - 1] - b[0])))
            .map(Self::of)
    }

    fn gap(self) -> i64 {
        self.log_gap.exp().round() as i64
    }
}

impl Judge for Rhythm {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, from: Millis) -> Vec<Sign> {
        let plays = sight.timed_plays(player, 13);
        let plays = recent(&plays, from, 40);
        let log_gaps = gaps(plays).map(|gap| (gap.max(1) as f64).ln()).collect_vec();
        // A clock that tells whole seconds hides about this many milliseconds of unevenness.
        let blur = if plays.iter().all(|play| play.at.0 % SECOND == 0) { 300.0 } else { 1.0 };
        let (mut is_cited, mut plainest) = (vec![false; plays.len()], None::<(usize, Beat, &Usual)>);
        for (length, kept, spread_max) in TESTS {
            let stride = if kept < length { 8 } else { 1 };
            for (start, run) in log_gaps.windows(length).enumerate().rev().step_by(stride) {
                let Some(beat) =
                    (if kept < length { Beat::of_closest(run, kept) } else { Some(Beat::of(run)) })
                else {
                    continue;
                };
                let allowed = spread_max / sight.strictness();
                if beat.spread >= allowed || !PACES.contains(&beat.gap()) {
                    continue;
                }
                let spread = beat.spread.hypot(blur / beat.gap() as f64);
                let usual = self.usual[usize::from(plays[start + length / 2].game_match != 0)].as_ref();
                if let Some(usual) =
                    usual.filter(|usual| spread < allowed * usual.allowance[octave(beat.gap())])
                {
                    // A run may reach a round or two into the person's own play.
                    for place in (start..start + length)
                        .filter(|&place| (log_gaps[place] - beat.log_gap).abs() <= 2.2 * spread)
                    {
                        is_cited[place..=place + 1].fill(true);
                    }
                    if plainest
                        .is_none_or(|(longest, best, _)| (longest, -best.spread) < (kept, -beat.spread))
                    {
                        plainest = Some((kept, beat, usual));
                    }
                }
            }
        }
        let Some((_, beat, usual)) = plainest else { return Vec::new() };
        let results = plays.iter().zip(is_cited).filter(|own| own.1).map(|own| own.0.seq).collect_vec();
        let evidence = Evidence::Rhythm {
            results: sight.cited_with(player, &results),
            gap_ms: beat.gap(),
            spread: thousandths(beat.spread),
            usual_spread: thousandths(usual.spread),
            usual: self.habits.clone(),
        };
        vec![Sign { player, evidence, results }]
    }
}
