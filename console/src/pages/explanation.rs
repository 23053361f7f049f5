//! Why one entry stands where it does.

use maud::{Markup, html};
use scoregate_engine::{Neighbour, RankExplanation, Scope};
use scoregate_gateway::{Role, split_tags};
use scoregate_model::{Part, Player, counted, grouped};
use serde::Deserialize;

use crate::frame::parts::card;
use crate::frame::{Page, Visitor, parse_form, parts};

const PARTS_A_PAGE: u64 = 100;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        board: String,
        player: String,
        period: Option<String>,
        #[serde(default)]
        offset: u64,
    }
    let (game, (rest, tags)) = (visitor.caller.game(Role::Review)?, split_tags(&visitor.uri)?);
    let Params { board, player, period, offset } = parse_form(rest.as_bytes())?;
    let scope = Scope { period, tags, ..Scope::default() };
    let found =
        game.desk.explanation(&board, &scope, &Player::parse(&player)?, (offset, PARTS_A_PAGE)).await?;
    let is_group = game.catalog().boards.get(&board).is_some_and(|board| board.is_of_groups());
    let at = |offset: u64| {
        visitor.scoped_link("why", &board, &scope, &[("player", &player), ("offset", &offset.to_string())])
    };
    let beside = |side: &str, other: &Option<Neighbour>| {
        html! { @if let Some(other) = other {
            dt { (side) }
            dd {
                "#" (grouped(other.rank)) " " a href=(visitor.scoped_link("why", &board, &scope, &[("player", other.player.as_str())])) { bdi { (other.player) } }
                " with " (grouped(other.score)) span.muted { ". Between them: " (other.by) }
            }
        } }
    };
    let content = html! {
        header.heading {
            div {
                h1 { @if is_group { bdi { (found.player) } } @else { (visitor.player(Some(&found.player))) } " on " (board) }
                p.muted {
                    (found.period.as_ref().map_or("All time", |period| &period.name))
                    @for value in found.tags.values() { " " span.tag { bdi { (value) } } }
                }
            }
            a.button href=(visitor.table_link(&board, &Scope { tags: found.tags.clone(), ..scope.clone() }, &[("player", if found.unlisted.is_empty() { found.player.as_str() } else { "" })])) { "See the table" }
        }
        (card("Where they stand", html! { dl.facts {
            (standing(&found))
            (beside("Ahead", &found.ahead))
            (beside("Behind", &found.behind))
            dt { "The board" } dd { (parts::sentence(&found.rules)) }
        } }))
        (card(&counted(found.parts, if is_group { "member" } else { "result" }), if is_group { members(&visitor, &found) } else { results(&visitor, &found) }))
        nav.row aria-label="Pages of this list" {
            @if offset > 0 { a.button href=(at(offset.saturating_sub(PARTS_A_PAGE))) { "Previous" } }
            @if offset.saturating_add(PARTS_A_PAGE) < found.parts { a.button href=(at(offset + PARTS_A_PAGE)) { "Next" } }
        }
    };
    visitor.page(&game, "boards", &format!("{} on {board}", found.player), content).await
}

fn standing(found: &RankExplanation) -> Markup {
    html! {
        @if let Some(rank) = found.rank {
            dt { @if found.unlisted.is_empty() { "Rank" } @else { "If listed" } }
            dd { strong { "#" (grouped(rank)) } " of " (grouped(found.total)) }
        }
        @if let Some(rank) = found.estimated_rank { dt { "They are told" } dd { "about #" (grouped(rank)) span.muted { ", since the live layout estimates ranks" } } }
        @if let Some(score) = found.score { dt { "Score" } dd { (grouped(score)) } }
        @for reason in &found.unlisted { dt { "Not listed" } dd { (parts::sentence(reason)) } }
        @if let Some(settled) = &found.settled {
            dt { "Settled" }
            dd { (settled.rank.map_or("Left out".into(), |rank| format!("#{}", grouped(rank)))) span.muted { " in revision " (settled.revision) } }
        }
    }
}

fn results(visitor: &Visitor, found: &RankExplanation) -> Markup {
    parts::table(
        &["Result", ">Gives", "Why", "Stats", "Played (UTC)"],
        html! {
            @if let Some(opening) = &found.opening { tr {
                td { "An opening" }
                td.number { @if opening.counts { (grouped(opening.score)) } @else { span.muted { (parts::NOTHING) } } }
                td.wrap { "brought in from another leaderboard with " (grouped(opening.score)) } td {}
                td { "up to " (parts::time(opening.through)) }
            } }
            @for result in &found.results { tr {
                td { a href=(visitor.link("search", &[("q", result.id.as_str())])) { bdi.id { (result.id) } } }
                td.number { @if let Some(gives) = result.gives { (grouped(gives)) } @else { span.muted { (parts::NOTHING) } } }
                td.wrap.what.muted[result.part != Part::Counts] { (result.part.words()) }
                td.wrap { (parts::stats(&result.stats)) }
                td { (parts::time(result.at)) }
            } }
        },
    )
}

fn members(visitor: &Visitor, found: &RankExplanation) -> Markup {
    parts::table(
        &["Member", ">Their part"],
        html! {
            @for member in &found.members { tr { td { (visitor.player(Some(&member.player))) } td.number { (grouped(member.gives)) } } }
        },
    )
}
