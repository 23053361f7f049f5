//! Tags on boards, a player's own view, and corrections.

use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;
use crate::rules::CAP;

fn tagged(id: i64, player: &str, points: i64, tags: Value) -> Value {
    with(result(id, player, points, id), json!({ "tags": tags }))
}

#[test]
fn each_segment_is_a_table_and_no_value_can_pass_for_another() {
    for gateway in Gateway::on_both(&format!("{SUM}segment_by = ['region', 'class']")) {
        gateway.submit_all([
            tagged(1, "a", 1, json!({ "region": "eu|x", "class": "{y}" })),
            tagged(2, "b", 2, json!({ "region": "eu", "class": "x|{y}" })),
            tagged(3, "b", 4, json!({ "region": "eu" })),
        ]);
        assert_eq!(gateway.top(), "1:b=6 2:a=1");
        assert_eq!(rows(&gateway.read("main/top?tags.region=eu%7Cx&tags.class=%7By%7D")), "1:a=1");
        assert_eq!(rows(&gateway.read("main/top?tags.region=eu&tags.class=x%7C%7By%7D")), "1:b=2");
        assert_eq!(gateway.read("main/top?tags.region=mars&tags.class=x")["total"], 0);
        assert_eq!(items(&gateway.get("/boards/main/segments")["segments"]).len(), 2);
        gateway.try_read("GET", "main/top?tags.region=eu", "").refuses(422, "tags.class");
        gateway.try_read("GET", "main/top?tags.regoin=eu", "").refuses(422, "region");
    }
}

#[test]
fn a_segment_past_the_limit_is_refused_and_the_others_go_on() {
    let gateway = Gateway::embedded(&format!("{SUM}segment_by = ['track']\noverall = false"));
    gateway.submit_all((0..1_000).map(|id| tagged(id, "a", 1, json!({ "track": id.to_string() }))));
    gateway.try_post("/results", tagged(1_000, "a", 1, json!({ "track": "new" }))).refuses(422, "1000");
    gateway.submit(tagged(1_001, "a", 1, json!({ "track": "7" })));
    assert_eq!(rows(&gateway.read("main/top?tags.track=7")), "1:a=2");
    gateway.try_read("GET", "main/top", "").refuses(422, "tags.track");
}

#[test]
fn an_entry_shows_the_tags_of_the_result_behind_it() {
    for gateway in Gateway::on_both(&format!("{BEST}show_tags = ['replay']")) {
        gateway.submit_all([(1, 5), (2, 9), (3, 7)].map(|(id, points)| {
            tagged(id, "a", points, json!({ "replay": format!("r{id}"), "secret": "s" }))
        }));
        assert_eq!(gateway.read("main/players/a")["tags"], json!({ "replay": "r2" }));
        gateway.act("/results/2/void");
        assert_eq!(gateway.read("main/top")["entries"][0]["tags"], json!({ "replay": "r3" }));
    }
}

#[test]
fn a_player_sees_their_standings_and_results_but_not_the_findings() {
    let placed = format!("{}min_results = 3\n", BEST.replace("main", "placed"));
    for gateway in Gateway::on_both(&format!("{SUM}segment_by = ['region']\n{placed}{CAP}")) {
        gateway.play("b=50 a=500");
        let receipt = gateway.post("/results?standings=true", tagged(3, "a", 7, json!({ "region": "eu" })));
        let main = json!({ "score": 7, "rank": 2, "listed": true, "segments": [{ "tags": { "region": "eu" }, "rank": 1 }] });
        assert_like(
            &receipt["standings"],
            json!({ "main": main, "placed": { "score": 7, "results": 1, "listed": false, "rank": null } }),
        );
        assert_eq!(gateway.get("/players/a/standings")["boards"], receipt["standings"]);
        let batch = gateway.post(
            "/batches?standings=true",
            json!({ "results": [{ "id": "bad" }, result(4, "a", 60, 4), result(5, "c", 1, 5)] }),
        );
        assert_like(
            &batch["receipts"],
            json!([{ "standings": null }, { "standings": { "main": { "rank": 1 } } }, { "standings": { "main": { "rank": 3 } } }]),
        );

        let page = gateway.get("/players/a/results?limit=2");
        let rest = gateway.get(&format!("/players/a/results?cursor={}", text(&page["next"])));
        assert_eq!(column(&page["results"], "id"), "4 3");
        assert_like(
            &rest,
            json!({ "results": [{ "id": "2", "state": "rejected", "findings": null }], "next": null }),
        );
    }
}

#[test]
fn a_correction_replaces_its_result_once_and_is_late_only_where_that_was() {
    for gateway in Gateway::on_both(&format!("{SUM}{}{DAILY}", SUM.replace("main", "daily"))) {
        let correction =
            |id, player, points, old| with(result(id, player, points, 1), json!({ "replaces": old }));
        gateway.backfill([result("first", "a", 10, 1)]);
        gateway.submit(result("late", "b", 1, 1));
        assert_eq!(gateway.submit(correction("second", "a", 12, "first"))["late"], json!([]));
        assert_eq!(gateway.submit(correction("second", "a", 12, "first"))["duplicate"], true);
        assert_eq!(gateway.submit(correction("still late", "b", 2, "late"))["late"], json!(["daily"]));
        gateway.try_post("/results", correction("again", "a", 13, "first")).is(409);
        gateway.try_post("/results", correction("theft", "b", 13, "second")).refuses(422, "replaces");
        gateway.try_post("/results", correction("lost", "a", 13, "nothing")).refuses(422, "replaces");
        assert_eq!(
            (gateway.top(), rows(&gateway.read("daily/top?period=2026-01-01"))),
            ("1:a=12 2:b=2".into(), "1:a=12".into())
        );
        assert_eq!(gateway.get("/results/first")["state"], "voided");

        gateway.submit(
            json!({ "id": "undated", "player": "a", "stats": { "points": 14 }, "replaces": "second" }),
        );
        assert_eq!(rows(&gateway.read("daily/top?period=2026-01-01")), "1:a=14");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_batch_takes_a_hundred_corrections_of_one_player() {
    let gateway = Gateway::on_servers(SUM);
    gateway.submit_all((0..101).map(|id| result(id, "a", 1, 0)));
    let fixes: Vec<_> =
        (0..101).map(|id| with(result(1_000 + id, "a", 2, 0), json!({ "replaces": id }))).collect();
    let send = || gateway.post("/batches", json!({ "results": fixes }));
    assert_has(&text(&send()["receipts"][100]["error"]["detail"]), "limit of 100 corrections");
    assert_eq!(gateway.top(), "1:a=201");
    send();
    assert_eq!(gateway.top(), "1:a=202");
}
