//! The list of cases, and going from one to the next.

use std::collections::BTreeSet;

use maud::{Markup, html};
use scoregate_engine::{CaseSummary, Claims, Game, QueueFilter};
use scoregate_gateway::Role;
use scoregate_model::{CaseId, CaseStatus, Finding, Ruling, grouped, limits};
use serde::Deserialize;

use super::act;
use crate::frame::parts::key;
use crate::frame::{Failure, Page, Visitor, parts};

const CASES_A_PAGE: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    status: Option<CaseStatus>,
    pub(super) rule: String,
    pub(super) board: String,
    /// `mine`, `free` or empty.
    claims: String,
    offset: u32,
}

impl Filters {
    pub(super) fn of(&self, visitor: &Visitor) -> QueueFilter {
        let claims = match self.claims.as_str() {
            "mine" => Claims::HeldBy(visitor.name()),
            "free" => Claims::FreeFor(visitor.name()),
            _ => Claims::Any,
        };
        QueueFilter {
            status: self.status.unwrap_or(CaseStatus::Open),
            rule: Some(self.rule.clone()).filter(|rule| !rule.is_empty()),
            board: Some(self.board.clone()).filter(|board| !board.is_empty()),
            claims,
            before: None,
        }
    }

    /// Those that go along from one case to the next.
    pub(super) fn kept(&self) -> [(&str, &str); 2] {
        [("rule", &self.rule), ("board", &self.board)]
    }

    pub(super) fn case_or_queue(&self, visitor: &Visitor, case: Option<CaseId>) -> String {
        case.map_or_else(|| visitor.link("queue", &self.kept()), |case| visitor.case_link(case, &self.kept()))
    }

    pub(super) fn words(&self) -> String {
        let given: Vec<_> = self.pairs()[1..]
            .iter()
            .filter(|pair| !pair.1.is_empty())
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        if given.is_empty() { "every open case".into() } else { given.join(", ") }
    }

    pub(super) fn pairs(&self) -> [(&str, &str); 4] {
        [
            ("status", self.status.map_or("", CaseStatus::name)),
            ("rule", &self.rule),
            ("board", &self.board),
            ("claims", &self.claims),
        ]
    }
}

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, filters) = (visitor.caller.game(Role::Review)?, visitor.query::<Filters>()?);
    let filter = filters.of(&visitor);
    let mut cases = game.desk.queue(&filter, filters.offset, CASES_A_PAGE + 1).await?;
    let has_more = cases.len() as u32 > CASES_A_PAGE;
    cases.truncate(CASES_A_PAGE as usize);
    let is_open = filter.status == CaseStatus::Open;
    let at = |offset: u32| {
        parts::with_query(&visitor.link("queue", &filters.pairs()), &[("offset", &offset.to_string())])
    };

    let catalog = game.catalog();
    let rules = catalog.rules.iter().map(|rule| rule.name.as_str()).chain([Finding::BY_HAND, &filters.rule]);
    let rules: BTreeSet<_> = rules.filter(|rule| !rule.is_empty()).collect();

    let content = html! {
        header.heading {
            div { h1 { "Queue" } p.muted { @if is_open { "Cases that hold up a settlement come first, then a high risk and a good rank, then the oldest." } @else { "Newest first." } } }
            div.row {
                a.button href=(visitor.link("queue.xlsx", &filters.pairs())) { "Export" }
                a.button.primary href=(visitor.link("next", &filters.kept())) data-key="n" { "Review next " (key("n")) }
            }
        }
        form.row.filters data-applies-at-once action=(visitor.link("queue", &[])) {
            label.inline { "Status" select name="status" {
                @for status in [CaseStatus::Open, CaseStatus::Approved, CaseStatus::Voided, CaseStatus::Banned] {
                    option selected[status == filter.status] { (status.name()) }
                }
            } }
            label.inline { "Rule" select name="rule" {
                option value="" { "any" }
                @for rule in rules { option selected[rule == filters.rule] { (rule) } }
            } }
            label.inline { "Board" select name="board" {
                option value="" { "any" }
                @for board in catalog.boards.keys() { option selected[*board == filters.board] { (board) } }
            } }
            label.inline { "Claim" select name="claims" {
                @for (value, label) in [("", "any"), ("free", "not somebody else's"), ("mine", "mine")] {
                    option value=(value) selected[value == filters.claims] { (label) }
                }
            } }
            noscript { button { "Filter" } }
        }
        section.card.flush {
            @if cases.is_empty() { p.empty { @if is_open && filters.offset == 0 && filters.pairs()[1..].iter().all(|pair| pair.1.is_empty()) { "Nothing is waiting for review." } @else { "No case fits." } } }
            @else if is_open {
                (visitor.post("bulk", &filters.pairs(), html! {
                    (rows(&visitor, &cases, &filters.kept(), true))
                    div.row.bulk {
                        label.inline { input #select-all type="checkbox"; "All on this page" }
                        label.inline { "Decide" select name="scope" {
                            option value="selected" { "the selected cases" }
                            option value="filtered" { "all that fit the filters, up to " (grouped(limits::PAGE)) }
                        } }
                        @for (decision, label, _) in [Ruling::Approve, Ruling::Void, Ruling::Ban].map(super::case::wording) {
                            button name="decision" value=(decision) data-key=(decision[..1]) { (label) "…" }
                        }
                    }
                }))
            } @else { (rows(&visitor, &cases, &filters.kept(), false)) }
        }
        nav.row aria-label="Pages of the queue" {
            @if filters.offset > 0 { a.button href=(at(filters.offset.saturating_sub(CASES_A_PAGE))) { "Previous" } }
            @if has_more { a.button href=(at(filters.offset.saturating_add(CASES_A_PAGE))) { "Next" } }
        }
    };
    visitor.page(&game, "queue", "Queue", content).await
}

