//! What the console tells support about a rank, in Chromium: all of it, and only what is true.

use serde_json::json;

use crate::browser::holding;
use crate::periods::DAILY;
use crate::rig::*;

pub(crate) fn board(name: &str, more: &str) -> String {
    format!("{}{more}\n", SUM.replace("main", name))
}

fn visit(settings: &str) -> (Gateway, Chromium) {
    (Gateway::embedded(settings), Chromium::start())
}

fn open(gateway: &Gateway, browser: &Chromium, page: &str) {
    gateway.wait_for_layout("default");
    browser.open(&format!("{}/console/arena/{page}", gateway.url));
}

#[test]
fn a_players_page_has_their_past_periods_and_every_board() {
    let boards = [
        board("daily", &format!("{DAILY}settle = 'manual'")),
        board("main", "segment_by = ['map', 'mode']"),
        board("zenith", ""),
    ];
    let (gateway, browser) = visit(&boards.concat());
    gateway.backfill((0..14).map(|id| {
        with(result(id, "ana", 10, id), json!({ "tags": { "map": format!("m{id}"), "mode": "solo" } }))
    }));
    gateway.post("/boards/daily/settle", json!({ "period": "2026-01-01" }));
    open(&gateway, &browser, "player?name=ana");
    ["daily, 2026-01-01 settled #1, now 140", "zenith #1 with 140", "main, m9, solo 10"]
        .iter()
        .for_each(|words| browser.sees(words));

    open(&gateway, &browser, "boards?board=main&player=ana");
    browser.fill("[name='tags.map']", &format!("m3{}", Chromium::ENTER));
    browser.sees("Fill in the mode too");
    browser.fill("[name='tags.mode']", &format!("solo{}", Chromium::ENTER));
    browser.sees("1 ana 10");
    assert_eq!(browser.value_of("[name=player]"), "ana");

    gateway.post("/boards/daily/finalize", json!({ "period": "2026-01-01", "revision": 1 }));
    open(&gateway, &browser, "void?player=ana");
    browser.sees("a period that is final: daily, 2026-01-01");
}

#[test]
fn each_result_and_each_reason_to_be_unlisted_is_named_for_what_it_is() {
    let (gateway, browser) =
        visit(&[board("main", ""), board("daily", DAILY), board("regulars", "min_results = 99")].concat());
    let opening =
        json!({ "board": "main", "player": "ana", "score": 500, "achieved_at": time(0), "through": time(0) });
    gateway.post("/openings", json!({ "openings": [opening] }));
    gateway.submit(result("tardy", "ana", 5, 1));
    gateway.backfill((0..50).map(|id| result(id, "ana", 1, 10 + id)));
    gateway.backfill([with(result("fixed", "ana", 2, 0), json!({ "replaces": "49" }))]);

    // The correction is on the next page.
    open(&gateway, &browser, "player?name=ana");
    browser.sees("49 points 1 corrected 2026-01-01 00:00:58");
    browser.click("a[href*='until=']");
    browser.sees("tardy points 5 counted late on daily");
    browser.sees("fixed points 2 counted corrects 49");
    open(&gateway, &browser, "why?board=main&player=ana");
    browser.sees("An opening 500");
    open(&gateway, &browser, "boards?board=regulars&player=ana");
    browser.click("#board a");
    browser.sees("They have 51 results of the 99 that it takes to be listed");
}

#[test]
fn no_list_stops_short_and_each_has_the_newest_first() {
    let (gateway, browser) =
        visit(&format!("{}{}", holding(), board("daily", &format!("{DAILY}settle = 'manual'"))));
    gateway.backfill(
        (0..201).map(|id| with(result(format!("r{id}"), "a", 200 + id, id), json!({ "match": "final" }))),
    );
    let follows = |first: &str, then: &str| {
        browser.sees(first);
        browser.click("a[href*='before=']");
        browser.sees(then);
    };
    open(&gateway, &browser, "cases/1");
    follows("Actions 2026-01-01 00:03:20 r200 ", "Actions 2026-01-01 00:01:40 r100 ");
    open(&gateway, &browser, "void?match=final");
    follows("Player 2026-01-01 00:03:20 r200 ", "Player 2026-01-01 00:03:00 r180 ");
    browser.sees("201 results of 1 player would be voided");
    browser.fill("[name=q]", &format!("final{}", Chromium::ENTER));
    follows(
        "the newest first Played (UTC) Result Stats Details State Findings Player 2026-01-01 00:03:20 r200 ",
        "Player 2026-01-01 00:00:00 r0 ",
    );
    browser.fill("[name=q]", &format!("r7{}", Chromium::ENTER));
    browser.sees("The result, of a");
    assert_has(&text(&browser.evaluate("document.querySelector('.sought tbody').innerText")), "r7");

    gateway.backfill((0..110).map(|day| result(day, "b", 1, day * 86_400)));
    open(&gateway, &browser, "boards?board=daily&player=b");
    browser.click("select[name=period] option:last-child");
    browser.click("form:has([name=period]) button");
    browser.sees("1 b 1 2026-01-11");
    browser.sees("2026-01-01");
}

