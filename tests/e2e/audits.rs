//! Checking the ledger's tables and Redis against the log.

use serde_json::json;

use crate::rig::*;

#[test]
fn a_wrong_row_in_the_ledger_is_found_and_mended() {
    for gateway in Gateway::on_both(&format!("{SUM}{WIDE}")) {
        gateway.play("a=1 b=2 c=3");
        gateway.act("/results/3/void");
        gateway.run("audit").exits(0);
        gateway.site.sql(
            "UPDATE standings SET tally = (SELECT tally FROM standings WHERE player = 2) WHERE player = 1",
        );
        let found = gateway.run("audit --json").exits(1).json();
        assert_like(&found, json!({ "ledger_wrong": 1, "ledger_examples": ["a"], "repaired": false }));
        assert_eq!(column(&found["layouts"], "wrong"), "0 0");
        assert_has(&gateway.run("audit --repair").exits(1).out, "repaired");
        gateway.run("audit").exits(0);
        gateway.play("a=10");
        assert_eq!(gateway.top(), "1:a=11 2:b=2");
    }
}

#[test]
fn a_wrong_member_in_redis_is_found_and_rebuilt_with_no_shadow_at_all() {
    let gateway = Gateway::on_servers(SUM);
    gateway.play("a=1 b=2");
    gateway.top();
    let (redis, key) = (gateway.site.redis(), &gateway.sorted_sets("default")[0]);
    redis.run::<()>("ZADD", (key, 1, &redis.run::<Vec<Vec<u8>>>("ZRANGE", (key, 0, 0))[0]));
    let found = gateway.run("audit --repair --json").exits(1).json();
    assert_like(
        &found["layouts"],
        json!([{ "wrong": 1, "causes": { "stale": 1 }, "examples": ["b"], "rebuilt": true }]),
    );
    gateway.run("audit").exits(0);
    assert_eq!(gateway.read("main/players/b")["rank"], 1);
}

#[test]
fn a_lost_key_is_never_served_as_a_shorter_table() {
    let gateway = Gateway::on_servers(&format!("top_cache = '0s'\n{SUM}initial_layout = 'wide'\n{WIDE}"));
    gateway.submit_all((0..50).map(|id| result(id, &format!("p{id}"), id, 0)));
    let whole = gateway.top();
    gateway.site.redis().run::<()>("DEL", &gateway.sorted_sets("wide")[0]);
    assert_eq!(gateway.top(), whole);
}

#[test]
fn a_season_that_has_not_begun_leaves_an_audit_conclusive() {
    let season = "{ name = 's1', start = '2100-01-01T00:00:00Z', end = '2101-01-01T00:00:00Z' }";
    let gateway = Gateway::on_servers(&format!("{SUM}period = {{ seasons = [{season}] }}\n"));
    gateway.play("a=1");
    assert_eq!(gateway.run("audit --json").exits(0).json()["verdict"], "identical");
}

#[test]
fn a_wrong_count_of_distinct_scores_is_found_and_rebuilt() {
    let gateway = Gateway::on_servers(&format!("{SUM}ranks = 'dense'"));
    gateway.play("a=3 b=2 c=2 d=1");
    gateway.top();
    gateway.run("audit").exits(0);
    let (redis, distinct) = (gateway.site.redis(), &gateway.sorted_sets("default")[1]);
    redis.run::<()>("ZREM", (distinct, &redis.run::<Vec<Vec<u8>>>("ZRANGE", (distinct, 0, 0))[0]));
    redis.run::<()>("ZADD", (distinct, 0, [255u8; 20].as_slice()));
    assert_eq!(gateway.read("main/players/d")["rank"], 2);
    assert_like(
        &gateway.run("audit --repair --json").exits(1).json()["layouts"],
        json!([{ "rebuilt": true }]),
    );
    assert_eq!(gateway.read("main/players/d")["rank"], 3);
}
