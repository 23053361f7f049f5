//! What a detector saw, beside the usual that it judged by. It outlives an erasure, so it holds numbers alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Span, counted, grouped};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Evidence {
    Rhythm {
        results: u64,
        gap_ms: i64,
        /// How much the gaps vary, in thousandths.
        spread: u64,
        usual_spread: u64,
        usual: Habits,
    },
    Sleepless {
        results: u64,
        stretch_ms: i64,
        longest_pause_ms: i64,
        /// Three in four regular players have never played on for longer. None while there are too few.
        usual_stretch_ms: Option<i64>,
        usual: Habits,
    },
    Pace {
        stat: String,
        results: u64,
        /// The highest of them.
        score: i64,
        took_ms: i64,
        usual_ms: i64,
        /// Scores, each with the milliseconds that quick players need for it.
        usual_curve: Vec<(i64, i64)>,
    },
    Farm {
        accounts: u64,
        devices: u64,
        /// The addresses and other links that join them.
        links: u64,
        made_within_ms: i64,
        /// Of a thousand devices, how many have two accounts that were made within a day.
        usual_shared_devices: u64,
    },
    Lockstep {
        /// With the closest of the other accounts, out of the results that were played while that one was playing.
        together: u64,
        of_results: u64,
        within_ms: i64,
        by_chance: u64,
    },
    Collusion {
        /// Against the opponent with whom it is plainest.
        short_matches: u64,
        of_matches: u64,
        wins: u64,
        length_ms: i64,
        usual_length_ms: i64,
        /// Of a thousand matches, how many are as short.
        usual_short: u64,
    },
}

/// When a game's people play.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Habits {
    /// The thousandths of play in each hour of the day, in UTC.
    pub hours: [u16; 24],
    /// The middle half of the gaps within a sitting lies between these.
    pub gap_ms: (i64, i64),
}

impl Evidence {
    /// How sure a sign of cheating it is, out of a hundred. It rises with the amount of evidence, from 54 to 84.
    pub(crate) fn weight(&self) -> u8 {
        let (seen, least) = match *self {
            Self::Rhythm { results, .. } => (results, 20),
            Self::Sleepless { stretch_ms, .. } => (stretch_ms as u64 / 3_600_000, 22),
            Self::Pace { results, .. } => (results, 2),
            Self::Farm { accounts, .. } => (accounts, 8),
            Self::Lockstep { together, .. } => (together, 15),
            Self::Collusion { short_matches, .. } => (short_matches, 8),
        };
        (54 + 6 * seen / least).min(84) as u8
    }
}

/// To a precision that suits its length.
fn about(ms: i64) -> Span {
    let unit = match ms {
        ..10_000 => 100,
        10_000..3_600_000 => 1_000,
        _ => 60_000,
    };
    Span((ms + unit / 2) / unit * unit)
}

fn percent(thousandths: u64) -> String {
    if thousandths < 100 {
        format!("{}%", thousandths as f64 / 10.0)
    } else {
        format!("{}%", thousandths / 10)
    }
}

/// One sentence, with the usual in it.
impl std::fmt::Display for Evidence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match *self {
            Self::Rhythm { results, gap_ms, spread, usual_spread, .. } => {
                let (results, gap, [own, usual]) = (grouped(results), about(gap_ms), [spread, usual_spread].map(percent));
                format!("played {results} rounds {gap} apart, give or take {own}, where people usually vary by {usual}")
            }
            Self::Sleepless { stretch_ms, longest_pause_ms, usual_stretch_ms, .. } => {
                let usual = usual_stretch_ms.map_or("a person sleeps every day".into(), |usual| {
                    format!("regular players usually stop within {}", about(usual))
                });
                format!("played for {} with no pause over {}, where {usual}", about(stretch_ms), about(longest_pause_ms))
            }
            Self::Pace { ref stat, results, score, took_ms, usual_ms, .. } => {
                let (score, took, usual) = (grouped(score), about(took_ms), about(usual_ms));
                let others = counted(results - 1, "other high score");
                format!("made {score} {stat} in {took}, where even quick players usually need {usual}, and {others} too fast")
            }
            Self::Farm { accounts, devices, made_within_ms, usual_shared_devices, .. } => {
                let (within, devices) = (about(made_within_ms), counted(devices, "linked device"));
                let usual = percent(usual_shared_devices);
                format!("is one of {accounts} accounts made within {within} on {devices}, where usually {usual} of devices get two in a day")
            }
            Self::Lockstep { together, of_results, within_ms, by_chance } => {
                let within = about(within_ms);
                format!("reported within {within} of another account {together} times out of {of_results}, where chance would usually give {by_chance}")
            }
            Self::Collusion { short_matches, of_matches, length_ms, usual_length_ms, usual_short, .. } => {
                let (length, usual, share) = (about(length_ms), about(usual_length_ms), percent(usual_short));
                format!("ended {short_matches} of {of_matches} matches with one opponent in about {length}, where a match usually lasts {usual} and {share} are so short")
            }
        })
    }
}
