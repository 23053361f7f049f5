//! Putting things right after a leaked key, a bad rule or an outage.

use serde_json::{Value, json};

use crate::keyring::create;
use crate::keys::add_key;
use crate::periods::{DAILY, DAY};
use crate::rig::*;
use crate::rules::CAP;

fn sweep(client: &Client, route: &str, filter: Value) -> Value {
    let dry = client.post(route, json!({ "filter": filter, "dry_run": true }));
    client.post(route, json!({ "filter": filter, "dry_run": false, "through": dry["through"] }))
}

fn correction(id: &str, replaces: &str, player: &str, points: i64) -> Value {
    with(result(id, player, points, 0), json!({ "replaces": replaces }))
}

#[test]
fn a_leaked_key_is_revoked_on_two_gateways_and_the_boards_are_as_if_it_had_sent_nothing() {
    let boards = format!(
        "open_entries = 2\n{SUM}{}{}group_by = 'clan'",
        BEST.replace("main", "record"),
        SUM.replace("main", "clans")
    );
    let site = Site::new(Storage::Servers, &boards);
    let secret = add_key(&site, "admin", "");
    let (gateways, unharmed) = ([site.serve(), site.serve()], Gateway::embedded(&boards));
    let admin = gateways[0].with_key(&secret);
    let [sound, leaked] =
        ["sound", "leaked"].map(|name| create(&admin, json!({ "name": name, "roles": ["submit"] })));
    let on_both = |client: &Client| {
        gateways.each_ref().map(|gateway| client.at(&gateway.url).request("GET", "//v1/games", "").status)
    };
    wait_until("both know it", || on_both(&leaked) == [200; 2]);
    let tagged = |sent: Value| with(sent, json!({ "tags": { "clan": "red" } }));
    let honest = [
        result("1", "ana", 50, 1),
        result("2", "bo", 40, 2),
        result("3", "cy", 30, 3),
        correction("4", "3", "cy", 35),
    ]
    .map(tagged);
    sound.submit_all(honest.clone());
    unharmed.submit_all(honest);
    // Its corrections take honest results off the boards, one of them twice over.
    let forged = [
        result("x1", "eve", 9_000, 4),
        result("x2", "bo", 99, 5),
        correction("x3", "1", "ana", 0),
        correction("x4", "x3", "ana", 1),
        correction("x5", "4", "cy", 0),
    ];
    leaked.at(&gateways[1].url).submit_all(forged.map(tagged));
    assert_eq!(admin.get("/results/x1")["key"], "leaked");
    let tops = |client: &Client| {
        ["main", "record", "clans"].map(|board| client.read(&format!("{board}/top"))["entries"].clone())
    };
    let harmed = tops(&admin);

    admin.request("DELETE", "//v1/keys/leaked", "").is(200);
    wait_until("both refuse it", || on_both(&leaked) == [401; 2]);
    assert_eq!(on_both(&sound), [200; 2]);
    let voided = sweep(&admin, "/voids", json!({ "key": "leaked" }));
    assert_eq!([tops(&admin), tops(&admin.at(&gateways[1].url))], [tops(&unharmed), tops(&unharmed)]);
    assert_eq!(admin.act("/audits")["verdict"], "identical");
    admin.undo(&voided);
    assert_eq!(tops(&admin), harmed);
    assert_eq!(admin.act("/audits")["verdict"], "identical");
}

