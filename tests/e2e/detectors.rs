//! The rules that follow the log.

use std::collections::BTreeSet;
use std::ops::Range;

use scoregate_loadtest::{Scene, Setting};
use serde_json::{Value, json};

use crate::keys::add_key;
use crate::periods::DAILY;
use crate::rig::*;

pub(crate) const DETECTORS: &str = "[rules.rhythm]\nkind = 'rhythm'\n[rules.sleepless]\nkind = 'sleepless'
[rules.pace]\nkind = 'pace'\n[rules.farm]\nkind = 'farm'\n[rules.lockstep]\nkind = 'lockstep'
[rules.collusion]\nkind = 'collusion'\n";
const RHYTHM: &str = "[rules.rhythm]\nkind = 'rhythm'\n";

fn scene_in(setting: Setting) -> Scene {
    Scene::made_up(400, 15, time(0).parse().unwrap(), setting).planted(1).named_by_kind()
}

pub(crate) fn scene(seed: u64) -> Scene {
    scene_in(Setting { seed, ..Setting::default() })
}

/// Forty people, who each play five uneven rounds on the first day.
pub(crate) fn crowd() -> impl Iterator<Item = Value> {
    (0..200i64).map(|turn| {
        let (player, round) = (turn / 5, turn % 5);
        result(
            format!("crowd{turn}"),
            &format!("p{player}"),
            10 + player,
            1_000 * player + 150 * round + turn * turn * 37 % 140,
        )
    })
}

pub(crate) fn bot(name: &str, rounds: Range<i64>) -> impl Iterator<Item = Value> {
    rounds.map(move |round| result(format!("{name}{round}"), name, 1_000, 3_600 + 75 * round))
}

fn all_cases(gateway: &Gateway) -> Value {
    gateway.get("/cases?limit=1000")["cases"].take()
}

/// The players of every case, once the detectors have caught up.
fn suspects(gateway: &Gateway) -> String {
    gateway.act("/scans");
    column(&all_cases(gateway), "player")
}

fn players(cases: &Value) -> BTreeSet<String> {
    items(cases).iter().map(|case| text(&case["player"])).collect()
}

#[track_caller]
pub(crate) fn assert_only_cheats(scene: &Scene, cases: &Value) {
    let cheats = scene.kinds().into_iter().filter(|(_, kind)| kind.cheats()).map(|(name, _)| name.to_owned());
    assert_eq!(players(cases), cheats.collect());
    assert_eq!(players(cases).len(), items(cases).len());
}

#[test]
fn a_replay_names_every_planted_cheat_and_no_look_alike() {
    let (site, scene) = (Site::new(Storage::Embedded, &format!("{SUM}{DETECTORS}")), scene(1));
    site.write("log.jsonl", scene.results().map(|result| format!("{result}\n")).collect::<String>());
    let summary = site.run("replay log.jsonl --json").exits(0).json();
    assert_only_cheats(&scene, &summary["suspects"]);
    assert!(
        summary["rules"].as_object().unwrap().values().all(|findings| findings.as_u64() > Some(0)),
        "{}",
        summary["rules"]
    );
    assert_has(&site.run("replay log.jsonl").exits(0).out, "rhythm: played");
}

#[test]
fn nobody_honest_is_suspected_where_every_round_has_one_length() {
    let gateway = Gateway::embedded(&format!("{SUM}{DETECTORS}"));
    let scene = scene_in(Setting { seed: 2, busy: false, fixed_rounds: true });
    gateway.backfill(scene.results());
    gateway.act("/scans");
    let (kinds, found) = (scene.kinds(), players(&all_cases(&gateway)));
    assert!(found.len() > 10 && found.iter().all(|name| kinds[name.as_str()].cheats()), "{found:?}");
}

