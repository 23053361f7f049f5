//! Servers that go silent, change places or come back without their last writes. The fault harness times these.

use std::net::TcpListener;

use serde_json::json;

use crate::outages::readiness;
use crate::rig::*;
use crate::rules::CAP;
use crate::webhooks::Endpoint;

#[test]
fn silent_connections_to_the_ledger_are_replaced_and_do_not_hold_up_sigterm() {
    let (proxy, redis) = (Proxy::before(&new_database()), Redis::start());
    let mut gateway = Site::on(&proxy.url, &redis.url(), &format!("request_timeout = '3s'\n{SUM}")).serve();
    gateway.play("a=1");
    let mut trap = Trap::set(&Site::on(&proxy.server_url, "", ""), "INSERT ON log", "true");
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.submit_until_taken(&result("b", "b", 2, 5)));
        trap.wait_for_catch();
        proxy.silence();
        drop(trap);
    });
    assert_eq!(gateway.top(), "1:b=2 2:a=1");

    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.lead_to(never_answers.local_addr().unwrap().port());
    proxy.silence();
    gateway.try_post("/results", result("c", "c", 3, 6)).is(503);
    assert_eq!(readiness(&gateway), [503, 503, 200]);
    gateway.stop();
}

#[test]
fn a_slow_statement_is_waited_for_and_readiness_tells_of_it() {
    let gateway = Gateway::on_servers(SUM);
    let trap = Trap::set(&gateway.site, "INSERT ON log", "true");
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| gateway.submit(result(1, "a", 1, 0)));
        let is_old = "SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event = 'advisory' AND query_start < now() - interval '6s'";
        wait_until("it has outlasted a silent one", || gateway.site.count(is_old) == 1);
        assert_eq!(readiness(&gateway), [503, 503, 200]);
        assert_eq!(gateway.metric(r#"scoregate_ledger_up{game="arena"}"#), Some(0.0));
        drop(trap);
        assert_eq!(sender.join().unwrap()["duplicate"], false);
    });
    assert_eq!(readiness(&gateway), [200; 3]);
}

#[test]
fn a_failover_to_a_replica_that_was_behind_is_announced_once_and_new_events_are_sent() {
    let (mut postgres, redis, endpoint) = (Postgres::start(), Redis::start(), Endpoint::start(true));
    let proxy = Proxy::before(&postgres.ask("database"));
    let site = Site::on(&proxy.url, &redis.url(), &format!("{}{SUM}{CAP}", endpoint.settings));
    let gateways = [site.serve(), site.serve()];
    let kept = gateways[0].submit(result("kept", "a", 1, 0))["seq"].as_i64().unwrap();
    postgres.ask("standby");
    postgres.ask("lag");
    gateways[0].submit_all([result("lost", "b", 2, 1), result("x", "x", 500, 2), result("y", "y", 500, 3)]);
    endpoint.taken(2);
    let head = r#"scoregate_log_entries{game="arena"}"#;
    wait_until("both have seen them", || gateways[1].metric(head) == Some(kept as f64 + 3.0));
    proxy.lead_to(postgres.ask("failover").parse().unwrap());
    endpoint.taken(3);
    gateways[1].submit_until_taken(&result("z", "z", 500, 4));

    let span = json!({ "game": "arena", "after_seq": kept, "through_seq": kept + 3 });
    let opened = |player| json!({ "type": "case.opened", "data": { "player": player, "seq": kept + 2 } });
    let taken = endpoint.taken(4);
    assert_like(
        &taken,
        json!([opened("x"), { "type": "case.opened" }, { "type": "ledger.rewound", "data": span }, opened("z")]),
    );
    assert_ne!(taken[0]["id"], taken[3]["id"]);
    let lost = |gateway: &Gateway| gateway.metric(r#"scoregate_lost_entries_total{game="arena"}"#).unwrap();
    wait_until("they are counted", || gateways.iter().map(lost).sum::<f64>() == 3.0);
    assert_has(&site.read("gateway.log"), "acknowledged entries are lost");
    assert_eq!(gateways[1].submit(result("lost", "b", 2, 1))["duplicate"], false);
    assert_eq!(gateways[1].top(), "1:b=2 2:a=1");
}

#[test]
fn a_standby_is_refused_at_the_start() {
    let mut postgres = Postgres::start();
    let proxy = Proxy::before(&postgres.ask("database"));
    proxy.lead_to(postgres.ask("standby").parse().unwrap());
    assert_has(&Site::on(&proxy.url, "memory", SUM).run("serve").exits(2).err, "leads to a standby");
}

#[test]
fn sentinels_name_the_primary_before_and_after_it_dies() {
    let login = "--requirepass p@ss --masterauth p@ss --repl-diskless-sync-delay 0";
    let mut primary = Redis::start_with(login);
    let replica = Redis::start_with(&format!("{login} --replicaof 127.0.0.1 {}", primary.port()));
    let watch = format!(
        "requirepass watch\nsentinel monitor main 127.0.0.1 {} 1\nsentinel auth-pass main p@ss\n\
         sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 2000\n\
         sentinel known-replica main 127.0.0.1 {}\n",
        primary.port(),
        replica.port()
    );
    let (sentinel, mut gone) = (Redis::sentinel(&watch), Redis::start());
    gone.kill();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", gone.port(), sentinel.port());
    let ranker = format!("redis+sentinel://:p%40ss@{hosts}/main/2?sentinel_password=watch");
    let gateway = Site::on(&new_database(), &ranker, SUM).serve();
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
    let keys = format!("redis-cli --no-auth-warning -a p@ss -p {} -n 2 keys '*'", replica.port());
    wait_until("the replica has the board", || gateway.site.shell(&keys).out.contains(":ranks"));

    primary.kill();
    gateway.play("b=2");
    assert_eq!(gateway.top(), "1:b=2 2:a=1");
    for (wrong, reason) in
        [(ranker.replace("/main/2", ""), "name"), (ranker.replace("=watch", "=wrong"), "password")]
    {
        assert_has(&gateway.site.run(&format!("serve --ranker {wrong}")).exits(2).err, reason);
    }
}

#[test]
fn a_planned_rebuild_raises_no_alarm_on_another_gateway() {
    let first = Gateway::on_servers(SUM);
    let second = first.site.serve();
    for round in 1..=4 {
        second.submit(result(round, "a", 1, round));
        assert_eq!(second.top(), format!("1:a={round}"));
        let old: Vec<String> = first.site.redis().run("KEYS", "*:main:default:*");
        first.act("/boards/main/layouts/default/rebuild");
        // As the sweeper may, at once.
        first.site.redis().run::<()>("UNLINK", old);
    }
    assert!(!first.site.read("gateway.log").contains("lost or damaged"));
}
