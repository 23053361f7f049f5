//! Making one player's results another's.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;
use crate::rules::CAP;

fn try_merge(client: &Client, player: &str, into: &str) -> Answer {
    client.try_post(&format!("/players/{player}/merge"), json!({ "into": into }))
}

pub(crate) fn merge(client: &Client, player: &str, into: &str) -> Value {
    try_merge(client, player, into).is(200)
}

#[test]
fn later_results_follow_retries_stay_duplicates_and_an_undo_hands_each_back() {
    let site = Site::new(Storage::Servers, &format!("open_entries = 2\n{SUM}"));
    let (gateway, second) = (site.serve(), site.serve());
    let other = gateway.at(&second.url);
    gateway.submit_all([result(1, "old", 10, 1), result(2, "new", 1, 2), result(3, "old", 20, 3)]);
    other.submit(result(4, "new", 1, 4));
    let merged = merge(&gateway, "old", "new");
    assert_eq!(
        (gateway.top(), &merge(&gateway, "old", "new")["decision"]),
        ("1:new=32".into(), &Value::Null)
    );
    other.submit(result(5, "new", 1, 5));
    assert_eq!(
        gateway.post("/results?standings=true", result(6, "old", 100, 6))["standings"]["main"]["score"],
        133
    );
    other.submit(result(7, "new", 1, 7));
    assert_eq!([1, 6].map(|id| gateway.get(&format!("/results/{id}"))["player"].clone()), ["old"; 2]);
    assert_eq!(
        column(&other.submit_all([result(1, "old", 10, 1), result(6, "old", 100, 6)]), "duplicate"),
        "true true"
    );
    gateway.try_post("/results", result(6, "new", 100, 6)).refuses(409, "player");
    let void = gateway.act("/results/3/void");
    gateway.submit(with(result(8, "new", 11, 1), json!({ "replaces": "1" })));
    assert_eq!(
        (gateway.top(), column(&gateway.get("/players/new/results?limit=4")["results"], "id")),
        ("1:new=115".into(), "7 6 5 4".into())
    );
    gateway.run("audit").exits(0);

    other.try_undo(&merged).is(200);
    other.try_undo(&merged).refuses(409, "already undone");
    gateway.try_undo(&void).refuses(409, "gone back to another player");
    gateway.act("/results/3/restore");
    gateway.submit(result(9, "old", 1, 9));
    assert_eq!(gateway.top(), "1:old=121 2:new=15");
    gateway.run("audit").exits(0);
    assert_eq!(
        gateway.post("/backtests", json!({ "definition": gateway.get("/definition"), "retroactive": true }))
            ["top_100"]["main"]["leave"],
        json!([])
    );
}

#[test]
fn a_ban_on_either_holds_and_an_open_case_goes_with_its_results() {
    for gateway in Gateway::on_both(&format!("{SUM}{CAP}action = 'hold'")) {
        gateway.play("a=1 b=2 c=3 d=4 d=500 e=600");
        let ban = gateway.act("/players/a/ban");
        let merged = merge(&gateway, "a", "b");
        assert_eq!(gateway.top(), "1:d=4 2:c=3");
        gateway.try_undo(&ban).refuses(409, "undo that first");
        gateway.try_undo(&merged).is(200);
        assert_eq!(gateway.top(), "1:d=4 2:c=3 3:b=2");

        try_merge(&gateway, "d", "e").refuses(409, "both have an open case");
        let merged = merge(&gateway, "d", "c");
        assert!(gateway.get("/players/c/risk")["score"].as_i64() > Some(0));
        try_merge(&gateway, "d", "b").refuses(409, "undo that first");
        try_merge(&gateway, "c", "d").refuses(409, "themselves");
        gateway.try_undo(&merged).is(200);
        assert_eq!(gateway.open_case("d")["player"], "d");
        let merged = merge(&gateway, "d", "c");
        gateway.play("c=700");
        gateway.try_undo(&merged).refuses(409, "results of both");
        gateway.decide("c", "approve");
        assert_eq!(gateway.top(), "1:c=1207 2:b=2");
        gateway.try_undo(&merged).is(200);
        assert_eq!(gateway.top(), "1:c=703 2:d=504 3:b=2");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_merge_and_its_undo_neither_count_a_result_twice_nor_overrule_a_later_void() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}action = 'hold'"));
    gateway.play("g=50 a=1 g=7");
    let first_void = gateway.act("/results/3/void");
    let merged = merge(&gateway, "g", "a");
    gateway.act("/results/3/restore");
    gateway.act("/results/3/void");
    gateway.submit(with(result("fix", "a", 600, 0), json!({ "replaces": "1" })));
    gateway.try_undo(&merged).refuses(409, "is held");
    gateway.decide("a", "void");
    gateway.try_undo(&merged).is(200);
    gateway.try_undo(&first_void).is(200);
    gateway.act("/results/fix/restore");
    assert_eq!(gateway.top(), "1:a=601 2:g=50");
    try_merge(&gateway, "g", "a").refuses(409, "beside what it corrects");
}

