//! What a player sees with their own token.

use serde_json::{Value, json};

use crate::keyring::create;
use crate::keys::add_key;
use crate::periods::DAILY;
use crate::rig::*;
use crate::support::board;

pub(crate) fn token_of(backend: &Client, player: &str) -> String {
    text(&backend.act(&format!("/players/{player}/tokens"))["token"])
}

/// Every read that a token has, with all but its place in the log.
fn all_reads(client: &Client, board: &str, more: &str) -> Vec<Value> {
    let mut paths: Vec<_> = [
        "top?",
        "top?limit=2&offset=2",
        "top?limit=1&offset=6",
        "top?offset=7",
        "top?from_rank=3&to_rank=4",
        "top?min_score=20&max_score=30",
        "rank?score=25",
        "rank?score=30",
    ]
    .map(String::from)
    .into();
    paths.extend(
        ["a", "b", "c", "d", "e", "f", "g"]
            .iter()
            .flat_map(|player| [format!("players/{player}?"), format!("players/{player}/around?span=1")]),
    );
    let read = |path: &str| {
        let answer = client.try_read("GET", &format!("{board}/{path}{more}"), "");
        assert!(answer.status == 200 || answer.body["code"] == "not_listed", "{answer:?}");
        with(answer.body, json!({ "as_of_seq": 0, "request_id": 0 }))
    };
    let mut pages: Vec<_> = paths.iter().map(|path| read(path)).collect();
    let cursors: Vec<_> = pages
        .iter()
        .flat_map(|page| [&page["next"], &page["previous"]])
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    pages.extend(cursors.iter().map(|cursor| read(&format!("top?limit=2&cursor={cursor}"))));
    let found = client
        .try_read("POST", &format!("{board}/lookup?{more}"), r#"{"players":["a","c","d","g","nobody"]}"#)
        .is(200);
    pages.push(with(found, json!({ "as_of_seq": 0 })));
    pages
}

#[test]
fn a_hidden_player_gets_the_answers_that_they_got_when_they_were_listed() {
    let layout =
        |name: &str, keys: &str| board(name, &format!("initial_layout = 'own'\nlayouts.own = {{ {keys} }}"));
    let boards = [
        board("main", "tiers = [{ name = 'gold', percent = 30 }]\nshow_tags = ['car']"),
        board("shared", "ranks = 'shared'"),
        board("dense", "ranks = 'dense'\norder = 'asc'"),
        layout("hashed", "sharding = 'hash', shards = 3"),
        layout("ranged", "sharding = 'range', bounds = [25]"),
        layout("hot", "hot = 3"),
        board("past", &format!("{DAILY}keep = '0s'")),
        board("clans", "group_by = 'clan'\nranks = 'dense'"),
        layout("guilds", "sharding = 'range', bounds = [35]") + "group_by = 'clan'\nshow_tags = ['car']\n",
    ];
    for gateway in Gateway::on_both(&format!("token_requests_per_second = 100000\n{}", boards.concat())) {
        // One is alone in a group, one is in two, and one lifts theirs into a tie.
        let scores = [
            ("a", 50, "a"),
            ("b", 30, "b"),
            ("c", 20, "b"),
            ("c", 10, "c"),
            ("d", 30, "d"),
            ("e", 20, "e"),
            ("f", 15, "c"),
            ("g", 10, "e"),
        ];
        gateway.backfill(scores.iter().zip(0..).map(|((player, points, clan), id)| {
            with(
                result(id, player, *points, id),
                json!({ "tags": { "car": format!("red-{id}"), "secret": "zq", "clan": clan } }),
            )
        }));
        let tables = [
            ("main", ""),
            ("shared", ""),
            ("dense", ""),
            ("hashed", ""),
            ("ranged", ""),
            ("hot", ""),
            ("clans", ""),
            ("guilds", ""),
            ("past", "&period=2026-01-01"),
        ];
        let seen = |client: &Client| tables.map(|(board, more)| all_reads(client, board, more));
        let listed = seen(&gateway);
        assert!(!json!(listed).to_string().contains("zq"));
        for player in ["a", "c", "g"] {
            gateway.act(&format!("/players/{player}/ban"));
            for (now, before) in
                seen(&gateway.with_key(&token_of(&gateway, player))).concat().iter().zip(listed.concat())
            {
                assert_eq!(*now, before, "{player}");
            }
            assert_eq!(all_reads(&gateway, "main", &format!("&viewer={player}")), listed[0]);
            // Nobody else sees them, by the shared page or by asking as they would.
            let other = gateway.with_key(&token_of(&gateway, "b"));
            assert_eq!(other.read(&format!("main/top?viewer={player}"))["total"], 6);
            other.try_read("GET", &format!("main/players/{player}?as=self"), "").is(404);
            gateway.act(&format!("/players/{player}/unban"));
        }
    }
}

#[test]
fn neither_a_merged_name_nor_a_cached_page_tells_of_a_ban() {
    let gateway = Gateway::embedded(&format!("top_cache = '1h'\n{SUM}"));
    gateway.play("a=1 guest=2 b=9");
    crate::merges::merge(&gateway, "guest", "a");
    gateway.act("/players/a/ban");
    let own = gateway.with_key(&token_of(&gateway, "guest"));
    let seen = || rows(&own.get("/boards/main/top"));
    assert_eq!([gateway.top(), seen()], ["1:b=9", "1:b=9 2:a=3"]);
    gateway.act("/players/a/unban");
    assert_eq!(seen(), "1:b=9 2:a=3");
}

#[test]
fn a_token_is_kept_from_private_boards_has_a_rate_and_ends_with_its_key() {
    let site = Site::new(
        Storage::Embedded,
        &format!("token_requests_per_second = 5\n{SUM}{}private = true", SUM.replace("main", "secret")),
    );
    let secret = add_key(&site, "admin", "");
    let gateway = site.serve();
    let admin = gateway.with_key(&secret);
    let backend = create(&admin, json!({ "name": "backend", "roles": ["read"] }));
    let [ana, bo] = ["ana", "bo"].map(|player| gateway.with_key(&token_of(&backend, player)));
    assert_eq!(ana.request("GET", "/boards/main/top", "").headers["cache-control"], "private");
    assert_eq!(ana.request("GET", "/boards/secret/top", "").is(403)["code"], "private_board");
    assert!(!ana.request("GET", "/boards/secre/top", "").is(404).to_string().contains("secret"));
    backend.get("/boards/secret/top");
    backend.try_post("/players/ana/tokens", json!({ "expires_in": "2d" })).refuses(422, "a day at most");
    wait_until("the limit bites", || ana.request("GET", "/boards/main/top", "").status == 429);
    bo.get("/boards/main/top");
    admin.request("DELETE", "//v1/keys/backend", "").is(200);
    assert_eq!(bo.request("GET", "/boards/main/top", "").is(401)["code"], "unknown_token");
}

#[test]
fn lookups_that_never_end_leave_room_for_results() {
    use std::io::Write;
    let gateway = Gateway::embedded(&format!("token_requests_per_second = 100000\n{SUM}"));
    let (token, size) = (token_of(&gateway, "eve"), 8 << 20);
    let head = format!(
        "POST /v1/games/arena/boards/main/lookup HTTP/1.1\r\nAuthorization: Bearer {token}\r\nContent-Length: {size}\r\n\r\n"
    );
    let stall = |()| {
        let mut connection = std::net::TcpStream::connect(&gateway.url["http://".len()..]).unwrap();
        connection.write_all(&[head.as_bytes(), &vec![b' '; size - 1]].concat()).unwrap();
        connection
    };
    // The probe can take room from one that is still arriving, so each round brings more.
    let mut stalled = Vec::from([(); 3].map(stall));
    wait_until("their room is full", || {
        stalled.push(stall(()));
        gateway.request("POST", "/boards/main/lookup", " ".repeat(1 << 20)).status == 503
    });
    gateway
        .submit_all((0..5_000).map(|id| with(result(id, "ana", 1, 0), json!({ "match": "m".repeat(250) }))));
}

#[test]
fn a_page_is_compressed_and_not_sent_again_until_it_changes() {
    let gateway = Gateway::embedded(&format!(
        "top_cache = '0s'\ncors_origins = ['https://play.example.com']\n{SUM}{}",
        crate::rules::CAP
    ));
    gateway.submit_all((0..50).map(|id| result(id, &format!("p{id}"), id, 0)));
    let ask = |path: &str, name: &str, value: &str| {
        gateway.send(
            gateway.prepare("GET", &format!("{path}?min_seq={}", gateway.last_seq())).header(name, value),
        )
    };
    let zipped = ask("/boards/main/top", "accept-encoding", "gzip");
    assert_eq!(zipped.headers["content-encoding"], "gzip");
    let tag = zipped.headers["etag"].to_str().unwrap();
    gateway.submit(result("rejected", "eve", 9_000, 0));
    assert_eq!(ask("/boards/main/top", "if-none-match", tag).is(304), "");
    gateway.submit(result("counted", "p1", 1, 0));
    ask("/boards/main/top", "if-none-match", tag).is(200);

    let is_shared =
        |path, origin| ask(path, "origin", origin).headers.contains_key("access-control-allow-origin");
    let asked = [
        ("/boards/main/top", "https://play.example.com"),
        ("/boards/main/top", "https://other.example.com"),
        ("/cases", "https://play.example.com"),
    ];
    assert_eq!(asked.map(|(path, origin)| is_shared(path, origin)), [true, false, false]);
    gateway.site.configure(&format!("cors_origins = ['https://play.example.com/']\n{SUM}"));
    assert_has(&gateway.site.run("check").exits(2).err, "no path");
}
