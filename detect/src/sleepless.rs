//! A person stops to sleep.

use itertools::Itertools;
use scoregate_model::{Evidence, Habits, Millis, PlayerNumber};

use crate::chance::quantile;
use crate::habits;
use crate::population::Play;
use crate::sight::{DAY, HOUR, Judge, Sight, Sign, VOTERS_MIN, gaps};

/// A pause, and for how long people do not go without one.
const RESTS: [(i64, i64); 2] = [(2 * HOUR, 22 * HOUR), (4 * HOUR, 3 * DAY)];
/// In a game that people leave running, a stretch must also be this many times the usual.
const TIMES_THE_USUAL: i64 = 4;
const PLAYS_OF_A_REGULAR: usize = 4;
const FORTNIGHT: i64 = 14 * DAY;

pub(crate) struct Sleepless {
    /// For each of the rests.
    usual_stretches: [Option<i64>; RESTS.len()],
    habits: Habits,
}

fn stretches(plays: &[Play], pause: i64) -> impl Iterator<Item = &[Play]> {
    plays.chunk_by(move |a, b| b.at.0 - a.at.0 < pause)
}

fn length(plays: &[Play]) -> i64 {
    plays.first().zip(plays.last()).map_or(0, |(first, last)| last.at.0 - first.at.0)
}

/// Played in half of all its hours, and in no six hours of the day much less than in the others.
fn has_no_night(fortnight: &[Play], strictness: f64) -> bool {
    let mut hours = [0; 24];
    fortnight.iter().map(|play| play.at.0 / HOUR).dedup().for_each(|hour| hours[(hour % 24) as usize] += 1);
    let quietest = (0..24).map(|first| (first..first + 6).map(|hour| hours[hour % 24]).sum::<i64>()).min();
    let played: i64 = hours.iter().sum();
    played as f64 >= strictness * (FORTNIGHT / HOUR / 2) as f64 && quietest >= Some(played / 5)
}

impl Sleepless {
    pub(crate) fn learn(sight: &Sight<'_>) -> Option<Self> {
        let (mut longest, mut has_times) = (RESTS.map(|_| Vec::new()), false);
        for plays in sight.voters().map(|player| sight.timed_plays(player, 1)) {
            has_times |= !plays.is_empty();
            for (votes, (pause, _)) in
                longest.iter_mut().zip(RESTS).filter(|_| plays.len() >= PLAYS_OF_A_REGULAR)
            {
                votes.extend(stretches(&plays, pause).map(length).max());
            }
        }
        let usual_stretches =
            longest.map(|mut votes| quantile(&mut votes, 0.75).filter(|_| votes.len() >= VOTERS_MIN));
        has_times.then(|| Self { usual_stretches, habits: habits::learn(sight) })
    }
}

impl Judge for Sleepless {
    fn judge(&self, sight: &Sight<'_>, player: PlayerNumber, _: Millis) -> Vec<Sign> {
        let (plays, mut found) = (sight.timed_plays(player, 12), Vec::new());
        for ((pause, human), usual) in RESTS.into_iter().zip(self.usual_stretches) {
            let too_long = sight.strictness() * human.max(TIMES_THE_USUAL * usual.unwrap_or(0)) as f64;
            found.extend(
                stretches(&plays, pause).filter(|own| length(own) as f64 > too_long).map(|own| (own, usual)),
            );
        }
        if self.usual_stretches[0].is_some_and(|usual| TIMES_THE_USUAL * usual < DAY) {
            let fortnights = plays.chunk_by(|a, b| a.at.0 / FORTNIGHT == b.at.0 / FORTNIGHT);
            found.extend(
                fortnights
                    .filter(|own| has_no_night(own, sight.strictness()))
                    .map(|own| (own, self.usual_stretches[0])),
            );
        }
        let Some(&(longest, usual_stretch_ms)) = found.iter().max_by_key(|own| length(own.0)) else {
            return Vec::new();
        };
        let results = found.iter().flat_map(|own| own.0).map(|play| play.seq).sorted().dedup().collect_vec();
        let evidence = Evidence::Sleepless {
            results: results.len() as u64,
            stretch_ms: length(longest),
            longest_pause_ms: gaps(longest).max().unwrap_or(0),
            usual_stretch_ms,
            usual: self.habits.clone(),
        };
        vec![Sign { player, evidence, results }]
    }
}
