//! What a player has achieved before, and results that are far better than that.

use std::collections::BTreeMap;

use compact_str::CompactString;
use scoregate_model::{Career, Check, Direction, Record, RecordId, RecordedResult, Rule, Seq};

use crate::decide::Breach;

pub(crate) fn is_needed(rules: &[Rule]) -> bool {
    rules.iter().any(|rule| match &rule.check {
        Check::Outlier { .. } => true,
        Check::Expression(when) => when.reads_history(),
        _ => false,
    })
}

fn records(rules: &[Rule]) -> impl Iterator<Item = RecordId> {
    rules.iter().filter_map(|rule| match rule.check {
        Check::Outlier { record, .. } => Some(record),
        _ => None,
    })
}

/// Whether the player's results must be read again, which only a rule that asks for a new record brings about.
pub fn lacks_career(rules: &[Rule], career: Option<&Career>) -> bool {
    let serves = |career: &Career| {
        career.by_place_since == Seq(0) && records(rules).all(|record| career.kept.contains(&record))
    };
    is_needed(rules) && !career.is_some_and(serves)
}

pub fn career_of<'a>(rules: &[Rule], counted: impl Iterator<Item = &'a RecordedResult>) -> Career {
    career_after(Career { kept: records(rules).collect(), ..Career::default() }, rules, counted)
}

/// `career` is of other results, under the same rules.
pub fn career_after<'a>(
    mut career: Career,
    rules: &[Rule],
    counted: impl Iterator<Item = &'a RecordedResult>,
) -> Career {
    counted.for_each(|result| extend(&mut career, rules, result));
    career
}

/// The record that an outlier rule keeps for a result of this kind, and the result's value.
pub(crate) fn record_key(rule: &Rule, result: &RecordedResult) -> Option<((RecordId, CompactString), i64)> {
    let Check::Outlier { stat, by, record, .. } = &rule.check else { return None };
    let group = by.as_ref().map_or(Some(""), |tag| result.tag(tag)).filter(|_| rule.filter.admits(result))?;
    Some(((*record, group.into()), result.stat(stat)?))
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
    // A record that no rule asks for misses this result, and so is of no more use.
    career.kept.retain(|kept| records(rules).any(|record| record == *kept));
    career.records.retain(|(record, _), _| career.kept.contains(record));
    for (key, value) in BTreeMap::from_iter(rules.iter().filter_map(|rule| record_key(rule, result))) {
        career.records.entry(key).and_modify(|record| record.include(value)).or_insert(Record::of(value));
    }
}

pub(crate) fn outlier(
    career: &Career,
    rule: &Rule,
    (key, value): ((RecordId, CompactString), i64),
) -> Option<Breach> {
    let Check::Outlier { stat, min_history, factor, direction, .. } = &rule.check else { return None };

    let Record { count, min, max, .. } =
        *career.records.get(&key).filter(|record| record.count >= *min_history)?;
    // In whole millionths, so that a value on the very limit is within it.
    let is_far_above = |high: i64, low: i64| {
        high > low && i128::from(high) * 1_000_000 > i128::from(low) * (factor * 1e6).round() as i128
    };
    match direction {
        // A factor says nothing of a best that is below zero.
        Direction::High => (max >= 0 && is_far_above(value, max)).then(|| {
            Breach::by(
                value.abs_diff(max),
                format!("{stat} is {value}, over {factor} times their best of {max} in {count} results"),
            )
        }),
        Direction::Low => (min > 0 && is_far_above(min, value)).then(|| {
            Breach::by(
                value.abs_diff(min),
                format!(
                    "{stat} is {value}, under their best of {min} in {count} results divided by {factor}"
                ),
            )
        }),
    }
}

#[test]
fn a_career_is_folded_again_only_for_a_record_that_it_has_not_kept() {
    let rules = |rules: &str| {
        let definition = format!(r#"{{ "stats": ["points"], "boards": {{}}, "rules": {{ {rules} }} }}"#);
        scoregate_model::Catalog::of(&serde_json::from_str(&definition).unwrap()).unwrap().rules
    };
    let outlier =
        |name: &str, more: &str| format!(r#""{name}": {{ "kind": "outlier", "stat": "points" {more} }}"#);
    let (plain, by_map) = (outlier("m", ""), outlier("n", r#", "by": "map""#));
    let result =
        RecordedResult { stats: [("points".into(), 7)].into_iter().collect(), ..RecordedResult::default() };
    let mut career = career_of(&rules(&format!("{plain}, {by_map}")), [&result].into_iter());

    for (edited, must_fold) in [
        (format!(r#""a": {{ "kind": "cap", "stat": "points", "max": 9 }}, {plain}"#), false),
        (outlier("renamed", r#", "factor": 2, "min_history": 1, "action": "hold""#), false),
        (by_map.clone(), false),
        (r#""e": { "kind": "expression", "when": "history.count > 3" }"#.into(), false),
        (outlier("m", r#", "by": "mode""#), true),
        (outlier("m", r#", "where": { "map": ["hill"] }"#), true),
    ] {
        assert_eq!(lacks_career(&rules(&edited), Some(&career)), must_fold, "{edited}");
    }
    assert!(lacks_career(&rules(&plain), Some(&Career { by_place_since: Seq(1), ..career.clone() })));

    // Two rules share a record, which takes each result once. One that missed a result is gone.
    extend(&mut career, &rules(&format!("{plain}, {}", outlier("twin", ""))), &result);
    assert_eq!(Vec::from_iter(career.records.values().map(|record| record.count)), [2]);
    assert!(lacks_career(&rules(&by_map), Some(&career)));
}
