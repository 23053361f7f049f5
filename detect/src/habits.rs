//! When a game's people play, for evidence to stand beside.

use scoregate_model::Habits;

use crate::chance::{quantile, thousandths};
use crate::sight::{DAY, HOUR, SITTING_GAP_MAX, Sight, gaps};

const VOTES_EACH: usize = 3;

/// A few of each voter's gaps within a sitting.
pub(crate) fn sitting_gaps(sight: &Sight<'_>) -> Vec<i64> {
    let mut votes = Vec::new();
    for player in sight.voters() {
        votes.extend(
            gaps(&sight.timed_plays(player, 2))
                .filter(|gap| (1..SITTING_GAP_MAX).contains(gap))
                .take(VOTES_EACH),
        );
    }
    votes
}

pub(crate) fn learn(sight: &Sight<'_>) -> Habits {
    let mut hours = [0.0; 24];
    for player in sight.voters() {
        let plays = sight.timed_plays(player, 1);
        plays.iter().for_each(|play| hours[(play.at.0 % DAY / HOUR) as usize] += 1.0 / plays.len() as f64);
    }
    let (voters, mut gaps) = (hours.iter().sum::<f64>().max(1.0), sitting_gaps(sight));
    let [low, high] = [0.25, 0.75].map(|share| quantile(&mut gaps, share).unwrap_or(0));
    Habits { hours: hours.map(|votes| thousandths(votes / voters) as u16), gap_ms: (low, high) }
}
