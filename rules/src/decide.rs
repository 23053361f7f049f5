//! From a result and its history to findings, a verdict and the player's new status.

use scoregate_model::{
    Action, Career, Check, Finding, Millis, PlayerStatus, RecordedResult, Rule, Seq, Span, Verdict,
};

use crate::pair::Played;
use crate::{DeviceHistory, History, PlayerHistory, Rosters, cap, career, pair};

/// What a result is judged against, with no [`History::gap`] left. Deciding brings it up to date.
pub struct Subject<'a> {
    pub status: &'a mut PlayerStatus,
    /// The `at` of the player's first result in the log.
    pub first_seen: Millis,
    pub history: &'a mut PlayerHistory,
    /// Given if the rules need one.
    pub career: Option<&'a mut Career>,
    pub device: Option<&'a mut DeviceHistory>,
    /// A reviewer has approved this player on this device.
    pub device_cleared: bool,
    /// Holds every match of [`PlayerHistory::matches_needed`].
    pub rosters: &'a mut Rosters,
}

/// Fills in the result's findings, verdict and status, by the rules whose place `applies` accepts.
/// `built_in` is an overdraft or an overflow. `now` decides only whether a probation is over.
pub fn decide(
    (rules, applies): (&[Rule], impl Fn(usize, &RecordedResult) -> bool),
    (seq, result): (Seq, &mut RecordedResult),
    subject: Subject<'_>,
    built_in: Option<Finding>,
    now: Millis,
) {
    let mut findings = Vec::new();
    for (place, rule) in
        rules.iter().enumerate().filter(|(place, rule)| rule.filter.admits(result) && applies(*place, result))
    {
        let Some(message) = subject.breach(rules, place, result) else { continue };
        let finding = Finding { rule: rule.name.clone(), action: rule.action, mode: rule.mode, message };
        subject.status.restricted |= finding.enforces(Action::Restrict);
        if let (Check::NewAccount { min_age, .. }, true) = (&rule.check, finding.enforces(Action::Probation))
        {
            // No reviewer can end a probation, so a date of creation in the future must not prolong one.
            let until =
                result.account_created_at.unwrap_or(subject.first_seen).min(now.max(result.at)) + *min_age;
            subject.status.probation_until =
                subject.status.probation_until.max(Some(until).filter(|&until| until > now));
        }
        findings.push(finding);
    }
    findings.extend(built_in);

    let enforced = |action| findings.iter().any(|finding| finding.enforces(action));
    result.verdict = match (enforced(Action::Reject), enforced(Action::Hold)) {
        (true, _) => Verdict::Rejected,
        (false, true) => Verdict::Held,
        (false, false) => Verdict::Accepted,
    };
    result.findings = findings;
    result.status = *subject.status;

    subject.history.remember(rules, seq, result, result.verdict.into());
    if let Some(device) = subject.device {
        device.remember(rules, seq, result, result.verdict.into());
    }
    if let Some(career) = subject.career.filter(|_| result.verdict == Verdict::Accepted) {
        career::extend(career, rules, result);
    }
    if let Some(roster) = Played::of(result).and_then(|played| subject.rosters.get_mut(&played.game_match)) {
        roster.add(result);
    }
}

impl Subject<'_> {
    /// The finding's message, if the rule at `place` fires.
    fn breach(&self, rules: &[Rule], place: usize, result: &RecordedResult) -> Option<String> {
        let rule = &rules[place];
        match &rule.check {
            Check::Cap { stat, bounds } => cap::breach(stat, bounds, result),
            Check::CapByTag { stat, tag, limits } => cap::breach_by_tag(stat, tag, limits, result),
            Check::Rate { stat, window, max } => self
                .history
                .trips(rules, rule, result)
                .then(|| format!("more than {max} {} within {window}", stat.as_deref().unwrap_or("results"))),
            Check::Device { window, max_players, .. } => self
                .device
                .as_ref()
                .filter(|device| !self.device_cleared && device.trips(place, rule, result))
                .map(|_| format!("more than {max_players} players on this device within {window}")),
            Check::NewAccount { min_age, first_seen_fallback } => {
                let created = result.account_created_at.or(first_seen_fallback.then_some(self.first_seen))?;
                let age = Span((result.at.0 - created.0).max(0) / 1000 * 1000);
                (result.at < created + *min_age)
                    .then(|| format!("the account is {age} old, under the minimum of {min_age}"))
            }
            Check::Outlier { .. } => career::outlier(self.career.as_deref()?, place, rule, result),
            Check::Pair { window, max } => {
                let this = Played::of(result)?;
                let matches = self.history.matches_near(place, result.at, *window).chain([&this]);
                let times = pair::most_meetings(result.player, matches, self.rosters);
                (times > *max).then(|| {
                    format!("met one opponent {times} times within {window}, over the maximum of {max}")
                })
            }
            Check::Expression(when) => {
                when.holds(result, self.career.as_deref().unwrap_or(&Career::default())).then(|| {
                    let stats: Vec<_> =
                        result.stats.iter().map(|(stat, value)| format!("{stat} {value}")).collect();
                    format!("`{when}` is true, with {}", stats.join(", "))
                })
            }
        }
    }
}
