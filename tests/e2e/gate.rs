//! What it takes to make a shadow live.

use serde_json::{Value, json};

use crate::rig::*;

#[test]
fn an_identical_shadow_is_promoted_on_every_gateway_and_can_be_rolled_back() {
    let mut gateway = Gateway::on_servers(&format!("{SUM}{WIDE}"));
    let other = gateway.site.serve();
    gateway.play("a=1 b=2");
    assert_has(&gateway.run("shadow promote main wide").exits(0).out, "wide is live");
    wait_until("the other gateway follows", || other.get("/boards/main/layouts")["live"] == "wide");
    gateway.restart();
    gateway.play("c=3");
    assert_eq!(gateway.top(), "1:c=3 2:b=2 3:a=1");
    gateway.promote("wide", &Value::Null).refuses(409, "already live");
    gateway.wait_for_layout("default");
    gateway.promote("default", &Value::Null).is(200);
    assert_eq!(gateway.get("/boards/main/layouts")["live"], "default");
}

#[test]
fn a_diverged_shadow_needs_a_report_of_that_pair_with_the_same_causes() {
    let bare = "[boards.main.layouts.bare]\nencoding = 'plain'";
    let gateway = Gateway::embedded(&format!("{BEST}initial_layout = 'legacy'\n{}{bare}", packed("1e7")));
    gateway.submit_all([result(1, "a", 100, 0), result(2, "b", 101, 120 * 86_400)]);
    let (spill_only, other_pair) = (gateway.diff("default"), gateway.diff("bare"));
    assert_has(&gateway.run("shadow promote main default").exits(1).err, "accept it");
    gateway.promote("default", &other_pair["id"]).refuses(409, "not of these two layouts");
    gateway.promote("default", &json!(999)).refuses(409, "no report");

    gateway.submit_all([result(3, "c", 7, 0), result(4, "d", 7, 0)]);
    gateway.promote("default", &spill_only["id"]).refuses(409, "now shows tie_order");
    let both = gateway.diff("default");
    gateway.run(&format!("shadow promote main default --accept {}", both["id"])).exits(0);
    assert_eq!(gateway.top(), "1:b=101 2:a=100 3:c=7 4:d=7");
    gateway.promote("legacy", &Value::Null).refuses(409, "diverged");
    gateway.promote("legacy", &both["id"]).is(200);
}

#[test]
fn a_damaged_shadow_is_never_promoted_until_it_is_rebuilt() {
    let gateway = Gateway::on_servers(&format!("{SUM}[boards.main.layouts.bare]\nencoding = 'plain'"));
    gateway.play("a=1 b=2");
    gateway.wait_for_layout("bare");
    gateway.site.redis().run::<()>("ZADD", (&gateway.sorted_sets("bare")[0], 0, "a"));
    let report = gateway.diff("bare");
    assert_like(
        &report,
        json!({ "verdict": "diverged", "rank_changed": 0, "causes": { "candidate": { "stale": 1 } } }),
    );
    gateway.promote("bare", &report["id"]).refuses(409, "1 stale");
    gateway.run("rebuild main bare").exits(0);
    gateway.promote("bare", &Value::Null).is(200);
    wait_until("the old generation is swept", || gateway.sorted_sets("bare").len() == 1);
}

fn with_own_redis(redis: &Redis, live: &str) -> Gateway {
    let gateway = Gateway::on_servers(&format!(
        "[rankers]\nnext = '{}'\n{SUM}initial_layout = '{live}'\n{WIDE}ranker = 'next'",
        redis.url()
    ));
    gateway.play("a=1");
    gateway.wait_for_layout("wide");
    gateway
}

#[test]
fn a_shadow_whose_redis_is_away_holds_nothing_up_and_keeps_the_gate_shut() {
    for frozen in [false, true] {
        let mut redis = Redis::start();
        let gateway = with_own_redis(&redis, "default");
        if frozen {
            redis.freeze()
        } else {
            redis.kill()
        }
        gateway.play("b=2");
        let live = gateway.get(&format!("/boards/main/top?min_seq={}", gateway.last_seq()));
        assert_eq!(rows(&live), "1:b=2 2:a=1");
        gateway.get("//readyz");
        assert_like(
            &gateway.act("/boards/main/layouts/wide/diffs"),
            json!({ "verdict": "inconclusive", "unreadable": "wide" }),
        );
        gateway.promote("wide", &Value::Null).refuses(409, "inconclusive");
        wait_until("the shadow is seen to fail", || gateway.layout("wide")["state"] == "failing");
        assert_eq!(gateway.layout("wide")["lag"], 1);

        if frozen {
            redis.thaw()
        } else {
            redis.restart()
        }
        gateway.play("c=3");
        assert_like(&gateway.diff("wide"), json!({ "verdict": "identical", "players": 3 }));
    }
}

#[test]
fn a_shadow_that_equals_the_ledger_can_replace_an_unreachable_live_layout() {
    let mut redis = Redis::start();
    let gateway = with_own_redis(&redis, "wide");
    redis.kill();
    gateway.play("b=2");
    let unanswered = gateway.request("GET", "/boards/main/players/a", "");
    assert_eq!((unanswered.status, unanswered.headers.contains_key("retry-after")), (503, true));
    assert_eq!(gateway.promote("default", &Value::Null).is(200)["report"]["against"], "ledger");
    assert_eq!(gateway.top(), "1:b=2 2:a=1");
}

#[test]
fn the_default_layout_can_be_dropped_once_it_is_not_live() {
    let gateway = Gateway::on_servers(&format!("{SUM}{WIDE}"));
    gateway.play("a=1");
    gateway.site.configure(&format!("{SUM}default_layout = false\n{WIDE}"));
    assert_has(&gateway.run("apply").exits(2).err, "default_layout");
    gateway.site.configure(&format!("{SUM}default_layout = false\ninitial_layout = 'wide'\n{WIDE}"));
    assert_has(&gateway.run("apply").exits(2).err, "is live");
    gateway.run("shadow promote main wide").exits(0);
    assert_has(&gateway.run("apply").exits(0).out, "removed layout default of main");
    wait_until("its sets are gone", || gateway.sorted_sets("default").is_empty());
    assert_eq!(gateway.top(), "1:a=1");
}

#[test]
fn a_change_of_tie_rule_is_rolled_back_on_the_report_that_let_it_in() {
    for gateway in Gateway::on_both(&format!("{SUM}[boards.main.layouts.recent]\nties = 'latest'")) {
        gateway.play("a=5 b=5");
        let report = gateway.diff("recent");
        gateway.promote("recent", &report["id"]).is(200);
        assert_eq!(gateway.top(), "1:b=5 2:a=5");
        gateway.promote("default", &serde_json::Value::Null).refuses(409, "diverged");
        gateway.promote("default", &report["id"]).is(200);
        assert_eq!(gateway.top(), "1:a=5 2:b=5");
    }
}

#[test]
fn a_diff_against_a_board_with_nobody_on_it_is_inconclusive() {
    for gateway in Gateway::on_both(&format!("{SUM}[boards.empty]\nstat = 'coins'\noperator = 'sum'")) {
        gateway.play("a=5 b=3");
        for boards in ["main --with-board empty", "empty --with-board main"] {
            let shown = gateway.run(&format!("shadow diff {boards}")).exits(2).out;
            assert_has(&shown, "inconclusive\nNo verdict: nobody is listed on empty.");
        }
    }
}
