//! What a diff finds in boards at rest.

use serde_json::{Value, json};

use crate::rig::*;

fn diff_of(settings: &str, results: &[Value]) -> Value {
    let mut reports = Gateway::on_both(settings).map(|gateway| {
        gateway.submit_all(results.to_vec());
        gateway.diff("legacy")
    });
    let (embedded, on_servers) = (reports.next().unwrap(), reports.next().unwrap());
    for member in ["verdict", "rank_changed", "moved", "causes", "examples"] {
        assert_eq!(embedded[member], on_servers[member], "the two stores differ in {member}");
    }
    on_servers
}

/// Players who reach one score a second apart. Their names rise, so Redis lists ties wrongly.
fn tied_at(points: i64) -> Vec<Value> {
    (0..1_000).map(|second| result(second, &format!("p{second:04}"), points, second)).collect()
}

#[test]
fn packing_loses_the_order_of_ties_above_what_a_double_holds() {
    for (multiplier, last_exact, beyond) in
        [("1e11", 90_071, 90_072), ("1e10", 900_719, 900_720), ("1e11", 0, 1_000_000)]
    {
        let settings = format!("{BEST}{}", packed(multiplier));
        assert_eq!(diff_of(&settings, &tied_at(last_exact))["verdict"], "identical");
        let report = diff_of(&settings, &tied_at(beyond));
        // At a million points, the thousand seconds share 63 values, and one player of each can stay.
        let moved = if beyond == 1_000_000 { json!(1_000 - 63) } else { report["moved"].clone() };
        let causes = json!({ "live": {}, "candidate": { "precision": moved } });
        assert_like(
            &report,
            json!({ "verdict": "diverged", "causes": causes, "wrong": { "live": 0, "candidate": moved } }),
        );
    }
}

#[test]
fn a_small_multiplier_lets_time_spill_into_the_score() {
    let report = diff_of(
        &format!("{BEST}{}", packed("1e7")),
        &[result(1, "a", 100, 0), result(2, "b", 101, 120 * 86_400)],
    );
    assert_like(
        &report,
        json!({ "rank_changed": 2, "moved": 1, "causes": { "live": {}, "candidate": { "spill": 1 } } }),
    );
}

#[test]
fn a_change_of_tie_rule_is_measured() {
    // Live lists a, b, c, d, e by name; by time they are b, c, d, e, a.
    let results: Vec<_> =
        (0..).zip(["b", "c", "d", "e", "a"]).map(|(at, player)| result(at, player, 1, at)).collect();
    let report =
        diff_of(&format!("{BEST}ties = 'player'\n[boards.main.layouts.legacy]\nties = 'earliest'"), &results);
    let example =
        json!({ "player": "a", "live": { "rank": 1 }, "candidate": { "rank": 5, "cause": "tie_order" } });
    assert_like(
        &report,
        json!({ "players": 5, "rank_changed": 5, "moved": 1, "max_shift": 4, "examples": [example] }),
    );
    assert!((report["kendall_tau"].as_f64().unwrap() - 0.2).abs() < 1e-12);
}

#[test]
fn estimated_ranks_are_measured_and_marked() {
    let errors = ["scaled", "histogram"].map(|rank_by| {
        let gateway = Gateway::on_servers(&format!("{SUM}{WIDE}rank_by = '{rank_by}'"));
        gateway.submit_all((0..6_000).map(|id| result(id, &format!("p{id}"), id, 0)));
        let report = gateway.diff("wide");
        assert_like(&report, json!({ "verdict": "diverged", "moved": 0, "wrong": { "candidate": 0 } }));
        assert_eq!(
            report["causes"]["candidate"],
            json!({ "rank_estimate": report["served"]["candidate"]["wrong"] })
        );
        gateway.promote("wide", &report["id"]).is(200);
        assert_eq!(gateway.read("main/players/p3000")["exact"], false);
        assert_like(
            &gateway.read("main/top?limit=1")["entries"],
            json!([{ "player": "p5999", "exact": true }]),
        );
        report["served"]["candidate"]["max_error"].as_i64().unwrap()
    });
    assert!(errors[1] < errors[0] && errors[1] <= 6_000 / 128, "{errors:?}");
}

