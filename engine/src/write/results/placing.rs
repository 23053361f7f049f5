//! The buckets that a batch's accepted results give, which those results then record.

use foldhash::HashMap;
use scoregate_ledger::{RowKey, Writer};
use scoregate_model::{Event, Verdict};

use super::loading::Batch;
use crate::base::Result;
use crate::write::placing::Placed;
use crate::write::state::Admission;

impl Admission {
    pub(super) async fn place_newcomers(&self, writer: &mut Writer, batch: &mut Batch) -> Result<()> {
        let Some(placer) = self.placer() else { return Ok(()) };
        let mut events = std::mem::take(&mut batch.writes.events);
        let accepted = events.iter_mut().filter_map(|event| match event {
            Event::Result(result) if result.verdict == Verdict::Accepted => Some(&mut **result),
            _ => None,
        });
        let mut accepted: Vec<_> = accepted.collect();
        let mut tallies: HashMap<_, _> = batch
            .accounts
            .values_mut()
            .map(|open| (open.account.row.number, &mut open.account.tallies))
            .collect();
        let is_placed = |(places, table, player): &RowKey| tallies[player].get(*places, table).is_some();
        let results: Vec<_> = accepted.iter().map(|result| &**result).collect();
        let placed = placer.place(writer.aside(), &results, is_placed, &mut batch.writes).await?;
        for Placed { result, placing, table, place } in placed {
            accepted[result].placings.push(placing);
            tallies
                .entry(accepted[result].player)
                .and_modify(|own| own.set(placing.places, table, Some(place)));
        }
        batch.writes.events = events;
        Ok(())
    }
}
