//! Reviewers at work: the queue, claims, and undoing.

use serde_json::json;

use crate::corrections::correction;
use crate::keys::add_key;
use crate::rig::*;
use crate::rules::{CAP, DEVICE, RATE};

#[test]
fn of_many_reviewers_on_two_gateways_exactly_one_decides_a_case() {
    let one = Gateway::on_servers(&format!("{SUM}{RATE}"));
    let other = one.site.serve();
    one.play("a=1 a=1 a=5");
    let decide = |reviewer: usize| {
        let (gateway, decision) = ([&one, &other][reviewer % 2], ["approve", "void", "ban"][reviewer % 3]);
        gateway.try_post("/cases/1/decision", json!({ "decision": decision, "version": 1 })).status
    };
    let mut statuses = at_once(12, decide);
    statuses.sort();
    assert_eq!(statuses, [vec![200], vec![409; 11]].concat());
}

#[test]
fn a_claim_keeps_others_off_until_it_expires_or_is_taken_over() {
    for storage in Storage::BOTH {
        let site = Site::new(storage, &format!("{SUM}{CAP}"));
        let secrets = ["ana", "bo"].map(|name| add_key(&site, name, ""));
        let gateway = site.serve();
        let [ana, bo] = secrets.map(|secret| gateway.with_key(&secret));
        ana.play("x=500 y=500");
        ana.act("/cases/1/claim");
        ana.act("/cases/2/claim");
        let approve = json!({ "decision": "approve", "version": 1 });
        bo.try_post("/cases/1/decision", approve.clone()).refuses(409, "claimed by ana");
        bo.try_post("/cases/1/claim", json!({})).refuses(409, "claimed by ana");
        bo.act("/cases/1/claim?take_over=true");
        bo.post("/cases/1/decision", approve.clone());
        site.sql("UPDATE cases SET claimed_until = claimed_until - 900000 WHERE id = 2");
        bo.post("/cases/2/decision", approve);
    }
}

#[test]
fn the_queue_puts_the_best_rank_at_stake_first() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}{CAP}action = 'hold'\n[rules.floor]\nkind = 'cap'\nstat = 'points'\nmin = 0"
    )) {
        gateway.submit_all((0..20).map(|id| result(format!("old{id}"), &format!("p{id}"), 100, id)));
        gateway.submit_all((0..10).map(|id| result(format!("new{id}"), &format!("p{id}"), 100, id)));
        gateway.play("nobody=-1 p15=-1 middling=150 champion=999");
        let stakes = json!([{ "stake": { "rank": 1, "board": "main" } }, { "stake": { "rank": 11 } }, { "stake": { "rank": 16 } }, { "stake": null }]);
        wait_until("the cases are rated", || {
            column(&gateway.get("/queue")["cases"], "player") == "champion middling p15 nobody"
        });
        assert_like(&gateway.get("/queue")["cases"], stakes);
        assert_eq!(column(&gateway.get("/queue?rule=floor")["cases"], "player"), "p15 nobody");

        gateway.decide("champion", "approve");
        assert_like(
            &gateway.get("/rules")["rules"][0],
            json!({ "name": "cap", "findings": 2, "open": 1, "overturned": 1, "upheld": 0 }),
        );
    }
}

