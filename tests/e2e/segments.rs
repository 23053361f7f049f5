//! Tags on boards, a player's own view, and corrections.

use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::periods::{DAILY, DAY};
use crate::rig::*;
use crate::rules::CAP;

pub(crate) fn tagged(id: i64, player: &str, points: i64, tags: Value) -> Value {
    with(result(id, player, points, id), json!({ "tags": tags }))
}

#[test]
fn each_segment_is_a_table_and_no_value_can_pass_for_another() {
    for gateway in Gateway::on_both(&format!("{SUM}segment_by = ['region', 'class']")) {
        gateway.submit_all([
            tagged(1, "a", 1, json!({ "region": "eu|x", "class": "{y}" })),
            tagged(2, "b", 2, json!({ "region": "eu", "class": "x|{y}" })),
            tagged(3, "b", 4, json!({ "region": "eu" })),
        ]);
        assert_eq!(gateway.top(), "1:b=6 2:a=1");
        assert_eq!(rows(&gateway.read("main/top?tags.region=eu%7Cx&tags.class=%7By%7D")), "1:a=1");
        assert_eq!(rows(&gateway.read("main/top?tags.region=eu&tags.class=x%7C%7By%7D")), "1:b=2");
        assert_eq!(gateway.read("main/top?tags.region=mars&tags.class=x")["total"], 0);
        assert_eq!(items(&gateway.get("/boards/main/segments")["segments"]).len(), 2);
        gateway.try_read("GET", "main/top?tags.region=eu", "").refuses(422, "tags.class");
        gateway.try_read("GET", "main/top?tags.regoin=eu", "").refuses(422, "region");
    }
}

fn in_region(id: i64, player: &str, points: i64, region: impl ToString) -> Value {
    tagged(id, player, points, json!({ "region": region.to_string() }))
}

/// Every page of the list, as the regions' names.
fn regions(client: &Client, query: &str) -> Vec<String> {
    let (mut regions, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = client.get(&format!("/boards/main/segments?{query}{cursor}"));
        regions.extend(items(&page["segments"]).iter().map(|tags| text(&tags["region"])));
        let Some(next) = page["next"].as_str() else { return regions };
        cursor = format!("&cursor={next}");
    }
}

#[test]
fn only_a_counted_result_makes_a_segment_and_an_empty_one_is_gone() {
    for gateway in Gateway::on_both(&format!("{SUM}segment_by = ['region']\n{CAP}")) {
        gateway.submit_all((0..1_000).map(|id| in_region(id, "cheat", 999, format!("junk{id}"))));
        gateway.submit(in_region(1_000, "honest", 5, "eu"));
        assert_eq!((regions(&gateway, ""), gateway.top()), (vec!["eu".into()], "1:honest=5".into()));

        gateway.act("/results/7/restore");
        assert_eq!(regions(&gateway, "period=current"), ["eu", "junk7"]);
        gateway.act("/results/1000/void");
        gateway.act("/players/cheat/ban");
        assert_eq!(regions(&gateway, ""), [""; 0]);
        gateway.act("/results/1000/restore");
        assert_eq!(regions(&gateway, ""), ["eu"]);
        gateway.run("audit").exits(0);
    }
}

#[test]
fn each_period_has_segments_of_its_own_and_the_list_is_paged() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}segment_by = ['region']\nperiod = {{ every = '1 week' }}\nsettle = 'manual'"
    )) {
        gateway.backfill((0..1_000).map(|id| in_region(id, "a", 1, format!("{id:04}"))));
        let later = [in_region(14 * DAY, "a", 2, "new"), in_region(14 * DAY + 1, "a", 2, "0007")];
        gateway.backfill(later);

        let first: Vec<_> = (0..1_000).map(|id| format!("{id:04}")).collect();
        assert_eq!(rows(&gateway.read("main/top?period=2026-01-15&tags.region=new")), "1:a=2");
        assert_eq!(regions(&gateway, "period=2026-01-01&limit=300"), first);
        assert_eq!(regions(&gateway, "period=2026-01-15&limit=1"), ["0007", "new"]);
        assert_eq!(regions(&gateway, "limit=300"), [first, vec!["new".into()]].concat());
    }
}

