//! The little statistics that the detectors share.

/// The negative natural logarithm of a bound on the chance of so many hits or more, which holds also where the
/// trials have different chances and `chance` is their mean (Hoeffding, 1963).
pub(crate) fn surprise(hits: usize, trials: usize, chance: f64) -> f64 {
    let share = hits as f64 / trials as f64;
    let part = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    if share > chance { trials as f64 * (part(share, chance) + part(1.0 - share, 1.0 - chance)) } else { 0.0 }
}

/// The value that this share of them lie below.
pub(crate) fn quantile<T: Copy + PartialOrd>(values: &mut [T], share: f64) -> Option<T> {
    let place = (values.len() as f64 * share) as usize;
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    (place < values.len()).then(|| *values.select_nth_unstable_by(place, order).1)
}

pub(crate) fn thousandths(share: f64) -> u64 {
    (1_000.0 * share).round() as u64
}

#[test]
fn surprise_never_understates_a_chance() {
    let choose =
        |n: usize, k: usize| (0..k).map(|step| (n - step) as f64 / (step + 1) as f64).product::<f64>();
    for (hits, trials, chance) in [(2, 2, 0.01), (2, 30, 0.01), (8, 10, 0.1), (30, 40, 0.3), (1, 10, 0.5f64)]
    {
        let exactly =
            |k: usize| choose(trials, k) * chance.powi(k as i32) * (1.0 - chance).powi((trials - k) as i32);
        let exact = -(hits..=trials).map(exactly).sum::<f64>().ln();
        assert!((exact - 3.0..=exact + 1e-9).contains(&surprise(hits, trials, chance)), "{hits} of {trials}");
    }
}
