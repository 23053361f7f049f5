//! A player's results over time, against the limits and against everybody else.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;
use scoregate_engine::{CaseView, Profile, ResultView, Spread};
use scoregate_model::{Catalog, Check, Millis, ResultState, Rule, grouped};

use super::parts::{card, sentence};

/// Mid-tones, which read on a light page and a dark one. The style sheet's legend has the same.
const INK: RGBColor = RGBColor(125, 133, 146);
const USUAL: RGBColor = RGBColor(59, 130, 246);
const FOUND: RGBColor = RGBColor(234, 120, 12);
const LIMIT: RGBColor = RGBColor(229, 72, 77);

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
        let Check::Rate { stat, window, max } = &rule.check else { return None };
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
        stats.extend(catalog.boards.values().map(|board| &board.ranking.stat));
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
    let Check::Rate { stat, window, .. } = &rule.check else { return Vec::new() };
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
    weighed().map(|result| (result, total(result.at))).collect()
}

pub(crate) fn peak(rule: &Rule, view: &CaseView, profile: &Profile) -> Option<i64> {
    let Check::Rate { max, .. } = rule.check else { return None };
    let of_case =
        totals(rule, view, profile).into_iter().filter(|(result, _)| result.case == Some(view.summary.id));
    of_case.map(|(_, total)| total).max().filter(|&peak| peak > max)
}

impl Chart<'_> {
    fn figure(&self) -> Markup {
        let values = || self.points.iter().map(|point| point.1);
        let (Some(svg), Some(low), Some(high)) = (self.svg(), values().min(), values().max()) else {
            return html! {};
        };
        card(
            sentence(&self.title).trim_end_matches('.'),
            html! {
                div.plot role="img" aria-label={ (self.points.len()) " results, from " (grouped(low)) " to " (grouped(high)) } { (PreEscaped(svg)) }
                p.legend {
                    span.usual { "no finding" } span.found { "finding" }
                    @for limit in &self.limits { span.limit { "limit " (grouped(*limit)) } }
                    @if let Some(Spread { low, median, high }) = self.everybody {
                        span.band { "90% of everybody: " (grouped(low)) " to " (grouped(high)) ", median " (grouped(median)) }
                    }
                }
            },
        )
    }

    /// No text of a player's goes in, so it needs no escaping.
    fn svg(&self) -> Option<String> {
        let times = || self.points.iter().map(|point| point.0.at.0);
        let (first, last) = (times().min()? as f64, times().max()? as f64);
        let pad = ((last - first) * 0.04).max(2_000.0);
        let context = self
            .limits
            .iter()
            .copied()
            .chain(self.everybody.iter().flat_map(|spread| [spread.low, spread.high]));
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
        let (low, high, left, right) = (low * 1.12, high * 1.12, first - pad, last + pad);

        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (640, 200)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        let mut chart = builder
            .margin(8)
            .margin_right(36)
            .x_label_area_size(24)
            .y_label_area_size(84)
            .build_cartesian_2d(left..right, low..high)
            .ok()?;
        let digits = if last - first < 3_600_000.0 {
            11..19
        } else if last - first < 90.0 * 86_400_000.0 {
            5..16
        } else {
            0..10
        };
        chart
            .configure_mesh()
            .disable_x_mesh()
            .x_labels(5)
            .y_labels(5)
            .x_label_formatter(&|at| {
                Millis(*at as i64).to_string().get(digits.clone()).unwrap_or_default().replace('T', " ")
            })
            .y_label_formatter(&|value| {
                if value.fract() == 0.0 { grouped(*value as i128) } else { String::new() }
            })
            .label_style(("sans-serif", 17).into_font().color(&INK))
            .axis_style(INK.mix(0.5))
            .bold_line_style(INK.mix(0.15))
            .light_line_style(TRANSPARENT)
            .draw()
            .ok()?;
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
            .draw_series(
                self.limits.iter().map(|&limit| PathElement::new(across(limit), LIMIT.stroke_width(2))),
            )
            .ok()?;
        for &(result, value) in self.points.iter().rev() {
            let at = EmptyElement::at((result.at.0 as f64, (value as f64).clamp(low, high)));
            let tip = if value > 0 { -7 } else { 7 };
            match (result.findings.is_empty(), (low..=high).contains(&(value as f64))) {
                (true, _) => chart.draw_series([at + Circle::new((0, 0), 3, USUAL.mix(0.8).filled())]),
                (false, true) => chart.draw_series([at + Rectangle::new([(-4, -4), (4, 4)], FOUND.filled())]),
                (false, false) => chart
                    .draw_series([at + Polygon::new(vec![(0, tip), (-6, -tip), (6, -tip)], FOUND.filled())]),
            }
            .ok()?;
        }
        area.present().ok()?;
        drop((chart, area));
        Some(svg)
    }
}
