//! A correction voids the result that it replaces, in the entry before its own.

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{
    Catalog, Decision, DecisionKind, Effects, PlayerNumber, RecordedResult, ResultId, ResultState, Seq,
    Transition,
};
use scoregate_rules::History;

use super::accounts::Account;
use super::tallies::check_range;
use crate::past::{Past, PastResult};
use crate::{EngineError, Result};

pub(super) type Refused = HashMap<ResultId, EngineError>;

/// The pasts of the players who have a correction in a batch, kept up as it is judged.
#[derive(Default)]
pub(super) struct Corrections {
    pasts: HashMap<PlayerNumber, Past>,
    pub(super) voided: Vec<(Seq, ResultState)>,
    /// If there are any, the batch must be judged again without them.
    pub(super) refused: Refused,
}

impl Corrections {
    pub(super) async fn read(session: &mut Session, players: &[PlayerNumber]) -> Result<Self> {
        let mut pasts = Past::read(session, players).await?;
        for &player in players {
            pasts.entry(player).or_default();
        }
        Ok(Self { pasts, ..Self::default() })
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

    /// Refuses a correction that has left a total out of range, which only its verdict can tell. The
    /// player's tallies go back, so that their later corrections are not blamed for it.
    pub(super) fn check(
        &mut self,
        catalog: &Catalog,
        account: &mut Account,
        id: &ResultId,
        (old, new): (Seq, Seq),
    ) {
        let tallies = account.tallies.cells().iter().map(|cell| (cell.board, cell.tally.as_ref()));
        if let Err(error) = check_range(catalog, tallies)
            && let Some(past) = self.pasts.get_mut(&account.row.number)
        {
            self.refused.insert(id.clone(), error);
            past.results.remove(&new);
            past.set_state(old, ResultState::Counted);
            account.tallies.replace_all(past.tallies(catalog));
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
