//! Layouts that keep their sets in SQL: wholly, or with the top in Redis.

use serde_json::{Value, json};

use crate::rig::*;
use crate::under_load::tamper;

fn promote(gateway: &Gateway, layout: &str) {
    gateway.wait_for_layout(layout);
    gateway.promote(layout, &Value::Null).is(200);
}

fn in_redis(gateway: &Gateway) -> String {
    let key = gateway.sorted_sets("hot").into_iter().find(|key| key.ends_with(":ranks"));
    let members: Vec<Vec<u8>> =
        key.map(|key| gateway.site.redis().run("ZRANGE", (key, 0, -1))).unwrap_or_default();
    members.iter().map(|member| String::from_utf8_lossy(&member[14..])).collect()
}

#[test]
fn redis_holds_only_the_top_which_is_refilled_as_players_drop_out() {
    let gateway = Gateway::on_servers(&format!("top_cache = '0s'\n{LATEST}{IN_LEDGER}"));
    gateway.play("a=60 b=50 c=40 d=30 e=20 f=10");
    promote(&gateway, "hot");
    assert_eq!(in_redis(&gateway), "abc");
    gateway.act("/players/a/ban");
    gateway.submit_all([result("down", "b", 15, 100), result("up", "f", 99, 100)]);
    assert_eq!(gateway.top(), "1:f=99 2:c=40 3:d=30 4:e=20 5:b=15");
    assert_eq!(in_redis(&gateway), "fcd");

    // The top is read with no word to the ledger.
    let trap = Trap::lock(&gateway.site, "sets");
    assert_like(&gateway.read("main/players/c"), json!({ "rank": 2, "total": 5 }));
    drop(trap);
    assert_like(&gateway.read("main/players/b"), json!({ "rank": 5, "total": 5 }));

    let generation = gateway.sorted_sets("hot");
    gateway.site.redis().run::<()>("FLUSHALL", "SYNC");
    assert_eq!(gateway.top(), "1:f=99 2:c=40 3:d=30 4:e=20 5:b=15");
    wait_until("the top is copied again", || in_redis(&gateway) == "fcd");
    assert_eq!(gateway.sorted_sets("hot"), generation);
}

#[test]
fn a_diff_finds_damage_to_the_top_in_redis() {
    let gateway = Gateway::on_servers(&format!("{LATEST}{IN_LEDGER}"));
    gateway.play("a=60 still=50 c=40 d=30");
    gateway.wait_for_layout("hot");
    let counter = gateway.sorted_sets("hot").pop().unwrap();
    assert!(counter.ends_with('%'), "{counter}");
    tamper(&gateway, "hot", |member| member[7] ^= 1);
    assert_like(
        &gateway.diff("hot"),
        json!({ "verdict": "diverged", "causes": { "candidate": { "stale": 1 } } }),
    );
}

#[test]
fn a_board_in_the_ledger_is_served_with_no_redis_and_leaves_nothing_when_dropped() {
    let own = "initial_layout = 'sql'\ndefault_layout = false\nlayouts.sql.ranker = 'ledger'\n";
    let nowhere = scoregate_testbed::Redis::start().url();
    let site = Site::on(&scoregate_testbed::new_database(), &nowhere, &format!("{SUM}{own}"));
    let mut gateway = site.serve();
    gateway.submit_all((0..5_000).map(|id| result(id, &format!("p{id}"), id, 0)));
    assert_like(&gateway.read("main/players/p1234"), json!({ "rank": 3_766, "total": 5_000 }));
    let set = site.count("SELECT id FROM sets");
    gateway.restart();
    assert_like(&gateway.read("main/players/p0"), json!({ "rank": 5_000 }));
    assert_eq!(site.count("SELECT id FROM sets"), set);

    site.configure("[boards.other]\nstat = 'points'\noperator = 'sum'\n");
    gateway.run("apply --prune").exits(0);
    wait_until("its rows are deleted", || {
        site.count("SELECT (SELECT count(*) FROM sets) + count(*) FROM set_rows") == 0
    });
}

#[test]
fn a_layout_that_the_ledger_cannot_hold_is_refused() {
    for (settings, reason) in [
        ("hot = 0", "hot: must be at least 1"),
        ("hot = 5\nencoding = 'plain'", "hot: needs the exact encoding"),
        ("hot = 5\nranker = 'ledger'", "hot: needs another ranker"),
        ("ranker = 'ledger'\nsharding = 'hash'\nshards = 2", "ranker: the ledger needs the exact encoding"),
    ] {
        let site = Site::new(Storage::Embedded, &format!("{SUM}[boards.main.layouts.new]\n{settings}"));
        assert_has(&site.run("check").exits(2).err, reason);
    }
}
