//! A player with more results than one commit changes.

use serde_json::{Value, json};

use crate::rig::*;

const RESULTS: i64 = 5_500;

fn with_veteran(storage: Storage) -> Gateway {
    let outlier = "[rules.skill]\nkind = 'outlier'\nstat = 'points'\nfactor = 2\n";
    let gateway = Site::new(storage, &format!("{SUM}{outlier}")).serve();
    let extras = json!({ "match": "secret-match", "links": { "ip": "a" } });
    gateway.submit_all(
        (0..RESULTS)
            .map(|id| with(result(format!("secret-{id}"), "veteran", 1 + id / 5_499, id), extras.clone())),
    );
    gateway
}

#[test]
fn a_void_by_filter_takes_several_commits_and_is_undone_as_one() {
    for gateway in Storage::BOTH.map(with_veteran) {
        let swept = gateway.post("/voids", json!({ "filter": { "from": time(10) }, "dry_run": false }));
        assert_like(&swept, json!({ "results": RESULTS - 10, "players": 1 }));
        assert_eq!(swept["seq"].as_i64(), swept["decision"].as_i64().map(|first| first + 1));
        assert_eq!(gateway.top(), "1:veteran=10");
        assert_eq!(gateway.get("/decisions")["decisions"][0]["players"], 1);
        gateway.undo(&swept);
        assert_eq!(gateway.top(), format!("1:veteran={}", RESULTS + 1));

        // Their best was 2, and is 1 without the last result.
        gateway.act("/results/secret-5499/void");
        assert_eq!(gateway.submit(result("high", "veteran", 3, RESULTS))["findings"][0]["rule"], "skill");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn an_erasure_wipes_them_all_even_if_its_gateway_is_killed() {
    for mut gateway in Storage::BOTH.map(with_veteran) {
        gateway.request("DELETE", "/players/veteran", "").is(200);
        gateway.kill();
        let gateway = gateway.site.serve();
        assert_eq!(gateway.read("main/top")["total"], 0);
        wait_until("every trace is gone", || !gateway.site.stored().contains("secret-"));
        assert_eq!(gateway.site.count("SELECT count(*) FROM link_uses"), 0);
    }
}

#[test]
fn a_large_void_of_a_balance_is_undone_though_its_last_results_alone_would_overdraw_it() {
    let gateway = Gateway::embedded(&SUM.replace("sum", "balance"));
    gateway.submit_all((0..RESULTS).map(|id| result(id, "veteran", if id < 5_000 { 1 } else { -1 }, id)));
    let swept = gateway.post("/voids", json!({ "filter": { "from": time(0) }, "dry_run": false }));
    assert_eq!(gateway.top(), "");
    gateway.undo(&swept);
    assert_eq!(gateway.top(), "1:veteran=4500");
}

/// How many entries an answer's action took.
fn entries(done: &Value) -> i64 {
    done["seq"].as_i64().unwrap() - done["decision"].as_i64().unwrap() + 1
}

#[test]
fn a_balance_that_is_voided_in_parts_stays_between_what_it_was_and_what_it_will_be() {
    let gateway = Gateway::embedded(&SUM.replace("sum", "balance"));
    // After 5,000 results it is above where it ends, and after 5,400 it is not.
    let amount = |id| {
        if (4_800..5_400).contains(&id) {
            -4
        } else if id < 5_400 {
            1
        } else {
            0
        }
    };
    gateway.submit_all((0..RESULTS).map(|id| result(id, "veteran", amount(id), id)));
    let swept = gateway.post("/voids", json!({ "filter": { "from": time(0) }, "dry_run": false }));
    assert_eq!((entries(&swept), gateway.top()), (2, "".into()));
    let first = gateway.get(&format!("/log?after={}", swept["decision"].as_i64().unwrap() - 1));
    let first: Value = serde_json::from_str(text(&first).lines().next().unwrap()).unwrap();
    assert_eq!(items(&first["results"]).len(), 5_400);
    gateway.undo(&swept);
    assert_eq!(gateway.top(), "1:veteran=2400");
}

#[test]
fn a_huge_case_is_decided_in_pieces_and_undone_as_one() {
    let gateway = Gateway::on_servers(&format!("{SUM}{}action = 'hold'", crate::rules::CAP));
    gateway.submit_all((0..RESULTS).map(|id| result(id, "veteran", 200, id)));
    let decide = |decision: &str| {
        let seen = json!({ "decision": decision, "version": gateway.get("/queue")["cases"][0]["version"] });
        gateway.try_post("/cases/1/decision", seen)
    };
    assert_eq!(entries(&decide("approve").is(200)), 2);
    assert_eq!(gateway.top(), format!("1:veteran={}", 200 * RESULTS));
    gateway.act("/cases/1/undo");
    assert_eq!((gateway.top(), &gateway.get("/results/0")["state"]), ("".into(), &json!("held")));

    // A result that comes between two pieces is not decided unseen.
    let mut trap = Trap::set(&gateway.site, "UPDATE ON log", "NEW.seq = 2");
    std::thread::scope(|scope| {
        let deciding = scope.spawn(|| decide("approve"));
        trap.wait_for_catch();
        let sending = scope.spawn(|| gateway.submit(result("unseen", "veteran", 999, RESULTS)));
        wait_until("it is queued", || {
            gateway.metric("scoregate_admission_queue_fullness{game=\"arena\"}") > Some(0.0)
        });
        drop(trap);
        deciding.join().unwrap().refuses(409, "What was done until then stands");
        sending.join().unwrap();
    });
    assert_eq!(
        (gateway.top(), &gateway.get("/queue")["cases"][0]["id"]),
        ("1:veteran=1000000".into(), &json!(1))
    );
    let piece = gateway.get("/decisions")["decisions"][0]["seq"].clone();
    decide("approve").is(200);
    gateway.try_post(&format!("/decisions/{piece}/undo"), json!({})).refuses(409, "has since been decided");
    gateway.act("/cases/1/undo");
    assert_eq!(gateway.top(), "");
    decide("void").is(200);
    assert_eq!(gateway.top(), "");
    gateway.run("audit").exits(0);
}

#[test]
fn an_undo_whose_pieces_would_overdraw_only_together_does_nothing() {
    let gateway =
        Gateway::embedded(&format!("{}{}action = 'hold'", SUM.replace("sum", "balance"), crate::rules::CAP));
    gateway.submit_all((0..RESULTS).map(|id| result(id, "veteran", 200, id)));
    gateway.decide("veteran", "approve");
    gateway.submit(result("spent", "veteran", -1, RESULTS));
    gateway.try_post("/cases/1/undo", json!({})).refuses(409, "to -1");
    assert_eq!(gateway.top(), format!("1:veteran={}", 200 * RESULTS - 1));
}

#[test]
fn a_void_by_key_keeps_each_correction_in_the_part_of_its_original() {
    let site = Site::new(Storage::Embedded, &SUM.replace("sum", "balance"));
    let [admin, leaked] = ["admin", "leaked"].map(|name| crate::keys::add_key(&site, name, ""));
    let gateway = site.serve();
    let (admin, leaked) = (gateway.with_key(&admin), gateway.with_key(&leaked));
    admin.submit(result("sound", "veteran", 7, 0));
    leaked.submit_all((0..RESULTS).map(|id| result(id, "veteran", 1, id)));
    for original in ["sound", "0"] {
        leaked.submit(with(
            result(format!("forged-{original}"), "veteran", 50, 0),
            json!({ "replaces": original }),
        ));
    }
    let swept = admin.post("/voids", json!({ "filter": { "key": "leaked" }, "dry_run": false }));
    assert_eq!((entries(&swept), admin.top()), (2, "1:veteran=7".into()));
    admin.undo(&swept);
    assert_eq!(admin.top(), format!("1:veteran={}", RESULTS + 99));
}

#[test]
fn a_new_outlier_rule_knows_a_long_career_and_a_merged_one() {
    let gateway = Gateway::embedded(SUM);
    gateway.submit_all(
        (0..RESULTS).map(|id| result(format!("r{id}"), "veteran", if id == RESULTS - 1 { 9 } else { 1 }, id)),
    );
    gateway.play("guest=20 short=3 merged=1");
    crate::merges::merge(&gateway, "guest", "merged");
    gateway.site.configure(&format!(
        "{SUM}[rules.skill]\nkind = 'outlier'\nstat = 'points'\nfactor = 2\nmin_history = 1"
    ));
    gateway.run("apply").exits(0);
    let players = ["veteran", "short", "guest"];
    let receipts = at_once(3, |place| gateway.submit(result(players[place], players[place], 50, RESULTS)));
    for (receipt, best) in receipts.iter().zip(["9 in 5500", "3 in 1", "20 in 2"]) {
        assert_has(&text(&receipt["findings"][0]["message"]), &format!("their best of {best} results"));
    }
}

#[test]
fn rules_do_not_see_what_is_still_to_be_wiped() {
    let gateway = with_veteran(Storage::Servers);
    gateway
        .site
        .configure(&format!("{SUM}[rules.busy]\nkind = 'rate'\nlink = 'ip'\nwindow = '1m'\nmax = 5\n"));
    gateway.run("apply --prune").exits(0);
    let mut trap = Trap::set(&gateway.site, "UPDATE ON log", "NEW.seq = 5000");
    gateway.request("DELETE", "/players/veteran", "").is(200);
    trap.wait_for_catch();
    let sent = with(result("next", "neighbour", 1, 30), json!({ "links": { "ip": "a" } }));
    assert_eq!(gateway.submit(sent)["verdict"], "accepted");
}
