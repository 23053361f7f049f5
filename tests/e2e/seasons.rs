//! A change of seasons that moves more players than one commit should.

use serde_json::json;

use crate::rig::*;
use crate::under_load::under_load;

const PLAYERS: i64 = 1_100;
const FAR: i64 = 2_000_000_000;
const BEST_OF_MAIN: &str = "rankings.best = { operator = 'best' }\n";

fn seasons(bounds: &[i64]) -> String {
    let season = |(n, own): (usize, &[i64])| {
        format!("{{ name = 's{n}', start = '{}', end = '{}' }}", time(own[0]), time(own[1]))
    };
    format!(
        "period = {{ seasons = [{}] }}\n",
        Vec::from_iter(bounds.windows(2).enumerate().map(season)).join(", ")
    )
}

/// Each player has their number of points at -100 s, and one more at -10 s.
fn play(gateway: &Gateway) {
    gateway.backfill((0..PLAYERS).flat_map(|n| {
        let tags = json!({ "tags": { "clan": format!("c{}", n % 2) } });
        let own = |points, at| with(result(format!("{n}{at}"), &format!("q{n}"), points, at), tags.clone());
        [own(n, -100), own(1, -10)]
    }));
}

fn boards_with_rows(site: &Site) -> i64 {
    site.count("SELECT count(DISTINCT board) FROM standings")
}

#[test]
fn a_season_is_cut_in_two_under_load_and_each_read_sees_all_of_that_or_none() {
    let settings = |bounds: &[i64]| {
        let (own, board) = (seasons(bounds), |name: &str| SUM.replace("main", name));
        let (clans, league) = (board("clans"), board("league"));
        let in_league = seasons(&bounds[..2]);
        format!(
            "{clans}{own}group_by = 'clan'\n{league}{in_league}buckets = {{ size = 3, by = 'clan' }}\n\
            {SUM}{own}segment_by = ['clan']\n{BEST_OF_MAIN}{WIDE}"
        )
    };
    for gateway in Gateway::on_both(&settings(&[-200, FAR])) {
        play(&gateway);
        gateway.submit_all((0..200).map(|id| result(id, &format!("p{id}"), 1, 0)));
        let (first_page, boards) =
            (gateway.read("main/top?period=s0&limit=1"), boards_with_rows(&gateway.site));
        gateway.site.configure(&settings(&[-200, -50, FAR]));
        let apply_while_reading = || {
            std::thread::scope(|scope| {
                let applying = scope.spawn(|| gateway.run("apply"));
                while !applying.is_finished() {
                    for (player, uncut) in [("q5", 6), ("q1090", 1_091)] {
                        let read = gateway.get(&format!("/boards/main/players/{player}?period=s0"));
                        assert_eq!(
                            read["score"],
                            uncut - i64::from(read["period"]["end"] == time(-50)),
                            "{read}"
                        );
                    }
                }
                applying.join().unwrap()
            })
        };
        let said = under_load(&gateway, 200, apply_while_reading).exits(0).out;
        assert!(said.contains("changed board main") && !said.contains("layout"), "{said}");

        let read = |path: &str| rows(&gateway.read(path));
        assert_eq!(read("main/top?period=s0&limit=2&tags.clan=c0"), "1:q1098=1098 2:q1096=1096");
        assert_eq!(read("clans/top?period=s0"), "1:c1=302500 2:c0=301950");
        assert_eq!(read("clans/top?period=s1"), "1:c0=550 2:c1=550");
        assert_eq!(read("league/top?period=s0&bucket_of=q1"), "1:q5=5 2:q3=3 3:q1=1");
        // It lies after a score that nobody now has.
        let cursor = text(&first_page["next"]);
        assert_eq!(read(&format!("main/top?period=s0&limit=1&cursor={cursor}")), "1:q1099=1099");
        let settled = eventually("the season that was cut is settled", || {
            Some(gateway.try_read("GET", "main/settlement?period=s0&limit=1", ""))
                .filter(|own| own.status == 200)
        });
        assert_eq!(rows(&settled.is(200)), "1:q1099=1099");
        assert_eq!(gateway.diff("wide")["verdict"], "identical");
        wait_until("the boards that were relieved are deleted", || boards_with_rows(&gateway.site) == boards);
        assert_has(&gateway.get("/decisions?limit=5").to_string(), "removed the second copy of board main");
        gateway.run("audit").exits(0);
    }
}

/// The definition also adds a board, whose filling stops once the understudies are there.
fn about_to_cut(gateway: &Gateway) -> Trap {
    play(gateway);
    let added = SUM.replace("main", "added");
    gateway.site.configure(&format!("{SUM}{}{BEST_OF_MAIN}{added}", seasons(&[-200, -50, FAR])));
    // Two rankings and their layouts have taken four ids, and their understudies four more.
    Trap::set(&gateway.site, "UPDATE ON loose_boards", "NEW.board > 8")
}