#[test]
fn an_erasure_revises_and_spares_as_it_would_without_a_merge() {
    let league = format!("{}buckets = {{ size = 9, by = 'league' }}", SUM.replace("main", "league"));
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}settle = 'manual'\n{league}"));
    gateway.backfill([
        result(1, "g", 5, 0),
        result(2, "a", 5, 0),
        result(3, "s", 9, 0),
        result(4, "k", 1, 0),
    ]);
    gateway.submit(with(result(5, "h", 1, 0), json!({ "tags": { "league": "gold" } })));
    let merged = merge(&gateway, "h", "k");
    gateway.submit(with(result(6, "k", 2, 0), json!({ "tags": { "league": "gold" } })));
    gateway.try_undo(&merged).is(200);
    gateway.request("DELETE", "/players/h", "").is(200);
    gateway.run("audit").exits(0);

    merge(&gateway, "g", "a");
    gateway.post("/cases", json!({ "player": "a" }));
    let settle = || crate::revisions::settle(&gateway);
    assert_eq!(settle(), 1);
    gateway.request("DELETE", "/players/a", "").is(200);
    assert_eq!(
        (settle(), rows(&gateway.read("main/settlement?period=2026-01-01"))),
        (json!(2), "1:s=9 2:k=1".into())
    );
}

#[test]
fn two_names_share_one_rate_whatever_is_cached() {
    let mut gateway = Gateway::embedded(&format!(
        "{SUM}[rules.fast]\nkind = 'rate'\nwindow = '1h'\nmax = 3\naction = 'reject'"
    ));
    gateway.play("a=1 b=1");
    merge(&gateway, "a", "b");
    gateway.play("a=1");
    gateway.restart();
    assert_eq!(gateway.submit(result("last", "b", 1, 9))["verdict"], "rejected");
}

