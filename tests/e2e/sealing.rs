//! What users do reaches results that have been sealed.

use serde_json::{Value, json};

use crate::rig::*;

const GAME: &str = "
open_entries = 0
[boards.main]
stat = 'points'
operator = 'sum'
[games.arena.rules]
fast = { kind = 'rate', window = '1h', max = 40 }
";

pub(crate) fn wait_for_sealing(gateway: &Gateway) {
    let left = "SELECT count(*) FROM games, seals WHERE game = id AND sealed_below < head_seq";
    wait_until("the log is sealed", || gateway.site.count(left) == 0);
}

/// Unlike any other text, so that compression leaves them as they are.
const HATS: [&str; 3] = ["QXZJ", "WKVY", "ZQJX"];

fn played(number: i64) -> Value {
    let more = json!({ "match": format!("match-{}", number / 3), "tags": { "hat": HATS[number as usize % 3] }, "links": { "ip": "home" } });
    with(result(format!("r{number}"), ["ana", "bo", "cy"][number as usize % 3], 1, number), more)
}

#[test]
fn retries_rules_decisions_erasure_and_new_boards_reach_sealed_results() {
    for mut gateway in Gateway::on_both(GAME) {
        let first = gateway.backfill((0..120).map(played));
        gateway.play("dee=1");
        wait_for_sealing(&gateway);
        assert_eq!(gateway.site.count("SELECT count(*) FROM log WHERE state IS NOT NULL"), 1);
        assert_eq!(gateway.site.count("SELECT count(*) FROM link_uses"), 0);
        gateway.restart();

        let again = gateway.backfill((0..120).map(played));
        assert!(items(&again).iter().all(|receipt| receipt["duplicate"] == true));
        assert_eq!(column(&again, "seq"), column(&first, "seq"));
        gateway.try_post("/results?backfill=true", result("r0", "ana", 2, 0)).refuses(409, "r0");
        assert_like(&gateway.backfill([played(120)]), json!([{ "findings": [{ "rule": "fast" }] }]));

        gateway.act("/results/r1/void");
        assert_eq!(gateway.get("/results/r1")["state"], "voided");
        gateway.backfill([with(result("fixed", "bo", 9, 4), json!({ "replaces": "r4" }))]);
        gateway.request("DELETE", "/players/cy", "").is(200);
        assert_eq!(column(&gateway.get("/matches/match-0")["results"], "id"), "r0 r1");
        gateway.request("GET", "/results/r2", "").is(404);
        wait_until("their tag is gone", || !gateway.site.stored().contains(HATS[2]));
        assert_has(&gateway.site.stored(), HATS[1]);
        assert_eq!(gateway.backfill([played(2)])[0]["duplicate"], true);

        gateway.site.configure(&format!("{GAME}[boards.best]\nstat = 'points'\noperator = 'best'"));
        gateway.run("apply").exits(0);
        assert_eq!(gateway.top(), "1:bo=47 2:ana=40 3:dee=1");
        assert_eq!(rows(&gateway.read("best/top")), "1:bo=9 2:ana=1 3:dee=1");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn sealing_that_is_killed_halfway_goes_on_from_there() {
    let mut gateway = Gateway::on_servers(&GAME.replace("= 0", "= 1000000"));
    let results = || (0..9_000).map(|number| result(number, &format!("p{}", number % 500), 1, number));
    gateway.backfill(results());
    let (top, mut trap) =
        (gateway.top(), Trap::set(&gateway.site, "UPDATE ON seals", "NEW.sealed_below > 8192"));
    gateway.site.configure(GAME);
    gateway.restart();
    trap.wait_for_catch();
    gateway.kill();
    assert_eq!(gateway.site.count("SELECT sealed_below FROM seals"), 8_192);
    drop(trap);

    gateway.restart();
    wait_for_sealing(&gateway);
    assert!(items(&gateway.backfill(results())).iter().all(|receipt| receipt["duplicate"] == true));
    assert_eq!(gateway.top(), top);
    gateway.run("audit").exits(0);
}
