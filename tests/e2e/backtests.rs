//! Trying rules on the log.

use serde_json::json;

use crate::rig::*;
use crate::rules::{CAP, RATE};

#[test]
fn the_unchanged_configuration_reproduces_every_verdict_through_decisions_and_changes_of_rule() {
    let rules = include_str!("../../src/demo.toml")
        .split("[games.arena.rules.")
        .skip(1)
        .take_while(|rule| !rule.starts_with("rhythm"))
        .map(|rule| format!("[rules.{}", rule.replace("where = ", "# ")))
        .collect::<String>();
    let gateway = Gateway::on_servers(&format!("{SUM}{}", rules.replace("max = 5\n", "max = 3\n")));
    let mut results = scoregate_loadtest::Traffic::new(7).history(jiff::Timestamp::now(), 6);
    results.drain(..4_000);
    results.sort_by_key(|result| text(&result["at"])[..13].to_owned());
    for (round, results) in results.chunks(results.len().div_ceil(12)).enumerate() {
        gateway.submit_all(results.to_vec());
        for (place, case) in items(&gateway.get("/cases?status=open&limit=9")["cases"]).iter().enumerate() {
            gateway.decide(&text(&case["player"]), ["approve", "void", "ban"][place % 3]);
            if place % 4 == 3 {
                gateway.act(&format!("/cases/{}/undo", case["id"]));
            }
        }
        gateway.act(&format!("/results/{}/void", text(&results[0]["id"])));
        if round == 10 {
            gateway.site.configure(&format!("{SUM}{rules}"));
            gateway.run("apply").exits(0);
            gateway
                .post("/exemptions", json!({ "player": "night-script-1", "until": "2100-01-01T00:00:00Z" }));
        }
    }
    gateway.request("DELETE", "/players/farm-1a", "").is(200);

    let found = gateway.run("backtest --json").exits(0).json();
    assert_like(
        &found,
        json!({ "changed": 0, "findings_changed": 0, "erased": 12, "results": results.len() - 12, "referable_results": 0 }),
    );
    assert_like(&found["decisions"], json!({ "upheld_and_missed": 0, "approved_and_spared": 0 }));
    assert_eq!(found["cases"]["before"], found["cases"]["after"]);
    assert!(
        found["rules"].as_object().unwrap().values().all(|fired| fired["after"].as_u64() > Some(0)),
        "{}",
        found["rules"]
    );
}

#[test]
fn a_changed_rule_shows_verdicts_cases_agreement_and_the_top_100_and_changes_nothing() {
    let gateway = Gateway::embedded(&format!("{BEST}{RATE}"));
    gateway.submit_all((0..101).map(|id| result(format!("r{id}"), &format!("p{id}"), 100 - id, 86_400)));
    gateway.play("cheat=500 fast=-1 fast=-1 fast=-1");
    gateway.decide("fast", "approve");
    let (head, table) = (gateway.last_seq(), gateway.top());

    gateway.site.configure(&format!("{BEST}{CAP}"));
    let found = gateway.run("backtest --json").exits(0).json();
    let expected = json!({
        "as_of_seq": head,
        "verdicts": [{ "from": "accepted", "to": "rejected", "results": 1 }, { "from": "held", "to": "accepted", "results": 1 }],
        "rules": { "cap": { "before": 0, "after": 1 }, "fast": { "before": 1, "after": 0 } },
        "cases": { "after": 1, "days": 2, "a_day_after": 0.5 },
        "decisions": { "approved_and_spared": 1, "approved_and_caught": 0 },
        "top_100": { "main": { "leave": [[1, "cheat"]], "enter": [[100, "p99"]] } },
    });
    assert_like(&found, expected);
    assert_has(&gateway.run("backtest").exits(0).out, "1 would leave: #1 cheat");
    assert_eq!((gateway.read("main/top")["as_of_seq"].as_i64(), gateway.top()), (Some(head), table));

    gateway.run("backtest --open-cases").exits(0);
    assert_like(
        &gateway.open_case("cheat"),
        json!({ "rules": ["cap"], "results": [{ "state": "counted", "findings": [{ "rule": "cap" }] }] }),
    );
    gateway.decide("cheat", "void");
    assert_eq!(gateway.read("main/players/p0")["rank"], 1);
    assert_like(
        &gateway.run("backtest --open-cases --json").exits(0).json(),
        json!({ "referable_results": 0, "referred": null }),
    );
}

#[test]
fn suggested_rules_spare_the_champion_and_touch_as_many_as_they_say() {
    let gateway = Gateway::embedded(BEST);
    gateway.submit_all((1..=200).map(|id| result(id, &format!("p{id}"), id, 1)));
    gateway.submit_all([result("best", "champion", 1_500, 1), result("edited", "cheat", 9_999_999, 1)]);
    gateway.submit_all((0..50).map(|turn| result(format!("busy{turn}"), "busy", 1, turn)));
    let found = gateway.run("suggest --percentile 98 --json").exits(0).json();
    let cap = json!({ "rule": { "kind": "cap", "max": 6_000, "action": "hold" }, "players": 1, "top_100": { "main": 1 } });
    let rate = json!({ "rule": { "kind": "rate", "max": 4, "action": "hold" }, "players": 1, "top_100": { "main": 0 } });
    assert_like(&json!(items(&found["rules"])[..3]), json!([cap, rate, rate]));
    assert_like(&found, json!({ "players": 203, "players_touched": 2 }));
    assert_eq!(
        column(&found["rules"], "name"),
        "high-points busy-1m busy-1h pace-points rhythm sleepless lockstep"
    );

    let site = &gateway.site;
    let append = || {
        site.write(
            "scoregate.toml",
            site.read("scoregate.toml") + &gateway.run("suggest --percentile 98").exits(0).out,
        )
    };
    append();
    let tried = gateway.run("backtest --json").exits(0).json();
    assert_like(
        &tried,
        json!({ "rules": { "high-points": { "players": 1 }, "busy-1m": { "players": 1 } }, "cases": { "after": 2 } }),
    );
    gateway.run("apply").exits(0);
    append();
    site.run("check").exits(0);
}

#[test]
fn what_a_backtest_has_put_on_disk_comes_back_for_every_rule() {
    let gateway = Gateway::embedded(&format!(
        "memory_mb = 10\n{SUM}[games.arena.rules]
        fast = {{ kind = 'rate', window = '1h', max = 1, action = 'flag' }}
        shared = {{ kind = 'device', window = '1h', max_players = 1, action = 'flag' }}
        crowded = {{ kind = 'device', link = 'ip', window = '1h', max_players = 1, action = 'flag' }}
        again = {{ kind = 'pair', window = '1h', max = 1, action = 'flag' }}"
    ));
    let round = |name: &str, guest: &str| {
        let played = |player: &str, more| with(result(format!("{name} {player}"), player, 1, 0), more);
        let guest = played(guest, json!({ "device": "tablet", "links": { "ip": "home" } }));
        let rival = |player| played(player, json!({ "match": name, "team": player, "outcome": "win" }));
        gateway.backfill([guest, rival("ana"), rival("bo")]);
    };
    round("first", "cy");
    // Two pages of the log, after which the first round is on disk.
    gateway.backfill((0..10_000).map(|number| result(number, &format!("p{number}"), 1, 0)));
    round("second", "dee");
    let found = gateway.run("backtest --retroactive --json").exits(0).json();
    assert_like(&found, json!({ "changed": 0, "findings_changed": 0, "results": 10_006 }));
    assert!(
        found["rules"].as_object().unwrap().values().all(|fired| fired["after"].as_u64() > Some(0)),
        "{found}"
    );
}
