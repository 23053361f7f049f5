//! Who reads a live board, by a key or by a player's token, and how they may keep the answer.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::IntoResponse;
use scoregate_engine::{EngineError, Game, Kind, Rendering, Scope};
use scoregate_model::{InvalidField, Player, Seq};
use serde::Serialize;

use super::caller::{Caller, bearer, named, path_of};
use super::openapi::{Described, Operation, Shown};
use super::{App, Problem, Result};
use crate::auth::{Role, Token};

enum Credential {
    Key(Caller),
    Token(Token, RawPathParams),
}

pub(crate) struct Viewer {
    pub(crate) app: App,
    pub(crate) game: Arc<Game>,
    credential: Credential,
    if_none_match: Option<HeaderValue>,
}

/// A browser's `EventSource` can send no header, so a stream also takes it as a parameter.
fn token_in(parts: &Parts) -> Option<String> {
    let in_query = || {
        let query = parts.uri.query().filter(|_| parts.uri.path().ends_with("/stream"))?;
        form_urlencoded::parse(query.as_bytes())
            .find(|(name, _)| name == "token")
            .map(|(_, token)| token.into_owned())
    };
    bearer(parts).filter(|secret| secret.starts_with(Token::PREFIX)).map(String::from).or_else(in_query)
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let if_none_match = parts.headers.get(header::IF_NONE_MATCH).cloned();
        let Some(signed) = token_in(parts) else {
            let caller = Caller::from_request_parts(parts, app).await?;
            return Ok(Self {
                app: app.clone(),
                game: caller.game(Role::Read)?,
                credential: Credential::Key(caller),
                if_none_match,
            });
        };
        let path = path_of(parts, app).await?;
        let found = app
            .engine
            .game(named(&path, "game"))
            .ok()
            .and_then(|game| Some((Token::read(&signed, game.key())?, game)));
        let Some((token, game)) = found.filter(|(token, _)| token.is_in_force(&app.keys)) else {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unknown_token",
                "this token has ended, or is not one of this game's",
            ));
        };
        if !app.token_rates.allow(game.key().player(&token.player)) {
            let detail =
                format!("this player is over the limit of {} requests a second", app.token_rates.each_second);
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail));
        }
        let viewer =
            Self { app: app.clone(), game, credential: Credential::Token(token, path), if_none_match };
        viewer.check_board().map(|()| viewer)
    }
}

impl Described for Viewer {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs(Some(Role::Read));
        operation.json["security"]
            .as_array_mut()
            .into_iter()
            .for_each(|ways| ways.push(serde_json::json!({ "token": [] })));
    }
}

/// Its hash leaves out `as_of_seq`, which every write moves.
pub(crate) fn rendering(answer: &impl Serialize, as_of_seq: Seq) -> Rendering {
    let text = serde_json::to_string(answer).expect("an answer always serializes");
    let (start, end) = text.split_once(&format!("\"as_of_seq\":{as_of_seq}")).unwrap_or((&text, ""));
    let hash = blake3::Hasher::new().update(start.as_bytes()).update(end.as_bytes()).finalize();
    (text.into(), u128::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])))
}

impl Viewer {
    pub(crate) fn path(&self, name: &str) -> &str {
        match &self.credential {
            Credential::Key(caller) => caller.path(name),
            Credential::Token(_, path) => named(path, name),
        }
    }

    pub(crate) fn holder(&self) -> Option<&Player> {
        if let Credential::Token(token, _) = &self.credential { Some(&token.player) } else { None }
    }

    fn check_board(&self) -> Result<()> {
        match self
            .holder()
            .map(|_| self.game.catalog().boards.get(self.path("board")).map(|board| board.upkeep.is_private))
        {
            // Without the usual hint, which could name a private one.
            Some(None) => Err(EngineError::unknown(Kind::Board, self.path("board")).into()),
            Some(Some(true)) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "private_board",
                "a player's token cannot read this board",
            )),
            _ => Ok(()),
        }
    }

    /// For a stream, which outlasts the check that let it in.
    pub(crate) fn is_in_force(&self) -> bool {
        match &self.credential {
            Credential::Key(caller) => caller.is_in_force(),
            Credential::Token(token, _) => token.is_in_force(&self.app.keys) && self.check_board().is_ok(),
        }
    }

    /// A token's holder sees their own view, whatever they ask for.
    pub(crate) fn scope(&self, asked: Scope, viewer: Option<&str>) -> Result<Scope> {
        if self.holder().is_some() && asked.ranking.is_some() {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "wrong_role",
                "a player's token reads only the live ranking",
            ));
        }
        let viewer = viewer
            .map(Player::parse)
            .transpose()
            .map_err(|error| InvalidField::new("viewer", error.reason))?;
        Ok(Scope { viewer: self.holder().cloned().or(viewer), ..asked })
    }

    pub(crate) fn answer<T>(&self, scope: &Scope, (text, hash): Rendering) -> Shown<T> {
        let tag = HeaderValue::try_from(format!("W/\"{hash:032x}\"")).expect("hex digits fit a header");
        let is_known =
            self.if_none_match.as_ref().and_then(|known| known.to_str().ok()).is_some_and(|known| {
                known
                    .split(',')
                    .any(|known| known.trim().trim_start_matches("W/").as_bytes() == &tag.as_bytes()[2..])
            });
        let mut response = match is_known {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => (
                [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))],
                Bytes::from_owner(Arc::<[u8]>::from(text)),
            )
                .into_response(),
        };
        response.headers_mut().insert(header::ETAG, tag);
        response.headers_mut().extend(
            scope.viewer.as_ref().map(|_| (header::CACHE_CONTROL, HeaderValue::from_static("private"))),
        );
        Shown::new(response)
    }
}
