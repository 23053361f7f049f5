//! `scoregate replay` on small files, as people save them.

use serde_json::json;

use crate::rig::*;

const CLEAN: &str = "id,player,at,points\n1,Zoë,2026-01-01T00:00:01Z,1200\n2,bo,2026-01-13T00:00:02Z,1200\n3,cy,2026-01-14T00:00:03Z,7\n";

fn replay(content: impl AsRef<[u8]>, flags: &str) -> Ran {
    let site = Site::new(Storage::Embedded, SUM);
    site.write("log", content);
    site.run(&format!("replay log --json {flags}"))
}

#[test]
fn a_file_saved_another_way_gives_the_same_board() {
    let expected = replay(CLEAN, "").exits(0).json();
    assert_eq!(rows(&expected["boards"]["main"]), "1:Zoë=1200 2:bo=1200 3:cy=7");
    let utf_16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let as_json = CLEAN.lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split(',').collect();
        json!({ "id": cells[0], "player": cells[1], "at": cells[2], "stats": { "points": cells[3] } })
            .to_string()
            + "\r\n\r\n"
    });
    let first_time = "2026-01-01T00:00:01Z";
    let texts = [
        (format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")), ""),
        (CLEAN.replace(',', ";"), ""),
        (CLEAN.replace(',', "\t"), ""),
        (CLEAN.replace("id,player,at,points", " ID , Player,AT,Points "), ""),
        (format!("Season 1, final\n\n{}", CLEAN.replace("\n2", "\n\n,,,\n2")), ""),
        (CLEAN.replace("1200", "1200.0"), ""),
        (CLEAN.replace("1200", "\"1,200\""), "--decimal point"),
        (CLEAN.replace("1200", "1.2").replace(",7", ",0.007"), "--scale points=1000"),
        (CLEAN.replace("player", "name"), "--column player=name"),
        (CLEAN.replace(first_time, "2026-01-01 00:00:01"), ""),
        (CLEAN.replace(first_time, "2026-01-01 09:00:01"), "--zone Asia/Seoul"),
        (CLEAN.replace(first_time, "1767225601"), ""),
        (CLEAN.replace(first_time, "1767225601000"), ""),
        (CLEAN.replace(first_time, "1767225601000000"), ""),
        (CLEAN.replace("2026-01-13T00:00:02Z", "13/01/2026 00:00:02"), ""),
        (as_json.collect(), ""),
    ];
    for (content, flags) in
        texts.into_iter().map(|(text, flags)| (text.into_bytes(), flags)).chain([(utf_16, "")])
    {
        assert_eq!(
            replay(&content, flags).exits(0).json(),
            expected,
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn a_bad_or_ambiguous_row_is_named_and_the_rest_go_in() {
    for (row, expected) in [
        ("9,x,2026-01-01,lots", "stats.points"),
        ("9,x,2026-01-01,\"1,200\"", "--decimal"),
        ("9,x,2026-01-01,1.5", "--scale"),
        ("9,x,03/04/2026,1", "--dates"),
        ("9,,2026-01-01,1", "player"),
        ("9,x,2026-01-01,1,2", "5 cells"),
        ("1,Zoë,2026-01-01T00:00:01Z,5", "already used"),
    ] {
        let ran = replay(CLEAN.replace("\n3", &format!("\n\n{row}\n3")).replace('\n', "\r\n"), "").exits(2);
        assert_has(&ran.err, "log, line 5: ");
        assert_has(&ran.err, expected);
        assert_like(&ran.json()["results"], json!({ "accepted": 3, "invalid": 1 }));
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    for (content, expected) in [
        (&b""[..], "empty"),
        (b"[{\"id\": 1}]", "JSON array"),
        (b"PK\x03\x04\0\0", "workbook"),
        (b"name,points\na,1", "--column player="),
        (b"player,score\na,1", "--column STAT="),
        (b"player,points\nZo\xeb,1", "UTF-8"),
    ] {
        assert_has(&replay(content, "").exits(2).err, expected);
    }
}

#[test]
fn without_ids_a_grown_file_counts_only_its_new_rows() {
    let site = Site::new(Storage::Embedded, SUM);
    let line = format!("replay log --json --set points=1 --ledger {}", site.ledger);
    site.write("log", "player,at\na,2026-01-01\na,2026-01-01\n");
    site.run(&line).exits(0);
    site.write("log", "at;player\n2026-01-01;a\n2026-01-01;b\n2026-01-01;a\n2026-01-01;a\n");
    let grown = site.run(&line).exits(0).json();
    assert_like(&grown["results"], json!({ "accepted": 2, "duplicate": 2 }));
    assert_eq!(rows(&grown["boards"]["main"]), "1:a=3 2:b=1");
}

#[test]
fn a_replay_leaves_the_configured_storage_alone_and_exits_as_diff_does() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}[boards.main.layouts.bare]\nencoding = 'plain'"));
    site.write("log", CLEAN);
    let ran = Site::finish(site.command("replay log --html out.html").env("SCOREGATE_LEDGER", &site.ledger))
        .exits(1);
    assert_has(&ran.out, "tie_order");
    assert_has(&site.read("out.html"), "Zoë");
    assert!(!site.path("ledger.db").exists());
}

#[test]
fn a_replay_ends_probations_by_the_logs_own_clock() {
    let site = Site::new(
        Storage::Embedded,
        &format!("{SUM}[rules.young]\nkind = 'new_account'\nmin_age = '2d'\nfallback = 'first_seen'"),
    );
    site.write("log", CLEAN);
    let summary = site.run("replay log --json").exits(0).json();
    assert_eq!(
        (rows(&summary["boards"]["main"]).as_str(), &summary["rules"]),
        ("1:Zoë=1200", &json!({ "young": 3 }))
    );
}
