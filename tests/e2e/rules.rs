//! Each rule, each action, and the decisions that follow.

use serde_json::{Value, json};

use crate::rig::*;

pub(crate) const CAP: &str = "[rules.cap]\nkind = 'cap'\nstat = 'points'\nmax = 100\n";
pub(crate) const RATE: &str = "[rules.fast]\nkind = 'rate'\nwindow = '10s'\nmax = 2\n";
pub(crate) const DEVICE: &str =
    "[rules.shared]\nkind = 'device'\nwindow = '1h'\nmax_players = 2\nignore = ['kiosk']\n";

fn on_device(id: i64, player: &str, device: &str) -> Value {
    with(result(id, player, 10, id), json!({ "device": device }))
}

#[test]
fn each_action_counts_lists_and_opens_a_case_as_it_should() {
    for (setting, verdict, listed, table, has_case) in [
        ("action = 'reject'", "rejected", true, "1:a=1", true),
        ("action = 'hold'", "held", true, "1:a=1", true),
        ("action = 'restrict'", "accepted", false, "", true),
        ("action = 'flag'", "accepted", true, "1:a=102", true),
        ("mode = 'observe'", "accepted", true, "1:a=102", false),
    ] {
        let gateway = Gateway::embedded(&format!("{SUM}{CAP}{setting}"));
        let expected = json!([{ "findings": [] }, { "verdict": verdict, "listed": listed, "findings": [{ "rule": "cap" }] }]);
        assert_like(&gateway.play("a=1 a=101"), expected);
        assert_eq!(
            (gateway.top().as_str(), !gateway.open_case("a").is_null()),
            (table, has_case),
            "{setting}"
        );
    }
}

#[test]
fn every_finding_is_reported_and_a_rejection_beats_a_hold() {
    let receipts = Gateway::embedded(&format!("{SUM}{CAP}{RATE}")).play("a=1 a=100 a=101");
    assert_eq!(column(&receipts, "verdict"), "accepted accepted rejected");
    assert_eq!(column(&receipts[2]["findings"], "rule"), "cap fast");
}

#[test]
fn a_cap_on_speed_or_by_a_tag_needs_what_it_reads() {
    let rules = "[rules.speed]\nkind = 'cap'\nstat = 'points'\nmax_per_second = 0.3\n\
                 [rules.track]\nkind = 'cap'\nstat = 'points'\nby = 'track'\nlimits = { hill = { min = 2 } }";
    let gateway = Gateway::embedded(&format!("{SUM}{rules}"));
    for (id, (points, duration_ms, track, fired)) in [
        (3, Some(10_000), Some("hill"), ""),
        (4, Some(10_000), Some("hill"), "speed"),
        (3, None, Some("hill"), "speed"),
        (1, Some(10_000), Some("hill"), "track"),
        (3, Some(10_000), Some("moon"), "track"),
        (3, Some(10_000), None, "track"),
    ]
    .into_iter()
    .enumerate()
    {
        let tags = track.map(|track| json!({ "track": track }));
        let receipt = gateway
            .submit(with(result(id, "a", points, 0), json!({ "duration_ms": duration_ms, "tags": tags })));
        assert_eq!(column(&receipt["findings"], "rule"), fired, "row {id}");
    }
}

#[test]
fn a_burst_is_held_whatever_order_it_arrives_in_and_across_a_restart() {
    for mut gateway in Gateway::on_both(&format!("{SUM}{RATE}")) {
        gateway.submit_all([result(1, "a", 1, 109), result(2, "a", 1, 100), result(2, "a", 1, 100)]);
        gateway.restart();
        let later = [(3, 90), (4, 119), (5, 105)].map(|(id, at)| result(id, "a", 1, at));
        assert_eq!(column(&gateway.submit_all(later), "verdict"), "accepted accepted held");
    }
}

#[test]
fn a_device_restricts_its_later_players_until_they_are_approved() {
    for mut gateway in Gateway::on_both(&format!("{SUM}{DEVICE}")) {
        gateway.submit_all([on_device(1, "a", "tablet"), on_device(2, "b", "tablet")]);
        gateway.restart();
        let receipts = gateway.submit_all([on_device(3, "c", "tablet"), on_device(4, "a", "tablet")]);
        assert_eq!(column(&receipts, "listed"), "false true");
        assert_eq!(gateway.top(), "1:a=20 2:b=10");
        assert_like(&gateway.open_case("c"), json!({ "rules": ["shared"], "linked": ["a", "b"] }));
        gateway.decide("c", "approve");
        assert_like(&gateway.submit(on_device(5, "c", "tablet")), json!({ "listed": true, "findings": [] }));
        assert_eq!(gateway.top(), "1:a=20 2:c=20 3:b=10");
        assert_eq!(gateway.submit(on_device(9_000, "d", "tablet"))["listed"], true);
    }
}

