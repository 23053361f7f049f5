//! Every folder of `tests/formats` holds ledgers that one version wrote, and what it answered from them.
//! They never change. `SCOREGATE_NEW_FORMAT=2 scripts/test formats` adds a folder.

use serde_json::{Map, Value, json};

use crate::rig::*;
use crate::settlements::checksum;

const GAME: &str = "
[boards.main]
stat = 'points'
operator = 'sum'
then = [{ stat = 'level', operator = 'best' }]
show_tags = ['region']
snapshots = { every = '36500d' }
layouts.wide = { sharding = 'hash', shards = 4 }
layouts.legacy = { encoding = 'packed', multiplier = 1e10, tick = '1s', until = '2100-01-01T00:00:00Z' }
[boards.cup]
stat = 'points'
operator = 'best'
ranks = 'shared'
segment_by = ['region']
period = { seasons = [{ name = 's1', start = '2026-01-01T00:00:00Z', end = '2026-01-02T00:00:00Z' }] }
settle = 'manual'
keep = '36500d'
[boards.form]
stat = 'level'
operator = 'latest'
[boards.purse]
stat = 'coins'
operator = 'balance'
[games.arena.rules]
cap = { kind = 'cap', stat = 'points', max = 100, action = 'hold' }
fast = { kind = 'rate', window = '1m', max = 5 }
shared = { kind = 'device', window = '1d', max_players = 1 }
young = { kind = 'new_account', min_age = '36500d' }
sudden = { kind = 'outlier', stat = 'points', min_history = 1 }
again = { kind = 'pair', window = '1d', max = 9 }
odd = { kind = 'expression', when = 'stats.points == 13', mode = 'observe' }
";

const ASKED: &str = "/boards/main/top /boards/form/top /boards/purse/top /boards/cup/top?period=s1
    /boards/cup/top?period=s1&tags.region=eu /boards/cup/settlement?period=s1 /boards/cup/settlement?period=s1&revision=1
    /boards/cup/settlement/changes?period=s1 /boards/cup/periods /boards/main/snapshots /boards/main/layouts/wide/diffs
    /cases /decisions /matches/m1 /results/full /results/fixed /results/2 /results/3 /players/ana/results /players/new/standings";

fn full_result() -> Value {
    let fields = json!({
        "stats": { "points": 13, "level": 7, "coins": 5 }, "match": "m1", "team": "red", "outcome": "win", "version": 2,
        "duration_ms": 9000, "device": "tablet", "tags": { "region": "eu" },
    });
    with(result("full", "ana", 0, 0), fields)
}

/// Writes every kind of entry, and a row in every table.
fn play(gateway: &Gateway) {
    gateway.backfill([
        full_result(),
        with(result(1, "bö", 20, 1), json!({ "match": "m1", "team": "blue", "device": "tablet" })),
        result(2, "held", 500, 2),
        result(3, "approved", 500, 3),
        result(4, "banned", 40, 4),
        result("gone", "erased", 50, 5),
        result(6, "voided", 60, 6),
        result(7, "ana", 1, 7),
        with(result(8, "new", 8, 8), json!({ "account_created_at": time(0) })),
        with(result(9, "ana", 0, 9), json!({ "stats": { "coins": -99 } })),
        with(result("fixed", "ana", 2, 7), json!({ "replaces": "7" })),
    ]);
    gateway.post("/boards/cup/settle", json!({ "period": "s1" }));
    gateway.decide("approved", "approve");
    gateway.post("/players/banned/ban", json!({ "until": "2200-01-01T00:00:00Z", "note": "seen on video" }));
    gateway.act("/results/6/void");
    gateway.undo(&gateway.act("/players/ana/ban"));
    gateway
        .post("/exemptions", json!({ "player": "ana", "rules": ["cap"], "until": "2200-01-01T00:00:00Z" }));
    let opening = json!({ "board": "main", "player": "veteran", "score": 999, "achieved_at": time(0), "through": time(0) });
    gateway.post("/openings", json!({ "openings": [opening] }));
    gateway.post("/boards/cup/settle", json!({ "period": "s1" }));
    gateway.post("/boards/cup/finalize", json!({ "period": "s1", "revision": 2, "despite_cases": true }));
    gateway.request("DELETE", "/players/erased", "").is(200);
    gateway.wait_for_layout("wide");
    gateway.promote("wide", &Value::Null).is(200);
    gateway.act("/audits");
    wait_until("a snapshot is taken", || gateway.request("GET", "/boards/main/snapshots", "").status == 200);
}

