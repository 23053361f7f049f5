//! Who has played on a device around an instant.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

use scoregate_model::{Check, Millis, RecordedResult, Rule, Seq, Span};

use crate::Moment;

/// (seat, at, entry) of a device's unrejected results. A seat is a player's place in order of first sight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

    /// Those seated before `seat` who played less than `window` from `at`.
    pub(crate) fn ahead(&self, seat: i64, at: Millis, window: Span) -> impl Iterator<Item = i64> {
        let (earliest, mut next_seat) = (at - window + Span(1), 0);
        std::iter::from_fn(move || {
            loop {
                let &(other, seen, _) =
                    self.0.range((next_seat, earliest, Seq(0))..).next().filter(|next| next.0 < seat)?;
                next_seat = other + i64::from(seen >= earliest);
                if (earliest..at + window).contains(&seen) {
                    return Some(other);
                }
            }
        })
    }
}

/// The window, the seat and the limit, if the player came late enough to the device for `rule` to fire.
pub(crate) fn exposure(rule: &Rule, result: &RecordedResult) -> Option<(Span, i64, i64)> {
    let Check::Device { window, max_players, ignore, link: None } = &rule.check else { return None };
    let seat = result.seat.filter(|seat| seat >= max_players)?;
    let watched = rule.filter.admits(result) && !ignore.contains(&result.device?.to_string());
    watched.then_some((*window, seat, *max_players))
}
