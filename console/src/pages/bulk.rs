//! One decision on many cases, after showing how many it would touch.

use maud::html;
use scoregate_engine::{Command, EngineError};
use scoregate_gateway::{Problem, Raw, Role, at_most, to_the_end};
use scoregate_model::{CaseId, CaseStatus, InvalidField, Ruling, counted, limits};
use serde::Deserialize;

use super::queue::Filters;
use super::{case, queue};
use crate::frame::{Page, Visitor, parts};

#[derive(Deserialize)]
struct Form {
    decision: Ruling,
    /// `selected`, `filtered`, or `confirmed` once the count has been shown.
    scope: String,
    /// Each is `ID:VERSION`, as the reviewer saw it.
    #[serde(default)]
    case: Vec<String>,
    note: Option<String>,
}

pub(super) async fn decide(visitor: Visitor, body: Raw) -> Page {
    let game = visitor.caller.game(Role::Review)?;
    let (form, filters): (Form, Filters) = (visitor.form(&body)?, visitor.form(&body)?);
    at_most("the selection", form.case.len(), limits::PAGE as usize)?;
    let chosen = form.case.iter().map(|case| {
        case.split_once(':').and_then(|(id, version)| Some((CaseId(id.parse().ok()?), version.parse().ok()?)))
    });
    let mut chosen: Vec<(CaseId, i64)> =
        chosen.collect::<Option<_>>().ok_or_else(|| InvalidField::new("case", "must be ID:VERSION"))?;
    let (queue, (value, verb, effect)) =
        (visitor.link("queue", &filters.kept()), case::wording(form.decision));

    if form.scope == "confirmed" {
        let (deciding, actor, total) = (game.clone(), visitor.caller.actor(form.note), chosen.len());
        let refusals = to_the_end(async move {
            let mut refusals = Vec::new();
            for (case, version) in chosen {
                let outcome = deciding
                    .writer
                    .decide(Command::Case { case, ruling: form.decision, version }, actor.clone())
                    .await;
                // As it is when the form is sent again.
                let is_so = |error: &EngineError| matches!(error, EngineError::CaseClosed { status, .. } if *status == form.decision.into());
                refusals.extend(
                    outcome
                        .err()
                        .filter(|error| !is_so(error))
                        .map(|error| (case, Problem::from(error).detail)),
                );
            }
            Ok(refusals)
        });
        let refusals = refusals.await?;
        let title = format!(
            "{} {}",
            counted((total - refusals.len()) as u64, "case"),
            CaseStatus::from(form.decision).name()
        );
        let content = html! {
            header.heading { div { h1 { (title) } p.muted { "Each can be undone from the audit trail." } } a.button.primary href=(queue) autofocus { "Back to the queue" } }
            @if !refusals.is_empty() { (parts::card("Left as they were", html! {
                @for (case, reason) in &refusals { p { a href=(visitor.case_link(*case, &[])) { "Case " (case) } ": " (reason) } }
            })) }
        };
        return visitor.page(&game, "queue", &title, content).await;
    }

    let cases = if form.scope == "filtered" {
        let cases = game.desk.queue(&filters.of(&visitor), 0, limits::PAGE as u32).await?;
        chosen = cases.iter().map(|case| (case.id, case.version)).collect();
        cases
    } else {
        game.desk.case_summaries(&chosen.iter().map(|case| case.0).collect::<Vec<_>>()).await?
    };
    let title = if cases.is_empty() {
        "No case is selected".into()
    } else {
        format!("{verb} {}?", counted(cases.len() as u64, "case"))
    };
    let content = html! {
        header.heading { div { h1 { (title) } p.muted { "They hold " (counted(cases.iter().map(|case| case.result_count).sum(), "result")) ". " (effect) }
            @if form.scope == "filtered" { p.muted { "The filter:" @for (name, value) in &filters.pairs()[1..] { " " span.tag { (name) " " @if value.is_empty() { "any" } @else { (value) } } } } }
        } }
        (visitor.post("bulk", &[("decision", value), ("scope", "confirmed"), ("rule", &filters.rule), ("board", &filters.board)], html! {
            @for (id, version) in &chosen { input type="hidden" name="case" value={ (id) ":" (version) }; }
            div.row.filters {
                @if !cases.is_empty() {
                    input.grow name="note" placeholder="Why? (kept in the audit trail)" aria-label="Note" autofocus;
                    button.primary { (title.trim_end_matches('?')) }
                }
                a.button href=(queue) { "Cancel" }
            }
        }))
        @if !cases.is_empty() { section.card.flush { (queue::rows(&visitor, &cases, &[], false)) } }
    };
    visitor.page(&game, "queue", &title, content).await
}
