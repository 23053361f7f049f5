//! A player's results over time, against the limits and against everybody else.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use plotters::prelude::*;
use scoregate_engine::{CaseView, Profile, ResultView, Spread};
use scoregate_model::{Catalog, Check, Millis, ResultState, Rule, grouped};

use super::{FOUND, INK, LIMIT, extent, figure, mark, svg, time_label};
use crate::frame::parts::sentence;

struct Chart<'a> {
    title: String,
    points: Vec<(&'a ResultView, i64)>,
    limits: Vec<i64>,
    everybody: Option<Spread>,
}

pub(crate) fn of_case(
    view: &CaseView,
    profile: &Profile,
    catalog: &Catalog,
    population: &BTreeMap<String, Spread>,
) -> Markup {
    let rules: Vec<_> = catalog.rules.iter().filter(|rule| view.summary.rules.contains(&rule.name)).collect();
    let named = rules.iter().filter_map(|rule| match &rule.check {
        Check::Cap { stat, .. } | Check::CapByTag { stat, .. } | Check::Outlier { stat, .. } => Some(stat),
        _ => None,
    });
    let times = || view.results.iter().map(|result| result.at);
    let rates = rules.iter().filter_map(|rule| {
        let Check::Rate { stat, window, max, link: None } = &rule.check else { return None };
        let near = times().min()? - *window - *window..=times().max()?;
        let points =
            totals(rule, view, profile).into_iter().filter(|(result, _)| near.contains(&result.at)).collect();
        let title = format!("{} in the {window} up to each result", stat.as_deref().unwrap_or("results"));
        Some(Chart { title, points, limits: vec![*max], everybody: None })
    });
    html! { @for chart in rates { (chart.figure()) } (of_stats(named, profile, catalog, population)) }
}

/// Plots `stats`, or if there are none, those that boards rank.
pub(crate) fn of_stats<'a>(
    stats: impl Iterator<Item = &'a String>,
    profile: &Profile,
    catalog: &'a Catalog,
    population: &BTreeMap<String, Spread>,
) -> Markup {
    let mut stats: BTreeSet<_> = stats.collect();
    if stats.is_empty() {
        stats.extend(catalog.boards.values().flat_map(|board| board.ranking.score.stats()));
    }
    let charts = stats.into_iter().map(|stat| {
        let last_found = profile.results.iter().find(|result| !result.findings.is_empty());
        let bounds = catalog.rules.iter().filter_map(|rule| match &rule.check {
            Check::Cap { stat: capped, bounds } if capped == stat => Some(bounds),
            Check::CapByTag { stat: capped, tag, limits } if capped == stat => {
                limits.get(last_found?.tags.get(tag.as_str())?.as_str())
            }
            _ => None,
        });
        Chart {
            title: format!("{stat} in each result"),
            points: profile
                .results
                .iter()
                .filter_map(|result| Some((result, *result.stats.get(stat.as_str())?)))
                .collect(),
            limits: bounds.flat_map(|bounds| [bounds.min, bounds.max]).flatten().collect(),
            everybody: population.get(stat).copied(),
        }
    });
    html! { @for chart in charts { (chart.figure()) } }
}

/// What a rate rule's window held as each of the recent results was played.
fn totals<'a>(rule: &Rule, view: &CaseView, profile: &'a Profile) -> Vec<(&'a ResultView, i64)> {
    let Check::Rate { stat, window, link: None, .. } = &rule.check else { return Vec::new() };
    let weighs = |result: &ResultView| match result.state {
        ResultState::Counted | ResultState::Held => true,
        ResultState::Voided => result.case == Some(view.summary.id),
        ResultState::Rejected => false,
    };
    let weighed =
        || profile.results.iter().filter(|result| weighs(result) && rule.filter.admits_tags(&result.tags));
    let amount = |result: &ResultView| {
        stat.as_ref().map_or(1, |stat| result.stats.get(stat.as_str()).map_or(0, |&value| value.max(0)))
    };
    let total = |end: Millis| {
        weighed()
            .filter(|other| other.at <= end && other.at > end - *window)
            .map(amount)
            .fold(0, i64::saturating_add)
    };
    // A window that reaches back past the results at hand would come out too low.
    let known_after =
        profile.results.last().filter(|_| profile.has_older_results).map_or(Millis::MIN, |oldest| oldest.at);
    weighed()
        .filter(|result| result.at - *window >= known_after)
        .map(|result| (result, total(result.at)))
        .collect()
}

