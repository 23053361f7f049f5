//! Bad input gets an error that names the field or the limit, and costs its neighbours nothing.

use serde_json::{Value, json};

use crate::rig::*;

fn invalid_results() -> Vec<(&'static str, Value)> {
    let many_tags: serde_json::Map<_, _> = (0..17).map(|tag| (format!("t{tag}"), "x".into())).collect();
    let changes = [
        ("stats.pionts", json!({ "stats": { "pionts": 1 } })),
        ("stats.points", json!({ "stats": { "points": 1.5 } })),
        ("stats.points", json!({ "stats": { "points": "9223372036854775808" } })),
        ("stats.points", json!({ "stats": { "points": [1] } })),
        ("stats", json!({ "stats": null })),
        ("palyer", json!({ "palyer": "a" })),
        ("player", json!({ "player": "" })),
        ("player", json!({ "player": "a\u{0}b" })),
        ("player", json!({ "player": "é".repeat(129) })),
        ("at", json!({ "at": "yesterday" })),
        ("at", json!({ "at": "2026-01-01T00:00:00" })),
        ("at", json!({ "at": "5000-01-01T00:00:00Z" })),
        ("outcome", json!({ "outcome": "tie" })),
        ("duration_ms", json!({ "duration_ms": -1 })),
        ("tags", json!({ "tags": many_tags })),
    ];
    changes.into_iter().map(|(field, change)| (field, with(result("bad", "a", 1, 0), change))).collect()
}

#[test]
fn an_invalid_result_names_its_field() {
    let gateway = Gateway::embedded(SUM);
    for (field, sent) in invalid_results() {
        assert_like(
            &gateway.try_post("/results", sent).refuses(422, field),
            json!({ "code": "invalid", "field": field }),
        );
    }
    assert_eq!(gateway.top(), "");
}

#[test]
fn the_valid_items_of_a_batch_still_go_in() {
    for gateway in Gateway::on_both(SUM) {
        let invalid = invalid_results();
        let sent = invalid.iter().enumerate().flat_map(|(id, (_, bad))| [bad.clone(), result(id, "a", 1, 0)]);
        let answer =
            gateway.post("/batches", json!({ "results": sent.chain([json!(7)]).collect::<Vec<_>>() }));
        for ((field, _), pair) in invalid.iter().zip(items(&answer["receipts"]).chunks(2)) {
            assert_like(
                &pair.into(),
                json!([{ "id": "bad", "error": { "status": 422, "field": field } }, { "verdict": "accepted" }]),
            );
        }
        assert_eq!(gateway.top(), format!("1:a={}", invalid.len()));
    }
}

#[test]
fn an_atomic_batch_goes_in_whole_or_not_at_all() {
    let gateway = Gateway::embedded(SUM);
    let mut results = vec![result(1, "a", 1, 0), result(2, "", 1, 0)];
    gateway.try_post("/batches?atomic=true", json!({ "results": results })).refuses(422, "player");
    assert_eq!(gateway.top(), "");
    results[1] = result(2, "b", 1, 1);
    gateway.post("/batches?atomic=true", json!({ "results": results }));
    assert_eq!(gateway.top(), "1:a=1 2:b=1");
}

#[test]
fn what_is_not_json_is_a_400_with_its_place() {
    let gateway = Gateway::embedded(SUM);
    for body in [&b""[..], b"{\"id\": ", b"{} x", b"\xff\xfe", &b"[".repeat(100_000)] {
        assert_eq!(
            gateway.request("POST", "/results", body.to_vec()).refuses(400, "line 1")["code"],
            "unparseable"
        );
    }
}

#[test]
fn each_limit_is_named() {
    let gateway = Gateway::embedded(&format!("{SUM}initial_layout = 'wide'\n{WIDE}"));
    gateway.request("POST", "/results", vec![b' '; 9 << 20]).refuses(413, "8 MiB");
    gateway.try_post("/batches", json!({ "results": vec![0; 5_001] })).refuses(413, "5000");
    gateway.try_post("/boards/main/lookup", json!({ "players": vec!["a"; 1_001] })).refuses(413, "1000");
    for (path, named) in [
        ("top?limit=1001", "limit: must be from 1 to the limit of 1000"),
        ("top?limit=many", "limit"),
        ("top?limt=3", "`limit`"),
        ("top?offset=10001", "10000"),
        ("top?cursor=nonsense", "cursor"),
        ("top?min_seq=999", "min_seq"),
        ("players/a/around?span=101", "limit of 100"),
    ] {
        gateway.request("GET", &format!("/boards/main/{path}"), "").refuses(422, named);
    }
}