#[test]
fn they_find_the_same_from_a_log_that_comes_backwards_to_two_gateways_through_kills() {
    let (site, scene) = (Site::new(Storage::Servers, &format!("{SUM}{DETECTORS}")), scene(3));
    let (mut gateways, results) = ([site.serve(), site.serve()], scene.results().collect::<Vec<_>>());
    for (turn, share) in results.rchunks(results.len() / 3).enumerate() {
        gateways[turn % 2].backfill(share.iter().rev().cloned());
        gateways[0].act("/scans");
        gateways[turn % 2].restart();
    }
    let cases = all_cases(&gateways[1]);
    assert_only_cheats(&scene, &cases);
    for result in items(&cases).iter().flat_map(|case| items(&case["results"])) {
        let rules = items(&result["findings"]).iter().map(|finding| text(&finding["rule"]));
        assert_eq!(rules.collect::<BTreeSet<_>>().len(), items(&result["findings"]).len(), "{result}");
    }
    gateways[0].run("audit").exits(0);
}

#[test]
fn a_bot_gets_a_case_unasked_and_voiding_it_leaves_their_own_play() {
    for gateway in Gateway::on_both(&format!("{SUM}{RHYTHM}action = 'restrict'")) {
        let own = [0, 40, 400].map(|at| result(format!("own{at}"), "bot", 7, at));
        let receipts = gateway.submit_all(crowd().chain(own).chain(bot("bot", 0..30)));
        assert!(items(&receipts).iter().all(|receipt| receipt["findings"] == json!([])));
        wait_until("it has a case", || gateway.open_case("bot")["risk"] == 63);
        let evidence = json!({ "kind": "rhythm", "results": 30, "gap_ms": 75_000, "spread": 0 });
        assert_like(
            &gateway.open_case("bot"),
            json!({ "result_count": 30, "ring": null, "findings": [{ "evidence": evidence }] }),
        );
        assert_eq!(
            gateway.get("/players/bot/risk")["signals"],
            json!([{ "about": "timing", "weight": 63, "reason": "rhythm, in case 1" }])
        );
        assert_eq!(
            gateway.get(&format!("/boards/main/top?min_seq={}", gateway.act("/scans")["as_of_seq"]))["total"],
            40
        );

        gateway.decide("bot", "void");
        assert_eq!(gateway.read("main/players/bot")["score"], 21);
        assert_eq!(suspects(&gateway), "bot");
        gateway.act("/cases/1/undo");
        assert_eq!(
            (suspects(&gateway), gateway.open_case("bot")["result_count"].take()),
            ("bot".into(), json!(30))
        );
        assert_like(&gateway.get("/rules")["rules"][0], json!({ "findings": 30, "open": 1 }));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn what_was_approved_opens_no_case_until_there_is_as_much_evidence_again() {
    let mut gateway = Gateway::embedded(&format!("{SUM}{RHYTHM}"));
    gateway.submit_all(crowd().chain(bot("bot", 0..30)));
    assert_eq!(suspects(&gateway), "bot");
    gateway.decide("bot", "approve");
    gateway.restart();
    let corrected = |result: Value| {
        with(
            result.clone(),
            json!({ "id": format!("again-{}", text(&result["id"])), "replaces": result["id"] }),
        )
    };
    gateway.submit_all(bot("bot", 30..35).chain(bot("bot", 0..30).map(corrected)));
    assert_eq!(suspects(&gateway), "bot");
    gateway.submit_all(bot("bot", 35..55));
    assert_eq!(suspects(&gateway), "bot bot");
    assert_like(
        &gateway.get("/cases?player=bot")["cases"],
        json!([{ "result_count": 30 }, { "result_count": 25 }]),
    );
    assert_eq!(column(&gateway.get("/decisions?player=bot")["decisions"], "summary"), "approved a case");
    assert_eq!(gateway.get("/cases?player=p1")["cases"], json!([]));
}

#[test]
fn voided_corrected_and_erased_results_are_no_evidence() {
    let gateway = Gateway::embedded(SUM);
    gateway.submit_all(
        crowd().chain(
            ["voided", "corrected", "erased", "restored"].into_iter().flat_map(|name| bot(name, 0..14)),
        ),
    );
    gateway.act("/results/voided6/void");
    gateway.act("/results/restored6/void");
    gateway.submit(with(result("again", "corrected", 5, 9_000), json!({ "replaces": "corrected6" })));
    gateway.request("DELETE", "/players/erased", "").is(200);
    gateway.site.configure(&format!("{SUM}{RHYTHM}"));
    gateway.run("apply").exits(0);
    assert_eq!(suspects(&gateway), "");
    gateway.act("/results/restored6/restore");
    assert_eq!(suspects(&gateway), "restored");
}

#[test]
fn filters_exemptions_and_observing_work_as_for_any_rule() {
    let settings = format!("{SUM}{RHYTHM}where = {{ mode = ['ranked'] }}\n");
    let gateway = Gateway::embedded(&format!("{settings}mode = 'observe'"));
    let ranked = |result| with(result, json!({ "tags": { "mode": "ranked" } }));
    gateway.submit_all(crowd().chain(bot("tester", 0..1)).map(ranked));
    gateway.post("/exemptions", json!({ "player": "tester", "until": "2999-01-01T00:00:00Z" }));
    gateway.post("/exemptions", json!({ "device": "kiosk", "until": "2999-01-01T00:00:00Z" }));
    let on_kiosk = bot("visitor", 0..30).map(|result| with(result, json!({ "device": "kiosk" })));
    let calls =
        [0, 80_000].map(|at| with(result(format!("call{at}"), "bot", 1, at), json!({ "device": "kiosk" })));
    gateway.submit_all(
        bot("bot", 0..30)
            .chain(bot("tester", 1..30))
            .chain(on_kiosk)
            .chain(calls)
            .map(ranked)
            .chain(bot("casual", 0..30)),
    );
    assert_eq!(suspects(&gateway), "");
    assert_like(
        &gateway.get("/results/bot7"),
        json!({ "case": null, "findings": [{ "rule": "rhythm", "mode": "observe" }] }),
    );
    assert_eq!(
        gateway.act("/scans")["detectors"]["rhythm"],
        json!({ "findings": 30, "open_cases": 0, "silent": null })
    );

    gateway.site.configure(&settings);
    gateway.run("apply").exits(0);
    assert_eq!(suspects(&gateway), "bot");
    gateway.request("DELETE", "/exemptions", r#"{"player":"tester"}"#).is(200);
    assert_eq!(suspects(&gateway), "bot tester");
}

#[test]
fn times_that_are_defaulted_or_only_dates_are_ignored_and_a_detector_says_that_it_is_silent() {
    let gateway = Gateway::embedded(&format!("{SUM}{DETECTORS}"));
    for day in 0..40 {
        // Midnight in Seoul, and in UTC.
        let dated = |player: i64| {
            result(
                format!("{player}:{day}"),
                &format!("p{player}"),
                5,
                86_400 * day - 9 * 3_600 * (player % 2),
            )
        };
        gateway.submit_all(
            (0..6).map(dated).chain((6..12).map(|player| with(dated(player), json!({ "at": null })))),
        );
    }
    assert_eq!(suspects(&gateway), "");
    let said = gateway.run("scan").exits(0).out;
    assert_has(&said, "lockstep is silent: too few players have results with a time of day in `at`.");
    assert_has(&said, "collusion is silent: too few players have results with a `match` and `duration_ms`.");
    assert_eq!(said.matches("is silent").count(), 6);
    assert_like(
        &gateway.get("/rules")["rules"][1],
        json!({ "name": "farm", "unjudged": 480, "silent": "too few players have results with a `device`" }),
    );
}

#[test]
fn a_backtest_tries_a_detector_and_can_open_its_cases() {
    let gateway = Gateway::embedded(SUM);
    gateway.submit_all(crowd().chain(bot("bot", 0..30)));
    gateway.site.configure(&format!("{SUM}{RHYTHM}action = 'restrict'"));
    let fired = |before| json!({ "rhythm": { "before": before, "after": 30, "players": 1 } });
    let tried = gateway.run("backtest --json").exits(0).json();
    assert_like(
        &tried,
        json!({ "rules": fired(0), "cases": { "after": 1 }, "referable_results": 30, "top_100": { "main": { "leave": [[1, "bot"]] } } }),
    );
    assert_eq!(suspects(&gateway), "");
    gateway.run("backtest --open-cases").exits(0);
    gateway.run("apply").exits(0);
    assert_eq!(suspects(&gateway), "bot");
    for flags in ["", "--retroactive"] {
        let again = gateway.run(&format!("backtest --json {flags}")).exits(0).json();
        assert_like(&again, json!({ "rules": fired(30), "referable_results": 0 }));
    }
}

#[test]
fn a_period_is_neither_settled_nor_finalized_ahead_of_the_detectors() {
    let mut gateway = Gateway::embedded(&format!("{SUM}{DAILY}prize_ranks = 3\n{RHYTHM}"));
    gateway.act("/scans");
    gateway.kill();
    // As if another gateway were running them, and slowly.
    gateway.site.sql("UPDATE leases SET holder = 1, held_until = 9000000000000 WHERE name = 'detection'");
    gateway.restart();
    let review = || gateway.get("/boards/main/prizes?period=2026-01-01");
    gateway.backfill(crowd().chain(bot("bot", 0..30)));
    gateway
        .try_post("/boards/main/settle", json!({ "period": "2026-01-01" }))
        .refuses(503, "the detectors have yet to judge");
    assert_like(&review(), json!({ "scanned": false, "revision": null, "open_case_count": 0 }));

    gateway.site.sql("DELETE FROM leases WHERE name = 'detection'");
    assert_eq!(gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }))["revision"], 1);
    let places = json!([{ "player": "bot", "risk": { "score": 63 }, "open_case": { "id": 1 } }, { "player": "p39", "open_case": null }, { "rank": 3 }]);
    assert_like(
        &review(),
        json!({ "scanned": true, "revision": 1, "open_cases": [{ "player": "bot" }], "places": places }),
    );
    gateway.decide("bot", "approve");

    // Only the detectors can tell that these call for a case.
    gateway.backfill(bot("p39", 1_200..1_230));
    let finalizing =
        gateway.try_post("/boards/main/finalize", json!({ "period": "2026-01-01", "revision": 1 }));
    assert_eq!(finalizing.is(409)["cases"], json!([2]));
}

