//! Files with no ids, read more than once.

use serde_json::json;

use crate::rig::*;

/// As `import` and as `replay --ledger`, on each kind of ledger. `read` takes a file's content and flags.
fn each_way(check: impl Fn(&dyn Fn(&str, &str) -> Ran, &dyn Fn() -> String)) {
    for storage in Storage::BOTH {
        let gateway = Site::new(storage, SUM).serve();
        let import = |content: &str, flags: &str| {
            gateway.site.write("log", content);
            gateway.run(&format!("import log --json {flags}"))
        };
        check(&import, &|| {
            gateway.diff("default");
            rows(&gateway.read("main/players/ana/around"))
        });

        let site = Site::new(storage, SUM);
        let replay = |content: &str, flags: &str| {
            site.write("log", content);
            site.run(&format!("replay log --json --ledger {} {flags}", site.ledger))
        };
        check(&replay, &|| rows(&replay("player,points", "").exits(0).json()["boards"]["main"]));
    }
}

#[test]
fn a_grown_file_counts_only_its_new_rows() {
    each_way(|read, table| {
        read("player,at\nana,2026-01-01\nana,2026-01-01\n", "--set points=1").exits(0);
        let grown = "at;player\n2026-01-01;ana\n2026-01-01;bo\n2026-01-01;ana\n2026-01-01;ana\n";
        assert_like(
            &read(grown, "--set points=1").exits(0).json()["results"],
            json!({ "accepted": 2, "duplicate": 2 }),
        );
        assert_eq!(table(), "1:ana=3 2:bo=1");
    });
}

#[test]
fn a_row_with_no_id_or_time_is_the_same_result_or_another_only_on_the_users_word() {
    each_way(|read, table| {
        let (monday, tuesday) = ("player,points\nana,10\n", "player,points\nbo,7\nana,10\n");
        read(monday, "").exits(0);
        let refusal = read(tuesday, "").exits(2).err;
        ["line 3", "--again", "--source NAME"].iter().for_each(|part| assert_has(&refusal, part));
        assert_eq!(table(), "1:ana=10");

        read(tuesday, "--source tuesday").exits(0);
        read(tuesday, "--source tuesday").exits(0);
        read(&format!("{monday}cy,1"), "--again").exits(0);
        assert_eq!(table(), "1:ana=20 2:bo=7 3:cy=1");
    });
}

#[test]
fn a_file_that_needs_a_scale_records_nothing_without_one() {
    each_way(|read, table| {
        let content = "player,points,at\nana,3,2026-01-01\nbo,1.15,2026-01-01";
        assert_has(&read(content, "").exits(2).err, "line 3: stats.points");
        read(content, "--scale points=100").exits(0);
        assert_eq!(table(), "1:ana=300 2:bo=115");
    });
}

#[test]
fn the_ids_that_ledgers_hold_already_are_still_derived() {
    for gateway in Gateway::on_both(SUM) {
        let plain = |id: &str| json!({ "id": id, "player": "ana", "stats": { "points": 10 } });
        let full = json!({ "tags": { "mode": "'-x" }, "duration_ms": 5, "outcome": "win" });
        gateway.backfill([
            plain("row:e902da384abbb1bdf7530407e8437ba7:0"),
            plain("row:e902da384abbb1bdf7530407e8437ba7:1"),
            with(result("row:65a1fd1e7f38773fa702635d5589585c:0", "Zoë", 1, 36_000), full),
            result("row:a893b34444ef3f6489c73854a933d7b4:0", "'-dash", 2, 86_400),
        ]);
        let before = gateway.top();
        gateway.site.write("plain", "player,points\nana,10\nana,10\n");
        assert_has(&gateway.run("import plain").exits(2).err, "--again");
        assert_has(
            &gateway.run("import plain --again").exits(0).out,
            "0 accepted, 0 held, 0 rejected, 2 duplicate",
        );

        // These were recorded with their apostrophes, so they are known, and differ.
        let header = "Player;At;points;Zed Note;A-b;tags.mode;duration_ms;outcome";
        let escaped = "Zoë;2026-01-01 10:00;1,0;\"x\r\ny\";7;'-x;5;WIN\n'-dash;2026-01-02;2;;;;;";
        gateway.site.write("escaped", format!("{header}\n{escaped}"));
        assert_eq!(gateway.run("import escaped").exits(2).err.matches("already used").count(), 2);
        assert_eq!(gateway.top(), before);
    }
}

#[test]
fn a_pipe_is_checked_and_then_read_whole() {
    let gateway = Gateway::embedded(SUM);
    let pipe = format!(
        "{{ echo player,points,note; seq -f ana,1,%0999.0f 2000; }} | gzip -1 | scoregate import - --url {}",
        gateway.url
    );
    assert_has(&gateway.site.shell(&pipe).out, "2,000 accepted");
}
