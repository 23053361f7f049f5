//! A board's periods and segments, and settling a period.

use axum::Json;
use schemars::JsonSchema;
use scoregate_engine::{Paging, Periods, PrizeReview, Segments, Settled};
use scoregate_model::limits;
use serde::Deserialize;

use super::query::{Scoped, SegmentsQuery};
use crate::api::PAGE_DEFAULT;
use crate::http::{Admin, NoParams, Params, Reader, Result, Reviewer, Sent, to_the_end};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listing {
    pub(super) cursor: Option<String>,
    #[schemars(range(min = 1, max = limits::PAGE))]
    pub(super) limit: Option<u64>,
}

pub(crate) async fn list(
    Reader(caller, game): Reader,
    Params(Listing { cursor, limit }): Params<Listing>,
) -> Result<Json<Periods>> {
    Ok(Json(
        game.settlements
            .periods(caller.path("board"), cursor.as_deref(), limit.unwrap_or(PAGE_DEFAULT))
            .await?,
    ))
}

pub(crate) async fn segments(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<SegmentsQuery>,
) -> Result<Json<Segments>> {
    let paging = Paging::new(query.cursor, query.limit.unwrap_or(limits::PAGE));
    Ok(Json(game.settlements.segments(caller.path("board"), &scope, paging).await?))
}

pub(crate) async fn prizes(
    Reviewer(caller, game): Reviewer,
    Scoped(query, scope): Scoped<SegmentsQuery>,
) -> Result<Json<PrizeReview>> {
    let paging = Paging::new(query.cursor, query.limit.unwrap_or(PAGE_DEFAULT));
    Ok(Json(game.desk.prize_review(caller.path("board"), &scope, paging).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settling {
    period: String,
    note: Option<String>,
}

pub(crate) async fn settle(
    Admin(caller, game): Admin,
    _: NoParams,
    Sent(Settling { period, note }): Sent<Settling>,
) -> Result<Json<Settled>> {
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    to_the_end(async move { game.settlements.settle(&board, &period, actor).await }).await.map(Json)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finalizing {
    period: String,
    revision: i64,
    /// Go ahead although open cases could change the table. The trail records them.
    #[serde(default)]
    despite_cases: bool,
    note: Option<String>,
}

pub(crate) async fn finalize(
    Admin(caller, game): Admin,
    _: NoParams,
    Sent(Finalizing { period, revision, despite_cases, note }): Sent<Finalizing>,
) -> Result<Json<Settled>> {
    let (board, actor) = (caller.path("board").to_owned(), caller.actor(note));
    to_the_end(
        async move { game.settlements.finalize(&board, &period, (revision, despite_cases), actor).await },
    )
    .await
    .map(Json)
}
