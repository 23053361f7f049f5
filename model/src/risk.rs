//! How likely a player is to be cheating, as one number that says what it is made of.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Behaviour, Case, CaseStatus, Catalog, Check, Finding, counted};

/// A case of format 1 names its rules, and keeps none of their findings.
const WEIGHT_DEFAULT: u8 = 25;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Risk {
    /// From 0 to 99. It orders players, and is not a probability.
    pub score: u8,
    /// The weightiest first.
    pub signals: Vec<Signal>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Signal {
    pub about: Topic,
    /// The score that it would give alone.
    pub weight: u8,
    pub reason: String,
}

/// Rules on one topic tend to fire together, so only the weightiest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Scores,
    Timing,
    Accounts,
    Partners,
    Record,
    Other,
}

serde_plain::derive_display_from_serialize!(Topic);

fn topic(check: &Check) -> Topic {
    match check {
        Check::Cap { .. } | Check::CapByTag { .. } | Check::Outlier { .. } | Check::Expression(_) => {
            Topic::Scores
        }
        Check::Rate { .. } => Topic::Timing,
        Check::Device { .. } | Check::NewAccount { .. } => Topic::Accounts,
        Check::Pair { .. } => Topic::Partners,
        Check::Detector(detector) => match detector.behaviour {
            Behaviour::Pace { .. } => Topic::Scores,
            Behaviour::Rhythm | Behaviour::Sleepless => Topic::Timing,
            Behaviour::Farm => Topic::Accounts,
            Behaviour::Lockstep | Behaviour::Collusion => Topic::Partners,
        },
    }
}

impl Risk {
    /// From a player's cases, and how many banned players have used their devices. An approved case adds nothing.
    pub fn of<'a>(cases: impl Iterator<Item = &'a Case>, banned_on_devices: u64, catalog: &Catalog) -> Self {
        let (mut signals, mut upheld) = (Vec::new(), 0);
        for case in cases {
            upheld += u64::from(matches!(case.status, CaseStatus::Voided | CaseStatus::Banned));
            for name in case.rules.iter().filter(|_| case.status == CaseStatus::Open) {
                let rule = catalog.rules.iter().find(|rule| rule.name == *name);
                signals.push(Signal {
                    about: rule.map_or(Topic::Other, |rule| topic(&rule.check)),
                    weight: case.findings.get(name).map_or(WEIGHT_DEFAULT, Finding::weight),
                    reason: format!("{name}, in case {}", case.id),
                });
            }
        }
        for (about, count, weight, reason) in [
            (Topic::Record, upheld, 20, format!("{} voided or banned", counted(upheld, "case"))),
            (
                Topic::Accounts,
                banned_on_devices,
                10,
                format!("{} on their devices", counted(banned_on_devices, "banned player")),
            ),
        ] {
            signals.extend((count > 0).then_some(Signal {
                about,
                weight: weight * count.min(3) as u8,
                reason,
            }));
        }
        signals.sort_by_key(|signal| signal.weight);
        let weightiest: BTreeMap<_, _> = signals.into_iter().map(|signal| (signal.about, signal)).collect();
        let mut signals = Vec::from_iter(weightiest.into_values());
        signals.sort_by_key(|signal| std::cmp::Reverse(signal.weight));
        let doubt: f64 = signals.iter().map(|signal| 1.0 - f64::from(signal.weight) / 100.0).product();
        Self { score: ((100.0 * (1.0 - doubt)).round() as u8).min(99), signals }
    }
}

#[test]
fn signals_add_up_only_across_topics() {
    let rules = r#"{ "stats": ["points"], "rules": {
        "a": { "kind": "rhythm" }, "b": { "kind": "sleepless" }, "c": { "kind": "pace" } } }"#;
    let catalog = Catalog::of(&serde_json::from_str(rules).unwrap()).unwrap();
    let score = |rules: &[&str], status| {
        use crate::{Action, Mode};
        let mut case =
            Case { status, ..Case::open(Default::default(), Default::default(), Default::default()) };
        rules
            .iter()
            .for_each(|rule| case.note([&Finding::new(rule, Action::Reject, Mode::Enforce, String::new())]));
        Risk::of([&case].into_iter(), 0, &catalog).score
    };
    assert_eq!([["a", "b"], ["a", "c"]].map(|rules| score(&rules, CaseStatus::Open)), [50, 75]);
    assert_eq!([CaseStatus::Approved, CaseStatus::Voided].map(|status| score(&["a"], status)), [0, 20]);
}
