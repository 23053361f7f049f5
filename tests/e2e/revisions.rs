//! Reading a settlement's revisions, and what they cost to keep.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::periods::DAILY;
use crate::rig::*;
use crate::segments::tagged;
use crate::settlements::{FIRST, checksum, ladder, settled};

/// Returns the revision.
pub(crate) fn settle(client: &Client) -> Value {
    client.post("/boards/main/settle", json!({ "period": "2026-01-01" }))["revision"].clone()
}

#[test]
fn the_final_revision_is_what_is_given_unasked_and_each_says_so() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}")) {
        gateway.backfill(ladder(3));
        assert_like(&settled(&gateway, 1), json!({ "final": false, "final_revision": null }));
        gateway.try_read("GET", &format!("main/settlement?{FIRST}&revision=final"), "").refuses(404, "final");
        gateway
            .try_read("GET", &format!("main/settlement?{FIRST}&revision=last"), "")
            .refuses(422, "revision");
        gateway.post("/boards/main/finalize", json!({ "period": "2026-01-01", "revision": 1 }));
        gateway.act("/players/p1/ban");
        assert_eq!(rows(&settled(&gateway, 2)), "1:p2=2 2:p3=1");

        for asked in ["", "&revision=final"] {
            let page = gateway.read(&format!("main/settlement?{FIRST}{asked}"));
            assert_like(&page, json!({ "revision": 1, "final": true, "newest_revision": 2 }));
            assert_eq!(rows(&page), "1:p1=3 2:p2=2 3:p3=1");
        }
        assert_like(
            &gateway.read(&format!("main/settlement/players/p1?{FIRST}")),
            json!({ "rank": 1, "score": 3, "total": 3, "final": true }),
        );
        gateway
            .try_read("GET", &format!("main/settlement/players/p1?{FIRST}&revision=newest"), "")
            .refuses(404, "not listed");

        let export = gateway.run("export main --period 2026-01-01 --settled").exits(0);
        assert_has(&export.out, "1,p1,3");
        assert_has(&export.err, "revision 1 (final)");
        assert_has(&export.err, "a newer one exists, revision 2");
        let console =
            |more: &str| text(&gateway.get(&format!("//console/arena/boards?board=main&{FIRST}{more}")));
        ["Final at revision 1", "A newer one exists", ">p1<"]
            .iter()
            .for_each(|shown| assert_has(&console(""), shown));
        for (asked, label) in
            [("&revision=newest", "Settled at revision 2"), ("&revision=live", "which no prize is paid on")]
        {
            assert!(console(asked).contains(label) && !console(asked).contains(">p1<"), "{asked}");
        }
    }
}

#[test]
fn a_settlement_takes_ranges_of_ranks_and_of_scores() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}ranks = 'shared'\nsettle = 'manual'")) {
        gateway.backfill(
            (1..).zip([9, 7, 7, 5, 5, 1]).map(|(id, points)| result(id, &format!("p{id}"), points, id)),
        );
        settle(&gateway);
        let players = |range: &str| {
            column(&gateway.all_entries(&format!("main/settlement?{FIRST}&limit=2&{range}")).into(), "player")
        };
        assert_eq!(players("from_rank=1&to_rank=3"), "p1 p2 p3");
        assert_eq!(players("from_rank=3&to_rank=4"), "p4 p5");
        assert_eq!(players("min_score=2&max_score=7"), "p2 p3 p4 p5");
        assert_eq!(players("from_rank=7"), "");
    }
}

#[test]
fn bans_that_come_one_by_one_store_no_more_rows() {
    for gateway in Gateway::on_both(&format!("{SUM}{DAILY}settle = 'manual'")) {
        gateway.backfill(ladder(1_000));
        for bans in 0..20 {
            assert_eq!(settle(&gateway), bans + 1);
            gateway.act(&format!("/players/p{}/ban", 50 * bans + 1));
        }
        assert_eq!(gateway.site.count("SELECT count(*) FROM copied_rows"), 1_000);
        assert!(gateway.site.count("SELECT sum(length(patch)) FROM copies") < 5_000);
        let page = gateway.read(&format!("main/settlement?{FIRST}&revision=3&from_rank=49&to_rank=50"));
        assert_eq!((rows(&page), &page["total"]), ("49:p50=951 50:p52=949".into(), &json!(998)));
    }
}

