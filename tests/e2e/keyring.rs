//! Keys that are made and ended while gateways run, and secrets that are kept out of the file.

use serde_json::json;

use crate::keys::add_key;
use crate::rig::*;

pub(crate) fn create(admin: &Client, key: serde_json::Value) -> Client {
    admin.with_key(&text(&admin.post("//v1/keys", key)["secret"]))
}

fn is_let_in(client: &Client) -> bool {
    client.request("GET", "//v1/games", "").status == 200
}

#[test]
fn a_gateway_that_has_had_a_key_never_opens_again_and_no_name_is_used_twice() {
    let mut gateway = Gateway::embedded(SUM);
    let secret = gateway.run("key create boss").exits(0).out;
    let boss = gateway.with_key(secret.trim());
    assert_eq!([is_let_in(&gateway), is_let_in(&boss)], [false, true]);
    assert!(!gateway.site.stored().contains(secret.trim()));
    boss.send(boss.prepare("GET", "/boards").header("X-Forwarded-For", "192.0.2.1")).is(200);
    boss.try_post("//v1/keys", json!({ "name": "boss", "roles": ["read"] })).refuses(409, "never used again");
    boss.try_post("//v1/keys", json!({ "name": "idle", "roles": [] })).refuses(422, "roles");
    assert_eq!(boss.request("DELETE", "//v1/keys/boss", "").is(200)["state"], "revoked");
    gateway.restart();
    assert_eq!([is_let_in(&gateway), is_let_in(&boss.at(&gateway.url))], [false, false]);

    let rescue = add_key(&gateway.site, "rescue", "");
    gateway.restart();
    gateway.with_key(&rescue).try_post("//v1/keys", json!({ "name": "boss", "roles": ["read"] })).is(409);
    gateway.kill();
    add_key(&gateway.site, "boss", "");
    assert_has(&gateway.site.run("serve").exits(2).err, "keys.boss");
}

#[test]
fn a_key_of_the_file_stays_revoked_under_any_name_and_one_that_expires_stays_so() {
    let site = Site::new(Storage::Embedded, SUM);
    let [admin, old] = ["admin", "old --roles read"].map(|key| add_key(&site, key, ""));
    let mut gateway = site.serve();
    let brief = create(
        &gateway.with_key(&admin),
        json!({ "name": "brief", "roles": ["read"], "expires_at": "2100-01-01T00:00:00Z" }),
    );
    let run = |line: &str| {
        Site::finish(site.command(line).env("SCOREGATE_URL", &gateway.url).env("SCOREGATE_KEY", &admin))
    };
    assert!(is_let_in(&brief));
    run("key expire brief --in 50ms").exits(0);
    wait_until("it has expired", || !is_let_in(&brief));
    assert_has(&run("key expire brief --in 1d").exits(2).err, "cannot be brought back");
    run("key revoke old").exits(0);
    assert_eq!(column(&run("key list --json").exits(0).json()["keys"], "state"), "active expired revoked");
    site.write("scoregate.toml", site.read("scoregate.toml").replace("keys.old", "keys.renamed"));
    gateway.restart();
    assert!(!is_let_in(&gateway.with_key(&old)));
}

#[test]
fn a_key_manages_only_keys_within_its_own_games() {
    let site = Site::new(Storage::Embedded, SUM);
    let admin = add_key(&site, "admin", "");
    let gateway = site.serve();
    let own =
        create(&gateway.with_key(&admin), json!({ "name": "own", "roles": ["admin"], "games": ["arena"] }));
    own.try_post("//v1/keys", json!({ "name": "wider", "roles": ["read"], "games": ["arena", "other"] }))
        .refuses(403, "its own");
    assert_eq!(
        own.post("//v1/keys", json!({ "name": "child", "roles": ["read"] }))["games"],
        json!(["arena"])
    );
    own.request("DELETE", "//v1/keys/admin", "").is(403);
    own.request("PATCH", "//v1/keys/admin", json!({ "expires_at": time(0) }).to_string()).is(403);
    assert_eq!(column(&own.get("//v1/keys")["keys"], "name"), "child own");
}

#[test]
fn a_secret_can_come_from_the_environment_or_a_file() {
    let endpoint = crate::webhooks::Endpoint::start(true);
    let secret = endpoint.settings.split('\'').nth(3).unwrap();
    let site = Site::on(
        "env:LEDGER_URL",
        "memory",
        &format!("{}{SUM}", endpoint.settings.replace(secret, "file:hook.txt")),
    );
    assert_has(&site.run("check").exits(2).err, "line 2: ledger: cannot read LEDGER_URL");
    site.write("hook.txt", format!("{secret}\r\n"));
    let gateway = site.launch(site.command("serve").env("LEDGER_URL", "sqlite://elsewhere.db"));
    gateway.play("a=1");
    gateway.act("/players/a/ban");
    assert_eq!(column(&endpoint.taken(1), "type"), "player.banned");
    assert!(site.path("elsewhere.db").exists());
}
