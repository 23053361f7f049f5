//! Signing in to the console through a real OpenID Connect provider, in Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::CAP;

const GROUPS: &str = "[sso.groups.risk]\nroles = ['review']\n";

fn settings(issuer: &str, url: &str) -> String {
    format!(
        "[sso]\nissuer = '{issuer}'\nclient_id = 'scoregate'\nclient_secret = 'a secret'\nurl = '{url}'\n{GROUPS}"
    )
}

fn sign_in(browser: &Chromium, login: &str) {
    browser.sees("Sign in with your account");
    browser.click("a.primary");
    browser.sees("Sign-in");
    browser.evaluate(&format!(
        "[document.forms[0].login.value, document.forms[0].password.value] = ['{login}', 'any']"
    ));
    browser.click("button[type=submit]");
    browser.sees("Authorize");
    browser.click("button[type=submit]");
}

#[test]
fn a_reviewer_signs_in_with_the_roles_of_their_groups_and_is_named_in_the_trail() {
    let address = format!("127.0.0.1:{}", scoregate_testbed::free_port());
    let url = format!("http://{address}");
    let mut provider = Child::of(
        Command::new("node")
            .args([source("tests/e2e/provider.mjs"), format!("{url}/sign-in/callback")])
            .stdout(Stdio::piped()),
    );
    let mut printed = BufReader::new(provider.0.stdout.take().unwrap()).lines().map_while(Result::ok);
    let issuer = printed
        .find_map(|line| line.strip_prefix("issuer ").map(String::from))
        .expect("the provider starts; scripts/test installs it");
    let other = "[games.other]\nstats = ['points']\nboards.main = { stat = 'points', operator = 'sum' }\n";
    let site = Site::new(Storage::Embedded, &format!("{other}{SUM}{CAP}"));
    let manual =
        crate::manual::blocks("docs/configuration.md", "sh").replace("https://login.example.com", &issuer);
    site.shell(
        &(manual.replace("https://scoregate.example.com", &url)
            + "echo \"groups.fans = { roles = ['read'], games = ['other'] }\" >> scoregate.toml"),
    );
    let secret = add_key(&site, "admin", "");
    let gateway = site.launch(&mut site.command(&format!("serve --listen {address}")));
    let (admin, browser) = (gateway.with_key(&secret), Chromium::start());
    admin.play("eve=9000");

    browser.open(&format!("{url}/console/arena/player?name=eve"));
    sign_in(&browser, "ana.risk-team.fans.unheard-of");
    browser.sees("Sign out ana <ana@example.com>");
    browser.click("button.ban");
    browser.sees("Unban");
    assert_has(&admin.get("/decisions").to_string(), r#""by":"ana <ana@example.com>""#);
    for (page, shown) in [
        ("other/boards", "main"),
        ("other/queue", "needs the role review"),
        ("arena/shadows", "needs the role admin"),
    ] {
        browser.open(&format!("{url}/console/{page}"));
        browser.sees(shown);
    }

    // An answer that this browser never asked for, as when somebody would sign it in as themselves.
    let forged = gateway.request("GET", "//sign-in/callback?code=x&state=y", "");
    assert!(!forged.headers.contains_key("set-cookie"));
    assert_has(&text(&forged.is(401)), "did not begin in this browser");

    browser.forget_cookies();
    browser.open(&url);
    sign_in(&browser, "bo.unheard-of");
    browser.sees("none of the groups");
}

#[test]
fn a_gateway_with_a_provider_is_never_open_and_says_when_that_is_gone() {
    let gone = format!("http://127.0.0.1:{}", scoregate_testbed::free_port());
    let gateway = Gateway::embedded(&format!("{}{SUM}", settings(&gone, "https://boards.example.com")));
    gateway.request("GET", "/boards", "").is(401);
    assert_has(&text(&gateway.request("GET", "//sign-in/sso", "").is(401)), "through your provider failed");
    gateway
        .site
        .configure(&format!("{}{SUM}", settings("http://login.example.com", "https://boards.example.com")));
    assert_has(&gateway.site.run("check").exits(2).err, "sso.issuer: must begin with https://");
}

#[test]
fn signing_in_again_ends_the_browsers_earlier_sign_in() {
    let site = Site::new(Storage::Embedded, SUM);
    let secret = add_key(&site, "admin", "");
    let gateway = site.serve();
    let sign_in = |cookie: &str| {
        let answer = gateway.send(
            gateway.prepare("POST", "//sign-in").header("cookie", cookie).body(format!("secret={secret}")),
        );
        answer.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
    };
    let first = sign_in("");
    let second = sign_in(&first);
    let status = |cookie: String| {
        gateway.send(gateway.prepare("GET", "//console/arena/queue").header("cookie", cookie)).status
    };
    assert_eq!([first, second].map(status), [401, 200]);
}
