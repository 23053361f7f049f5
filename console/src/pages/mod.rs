//! A file for each page or form, and the paths that lead there.

mod act;
mod boards;
mod bulk;
mod case;
mod explanation;
mod export;
mod player;
mod prizes;
mod queue;
mod ring;
mod rules;
mod search;
mod shadows;
mod sign_in;
mod tables;
mod trail;
mod voiding;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use scoregate_gateway::App;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

pub fn routes() -> Router<App> {
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let of_a_game = [
        ("", get(sign_in::first_page)),
        ("queue", get(queue::page)),
        ("queue.csv", get(export::queue)),
        ("queue.xlsx", get(export::queue)),
        ("next", get(queue::next)),
        ("search", get(search::page)),
        ("bulk", get(queue::page).post(bulk::decide)),
        ("cases/{id}", get(case::page).post(case::decide)),
        ("rings/{id}", get(ring::page).post(ring::decide)),
        ("prizes", get(prizes::page).post(prizes::advance)),
        ("player", get(player::page)),
        ("why", get(explanation::page)),
        ("act", post(act::act)),
        ("boards", get(boards::page)),
        ("shadows", get(shadows::page).post(shadows::run)),
        ("reports/{board}/{id}", get(shadows::report)),
        ("rules", get(rules::page)),
        ("void", get(voiding::page).post(voiding::run)),
        ("trail", get(trail::page)),
        ("trail.csv", get(export::trail)),
        ("trail.xlsx", get(export::trail)),
    ];
    let router = of_a_game.into_iter().fold(Router::new(), |router, (path, handlers)| {
        router.route(&format!("/console/{{game}}/{path}"), handlers)
    });
    router
        .route("/", get(sign_in::home))
        .route("/sign-in", post(sign_in::sign_in))
        .route("/sign-in/sso", get(sign_in::to_provider))
        .route(crate::frame::provider::CALLBACK, get(sign_in::from_provider))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/console.css", asset("text/css", include_str!("../../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript", include_str!("../../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .layer(map_response(harden))
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
