//! A whole live table in one answer.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use scoregate_engine::{EngineError, Export, Game};
use serde::Serialize;
use serde_json::json;

use super::entries::Int64;
use super::query::{PlainQuery, Scoped};
use crate::http::{Described, Operation, Reader, Result};

pub(crate) const JSON_LINES: &str = "application/jsonl";

pub(crate) struct Lines(Arc<Game>, Export, Int64);

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("an entry always serializes") + "\n"
}

impl IntoResponse for Lines {
    fn into_response(self) -> Response {
        let Self(game, export, int64) = self;
        let heading =
            line(&json!({ "as_of_seq": export.as_of_seq, "period": export.period, "total": export.total() }));
        let pages = stream::try_unfold((game, export), move |(game, mut export)| async move {
            let Some(page) = export.next_page().await? else { return Ok::<_, EngineError>(None) };
            let lines: String =
                int64.entries(&game, &page, !export.is_of_groups()).await?.iter().map(line).collect();
            Ok(Some((lines, (game, export))))
        });
        ([(header::CONTENT_TYPE, JSON_LINES)], Body::from_stream(stream::iter([Ok(heading)]).chain(pages)))
            .into_response()
    }
}

impl Described for Lines {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers::<String>(
            "200",
            "A line with `as_of_seq`, `period` and `total`, and then one for each entry",
            JSON_LINES,
        );
    }
}

pub(crate) async fn table(
    Reader(caller, game): Reader,
    Scoped(query, scope): Scoped<PlainQuery>,
) -> Result<Lines> {
    Ok(Lines(game.clone(), game.boards.export(caller.path("board"), &scope).await?, query.int64))
}