#[test]
fn a_case_quotes_its_worst_finding_and_no_figure_that_it_cannot_know() {
    let rules = "[rules.fast]\nkind = 'rate'\nwindow = '1h'\nmax = 350\n[rules.short]\nkind = 'expression'\nwhen = 'duration_ms < 50 && tags.map == \"hill\" && history.count == 0'\n";
    let (gateway, browser) = visit(&format!("{}{rules}", holding()));
    gateway.play("a=150 a=9000 a=101");
    gateway.submit_all((0..405).map(|id| result(format!("r{id}"), "b", 1, id)));
    gateway.submit(with(result("short", "c", 1, 0), json!({ "duration_ms": 40, "tags": { "map": "hill" } })));
    open(&gateway, &browser, "cases/1");
    browser.sees("Why it is here Points is 9,000, over the maximum of 100");
    open(&gateway, &browser, "cases/2");
    browser.sees("More than 350 results within 1h");
    browser.lacks("They reached");
    open(&gateway, &browser, "cases/3");
    browser.sees("with points 1, duration_ms 40, history.count 0. map=hill");
}

#[test]
fn a_settlement_is_said_to_wait_only_for_the_cases_that_could_change_its_prizes() {
    let flag = "[rules.odd]\nkind = 'expression'\nwhen = 'stats.points % 10 == 3'\naction = 'flag'\n";
    let (gateway, browser) =
        visit(&format!("{}{}{flag}", board("main", ""), board("daily", &format!("{DAILY}prize_ranks = 2"))));
    gateway.backfill([
        result(1, "first", 90, 0),
        result(2, "second", 53, 0),
        result(3, "third", 3, 0),
        result(4, "second", 500, 86_400),
    ]);
    wait_until("the cases are rated", || items(&gateway.get("/queue?board=main")["cases"]).len() == 2);
    open(&gateway, &browser, "queue");
    browser.sees("second case 1 25 #2 on daily, 2026-01-01 settlement waits odd 1");
    browser.sees("third case 2 25 #3 on daily, 2026-01-01 odd 1");
}

#[test]
fn a_verdict_and_a_rank_say_what_they_rest_on() {
    let rough = "[boards.main.layouts.rough]\nsharding = 'hash'\nshards = 4\nrank_by = 'scaled'\n";
    let (gateway, browser) = visit(&format!("{SUM}{WIDE}{rough}"));
    let long = "W".repeat(60);
    gateway.submit_all((1..=20).map(|id| result(id, &format!("{long}{id}"), 1_000_000 * id, id)));
    gateway.diff("wide");
    gateway.wait_for_layout("rough");
    open(&gateway, &browser, "shadows");
    browser.sees("Report 1 identical");
    browser.click("form:has([value=rough]) [value=true]");
    browser.sees("That did not go through");
    browser.click("a[href$='/reports/main/2']");
    let wrong = &gateway.get("/boards/main/diffs/2")["causes"]["candidate"]["rank_estimate"];
    browser.sees(&format!("rough is wrong about {wrong} players"));
    browser.sees(&format!("Wrong players 0 {wrong}"));
    browser.click("td a");
    browser.sees("First seen");

    gateway.promote("rough", &json!(2)).is(200);
    open(&gateway, &browser, "shadows");
    browser.sees("Report 1 against default, which is not live");
    browser.lacks("identical");
    open(&gateway, &browser, &format!("why?board=main&player={long}7"));
    let served = &gateway.read(&format!("main/players/{long}7"))["rank"];
    browser.sees(&format!(
        "Rank #14 of 20 They are told about #{served}, since the live layout estimates ranks"
    ));
    browser.resize(390, 800);
    open(&gateway, &browser, &format!("boards?player={long}20"));
    let overhang =
        "document.querySelectorAll('#board tbody td')[2].getBoundingClientRect().right - innerWidth";
    assert!(browser.evaluate(overhang).as_f64().is_some_and(|pixels| pixels < 0.0));
}