#[test]
fn undoing_a_decision_reopens_the_case_as_it_was_on_live_and_shadow() {
    for gateway in Gateway::on_both(&format!("{SUM}{WIDE}{RATE}{DEVICE}")) {
        let on_tablet = |(id, player)| with(result(id, player, id, id), json!({ "device": "tablet" }));
        gateway.submit_all([(1, "a"), (2, "b"), (3, "c"), (4, "c"), (5, "c")].map(on_tablet));
        for (decision, table) in
            [("approve", "1:c=12 2:b=2 3:a=1"), ("void", "1:b=2 2:a=1"), ("ban", "1:b=2 2:a=1")]
        {
            gateway.decide("c", decision);
            assert_eq!(gateway.top(), table);
            gateway.post("/cases/1/undo", json!({ "note": "wrong player" }));
            assert_eq!(column(&gateway.open_case("c")["results"], "state"), "counted counted held");
            assert_like(
                &gateway.get("/players/c/standings"),
                json!({ "listed": false, "boards": { "main": { "score": 7 } } }),
            );
            assert_like(&gateway.diff("wide"), json!({ "verdict": "identical", "players": 2 }));
        }
        gateway.try_post("/cases/1/undo", json!({})).refuses(409, "no decision to undo");
        assert_eq!(column(&gateway.submit(on_tablet((60, "c")))["findings"], "rule"), "shared");
        assert_like(
            &gateway.get("/decisions?limit=2")["decisions"],
            json!([{ "note": "wrong player", "player": "c" }, { "summary": "banned on a case", "can_be_undone": false }]),
        );
        gateway.run("audit").exits(0);
    }
}

#[test]
fn an_undo_leaves_later_decisions_standing() {
    let gateway = Gateway::embedded(&format!("{SUM}{RATE}"));
    gateway.play("a=1 a=2 a=4 a=8");
    let (approval, void) = (gateway.decide("a", "approve"), gateway.act("/results/4/void"));
    gateway.try_undo(&approval).is(200);
    assert_eq!(column(&gateway.open_case("a")["results"], "state"), "held voided");
    gateway.try_undo(&approval).refuses(409, "already undone");
    gateway.try_undo(&void).is(200);
    assert_eq!(
        (column(&gateway.open_case("a")["results"], "state").as_str(), gateway.top().as_str()),
        ("held held", "1:a=3")
    );

    let first_ban = gateway.act("/players/a/ban");
    gateway.act("/players/a/unban");
    gateway.act("/players/a/ban");
    gateway.try_undo(&first_ban).is(200);
    assert_eq!(gateway.top(), "");

    let second = gateway.decide("a", "approve");
    gateway.play("a=1");
    gateway.try_undo(&second).refuses(409, "case 2 open");
}

#[test]
fn a_decision_that_changes_nothing_does_not_offer_anothers_entry_to_undo() {
    let gateway = Gateway::embedded(SUM);
    gateway.play("a=1 b=2 c=3");
    gateway.act("/players/a/ban");
    gateway.act("/results/2/void");
    let last = gateway.act("/players/c/ban");
    assert_eq!(last, json!({ "seq": 7, "decision": 7 }));
    for again in ["/players/a/ban", "/players/b/unban", "/results/2/void", "/results/1/restore"] {
        assert_eq!(gateway.act(again), json!({ "seq": 7, "decision": null }), "{again}");
    }
}

#[test]
fn a_wrongly_rejected_result_can_be_restored() {
    let gateway = Gateway::embedded(&format!("{BEST}{CAP}"));
    gateway.play("a=50 a=101");
    let restored = gateway.act("/results/2/restore");
    assert_eq!(gateway.top(), "1:a=101");
    gateway.undo(&restored);
    assert_eq!(
        (gateway.top(), text(&gateway.get("/results/2")["state"])),
        ("1:a=50".into(), "rejected".into())
    );
}

#[test]
fn a_timed_ban_ends_by_itself() {
    for gateway in Gateway::on_both(SUM) {
        gateway.play("a=2 b=1");
        gateway.try_post("/players/a/ban", json!({ "until": time(0) })).refuses(422, "until");
        gateway.post("/players/b/ban", json!({ "until": "2100-01-01T00:00:00Z" }));
        let ban = gateway.post("/players/a/ban", json!({ "until": crate::prizes::in_seconds(2) }));
        wait_until("the ban ends", || {
            gateway.top() == "1:a=2" && gateway.read("main/top")["as_of_seq"].as_i64() > ban["seq"].as_i64()
        });
    }
}

