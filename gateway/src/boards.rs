//! Reads of boards.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use scoregate_engine::{BoardEntry, EngineError, Table, Whence};
use scoregate_model::{InvalidField, Millis, Player, Seq, limits};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::{Result, Role, input};

const PAGE_DEFAULT: u64 = 100;
const SPAN_DEFAULT: u64 = 5;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Int64 {
    #[default]
    Number,
    /// For JavaScript, whose numbers stop being exact at 2^53.
    String,
}

/// Every board is all-time, so its one period is the current one.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    Current,
}

#[derive(Deserialize)]
enum Viewer {
    /// The player, who is not to learn from the answer that they are hidden.
    #[serde(rename = "self")]
    Themselves,
}

/// Each read takes its own parameters and the common ones. `flatten` would let unknown ones through.
macro_rules! board_query {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct $name {
            $($field: $type,)*
            min_seq: Option<Seq>,
            int64: Int64,
            #[serde(rename = "period")]
            _period: Option<Period>,
        }
    };
}

board_query!(TopQuery { limit: Option<u64>, offset: Option<u64>, cursor: Option<String> });
board_query!(AroundQuery { span: Option<u64>, r#as: Option<Viewer> });
board_query!(RankQuery { r#as: Option<Viewer> });
board_query!(PlainQuery {});

#[derive(Serialize)]
#[serde(untagged)]
enum Score {
    Number(i64),
    Text(String),
}

impl Int64 {
    fn score(self, value: i64) -> Score {
        if self == Self::String { Score::Text(value.to_string()) } else { Score::Number(value) }
    }

    fn scores(self, values: &[i64]) -> Vec<Score> {
        values.iter().map(|&value| self.score(value)).collect()
    }

    fn entry(self, entry: &BoardEntry) -> EntryJson<'_> {
        let BoardEntry { rank, player, score, then, achieved_at, exact } = entry;
        EntryJson {
            rank: *rank,
            player,
            score: self.score(*score),
            then: self.scores(then),
            achieved_at: *achieved_at,
            exact: *exact,
        }
    }

    fn entries(self, entries: &[BoardEntry]) -> Vec<EntryJson<'_>> {
        entries.iter().map(|entry| self.entry(entry)).collect()
    }
}

/// A board's entry as JSON shows it.
#[derive(Serialize)]
pub struct EntryJson<'a> {
    rank: u64,
    player: &'a Player,
    score: Score,
    then: Vec<Score>,
    achieved_at: Option<Millis>,
    exact: bool,
}

impl<'a> From<&'a BoardEntry> for EntryJson<'a> {
    fn from(entry: &'a BoardEntry) -> Self {
        Int64::Number.entry(entry)
    }
}

fn table_json(table: &Table, int64: Int64) -> Response {
    #[derive(Serialize)]
    struct Page<'a> {
        as_of_seq: Seq,
        period: (),
        total: u64,
        entries: Vec<EntryJson<'a>>,
        next: &'a Option<String>,
        previous: &'a Option<String>,
    }

    let Table { as_of_seq, total, entries, next, previous } = table;
    Json(Page {
        as_of_seq: *as_of_seq,
        period: (),
        total: *total,
        entries: int64.entries(entries),
        next,
        previous,
    })
    .into_response()
}

pub(crate) async fn list(caller: Caller) -> Result<Json<Value>> {
    let catalog = caller.game(Role::Read)?.catalog();
    let boards = catalog.boards.values().map(|board| {
        let ranking = &board.ranking;
        json!({ "name": board.name, "stat": ranking.stat, "operator": ranking.operator, "order": ranking.order, "then": ranking.then })
    });
    Ok(Json(json!({ "boards": boards.collect::<Vec<_>>() })))
}

