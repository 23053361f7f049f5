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
    });
    let as_json: Vec<_> = as_json.collect();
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
        (CLEAN.replace("1200", "1.2E+03").replace(",7", ",7e0"), ""),
        (CLEAN.replace(",Zoë,", ", \"Zoë\" ,"), ""),
        (
            CLEAN
                .replace("points\n", "points,note\n")
                .replace("00\n", "00,\"a\n\"\"b\"\",\r\nc\"\n")
                .replace(",7", ",7,"),
            "",
        ),
        (format!("```csv\n{CLEAN}\u{feff}id,player,at,points\n```"), ""),
        (as_json.join("\r\n\r\n"), ""),
        (as_json.join("\r"), ""),
        (format!("[{}]", as_json.join(",")), ""),
        (format!("// Season 1\n[\n{}\n]\n", as_json.join(",\n")), ""),
        (as_json.join("\n").replace(',', ",\n  "), ""),
        (as_json.join("\n").replace("\"player\"", "\"name\""), "--column player=name"),
        (as_json.join("\n").replace("\"1200\"", "1.200").replace("\"7\"", "7e-3"), "--scale points=1000"),
        (as_json.join("\n").replace("\"stats\":{", "").replace("}}", "}"), ""),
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
        ("9,x,,900", "at: is blank"),
        ("9,x,46115,1", "--dates serial"),
        ("9,x,2026-01-01,1:27.452", "--scale points=1000"),
        ("9,\"x,2026-01-01,1", "quote in cell 2 that is not closed"),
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
        (b"[{\"id\": 1}]", "--column player="),
        (b"[{\"id\": 1},\n{\"id\": 2}", "line 2: the array is cut short"),
        (b"[{\"id\": 1},\n{\n\"id\": NaN}]", "line 3: is not valid JSON"),
        (b"[\n/* old */ {\"id\": 1}\n]", "line 2: is not valid JSON"),
        (b"ana,10\nbo,5", "--no-header"),
        (b"PK\x03\x04\0\0", "workbook"),
        (b"name,points\na,1", "--column player="),
        (b"player,score\na,1", "--column STAT="),
        (b"player,points\nZo\xeb,1", "UTF-8"),
    ] {
        assert_has(&replay(content, "").exits(2).err, expected);
    }
}

fn board(ran: &Ran) -> String {
    rows(&ran.json()["boards"]["main"])
}

#[test]
fn a_row_with_no_time_among_rows_with_one_is_refused() {
    let json = |first: &str| {
        format!(
            "\n{{\"player\":\"old\",\"points\":900{first}}}\n{{\"player\":\"old\",\"points\":100,\"at\":\"2019-05-01\"}}"
        )
    };
    let sheet = "player,points,at\nold,900,\nold,100,2019-05-01".into();
    for content in [sheet, json(""), json(",\"at\":null"), json(",\"at\":\"\"")] {
        let ran = replay(content, "").exits(2);
        assert_has(&ran.err, "line 2: at: is blank");
        assert_eq!(board(&ran), "1:old=100");
    }
    let correction = "id,player,points,at,replaces\n1,old,900,2019-05-01,\n2,old,100,,1";
    assert_eq!(board(&replay(correction, "").exits(0)), "1:old=100");
}

#[test]
fn a_board_with_periods_has_no_time_or_zone_guessed_for_it() {
    let site =
        Site::new(Storage::Embedded, &format!("{SUM}period = {{ every = '1 day', zone = 'America/Lima' }}"));
    let gateway = site.serve();
    site.write("log", "player,points,date\nana,1,2026-01-02");
    for command in ["replay", "import"] {
        assert_has(&gateway.run(&format!("{command} log")).exits(2).err, "--column at=\"date\"");
        assert_has(
            &gateway.run(&format!("{command} log --column at=date")).exits(2).err,
            "--zone America/Lima",
        );
    }
    let period = |flags| {
        site.run(&format!("replay log --json {flags}")).exits(0).json()["boards"]["main"]["period"].clone()
    };
    assert_eq!(period("--column at=date --zone America/Lima")["name"], "2026-01-02");
    assert_eq!(period("--column at=date --zone UTC")["name"], "2026-01-01");
    assert_ne!(period("--set at=now")["name"], "2026-01-02");
}

