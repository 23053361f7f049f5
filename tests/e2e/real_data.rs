//! Published logs, which are not part of this repository. `SCOREGATE_REAL_DATA` names their folder.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::rig::*;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SCOREGATE_REAL_DATA").expect("SCOREGATE_REAL_DATA is set")).join(name)
}

fn records(name: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_path(path(name)).unwrap().records().map(Result::unwrap).collect()
}

fn replay(site: &Site, name: &str, flags: &str) -> Ran {
    Site::finish(site.command(&format!("replay --json --top 100000 {flags}")).arg(path(name)))
}

fn assert_official(entries: &[Value]) {
    let official = records("uiuctf-2023/official.csv");
    assert_eq!((official.len(), entries.len()), (818, 890));
    for (entry, row) in entries.iter().zip(official) {
        assert_eq!(row, ["rank", "player", "score"].map(|member| text(&entry[member])).to_vec());
    }
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn a_contests_log_gives_its_official_table() {
    for storage in Storage::BOTH {
        let site = Site::new(storage, &format!("{SUM}{WIDE}[boards.main.layouts.bare]\nencoding = 'plain'"));
        let flags = format!("--ledger {} --ranker {}", site.ledger, site.ranker);
        let summary = replay(&site, "uiuctf-2023/results.csv", &flags).exits(1).json();
        assert_official(items(&summary["boards"]["main"]["entries"]));
        let bare = json!({ "layout": "bare", "verdict": "diverged", "causes": { "live": {} } });
        assert_like(
            &summary["diffs"],
            json!([bare, { "layout": "wide", "verdict": "identical", "players": 890 }]),
        );
        assert_eq!(
            summary["diffs"][0]["causes"]["candidate"],
            json!({ "tie_order": summary["diffs"][0]["moved"] })
        );
    }
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn the_contest_posted_twice_and_shuffled_gives_the_same_table() {
    let once = records("uiuctf-2023/results.csv");
    let mut twice: Vec<_> = once.iter().chain(&once).collect();
    twice.shuffle(&mut rand::rngs::SmallRng::seed_from_u64(1));
    for gateway in Gateway::on_both(SUM) {
        gateway.submit_all(twice.iter().map(
            |row| json!({ "id": row[0], "player": row[1], "at": row[2], "stats": { "points": row[3] } }),
        ));
        assert_official(&gateway.all_entries("main/top?limit=300"));
    }
}

/// Each player's (time, points).
type Plays = BTreeMap<String, Vec<(i64, i64)>>;

fn sorted(plays: &Plays, standing: impl Fn(&[(i64, i64)]) -> (i64, i64)) -> String {
    let mut table: Vec<_> = plays.iter().map(|(player, plays)| (standing(plays), player)).collect();
    table.sort_by_key(|&((score, at), player)| (Reverse(score), at, player));
    let rows = (1..).zip(table).map(|(rank, ((score, _), player))| format!("{rank}:{player}={score}"));
    rows.collect::<Vec<_>>().join(" ")
}

fn best(plays: &[(i64, i64)]) -> (i64, i64) {
    plays.iter().map(|&(at, points)| (points, at)).min_by_key(|&(points, at)| (Reverse(points), at)).unwrap()
}

fn sum(plays: &[(i64, i64)]) -> (i64, i64) {
    let last_gain = plays.iter().filter(|play| play.1 != 0).max();
    (plays.iter().map(|play| play.1).sum(), last_gain.or(plays.iter().min()).unwrap().0)
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn a_mobile_games_boards_equal_a_plain_sort() {
    let mut plays = Plays::new();
    for row in records("dodge-the-mud/results.csv") {
        plays.entry(row[1].into()).or_default().push((row[2].parse().unwrap(), row[3].parse().unwrap()));
    }
    let site = Site::new(Storage::Embedded, &format!("{SUM}{}", BEST.replace("main", "record")));
    let summary = replay(&site, "dodge-the-mud/results.csv", "").exits(0).json();
    assert_eq!((plays.len(), &summary["results"]["accepted"]), (25_956, &json!(153_929)));
    assert!(rows(&summary["boards"]["main"]) == sorted(&plays, sum));
    assert!(rows(&summary["boards"]["record"]) == sorted(&plays, best));
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn goals_as_published_give_each_scorer_their_number_of_rows() {
    let mut goals = BTreeMap::new();
    for row in records("goals/goalscorers.csv") {
        *goals.entry(row[4].to_owned()).or_insert(0) += 1;
    }
    let flags = "--column player=scorer --column at=date --set points=1";
    let gateway = Gateway::embedded(SUM);
    assert_eq!(import(&gateway, "goals/goalscorers.csv", flags)["accepted"], 47_914);
    assert_like(
        &import(&gateway, "goals/goalscorers.csv", flags),
        json!({ "accepted": 0, "duplicate": 47_914 }),
    );
    gateway.diff("default");
    let entries = gateway.all_entries("main/top?limit=1000");
    let entries = entries.iter();
    assert!(
        entries
            .map(|entry| (text(&entry["player"]), entry["score"].as_i64().unwrap()))
            .collect::<BTreeMap<_, _>>()
            == goals
    );
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn a_mobile_games_days_in_seoul_equal_a_plain_sort() {
    const SEOUL: i64 = 9 * 3_600;
    let mut days = BTreeMap::<i64, Plays>::new();
    for row in records("dodge-the-mud/results.csv") {
        let (at, points): (i64, _) = (row[2].parse().unwrap(), row[3].parse().unwrap());
        days.entry(at - (at + SEOUL) % 86_400)
            .or_default()
            .entry(row[1].into())
            .or_default()
            .push((at, points));
    }
    let gateway = Gateway::on_servers(&format!(
        "{BEST}period = {{ every = '1 day', zone = 'Asia/Seoul' }}\nsettle = 'manual'"
    ));
    assert_eq!(import(&gateway, "dodge-the-mud/results.csv", "")["accepted"], 153_929);
    assert!(days.len() > 100);
    for (start, plays) in days {
        let start = jiff::Timestamp::from_second(start).unwrap().to_string();
        gateway.post("/boards/main/settle", json!({ "period": start }));
        for route in ["top", "settlement"] {
            let entries = gateway.all_entries(&format!("main/{route}?limit=1000&period={start}"));
            assert!(rows(&json!({ "entries": entries })) == sorted(&plays, best), "{route} of {start}");
        }
    }
}

fn import(gateway: &Gateway, name: &str, flags: &str) -> Value {
    let mut command = gateway.site.command(&format!("import --json --url {} {flags}", gateway.url));
    Site::finish(command.arg(path(name))).exits(0).json()["results"].clone()
}

#[test]
#[ignore = "needs SCOREGATE_REAL_DATA"]
fn the_detectors_find_cheats_among_real_players_and_spare_those() {
    let site = Site::new(Storage::Embedded, &format!("{BEST}{}", crate::detectors::DETECTORS));
    let setting = scoregate_loadtest::Setting { seed: 1, busy: true, fixed_rounds: false };
    let scene =
        scoregate_loadtest::Scene::of_log(&path("dodge-the-mud/results.csv"), setting).unwrap().planted(10);
    site.write("log.jsonl", scene.results().map(|result| format!("{result}\n")).collect::<String>());
    crate::detectors::assert_only_cheats(
        &scene,
        &site.run("replay log.jsonl --json").exits(0).json()["suspects"],
    );
}
