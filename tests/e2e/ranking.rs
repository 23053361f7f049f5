//! Inputs on which leaderboards commonly go wrong, each with the right table.

use serde_json::json;

use crate::rig::*;

/// Runs `check` on both stores, unsharded, on each kind of sharding, and with the tail in the ledger.
fn everywhere(board: &str, check: impl Fn(&mut Gateway)) {
    let ranged = "[boards.main.layouts.ranged]\nsharding = 'range'\nbounds = [0, 25, 100]";
    for live in ["default", "wide", "ranged", "hot"] {
        let layouts = if live == "hot" { IN_LEDGER.into() } else { format!("{WIDE}{ranged}") };
        for mut gateway in Gateway::on_both(&format!("{board}initial_layout = '{live}'\n{layouts}")) {
            check(&mut gateway);
        }
    }
}

fn check(board: &str, script: &str, expected: &str) {
    everywhere(board, |gateway| {
        gateway.play(script);
        let page = gateway.read("main/top");
        assert_eq!(rows(&page), expected);
        assert_eq!(page["total"], items(&page["entries"]).len());
        for entry in items(&page["entries"]) {
            assert_like(&gateway.read(&format!("main/players/{}", text(&entry["player"]))), entry.clone());
        }
    });
}

#[test]
fn ties_go_to_the_earliest_in_either_order() {
    check(SUM, "m=100 z=100 a=100", "1:m=100 2:z=100 3:a=100");
    check(&format!("{SUM}order = 'asc'\n"), "m=100 z=100 a=100 low=1", "1:low=1 2:m=100 3:z=100 4:a=100");
}

#[test]
fn ties_can_go_to_the_latest_or_by_name() {
    check(&format!("{SUM}ties = 'latest'\n"), "m=1 z=1 a=1", "1:a=1 2:z=1 3:m=1");
    check(&format!("{SUM}ties = 'player'\n"), "m=1 z=1 a=1", "1:a=1 2:m=1 3:z=1");
}

#[test]
fn adding_zero_does_not_move_the_time_of_a_tie() {
    check(SUM, "a=5 b=5 a=0", "1:a=5 2:b=5");
}

#[test]
fn zero_and_negative_scores_have_ranks() {
    check(SUM, "a=-5 b=0 c=-1", "1:b=0 2:c=-1 3:a=-5");
}

#[test]
fn a_worse_result_leaves_no_phantom_entry() {
    check(BEST, "a=100 a=50 b=10", "1:a=100 2:b=10");
}

#[test]
fn scores_beyond_a_double_stay_exact() {
    let table =
        "1:max=9223372036854775807 2:z=9007199254740993 3:a=9007199254740992 4:min=-9223372036854775808";
    check(
        BEST,
        "a=9007199254740992 z=9007199254740993 min=-9223372036854775808 max=9223372036854775807",
        table,
    );
    let gateway = Gateway::embedded(BEST);
    gateway.play("z=9007199254740993");
    assert_eq!(gateway.read("main/players/z?int64=string")["score"], "9007199254740993");
}

#[test]
fn a_latest_score_of_zero_is_a_score() {
    everywhere(LATEST, |gateway| {
        for points in [5, 0, 7] {
            gateway.play(&format!("a={points}"));
            assert_eq!(gateway.top(), format!("1:a={points}"));
        }
    });
}

#[test]
fn a_version_outranks_the_clock() {
    let gateway = Gateway::embedded(LATEST);
    gateway.submit(with(result(1, "a", 1, 10), json!({ "version": 2 })));
    gateway.submit(with(result(2, "a", 2, 20), json!({ "version": 1 })));
    assert_eq!(gateway.top(), "1:a=1");
}

#[test]
fn a_best_takes_all_its_columns_from_one_result() {
    everywhere(&format!("{BEST}then = [{{ stat = 'level' }}]\n"), |gateway| {
        for (id, player, points, level) in [(1, "a", 100, 1), (2, "a", 50, 9), (3, "b", 100, 2)] {
            gateway.submit(with(
                result(id, player, 0, id),
                json!({ "stats": { "points": points, "level": level } }),
            ));
        }
        let expected = json!([{ "player": "b", "then": [2] }, { "player": "a", "score": 100, "then": [1] }]);
        assert_like(&gateway.read("main/top")["entries"], expected);
    });
}

