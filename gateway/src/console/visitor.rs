//! Who is at the console: signing in with a key, the cookie that stands for it, and forms' tokens.

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect};
use cookie::{Cookie, SameSite};
use maud::{Markup, html};
use scoregate_engine::{EngineError, Scope, wall_time};
use scoregate_model::{InvalidField, Span};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::frame::{Failure, bare};
use super::{Page, parts};
use crate::caller::{Caller, refuse_other_hosts, refuse_other_sites};
use crate::input::Raw;
use crate::{App, Problem, Role, new_secret};

const COOKIE: &str = "scoregate_session";
const SIGN_IN_LASTS: Span = Span(12 * 3_600_000);

pub(super) struct Visitor {
    pub(super) caller: Caller,
    pub(super) uri: Uri,
    token: String,
}

impl FromRequestParts<App> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        refuse_other_sites(parts)?;
        let (key, token) = if app.keys.is_open() {
            refuse_other_hosts(parts)?;
            (None, app.open_token.clone())
        } else {
            let lines = parts.headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
            let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == COOKIE);
            let token = cookie.map(|cookie| cookie.value().to_owned()).unwrap_or_default();
            let hash = app
                .engine
                .ledger()
                .signed_in(&Sha256::digest(&token), wall_time())
                .await
                .map_err(EngineError::from)?;
            let wanted = if parts.method == Method::GET { parts.uri.to_string() } else { String::new() };
            (
                Some(
                    hash.and_then(|hash| app.keys.by_hash(&hash).cloned())
                        .ok_or(Failure::SignIn { wanted, refusal: None })?,
                ),
                token,
            )
        };
        Ok(Self { caller: Caller::new(parts, app, key).await?, uri: parts.uri.clone(), token })
    }
}

/// Not as the API reads a query: a browser sends an empty field for none, and repeats a name for a list.
fn parse<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Failure> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(encoded)).map_err(|error| {
        InvalidField::new(
            error.path().to_string(),
            scoregate_model::with_nearest_name(&error.inner().to_string()),
        )
        .into()
    })
}

impl Visitor {
    pub(super) fn query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        parse(self.uri.query().unwrap_or_default().as_bytes())
    }

    fn csrf(&self) -> String {
        hex::encode(Sha256::digest(format!("form {}", self.token)))
    }

    /// Refuses a form that none of this visitor's own pages made.
    pub(super) fn form<T: DeserializeOwned>(&self, Raw { bytes, .. }: &Raw) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Signed {
            csrf: Option<String>,
        }

        // Hashes are compared, so the time that it takes says nothing about the token.
        if Sha256::digest(parse::<Signed>(bytes)?.csrf.unwrap_or_default()) != Sha256::digest(self.csrf()) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "cross_site",
                "this form is out of date; open its page again",
            )
            .into());
        }
        parse(bytes)
    }

    /// A form that posts to one of the game's pages, or to a path that begins with a slash.
    pub(super) fn post(&self, page: &str, hidden: &[(&str, &str)], content: Markup) -> Markup {
        html! {
            form method="post" action=(if page.starts_with('/') { page.into() } else { self.link(page, &[]) }) {
                input type="hidden" name="csrf" value=(self.csrf());
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (content)
            }
        }
    }

    pub(super) fn link(&self, page: &str, query: &[(&str, &str)]) -> String {
        parts::with_query(&format!("/console/{}/{page}", self.caller.path("game")), query)
    }

    pub(super) fn table_link(&self, board: &str, scope: &Scope, more: &[(&str, &str)]) -> String {
        let tags: Vec<_> =
            scope.tags.iter().map(|(name, value)| (format!("tags.{name}"), value.as_str())).collect();
        let mut query = vec![("board", board), ("period", scope.period.as_deref().unwrap_or_default())];
        query.extend(tags.iter().map(|(name, value)| (name.as_str(), *value)));
        self.link("boards", &[&query, more].concat())
    }

    /// This page, without the notice of what was just done.
    pub(super) fn here(&self) -> String {
        let query: Vec<(String, String)> = self.query().unwrap_or_default();
        let kept: Vec<_> = query
            .iter()
            .filter(|pair| pair.0 != "done")
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect();
        parts::with_query(self.uri.path(), &kept)
    }

    pub(super) fn name(&self) -> String {
        self.caller.actor(None).name().into()
    }

    pub(super) fn first_page(&self, game: &str) -> String {
        format!("/console/{game}/{}", if self.caller.has(Role::Review) { "queue" } else { "boards" })
    }
}

/// A path that a form named, if it is one of the console's own.
pub(super) fn own_path(path: &str) -> &str {
    if path.starts_with("/console/") && path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "/" }
}

pub(super) async fn home(visitor: Result<Visitor, Failure>) -> Page {
    let visitor = match visitor {
        Err(Failure::SignIn { .. }) => return Ok(sign_in_page("", None).into_response()),
        visitor => visitor?,
    };
    Ok(match visitor.caller.game_names().first() {
        Some(game) => Redirect::to(&visitor.first_page(game)).into_response(),
        None => bare("No games", html! {
            p { "This key reaches no game. Define one in the configuration, and run " code { "scoregate apply" } "." }
            (visitor.post("/sign-out", &[], html! { button { "Sign out" } }))
        }).into_response(),
    })
}

pub(super) fn sign_in_page(wanted: &str, refusal: Option<&str>) -> impl IntoResponse + use<> {
    bare(
        "Sign in",
        html! {
            form.stack method="post" action="/sign-in" {
                @if let Some(refusal) = refusal { p.notice.bad role="alert" { (refusal) } }
                input type="hidden" name="wanted" value=(wanted);
                label { "Your key's secret" input type="password" name="secret" required autofocus autocomplete="current-password"; }
                button.primary { "Sign in" }
                p.muted { "An admin makes one with " code { "scoregate key new NAME --roles review" } "." }
            }
        },
    )
}

pub(super) async fn sign_in(State(app): State<App>, parts: Parts, body: Raw) -> Page {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Form {
        secret: String,
        wanted: String,
    }
    refuse_other_sites(&parts)?;
    let Form { secret, wanted } = parse(&body.bytes)?;
    let refusal = match app.keys.find(secret.trim()) {
        None => Some("This key is not known."),
        Some(key) => (!key.has(Role::Read)).then_some("This key may not read boards."),
    };
    if refusal.is_some() {
        return Err(Failure::SignIn { wanted, refusal });
    }
    let ((token, _), now) = (new_secret(), wall_time());
    let (token_hash, key_hash) = (Sha256::digest(&token), Sha256::digest(secret.trim()));
    app.engine
        .ledger()
        .sign_in(&token_hash, &key_hash, now, now + SIGN_IN_LASTS)
        .await
        .map_err(EngineError::from)?;
    let is_https =
        parts.headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie =
        Cookie::build((COOKIE, token)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(own_path(&wanted))).into_response())
}

pub(super) async fn sign_out(visitor: Visitor, body: Raw) -> Page {
    visitor.form::<Vec<(String, String)>>(&body)?;
    visitor
        .caller
        .app
        .engine
        .ledger()
        .sign_out(&Sha256::digest(&visitor.token), wall_time())
        .await
        .map_err(EngineError::from)?;
    Ok(([(header::SET_COOKIE, Cookie::build(COOKIE).path("/").removal().to_string())], Redirect::to("/"))
        .into_response())
}
