//! Who did what, when and why.

use maud::html;
use scoregate_gateway::Role;
use scoregate_model::Seq;
use serde::Deserialize;

use crate::frame::{Page, Visitor, parts};

const ACTIONS_A_PAGE: usize = 100;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        before: Option<Seq>,
    }
    let (game, Params { before }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let actions = game.desk.trail(None, before, ACTIONS_A_PAGE as u64 + 1).await?;
    let (actions, older) = actions.split_at(actions.len().min(ACTIONS_A_PAGE));
    let content = html! {
        header.heading {
            div { h1 { "Audit trail" } p.muted { "Every decision, exemption, definition and promotion, newest first." } }
            a.button href=(visitor.link("trail.xlsx", &[])) { "Export" }
        }
        section.card.flush { (visitor.actions(actions)) }
        (parts::older("Older", older.first().map(|next| visitor.link("trail", &[("before", &next.seq.next().to_string())]))))
    };
    visitor.page(&game, "trail", "Audit trail", content).await
}
