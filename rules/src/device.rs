//! Who has played on a device around an instant.

use std::collections::BTreeSet;

use scoregate_model::{Check, Millis, RecordedResult, Rule, Seq, Span};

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

/// The window, the seat and the limit, if the player came late enough to the device for `rule` to fire.
pub(crate) fn exposure(rule: &Rule, result: &RecordedResult) -> Option<(Span, i64, i64)> {
    let Check::Device { window, max_players, ignore, link: None } = &rule.check else { return None };
    let seat = result.seat.filter(|seat| seat >= max_players)?;
    let watched = rule.filter.admits(result) && !ignore.contains(&result.device?.to_string());
    watched.then_some((*window, seat, *max_players))
}
