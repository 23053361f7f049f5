//! Who may call what.

use serde_json::json;

use crate::rig::*;

/// Every route of a game, with the least role that it needs.
const ROUTES: &[(&str, &str, &str)] = &[
    ("submit", "POST", "/results"),
    ("submit", "POST", "/batches"),
    ("admin", "POST", "/results?backfill=true"),
    ("admin", "POST", "/batches?backfill=true"),
    ("submit", "PUT", "/players/a/profile"),
    ("review", "DELETE", "/players/a/profile"),
    ("review", "POST", "/players/a/merge"),
    ("read", "POST", "/players/a/tokens"),
    ("read", "GET", "/boards/none/stream"),
    ("read", "GET", "/boards"),
    ("read", "GET", "/boards/main/top"),
    ("read", "GET", "/boards/main/players/a"),
    ("read", "GET", "/boards/main/players/a/around"),
    ("read", "POST", "/boards/main/lookup"),
    ("read", "GET", "/players/a/standings"),
    ("read", "GET", "/players/a/results"),
    ("read", "GET", "/boards/main/rank"),
    ("read", "GET", "/boards/main/periods"),
    ("read", "GET", "/boards/main/segments"),
    ("read", "GET", "/boards/main/settlement"),
    ("read", "GET", "/boards/main/settlement/changes"),
    ("read", "GET", "/boards/main/settlement/rows"),
    ("read", "GET", "/boards/main/settlement/players/a"),
    ("read", "GET", "/boards/main/export"),
    ("read", "GET", "/boards/main/snapshots"),
    ("read", "GET", "/boards/main/groups/a/members"),
    ("review", "GET", "/boards/main/top?ranking=default"),
    ("admin", "GET", "/boards/main/rankings"),
    ("admin", "GET", "/boards/main/rankings/default/diffs"),
    ("admin", "POST", "/boards/main/rankings/default/diffs"),
    ("admin", "POST", "/boards/main/rankings/default/promote"),
    ("admin", "POST", "/boards/main/rankings/default/rebuild"),
    ("review", "GET", "/boards/main/prizes"),
    ("review", "GET", "/boards/main/players/a/explanation"),
    ("review", "GET", "/players/a/risk"),
    ("review", "POST", "/scans"),
    ("review", "POST", "/cases"),
    ("review", "GET", "/rings/1"),
    ("review", "POST", "/rings/1/decision"),
    ("review", "POST", "/rings/1/undo"),
    ("admin", "POST", "/boards/main/settle"),
    ("admin", "POST", "/boards/main/finalize"),
    ("review", "GET", "/results/1"),
    ("review", "GET", "/matches/1"),
    ("review", "GET", "/cases"),
    ("review", "DELETE", "/players/a/probation"),
    ("review", "GET", "/cases/1"),
    ("review", "POST", "/cases/1/decision"),
    ("review", "POST", "/results/1/void"),
    ("review", "POST", "/results/1/restore"),
    ("review", "POST", "/players/a/ban"),
    ("review", "POST", "/players/a/unban"),
    ("review", "POST", "/cases/1/undo"),
    ("review", "POST", "/cases/1/claim"),
    ("review", "DELETE", "/cases/1/claim"),
    ("review", "GET", "/queue"),
    ("review", "GET", "/decisions"),
    ("review", "POST", "/decisions/1/undo"),
    ("review", "POST", "/voids"),
    ("review", "GET", "/rules"),
    ("review", "POST", "/exemptions"),
    ("review", "DELETE", "/exemptions"),
    ("admin", "DELETE", "/players/a"),
    ("review", "POST", "/backtests"),
    ("review", "POST", "/suggestions"),
    ("review", "POST", "/restores"),
    ("admin", "GET", "/definition"),
    ("admin", "GET", "/log"),
    ("admin", "GET", "/players/a/export"),
    ("admin", "GET", "/boards/main/layouts"),
    ("admin", "GET", "/boards/main/layouts/default/diffs"),
    ("admin", "POST", "/boards/main/layouts/default/diffs"),
    ("admin", "POST", "/boards/main/layouts/default/promote"),
    ("admin", "POST", "/boards/main/layouts/default/rebuild"),
    ("admin", "GET", "/boards/main/diffs/1"),
    ("admin", "POST", "/boards/main/diffs"),
    ("admin", "POST", "/openings"),
    ("admin", "PUT", "/definition"),
    ("admin", "POST", "/audits"),
    ("review", "GET", "/jobs/1"),
];

/// Those of them that a player's token reaches.
const FOR_TOKENS: [&str; 6] = [
    "/boards/main/top",
    "/boards/none/stream",
    "/boards/main/players/a",
    "/boards/main/players/a/around",
    "/boards/main/lookup",
    "/boards/main/rank",
];

/// Appends a key to the configuration as a user would, and returns its secret.
pub(crate) fn add_key(site: &Site, arguments: &str, more: &str) -> String {
    let ran = site.run(&format!("key new {arguments}")).exits(0);
    site.write("scoregate.toml", site.read("scoregate.toml") + &ran.out + more);
    ran.err.split_whitespace().find(|word| word.starts_with("sg_")).unwrap().into()
}

