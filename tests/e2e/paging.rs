//! Styles of rank, ranges and cursors.

use serde_json::json;

use crate::rig::*;

fn ranks(gateway: &Gateway, first_page: &str) -> String {
    column(&gateway.all_entries(first_page).into(), "rank")
}

#[test]
fn rank_styles_hold_across_pages_and_shards() {
    let on_shards = format!("{SUM}ranks = 'shared'\ninitial_layout = 'wide'\n{WIDE}");
    for (settings, expected, to_third) in [
        (format!("{SUM}ranks = 'shared'"), "1 1 3 3 5", "1 1 3 3"),
        (on_shards, "1 1 3 3 5", "1 1 3 3"),
        (format!("{SUM}ranks = 'dense'"), "1 1 2 2 3", "1 1 2 2 3"),
    ] {
        for gateway in Gateway::on_both(&settings) {
            gateway.play("a=50 b=50 c=30 d=30 e=10");
            assert_eq!(ranks(&gateway, "main/top?limit=3"), expected);
            assert_eq!(ranks(&gateway, "main/top?limit=3&to_rank=3"), to_third);
            assert_eq!(column(&gateway.read("main/top?offset=3")["entries"], "rank"), expected[6..]);
            assert_eq!(gateway.read("main/rank?score=30")["rank"].to_string(), expected[4..5]);
        }
    }
}

#[test]
fn a_score_of_zero_has_a_dense_rank() {
    for gateway in Gateway::on_both(&format!("{SUM}ranks = 'dense'")) {
        gateway.play("a=0 b=0");
        assert_eq!(gateway.top(), "1:a=0 1:b=0");
        assert_like(&gateway.read("main/players/b"), json!({ "rank": 1, "percentile": 100.0 }));
    }
}

#[test]
fn dense_ranks_refuse_shards() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}ranks = 'dense'\n{WIDE}"));
    assert_has(&site.run("check").exits(2).err, "dense");
}

#[test]
fn cursors_neither_skip_nor_repeat_a_player_who_stays_put() {
    for gateway in Gateway::on_both(&format!("{SUM}initial_layout = 'wide'\n{WIDE}")) {
        gateway.play("a=90 b=80 c=70 d=60 e=50 f=40 g=30");
        let page =
            |cursor: &serde_json::Value| gateway.read(&format!("main/top?limit=3&cursor={}", text(cursor)));
        let first = gateway.read("main/top?limit=3");
        // The player whom the cursor points at leaves, and two others push in above.
        gateway.act("/players/c/ban");
        gateway.play("x=100 y=99");
        let second = page(&first["next"]);
        assert_eq!(rows(&second), "5:d=60 6:e=50 7:f=40");
        gateway.act("/players/x/ban");
        assert_eq!(rows(&page(&second["previous"])), "1:y=99 2:a=90 3:b=80");
        assert_eq!(rows(&page(&second["next"])), "7:g=30");
    }
}

#[test]
fn a_score_is_told_the_rank_that_it_would_take() {
    let gateway = Gateway::embedded(SUM);
    gateway.play("a=30 b=20 c=10");
    for (score, rank) in [(31, 1), (20, 3), (15, 3), (-1, 4)] {
        assert_like(&gateway.read(&format!("main/rank?score={score}")), json!({ "rank": rank, "total": 4 }));
    }
    for (query, naming) in [
        ("rank", "score"),
        ("rank?score=1&then=2", "then"),
        ("top?from_rank=3&to_rank=2", "to_rank"),
        ("top?to_rank=2&min_score=1", "not both"),
        ("top?period=previous", "all-time"),
    ] {
        gateway.try_read("GET", &format!("main/{query}"), "").refuses(422, naming);
    }
}
