//! Who is paid does not depend on when a period was settled or finalized.

use serde_json::{Value, json};

use crate::periods::{DAILY, DAY};
use crate::revisions::settle;
use crate::rig::*;
use crate::rules::CAP;
use crate::segments::tagged;
use crate::settlements::{FIRST, first_period, ladder, settled};

const FLAG: &str = "[rules.odd]\nkind = 'expression'\nwhen = 'stats.level == 13'\n";

/// Opens a case on a player, a day after the period that is to be settled.
fn flag(client: &Client, player: &str) {
    client.backfill([with(
        result(format!("flag {player}"), player, 0, DAY),
        json!({ "stats": { "level": 13 } }),
    )]);
}

fn finalize(client: &Client, revision: i64) -> Answer {
    client.try_post("/boards/main/finalize", json!({ "period": "2026-01-01", "revision": revision }))
}

pub(crate) fn in_seconds(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)
}

#[test]
fn a_settlement_waits_for_a_restriction_from_another_period() {
    let device = "[rules.shared]\nkind = 'device'\nwindow = '1h'\nmax_players = 1";
    for gateway in Gateway::on_both(&format!(
        "{SUM}{DAILY}{}{DAILY}settle = 'auto'\n{device}",
        SUM.replace("main", "auto")
    )) {
        let next_day = |id, player| with(result(id, player, 1, DAY), json!({ "device": "tablet" }));
        gateway.backfill([
            result(1, "ana", 9, 1),
            result(2, "bo", 5, 2),
            next_day(3, "cy"),
            next_day(4, "ana"),
        ]);
        let auto = || gateway.try_read("GET", &format!("auto/settlement?{FIRST}"), "");
        wait_until("the board that waits for nothing is settled", || auto().status == 200);
        assert_eq!(rows(&auto().body), "1:bo=5");
        assert_like(&first_period(&gateway), json!({ "state": "closed", "waiting_for_case": 1 }));
        wait_until("the queue shows it", || {
            gateway.get("/queue")["cases"][0]["stake"]["holds_up_settlement"] == true
        });

        gateway.decide("ana", "approve");
        assert_eq!(rows(&settled(&gateway, 1)), "1:ana=9 2:bo=5");
    }
}

#[test]
fn a_settlement_waits_for_no_case_that_cannot_change_it() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}where = {{ mode = ['ranked'] }}\n{CAP}{FLAG}")) {
        let played = |id, player, points, mode| tagged(id, player, points, json!({ "mode": mode }));
        gateway.backfill([
            played(1, "x", 999, "practice"),
            played(2, "a", 5, "ranked"),
            played(3, "banned", 999, "ranked"),
        ]);
        gateway.act("/players/banned/ban");
        flag(&gateway, "newcomer");
        assert_eq!(rows(&settled(&gateway, 1)), "1:a=5");
        assert_eq!(column(&gateway.get("/cases?status=open")["cases"], "player"), "x banned newcomer");
        finalize(&gateway, 1).is(200);
    }
}

#[test]
fn a_revision_is_not_made_final_over_open_cases_unless_the_trail_says_so() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}")) {
        gateway.backfill(ladder(12));
        settled(&gateway, 1);
        gateway.site.configure(&format!(
            "{SUM}{DAILY}[rules.high]\nkind = 'cap'\nstat = 'points'\nmax = 2\naction = 'flag'"
        ));
        gateway.run("backtest --retroactive --open-cases").exits(0);

        let refusal = finalize(&gateway, 1).refuses(409, "cases 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 could");
        assert_like(&refusal, json!({ "code": "open_cases", "cases": (1..=10).collect::<Vec<_>>() }));
        let line = "settle main --period 2026-01-01 --finalize 1 --note deadline";
        assert_has(&gateway.run(line).exits(2).err, "--despite-cases");
        (2..=9).for_each(|place| drop(gateway.decide(&format!("p{place}"), "approve")));
        gateway.run(&format!("{line} --despite-cases")).exits(0);
        let summary = "made revision 1 of main, 2026-01-01 final, despite the open cases 1, 10";
        assert_like(
            &gateway.get("/decisions")["decisions"][0],
            json!({ "summary": summary, "note": "deadline" }),
        );
        finalize(&gateway, 1).is(200);
    }
}

