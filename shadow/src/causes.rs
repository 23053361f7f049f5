//! Who is out of place on one side, and why.

use foldhash::HashMap;
use scoregate_model::{Order as Direction, Standing};
use scoregate_ranker::Codec;

use crate::Cause;
use crate::capture::Damage;
use crate::measures::{Order, longest_rising};
use crate::roster::Roster;

/// The damaged players, and the fewest others who must move for `side` to match `reference`.
pub(crate) fn blame(
    roster: &Roster,
    reference: &Order,
    side: &Order,
    damage: &Damage,
    codec: &Codec,
    direction: Direction,
) -> HashMap<u32, Cause> {
    let sound =
        side.players[side.common_start(reference)..].iter().filter(|player| !damage.0.contains_key(player));
    let ranks: Vec<_> = sound.filter_map(|&player| reference.rank(player)).collect();
    let kept = longest_rising(&ranks);
    let player = |rank: u32| reference.players[rank as usize - 1];
    let standing = |rank: u32| roster.standing(player(rank));

    let mut blamed: HashMap<_, _> = damage.0.iter().map(|(&player, (cause, _))| (player, *cause)).collect();
    let mut kept_before = 0;
    for (place, &rank) in (0..).zip(&ranks) {
        if kept.get(kept_before) == Some(&place) {
            kept_before += 1;
            continue;
        }
        // The players in place whom this one has passed, or been passed by, lie in one run.
        let kept_better = kept.partition_point(|&place| ranks[place as usize] < rank);
        let passed = &kept[kept_before.min(kept_better)..kept_before.max(kept_better)];
        let ends = passed.first().into_iter().chain(passed.last()).map(|&place| ranks[place as usize]);
        let causes = ends.filter_map(|other| {
            Some(why_swapped(&standing(rank.min(other))?, &standing(rank.max(other))?, codec, direction))
        });
        blamed.insert(player(rank), causes.min().unwrap_or(Cause::TieOrder));
    }
    blamed
}

fn why_swapped(better: &Standing, worse: &Standing, codec: &Codec, direction: Direction) -> Cause {
    let unrounded = codec.unrounded(better).zip(codec.unrounded(worse));
    if unrounded.is_some_and(|(better, worse)| direction.compare(better, worse).is_lt()) {
        Cause::Precision
    } else if better.score != worse.score {
        Cause::Spill
    } else {
        Cause::TieOrder
    }
}
