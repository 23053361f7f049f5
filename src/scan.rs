//! `scoregate scan`, and how suspects are printed.

use std::collections::BTreeMap;

use anyhow::Result;
use scoregate_engine::{CaseSummary, Scan};
use scoregate_model::grouped;
use serde_json::json;

use crate::output::{Outcome, say, say_json, table};
use crate::remote::Remote;

pub(crate) async fn run(remote: Remote) -> Result<Outcome> {
    let scan: Scan = remote.client().await?.act(&["scans"], &json!({})).await?;
    if remote.json { say_json(&scan) } else { print(&scan) }.map(|()| Outcome::Same)
}

pub(crate) fn print(scan: &Scan) -> Result<()> {
    if scan.detectors.is_empty() {
        return say("The game has no detectors. `scoregate suggest` proposes some.");
    }
    let rows = scan
        .detectors
        .iter()
        .map(|(name, own)| [name.clone(), grouped(own.findings), grouped(own.open_cases)]);
    say(format!("The detectors have judged the log through entry {}.\n", grouped(scan.as_of_seq.0)))?;
    say(table(["Detector", "Results cited", "Open cases"], rows))?;
    print_silences(
        &scan.detectors.iter().filter_map(|(name, own)| Some((name.clone(), own.silent.clone()?))).collect(),
    )
}

pub(crate) fn print_silences(reasons: &BTreeMap<String, String>) -> Result<()> {
    let lines: String =
        reasons.iter().map(|(name, reason)| format!("\n{name} is silent: {reason}.")).collect();
    if lines.is_empty() { Ok(()) } else { say(lines) }
}

pub(crate) fn suspects(cases: &[CaseSummary]) -> String {
    let rows = cases.iter().map(|case| {
        let detected = case.findings.iter().filter(|finding| finding.evidence.is_some());
        let why: Vec<_> = detected.map(|finding| format!("{}: {}", finding.rule, finding.message)).collect();
        let [player, ring] =
            [case.player.as_ref().map(ToString::to_string), case.ring.map(|ring| ring.to_string())];
        [player.unwrap_or_default(), case.risk.to_string(), ring.unwrap_or_default(), why.join("; ")]
    });
    table(["Suspect", "Risk", "Ring", "Why"], rows)
}
