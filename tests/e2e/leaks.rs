//! What a gateway must not tell, or do, for whoever can reach it or its log.

use serde_json::json;

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::CAP;

#[test]
fn metrics_need_a_key_and_show_only_its_games() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}[games.unannounced]\nstats = ['points']"));
    let [admin, scraper, arena, reviewer] =
        ["a", "b --roles metrics", "c --roles metrics --games arena", "d --roles review,submit"]
            .map(|key| add_key(&site, key, ""));
    let gateway = site.serve();
    let scrape = |secret: &str| gateway.with_key(secret).request("GET", "//metrics", "");
    gateway.request("GET", "//metrics", "").is(401);
    scrape(&reviewer).refuses(403, "metrics");
    for (secret, sees_all) in [(&admin, true), (&scraper, true), (&arena, false)] {
        let shown = text(&scrape(secret).is(200));
        assert_eq!((shown.contains(r#"game="arena""#), shown.contains("unannounced")), (true, sees_all));
    }
    gateway.with_key(&scraper).request("GET", "/boards", "").is(403);
}

#[test]
fn only_a_gateway_with_keys_answers_through_a_proxy() {
    let site = Site::new(Storage::Embedded, SUM);
    let mut gateway = site.serve();
    for header in
        ["X-Forwarded-For", "Forwarded", "X-Forwarded-Proto", "X-Real-IP", "Via", "CF-Connecting-IP"]
    {
        for path in ["/boards", "//", "//console/arena/queue", "//metrics", "//healthz"] {
            assert_eq!(
                gateway.send(gateway.prepare("GET", path).header(header, "192.0.2.1")).is(403)["code"],
                "proxied"
            );
        }
    }
    let secret = add_key(&site, "admin", "");
    gateway.restart();
    gateway
        .send(gateway.with_key(&secret).prepare("GET", "/boards").header("X-Forwarded-For", "192.0.2.1"))
        .is(200);
}

#[test]
fn no_secret_in_a_url_is_logged() {
    let redis = Redis::start();
    let ledger =
        new_database().replace("scoregate@", "scoregate:hush-1@") + "?sslpassword=hush-2&password=hush-3";
    let webhook = format!(
        "[webhooks.down]\nurl = 'http://me:hush-4@127.0.0.1:{}/hush-5?token=hush-6'\nsecret = 'whsec_{}'\n",
        redis.port(),
        "A".repeat(32)
    );
    let site = Site::on(&ledger, &format!("{}?token=hush-7", redis.url()), &format!("{webhook}{SUM}{CAP}"));
    let gateway = site.launch(site.command("serve").env("RUST_LOG", "trace"));
    gateway.submit(json!({ "id": "1", "player": "a", "stats": { "points": 999 } }));
    wait_until("the delivery fails", || site.read("gateway.log").contains("not delivered"));
    assert_has(&site.read("gateway.log"), "sslpassword");
    assert!(!site.read("gateway.log").contains("hush"));

    for line in [
        "rankers = 'redis://:hush@host'",
        "ledger 'postgres://me:hush@host/db'",
        "ledger = 'postgres://me:hush#@host/db'",
    ] {
        site.write("scoregate.toml", line);
        let refusal = site.run("serve").exits(2).err;
        assert!(refusal.contains("line 1") && !refusal.contains("hush"), "{refusal}");
    }
}
