//! The console in Chromium, as a reviewer uses it.

use serde_json::json;

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::{CAP, DEVICE};

fn holding() -> String {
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
    browser.sees("star case 2 #1 on main");
    board_shows("steady 180");
    browser.press("q");
    browser.sees("the best rank at stake");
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
    browser.sees("Case 1 is now at version 2");

    browser.open(&format!("{}/console/arena/queue", gateway.url));
    browser.press("jxjxjxa");
    browser.sees("Approve 3 cases? They hold 4 results.");
    gateway.play("b=9000");
    browser.click("button.primary");
    browser.sees("2 cases approved");
    browser.sees("Case 2: case 2 is now at version 2");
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
    browser.sees("voided results of 2 players wall glitch");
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
        browser.open(url.as_str());
        browser.sees("<script>document.title='x'</script><img src=x id=planted>");
        assert_eq!(
            browser.evaluate("document.querySelectorAll('#planted, script:not([src])').length"),
            0,
            "{page}"
        );
    }
}
