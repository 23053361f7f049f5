//! The console over plain HTTP: who gets in, and what forms it takes.

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::CAP;

/// Every page and form, with the least role that it needs.
const PAGES: &[(&str, &str, &str)] = &[
    ("read", "GET", "boards"),
    ("review", "GET", "queue"),
    ("review", "GET", "queue.csv"),
    ("review", "GET", "queue.xlsx"),
    ("review", "GET", "next"),
    ("review", "GET", "search?q=a"),
    ("review", "POST", "bulk"),
    ("review", "GET", "cases/1"),
    ("review", "POST", "cases/1"),
    ("review", "GET", "player?name=a"),
    ("review", "POST", "act"),
    ("admin", "POST", "act&action=erase&target=a&back=/"),
    ("review", "GET", "rules"),
    ("review", "GET", "void"),
    ("review", "POST", "void"),
    ("review", "GET", "trail"),
    ("review", "GET", "trail.csv"),
    ("admin", "GET", "shadows"),
    ("admin", "POST", "shadows"),
    ("admin", "GET", "reports/main/1"),
];

struct Visit<'a> {
    client: &'a Client,
    cookie: String,
}

impl<'a> Visit<'a> {
    fn sign_in(client: &'a Client, secret: &str) -> Self {
        let answer =
            client.request("POST", "//sign-in", format!("secret={secret}&wanted=https://elsewhere.example/"));
        assert_eq!((answer.status, answer.headers["location"].to_str().unwrap()), (303, "/"));
        let cookie = answer.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite") && !cookie.contains(secret));
        Self { client, cookie: cookie.split(';').next().unwrap().into() }
    }

    fn send(&self, method: &str, path: &str, body: String) -> Answer {
        self.client.send(self.client.prepare(method, path).header("cookie", &self.cookie).body(body))
    }

    fn csrf(&self, path: &str) -> String {
        let page = text(&self.send("GET", path, String::new()).is(200));
        format!("csrf={}", page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap())
    }
}