#[test]
fn what_does_not_exist_is_a_404_with_its_own_code() {
    let gateway = Gateway::embedded(SUM);
    for (method, path, code) in [
        ("GET", "//v1/games/nope/boards", "unknown_game"),
        ("GET", "/boards/mian/top", "unknown_board"),
        ("POST", "/boards/main/layouts/nope/diffs", "unknown_layout"),
        ("GET", "/results/nope", "unknown_result"),
        ("POST", "/players/nope/ban", "unknown_player"),
        ("GET", "/cases/x", "unknown_case"),
        ("GET", "/nope", "unknown_route"),
    ] {
        assert_eq!(gateway.request(method, path, "").refuses(404, "there is no")["code"], code);
    }
}

#[test]
fn a_bad_configuration_names_its_line_its_key_and_the_nearest_name() {
    let site = Site::new(Storage::Embedded, "");
    let start = "[games.g]\nstats = ['points']\n[games.g.boards.b]\nstat = 'points'\n";
    for (rest, expected) in [
        ("opertor = 'sum'", &["line 5", "opertor", "`operator`"][..]),
        ("operator = 'summ'", &["line 5", "games.g.boards.b.operator", "`sum`"]),
        ("operator = sum", &["line 5", "operator"]),
        ("operator = 'sum'\nthen = [{ stat = 'pints' }]", &["line 6", "then.0.stat", "`points`"]),
        (
            "operator = 'sum'\n[games.g.boards.b.layouts.w]\nsharding = 'hash'\nshards = 257",
            &["line 8", "shards", "256"],
        ),
        ("operator = 'sum'\n[games.g.boards.b.layouts.w]\nranker = 'next'", &["line 7", "[rankers]"]),
        (
            "operator = 'sum'\n[games.g.rules.r]\nkind = 'rate'\nmax = 1\nwindow = 'soon'",
            &["line 9", "window", "duration"],
        ),
        ("operator = 'sum'\n[keys.k]\nroles = ['read']\nsha256 = 'abc'", &["line 8", "keys.k.sha256"]),
    ] {
        site.write("bad.toml", format!("{start}{rest}"));
        let ran = site.run("check -c bad.toml").exits(2);
        expected.iter().for_each(|part| assert_has(&ran.err, part));
    }
}

#[test]
fn a_bare_list_a_wrong_route_and_a_filter_without_bounds_say_what_to_do() {
    let gateway = Gateway::embedded(SUM);
    gateway.try_post("/batches", json!([result(1, "a", 1, 0)])).refuses(422, r#"{"results": [...]}"#);
    gateway.request("GET", "//v1/v1/games", "").refuses(404, "/v1/v1/games");
    gateway
        .try_post("/voids", json!({ "filter": { "stat": "points" }, "dry_run": false }))
        .refuses(422, "min or max");
}

#[test]
fn zero_times_are_mistakes() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}[rules.young]\nkind = 'new_account'\nmin_age = '7d'\nfallback = 'first_seen'"
    )) {
        for zero in ["1970-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "1970-01-21T10:53:45.600Z"] {
            let dated = |field: &str| json!({ "id": format!("{field}{zero}"), "player": format!("{field}{zero}"), "stats": { "points": 1 }, field: zero });
            assert_eq!(gateway.try_post("/results", dated("at")).refuses(422, "before 1971")["field"], "at");
            assert_eq!(gateway.backfill([dated("at")])[0]["verdict"], "accepted");
            assert_eq!(gateway.submit(dated("account_created_at"))["listed"], false);
        }
    }
}

#[test]
fn a_backfill_from_the_year_1_counts_on_every_kind_of_period() {
    let periods = [
        "cron = '0 5 * * MON'",
        "cron = '0 0 1 6 *', zone = 'America/Los_Angeles'",
        "cron = '0 * * * *', zone = 'Asia/Tokyo'",
        "every = '1 month'",
    ];
    let boards = periods
        .iter()
        .enumerate()
        .map(|(n, period)| format!("{}period = {{ {period} }}\n", SUM.replace("main", &format!("b{n}"))));
    for gateway in Gateway::on_both(&boards.collect::<String>()) {
        let at = "0001-01-01T00:00:00Z";
        gateway.backfill([with(result(1, "a", 5, 0), json!({ "at": at }))]);
        for board in 0..periods.len() {
            assert_eq!(rows(&gateway.read(&format!("b{board}/top?period={at}"))), "1:a=5");
        }
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_name_or_an_id_that_no_path_can_hold_is_refused() {
    let gateway = Gateway::embedded(SUM);
    for (field, dots) in ["id", "player", "match"].into_iter().flat_map(|field| [(field, "."), (field, "..")])
    {
        assert_eq!(
            gateway
                .try_post("/results", with(result(1, "a", 1, 1), json!({ field: dots })))
                .refuses(422, "URL")["field"],
            field
        );
    }
    assert_has(&gateway.run("rank main ..").exits(2).err, "path cannot hold");
    for (id, player) in (1..).zip(["...", "./.", "%2e", "a/../b", "\\", "?#"]) {
        gateway.submit(result(id, player, id, id));
        gateway.top();
        assert_has(&gateway.run(&format!("rank main {player}")).exits(0).out, player);
    }
}
