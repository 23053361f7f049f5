//! A group's tally, from the tallies that are its members' parts.

use super::Tally;
use crate::{Operator, Ranking};

/// The group's tally has to be made again from all of its parts.
#[derive(Debug)]
pub struct Recount;

/// Whether something that a group has from one part alone, such as its last time, is not kept up by that part's next.
fn loses<T: PartialEq>(
    [group, old]: [&Tally; 2],
    new: Option<[&Tally; 2]>,
    of: impl Fn(&Tally) -> T,
) -> bool {
    of(old) == of(group) && new.is_none_or(|[new, both]| of(new) != of(both))
}

impl Ranking {
    pub fn adds_up(&self) -> bool {
        matches!(self.operator, Operator::Sum | Operator::Balance)
    }

    pub fn with_part(&self, group: Option<&Tally>, part: &Tally) -> Tally {
        let Tally { values, newest, shown, .. } = part;
        let (values, newest, shown) = (values.clone(), newest.clone(), shown.clone());
        let part = Tally {
            values,
            newest,
            shown,
            any_nonzero: part.any_nonzero && self.adds_up(),
            more: None,
            ..*part
        };
        match group {
            Some(group) => self.merge(group, part),
            None => part,
        }
    }

    /// With one member's part in place of their last. It seldom needs the other members.
    pub fn with_part_changed(
        &self,
        group: Option<Tally>,
        old: Option<&Tally>,
        new: Option<&Tally>,
    ) -> Result<Option<Tally>, Recount> {
        let rest = match (group, old) {
            (group, None) => group,
            (Some(group), Some(old)) if group.results == old.results => None,
            (Some(mut group), Some(old))
                if group.results > old.results && !self.rests_on(&group, old, new) =>
            {
                group.results -= old.results;
                self.columns_by(Operator::Sum).for_each(|place| group.values[place] -= old.values[place]);
                Some(group)
            }
            _ => return Err(Recount),
        };
        Ok(new.map(|new| self.with_part(rest.as_ref(), new)).or(rest))
    }

    /// The places of the values that combine in this way, on a board that adds up.
    fn columns_by(&self, operator: Operator) -> impl Iterator<Item = usize> {
        let all = [Some(Operator::Sum)].into_iter().chain(self.then.iter().map(|column| column.operator));
        all.enumerate()
            .filter(move |(_, own)| self.adds_up() && *own == Some(operator))
            .map(|(place, _)| place)
    }

    fn rests_on(&self, group: &Tally, old: &Tally, new: Option<&Tally>) -> bool {
        let old = &self.with_part(None, old);
        let joined = new.map(|new| [self.with_part(None, new), self.with_part(Some(old), new)]);
        let (before, after) = ([group, old], joined.as_ref().map(<[Tally; 2]>::each_ref));
        let best_values = |tally: &Tally| (!self.adds_up()).then(|| tally.values.clone());
        loses(before, after, |tally| (tally.any_nonzero, tally.achieved_at, best_values(tally)))
            || (old.newest.is_some() && loses(before, after, |tally| tally.newest.clone()))
            || (old.shown.is_some() && loses(before, after, |tally| tally.shown.clone()))
            || self.columns_by(Operator::Best).any(|place| loses(before, after, |tally| tally.values[place]))
    }
}
