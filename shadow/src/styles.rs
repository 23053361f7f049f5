//! Shared and dense ranks, which can be wrong where the order is right.

use scoregate_model::Ranks;
use scoregate_ranker::Codec;

use crate::measures::Order;
use crate::roster::Roster;

/// Each place's rank in one side's order.
pub(crate) struct Styled {
    /// With ties as the side's encoding can tell them.
    pub(crate) own: Vec<u32>,
    truth: Vec<u32>,
}

impl Styled {
    /// None where every player has a rank to themselves.
    pub(crate) fn of(style: Ranks, roster: &Roster, order: &Order, codec: &Codec) -> Option<Self> {
        let stored = |number| {
            let item = roster.listed(number).map(|(player, standing)| codec.encode(&player, &standing))?;
            Some(codec.decode(&item)?.values())
        };
        let truth = |number| roster.standing(number).map(|standing| (standing.score, standing.then));
        (style != Ranks::Unique)
            .then(|| Self { own: ranks(style, order, stored), truth: ranks(style, order, truth) })
    }

    /// The players whom the encoding gives a wrong rank, with that rank.
    pub(crate) fn misranked(&self, order: &Order) -> impl Iterator<Item = (u32, u64)> {
        let rows = order.players.iter().zip(self.own.iter().zip(&self.truth));
        rows.filter(|(_, (own, truth))| own != truth).map(|(&number, (&own, _))| (number, own.into()))
    }
}

pub(crate) fn ranks<T: PartialEq>(style: Ranks, order: &Order, values: impl Fn(u32) -> T) -> Vec<u32> {
    let (mut last, mut rank) = (None, 0);
    let ranked = (1..).zip(&order.players).map(|(place, &number)| {
        let own = Some(values(number));
        rank = style.following(rank, place, own == last);
        last = own;
        rank as u32
    });
    ranked.collect()
}
