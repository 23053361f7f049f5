//! Top pages as server-sent events.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::keys::add_key;
use crate::rig::*;
use crate::tokens::token_of;

fn events(client: &Client, query: &str) -> impl Iterator<Item = Value> + use<> {
    let response = client
        .prepare("GET", &format!("/boards/main/stream?min_seq={}&{query}", client.last_seq()))
        .send()
        .unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    BufReader::new(response)
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
}

#[test]
fn a_stream_sends_only_what_changes_and_never_tells_its_holder_of_their_ban() {
    let mut gateway = Gateway::embedded(&format!("top_cache = '0s'\n{SUM}"));
    gateway.play("eve=50 ana=40 bo=30 cy=1");
    let [mut hers, mut others] = ["eve", "cy"]
        .map(|player| events(&gateway, &format!("limit=2&token={}", token_of(&gateway, player))));
    let next = |events: &mut dyn Iterator<Item = Value>| rows(&events.next().unwrap());
    assert_eq!([next(&mut hers), next(&mut others)], ["1:eve=50 2:ana=40"; 2]);
    gateway.play("cy=1");
    gateway.request("PUT", "/players/cy/profile", r#"{"name":"Cy"}"#).is(200);
    gateway.act("/players/eve/ban");
    assert_eq!(next(&mut others), "1:ana=40 2:bo=30");
    gateway.play("eve=1");
    assert_eq!(next(&mut hers), "1:eve=51 2:ana=40");
    gateway.request("PUT", "/players/ana/profile", r#"{"name":"Ana"}"#).is(200);
    assert_like(
        &others.next().unwrap()["entries"],
        json!([{ "profile": { "name": "Ana" } }, { "player": "bo" }]),
    );
    assert_eq!(gateway.metric("scoregate_streams"), Some(2.0));
    gateway.stop();
    assert!(others.next().is_none());
}

#[test]
fn a_player_has_few_streams_and_each_ends_with_its_token() {
    let site = Site::new(Storage::Embedded, SUM);
    let secret = add_key(&site, "admin", "");
    let gateway = site.serve();
    let (admin, backend) = (
        gateway.with_key(&secret),
        crate::keyring::create(&gateway.with_key(&secret), json!({ "name": "backend", "roles": ["read"] })),
    );
    let ana = gateway.with_key(&token_of(&backend, "ana"));
    let mut open: Vec<_> = (0..8).map(|_| events(&ana, "")).collect();
    ana.request("GET", "/boards/main/stream", "").refuses(429, "8 streams");
    admin.request("DELETE", "//v1/keys/backend", "").is(200);
    admin.play("bo=1");
    assert_eq!(Vec::from_iter(open.pop().unwrap().map(|page| rows(&page))), [""]);
}

#[test]
fn a_page_of_another_origin_shows_a_live_top_10() {
    let (runtime, page) = (
        tokio::runtime::Runtime::new().unwrap(),
        std::fs::read_to_string(source("examples/top-10.html")).unwrap(),
    );
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    runtime.spawn(async {
        axum::serve(listener, axum::Router::new().fallback(async move || axum::response::Html(page))).await
    });
    let site = Site::new(Storage::Embedded, &format!("cors_origins = ['{origin}']\n{SUM}"));
    let secret = add_key(&site, "admin", "");
    let gateway = site.serve();
    let (backend, browser) = (gateway.with_key(&secret), Chromium::start());
    backend.submit_all((1..=12).map(|id| result(id, &format!("p{id}"), id, 0)));
    let (board, token) = (format!("{}/v1/games/arena/boards/main", gateway.url), token_of(&backend, "p1"));
    browser.open(&format!("{origin}/#board={board}&player=p1&token={token}"));
    browser.sees("9 p4 4 10 p3 3 You are 12 of 12");
    backend.request("PUT", "/players/p1/profile", r#"{"name":"<b>Ana</b>"}"#).is(200);
    backend.submit(result(13, "p1", 99, 0));
    browser.sees("1 <b>Ana</b> 100 2 p12 12");
    browser.sees("10 p4 4 You are 1 of 12");
}
