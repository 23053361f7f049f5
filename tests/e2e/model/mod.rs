//! Random results, retries, corrections and decisions through the real pipeline, with every read
//! compared with a naive model.

mod naive;
mod plans;
mod tables;

use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use self::naive::Game;
use self::plans::{BoardPlan, CLANS, Entries, PLAYERS, Plan, Step, TablePlan};
use crate::rig::*;

fn perform(client: &Client, game: &mut Game, plan: &Plan, step: &Step) {
    match step {
        Step::Send(picks) => {
            let sent: Vec<_> = picks.iter().map(|&pick| &plan.results[pick]).collect();
            let expected = sent.iter().map(|sent| game.submit(sent)).collect();
            assert_like(&client.backfill(sent.iter().map(|sent| sent.json())), expected);
        }
        &Step::Correct(pick, back) => {
            let Some((correction, receipt)) = game.correct(&plan.results[pick], back) else { return };
            let expected = receipt.unwrap_or(json!({ "error": { "status": 409 } }));
            let answer = client.post("/batches?backfill=true", json!({ "results": [correction] }));
            assert_like(&answer["receipts"], json!([expected]));
        }
        &Step::Ban(player, banned) => {
            let path = format!("/players/{}/{}", PLAYERS[player], if banned { "ban" } else { "unban" });
            client.try_post(&path, json!({})).is(game.ban(player, banned));
        }
        &Step::Void(id) => drop(client.try_post(&format!("/results/{id}/void"), json!({})).is(game.void(id))),
        &Step::Restore(id) => {
            drop(client.try_post(&format!("/results/{id}/restore"), json!({})).is(game.restore(id)))
        }
        Step::Regret(step) => regret(client, game, step),
        &Step::Decide(player, decision) => {
            let had_case = game.decide(player, decision);
            assert_eq!(!client.open_case(PLAYERS[player]).is_null(), had_case);
            if had_case {
                client.decide(PLAYERS[player], decision);
            }
        }
    }
}

/// Makes a decision and undoes it, which leaves nothing but the buckets that it gave. Where the undo would overdraw a
/// balance, the decision stands.
fn regret(client: &Client, game: &mut Game, step: &Step) {
    let (path, body) = match *step {
        Step::Decide(player, decision) => {
            let case = client.open_case(PLAYERS[player]);
            (
                format!("/cases/{}/decision", case["id"]),
                json!({ "decision": decision, "version": case["version"] }),
            )
        }
        Step::Ban(player, true) => (format!("/players/{}/ban", PLAYERS[player]), json!({})),
        Step::Ban(player, false) => {
            game.return_held_to_review(player);
            (format!("/players/{}/unban", PLAYERS[player]), json!({}))
        }
        Step::Void(id) => (format!("/results/{id}/void"), json!({})),
        Step::Restore(id) => (format!("/results/{id}/restore"), json!({})),
        Step::Send(_) | Step::Correct(..) | Step::Regret(_) => return,
    };
    let Some(decision) = client.try_post(&path, body).body["decision"].as_i64() else { return };
    let undo = client.try_post(&format!("/decisions/{decision}/undo"), json!({}));
    let mut decided = game.clone();
    match *step {
        Step::Decide(player, decision) => assert!(decided.decide(player, decision)),
        Step::Void(id) => assert_eq!(decided.void(id), 200),
        Step::Restore(id) => assert_eq!(decided.restore(id), 200),
        _ => assert_eq!(undo.status, 200, "a ban moves no balance"),
    }
    if undo.status == 200 {
        game.ever_counted = decided.ever_counted;
    } else {
        undo.refuses(409, "would take the balance");
        assert!((0..PLAYERS.len()).any(|player| game.balance(player) < 0));
        *game = decided;
    }
}

fn in_path(name: &str) -> String {
    name.replace('%', "%25").replace('|', "%7C")
}

fn compare_reads(client: &Client, board: &BoardPlan, plan: &TablePlan, table: &[Value]) {
    let (name, scope) = (board.name, plan.query());
    let entrants = if board.entries == Entries::Clans { &CLANS[..] } else { &PLAYERS };
    let entries = |path: String| client.read(&format!("{name}/{path}&{scope}"))["entries"].clone();
    let those = |wanted: &dyn Fn(&Value) -> bool| {
        Vec::from_iter(table.iter().filter(|&entry| wanted(entry)).cloned())
    };
    assert_eq!(client.all_entries(&format!("{name}/top?limit=3&{scope}")), table, "{name} {scope}");
    assert_eq!(
        entries("top?offset=2&limit=2".into()),
        table.iter().skip(2).take(2).cloned().collect::<Value>()
    );
    assert_eq!(
        client.all_entries(&format!("{name}/top?from_rank=2&to_rank=4&limit=2&{scope}")),
        those(&|entry| (2..=4).contains(&entry["rank"].as_i64().unwrap()))
    );
    assert_eq!(
        client.all_entries(&format!("{name}/top?min_score=0&max_score=2&limit=2&{scope}")),
        those(&|entry| (0..=2).contains(&entry["score"].as_i64().unwrap()))
    );
    let friends = client.try_read(
        "POST",
        &format!("{name}/lookup?{scope}"),
        &json!({ "players": entrants }).to_string(),
    );
    assert_eq!(items(&friends.is(200)["entries"]), table);
    for &entrant in plan.bucket.as_ref().map_or(entrants, |players| &entrants[players[0]..=players[0]]) {
        let player = in_path(entrant);
        let own = client.try_read("GET", &format!("{name}/players/{player}?{scope}"), "");
        let Some(place) = table.iter().position(|entry| entry["player"] == entrant) else {
            own.is(404);
            continue;
        };
        assert_like(&own.is(200), with(table[place].clone(), json!({ "total": table.len() })));
        let first = place.saturating_sub(1).min(table.len().saturating_sub(3));
        assert_eq!(
            items(&entries(format!("players/{player}/around?span=1"))),
            &table[first..table.len().min(first + 3)]
        );
    }
    if let Some(period) = &plan.period {
        client.post(&format!("/boards/{name}/settle"), json!({ "period": time(period.start) }));
        assert_like(&client.all_entries(&format!("{name}/settlement?limit=3&{scope}")).into(), table.into());
    }
}

