//! Formulas, windows and tiers, stats that are not listed yet, and the settings that are refused.

use serde_json::{Value, json};

use crate::periods::DAY;
use crate::rig::*;

pub(crate) fn scored(id: i64, player: &str, stats: Value) -> Value {
    with(result(id, player, 0, id), json!({ "stats": stats }))
}

#[test]
fn a_formula_that_fails_costs_a_result_that_board_alone_and_the_receipt_says_so() {
    let ratio = "[boards.ratio]\nscore = 'stats.points * 10 / stats.level'\noperator = 'sum'\n";
    let gateway = Gateway::embedded(&format!("{SUM}{ratio}"));
    let receipts = gateway.submit_all([
        scored(1, "a", json!({ "points": 6, "level": 4 })),
        scored(2, "b", json!({ "points": 7 })),
        scored(3, "c", json!({ "level": 1 })),
        scored(4, "d", json!({ "coins": 1 })),
        scored(5, "e", json!({ "points": i64::MAX, "level": 1 })),
    ]);
    assert_eq!(column(&receipts, "verdict"), ["accepted"; 5].join(" "));
    let missed = |reason| json!([{ "board": "ratio", "reason": reason }]);
    let unscored: Vec<_> = items(&receipts).iter().map(|receipt| receipt["unscored"].clone()).collect();
    assert_eq!(
        unscored,
        [Value::Null, missed("divides_by_zero"), Value::Null, Value::Null, missed("overflows")]
    );
    assert_eq!(gateway.submit(scored(2, "b", json!({ "points": 7 })))["unscored"], missed("divides_by_zero"));
    assert_eq!(rows(&gateway.read("ratio/top")), "1:a=15 2:c=0");
    assert_eq!(gateway.top(), format!("1:e={} 2:b=7 3:a=6", i64::MAX));
    assert_eq!(gateway.metric(r#"scoregate_unscored_total{game="arena",board="ratio"}"#), Some(2.0));
}

#[test]
fn a_stat_that_is_not_listed_yet_is_kept_for_a_later_board() {
    let gateway = Gateway::embedded(SUM);
    let (early, mut definition) = (
        scored(1, "a", json!({ "points": 1, "assists": 7 })),
        json!({ "stats": ["points"], "unknown_stats": "keep" }),
    );
    gateway.try_post("/results", early.clone()).refuses(422, "stats.assists");
    gateway.request("PUT", "/definition", definition.to_string()).is(200);
    assert_like(&gateway.submit(early), json!({ "verdict": "accepted", "unknown_stats": ["assists"] }));
    gateway.try_post("/results", scored(2, "a", json!({ "two words": 1 }))).refuses(422, "two words");
    (definition["stats"], definition["boards"]) =
        (json!(["points", "assists"]), json!({ "helpers": { "stat": "assists", "operator": "sum" } }));
    gateway.request("PUT", "/definition", definition.to_string()).is(200);
    assert_eq!(rows(&gateway.read("helpers/top")), "1:a=7");
}

#[test]
fn a_result_that_is_late_for_its_own_day_misses_every_window() {
    let gateway = Gateway::embedded(&format!("{SUM}period = {{ every = '1 day', last = 7 }}"));
    let days_ago =
        |days: i64| json!({ "at": jiff::Timestamp::now() - jiff::SignedDuration::from_secs(days * DAY) });
    assert_eq!(gateway.submit(with(result(1, "late", 9, 0), days_ago(2)))["late"], json!(["main"]));
    gateway
        .backfill([with(result(2, "recent", 2, 0), days_ago(2)), with(result(3, "old", 5, 0), days_ago(9))]);
    assert_eq!(gateway.top(), "1:recent=2");

    gateway.submit(with(scored(4, "late", json!({ "level": 99 })), days_ago(2)));
    gateway.site.configure(&format!(
        "{SUM}period = {{ every = '1 day', last = 7 }}\nrankings.next = {{ stat = 'level' }}"
    ));
    gateway.run("apply").exits(0);
    assert_eq!(rows(&gateway.read("main/top?ranking=next")), "");
}

#[test]
fn a_settlement_keeps_the_tiers_that_it_was_made_with() {
    let settings = |top| {
        format!(
            "{SUM}period = {{ every = '1 day' }}\nsettle = 'manual'\ntiers = [{{ name = 'gold', top = {top} }}, {{ name = 'bronze', min_score = 2 }}]"
        )
    };
    let gateway = Gateway::embedded(&settings(1));
    gateway.backfill([result(1, "a", 3, 0), result(2, "b", 2, 0), result(3, "c", 1, 0)]);
    gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }));
    gateway.site.configure(&settings(2));
    gateway.run("apply").exits(0);
    let tiers =
        |route: &str| column(&gateway.read(&format!("main/{route}?period=2026-01-01"))["entries"], "tier");
    assert_eq!(
        ["top", "settlement", "settlement/rows"].map(tiers),
        ["gold gold null", "gold bronze null", "gold bronze null"]
    );
    assert_eq!(
        gateway.get(&format!("/players/b/standings?at={}", time(0)))["boards"]["main"]["tier"],
        "gold"
    );
    let sheet = gateway.run("export main --period 2026-01-01 --settled").exits(0).out;
    assert_eq!(
        sheet.lines().map(|line| line.rsplit(',').next().unwrap()).collect::<Vec<_>>(),
        ["tier", "gold", "bronze", ""]
    );
}

