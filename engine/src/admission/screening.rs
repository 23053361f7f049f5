//! Sorts what was sent into new results, repeats and refusals. This is where "exactly once" is kept.

use foldhash::HashMap;
use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    GameDefinition, HashKey, IdHash, Millis, Player, PlayerNumber, Receipt, RecordedResult, ResultId,
    Submission,
};

use super::Sent;
use crate::{EngineError, Result};

pub(super) enum Screened {
    /// The new result at this place among the new ones.
    New(usize),
    /// The same as the new result at this place.
    Repeat(usize),
    Answered(Box<Result<Receipt>>),
}

pub(super) struct NewResult {
    pub(super) id: ResultId,
    pub(super) player: Player,
    /// Its player's number and its seat are still to be given.
    pub(super) result: RecordedResult,
    pub(super) links_players: bool,
}

pub(super) struct Screening<'a> {
    definition: &'a GameDefinition,
    key: &'a HashKey,
    /// The `at` of a result that gives none, and what `max_ahead` is counted from.
    received: Millis,
    recorded: HashMap<IdHash, (StoredResult, Option<Player>)>,
    claimed: HashMap<IdHash, usize>,
    new: Vec<NewResult>,
}

/// Returns what became of each item of each request, and the new results in log order. Only the ids
/// that are `in_doubt` are looked up; if the log holds another, the commit will fail.
pub(super) async fn screen(
    session: &mut Session,
    (definition, key): (&GameDefinition, &HashKey),
    batch: &[Sent],
    received: Millis,
    mut in_doubt: impl FnMut(&IdHash) -> bool,
) -> Result<(Vec<Vec<Screened>>, Vec<NewResult>)> {
    let ids: Vec<_> =
        batch.iter().flat_map(|sent| &sent.items).flatten().map(|item| key.result(&item.id)).collect();
    let doubted: Vec<_> = ids.iter().copied().filter(|id| in_doubt(id)).collect();
    let recorded = session.results_by_id(&doubted).await?;
    let mut screening = Screening {
        definition,
        key,
        received,
        recorded: recorded.into_iter().map(|(id, stored, player)| (id, (stored, player))).collect(),
        claimed: HashMap::with_capacity_and_hasher(ids.len(), Default::default()),
        new: Vec::with_capacity(ids.len()),
    };
    let mut ids = ids.into_iter();
    let screened = batch.iter().map(|sent| screening.request(sent, &mut ids)).collect();
    Ok((screened, screening.new))
}

impl Screening<'_> {
    fn request(&mut self, sent: &Sent, ids: &mut impl Iterator<Item = IdHash>) -> Vec<Screened> {
        let new_before = self.new.len();
        let items = sent.items.iter().cloned().map(|item| {
            let outcome = item.map_err(EngineError::from).and_then(|item| {
                self.item(item, ids.next().expect("each parsed item's id was hashed"), sent.flags.backfill)
            });
            outcome.unwrap_or_else(|error| Screened::Answered(Box::new(Err(error))))
        });
        let mut screened: Vec<_> = items.collect();
        if sent.flags.atomic
            && screened.iter().any(|item| matches!(item, Screened::Answered(answer) if answer.is_err()))
        {
            for abandoned in self.new.drain(new_before..) {
                self.claimed.remove(&self.key.result(&abandoned.id));
            }
            for item in &mut screened {
                if matches!(item, Screened::New(place) | Screened::Repeat(place) if *place >= new_before) {
                    *item = Screened::Answered(Box::new(Err(EngineError::BatchAborted)));
                }
            }
        }
        screened
    }

    fn item(&mut self, sent: Submission, id: IdHash, backfill: bool) -> Result<Screened> {
        // A retry gets its receipt even if the definition has since changed so as to refuse it.
        if let Some((stored, player)) = self.recorded.get(&id) {
            self.check_same(&sent, &stored.result, player.as_ref())?;
            let first = stored.result.receipt(sent.id, stored.seq, true);
            return Ok(Screened::Answered(Box::new(Ok(Receipt {
                listed: first.listed && player.is_some(),
                ..first
            }))));
        }
        if let Some(&place) = self.claimed.get(&id) {
            self.check_same(&sent, &self.new[place].result, Some(&self.new[place].player))?;
            return Ok(Screened::Repeat(place));
        }
        self.definition.admit(&sent, self.received)?;
        self.claimed.insert(id, self.new.len());
        self.new.push(NewResult {
            id: sent.id.clone(),
            player: sent.player.clone(),
            links_players: sent.linking_device().is_some(),
            result: RecordedResult {
                backfill,
                ..RecordedResult::new(sent, PlayerNumber(0), self.received, self.key)
            },
        });
        Ok(Screened::New(self.new.len() - 1))
    }

    fn check_same(&self, sent: &Submission, first: &RecordedResult, player: Option<&Player>) -> Result<()> {
        let other_player = player.filter(|player| **player != sent.player).map(|_| "player".into());
        match other_player.or_else(|| first.differing_field(sent, self.key)) {
            Some(field) => Err(EngineError::Conflict { id: sent.id.clone(), field }),
            None => Ok(()),
        }
    }
}
