//! What ties accounts together, beside their devices.

use serde_json::{Value, json};

use crate::rig::*;

const BY_IP: &str =
    "[rules.crowded]\nkind = 'device'\nlink = 'ip'\nwindow = '1h'\nmax_players = 2\nignore = ['office']\n";
const BY_CARD: &str =
    "[rules.busy]\nkind = 'rate'\nlink = 'card'\nstat = 'points'\nwindow = '1h'\nmax = 100\n";

fn on(links: Value, id: &str, player: &str, points: i64, seconds: i64) -> Value {
    with(result(id, player, points, seconds), json!({ "links": links }))
}

#[test]
fn a_device_rule_can_go_by_a_link() {
    for mut gateway in Gateway::on_both(&format!("{SUM}{BY_IP}")) {
        let fires = |gateway: &Gateway, ip: &str, player: &str, seconds: i64| {
            let sent = on(json!({ "ip": ip }), &format!("{ip}{player}{seconds}"), player, 1, seconds);
            gateway.submit(sent)["findings"] != json!([])
        };
        assert!(!fires(&gateway, "x", "a", 0) && !fires(&gateway, "x", "b", 10));
        gateway.restart();
        assert!(fires(&gateway, "x", "c", 20));
        assert!(!fires(&gateway, "x", "a", 30) && !fires(&gateway, "x", "d", 9_000));
        for ip in ["office", "0.0.0.0", ""] {
            assert!(["a", "b", "d"].into_iter().all(|player| !fires(&gateway, ip, player, 40)));
        }
        gateway.decide("c", "approve");
        assert!(!fires(&gateway, "x", "c", 50));
        assert_eq!(gateway.run("backtest --retroactive --json").exits(0).json()["findings_changed"], 0);
        gateway.act("/cases/1/undo");
        assert!(fires(&gateway, "x", "c", 60));
        gateway.run("audit").exits(0);
    }
}

#[test]
fn a_rate_by_a_link_adds_up_its_players_on_any_gateway_and_follows_voids_and_corrections() {
    let site = Site::new(Storage::Servers, SUM);
    let gateways = [site.serve(), site.serve()];
    let card = |id: &str, points| on(json!({ "card": "visa" }), id, &id[..1], points, 5);
    gateways[0].submit(card("a1", 60));
    site.configure(&format!("{SUM}{BY_CARD}"));
    gateways[0].run("apply").exits(0);
    let verdict = |gateway: usize, sent| text(&gateways[gateway].submit(sent)["verdict"]);
    assert_eq!([verdict(1, card("b1", 30)), verdict(0, card("c1", 11))], ["accepted", "held"]);
    gateways[1].act("/results/c1/void");
    assert_eq!(verdict(0, with(card("a2", 70), json!({ "replaces": "a1" }))), "accepted");
    assert_eq!(verdict(0, with(result("b2", "b", 30, 5), json!({ "replaces": "b1" }))), "accepted");
    assert_eq!([verdict(0, card("d1", 30)), verdict(1, card("e1", 1))], ["accepted", "held"]);
    assert_eq!(gateways[0].get("/rules")["rules"][0]["unjudged"], 1);
    assert_eq!(gateways[0].run("backtest --retroactive --json").exits(0).json()["findings_changed"], 0);
}

#[test]
fn a_link_is_kept_only_as_a_hash_and_an_erasure_wipes_that() {
    for gateway in Gateway::on_both(&format!("{SUM}{BY_IP}")) {
        let sent = on(json!({ "ip": "203.0.113.77" }), "1", "a", 1, 0);
        gateway.submit_all([sent.clone(), on(json!({ "ip": "203.0.113.78" }), "2", "b", 1, 0)]);
        assert_eq!(gateway.submit(sent.clone())["duplicate"], true);
        gateway
            .try_post("/results", with(sent, json!({ "links": { "ip": "other" } })))
            .refuses(409, "links.ip");
        assert_eq!(text(&gateway.get("/results/1")["link_hashes"]["ip"]).len(), 16);
        assert!(!gateway.site.stored().contains("203.0.113"));
        gateway.request("DELETE", "/players/a", "").is(200);
        assert_eq!(gateway.site.count("SELECT count(*) FROM link_uses"), 1);
        assert_eq!(
            gateway.site.count("SELECT count(*) FROM log WHERE player = 1 AND erasable IS NOT NULL"),
            0
        );
    }
}

#[test]
fn a_file_gives_links_by_column_and_they_change_no_rows_id() {
    let gateway = Gateway::embedded(&format!("{SUM}{BY_IP}"));
    gateway.site.write("log.csv", "player,at,points,address\na,2026-01-01T01:00Z,1,x\nb,2026-01-01T01:01Z,1,x\nc,2026-01-01T01:02Z,1,x\n");
    assert_eq!(
        gateway.run("replay log.csv --column links.ip=address --json").exits(0).json()["rules"]["crowded"],
        1
    );
    gateway.run("import log.csv").exits(0);
    assert_has(&gateway.run("import log.csv --column links.ip=address").exits(0).out, "3 duplicate");
    gateway.site.write("named.csv", gateway.site.read("log.csv").replace("address", "LINKS.IP"));
    assert_eq!(gateway.run("replay named.csv --json").exits(0).json()["rules"]["crowded"], 1);
}
