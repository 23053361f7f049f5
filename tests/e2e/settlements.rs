//! The tables that prizes are paid on.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::periods::{DAILY, DAY};
use crate::rig::*;
use crate::rules::CAP;
use crate::webhooks::Endpoint;

pub(crate) const FIRST: &str = "period=2026-01-01";

pub(crate) fn ladder(players: i64) -> impl Iterator<Item = Value> {
    (1..=players).map(move |place| result(place, &format!("p{place}"), players + 1 - place, place))
}

pub(crate) fn settled(client: &Client, revision: i64) -> Value {
    eventually("the revision is there", || {
        Some(client.try_read("GET", &format!("main/settlement?{FIRST}&revision=newest"), "").body)
            .filter(|page| page["revision"] == revision)
    })
}

pub(crate) fn first_period(client: &Client) -> Value {
    items(&client.get("/boards/main/periods?limit=1000")["periods"]).last().unwrap().clone()
}

/// As the manual tells users to.
pub(crate) fn checksum(entries: &[Value]) -> String {
    let line = |entry: &Value| {
        format!(
            "{}\t{}\t{}\t{}\t{}\n",
            entry["tags"]["region"].as_str().map(|region| format!("|{region}")).unwrap_or_default(),
            entry["rank"],
            entry["player_number"],
            entry["score"],
            text(&entry["achieved_at"])
        )
    };
    hex::encode(Sha256::digest(entries.iter().map(line).collect::<String>()))
}

#[test]
fn bans_make_a_new_revision_and_leave_the_old_one_as_it_was() {
    for storage in Storage::BOTH {
        let endpoint = Endpoint::start(true);
        let events = "events = ['period.settled', 'period.revised', 'period.finalized']\n";
        let gateway = Site::new(storage, &format!("{}{events}{SUM}{DAILY}", endpoint.settings)).serve();
        gateway.backfill(ladder(5));
        let first = settled(&gateway, 1);
        assert_eq!(rows(&first), "1:p1=5 2:p2=4 3:p3=3 4:p4=2 5:p5=1");
        assert_eq!(first["checksum"], checksum(items(&first["entries"])));
        assert_eq!(gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }))["revision"], 1);
        let cursor = text(&gateway.read(&format!("main/settlement?{FIRST}&limit=3"))["next"]);

        gateway.act("/players/p1/ban");
        gateway.act("/players/p2/ban");
        assert_eq!(rows(&settled(&gateway, 2)), "1:p3=3 2:p4=2 3:p5=1");
        assert_like(
            &gateway.read(&format!("main/settlement?{FIRST}&revision=1")),
            json!({ "entries": first["entries"], "checksum": first["checksum"] }),
        );
        assert_eq!(rows(&gateway.read(&format!("main/settlement?{FIRST}&cursor={cursor}"))), "4:p4=2 5:p5=1");
        let moved = &gateway.read(&format!("main/settlement/changes?{FIRST}"))["moved"];
        assert_eq!(
            ["player", "from", "to"].map(|member| column(moved, member)),
            ["p1 p2 p3 p4 p5", "1 2 3 4 5", "null null 1 2 3"]
        );

        let finalize = |revision| {
            gateway.try_post("/boards/main/finalize", json!({ "period": "2026-01-01", "revision": revision }))
        };
        finalize(1).refuses(409, "superseded");
        finalize(2).is(200);
        gateway.act("/players/p1/unban");
        assert_eq!(settled(&gateway, 3)["final_revision"], 2);
        finalize(3).refuses(409, "already final");
        assert_eq!(
            column(&endpoint.taken(4), "type"),
            "period.settled period.revised period.finalized period.revised"
        );

        gateway.request("DELETE", "/players/p3", "").is(200);
        let paid = gateway.read(&format!("main/settlement?{FIRST}&revision=2"));
        assert_eq!(
            (rows(&paid), text(&paid["checksum"])),
            ("1:null=3 2:p4=2 3:p5=1".into(), checksum(items(&paid["entries"])))
        );
    }
}

