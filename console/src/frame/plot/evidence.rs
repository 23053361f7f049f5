//! What a detector saw of one player, beside the usual that it judged by.

use std::collections::BTreeMap;

use maud::{Markup, html};
use plotters::prelude::*;
use scoregate_engine::ResultView;
use scoregate_model::{Evidence, Finding, Habits, Span, grouped};

use super::{FOUND, INK, extent, figure, mark, svg};

const HOUR: i64 = 3_600_000;
const GAPS_DRAWN: usize = 300;

/// `results` are the case's and the player's others, in any order.
pub(crate) fn of_evidence<'a>(findings: &[Finding], results: impl Iterator<Item = &'a ResultView>) -> Markup {
    let in_order: BTreeMap<_, _> = results.map(|result| ((result.at, result.seq), result)).collect();
    let results = Vec::from_iter(in_order.into_values());
    let detected =
        || findings.iter().filter_map(|finding| Some((finding.rule.as_str(), finding.evidence.as_deref()?)));
    let timing = detected().find_map(|(rule, evidence)| match evidence {
        Evidence::Rhythm { usual, .. } => Some([gaps(&results, rule, usual), hours(&results, rule, usual)]),
        Evidence::Sleepless { usual, .. } => {
            Some([hours(&results, rule, usual), gaps(&results, rule, usual)])
        }
        _ => None,
    });
    html! {
        @for chart in timing.into_iter().flatten() { (chart) }
        @for (rule, evidence) in detected() {
            @if let Evidence::Pace { stat, usual_curve, .. } = evidence { (pace(&results, rule, stat, usual_curve)) }
        }
    }
}

fn is_cited(result: &ResultView, rule: &str) -> bool {
    result.findings.iter().any(|finding| finding.rule == rule)
}

/// Lengths of time are drawn by their logarithm, to a base that makes a second, a minute and an hour whole.
fn length(ms: i64) -> f64 {
    2.0 * (ms.max(1_000) as f64 / 1e3).log(60.0)
}

fn length_label(value: &f64) -> String {
    let seconds = 60f64.powf(value / 2.0).round() as i64;
    let unit = [86_400, 3_600, 60, 1].into_iter().find(|&unit| seconds >= unit).unwrap_or(1);
    Span((seconds + unit / 2) / unit * unit * 1_000).to_string()
}

fn hours(results: &[&ResultView], rule: &str, usual: &Habits) -> Markup {
    let (cited, mut own) = (results.iter().filter(|result| is_cited(result, rule)), [0.0; 24]);
    let count = cited.clone().count() as f64;
    cited.for_each(|result| own[result.at.0.div_euclid(HOUR).rem_euclid(24) as usize] += 100.0 / count);
    let usual = usual.hours.map(|thousandths| f64::from(thousandths) / 10.0);
    let top = own.into_iter().chain(usual).fold(1.0, f64::max);
    let drawn = svg(
        (0.0..24.0, &|hour| format!("{hour:02}:00")),
        (0.0..1.1 * top, &|share| format!("{share}%")),
        |chart| {
            let bars = |shares: [f64; 24], inset: f64, style: ShapeStyle| {
                (0..24).zip(shares).map(move |(hour, share)| {
                    Rectangle::new(
                        [(f64::from(hour) + inset, 0.0), (f64::from(hour + 1) - inset, share)],
                        style,
                    )
                })
            };
            chart
                .draw_series(bars(usual, 0.04, INK.mix(0.33).filled()).chain(bars(own, 0.28, FOUND.filled())))
                .ok()
                .map(drop)
        },
    );
    let description =
        format!("They played in {} of the day's 24 hours", own.iter().filter(|&&share| share > 0.0).count());
    figure(
        "Hours of play (UTC)",
        drawn,
        &description,
        html! { span.found { "the cited results" } span.band { "everybody" } },
    )
}

fn gaps(results: &[&ResultView], rule: &str, usual: &Habits) -> Markup {
    let first_cited = results.iter().position(|result| is_cited(result, rule)).unwrap_or(0);
    let pairs = results[first_cited.saturating_sub(GAPS_DRAWN / 3)..].windows(2).take(GAPS_DRAWN);
    let gaps: Vec<_> = pairs
        .map(|pair| (length(pair[1].at.0 - pair[0].at.0), pair.iter().all(|own| is_cited(own, rule))))
        .collect();
    let (low, high, right) = (length(usual.gap_ms.0), length(usual.gap_ms.1), gaps.len() as f64 + 1.0);
    let drawn = extent(gaps.iter().map(|gap| gap.0).chain([low, high]), 0.6).and_then(|lengths| {
        svg((0.0..right, &|number| number.to_string()), (lengths, &length_label), |chart| {
            chart.draw_series([Rectangle::new([(0.0, low), (right, high)], INK.mix(0.2).filled())]).ok()?;
            (1..).zip(&gaps).try_for_each(|(number, gap)| mark(chart, (number.into(), gap.0), gap.1))
        })
    });
    let legend = html! {
        span.usual { "no finding" } span.found { "cited" }
        span.band { "half of everybody's, within a sitting: " (length_label(&low)) " to " (length_label(&high)) }
    };
    figure("Gaps from each result to the next", drawn, &format!("{} gaps in turn", gaps.len()), legend)
}

fn pace(results: &[&ResultView], rule: &str, stat: &str, curve: &[(i64, i64)]) -> Markup {
    let before = [None].into_iter().chain(results.iter().map(|result| Some(result.at)));
    let rounds = results.iter().zip(before).filter_map(|(result, before)| {
        let gap = before.map(|before| result.at.0 - before.0).filter(|gap| (5_001..3 * HOUR).contains(gap));
        let took = gap.into_iter().chain(result.duration_ms.filter(|&duration| duration > 0)).min()?;
        Some(((*result.stats.get(stat)? as f64, length(took)), is_cited(result, rule)))
    });
    let (rounds, curve): (Vec<_>, Vec<_>) =
        (rounds.collect(), curve.iter().map(|&(score, ms)| (score as f64, length(ms))).collect());
    let points = || rounds.iter().map(|round| round.0).chain(curve.iter().copied());
    let drawn = extent(points().map(|point| point.0), 1.0)
        .zip(extent(points().map(|point| point.1), 0.3))
        .and_then(|(scores, lengths)| {
            svg((scores, &|score| grouped(*score as i128)), (lengths, &length_label), |chart| {
                chart.draw_series([PathElement::new(curve.clone(), INK.mix(0.6).stroke_width(4))]).ok()?;
                rounds.iter().try_for_each(|round| mark(chart, round.0, round.1))
            })
        });
    let legend =
        html! { span.usual { "no finding" } span.found { "cited" } span.band { "what quick players need" } };
    figure(&format!("Time taken, by {stat}"), drawn, &format!("{} results", rounds.len()), legend)
}
