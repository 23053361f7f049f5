//! An erased player is in no store, and their results stay spent.

use serde_json::json;

use crate::rig::*;
use crate::rules::CAP;
use crate::segments::tagged;

#[test]
fn nothing_that_names_an_erased_player_is_left() {
    let personal = ["secret-name", "secret-id", "secret-tag", "secret-match", "secret-note"];
    for storage in Storage::BOTH {
        let gateway = Site::new(
            storage,
            &format!("{LATEST}[boards.main.layouts.bare]\nencoding = 'plain'\n{IN_LEDGER}{CAP}"),
        )
        .serve();
        let sent = with(
            result("secret-id", "secret-name", 5, 0),
            json!({ "tags": { "nick": "secret-tag" }, "match": "secret-match" }),
        );
        gateway.submit_all([sent.clone(), result("over", "secret-name", 999, 1), result("other", "z", 5, 2)]);
        gateway.post(
            "/exemptions",
            json!({ "player": "secret-name", "until": "2100-01-01T00:00:00Z", "note": "secret-note" }),
        );
        ["sql", "hot"].into_iter().for_each(|layout| gateway.wait_for_layout(layout));
        let report = gateway.diff("bare");
        let job = gateway.try_post("/audits?wait=false", json!({})).is(202);
        let poll = || gateway.request("GET", &format!("/{}", text(&job["url"])), "").status;
        wait_until("the job ends", || poll() == 200);
        personal.iter().for_each(|text| assert_has(&gateway.site.stored(), text));

        gateway.request("DELETE", "/players/secret-name", "").is(200);
        assert_eq!(gateway.top(), "1:z=5");
        wait_until("every trace is gone", || !gateway.site.stored().contains("secret-"));
        assert_eq!(gateway.get(&format!("/boards/main/diffs/{}", report["id"]))["moved"], report["moved"]);
        assert_like(&gateway.get("/cases/1"), json!({ "player": null, "status": "voided" }));
        gateway.request("GET", "/results/secret-id", "").is(404);
        assert_eq!(poll(), 404);
        gateway.try_post("/results/over/restore", json!({})).refuses(409, "erased");

        assert_like(&gateway.submit(sent), json!({ "duplicate": true, "listed": false }));
        assert_eq!(gateway.top(), "1:z=5");
        gateway.submit(result("afresh", "secret-name", 1, 3));
        assert_eq!(gateway.top(), "1:z=5 2:secret-name=1");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_segment_that_was_an_erased_players_alone_is_gone() {
    let board = format!("{SUM}segment_by = ['region']\nsnapshots = {{ every = '1s', keep = 10 }}\n{WIDE}");
    for gateway in Gateway::on_both(&board) {
        let sent = [(1, "a", "secret-x"), (2, "a", "eu"), (3, "b", "eu"), (4, "a", "secret-y")];
        gateway
            .submit_all(sent.map(|(id, player, region)| tagged(id, player, id, json!({ "region": region }))));
        gateway.diff("wide");
        wait_until("a snapshot has it", || {
            gateway.try_read("GET", "main/snapshots?tags.region=secret-x", "").body["total"] == 1
        });
        gateway.act("/results/4/void");

        gateway.request("DELETE", "/players/a", "").is(200);
        assert_eq!(gateway.get("/boards/main/segments")["segments"], json!([{ "region": "eu" }]));
        wait_until("its tags are gone", || !gateway.site.stored().contains("secret-"));
        assert_eq!(rows(&gateway.read("main/top?tags.region=eu")), "1:b=3");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn an_action_that_an_erasure_waits_behind_and_then_comes_between_loses_the_name_in_every_part() {
    let gateway = Gateway::on_servers(SUM);
    let (other, site) = (gateway.site.serve(), &gateway.site);
    gateway.submit(result("own", "zelda-q", 1, 0));
    gateway.submit_all((0..250).map(|id| result(id, &format!("p{id}"), 1, 10)));
    let void = json!({ "filter": { "from": time(10) }, "dry_run": false, "note": "alt accounts of zelda-q" });
    let mut trap = Trap::set(site, "INSERT ON log", "NEW.seq = 253");
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.post("/voids", void));
        trap.wait_for_catch();
        scope.spawn(|| other.request("DELETE", "/players/zelda-q", "").is(200));
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        wait_until("the erasure waits for the head", || site.count(waiting) > 1);
        drop(trap);
    });
    let trail = gateway.get("/decisions")["decisions"].take();
    assert_like(&trail[1], json!({ "note": "alt accounts of (erased)" }));
    assert_eq!(trail[0]["seq"], 353, "the erasure follows the first hundred parts");
    wait_until("the name is gone", || !site.stored().contains("zelda-q"));
}

#[test]
fn an_erased_name_is_blanked_in_notes_on_other_players() {
    for gateway in Gateway::on_both(SUM) {
        gateway.play("zelda-q=1 p2=2");
        gateway.post("/players/p2/ban", json!({ "note": "alt account of zelda-q" }));
        gateway.request("DELETE", "/players/zelda-q", "").is(200);
        assert_eq!(gateway.get("/decisions")["decisions"][1]["note"], "alt account of (erased)");
        for page in ["trail", "trail.csv", "player?name=p2"] {
            assert_has(&text(&gateway.get(&format!("//console/arena/{page}"))), "alt account of (erased)");
        }
        wait_until("the name is gone", || !gateway.site.stored().contains("zelda-q"));
    }
}
