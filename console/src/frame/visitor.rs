//! Who is at the console: the cookie that stands for their key, and their forms' tokens.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use cookie::Cookie;
use maud::{Markup, html};
use scoregate_engine::Scope;
use scoregate_gateway::{App, Caller, Problem, Raw, refuse_other_hosts, refuse_other_sites};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::{Failure, parts};

pub(crate) const COOKIE: &str = "scoregate_session";

pub(crate) struct Visitor {
    pub(crate) caller: Caller,
    pub(crate) uri: Uri,
    pub(crate) token: String,
    /// The page that led here, or nothing.
    pub(crate) sent_from: String,
}

impl FromRequestParts<App> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        refuse_other_sites(parts)?;
        let (key, token) = if app.keys.is_open() {
            refuse_other_hosts(parts)?;
            (None, app.sessions.open_token.clone())
        } else {
            let token = cookie(parts, COOKIE).unwrap_or_default();
            let (wanted, refusal) = if parts.method == Method::GET {
                (parts.uri.to_string(), None)
            } else {
                let ended = "Your sign-in has ended, so nothing was done. Sign in and send it again: what you typed is kept.";
                (sent_from(parts).unwrap_or_default(), Some(ended))
            };
            let game = game_in(parts.uri.path());
            let key = app.sessions.key(&token, &app.keys, game).await?;
            (Some(key.ok_or_else(|| Failure::sign_in(app, &wanted, refusal))?), token)
        };
        Ok(Self {
            caller: Caller::new(parts, app, key).await?,
            uri: parts.uri.clone(),
            token,
            sent_from: sent_from(parts).unwrap_or_default(),
        })
    }
}

pub(super) fn game_in(page: &str) -> Option<&str> {
    page.strip_prefix("/console/")?.split('/').next()
}

fn sent_from(parts: &Parts) -> Option<String> {
    let page: Uri = parts.headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
    Some(page.path_and_query()?.to_string())
}

pub(crate) fn cookie(parts: &Parts, name: &str) -> Option<String> {
    let lines = parts.headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().into())
}

/// Not as the API reads a query: a browser sends an empty field for none, and repeats a name for a list.
pub(crate) fn parse_form<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Failure> {
    let reader = serde_html_form::Deserializer::from_bytes(encoded);
    Ok(serde_path_to_error::deserialize(reader).map_err(|error| Problem::of_field(&error, "."))?)
}

impl Visitor {
    pub(crate) fn query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        parse_form(self.uri.query().unwrap_or_default().as_bytes())
    }

    fn csrf(&self) -> String {
        hex::encode(Sha256::digest(format!("form {}", self.token)))
    }

    /// Refuses a form that none of this visitor's own pages made.
    pub(crate) fn form<T: DeserializeOwned>(&self, Raw { bytes, .. }: &Raw) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Signed {
            csrf: Option<String>,
        }

        // Hashes are compared, so the time that it takes says nothing about the token.
        if Sha256::digest(parse_form::<Signed>(bytes)?.csrf.unwrap_or_default())
            != Sha256::digest(self.csrf())
        {
            let detail = "this form is out of date, so nothing was done; open its page again";
            return Err(Failure::from(Problem::new(StatusCode::FORBIDDEN, "cross_site", detail))
                .back_to(own_path(&self.sent_from)));
        }
        parse_form(bytes)
    }

    /// A form that posts to one of the game's pages, or to a path that begins with a slash.
    pub(crate) fn post(&self, page: &str, hidden: &[(&str, &str)], content: Markup) -> Markup {
        html! {
            form method="post" action=(if page.starts_with('/') { page.into() } else { self.link(page, &[]) }) {
                input type="hidden" name="csrf" value=(self.csrf());
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (content)
            }
        }
    }

    pub(crate) fn link(&self, page: &str, query: &[(&str, &str)]) -> String {
        parts::with_query(&format!("/console/{}/{page}", self.caller.path("game")), query)
    }

    pub(crate) fn table_link(&self, board: &str, scope: &Scope, more: &[(&str, &str)]) -> String {
        self.scoped_link("boards", board, scope, more)
    }

    pub(crate) fn scoped_link(
        &self,
        page: &str,
        board: &str,
        scope: &Scope,
        more: &[(&str, &str)],
    ) -> String {
        let tags: Vec<_> =
            scope.tags.iter().map(|(name, value)| (format!("tags.{name}"), value.as_str())).collect();
        let mut query = vec![("board", board), ("period", scope.period.as_deref().unwrap_or_default())];
        query.extend(tags.iter().map(|(name, value)| (name.as_str(), *value)));
        self.link(page, &[&query, more].concat())
    }

    /// This page, without the notice of what was just done.
    pub(crate) fn here(&self) -> String {
        let query: Vec<(String, String)> = self.query().unwrap_or_default();
        let kept: Vec<_> = query
            .iter()
            .filter(|pair| pair.0 != "done")
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        parts::with_query(self.uri.path(), &kept)
    }

    pub(crate) fn name(&self) -> String {
        self.caller.actor(None).name().into()
    }

    /// Which page that is depends on their role in that game.
    pub(crate) fn first_page(&self, game: &str) -> String {
        format!("/console/{game}/")
    }
}

/// A path that a form named, if it is one of the console's own.
pub(crate) fn own_path(path: &str) -> &str {
    if path.starts_with("/console/") && path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "/" }
}
