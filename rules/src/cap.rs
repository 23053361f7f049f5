//! Limits on a single value.

use std::collections::BTreeMap;

use scoregate_model::{Bounds, RecordedResult, Span};

use crate::decide::Breach;

pub(crate) fn breach(stat: &str, value: i64, bounds: &Bounds, result: &RecordedResult) -> Option<Breach> {
    if let Some(max) = bounds.max.filter(|&max| value > max) {
        return Some(Breach::by(
            value.abs_diff(max),
            format!("{stat} is {value}, over the maximum of {max}"),
        ));
    }
    if let Some(min) = bounds.min.filter(|&min| value < min) {
        return Some(Breach::by(
            value.abs_diff(min),
            format!("{stat} is {value}, under the minimum of {min}"),
        ));
    }
    let rate = bounds.max_per_second?;
    let Some(duration_ms) = result.duration_ms else {
        return Some(format!("duration_ms is missing, and {stat} is limited to {rate} a second").into());
    };
    // In whole millionths, so that 0.3 a second for 10 seconds allows exactly 3.
    let allowed = (rate * 1e6).round() as i128 * i128::from(duration_ms);
    (i128::from(value) * 1_000_000_000 > allowed).then(|| {
        let message =
            format!("{stat} is {value} in {}, over the maximum of {rate} a second", Span(duration_ms));
        Breach::by(value.abs_diff((allowed / 1_000_000_000) as i64), message)
    })
}

pub(crate) fn breach_by_tag(
    stat: &str,
    value: i64,
    tag: &str,
    limits: &BTreeMap<String, Bounds>,
    result: &RecordedResult,
) -> Option<Breach> {
    match result.tag(tag).map(|value| limits.get(value)) {
        None => Some(format!("the tag {tag} is missing, and the limits of {stat} depend on it").into()),
        Some(None) => Some(format!("no limits of {stat} are listed for this {tag}").into()),
        Some(Some(bounds)) => breach(stat, value, bounds, result)
            .map(|own| Breach { message: format!("{} for this {tag}", own.message), ..own }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_on_a_limit_passes_and_one_past_it_does_not() {
        let range = Bounds { min: Some(-1), max: Some(10), max_per_second: None };
        let pace = Bounds { max_per_second: Some(0.3), ..Bounds::default() };
        for (bounds, value, duration_ms, fires) in [
            (range, 10, None, false),
            (range, 11, None, true),
            (range, -1, None, false),
            (range, -2, None, true),
            (pace, 3, Some(10_000), false),
            (pace, 3, Some(9_999), true),
            (pace, 0, Some(0), false),
            (pace, 1, Some(0), true),
            (pace, 0, None, true),
            (pace, i64::MAX, Some(i64::MAX), true),
        ] {
            let result =
                RecordedResult { stats: [("a".into(), value)].into(), duration_ms, ..Default::default() };
            assert_eq!(breach("a", value, &bounds, &result).is_some(), fires, "{value} in {duration_ms:?}");
        }
    }
}
