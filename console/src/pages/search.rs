//! Finding a player, a result or a match by its exact name.

use axum::response::{IntoResponse, Redirect};
use maud::html;
use scoregate_engine::cut_page;
use scoregate_gateway::Role;
use scoregate_model::Seq;
use serde::Deserialize;

use super::queue;
use crate::frame::parts::card;
use crate::frame::{Page, Visitor, parts};

const RESULTS_A_PAGE: u64 = 200;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        q: String,
        before: Option<Seq>,
    }
    let (game, Params { mut q, before }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    // As when it is pasted from a spreadsheet.
    q = q.trim_matches(char::is_control).into();
    let mut found = game.desk.search(&q).await?;
    if found.players.is_empty() && !q.trim().is_empty() {
        q = q.trim().into();
        found = game.desk.search(&q).await?;
    }
    let [result, mut of_match] = game.desk.results_named(&q, before, RESULTS_A_PAGE + 1).await?;
    let older = cut_page(&mut of_match, RESULTS_A_PAGE)
        .map(|last| visitor.link("search", &[("q", &q), ("before", &last.seq.to_string())]));
    let is_long = before.is_some() || older.is_some();
    if let Some(only) =
        found.players.first().filter(|_| found.players.len() == 1 && result.is_empty() && of_match.is_empty())
    {
        return Ok(Redirect::to(&visitor.link("player", &[("name", only.as_str())])).into_response());
    }
    let content = html! {
        header.heading { h1 { "Search for " bdi { (q) } } }
        @if found.players.is_empty() { section.card { p.empty { "No player, result or match has exactly this name. Capitals matter." } } }
        @if let Some(own) = result.first() { section.card.sought { h2 { "The result, of " (visitor.player(own.player.as_ref())) } (visitor.results(&result, true)) } }
        @if let Some(player) = found.players.iter().find(|player| player.as_str() == q) { (card("The player", visitor.player(Some(player)))) }
        @if !of_match.is_empty() { (card("The match's results, the newest first", html! { (visitor.results(&of_match, false)) (parts::older("Older results", older)) })) }
        @if !found.cases.is_empty() { (card(if is_long { "The cases of the players in its first 200 results" } else { "Their cases" }, queue::rows(&visitor, &found.cases, &[], false))) }
    };
    visitor.page(&game, "", "Search", content).await
}