#[test]
fn a_reviewer_may_poll_a_scan_and_no_other_job() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}{RHYTHM}"));
    let keys = [add_key(&site, "ana --roles review", ""), add_key(&site, "admin", "")];
    let gateway = site.serve();
    let [reviewer, admin] = keys.map(|key| gateway.with_key(&key));
    let poll = |job: Answer| {
        let path = format!("/jobs/{}", text(&job.is(202)["job"]));
        let reviewer = &reviewer;
        move || reviewer.request("GET", &path, "").status
    };
    let scan = poll(reviewer.try_post("/scans?wait=false", json!({})));
    wait_until("the scan is done", || scan() == 200);
    assert_eq!(poll(admin.try_post("/audits?wait=false", json!({})))(), 403);
}

#[test]
fn the_queue_weighs_risk_against_rank_and_filters_by_board() {
    let coins = "[boards.rich]\nstat = 'coins'\noperator = 'sum'\n";
    let gateway = Gateway::embedded(&format!("{SUM}{coins}{RHYTHM}"));
    let star = with(result("top", "star", 0, 5), json!({ "stats": { "points": 500_000, "coins": 1 } }));
    gateway.submit_all(crowd().chain(bot("bot", 0..120)).chain([star]));
    gateway
        .try_post("/cases", json!({ "player": "star", "results": ["bot1"] }))
        .refuses(422, "another player's");
    let opened = gateway.post("/cases", json!({ "player": "star", "results": ["top"], "note": "a tip" }));
    assert_like(
        &opened,
        json!({ "status": "open", "rules": ["by_hand"], "results": [{ "id": "top", "state": "counted" }] }),
    );
    gateway.act("/scans");
    let queue = |filter: &str| gateway.get(&format!("/queue{filter}"))["cases"].take();
    assert_like(
        &queue(""),
        json!([{ "player": "bot", "risk": 84, "stake": { "rank": 2 } }, { "player": "star", "risk": 25 }]),
    );
    assert_eq!(column(&queue("?board=rich"), "player"), "star");
    gateway.request("GET", "/queue?board=rick", "").refuses(404, "rich");
    gateway.decide("star", "void");
    assert_eq!(gateway.get("/results/top")["state"], "voided");
    assert_eq!(
        column(&gateway.get("/decisions?player=star")["decisions"], "summary"),
        "voided a case opened a case by hand"
    );
}

