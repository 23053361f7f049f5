//! What is shown of players beside their entries.

use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;

fn put(client: &Client, player: &str, profile: &Value) -> Answer {
    client.request("PUT", &format!("/players/{player}/profile"), profile.to_string())
}

#[test]
fn a_new_name_is_on_every_board_at_once_and_on_other_gateways_soon() {
    let boards = format!(
        "top_cache = '1h'\n{SUM}{}{DAILY}settle = 'manual'\n{}group_by = 'clan'",
        SUM.replace("main", "daily"),
        SUM.replace("main", "clans")
    );
    let site = Site::new(Storage::Servers, &boards);
    let (gateway, other) = (site.serve(), site.serve());
    put(&gateway, "ana", &json!({ "name": "Rude" })).is(200);
    gateway.backfill([
        with(result(1, "ana", 5, 0), json!({ "tags": { "clan": "ana" } })),
        result(2, "bo", 1, 0),
    ]);
    gateway.post("/boards/daily/settle", json!({ "period": "2026-01-01" }));
    let paths = [
        "main/top",
        "main/players/bo/around",
        "daily/top?period=2026-01-01",
        "daily/settlement?period=2026-01-01",
        "clans/groups/ana/members",
    ];
    let shown = |client: &Client| {
        let entries = paths
            .map(|path| client.read(path)["entries"][0].clone())
            .into_iter()
            .chain([client.read("main/players/ana"), client.lookup("main", &["ana"])["entries"][0].clone()]);
        Vec::from_iter(entries.map(|entry| entry["profile"].clone()))
    };
    let elsewhere = gateway.at(&other.url);
    assert_eq!(shown(&elsewhere), vec![json!({ "name": "Rude" }); 7]);
    assert_eq!(shown(&gateway), shown(&elsewhere));

    let polite = json!({ "name": "Ana \"the\" <b>", "country": "PT", "level": 7 });
    put(&gateway, "ana", &polite).is(200);
    assert_eq!(shown(&gateway), vec![polite.clone(); 7]);
    wait_until("the other shows it", || shown(&elsewhere) == vec![polite.clone(); 7]);
    assert_eq!(
        [
            gateway.read("clans/top")["entries"][0].get("profile"),
            gateway.read("main/top")["entries"][1].get("profile")
        ],
        [None; 2]
    );
    assert_eq!(gateway.get("/players/ana/export")["profiles"], json!({ "ana": polite }));

    gateway.request("DELETE", "/players/ana/profile", "").is(200);
    wait_until("neither shows it", || {
        [shown(&gateway), shown(&elsewhere)].concat().iter().all(Value::is_null)
    });
}

#[test]
fn a_profile_has_limits_and_is_erased_with_or_without_results() {
    for gateway in Gateway::on_both(SUM) {
        put(&gateway, "a", &json!({ "country": "PT" })).refuses(422, "name");
        put(&gateway, "a", &json!({ "name": "a", "story": "x".repeat(2_048) })).refuses(422, "2048 bytes");
        gateway.play("a=1");
        for player in ["a", "never-played"] {
            put(&gateway, player, &json!({ "name": "zq-name" })).is(200);
            assert_eq!(
                gateway.get(&format!("/players/{player}/export"))["profiles"][player]["name"],
                "zq-name"
            );
            gateway.request("DELETE", &format!("/players/{player}"), "").is(200);
        }
        gateway.request("DELETE", "/players/never-played", "").is(404);
        wait_until("it is gone", || !gateway.site.stored().contains("zq-name"));
        gateway.play("a=2");
        assert_eq!(gateway.read("main/top")["entries"][0].get("profile"), None);
    }
}
