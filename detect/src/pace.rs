//! A high score takes time, and a champion's takes as long as anybody's would.

use std::collections::BTreeMap;

use itertools::Itertools;
use scoregate_model::{Evidence, Millis, PlayerNumber};

use crate::chance::{quantile, surprise};
use crate::population::Play;
use crate::sight::{DAY, HOUR, Judge, SECOND, Sight, Sign, VOTERS_MIN, doubt_dates};

/// Results that come closer than this were uploaded together.
const UPLOAD_GAP: i64 = 5 * SECOND;
const GAP_MAX: i64 = 3 * HOUR;
const NEEDED_MAX: f64 = (365 * DAY) as f64;
/// Scores are taken in bands of half an octave, in each of which a player has this many votes.
const VOTES_A_BAND: usize = 2;
const BAND_VOTES_MIN: usize = 12;
/// The share of a band that counts as quick.
const QUICK: f64 = 0.15;
const TOO_FAST: f64 = 0.5;
/// Where more of the players than this keep being too fast, a mode or a patch has made scores quicker.
const CHEATS_MAX: f64 = 0.1;
const HIGH: f64 = 0.95;
const SURPRISE_MIN: f64 = 7.0;
/// Clocks go wrong in any game, and in a contest the opponent may give up.
const ACCIDENTS_MIN: [f64; 2] = [0.002, 0.15];

pub(crate) struct Pace {
    stat: String,
    /// For results without an outcome, and for contests.
    curves: [Option<Curve>; 2],
}

/// A score, and the milliseconds that it can have taken at most.
#[derive(Clone, Copy)]
struct Round {
    player: PlayerNumber,
    play: Play,
    score: f64,
    took: f64,
}

fn rounds(sight: &Sight<'_>, player: PlayerNumber, least: usize) -> Vec<Round> {
    let (mut plays, mut last) = (sight.plays(player, least), None);
    doubt_dates(&mut plays);
    let rounds = plays.into_iter().filter_map(|play| {
        let before = if play.has_own_time { last.replace(play.at.0) } else { None };
        let gap =
            before.map(|before| play.at.0 - before).filter(|gap| (UPLOAD_GAP + 1..GAP_MAX).contains(gap));
        let took = gap.into_iter().chain((play.duration_ms > 0).then_some(play.duration_ms.into())).min()?;
        (play.score >= 1.0).then_some(Round { player, play, score: play.score.into(), took: took as f64 })
    });
    rounds.collect()
}

type Bands = BTreeMap<i64, Vec<Round>>;

/// The logarithms of a band's usual score, and of a quick player's time.
fn quick_point<'a>(band: impl Iterator<Item = &'a Round>) -> Option<(f64, f64)> {
    let (mut scores, mut times): (Vec<_>, Vec<_>) = band.map(|own| (own.score.ln(), own.took.ln())).unzip();
    quantile(&mut scores, 0.5).zip(quantile(&mut times, QUICK)).filter(|_| times.len() >= BAND_VOTES_MIN)
}

/// The time that quick players need, by score.
struct Curve {
    /// Logarithms of a score and of its time, both rising.
    points: Vec<(f64, f64)>,
    high_score: f64,
    /// The share of middling scores that seem too fast, for whatever innocent reason.
    accidents: f64,
}

impl Curve {
    fn learn(bands: Bands, mut scores: Vec<f64>) -> Option<Self> {
        let mut curve = Self { points: Vec::new(), high_score: quantile(&mut scores, HIGH)?, accidents: 0.0 };
        curve.climb(&bands);
        let votes = || bands.values().flatten();
        let too_fast = votes().filter(|round| curve.is_too_fast(round)).map(|round| round.player);
        let voters = votes().map(|round| round.player).unique().count();
        if too_fast.duplicates().count() as f64 > CHEATS_MAX * voters as f64 {
            curve.descend(&bands);
        }
        let middling = quantile(&mut scores, 0.5)?..=curve.high_score;
        let middling = votes().filter(|round| middling.contains(&round.score)).collect_vec();
        let too_fast = middling.iter().filter(|round| curve.is_too_fast(round)).count();
        curve.accidents = (too_fast + 1) as f64 / (middling.len() + 100) as f64;
        (!curve.points.is_empty() && scores.len() >= 2 * VOTERS_MIN).then_some(curve)
    }

