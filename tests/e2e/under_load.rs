//! Diffs and promotions while results and bans keep coming. Each test also has a full-size form.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::rig::*;

const RANGED: &str = "[boards.main.layouts.ranged]\nsharding = 'range'\nbounds = [250, 500, 750]\n";
const BARE: &str = "[boards.main.layouts.bare]\nencoding = 'plain'\n";

/// The players `p…` move between 0 and 999 points. `first`, `second` and `still` stay as they are.
fn filled(settings: &str, players: i64) -> Gateway {
    let gateway = Gateway::on_servers(&format!("top_cache = '0s'\n{LATEST}{settings}"));
    gateway.submit_all((0..players).map(|id| result(id, &format!("p{id}"), id % 1_000, 0)));
    gateway.submit_all(
        [("first", 2_000), ("second", 1_500), ("still", -5)]
            .map(|(player, points)| result(player, player, points, 0)),
    );
    gateway
}

/// Runs `work` while one client sends results and another bans and unbans. Any refusal fails the test.
pub(crate) fn under_load<T>(client: &Client, players: i64, work: impl FnOnce() -> T) -> T {
    static NEXT_ID: AtomicI64 = AtomicI64::new(1);
    let done = AtomicBool::new(false);
    let keep_doing = |seed, step: &dyn Fn(&mut SmallRng)| {
        let mut random = SmallRng::seed_from_u64(seed);
        while !done.load(Relaxed) {
            step(&mut random);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            keep_doing(1, &|random| {
                client.submit_all((0..20).map(|_| {
                    // One in ten is a new player.
                    let (id, player) =
                        (NEXT_ID.fetch_add(1, Relaxed), random.random_range(0..players + players / 10));
                    result(format!("load-{id}"), &format!("p{player}"), random.random_range(0..1_000), id)
                }));
            })
        });
        scope.spawn(|| {
            keep_doing(2, &|random| {
                let action = if random.random() { "ban" } else { "unban" };
                client.act(&format!("/players/p{}/{action}", random.random_range(0..200)));
            })
        });
        let before = client.last_seq();
        wait_until("the load has begun", || client.last_seq() > before);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn correct_shadows_stay_identical(settings: &str, layouts: [&str; 2], players: i64, diffs: usize) {
    let gateway = filled(settings, players);
    let reports: Vec<_> = under_load(&gateway, players, || {
        layouts.iter().flat_map(|layout| (0..diffs).map(|_| gateway.diff(layout))).collect()
    });
    for report in &reports {
        assert_like(report, json!({ "verdict": "identical", "causes": { "live": {}, "candidate": {} } }));
    }
    assert!(
        reports.is_sorted_by(|a, b| a["as_of_seq"].as_i64() < b["as_of_seq"].as_i64()),
        "the load stalled"
    );
}

#[test]
fn a_correct_shadow_is_identical_every_time() {
    correct_shadows_stay_identical(&format!("{WIDE}{RANGED}"), ["wide", "ranged"], 5_000, 5);
    correct_shadows_stay_identical(IN_LEDGER, ["sql", "hot"], 500, 2);
}

#[test]
#[ignore = "takes minutes"]
fn full_size_a_correct_shadow_is_identical_every_time() {
    correct_shadows_stay_identical(&format!("{WIDE}{RANGED}"), ["wide", "ranged"], 200_000, 50);
}

/// Puts another member in the place of `still`'s in one step, so that the shard's count stays right.
pub(crate) fn tamper(gateway: &Gateway, layout: &str, change: fn(&mut Vec<u8>)) {
    let redis = gateway.site.redis();
    let (key, member) = gateway
        .sorted_sets(layout)
        .into_iter()
        .find_map(|key| {
            let members: Vec<Vec<u8>> = redis.run("ZRANGE", (&key, -5, -1));
            Some((key, members.into_iter().find(|member| member.ends_with(b"still"))?))
        })
        .unwrap();
    let mut changed = member.clone();
    change(&mut changed);
    redis::pipe().atomic().zrem(&key, member).zadd(&key, changed, 0).exec(&mut redis.connect()).unwrap();
}

fn damage_is_found_and_blamed(players: i64) {
    let gateway = filled(&format!("{WIDE}{BARE}"), players);
    let rebuild = |layout| {
        let old = gateway.sorted_sets(layout);
        gateway.act(&format!("/boards/main/layouts/{layout}/rebuild"));
        wait_until("the damaged generation is swept", || {
            gateway.sorted_sets(layout).iter().all(|key| !old.contains(key))
        });
    };
    let altered: fn(&mut Vec<u8>) = |member| member[7] ^= 1;
    let swapped: fn(&mut Vec<u8>) = |member| member.extend(b"-ghost");
    under_load(&gateway, players, || {
        for (layout, side, other) in [("wide", "candidate", "live"), ("default", "live", "candidate")] {
            for (change, causes, named) in [
                (altered, json!({ "stale": 1 }), "still"),
                (swapped, json!({ "missing": 1, "extra": 1 }), "still still-ghost"),
            ] {
                gateway.wait_for_layout(layout);
                tamper(&gateway, layout, change);
                let report = gateway.diff("wide");
                assert_eq!(
                    (&report["verdict"], &report["causes"]),
                    (&json!("diverged"), &json!({ side: causes, other: {} }))
                );
                let mut names: Vec<_> =
                    items(&report["examples"]).iter().map(|example| text(&example["player"])).collect();
                names.sort();
                assert_eq!(names.join(" "), named);
                rebuild(layout);
            }
        }

        let old = gateway.sorted_sets("bare");
        gateway.site.redis().run::<()>("ZREM", (&old[0], "still"));
        wait_until("a lone removal is noticed", || {
            gateway.sorted_sets("bare").iter().any(|key| !old.contains(key))
        });
        let causes = eventually("the rebuilt shadow is diffed", || {
            Some(gateway.diff("bare")).filter(|report| report["verdict"] != "inconclusive")
        });
        assert_eq!(causes["causes"]["candidate"]["missing"], Value::Null);
    });
}

#[test]
fn one_damaged_member_is_found_and_its_side_blamed() {
    damage_is_found_and_blamed(3_000);
}

#[test]
#[ignore = "takes minutes"]
fn full_size_one_damaged_member_is_found_and_its_side_blamed() {
    damage_is_found_and_blamed(200_000);
}

/// A page must be in order, without gaps or repeats, whatever is moving.
fn assert_sound(page: &Value) {
    let entries = items(&page["entries"]);
    assert_eq!(
        entries.iter().map(|entry| &entry["player"]).collect::<HashSet<_>>().len(),
        entries.len(),
        "{page}"
    );
    for pair in entries.windows(2) {
        assert!(pair[0]["score"].as_i64() >= pair[1]["score"].as_i64(), "{page}");
        assert_eq!(pair[0]["rank"].as_i64().map(|rank| rank + 1), pair[1]["rank"].as_i64(), "{page}");
    }
}

#[test]
fn promoting_and_rolling_back_fails_no_request_and_gives_no_wrong_rank() {
    let gateway = filled(&format!("{WIDE}{RANGED}"), 500);
    let read = |path: &str| gateway.get(&format!("/boards/main/{path}min_seq={}", gateway.last_seq()));
    under_load(&gateway, 500, || {
        std::thread::scope(|scope| {
            let promoting = scope.spawn(|| {
                for layout in ["wide", "default", "ranged", "wide", "ranged", "default"] {
                    gateway.promote(layout, &Value::Null).is(200);
                }
            });
            while !promoting.is_finished() {
                assert_eq!(read("players/second?")["rank"], 2);
                let last = read("players/still?");
                assert_eq!(last["rank"], last["total"]);
                // This player is never banned, and keeps crossing the bounds of the range shards.
                assert_sound(&read("players/p300/around?span=20&"));
                let page = read("top?limit=1000&");
                assert_eq!(page["total"], items(&page["entries"]).len());
                assert_sound(&page);
            }
        })
    });
    gateway.run("audit").exits(0);
}

#[test]
fn a_rebuild_under_writes_and_erasures_is_right() {
    let gateway = filled(RANGED, 20_000);
    under_load(&gateway, 20_000, || {
        at_once(2, |thread| match thread {
            0 => drop(gateway.act("/boards/main/layouts/ranged/rebuild")),
            _ => (300..320)
                .for_each(|id| drop(gateway.request("DELETE", &format!("/players/p{id}"), "").is(200))),
        })
    });
    assert_like(&gateway.diff("ranged"), json!({ "verdict": "identical", "causes": { "candidate": {} } }));
}

#[test]
fn a_rebuild_outlasts_the_recorded_changes_and_another_gateways_erasure() {
    let gateway = filled(RANGED, 100);
    let (other, site) = (gateway.site.serve(), &gateway.site);
    gateway.submit(result("gone", "zelda", 600, 0));
    [&gateway, &other].into_iter().for_each(|own| own.wait_for_layout("ranged"));
    // Only a build reads this table.
    let trap = Trap::lock(site, "segment_counts");
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.act("/boards/main/layouts/ranged/rebuild"));
        let held_until =
            || site.count("SELECT coalesce(max(held_until), 0) FROM leases WHERE name LIKE 'tail %'");
        let first = eventually("the build holds its lease", || Some(held_until()).filter(|&until| until > 0));
        other.request("DELETE", "/players/zelda", "").is(200);
        other.submit(result("later", "p1", 900, 1));
        wait_until("it has renewed that", || held_until() > first);
        assert!(site.count("SELECT count(*) FROM commits WHERE position('zelda' IN changes) > 0") > 0);
        site.sql("DELETE FROM commits");
        drop(trap);
    });
    assert_like(&gateway.diff("ranged"), json!({ "verdict": "identical", "players": 103 }));
    wait_until("the name is gone", || !site.stored().contains("zelda"));
}
