//! A correction voids the result that it replaces, in the entry before its own.

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{
    Catalog, Decision, DecisionKind, Effects, PlayerNumber, RecordedResult, ResultState, Seq, Transition,
};
use scoregate_rules::History;

use super::accounts::Account;
use crate::Result;
use crate::past::{Past, PastResult};

/// The pasts of the players who have a correction in a batch, kept up as it is judged.
#[derive(Default)]
pub(super) struct Corrections {
    pasts: HashMap<PlayerNumber, Past>,
    pub(super) voided: Vec<(Seq, ResultState)>,
}

impl Corrections {
    pub(super) async fn read(session: &mut Session, players: &[PlayerNumber]) -> Result<Self> {
        let mut pasts = Past::read(session, players).await?;
        for &player in players {
            pasts.entry(player).or_default();
        }
        Ok(Self { pasts, voided: Vec::new() })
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

    /// Returns the decision, and the result that it voids. A rejected one is voided too, so that it
    /// cannot be corrected twice.
    pub(super) fn void(
        &mut self,
        catalog: &Catalog,
        account: &mut Account,
        old: Seq,
    ) -> Option<(Decision, &RecordedResult)> {
        let (player, to) = (account.row.number, ResultState::Voided);
        let past = self.pasts.get_mut(&player)?;
        let from = std::mem::replace(&mut past.results.get_mut(&old)?.state, to);
        let result = &*past.results[&old].result;
        account.tallies.replace_all(past.tallies(catalog));
        account.history.remember(&catalog.rules, old, result, to);
        if let Some(career) = &mut account.row.state.career {
            **career = scoregate_rules::career_of(&catalog.rules, catalog.rules_seq, past.counted());
        }
        self.voided.push((old, to));
        let effects = Effects { results: vec![(old, Transition { from, to })], ..Effects::default() };
        Some((
            Decision {
                note: None,
                kind: DecisionKind::Replacement,
                player,
                by: None,
                effects,
                part_of: None,
            },
            result,
        ))
    }
}
