//! Sorted sets that another program keeps: comparing them, and bringing them in.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use serde_json::json;

use crate::rig::*;

/// One key, `old`, and the same hundred players over `new:0` to `new:15`.
fn two_copies() -> Redis {
    let (redis, mut writes) = (Redis::start(), redis::pipe());
    for player in 0..100 {
        writes.zadd("old", format!("p{player}"), player).zadd(
            format!("new:{}", player % 16),
            format!("p{player}"),
            player,
        );
    }
    writes.exec(&mut redis.connect()).unwrap();
    redis
}

fn compare(redis: &Redis, flags: &str) -> Ran {
    Site::new(Storage::Embedded, "")
        .run(&format!("shadow compare --json --redis {} --live old {flags}", redis.url()))
}

#[test]
fn a_key_is_compared_with_a_pattern_of_shards_without_a_write() {
    let redis = two_copies();
    redis.run::<()>("ACL", ("SETUSER", "default", "-@write"));
    assert_like(
        &compare(&redis, "--candidate new:*").exits(0).json(),
        json!({ "verdict": "identical", "players": 100 }),
    );
    assert_has(&compare(&redis, "--candidate typo:*").exits(2).err, "no sorted set");
}

#[test]
fn each_kind_of_difference_is_named() {
    let redis = two_copies();
    let mut damage = redis::pipe();
    damage.zrem("new:1", "p1").zadd("new:2", "p2", 500).zadd("new:0", "ghost", 7).zadd("new:9", "p3", 3);
    damage.exec(&mut redis.connect()).unwrap();
    let report = compare(&redis, "--candidate new:* --pause 1ms").exits(1).json();
    assert_eq!(
        report["causes"],
        json!({ "live": {}, "candidate": { "missing": 1, "extra": 2, "stale": 1 } })
    );
    assert_eq!(report["duplicates"], json!([{ "player": "p3", "keys": ["new:3", "new:9"] }]));
}

#[test]
fn a_member_that_keeps_changing_is_unstable_and_not_wrong() {
    let (redis, done) = (two_copies(), AtomicBool::new(false));
    redis.run::<()>("ZINCRBY", ("old", 1, "p5"));
    let ran = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut connection = redis.connect();
            while !done.load(Relaxed) {
                redis::pipe().zincr("old", "p5", 1).exec(&mut connection).unwrap();
            }
        });
        let ran = compare(&redis, "--candidate new:* --pause 150ms");
        done.store(true, Relaxed);
        ran
    });
    assert_like(
        &ran.exits(2).json(),
        json!({ "verdict": "inconclusive", "unstable": 1, "wrong": { "candidate": 0 } }),
    );
}

#[test]
fn sets_of_different_encodings_are_compared_by_what_they_mean() {
    let gateway = Gateway::on_servers(&format!("{BEST}{WIDE}{}", packed("1e11")));
    gateway.submit_all((0..200).map(|second| result(second, &format!("p{second:03}"), 1_000_000, second)));
    gateway.wait_for_layout("wide");
    let own = gateway.diff("legacy");
    let sides = "--live *:wide:*:ranks --live-encoding exact --candidate *:legacy:*:ranks --candidate-encoding packed:1e11:1s:2100-01-01T00:00:00Z";
    let foreign = gateway
        .site
        .run(&format!("shadow compare --json --redis {} {sides}", gateway.site.ranker))
        .exits(1)
        .json();
    assert_like(
        &foreign,
        json!({ "moved": own["moved"], "rank_changed": own["rank_changed"], "causes": own["causes"] }),
    );
}

#[test]
fn an_imported_set_stands_in_for_the_results_that_it_already_holds() {
    let redis = Redis::start();
    redis.run::<()>("ZADD", ("old", &[(900, "a"), (500, "b")][..]));
    for gateway in Gateway::on_both(&format!("{SUM}[rules.cap]\nkind = 'cap'\nstat = 'points'\nmax = 100")) {
        gateway.submit_all([result(1, "a", 10, 50), result(2, "b", 20, 150), result(3, "c", 30, 50)]);
        let import =
            format!("import --json --board main --redis {} --key old --through {}", redis.url(), time(100));
        assert_like(&gateway.run(&import).exits(0).json(), json!({ "opened": 2, "duplicate": 0 }));
        assert_like(&gateway.run(&import).exits(0).json(), json!({ "opened": 0, "duplicate": 2 }));
        gateway.submit_all([result(4, "a", 1, 100), result(5, "a", 2, 101)]);
        assert_eq!(gateway.top(), "1:a=902 2:b=520 3:c=30");
        gateway.run("audit").exits(0);
    }
}

fn import(gateway: &Gateway, redis: &Redis, flags: &str) -> Ran {
    gateway.run(&format!("import --json --board main --redis {} --key old {flags}", redis.url()))
}