/// Reads the ranking `next` as a shadow, and then promotes it, which changes no period that has ended.
fn compare_rankings(client: &Client, game: &Game, board: &BoardPlan, next: &BoardPlan) {
    let (name, tables) = (board.name, game.tables(board, None));
    let later = game.tables(board, Some(next));
    let top = |table: &TablePlan, more: &str| {
        client.all_entries(&format!("{name}/top?limit=4&{}{more}", table.query()))
    };
    tables.iter().for_each(|table| {
        assert_eq!(top(table, "&ranking=next"), game.table(next, table), "{name} {}", table.query())
    });
    let report = client.act(&format!("/boards/{name}/rankings/next/diffs"));
    assert_like(&report["causes"], json!({ "candidate": {} }));
    if tables[0].period.is_none() {
        let places = |board, table| {
            game.table(board, table)
                .iter()
                .map(|own| (text(&own["player"]), [text(&own["rank"]), text(&own["tier"])]))
                .collect::<std::collections::BTreeMap<_, _>>()
        };
        assert_eq!(
            report["verdict"] == "identical",
            tables.iter().all(|table| places(board, table) == places(next, table))
                && tables.iter().map(|table| &table.bucket).eq(later.iter().map(|table| &table.bucket))
        );
    }
    client.post(&format!("/boards/{name}/rankings/next/promote"), json!({ "accept": report["id"] }));
    later.iter().for_each(|table| {
        assert_eq!(top(table, ""), game.table(if table.period.is_some() { board } else { next }, table))
    });
}

fn run(client: &Client, plan: &Plan) {
    let mut game = Game::default();
    for (is_whole, steps) in [false, true].into_iter().zip(plan.steps.chunks(plan.steps.len().div_ceil(2))) {
        client.request("PUT", "/definition", plan.definition(is_whole).to_string()).is(200);
        steps.iter().for_each(|step| perform(client, &mut game, plan, step));
        for board in plan.boards.iter().filter(|board| is_whole || !board.is_late) {
            for table in game.tables(board, None) {
                compare_reads(client, board, &table, &game.table(board, &table));
                for clan in CLANS.into_iter().filter(|_| board.entries == Entries::Clans) {
                    let path =
                        format!("{}/groups/{}/members?limit=3&{}", board.name, in_path(clan), table.query());
                    assert_eq!(client.all_entries(&path), game.members(board, &table, clan));
                }
            }
        }
    }
    for board in &plan.boards {
        board.next().inspect(|next| compare_rankings(client, &game, board, next));
    }
    let backtest =
        client.post("/backtests", json!({ "definition": plan.definition(true), "retroactive": true }));
    assert_like(
        &backtest,
        json!({ "changed": 0, "findings_changed": 0, "cases": { "after": backtest["cases"]["before"] } }),
    );
    assert!(
        backtest["top_100"]
            .as_object()
            .unwrap()
            .values()
            .all(|top| *top == json!({ "enter": [], "leave": [] }))
    );
    let audit = client.act("/audits");
    assert_eq!(audit["ledger_wrong"], 0);
    for layout in items(&audit["layouts"]) {
        assert!(layout["wrong"] == 0 && layout["verdict"] == "identical", "{layout}");
    }
    client.request("PUT", "/definition?prune=true", json!({ "stats": ["points"] }).to_string()).is(200);
}

fn check(storage: Storage, seed: u64) {
    let (gateway, games) = (Site::new(storage, "open_entries = 4").serve(), std::cell::Cell::new(0));
    let config = Config {
        cases: std::env::var("MODEL_CASES").map_or(12, |cases| cases.parse().unwrap()),
        max_shrink_iters: 100,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&plans::plan(), |plan| {
        run(&gateway.in_game(&format!("game-{}", games.replace(games.get() + 1))), &plan);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn the_embedded_stores_agree_with_the_model() {
    check(Storage::Embedded, 1);
}

#[test]
fn postgres_and_redis_agree_with_the_model() {
    check(Storage::Servers, 2);
}
