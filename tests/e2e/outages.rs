//! What goes on, what says 503 and what heals when a part fails.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Stdio;

use scoregate_testbed::signal;
use serde_json::json;

use crate::rig::*;

pub(crate) fn readiness(gateway: &Gateway) -> [u16; 3] {
    ["", "?for=submissions", "?for=reads"]
        .map(|query| gateway.request("GET", &format!("//readyz{query}"), "").status)
}

#[test]
fn without_redis_results_commit_reads_are_refused_and_both_heal() {
    let mut redis = Redis::start();
    let mut gateway = Site::on(&new_database(), &redis.url(), &format!("top_cache = '0s'\n{SUM}")).serve();
    gateway.play("a=1");
    redis.kill();
    gateway.play("b=2");
    let refusal = gateway.request("GET", "/boards/main/top", "");
    assert_eq!(refusal.headers["retry-after"], "1");
    assert_eq!(refusal.is(503)["code"], "board_unavailable");
    wait_until("it says what is wrong", || readiness(&gateway) == [503, 200, 503]);
    assert_eq!(gateway.metric(r#"scoregate_ranker_up{ranker=""}"#), Some(0.0));

    gateway.kill();
    let started_meanwhile = gateway.site.launch(&mut gateway.site.command("serve"));
    started_meanwhile.submit(result("later", "c", 3, 9));
    redis.restart();
    assert_eq!(started_meanwhile.top(), "1:c=3 2:b=2 3:a=1");
    wait_until("it is ready", || readiness(&started_meanwhile) == [200; 3]);
}

#[test]
fn without_the_ledger_nothing_is_acknowledged_and_reads_go_on() {
    let (mut postgres, redis) = (Postgres::start(), Redis::start());
    let gateway =
        Site::on(&postgres.ask("database"), &redis.url(), &format!("top_cache = '0s'\n{SUM}")).serve();
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
    postgres.ask("crash");
    let sent = result("b", "b", 2, 5);
    assert_eq!(gateway.try_post("/results", sent.clone()).is(503)["code"], "ledger_unavailable");
    assert_eq!(readiness(&gateway), [503, 503, 200]);
    assert_eq!(gateway.metric(r#"scoregate_ledger_up{game="arena"}"#), Some(0.0));
    assert_eq!(rows(&gateway.get("/boards/main/top")), "1:a=1");

    postgres.ask("start");
    gateway.submit_until_taken(&sent);
    assert_eq!(gateway.top(), "1:b=2 2:a=1");
}

#[test]
fn a_full_redis_holds_up_only_the_boards() {
    let gateway = Gateway::on_servers(SUM);
    gateway.site.redis().run::<()>("CONFIG", ("SET", "maxmemory", 1));
    gateway.play("a=1");
    wait_until("the layout says why", || text(&gateway.layout("default")["error"]).contains("maxmemory"));
    let is_up = || gateway.metric(r#"scoregate_ranker_up{ranker=""}"#);
    assert_eq!((readiness(&gateway), is_up()), ([200; 3], Some(0.0)));
    assert_eq!(rows(&gateway.get("/boards/main/top")), "");
    gateway.site.redis().run::<()>("CONFIG", ("SET", "maxmemory", 0));
    wait_until("it recovers unasked", || gateway.layout("default")["state"] == "ready");
    assert_eq!((gateway.top().as_str(), is_up()), ("1:a=1", Some(1.0)));
}

#[test]
fn what_the_ledger_will_never_take_is_not_called_retryable_and_fails_no_other_request() {
    let gateway = Gateway::on_servers(SUM);
    gateway
        .site
        .shell(&format!("psql -c \"ALTER TABLE players ADD CHECK (name <> 'odd')\" {}", gateway.site.ledger));
    // The first request holds the others back, so that they share a commit.
    let mut trap = Trap::set(&gateway.site, "INSERT ON log", "true");
    let answers = std::thread::scope(|scope| {
        let send = |player: &'static str| {
            scope.spawn(|| gateway.try_post("/results", result(&*player, player, 1, 0)))
        };
        let first = send("first");
        trap.wait_for_catch();
        let senders = [first, send("a"), send("odd"), send("b"), send("c")];
        wait_until("they have waited", || readiness(&gateway)[1] == 503);
        drop(trap);
        senders.map(|sender| sender.join().unwrap())
    });
    assert_eq!(answers.each_ref().map(|answer| answer.status), [200, 200, 500, 200, 200]);
    assert!(!answers[2].headers.contains_key("retry-after"));
    assert_eq!(gateway.metric(r#"scoregate_refused_submissions_total{code="ledger_refused"}"#), Some(1.0));
    assert_has(&gateway.site.read("gateway.log"), "players_name_check");
}

#[test]
fn an_erasure_on_sqlite_holds_up_no_result_while_a_reader_is_open() {
    let gateway = Gateway::embedded(&format!("request_timeout = '8s'\n{SUM}"));
    gateway.play("a=1 zelda-q=2");
    let mut reader = gateway.site.bash("exec sqlite3 ledger.db");
    let mut reader = reader.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(reader.stdin.as_ref().unwrap(), "BEGIN; SELECT count(*) FROM log;").unwrap();
    BufReader::new(reader.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    gateway.request("DELETE", "/players/zelda-q", "").is(200);
    let purged = "SELECT count(*) FROM commits, games WHERE from_seq < erased_seq";
    wait_until("its changes are purged", || gateway.site.count(purged) == 0);
    gateway.play("b=3 c=4");
    reader.wait().unwrap();
    wait_until("the name is gone", || !gateway.site.stored().contains("zelda-q"));
}

/// A limit on the size of files makes writes fail part of the way through, as a full disk does.
#[test]
fn a_full_disk_loses_nothing() {
    let site = Site::new(Storage::Embedded, SUM);
    let mut gateway = site.launch(&mut site.bash("trap '' XFSZ; ulimit -S -f 1500; exec scoregate serve"));
    let batch = |number: i64| json!({ "results": (0..100).map(|id| result(100 * number + id, "a", 1, id)).collect::<Vec<_>>() });
    let refused =
        (0..1_000).find(|&number| gateway.try_post("/batches", batch(number)).status != 200).unwrap();
    assert!(refused > 0);
    assert_eq!(gateway.top(), format!("1:a={}", 100 * refused));

    site.shell(&format!("prlimit --pid {} --fsize=unlimited:", gateway.process.id()));
    assert_eq!(gateway.post("/batches", batch(refused))["receipts"][0]["duplicate"], false);
    gateway.restart();
    assert_eq!(gateway.top(), format!("1:a={}", 100 * refused + 100));
    gateway.run("audit").exits(0);
}

#[test]
fn sigterm_answers_what_has_begun_and_takes_nothing_new() {
    let mut gateway = Gateway::on_servers(SUM);
    let (mut trap, client) = (Trap::set(&gateway.site, "INSERT ON log", "true"), gateway.client.clone());
    let sender = std::thread::spawn(move || client.submit(result(1, "a", 1, 0)));
    trap.wait_for_catch();
    signal(&gateway.process, "TERM");
    wait_until("it stops listening", || TcpStream::connect(&gateway.url["http://".len()..]).is_err());
    drop(trap);
    assert_eq!(sender.join().unwrap()["verdict"], "accepted");
    assert!(gateway.process.wait().unwrap().success());
}

#[test]
fn a_scheduled_diff_runs_on_one_gateway_and_outlives_it() {
    let mut first = Gateway::on_servers(&format!("diff_every = '1s'\n{SUM}{WIDE}"));
    first.play("a=1");
    let mut trap = Trap::set(&first.site, "INSERT ON reports", "true");
    trap.wait_for_catch();
    first.kill();
    drop(trap);

    let gateways = [first.site.serve(), first.site.serve(), first.site.serve()];
    let reports = eventually("three more are made", || {
        Some(gateways[0].get("/boards/main/layouts/wide/diffs")["reports"].clone())
            .filter(|reports| items(reports).len() >= 3)
    });
    let made_at = |report: &serde_json::Value| {
        text(&report["created_at"]).parse::<jiff::Timestamp>().unwrap().as_millisecond()
    };
    assert!(
        items(&reports).windows(2).all(|pair| made_at(&pair[0]) - made_at(&pair[1]) >= 1_000),
        "{}",
        column(&reports, "created_at")
    );
    let verdict = r#"scoregate_diff_verdict{game="arena",board="main",layout="wide",verdict="identical"}"#;
    gateways.iter().for_each(|gateway| assert_eq!(gateway.metric(verdict), Some(1.0)));
}

#[test]
fn a_timed_ban_ends_once_though_the_gateway_that_gave_it_is_gone() {
    let mut first = Gateway::on_servers(SUM);
    let others = [first.site.serve(), first.site.serve()];
    first.play("a=1");
    let until = crate::prizes::in_seconds(2);
    let banned = first.post("/players/a/ban", json!({ "until": until }))["seq"].as_i64().unwrap();
    first.kill();
    others.iter().for_each(|other| wait_until("they are back", || first.at(&other.url).top() == "1:a=1"));
    assert_eq!(others[0].submit(result("next", "b", 1, 0))["seq"], banned + 2);
}

#[test]
fn boards_go_back_with_a_restored_ledger_and_lost_results_can_be_sent_again() {
    let mut gateway = Gateway::on_servers(&format!("{SUM}{WIDE}"));
    let site = gateway.site.clone();
    gateway.play("a=1");
    site.shell(&format!("pg_dump --format custom --file backup {}", site.ledger));
    gateway.play("b=2 c=3");
    assert_eq!(gateway.top(), "1:c=3 2:b=2 3:a=1");
    gateway.wait_for_layout("wide");
    gateway.stop();

    site.shell(&format!("pg_restore --clean --single-transaction --dbname {} backup", site.ledger));
    let restored = site.serve();
    assert_eq!(restored.top(), "1:a=1");
    wait_until("it has told of the loss", || {
        restored.metric(r#"scoregate_lost_entries_total{game="arena"}"#) == Some(2.0)
    });
    let again = restored.submit_all([result(1, "a", 1, 1), result("new", "d", 9, 9), result(3, "c", 3, 3)]);
    assert_eq!(column(&again, "duplicate"), "true false false");
    assert_eq!(restored.top(), "1:d=9 2:c=3 3:a=1");
    assert_eq!(restored.diff("wide")["verdict"], "identical");
}

#[test]
fn a_sqlite_backup_ends_under_steady_writes_and_is_whole() {
    let mut gateway = Gateway::embedded(SUM);
    let site = gateway.site.clone();
    gateway.play("a=1");
    let manual = std::fs::read_to_string(source("docs/operations.md")).unwrap();
    let documented = manual.split('`').find(|code| code.starts_with("sqlite3 ")).unwrap();
    // A copy that begins again at each write can end only if the file is small.
    site.sql("CREATE TABLE ballast (bytes); INSERT INTO ballast VALUES (zeroblob(150000000))");
    let backup = format!("timeout 30 {}", documented.replace("scoregate.db", "ledger.db"));
    std::thread::scope(|scope| {
        let backing_up = scope.spawn(|| site.shell(&backup));
        while !backing_up.is_finished() {
            gateway.play("a=0");
        }
    });
    gateway.play("b=2");
    gateway.kill();
    site.shell("rm ledger.db* && cp backup.db ledger.db");
    assert_eq!(site.serve().top(), "1:a=1");
}

#[test]
fn a_rebuild_is_refused_while_another_is_under_way() {
    let gateway = Gateway::on_servers(SUM);
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
    let (trap, (answers, answered)) = (Trap::lock(&gateway.site, "standings"), std::sync::mpsc::channel());
    std::thread::scope(|scope| {
        for (client, answers) in [(); 2].map(|()| (gateway.client.clone(), answers.clone())) {
            scope.spawn(move || {
                answers.send(client.try_post("/boards/main/layouts/default/rebuild", json!({})))
            });
        }
        answered.recv().unwrap().refuses(409, "under way");
        drop(trap);
        answered.recv().unwrap().is(200);
    });
    assert_eq!(gateway.top(), "1:a=1");
}
