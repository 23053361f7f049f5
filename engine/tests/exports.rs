//! A download that is slower than a change to its board, which only a caller of the engine can hold still.

use std::time::Duration;

use scoregate_engine::{Actor, Apply, Engine, Flags, Ledger, Scope, Settings, Stores};
use scoregate_model::Submission;
use serde_json::json;

const PLAYERS: usize = 1_100;

#[tokio::test]
async fn an_export_keeps_its_tags_when_an_understudy_takes_the_boards_place() {
    let ledger = Ledger::scratch().await.unwrap();
    let engine =
        Engine::new(ledger.clone(), Stores::open("memory", &[].into()).unwrap(), Settings::default());
    let define = async |years: &[i32]| {
        let season = |own: &[i32]| {
            let [start, end] = [own[0], own[1]].map(|year| format!("{year}-01-01T00:00:00Z"));
            json!({ "name": format!("s{}", own[0]), "start": start, "end": end })
        };
        let period = json!({ "seasons": Vec::from_iter(years.windows(2).map(season)) });
        let board = json!({ "stat": "s", "operator": "best", "show_tags": ["car"], "period": period });
        let definition = serde_json::from_value(json!({ "stats": ["s"], "boards": { "main": board } }));
        engine.define("game", definition.unwrap(), Apply::Merge, Actor::default()).await.unwrap();
    };
    define(&[2020, 2200]).await;
    let game = engine.game("game").unwrap();
    let results = (0..PLAYERS).flat_map(|n| [(n, 2020, 2), (n, 2022, 1)]).map(|(n, year, s)| {
        let (id, at) = (format!("{n}-{year}"), format!("{year}-06-01T00:00:00Z"));
        let result =
            json!({ "id": id, "player": n, "at": at, "stats": { "s": s }, "tags": { "car": "red" } });
        Submission::from_json(&serde_json::value::to_raw_value(&result).unwrap())
    });
    game.writer.submit(results.collect(), Flags { backfill: true, atomic: true, key: None }).await.unwrap();

    let (before, mut export) = (game.catalog(), game.boards.export("main", &Scope::default()).await.unwrap());
    define(&[2020, 2021, 2200]).await;
    let log = ledger.game("game").await.unwrap();
    let last = log.read().await.unwrap().players_by_name(&[&"1099".into()]).await.unwrap()[0].number;
    let first_copy_is_deleted = async {
        while !log.read().await.unwrap().all_tallies(&before, &[last]).await.unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), first_copy_is_deleted).await.unwrap();

    let mut tags = Vec::new();
    while let Some(page) = export.next_page().await.unwrap() {
        tags.extend(page.into_iter().map(|entry| json!(entry.tags)));
    }
    assert_eq!(tags, vec![json!({ "car": "red" }); PLAYERS]);
}