/// Each table as the live board has it, in the order that a checksum takes them.
fn live_rows(client: &Client) -> Vec<Value> {
    let segments = client.get(&format!("/boards/main/segments?{FIRST}"))["segments"].clone();
    let tables = [&Value::Null].into_iter().chain(items(&segments)).map(|tags| {
        let segment =
            tags["region"].as_str().map(|region| format!("&tags.region={region}")).unwrap_or_default();
        let entries = client.all_entries(&format!("main/top?{FIRST}{segment}")).into_iter();
        entries.map(move |entry| with(entry, json!({ "tags": tags })))
    });
    tables.flatten().collect()
}

#[test]
fn every_revision_reads_back_as_the_table_that_it_was() {
    for (storage, ranks) in
        [(Storage::Embedded, "shared"), (Storage::Servers, "dense"), (Storage::Embedded, "unique")]
    {
        let gateway = Site::new(
            storage,
            &format!("{SUM}{DAILY}ranks = '{ranks}'\nsegment_by = ['region']\nsettle = 'manual'"),
        )
        .serve();
        let mut random = StdRng::seed_from_u64(ranks.len() as u64);
        let sent = |id: i64, random: &mut StdRng| {
            let region = json!({ "region": format!("r{}", random.random_range(0..2 + id / 6)) });
            tagged(id, &format!("p{}", random.random_range(0..25)), random.random_range(0..4), region)
        };
        gateway.backfill((0..60).map(|id| sent(id, &mut random)));
        let mut tables = Vec::new();
        for id in 60..90 {
            tables.push((settle(&gateway), live_rows(&gateway)));
            match random.random_range(0..4) {
                0 => drop(gateway.backfill([sent(id, &mut random)])),
                1 => drop(gateway.act(&format!("/results/{}/void", random.random_range(0..60)))),
                choice => drop(gateway.try_post(
                    &format!("/players/p{}/{}", random.random_range(0..6), ["ban", "unban"][choice - 2]),
                    json!({}),
                )),
            }
        }
        assert!(gateway.site.count("SELECT count(*) FROM copies WHERE base IS NOT NULL") > 10);
        tables.dedup_by(|a, b| a.0 == b.0);
        let rank = |table: &[Value], player: &Value| {
            table
                .iter()
                .find(|row| row["tags"].is_null() && row["player"] == *player)
                .map(|row| row["rank"].clone())
        };
        for ((_, before), (revision, table)) in tables.iter().zip(&tables[1..]) {
            let asked = format!("{FIRST}&revision={revision}");
            let all = gateway.all_entries(&format!("main/settlement/rows?{asked}&limit=17"));
            assert_like(&all.clone().into(), table.clone().into());
            assert_eq!(gateway.read(&format!("main/settlement?{asked}"))["checksum"], checksum(&all));

            let own: Vec<_> = table.iter().filter(|row| row["player"] == all[0]["player"]).cloned().collect();
            let won = gateway.read(&format!("main/settlement/players/{}?{asked}", text(&all[0]["player"])));
            assert_like(&won, with(own[0].clone(), json!({ "segments": own[1..] })));

            let left = before.iter().filter(|row| rank(table, &row["player"]).is_none());
            let moved = left.chain(table).filter(|row| row["tags"].is_null()).map(|row| {
                json!({ "player": row["player"], "from": rank(before, &row["player"]), "to": rank(table, &row["player"]) })
            });
            let moved: Value = moved.filter(|moved| moved["from"] != moved["to"]).collect();
            assert_eq!(gateway.read(&format!("main/settlement/changes?{asked}"))["moved"], moved);
        }
    }
}
