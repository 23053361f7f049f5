//! A ring's accounts and what ties them: as a graph, or failing that as the moments at which they reported.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use maud::{Markup, html};
use scoregate_engine::{CaseSummary, Ring};
use scoregate_model::{CaseId, Evidence, counted};

use super::{extent, figure, mark, svg, time_label};
use crate::frame::Visitor;
use crate::frame::parts::card;

const ACCOUNTS_DRAWN: usize = 40;
const NAME_LETTERS: usize = 16;
const MOMENTS_DRAWN: usize = 16;

pub(crate) fn of_ring(visitor: &Visitor, ring: &Ring, own: Option<CaseId>) -> Markup {
    let is_in_lockstep = |case: &&CaseSummary| {
        case.findings
            .iter()
            .any(|finding| matches!(finding.evidence.as_deref(), Some(Evidence::Lockstep { .. })))
    };
    html! {
        @if !ring.links.is_empty() || !ring.meetings.is_empty() { (graph(visitor, ring, own)) }
        (moments(ring, &ring.cases.iter().filter(is_in_lockstep).take(ACCOUNTS_DRAWN).collect::<Vec<_>>()))
    }
}

/// Each account is followed by those that it shares the smallest links with, which keeps the lines short.
fn in_order(ring: &Ring) -> Vec<&CaseSummary> {
    let (mut left, mut order) =
        (Vec::from_iter(ring.cases.iter().take(ACCOUNTS_DRAWN)), Vec::<&CaseSummary>::new());
    while !left.is_empty() {
        let distance = |case: &CaseSummary| {
            let shared = ring.links.iter().filter(|link| link.cases.contains(&case.id));
            let found = shared.filter_map(|link| {
                Some((
                    order.iter().rev().position(|own| link.cases.contains(&own.id))?,
                    link.kind != "device",
                ))
            });
            found.map(|(back, is_other)| (is_other, back)).min().unwrap_or((true, usize::MAX))
        };
        let next = (0..left.len()).min_by_key(|&place| distance(left[place])).unwrap_or(0);
        order.push(left.remove(next));
    }
    order
}

fn graph(visitor: &Visitor, ring: &Ring, own: Option<CaseId>) -> Markup {
    let cases = in_order(ring);
    let around = |place: usize| (TAU * (place as f64 + 0.5) / cases.len() as f64).sin_cos();
    let spots: BTreeMap<_, _> =
        cases.iter().enumerate().map(|(place, case)| (case.id, around(place))).collect();
    let at =
        |(x, y): (f64, f64), out: f64| ((320.0 + 190.0 * out * x).round(), (170.0 - 140.0 * out * y).round());
    let links = ring.links.iter().filter_map(|link| {
        let ends: Vec<_> = link.cases.iter().filter_map(|case| spots.get(case).copied()).collect();
        let middle = ends.iter().fold((0.0, 0.0), |sum, end| (sum.0 + end.0, sum.1 + end.1));
        let out = if link.kind == "device" { 0.78 } else { 0.45 } / ends.len() as f64;
        (ends.len() > 1).then(|| (link, at(middle, out), ends))
    });
    let links: Vec<_> = links.collect();
    let meetings = ring.meetings.iter().filter_map(|met| {
        Some((met, at(*spots.get(&met.cases[0])?, 1.0), at(*spots.get(&met.cases[1])?, 1.0)))
    });
    let description = format!(
        "{}, with {}",
        counted(ring.cases.len() as u64, "account"),
        counted(ring.links.len() as u64, "shared link")
    );
    card(
        "Accounts and what ties them",
        html! {
            div.plot { svg.graph viewBox="0 0 640 340" role="group" aria-label=(description) {
                @for (link, hub, ends) in &links { @for end in ends {
                    @let end = at(*end, 1.0);
                    line.device[link.kind == "device"] x1=(hub.0) y1=(hub.1) x2=(end.0) y2=(end.1) {}
                } }
                @for (met, from, to) in meetings {
                    @let left = usize::from(to < from);
                    line.met x1=(from.0) y1=(from.1) x2=(to.0) y2=(to.1) {}
                    text x=((from.0 + to.0) / 2.0) y=((from.1 + to.1) / 2.0 - 6.0) text-anchor="middle" { (met.wins[left]) "–" (met.wins[1 - left]) }
                }
                @for (link, hub, _) in &links {
                    rect.device[link.kind == "device"] x=(hub.0 - 5.0) y=(hub.1 - 5.0) width="10" height="10" rx="2" {}
                    @if link.kind != "device" { text x=(hub.0) y=(hub.1 - 9.0) text-anchor="middle" { (link.kind) } }
                }
                @for case in &cases {
                    @let (spot, name) = (spots[&case.id], case.player.as_ref().map_or("erased", |player| player.as_str()));
                    @let ((x, y), (label_x, label_y)) = (at(spot, 1.0), at(spot, 1.09));
                    a href=(visitor.case_link(case.id, &[])) {
                        circle.own[own == Some(case.id)] cx=(x) cy=(y) r="7" {}
                        text x=(label_x) y=(label_y + 4.0) text-anchor=(if spot.0 < 0.0 { "end" } else { "start" }) { (name.chars().take(NAME_LETTERS).collect::<String>()) }
                    }
                }
            } }
            p.legend {
                span.usual { "account" }
                @if !links.is_empty() { span.found { "shared device" } span.band { "other shared link" } }
                @if !ring.meetings.is_empty() { span.limit { "matches won and lost" } }
                @if ring.cases.len() > ACCOUNTS_DRAWN { "The first " (ACCOUNTS_DRAWN) " of " (ring.cases.len()) "." }
            }
        },
    )
}

/// The briefest stretch in which the first of them reported so many times.
fn moments(ring: &Ring, cases: &[&CaseSummary]) -> Markup {
    let times = |case: &CaseSummary| ring.times.get(&case.id).map_or(&[][..], Vec::as_slice);
    let first = cases.first().map_or(&[][..], |case| times(case));
    let briefest =
        first.windows(MOMENTS_DRAWN).min_by_key(|run| run[MOMENTS_DRAWN - 1].0 - run[0].0).unwrap_or(first);
    let drawn = extent(briefest.iter().map(|at| at.0 as f64), 10_000.0).and_then(|span| {
        let label = |row: &f64| {
            cases
                .get(*row as usize)
                .filter(|_| *row >= 0.0 && row.fract() == 0.0)
                .map(|case| format!("case {}", case.id))
        };
        svg(
            (span.clone(), &time_label(span.end - span.start)),
            (-0.6..cases.len() as f64 - 0.4, &|row| label(row).unwrap_or_default()),
            |chart| {
                let points = (0..)
                    .zip(cases)
                    .flat_map(|(row, case)| times(case).iter().map(move |at| (at.0 as f64, f64::from(row))));
                points.filter(|point| span.contains(&point.0)).try_for_each(|point| mark(chart, point, true))
            },
        )
    });
    let legend =
        html! { span.found { "a result. Players who only happen to be on together do not line up." } };
    figure(
        "When each account reported (UTC)",
        drawn,
        &format!("{} accounts' results, in rows", cases.len()),
        legend,
    )
}