#[test]
fn lap_times_and_the_numbers_that_programs_print_are_read_exactly() {
    for (cell, flags, expected) in [
        ("1:27.452", "--scale points=1000", 87_452),
        ("1:02:03.5", "--scale points=1000", 3_723_500),
        ("4min:56sec:528ms", "--scale points=1000", 296_528),
        ("1e+05", "", 100_000),
        ("7.5E+01", "", 75),
        ("119.96000000000001", "--scale points=100", 11_996),
    ] {
        let ran = replay(format!("player,points,duration_ms\nana,{cell},1:27.452"), flags).exits(0);
        assert_eq!(board(&ran), format!("1:ana={expected}"));
    }
    assert_has(&replay("player,points\nana,119.965", "--scale points=100").exits(2).err, "points=1000");
}

#[test]
fn a_file_with_no_header_is_read_by_number_and_only_when_asked() {
    let columns = "--column player=2 --column points=3 --scale points=10";
    for content in ["1,2,3\n2,a|b,1.5\n", "1;2;3,0\n2;a|b;1,5\n", "1\t2\t3\n2\ta|b\t1.5"] {
        assert_eq!(board(&replay(content, &format!("{columns} --no-header")).exits(0)), "1:2=30 2:a|b=15");
        assert_has(&replay(content, columns).exits(2).err, "--no-header");
    }
    assert_has(&replay("ana,1", "--no-header --column player=3").exits(2).err, "numbered 1 to 2");
}

#[test]
fn keys_that_no_field_reads_are_named_in_a_note() {
    let objects = [
        json!({ "id": 1, "player": " ana", "stats": { "points": 5 } }),
        json!({ "id": 2, "player": "bo", "stats": { "points": 7, "ping": 9 }, "level": "info", "seen": [1] }),
    ];
    for content in [format!("{}\n{}", objects[0], objects[1]), format!("{:#}", json!(objects))] {
        let ran = replay(content, "").exits(0);
        assert_has(&ran.err, r#"note: ignoring the column(s) "level", "seen", "stats.ping""#);
        assert_eq!(board(&ran), "1:bo=7 2: ana=5");
    }
}

#[test]
fn a_row_of_totals_is_not_a_player() {
    let ran = replay("player,points\nTotal,1\nana,5\nbo,7\nTotal,13", "").exits(2);
    assert_has(&ran.err, "line 5: player: \"Total\" has the sum of the rows above");
    assert_eq!(board(&ran), "1:bo=7 2:ana=5 3:Total=1");
}

#[test]
fn a_stray_quote_costs_only_its_own_line() {
    let ran = replay("player,points,note\na,1,\"oops\nb,2,\nc,3,\"x, y\"\nd,4,\"again\ne,5,", "").exits(2);
    ["line 2: row: has a quote", "line 5: row: has a quote"]
        .iter()
        .for_each(|part| assert_has(&ran.err, part));
    assert_eq!(board(&ran), "1:e=5 2:c=3 3:b=2");
}

#[test]
fn a_line_without_end_is_refused_in_little_memory() {
    let site = Site::new(Storage::Embedded, SUM);
    let wide_rows = format!("ana,1,{}\n", "x".repeat(50_000)).repeat(3_000);
    for (content, reason, accepted) in [
        (format!("\"{wide_rows}"), "has a quote", 2_999),
        (",".repeat(100 << 20) + "\nana,1,", "is longer than the limit", 1),
        (",".repeat(1 << 20) + "\nana,1,", "has more than the limit", 1),
    ] {
        site.write("log", format!("player,points,note\n{content}"));
        let ran = Site::finish(&mut site.bash("ulimit -d 1048576; scoregate replay log --json")).exits(2);
        assert_has(&ran.err, &format!("line 2: row: {reason}"));
        assert_like(&ran.json()["results"], json!({ "accepted": accepted, "invalid": 1 }));
    }
}

#[test]
fn a_flag_that_does_not_apply_is_refused() {
    let timeless = "player,points\nana,1";
    for (content, flags, expected) in [
        (r#"{"player":"ana","points":1}"#, "--no-header", "--no-header does not apply"),
        (timeless, "--zone Asia/Seoul", "--zone does not apply"),
        (timeless, "--dates dmy", "--dates does not apply"),
        (timeless, "--scale coins=10", "--scale coins does not apply"),
        (timeless, "--scale points=10 --scale points=100", "a second time"),
        (timeless, "--column coins=points --set coins=1", "a second time"),
        (timeless, "--set outcome=won", "--set outcome"),
        (timeless, "--again", "without --ledger"),
        (CLEAN, "--source a --ledger sqlite://kept.db", "--source does not apply"),
        (CLEAN, "--again --ledger sqlite://kept.db", "--again does not apply"),
    ] {
        assert_has(&replay(content, flags).exits(2).err, expected);
    }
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
