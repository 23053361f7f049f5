//! One gesture in the console makes one decision, and nothing that was typed is lost.

use serde_json::json;

use crate::browser::holding;
use crate::keys::add_key;
use crate::rig::*;

struct Desk {
    api: Client,
    browser: Chromium,
    secret: String,
    gateway: Gateway,
}

impl Desk {
    /// Cases 2 to 5 are of the rule `cap`, in that order in the queue, and 6 is of another.
    fn new() -> Self {
        let site = Site::new(
            Storage::Embedded,
            &format!("{}[rules.floor]\nkind = 'cap'\nstat = 'points'\nmin = 0\naction = 'hold'", holding()),
        );
        let (secret, admin) = (add_key(&site, "ana --roles review", ""), add_key(&site, "admin", ""));
        let gateway = site.serve();
        let desk = Self { api: gateway.with_key(&admin), browser: Chromium::start(), secret, gateway };
        desk.api.play("e=-1");
        desk.api.decide("e", "approve");
        desk.api.play("a=105 b=104 c=103 d=102 e=-2");
        wait_until("the cases are rated", || items(&desk.api.get("/queue?board=main")["cases"]).len() == 5);
        desk
    }

    fn open(&self, page: &str) {
        self.browser.open(&format!("{}/console/arena/{page}", self.gateway.url));
    }

    fn sign_in(&self) {
        self.browser.fill("input[type=password]", &format!("{}{}", self.secret, Chromium::ENTER));
        self.browser.sees("Sign out ana");
    }

    fn signed_in_at(page: &str) -> Self {
        let desk = Self::new();
        desk.open(page);
        desk.sign_in();
        desk
    }

    fn open_cases(&self) -> String {
        column(&self.api.get("/cases?status=open")["cases"], "player")
    }
}

#[test]
fn a_key_that_is_pressed_twice_bans_once_and_a_run_keeps_its_filter_and_place() {
    let desk = Desk::signed_in_at("cases/2?rule=cap");
    let browser = &desk.browser;
    browser.press("n");
    browser.sees("b case 3");
    browser.press("b");
    browser.sees("c case 4");
    // As if the page had come at once, so that the test does not race the clock.
    browser.evaluate("sessionStorage.setItem('ruled', Number(sessionStorage.getItem('ruled')) * 2)");
    browser.press("bu");
    browser.sees("b case 3 open");
    assert_eq!(desk.open_cases(), "a b c d e");
    browser.evaluate("sessionStorage.removeItem('ruled')");
    browser.press("v");
    browser.sees("c case 4");
    assert_has(&text(&browser.evaluate("location.search")), "rule=cap");

    let others = desk.api.act("/players/d/ban");
    desk.open(&format!("queue?done={}", others["decision"]));
    assert_eq!(browser.evaluate("document.querySelectorAll('[data-key=u]').length"), 0);
}

#[test]
fn a_bulk_decision_takes_what_is_on_screen_once_and_is_undone_as_one() {
    let desk = Desk::signed_in_at("queue");
    let browser = &desk.browser;
    browser.evaluate("document.querySelector('select[name=rule]').focus()");
    browser.press("c");
    wait_until("the filter applies", || text(&browser.evaluate("location.search")).contains("rule=cap"));
    browser.click("option[value=filtered]");
    browser.click("button[value=void]");
    browser.sees("Void 4 cases?");
    browser.sees("The filter: rule cap");
    browser.evaluate("[0, 1].map(() => document.querySelector('button.primary').click())");
    browser.sees("4 cases voided");
    browser.reload();
    browser.sees("4 cases voided");
    assert_like(
        &desk.api.get("/decisions?limit=2")["decisions"],
        json!([{ "players": 4, "filter": "rule cap" }, { "player": "e" }]),
    );

    // One of them can be taken back alone, even the first.
    desk.api.act("/cases/2/undo");
    assert_eq!(desk.open_cases(), "a e");
    browser.sees("Undo for all 4");
    browser.press("u");
    browser.sees("undid the decision on the cases of 3 players");
    browser.resize(900, 420);
    browser.press("jjjj");
    let gap = "document.querySelector('.bulk').getBoundingClientRect().top - document.activeElement.getBoundingClientRect().bottom";
    assert!(browser.evaluate(gap).as_f64().is_some_and(|pixels| pixels >= 0.0));
    browser.click("#select-all");
    browser.press("a");
    browser.sees("Approve 4 cases?");
}

#[test]
fn a_players_page_undoes_only_their_share_of_a_void() {
    let desk = Desk::signed_in_at("queue");
    desk.api.play("x=1 y=2 z=3");
    desk.api.post("/voids", json!({ "filter": { "stat": "points", "min": 1, "max": 3 }, "dry_run": false }));
    for (player, listed) in [("x", "1:x=1 2:e=-1"), ("y", "1:y=2 2:x=1 3:e=-1")] {
        desk.open(&format!("player?name={player}"));
        desk.browser.sees("one of 3 players – points at least 1 and at most 3 Undo for this player");
        desk.browser.click("form:has([value=undo_share]) button");
        desk.browser.sees("undid entry");
        wait_until("the board has followed", || desk.api.top() == listed);
    }
    desk.open("trail");
    desk.browser.sees("voided 3 results of 3 players – points at least 1 and at most 3 Undo for all 3");
}

#[test]
fn what_was_typed_outlasts_a_claim_a_refusal_and_the_end_of_a_sign_in() {
    let desk = Desk::signed_in_at("cases/2");
    let browser = &desk.browser;
    browser.press(format!("mkept{}c", Chromium::ESCAPE));
    browser.sees("Claimed by you");
    desk.api.play("a=900 a=901");
    browser.click("button.approve");
    browser.sees("Your decision on case 2 was not made: it has gained 2 results");
    browser.click("a.primary");
    browser.sees("3 results");
    browser.forget_cookies();
    browser.evaluate("sessionStorage.removeItem('ruled')");
    browser.click("button.approve");
    browser.sees("Your sign-in has ended, so nothing was done");
    desk.sign_in();
    browser.sees("a case 2 open");
    assert_eq!(browser.value_of("input.note"), "kept");

    desk.open("player?name=a");
    browser.click("details:has([name=into]) summary");
    browser.fill("[name=into]", &format!("b{}", Chromium::ENTER));
    browser.sees("Both have an open case");
    browser.sees("Go back Case 2 Case 3");
    browser.click("a.primary");
    assert_eq!(browser.value_of("details[open] [name=into]"), "b");
}

#[test]
fn signing_out_ends_the_sign_ins_of_two_tabs() {
    let desk = Desk::new();
    let browser = &desk.browser;
    desk.open("queue");
    let turn_back = browser.new_tab();
    desk.open("queue");
    desk.sign_in();
    let first = browser.cookie("scoregate_session");
    turn_back();
    desk.sign_in();
    let second = browser.cookie("scoregate_session");
    browser.click("form[action='/sign-out'] button");
    browser.sees("Your key's secret");
    for cookie in [first, second] {
        desk.gateway
            .send(desk.gateway.prepare("GET", "//console/arena/queue").header("cookie", cookie))
            .is(401);
    }
}
