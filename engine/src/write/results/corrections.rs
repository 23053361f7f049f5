//! What a batch needs for its corrections. One that is accepted comes after an entry that voids what it replaces.

use std::collections::BTreeMap;

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{PlayerNumber, RecordedResult, ResultId, ResultState, Seq, quoted};

use super::screening::{NewResult, Replaced};
use crate::base::{EngineError, Result};
use crate::players::{LoggedResult, PlayerLog};

pub(super) type Refused = HashMap<ResultId, EngineError>;

/// The results that a batch may void, by their entry and the player or link whose history holds them.
pub(super) type Doomed<'a> = BTreeMap<(i64, Seq), &'a LoggedResult>;

pub(super) fn already_voided(id: &ResultId) -> EngineError {
    let id = quoted(id.as_str());
    EngineError::Refused(format!(
        "replaces: the result {id} is already voided or replaced; correct the one that counts"
    ))
}

/// The pasts of the players who have a correction in a batch, kept up as it is judged.
#[derive(Default)]
pub(super) struct Corrections {
    pub(super) pasts: BTreeMap<PlayerNumber, PlayerLog>,
    pub(super) voided: Vec<(Seq, ResultState)>,
    /// If there are any, the batch must be judged again without them.
    pub(super) refused: Refused,
}

impl Corrections {
    pub(super) async fn read(session: &mut Session, players: &[PlayerNumber]) -> Result<Self> {
        let mut pasts = PlayerLog::read(session, players).await?;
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
            let (state, result) = (result.verdict.into(), Box::new(result.clone()));
            past.results.insert(seq, LoggedResult { result, state, indexed_state: None });
        }
    }
}
