//! The console in Chromium, as a reviewer uses it.

use serde_json::json;

use crate::detectors::{DETECTORS, bot, crowd, scene};
use crate::keys::add_key;
use crate::periods::DAILY;
use crate::rig::*;
use crate::rules::{CAP, DEVICE};

pub(crate) fn holding() -> String {
    format!("{SUM}{CAP}action = 'hold'\n")
}

#[test]
fn a_reviewer_signs_in_works_a_case_by_keyboard_and_undoes_it() {
    let site = Site::new(Storage::Servers, &holding());
    let (reviewer, admin) = (add_key(&site, "ana --roles review", ""), add_key(&site, "admin", ""));
    let gateway = site.serve();
    let (api, browser) = (gateway.with_key(&admin), Chromium::start());
    api.play("steady=90 steady=90 modest=110 star=10 star=400");
    wait_until("the cases are rated", || column(&api.get("/queue")["cases"], "player") == "star modest");
    let board_shows = |first: &str| {
        browser.click("nav a[href$='/boards']");
        browser.sees(&format!("Achieved (UTC) 1 {first}"));
    };

    browser.open(&gateway.url);
    browser.click("input[type=password]");
    browser.press(format!("{reviewer}{}", Chromium::ENTER));
    browser.sees("star case 2 35 #1 on main");
    board_shows("steady 180");
    browser.press("q");
    browser.sees("a high risk and a good rank");
    browser.press(format!("jjk{}", Chromium::ENTER));
    browser.sees("Points is 400, over the maximum of 100");
    browser.sees("do nothing #2 with 10 Approve a #1 with 410 Void v #2 with 10 Ban b not on it");
    browser.press("c");
    browser.sees("Claimed by you");

    // Neither the letters of a note nor Enter may decide anything.
    browser.press(format!("ma very bad lag{}{}a", Chromium::ENTER, Chromium::ESCAPE));
    browser.sees("ana approved a case · star");
    browser.sees("modest case 1");
    let after_deciding = text(&browser.evaluate("location.href"));
    board_shows("star 410");
    assert_like(&api.get("/decisions")["decisions"][0], json!({ "by": "ana", "note": "a very bad lag" }));

    browser.open(&after_deciding);
    browser.press("u");
    browser.sees("star case 2 open");
    board_shows("steady 180");
}

#[test]
fn nobody_approves_results_that_arrived_after_they_looked() {
    let (gateway, browser) = (Gateway::embedded(&holding()), Chromium::start());
    gateway.play("a=101 b=102 c=103");
    browser.open(&format!("{}/console/arena/cases/1", gateway.url));
    gateway.play("a=9000");
    browser.press("a");
    browser.sees("Your decision on case 1 was not made: it has gained 1 result since you opened it");

    browser.open(&format!("{}/console/arena/queue", gateway.url));
    browser.press("jxjxjxa");
    browser.sees("Approve 3 cases? They hold 4 results.");
    gateway.play("b=9000");
    browser.click("button.primary");
    browser.sees("2 cases approved");
    browser.sees("Case 2 has changed since you looked, and now has 2 results");
    assert_eq!(gateway.top(), "1:a=9101 2:c=103");
}

#[test]
fn an_exploit_is_voided_by_filter_after_a_dry_run() {
    let (gateway, browser) = (Gateway::embedded(SUM), Chromium::start());
    gateway.play("a=5 a=900 b=800 c=7");
    browser.open(&format!("{}/console/arena/void?stat=points", gateway.url));
    browser.click("input[name=min]");
    browser.press(format!("500{}", Chromium::ENTER));
    browser.sees("2 results of 2 players would be voided");
    browser.click("input[name=note]");
    browser.press(format!("wall glitch{}", Chromium::ENTER));
    browser.sees("voided 2 results of 2 players wall glitch points at least 500");
    assert_eq!(gateway.top(), "1:c=7 2:a=5");
}

