//! A diff of sorted sets that another program keeps. With no ledger to judge by, the live side is
//! taken to be right about who is listed and with what score.

use std::time::Duration;

use foldhash::HashMap;
use indexmap::IndexMap;
use scoregate_model::{Encoding, Millis, Order as Direction, Packing, Player, Seq, Standing, TableKey};
use scoregate_ranker::{Member, RankerError};

use super::{Held, Sets};
use crate::capture::{Capture, Damage};
use crate::compare::{self, EXAMPLES, Stored};
use crate::measures::Order;
use crate::roster::Roster;
use crate::{Cause, Cost, DiffVerdict, Duplicate, Measures, Report, Sides, Subject};

/// A difference is real once this many readings in a row show it unchanged.
const STEADY_READINGS: u8 = 3;
const READINGS_MAX: usize = 12;

type Readings = IndexMap<Player, Sides<Held>, foldhash::fast::RandomState>;

/// The one standing that both members stand for, if there is one.
fn agreed(sides: &Sides<Sets>, members: Sides<&Member>) -> Option<Standing> {
    let mut both = [(&sides.live, members.live), (&sides.candidate, members.candidate)];
    both.sort_by_key(|(side, _)| std::cmp::Reverse(side.clarity()));
    let [(clear, clear_member), (other, other_member)] = both;
    let decoded = clear.decode(clear_member)?;
    let mut standing = decoded.standing();
    let agrees = match (clear.encoding, other.encoding) {
        (one, another) if one == another => clear_member == other_member,
        (Encoding::Exact, _) => other.codec.encode(&decoded.player, &standing).member == *other_member,
        _ => {
            let (time, doubt) = other.implied_time(other_member, standing.score)?;
            match (clear.implied_time(clear_member, standing.score), other.encoding) {
                (Some((known, own_doubt)), _) => known.0.abs_diff(time.0) as f64 <= doubt + own_doubt,
                (None, Encoding::Packed(Packing { until, .. })) => {
                    standing.achieved_at = time;
                    (-doubt..=until.0 as f64 + doubt).contains(&(time.0 as f64))
                }
                (None, _) => false,
            }
        }
    };
    agrees.then_some(standing)
}

fn agreed_on(sides: &Sides<Sets>, held: &Sides<Held>) -> Option<Standing> {
    match (&held.live[..], &held.candidate[..]) {
        ([(_, live)], [(_, candidate)]) => agreed(sides, Sides { live, candidate }),
        _ => None,
    }
}

/// Reads both sides, and then those who differ again, `pause` apart. Also returns how many never
/// held still, who are left out.
async fn read(sides: &Sides<Sets>, pause: Duration) -> Result<(Readings, u64), RankerError> {
    let mut readings = Readings::default();
    for (index, side) in sides.each().into_iter().enumerate() {
        let keep = |key, member| {
            side.hold(readings.entry(side.codec.player(&member)).or_default().each_mut()[index], key, member)
        };
        side.sets.scan(keep).await?;
    }
    let differing = readings.iter().filter(|(_, held)| agreed_on(sides, held).is_none());
    let mut suspects: HashMap<Player, u8> = differing.map(|(player, _)| (player.clone(), 1)).collect();
    for _ in 1..READINGS_MAX {
        if suspects.is_empty() {
            break;
        }
        tokio::time::sleep(pause).await;
        let name = |player: &Player| {
            let mut held = sides.each().into_iter().zip(readings[player].each());
            held.find_map(|(side, held)| Some(side.name(&held.first()?.1)))
        };
        let names: Vec<_> = suspects.keys().filter_map(name).collect();
        let mut again: HashMap<Player, Sides<Held>> = HashMap::default();
        for (index, side) in sides.each().into_iter().enumerate() {
            let keep = |key, member| {
                let player = side.codec.player(&member);
                if suspects.contains_key(&player) {
                    side.hold(again.entry(player).or_default().each_mut()[index], key, member);
                }
            };
            side.fetch(&names, keep).await?;
        }
        suspects.retain(|player, steady| {
            let now = again.remove(player).unwrap_or_default();
            *steady = if now == readings[player] { *steady + 1 } else { 1 };
            let still_in_doubt =
                *steady < STEADY_READINGS && now != Sides::default() && agreed_on(sides, &now).is_none();
            readings[player] = now;
            still_in_doubt
        });
    }
    readings.retain(|player, held| !suspects.contains_key(player) && *held != Sides::default());
    Ok((readings, suspects.len() as u64))
}