#[test]
fn a_detector_takes_no_threshold_and_cannot_hold() {
    for (setting, refusal) in [
        ("action = 'hold'", "flag or restrict"),
        ("max = 5", "does not apply"),
        ("sensitivity = 'eager'", "`normal`"),
    ] {
        assert_has(
            &Site::new(Storage::Embedded, &format!("{SUM}{RHYTHM}{setting}")).run("check").exits(2).err,
            refusal,
        );
    }
}

#[test]
fn sensitivity_moves_the_line() {
    let rule = |level: &str| format!("[rules.{level}]\nkind = 'sleepless'\nsensitivity = '{level}'\n");
    let gateway = Gateway::embedded(&format!("{SUM}{}", ["low", "normal", "high"].map(rule).concat()));
    for hours in [17, 19, 24, 32] {
        gateway.submit_all(
            (0..=hours)
                .map(|hour| result(format!("{hours}:{hour}"), &format!("h{hours}"), 1, 1 + 3_600 * hour)),
        );
    }
    assert_eq!(suspects(&gateway), "h19 h24 h32");
    assert_eq!(
        column(&all_cases(&gateway), "rules"),
        r#"["high"] ["high","normal"] ["high","low","normal"]"#
    );
}

#[test]
fn a_bot_that_runs_on_does_not_outrun_the_decision_which_takes_its_latest_results_too() {
    let gateway = Gateway::embedded(&format!("{SUM}{RHYTHM}"));
    gateway.submit_all(crowd().chain(bot("bot", 0..30)));
    gateway.act("/scans");
    let seen = gateway.open_case("bot");
    gateway.submit_all(bot("bot", 30..33));
    gateway.act("/scans");
    assert_eq!(gateway.open_case("bot")["result_count"], 33);
    gateway.post("/cases/1/decision", json!({ "decision": "void", "version": seen["version"] }));
    assert_eq!(gateway.get("/results/bot32")["state"], "voided");
}

