//! A correction is judged as if what it replaces were gone. If it is accepted, the entry before its own then voids
//! that. Otherwise the original stays as it was, until the correction is approved or restored.

use std::collections::BTreeMap;

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{
    Catalog, Decision, DecisionKind, Effects, Millis, PlayerNumber, PlayerState, RecordedResult, ResultId,
    ResultState, Seq, Transition, quoted,
};
use scoregate_rules::History;

use super::screening::{NewResult, Replaced};
use super::{Account, Tallies};
use crate::past::{Past, PastResult};
use crate::{EngineError, Result};

pub(super) type Refused = HashMap<ResultId, EngineError>;

/// The results that a batch may void, by their player's number and their entry.
pub(super) type Doomed<'a> = BTreeMap<(i64, Seq), &'a PastResult>;

pub(super) fn already_voided(id: &ResultId) -> EngineError {
    let id = quoted(id.as_str());
    EngineError::Refused(format!(
        "replaces: the result {id} is already voided or replaced; correct the one that counts"
    ))
}

/// The pasts of the players who have a correction in a batch, kept up as it is judged.
#[derive(Default)]
pub(super) struct Corrections {
    pasts: HashMap<PlayerNumber, Past>,
    pub(super) voided: Vec<(Seq, ResultState)>,
    /// If there are any, the batch must be judged again without them.
    pub(super) refused: Refused,
}

/// Results that have been taken out of an account, with what it was before.
pub(super) struct SetAside {
    results: Vec<(Seq, ResultState)>,
    pub(super) tallies: Tallies,
    state: PlayerState,
}

impl Corrections {
    pub(super) async fn read(session: &mut Session, players: &[PlayerNumber]) -> Result<Self> {
        let mut pasts = Past::read(session, players).await?;
        for &player in players {
            pasts.entry(player).or_default();
        }
        Ok(Self { pasts, ..Self::default() })
    }

    pub(super) fn doomed(&self, new: &[NewResult]) -> Doomed<'_> {
        let mut doomed = Doomed::new();
        for item in new {
            if let (Some(Replaced::Recorded(old)), Some(past)) =
                (&item.replaces, self.pasts.get(&item.result.player))
            {
                doomed.extend(
                    past.line(past.original(*old)).map(|(seq, past)| ((item.result.player.0, seq), past)),
                );
            }
        }
        doomed
    }

    pub(super) fn note(&mut self, seq: Seq, result: &RecordedResult) {
        if let Some(past) = self.pasts.get_mut(&result.player) {
            past.results.insert(
                seq,
                PastResult {
                    result: Box::new(result.clone()),
                    state: result.verdict.into(),
                    indexed_state: None,
                },
            );
        }
    }

    /// Takes out the result that `correction` names, and any other that stands for it. A rejected one is taken out
    /// too, so that it cannot be corrected twice. None if an earlier correction of this batch has voided it.
    pub(super) fn set_aside(
        &mut self,
        catalog: &Catalog,
        account: &mut Account,
        (old, correction): (Seq, &mut RecordedResult),
        now: Millis,
    ) -> Option<SetAside> {
        let past = self.pasts.get_mut(&account.row.number)?;
        past.results.get(&old).filter(|named| named.state != ResultState::Voided)?;
        correction.original = Some(past.original(old));
        let results: Vec<_> = past.rivals(old).chain([(old, past.results[&old].state)]).collect();
        let aside = SetAside { results, tallies: account.tallies.clone(), state: account.row.state.clone() };
        for &(seq, _) in &aside.results {
            past.set_state(seq, ResultState::Voided);
            account.history.remember(&catalog.rules, seq, &past.results[&seq].result, ResultState::Voided);
        }
        account.tallies.replace_all(past.tallies(catalog));
        if let Some(career) = &mut account.row.state.career {
            **career = scoregate_rules::career_of(&catalog.rules, catalog.rules_seq, past.counted());
        }
        past.review_probation(&mut account.row.state, now);
        Some(aside)
    }

    pub(super) fn put_back(&mut self, catalog: &Catalog, account: &mut Account, aside: SetAside) {
        let past = self.pasts.entry(account.row.number).or_default();
        for (seq, state) in aside.results {
            past.set_state(seq, state);
            account.history.remember(&catalog.rules, seq, &past.results[&seq].result, state);
        }
        (account.tallies, account.row.state) = (aside.tallies, aside.state);
    }

    /// Returns the decision, and the results that it voids.
    pub(super) fn void(
        &mut self,
        account: &Account,
        aside: SetAside,
    ) -> (Decision, Vec<(Seq, &RecordedResult)>) {
        let (player, to) = (account.row.number, ResultState::Voided);
        self.voided.extend(aside.results.iter().map(|&(seq, _)| (seq, to)));
        let results = aside.results.iter().map(|&(seq, from)| (seq, Transition { from, to })).collect();
        let effects = Effects { results, ..Effects::default() }.between(&aside.state, &account.row.state);
        let voided = aside.results.iter().map(|&(seq, _)| (seq, &*self.pasts[&player].results[&seq].result));
        (Decision::by_nobody(DecisionKind::Replacement, player, effects), voided.collect())
    }
}
