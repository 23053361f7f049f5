//! Who did what, when and why.

use maud::html;
use scoregate_gateway::Role;
use scoregate_model::Seq;
use serde::Deserialize;

use crate::frame::{Page, Visitor};

const ACTIONS_A_PAGE: usize = 100;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        before: Option<Seq>,
    }
    let (game, Params { before }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let actions = game.desk.trail(None, before, ACTIONS_A_PAGE as u64).await?;
    let content = html! {
        header.heading {
            div { h1 { "Audit trail" } p.muted { "Every decision, exemption, definition and promotion, newest first." } }
            a.button href=(visitor.link("trail.xlsx", &[])) { "Export" }
        }
        section.card.flush { (visitor.actions(&actions)) }
        @if let Some(last) = actions.get(ACTIONS_A_PAGE - 1) { a.button href=(visitor.link("trail", &[("before", &last.seq.to_string())])) { "Older" } }
    };
    visitor.page(&game, "trail", "Audit trail", content).await
}
