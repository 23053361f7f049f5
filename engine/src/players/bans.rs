//! What a player's bans and unbans come to, leaving out those that were undone.

use std::collections::BTreeMap;

use scoregate_model::{Decision, DecisionKind, Merging, Millis, PlayerNumber, PlayerState, Ruling, Seq};

#[derive(Clone, Default)]
pub(crate) struct Bans(BTreeMap<Seq, (Millis, Step)>);

#[derive(Clone, Copy)]
enum Step {
    Ban(Option<Millis>),
    /// Lifts the last ban, whether it is in force or has run out. Another straight after does nothing.
    Unban,
    /// In format 1 a ban could shorten another.
    Shorten(Millis),
}

impl Bans {
    pub(crate) fn note(&mut self, seq: Seq, time: Millis, decision: &Decision) {
        let (status, terms) = (decision.effects.status, decision.effects.terms);
        let step = match decision.kind {
            DecisionKind::Undo(undone) => return self.undo(undone),
            DecisionKind::Ban { until: Some(until) }
                if status.is_some_and(|step| {
                    step.from.banned && step.from.banned_until.is_none_or(|old| old > until)
                }) =>
            {
                Step::Shorten(until)
            }
            // In format 1 a ban that ran out left no trace.
            DecisionKind::Expiry
                if terms.is_none() && status.is_some_and(|step| step.from.banned && !step.to.banned) =>
            {
                Step::Unban
            }
            DecisionKind::Ban { until } | DecisionKind::InheritedBan { until } => Step::Ban(until),
            DecisionKind::Case(Ruling::Ban) => Step::Ban(None),
            DecisionKind::Unban => Step::Unban,
            DecisionKind::Merge => {
                return decision
                    .effects
                    .merging
                    .into_iter()
                    .for_each(|merging| self.take_over(decision.player, (seq, time), merging));
            }
            _ => return,
        };
        self.0.insert(seq, (time, step));
    }

    pub(crate) fn take_over(&mut self, player: PlayerNumber, (seq, time): (Seq, Millis), merging: Merging) {
        let ban = merging.ban.filter(|_| player == merging.into);
        self.0.extend(
            ban.map(|until| (seq, (time, Step::Ban(Some(until).filter(|until| until.0 < i64::MAX))))),
        );
    }

    pub(crate) fn undo(&mut self, seq: Seq) {
        self.0.remove(&seq);
    }

    pub(crate) fn unban(&mut self, seq: Seq, now: Millis) {
        self.0.insert(seq, (now, Step::Unban));
    }

    pub(crate) fn apply(&self, state: &mut PlayerState, now: Millis) {
        let (mut folded, mut served_before) = (PlayerState::default(), None);
        for &(time, step) in self.0.values() {
            folded.expire_ban(time);
            match step {
                Step::Ban(until) => {
                    served_before = folded.terms.served_ban;
                    folded.ban(until, time);
                }
                Step::Shorten(until) => {
                    (folded.status.banned, folded.status.banned_until) = (true, Some(until))
                }
                Step::Unban => (folded.status, folded.terms.served_ban) = (Default::default(), served_before),
            }
        }
        folded.expire_ban(now);
        (state.status.banned, state.status.banned_until) = (folded.status.banned, folded.status.banned_until);
        state.terms.served_ban = folded.terms.served_ban;
    }
}

#[test]
fn what_format_1_shortened_or_let_run_out_stays_so() {
    use scoregate_model::{Effects, PlayerStatus, Transition};
    let banned = |until: Option<i64>| PlayerStatus {
        banned: true,
        banned_until: until.map(Millis),
        ..PlayerStatus::default()
    };
    let steps = [
        (1, DecisionKind::Ban { until: None }, PlayerStatus::default(), banned(None)),
        (2, DecisionKind::Ban { until: Some(Millis(5)) }, banned(None), banned(Some(5))),
        (6, DecisionKind::Expiry, banned(Some(5)), PlayerStatus::default()),
    ];
    let (mut bans, mut state, mut seen) = (Bans::default(), PlayerState::default(), Vec::new());
    for (time, kind, from, to) in steps {
        let effects = Effects { status: Transition::of(from, to), ..Effects::default() };
        bans.note(Seq(time), Millis(time), &Decision::by_nobody(kind, PlayerNumber(1), effects));
        bans.apply(&mut state, Millis(time));
        seen.push(state.unpaid_until());
    }
    assert_eq!(seen, [Some(Millis(i64::MAX)), Some(Millis(5)), None]);
}