#[test]
fn players_who_crowd_onto_a_device_at_once_are_seated_in_the_order_of_the_log() {
    let mut gateway = Gateway::on_servers(&format!("{SUM}{DEVICE}"));
    // In the second round they are known to the ledger, and not to the caches.
    for round in 0..2 {
        let send = |sender: usize| {
            let receipts = (0..25).map(|turn| {
                let (player, device) = (format!("p{turn}-{sender}"), format!("d{turn}-{round}"));
                let sent = result(format!("{player}-{round}"), &player, 10, 0);
                gateway.submit(with(sent, json!({ "device": device })))
            });
            receipts.collect::<Vec<_>>()
        };
        let receipts = at_once(8, send);
        for turn in 0..25 {
            let mut crowd: Vec<_> = receipts.iter().map(|sent| &sent[turn]).collect();
            crowd.sort_by_key(|receipt| receipt["seq"].as_i64());
            let findings: Vec<_> = crowd.iter().map(|receipt| items(&receipt["findings"]).len()).collect();
            assert_eq!(findings, [0, 0, 1, 1, 1, 1, 1, 1], "device {turn} of round {round}");
        }
        // A seat that was given twice would have lost a link.
        let page = gateway.get("/cases?status=open&limit=100");
        let links: Vec<_> = items(&page["cases"]).iter().map(|case| items(&case["linked"]).len()).collect();
        assert_eq!(links, [7; 100]);
        gateway.restart();
    }
    gateway.run("audit").exits(0);
}

#[test]
fn placeholder_and_ignored_devices_link_nobody() {
    let gateway = Gateway::embedded(&format!("{SUM}{DEVICE}"));
    let devices = ["00000000-0000-0000-0000-000000000000", "", "kiosk"];
    let receipts =
        gateway.submit_all((0..150).map(|id| on_device(id, &format!("p{id}"), devices[id as usize / 50])));
    assert!(items(&receipts).iter().all(|receipt| receipt["findings"] == json!([])));
}

#[test]
fn a_device_id_is_never_stored() {
    let mut gateway = Gateway::embedded(&format!("{SUM}{DEVICE}"));
    gateway.submit(on_device(1, "stored-name", "secret-device"));
    gateway.kill();
    let stored = gateway.site.stored();
    assert_eq!(
        ["stored-name", "secret-device", "kiosk"].map(|text| stored.contains(text)),
        [true, false, false]
    );
}

#[test]
fn a_probation_ends_by_itself_and_opens_no_case() {
    for gateway in Gateway::on_both(&format!("{SUM}[rules.young]\nkind = 'new_account'\nmin_age = '1h'")) {
        let now = jiff::Timestamp::now();
        let aged = |player, seconds| {
            let created = now - jiff::SignedDuration::from_secs(seconds);
            with(
                result(player, player, 1, 0),
                json!({ "at": now - jiff::SignedDuration::from_secs(30), "account_created_at": created }),
            )
        };
        let receipts = gateway.submit_all([aged("old", 7_200), aged("nearly", 3_598), aged("new", 60)]);
        assert_eq!(
            items(&receipts).iter().map(|receipt| column(&receipt["findings"], "action")).collect::<Vec<_>>(),
            ["", "probation", "probation"]
        );
        wait_until("the probation ends", || gateway.top() == "1:nearly=1 2:old=1");
        assert_eq!(gateway.get("/cases")["cases"], json!([]));
    }
}

#[test]
fn each_decision_does_what_it_says() {
    for (decision, status, table, states) in [
        ("approve", "approved", "1:a=7 2:b=1", "counted rejected"),
        ("void", "voided", "1:a=3 2:b=1", "voided rejected"),
        ("ban", "banned", "1:b=1", "held rejected"),
    ] {
        for gateway in Gateway::on_both(&format!("{SUM}{CAP}{RATE}")) {
            gateway.play("b=1 a=1 a=2 a=4 a=800");
            gateway.decide("a", decision);
            let case = gateway.get("/cases/1");
            assert_eq!(
                (text(&case["status"]), gateway.top(), column(&case["results"], "state")),
                (status.into(), table.into(), states.into())
            );
        }
    }
}

