//! Bans, probations and exemptions last as long as they should.

use serde_json::{Value, json};

use crate::corrections::correction;
use crate::prizes::in_seconds;
use crate::rig::*;
use crate::rules::{CAP, RATE};

const YOUNG: &str = "[rules.young]\nkind = 'new_account'\nmin_age = '7d'\n";
const FAR: &str = "2100-01-01T00:00:00Z";

#[test]
fn a_new_ban_never_shortens_one_in_force() {
    for gateway in Gateway::on_both(SUM) {
        gateway.play("x=100 y=70 clock=60 a=50");
        gateway.act("/players/x/ban");
        gateway.post("/players/y/ban", json!({ "until": FAR }));
        let soon = json!({ "until": in_seconds(2) });
        ["x", "y"]
            .iter()
            .for_each(|player| drop(gateway.post(&format!("/players/{player}/ban"), soon.clone())));
        gateway.post("/players/clock/ban", soon);
        wait_until("the time has come", || gateway.top() != "1:a=50");
        assert_eq!(gateway.top(), "1:clock=60 2:a=50");
    }
}

#[test]
fn a_ban_outlives_an_erasure_until_it_is_lifted() {
    for gateway in Gateway::on_both(SUM) {
        gateway.play("x=1 y=1 free=1");
        gateway.act("/players/x/ban");
        gateway.post("/players/y/ban", json!({ "until": FAR }));
        let erase = |player| drop(gateway.request("DELETE", &format!("/players/{player}"), "").is(200));
        ["x", "y", "free"].into_iter().for_each(erase);

        assert_eq!(column(&gateway.play("x=5 free=2"), "listed"), "false true");
        let opening =
            json!({ "board": "main", "player": "y", "score": 9, "achieved_at": time(0), "through": time(0) });
        gateway.post("/openings", json!({ "openings": [opening] }));
        assert_eq!(gateway.top(), "1:free=2");
        assert_has(&text(&gateway.get("/decisions")["decisions"][0]["summary"]), "carried over the ban");
        gateway.run("audit").exits(0);

        gateway.act("/players/x/unban");
        erase("x");
        gateway.play("x=7");
        assert_eq!(gateway.top(), "1:x=7 2:free=2");
    }
}

#[test]
fn results_that_a_ban_left_held_are_back_in_review_after_an_unban() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}action = 'hold'")) {
        gateway.play("a=500 b=600");
        ["a", "b"].iter().for_each(|player| drop(gateway.decide(player, "ban")));
        gateway.play("b=700");
        for (player, case, results) in [("a", 1, "1"), ("b", 3, "2 3")] {
            gateway.act(&format!("/players/{player}/unban"));
            let open = gateway.open_case(player);
            assert_eq!((&open["id"], column(&open["results"], "id").as_str()), (&json!(case), results));
            gateway.decide(player, "approve");
        }
        assert_eq!(gateway.top(), "1:b=1300 2:a=500");
    }
}

fn created(id: &str, player: &str, seconds_ago: i64) -> Value {
    json!({ "id": id, "player": player, "stats": { "points": 1 }, "account_created_at": in_seconds(-seconds_ago) })
}

#[test]
fn a_probation_is_the_latest_that_an_unvoided_result_gives() {
    for gateway in Gateway::on_both(&format!("{SUM}{YOUNG}")) {
        let is_listed = || gateway.get("/players/veteran/standings")["listed"] == true;
        gateway.submit_all([
            created("right", "veteran", 9_999_999),
            created("wrong", "veteran", 60),
            created("again", "veteran", 90),
        ]);
        assert_eq!(gateway.submit(correction("fixed", "wrong", "veteran", 1))["listed"], false);
        gateway.act("/results/again/void");
        assert!(is_listed());
        gateway.act("/results/again/restore");
        assert!(!is_listed());
        assert_eq!(
            gateway.submit(with(created("fixed too", "veteran", 9_999_999), json!({ "replaces": "again" })))
                ["listed"],
            true
        );
        assert_eq!(gateway.top(), "1:veteran=3");
        gateway.run("audit").exits(0);
        assert_eq!(gateway.run("backtest --retroactive --json").exits(0).json()["findings_changed"], 0);
    }
}

#[test]
fn a_probation_that_a_reviewer_ended_does_not_come_back_with_the_next_result() {
    for gateway in Gateway::on_both(&format!("{SUM}{YOUNG}{CAP}")) {
        let first = ["ended", "exempt", "other"].map(|player| created(player, player, 60));
        gateway.submit_all(first.clone());
        gateway.request("DELETE", "/players/ended/probation", "").is(200);
        for (player, rule) in [("exempt", "young"), ("other", "cap")] {
            gateway.post("/exemptions", json!({ "player": player, "rules": [rule], "until": FAR }));
        }
        let next =
            first.map(|result| with(result.clone(), json!({ "id": format!("next {}", result["id"]) })));
        assert_eq!(column(&gateway.submit_all(next), "listed"), "true true false");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_probation_from_first_sight_is_the_same_in_whichever_order_results_arrive() {
    let gateway = Gateway::embedded(&format!("{SUM}{YOUNG}fallback = 'first_seen'\n{CAP}"));
    let played = |player: &str, days_ago: i64| json!({ "id": format!("{player}{days_ago}"), "player": player, "stats": { "points": 1 }, "at": in_seconds(-86_400 * days_ago) });
    let receipts = gateway.submit_all([played("a", 9), played("a", 3), played("b", 3), played("b", 9)]);
    assert_eq!(column(&receipts, "listed"), "true true false true");
    assert_eq!(gateway.read("main/top")["total"], 2);
    gateway.act("/results/b9/void");
    assert_eq!(
        gateway.submit(with(played("b", 400), json!({ "stats": { "points": 999 } })))["verdict"],
        "rejected"
    );
    assert_eq!(gateway.top(), "1:a=2");
    gateway.run("audit").exits(0);
}

#[test]
fn a_new_exemption_adds_to_the_old_and_must_end_in_the_future() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}{RATE}")) {
        gateway.play("g1=1 g1=1");
        let exemption = |rule: &str, until: &str| json!({ "player": "g1", "rules": [rule], "until": until });
        gateway.try_post("/exemptions", exemption("cap", &time(99))).refuses(422, "until");
        for (rule, until) in [("cap", FAR), ("fast", FAR), ("cap", "2099-01-01T00:00:00Z")] {
            gateway.post("/exemptions", exemption(rule, until));
        }
        assert_eq!(gateway.play("g1=500")[0]["findings"], json!([]));
        assert_has(&column(&gateway.get("/rules")["exemptions"], "until"), "2100-01-01");

        gateway.request("DELETE", "/exemptions", r#"{"player":"g1","rules":["cap"]}"#).is(200);
        assert_eq!(column(&gateway.play("g1=500")[0]["findings"], "rule"), "cap");
        gateway.request("DELETE", "/exemptions", r#"{"player":"g1"}"#).is(200);
        assert_eq!(gateway.get("/rules")["exemptions"], json!([]));
    }
}

#[test]
fn a_ban_within_a_longer_one_stands_when_that_is_undone() {
    let gateway = Gateway::embedded(SUM);
    gateway.play("a=1");
    let longer = gateway.act("/players/a/ban");
    let shorter = gateway.post("/players/a/ban", json!({ "until": FAR }));
    for (ban, table) in [(longer, ""), (shorter, "1:a=1")] {
        gateway.undo(&ban);
        assert_eq!(gateway.top(), table);
    }
}
