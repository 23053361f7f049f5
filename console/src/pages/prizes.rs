//! The paid places of a period, to be looked over before it is made final.

use maud::{Markup, html};
use scoregate_engine::{EngineError, Kind, Paging, PeriodState, PrizeReview, Scope, wall_time};
use scoregate_gateway::{Raw, Role, to_the_end};
use scoregate_model::{counted, grouped};
use serde::Deserialize;

use super::tables::{self, Periods};
use super::{act, queue};
use crate::frame::parts::{NOTHING, card};
use crate::frame::{Failure, Page, Visitor, own_path, parts};

const PLACES_A_PAGE: u64 = 100;

pub(super) async fn page(visitor: Visitor) -> Page {
    #[derive(Deserialize)]
    struct Params {
        board: Option<String>,
        period: Option<String>,
        cursor: Option<String>,
    }
    let (game, Params { board, period, cursor }) = (visitor.caller.game(Role::Review)?, visitor.query()?);
    let catalog = game.catalog();
    let paying: Vec<_> = catalog.boards.values().filter(|board| board.ranking.schedule.is_some()).collect();
    let Some(name) = board.or_else(|| paying.first().map(|board| board.name.clone())) else {
        let content = html! { h1 { "Prize review" } p.empty { "Only a board with periods is settled, and this game has none." } };
        return visitor.page(&game, "prizes", "Prize review", content).await;
    };
    let board = catalog.boards.get(&name).ok_or_else(|| EngineError::unknown(Kind::Board, &name))?;
    let offered = Periods::of(&game, board, period.as_deref()).await?;
    let periods = &offered.listed;
    let last_over =
        periods.iter().find(|period| !matches!(period.state, PeriodState::Upcoming | PeriodState::Running));
    let mut scope = Scope {
        period: period.or(last_over.or(periods.last()).map(|own| own.start.to_string())),
        ..Scope::default()
    };
    let mut tags = tables::tags(&visitor)?;
    if tags.is_empty() && !board.ranking.overall {
        tags = game
            .settlements
            .segments(&name, &scope, Paging::new(None, 1))
            .await?
            .segments
            .pop()
            .unwrap_or_default();
    }
    scope.tags = tags;
    let lacking = tables::lacking(board, &scope.tags);
    let shown = board.period_named(scope.period.as_deref(), wall_time());
    let review = if lacking.is_some() || (scope.tags.is_empty() && !board.ranking.overall) {
        None
    } else {
        Some(game.desk.prize_review(&name, &scope, Paging::new(cursor, PLACES_A_PAGE)).await?)
    };
    let content = html! {
        header.heading {
            div {
                h1 { "Prize review" }
                p.muted { @if let Some(ranks) = board.upkeep.prize_ranks { "Ranks through " (grouped(ranks)) " are paid." } @else { "Every rank is taken to be paid, since the board sets no " code { "prize_ranks" } "." } }
            }
            form.row action=(visitor.link("prizes", &[])) {
                input type="hidden" name="board" value=(name);
                (offered.select(shown.as_ref()))
                @for tag in &board.ranking.segment_by { input name={ "tags." (tag) } value=[scope.tags.get(tag)] aria-label=(tag) placeholder=(tag); }
                button { "Show" }
            }
        }
        nav.tabs aria-label="Boards" { @for other in &paying {
            a href=(visitor.link("prizes", &[("board", &other.name)])) aria-current=[(other.name == name).then_some("page")] { (other.name) }
        } }
        @if let Some(review) = &review {
            (card(&review.period.name, next_step(&visitor, &name, review)))
            @if !review.open_cases.is_empty() { (card("Open cases that could change a prize", html! {
                (queue::rows(&visitor, &review.open_cases, &[], false))
                @if review.open_case_count > review.open_cases.len() as u64 { p.muted { "The oldest " (review.open_cases.len()) " of " (grouped(review.open_case_count)) "." } }
            })) }
            section.card.flush #places { (places(&visitor, board.is_of_groups(), review)) }
            @if let Some(next) = &review.next { a.button href=(visitor.scoped_link("prizes", &name, &scope, &[("cursor", next)])) { "Next" } }
        } @else if let Some(lacking) = lacking { (lacking) } @else { p.empty { "Nobody has played in this period." } }
    };
    visitor.page(&game, "prizes", "Prize review", content).await
}

