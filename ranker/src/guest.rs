//! Reads as they would be if a few rows were put into a table. Nothing is written, and nobody else sees them.

use std::cmp::Ordering;
use std::sync::Arc;

use scoregate_model::{Player, Ranks, Standing, TableKey};

use crate::store::{Anchor, Answer, Found, Probe, TableWrite};
use crate::{Generation, Item, Member, Result};

/// Those of one table.
pub(crate) struct Guests {
    table: TableKey,
    /// Whose stored rows are left out.
    names: Vec<Player>,
    /// In order, each with its shard.
    items: Vec<(usize, Item)>,
}

/// How one shard differs from what it stores. A place is a number of stored members that are ahead.
struct Seating<'a> {
    vacated: Vec<u64>,
    taken: Vec<(u64, &'a Item)>,
}

impl Seating<'_> {
    fn stored_ahead(&self, place: u64) -> u64 {
        place - self.vacated.iter().filter(|&&own| own < place).count() as u64
    }

    /// How many are ahead of a stored member.
    fn ahead_of(&self, place: u64) -> u64 {
        self.stored_ahead(place) + self.taken.iter().filter(|own| own.0 <= place).count() as u64
    }

    /// What a probe finds with so many `ahead` of its anchor, given a `stored` stretch that is wide enough.
    fn found(&self, probe: &Probe, ahead: u64, stored: Found) -> Found {
        let places = stored.ahead - stored.before.len() as u64..;
        let kept =
            places.zip([stored.before, stored.after].concat()).filter(|own| !self.vacated.contains(&own.0));
        let guests = self
            .taken
            .iter()
            .zip(0..)
            .map(|(&(place, item), nth)| (self.stored_ahead(place) + nth, item.clone()));
        let mut all: Vec<_> = kept.map(|(place, item)| (self.ahead_of(place), item)).chain(guests).collect();
        all.sort_by_key(|own| own.0);
        let within = |places: std::ops::Range<u64>| {
            all.iter().filter(|own| places.contains(&own.0)).map(|own| own.1.clone()).collect()
        };
        Found {
            ahead,
            before: within(ahead.saturating_sub(probe.before)..ahead),
            after: within(ahead..ahead + probe.after),
        }
    }
}

impl Generation {
    /// For a generation that has the table's codec. Each row stands in for any that is stored under its name.
    pub async fn with_guests(&self, table: &TableKey, rows: &[(&Player, &Standing)]) -> Result<Self> {
        let puts: Vec<_> =
            rows.iter().map(|(player, standing)| self.codec.encode(player, standing)).collect();
        let shards = rows.iter().map(|(player, standing)| self.codec.shard(player, standing.score));
        let write = TableWrite { table: table.clone(), puts, removals: Vec::new() };
        let mut guests = vec![self.guests(write.clone(), shards)];
        if self.ranks == Ranks::Dense {
            guests.push(self.guests(self.companion_after(&write).await?.0, std::iter::repeat(0)));
        }
        let mut own = self.clone();
        (own.guests, own.histograms) = (Some(guests.into()), Arc::default());
        Ok(own)
    }

    fn guests(
        &self,
        TableWrite { table, puts, removals }: TableWrite,
        shards: impl Iterator<Item = usize>,
    ) -> Guests {
        let names = puts.iter().map(|item| self.codec.player(&item.member)).chain(removals).collect();
        let mut items: Vec<_> = shards.zip(puts).collect();
        items.sort_by(|a, b| self.codec.compare(&a.1.member, &b.1.member));
        Guests { table, names, items }
    }

    pub(crate) async fn probe_with_guests(
        &self,
        shard: usize,
        table: &TableKey,
        probes: &[Probe],
    ) -> Result<Answer> {
        let mut guests = self.guests.iter().flat_map(|guests| guests.iter());
        let Some(Guests { names, items, .. }) = guests.find(|guests| guests.table == *table) else {
            return self.probe_store(shard, table, probes).await;
        };
        let items: Vec<_> = items.iter().filter(|own| own.0 == shard).map(|own| &own.1).collect();
        let anchors = probes.iter().map(|probe| match &probe.anchor {
            Anchor::Player(player) if names.contains(player) => {
                let own = items.iter().find(|item| self.codec.player(&item.member) == *player);
                own.map(|item| Anchor::Member(item.member.clone()))
            }
            anchor => Some(anchor.clone()),
        });
        let (anchors, margin): (Vec<_>, _) = (anchors.collect(), names.len() as u64);
        let widened = probes.iter().zip(&anchors).map(|(probe, anchor)| {
            match anchor.as_ref().unwrap_or(&probe.anchor) {
                Anchor::Offset(offset) => Probe {
                    anchor: Anchor::Offset(offset.saturating_sub(margin)),
                    before: 0,
                    after: probe.after + 2 * margin,
                },
                anchor => Probe {
                    anchor: anchor.clone(),
                    before: probe.before + margin,
                    after: probe.after + margin,
                },
            }
        });
        let own =
            items.iter().map(|item| Probe::ahead_of(&item.member)).chain(names.iter().map(Probe::player));
        let Answer { position, total, mut found } =
            self.probe_store(shard, table, &Vec::from_iter(widened.chain(own))).await?;

        let mut places = found.split_off(probes.len()).into_iter().flatten().map(|own| own.ahead);
        let taken = items.iter().zip(places.by_ref()).map(|(item, place)| (place, *item)).collect();
        let seating = Seating { taken, vacated: places.collect() };
        let guests_up_to = |member: &Member, most: Ordering| {
            items.iter().filter(|item| self.codec.compare(&item.member, member) <= most).count() as u64
        };
        let found = found.into_iter().zip(probes).zip(anchors).map(|((stored, probe), anchor)| {
            let stored = stored?;
            let ahead = match &anchor? {
                Anchor::Offset(offset) => *offset,
                Anchor::Player(_) => seating.ahead_of(stored.ahead),
                Anchor::Member(member) => {
                    seating.stored_ahead(stored.ahead) + guests_up_to(member, Ordering::Less)
                }
                Anchor::Past(member) => {
                    seating.stored_ahead(stored.ahead) + guests_up_to(member, Ordering::Equal)
                }
            };
            Some(seating.found(probe, ahead, stored))
        });
        Ok(Answer { position, total: seating.ahead_of(total), found: found.collect() })
    }
}