#[test]
fn a_void_by_filter_does_what_its_dry_run_showed_and_is_undone_as_a_whole() {
    for gateway in Gateway::on_both(&format!("{SUM}{WIDE}")) {
        let on_map = |id: i64, map, points| {
            with(
                result(format!("{map}{points}-{id}"), &format!("p{id}"), points, id),
                json!({ "tags": { "map": map } }),
            )
        };
        gateway
            .submit_all((0..250).flat_map(|id| {
                [on_map(id, "glitch", 900), on_map(id, "glitch", 1), on_map(id, "fair", 800)]
            }));
        let before = gateway.all_entries("main/top?limit=1000");
        let filter = json!({ "tags": { "map": "glitch" }, "stat": "points", "min": 500, "from": time(10), "to": time(240) });
        let dry = gateway.post("/voids", json!({ "filter": filter, "dry_run": true }));
        assert_like(&dry, json!({ "results": 230, "players": 230, "decision": null }));
        assert_eq!(gateway.all_entries("main/top?limit=1000"), before);

        let later = gateway.submit(with(on_map(20, "glitch", 901), json!({ "player": "late" })));
        let done = gateway.post(
            "/voids",
            json!({ "filter": filter, "dry_run": false, "through": dry["through"], "note": "exploit" }),
        );
        assert_eq!(
            column(&gateway.lookup("main", &["p9", "p10", "p239", "p240", "late"])["entries"], "score"),
            "1701 1701 901 801 801"
        );
        assert_like(
            &gateway.get("/decisions?limit=1")["decisions"],
            json!([{ "seq": done["decision"], "players": 230, "note": "exploit" }]),
        );
        assert_eq!(gateway.diff("wide")["verdict"], "identical");

        gateway.undo(&done);
        gateway.act(&format!("/results/{}/void", text(&later["id"])));
        assert_eq!(gateway.all_entries("main/top?limit=1000"), before);
        gateway.try_post("/voids", json!({ "filter": {}, "dry_run": false })).refuses(422, "every result");
    }
}

#[test]
fn a_hidden_player_can_be_shown_where_they_would_be() {
    for gateway in Gateway::on_both(&format!("{SUM}initial_layout = 'wide'\n{WIDE}")) {
        gateway.play("a=50 b=40 hidden=30 c=20 d=10");
        let paths = ["main/players/hidden?as=self", "main/players/hidden/around?span=1&as=self"];
        let seen = || paths.map(|path| with(gateway.read(path), json!({ "as_of_seq": 0 })));
        let listed = seen();
        gateway.act("/players/hidden/ban");
        assert_eq!(seen(), listed);
        assert_eq!(gateway.read("main/players/c?as=self")["rank"], 3);
        gateway.try_read("GET", "main/players/hidden", "").is(404);
        gateway.try_read("GET", "main/players/ghost?as=self", "").is(404);
    }
}

#[test]
fn nothing_brings_a_replaced_result_back_beside_its_correction() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}action = 'hold'")) {
        gateway.play("a=500");
        gateway.decide("a", "approve");
        gateway.submit(with(result("fixed", "a", 90, 1), json!({ "replaces": "1" })));
        gateway.try_post("/results/1/restore", json!({})).refuses(409, "replaced");
        gateway.act("/cases/1/undo");
        gateway.decide("a", "approve");
        assert_eq!(gateway.top(), "1:a=90");
    }
}

#[test]
fn undoing_a_void_does_not_count_what_is_no_longer_approved() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}action = 'hold'")) {
        gateway.play("a=500 a=1");
        let (approval, void) = (gateway.decide("a", "approve"), gateway.act("/results/1/void"));
        gateway.undo(&approval);
        gateway.decide("a", "void");
        gateway.undo(&void);
        assert_eq!(gateway.top(), "1:a=1");

        gateway.act("/results/1/restore");
        gateway.undo(&gateway.act("/results/1/void"));
        assert_eq!(gateway.top(), "1:a=501");
    }
}