/// Once the board has all that the ledger has.
fn table(gateway: &Gateway) -> String {
    gateway.diff("default");
    rows(&gateway.read("main/players/a/around"))
}

fn live(id: impl ToString, player: &str, points: i64) -> serde_json::Value {
    json!({ "id": id.to_string(), "player": player, "stats": { "points": points } })
}

#[test]
fn decimal_scores_are_scaled() {
    let redis = Redis::start();
    redis.run::<()>("ZADD", ("old", &[(1.15, "a"), (3.0, "b"), (0.1 + 0.2, "c")][..]));
    for gateway in Gateway::on_both(SUM) {
        assert_has(&import(&gateway, &redis, "--through now --pause 1ms").exits(2).err, "--scale points=100");
        import(&gateway, &redis, "--through now --pause 1ms --scale points=100").exits(0);
        assert_eq!(table(&gateway), "1:b=300 2:a=115 3:c=30");
    }
}

#[test]
fn flags_for_files_and_for_sets_do_not_mix() {
    let (gateway, redis) = (Gateway::embedded(SUM), two_copies());
    let for_files = "--column player=a|--no-header|--set points=1|--zone UTC|--dates dmy|--decimal point|--source a|--again";
    for flag in for_files.split('|') {
        assert_has(
            &import(&gateway, &redis, &format!("--through now {flag}")).exits(2).err,
            "cannot be used with",
        );
    }
    assert_has(&import(&gateway, &redis, "--through now --scale coins=10").exits(2).err, "does not apply");
    assert_has(&import(&gateway, &redis, "--through now --period previous").exits(2).err, "period");
    for flag in "--board main|--period current|--key a|--encoding exact|--through now|--pause 1s".split('|') {
        assert_has(&gateway.run(&format!("import log.csv {flag}")).exits(2).err, "cannot be used with");
    }
}

#[test]
fn results_that_reach_both_the_sets_and_the_gateway_during_an_import_count_once() {
    for gateway in Gateway::on_both(SUM) {
        let (redis, sent, done) = (Redis::start(), AtomicI64::new(0), AtomicBool::new(false));
        redis.run::<()>("ZADD", ("old", &[(1_000_000, "a"), (5, "b")][..]));
        let (stopped, current) = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    redis.run::<()>("ZINCRBY", ("old", 1, "a"));
                    gateway.submit(live(sent.fetch_add(1, Relaxed), "a", 1));
                }
            });
            let stopped = import(&gateway, &redis, &format!("--through {} --pause 2s", time(0)));
            let current = import(&gateway, &redis, "--through now");
            done.store(true, Relaxed);
            (stopped, current)
        });
        assert_has(&stopped.exits(2).err, "still written to");
        assert_has(&current.exits(2).err, "member \"a\": it kept changing");
        let sent = sent.into_inner();
        assert_eq!(table(&gateway), format!("1:a={sent} 2:b=5"));

        import(&gateway, &redis, "--through now").exits(0);
        assert_eq!(table(&gateway), format!("1:a={} 2:b=5", 1_000_000 + sent));
    }
}

#[test]
fn a_clock_that_is_ahead_doubles_nothing_and_a_second_run_drops_nothing() {
    for gateway in Gateway::on_both(SUM) {
        let (redis, ahead) = (Redis::start(), jiff::Timestamp::now() + jiff::SignedDuration::from_mins(4));
        redis.run::<()>("ZADD", ("old", &[(910, "a"), (500, "b")][..]));
        gateway.submit(with(live(1, "a", 10), json!({ "at": ahead })));
        import(&gateway, &redis, "--through now --pause 2ms").exits(0);
        assert_eq!(table(&gateway), "1:a=910 2:b=500");

        // The sets take one more result, and then no more.
        redis.run::<()>("ZINCRBY", ("old", 20, "b"));
        gateway.submit_all([live(2, "b", 20), live(3, "b", 1), live(4, "a", 2)]);
        let again = import(&gateway, &redis, "--through now --pause 2ms").exits(0);
        assert_like(&again.json(), json!({ "opened": 0, "duplicate": 2 }));
        assert_eq!(table(&gateway), "1:a=912 2:b=521");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_member_whose_own_time_is_after_through_is_refused() {
    let (gateway, redis) = (Gateway::embedded(SUM), Redis::start());
    let packed = |score: i64, second: i64| score * 100_000_000_000 + 4_102_444_800 - 1_767_225_600 - second;
    redis.run::<()>("ZADD", ("old", &[(packed(9, 100), "a"), (packed(5, 150), "b")][..]));
    gateway.submit(result(1, "b", 2, 150));
    let flags = format!("--encoding packed:1e11:1s:2100-01-01T00:00:00Z --through {}", time(100));
    assert_has(&import(&gateway, &redis, &flags).exits(2).err, "member \"b\": it holds a result of");
    assert_eq!(table(&gateway), "1:a=9 2:b=2");
}