#[test]
fn an_empty_board_proves_nothing() {
    let gateway = Gateway::embedded(&format!("{SUM}{WIDE}"));
    assert_eq!(gateway.run("shadow diff main wide --json").exits(2).json()["verdict"], "inconclusive");
}

#[test]
fn reports_are_kept_and_can_be_polled_for() {
    for mut gateway in Gateway::on_both(&format!("{SUM}[boards.main.layouts.bare]\nencoding = 'plain'")) {
        gateway.submit_all([result(1, "<script>alert(1)</script>", 5, 0), result(2, "b", 5, 1)]);
        gateway.wait_for_layout("bare");
        let job = gateway.try_post("/boards/main/layouts/bare/diffs?wait=false", json!({})).is(202);
        let poll = || {
            Some(gateway.request("GET", &format!("/{}", text(&job["url"])), ""))
                .filter(|answer| answer.status != 202)
        };
        let report = eventually("the job ends", poll).is(200);
        assert!(report["cost"]["candidate"]["memory_bytes"].as_u64() > Some(0));
        assert!(report["cost"]["live"]["latency"]["rank"]["reads"].as_u64() > Some(0));

        gateway.restart();
        assert_like(
            &gateway.get("/boards/main/layouts/bare/diffs")["reports"],
            json!([{ "id": report["id"], "verdict": "diverged" }]),
        );
        let page = text(&gateway.get(&format!("/boards/main/diffs/{}?format=html", report["id"])));
        assert_has(&page, "&lt;script&gt;alert(1)");
        assert!(!page.contains("<script"));
    }
}

#[test]
fn diffs_and_audits_run_on_a_schedule_and_show_in_metrics() {
    let schedule = "diff_every = '50ms'\naudit_every = '50ms'";
    let gateway =
        Gateway::embedded(&format!("{schedule}\n{SUM}[boards.main.layouts.bare]\nencoding = 'plain'"));
    gateway.play("a=5 b=5");
    let gauges = [
        r#"scoregate_diff_verdict{game="arena",board="main",layout="bare",verdict="diverged"} 1"#,
        r#"scoregate_diff_wrong_players{game="arena",board="main",layout="bare",side="candidate"} 1"#,
        r#"scoregate_audit_wrong_players{game="arena",board="main",layout="bare"} 1"#,
        r#"scoregate_audit_top_100_churn{game="arena",board="main",layout="default"} 0"#,
    ];
    wait_until("the gauges show", || {
        gauges.iter().all(|gauge| text(&gateway.get("//metrics")).contains(gauge))
    });
}

#[test]
fn two_boards_can_be_compared_to_preview_another_operator() {
    let gateway = Gateway::embedded(&format!("{SUM}{}", BEST.replace("main", "record")));
    gateway.play("steady=4 steady=4 steady=4 lucky=9 last=1");
    let report = gateway.run("shadow diff main --with-board record --json").exits(1).json();
    assert_like(&report, json!({ "players": 3, "rank_changed": 2, "moved": 1 }));
    assert_eq!(column(&report["tables"][0]["prize_ranks"], "candidate"), "lucky steady last");
}

#[test]
fn the_right_order_with_the_wrong_ties_is_not_identical() {
    let shadow = "[boards.main.layouts.legacy]\nencoding = 'plain'";
    let settings = format!("{BEST}ranks = 'shared'\nthen = [{{ stat = 'level' }}]\n{shadow}");
    let with_levels = |of_a: i64| {
        let row = |player, level, second| {
            with(result(player, player, 0, second), json!({ "stats": { "points": 9, "level": level } }))
        };
        diff_of(&settings, &[row("b", 5, 0), row("a", of_a, 1)])
    };
    assert_eq!(with_levels(5)["verdict"], "identical");
    assert_like(
        &with_levels(3),
        json!({ "verdict": "diverged", "moved": 0, "causes": { "candidate": { "rank_estimate": 1 } } }),
    );
}
