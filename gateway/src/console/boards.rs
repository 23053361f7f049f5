//! The boards, as players see them.

use std::collections::BTreeSet;

use maud::{Markup, html};
use scoregate_engine::{EngineError, Kind, Paging, PeriodState, PeriodView, Scope, wall_time};
use scoregate_model::{Player, grouped};
use serde::Deserialize;

use super::Page;
use super::parts::{self, NOTHING, counted};
use super::visitor::Visitor;
use crate::Role;
use crate::boards::query::split_tags;

const ROWS_A_PAGE: u64 = 50;
const PERIODS_OFFERED: u64 = 100;
const SPAN: u64 = 10;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        board: Option<String>,
        period: Option<String>,
        cursor: Option<String>,
        player: Option<Player>,
    }

    let (game, Params { board, period, cursor, player }) =
        (visitor.caller.game(Role::Read)?, visitor.query()?);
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
    let board = catalog.boards.get(&name).ok_or_else(|| EngineError::unknown(Kind::Board, &name))?;
    let (periods, segments) =
        tokio::try_join!(game.periods(&name, None, PERIODS_OFFERED), game.segments(&name))?;
    let mut tags = split_tags(&visitor.uri)?.1;
    tags.retain(|_, value| !value.is_empty());
    if tags.is_empty() && !board.ranking.overall {
        tags = segments.first().cloned().unwrap_or_default();
    }
    let is_between_seasons = board.period_of(wall_time()).is_none();
    let last = periods
        .periods
        .iter()
        .find(|period| period.state != PeriodState::Upcoming)
        .or(periods.periods.last());
    let period = period.or_else(|| last.filter(|_| is_between_seasons).map(|period| period.name.clone()));
    // `min_seq` is so that the reviewer sees what their last decision did.
    let scope = Scope { period, tags, min_seq: Some(game.head()) };
    let table = match &player {
        _ if scope.tags.is_empty() && !board.ranking.overall => Default::default(),
        Some(player) => game.around(&name, &scope, player, SPAN).await?.into(),
        None => game.top(&name, &scope, Paging::new(cursor, ROWS_A_PAGE)).await?,
    };
    let shown = periods
        .periods
        .iter()
        .find(|period| table.period.as_ref().is_some_and(|shown| shown.start == period.start));
    let content = html! {
        header.heading {
            div {
                h1 { "Boards" }
                p.muted {
                    (counted(table.total, "player")) ", by the " (board.ranking.operator) " of " (board.ranking.stat) ", as of entry " (grouped(table.as_of_seq.0))
                    @if let Some(period) = shown { " · " (settlement(&visitor, period)) }
                }
            }
            form.row action=(visitor.link("boards", &[])) {
                input type="hidden" name="board" value=(name);
                @if !periods.periods.is_empty() { select name="period" aria-label="Period" { @for period in &periods.periods {
                    option value=(period.start) selected[shown.is_some_and(|shown| shown.start == period.start)] { (period.name) }
                } } }
                @for tag in &board.ranking.segment_by { select name={ "tags." (tag) } aria-label=(tag) {
                    @if board.ranking.overall { option value="" { "Every " (tag) } }
                    @for value in segments.iter().filter_map(|tags| tags.get(tag)).collect::<BTreeSet<_>>() {
                        option value=(value) selected[scope.tags.get(tag) == Some(value)] { (value) }
                    }
                } }
                input name="player" placeholder="Player" aria-label="Player to find on this board";
                button { "Show" }
            }
        }
        nav.tabs aria-label="Boards" { @for other in catalog.boards.keys() {
            a href=(visitor.link("boards", &[("board", other)])) aria-current=[(*other == name).then_some("page")] { (other) }
        } }
        section.card.flush #board {
            @if table.entries.is_empty() { p.empty { @if let Some(player) = &player { bdi { (player) } " is not listed here." } @else { "Nobody is listed yet." } } } @else {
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
            @if let Some(cursor) = cursor { a.button href=(visitor.table_link(&name, &scope, &[("cursor", cursor)])) { (label) } }
        } }
    };
    visitor.page(&game, "boards", &name, content).await
}

fn settlement(visitor: &Visitor, period: &PeriodView) -> Markup {
    html! {
        span.badge { (period.state) }
        @if let Some(revision) = period.final_revision.or(period.revision) { " at revision " (revision) }
        @if period.outdated { ", and changed since" }
        @if let Some(case) = period.waiting_for_case { " waiting for " a href=(visitor.case_link(case, "")) { "case " (case) } }
    }
}
