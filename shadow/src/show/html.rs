//! Reports as one page that loads nothing from elsewhere.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use scoregate_model::grouped;

use super::{NOTHING, movement, plot};
use crate::{DiffVerdict, Placement, PrizeRank, Report, TableReport};

const TABLES_SHOWN: usize = 10;

impl Report {
    /// For a file.
    pub fn html_page<'a>(reports: impl IntoIterator<Item = &'a Self>) -> String {
        Self::page(reports.into_iter().collect(), false)
    }

    /// For a route that also takes `format` and `player`.
    pub fn served_page(&self) -> String {
        Self::page(vec![self], true)
    }

    fn page(reports: Vec<&Self>, is_served: bool) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title {
                        @if let [only] = reports[..] { (only.title()) " · " }
                        "Scoregate diff"
                    }
                    style { (PreEscaped(include_str!("report.css"))) }
                }
                body {
                    main {
                        @if reports.is_empty() { p { "No board has a shadow, so there is nothing to compare." } }
                        @if reports.len() > 1 {
                            nav aria-label="Reports" {
                                @for (index, report) in reports.iter().enumerate() {
                                    a href={ "#report-" (index) } { (report.board) ": " (report.layout) " " (badge(report)) }
                                }
                            }
                        }
                        @for (index, report) in reports.iter().enumerate() {
                            article id={ "report-" (index) } { (article(report, is_served)) }
                        }
                    }
                }
            }
        };
        page.into_string()
    }
}

fn badge(report: &Report) -> Markup {
    html! { span.badge.(report.outcome()) { (report.outcome()) } }
}

fn article(report: &Report, is_served: bool) -> Markup {
    let shown = || report.tables.iter().filter(|table| !table.prize_ranks.is_empty()).take(TABLES_SHOWN);
    let diverged = report.measures.verdict == DiffVerdict::Diverged;
    html! {
        header {
            h1 { (report.title()) " " (badge(report)) }
            p.sentence { (report.sentence()) }
            @for remark in report.remarks() { p { (remark) } }
            p.muted {
                @if let Some(id) = report.id { "Report " (id) " · " }
                @if report.as_of_seq.0 > 0 { "as of entry " (grouped(report.as_of_seq.0)) " of the log · " }
                (report.created_at)
            }
        }
        @if report.measures.verdict != DiffVerdict::Inconclusive {
            @if let Some(found) = &report.movement {
                (side_by_side(report))
                @if diverged { (movement::moves(report, found)) }
                } @else {
                @for table in shown() { (prize_ranks(report, table)) }
            }
            @if diverged {
                dl.figures { @for (what, value) in report.figures() { div { dt { (what) } dd { (value) } } } }
                @for table in shown() { (shifts(report, table)) }
            }
            @if let Some(found) = &report.movement { (movement::explanations(report, found, is_served)) } @else {
                (side_by_side(report))
                @if !report.examples.is_empty() { (examples(report)) }
            }
        }
    }
}

fn side_by_side(report: &Report) -> Markup {
    html! {
        section {
            h2 { "Side by side" }
            div.scroll { table {
                thead { tr { td {} th { (report.against) } th { (report.layout) } } }
                tbody { @for [what, live, candidate] in report.side_by_side() { tr { th scope="row" { (what) } td { (live) } td { (candidate) } } } }
            } }
        }
    }
}

fn prize_ranks(report: &Report, table: &TableReport) -> Markup {
    let changes = |row: &PrizeRank| row.players.live != row.players.candidate;
    html! {
        section {
            h2 { "Prize ranks " (table.table) }
            div.scroll { table {
                thead { tr { th.number { "Rank" } th { "In " (report.against) } th { "In " (report.layout) } th { "Outcome" } } }
                tbody {
                    @for row in &table.prize_ranks {
                        tr.changed[changes(row)] {
                            td.number { (row.rank) }
                            @for player in row.players.each() { td { bdi { (player.as_ref().map_or(NOTHING, |player| player.as_str())) } } }
                            td { @if changes(row) { "changes hands" } @else { span.muted { "the same" } } }
                        }
                    }
                }
            } }
        }
    }
}

fn shifts(report: &Report, table: &TableReport) -> Markup {
    html! {
        section.pair {
            @if let Some(svg) = plot::ranks(report, table) {
                figure {
                    h2 { "Rank against rank " (table.table) }
                    div role="img" aria-label="Each player's rank on one side against their rank on the other" { (PreEscaped(svg)) }
                    figcaption.muted { "Orange marks a changed rank. Each dot is the largest shift in its stretch of the table." }
                }
            }
            div {
                h2 { "Shifts by rank band" }
                div.scroll { table {
                    thead { tr { th { "Ranks" } th.number { "Players" } th.number { "Changed" } th.number { "Largest shift" } } }
                    tbody {
                        @for band in &table.bands {
                            tr {
                                th scope="row" { (grouped(band.first_rank)) "–" (grouped(band.last_rank)) }
                                @for count in [band.players, band.rank_changed, band.max_shift] { td.number { (grouped(count)) } }
                            }
                        }
                    }
                } }
            }
        }
    }
}

fn examples(report: &Report) -> Markup {
    let judged = report.is_judged();
    html! {
        section {
            h2 { @if judged { "Who is out of place, and why" } @else { "Who would move" } }
            p.muted { "Up to " (crate::compare::EXAMPLES) " players, the highest ranked first" @if judged { ", after any whose key is damaged" } "." }
            div.scroll { table {
                thead { tr {
                    th { "Player" }
                    @if judged { th { "True standing" } }
                    th { "In " (report.against) } th { "In " (report.layout) }
                    @if judged { th { "Why" } }
                } }
                tbody {
                    @for example in &report.examples {
                        tr {
                            th scope="row" { bdi { (example.player) } p.muted { (example.table) } }
                            @if judged { (placement(&example.reference)) }
                            @for side in example.sides.each() { (placement(side)) }
                            @if judged { td {
                                @for (name, cause) in example.faults(report) {
                                    p { strong { (name) ", " (cause) ": " } (cause.explanation()) "." }
                                }
                            } }
                        }
                    }
                }
            } }
        }
    }
}

fn placement(placement: &Placement) -> Markup {
    html! {
        td.placement.changed[placement.cause.is_some()] {
            @if placement.rank.is_none() { "not listed" } @else {
                p { strong { "#" (placement.shown_rank()) } " · score " (placement.shown_score()) }
                @if let Some(at) = placement.achieved_at { p.muted { (at) } }
                @if let Some(stored) = &placement.stored { p { code { (stored) } } }
            }
        }
    }
}
