//! From a captured table to its three orders, and from those to a report.

use std::borrow::Cow;

use foldhash::HashMap;
use scoregate_model::{Order as Direction, Ranking, Ties};
use scoregate_ranker::{Codec, Item, Member};

use crate::capture::{Capture, Damage};
use crate::causes::blame;
use crate::measures::{self, Order};
use crate::roster::Roster;
use crate::served::Answers;
use crate::{Cause, Causes, DiffVerdict, Example, Placement, PrizeRank, Sides, TableReport};

const PRIZE_RANKS: usize = 10;
pub(crate) const EXAMPLES: usize = 50;

pub(crate) fn reference_order(roster: &Roster, ranking: &Ranking, ties: Ties) -> Order {
    let players = roster
        .sorted(|number| roster.listed(number), |a, b| ranking.compare(ties, (&a.1, &a.0), (&b.1, &b.0)));
    Order::new(players, roster.len())
}

/// One side as the capture found it.
pub(crate) struct Stored<'a> {
    roster: &'a Roster,
    codec: Codec,
    /// Each player's member, where it cannot be worked out from their standing.
    members: Option<&'a [Option<Member>]>,
    pub(crate) damage: &'a Damage,
    pub(crate) order: Cow<'a, Order>,
    pub(crate) answers: Answers,
}

impl<'a> Stored<'a> {
    /// A sound side mostly keeps the reference order, which is cheaper to confirm than to find.
    pub(crate) fn new(roster: &'a Roster, damage: &'a Damage, codec: Codec, reference: &'a Order) -> Self {
        let order = Cow::Borrowed(reference);
        let side = Self { roster, codec, members: None, damage, order, answers: Answers::default() };
        let members = reference.players.iter().filter_map(|&number| Some(side.item(number)?.member));
        let keeps_it = damage.0.is_empty() && members.is_sorted_by(|a, b| side.codec.compare(a, b).is_lt());
        if keeps_it { side } else { side.sorted() }
    }

    pub(crate) fn as_read(
        roster: &'a Roster,
        damage: &'a Damage,
        codec: Codec,
        members: &'a [Option<Member>],
    ) -> Self {
        let order = Cow::Owned(Order::new(Vec::new(), 0));
        Self { roster, codec, members: Some(members), damage, order, answers: Answers::default() }.sorted()
    }

    fn sorted(self) -> Self {
        let players =
            self.roster.sorted(|number| Some(self.item(number)?.member), |a, b| self.codec.compare(a, b));
        Self { order: Cow::Owned(Order::new(players, self.roster.len())), ..self }
    }

    fn item(&self, number: u32) -> Option<Item> {
        match (self.members, self.damage.0.get(&number)) {
            (Some(members), _) => {
                Some(Item { member: members[number as usize].clone()?, index: Default::default() })
            }
            (None, Some((_, stored))) => stored.clone(),
            (None, None) => {
                self.roster.listed(number).map(|(player, standing)| self.codec.encode(&player, &standing))
            }
        }
    }

    fn placement(&self, number: u32, cause: Option<Cause>) -> Placement {
        let item = self.item(number);
        let decoded = item.as_ref().and_then(|item| self.codec.decode(item));
        Placement {
            rank: self.order.rank(number).map(u64::from),
            served_rank: self.answers.wrong.get(&number).copied(),
            score: decoded.as_ref().map(|decoded| decoded.score),
            then: decoded.iter().flat_map(|decoded| decoded.then.iter().copied()).collect(),
            achieved_at: decoded.and_then(|decoded| decoded.achieved_at?.checked().ok()),
            stored: item.map(|item| self.codec.shown(&item.member)),
            cause,
        }
    }
}

pub(crate) fn report(
    capture: &Capture,
    direction: Direction,
    reference: &Order,
    sides: &Sides<Stored<'_>>,
) -> (TableReport, Vec<Example>) {
    let (live, candidate) = (&sides.live, &sides.candidate);
    let blamed = sides.map(|side| {
        let mut blamed = blame(&capture.roster, reference, &side.order, side.damage, &side.codec, direction);
        for &number in side.answers.wrong.keys() {
            blamed.entry(number).or_insert(Cause::RankEstimate);
        }
        blamed
    });
    let mut measures = measures::measure(&live.order, &candidate.order);
    measures.causes = blamed.map(count_causes);
    measures.wrong =
        blamed.map(|blamed| blamed.values().filter(|&&cause| cause != Cause::RankEstimate).count() as u64);
    measures.served = sides.map(|side| side.answers.summary);
    let sound = live.damage.0.is_empty() && candidate.damage.0.is_empty();
    let alike =
        live.order.players == candidate.order.players && live.answers.wrong == candidate.answers.wrong;
    measures.verdict = match (sound && alike, measures.players) {
        (false, _) => DiffVerdict::Diverged,
        (true, 0) => DiffVerdict::Inconclusive,
        (true, _) => DiffVerdict::Identical,
    };

    let best_rank = |number: u32| {
        [reference, &live.order, &candidate.order].iter().filter_map(|order| order.rank(number)).min()
    };
    // Damage comes first: it is rarer than a reordering, and always needs mending.
    let mut shown: Vec<_> = blamed
        .each()
        .into_iter()
        .flat_map(|blamed| blamed.keys())
        .map(|&number| {
            (sides.each().iter().all(|side| !side.damage.0.contains_key(&number)), best_rank(number), number)
        })
        .collect();
    shown.sort_unstable();
    shown.dedup();
    let examples = shown.into_iter().take(EXAMPLES).map(|(.., number)| Example {
        table: capture.table.clone(),
        player: capture.roster.player(number),
        reference: Placement::of(capture.roster.standing(number).as_ref(), reference.rank(number)),
        sides: Sides {
            live: live.placement(number, blamed.live.get(&number).copied()),
            candidate: candidate.placement(number, blamed.candidate.get(&number).copied()),
        },
    });
    let report = TableReport {
        table: capture.table.clone(),
        as_of_seq: capture.as_of,
        measures,
        prize_ranks: prize_ranks(&capture.roster, sides.map(|side| &*side.order)),
        bands: measures::bands(&live.order, &candidate.order),
        points: measures::points(&live.order, &candidate.order),
    };
    (report, examples.collect())
}

fn count_causes(blamed: &HashMap<u32, Cause>) -> Causes {
    let mut counts = Causes::new();
    blamed.values().for_each(|&cause| *counts.entry(cause).or_default() += 1);
    counts
}

pub(crate) fn prize_ranks(roster: &Roster, orders: Sides<&Order>) -> Vec<PrizeRank> {
    let holder = |order: &Order, place: usize| Some(roster.player(*order.players.get(place)?));
    let rows = (0..PRIZE_RANKS)
        .map(|place| PrizeRank { rank: place as u64 + 1, players: orders.map(|order| holder(order, place)) });
    rows.take_while(|row| row.players != Sides::default()).collect()
}
