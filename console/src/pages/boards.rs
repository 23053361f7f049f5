//! The boards, as players see them, and their settlements.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use scoregate_engine::{
    About, EngineError, Game, Kept, Kind, Paging, PeriodState, PeriodView, Scope, Table, Whence, wall_time,
};
use scoregate_gateway::Role;
use scoregate_model::{Board, Millis, Period, Player, Seq, counted, grouped};
use serde::Deserialize;

use super::tables::{self, Periods};
use crate::frame::parts::NOTHING;
use crate::frame::{Failure, Page, Visitor, parts};

const ROWS_A_PAGE: u64 = 50;
const SEGMENTS_OFFERED: u64 = 200;
const SPAN: u64 = 10;
/// In place of a revision, it asks for a settled period's table as it is now.
const LIVE: &str = "live";

#[derive(Deserialize)]
struct Params {
    board: Option<String>,
    period: Option<String>,
    revision: Option<String>,
    cursor: Option<String>,
    player: Option<Player>,
    /// Whose members to show.
    group: Option<Player>,
}

/// A page of a live table or of a settled one.
#[derive(Default)]
struct Sheet {
    /// None for a live one.
    about: Option<About>,
    as_of_seq: Seq,
    period: Option<Period>,
    total: u64,
    rows: Vec<Row>,
    previous: Option<String>,
    next: Option<String>,
}

struct Row {
    rank: u64,
    tier: Option<Option<String>>,
    player: Option<Player>,
    score: i64,
    then: Vec<i64>,
    achieved_at: Option<Millis>,
}

async fn live(game: &Game, board: &str, scope: &Scope, params: &Params) -> Result<Sheet, Failure> {
    let table = match (&params.group, &params.player) {
        (Some(group), _) => {
            game.boards.members(board, scope, group, Paging::new(params.cursor.clone(), ROWS_A_PAGE)).await?
        }
        (_, Some(player)) => game.boards.around(board, scope, player, SPAN).await?,
        _ => std::sync::Arc::unwrap_or_clone(
            game.boards.top(board, scope, Paging::new(params.cursor.clone(), ROWS_A_PAGE)).await?,
        ),
    };
    let rows = table.entries.into_iter().map(|entry| Row {
        rank: entry.rank,
        tier: entry.tier,
        player: Some(entry.player),
        score: entry.score,
        then: entry.then,
        achieved_at: entry.achieved_at,
    });
    let Table { as_of_seq, period, total, previous, next, .. } = table;
    Ok(Sheet { about: None, as_of_seq, period, total, rows: rows.collect(), previous, next })
}

async fn settled(game: &Game, board: &str, scope: &Scope, params: &Params) -> Result<Sheet, EngineError> {
    let which = params.revision.as_deref().map(str::parse).transpose()?;
    let mut paging = Paging::new(params.cursor.clone(), ROWS_A_PAGE);
    if let Some(player) = &params.player {
        let won = game.settlements.winnings(board, scope, which, player).await?.entries;
        let place =
            won.iter().find(|(entry, _)| entry.tags == scope.tags).map_or(u64::MAX, |(entry, _)| entry.place);
        (paging.whence, paging.limit) = (Whence::Offset(place.saturating_sub(SPAN + 1)), 2 * SPAN + 1);
    }
    let table = game.settlements.kept_table(board, scope, (Kept::Settlement, which), paging).await?;
    let rows = table.entries.into_iter().map(|entry| Row {
        rank: entry.rank,
        tier: entry.tier,
        player: entry.player,
        score: entry.standing.score,
        then: entry.standing.then.into_vec(),
        achieved_at: Some(entry.standing.achieved_at),
    });
    Ok(Sheet {
        as_of_seq: table.about.as_of_seq,
        period: table.about.period.clone(),
        about: Some(table.about),
        total: table.total.unwrap_or_default(),
        rows: rows.collect(),
        previous: table.previous,
        next: table.next,
    })
}

