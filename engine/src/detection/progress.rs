//! How far the detectors have come. It is all that the ledger keeps for them: the rest is read again from the log.

use std::collections::BTreeMap;

use scoregate_ledger::{GameLog, Job};
use scoregate_model::{Catalog, Millis, PlayerNumber, Rule, Seq};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::Result;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// A digest of the detectors that it is true of. Others start from the first entry.
    pub(super) detectors: String,
    /// An entry, and when it was made.
    pub(super) judged: Seq,
    pub(super) judged_time: Millis,
    /// Where whoever takes over begins to read.
    pub(super) horizon: (Seq, PlayerNumber),
    pub(super) silences: BTreeMap<String, String>,
}

pub(super) fn detectors(catalog: &Catalog) -> Vec<Rule> {
    catalog.rules.iter().filter(|rule| rule.detector().is_some()).cloned().collect()
}

impl Progress {
    pub(super) async fn read(log: &GameLog, rules: &[Rule]) -> Result<Self> {
        let detectors = hex::encode(Sha256::digest(format!("{rules:?}")));
        let stored = log.read().await?.last_job(Job::Detection).await?.and_then(|(_, outcome)| outcome);
        let stored = stored.and_then(|json| serde_json::from_str::<Self>(&json).ok());
        Ok(stored
            .filter(|stored| stored.detectors == detectors)
            .unwrap_or(Self { detectors, ..Self::default() }))
    }

    pub(super) async fn write(&self, log: &GameLog) -> Result<()> {
        Ok(log.finish_job(Job::Detection, &serde_json::json!(self).to_string()).await?)
    }
}
