//! A change of ranking in words, and as parts of a page.

use maud::{Markup, html};
use scoregate_model::{counted, grouped};

use super::html::Page;
use super::{NOTHING, listed};
use crate::{DiffVerdict, Explanation, Movement, Mover, Report, Share, Spot, Zone, ZoneKind};

const MOVERS_UNFOLDED: usize = 10;

impl Report {
    pub(super) fn sentence_on(&self, movement: &Movement) -> String {
        let (found, layout, against) = (&self.measures, &self.layout, &self.against);
        let all = counted(found.players, self.unit());
        let zones = movement.zones.iter().filter(|zone| zone.entering + zone.leaving > 0);
        let crossings: String = zones
            .filter(|zone| zone.kind != ZoneKind::Tier)
            .map(|zone| format!(" {}", zone.sentence()))
            .collect();
        match self.table_verdicts.contains_key(&DiffVerdict::Diverged) {
            false if movement.unplaced > 0 => format!(
                "Going from {against} to {layout} would give {} a bucket.",
                counted(movement.unplaced, "more player")
            ),
            _ if found.players == 0 => {
                format!("Nobody is listed under {against} or {layout}, so nobody would move.")
            }
            false => format!("{layout} and {against} rank all {all} alike."),
            true if found.rank_changed == 0 && crossings.is_empty() => {
                format!("Going from {against} to {layout} would change tiers, and no rank.")
            }
            true => format!(
                "Going from {against} to {layout} would change the rank of {} of {all}.{crossings}",
                grouped(found.rank_changed)
            ),
        }
    }

    pub(super) fn remarks_on(&self, movement: &Movement) -> Vec<String> {
        let period = movement.period.as_ref().map(|period| match period.end <= self.created_at {
            true => format!("The period compared is {}, the last that was played in. It has ended, so a promotion would not change it.", period.name),
            false => format!("The period compared is {}. Those that have ended keep their ranking.", period.name),
        });
        let check = match &self.measures.causes.candidate {
            causes if causes.is_empty() => {
                format!("The sorted sets of {} agree with the ledger.", self.layout)
            }
            causes => format!(
                "The sorted sets of {} differ from the ledger ({}), and must be rebuilt.",
                self.layout,
                listed(causes)
            ),
        };
        let unplaced = (movement.unplaced > 0).then(|| {
            format!(
                "Not in the buckets compared: {}, whom only {} counts.",
                counted(movement.unplaced, "player"),
                self.layout
            )
        });
        period.into_iter().chain(unplaced).chain([check]).collect()
    }
}

impl Zone {
    pub(super) fn title(&self) -> String {
        match self.kind {
            ZoneKind::Paid => format!("the paid places ({})", self.name),
            ZoneKind::Tier => format!("the tier {}", self.name),
            ZoneKind::Board => "the board".into(),
        }
    }

    pub(super) fn sentence(&self) -> String {
        format!(
            "{} would enter {}, and {} would leave.",
            grouped(self.entering),
            self.title(),
            grouped(self.leaving)
        )
    }
}

pub(super) fn spot(spot: &Option<Spot>) -> String {
    spot.as_ref().map_or("not listed".into(), |Spot { rank, score, tier }| {
        format!(
            "#{} with {}{}",
            grouped(*rank),
            grouped(*score),
            tier.as_ref().map(|tier| format!(", {tier}")).unwrap_or_default()
        )
    })
}

pub(super) fn amount(amount: &Option<i64>) -> String {
    amount.map_or(NOTHING.into(), grouped)
}

impl Share {
    /// Its name, when it was played, and its stats.
    pub(super) fn cells(&self) -> [String; 3] {
        let name =
            self.id.as_ref().map(|id| id.as_str()).or(self.member.as_ref().map(|member| member.as_str()));
        let stats: Vec<_> =
            self.stats.iter().map(|(stat, value)| format!("{stat} {}", grouped(*value))).collect();
        [
            name.unwrap_or_default().into(),
            self.at.map(|at| at.to_string()).unwrap_or_default(),
            stats.join(", "),
        ]
    }
}

