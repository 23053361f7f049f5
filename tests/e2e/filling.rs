//! A board that is added to a running game.

use serde_json::json;

use crate::rig::*;
use crate::under_load::under_load;

const ADDED: &str = "[boards.added]\nstat = 'points'\noperator = 'sum'\nsegment_by = ['nick']\n";

fn with_players(count: i64) -> Gateway {
    let gateway = Gateway::on_servers(SUM);
    gateway.submit_all((0..count).map(|id| {
        with(result(id, &format!("p{id}"), id, 0), json!({ "tags": { "nick": format!("nick-{id}-") } }))
    }));
    gateway.site.configure(&format!("{SUM}{ADDED}"));
    gateway
}

fn assert_alike(gateway: &Gateway) {
    let [main, added] =
        ["main", "added"].map(|board| gateway.all_entries(&format!("{board}/top?limit=1000")));
    assert_eq!(main, added);
    gateway.run("audit").exits(0);
}

#[test]
fn results_and_decisions_go_on_while_it_fills_and_it_has_them_all() {
    let gateway = with_players(1_200);
    // The filling stops before its first page, with no lock on the head.
    let mut trap = Trap::set(&gateway.site, "UPDATE ON loose_boards", "true");
    std::thread::scope(|scope| {
        scope.spawn(|| gateway.run("apply").exits(0));
        trap.wait_for_catch();
        gateway.submit_all([
            result("early", "p7", 5_000, 1),
            result("late", "p1100", 6_000, 1),
            result("new", "new", 7, 1),
        ]);
        ["/results/8/void", "/players/p9/ban", "/results/1101/void"]
            .into_iter()
            .for_each(|path| drop(gateway.act(path)));
        gateway.request("DELETE", "/players/p10", "").is(200);
        gateway.try_read("GET", "added/top", "").is(404);
        drop(trap);
    });
    assert_alike(&gateway);
    assert_eq!(gateway.site.count("SELECT segments FROM segment_counts"), 1_197);
    wait_until("the erased player's tag is gone", || !gateway.site.stored().contains("nick-10-"));
}

#[test]
fn two_gateways_add_it_at_once_under_load() {
    let gateway = with_players(6_000);
    let gateways = [&gateway.site.serve(), &gateway];
    gateway.site.configure(&format!("{SUM}{ADDED}{}", ADDED.replace("added", "again")));
    under_load(&gateway, 6_000, || at_once(2, |own| gateways[own].run("apply").exits(0)));
    assert_alike(&gateway);
}

#[test]
fn what_a_killed_gateway_had_filled_is_deleted_and_so_is_a_dropped_board() {
    let mut gateway = with_players(1_200);
    let site = gateway.site.clone();
    let is_gone = || {
        site.count("SELECT count(DISTINCT board) + (SELECT count(*) FROM segments) + (SELECT count(*) FROM loose_boards) FROM standings") == 1
    };
    let mut trap = Trap::set(&site, "INSERT ON standings", "NEW.player > 600");
    let applying = Child::of(site.command("apply").env("SCOREGATE_URL", &gateway.url));
    trap.wait_for_catch();
    gateway.kill();
    drop(trap);
    drop(applying);
    assert!(!is_gone());
    site.configure(SUM);
    gateway = site.serve();
    wait_until("the half-filled board is deleted", is_gone);

    site.configure(&format!("{SUM}{ADDED}"));
    gateway.run("apply").exits(0);
    assert_alike(&gateway);
    site.configure(SUM);
    gateway.run("apply --prune").exits(0);
    wait_until("the dropped board is deleted", is_gone);
}

#[test]
fn a_filling_starts_again_if_the_ledger_loses_some_of_it() {
    let gateway = with_players(1_200);
    let site = &gateway.site;
    // The second page's commit succeeds, and leaves nothing.
    site.sql(
        "CREATE TABLE seen (step serial, filler bigint);
        CREATE FUNCTION go_back() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen (filler) VALUES (NEW.filler);
            IF (SELECT count(*) FROM seen) = 2 THEN NEW.filler = OLD.filler; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER go_back BEFORE UPDATE ON loose_boards FOR EACH ROW
            WHEN (OLD.filler <> NEW.filler) EXECUTE FUNCTION go_back();
        CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RETURN CASE WHEN (SELECT count(*) FROM seen) = 2 THEN NULL ELSE NEW END;
        END $$;
        CREATE TRIGGER lose BEFORE INSERT ON standings FOR EACH ROW EXECUTE FUNCTION lose();
        UPDATE games SET name = name",
    );
    gateway.run("apply").exits(0);
    assert!(site.count("SELECT count(*) FROM seen") > 3);
    assert_alike(&gateway);
}