#[test]
fn past_the_limit_a_result_counts_everywhere_else_and_says_so() {
    let boards = format!("{SUM}segment_by = ['region']\nmax_segments = 2\n{}", BEST.replace("main", "best"));
    for storage in Storage::BOTH {
        let site = Site::new(storage, &boards);
        let gateway = site.serve();
        let second = (storage == Storage::Servers).then(|| site.serve());
        let other = second.as_ref().map_or(gateway.client.clone(), |second| gateway.at(&second.url));
        gateway.submit(in_region(1, "a", 1, "eu"));
        let receipts = other.submit_all([
            in_region(2, "a", 2, "us"),
            in_region(3, "b", 4, "cn"),
            in_region(4, "b", 8, "us"),
        ]);
        assert_eq!(column(&receipts, "unsegmented"), r#"null ["main"] null"#);
        assert_like(
            &gateway.submit(in_region(5, "c", 1, "br")),
            json!({ "verdict": "accepted", "unsegmented": ["main"] }),
        );
        assert!(gateway.metric(r#"scoregate_unsegmented_total{game="arena",board="main"}"#) >= Some(1.0));
        assert_eq!(
            [gateway.top(), rows(&gateway.read("best/top"))],
            ["1:b=12 2:a=3 3:c=1", "1:b=8 2:a=2 3:c=1"]
        );

        other.act("/results/1/void");
        assert_eq!(gateway.submit(in_region(6, "b", 16, "cn"))["unsegmented"], Value::Null);
        assert_eq!(rows(&gateway.read("main/top?tags.region=cn")), "1:b=16");
        assert_eq!(regions(&gateway, ""), ["cn", "us"]);
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_segment_of_the_longest_tags_counts_on_a_board_old_or_new() {
    let (names, mut random) =
        ((0..11).map(|tag| format!("t{tag}")).collect::<Vec<_>>(), StdRng::seed_from_u64(1));
    let board = |name: &str| {
        format!("{}segment_by = {names:?}\n{DAILY}settle = 'manual'\n", SUM.replace("main", name))
    };
    let one: Value =
        names.iter().map(|name| (name.clone(), Alphanumeric.sample_string(&mut random, 256))).collect();
    let two = with(one.clone(), json!({ "t10": "differs only here" }));
    for gateway in Gateway::on_both(&board("main")) {
        gateway.backfill([
            tagged(1, "a", 1, one.clone()),
            tagged(2, "b", 2, two.clone()),
            tagged(3, "c", 3, one.clone()),
        ]);
        gateway.site.configure(&(board("main") + &board("added")));
        gateway.run("apply").exits(0);
        gateway.act("/players/c/ban");
        for board in ["main", "added"] {
            gateway.post(&format!("/boards/{board}/settle"), json!({ "period": "2026-01-01" }));
            let query: String =
                names.iter().map(|name| format!("&tags.{name}={}", text(&one[name]))).collect();
            for route in ["top", "settlement"] {
                assert_eq!(
                    rows(&gateway.read(&format!("{board}/{route}?period=2026-01-01{query}"))),
                    "1:a=1"
                );
            }
            let listed = gateway.get(&format!("/boards/{board}/segments"))["segments"].clone();
            assert!(listed == json!([one, two]) || listed == json!([two, one]));
        }
        gateway.run("audit").exits(0);
    }
}

/// How often Redis ran these commands, in scripts too, while `work` ran.
fn calls_during(gateway: &Gateway, commands: &[&str], work: impl FnOnce()) -> u64 {
    let calls = || calls_so_far(gateway, commands);
    let before = calls();
    work();
    calls() - before
}

fn calls_so_far(gateway: &Gateway, commands: &[&str]) -> u64 {
    let stats: String = gateway.site.redis().run("INFO", "commandstats");
    let calls = |command: &&str| {
        stats.split_once(&format!("cmdstat_{command}:calls="))?.1.split(',').next()?.parse::<u64>().ok()
    };
    commands.iter().filter_map(calls).sum()
}

#[test]
fn idle_tables_cost_nothing_and_a_diff_reads_many_at_a_call() {
    let gateway = Gateway::on_servers(&format!(
        "{SUM}segment_by = ['region']\n{DAILY}settle = 'manual'\n[boards.main.layouts.twin]"
    ));
    gateway.backfill((0..3_000).map(|id| in_region(id, &format!("p{}", id % 1_000), id, id)));
    let scripts = calls_during(&gateway, &["evalsha"], || {
        assert_like(
            &gateway.diff("twin"),
            json!({ "verdict": "identical", "players": 4_000, "table_verdicts": { "identical": 3_001 } }),
        );
    });
    assert!(scripts < 3_000, "{scripts}");

    let checks = calls_so_far(&gateway, &["zrandmember"]);
    let touched = calls_during(&gateway, &["zcard", "hlen", "zrange", "hkeys"], || {
        wait_until("the layouts have been checked a few times", || {
            calls_so_far(&gateway, &["zrandmember"]) > checks + 8
        });
    });
    assert!(touched < 1_000, "{touched}");
}

#[test]
fn damage_to_one_of_many_segments_is_found_and_mended() {
    let gateway = Gateway::on_servers(&format!("{SUM}segment_by = ['region']\n{WIDE}"));
    gateway.submit_all((0..2_500).map(|id| in_region(id, &format!("p{id}"), id, id / 2)));
    gateway.top();
    let key = |region: &str| {
        gateway.sorted_sets("default").into_iter().find(|key| key.ends_with(&format!("|{region}"))).unwrap()
    };
    gateway.site.redis().run::<u64>("DEL", key("777"));
    assert_eq!(rows(&gateway.read("main/top?tags.region=777")), "1:p1555=1555 2:p1554=1554");

    gateway.site.sql("DELETE FROM standings WHERE table_key = '|999'");
    let report = gateway.diff("wide");
    assert_like(
        &report,
        json!({ "causes": { "live": { "extra": 2 } }, "table_verdicts": { "diverged": 1, "identical": 1_250 } }),
    );
    assert_eq!((items(&report["tables"]).len(), &report["tables"][0]["table"]), (1_000, &json!("|999")));
    gateway.run("audit --repair").exits(1);
    gateway.run("audit").exits(0);
}

#[test]
fn an_entry_shows_the_tags_of_the_result_behind_it() {
    for gateway in Gateway::on_both(&format!("{BEST}show_tags = ['replay']")) {
        gateway.submit_all([(1, 5), (2, 9), (3, 7)].map(|(id, points)| {
            tagged(id, "a", points, json!({ "replay": format!("r{id}"), "secret": "s" }))
        }));
        assert_eq!(gateway.read("main/players/a")["tags"], json!({ "replay": "r2" }));
        gateway.act("/results/2/void");
        assert_eq!(gateway.read("main/top")["entries"][0]["tags"], json!({ "replay": "r3" }));
    }
}

#[test]
fn a_player_sees_their_standings_and_results_but_not_the_findings() {
    let placed = format!("{}min_results = 3\n", BEST.replace("main", "placed"));
    for gateway in Gateway::on_both(&format!("{SUM}segment_by = ['region']\n{placed}{CAP}")) {
        gateway.play("b=50 a=500");
        let receipt = gateway.post("/results?standings=true", tagged(3, "a", 7, json!({ "region": "eu" })));
        let main = json!({ "score": 7, "rank": 2, "listed": true, "segments": [{ "tags": { "region": "eu" }, "rank": 1 }] });
        assert_like(
            &receipt["standings"],
            json!({ "main": main, "placed": { "score": 7, "results": 1, "listed": false, "rank": null } }),
        );
        assert_eq!(gateway.get("/players/a/standings")["boards"], receipt["standings"]);
        let batch = gateway.post(
            "/batches?standings=true",
            json!({ "results": [{ "id": "bad" }, result(4, "a", 60, 4), result(5, "c", 1, 5)] }),
        );
        assert_like(
            &batch["receipts"],
            json!([{ "standings": null }, { "standings": { "main": { "rank": 1 } } }, { "standings": { "main": { "rank": 3 } } }]),
        );

        let page = gateway.get("/players/a/results?limit=2");
        let rest = gateway.get(&format!("/players/a/results?cursor={}", text(&page["next"])));
        assert_eq!(column(&page["results"], "id"), "4 3");
        assert_like(
            &rest,
            json!({ "results": [{ "id": "2", "state": "rejected", "findings": null }], "next": null }),
        );
    }
}

#[test]
fn a_correction_replaces_its_result_once_and_is_late_only_where_that_was() {
    for gateway in Gateway::on_both(&format!("{SUM}{}{DAILY}", SUM.replace("main", "daily"))) {
        let correction =
            |id, player, points, old| with(result(id, player, points, 1), json!({ "replaces": old }));
        gateway.backfill([result("first", "a", 10, 1)]);
        gateway.submit(result("late", "b", 1, 1));
        assert_eq!(gateway.submit(correction("second", "a", 12, "first"))["late"], json!([]));
        assert_eq!(gateway.submit(correction("second", "a", 12, "first"))["duplicate"], true);
        assert_eq!(gateway.submit(correction("still late", "b", 2, "late"))["late"], json!(["daily"]));
        gateway.try_post("/results", correction("again", "a", 13, "first")).is(409);
        gateway.try_post("/results", correction("theft", "b", 13, "second")).refuses(422, "replaces");
        gateway.try_post("/results", correction("lost", "a", 13, "nothing")).refuses(422, "replaces");
        assert_eq!(
            (gateway.top(), rows(&gateway.read("daily/top?period=2026-01-01"))),
            ("1:a=12 2:b=2".into(), "1:a=12".into())
        );
        assert_eq!(gateway.get("/results/first")["state"], "voided");

        gateway.submit(
            json!({ "id": "undated", "player": "a", "stats": { "points": 14 }, "replaces": "second" }),
        );
        assert_eq!(rows(&gateway.read("daily/top?period=2026-01-01")), "1:a=14");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_batch_takes_a_hundred_corrections_of_one_player() {
    let gateway = Gateway::on_servers(SUM);
    gateway.submit_all((0..101).map(|id| result(id, "a", 1, 0)));
    let fixes: Vec<_> =
        (0..101).map(|id| with(result(1_000 + id, "a", 2, 0), json!({ "replaces": id }))).collect();
    let send = || gateway.post("/batches", json!({ "results": fixes }));
    assert_has(&text(&send()["receipts"][100]["error"]["detail"]), "limit of 100 corrections");
    assert_eq!(gateway.top(), "1:a=201");
    send();
    assert_eq!(gateway.top(), "1:a=202");
}

/// By the other index, each look-up would read all the board's segments.
#[test]
fn a_new_ledger_finds_a_segment_by_its_key() {
    let mut gateway = Gateway::on_servers(&format!("{SUM}segment_by = ['region']"));
    gateway.submit(tagged(1, "a", 1, json!({ "region": "eu" })));
    gateway.stop();
    let scans = |index| {
        gateway
            .site
            .count(&format!("SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = '{index}'"))
    };
    wait_until("its sessions have reported", || {
        gateway.site.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'scoregate'") == 0
    });
    assert_eq!((scans("segments_pkey") > 0, scans("segments_by_name")), (true, 0));
}