/// Where the period stands, and the one thing that would bring it nearer to being paid.
fn next_step(visitor: &Visitor, board: &str, review: &PrizeReview) -> Markup {
    let button = |revision: Option<i64>, label: &str| {
        let (period, revision) =
            (review.period.start.to_string(), revision.map(|number| number.to_string()).unwrap_or_default());
        let hidden =
            [("board", board), ("period", &period), ("revision", &revision), ("back", &visitor.here())];
        html! {
            @if visitor.caller.has(Role::Admin) { (visitor.post("prizes", &hidden, html! { button.primary { (label) } })) }
            @else { p.muted { "An admin can do that here." } }
        }
    };
    html! { div.stack #step { @match (review.final_revision, review.revision) {
        (Some(paid), newest) => p {
            strong { "Final at revision " (paid) } ", which prizes are paid on."
            @if let Some(newest) = newest.filter(|&newest| newest > paid) { " Below is the newer revision " (newest) "." }
        },
        _ if !review.is_over => p { "It still takes results. Below are those who would be paid if no more came." },
        _ if !review.scanned => p { "The detectors have yet to judge its last results." },
        _ if review.open_case_count > 0 => p { "It cannot be made final with " strong { (counted(review.open_case_count, "open case")) } " that could change a prize." },
        (None, Some(revision)) if !review.outdated => {
            p { "The detectors have judged all of it, and no open case could change a prize. Making it final cannot be undone." }
            (button(Some(revision), &format!("Make revision {revision} final")))
        },
        (None, settled) => {
            p { @if settled.is_some() { "The table has changed since the revision below, and must be settled again." } @else { "It has to be settled first. Below are those who would be paid." } }
            (button(None, "Settle now"))
        },
    } } }
}

fn places(visitor: &Visitor, of_groups: bool, review: &PrizeReview) -> Markup {
    if review.places.is_empty() {
        return html! { p.empty { "Nobody is listed." } };
    }
    if of_groups {
        return parts::table(
            &[">Rank", "Group", ">Score"],
            html! { @for place in &review.places { tr {
                td.number.narrow { (grouped(place.rank)) }
                td { @if let Some(group) = &place.player { bdi { (group) } } @else { (visitor.player(None)) } }
                td.number { (grouped(place.score)) }
            } } },
        );
    }
    parts::table(
        &[">Rank", "Player", ">Score", ">Risk", "Made of", "Open case"],
        html! { @for place in &review.places { tr {
            td.number.narrow { (grouped(place.rank)) }
            td { (visitor.player(place.player.as_ref())) }
            td.number { (grouped(place.score)) }
            td.number { (parts::risk(place.risk.score)) }
            td.wrap.muted { (place.risk.signals.iter().map(|signal| signal.reason.as_str()).collect::<Vec<_>>().join("; ")) }
            td { @if let Some(case) = &place.open_case { a href=(visitor.case_link(case.id, &[])) { "Case " (case.id) } } @else { span.muted { (NOTHING) } } }
        } } },
    )
}

/// With a revision it finalizes that, and without one it settles.
pub(super) async fn advance(visitor: Visitor, body: Raw) -> Page {
    #[derive(Deserialize)]
    struct Form {
        board: String,
        period: String,
        revision: Option<i64>,
        back: String,
    }
    let (game, actor) = (visitor.caller.game(Role::Admin)?, visitor.caller.actor(None));
    let Form { board, period, revision, back } = visitor.form(&body)?;
    let step = to_the_end(async move {
        match revision {
            Some(revision) => game.settlements.finalize(&board, &period, (revision, false), actor).await,
            None => game.settlements.settle(&board, &period, actor).await,
        }
    });
    step.await.map_err(|problem| Failure::from(problem).back_to(own_path(&back)))?;
    Ok(act::onwards(own_path(&back), None))
}
