//! From a result and its history to findings, a verdict and the player's new status.

use scoregate_model::{
    Action, Career, Check, Evaluated, Finding, Millis, PlayerState, Probation, RecordedResult, ResultState,
    Rule, Seq, Span, Verdict,
};

use crate::history::{DeviceHistory, History, PlayerHistory, place_in_kind};
use crate::pair::{self, Played, Rosters};
use crate::{LinkHistories, cap, career};

/// What a result is judged against, with no [`History::gap`] left.
pub struct Subject<'a> {
    /// With a career if the rules need one.
    pub player: &'a mut PlayerState,
    pub history: &'a mut PlayerHistory,
    pub device: Option<&'a mut DeviceHistory>,
    /// A reviewer has approved this player on this device.
    pub device_cleared: bool,
    /// Holds every match of [`PlayerHistory::matches_needed`].
    pub rosters: &'a mut Rosters,
    /// Holds every one of [`crate::links_watched`].
    pub links: &'a mut LinkHistories,
}

#[derive(Default)]
pub struct Judgement {
    /// The caller adds any overdraft or overflow.
    pub findings: Vec<Finding>,
    /// The places of the rules that need a field which the result lacks.
    pub unjudged: Vec<usize>,
    probation: Probation,
}

impl Judgement {
    fn enforces(&self, action: Action) -> bool {
        self.findings.iter().any(|finding| finding.enforces(action))
    }

    pub fn verdict(&self) -> Verdict {
        match (self.enforces(Action::Reject), self.enforces(Action::Hold)) {
            (true, _) => Verdict::Rejected,
            (false, true) => Verdict::Held,
            (false, false) => Verdict::Accepted,
        }
    }
}

pub(crate) struct Breach {
    pub(crate) message: String,
    pub(crate) excess: Option<u64>,
}

impl Breach {
    pub(crate) fn by(excess: u64, message: String) -> Self {
        Self { message, excess: Some(excess) }
    }
}

impl From<String> for Breach {
    fn from(message: String) -> Self {
        Self { message, excess: None }
    }
}

/// What one rule makes of a result.
enum Outcome {
    Passed,
    Breached(Breach),
    /// Its arithmetic failed. That is neither a pass nor a breach, so a person must look.
    Failed(String),
}

impl<T: Into<Breach>> From<Option<T>> for Outcome {
    fn from(breach: Option<T>) -> Self {
        breach.map_or(Self::Passed, |breach| Self::Breached(breach.into()))
    }
}

/// In those of its links' histories that are at hand.
pub fn remember_on_links(
    links: &mut LinkHistories,
    rules: &[Rule],
    (seq, result): (Seq, &RecordedResult),
    state: ResultState,
) {
    for link in crate::links_watched(rules, result) {
        links.entry(link).and_modify(|history| history.remember(rules, seq, result, state));
    }
}