/// What format 2 added, in a game of its own, with all but its last entries sealed.
const LATER_GAME: &str = "
[games.later]
stats = ['points']
boards.main = { stat = 'points', operator = 'sum', layouts.sql = { ranker = 'ledger' }, rankings.next = { best_of = 1 } }
boards.clans = { stat = 'points', operator = 'sum', group_by = 'clan' }
boards.league = { stat = 'points', operator = 'sum', buckets = { size = 2 } }
boards.cup = { stat = 'points', operator = 'sum', settle = 'manual', period = { every = '1 day' }, keep = '36500d' }
rules.cap = { kind = 'cap', stat = 'points', max = 100, action = 'hold' }
rules.busy = { kind = 'rate', link = 'ip', window = '1m', max = 99 }
";

const ASKED_LATER: &str = "/boards/main/top /boards/main/top?ranking=default /boards/clans/top /boards/league/top?bucket_of=c
    /boards/cup/settlement?period=2026-01-01 /boards/cup/top?period=2026-01-01 /cases /decisions /results/0 /results/tardy /players/a/results";

fn play_later(gateway: &Client) {
    let extras = |clan: i64| json!({ "tags": { "clan": format!("clan-{clan}") }, "links": { "ip": "one" } });
    gateway.backfill(
        (0..)
            .zip(["a", "b", "c", "guest", "e", "f"])
            .map(|(id, player)| with(result(id, player, 10 + 19 * id, id), extras(id % 2))),
    );
    gateway.submit(result("tardy", "b", 3, 9));
    gateway.post("/boards/cup/settle", json!({ "period": "2026-01-01" }));
    gateway.post("/players/guest/merge", json!({ "into": "a", "note": "linked" }));
    gateway.post("/restores", json!({ "filter": { "late": true }, "dry_run": false }));
    gateway.post("/voids", json!({ "filter": { "player": "e" }, "dry_run": false, "note": "glitch" }));
    gateway.request("PUT", "/players/a/profile", r#"{"name":"Ana"}"#).is(200);
    gateway.post("/boards/cup/settle", json!({ "period": "2026-01-01" }));
    gateway.wait_for_layout("sql");
    let report = eventually("the ranking is built", || {
        Some(gateway.act("/boards/main/rankings/next/diffs")).filter(|own| own["verdict"] != "inconclusive")
    });
    gateway.post("/boards/main/rankings/next/promote", json!({ "accept": report["id"] }));
}

fn answers(gateway: &Gateway) -> Value {
    let later = ASKED_LATER.split_whitespace().map(|path| format!("//v1/games/later{path}"));
    let mut answers: Map<_, _> = ASKED
        .split_whitespace()
        .map(String::from)
        .chain(later)
        .map(|path| (path.clone(), gateway.get(&path)))
        .collect();
    // A job rates cases again by itself.
    for path in ["/cases", "//v1/games/later/cases"] {
        let cases = answers[path]["cases"].as_array_mut().unwrap();
        cases.iter_mut().for_each(|case| {
            case.as_object_mut().unwrap().retain(|name, _| !["stake", "risk"].contains(&name.as_str()))
        });
    }
    answers.into()
}

fn write(folder: &str) {
    std::fs::create_dir(folder).expect("a format that is kept is never written again");
    for (mut gateway, name) in
        Gateway::on_both(&format!("open_entries = 4\n{LATER_GAME}{GAME}")).zip(["sqlite", "postgres"])
    {
        play(&gateway);
        play_later(&gateway.in_game("later"));
        wait_until("both logs are sealed", || {
            gateway.site.count("SELECT count(*) FROM seals WHERE sealed_below >= 8") == 2
        });
        gateway.restart();
        std::fs::write(format!("{folder}/{name}.json"), format!("{}\n", answers(&gateway))).unwrap();
        gateway.stop();
        gateway.site.shell(&match name {
            "sqlite" => format!("gzip -9n < ledger.db > {folder}/sqlite.gz"),
            _ => format!("pg_dump --format custom --file {folder}/postgres.dump {}", gateway.site.ledger),
        });
    }
}

#[test]
fn every_kept_ledger_opens_whole_and_takes_more() {
    if let Ok(version) = std::env::var("SCOREGATE_NEW_FORMAT") {
        write(&source(&format!("tests/formats/{version}")));
    }
    let folders: Vec<_> =
        std::fs::read_dir(source("tests/formats")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    for (folder, (storage, name)) in folders.iter().flat_map(|folder| {
        [folder.display(), folder.display()]
            .into_iter()
            .zip(Storage::BOTH.into_iter().zip(["sqlite", "postgres"]))
    }) {
        let site = Site::new(storage, "");
        site.write("scoregate.toml", site.read("scoregate.toml").split("[games").next().unwrap());
        site.shell(&match storage {
            Storage::Embedded => format!("gunzip < {folder}/sqlite.gz > ledger.db"),
            Storage::Servers => {
                format!("pg_restore --no-owner --dbname {} {folder}/postgres.dump", site.ledger)
            }
        });
        let mut gateway = site.serve();
        let then: Map<_, _> =
            serde_json::from_slice(&std::fs::read(format!("{folder}/{name}.json")).unwrap()).unwrap();
        then.iter().for_each(|(path, answer)| assert_like(&gateway.get(path), answer.clone()));
        site.write("scoregate.toml", format!("open_entries = 0\n{}", site.read("scoregate.toml")));
        gateway.restart();
        crate::sealing::wait_for_sealing(&gateway);
        then.into_iter().for_each(|(path, answer)| assert_like(&gateway.get(&path), answer));
        gateway.run("audit --game arena").exits(0);

        let again = gateway.backfill([
            full_result(),
            result("gone", "erased", 50, 5),
            result("more", "ana", 900, 99),
        ]);
        assert_eq!(column(&again, "duplicate"), "true true false");
        gateway.decide("held", "approve");
        assert_eq!(gateway.top(), "1:veteran=999 2:ana=915 3:held=500 4:approved=500");
        if folder.to_string().ends_with("/1") {
            what_format_1_left_goes_on(&gateway);
        } else {
            let later = gateway.in_game("later");
            later.decide("f", "approve");
            later.submit(result("more", "guest", 99, 99));
            assert_eq!(later.top(), "1:f=105 2:a=99 3:c=48 4:b=29");
            assert_eq!(later.act("/audits")["verdict"], "identical");
        }
    }
}

fn what_format_1_left_goes_on(gateway: &Gateway) {
    assert_eq!(gateway.get("/boards/cup/segments?period=s1")["segments"], json!([{ "region": "eu" }]));
    for revision in [1, 2] {
        let asked = format!("period=s1&revision={revision}");
        let all = gateway.all_entries(&format!("cup/settlement/rows?{asked}"));
        assert_eq!(gateway.read(&format!("cup/settlement?{asked}"))["checksum"], checksum(&all));
    }
    gateway.request("DELETE", "/players/new/probation", "").is(200);
    gateway.act("/players/banned/unban");
    gateway.post("/boards/cup/settle", json!({ "period": "s1" }));
    let newest = gateway.read("cup/settlement?period=s1&revision=newest");
    assert_eq!(rows(&newest), "1:ana=900 2:held=500 2:approved=500 4:banned=40 5:new=8");
    gateway.run("audit").exits(0);
}

#[test]
fn a_migration_that_is_killed_halfway_is_done_by_the_next_gateway() {
    let site = Site::new(Storage::Servers, "");
    site.write("scoregate.toml", site.read("scoregate.toml").split("[games").next().unwrap());
    site.shell(&format!(
        "pg_restore --no-owner --dbname {} {}",
        site.ledger,
        source("tests/formats/1/postgres.dump")
    ));
    let (trap, migrating) = (Trap::lock(&site, "cases"), Child::of(&mut site.command("serve")));
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    wait_until("the migration has got that far", || site.count(waiting) > 0);
    drop(migrating);
    drop(trap);
    let gateway = site.serve();
    assert_eq!(gateway.backfill([full_result()])[0]["duplicate"], true);
    gateway.run("audit").exits(0);
}