#[test]
fn no_route_answers_to_a_role_or_a_game_that_the_key_lacks() {
    let site = Site::new(
        Storage::Embedded,
        &format!("token_requests_per_second = 1000\n[games.second]\nstats = ['points']\n{SUM}"),
    );
    let secrets = ["submit", "read", "review", "admin"]
        .map(|role| (role, add_key(&site, &format!("{role} --roles {role}"), "")));
    let elsewhere = add_key(&site, "elsewhere --roles admin --games other", "");
    let gateway = site.serve();
    let admin = gateway.with_key(&secrets[3].1);
    let issue = |game: &str, lasts: &str| {
        text(&admin.in_game(game).post("/players/a/tokens", json!({ "expires_in": lasts }))["token"])
    };
    let (token, expired) = (issue("arena", "1h"), issue("arena", "1ms"));
    let altered =
        format!("{}.{}", issue("arena", "2h").split_once('.').unwrap().0, token.split_once('.').unwrap().1);
    let unsound = [expired, altered, issue("second", "1h")];
    for &(needed, method, path) in ROUTES {
        let status = |token: &str| gateway.with_key(token).request(method, path, "").status;
        assert_eq!(
            ![401, 403].contains(&status(&token)),
            FOR_TOKENS.contains(&path),
            "a token on {method} {path}"
        );
        assert!(unsound.iter().all(|token| [401, 403].contains(&status(token))), "{method} {path}");
        assert_eq!(gateway.request(method, path, "").is(401)["code"], "missing_key");
        assert_eq!(gateway.with_key("sg_guess").request(method, path, "").is(401)["code"], "unknown_key");
        assert_eq!(gateway.with_key(&elsewhere).request(method, path, "").is(403)["code"], "wrong_game");
        for (role, secret) in &secrets {
            let allowed = *role == needed || *role == "admin" || (*role, needed) == ("review", "read");
            let answer = gateway.with_key(secret).request(method, path, "");
            assert_eq!(answer.status != 403, allowed, "{role} on {method} {path}");
            assert!(
                ![401, 405].contains(&answer.status) && answer.body["code"] != "unknown_route",
                "{method} {path}"
            );
        }
    }
    assert_eq!(gateway.with_key(&elsewhere).get("//v1/games"), json!({ "games": [] }));
}

#[test]
fn no_route_outside_a_game_is_open_but_those_of_health() {
    let site = Site::new(Storage::Embedded, SUM);
    let secrets = ["submit", "read", "review", "metrics", "admin"]
        .map(|role| (role, add_key(&site, &format!("{role} --roles {role}"), "")));
    let gateway = site.serve();
    let token = text(&gateway.with_key(&secrets[4].1).act("/players/a/tokens")["token"]);
    for (path, operations) in gateway.get("//openapi.json")["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| !path.contains("{game}"))
    {
        let may: &[_] = match path.as_str() {
            "/healthz" | "/readyz" => continue,
            "/v1/games" => &["submit", "read", "review", "metrics", "admin"],
            "/metrics" => &["metrics", "admin"],
            "/v1/keys" | "/v1/keys/{name}" => &["admin"],
            other => panic!("nothing says who may call {other}"),
        };
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let path = format!("/{}", path.replace("{name}", "nobody"));
            gateway.request(&method, &path, "").is(401);
            gateway.with_key(&token).request(&method, &path, "").is(403);
            for (role, secret) in &secrets {
                assert_eq!(
                    gateway.with_key(secret).request(&method, &path, "").status != 403,
                    may.contains(role),
                    "{role} on {method} {path}"
                );
            }
        }
    }
}

#[test]
fn a_key_over_its_rate_is_told_to_wait_and_slows_no_other() {
    let site = Site::new(Storage::Embedded, SUM);
    let (slow, free) = (add_key(&site, "slow", "requests_per_second = 1\n"), add_key(&site, "free", ""));
    let gateway = site.serve();
    let limited = eventually("the limit bites", || {
        Some(gateway.with_key(&slow).request("GET", "/boards", "")).filter(|answer| answer.status != 200)
    });
    assert_eq!(limited.headers["retry-after"], "1");
    limited.refuses(429, "requests_per_second");
    gateway.with_key(&free).get("/boards");
}

#[test]
fn without_keys_only_this_machine_and_its_own_pages_may_call() {
    let gateway = Gateway::embedded(SUM);
    assert_has(&gateway.site.run("check --listen 0.0.0.0:8700").exits(2).err, "loopback");
    let forged = gateway
        .prepare("POST", "/results")
        .header("sec-fetch-site", "cross-site")
        .json(&result(1, "a", 1, 0));
    assert_eq!(gateway.send(forged).is(403)["code"], "cross_site");
    gateway
        .send(gateway.prepare("GET", "/cases").header("host", "elsewhere.example"))
        .refuses(403, "localhost");
}

#[test]
fn the_table_above_has_every_route_with_its_documented_role() {
    let document = Gateway::embedded(SUM).get("//openapi.json");
    let mut checked = 0;
    for (pattern, operations) in document["paths"].as_object().unwrap() {
        let Some(pattern) = pattern.strip_prefix("/v1/games/{game}") else { continue };
        let fits = |path: &str| {
            let (parts, wanted) = (path.split('/'), pattern.split('/'));
            parts.clone().count() == wanted.clone().count()
                && parts.zip(wanted).all(|(part, wanted)| part == wanted || wanted.starts_with('{'))
        };
        for (method, operation) in operations.as_object().unwrap() {
            let tested = ROUTES.iter().find(|route| route.1.eq_ignore_ascii_case(method) && fits(route.2));
            assert_eq!(
                tested.map(|route| route.0),
                operation["security"][0]["key"][0].as_str(),
                "{method} {pattern}"
            );
            assert_eq!(
                tested.is_some_and(|route| FOR_TOKENS.contains(&route.2)),
                operation["security"][1]["token"].is_array(),
                "{method} {pattern}"
            );
            checked += 1;
        }
    }
    assert_eq!(checked, ROUTES.iter().filter(|route| !route.2.contains('?')).count());
}