#[test]
fn prize_ranks_narrow_both_waits_to_the_paid_places_of_any_table() {
    let board = format!("{BEST}{DAILY}prize_ranks = 2\nranks = 'shared'\nsegment_by = ['region']\n");
    for gateway in Gateway::on_both(&format!("{board}{CAP}action = 'hold'\n{FLAG}")) {
        let table = [
            ("first", 90, "eu"),
            ("second", 80, "eu"),
            ("tied", 80, "eu"),
            ("low", 50, "eu"),
            ("lower", 40, "eu"),
            ("local", 1, "us"),
        ];
        ["low", "second"].iter().for_each(|player| flag(&gateway, player));
        gateway.backfill(
            (1..).zip(table).map(|(id, (player, points, region))| {
                tagged(id, player, points, json!({ "region": region }))
            }),
        );
        assert_eq!(first_period(&gateway)["waiting_for_case"], 2);
        gateway.decide("second", "approve");
        settled(&gateway, 1);

        ["tied", "local"].iter().for_each(|player| flag(&gateway, player));
        gateway.backfill([result("held", "lower", 500, 9)]);
        assert_eq!(finalize(&gateway, 1).is(409)["cases"], json!([3, 4, 5]));
        for (player, decision) in [("tied", "approve"), ("local", "approve"), ("lower", "void")] {
            gateway.decide(player, decision);
        }
        finalize(&gateway, 1).is(200);
        assert_eq!(gateway.open_case("low")["id"], 1);
    }
}

#[test]
fn a_case_that_opens_while_finalize_looks_is_not_missed() {
    let site = Site::new(Storage::Servers, &format!("{SUM}{DAILY}settle = 'manual'\n{FLAG}"));
    let (gateway, other) = (site.serve(), site.serve());
    gateway.backfill(ladder(2));
    settle(&gateway);
    let (finalizer, flagger) = (&gateway.client, &other.client);
    let mut trap = Trap::set(&site, "INSERT ON log", "NEW.case_id IS NOT NULL");
    std::thread::scope(|threads| {
        threads.spawn(|| flag(flagger, "p1"));
        trap.wait_for_catch();
        let finalizing = threads.spawn(|| finalize(finalizer, 1));
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
        wait_until("it has found no case, and waits for the head", || site.count(waiting) > 0);
        drop(trap);
        assert_eq!(finalizing.join().unwrap().is(409)["cases"], json!([1]));
    });
}

fn young(id: i64, player: &str, points: i64, created: impl ToString) -> Value {
    with(result(id, player, points, id), json!({ "account_created_at": created.to_string() }))
}