#[test]
fn a_correction_that_would_leave_a_total_out_of_range_is_refused() {
    let correction = |id, points, old| with(result(id, "a", points, 1), json!({ "replaces": old }));
    for gateway in Gateway::on_both(SUM) {
        gateway.play(&format!("a={} a=-10 a=7 a=3", i64::MAX));
        gateway.try_post("/results", correction("x", -9, "2")).refuses(409, "64-bit");
        let batch = [result("b", "b", 1, 1), correction("x", 0, "2"), correction("y", 2, "4")];
        gateway.try_post("/batches?atomic=true", json!({ "results": batch })).is(409);
        assert_eq!(gateway.top(), format!("1:a={}", i64::MAX));

        let accepted = || json!({ "verdict": "accepted", "duplicate": false });
        let receipts = [accepted(), json!({ "error": { "status": 409 } }), accepted()];
        assert_like(&gateway.post("/batches", json!({ "results": batch })), json!({ "receipts": receipts }));
        gateway.submit(correction("x", -12, "2"));
        assert_eq!(gateway.top(), format!("1:a={} 2:b=1", i64::MAX - 3));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn whatever_changes_what_a_decision_would_do_raises_the_cases_version() {
    let rules = format!("{CAP}action = 'hold'\n[rules.most]\nkind = 'cap'\nstat = 'points'\nmax = 9999");
    for gateway in Gateway::on_both(&format!("{SUM}{rules}")) {
        gateway.play("ivy=3300 fay=3100 fay=88888 fay=7");
        let decide_after = |player: &str, change: &dyn Fn() -> serde_json::Value| {
            let seen = gateway.open_case(player);
            change();
            gateway.try_post(
                &format!("/cases/{}/decision", seen["id"]),
                json!({ "decision": "void", "version": seen["version"] }),
            )
        };
        decide_after("ivy", &|| gateway.submit(correction("fix", 1, "ivy", 95)))
            .refuses(409, "now at version");
        for path in [
            "/results/3/restore",
            "/results/3/void",
            "/results/4/void",
            "/players/fay/ban",
            "/players/fay/unban",
        ] {
            assert_eq!(decide_after("fay", &|| gateway.act(path)).is(409)["code"], "stale_version", "{path}");
        }
        decide_after("fay", &|| gateway.play("fay=1")).is(200);
    }
}

#[test]
fn a_void_by_filter_leaves_what_was_restored_since_its_dry_run() {
    for gateway in Gateway::on_both(SUM) {
        gateway.submit_all((0..161).map(|id| result(id, &format!("p{id}"), 9, id)));
        gateway.act("/results/7/void");
        let mut asked = json!({ "filter": { "stat": "points", "min": 9 }, "dry_run": true });
        let dry = gateway.post("/voids", asked.clone());
        gateway.act("/results/7/restore");
        asked = with(asked, json!({ "dry_run": false, "through": dry["through"] }));
        assert_eq!([&dry["results"], &gateway.post("/voids", asked)["results"]], [160, 160]);
        assert_eq!(gateway.top(), "1:p7=9");
    }
}

#[test]
fn a_void_by_filter_keeps_its_note_and_its_undo_when_its_first_player_is_erased() {
    for gateway in Gateway::on_both(SUM) {
        gateway.play("first=9 b=9 c=9");
        let note = "exploit, found by first";
        let void = gateway.post(
            "/voids",
            json!({ "filter": { "stat": "points", "min": 9 }, "dry_run": false, "note": note }),
        );
        gateway.request("DELETE", "/players/first", "").is(200);
        let undo = gateway.undo(&void);
        assert_eq!(gateway.top(), "1:b=9 2:c=9");
        let row = &gateway.get("/decisions")["decisions"][2];
        assert_like(
            row,
            json!({ "seq": void["decision"], "note": "exploit, found by (erased)", "undone_by": undo["seq"], "can_be_undone": false }),
        );
    }
}
