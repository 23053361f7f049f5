//! A formula is shadowed, promoted and rolled back while two gateways take results and reads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::rig::*;

const TOP: usize = 10;

/// (player, points, level), from its id alone.
fn content(id: i64, players: i64) -> (String, i64, i64) {
    (format!("p{}", id * 7_919 % players), id * 31 % 997, id * 17 % 101)
}

fn sent(id: i64, players: i64) -> Value {
    let (player, points, level) = content(id, players);
    json!({ "id": id, "player": player, "stats": { "points": points, "level": level } })
}

/// For each read, which of the two rankings it equals at its entry.
fn rankings_read(log: BTreeMap<i64, i64>, mut reads: Vec<Value>, players: i64) -> Vec<usize> {
    reads.sort_by_key(|page| page["as_of_seq"].as_i64());
    let (mut log, mut totals) = (log.into_iter().peekable(), BTreeMap::<String, [i64; 2]>::new());
    let mut tops = [(); 2].map(|()| Vec::<(i64, String)>::new());
    let matched = reads.iter().map(|page| {
        while let Some((_, id)) = log.next_if(|(seq, _)| Some(*seq) <= page["as_of_seq"].as_i64()) {
            let (player, points, level) = content(id, players);
            let own = totals.entry(player.clone()).or_default();
            *own = [own[0] + points, own[1] + points + 10 * level];
            // Totals only rise, so nobody comes back to the top but by a result.
            for (top, total) in tops.iter_mut().zip(*own) {
                top.retain(|row| row.1 != player);
                top.push((-total, player.clone()));
                top.sort();
                top.truncate(TOP);
            }
        }
        let shown = |top: &Vec<(i64, String)>| {
            (1..)
                .zip(top)
                .map(|(rank, (total, player))| format!("{rank}:{player}={}", -total))
                .collect::<Vec<_>>()
                .join(" ")
        };
        tops.iter()
            .position(|top| shown(top) == rows(page) && page["total"] == totals.len())
            .unwrap_or_else(|| panic!("{page} is neither of {tops:?}"))
    });
    matched.collect()
}

fn shadow_promote_and_roll_back(results: i64, players: i64) {
    let board = format!("top_cache = '0s'\n{SUM}ties = 'player'\n");
    let site = Site::new(Storage::Servers, &board);
    let (gateways, next_id, done) = ([site.serve(), site.serve()], AtomicI64::new(0), AtomicBool::new(false));
    let send = |client: &Client, count: i64| {
        let first = next_id.fetch_add(count, Relaxed);
        let receipts = client.submit_all((first..first + count).map(|id| sent(id, players)));
        items(&receipts)
            .iter()
            .map(|receipt| receipt["seq"].as_i64().unwrap())
            .zip(first..)
            .collect::<Vec<_>>()
    };
    let mut log: BTreeMap<_, _> = (0..results / 2_000).flat_map(|_| send(&gateways[0], 2_000)).collect();
    gateways[0].top();
    let read_since = |seq: &Value| {
        gateways.each_ref().map(|gateway| gateway.get(&format!("/boards/main/top?limit={TOP}&min_seq={seq}")))
    };
    let (busy, [promoted, rolled_back]) = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            at_once(4, |role| {
                let (client, mut written, mut reads) = (&gateways[role % 2].client, Vec::new(), Vec::new());
                while !done.load(Relaxed) {
                    if role < 2 {
                        written.extend(send(client, 10))
                    } else {
                        reads.push(client.get(&format!("/boards/main/top?limit={TOP}")))
                    }
                }
                (written, reads)
            })
        });
        let steps = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            site.configure(&format!(
                "{board}rankings.next = {{ score = 'stats.points + stats.level * 10' }}"
            ));
            gateways[0].run("apply").exits(0);
            let is_ready = |gateway: &Gateway| {
                column(&gateway.get("/boards/main/rankings")["rankings"], "state") == "ready ready"
            };
            wait_until("the shadow is built", || gateways.iter().all(is_ready));
            let accept = json!({ "accept": gateways[1].act("/boards/main/rankings/next/diffs")["id"] });
            [(0, "next"), (1, "default")].map(|(by, name)| read_since(&gateways[by].post(&format!("/boards/main/rankings/{name}/promote"), accept.clone())["seq"]))
        }));
        done.store(true, Relaxed);
        (load.join().unwrap(), steps.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (written, reads): (Vec<_>, Vec<_>) = busy.into_iter().unzip();
    log.extend(written.concat());
    println!("{} results, and {} reads", log.len(), reads.concat().len());
    assert_eq!(rankings_read(log.clone(), [promoted, rolled_back].concat(), players), [1, 1, 0, 0]);
    assert!(rankings_read(log, reads.concat(), players).contains(&1), "no read came while it was live");
}

#[test]
fn no_request_fails_and_every_read_is_of_one_ranking() {
    shadow_promote_and_roll_back(4_000, 500);
}

#[test]
#[ignore = "takes minutes"]
fn full_size_no_request_fails_and_every_read_is_of_one_ranking() {
    shadow_promote_and_roll_back(1_000_000, 100_000);
}