#[test]
fn erasing_either_erases_both_and_keeps_their_ban() {
    for (gateway, erased) in Gateway::on_both(&format!("open_entries = 1\n{SUM}")).zip(["zq-old", "zq-new"]) {
        gateway.submit_all([
            result("zq-1", "zq-old", 1, 0),
            result("zq-2", "zq-new", 1, 0),
            result(3, "bo", 1, 0),
        ]);
        gateway.request("PUT", "/players/zq-old/profile", r#"{"name":"zq-shown"}"#).is(200);
        let merged =
            gateway.post("/players/zq-old/merge", json!({ "into": "zq-new", "note": "linked by zq-mail" }));
        gateway.submit(result("zq-4", "zq-old", 1, 0));
        gateway.act("/players/zq-old/ban");
        gateway.request("DELETE", &format!("/players/{erased}"), "").is(200);
        assert!(!gateway.run("log").exits(0).out.contains("zq-"));
        wait_until("both are gone", || !gateway.site.stored().contains("zq-"));
        gateway.try_undo(&merged).is(409);
        assert_eq!(
            column(&gateway.submit_all([result(5, "zq-old", 1, 0), result(6, "zq-new", 1, 0)]), "listed"),
            "false false"
        );
        gateway.run("audit").exits(0);
    }
}

#[test]
fn what_would_give_a_wrong_score_is_refused_and_a_final_revision_stands() {
    let coins = "[boards.coins]\nstat = 'coins'\noperator = 'balance'\n";
    let gateway =
        Gateway::embedded(&format!("{SUM}{coins}{}{DAILY}settle = 'manual'", SUM.replace("main", "daily")));
    gateway.backfill([result(1, "a", 5, 0), result(2, "b", 4, 0), result(3, "c", 6, 0)]);
    let (period, settled) =
        (json!({ "period": "2026-01-01" }), || rows(&gateway.read("daily/settlement?period=2026-01-01")));
    gateway.post("/boards/daily/settle", period.clone());
    gateway.post("/boards/daily/finalize", with(period.clone(), json!({ "revision": 1 })));
    let pay = |id: i64, player, coins: i64| {
        gateway.submit(with(result(id, player, 0, id), json!({ "stats": { "coins": coins } })))
    };
    pay(4, "a", 10);
    let merged = merge(&gateway, "a", "b");
    assert_eq!((settled(), gateway.top()), ("1:c=6 2:a=5 3:b=4".into(), "1:b=9 2:c=6".into()));
    pay(5, "b", -7);
    gateway.try_undo(&merged).is(409);

    let opening = |player| json!({ "board": "main", "player": player, "score": 9, "achieved_at": time(1), "through": time(1) });
    let receipts =
        gateway.post("/openings", json!({ "openings": [opening("x"), opening("y"), opening("a")] }));
    assert_has(&receipts["receipts"][2].to_string(), "was merged");
    try_merge(&gateway, "x", "y").refuses(409, "both have an opening");
    try_merge(&gateway, "c", "x").refuses(409, "earlier results");
    gateway.submit(result(6, "z", 1, 50));
    merge(&gateway, "x", "z");
    assert_eq!(gateway.top(), "1:z=10 2:b=9 3:y=9 4:c=6");
    gateway.run("audit").exits(0);
}

/// After each step, the boards must be those of a game that got every result under its holder's name.
#[test]
fn any_history_of_merges_gives_the_boards_of_results_sent_under_their_holders_names() {
    let kinds = [
        ("best", "best_of = 2"),
        ("first", "attempts = 2"),
        ("clans", "group_by = 'clan'\nbest_of = 1"),
        ("league", "buckets = { size = 2 }"),
    ];
    let board = |(name, keys): &(&str, &str)| format!("{}{keys}\n", SUM.replace("main", name));
    let boards = format!("{SUM}{}", kinds.iter().map(board).collect::<String>());
    for (gateway, seed) in Gateway::on_both(&format!("open_entries = 3\n{boards}")).zip(1..) {
        let (mut random, names) = (StdRng::seed_from_u64(seed), ["a", "b", "c", "d", "e"]);
        let (mut sent, mut merges) = (Vec::<(Value, bool)>::new(), Vec::<(&str, &str, Value)>::new());
        for step in 0..120 {
            let [one, other] = [(); 2].map(|()| names[random.random_range(0..names.len())]);
            let holder = |mut name| {
                while let Some((_, into, _)) = merges.iter().find(|own| own.0 == name) {
                    name = *into;
                }
                name
            };
            match random.random_range(0..8) {
                _ if step == 80 => drop(gateway.request("PUT", "/definition", json!({ "boards": { "later": { "stat": "points", "operator": "sum", "buckets": { "size": 2 } } }, "stats": ["points"] }).to_string()).is(200)),
                0 | 1 if step >= 5 && holder(one) == one && holder(other) != one => merges.push((one, holder(other), merge(&gateway, one, other))),
                2 if !merges.is_empty() => {
                    let place = random.random_range(0..merges.len());
                    let can = holder(merges[place].1) == merges[place].1;
                    gateway.try_undo(&merges[place].2).is(if can { 200 } else { 409 });
                    can.then(|| merges.remove(place));
                }
                3 if step >= 5 => {
                    let place = random.random_range(0..sent.len());
                    let (result, counts) = &mut sent[place];
                    gateway.act(&format!("/results/{}/{}", text(&result["id"]), if *counts { "void" } else { "restore" }));
                    *counts = !*counts;
                }
                _ => {
                    let new = result(step, names.get(step as usize).unwrap_or(&one), random.random_range(1..1_000), step);
                    sent.push((with(new, json!({ "tags": { "clan": other } })), true));
                    gateway.submit(sent[sent.len() - 1].0.clone());
                }
            }
            if step % 20 == 19 {
                let holder = |name: &str| {
                    std::iter::successors(Some(name), |name| {
                        merges.iter().find(|own| own.0 == *name).map(|own| own.1)
                    })
                    .last()
                    .unwrap()
                    .to_owned()
                };
                let plain = Gateway::embedded(&boards);
                plain.submit_all(sent.iter().filter(|own| own.1).map(|(result, _)| {
                    with(result.clone(), json!({ "player": holder(&text(&result["player"])) }))
                }));
                for board in ["main", "best", "first", "clans"] {
                    assert_eq!(
                        gateway.read(&format!("{board}/top"))["entries"],
                        plain.read(&format!("{board}/top"))["entries"],
                        "{board} at step {step}"
                    );
                }
                for entry in items(&plain.read("main/top")["entries"]) {
                    for board in ["league", "later"].iter().take(1 + usize::from(step > 80)) {
                        let player = text(&entry["player"]);
                        assert_eq!(
                            gateway.read(&format!("{board}/players/{player}?bucket_of={player}"))["score"],
                            entry["score"],
                            "{board} at step {step}"
                        );
                    }
                }
                gateway.run("audit").exits(0);
            }
        }
    }
}
