//! Who did what, when and why.

use maud::html;
use scoregate_engine::cut_page;
use scoregate_gateway::Role;
use scoregate_model::Seq;
use serde::Deserialize;

use crate::frame::{Page, Visitor, parts};

const ACTIONS_A_PAGE: u64 = 100;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        before: Option<Seq>,
    }
    let (game, Params { before }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let mut actions = game.desk.trail(None, before, ACTIONS_A_PAGE + 1).await?;
    let older = cut_page(&mut actions, ACTIONS_A_PAGE)
        .map(|last| visitor.link("trail", &[("before", &last.seq.to_string())]));
    let content = html! {
        header.heading {
            div { h1 { "Audit trail" } p.muted { "Every decision, exemption, definition and promotion, newest first." } }
            a.button href=(visitor.link("trail.xlsx", &[])) { "Export" }
        }
        section.card.flush { (visitor.actions(&actions)) }
        (parts::older("Older", older))
    };
    visitor.page(&game, "trail", "Audit trail", content).await
}