#[test]
fn an_understudy_has_what_was_decided_and_promoted_while_it_waited() {
    let gateway = Gateway::on_servers(&format!("{SUM}{}{BEST_OF_MAIN}", seasons(&[-200, FAR])));
    let mut trap = about_to_cut(&gateway);
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.run("apply").exits(0));
        trap.wait_for_catch();
        gateway.submit_all([result("a", "q1", 3, 0), result("b", "q1", 4, 1)]);
        gateway.act("/players/q1099/ban");
        gateway.request("DELETE", "/players/q1098", "").is(200);
        let promote =
            |accept| gateway.try_post("/boards/main/rankings/best/promote", json!({ "accept": accept }));
        promote(promote(json!(null)).is(409)["report"]["id"].clone()).is(200);
        assert_eq!(column(&gateway.get("/boards/main/rankings")["rankings"], "name"), "best default");
        assert_eq!(column(&gateway.get("/boards/main/periods")["periods"], "name"), "s0");
        drop(trap);
    });
    // The first season ended before the promotion.
    assert_eq!(rows(&gateway.read("main/top?period=s0&limit=1")), "1:q1097=1097");
    assert_eq!(rows(&gateway.read("main/top?period=s1&limit=1")), "1:q1=4");
    assert_eq!(rows(&gateway.read("main/top?period=s1&limit=1&ranking=default")), "1:q1=8");
    gateway.run("audit").exits(0);
    wait_until("the erased player's name is gone", || !gateway.site.stored().contains("q1098"));
}

#[test]
fn a_killed_gateways_understudies_are_deleted_and_the_seasons_stay() {
    let settings = format!("{SUM}{}{BEST_OF_MAIN}", seasons(&[-200, FAR]));
    let mut gateway = Gateway::on_servers(&settings);
    let (site, mut trap) = (gateway.site.clone(), about_to_cut(&gateway));
    let applying = Child::of(site.command("apply").env("SCOREGATE_URL", &gateway.url));
    trap.wait_for_catch();
    gateway.kill();
    drop((trap, applying));
    assert_eq!((boards_with_rows(&site), gateway.sorted_sets("default").len()), (4, 6));
    site.configure(&settings);
    gateway = site.serve();
    wait_until("they are deleted", || {
        (boards_with_rows(&site), gateway.sorted_sets("default").len()) == (2, 2)
    });
    assert_eq!(rows(&gateway.read("main/top?limit=1")), "1:q1099=1100");
    gateway.run("audit").exits(0);

    // The season that never came to be is not the one on which rankings are compared.
    site.configure(&format!("{SUM}{}{BEST_OF_MAIN}", seasons(&[-200, -5])));
    gateway.run("apply").exits(0);
    assert_eq!(gateway.act("/boards/main/rankings/best/diffs")["players"], PLAYERS);
}

#[test]
fn what_was_settled_and_promoted_keeps_its_names_and_a_board_that_moves_nobody_is_not_copied() {
    let settings = |bounds: &[i64], later: i64| {
        let idle = format!("{}{}", SUM.replace("main", "idle"), seasons(&[-400, later]));
        format!("{idle}{SUM}{}group_by = 'clan'\nsettle = 'manual'\n{WIDE}", seasons(bounds))
    };
    let gateway = Gateway::embedded(&settings(&[-400, -200, FAR], FAR));
    let settle_with = |clan: &str| {
        gateway.backfill([with(result(clan, clan, 1, -300), json!({ "tags": { "clan": clan } }))]);
        gateway.post("/boards/main/settle", json!({ "period": "s0" }));
    };
    ["first", "in-a-patch"].into_iter().for_each(settle_with);
    gateway.act("/results/in-a-patch/void");
    gateway.wait_for_layout("wide");
    gateway.promote("wide", &json!(null)).is(200);
    play(&gateway);
    gateway.site.configure(&settings(&[-400, -200, -50, FAR], FAR + 1));
    gateway.run("apply").exits(0);

    let trail = || gateway.get("/decisions").to_string();
    wait_until("the first copy is deleted", || {
        trail().contains("removed the second copy")
            && gateway.site.count("SELECT count(*) FROM loose_boards") == 0
    });
    assert!(
        trail().contains("promoted wide of main") && !trail().contains("copy of board idle"),
        "{}",
        trail()
    );
    gateway.run("audit").exits(0);
    assert_eq!(rows(&gateway.read("main/settlement?period=s0&revision=2")), "1:first=1 2:in-a-patch=1");
}

#[test]
fn a_past_season_is_added_and_settled_unless_a_total_would_not_fit() {
    let settings = |bounds: &[i64]| {
        format!("{SUM}{}", seasons(bounds)).replace("s0", if bounds.len() == 2 { "s1" } else { "s0" })
    };
    let gateway = Gateway::embedded(&settings(&[0, FAR]));
    play(&gateway);
    gateway.backfill([result("huge", "q7", i64::MAX, -20)]);
    gateway.site.configure(&settings(&[-200, 0, FAR]));
    assert_has(&gateway.run("apply").exits(2).err, "the total of \"q7\" would not fit in 64 bits");
    gateway.act("/results/huge/void");
    gateway.run("apply").exits(0);
    wait_until("it is settled", || {
        column(&gateway.get("/boards/main/periods")["periods"], "state") == "running settled"
    });
    assert_eq!(rows(&gateway.read("main/settlement?period=s0&limit=1")), "1:q1099=1100");
}