    /// Leaves out of each band what the bands below say is too fast. So cheats cannot bend it even where they
    /// outnumber the champions.
    fn climb(&mut self, bands: &Bands) {
        for band in bands.values() {
            let is_fair = |round: &&Round| {
                self.needed(round.score).is_none_or(|needed| round.took >= 1.2 * TOO_FAST * needed)
            };
            if let Some((score, time)) = quick_point(band.iter().filter(is_fair)) {
                // A thin band's quickest are slower than a full one's, and no score takes more than its share longer.
                let held =
                    self.points.last().map_or(time, |last| time.clamp(last.1, last.1 + score - last.0));
                self.points.push((score, held));
            }
        }
    }

    /// Takes every vote for fair, so no score needs longer than a higher one does.
    fn descend(&mut self, bands: &Bands) {
        self.points = bands.values().filter_map(|band| quick_point(band.iter())).collect();
        let mut quickest = f64::INFINITY;
        for (_, time) in self.points.iter_mut().rev() {
            quickest = quickest.min(*time);
            *time = quickest;
        }
    }

    /// Past the last band it goes on as the last few did.
    fn needed(&self, score: f64) -> Option<f64> {
        let (score, points) = (score.ln(), &self.points[..]);
        let above = points.partition_point(|point| point.0 < score);
        let (low, high) = match points.get(above) {
            Some(&high) => (points[above.saturating_sub(1)], high),
            None => (*points.get(above.saturating_sub(4))?, *points.last()?),
        };
        let slope = if high.0 > low.0 { (high.1 - low.1) / (high.0 - low.0) } else { 0.0 };
        Some((high.1 + slope * (score - high.0)).exp().min(NEEDED_MAX))
    }

    fn is_too_fast(&self, round: &Round) -> bool {
        self.needed(round.score).is_some_and(|needed| round.took < TOO_FAST * needed)
    }
}

impl Pace {
    pub(crate) fn learn(sight: &Sight<'_>, stat: &str) -> Option<Self> {
        let mut votes: [(Bands, Vec<_>); 2] = Default::default();
        for player in sight.voters() {
            let mut cast = BTreeMap::new();
            for (place, round) in rounds(sight, player, 1).into_iter().enumerate() {
                let (is_contest, band) = (round.play.outcome.is_some(), (2.0 * round.score.log2()) as i64);
                let ((bands, scores), count) =
                    (&mut votes[usize::from(is_contest)], cast.entry((is_contest, band)).or_insert(0));
                scores.extend((place < 10).then_some(round.score));
                *count += 1;
                if *count <= VOTES_A_BAND {
                    bands.entry(band).or_default().push(round);
                }
            }
        }
        let curves = votes.map(|(bands, scores)| Curve::learn(bands, scores));
        curves.iter().any(Option::is_some).then(|| Self { stat: stat.into(), curves })
    }
}

impl Judge for Pace {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let rounds = rounds(sight, player, 2);
        let signs = self.curves.iter().zip([false, true]).filter_map(|(curve, of_contests)| {
            let curve = curve.as_ref()?;
            let high = rounds
                .iter()
                .filter(|own| own.play.outcome.is_some() == of_contests && own.score >= curve.high_score);
            let too_fast = high.clone().filter(|round| curve.is_too_fast(round)).collect_vec();
            let accidents = curve.accidents.max(ACCIDENTS_MIN[usize::from(of_contests)]);
            // One may be a wrong clock.
            if too_fast.len() < 2
                || surprise(too_fast.len(), high.count(), accidents) < SURPRISE_MIN * sight.strictness()
            {
                return None;
            }
            let best = too_fast.iter().max_by(|a, b| a.score.total_cmp(&b.score))?;
            let shown = [64.0, 16.0, 8.0, 4.0, 2.0, 1.0].map(|part| (best.score / part).ceil());
            let evidence = Evidence::Pace {
                stat: self.stat.clone(),
                results: too_fast.len() as u64,
                score: best.score as i64,
                took_ms: best.took as i64,
                usual_ms: curve.needed(best.score)? as i64,
                usual_curve: shown
                    .into_iter()
                    .filter_map(|score| Some((score as i64, curve.needed(score)? as i64)))
                    .collect(),
            };
            Some(Sign { player, evidence, results: too_fast.iter().map(|round| round.play.seq).collect() })
        });
        signs.collect()
    }
}
