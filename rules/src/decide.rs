//! From a result and its history to findings, a verdict and the player's new status.

use scoregate_model::{
    Action, Catalog, Check, Finding, Millis, Mode, Operator, PlayerStatus, RecordedResult, Seq, Span, Tally,
    Verdict,
};

use crate::{DeviceHistory, History, PlayerHistory, cap};

/// What a result is judged against, with no [`History::gap`] left. Deciding brings it up to date.
pub struct Subject<'a> {
    pub status: &'a mut PlayerStatus,
    /// The `at` of the player's first result in the log.
    pub first_seen: Millis,
    /// One for each of the catalog's boards, in its order.
    pub tallies: &'a mut [Option<Tally>],
    pub history: &'a mut PlayerHistory,
    pub device: Option<&'a mut DeviceHistory>,
    /// A reviewer has approved this player on this device.
    pub device_cleared: bool,
}

/// Fills in the result's findings, verdict and status. `now` decides only whether a probation is over.
pub fn decide(catalog: &Catalog, seq: Seq, result: &mut RecordedResult, subject: Subject<'_>, now: Millis) {
    let mut findings = Vec::new();
    for (index, rule) in catalog.rules.iter().enumerate().filter(|(_, rule)| rule.filter.admits(result)) {
        let mut old_enough_at = None;
        let message = match &rule.check {
            Check::Cap { stat, bounds } => cap::breach(stat, bounds, result),
            Check::CapByTag { stat, tag, limits } => cap::breach_by_tag(stat, tag, limits, result),
            Check::Rate { stat, window, max } => subject
                .history
                .trips(&catalog.rules, rule, result)
                .then(|| format!("more than {max} {} within {window}", stat.as_deref().unwrap_or("results"))),
            Check::Device { window, max_players, .. } => subject
                .device
                .as_ref()
                .filter(|device| !subject.device_cleared && device.trips(index, rule, result))
                .map(|_| format!("more than {max_players} players on this device within {window}")),
            Check::NewAccount { min_age, first_seen_fallback } => {
                let created = result.account_created_at.or(first_seen_fallback.then_some(subject.first_seen));
                created.filter(|&created| result.at < created + *min_age).map(|created| {
                    old_enough_at = Some(created + *min_age);
                    let age = Span((result.at.0 - created.0).max(0) / 1000 * 1000);
                    format!("the account is {age} old, under the minimum of {min_age}")
                })
            }
        };
        let Some(message) = message else { continue };
        let finding = Finding { rule: rule.name.clone(), action: rule.action, mode: rule.mode, message };
        subject.status.restricted |= finding.enforces(Action::Restrict);
        if finding.enforces(Action::Probation) {
            let until = old_enough_at.filter(|&until| until > now);
            subject.status.probation_until = subject.status.probation_until.max(until);
        }
        findings.push(finding);
    }

    let counted = tallies_with(catalog, subject.tallies, result).unwrap_or_else(|finding| {
        findings.push(finding);
        Vec::new()
    });
    let enforced = |action| findings.iter().any(|finding| finding.enforces(action));
    result.verdict = if enforced(Action::Reject) {
        Verdict::Rejected
    } else if enforced(Action::Hold) {
        Verdict::Held
    } else {
        store(subject.tallies, counted);
        Verdict::Accepted
    };
    result.findings = findings;
    result.status = *subject.status;

    subject.history.remember(&catalog.rules, seq, result, result.verdict.into());
    if let Some(device) = subject.device {
        device.remember(&catalog.rules, seq, result, result.verdict.into());
    }
}

/// Counts a result on every board that takes it, or on none if it would overdraw or overflow one.
pub fn count(
    catalog: &Catalog,
    tallies: &mut [Option<Tally>],
    result: &RecordedResult,
) -> Result<(), Finding> {
    tallies_with(catalog, tallies, result).map(|counted| store(tallies, counted))
}

fn store(tallies: &mut [Option<Tally>], counted: Vec<(usize, Tally)>) {
    for (index, tally) in counted {
        tallies[index] = Some(tally);
    }
}

fn tallies_with(
    catalog: &Catalog,
    tallies: &[Option<Tally>],
    result: &RecordedResult,
) -> Result<Vec<(usize, Tally)>, Finding> {
    let reject = |rule: &str, message| Finding {
        rule: rule.into(),
        action: Action::Reject,
        mode: Mode::Enforce,
        message,
    };
    let mut counted = Vec::new();
    for (index, (board, before)) in catalog.boards.values().zip(tallies).enumerate() {
        let Some(after) = board.ranking.fold(before.as_ref(), result) else { continue };
        let (had, has) = (before.as_ref().map_or(0, Tally::total), after.total());
        if board.ranking.operator == Operator::Balance && has < had && has < 0 {
            let message = format!("it would take the balance on {} from {had} to {has}", board.name);
            return Err(reject(Finding::OVERDRAFT, message));
        }
        if after.standing().is_none() {
            let message = format!("it would take a total on {} out of the 64-bit range", board.name);
            return Err(reject(Finding::OVERFLOW, message));
        }
        counted.push((index, after));
    }
    Ok(counted)
}
