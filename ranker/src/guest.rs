//! Reads as they would be if one more player were in a table. Nothing is written, and nobody else sees them.

use std::cmp::Ordering;
use std::sync::Arc;

use scoregate_model::{Player, Standing, TableKey};

use crate::store::{Anchor, Answer, Found, Probe};
use crate::ties::companion;
use crate::{Generation, Item, Result};

pub(crate) struct Guest {
    table: TableKey,
    shard: usize,
    player: Player,
    item: Item,
}

impl Generation {
    /// For a generation that has the table's codec.
    pub fn with_guest(&self, table: &TableKey, player: &Player, standing: &Standing) -> Self {
        let guest = |table: TableKey, player: &Player, standing: &Standing| Guest {
            table,
            shard: self.codec.shard(player, standing.score),
            player: player.clone(),
            item: self.codec.encode(player, standing),
        };
        let mut guests = vec![guest(table.clone(), player, standing)];
        if self.ranks == scoregate_model::Ranks::Dense {
            let (name, marker) = self.codec.marker(&[&[standing.score], &standing.then[..]].concat());
            guests.push(guest(companion(table), &name, &marker));
        }
        let mut own = self.clone();
        (own.guests, own.histograms) = (Some(guests.into()), Arc::default());
        own
    }

    /// None where the store's own answer is the right one.
    pub(crate) async fn probe_with_guest(
        &self,
        shard: usize,
        table: &TableKey,
        probes: &[Probe],
    ) -> Result<Option<Answer>> {
        let mut guests = self.guests.iter().flat_map(|guests| guests.iter());
        let Some(guest) = guests.find(|guest| guest.shard == shard && guest.table == *table) else {
            return Ok(None);
        };
        let widened = probes.iter().map(|probe| match &probe.anchor {
            Anchor::Offset(offset) => {
                Probe { anchor: Anchor::Offset(offset.saturating_sub(1)), before: 0, after: probe.after + 1 }
            }
            Anchor::Player(player) if *player == guest.player => {
                Probe { anchor: Anchor::Member(guest.item.member.clone()), ..*probe }
            }
            _ => probe.clone(),
        });
        let asked: Vec<_> =
            widened.chain([Probe::ahead_of(&guest.item.member), Probe::player(&guest.player)]).collect();
        let Answer { position, total, mut found } = self.probe_store(shard, table, &asked).await?;
        let (None, Some(Found { ahead: place, .. })) = (found.pop().flatten(), found.pop().flatten()) else {
            return Ok(None);
        };
        let found = found.into_iter().zip(probes).map(|(found, probe)| {
            let found = found?;
            Some(self.seat(guest, place, probe, Found { ahead: found.ahead.min(total), ..found }))
        });
        Ok(Some(Answer { position, total: total + 1, found: found.collect() }))
    }

    /// `place` is how many members are ahead of the guest.
    fn seat(&self, guest: &Guest, place: u64, probe: &Probe, Found { ahead, before, after }: Found) -> Found {
        let against = |member| self.codec.compare(&guest.item.member, member);
        let anchor = match &probe.anchor {
            Anchor::Offset(offset) => *offset,
            Anchor::Player(player) => ahead + u64::from(*player != guest.player && place <= ahead),
            Anchor::Member(member) => ahead + u64::from(against(member) == Ordering::Less),
            Anchor::Past(member) => ahead + u64::from(against(member) != Ordering::Greater),
        };
        let (mut start, mut items) = (ahead - before.len() as u64, [before, after].concat());
        match place.checked_sub(start) {
            None => start += 1,
            Some(index) if index <= items.len() as u64 => items.insert(index as usize, guest.item.clone()),
            Some(_) => {}
        }
        let mut after = items.split_off(items.len().min(anchor.saturating_sub(start) as usize));
        after.truncate(probe.after as usize);
        Found {
            ahead: anchor,
            before: items.split_off(items.len().saturating_sub(probe.before as usize)),
            after,
        }
    }
}