#[test]
fn a_decision_on_an_old_version_is_refused() {
    let gateway = Gateway::embedded(&format!("{SUM}{RATE}"));
    gateway.play("a=1 a=1 a=1");
    let seen = gateway.open_case("a");
    gateway.play("a=1");
    gateway
        .try_post("/cases/1/decision", json!({ "decision": "approve", "version": seen["version"] }))
        .refuses(409, "version 2");
    assert_eq!(gateway.top(), "1:a=2");
}

#[test]
fn a_void_is_undone_by_a_restore_and_not_by_an_approval() {
    for gateway in Gateway::on_both(&format!("{BEST}{RATE}")) {
        gateway.play("a=10 a=20 a=30");
        gateway.act("/results/2/void");
        gateway.act("/results/3/void");
        gateway.decide("a", "approve");
        assert_eq!(gateway.top(), "1:a=10");
        gateway.act("/results/2/restore");
        assert_eq!(gateway.top(), "1:a=20");
        assert_like(
            &gateway.get("/results/3"),
            json!({ "player": "a", "verdict": "held", "state": "voided" }),
        );
    }
}

#[test]
fn an_overdraft_or_an_overflow_is_rejected_without_a_case() {
    let gateway = Gateway::embedded(&SUM.replace("sum", "balance"));
    let receipts = gateway.play("a=10 a=-11 a=-10 b=9223372036854775807 b=1");
    assert_eq!(column(&receipts, "verdict"), "accepted rejected accepted accepted rejected");
    assert_eq!([1, 4].map(|place| column(&receipts[place]["findings"], "rule")), ["overdraft", "overflow"]);
    assert_eq!(gateway.get("/cases")["cases"], json!([]));
    gateway.act("/results/1/void");
    assert_eq!(gateway.top(), "1:b=9223372036854775807 2:a=-10");
}

#[test]
fn a_match_lists_its_results() {
    for gateway in Gateway::on_both(SUM) {
        gateway.submit_all(
            [("a", "m1"), ("b", "m2"), ("c", "m1")]
                .map(|(player, id)| with(result(player, player, 1, 0), json!({ "match": id }))),
        );
        assert_eq!(column(&gateway.get("/matches/m1")["results"], "player"), "a c");
    }
}

#[test]
fn an_outlier_is_judged_by_the_players_own_counted_best() {
    let rule = "[rules.sudden]\nkind = 'outlier'\nstat = 'points'\nmin_history = 2\naction = 'hold'";
    for mut gateway in Gateway::on_both(SUM) {
        gateway.play("a=1 a=10");
        gateway.site.configure(&format!("{SUM}{rule}"));
        gateway.run("apply").exits(0);
        assert_eq!(
            column(&gateway.play("b=1 b=900 a=51 a=51 a=50"), "verdict"),
            "accepted accepted held held accepted"
        );
        gateway.restart();
        assert_eq!(column(&gateway.play("a=250"), "verdict"), "accepted");
        gateway.act("/results/8/void");
        assert_has(&text(&gateway.play("a=251")[0]["findings"][0]["message"]), "best of 50 in 3 results");
    }
}

#[test]
fn bettering_a_negative_best_is_no_outlier() {
    let rule = |name: &str, direction: &str| {
        format!(
            "[rules.{name}]\nkind = 'outlier'\nstat = 'points'\nmin_history = 1\ndirection = '{direction}'\n"
        )
    };
    let gateway = Gateway::embedded(&format!("{SUM}{}{}", rule("up", "high"), rule("down", "low")));
    assert_eq!(column(&gateway.play("a=-10 a=-9 a=-11"), "findings"), "[] [] []");
}

#[test]
fn a_low_outlier_is_judged_track_by_track() {
    let rule = "[rules.sudden]\nkind = 'outlier'\nstat = 'points'\nmin_history = 1\nfactor = 2\ndirection = 'low'\nby = 'track'";
    let laps = [("long", 600), ("short", 60), ("long", 300), ("long", 149), ("short", 31)];
    let laps = (0..)
        .zip(laps)
        .map(|(id, (track, time))| with(result(id, "a", time, id), json!({ "tags": { "track": track } })));
    let receipts = Gateway::embedded(&format!("{SUM}{rule}")).submit_all(laps);
    assert_eq!(
        items(&receipts).iter().map(|receipt| items(&receipt["findings"]).len()).collect::<Vec<_>>(),
        [0, 0, 0, 1, 0]
    );
}

