//! The risk desk's pages, rendered on the server. They work without the script, which adds only shortcuts.

mod act;
mod boards;
mod bulk;
mod case;
mod export;
mod frame;
mod parts;
mod player;
mod plot;
mod queue;
mod rules;
mod shadows;
mod sweep;
mod trail;
mod visitor;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};

use self::frame::Failure;
use crate::App;

type Page = Result<Response, Failure>;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn routes() -> Router<App> {
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], content))
    };
    let of_a_game = [
        ("queue", get(queue::page)),
        ("queue.csv", get(export::queue)),
        ("next", get(queue::next)),
        ("search", get(queue::search)),
        ("bulk", post(bulk::decide)),
        ("cases/{id}", get(case::page).post(case::decide)),
        ("player", get(player::page)),
        ("act", post(act::act)),
        ("boards", get(boards::page)),
        ("shadows", get(shadows::page).post(shadows::run)),
        ("reports/{board}/{id}", get(shadows::report)),
        ("rules", get(rules::page)),
        ("void", get(sweep::page).post(sweep::run)),
        ("trail", get(trail::page)),
        ("trail.csv", get(export::trail)),
    ];
    let router = of_a_game.into_iter().fold(Router::new(), |router, (path, handlers)| {
        router.route(&format!("/console/{{game}}/{path}"), handlers)
    });
    router
        .route("/", get(visitor::home))
        .route("/sign-in", post(visitor::sign_in))
        .route("/sign-out", post(visitor::sign_out))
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
