//! The boards, as players see them.

use maud::html;
use scoregate_engine::Whence;
use scoregate_model::{Player, grouped};
use serde::Deserialize;

use super::Page;
use super::parts::{self, NOTHING, counted};
use super::visitor::Visitor;
use crate::Role;

const ROWS_A_PAGE: u64 = 50;
const SPAN: u64 = 10;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        board: Option<String>,
        cursor: Option<String>,
        player: Option<Player>,
    }
    let (game, Params { board, cursor, player }) = (visitor.caller.game(Role::Read)?, visitor.query()?);
    let catalog = game.catalog();
    let Some(name) = board.or_else(|| catalog.boards.keys().next().cloned()) else {
        return visitor
            .page(
                &game,
                "boards",
                "Boards",
                html! { h1 { "Boards" } p.empty { "This game has no board yet." } },
            )
            .await;
    };
    // So that the reviewer sees what their last decision did.
    let fresh = Some(game.head());
    let table = match &player {
        Some(player) => game.around(&name, player, SPAN, fresh).await?.into(),
        None => game.top(&name, cursor.map_or(Whence::Offset(0), Whence::Cursor), ROWS_A_PAGE, fresh).await?,
    };
    let content = html! {
        header.heading {
            div {
                h1 { "Boards" }
                @if let Some(board) = catalog.boards.get(&name) {
                    p.muted { (counted(table.total, "player")) ", by the " (board.ranking.operator) " of " (board.ranking.stat) ", as of entry " (grouped(table.as_of_seq.0)) }
                }
            }
            form.row action=(visitor.link("boards", &[])) {
                input type="hidden" name="board" value=(name);
                input name="player" placeholder="Player" aria-label="Player to find on this board" required;
                button { "Find" }
            }
        }
        nav.tabs aria-label="Boards" { @for other in catalog.boards.keys() {
            a href=(visitor.link("boards", &[("board", other)])) aria-current=[(*other == name).then_some("page")] { (other) }
        } }
        section.card.flush #board {
            @if table.entries.is_empty() { p.empty { "Nobody is listed yet." } } @else {
                (parts::table(&[">Rank", "Player", ">Score", "Achieved (UTC)"], html! {
                    @for entry in &table.entries { tr.marked[player.as_ref() == Some(&entry.player)] {
                        td.number.narrow { (grouped(entry.rank)) }
                        td { @if visitor.caller.has(Role::Review) { (visitor.player(Some(&entry.player))) } @else { bdi { (entry.player) } } }
                        td.number { (grouped(entry.score)) @for value in &entry.then { span.muted { " / " (grouped(*value)) } } }
                        td { @if let Some(at) = entry.achieved_at { (parts::time(at)) } @else { (NOTHING) } }
                    } }
                }))
            }
        }
        nav.row aria-label="Pages of the board" { @for (label, cursor) in [("Previous", &table.previous), ("Next", &table.next)] {
            @if let Some(cursor) = cursor { a.button href=(visitor.link("boards", &[("board", &name), ("cursor", cursor)])) { (label) } }
        } }
    };
    visitor.page(&game, "boards", &name, content).await
}
