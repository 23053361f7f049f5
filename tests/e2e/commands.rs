//! Setting up, the demo, and changing a running gateway's definition.

use std::io::BufRead;

use serde_json::json;

use crate::rig::*;

#[test]
fn what_init_writes_checks_and_serves() {
    let site = Site::new(Storage::Embedded, "");
    site.run("init -c new.toml").exits(0);
    assert_has(&site.run("init -c new.toml").exits(2).err, "exists");
    assert_has(&site.run("check -c new.toml").exits(0).out, "is valid");
    let mut gateway = site.launch(&mut site.command("serve -c new.toml --listen 127.0.0.1:0"));
    gateway.play("a=5");
    assert_eq!(rows(&gateway.read("season/top")), "1:a=5");
    gateway.stop();
}

#[test]
fn the_demo_fires_every_rule_and_catches_a_faulty_shadow() {
    let site = Site::new(Storage::Embedded, "");
    let mut demo = site.launch(&mut site.command("demo --listen 127.0.0.1:0"));
    let mut shown = String::new();
    while !shown.contains("/around") {
        assert_ne!(demo.output.read_line(&mut shown).unwrap(), 0, "the demo ended after:\n{shown}");
    }
    let rules = [
        "max-points",
        "too-fast",
        "shared-device",
        "new-account",
        "too-much",
        "sudden-skill",
        "same-opponent",
        "too-quick",
    ];
    for part in rules.iter().chain(&[
        "wide against default: identical",
        "legacy against default: diverged",
        "precision",
    ]) {
        assert_has(&shown, part);
    }
    let curl = shown.lines().find(|line| line.contains("curl") && line.contains(" -d ")).unwrap();
    assert_has(curl, &format!("{}/v1/games/arena/results", demo.url));
    assert_eq!(
        demo.request("POST", "/results", curl.split('\'').nth(1).unwrap().to_owned()).is(200)["verdict"],
        "accepted"
    );
    assert_eq!(demo.open_case("score-editor-1")["rules"][0], "max-points");
    let cases = demo.get("/cases?limit=1000")["cases"].take();
    for (rule, cheats) in [
        ("rhythm", "script"),
        ("sleepless", "sleepless"),
        ("pace-points", "editor"),
        ("farm", "farm"),
        ("lockstep", "lockstep"),
        ("collusion", "trader feeder"),
    ] {
        let found = items(&cases).iter().filter(|case| items(&case["rules"]).contains(&rule.into()));
        let players: Vec<_> = found.map(|case| text(&case["player"])).collect();
        let is_cheat = |player: &String| cheats.split(' ').any(|kind| player.contains(kind));
        assert!(!players.is_empty() && players.iter().all(is_cheat), "{rule}: {players:?}");
    }
}

#[test]
fn check_says_where_a_packed_layout_stops_being_exact() {
    let cap = "[rules.cap]\nkind = 'cap'\nstat = 'points'\nmax = ";
    for (multiplier, max, expected, warns) in [
        ("1e11", 90_000, "±90,071", false),
        ("1e11", 4_000_000, "allows 4,000,000, which exceeds 90,071", true),
        ("1e10", 900_000, "±900,719", false),
        ("1e7", 1_000, "time can spill", true),
    ] {
        let ran = Site::new(Storage::Embedded, &format!("{BEST}{}{cap}{max}", packed(multiplier)))
            .run("check")
            .exits(0);
        assert_has(&ran.out, expected);
        assert_eq!(ran.out.contains("warning"), warns, "{}", ran.out);
    }
}

#[test]
fn apply_fills_new_boards_and_shadows_from_the_log_and_drops_only_with_prune() {
    let gateway = Gateway::on_servers(SUM);
    gateway.play("a=5 b=7 a=4");
    gateway.site.configure(&format!("{SUM}{WIDE}{}", BEST.replace("main", "record")));
    assert_has(&gateway.run("apply").exits(0).out, "added board record, added layout wide of main");
    assert_eq!(rows(&gateway.read("record/top")), "1:b=7 2:a=5");
    assert_like(&gateway.diff("wide"), json!({ "verdict": "identical", "players": 2 }));
    let listed = gateway.run("shadow list main --json").exits(0).json();
    assert_like(
        &listed["boards"]["main"],
        json!({ "live": "default", "layouts": [{ "name": "default" }, { "name": "wide", "state": "ready", "lag": 0 }] }),
    );

    gateway.site.configure(SUM);
    assert_has(&gateway.run("apply").exits(0).out, "--prune");
    assert!(!gateway.sorted_sets("wide").is_empty());
    assert_has(
        &gateway.run("apply --prune").exits(0).out,
        "removed board record, removed layout wide of main",
    );
    wait_until("the dropped layout leaves Redis", || gateway.sorted_sets("wide").is_empty());
    assert_eq!(gateway.top(), "1:a=9 2:b=7");
}

#[test]
fn a_board_never_changes_its_meaning() {
    let gateway = Gateway::embedded(SUM);
    gateway.site.configure(BEST);
    assert_has(&gateway.run("apply").exits(2).err, "line 6: games.arena.boards.main.operator: would change");
}

#[test]
fn restarting_with_an_old_file_undoes_nothing() {
    let cap = |max| format!("{SUM}[rules.cap]\nkind = 'cap'\nstat = 'points'\nmax = {max}");
    let mut gateway = Gateway::embedded(&cap(10));
    gateway.site.configure(&cap(20));
    gateway.run("apply").exits(0);
    gateway.site.configure(&cap(10));
    gateway.restart();
    assert_eq!(column(&gateway.play("a=15 a=25"), "verdict"), "accepted rejected");
    assert_has(&gateway.site.read("gateway.log"), "not the one in force");
}
