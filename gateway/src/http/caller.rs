//! Who is calling. A handler reaches its game only by naming the role that it needs.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use scoregate_engine::{Actor, EngineError, Game, Kind};
use scoregate_model::InvalidField;

use super::openapi::{Described, Operation};
use super::problem::Problem;
use super::{App, Result};
use crate::auth::{Key, Role, Token};

pub struct Caller {
    pub app: App,
    /// None on a gateway without keys.
    key: Option<Arc<Key>>,
    path: RawPathParams,
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        refuse_tokens(parts)?;
        let key = if app.keys.is_open() {
            refuse_other_sites(parts).and(refuse_other_hosts(parts)).map(|()| None)?
        } else {
            Some(key(parts, app)?)
        };
        Self::new(parts, app, key).await
    }
}

/// Behind a proxy the whole world would seem to be this machine, and so be an admin of an open gateway.
pub(crate) async fn refuse_proxies(State(app): State<App>, request: Request, next: Next) -> Response {
    let is_of_a_proxy = |name: &str| {
        ["forwarded", "via"].contains(&name)
            || ["x-forwarded", "x-original-", "x-envoy-"].iter().any(|start| name.starts_with(start))
            || ["-real-ip", "client-ip", "-connecting-ip"].iter().any(|end| name.ends_with(end))
    };
    if app.keys.is_open() && request.headers().keys().any(|name| is_of_a_proxy(name.as_str())) {
        let detail = "without keys, a gateway answers nothing that came through a proxy; `scoregate key new` makes one";
        return Problem::new(StatusCode::FORBIDDEN, "proxied", detail).into_response();
    }
    next.run(request).await
}

/// An open gateway trusts its own machine, but not the pages that a browser there has open.
pub fn refuse_other_sites(parts: &Parts) -> Result<()> {
    let is_foreign =
        parts.headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    if is_foreign && !parts.method.is_safe() {
        let detail = "this takes no writes from other sites' pages";
        return Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", detail));
    }
    Ok(())
}

/// Another site could point a name of its own at this machine, and so pass for the same origin.
pub fn refuse_other_hosts(parts: &Parts) -> Result<()> {
    let authority =
        parts.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = authority.as_ref().map_or("localhost", |authority| authority.host().trim_matches(['[', ']']));
    if host == "localhost" || host.parse::<IpAddr>().is_ok() {
        return Ok(());
    }
    let detail = "without keys, a gateway answers only at localhost or an IP address";
    Err(Problem::new(StatusCode::FORBIDDEN, "cross_site", detail))
}

pub(super) async fn path_of(parts: &mut Parts, app: &App) -> Result<RawPathParams> {
    let path = RawPathParams::from_request_parts(parts, app).await;
    Ok(path.map_err(|_| InvalidField::new("path", "must be percent-encoded UTF-8"))?)
}

pub(super) fn named<'a>(path: &'a RawPathParams, name: &str) -> &'a str {
    path.iter().find(|(known, _)| *known == name).map_or("", |(_, value)| value)
}

pub(super) fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, secret) = parts.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}

/// Also on a gateway without keys, so that a game's client behaves there as it will in production.
fn refuse_tokens(parts: &Parts) -> Result<()> {
    if bearer(parts).is_some_and(|secret| secret.starts_with(Token::PREFIX)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "wrong_role",
            "this needs a key; a player's token only reads live boards",
        ));
    }
    Ok(())
}

fn key(parts: &Parts, app: &App) -> Result<Arc<Key>> {
    let (code, detail) = match bearer(parts).map(|secret| app.keys.find(secret)) {
        Some(Some(key)) => return Ok(key),
        Some(None) => (
            "unknown_key",
            "this key is not known, has expired or is revoked; a gateway reads those of its file when it starts",
        ),
        None => ("missing_key", "send a key as `Authorization: Bearer SECRET`"),
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, code, detail))
}

fn check_role(key: &Key, role: Role) -> Result<()> {
    let detail = || format!("this needs the role {role}, which the key {} lacks", key.name);
    if key.has(role) { Ok(()) } else { Err(Problem::new(StatusCode::FORBIDDEN, "wrong_role", detail())) }
}

