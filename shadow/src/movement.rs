//! What a change of ranking would do, for the person who must approve it. Nothing here is a fault.

use std::cmp::Reverse;

use schemars::JsonSchema;
use scoregate_model::{Millis, Period, Player, ResultId, Stats, TableKey};
use serde::{Deserialize, Serialize};

use crate::Sides;

const MOVES_KEPT: usize = 20;
const PAID_KEPT: usize = 1_000;
const OTHERS_KEPT: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Movement {
    /// The one that was compared: the running one, or if that is empty the last that was played in.
    pub period: Option<Period>,
    /// The paid places if there are `prize_ranks`, each tier, and the board itself.
    pub zones: Vec<Zone>,
    /// Players whom only the candidate counts, and who would be given a bucket.
    #[serde(default)]
    pub unplaced: u64,
    /// The 20 largest.
    pub rises: Vec<Mover>,
    pub falls: Vec<Mover>,
    /// For the player who was asked about, or else for the first few of each list. They are not kept with the report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<Explanation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ZoneKind {
    Paid,
    Tier,
    Board,
}

/// Who enters and leaves some places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Zone {
    pub kind: ZoneKind,
    pub name: String,
    pub entering: u64,
    pub leaving: u64,
    /// The best ranked: 1,000 for the paid places, and otherwise 100.
    pub enter: Vec<Mover>,
    pub leave: Vec<Mover>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mover {
    pub table: TableKey,
    pub player: Player,
    /// Null where they are not listed.
    #[serde(flatten)]
    pub sides: Sides<Option<Spot>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spot {
    pub rank: u64,
    pub score: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
}

/// Why one entry's score differs in one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub table: TableKey,
    pub player: Player,
    pub score: Sides<Option<i64>>,
    /// How many results, or of a group how many members, give the two sides different amounts.
    pub differing: u64,
    /// Those that differ most.
    pub results: Vec<Share>,
}

/// What one result, or one member of a group, gives each side. Null where it does not count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Share {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<ResultId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<Player>,
    pub at: Option<Millis>,
    pub stats: Stats,
    #[serde(flatten)]
    pub gives: Sides<Option<i64>>,
}

/// A list that keeps its least few by a key, in order.
fn offer<K: Ord>(
    kept: &mut Vec<Mover>,
    most: usize,
    key: impl Fn(&Sides<Option<Spot>>) -> K,
    sides: &Sides<Option<Spot>>,
    mover: impl FnOnce() -> Mover,
) {
    let place = kept.partition_point(|other| key(&other.sides) <= key(sides));
    if place < most {
        kept.insert(place, mover());
        kept.truncate(most);
    }
}

fn rank(spot: &Option<Spot>) -> u64 {
    spot.as_ref().map_or(u64::MAX, |spot| spot.rank)
}

impl Zone {
    pub(crate) fn new(kind: ZoneKind, name: String) -> Self {
        Self { kind, name, entering: 0, leaving: 0, enter: Vec::new(), leave: Vec::new() }
    }
}

impl Movement {
    /// Takes in one entry whose rank or tier differs. `mover` is asked only for one that is kept.
    pub(crate) fn add(&mut self, prize_ranks: u64, sides: &Sides<Option<Spot>>, mover: impl Fn() -> Mover) {
        for zone in &mut self.zones {
            let is_in = sides.map(|spot| {
                spot.as_ref().is_some_and(|spot| match zone.kind {
                    ZoneKind::Paid => spot.rank <= prize_ranks,
                    ZoneKind::Tier => spot.tier.as_ref() == Some(&zone.name),
                    ZoneKind::Board => true,
                })
            });
            let most = if zone.kind == ZoneKind::Paid { PAID_KEPT } else { OTHERS_KEPT };
            if is_in.candidate && !is_in.live {
                zone.entering += 1;
                offer(&mut zone.enter, most, |sides| rank(&sides.candidate), sides, &mover);
            } else if is_in.live && !is_in.candidate {
                zone.leaving += 1;
                offer(&mut zone.leave, most, |sides| rank(&sides.live), sides, &mover);
            }
        }
        if let Sides { live: Some(old), candidate: Some(new) } = sides
            && old.rank != new.rank
        {
            let size = |sides: &Sides<Option<Spot>>| {
                let (old, new) = (rank(&sides.live), rank(&sides.candidate));
                (Reverse(old.abs_diff(new)), old.min(new))
            };
            offer(
                if new.rank < old.rank { &mut self.rises } else { &mut self.falls },
                MOVES_KEPT,
                size,
                sides,
                mover,
            );
        }
    }

    pub(crate) fn movers_mut(&mut self) -> impl Iterator<Item = &mut Mover> {
        let in_zones = self.zones.iter_mut().flat_map(|zone| zone.enter.iter_mut().chain(&mut zone.leave));
        in_zones.chain(&mut self.rises).chain(&mut self.falls)
    }

    /// The first few of the lists that matter most.
    pub fn foremost(&self, count: usize) -> impl Iterator<Item = &Mover> {
        let paid = self
            .zones
            .iter()
            .filter(|zone| zone.kind == ZoneKind::Paid)
            .flat_map(|zone| [&zone.enter, &zone.leave]);
        paid.chain([&self.rises, &self.falls]).flat_map(move |movers| movers.iter().take(count))
    }
}

impl Explanation {
    /// Keeps so many of the shares that differ, the largest differences first.
    pub fn new(
        table: TableKey,
        player: Player,
        score: Sides<Option<i64>>,
        mut results: Vec<Share>,
        most: usize,
    ) -> Self {
        results.retain(|share| share.gives.live != share.gives.candidate);
        results.sort_by_key(|share| {
            Reverse(share.gives.live.unwrap_or(0).abs_diff(share.gives.candidate.unwrap_or(0)))
        });
        let differing = results.len() as u64;
        results.truncate(most);
        Self { table, player, score, differing, results }
    }
}