#[test]
fn what_a_forged_correction_displaced_comes_back_whoever_sent_it_and_however_often() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}{CAP}action = 'hold'"));
    let secret = add_key(&site, "admin", "");
    let gateway = site.serve();
    let admin = gateway.with_key(&secret);
    admin.submit_all([result("1", "ana", 50, 1), result("2", "bo", 40, 2)]);
    let forged =
        [correction("x1", "1", "ana", 1), correction("x2", "x1", "ana", 2), correction("x3", "2", "bo", 600)];
    admin.submit_all(forged.map(|sent| with(sent, json!({ "at": time(100) }))));
    admin.decide("bo", "approve");
    for _ in 0..2 {
        assert_eq!(admin.top(), "1:bo=600 2:ana=2");
        let voided = sweep(&admin, "/voids", json!({ "key": "admin", "from": time(50) }));
        assert_eq!((&voided["results"], admin.top()), (&json!(2), "1:ana=50 2:bo=40".into()));
        admin.undo(&voided);
    }
}

#[test]
fn one_players_results_are_voided_by_filter() {
    let gateway = Gateway::embedded(SUM);
    gateway.play("a=1 b=2 a=3");
    assert_eq!(sweep(&gateway, "/voids", json!({ "player": "a", "from": time(2) }))["results"], 1);
    assert_eq!(gateway.top(), "1:b=2 2:a=1");
    gateway.try_post("/voids", json!({ "filter": { "player": "nobody" }, "dry_run": true })).is(404);
    gateway
        .try_post("/voids", json!({ "filter": { "rule": "cap" }, "dry_run": true }))
        .refuses(422, "only to a restore");
}

#[test]
fn what_one_rule_stopped_is_brought_back_and_what_another_did_too_is_not() {
    let high = "[rules.high]\nkind = 'cap'\nstat = 'points'\nmax = 10\naction = 'hold'\n";
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}{high}")) {
        assert_eq!(column(&gateway.play("a=1 a=20 b=30 eve=9000"), "verdict"), "accepted held held rejected");
        gateway
            .try_post("/restores", json!({ "filter": { "player": "a" }, "dry_run": true }))
            .refuses(422, "either");
        let restored = sweep(&gateway, "/restores", json!({ "rule": "high" }));
        assert_eq!((&restored["results"], gateway.top()), (&json!(2), "1:b=30 2:a=21".into()));
        gateway.undo(&restored);
        assert_eq!((gateway.top(), &gateway.get("/results/2")["state"]), ("1:a=1".into(), &json!("held")));
        assert_has(&gateway.get("/decisions").to_string(), "undid the restore of 2 results");
        gateway.decide("b", "approve");
        assert_eq!(gateway.top(), "1:b=30 2:a=1");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn what_came_late_during_an_outage_is_counted_and_its_period_revised() {
    let league = format!("{}{DAILY}buckets = {{ size = 9 }}", SUM.replace("main", "league"));
    for gateway in Gateway::on_both(&format!("open_entries = 1\n{SUM}{DAILY}settle = 'manual'\n{league}")) {
        gateway.backfill([result(1, "a", 5, 0)]);
        gateway.submit_all([result(2, "b", 7, 1), result(3, "a", 1, 2), result(4, "c", 9, DAY)]);
        let settled = || {
            gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }));
            rows(&gateway.read("main/settlement?period=2026-01-01"))
        };
        assert_eq!(settled(), "1:a=5");
        let excused = sweep(&gateway, "/restores", json!({ "late": true, "to": time(DAY) }));
        assert_eq!((settled(), &gateway.get("/results/2")["late"]), ("1:b=7 2:a=6".into(), &json!([])));
        assert_eq!(rows(&gateway.read("league/top?period=2026-01-01&bucket_of=b")), "1:b=7 2:a=6");
        assert_eq!(sweep(&gateway, "/restores", json!({ "late": true, "to": time(DAY) }))["results"], 0);
        gateway.submit(with(result(5, "b", 8, 1), json!({ "replaces": "2" })));
        assert_eq!(settled(), "1:b=8 2:a=6");
        gateway.run("audit").exits(0);
        gateway.undo(&excused);
        assert_eq!(
            (settled(), rows(&gateway.read("main/top?period=2026-01-02"))),
            ("1:b=8 2:a=5".into(), String::new())
        );
        gateway.run("audit").exits(0);
    }
}
