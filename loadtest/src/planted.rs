//! The demo's players who trip a cap or a rate, rightly or not. How blatant each one is varies at random.

use jiff::Timestamp;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::{PERFECT_GAME, Traffic, before};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plant {
    OverTheCap,
    /// A script that stays just under the cap.
    Script,
    /// Many results in under a minute, sent out of order.
    Burst,
    DeviceFarm,
    WinTrader,
    NewAccount,
    FamilyTablet,
    VeryGood,
    /// On a platform that gives every device the same id.
    ZeroedId,
}

impl Plant {
    pub(crate) const ALL: [Self; 9] = [
        Self::OverTheCap,
        Self::Script,
        Self::Burst,
        Self::DeviceFarm,
        Self::WinTrader,
        Self::NewAccount,
        Self::FamilyTablet,
        Self::VeryGood,
        Self::ZeroedId,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::OverTheCap => "score-editor",
            Self::Script => "night-script",
            Self::Burst => "burst",
            Self::DeviceFarm => "farm",
            Self::WinTrader => "win-trader",
            Self::NewAccount => "newcomer",
            Self::FamilyTablet => "family",
            Self::VeryGood => "champion",
            Self::ZeroedId => "no-tracking",
        }
    }
}

impl Traffic {
    /// A dozen unremarkable results over the two days before `end`.
    fn ordinary_past(&mut self, player: &str, skill: i64, end: Timestamp) -> Vec<Value> {
        let results = (1..=12).rev().map(|turn| {
            let (points, seconds) = (self.points(skill), turn * 14_000 + self.random.random_range(0..9_000));
            self.solo(player, points, before(end, seconds))
        });
        results.collect()
    }

    pub(crate) fn plant(&mut self, plant: Plant, copy: usize, end: Timestamp) -> Vec<Value> {
        let end = before(end, self.random.random_range(60..7_200));
        let size = match plant {
            Plant::DeviceFarm => self.random.random_range(3..=8),
            Plant::FamilyTablet => self.random.random_range(2..=4),
            Plant::WinTrader | Plant::VeryGood => 2,
            Plant::ZeroedId => 5,
            _ => 1,
        };
        let names: Vec<_> = (b'a'..)
            .take(size)
            .map(|letter| {
                format!(
                    "{}-{copy}{}",
                    plant.name(),
                    if size > 1 { char::from(letter).to_string() } else { String::new() }
                )
            })
            .collect();

        let skill = if plant == Plant::VeryGood { 29 } else { self.random.random_range(0..12) };
        let mut results: Vec<_> =
            names.iter().flat_map(|name| self.ordinary_past(name, skill, end)).collect();
        let first = &names[0];
        match plant {
            Plant::OverTheCap => {
                let points = (PERFECT_GAME as f64 * 10f64.powf(self.random.random_range(0.01..3.0))) as i64;
                results.push(self.solo(first, points, end));
            }
            Plant::Script => {
                let pause = self.random.random_range(45..600);
                for turn in (0..self.random.random_range(10..40)).rev() {
                    let mut result = self.solo(first, PERFECT_GAME - 1, before(end, turn * pause));
                    result["duration_ms"] = json!(pause * 900);
                    results.push(result);
                }
            }
            Plant::Burst => {
                let mut turns: Vec<_> = (0..self.random.random_range(4..16)).collect();
                turns.shuffle(&mut self.random);
                for turn in turns {
                    let points = self.points(skill + 10);
                    results.push(self.solo(first, points, before(end, 3 * turn)));
                }
            }
            Plant::WinTrader => {
                for turn in (0..self.random.random_range(3..14)).rev() {
                    self.matches += 1;
                    for (place, name) in names.iter().enumerate() {
                        let (points, outcome) = if turn % 2 == place as i64 {
                            (self.points(skill + 12), "win")
                        } else {
                            (0, "loss")
                        };
                        let mut result = self.result(name, points, before(end, 400 * turn));
                        (result["team"], result["outcome"]) = (json!(place), json!(outcome));
                        results.push(result);
                    }
                }
            }
            Plant::NewAccount => {
                results = vec![self.solo(first, PERFECT_GAME, end)];
                results[0]["account_created_at"] =
                    json!(before(end, self.random.random_range(300..36 * 3_600)));
            }
            // Two perfect games a second apart, which a packed score cannot tell apart.
            Plant::VeryGood => results.extend(
                [1, 0]
                    .into_iter()
                    .zip(&names)
                    .map(|(ago, name)| self.solo(name, PERFECT_GAME, before(end, ago)))
                    .collect::<Vec<_>>(),
            ),
            Plant::DeviceFarm | Plant::FamilyTablet => {
                results.iter_mut().for_each(|result| result["device"] = json!(format!("device-of-{first}")))
            }
            Plant::ZeroedId => results
                .iter_mut()
                .for_each(|result| result["device"] = json!("00000000-0000-0000-0000-000000000000")),
        }
        results
    }
}