#[test]
fn meeting_one_opponent_too_often_is_flagged_and_a_team_mate_is_not() {
    let play = |gateway: &Gateway, round: i64, at| {
        let seats = [("a", "red"), ("mate", "red"), (if round == 1 { "other" } else { "b" }, "blue")];
        let results = seats.map(|(player, team)| {
            with(result(format!("{round}:{player}"), player, 1, at), json!({ "match": round, "team": team }))
        });
        items(&gateway.submit_all(results))
            .iter()
            .map(|receipt| items(&receipt["findings"]).len())
            .collect::<Vec<_>>()
    };
    for mut gateway in
        Gateway::on_both(&format!("{SUM}[rules.traded]\nkind = 'pair'\nwindow = '1h'\nmax = 2"))
    {
        (0..3).for_each(|round| assert_eq!(play(&gateway, round, round), [0, 0, 0]));
        gateway.restart();
        // Only the last to report can be seen to have met the others in this match.
        assert_eq!(play(&gateway, 3, 3), [0, 0, 1]);
        assert_eq!(play(&gateway, 4, 4), [1, 1, 1]);
        assert_eq!(play(&gateway, 5, 3_604), [0, 0, 0]);
    }
}

#[test]
fn an_expression_reads_the_result_and_the_history() {
    let when =
        "history.count >= 2 && stats.points > history.sum.points || tags.mode == 'god' && duration_ms < 10";
    let gateway = Gateway::embedded(&format!(
        "{SUM}[rules.odd]\nkind = 'expression'\naction = 'hold'\nwhen = \"{when}\""
    ));
    assert_eq!(column(&gateway.play("a=1 a=5 a=7 a=6"), "verdict"), "accepted accepted held accepted");
    for (id, duration_ms, verdict) in
        [("quick", Some(9), "held"), ("slow", Some(10), "accepted"), ("untimed", None, "accepted")]
    {
        let sent =
            with(result(id, "b", 0, 0), json!({ "tags": { "mode": "god" }, "duration_ms": duration_ms }));
        assert_eq!(gateway.submit(sent)["verdict"], verdict, "{id}");
    }
}

#[test]
fn a_faulty_or_costly_expression_is_refused_when_it_is_checked() {
    for (when, expected) in [
        ("stats.points >".into(), "is not CEL"),
        ("stat.points > 1".into(), "`stats`"),
        ("false && stats.pionts > 1".into(), "`points`"),
        ("stats.points + 1".into(), "true or false"),
        ("true || stats.points > 'many'".into(), "cannot be evaluated"),
        ("nonsense(stats.points)".into(), "nonsense"),
        ("[1, 2].all(x, x > 0)".into(), "must not loop"),
        (format!("{}true{}", "(".repeat(400), ")".repeat(400)), "is not CEL"),
        ("true && ".repeat(200) + "true", "1000 bytes"),
    ] {
        let ran =
            Site::new(Storage::Embedded, &format!("[rules.odd]\nkind = 'expression'\nwhen = \"{when}\""))
                .run("check")
                .exits(2);
        assert_has(&ran.err, "line 6: games.arena.rules.odd.when");
        assert_has(&ran.err, expected);
    }
}

#[test]
fn an_exemption_covers_its_rules_until_it_runs_out_or_is_withdrawn() {
    for mut gateway in Gateway::on_both(&format!("{SUM}{CAP}{DEVICE}")) {
        gateway.play("pro=1");
        let until = jiff::Timestamp::now().as_second() + 200
            - time(0).parse::<jiff::Timestamp>().unwrap().as_second();
        gateway.post("/exemptions", json!({ "player": "pro", "rules": ["cap"], "until": time(until) }));
        gateway.post("/exemptions", json!({ "device": "cafe", "until": "2100-01-01T00:00:00Z" }));
        gateway
            .try_post("/exemptions", json!({ "player": "pro", "rules": ["cpa"], "until": time(1) }))
            .refuses(422, "`cap`");
        gateway.restart();
        assert_eq!(
            column(
                &gateway.submit_all([result("in", "pro", 500, until - 1), result("out", "pro", 500, until)]),
                "verdict"
            ),
            "accepted rejected"
        );
        assert_eq!(
            column(
                &gateway.submit_all((10..13).map(|id| on_device(id, &format!("p{id}"), "cafe"))),
                "listed"
            ),
            "true true true"
        );
        assert_eq!(items(&gateway.get("/rules")["exemptions"]).len(), 2);
        gateway.request("DELETE", "/exemptions", json!({ "device": "cafe" }).to_string()).is(200);
        assert_eq!(gateway.submit(on_device(13, "p13", "cafe"))["listed"], false);
    }
}