impl Caller {
    pub async fn new(parts: &mut Parts, app: &App, key: Option<Arc<Key>>) -> Result<Self> {
        if let Some(key) = &key
            && let (Some(limiter), Some(rate)) = (&key.limiter, key.settings.requests_per_second)
            && limiter.check().is_err()
        {
            let detail = format!("the key {} is over its limit of {rate} requests_per_second", key.name);
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail));
        }
        Ok(Self { app: app.clone(), key, path: path_of(parts, app).await? })
    }

    /// For a parameter that needs more than its route does. The request has been counted against its key already.
    pub(crate) fn check_role(parts: &Parts, app: &App, role: Role) -> Result<()> {
        refuse_tokens(parts)?;
        if app.keys.is_open() { Ok(()) } else { key(parts, app).and_then(|key| check_role(&key, role)) }
    }

    pub fn has(&self, role: Role) -> bool {
        self.key.as_ref().is_none_or(|key| key.has(role))
    }

    /// None for all.
    pub(crate) fn games(&self) -> Option<&std::collections::BTreeSet<String>> {
        self.key.as_ref()?.settings.games.as_ref()
    }

    /// Whether it reaches all of these, which None is every game.
    pub(crate) fn covers(&self, games: Option<&std::collections::BTreeSet<String>>) -> bool {
        self.key.as_ref().is_none_or(|key| key.covers(games))
    }

    /// Whether it would be let in now.
    pub(super) fn is_in_force(&self) -> bool {
        self.key.as_ref().map_or(self.app.keys.is_open(), |key| self.app.keys.is_active(&key.name))
    }

    pub(crate) fn key_name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.name.as_str())
    }

    pub fn game_names(&self) -> Vec<String> {
        let names = self.app.engine.games().into_iter().map(|game| game.name().to_owned());
        names.filter(|name| self.reaches(name)).collect()
    }

    pub(crate) fn reaches(&self, game: &str) -> bool {
        self.key.as_ref().is_none_or(|key| key.reaches(game))
    }

    /// The number in the path that names one of `kind`.
    pub fn id(&self, kind: Kind) -> Result<i64> {
        Ok(self.path("id").parse().map_err(|_| EngineError::unknown(kind, self.path("id")))?)
    }

    pub fn path(&self, name: &str) -> &str {
        named(&self.path, name)
    }

    /// Checks the role, and the game if the path names one, whether or not that exists yet.
    pub fn require(&self, role: Role) -> Result<()> {
        let forbidden = |code, detail| Err(Problem::new(StatusCode::FORBIDDEN, code, detail));
        self.key.iter().try_for_each(|key| check_role(key, role))?;
        match &self.key {
            Some(key) if self.path.iter().any(|(name, game)| name == "game" && !key.reaches(game)) => {
                forbidden("wrong_game", format!("the key {} is not for this game", key.name))
            }
            _ => Ok(()),
        }
    }

    pub fn game(&self, role: Role) -> Result<Arc<Game>> {
        self.require(role)?;
        Ok(self.app.engine.game(self.path("game"))?)
    }

    pub fn actor(&self, note: Option<String>) -> Actor {
        Actor { by: self.key.as_ref().map(|key| key.name.clone()), note }
    }
}

/// Callers who have a role, each with what `$reach` finds: the game that the path names, or nothing.
macro_rules! callers {
    ($($name:ident: $role:ident, $reach:ident -> $reached:ty;)*) => {$(
        pub(crate) struct $name(pub(crate) Caller, pub(crate) $reached);

        impl FromRequestParts<App> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                let caller = Caller::from_request_parts(parts, app).await?;
                caller.$reach(Role::$role).map(|reached| Self(caller, reached))
            }
        }

        impl Described for $name {
            fn describe(operation: &mut Operation<'_>) {
                operation.needs(Some(Role::$role));
            }
        }
    )*};
}

callers!(
    Submitter: Submit, game -> Arc<Game>;
    Reader: Read, game -> Arc<Game>;
    Reviewer: Review, game -> Arc<Game>;
    Admin: Admin, game -> Arc<Game>;
    Definer: Admin, require -> ();
    Scraper: Metrics, require -> ();
);
