//! Small tables that players are put into as they first play.

use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;

const BUCKETS: &str = "buckets = { size = 2, by = 'league' }\noverall = false\n";

fn in_league(id: i64, player: &str, league: &str) -> Value {
    with(result(id, player, id, id), json!({ "tags": { "league": league } }))
}

#[test]
fn a_place_never_moves_or_frees_and_a_settlement_holds_every_bucket() {
    for mut gateway in Gateway::on_both(&format!("{SUM}{BUCKETS}{DAILY}settle = 'manual'")) {
        gateway.backfill([
            in_league(1, "a", "zq-gold"),
            in_league(2, "b", "tin"),
            in_league(3, "c", "tin"),
            in_league(4, "b", "zq-gold"),
        ]);
        gateway.act("/results/3/void");
        gateway.restart();
        gateway.backfill([in_league(5, "d", "tin"), in_league(6, "c", "zq-gold")]);
        let bucket_of =
            |player| gateway.try_read("GET", &format!("main/top?period=2026-01-01&bucket_of={player}"), "");
        assert_eq!(
            ["a", "c", "d"].map(|player| rows(&bucket_of(player).is(200))),
            ["1:a=1", "1:b=6 2:c=6", "1:d=5"]
        );
        bucket_of("nobody").refuses(404, "no bucket");
        gateway.try_read("GET", "main/top", "").refuses(422, "bucket_of");

        gateway.request("DELETE", "/players/a", "").is(200);
        gateway.post("/boards/main/settle", json!({ "period": "2026-01-01" }));
        let settled = gateway.all_entries("main/settlement/rows?period=2026-01-01");
        let place = |player, rank, bucket| json!({ "player": player, "rank": rank, "tags": { "league": "tin", "bucket": bucket } });
        assert_like(&settled.into(), json!([place("b", 1, "1"), place("c", 2, "1"), place("d", 1, "2")]));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn two_gateways_and_a_filling_give_each_bucket_exactly_its_size() {
    let site = Site::new(Storage::Servers, SUM);
    let gateways = [site.serve(), site.serve()];
    gateways[0].submit_all((0..4_500).map(|id| in_league(id, &format!("p{id}"), "tin")));
    site.configure(&format!(
        "{SUM}{}buckets = {{ size = 100, by = 'league' }}",
        SUM.replace("main", "league")
    ));
    at_once(3, |role| match gateways.get(role) {
        Some(gateway) => (0..50).for_each(|turn| {
            drop(
                gateway.submit_all(
                    (0..5)
                        .map(|place| 5_000 + 250 * role as i64 + 5 * turn + place)
                        .map(|id| in_league(id, &format!("p{id}"), "tin")),
                ),
            )
        }),
        None => drop(gateways[0].run("apply").exits(0)),
    });
    gateways[0].submit(in_league(9_000, "last", "tin"));
    let size = |bucket| {
        gateways[0].read(&format!("league/top?limit=1&tags.league=tin&tags.bucket={bucket}"))["total"].clone()
    };
    assert_eq!((1..=51).map(size).collect::<Vec<_>>(), [vec![100; 50], vec![1]].concat());
    assert_eq!(gateways[0].read("league/top?bucket_of=p0&limit=1")["entries"][0]["player"], "p99");
    gateways[1].run("audit").exits(0);
}

#[test]
fn a_season_is_not_added_over_results_that_gave_no_bucket() {
    let seasons = |count| {
        let all: Vec<_> = (0..count)
            .map(|n| {
                format!("{{ name = 's{n}', start = '{}', end = '{}' }}", time(10 * n), time(10 * n + 10))
            })
            .collect();
        format!("{SUM}{BUCKETS}period = {{ seasons = [{}] }}", all.join(", "))
    };
    let gateway = Gateway::embedded(&seasons(1));
    gateway.backfill([in_league(15, "a", "tin")]);
    gateway.site.configure(&seasons(2));
    assert_has(&gateway.run("apply").exits(2).err, "gave their players no bucket");
    let void = gateway.act("/results/15/void");
    gateway.run("apply").exits(0);
    gateway.undo(&void);
    assert_eq!(rows(&gateway.read("main/top?period=s1&bucket_of=a")), "1:a=15");
}

#[test]
fn a_season_is_made_longer_over_results_dated_ahead_only_if_their_players_have_a_bucket() {
    let in_seconds = |seconds| jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
    let ending = |end| {
        format!(
            "{SUM}{BUCKETS}period = {{ seasons = [{{ name = 's', start = '{}', end = '{end:.0}' }}] }}",
            time(0)
        )
    };
    let ahead = |id, player, seconds| {
        with(in_league(id, player, "tin"), json!({ "at": format!("{:.0}", in_seconds(seconds)) }))
    };
    let gateway = Gateway::embedded(&ending(in_seconds(200)));
    gateway.submit_all([in_league(1, "a", "tin"), ahead(2, "a", 210), ahead(3, "b", 290)]);
    gateway.site.configure(&ending(in_seconds(1_000)));
    assert_has(&gateway.run("apply").exits(2).err, "gave their players no bucket");
    gateway.site.configure(&ending(in_seconds(220)));
    gateway.run("apply").exits(0);
    assert_eq!(rows(&gateway.read("main/top?bucket_of=a")), "1:a=3");
}

#[test]
fn those_whom_only_the_new_ranking_counts_get_a_bucket_with_it_either_way() {
    let gateway =
        Gateway::embedded(&format!("{SUM}{BUCKETS}rankings.next = {{ score = 'stats.level + 0' }}"));
    let with_stats = |id, player, stats| with(in_league(id, player, "tin"), json!({ "stats": stats }));
    gateway.submit_all([
        with_stats(1, "a", json!({ "points": 1, "level": 1 })),
        with_stats(2, "b", json!({ "level": 5 })),
    ]);
    let promote = |name, accept: &Value| {
        gateway.try_post(&format!("/boards/main/rankings/{name}/promote"), json!({ "accept": accept }))
    };
    let report = promote("next", &Value::Null).is(409)["report"].clone();
    assert_eq!(report["movement"]["unplaced"], 1);
    promote("next", &report["id"]).is(200);
    assert_eq!(rows(&gateway.read("main/top?bucket_of=a")), "1:b=5 2:a=1");
    gateway.submit(with_stats(3, "c", json!({ "points": 900 })));
    promote("default", &report["id"]).is(200);
    assert_eq!(rows(&gateway.read("main/top?bucket_of=c")), "1:c=900");
    gateway.run("audit").exits(0);
}
