//! Boards whose entries are clans.

use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;

const CLANS: &str = "[boards.main]\nstat = 'points'\noperator = 'sum'\ngroup_by = 'clan'\n";

fn for_clan(id: i64, player: &str, clan: &str, points: i64) -> Value {
    with(result(id, player, points, id), json!({ "tags": { "clan": clan } }))
}

#[test]
fn a_banned_cheaters_points_leave_the_clan_and_its_settlement() {
    for gateway in Gateway::on_both(&format!("{CLANS}{DAILY}settle = 'manual'")) {
        gateway.backfill([
            for_clan(1, "eve", "red", 9_000),
            for_clan(2, "ana", "red", 5),
            for_clan(3, "bo", "blue", 7),
            for_clan(4, "ana", "blue", 1),
        ]);
        let read = |route: &str| rows(&gateway.read(&format!("main/{route}?period=2026-01-01")));
        let settle = || crate::revisions::settle(&gateway);
        assert_eq!(
            (read("top"), read("groups/red/members"), settle()),
            ("1:red=9005 2:blue=8".into(), "1:eve=9000 2:ana=5".into(), json!(1))
        );
        assert_has(&gateway.run("top main").exits(0).out, " groups\n");
        let ban = gateway.act("/players/eve/ban");
        assert_eq!(settle(), 2);
        assert_eq!(
            ["top", "settlement", "groups/red/members"].map(read),
            ["1:blue=8 2:red=5", "1:blue=8 2:red=5", "1:ana=5"]
        );
        gateway.undo(&ban);
        assert_eq!(read("top"), "1:red=9005 2:blue=8");
        gateway.request("POST", "/players/red/ban", "{}").is(404);
        gateway.run("audit").exits(0);
    }
}

#[test]
fn two_gateways_that_write_one_clan_lose_nothing_of_each_others() {
    let site = Site::new(Storage::Servers, CLANS);
    let gateways = [site.serve(), site.serve()];
    at_once(6, |sender| {
        (0..40).for_each(|turn| {
            drop(gateways[sender % 2].submit(for_clan(
                100 * sender as i64 + turn,
                &format!("p{sender}-{turn}"),
                "red",
                1,
            )))
        })
    });
    gateways[0].submit(for_clan(999, "last", "red", 1));
    assert_eq!(gateways[0].top(), "1:red=241");
}

#[test]
fn an_erasure_takes_a_clans_name_only_with_its_last_member() {
    for gateway in Gateway::on_both(&format!(
        "{CLANS}segment_by = ['region']\nsnapshots = {{ every = '1s' }}\nrankings.next = {{ operator = 'best' }}"
    )) {
        let tagged = |id, player, clan, region, points| {
            with(result(id, player, points, 0), json!({ "tags": { "clan": clan, "region": region } }))
        };
        gateway.submit_all([
            tagged(1, "zed", "zq-own-clan", "zq-own-land", 5),
            tagged(2, "zed", "shared", "eu", 3),
            tagged(3, "ana", "shared", "eu", 4),
        ]);
        assert_has(&gateway.act("/boards/main/rankings/next/diffs").to_string(), "zq-own-clan");
        wait_until("a snapshot has it", || {
            gateway.try_read("GET", "main/snapshots?tags.region=zq-own-land", "").body["total"] == 1
        });
        gateway.request("DELETE", "/players/zed", "").is(200);
        gateway.site.configure(&format!("{CLANS}segment_by = ['region']\nsnapshots = {{ every = '1d' }}"));
        gateway.run("apply").exits(0);
        assert_eq!(gateway.top(), "1:shared=4");
        wait_until("its tags are gone", || !gateway.site.stored().contains("zq-own"));
        gateway.submit(tagged(4, "bo", "zq-own-clan", "eu", 9));
        assert_eq!(gateway.top(), "1:zq-own-clan=9 2:shared=4");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn an_audit_finds_and_mends_a_wrong_total() {
    let gateway = Gateway::on_servers(CLANS);
    gateway.submit_all([for_clan(1, "ana", "red", 5), for_clan(2, "bo", "red", 7)]);
    gateway.site.sql(
        "UPDATE standings SET tally = (SELECT tally FROM standings WHERE player = 1) WHERE table_key = ''",
    );
    assert_like(
        &gateway.run("audit --repair --json").exits(1).json(),
        json!({ "ledger_examples": ["red"], "repaired": true }),
    );
    gateway.run("audit").exits(0);
    gateway.submit(for_clan(3, "cy", "red", 1));
    assert_eq!(gateway.top(), "1:red=13");
}

#[test]
fn a_backtest_says_which_clans_would_leave_the_top() {
    let gateway = Gateway::embedded(CLANS);
    gateway.submit_all([
        for_clan(1, "eve", "red", 9_000),
        for_clan(2, "ana", "blue", 5),
        for_clan(3, "eve", "blue", 9_000),
    ]);
    let definition =
        json!({ "stats": ["points"], "rules": { "cap": { "kind": "cap", "stat": "points", "max": 100 } } });
    let tried = gateway.post("/backtests", json!({ "definition": definition, "retroactive": true }));
    assert_eq!(tried["top_100"]["main"], json!({ "enter": [], "leave": [[2, "red"]] }));
}

#[test]
fn a_clans_name_goes_with_the_last_ranking_or_board_that_had_it() {
    for gateway in Gateway::on_both(&format!("{CLANS}rankings.next = {{ stat = 'level' }}")) {
        gateway.submit_all([
            for_clan(1, "ana", "red", 5),
            with(for_clan(2, "zed", "zq-clan", 0), json!({ "stats": { "level": 1 } })),
        ]);
        assert_has(&gateway.act("/boards/main/rankings/next/diffs").to_string(), "zq-clan");
        gateway.site.configure(CLANS);
        gateway.run("apply --prune").exits(0);
        gateway.request("DELETE", "/players/zed", "").is(200);
        wait_until("its name is gone", || !gateway.site.stored().contains("zq-clan"));
        gateway.run("audit").exits(0);
        assert_eq!(gateway.top(), "1:red=5");
    }
}
