//! The players among whom the others are planted: those of a real log, or made-up ones.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rand::RngExt;
use serde::Deserialize;

use super::{DAY, Kind, Round, Scene, Setting};

const SITTING_GAP_MAX: f64 = 1_800.0;
const ROUND_SECONDS: f64 = 90.0;

/// One player's times and points.
type History = Vec<(f64, i64)>;

impl Scene {
    /// From a CSV file with the columns `player`, `points`, and `at` in Unix seconds.
    pub fn of_log(path: &Path, setting: Setting) -> Result<Self> {
        #[derive(Deserialize)]
        struct Row {
            player: String,
            at: f64,
            points: i64,
        }
        let mut histories = BTreeMap::<_, History>::new();
        for row in csv::Reader::from_path(path)?.deserialize() {
            let Row { player, at, points } = row?;
            histories.entry(player).or_default().push((at, points));
        }
        ensure!(!histories.is_empty(), "the log has no rows");
        Ok(Self::empty(setting, 0.0..0.0).with(histories.into_values().collect()))
    }

    /// People who play a few sittings each in the `days` before `end`. A round lasts in proportion to its points.
    pub fn made_up(players: usize, days: u32, end: Timestamp, setting: Setting) -> Self {
        let end = end.as_second() as f64;
        let mut scene = Self::empty(setting, end - f64::from(days) * DAY..end);
        let histories = (0..players).map(|_| {
            let (mut at, skill, mut history) = (scene.start_of(DAY), scene.scatter(0.8), History::new());
            while at < end - DAY && (history.is_empty() || scene.random.random_bool(0.4)) {
                for _ in 0..scene.scale_between(1.0..14.0) as usize {
                    let points = (70.0 * skill * scene.scatter(1.2)).min(20_000.0);
                    at += 10.0 + 0.1 * points + 12.0 * scene.scatter(1.0);
                    history.push((at, points as i64));
                }
                at += scene.scale_between(0.2 * DAY..5.0 * DAY);
            }
            history
        });
        let histories = histories.collect();
        scene.with(histories)
    }

    fn with(mut self, mut histories: Vec<History>) -> Self {
        histories.iter_mut().for_each(|history| history.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let starts = || histories.iter().map(|history| history[0].0);
        let (first, last) = (starts().fold(f64::MAX, f64::min), starts().fold(f64::MIN, f64::max));
        self.span = first..if self.setting.busy { first + (last - first) / 10.0 } else { last };
        for mut history in histories {
            if self.setting.fixed_rounds {
                self.fix_rounds(&mut history);
            }
            let days_back =
                if self.setting.busy { (0.9 * (history[0].0 - first) / DAY).floor() } else { 0.0 };
            let account = self.account(Kind::Ordinary, history[0].0 - days_back * DAY);
            for &(at, points) in &history {
                self.add(Round { account, at: at - days_back * DAY, points, ..Round::default() });
            }
            let gaps = history.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1));
            self.samples.extend(gaps.filter(|sample| (5.0..SITTING_GAP_MAX).contains(&sample.0)));
        }
        self.samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        self
    }

    /// Some people start the next round at once, and some dawdle.
    fn fix_rounds(&mut self, history: &mut History) {
        let (pause, mut before) = (self.scale_between(0.3..20.0), history[0].0);
        for place in 1..history.len() {
            let gap = history[place].0 - std::mem::replace(&mut before, history[place].0);
            let gap = if gap < SITTING_GAP_MAX { ROUND_SECONDS + pause * self.scatter(0.6) } else { gap };
            history[place].0 = history[place - 1].0 + gap;
        }
    }
}
