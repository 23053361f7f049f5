//! How often each rule has fired, by the day on which the result was played.

use std::collections::BTreeMap;

use scoregate_model::{Entry, Event};

use crate::sql::{Input, Insert};
use crate::{Result, Session};

pub(crate) fn insert(entries: &[Entry]) -> Insert {
    let mut counts = BTreeMap::<_, i64>::new();
    for entry in entries {
        let Event::Result(result) = &entry.event else { continue };
        result
            .findings
            .iter()
            .for_each(|finding| *counts.entry((result.at.day(), &finding.rule)).or_default() += 1);
    }
    let input = Input::default()
        .ints("day", counts.keys().map(|key| key.0))
        .texts("rule", counts.keys().map(|key| key.1.as_str()))
        .ints("findings", counts.values().copied());
    let on_conflict =
        "ON CONFLICT (game, day, rule) DO UPDATE SET findings = finding_counts.findings + excluded.findings";
    Insert { table: "finding_counts", input, on_conflict }
}

impl Session {
    /// (rule, day, findings).
    pub async fn finding_counts(&mut self) -> Result<Vec<(String, i64, u64)>> {
        let rows = self.query("SELECT rule, day, findings FROM finding_counts WHERE game = $1", &[]).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?, row.get::<i64>(2)? as u64))).collect()
    }
}
