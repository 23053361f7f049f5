//! How each rule is doing, and who is exempt from it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use scoregate_ledger::RuleDay;
use scoregate_model::{Action, CaseStatus, Exempt, Exemption, Millis, Mode, Player};
use serde::Serialize;

use super::ReviewDesk;
use crate::base::Result;

const RECENT_DAYS: usize = 30;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RuleStats {
    pub name: String,
    pub fires_when: String,
    pub action: Action,
    pub mode: Mode,
    pub findings: u64,
    /// Results that it could not judge, for want of a field.
    pub unjudged: u64,
    /// For a detector: why it judges nobody, if so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent: Option<String>,
    /// By the day in UTC on which the result was played, today last.
    pub recent_findings: [u64; RECENT_DAYS],
    pub open: u64,
    /// Cases that were approved.
    pub overturned: u64,
    /// Cases that were voided or banned.
    pub upheld: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ExemptionView {
    pub player: Option<Player>,
    pub device_hash: Option<String>,
    pub rules: BTreeSet<String>,
    pub until: Option<Millis>,
    pub by: Option<String>,
}

impl ReviewDesk {
    pub async fn rule_stats(&self) -> Result<Vec<RuleStats>> {
        let silences = self.settlements.scanner.silences().await?;
        let (catalog, mut session, today) =
            (self.projections.catalog(), self.log.read().await?, self.log.now().day());
        let blank = catalog.rules.iter().map(|rule| RuleStats {
            name: rule.name.clone(),
            fires_when: rule.to_string(),
            action: rule.action,
            mode: rule.mode,
            findings: 0,
            unjudged: 0,
            silent: silences.get(&rule.name).cloned(),
            recent_findings: [0; RECENT_DAYS],
            open: 0,
            overturned: 0,
            upheld: 0,
        });
        let mut all: BTreeMap<_, _> = blank.map(|stats| (stats.name.clone(), stats)).collect();
        for RuleDay { rule, day, findings, unjudged } in session.finding_counts().await? {
            let Some(stats) = all.get_mut(&rule) else { continue };
            stats.findings += findings;
            stats.unjudged += unjudged;
            if let Some(count) = stats.recent_findings.iter_mut().nth_back((today - day).max(0) as usize) {
                *count += findings;
            }
        }
        for status in [CaseStatus::Open, CaseStatus::Approved, CaseStatus::Voided, CaseStatus::Banned] {
            for (rules, cases) in session.case_counts(status).await? {
                for stats in all.values_mut().filter(|stats| rules.contains(&stats.name)) {
                    *match status {
                        CaseStatus::Open => &mut stats.open,
                        CaseStatus::Approved => &mut stats.overturned,
                        CaseStatus::Voided | CaseStatus::Banned => &mut stats.upheld,
                    } += cases;
                }
            }
        }
        Ok(all.into_values().collect())
    }

    /// Those that have not run out.
    pub async fn exemptions(&self) -> Result<Vec<ExemptionView>> {
        let (catalog, mut views) = (self.projections.catalog(), Vec::new());
        for exemption in
            catalog.exemptions.values().flatten().filter(|exemption| exemption.until > Some(self.log.now()))
        {
            let (player, device_hash) = match exemption.exempt {
                Exempt::Device(device) => (None, Some(device.hex())),
                Exempt::Player(number) => {
                    match self.log.read().await?.players_by_number(&[number]).await?.pop() {
                        Some(row) => (Some(row.name), None),
                        None => continue,
                    }
                }
            };
            let Exemption { rules, until, by, .. } = exemption.clone();
            views.push(ExemptionView { player, device_hash, rules, until, by });
        }
        Ok(views)
    }
}
