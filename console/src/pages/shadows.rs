//! Rankings and layouts, their reports, and cutting over.

use axum::http::header;
use axum::response::{Html, IntoResponse, Redirect};
use maud::{Markup, html};
use scoregate_engine::shadow::{DiffVerdict, Links, Report};
use scoregate_engine::{Candidate, EngineError, Game, Kind, LayoutStatus};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{Player, ReportId, grouped};
use serde::Deserialize;

use super::act;
use crate::frame::parts::{badge, card};
use crate::frame::{Failure, Page, Visitor, parts};

const REPORTS_SHOWN: u64 = 3;

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, mut cards) = (visitor.caller.game(Role::Admin)?, Vec::new());
    for board in game.catalog().boards.keys() {
        let (rankings, layouts) = (game.projections.rankings(board)?, game.projections.layouts(board)?);
        if rankings.rankings.len() > 1 {
            let rows = rows(&visitor, &game, board, (&rankings.live, &rankings.rankings), Candidate::Ranking)
                .await?;
            cards.push(card(
                &format!("{board}: what it means"),
                parts::table(&["Ranking", "State", ">Lag", "Last reports", ""], rows),
            ));
        }
        let rows = rows(&visitor, &game, board, (&layouts.live, &layouts.layouts), Candidate::Layout).await?;
        let title =
            if rankings.rankings.len() > 1 { format!("{board}: how it is stored") } else { board.clone() };
        cards.push(card(&title, parts::table(&["Layout", "State", ">Lag", "Last reports", ""], rows)));
    }
    let content = html! {
        header.heading { div { h1 { "Shadows" } p.muted { "Promoting runs a fresh diff first. To roll back, promote the old ranking or layout." } } }
        @for card in cards { (card) }
    };
    visitor.page(&game, "shadows", "Shadows", content).await
}

async fn rows(
    visitor: &Visitor,
    game: &Game,
    board: &str,
    (live, all): (&str, &[LayoutStatus]),
    named: fn(String) -> Candidate,
) -> Result<Markup, Failure> {
    let (mut rows, live_layout) = (Vec::new(), game.catalog().boards.get(board).map(|board| board.live().id));
    for own in all {
        let candidate = named(own.name.clone());
        let reports = game.verifier.reports(board, &candidate, None, REPORTS_SHOWN).await?;
        let field = if let Candidate::Ranking(_) = candidate { "ranking" } else { "layout" };
        // A verdict says nothing of a cutover from anything but what it was made against.
        let is_current = |report: &Report| match (report.layout_ids.live, &candidate) {
            (None, _) => true,
            (Some(_), Candidate::Ranking(_)) => report.against == live,
            (against, _) => against == live_layout,
        };
        let last = reports.first().filter(|last| is_current(last));
        rows.push(html! { tr {
            td.wrap { strong { (own.name) } " " (badge(if own.name == live { "live" } else { "shadow" })) p.muted { (own.settings) } }
            td.wrap {
                (badge(own.state))
                @if let Some(share) = own.progress { " " progress value=(share) aria-label="Share built" {} }
                @if let Some(error) = &own.error { p.muted { (error) } }
            }
            td.number { (grouped(own.lag)) }
            td.wrap.why {
                @if reports.is_empty() { span.muted { "None yet" } }
                @for report in &reports { @let id = report.id.unwrap_or_default(); p {
                    a href=(visitor.link(&format!("reports/{board}/{id}"), &[])) { "Report " (id) } " "
                    @if is_current(report) { (badge(report.outcome())) } @else { span.muted { "against " (report.against) ", which is not live," } }
                    " " span.muted { (parts::age(report.created_at)) }
                } }
                @if let Some(last) = last { p.muted { (last.sentence()) } }
            }
            td.end { (visitor.post("shadows", &[("board", board), (field, &own.name)], html! { div.row {
                button.small name="promote" value="false" { @if own.name == live { "Check" } @else { "Diff" } }
                @if own.name != live {
                    @if let Some(id) = last.filter(|last| last.measures.verdict == DiffVerdict::Diverged).and_then(|last| last.id) {
                        label.inline { input type="checkbox" name="accept" value=(id); "Accept report " (id) }
                    }
                    button.small name="promote" value="true" { "Promote" }
                }
            } })) }
        } });
    }
    Ok(html! { @for row in rows { (row) } })
}

pub(super) async fn run(visitor: Visitor, body: Raw) -> Page {
    #[derive(Deserialize)]
    struct Form {
        board: String,
        #[serde(default)]
        layout: String,
        ranking: Option<String>,
        promote: bool,
        accept: Option<ReportId>,
    }
    let (game, back) = (visitor.caller.game(Role::Admin)?, visitor.link("shadows", &[]));
    let Form { board, layout, ranking, promote, accept } = visitor.form(&body)?;
    let candidate = ranking.map_or(Candidate::Layout(layout), Candidate::Ranking);
    if promote {
        let actor = visitor.caller.actor(None);
        let reports = visitor.link(&format!("reports/{board}"), &[]);
        let promoting =
            to_the_end(async move { Ok(game.verifier.promote(&board, &candidate, accept, actor).await) });
        let promoted = promoting.await?.map_err(|error| {
            let report = if let EngineError::GateShut { report: Some(report), .. } = &error {
                report.id
            } else {
                None
            };
            let failure = Failure::from(error).back_to(&back);
            report.into_iter().fold(failure, |failure, id| {
                failure.linking(format!("Report {id}"), format!("{reports}/{id}"))
            })
        });
        return Ok(act::onwards(&back, Some(promoted?.seq)));
    }
    let report = to_the_end(async move { game.verifier.diff(&board, &candidate).await }).await;
    let report = report.map_err(|problem| Failure::from(problem).back_to(&back))?;
    Ok(Redirect::to(
        &visitor.link(&format!("reports/{}/{}", report.board, report.id.unwrap_or_default()), &[]),
    )
    .into_response())
}

/// The same self-contained page that `--html` writes, whose style is inline.
pub(super) async fn report(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        player: Option<Player>,
    }
    let (game, id) = (visitor.caller.game(Role::Admin)?, ReportId(visitor.caller.id(Kind::Report)?));
    let (Params { player }, policy) =
        (visitor.query()?, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'");
    let report = game.verifier.report(visitor.caller.path("board"), id).await?;
    let report = game.verifier.explained(report, player.as_ref()).await?;
    let player = &|player: &Player| visitor.link("player", &[("name", player.as_str())]);
    let page = report.served_page(Some(&Links { back: &visitor.link("shadows", &[]), player }));
    Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response())
}