pub async fn compare_sets(
    sides: Sides<Sets>,
    direction: Direction,
    pause: Duration,
) -> Result<Report, RankerError> {
    let (readings, unstable) = read(&sides, pause).await?;
    let (mut roster, mut damage, mut duplicates) =
        (Roster::default(), Sides::<Damage>::default(), Vec::new());
    let mut members = Sides::<Vec<Option<Member>>>::default();
    for (number, (player, held)) in (0..).zip(readings) {
        let first = held.map(|held| held.first().map(|(_, member)| member));
        let agreed = first
            .live
            .zip(first.candidate)
            .and_then(|(live, candidate)| agreed(&sides, Sides { live, candidate }));
        let cause = match (first.live, first.candidate) {
            (_, None) => Some(Cause::Missing),
            (None, _) => Some(Cause::Extra),
            _ => agreed.is_none().then_some(Cause::Stale),
        };
        cause.into_iter().for_each(|cause| damage.candidate.note(number, cause, None));
        for (index, (side, held)) in sides.each().into_iter().zip(held.each()).enumerate() {
            members.each_mut()[index].push(first.each()[index].cloned());
            if held.len() > 1 {
                damage.each_mut()[index].note(number, Cause::Extra, None);
                duplicates.push(Duplicate { player: player.clone(), keys: side.keys_of(held) });
            }
        }
        let as_live_has_it =
            || Some(sides.live.decode(first.live?).map(|decoded| decoded.standing()).unwrap_or_default());
        roster.set(&player, agreed.or_else(as_live_has_it).as_ref());
    }
    duplicates.truncate(EXAMPLES);

    let capture = Capture { table: TableKey::OVERALL, as_of: Seq(0), roster, damage };
    let stored =
        |side: &Sets, damage, members| Stored::as_read(&capture.roster, damage, side.codec.clone(), members);
    let found = Sides {
        live: stored(&sides.live, &capture.damage.live, &members.live),
        candidate: stored(&sides.candidate, &capture.damage.candidate, &members.candidate),
    };
    // What neither side records, such as the order of ties on two plain sets, is as the live side has it.
    let has_times = sides.each().iter().any(|side| side.encoding != Encoding::Plain);
    let mut reference = found.live.order.players.clone();
    if has_times {
        let key = |number: &u32| {
            capture
                .roster
                .standing(*number)
                .map_or((0, Millis(0)), |standing| (standing.score, standing.achieved_at))
        };
        reference.sort_by(|a, b| direction.compare(key(a).0, key(b).0).then(key(a).1.cmp(&key(b).1)));
    }
    let reference = Order::new(reference, capture.roster.len());
    let (table, mut examples) = compare::report(&capture, direction, &reference, &found);
    examples.iter_mut().for_each(|example| {
        example.reference.achieved_at = example.reference.achieved_at.filter(|_| has_times)
    });

    let mut measures = Measures::over([&table.measures].into_iter());
    let reason = match (measures.verdict, unstable) {
        (DiffVerdict::Diverged, _) | (DiffVerdict::Identical, 0) => None,
        (DiffVerdict::Inconclusive, 0) => Some("the sets are empty".into()),
        _ => Some(format!(
            "{unstable} member(s) kept changing and were never the same on both sides; the rest agree"
        )),
    };
    measures.verdict = if reason.is_some() { DiffVerdict::Inconclusive } else { measures.verdict };

    let cost = async |side: &Sets| {
        side.sets.memory_bytes().await.ok().map(|memory_bytes| Cost { memory_bytes, ..Cost::default() })
    };
    Ok(Report {
        subject: Subject::Sets,
        board: sides.live.sets.keys()[0].clone(),
        layout: "candidate".into(),
        against: "live".into(),
        settings: sides.map(|side| format!("{}, {} key(s)", side.encoding, side.sets.keys().len())),
        reason,
        measures,
        unstable,
        duplicates,
        cost: Sides { live: cost(&sides.live).await, candidate: cost(&sides.candidate).await },
        tables: vec![table],
        examples,
        ..Report::default()
    })
}
