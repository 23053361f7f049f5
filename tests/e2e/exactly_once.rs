//! Every acknowledged result counts once, through retries, crashes and the loss of Redis.

use std::collections::BTreeMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use serde_json::json;

use crate::rig::*;

#[test]
fn fifty_retries_at_once_count_once() {
    for gateway in Gateway::on_both(SUM) {
        let receipts = at_once(50, |_| gateway.submit(result("once", "a", 10, 0)));
        assert_eq!(receipts.iter().filter(|receipt| receipt["duplicate"] == false).count(), 1);
        assert!(receipts.iter().all(|receipt| receipt["seq"] == receipts[0]["seq"]));
        assert_eq!(gateway.top(), "1:a=10");
    }
}

#[test]
fn an_id_with_other_content_is_a_conflict_that_names_the_field() {
    for gateway in Gateway::on_both(SUM) {
        let first = with(result("m", "a", 10, 0), json!({ "device": "d", "tags": { "region": "eu" } }));
        gateway.submit(first.clone());
        for (field, change) in [
            ("stats.points", json!({ "stats": { "points": 12 } })),
            ("player", json!({ "player": "b" })),
            ("at", json!({ "at": null })),
            ("device", json!({ "device": "e" })),
            ("tags.region", json!({ "tags": {} })),
        ] {
            assert_eq!(
                gateway.try_post("/results", with(first.clone(), change)).refuses(409, field)["field"],
                field
            );
        }
        let respelled =
            with(first, json!({ "at": "2026-01-01T09:00:00.0004+09:00", "stats": { "points": "10" } }));
        assert_eq!(gateway.submit(respelled)["duplicate"], true);
        assert_eq!(gateway.top(), "1:a=10");
    }
}

#[test]
fn a_retry_without_a_time_is_a_duplicate_even_after_a_restart() {
    for mut gateway in Gateway::on_both(SUM) {
        let sent = json!({ "id": 7, "player": 42, "stats": { "points": 1 } });
        let first = gateway.submit(sent.clone());
        gateway.restart();
        assert_eq!(gateway.submit(sent), with(first, json!({ "duplicate": true })));
        assert_eq!(gateway.top(), "1:42=1");
    }
}

#[test]
fn an_emptied_redis_comes_back_whole() {
    let gateway = Gateway::on_servers(SUM);
    gateway.submit_all((0..100).map(|id| result(id, &format!("p{id}"), 1, id)));
    gateway.top();
    gateway.site.redis().flush();
    gateway.submit(result(100, "p100", 1, 100));
    let expected: Vec<_> = (0..=100).map(|id| format!("{}:p{id}=1", id + 1)).collect();
    assert_eq!(rows(&gateway.read("main/top?limit=200")), expected.join(" "));
}

/// Four senders keep going, each resending only what was not acknowledged, while `fault` strikes.
fn survive(storage: Storage, fault: impl Fn(&mut Gateway)) {
    const FAULTS: i64 = 3;
    let mut gateway = Site::new(storage, &format!("{SUM}{WIDE}")).serve();
    let (client, next_id, last_id) =
        (RwLock::new(gateway.client.clone()), AtomicI64::new(0), AtomicI64::new(i64::MAX));
    let (player, points) = (|id: i64| format!("p{}", id % 37), |id: i64| id * id % 1_000 + 1);
    let send = || {
        let mut acknowledged = Vec::new();
        while let Some(id) = Some(next_id.fetch_add(1, Relaxed)).filter(|&id| id <= last_id.load(Relaxed)) {
            let sent = result(id, &player(id), points(id), id);
            wait_until("a receipt comes", || {
                client.read().unwrap().try_post("/results", sent.clone()).status == 200
            });
            acknowledged.push(id);
        }
        acknowledged
    };
    let acknowledged: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..4).map(|_| scope.spawn(send)).collect();
        for _ in 0..FAULTS {
            let from = next_id.load(Relaxed);
            wait_until("more results are in", || next_id.load(Relaxed) > from + 100);
            fault(&mut gateway);
            *client.write().unwrap() = gateway.client.clone();
        }
        last_id.store(next_id.load(Relaxed) + 50, Relaxed);
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });

    let mut expected = BTreeMap::new();
    acknowledged.into_iter().for_each(|id| *expected.entry(player(id)).or_insert(0) += points(id));
    let entries = gateway.all_entries("main/top?limit=100");
    let found = entries.iter().map(|entry| (text(&entry["player"]), entry["score"].as_i64().unwrap()));
    assert_eq!(found.collect::<BTreeMap<_, _>>(), expected);
    assert_eq!(gateway.diff("wide")["verdict"], "identical");
}

#[test]
fn killing_the_gateway_in_mid_stream_loses_and_doubles_nothing() {
    Storage::BOTH.into_iter().for_each(|storage| survive(storage, Gateway::restart));
}

#[test]
fn flushing_redis_in_mid_stream_loses_and_doubles_nothing() {
    survive(Storage::Servers, |gateway| gateway.site.redis().flush());
}

#[test]
fn two_gateways_give_the_verdicts_that_one_would() {
    let one = Gateway::on_servers(&format!("{SUM}[rules.fast]\nkind = 'rate'\nwindow = '1m'\nmax = 3"));
    let other = one.site.serve();
    let gateways = [one.client.clone(), one.at(&other.url)];
    let receipts = (0..5).map(|id| gateways[id % 2].submit(result(id, "a", 1, 0))).collect();
    assert_eq!(column(&receipts, "verdict"), "accepted accepted accepted held held");
    assert_eq!(gateways[1].submit(result(0, "a", 1, 0))["duplicate"], true);
    gateways.iter().for_each(|gateway| assert_eq!(gateway.top(), "1:a=3"));
}

#[test]
fn racing_gateways_count_each_id_once_and_keep_to_the_limit() {
    let one = Gateway::on_servers(&format!("{SUM}[rules.fast]\nkind = 'rate'\nwindow = '1m'\nmax = 7"));
    let other = one.site.serve();
    let gateways = [one.client.clone(), one.at(&other.url)];
    let send = |sender: usize| {
        let ids = (0..400).map(|step| (step * 7 + sender * 50) % 400);
        let receipts = ids.map(|id| gateways[sender % 2].submit(result(id, &format!("p{}", id % 40), 1, 0)));
        receipts.filter(|receipt| receipt["duplicate"] == false).count()
    };
    let firsts: usize = at_once(8, send).into_iter().sum();
    assert_eq!(firsts, 400);
    assert_eq!(column(&one.read("main/top")["entries"], "score"), ["7"; 40].join(" "));
    one.run("audit").exits(0);
}

#[test]
fn a_decision_repeated_on_another_gateway_names_an_entry_that_reflects_it() {
    let one = Gateway::on_servers(SUM);
    let other = one.site.serve();
    one.play("a=1");
    for decision in ["ban", "unban"].repeat(5) {
        let path = format!("/players/a/{decision}");
        let made = one.act(&path);
        assert_eq!(other.act(&path), json!({ "seq": made["decision"], "decision": null }));
    }
}
