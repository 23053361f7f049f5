//! How often each rule has fired, and has lacked a field to judge by, by the day on which the result was played.

use std::collections::BTreeMap;

use scoregate_model::{Entry, Event};

use crate::sql::{Input, Insert};
use crate::{Result, Session};

/// By day and rule: its findings, and the results that it could not judge.
pub type RuleCounts = BTreeMap<(i64, String), (i64, i64)>;

#[derive(sqlx::FromRow)]
pub struct RuleDay {
    pub rule: String,
    pub day: i64,
    #[sqlx(try_from = "i64")]
    pub findings: u64,
    #[sqlx(try_from = "i64")]
    pub unjudged: u64,
}

pub(crate) fn insert(entries: &[Entry], others: &RuleCounts) -> Insert {
    let mut counts: BTreeMap<_, _> =
        others.iter().map(|((day, rule), &counts)| ((*day, rule), counts)).collect();
    for entry in entries {
        let Event::Result(result) = &entry.event else { continue };
        result
            .findings
            .iter()
            .for_each(|finding| counts.entry((result.at.day(), &finding.rule)).or_default().0 += 1);
    }
    let input = Input::default()
        .ints("day", counts.keys().map(|key| key.0))
        .texts("rule", counts.keys().map(|key| key.1.as_str()))
        .ints("findings", counts.values().map(|count| count.0))
        .ints("unjudged", counts.values().map(|count| count.1));
    let on_conflict = "ON CONFLICT (game, day, rule) DO UPDATE
        SET findings = finding_counts.findings + excluded.findings, unjudged = finding_counts.unjudged + excluded.unjudged";
    Insert { table: "finding_counts", input, on_conflict }
}

impl Session {
    pub async fn finding_counts(&mut self) -> Result<Vec<RuleDay>> {
        self.query("SELECT rule, day, findings, unjudged FROM finding_counts WHERE game = $1", &[]).await
    }
}