#[test]
fn each_mode_waits_for_what_it_should() {
    let board = |name: &str| format!("{}{DAILY}settle = '{name}'\n", SUM.replace("main", name));
    for gateway in
        Gateway::on_both(&format!("{SUM}{DAILY}{}{}{CAP}action = 'hold'", board("auto"), board("manual")))
    {
        gateway.backfill([result(1, "honest", 5, 1), result(2, "held", 500, 2)]);
        let read = |board: &str| gateway.try_read("GET", &format!("{board}/settlement?{FIRST}"), "");
        wait_until("the automatic board is settled", || read("auto").status == 200);
        assert_eq!(read("main").is(404)["code"], "not_settled");
        assert_like(&first_period(&gateway), json!({ "state": "closed", "waiting_for_case": 1 }));
        wait_until("the queue shows it", || {
            gateway.get("/queue")["cases"][0]["stake"]["holds_up_settlement"] == true
        });
        gateway.decide("held", "approve");
        assert_eq!(rows(&settled(&gateway, 1)), "1:held=500 2:honest=5");
        read("manual").is(404);
        assert_has(
            &gateway.run("settle manual --period 2026-01-01").exits(0).out,
            "2 players; settled at revision 1",
        );
        let export = || gateway.run("export manual --period 2026-01-01 --settled").exits(0).err;
        assert_has(&export(), "(NOT final)");
        assert_has(&gateway.run("settle manual --finalize 1").exits(2).err, "--period");
        assert_has(&gateway.run("settle manual --period 2026-01-01 --finalize 1").exits(0).out, "final");
        assert_has(&export(), "(final)");
        assert_has(&gateway.run("periods manual").exits(0).out, "final");

        gateway.request("DELETE", "/players/held", "").is(200);
        assert_has(&gateway.run("settle manual --period 2026-01-01").exits(0).out, "at revision 1");
        gateway.act("/players/honest/ban");
        assert_has(&export(), "has changed since");
        assert_has(&gateway.run("settle manual --period 2026-01-01").exits(0).out, "Revision 1 is final");

        let prune = |flags: &str| {
            gateway.request("PUT", &format!("/definition?prune=true{flags}"), r#"{"stats":["points"]}"#)
        };
        prune("").refuses(409, "manual has a final settlement");
        read("manual").is(200);
        prune("&drop_final=true").is(200);
    }
}

#[test]
fn old_periods_leave_redis_and_are_read_from_the_ledger() {
    let mut gateway = Gateway::on_servers(&format!("{SUM}{DAILY}keep = '0s'\n{WIDE}"));
    gateway.submit(json!({ "id": "today", "player": "a", "stats": { "points": 1 } }));
    gateway.wait_for_layout("wide");
    gateway.top();
    let keys = |gateway: &Gateway| gateway.site.redis().run::<u64>("DBSIZE", None::<u8>);
    let with_one = keys(&gateway);
    gateway.backfill(
        (0..200).flat_map(|day| {
            ["a", "b"].map(|player| result(format!("{player}{day}"), player, day, -day * DAY))
        }),
    );
    wait_until("all are cleared", || {
        items(&gateway.get("/boards/main/periods?limit=1000")["periods"])
            .iter()
            .filter(|period| period["cleared"] == true)
            .count()
            == 200
    });
    wait_until("their keys are gone", || keys(&gateway) <= with_one);
    gateway.site.redis().flush();
    gateway.restart();
    let oldest = format!("period={}", time(-199 * DAY));
    assert_eq!(rows(&gateway.read(&format!("main/top?{oldest}"))), "1:a=199 2:b=199");
    gateway.wait_for_layout("wide");
    assert!(keys(&gateway) <= with_one);

    // After `keep`, a change shows at once in reads, and makes a revision only on request.
    gateway.act("/players/a/ban");
    assert_eq!(gateway.read(&format!("main/players/b?{oldest}"))["rank"], 1);
    assert_like(&first_period(&gateway), json!({ "revision": 1, "outdated": true }));
    assert_eq!(gateway.post("/boards/main/settle", json!({ "period": time(-199 * DAY) }))["revision"], 2);
    gateway.run("audit").exits(0);
}

const PLAYERS: i64 = 2_500;

fn assert_settled_once(gateway: &Gateway) {
    wait_until("the period is cleared", || first_period(gateway)["cleared"] == true);
    let (page, entries) =
        (settled(gateway, 1), gateway.all_entries(&format!("main/settlement?{FIRST}&limit=1000")));
    assert_like(&page, json!({ "revisions": [1], "total": PLAYERS, "checksum": checksum(&entries) }));
    assert!(
        (1..=PLAYERS).map(|place| format!("p{place}")).eq(entries.iter().map(|entry| text(&entry["player"])))
    );
    wait_until("its sets are gone", || gateway.sorted_sets("default").is_empty());
}

#[test]
fn a_kill_at_any_step_leaves_one_whole_revision() {
    let steps = [
        ("INSERT ON copies", "true"),
        ("INSERT ON copied_rows", "NEW.place = 1"),
        ("INSERT ON copied_rows", "NEW.place = 2400"),
        ("UPDATE ON copies", "NEW.state = 1"),
        ("UPDATE ON periods", "NEW.settlement IS NOT NULL"),
        ("INSERT ON log", "NEW.notice IS NOT NULL"),
        ("UPDATE ON periods", "NEW.cleared_seq > 0"),
    ];
    std::thread::scope(|threads| {
        for (write, condition) in steps {
            threads.spawn(move || {
                let mut gateway = Gateway::on_servers(&format!("{SUM}{DAILY}keep = '0s'"));
                let mut trap = Trap::set(&gateway.site, write, condition);
                gateway.backfill(ladder(PLAYERS));
                gateway.read(&format!("main/top?{FIRST}"));
                trap.wait_for_catch();
                gateway.kill();
                let ranked: u64 = gateway.site.redis().run("ZCARD", &gateway.sorted_sets("default")[0]);
                assert_eq!(ranked, PLAYERS as u64, "{write} where {condition}");
                drop(trap);
                gateway.restart();
                assert_settled_once(&gateway);
            });
        }
    });
}

#[test]
fn a_period_that_is_read_from_the_ledger_names_an_entry_that_it_is_true_of() {
    let site = Site::new(Storage::Servers, &format!("{SUM}{DAILY}keep = '0s'"));
    let (writing, reading) = (site.serve(), site.serve());
    writing.backfill([result(0, "a", 1, 0)]);
    wait_until("it is cleared", || first_period(&writing)["cleared"] == true);
    // The reader hears of each result only when it next polls, which is mostly after its read.
    for score in 2..20 {
        let receipt = &writing.backfill([result(score, "a", 1, 0)])[0];
        let page = reading.get(&format!("/boards/main/top?{FIRST}&limit={score}"));
        assert_eq!(rows(&page), format!("1:a={score}"));
        assert!(page["as_of_seq"].as_i64() >= receipt["seq"].as_i64(), "{page} lacks {receipt}");
    }
}

#[test]
fn settling_by_hand_does_not_wait_for_another_gateways_lease() {
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}settle = 'manual'"));
    gateway.backfill(ladder(3));
    gateway.site.sql(
        "INSERT INTO leases (game, holder, held_until, name)
        SELECT game, 1, 9000000000000, 'copy ' || board || ' ' || start FROM periods",
    );
    assert_eq!(gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }))["revision"], 1);
}

