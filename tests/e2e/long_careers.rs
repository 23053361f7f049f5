//! A player with more results than one commit changes.

use serde_json::json;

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
        gateway.act(&format!("/decisions/{}/undo", swept["decision"]));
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
    gateway.act(&format!("/decisions/{}/undo", swept["decision"]));
    assert_eq!(gateway.top(), "1:veteran=4500");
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