pub(super) async fn page(visitor: Visitor) -> Page {
    let (game, params) = (visitor.caller.game(Role::Read)?, visitor.query::<Params>()?);
    let catalog = game.catalog();
    let Some(name) = params.board.clone().or_else(|| catalog.boards.keys().next().cloned()) else {
        let content = html! { h1 { "Boards" } p.empty { "This game has no board yet." } };
        return visitor.page(&game, "boards", "Boards", content).await;
    };
    let board = catalog.boards.get(&name).ok_or_else(|| EngineError::unknown(Kind::Board, &name))?;
    let offered = Periods::of(&game, board, params.period.as_deref()).await?;
    let periods = &offered.listed;
    let is_between_seasons = board.period_of(wall_time()).is_none();
    let last = periods.iter().find(|period| period.state != PeriodState::Upcoming).or(periods.last());
    let period = params
        .period
        .clone()
        .or_else(|| last.filter(|_| is_between_seasons).map(|period| period.name.clone()));
    let of_period = Scope { period: period.clone(), ..Scope::default() };
    let segments =
        game.settlements.segments(&name, &of_period, Paging::new(None, SEGMENTS_OFFERED)).await?.segments;
    let mut tags = tables::tags(&visitor)?;
    let bucket_of = params
        .player
        .as_ref()
        .filter(|_| board.places().is_some() && (!tags.is_empty() || !board.ranking.overall));
    if let Some(player) = bucket_of
        && let Some(own) = game.boards.bucket_tags(&name, &of_period, player).await?
    {
        tags = own;
    } else if tags.is_empty() && !board.ranking.overall {
        tags = segments.first().cloned().unwrap_or_default();
    }
    // `min_seq` is so that the reviewer sees what their last decision did.
    let scope = Scope { period, tags, min_seq: Some(game.head()), ..Scope::default() };
    let lacking = tables::lacking(board, &scope.tags);
    let sheet = if lacking.is_some() || (scope.tags.is_empty() && !board.ranking.overall) {
        Sheet { period: board.period_named(scope.period.as_deref(), wall_time()), ..Sheet::default() }
    } else if params.revision.as_deref() == Some(LIVE) || params.group.is_some() {
        live(&game, &name, &scope, &params).await?
    } else {
        match settled(&game, &name, &scope, &params).await {
            Err(EngineError::Unknown { kind: Kind::Settlement, .. }) => {
                live(&game, &name, &scope, &params).await?
            }
            sheet => sheet?,
        }
    };
    let shown =
        periods.iter().find(|period| sheet.period.as_ref().is_some_and(|shown| shown.start == period.start));
    let sought = params.player.as_ref().map_or("", Player::as_str);
    let link = |revision: &str, cursor: &str| {
        visitor.table_link(
            &name,
            &scope,
            &[
                ("revision", revision),
                ("cursor", cursor),
                ("player", if cursor.is_empty() { sought } else { "" }),
                ("group", params.group.as_ref().map_or("", Player::as_str)),
            ],
        )
    };
    let ranked = catalog.in_period(board, sheet.period.as_ref().map(|period| period.start));
    let lists_groups = board.is_of_groups() && params.group.is_none();
    let entrant = |name: Option<&Player>| match name {
        Some(group) if lists_groups => {
            html! { a href=(visitor.table_link(&board.name, &scope, &[("group", group.as_str())])) { bdi { (group) } } }
        }
        Some(player) if !visitor.caller.has(Role::Review) => html! { bdi { (player) } },
        player => visitor.player(player),
    };
    let may_ask_why =
        sheet.rows.is_empty() && !sought.is_empty() && !lists_groups && visitor.caller.has(Role::Review);
    let is_known =
        may_ask_why && game.desk.search(sought).await?.players.iter().any(|player| player.as_str() == sought);
    let earlier =
        periods.iter().find(|period| sheet.period.as_ref().is_some_and(|shown| period.start < shown.start));
    let nobody = html! {
        @if sought.is_empty() { "Nobody is listed yet." } @else { bdi { (sought) } " is not listed here." }
        @if is_known { " " a href=(visitor.scoped_link("why", &name, &scope, &[("player", sought)])) { "Why not?" } }
        @if let Some(earlier) = earlier {
            @let scope = Scope { period: Some(earlier.start.to_string()), ..scope.clone() };
            " " a href=(visitor.table_link(&name, &scope, &[("player", sought)])) { "See " (earlier.name) }
        }
    };
    let content = html! {
        header.heading {
            div {
                h1 { "Boards" }
                p.muted {
                    @if lacking.is_none() { (counted(sheet.total, if lists_groups { "group" } else { "player" })) } @else { "Ranked" }
                    @if let Some(group) = &params.group { " in " bdi { (group) } }
                    ", by the " (ranked.ranking)
                    @if sheet.as_of_seq > Seq(0) { ", as of entry " (grouped(sheet.as_of_seq.0)) }
                    @if let Some(period) = shown.filter(|period| period.revision.is_none()) { " · " (unsettled(&visitor, period)) }
                }
            }
            (chooser(&visitor, board, (&scope, sought), offered.select(sheet.period.as_ref()), &segments))
        }
        nav.tabs aria-label="Boards" {
            @for (other, own) in &catalog.boards {
                @let sought = if own.is_of_groups() == board.is_of_groups() { sought } else { "" };
                a href=(visitor.link("boards", &[("board", other), ("player", sought)])) aria-current=[(*other == name).then_some("page")] { (other) }
            }
        }
        @if let Some(about) = &sheet.about {
            p #revision { (revision(about, |revision| link(revision, ""))) }
        } @else if params.revision.is_some() {
            p #revision { strong { "The table as it is now" } ", which no prize is paid on. " a href=(link("", "")) { "Its settlement" } }
        }
        section.card.flush #board {
            @if let Some(lacking) = &lacking { (lacking) }
            @else if sheet.rows.is_empty() { p.empty { (nobody) } }
            @else { (rows(if lists_groups { "Group" } else { "Player" }, entrant, &sheet.rows, params.player.as_ref())) }
        }
        nav.row aria-label="Pages of the board" {
            @for (label, cursor) in [("Previous", &sheet.previous), ("Next", &sheet.next)] {
                @if let Some(cursor) = cursor { a.button href=(link(params.revision.as_deref().unwrap_or_default(), cursor)) { (label) } }
            }
        }
    };
    visitor.page(&game, "boards", &name, content).await
}

