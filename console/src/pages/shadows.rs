//! Layouts, their reports, and cutting over.

use axum::http::header;
use axum::response::{Html, IntoResponse, Redirect};
use maud::html;
use scoregate_engine::Kind;
use scoregate_engine::shadow::{DiffVerdict, Report};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{ReportId, grouped};
use serde::Deserialize;

use super::act;
use crate::frame::parts::{badge, card};
use crate::frame::{Failure, Page, Visitor, parts};

const REPORTS_SHOWN: u64 = 3;

pub(super) async fn page(visitor: Visitor) -> Page {
    let game = visitor.caller.game(Role::Admin)?;
    let mut boards = Vec::new();
    for board in game.catalog().boards.keys() {
        let (all, mut reports) = (game.projections.layouts(board)?, Vec::new());
        for layout in &all.layouts {
            reports.push(game.verifier.reports(board, &layout.name, None, REPORTS_SHOWN).await?);
        }
        boards.push((board.clone(), all, reports));
    }
    let content = html! {
        header.heading { div { h1 { "Shadows" } p.muted { "Promoting runs a fresh diff first. To roll back, promote the old layout." } } }
        @for (board, all, reports) in &boards { (card(board, parts::table(&["Layout", "State", ">Lag", "Last reports", ""], html! {
            @for (layout, reports) in all.layouts.iter().zip(reports) { tr {
                td { strong { (layout.name) } " " (badge(if layout.name == all.live { "live" } else { "shadow" })) p.muted { (layout.settings) } }
                td.wrap {
                    (badge(layout.state))
                    @if let Some(share) = layout.progress { " " progress value=(share) aria-label="Share built" {} }
                    @if let Some(error) = &layout.error { p.muted { (error) } }
                }
                td.number { (grouped(layout.lag)) }
                td.wrap {
                    @if reports.is_empty() { span.muted { "None yet" } }
                    @for report in reports { @let id = report.id.unwrap_or_default(); p {
                        a href=(visitor.link(&format!("reports/{board}/{id}"), &[])) { "Report " (id) } " " (badge(report.measures.verdict))
                        " " span.muted { (parts::age(report.created_at)) }
                    } }
                    @if let Some(last) = reports.first() { p.muted { (last.sentence()) } }
                }
                td.end { (visitor.post("shadows", &[("board", board), ("layout", &layout.name)], html! { div.row {
                    button.small name="promote" value="false" { @if layout.name == all.live { "Check" } @else { "Diff" } }
                    @if layout.name != all.live {
                        @if let Some(id) = reports.first().filter(|last| last.measures.verdict == DiffVerdict::Diverged).and_then(|last| last.id) {
                            label.inline { input type="checkbox" name="accept" value=(id); "Accept " (id) }
                        }
                        button.small name="promote" value="true" { "Promote" }
                    }
                } })) }
            } }
        }))) }
    };
    visitor.page(&game, "shadows", "Shadows", content).await
}

pub(super) async fn run(visitor: Visitor, body: Raw) -> Page {
    #[derive(Deserialize)]
    struct Form {
        board: String,
        layout: String,
        promote: bool,
        accept: Option<ReportId>,
    }
    let (game, back) = (visitor.caller.game(Role::Admin)?, visitor.link("shadows", &[]));
    let Form { board, layout, promote, accept } = visitor.form(&body)?;
    if promote {
        let promoted = game.verifier.promote(&board, &layout, accept, visitor.caller.actor(None)).await;
        return Ok(act::onwards(
            &back,
            Some(promoted.map_err(|error| Failure::from(error).back_to(&back))?.seq),
        ));
    }
    let report = to_the_end(async move { game.verifier.diff(&board, &layout).await }).await?;
    Ok(Redirect::to(
        &visitor.link(&format!("reports/{}/{}", report.board, report.id.unwrap_or_default()), &[]),
    )
    .into_response())
}

/// The same self-contained page that `--html` writes, whose style is inline.
pub(super) async fn report(visitor: Visitor) -> Page {
    let (game, id) = (visitor.caller.game(Role::Admin)?, ReportId(visitor.caller.id(Kind::Report)?));
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let report = game.verifier.report(visitor.caller.path("board"), id).await?;
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(Report::html_page([&report]))).into_response())
}
