//! Reports as one page that loads nothing from elsewhere.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use scoregate_model::{Player, grouped};

use super::{NOTHING, movement, plot, table_name};
use crate::{DiffVerdict, Placement, PrizeRank, Report, TableReport};

const TABLES_SHOWN: usize = 10;

/// Where a page that the console serves leads.
pub struct Links<'a> {
    pub back: &'a str,
    pub player: &'a dyn Fn(&Player) -> String,
}

/// A report on its page.
pub(super) struct Page<'a> {
    report: &'a Report,
    pub(super) is_served: bool,
    links: Option<&'a Links<'a>>,
}

impl std::ops::Deref for Page<'_> {
    type Target = Report;

    fn deref(&self) -> &Report {
        self.report
    }
}

impl Page<'_> {
    pub(super) fn named(&self, player: &Player) -> Markup {
        html! { @match self.links.filter(|_| !self.of_groups) {
            Some(links) => a href=((links.player)(player)) { bdi { (player) } },
            None => bdi { (player) },
        } }
    }
}

impl Report {
    /// For a file.
    pub fn html_page<'a>(reports: impl IntoIterator<Item = &'a Self>) -> String {
        Self::page(reports.into_iter().collect(), false, None)
    }

    /// For a route that also takes `format` and `player`.
    pub fn served_page(&self, links: Option<&Links<'_>>) -> String {
        Self::page(vec![self], true, links)
    }

    fn page(reports: Vec<&Self>, is_served: bool, links: Option<&Links<'_>>) -> String {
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
                        @if let Some(links) = links { p { a href=(links.back) { "← Shadows" } } }
                        @if reports.is_empty() { p { "No board has a shadow, so there is nothing to compare." } }
                        @if reports.len() > 1 {
                            nav aria-label="Reports" {
                                @for (index, report) in reports.iter().enumerate() {
                                    a href={ "#report-" (index) } { (report.board) ": " (report.layout) " " (badge(report)) }
                                }
                            }
                        }
                        @for (index, report) in reports.iter().enumerate() {
                            article id={ "report-" (index) } { (article(&Page { report, is_served, links })) }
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

fn article(report: &Page<'_>) -> Markup {
    let detailed = || report.tables.iter().filter(|table| !table.prize_ranks.is_empty());
    let (shown, tables) = (|| detailed().take(TABLES_SHOWN), report.table_verdicts.values().sum::<u64>());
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
            @if (1..tables).contains(&(shown().count() as u64)) {
                p.muted { "Only " (shown().count()) " of the " (grouped(tables)) " tables are drawn, those that differ first. The figures cover all." }
            }
            @if diverged {
                dl.figures { @for (what, value) in report.figures() { div { dt { (what) } dd { (value) } } } }
                @for table in shown() { (shifts(report, table)) }
            }
            @if let Some(found) = &report.movement { (movement::explanations(report, found)) } @else {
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

fn prize_ranks(report: &Page<'_>, table: &TableReport) -> Markup {
    let changes = |row: &PrizeRank| row.players.live != row.players.candidate;
    html! {
        section {
            h2 { "Prize ranks " bdi { (table_name(&table.table)) } }
            div.scroll { table {
                thead { tr { th.number { "Rank" } th { "In " (report.against) } th { "In " (report.layout) } th { "Outcome" } } }
                tbody {
                    @for row in &table.prize_ranks {
                        tr.changed[changes(row)] {
                            td.number { (row.rank) }
                            @for player in row.players.each() { td { @if let Some(player) = player { (report.named(player)) } @else { (NOTHING) } } }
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
                    h2 { "Rank against rank " bdi { (table_name(&table.table)) } }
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

fn examples(report: &Page<'_>) -> Markup {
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
                            th scope="row" { (report.named(&example.player)) p.muted { bdi { (table_name(&example.table)) } } }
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
