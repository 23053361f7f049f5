//! Runs the detectors that are under trial along the log, as if the other rules under trial had given its verdicts.

use std::collections::BTreeMap;

use scoregate_detect::{Accusations, Detection, Horizon, Suspect};
use scoregate_model::{Catalog, Entry, Event, RecordedResult, Seq};

use super::trial::Trial;
use crate::base::Memory;
use crate::detection::judge;

pub(super) struct DetectorTrial {
    detection: Detection,
    bytes_max: usize,
    pub(super) silences: BTreeMap<String, String>,
    pub(super) groups: Vec<Vec<Suspect>>,
}

impl DetectorTrial {
    /// None if no detector is under trial.
    pub(super) fn of(trial: &Trial, memory: Memory) -> Option<Self> {
        let (detection, (silences, groups)) =
            (Detection::new(&trial.tried, Horizon::default()), Default::default());
        trial.tried.iter().any(|rule| rule.detector().is_some()).then_some(Self {
            detection,
            bytes_max: memory.detectors() as usize,
            silences,
            groups,
        })
    }

    pub(super) fn read(&mut self, entry: &Entry, tried: Option<&RecordedResult>) {
        let Some(result) = tried else { return self.detection.read(entry) };

        self.detection.read(&Entry { event: Event::Result(Box::new(result.clone())), ..*entry });
    }

    pub(super) async fn judge_if_due(&mut self, catalog: &Catalog, as_of: Seq) {
        if self.detection.is_full(self.bytes_max) || self.detection.last_read() == as_of {
            // What is in an open case is for the trial to find again. What a reviewer has decided stays so.
            self.groups.extend(
                judge(&mut self.detection, catalog, Accusations::of_old_and_new(), self.bytes_max).await,
            );
            self.silences = self.detection.silences();
        }
    }
}