pub(crate) async fn top(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, query) = (caller.game(Role::Read)?, input::query::<TopQuery>(&uri)?);
    let whence = match (query.cursor, query.offset) {
        (Some(_), Some(_)) => return Err(InvalidField::new("offset", "cannot be given with `cursor`").into()),
        (Some(cursor), None) => Whence::Cursor(cursor),
        (None, offset) => Whence::Offset(offset.unwrap_or(0)),
    };
    let table =
        game.top(caller.path("board"), whence, query.limit.unwrap_or(PAGE_DEFAULT), query.min_seq).await?;
    Ok(table_json(&table, query.int64))
}

pub(crate) async fn rank(caller: Caller, uri: Uri) -> Result<Response> {
    #[derive(Serialize)]
    struct Rank<'a> {
        #[serde(flatten)]
        entry: EntryJson<'a>,
        total: u64,
        percentile: f64,
        as_of_seq: Seq,
        period: (),
    }

    let (game, query) = (caller.game(Role::Read)?, input::query::<RankQuery>(&uri)?);
    let (board, player) = (caller.path("board"), Player::parse(caller.path("player"))?);
    let found = match (game.rank(board, &player, query.min_seq).await, query.r#as) {
        (Err(absent @ EngineError::NotListed(_)), Some(Viewer::Themselves)) => {
            game.rank_hidden(board, &player, query.min_seq).await?.ok_or(absent)
        }
        (found, _) => found,
    }?;
    let entry = query.int64.entry(&found.entry);
    Ok(Json(Rank {
        entry,
        total: found.total,
        percentile: found.percentile(),
        as_of_seq: found.as_of_seq,
        period: (),
    })
    .into_response())
}

pub(crate) async fn around(caller: Caller, uri: Uri) -> Result<Response> {
    let (game, query) = (caller.game(Role::Read)?, input::query::<AroundQuery>(&uri)?);
    let (player, span) = (Player::parse(caller.path("player"))?, query.span.unwrap_or(SPAN_DEFAULT));
    let board = caller.path("board");
    let table = match (game.around(board, &player, span, query.min_seq).await, query.r#as) {
        (Err(absent @ EngineError::NotListed(_)), Some(Viewer::Themselves)) => {
            game.around_hidden(board, &player, span, query.min_seq).await?.ok_or(absent)
        }
        (table, _) => table,
    };
    Ok(table_json(&table?, query.int64))
}

pub(crate) async fn lookup(caller: Caller, uri: Uri, body: Body) -> Result<Json<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object with `players`")]
    struct Wanted<'a> {
        #[serde(borrow)]
        players: Vec<&'a RawValue>,
    }

    let (game, query) = (caller.game(Role::Read)?, input::query::<PlainQuery>(&uri)?);
    let bytes = input::bytes(body).await?;
    let Wanted { players } = input::json(&bytes)?;
    input::at_most("players", players.len(), limits::PAGE as usize)?;
    let players = players.iter().enumerate().map(|(index, json)| {
        Player::from_json(json).map_err(|error| InvalidField::new(format!("players[{index}]"), error.reason))
    });
    let found = game.lookup(caller.path("board"), players.collect::<Result<_, _>>()?, query.min_seq).await?;
    let entries = query.int64.entries(&found.entries);
    Ok(Json(
        json!({ "as_of_seq": found.as_of_seq, "period": null, "entries": entries, "absent": found.absent }),
    ))
}

/// From the ledger, so it reflects every receipt and has no use for `min_seq`.
pub(crate) async fn standings(caller: Caller, uri: Uri) -> Result<Json<Value>> {
    let (game, PlainQuery { int64, .. }) = (caller.game(Role::Read)?, input::query(&uri)?);
    let player = Player::parse(caller.path("player"))?;
    let found = game.standings(&player).await?;
    let boards = found.boards.iter().map(|(name, own)| {
        let (score, then) = (int64.score(own.standing.score), int64.scores(&own.standing.then));
        (name, json!({ "score": score, "then": then, "achieved_at": own.standing.achieved_at, "results": own.results, "listed": own.listed }))
    });
    Ok(Json(
        json!({ "player": player, "listed": found.status.listed(), "boards": boards.collect::<BTreeMap<_, _>>() }),
    ))
}
