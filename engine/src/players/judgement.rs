//! Judges one result, for live traffic and backtests alike. A correction is judged as if what it replaces were
//! gone, and unless it is accepted that stays as it was.

use scoregate_model::{
    Catalog, Finding, Millis, PlayerState, RecordedResult, ResultState, Rule, Seq, Verdict,
};
use scoregate_rules::{History, Judgement, LinkHistories, PlayerHistory, Subject, remember_on_links};

use super::log::PlayerLog;
use crate::base::Result;

pub(crate) type States = Vec<(Seq, ResultState)>;

/// The rules in force at one moment.
pub(crate) struct Bench<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) rules: &'a [Rule],
    pub(crate) now: Millis,
}

impl Bench<'_> {
    /// `correcting` is the entry that the result replaces, and its player's log. `count` is given that log without
    /// what is replaced, and the rules' verdict; it finds any overdraft or overflow.
    ///
    /// Also returns what is now voided, in the states from before. The caller then concludes the judgement.
    pub(crate) fn judge(
        &self,
        subject: &mut Subject<'_>,
        is_in_force: impl Fn(usize) -> bool,
        result: &RecordedResult,
        mut correcting: Option<(Seq, &mut PlayerLog)>,
        count: impl FnOnce(Option<&PlayerLog>, Verdict) -> Result<Option<Finding>>,
    ) -> Result<(Judgement, States)> {
        let (mut replaced, before) = (States::new(), correcting.is_some().then(|| subject.player.clone()));
        if let Some((old, past)) = &mut correcting {
            // A rejected one goes too, so that it cannot be corrected twice.
            replaced = past.rivals(*old).chain([(*old, past.results[old].state)]).collect();
            let voided: States = replaced.iter().map(|&(seq, _)| (seq, ResultState::Voided)).collect();
            self.restate(subject.player, (subject.history, subject.links), past, &voided);
        }
        let applies = |place| is_in_force(place) && !self.catalog.exempts(&self.rules[place], result);
        let mut judgement = subject.judge(self.rules, applies, result);
        let counted = count(correcting.as_ref().map(|(_, past)| &**past), judgement.verdict());
        let counted = counted.map(|finding| judgement.findings.extend(finding));
        if let Some(((_, past), before)) = correcting.zip(before)
            && (counted.is_err() || judgement.verdict() != Verdict::Accepted)
        {
            self.restate(
                subject.player,
                (subject.history, subject.links),
                past,
                &std::mem::take(&mut replaced),
            );
            *subject.player = before;
        }
        counted.map(|()| (judgement, replaced))
    }

    /// Puts results in other states, and with them all that rules see of their player.
    pub(crate) fn restate(
        &self,
        player: &mut PlayerState,
        (history, links): (&mut PlayerHistory, &mut LinkHistories),
        past: &mut PlayerLog,
        states: &States,
    ) {
        for &(seq, state) in states {
            past.set_state(seq, state);
            history.remember(self.rules, seq, &past.results[&seq].result, state);
            remember_on_links(links, self.rules, (seq, &past.results[&seq].result), state);
        }
        if let Some(career) = &mut player.career {
            **career = past.career(self.rules);
        }
        past.review_probation(player, self.now);
    }
}