pub(crate) fn peak(rule: &Rule, view: &CaseView, profile: &Profile) -> Option<i64> {
    let Check::Rate { max, .. } = rule.check else { return None };
    let totals: BTreeMap<_, _> =
        totals(rule, view, profile).into_iter().map(|(result, total)| (result.seq, total)).collect();
    let found =
        view.results.iter().filter(|result| result.findings.iter().any(|finding| finding.rule == rule.name));
    found
        .map(|result| totals.get(&result.seq).copied())
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()
        .filter(|&peak| peak > max)
}

impl Chart<'_> {
    /// A limit far beyond every value would flatten them all.
    fn shows(&self, limit: i64) -> bool {
        const FAR: u64 = 10;
        let usual = self.everybody.iter().flat_map(|spread| [spread.low, spread.high]);
        let mut values = self.points.iter().map(|point| point.1).chain(usual);
        values.any(|value| value.unsigned_abs() >= limit.unsigned_abs() / FAR)
    }

    fn figure(&self) -> Markup {
        let values = || self.points.iter().map(|point| point.1);
        let [low, high] = [values().min(), values().max()].map(|value| grouped(value.unwrap_or(0)));
        let legend = html! {
            span.usual { "no finding" } span.found { "finding" }
            @for &limit in &self.limits { span.limit { "limit " (grouped(limit)) @if !self.shows(limit) { ", off the chart" } } }
            @if let Some(Spread { low, median, high }) = self.everybody {
                span.band { "90% of everybody lately: " (grouped(low)) " to " (grouped(high)) ", median " (grouped(median)) }
            }
        };
        let description = format!("{} results, from {low} to {high}", self.points.len());
        figure(sentence(&self.title).trim_end_matches('.'), self.svg(), &description, legend)
    }

    fn svg(&self) -> Option<String> {
        let times = extent(self.points.iter().map(|point| point.0.at.0 as f64), 2_000.0)?;
        let limits = || self.limits.iter().copied().filter(|&limit| self.shows(limit));
        let context = limits().chain(self.everybody.iter().flat_map(|spread| [spread.low, spread.high]));
        let usual: Vec<_> = context
            .chain(self.points.iter().filter(|point| point.0.findings.is_empty()).map(|point| point.1))
            .collect();
        // An absurd value would flatten all the others, so it is drawn as an arrow at the edge.
        let reach = usual
            .iter()
            .map(|&value| 4.0 * (value as f64).abs())
            .reduce(f64::max)
            .filter(|&reach| reach > 0.0)
            .unwrap_or(f64::MAX);
        let shown = usual
            .iter()
            .copied()
            .chain(self.points.iter().map(|point| point.1))
            .map(|value| value as f64)
            .filter(|value| value.abs() <= reach);
        let (low, high) = shown.fold((0f64, 1f64), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high, left, right) = (low * 1.12, high * 1.12, times.start, times.end);
        let whole = |value: &f64| if value.fract() == 0.0 { grouped(*value as i128) } else { String::new() };
        svg((times, &time_label(right - left)), (low..high, &whole), |chart| {
            let across = |value: i64| vec![(left, value as f64), (right, value as f64)];
            if let Some(spread) = self.everybody {
                chart
                    .draw_series([Rectangle::new(
                        [(left, spread.low as f64), (right, spread.high as f64)],
                        INK.mix(0.14).filled(),
                    )])
                    .ok()?;
                chart.draw_series([PathElement::new(across(spread.median), INK.mix(0.7))]).ok()?;
            }
            chart
                .draw_series(limits().map(|limit| PathElement::new(across(limit), LIMIT.stroke_width(2))))
                .ok()?;
            for &(result, value) in self.points.iter().rev() {
                let (point, tip) =
                    ((result.at.0 as f64, (value as f64).clamp(low, high)), if value > 0 { -7 } else { 7 });
                if point.1 == value as f64 {
                    mark(chart, point, !result.findings.is_empty())?;
                } else {
                    let arrow = Polygon::new(vec![(0, tip), (-6, -tip), (6, -tip)], FOUND.filled());
                    chart.draw_series([EmptyElement::at(point) + arrow]).ok()?;
                }
            }
            Some(())
        })
    }
}
