//! Who has played on a device around an instant.

use std::collections::BTreeSet;

use scoregate_model::{Millis, Seq, Span};

use crate::Moment;

/// (seat, at, entry) of a device's unrejected results. A seat is a player's place in order of first sight.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sightings(BTreeSet<(i64, Millis, Seq)>);

impl Sightings {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn set(&mut self, seat: i64, Moment { at, seq }: Moment, counts: bool) {
        if counts {
            self.0.insert((seat, at, seq))
        } else {
            self.0.remove(&(seat, at, seq))
        };
    }

    pub(crate) fn forget_before(&mut self, at: Millis) {
        self.0.retain(|sighting| sighting.1 >= at);
    }

    /// Whether `players` or more of those seated before `seat` played less than `window` from `at`.
    pub(crate) fn crowd_ahead(&self, seat: i64, at: Millis, window: Span, players: i64) -> bool {
        let earliest = at - window + Span(1);
        let (mut next_seat, mut found) = (0, 0);
        while let Some(&(other, seen, _)) =
            self.0.range((next_seat, earliest, Seq(0))..).next().filter(|next| next.0 < seat)
        {
            if seen < earliest {
                next_seat = other;
                continue;
            }
            found += i64::from(seen < at + window);
            if found == players {
                return true;
            }
            next_seat = other + 1;
        }
        false
    }
}
