//! Cases that are found, and decided, together.

use std::ops::Range;

use serde_json::{Value, json};

use crate::rig::*;

const FARM: &str = "[rules.farm]\nkind = 'farm'\n";

/// Two accounts to a device, all at one address, and each made a minute after the last.
fn farm(address: &str, accounts: Range<i64>) -> impl Iterator<Item = Value> {
    accounts.map(move |number| {
        let ties = json!({ "device": format!("phone{}", number / 2), "links": { "ip": address } });
        with(result(format!("{address}{number}"), &format!("f{number}"), 10, 60 * number + 1), ties)
    })
}

fn ring_of(gateway: &Gateway, player: &str) -> (String, Value) {
    gateway.act("/scans");
    let path = format!("/rings/{}", gateway.open_case(player)["ring"]);
    let ring = gateway.get(&path);
    (path, ring)
}

#[test]
fn a_ring_is_decided_and_undone_as_one_and_can_leave_members_out() {
    for gateway in Gateway::on_both(&format!("{SUM}{FARM}")) {
        gateway.submit_all(farm("a", 0..8));
        let (path, seen) = ring_of(&gateway, "f0");
        assert_eq!(
            (items(&seen["cases"]).len(), column(&seen["links"], "kind").as_str()),
            (8, "device device device device ip")
        );
        let decide = |ring: &Value, leave_out: Value| {
            gateway.try_post(
                &format!("{path}/decision"),
                json!({ "decision": "ban", "version": ring["version"], "leave_out": leave_out }),
            )
        };
        gateway.submit_all(farm("a", 8..10));
        let (same_path, ring) = ring_of(&gateway, "f9");
        assert_eq!(path, same_path);
        decide(&seen, json!([])).refuses(409, "is now at version");
        decide(&ring, json!([99])).refuses(422, "leave_out");
        decide(&ring, json!([gateway.open_case("f3")["id"]])).is(200);
        assert_eq!(gateway.top(), "1:f3=10");
        assert_like(
            &gateway.get("/decisions")["decisions"][0],
            json!({ "summary": "banned on the cases", "players": 9 }),
        );

        gateway.request("DELETE", "/players/f3", "").is(200);

        // The first of them is also the action's own entry.
        gateway.act(&format!("/cases/{}/undo", ring["cases"][0]["id"]));
        gateway.act(&format!("{path}/undo"));
        assert_eq!(gateway.read("main/top")["total"], 9);
        assert_eq!(column(&ring_of(&gateway, "f0").1["cases"], "status").matches("open").count(), 9);
        gateway.try_post(&format!("{path}/undo"), json!({})).refuses(409, "no decision to undo");
        gateway.run("audit").exits(0);
    }
}

#[test]
fn rings_that_turn_out_to_be_one_merge_and_an_approved_one_stays_so() {
    let gateway = Gateway::embedded(&format!("{SUM}{FARM}"));
    gateway.submit_all(farm("a", 0..8).chain(farm("b", 8..16)));
    let first = ring_of(&gateway, "f0").0;
    assert_ne!(first, ring_of(&gateway, "f8").0);
    gateway.submit_all(farm("a", 8..9));
    let (path, ring) = ring_of(&gateway, "f15");
    assert_eq!((&path, items(&ring["cases"]).len()), (&first, 16));

    gateway.post(&format!("{path}/decision"), json!({ "decision": "approve", "version": ring["version"] }));
    gateway.submit_all(farm("c", 0..17));
    gateway.act("/scans");
    assert_eq!(gateway.get("/queue")["cases"], json!([]));
}

#[test]
fn a_pile_on_one_device_is_a_farm_unless_it_is_as_old_as_the_game() {
    let gateway = Gateway::embedded(&format!("{SUM}{FARM}"));
    let on = |device: &str, player: String, seconds| {
        with(result(&player, &player, 1, seconds), json!({ "device": device }))
    };
    gateway.submit_all((0..300).map(|number| {
        on(&format!("home{}", number - i64::from(number % 10 == 1)), format!("p{number}"), 1 + 1_000 * number)
    }));
    gateway.submit_all((0..30).map(|number| on("unknown", format!("u{number}"), 1 + 60 * number)));
    gateway.submit_all((0..100).map(|number| on("rack", format!("f{number}"), 250_000 + number)));
    assert_eq!(items(&ring_of(&gateway, "f0").1["cases"]).len(), 100);
    assert_eq!(gateway.act("/scans")["detectors"]["farm"]["open_cases"], 100);
}