pub(super) fn rows(
    visitor: &Visitor,
    cases: &[CaseSummary],
    kept: &[(&str, &str)],
    selectable: bool,
) -> Markup {
    let headings = ["", "Player", ">Risk", "At stake", "Rules", ">Results", "Opened", "Status"];
    parts::table(
        &headings[usize::from(!selectable)..],
        html! {
            @for case in cases { tr {
                @if selectable { td.pick { input type="checkbox" name="case" value={ (case.id) ":" (case.version) } aria-label={ "Select case " (case.id) }; } }
                td { (visitor.case_name(case, kept)) }
                td.number { (parts::risk(case.risk)) }
                td.wrap { (parts::stake(case.stake.as_ref())) }
                td.wrap {
                    @for rule in &case.rules { span.tag { (rule) } " " }
                    @if let Some(ring) = case.ring { a.pair href=(visitor.ring_link(ring)) { "ring " (ring) } }
                }
                td.number { (grouped(case.result_count)) }
                td { (parts::age(case.opened_at)) }
                td { (visitor.case_status(case)) }
            } }
        },
    )
}

/// The case that follows `after`, or the first, passing over those that others have claimed.
pub(super) async fn following(
    visitor: &Visitor,
    game: &Game,
    filters: &Filters,
    after: Option<CaseId>,
) -> Result<Option<CaseId>, Failure> {
    let filter = QueueFilter { claims: Claims::FreeFor(visitor.name()), ..filters.of(visitor) };
    let cases = game.desk.queue(&filter, 0, if after.is_some() { limits::PAGE as u32 } else { 1 }).await?;
    Ok(cases.iter().skip_while(|case| Some(case.id) != after).nth(1).or(cases.first()).map(|case| case.id))
}

pub(super) async fn next(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        after: Option<CaseId>,
    }
    let (game, Params { after }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let filters = visitor.query::<Filters>()?;
    let following = following(&visitor, &game, &filters, after).await?;
    Ok(act::onwards(&filters.case_or_queue(&visitor, following), None))
}