impl Explanation {
    pub(super) fn sentence(&self, report: &Report) -> String {
        let [old, new] = self.score.each().map(|score| score.map_or("no score".into(), grouped));
        let noun = if self.results.iter().any(|share| share.member.is_some()) { "member" } else { "result" };
        let cause = match self.differing {
            0 => "No result counts differently, so any move comes from the order or from others' scores."
                .into(),
            all if all == self.results.len() as u64 => {
                format!("The difference comes from {}.", counted(all, noun))
            }
            all => format!("The difference comes from {}, of which these matter most.", counted(all, noun)),
        };
        format!("{old} under {}, and {new} under {}. {cause}", report.against, report.layout)
    }
}

fn movers(report: &Page<'_>, title: &str, movers: &[Mover], all: u64) -> Markup {
    let table = |movers: &[Mover]| {
        html! { div.scroll { table {
            thead { tr { th { @if report.of_groups { "Group" } @else { "Player" } } th { "In " (report.against) } th { "In " (report.layout) } } }
            tbody { @for mover in movers { tr {
                th scope="row" { (report.named(&mover.player)) @for value in mover.table.segment_values() { " " span.muted { bdi { (value) } } } }
                @for side in mover.sides.each() { td.placement { (spot(side)) } }
            } } }
        } } }
    };
    let (first, rest) = movers.split_at(movers.len().min(MOVERS_UNFOLDED));
    html! { div {
        h2 { (title) }
        @if movers.is_empty() { p.muted { "Nobody." } } @else { (table(first)) }
        @if !rest.is_empty() { details { summary.muted { (grouped(rest.len() as u64)) " more" } (table(rest)) } }
        @if all > movers.len() as u64 { p.muted { "These are the best ranked of " (grouped(all)) "." } }
    } }
}

pub(super) fn moves(report: &Page<'_>, movement: &Movement) -> Markup {
    let is_shown = |zone: &&Zone| zone.kind != ZoneKind::Board || zone.entering + zone.leaving > 0;
    html! {
        @for zone in movement.zones.iter().filter(is_shown) { section.pair {
            (movers(report, &format!("Enter {}: {}", zone.title(), grouped(zone.entering)), &zone.enter, zone.entering))
            (movers(report, &format!("Leave {}: {}", zone.title(), grouped(zone.leaving)), &zone.leave, zone.leaving))
        } }
        section.pair { (movers(report, "Largest rises", &movement.rises, 0)) (movers(report, "Largest falls", &movement.falls, 0)) }
    }
}

/// A page that a gateway serves can ask it about anybody.
pub(super) fn explanations(report: &Page<'_>, movement: &Movement) -> Markup {
    let is_served = report.is_served;
    html! { @if is_served || !movement.explanations.is_empty() { section #why {
        h2 { "What makes the difference" }
        @if is_served { form action="#why" {
            input type="hidden" name="format" value="html";
            input name="player" required aria-label="Whose results to show" placeholder={ "Any " (report.entrant()) };
            " " button { "Show" }
        } }
        @for (place, explanation) in movement.explanations.iter().enumerate() { details open[place == 0] {
            summary {
                strong { bdi { (explanation.player) } } " "
                @for value in explanation.table.segment_values() { span.muted { bdi { (value) } } " " }
                (explanation.sentence(report))
            }
            @if !explanation.results.is_empty() { div.scroll { table {
                thead { tr {
                    @if explanation.results[0].member.is_some() { th { "Member" } th { "Achieved" } td {} } @else { th { "Result" } th { "Played" } th { "Stats" } }
                    th.number { "In " (report.against) } th.number { "In " (report.layout) }
                } }
                tbody { @for share in &explanation.results { tr {
                    @for cell in share.cells() { td { bdi { (cell) } } }
                    @for side in share.gives.each() { td.number { (amount(side)) } }
                } } }
            } } }
        } }
    } } }
}
