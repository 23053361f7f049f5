//! Sorted sets that another program keeps: comparing them, and bringing them in.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
