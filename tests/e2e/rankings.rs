//! Changing what a board means: shadows, reports, the gate, and periods.

use serde_json::{Value, json};

use crate::formulas::scored;
use crate::rig::*;

const NEXT: &str = "[boards.main.rankings.next]\nscore = 'stats.points + stats.level * 10'\n";

fn promote(client: &Client, ranking: &str, accept: &Value) -> Answer {
    client.try_post(&format!("/boards/main/rankings/{ranking}/promote"), json!({ "accept": accept }))
}

fn diff(client: &Client, ranking: &str) -> Value {
    client.act(&format!("/boards/main/rankings/{ranking}/diffs"))
}

fn apply(gateway: &Gateway, settings: &str, flags: &str) -> Ran {
    gateway.site.configure(settings);
    gateway.run(&format!("apply{flags}"))
}

fn three_players() -> [Value; 4] {
    [("a", 30, 0), ("b", 20, 0), ("c", 5, 0), ("c", 5, 4)]
        .into_iter()
        .zip(1..)
        .map(|((player, points, level), id)| scored(id, player, json!({ "points": points, "level": level })))
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

#[test]
fn a_report_shows_who_moves_and_why_and_calls_none_of_it_a_fault() {
    let board = format!(
        "{SUM}period = {{ every = '1 day' }}\nprize_ranks = 2\ntiers = [{{ name = 'gold', top = 1 }}]\n"
    );
    let gateway = Gateway::embedded(&format!("{board}{NEXT}"));
    gateway.backfill(three_players());
    let report = diff(&gateway, "next");
    assert_like(
        &report,
        json!({ "subject": "rankings", "verdict": "diverged", "rank_changed": 3, "wrong": { "live": 0, "candidate": 0 } }),
    );
    let crossing = |kind, enter, leave| json!({ "kind": kind, "enter": [{ "player": enter }], "leave": [{ "player": leave }] });
    let rise = json!({ "player": "c", "live": { "rank": 3, "score": 10 }, "candidate": { "rank": 1, "score": 50, "tier": "gold" } });
    let zones = json!([crossing("paid", "c", "b"), crossing("tier", "c", "a"), { "kind": "board", "entering": 0, "leaving": 0 }]);
    assert_like(
        &report["movement"],
        json!({ "zones": zones, "rises": [rise], "falls": [{ "player": "a" }, { "player": "b" }] }),
    );

    let kept = format!("/boards/main/diffs/{}", report["id"]);
    let why = json!([{ "score": { "live": 10, "candidate": 50 }, "results": [{ "id": "4", "live": 5, "candidate": 45 }] }]);
    assert_like(&gateway.get(&format!("{kept}?player=c"))["movement"]["explanations"], why);
    gateway.request("GET", &format!("{kept}?player=nobody"), "").is(404);
    gateway.site.write("log.jsonl", three_players().map(|sent| format!("{sent}\n")).concat());
    gateway.site.run("replay log.jsonl --player c --html replayed.html").exits(1);
    let printed = gateway.run("shadow diff main --ranking next --player c").exits(1).out;
    for shown in
        [text(&gateway.get(&format!("{kept}?format=html"))), gateway.site.read("replayed.html"), printed]
    {
        ["Enter the paid places (top 2)", "Largest falls", "10 under default, and 50 under next"]
            .iter()
            .for_each(|part| assert_has(&shown, part));
        assert!(!shown.contains("wrong") && !shown.contains(" fault"), "{shown}");
    }
    gateway.request("DELETE", "/players/c", "").is(200);
    assert_eq!(gateway.get(&kept)["movement"]["rises"][0]["player"], "(erased)");
}

#[test]
fn the_gate_needs_a_report_on_the_same_two_definitions_if_anybody_moves() {
    let same = "[boards.main.rankings.same]\nscore = 'stats.points * 2'\n";
    for gateway in Gateway::on_both(&format!("{SUM}{WIDE}{NEXT}{same}")) {
        gateway.submit_all(three_players());
        assert_eq!(rows(&gateway.read("main/top?ranking=next")), "1:c=50 2:a=30 3:b=20");
        let (first_page, other) = (gateway.read("main/top?limit=1"), diff(&gateway, "same"));
        let stale =
            promote(&gateway, "next", &Value::Null).refuses(409, "players would move")["report"]["id"]
                .clone();
        promote(&gateway, "next", &other["id"]).refuses(409, "not of these two rankings");
        let tiered = format!("{SUM}{WIDE}{NEXT}tiers = [{{ name = 'gold', top = 1 }}]\n{same}");
        apply(&gateway, &tiered, "").exits(0);
        promote(&gateway, "next", &stale).refuses(409, "not of these two rankings");

        let accepted = diff(&gateway, "next")["id"].clone();
        promote(&gateway, "next", &accepted).is(200);
        assert_eq!(
            (gateway.top(), &gateway.get("/boards/main/rankings")["live"]),
            ("1:c=50 2:a=30 3:b=20".into(), &json!("next"))
        );
        assert_eq!(
            rows(&gateway.read(&format!("main/top?cursor={}", text(&first_page["next"])))),
            "2:b=20 3:c=10"
        );
        assert_has(
            &apply(&gateway, &tiered.replace("* 10", "* 11"), "").exits(2).err,
            "would change what an existing board means",
        );
        assert_has(&apply(&gateway, SUM, " --prune").exits(2).err, "is live");

        gateway.wait_for_layout("wide");
        gateway.promote("wide", &Value::Null).is(200);
        promote(&gateway, "default", &accepted).is(200);
        assert_eq!(
            (gateway.top(), &gateway.get("/boards/main/layouts")["live"]),
            ("1:a=30 2:b=20 3:c=10".into(), &json!("wide"))
        );
        promote(&gateway, "same", &Value::Null).is(200);
        assert_has(&gateway.get("/decisions").to_string(), "promoted the ranking same of main");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_ranking_whose_sets_differ_from_the_ledger_is_not_promoted() {
    let gateway = Gateway::on_servers(SUM);
    gateway.submit(result(0, "still", -5, 0));
    gateway.top();
    let live = gateway.sorted_sets("default");
    apply(&gateway, &format!("{SUM}{NEXT}"), "").exits(0);
    gateway.submit_all(three_players());
    let (report, redis) = (diff(&gateway, "next"), gateway.site.redis());
    let key = gateway.sorted_sets("default").into_iter().find(|key| !live.contains(key)).unwrap();
    redis.run::<()>("ZADD", (&key, 1, &redis.run::<Vec<Vec<u8>>>("ZRANGE", (&key, 0, 0))[0]));
    promote(&gateway, "next", &report["id"]).refuses(409, "rebuild it");
    gateway.run("rebuild main --ranking next").exits(0);
    gateway.run(&format!("shadow promote main --ranking next --accept {}", report["id"])).exits(0);
}

#[test]
fn a_period_keeps_the_ranking_that_was_live_at_its_end_even_once_that_is_dropped() {
    let seasons = |end: &str| {
        format!(
            "{SUM}period = {{ seasons = [{{ name = 'one', start = '{}', end = '{end}' }}] }}\ngrace = '0s'\nsettle = 'manual'\n",
            time(0)
        )
    };
    for gateway in Gateway::on_both(&format!("{}{NEXT}", seasons("2100-01-01T00:00:00Z"))) {
        gateway.submit_all(three_players());
        let accepted = diff(&gateway, "next")["id"].clone();
        promote(&gateway, "next", &accepted).is(200);
        let ended = seasons(&format!("{:.3}", jiff::Timestamp::now()));
        apply(&gateway, &format!("{ended}{NEXT}"), "").exits(0);
        promote(&gateway, "default", &accepted).is(200);
        let settle = || gateway.post("/boards/main/settle", json!({ "period": "one" }))["revision"].clone();
        let read = |route: &str| rows(&gateway.read(&format!("main/{route}?period=one")));
        assert_eq!(
            (settle(), ["top", "settlement"].map(read)),
            (json!(1), ["1:c=50 2:a=30 3:b=20"; 2].map(String::from))
        );

        apply(&gateway, &format!("{ended}rankings.third = {{ stat = 'level' }}"), " --prune").exits(0);
        assert_eq!(column(&gateway.get("/boards/main/rankings")["rankings"], "name"), "default third");
        assert_like(
            &gateway.get("/boards/main/periods")["periods"],
            json!([{ "revision": 1, "outdated": false }]),
        );
        gateway.backfill([scored(9, "b", json!({ "level": 9 }))]);
        assert_eq!(
            (settle(), ["top", "settlement"].map(read)),
            (json!(2), ["1:b=110 2:c=50 3:a=30"; 2].map(String::from))
        );
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_shadow_changes_no_verdict_and_no_receipt() {
    let huge = "[boards.main.rankings.huge]\nscore = 'stats.points * 4000000000000000000'\n";
    let gateway = Gateway::embedded(&format!("{SUM}{huge}"));
    let receipts = gateway.play("a=2 a=2 a=3");
    assert_eq!(
        [column(&receipts, "verdict"), column(&receipts, "unscored")],
        ["accepted accepted accepted", "null null null"]
    );
    assert_eq!(rows(&gateway.read("main/top?ranking=huge")), format!("1:a={}", i64::MAX));
    gateway.play("a=2");
    promote(&gateway, "huge", &Value::Null).is(200);
    gateway.act("/results/1/void");
    assert_eq!(rows(&gateway.read("main/top?ranking=default")), "1:a=7");
}

#[test]
fn a_board_with_openings_keeps_its_score() {
    let opening = json!({ "openings": [{ "board": "main", "player": "old", "score": 7, "achieved_at": time(0), "through": time(0) }] });
    let gateway = Gateway::embedded(&format!("{SUM}{NEXT}"));
    assert_has(
        &gateway.post("/openings", opening.clone())["receipts"][0]["error"].to_string(),
        "its ranking next has another `score`",
    );
    apply(&gateway, SUM, " --prune").exits(0);
    gateway.post("/openings", opening);
    gateway.play("new=7");
    assert_has(&apply(&gateway, &format!("{SUM}{NEXT}"), "").exits(2).err, "a board with openings");
    apply(&gateway, &format!("{SUM}rankings.recent = {{ ties = 'latest' }}"), "").exits(0);
    assert_eq!(
        [gateway.top(), rows(&gateway.read("main/top?ranking=recent"))],
        ["1:old=7 2:new=7", "1:new=7 2:old=7"]
    );
}

#[test]
fn the_gate_goes_by_the_running_window_though_nobody_has_played_today() {
    let gateway = Gateway::embedded(&format!(
        "{SUM}period = {{ every = '1 day', last = 7 }}\nrankings.next = {{ operator = 'best' }}"
    ));
    let played = |id, player, points, days: i64| {
        with(
            result(id, player, points, 0),
            json!({ "at": jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days) }),
        )
    };
    gateway.backfill([
        played(1, "a", 100, 7),
        played(2, "a", 3, 1),
        played(3, "a", 3, 1),
        played(4, "b", 5, 1),
    ]);
    promote(&gateway, "next", &Value::Null).refuses(409, "players would move");
}

#[test]
fn a_rollback_finds_its_segments_whole_however_many_the_other_ranking_made() {
    let gateway = Gateway::embedded(&format!(
        "{SUM}segment_by = ['region']\nmax_segments = 1\nrankings.next = {{ stat = 'level' }}"
    ));
    let tagged = |id, region, stats| with(scored(id, "a", stats), json!({ "tags": { "region": region } }));
    gateway.submit_all([tagged(1, "eu", json!({ "points": 1 })), tagged(2, "us", json!({ "level": 1 }))]);
    let accepted = diff(&gateway, "next")["id"].clone();
    promote(&gateway, "next", &accepted).is(200);
    gateway.submit(tagged(3, "eu", json!({ "points": 2, "level": 1 })));
    promote(&gateway, "default", &accepted).is(200);
    assert_eq!(rows(&gateway.read("main/top?tags.region=eu")), "1:a=3");
}

#[test]
fn a_period_takes_no_opening_that_its_retired_ranking_could_not_keep() {
    let daily = format!("{SUM}period = {{ every = '1 day' }}\nrankings.next = {{ best_of = 0 }}\n");
    let gateway = Gateway::embedded(&format!("{daily}best_of = 2"));
    promote(&gateway, "next", &Value::Null).is(200);
    apply(&gateway, &daily, "").exits(0);
    let opening = json!({ "board": "main", "period": "2026-01-01", "player": "old", "score": 7, "achieved_at": time(0), "through": time(0) });
    assert_has(
        &gateway.post("/openings", json!({ "openings": [opening] }))["receipts"][0]["error"].to_string(),
        "`best_of`",
    );
}

#[test]
fn a_shadow_has_no_period_settled_that_the_board_never_had() {
    let gateway = Gateway::embedded(&format!("{SUM}period = {{ every = '1 day' }}\n{NEXT}"));
    gateway.backfill([scored(1, "a", json!({ "level": 1 })), result(2, "b", 1, crate::periods::DAY)]);
    wait_until("the later one is settled", || {
        gateway.try_read("GET", "main/settlement?period=2026-01-02", "").status == 200
    });
    gateway.try_read("GET", "main/settlement?period=2026-01-01", "").is(404);
}
