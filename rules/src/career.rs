//! What a player has achieved before, and results that are far better than that.

use compact_str::CompactString;
use scoregate_model::{Career, Check, Direction, Record, RecordedResult, Rule, Seq};

pub fn needs_career(rules: &[Rule]) -> bool {
    rules.iter().any(|rule| match &rule.check {
        Check::Outlier { .. } => true,
        Check::Expression(when) => when.reads_history(),
        _ => false,
    })
}

pub fn career_of<'a>(
    rules: &[Rule],
    rules_seq: Seq,
    counted: impl Iterator<Item = &'a RecordedResult>,
) -> Career {
    let mut career = Career { rules_seq, ..Career::default() };
    counted.for_each(|result| extend(&mut career, rules, result));
    career
}

/// The record that an outlier rule keeps for a result of this kind, and the result's value.
pub(crate) fn record_key(
    place: usize,
    rule: &Rule,
    result: &RecordedResult,
) -> Option<((usize, CompactString), i64)> {
    let Check::Outlier { stat, by, .. } = &rule.check else { return None };
    let group = by.as_ref().map_or(Some(""), |tag| result.tag(tag)).filter(|_| rule.filter.admits(result))?;
    Some(((place, group.into()), result.stat(stat)?))
}

pub(crate) fn extend(career: &mut Career, rules: &[Rule], result: &RecordedResult) {
    career.results += 1;
    for (stat, &value) in &result.stats {
        career
            .stats
            .entry(stat.clone())
            .and_modify(|record| record.include(value))
            .or_insert(Record::of(value));
    }
    for (key, value) in rules.iter().enumerate().filter_map(|(place, rule)| record_key(place, rule, result)) {
        career.records.entry(key).and_modify(|record| record.include(value)).or_insert(Record::of(value));
    }
}

pub(crate) fn outlier(
    career: &Career,
    rule: &Rule,
    (key, value): ((usize, CompactString), i64),
) -> Option<String> {
    let Check::Outlier { stat, min_history, factor, direction, .. } = &rule.check else { return None };

    let Record { count, min, max, .. } =
        *career.records.get(&key).filter(|record| record.count >= *min_history)?;
    // In whole millionths, so that a value on the very limit is within it.
    let is_far_above = |high: i64, low: i64| {
        high > low && i128::from(high) * 1_000_000 > i128::from(low) * (factor * 1e6).round() as i128
    };
    match direction {
        Direction::High => is_far_above(value, max).then(|| {
            format!("{stat} is {value}, over {factor} times their best of {max} in {count} results")
        }),
        Direction::Low => is_far_above(min, value).then(|| {
            format!("{stat} is {value}, under their best of {min} in {count} results divided by {factor}")
        }),
    }
}
