//! The log, the definition and one player's data, for other systems.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;
use crate::rules::CAP;
use crate::webhooks::Endpoint;

fn lines(printed: &str) -> Value {
    printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn the_log_has_every_entry_can_be_resumed_and_honours_an_erasure() {
    for gateway in Gateway::on_both(&format!("open_entries = 2\n{SUM}{CAP}")) {
        gateway.play("a=1 b=500");
        gateway.submit(with(
            result("zq-id", "zq-name", 3, 3),
            json!({ "tags": { "clan": "zq-clan" }, "match": "zq-match" }),
        ));
        gateway.post("/players/a/ban", json!({ "note": "plays with zq-name" }));
        gateway.act("/results/1/void");
        assert_eq!(gateway.run("log").exits(0).out.matches("zq-").count(), 5);
        gateway.request("DELETE", "/players/zq-name", "").is(200);
        let whole = gateway.run("log").exits(0).out;
        assert!(!whole.contains("zq-"), "{whole}");
        let expected = json!([
            { "seq": 1, "type": "definition" },
            { "type": "result", "id": "1", "player": "a", "stats": { "points": 1 }, "verdict": "accepted", "listed": true },
            { "verdict": "rejected", "findings": [{ "rule": "cap" }], "case": 1 },
            { "player": null, "player_number": 3, "stats": { "points": 3 } },
            { "type": "decision", "kind": "ban", "listed": false },
            { "kind": "void", "results": [{ "seq": 2, "from": "counted", "to": "voided" }] },
            { "seq": 7, "kind": "erasure", "player_number": 3 },
        ]);
        assert_like(&lines(&whole), expected);
        assert_eq!(column(&lines(&text(&gateway.get("/log?after=2&limit=2"))), "seq"), "3 4");
        assert_eq!(gateway.get(&format!("/log?after=7&time={}", text(&lines(&whole)[6]["time"]))), "");
        gateway.request("GET", &format!("/log?after=7&time={}", time(0)), "").refuses(409, "went back");
        gateway.request("GET", "/log?after=8", "").refuses(422, "past the log's last entry");
    }
}

#[test]
fn following_the_log_prints_entries_as_they_come() {
    let gateway = Gateway::embedded(SUM);
    let mut follower = Child::of(
        gateway
            .site
            .command("log --after 1 --follow")
            .env("SCOREGATE_URL", &gateway.url)
            .stdout(Stdio::piped()),
    );
    let mut printed = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let seen = ["a=1", "b=2"].map(|turn| {
        gateway.play(turn);
        printed.next().and_then(Result::ok).unwrap_or_default()
    });
    drop(follower);
    assert_eq!(column(&lines(&seen.join("\n")), "player"), "a b");
}

#[test]
fn duckdb_works_out_a_board_from_the_log() {
    let gateway = Gateway::embedded(&format!("open_entries = 4\n{SUM}{CAP}action = 'hold'"));
    gateway.play("a=1 b=2 c=4 d=8 e=16 f=32 g=64 h=3 i=5 j=7 a=500 b=600 c=9");
    gateway.decide("a", "approve");
    gateway.act("/players/d/ban");
    gateway.act("/results/3/void");
    let merges = [("e", "f"), ("f", "c"), ("g", "d"), ("h", "i")]
        .map(|(player, into)| crate::merges::merge(&gateway, player, into));
    gateway.play("e=20 h=40 g=1");
    gateway.act("/results/5/void");
    gateway.undo(&merges[3]);
    gateway.submit(with(result("fix", "i", 6, 0), json!({ "replaces": "9" })));
    gateway.request("DELETE", "/players/j", "").is(200);
    gateway.site.write("log.jsonl", gateway.run("log").exits(0).out);
    let script = "import duckdb, sys; print(*(f'{n}:{p}={s}' for n, (p, s) in enumerate(duckdb.sql(open(sys.argv[1]).read()).fetchall(), 1)))";
    let worked_out = gateway
        .site
        .shell(&format!(
            "{} -c \"{script}\" {}",
            source("target/python/bin/python"),
            source("examples/board.sql")
        ))
        .out;
    assert_eq!([worked_out.trim(), &gateway.top()], ["1:a=501 2:c=61 3:h=43 4:i=6 5:b=2"; 2]);
}

#[test]
fn the_definition_in_force_can_be_sent_back_unchanged() {
    let gateway = Gateway::embedded(&format!(
        "{SUM}[rules.shared]\nkind = 'device'\nwindow = '1d'\nmax_players = 1\nignore = ['zq-kiosk']"
    ));
    let shown = gateway.get("/definition");
    assert!(
        shown["boards"]["main"]["stat"] == "points" && !shown.to_string().contains("zq-kiosk"),
        "{shown}"
    );
    assert_eq!(
        gateway.request("PUT", "/definition?prune=true", shown.to_string()).is(200)["changes"],
        json!([])
    );
}

#[test]
fn a_players_export_has_all_of_theirs_and_nobody_elses() {
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}settle = 'manual'\n{CAP}"));
    gateway.backfill([result(1, "a", 5, 0), result(2, "a", 500, 1), result("zq-id", "zq-other", 7, 2)]);
    gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }));
    let export = gateway.get("/players/a/export");
    let (entries, settled) = (
        json!([{ "id": "1" }, { "id": "2", "verdict": "rejected" }]),
        json!([{ "board": "main", "rank": 2, "total": 2 }]),
    );
    assert_like(
        &export,
        json!({ "entries": entries, "settled": settled, "standings": [{ "score": 5 }], "cases": [{ "id": 1 }] }),
    );
    assert!(!export.to_string().contains("zq-"));
}

#[test]
fn bans_voids_erasures_and_promotions_are_announced_however_they_come_about() {
    let endpoint = Endpoint::start(true);
    let gateway = Gateway::embedded(&format!("{}{SUM}{WIDE}{CAP}", endpoint.settings));
    gateway.play("a=500 b=1 c=2");
    gateway.decide("a", "ban");
    gateway.act("/players/a/unban");
    let void = gateway.act("/results/2/void");
    gateway.undo(&void);
    let merged = crate::merges::merge(&gateway, "b", "c");
    gateway.undo(&merged);
    // A name that is erased before it is told is left out.
    endpoint.taken(8);
    gateway.request("DELETE", "/players/c", "").is(200);
    gateway.wait_for_layout("wide");
    gateway.promote("wide", &Value::Null).is(200);
    let taken = endpoint.taken(10);
    let kinds = "case.opened case.decided player.banned player.unbanned results.voided results.restored player.merged player.unmerged player.erased board.promoted";
    assert_eq!(column(&taken, "type"), kinds);
    let data = json!([taken[4]["data"], taken[6]["data"], taken[8]["data"], taken[9]["data"]]);
    assert_like(
        &data,
        json!([{ "player": "b", "results": [{ "id": "2" }] }, { "player": "b", "into": "c" }, { "player": null, "player_number": 3 }, { "board": "main", "layout": "wide" }]),
    );
}