#[test]
fn a_result_that_was_held_and_approved_is_not_held_again_by_a_later_case() {
    let gateway = Gateway::embedded(&format!("{SUM}{}action = 'hold'", crate::rules::CAP));
    let state = || text(&gateway.get("/results/1")["state"]);
    gateway.play("a=500");
    gateway.decide("a", "approve");
    gateway.post("/cases", json!({ "player": "a", "results": ["1"] }));
    gateway.decide("a", "void");
    gateway.act("/cases/2/undo");
    assert_eq!(state(), "counted");
    gateway.decide("a", "approve");
    gateway.act("/cases/1/undo");
    assert_eq!((state(), gateway.open_case("a")["results"][0]["id"].take()), ("held".into(), json!("1")));
    gateway.decide("a", "approve");
    assert_eq!(state(), "counted");
    gateway.run("audit").exits(0);
}

/// One match after another, of so many seconds each, all won by the first player.
fn series(winner: &str, loser: &str, start: i64, lengths: impl IntoIterator<Item = i64>) -> Vec<Value> {
    let matches = (0..).zip(lengths).flat_map(|(turn, seconds): (i64, i64)| {
        [(winner, "win"), (loser, "loss")].map(|(player, outcome)| {
            let id = format!("{winner}-{loser}-{turn}");
            let side = json!({ "match": id, "outcome": outcome, "duration_ms": 1_000 * seconds });
            with(result(format!("{id}-{outcome}"), player, 1, start + 400 * turn), side)
        })
    });
    matches.collect()
}