#[test]
fn probations_that_end_make_no_revision() {
    for storage in Storage::BOTH {
        let site = Site::new(storage, &format!("{SUM}{DAILY}"));
        let gateway = site.serve();
        // Accounts that were made as the period began are of age a few seconds from now.
        let min_age = in_seconds(3).as_second() - time(0).parse::<jiff::Timestamp>().unwrap().as_second();
        site.configure(&format!("{SUM}{DAILY}[rules.young]\nkind = 'new_account'\nmin_age = '{min_age}s'"));
        gateway.run("apply").exits(0);
        gateway.backfill(
            ladder(1_000).chain((0..4).map(|n| young(2_000 + n, &format!("new{n}"), 5_000, time(n)))),
        );
        assert_eq!(settled(&gateway, 1)["total"], 1_000);

        wait_until("all four are listed", || gateway.read(&format!("main/top?{FIRST}"))["total"] == 1_004);
        assert_like(&first_period(&gateway), json!({ "revision": 1, "outdated": false }));
        assert_eq!((settle(&gateway), site.count("SELECT count(*) FROM copied_rows")), (json!(1), 1_000));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_probation_goes_by_played_times_until_a_reviewer_or_a_correction_ends_it() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}{DAILY}settle = 'manual'\n[rules.young]\nkind = 'new_account'\nmin_age = '12h'"
    )) {
        let noon = DAY / 2;
        gateway.backfill([young(1, "early", 1, time(0)), young(noon, "on time", 2, time(noon))]);
        gateway.backfill([
            young(noon + 1, "ended", 3, time(noon + 1)),
            young(noon + 2, "corrected", 4, time(noon + 1)),
        ]);
        let paid = || rows(&gateway.read(&format!("main/settlement?{FIRST}&revision={}", settle(&gateway))));
        assert_eq!(
            (paid().as_str(), &gateway.read(&format!("main/top?{FIRST}"))["total"]),
            ("1:on time=2 2:early=1", &json!(4))
        );

        let ended = gateway.request("DELETE", "/players/ended/probation", "").is(200);
        assert_eq!(paid(), "1:ended=3 2:on time=2 3:early=1");
        gateway
            .backfill([with(young(noon + 3, "corrected", 4, time(-DAY)), json!({ "replaces": noon + 2 }))]);
        gateway.undo(&ended);
        assert_eq!((paid(), settle(&gateway)), ("1:corrected=4 2:on time=2 3:early=1".into(), json!(3)));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn the_review_lists_those_who_will_be_paid_before_there_is_a_settlement() {
    let rule = "[rules.young]\nkind = 'new_account'\nmin_age = '12h'";
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}settle = 'manual'\nprize_ranks = 3\n{rule}"));
    gateway.backfill(ladder(4).chain([young(DAY - 1, "late", 99, time(DAY - 1))]));
    assert_eq!(rows(&gateway.read(&format!("main/top?{FIRST}&limit=1"))), "1:late=99");

    let review = || {
        let first = gateway.get(&format!("/boards/main/prizes?{FIRST}&limit=2"));
        let second = gateway.get(&format!("/boards/main/prizes?{FIRST}&cursor={}", text(&first["next"])));
        json!([first["places"], second["places"], second["next"]])
    };
    let paid = json!([[{ "player": "p1" }, { "player": "p2" }], [{ "rank": 3, "player": "p3" }], null]);
    assert_like(&review(), paid.clone());
    settle(&gateway);
    assert_like(&review(), paid);
}

#[test]
fn a_timed_ban_keeps_a_player_out_once_it_has_run_out_until_it_is_lifted() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}settle = 'manual'")) {
        gateway.backfill(ladder(3));
        let bans = ["p1", "p2"]
            .map(|player| gateway.post(&format!("/players/{player}/ban"), json!({ "until": in_seconds(2) })));
        wait_until("both have run out", || gateway.read(&format!("main/top?{FIRST}"))["total"] == 3);
        let paid = || rows(&gateway.read(&format!("main/settlement?{FIRST}&revision={}", settle(&gateway))));
        assert_eq!(paid(), "1:p3=1");

        // Lifting a later ban leaves the one that was served, however often it is asked for.
        ["ban", "unban", "unban"]
            .iter()
            .for_each(|decision| drop(gateway.act(&format!("/players/p2/{decision}"))));
        assert_eq!(settle(&gateway), 1);
        assert_has(&text(&gateway.get("//console/arena/player?name=p1")), "Their ban ran out");
        gateway.act("/players/p1/unban");
        assert_eq!(paid(), "1:p1=3 2:p3=1");
        gateway.undo(&bans[1]);
        assert_eq!(paid(), "1:p1=3 2:p2=2 3:p3=1");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn erasing_a_winner_whose_case_is_open_does_not_leave_them_a_prize() {
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}settle = 'manual'\n{FLAG}"));
    gateway.backfill(ladder(2));
    settle(&gateway);
    flag(&gateway, "p1");
    gateway.request("DELETE", "/players/p1", "").is(200);
    assert_eq!(rows(&settled(&gateway, 2)), "1:p2=1");
}

#[test]
fn voiding_a_rejected_result_ends_the_probation_that_it_gave() {
    for gateway in Gateway::on_both(&format!(
        "{SUM}{DAILY}settle = 'manual'\n{CAP}[rules.young]\nkind = 'new_account'\nmin_age = '7d'"
    )) {
        gateway.backfill(ladder(2).chain([young(DAY, "p1", 999, time(DAY))]));
        assert_eq!(finalize(&gateway, settle(&gateway).as_i64().unwrap()).is(409)["cases"], json!([1]));
        gateway.decide("p1", "void");
        assert_eq!(rows(&settled(&gateway, 2)), "1:p1=2 2:p2=1");
    }
}
