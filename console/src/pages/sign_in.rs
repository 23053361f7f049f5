//! Signing in and out, and the first page.

use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect};
use cookie::{Cookie, SameSite};
use maud::html;
use scoregate_gateway::{App, Raw, Role, refuse_other_sites};
use serde::Deserialize;

use crate::frame::{COOKIE, Failure, Page, Visitor, bare, own_path, parse_form, sign_in_page};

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

pub(super) async fn sign_in(State(app): State<App>, parts: Parts, body: Raw) -> Page {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Form {
        secret: String,
        wanted: String,
    }
    refuse_other_sites(&parts)?;
    let Form { secret, wanted } = parse_form(&body.bytes)?;
    let refusal = match app.keys.find(secret.trim()) {
        None => Some("This key is not known."),
        Some(key) => (!key.has(Role::Read)).then_some("This key may not read boards."),
    };
    if refusal.is_some() {
        return Err(Failure::SignIn { wanted, refusal });
    }
    let token = app.sessions.begin(secret.trim()).await?;
    let is_https =
        parts.headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie =
        Cookie::build((COOKIE, token)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(own_path(&wanted))).into_response())
}

pub(super) async fn sign_out(visitor: Visitor, body: Raw) -> Page {
    visitor.form::<Vec<(String, String)>>(&body)?;
    visitor.caller.app.sessions.end(&visitor.token).await?;
    Ok(([(header::SET_COOKIE, Cookie::build(COOKIE).path("/").removal().to_string())], Redirect::to("/"))
        .into_response())
}
