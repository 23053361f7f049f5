//! Why a player stands where they do.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::periods::{DAILY, DAY};
use crate::rig::*;
use crate::rules::CAP;

fn board(name: &str, operator: &str, more: &str) -> String {
    format!(
        "[boards.{name}]\noperator = '{operator}'\n{}{more}\n",
        if more.contains("score =") { "" } else { "stat = 'points'\n" }
    )
}

#[test]
fn an_explanation_adds_up_to_the_score_and_the_rank_that_are_served() {
    let kinds = [
        ("main", "sum", "", ""),
        ("best", "best", "order = 'asc'\nranks = 'dense'", ""),
        ("latest", "latest", "", ""),
        ("purse", "balance", "", ""),
        ("formula", "sum", "score = 'stats.points * 10 / stats.level'", ""),
        ("picked", "sum", "best_of = 2\nbest_by = 'track'\nattempts = 6\nmin_results = 2", ""),
        ("week", "sum", "period = { every = '1 day', last = 2 }\nbest_of = 3", "&period=2026-01-02"),
        ("tracks", "sum", "segment_by = ['track']\nwhere = { track = ['a', 'b'] }", "&tags.track=a"),
        ("league", "sum", "buckets = { size = 3 }", "&tags.bucket=1"),
        ("clans", "sum", "group_by = 'track'", ""),
    ];
    let gateway = Gateway::embedded(&format!(
        "{}{CAP}action = 'hold'",
        kinds.map(|(name, operator, more, _)| board(name, operator, more)).concat()
    ));
    let (mut random, mut checked) = (StdRng::seed_from_u64(1), 0);
    let opening = |board| json!({ "board": board, "player": "p1", "score": 3, "achieved_at": time(DAY), "through": time(DAY) });
    gateway.post("/openings", json!({ "openings": [opening("main"), opening("best"), opening("latest")] }));
    gateway.backfill((0..80).map(|id| {
        let (player, track) =
            (format!("p{}", random.random_range(0..6)), ["a", "b", "c"][random.random_range(0..3)]);
        let stats = json!({ "points": random.random_range(1..110), "level": random.random_range(0..3) });
        with(
            result(id, &player, 0, random.random_range(0..3 * DAY)),
            json!({ "stats": stats, "tags": { "track": track } }),
        )
    }));
    (0..80).step_by(9).for_each(|id| drop(gateway.act(&format!("/results/{id}/void"))));
    for (name, _, _, table) in kinds {
        let entries = items(&gateway.read(&format!("{name}/top?limit=9{table}"))["entries"]).to_vec();
        for (place, entry) in entries.iter().enumerate() {
            let found = gateway.get(&format!(
                "/boards/{name}/players/{}/explanation?limit=1000{table}",
                text(&entry["player"])
            ));
            let given = items(&found["results"])
                .iter()
                .chain(items(&found["members"]))
                .filter_map(|part| part["gives"].as_i64());
            let opened = found["opening"]["score"].as_i64().filter(|_| found["opening"]["counts"] == true);
            assert_eq!(given.chain(opened).sum::<i64>(), entry["score"], "{name}: {found}");
            let beside = |place: Option<usize>| {
                place
                    .and_then(|place| entries.get(place))
                    .map_or(Value::Null, |other| other["player"].clone())
            };
            assert_eq!(
                [&found["ahead"]["player"], &found["behind"]["player"]],
                [&beside(place.checked_sub(1)), &beside(Some(place + 1))]
            );
            assert_like(&found, json!({ "rank": entry["rank"], "score": entry["score"], "unlisted": [] }));
            checked += 1;
        }
    }
    assert!(checked >= 40, "{checked}");
}

#[test]
fn support_finds_a_past_winner_and_what_became_of_each_result() {
    let gateway = Gateway::embedded(&format!(
        "{SUM}{DAILY}settle = 'manual'\nattempts = 2\nmin_results = 2\nwhere = {{ mode = ['ranked'] }}\n{CAP}"
    ));
    let ranked = |sent: Value| with(sent, json!({ "tags": { "mode": "ranked" }, "match": "final" }));
    let played = [
        ("first", "ana", 5),
        ("second", "ana", 6),
        ("third", "ana", 7),
        ("high", "ana", 900),
        ("b1", "bo", 4),
        ("b2", "bo", 4),
        ("c1", "cy", 50),
    ];
    gateway.backfill(
        played
            .iter()
            .zip(0..)
            .map(|((id, player, points), at)| ranked(result(id, player, *points, at)))
            .chain([result("casual", "ana", 9, 9)]),
    );
    gateway.submit_all([
        ranked(result("tardy", "ana", 9, 10)),
        with(ranked(result("mended", "ana", 8, 1)), json!({ "replaces": "second" })),
    ]);
    gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }));

    let (browser, console) = (Chromium::start(), format!("{}/console/arena", gateway.url));
    browser.open(&format!("{console}/player?name=ana"));
    ["main, 2026-01-01 settled #1, now 13", "counted late on main", "counted corrects second", "corrected"]
        .into_iter()
        .for_each(|words| browser.sees(words));
    browser.click("a[href*='/why?']");
    let shown = [
        "Rank #1 of 2 Score 13 Settled #1 in revision 1 Behind #2 bo with 8. Between them: 5 in score",
        "mended 8 counts",
        "tardy – came after its period had closed",
        "casual – its tags are not those that this board takes",
        "high – rejected by a rule",
        "third – played after their last attempt",
        "second – replaced by a correction",
    ];
    shown.into_iter().for_each(|words| browser.sees(words));
    browser.open(&format!("{console}/why?board=main&period=2026-01-01&player=cy"));
    browser.sees("They have 1 result of the 2 that it takes to be listed. Settled Left out");
}