#[test]
fn two_gateways_settle_once() {
    let site = Site::new(Storage::Servers, &format!("{SUM}{DAILY}keep = '0s'"));
    let gateways = [site.serve(), site.serve()];
    gateways[0].backfill(ladder(PLAYERS));
    std::thread::scope(|threads| {
        for client in gateways.iter().map(|gateway| &gateway.client) {
            threads.spawn(|| {
                assert_eq!(
                    client.post("/boards/main/settle", json!({ "period": "2026-01-01" }))["revision"],
                    1
                )
            });
        }
    });
    gateways.iter().for_each(assert_settled_once);
}

#[test]
fn snapshots_give_previous_ranks_and_only_the_last_few_are_kept() {
    for gateway in Gateway::on_both(&format!("{SUM}snapshots = {{ every = '1s', keep = 2 }}")) {
        gateway.play("a=2 b=1");
        let snapshot = || gateway.try_read("GET", "main/snapshots", "").body;
        wait_until("three have been taken", || {
            snapshot()["revision"].as_i64() >= Some(3) && snapshot()["total"] == 2
        });
        gateway.site.configure(&format!("{SUM}snapshots = {{ every = '1h', keep = 2 }}"));
        gateway.run("apply").exits(0);
        wait_until("two are left", || items(&snapshot()["revisions"]).len() == 2);
        gateway.play("b=5 c=3");
        assert_eq!((gateway.top(), rows(&snapshot())), ("1:b=6 2:c=3 3:a=2".into(), "1:a=2 2:b=1".into()));
        assert_eq!(column(&gateway.read("main/top")["entries"], "previous_rank"), "2 null 1");
    }
}

#[test]
fn the_period_that_has_just_closed_does_not_wait_for_a_backlog() {
    let gateway = Gateway::on_servers(&format!("{SUM}{DAILY}grace = '0s'\n"));
    let yesterday = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    let backlog = (1..=200).map(|day| result(day, "old", 1, -day * DAY));
    gateway.backfill(backlog.chain([with(result("last", "new", 1, 0), json!({ "at": yesterday }))]));
    let settled = "SELECT count(*) FROM periods WHERE settlement IS NOT NULL";
    wait_until("all are settled", || gateway.site.count(settled) >= 201);
    let later = "SELECT count(*) FROM periods WHERE checked_seq > (
        SELECT checked_seq FROM periods WHERE changed_seq > 0 ORDER BY start DESC LIMIT 1
    )";
    assert!(gateway.site.count(later) > 0);
}