impl Subject<'_> {
    /// Runs the rules whose place `applies` accepts, and changes nothing.
    pub fn judge(
        &self,
        rules: &[Rule],
        applies: impl Fn(usize) -> bool,
        result: &RecordedResult,
    ) -> Judgement {
        let mut judgement = Judgement::default();
        for (place, rule) in
            rules.iter().enumerate().filter(|(place, rule)| rule.filter.admits(result) && applies(*place))
        {
            let (action, Breach { message, excess }) = match self.outcome(rules, place, result) {
                Some(Outcome::Passed) => continue,
                Some(Outcome::Breached(breach)) => (rule.action, breach),
                Some(Outcome::Failed(message)) => (Action::Flag, message.into()),
                None => {
                    judgement.unjudged.push(place);
                    continue;
                }
            };
            let finding = Finding { excess, ..Finding::new(&rule.name, action, rule.mode, message) };
            if let (&Check::NewAccount { min_age, .. }, true) =
                (&rule.check, finding.enforces(Action::Probation))
            {
                // A date of creation that is after the result was played must not prolong it.
                let until = result.account_created().map(|created| created.min(result.at) + min_age);
                let own = Probation { until, min_age: until.is_none().then_some(min_age) };
                judgement.probation = judgement.probation.or_longer(own);
            }
            judgement.findings.push(finding);
        }
        judgement
    }

    /// Fills in the result's findings, verdict and status, and brings all that it was judged against up to date.
    /// `now` decides only whether a probation is over.
    pub fn conclude(
        self,
        rules: &[Rule],
        judgement: Judgement,
        (seq, result): (Seq, &mut RecordedResult),
        now: Millis,
    ) {
        let player = self.player;
        player.status.restricted |= judgement.enforces(Action::Restrict);
        let is_earlier = result.at < player.first_seen && judgement.verdict() != Verdict::Rejected;
        if is_earlier {
            player.first_seen = result.at;
        }
        if !judgement.probation.is_none() || is_earlier {
            let so_far = if judgement.probation.is_none() {
                player.terms.probation
            } else {
                player.terms.probation_given(&player.status)
            };
            if let Some(probation) =
                Some(so_far.or_longer(judgement.probation)).filter(|probation| !probation.is_none())
            {
                player.set_probation(probation, now);
            }
        }
        (result.verdict, result.probation, result.status) =
            (judgement.verdict(), judgement.probation, player.status);
        result.findings = judgement.findings;

        self.history.remember(rules, seq, result, result.verdict.into());
        remember_on_links(self.links, rules, (seq, result), result.verdict.into());
        if let Some(device) = self.device {
            device.remember(rules, seq, result, result.verdict.into());
        }
        player.career.take_if(|_| !career::is_needed(rules));
        if let Some(career) = player.career.as_mut().filter(|_| result.verdict == Verdict::Accepted) {
            career::extend(career, rules, result);
        }
        if let Some(roster) = Played::of(result).and_then(|played| self.rosters.get_mut(&played.game_match)) {
            roster.add(result);
        }
    }

    /// None if the rule at `place` needs a field that the result lacks.
    fn outcome(&self, rules: &[Rule], place: usize, result: &RecordedResult) -> Option<Outcome> {
        let (rule, no_career) = (&rules[place], Career::default());
        let (career, index) =
            (self.player.career.as_deref().unwrap_or(&no_career), || place_in_kind(rules, place));
        let trips_link = || Some(self.links.get(&result.link(rule.link()?)?)?.trips(rules, rule, result));
        Some(match &rule.check {
            Check::Cap { stat, bounds } => cap::breach(stat, result.stat(stat)?, bounds, result).into(),
            Check::CapByTag { stat, tag, limits } => {
                cap::breach_by_tag(stat, result.stat(stat)?, tag, limits, result).into()
            }
            Check::Rate { stat, window, max, link } => {
                stat.as_ref().map_or(Some(1), |stat| result.stat(stat))?;
                let (counted, whose) = (stat.as_deref().unwrap_or("results"), || {
                    link.as_ref().map(|link| format!(" on this {link}"))
                });
                let trips =
                    if link.is_some() { trips_link()? } else { self.history.trips(rules, index(), result) };
                trips
                    .then(|| {
                        format!("more than {max} {counted}{} within {window}", whose().unwrap_or_default())
                    })
                    .into()
            }
            Check::Device { window, max_players, link, .. } => {
                let trips = if link.is_some() {
                    trips_link()? && !self.player.terms.shares_links
                } else {
                    result.linking_device()?;
                    let device = self.device.as_ref().filter(|_| !self.device_cleared);
                    device.is_some_and(|device| device.trips(index(), rule, result))
                };
                let shared = link.as_deref().unwrap_or("device");
                trips
                    .then(|| format!("more than {max_players} players on this {shared} within {window}"))
                    .into()
            }
            // It judges later, from the log.
            Check::Detector(detector) => detector.behaviour.can_judge(result).then_some(Outcome::Passed)?,
            Check::NewAccount { min_age, first_seen_fallback } => {
                let first_seen = first_seen_fallback.then_some(self.player.first_seen.min(result.at));
                let created = result.account_created().or(first_seen)?;
                let age = Span((result.at.0 - created.0).max(0) / 1000 * 1000);
                (result.at < created + *min_age)
                    .then(|| format!("the account is {age} old, under the minimum of {min_age}"))
                    .into()
            }
            Check::Outlier { .. } => career::outlier(career, rule, career::record_key(rule, result)?).into(),
            Check::Pair { window, max } => {
                let this = Played::of(result)?;
                let matches = self.history.matches_near(index(), result.at, *window).chain([&this]);
                let times = pair::most_meetings(result.player, matches, self.rosters);
                (times > *max)
                    .then(|| {
                        Breach::by(
                            (times - max) as u64,
                            format!(
                                "met one opponent {times} times within {window}, over the maximum of {max}"
                            ),
                        )
                    })
                    .into()
            }
            Check::Expression(when) => {
                let message = |what: &str| {
                    let stats = result.stats.iter().map(|(stat, value)| format!("{stat} {value}"));
                    format!(
                        "`{when}` {what}, with {}",
                        Vec::from_iter(stats.chain(when.other_values(result, career))).join(", ")
                    )
                };
                match when.evaluate(result, career) {
                    Evaluated::To(holds) => holds.then(|| message("is true")).into(),
                    Evaluated::DividesByZero => Outcome::Failed(message("divides by zero")),
                    Evaluated::Overflows => Outcome::Failed(message("overflows")),
                    Evaluated::Undefined => return None,
                }
            }
        })
    }
}