#[test]
fn no_page_answers_to_a_role_or_a_game_that_the_key_lacks() {
    let site = Site::new(Storage::Embedded, SUM);
    let secrets =
        ["read", "review", "admin"].map(|role| (role, add_key(&site, &format!("{role} --roles {role}"), "")));
    let (submit, elsewhere) =
        (add_key(&site, "submit --roles submit", ""), add_key(&site, "elsewhere --games other", ""));
    let gateway = site.serve();
    for secret in [submit.as_str(), "sg_guess"] {
        gateway.request("POST", "//sign-in", format!("secret={secret}")).is(401);
    }
    let outsider = Visit::sign_in(&gateway, &elsewhere);
    for &(needed, method, page) in PAGES {
        let (page, fields) = page.split_once('&').unwrap_or((page, ""));
        let path = format!("//console/arena/{page}");
        assert_has(&text(&gateway.request(method, &path, "").is(401)), "Sign in");
        outsider.send(method, &path, format!("{}&{fields}", outsider.csrf("//"))).is(403);
        for (place, (role, secret)) in secrets.iter().enumerate() {
            let visit = Visit::sign_in(&gateway, secret);
            let answer =
                visit.send(method, &path, format!("{}&{fields}", visit.csrf("//console/arena/boards")));
            assert_eq!(
                answer.status != 403,
                secrets[..=place].iter().any(|held| held.0 == needed),
                "{role} on {method} {page}"
            );
            assert_has(answer.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
        }
    }
}

#[test]
fn a_form_needs_its_own_sessions_token_and_a_session_ends_on_every_gateway() {
    let site = Site::new(Storage::Servers, &format!("{SUM}{CAP}"));
    let secret = add_key(&site, "ana", "");
    let (gateway, other) = (site.serve(), site.serve());
    gateway.with_key(&secret).play("a=500");
    let (visit, second) = (Visit::sign_in(&gateway, &secret), Visit::sign_in(&gateway, &secret));
    let (own, decision) = (visit.csrf("//console/arena/queue"), "decision=ban&version=1");
    for token in [String::new(), second.csrf("//console/arena/queue")] {
        visit.send("POST", "//console/arena/cases/1", format!("{token}&{decision}")).is(403);
    }
    visit.send("GET", "/cases", String::new()).is(401);

    let elsewhere = Visit { client: &other, cookie: visit.cookie.clone() };
    elsewhere.send("POST", "//console/arena/cases/1", format!("{own}&{decision}")).is(303);
    assert_eq!(gateway.with_key(&secret).get("/decisions")["decisions"][0]["by"], "ana");
    elsewhere.send("POST", "//sign-out", own).is(303);
    visit.send("GET", "//console/arena/queue", String::new()).is(401);
}

#[test]
fn an_open_console_answers_only_to_this_machines_own_names() {
    let gateway = Gateway::embedded(SUM);
    gateway.get("//console/arena/queue");
    gateway.send(gateway.prepare("GET", "//console/arena/queue").header("host", "elsewhere.example")).is(403);
}

#[test]
fn a_formula_stays_text_in_every_export() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}"));
    gateway.submit_all([result(1, "=cmd()", 500, 0), result(2, " @SUM(A1),\"x\"", 500, 0)]);
    gateway.post("/players/=cmd()/ban", serde_json::json!({ "note": "+1\n-2" }));
    let cells = |export: &str, column: usize| {
        let content = text(&gateway.get(&format!("//console/arena/{export}.csv")));
        csv::Reader::from_reader(content.as_bytes())
            .records()
            .map(|row| row.unwrap()[column].to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(cells("queue", 1), ["' @SUM(A1),\"x\"", "'=cmd()"]);
    assert_eq!([4, 7].map(|column| cells("trail", column).remove(0)), ["'=cmd()", "'+1\n-2"]);
}

#[test]
fn a_workbook_keeps_names_as_text_and_scores_whole() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}action = 'flag'"));
    gateway.play("76561198012345678=500 007=400 big=9007199254740993");
    gateway.submit(result("formula", "=1+1", 300, 0));
    gateway.act("/players/007/ban");
    gateway.act("/players/007/unban");
    gateway.top();
    gateway.run("export main -o top.XLSX").exits(0);
    let cells = |file: &str| {
        let read = "import sys, openpyxl; print([[cell.value for cell in row if cell.data_type != 'f'] for row in openpyxl.load_workbook(open(sys.argv[1], 'rb')).active])";
        gateway.site.shell(&format!("{} -c \"{read}\" {file}", source("target/python/bin/python"))).out
    };
    for row in [
        "[1, 'big', '9007199254740993', '2026",
        "[2, '76561198012345678', 500, ",
        "[3, '007', 400, ",
        "[4, '=1+1', 300, ",
    ] {
        assert_has(&cells("top.XLSX"), row);
    }
    for (name, cell) in [("queue", "[1, '76561198012345678', 'open'"), ("trail", "'banned', '007', 1")] {
        gateway.site.shell(&format!("curl -sSfO {}/console/arena/{name}.xlsx", gateway.url));
        assert_has(&cells(&format!("{name}.xlsx")), cell);
    }
}

#[test]
fn long_cases_histories_and_queues_are_shown_whole() {
    let later = "[games.arena.rules.later]\nkind = 'cap'\nstat = 'points'\nmin = 0\naction = 'flag'\n";
    let gateway = Gateway::on_servers(&format!("{SUM}{CAP}{later}"));
    let page = |path: &str| text(&gateway.get(path));
    gateway.submit_all((0..101).map(|id| result(id, "a", if id < 100 { 1_000_000 } else { -1 }, 0)));
    assert_has(&page("//console/arena/cases/1"), "Points is -1, under the minimum of 0");

    // All of them were played in one millisecond.
    let older = |html: String| {
        let link = html.split_once("\">Older results")?.0.rsplit('"').next()?.replace("&amp;", "&");
        Some(page(&format!("/{link}")))
    };
    let pages =
        std::iter::successors(Some(page("//console/arena/player?name=a")), |html| older(html.clone()));
    assert_eq!(pages.take(9).count(), 3);

    gateway.submit_all((1_000..2_200).map(|id| result(id, &format!("p{id}"), -1, 0)));
    let sheet = page("//console/arena/queue.csv");
    let ids = sheet.lines().skip(1).map(|row| row.split(',').next().unwrap().parse::<i64>().unwrap());
    assert!(ids.eq((1..=1_201).rev()));
}