#[test]
fn an_account_dated_in_the_future_is_hidden_for_no_longer_than_a_new_one() {
    for gateway in Gateway::on_both(&format!("{SUM}[rules.young]\nkind = 'new_account'\nmin_age = '1s'")) {
        let sent =
            with(result(1, "a", 1, 0), json!({ "at": null, "account_created_at": "2062-01-01T00:00:00Z" }));
        assert_eq!(gateway.submit(sent)["listed"], false);
        wait_until("the probation ends", || gateway.top() == "1:a=1");
    }
}

#[test]
fn an_expression_that_divides_by_zero_or_overflows_is_flagged() {
    let rules = "[rules.ratio]\nkind = 'expression'\nwhen = 'stats.points / stats.level > 20 || tags.mode == \"x\"'\naction = 'reject'\n\
        [rules.pace]\nkind = 'expression'\nwhen = 'stats.coins * 1000 / duration_ms > 50'";
    for gateway in Gateway::on_both(&format!("{SUM}{rules}")) {
        let sent = [
            json!({ "points": 500, "level": 0 }),
            json!({ "coins": 10i64.pow(16) }),
            json!({ "coins": 10i64.pow(15) }),
        ];
        for (id, (stats, why)) in
            sent.into_iter().zip(["divides by zero", "overflows", "is true"]).enumerate()
        {
            let receipt =
                gateway.submit(json!({ "id": id, "player": "a", "stats": stats, "duration_ms": 1000 }));
            assert_like(&receipt, json!({ "verdict": "accepted", "findings": [{ "action": "flag" }] }));
            assert_has(&text(&receipt["findings"][0]["message"]), why);
        }
    }
}

#[test]
fn decimals_that_divide_by_zero_or_overflow_are_flagged_too() {
    let ratio = "double(stats.points) / double(stats.level)";
    let (failed, guarded) = (Some("divides by zero"), format!("stats.level > 0 && {ratio} > 20.0"));
    for (when, points, why) in [
        (format!("{ratio} > 20.0"), 500, failed),
        (format!("{ratio} > 20.0"), 0, failed),
        (format!("{ratio} < 0.5"), 500, failed),
        ("double(stats.points) * 1e307 < 0.0".into(), 500, Some("overflows")),
        (guarded, 500, None),
        (format!("{}stats.points < 0", "1 + ".repeat(24)), 500, None),
    ] {
        let rule = format!("[rules.ratio]\nkind = 'expression'\nwhen = '{when}'\naction = 'reject'");
        let sent = json!({ "id": 1, "player": "a", "stats": { "points": points, "level": 0 } });
        let receipt = Gateway::embedded(&format!("{SUM}{rule}")).submit(sent);
        let actions = column(&receipt["findings"], "action");
        assert_eq!(
            (text(&receipt["verdict"]), actions),
            ("accepted".into(), why.map_or("", |_| "flag").into()),
            "{when}"
        );
        assert_has(&column(&receipt["findings"], "message"), why.unwrap_or_default());
    }
}

#[test]
fn results_that_a_rule_could_not_judge_are_counted() {
    let rules = "[games.arena.rules]
        a = { kind = 'cap', stat = 'level', max = 9 }
        b = { kind = 'device', window = '1h', max_players = 2 }
        c = { kind = 'expression', when = 'stats.points * 1000 / duration_ms > 50' }
        d = { kind = 'new_account', min_age = '1d' }
        e = { kind = 'outlier', stat = 'points', by = 'track' }
        f = { kind = 'pair', window = '1h', max = 2 }
        g = { kind = 'rate', window = '1h', max = 9, stat = 'level' }
        h = { kind = 'rate', window = '1h', max = 9 }";
    for gateway in Gateway::on_both(&format!("{SUM}{rules}")) {
        let all = json!({
            "stats": { "points": 1, "level": 1 }, "device": "d", "duration_ms": 1000, "account_created_at": time(-999_999),
            "tags": { "track": "hill" }, "match": "m",
        });
        gateway.submit_all([result(1, "a", 1, 1), result(2, "b", 1, 2), with(result(3, "a", 1, 3), all)]);
        assert_eq!(column(&gateway.get("/rules")["rules"], "unjudged"), "2 2 2 2 2 2 2 0");
        let backtest = gateway.run("backtest --json").exits(0).json();
        assert_eq!(
            column(&backtest["rules"].as_object().unwrap().values().cloned().collect(), "unjudged"),
            "2 2 2 2 2 2 2 0"
        );
        assert_has(&text(&gateway.get("//console/arena/rules")), "which this rule needs\">2<");
    }
}
