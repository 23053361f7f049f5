//! A game's data, for other systems: its log, its definition, and all that it holds on one player.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use schemars::JsonSchema;
use scoregate_engine::EngineError;
use scoregate_model::{GameDefinition, InvalidField, Player, Seq};
use serde::Deserialize;
use serde_json::Value;

use super::boards::export::JSON_LINES;
use crate::http::{Admin, Described, NoParams, Operation, Params, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LogQuery {
    /// The `seq` of the last line that was read. Default: 0, for the whole log.
    #[serde(default)]
    after: u64,
    /// That line's `time`. If the log no longer has it, the answer is a 409.
    time: Option<scoregate_model::Millis>,
    /// Default: through the log's last entry when the request came.
    limit: Option<u64>,
}

pub(crate) struct LogLines(Body);

impl IntoResponse for LogLines {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, JSON_LINES)], self.0).into_response()
    }
}

impl Described for LogLines {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers::<String>(
            "200",
            "A line for each entry, with `seq`, `time` and `type`",
            JSON_LINES,
        );
    }
}

pub(crate) async fn log(
    Admin(_, game): Admin,
    Params(LogQuery { after, time, limit }): Params<LogQuery>,
) -> Result<LogLines> {
    let last = game.desk.last_entry().await?.0 as u64;
    if after > last {
        return Err(InvalidField::new(
            "after",
            format!(
                "is past the log's last entry, {last}; if the ledger went back, read again from before then"
            ),
        )
        .into());
    }
    if let Some(time) = time.filter(|_| after > 0) {
        let found = game.desk.log_lines(Seq(after as i64 - 1), Seq(after as i64)).await?;
        if found.first().is_none_or(|line| line["time"] != serde_json::json!(time)) {
            return Err(EngineError::Refused(format!("entry {after} is not the one that was read, so the ledger went back; read again from before then")).into());
        }
    }
    let through = Seq(limit.map_or(last, |limit| last.min(after.saturating_add(limit))) as i64);
    let pages = stream::try_unfold((game, Seq(after as i64)), move |(game, after)| async move {
        let lines = if after < through { game.desk.log_lines(after, through).await? } else { Vec::new() };
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        Ok::<_, EngineError>((!lines.is_empty()).then(|| (text, (game, Seq(after.0 + lines.len() as i64)))))
    });
    Ok(LogLines(Body::from_stream(pages)))
}

pub(crate) async fn definition(Admin(_, game): Admin, _: NoParams) -> Result<Json<GameDefinition>> {
    game.desk.last_entry().await?;
    Ok(Json(game.catalog().definition.clone()))
}

pub(crate) async fn player(Admin(caller, game): Admin, _: NoParams) -> Result<Json<Value>> {
    Ok(Json(game.desk.export_player(&Player::parse(caller.path("player"))?).await?))
}
