//! An erased player is in no store, and their results stay spent.

use serde_json::json;

use crate::rig::*;
use crate::rules::CAP;

/// Everything that the site stores, as text.
fn stored(site: &Site, storage: Storage) -> String {
    let bytes = if storage == Storage::Embedded {
        ["ledger.db", "ledger.db-wal"].map(|name| std::fs::read(site.path(name)).unwrap_or_default()).concat()
    } else {
        let mut dump = std::process::Command::new("pg_dump");
        let dump = dump.env("PGOPTIONS", "-c bytea_output=escape").arg(&site.ledger).output().unwrap();
        assert!(dump.status.success());
        let keys: Vec<String> = site.redis().run("KEYS", "*:ranks*");
        let members = keys.iter().flat_map(|key| site.redis().run::<Vec<Vec<u8>>>("ZRANGE", (key, 0, -1)));
        members.flatten().chain(dump.stdout).collect()
    };
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn nothing_that_names_an_erased_player_is_left() {
    let personal = ["secret-name", "secret-id", "secret-tag", "secret-match", "secret-note"];
    for storage in Storage::BOTH {
        let gateway =
            Site::new(storage, &format!("{LATEST}[boards.main.layouts.bare]\nencoding = 'plain'\n{CAP}"))
                .serve();
        let sent = with(
            result("secret-id", "secret-name", 5, 0),
            json!({ "tags": { "nick": "secret-tag" }, "match": "secret-match" }),
        );
        gateway.submit_all([sent.clone(), result("over", "secret-name", 999, 1), result("other", "z", 5, 2)]);
        gateway
            .post("/exemptions", json!({ "player": "secret-name", "until": time(0), "note": "secret-note" }));
        let report = gateway.diff("bare");
        let job = gateway.try_post("/audits?wait=false", json!({})).is(202);
        let poll = || gateway.request("GET", &format!("/{}", text(&job["url"])), "").status;
        wait_until("the job ends", || poll() == 200);
        personal.iter().for_each(|text| assert_has(&stored(&gateway.site, storage), text));

        gateway.request("DELETE", "/players/secret-name", "").is(200);
        assert_eq!(gateway.top(), "1:z=5");
        wait_until("every trace is gone", || !stored(&gateway.site, storage).contains("secret-"));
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
