//! Signing in and out, and the first page.

use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect};
use cookie::{Cookie, SameSite};
use maud::html;
use scoregate_gateway::{App, Raw, Role, new_secret, refuse_other_sites};
use serde::Deserialize;

use crate::frame::provider::{Attempt, CALLBACK};
use crate::frame::{COOKIE, Failure, Page, Visitor, bare, cookie, own_path, parse_form, sign_in_page};

/// The cookie that holds a sign-in's secret while the browser is at the provider.
const ATTEMPT: &str = "scoregate_attempt";

pub(super) async fn home(visitor: Result<Visitor, Failure>) -> Page {
    let visitor = match visitor {
        Err(Failure::SignIn { has_provider, .. }) => {
            return Ok(sign_in_page("", None, has_provider).into_response());
        }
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

pub(super) async fn first_page(visitor: Visitor) -> Redirect {
    Redirect::to(&visitor.link(if visitor.caller.has(Role::Review) { "queue" } else { "boards" }, &[]))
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
        None => Some("This key is not known, or has ended."),
        Some(key) => (!key.has(Role::Read)).then_some("This key may not read boards."),
    };
    if refusal.is_some() {
        return Err(Failure::sign_in(&app, &wanted, refusal));
    }
    let is_https =
        parts.headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let_in(&app, &parts, app.sessions.begin(secret.trim()).await?, is_https, &wanted).await
}

/// The browser's earlier sign-in ends, or signing out would leave that one's cookie working.
async fn let_in(app: &App, parts: &Parts, token: String, is_https: bool, wanted: &str) -> Page {
    if let Some(earlier) = cookie(parts, COOKIE) {
        app.sessions.end(&earlier).await?;
    }
    let cookie =
        Cookie::build((COOKIE, token)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_https);
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(own_path(wanted))).into_response())
}

fn provider_failed(app: &App, wanted: &str, error: &(dyn std::error::Error + 'static)) -> Failure {
    let causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    tracing::warn!(error = causes.join(": "), "signing in through the provider failed");
    Failure::sign_in(
        app,
        wanted,
        Some("Signing in through your provider failed. The gateway's log says why."),
    )
}

pub(super) async fn to_provider(State(app): State<App>, parts: Parts) -> Page {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Params {
        wanted: String,
    }
    let Params { wanted } = parse_form(parts.uri.query().unwrap_or_default().as_bytes())?;
    let (settings, (secret, _)) =
        (app.sessions.sso.as_ref().ok_or_else(|| Failure::sign_in(&app, &wanted, None))?, new_secret());
    let url = Attempt { settings, secret: &secret }
        .begin()
        .await
        .map_err(|error| provider_failed(&app, &wanted, &*error))?;
    let cookie = Cookie::build((ATTEMPT, format!("{secret}.{}", hex::encode(wanted))))
        .path(CALLBACK)
        .http_only(true)
        .same_site(SameSite::Lax);
    let cookie =
        cookie.secure(settings.url.starts_with("https:")).max_age(cookie::time::Duration::minutes(15));
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(&url)).into_response())
}

pub(super) async fn from_provider(State(app): State<App>, parts: Parts) -> Page {
    #[derive(Deserialize)]
    struct Params {
        state: Option<String>,
        code: Option<String>,
        error: Option<String>,
    }
    let (Params { state, code, error }, kept) =
        (parse_form(parts.uri.query().unwrap_or_default().as_bytes())?, cookie(&parts, ATTEMPT));
    let (secret, wanted) = kept.as_deref().and_then(|kept| kept.split_once('.')).unzip();
    let wanted =
        wanted.and_then(|wanted| String::from_utf8(hex::decode(wanted).ok()?).ok()).unwrap_or_default();
    let refuse = |reason| Failure::sign_in(&app, &wanted, Some(reason));
    let attempt =
        app.sessions.sso.as_ref().zip(secret).map(|(settings, secret)| Attempt { settings, secret });
    let attempt = attempt
        .filter(|attempt| Some(attempt.state()) == state)
        .ok_or_else(|| refuse("That sign-in did not begin in this browser, or took too long. Try again."))?;
    let Some(code) = code else {
        tracing::warn!(error, "the provider refused a sign-in");
        return Err(refuse("Your provider did not sign you in."));
    };
    let person = attempt.finish(code).await.map_err(|error| provider_failed(&app, &wanted, &*error))?;
    if person.groups.is_empty() {
        return Err(refuse("You are in none of the groups that may use this console."));
    }
    let_in(
        &app,
        &parts,
        app.sessions.begin_as(&person).await?,
        attempt.settings.url.starts_with("https:"),
        &wanted,
    )
    .await
}

pub(super) async fn sign_out(visitor: Visitor, body: Raw) -> Page {
    visitor.form::<Vec<(String, String)>>(&body)?;
    visitor.caller.app.sessions.end(&visitor.token).await?;
    Ok(([(header::SET_COOKIE, Cookie::build(COOKIE).path("/").removal().to_string())], Redirect::to("/"))
        .into_response())
}