#[test]
fn a_combination_with_no_meaning_is_refused_with_the_reason() {
    let site = Site::new(Storage::Embedded, "");
    let (sum, balance) = ("stat = 'points'\noperator = 'sum'", "stat = 'coins'\noperator = 'balance'");
    let ranked = format!("{sum}\nrankings.next = {{ stat = 'level' }}");
    for (board, more, reason) in [
        ("operator = 'sum'", "", "is required, unless there is a `score`"),
        (sum, "score = 'stats.points'", "cannot be given with `stat`"),
        ("operator = 'sum'", "score = 'stats.pints * 2'", "`points`"),
        ("operator = 'sum'", "score = 'stats.points > 2'", "whole number"),
        ("operator = 'sum'", "score = 'stats.points + history.count'", "cannot read `history`"),
        ("stat = 'points'\noperator = 'best'", "best_of = 5", "needs the operator sum"),
        ("stat = 'points'\noperator = 'latest'", "best_by = 'track'", "needs the operator sum"),
        (sum, "best_of = 0", "must be from 1"),
        (sum, "attempts = 2\nmin_results = 3", "nobody would be listed"),
        (balance, "attempts = 2", "does not apply to a balance"),
        (balance, "group_by = 'clan'", "does not apply to a balance"),
        (balance, "period = { every = '1 day', last = 7 }", "would be overdrawn"),
        (sum, "group_by = 'clan'\nbuckets = { size = 30 }", "the entries are groups"),
        (sum, "group_by = 'clan'\nsegment_by = ['clan']", "a table to itself"),
        (sum, "buckets = { size = 30 }\nperiod = { every = '1 day', last = 7 }", "last for one period"),
        (sum, "tiers = [{ name = 'all' }, { name = 'gold', top = 1 }]", "everybody reaches"),
        (sum, "order = 'asc'\ntiers = [{ name = 'gold', min_score = 1 }]", "use `max_score`"),
        (sum, "rankings.next = { group_by = 'clan' }", "cannot be overridden"),
        (sum, "rankings.next = { buckets = { size = 3 } }", "cannot be overridden"),
        (sum, "rankings.next = { period = { every = '1 day', last = 2 } }", "cannot be overridden"),
        (sum, "rankings.next = { operator = 'balance' }", "to or from balance"),
        (sum, "rankings.default = { stat = 'level' }", "the board's own keys"),
        (&ranked, "layouts.old = { encoding = 'plain' }", "cannot have rankings"),
        (&ranked, "layouts.old = { sharding = 'range', bounds = [5] }", "cannot have rankings"),
        (&ranked, "layouts.old = { ties = 'latest' }", "cannot have rankings"),
    ] {
        site.configure(&format!("[boards.main]\n{board}\n{more}"));
        assert_has(&site.run("check").exits(2).err, reason);
    }
}