#[test]
fn markup_in_a_name_stays_text_on_every_page() {
    let hostile = "<script>document.title='x'</script><img src=x id=planted>\"'&amp;";
    let (gateway, browser) = (
        Gateway::embedded(&format!("{SUM}[boards.main.layouts.bare]\nencoding = 'plain'\n{CAP}{DEVICE}")),
        Chromium::start(),
    );
    let marked = json!({ "match": hostile, "tags": { hostile: hostile }, "device": "one" });
    gateway.submit_all(
        [
            result(1, hostile, 5, 0),
            result(hostile, hostile, 500, 1),
            result(2, "z", 5, 2),
            result(3, "z", 500, 3),
        ]
        .map(|sent| with(sent, marked.clone())),
    );
    gateway
        .post("/exemptions", json!({ "player": hostile, "until": "2100-01-01T00:00:00Z", "note": hostile }));
    let report = format!("reports/main/{}", gateway.diff("bare")["id"]);
    for page in [
        "queue",
        "cases/1",
        "cases/2",
        "player?name=",
        "search?q=",
        "why?player=",
        "boards",
        "boards?player=",
        "boards?board=",
        "rules?player=",
        "void?match=",
        "trail",
        &report,
    ] {
        let (path, query) = page.split_once('?').unwrap_or((page, ""));
        let mut url = reqwest::Url::parse(&format!("{}/console/arena/{path}", gateway.url)).unwrap();
        url.query_pairs_mut().extend_pairs(query.strip_suffix('=').map(|name| (name, hostile)));
        url.query_pairs_mut().extend_pairs((path == "why").then_some(("board", "main")));
        browser.open(url.as_str());
        browser.sees("<script>document.title='x'</script><img src=x id=planted>");
        assert_eq!(
            browser.evaluate("document.querySelectorAll('#planted, script:not([src])').length"),
            0,
            "{page}"
        );
    }
}

fn planted_game(settings: &str) -> (Gateway, Chromium) {
    let gateway = Gateway::embedded(&format!("{settings}{DETECTORS}"));
    gateway.backfill(scene(1).results());
    gateway.act("/scans");
    (gateway, Chromium::start())
}

fn open_queue(gateway: &Gateway, browser: &Chromium, rule: &str) {
    let rated = format!("/queue?rule={rule}&board=main");
    wait_until("a case is rated", || !items(&gateway.get(&rated)["cases"]).is_empty());
    browser.open(&format!("{}/console/arena/queue?rule={rule}&board=main", gateway.url));
    browser.press(format!("j{}", Chromium::ENTER));
    browser.sees("Why it is here");
}

#[test]
fn a_reviewer_sees_each_detectors_evidence_drawn_and_voids_a_bot() {
    let (gateway, browser) = planted_game(SUM);
    for (rule, sentence, chart) in [
        ("sleepless", "with no pause over", "Hours of play (UTC)"),
        ("pace", "where even quick players usually need", "Time taken, by points"),
        ("lockstep", "where chance would usually give", "When each account reported (UTC)"),
        ("collusion", "where a match usually lasts", "Player Against Matches Won Median length"),
        ("rhythm", "where people usually vary by", "Gaps from each result to the next"),
    ] {
        open_queue(&gateway, &browser, rule);
        [sentence, chart, "of 99"].into_iter().for_each(|words| browser.sees(words));
    }
    let marks = browser
        .evaluate("document.querySelector('.plot svg').querySelectorAll('rect[fill=\"#EA780C\"]').length");
    assert!(marks.as_u64() >= Some(20), "{marks}");
    browser.press("v");
    browser.sees("voided a case · script-");
    assert_has(&text(&browser.evaluate("location.search")), "rule=rhythm&board=main");
}

#[test]
fn a_reviewer_bans_a_ring_but_for_one_member_and_undoes_it() {
    let (gateway, browser) = planted_game(SUM);
    let open = || items(&gateway.get("/queue?rule=farm")["cases"]).len();
    let members = open();
    open_queue(&gateway, &browser, "farm");
    browser.press("r");
    browser.sees(&format!("{members} accounts found together"));
    assert_eq!(browser.evaluate("document.querySelectorAll('.graph circle').length"), members);
    browser.click("input[name=case]");
    browser.click("button[value=ban]");
    browser.sees(&format!("banned on the cases of {} players · ring", members - 1));
    assert_eq!(open(), 1);
    browser.press("u");
    browser.sees("undid the decision on the cases");
    assert_eq!(open(), members);
}

#[test]
fn a_prize_review_leads_from_an_open_case_to_a_final_table() {
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}prize_ranks = 2\nsettle = 'manual'\n{DETECTORS}"));
    gateway.backfill(crowd().chain(bot("bot", 0..60)));
    gateway.act("/scans");
    let (browser, review) =
        (Chromium::start(), format!("{}/console/arena/prizes?period=2026-01-01", gateway.url));
    browser.open(&review);
    browser.sees("It cannot be made final with 1 open case");
    browser.sees("1 bot 60,000 72 rhythm, in case 1 Case 1");
    browser.click("#places a[href*='cases/1']");
    browser.sees("Why it is here");
    browser.press("b");
    browser.sees("banned on a case");
    browser.open(&review);
    browser.sees("It has to be settled first");
    browser.click("#step button");
    browser.sees("Make revision 1 final");

    browser.click("#places a");
    browser.click("form:has([value=open_case]) button");
    browser.sees("by_hand, in case 2");
    gateway.post("/cases/2/decision", json!({ "decision": "approve", "version": 1 }));
    browser.open(&review);
    browser.click("#step button");
    browser.sees("Final at revision 1");
    assert_eq!(browser.evaluate("document.querySelectorAll('#places tbody tr').length"), 2);
}
