//! Everything in `examples/`.

use serde_json::{Value, json};

use crate::rig::*;

fn serve(example: &str) -> Gateway {
    let site = Site::new(Storage::Embedded, "");
    site.launch(
        site.command("serve --listen 127.0.0.1:0 -c").arg(source(&format!("examples/{example}.toml"))),
    )
}

fn sent(id: i64, player: &str, stats: Value, more: Value) -> Value {
    with(json!({ "id": id, "player": player, "stats": stats }), more)
}

#[test]
fn the_arcade_keeps_each_players_best_and_holds_the_impossible() {
    let gateway = serve("arcade");
    let game = gateway.in_game("arcade");
    let scores = [("ana", 900), ("ana", 300), ("bo", 950), ("eve", 900_000)];
    let receipts = game.submit_all((0..).zip(scores).map(|(id, (player, score))| {
        sent(id, player, json!({ "score": score }), json!({ "duration_ms": 60_000 }))
    }));
    assert_eq!(column(&receipts, "verdict"), "accepted accepted accepted held");
    assert_eq!(rows(&game.read("all-time/top")), "1:bo=950 2:ana=900");
    assert_eq!(
        rows(&game.read(&format!("daily/top?period={}", text(&game.get("/results/0")["at"])))),
        "1:bo=950 2:ana=900"
    );
}

#[test]
fn the_ladder_lists_the_last_rating_after_placement_and_starts_each_season_afresh() {
    let gateway = serve("ladder");
    let game = gateway.in_game("ladder");
    let played = |id: i64, player, rating: i64, mode| {
        sent(id, player, json!({ "rating": rating }), json!({ "at": time(id), "tags": { "mode": mode } }))
    };
    game.backfill(
        (0..5)
            .map(|id| played(id, "ana", 1_500 - id, "ranked"))
            .chain([played(5, "ana", 9, "casual"), played(6, "new", 2_000, "ranked")]),
    );
    assert_eq!(rows(&game.read("rating/top?period=2026-h1")), "1:ana=1496");
    assert_eq!(rows(&game.read("rating/top?period=2026-h2")), "");
}

#[test]
fn the_time_trial_ranks_each_track_by_the_lowest_time() {
    let gateway = serve("time-trial");
    let game = gateway.in_game("racing");
    let laps = [
        ("ana", 61_000, "harbour"),
        ("bo", 61_000, "harbour"),
        ("cy", 60_500, "harbour"),
        ("eve", 61_000, "summit"),
    ];
    let receipts = game.submit_all((0..).zip(laps).map(|(id, (player, lap, track))| {
        sent(id, player, json!({ "lap_ms": lap }), json!({ "tags": { "track": track } }))
    }));
    assert_eq!(column(&receipts, "verdict"), "accepted accepted accepted held");
    assert_eq!(rows(&game.read("laps/top?tags.track=harbour")), "1:cy=60500 2:ana=61000 2:bo=61000");
}

#[test]
fn the_clan_war_adds_up_each_members_best_battles() {
    let gateway = serve("clan-war");
    let game = gateway.in_game("clans");
    let battles = [("ana", "red", 1); 6].into_iter().chain([("bo", "blue", 3), ("cy", "blue", 3)]);
    game.backfill((0..).zip(battles).map(|(id, (player, clan, wins))| {
        sent(
            id,
            player,
            json!({ "kills": 2, "wins": wins }),
            json!({ "at": time(600 * id), "tags": { "clan": clan } }),
        )
    }));
    assert_eq!(rows(&game.read("war/top?period=2026-01-01")), "1:blue=640 2:red=600");
}

#[test]
fn the_weekly_league_promotes_the_top_of_each_bucket() {
    let gateway = serve("weekly-league");
    let game = gateway.in_game("league");
    game.backfill((0..31).map(|id| {
        sent(
            id,
            &format!("p{id}"),
            json!({ "xp": id }),
            json!({ "at": time(id), "tags": { "league": "bronze" } }),
        )
    }));
    let place = |player| game.read(&format!("weekly/players/{player}?bucket_of={player}&period=2026-01-01"));
    assert_like(
        &json!(["p29", "p0", "p30"].map(place)),
        json!([{ "rank": 1, "tier": "promoted" }, { "rank": 30, "tier": "relegated" }, { "total": 1 }]),
    );
}

#[test]
fn the_racing_season_counts_the_best_race_on_each_track() {
    let gateway = serve("racing-season");
    let game = gateway.in_game("racing");
    let races = [("ana", 10, "harbour"), ("ana", 25, "harbour"), ("ana", 8, "summit"), ("bo", 25, "summit")];
    game.backfill((0..).zip(races).map(|(id, (player, points, track))| {
        sent(
            id,
            player,
            json!({ "points": points }),
            json!({ "at": time(600 * id), "tags": { "track": track } }),
        )
    }));
    assert_eq!(rows(&game.read("championship/top?period=2026-01-01")), "1:ana=33 2:bo=25");
    assert_eq!(rows(&game.read("form/top?period=2026-01-07")), "1:ana=43 2:bo=25");
}

#[test]
fn coins_cannot_be_overdrawn() {
    let gateway = serve("coins");
    let game = gateway.in_game("economy");
    let receipts = game.submit_all(
        (0..).zip([100, -30, -80]).map(|(id, coins)| sent(id, "ana", json!({ "coins": coins }), json!({}))),
    );
    assert_eq!(receipts[2]["findings"][0]["rule"], "overdraft");
    assert_eq!(rows(&game.read("richest/top")), "1:ana=70");
}

#[test]
fn the_python_and_node_examples_submit_once_through_a_rate_limit() {
    for (program, file) in [("python3", "submit.py"), ("node", "submit.mjs")] {
        let site = Site::new(Storage::Embedded, &SUM.replace("main", "season"));
        let secret = crate::keys::add_key(&site, "match --roles submit,read", "requests_per_second = 1\n");
        let gateway = site.serve();
        let line = format!(
            "SCOREGATE_URL={} SCOREGATE_KEY={secret} {program} {}",
            gateway.url,
            source(&format!("examples/{file}"))
        );
        for _ in 0..2 {
            assert_eq!(site.shell(&line).out, "accepted: ana is number 1 with 120\n");
        }
    }
}
