//! How much a player has sent around an instant.

use scoregate_model::{Millis, RecordedResult, Span};
use serde::{Deserialize, Serialize};

use crate::Moment;

/// What a result adds to a rate: 1 where results are counted, or else a positive value of the stat.
pub(crate) fn amount(stat: Option<&str>, result: &RecordedResult) -> Option<i64> {
    stat.map_or(Some(1), |stat| result.stat(stat)).filter(|&amount| amount > 0)
}

/// Amounts in time order, each with the running total before it, so a span's total is two searches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Amounts {
    events: Vec<(Moment, i128)>,
    total: i128,
}

impl Amounts {
    pub(crate) fn len(&self) -> usize {
        self.events.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.events.capacity() * size_of::<(Moment, i128)>()
    }

    pub(crate) fn set(&mut self, moment: Moment, amount: Option<i64>, counts: bool) {
        match amount {
            Some(amount) if counts => self.add(moment, amount),
            Some(amount) => self.remove(moment, amount),
            None => {}
        }
    }

    /// Adding a moment twice changes nothing.
    fn add(&mut self, moment: Moment, amount: i64) {
        let Err(index) = self.events.binary_search_by_key(&moment, |event| event.0) else { return };
        // Doubling would leave much of the cache empty.
        if self.events.len() == self.events.capacity() {
            self.events.reserve_exact(4.max(self.events.len() / 4));
        }
        self.events.insert(index, (moment, self.total_before(index)));
        self.events[index + 1..].iter_mut().for_each(|later| later.1 += i128::from(amount));
        self.total += i128::from(amount);
    }

    fn remove(&mut self, moment: Moment, amount: i64) {
        let Ok(index) = self.events.binary_search_by_key(&moment, |event| event.0) else { return };
        self.events.remove(index);
        self.events[index..].iter_mut().for_each(|later| later.1 -= i128::from(amount));
        self.total -= i128::from(amount);
    }

    pub(crate) fn forget_before(&mut self, moment: Moment) {
        self.events.drain(..self.events.partition_point(|event| event.0 < moment));
        self.events.shrink_to(self.events.len() * 5 / 4 + 1);
    }

    /// Whether, with `amount` added at `at`, some span shorter than `window` around it holds over `max`.
    pub(crate) fn exceeds(&self, at: Millis, amount: i64, window: Span, max: i64) -> bool {
        let room = i128::from(max) - i128::from(amount);
        let last_reached = at + window - Span(1);
        if self.total_in(at - window, last_reached) <= room {
            return false;
        }
        // The fullest span can be taken to end on a result: this one, or a later one.
        let later = &self.events[self.count_through(at)..self.count_through(last_reached)];
        let mut ends = [at].into_iter().chain(later.iter().map(|event| event.0.at));
        ends.any(|end| self.total_in(end - window, end) > room)
    }

    fn total_in(&self, after: Millis, through: Millis) -> i128 {
        self.total_before(self.count_through(through)) - self.total_before(self.count_through(after))
    }

    fn count_through(&self, at: Millis) -> usize {
        self.events.partition_point(|event| event.0.at <= at)
    }

    fn total_before(&self, index: usize) -> i128 {
        self.events.get(index).map_or(self.total, |event| event.1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use scoregate_model::Seq;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_trying_every_span(
            events in prop::collection::vec((0..30i64, 1..4i64), 0..20),
            (at, amount, window, max) in (0..30i64, 1..4i64, 1..12i64, 0..20i64),
        ) {
            let mut amounts = Amounts::default();
            for (seq, &(at, amount)) in events.iter().enumerate().chain(events.iter().enumerate()) {
                amounts.add(Moment { at: Millis(at), seq: Seq(seq as i64) }, amount);
            }
            let expected = (at - window + 1..=at).any(|start| {
                let inside = events.iter().filter(|event| (start..start + window).contains(&event.0));
                amount + inside.map(|event| event.1).sum::<i64>() > max
            });
            prop_assert_eq!(amounts.exceeds(Millis(at), amount, Span(window), max), expected);
        }
    }
}