fn chooser(
    visitor: &Visitor,
    board: &Board,
    (scope, sought): (&Scope, &str),
    periods: Markup,
    segments: &[BTreeMap<String, String>],
) -> Markup {
    html! {
        form.row action=(visitor.link("boards", &[])) {
            input type="hidden" name="board" value=(board.name);
            (periods)
            // Typed, since there can be far more segments than a list could offer.
            @for (place, tag) in board.ranking.segment_by.iter().enumerate() {
                input name={ "tags." (tag) } value=[scope.tags.get(tag)] list={ "values-" (place) } aria-label=(tag) autocomplete="off"
                    placeholder={ @if board.ranking.overall { "Every " } (tag) };
                datalist id={ "values-" (place) } {
                    @for value in segments.iter().filter_map(|tags| tags.get(tag)).collect::<BTreeSet<_>>() { option value=(value) {} }
                }
            }
            @let entrant = if board.is_of_groups() { "Group" } else { "Player" };
            input name="player" value=(sought) placeholder=(entrant) aria-label={ (entrant) " to find on this board" };
            button { "Show" }
        }
    }
}

fn rows(
    heading: &str,
    entrant: impl Fn(Option<&Player>) -> Markup,
    rows: &[Row],
    sought: Option<&Player>,
) -> Markup {
    parts::table(
        &[">Rank", heading, ">Score", "Achieved (UTC)"],
        html! {
            @for row in rows {
                tr.marked[sought.is_some() && sought == row.player.as_ref()] {
                    td.number.narrow { (grouped(row.rank)) }
                    td {
                        (entrant(row.player.as_ref()))
                        @if let Some(Some(tier)) = &row.tier { " " span.tag { (tier) } }
                    }
                    td.number { (grouped(row.score)) @for value in &row.then { span.muted { " / " (grouped(*value)) } } }
                    td { @if let Some(at) = row.achieved_at { (parts::time(at)) } @else { (NOTHING) } }
                }
            }
        },
    )
}

fn unsettled(visitor: &Visitor, period: &PeriodView) -> Markup {
    html! {
        span.badge { (period.state) }
        @if let Some(case) = period.waiting_for_case.filter(|_| visitor.caller.has(Role::Review)) { " waiting for " a href=(visitor.case_link(case, &[])) { "case " (case) } }
    }
}

/// Says which revision is on the page, and leads to the others that matter.
fn revision(about: &About, link: impl Fn(&str) -> String) -> Markup {
    html! {
        @if about.is_final {
            strong { "Final at revision " (about.revision) } ", which prizes are paid on. "
        } @else {
            strong { "Settled at revision " (about.revision) } ", which is not final. "
            @if let Some(paid) = about.final_revision { "Prizes are paid on " a href=(link("final")) { "revision " (paid) } ". " }
        }
        @if about.newest_revision > about.revision {
            "A newer one exists: " a href=(link("newest")) { "revision " (about.newest_revision) } ". "
        }
        @if about.outdated { "The table has changed since. " }
        "See also " a href=(link(LIVE)) { "the table as it is now" } "."
    }
}
