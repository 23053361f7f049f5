//! One decision on many cases, after showing how many it would touch.

use maud::html;
use scoregate_engine::Game;
use scoregate_gateway::{Raw, Role, at_most, to_the_end};
use scoregate_model::{CaseId, CaseStatus, InvalidField, Ruling, counted, limits};
use serde::Deserialize;

use super::queue::Filters;
use super::{case, queue};
use crate::frame::{Failure, Page, Visitor, parts};

#[derive(Deserialize)]
struct Form {
    decision: Ruling,
    /// `selected`, `filtered`, or `confirmed` once the count has been shown.
    scope: String,
    /// Each is `ID:VERSION`, as the reviewer saw it.
    #[serde(default)]
    case: Vec<String>,
    note: Option<String>,
    /// In words, if the cases were all that fit one.
    filter: Option<String>,
}

/// It goes by what the cases now are, so it is as true when the form is sent again.
async fn outcome(
    visitor: &Visitor,
    game: &Game,
    (seen, ruling): (&[(CaseId, i64)], Ruling),
    queue: &str,
) -> Page {
    let cases = game.desk.case_summaries(&seen.iter().map(|case| case.0).collect::<Vec<_>>()).await?;
    let (decided, left): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.status == ruling.into());
    let action = match decided.iter().filter_map(|case| case.decision).max() {
        Some(seq) => Some(game.desk.action(seq).await?)
            .filter(|action| action.can_be_undone && action.by == visitor.caller.actor(None).by),
        None => None,
    };
    let title = format!("{} {}", counted(decided.len() as u64, "case"), CaseStatus::from(ruling).name());
    let content = html! {
        header.heading {
            h1 { (title) }
            div.row { @if let Some(action) = &action { (visitor.undo_and_go_to(action, true, queue)) } a.button.primary href=(queue) autofocus { "Back to the queue" } }
        }
        @if !left.is_empty() { (parts::card("Left as they were", html! { @for case in left { p {
            a href=(visitor.case_link(case.id, &[])) { "Case " (case.id) }
            @match visitor.claimant(case) {
                _ if case.status != CaseStatus::Open => { " was already " (case.status.name()) "." },
                Some(claimant) if seen.contains(&(case.id, case.version)) => { " is claimed by " (claimant) "." },
                _ => { " has changed since you looked, and now has " (counted(case.result_count, "result")) "." },
            }
        } } })) }
    };
    visitor.page(game, "queue", &title, content).await
}

pub(super) async fn decide(visitor: Visitor, body: Raw) -> Page {
    let game = visitor.caller.game(Role::Review)?;
    let (form, filters): (Form, Filters) = (visitor.form(&body)?, visitor.form(&body)?);
    at_most("the selection", form.case.len(), limits::PAGE as usize)?;
    at_most("the filter", form.filter.as_ref().map_or(0, String::len), limits::NOTE_BYTES)?;
    let chosen = form.case.iter().map(|case| {
        case.split_once(':').and_then(|(id, version)| Some((CaseId(id.parse().ok()?), version.parse().ok()?)))
    });
    let mut chosen: Vec<(CaseId, i64)> =
        chosen.collect::<Option<_>>().ok_or_else(|| InvalidField::new("case", "must be ID:VERSION"))?;
    let (queue, (value, verb, effect)) =
        (visitor.link("queue", &filters.kept()), case::wording(form.decision));

    if form.scope == "confirmed" {
        let (deciding, actor, seen) = (game.clone(), visitor.caller.actor(form.note), chosen.clone());
        let done =
            to_the_end(
                async move { deciding.desk.decide_cases(&seen, form.decision, form.filter, actor).await },
            );
        done.await.map_err(|problem| Failure::from(problem).back_to(&queue))?;
        return outcome(&visitor, &game, (&chosen, form.decision), &queue).await;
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
    let filter = if form.scope == "filtered" { filters.words() } else { String::new() };
    let content = html! {
        header.heading { div { h1 { (title) } p.muted { "They hold " (counted(cases.iter().map(|case| case.result_count).sum(), "result")) ". " (effect) }
            @if !filter.is_empty() { p.muted { "The filter: " strong { (filter) } "." @if cases.len() as u64 == limits::PAGE { " More may fit: these are the first in the queue." } } }
        } }
        (visitor.post("bulk", &[("decision", value), ("scope", "confirmed"), ("filter", &filter), ("rule", &filters.rule), ("board", &filters.board)], html! {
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
