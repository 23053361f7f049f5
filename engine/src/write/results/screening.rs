//! Sorts what was sent into new results, repeats and refusals. This is where "exactly once" is kept.

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::{StoredResult, Writer};
use scoregate_model::{
    Catalog, HashKey, IdHash, InvalidField, Millis, Player, PlayerNumber, Receipt, RecordedResult, ResultId,
    ResultState, Seq, Submission, limits, quoted,
};

use super::corrections::{Refused, already_voided};
use crate::base::{EngineError, Result};
use crate::write::{Flags, Sent};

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
    pub(super) replaces: Option<Replaced>,
}

pub(super) enum Replaced {
    Recorded(Seq),
    /// The new result at this place.
    New(usize),
}

/// What became of each item of each request, and the new results in log order.
pub(super) type Sorted = (Vec<Vec<Screened>>, Vec<NewResult>);

pub(super) struct Screening<'a> {
    catalog: &'a Catalog,
    key: &'a HashKey,
    refused: &'a Refused,
    /// The `at` of a result that gives none, and what `max_ahead` is counted from.
    received: Millis,
    recorded: HashMap<IdHash, (StoredResult, Option<Player>)>,
    /// For the names of corrections that were not sent under their originals'.
    holders: HashMap<Player, PlayerNumber>,
    claimed: HashMap<IdHash, usize>,
    new: Vec<NewResult>,
    /// In the request being screened.
    corrections: HashMap<Player, usize>,
}

/// Only the ids that are `in_doubt` are sure to be found; if the log holds another, the commit will fail.
pub(super) async fn screen(
    writer: &mut Writer,
    (catalog, key): (&Catalog, &HashKey),
    batch: &[Sent],
    refused: &Refused,
    received: Millis,
    mut in_doubt: impl FnMut(&IdHash) -> bool,
) -> Result<Sorted> {
    let items: Vec<_> = batch.iter().flat_map(|sent| sent.items.iter()).flatten().collect();

    let ids: Vec<_> = items.iter().map(|item| key.result(&item.id)).collect();
    let (mut doubted, others): (Vec<_>, Vec<_>) = ids.iter().partition(|id| in_doubt(id));
    doubted.extend(items.iter().filter_map(|item| Some(key.result(item.replaces.as_ref()?))));
    let recorded = writer.results_already_in(&doubted, &others).await?;
    let recorded: HashMap<_, _> =
        recorded.into_iter().map(|(id, stored, player)| (id, (stored, player))).collect();
    let renamed = items.iter().filter_map(|item| {
        let (_, sender) = recorded.get(&key.result(item.replaces.as_ref()?))?;
        Some([sender.as_ref().filter(|sender| **sender != item.player)?, &item.player])
    });
    let mut holders = HashMap::default();
    for row in writer.players_by_name(&renamed.flatten().unique().collect_vec()).await? {
        holders.insert(row.name.clone(), writer.holder(row).await?.number);
    }
    let mut screening = Screening {
        holders,
        catalog,
        key,
        refused,
        corrections: HashMap::default(),
        received,
        recorded,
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
        self.corrections.clear();
        let items = sent.items.iter().cloned().map(|item| {
            let outcome = item.map_err(EngineError::from).and_then(|item| {
                self.item(item, ids.next().expect("each parsed item's id was hashed"), &sent.flags)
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

    fn item(
        &mut self,
        sent: Submission,
        id: IdHash,
        &Flags { backfill, ref key, .. }: &Flags,
    ) -> Result<Screened> {
        // A retry gets its receipt even if the definition has since changed so as to refuse it.
        if let Some((stored, player)) = self.recorded.get(&id) {
            self.check_same(&sent, &stored.result, player.as_ref())?;
            let first = stored.result.receipt(sent.id, stored.seq, true);
            let listed = first.listed && player.is_some();
            return Ok(Screened::Answered(Box::new(Ok(Receipt { listed, ..first }))));
        }
        if let Some(&place) = self.claimed.get(&id) {
            self.check_same(&sent, &self.new[place].result, Some(&self.new[place].player))?;
            return Ok(Screened::Repeat(place));
        }
        self.catalog.definition.admit(&sent, self.received, backfill)?;
        if sent.replaces.is_some() {
            self.refused.get(&sent.id).cloned().map_or(Ok(()), Err)?;
            let count = self.corrections.entry(sent.player.clone()).or_default();
            *count += 1;
            if *count > limits::CORRECTIONS {
                let limit = limits::CORRECTIONS;
                let reason = format!("is over the limit of {limit} corrections of one player in a batch");
                return Err(InvalidField::new("replaces", reason).into());
            }
        }
        let replaced = sent.replaces.as_ref().map(|old| self.replaceable(old, &sent.player)).transpose()?;
        let (sent_id, player, links_players) =
            (sent.id.clone(), sent.player.clone(), sent.linking_device().is_some());
        // Without a time of its own, a correction stays in the period of what it corrects.
        let default_at = replaced.as_ref().map_or(self.received, |(_, old)| old.at);
        let mut result = RecordedResult {
            backfill,
            key: key.clone(),
            ..RecordedResult::new(sent, PlayerNumber(0), default_at, self.key)
        };
        // A correction is late only where what it corrects was.
        let late = self.catalog.boards.values().filter(|board| {
            self.catalog.is_late(board, &result, self.received)
                && replaced.as_ref().is_none_or(|(_, old)| board.is_among(&old.late, old))
        });
        result.late = late.map(|board| board.name.clone()).collect();
        result.unscored = self.catalog.tallied().filter_map(|board| board.unscored(&result)).collect();
        result.unscored.dedup();
        result.unknown_stats = self.catalog.definition.unlisted(&result.stats).map(String::from).collect();
        let (place, replaces) = (self.new.len(), replaced.map(|(old, _)| old));

        self.claimed.insert(id, place);
        self.new.push(NewResult { id: sent_id, player, links_players, result, replaces });
        Ok(Screened::New(place))
    }

    /// The result that a correction names: where it is, and what it says.
    fn replaceable(&self, old: &ResultId, player: &Player) -> Result<(Replaced, &RecordedResult)> {
        let (id, shown) = (self.key.result(old), quoted(old.as_str()));
        let refuse = |reason| Err(InvalidField::new("replaces", reason).into());
        match (self.recorded.get(&id), self.claimed.get(&id)) {
            (Some((stored, Some(owner))), _) if self.are_one(owner, player) => match stored.state {
                ResultState::Voided => Err(already_voided(old)),
                _ => Ok((Replaced::Recorded(stored.seq), &stored.result)),
            },
            (None, Some(&place)) if self.new[place].player == *player => {
                Ok((Replaced::New(place), &self.new[place].result))
            }
            (None, None) => refuse(format!("no result has the id {shown}")),
            _ => refuse(format!("the result {shown} is another player's")),
        }
    }

    fn are_one(&self, one: &Player, other: &Player) -> bool {
        one == other || self.holders.get(one).is_some_and(|holder| self.holders.get(other) == Some(holder))
    }

    fn check_same(&self, sent: &Submission, first: &RecordedResult, player: Option<&Player>) -> Result<()> {
        let other_player = player.filter(|player| **player != sent.player).map(|_| "player".into());
        match other_player.or_else(|| first.differing_field(sent, self.key)) {
            Some(field) => Err(EngineError::Conflict { id: sent.id.clone(), field }),
            None => Ok(()),
        }
    }
}
