//! A correction stands in for its original, or leaves it as it was.

use serde_json::{Value, json};

use crate::rig::*;
use crate::rules::{CAP, RATE};

const PURSE: &str = "[boards.main]\nstat = 'points'\noperator = 'balance'\n";

pub(crate) fn correction(id: &str, old: impl ToString, player: &str, points: i64) -> Value {
    json!({ "id": id, "player": player, "stats": { "points": points }, "replaces": old.to_string() })
}

#[test]
fn a_correction_that_would_overdraw_is_rejected_and_leaves_the_original() {
    for gateway in Gateway::on_both(PURSE) {
        gateway.play("a=100 a=-80");
        for fix in [correction("spent more", 2, "a", -200), correction("earned less", 1, "a", 10)] {
            assert_like(
                &gateway.submit(fix),
                json!({ "verdict": "rejected", "findings": [{ "rule": "overdraft" }] }),
            );
            assert_eq!(gateway.top(), "1:a=20");
        }
        gateway.submit(correction("earned more", 1, "a", 110));
        assert_eq!(gateway.top(), "1:a=30");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn an_undo_passes_the_checks_that_a_restore_does() {
    for gateway in Gateway::on_both(PURSE) {
        gateway.play("a=100 a=-80");
        let void = gateway.act("/results/2/void");
        gateway.play("a=-100");
        gateway.try_undo(&void).refuses(409, "from 0 to -80");
        assert_eq!(gateway.top(), "1:a=0");
    }
}

#[test]
fn an_undo_on_many_players_that_one_refuses_changes_none() {
    let gateway = Gateway::embedded(PURSE);
    let each =
        |points: i64| (0..150).map(move |id| result(format!("{points}:{id}"), &format!("p{id}"), points, id));
    gateway.submit_all(each(100).chain(each(-80)));
    let void = gateway.post("/voids", json!({ "filter": { "stat": "points", "max": 0 }, "dry_run": false }));
    gateway.submit(result("all of it", "p140", -100, 200));
    gateway.try_undo(&void).refuses(409, "cannot be undone");
    assert_eq!(gateway.read("main/players/p1")["score"], 100);
}

#[test]
fn at_most_one_of_a_line_of_corrections_counts() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}")) {
        gateway.play("a=10 b=20 c=30");
        // The sender may go on from either the original or the correction that was rejected.
        let sent = [
            correction("a1", 1, "a", 500),
            correction("a2", 1, "a", 11),
            correction("b1", 2, "b", 500),
            correction("b2", "b1", "b", 21),
        ];
        assert_eq!(column(&gateway.submit_all(sent), "verdict"), "rejected accepted rejected accepted");
        gateway.submit(correction("c1", 3, "c", 500));
        assert_eq!(gateway.top(), "1:c=30 2:b=21 3:a=11");
        gateway.try_post("/results/a1/restore", json!({})).refuses(409, "beside its correction");

        gateway.act("/results/c1/restore");
        gateway.try_post("/results/3/restore", json!({})).refuses(409, "beside its correction");
        assert_eq!(gateway.top(), "1:c=500 2:b=21 3:a=11");
        let void = gateway.act("/results/c1/void");
        gateway.act("/results/3/restore");
        gateway.try_undo(&void).refuses(409, "beside its correction");
        assert_eq!(gateway.top(), "1:c=30 2:b=21 3:a=11");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_backtest_judges_a_rejected_correction_without_its_original_as_live_traffic_did() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}{RATE}"));
    gateway.play("a=1 a=2");
    assert_eq!(column(&gateway.submit(correction("fix", 2, "a", 500))["findings"], "rule"), "cap");
    assert_eq!(column(&gateway.play("a=3")[0]["findings"], "rule"), "fast");
    assert_like(
        &gateway.run("backtest --retroactive --json").exits(0).json(),
        json!({ "results": 4, "findings_changed": 0 }),
    );
}

#[test]
fn a_held_correction_takes_its_originals_place_only_once_it_is_approved() {
    for gateway in Gateway::on_both(&format!(
        "{PURSE}[rules.floor]\nkind = 'cap'\nstat = 'points'\nmin = -85\naction = 'hold'"
    )) {
        gateway.play("a=100 a=-80 b=100 b=-80 c=100 c=-80");
        gateway.submit_all([
            correction("a1", 2, "a", -90),
            correction("b1", 4, "b", -90),
            correction("c1", 6, "c", -90),
        ]);
        assert_eq!(column(&gateway.play("c=-15 c=-80"), "verdict"), "accepted rejected");
        assert_has(&text(&gateway.get("//console/arena/cases/1")), "with </span>10<");

        let approval = gateway.decide("a", "approve");
        gateway.decide("b", "void");
        gateway.decide("c", "approve");
        assert_eq!(
            (gateway.top(), text(&gateway.get("/results/c1")["state"])),
            ("1:b=20 2:a=10 3:c=5".into(), "rejected".into())
        );
        gateway.try_undo(&approval).is(200);
        assert_eq!(gateway.top(), "1:a=20 2:b=20 3:c=5");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_correction_may_lessen_an_overdraft_that_a_void_left() {
    let gateway = Gateway::embedded(PURSE);
    gateway.play("a=100 a=-80");
    gateway.act("/results/1/void");
    gateway.submit(correction("less", 2, "a", -8));
    assert_eq!(gateway.top(), "1:a=-8");
    gateway.try_undo(&gateway.act("/results/less/void")).refuses(409, "from 0 to -8");
}