#[test]
fn an_absent_player_has_no_rank_and_shifts_none() {
    everywhere(SUM, |gateway| {
        for script in ["", "a=30 b=20 c=10"] {
            gateway.play(script);
            gateway.try_read("GET", "main/players/x", "").refuses(404, "not listed");
            gateway.try_read("GET", "main/players/x/around", "").refuses(404, "not listed");
        }
        let found = gateway.lookup("main", &["c", "ghost", "a"]);
        assert_eq!((rows(&found).as_str(), &found["absent"]), ("1:a=30 3:c=10", &json!(["ghost"])));
    });
}

#[test]
fn windows_and_pages_are_not_off_by_one() {
    everywhere(SUM, |gateway| {
        gateway.submit_all((1..=10).map(|rank| result(rank, &format!("p{rank}"), 120 - 13 * rank, 0)));
        let ranks = |page: &serde_json::Value| column(&page["entries"], "rank");
        for (rank, window) in [(2, "1 2 3 4 5"), (5, "3 4 5 6 7"), (10, "6 7 8 9 10")] {
            assert_eq!(ranks(&gateway.read(&format!("main/players/p{rank}/around?span=2"))), window);
        }
        let follow = |cursor| gateway.read(&format!("main/top?limit=3&cursor={}", text(cursor)));
        let middle = gateway.read("main/top?limit=3&offset=3");
        let first = follow(&middle["previous"]);
        assert_eq!((ranks(&first).as_str(), first["previous"].is_null()), ("1 2 3", true));
        assert_eq!(ranks(&follow(&first["next"])), "4 5 6");
        assert_like(&gateway.read("main/players/p3"), json!({ "total": 10, "percentile": 80.0 }));
    });
}

#[test]
fn ranks_are_right_on_every_route_after_a_restart() {
    everywhere(LATEST, |gateway| {
        gateway.play("a=30 b=20");
        gateway.top();
        gateway.restart();
        gateway.play("b=40 c=35");
        for page in [
            gateway.read("main/top"),
            gateway.read("main/players/a/around"),
            gateway.lookup("main", &["a", "b", "c"]),
        ] {
            assert_eq!(rows(&page), "1:b=40 2:c=35 3:a=30");
        }
        assert_eq!(gateway.read("main/players/a")["rank"], 3);
    });
}

#[test]
fn a_ban_does_not_leak_and_an_unban_restores_the_place() {
    everywhere(SUM, |gateway| {
        gateway.play("x=100 a=50");
        gateway.act("/players/x/ban");
        assert_like(&gateway.play("x=200"), json!([{ "verdict": "accepted", "listed": false }]));
        assert_like(&gateway.read("main/players/a"), json!({ "rank": 1, "total": 1 }));
        assert_like(
            &gateway.get("/players/x/standings"),
            json!({ "listed": false, "boards": { "main": { "score": 300 } } }),
        );
        gateway.play("b=300");
        gateway.act("/players/x/unban");
        assert_eq!(gateway.top(), "1:x=300 2:b=300 3:a=50");
    });
}

#[test]
fn a_board_takes_only_its_tags_and_lists_after_enough_results() {
    let gateway = Gateway::embedded(&format!("{SUM}min_results = 2\nwhere = {{ mode = ['ranked'] }}"));
    let turns = [("a", "ranked"), ("a", "ranked"), ("a", "casual"), ("b", "ranked"), ("b", "casual")];
    gateway.submit_all(
        (0..)
            .zip(turns)
            .map(|(id, (player, mode))| with(result(id, player, 5, id), json!({ "tags": { "mode": mode } }))),
    );
    assert_eq!(gateway.top(), "1:a=10");
}

#[test]
fn any_name_is_only_a_name() {
    let names = ["{a}:b", "a b/c?d#e%", "'; DROP TABLE log; --", "<script>", "Ünï 名 🎮", "0", "A", "a"];
    everywhere(SUM, |gateway| {
        gateway.submit_all((0..).zip(names).map(|(place, name)| result(name, name, -place, 0)));
        assert_eq!(column(&gateway.lookup("main", &names)["entries"], "player"), names.join(" "));
        assert_eq!(gateway.read("main/players/a%20b%2Fc%3Fd%23e%25")["rank"], 2);
    });
}