#[test]
fn collusion_cites_every_thrown_match_and_spares_a_champion_who_wins_quickly() {
    let gateway = Gateway::embedded(&format!("{SUM}[rules.thrown]\nkind = 'collusion'"));
    gateway.submit_all(
        (0..60).flat_map(|pair| series(&format!("a{pair}"), &format!("b{pair}"), 1, [280 + pair])),
    );
    gateway.submit_all(
        (0..3).flat_map(|round| series("sweeper", &format!("a{round}"), 9_000 * round, [135; 3])),
    );
    let rounds = |victim| if victim < 2 { 7 } else { 1 };
    gateway.submit_all((0..40).flat_map(|victim| {
        series("champion", &format!("b{victim}"), 9_000 * victim, vec![130; rounds(victim)])
    }));
    gateway.submit_all(series("trader", "feeder", 1, [[40; 10], [300; 10], [40; 10]].concat()));
    assert_eq!(suspects(&gateway), "trader feeder");
    assert_eq!(column(&all_cases(&gateway), "result_count"), "20 20");
}

#[test]
fn the_largest_scores_are_judged_like_any_other() {
    let gateway = Gateway::embedded(&format!("{BEST}[rules.pace]\nkind = 'pace'"));
    let took = |id: i64, player: &str, points: i64, seconds: i64| {
        with(result(id, player, points, 999 * id), json!({ "duration_ms": 1_000 * seconds }))
    };
    gateway.submit_all(
        (1..400)
            .map(|id| took(id, &format!("p{id}"), id, id))
            .chain((400..403).map(|id| took(id, "cheat", i64::MAX, 60))),
    );
    assert_eq!(suspects(&gateway), "cheat");
    assert_has(&text(&gateway.get("//console/arena/cases/1")), "usually need 365d");
}

#[test]
fn a_patch_that_makes_scores_quicker_for_many_accuses_none_of_them() {
    let gateway = Gateway::embedded(&format!("{SUM}[rules.pace]\nkind = 'pace'\n"));
    let rounds = |player: i64, count: i64, points_a_second: i64| {
        (0..count).map(move |round| {
            let seconds = 20 + (37 * player + 53 * round) % 200;
            let id = format!("{player}-{round}");
            let sent = result(id, &format!("p{player}"), points_a_second * seconds, 86_400 * round + player);
            with(sent, json!({ "duration_ms": 1_000 * seconds }))
        })
    };
    gateway.submit_all((0..300).flat_map(|player| rounds(player, 8, 1)).chain(rounds(999, 12, 500)));
    assert_eq!(suspects(&gateway), "p999");
    gateway.submit_all((300..400).flat_map(|player| rounds(player, 8, 100)).chain(rounds(998, 12, 200)));
    assert_eq!(suspects(&gateway), "p999");
}

#[test]
fn a_case_in_many_periods_is_found_by_every_board_that_its_player_is_on() {
    let hourly = "[boards.hourly]\nstat = 'points'\noperator = 'sum'\nperiod = { every = '1 hour' }\n";
    let gateway = Gateway::embedded(&format!("{SUM}{hourly}{RHYTHM}"));
    gateway.backfill(crowd().chain(bot("bot", 0..900)));
    assert_eq!(suspects(&gateway), "bot");
    wait_until("the case is rated", || column(&gateway.get("/queue?board=main")["cases"], "player") == "bot");
}
