//! `import`, `export`, `top` and `rank`.

use serde_json::json;

use crate::periods::DAILY;
use crate::rig::*;

#[test]
fn an_interrupted_import_is_simply_run_again() {
    let mut gateway = Gateway::on_servers(SUM);
    let lines: String = (0..5_000).map(|row| format!("p{};{};2,0\r\n", row % 10, time(row / 20))).collect();
    gateway.site.write("log.csv", format!("\u{feff}Results\r\n Player ;AT;Points\r\n{lines}p0;never;1\r\n"));
    let mut trap = Trap::set(&gateway.site, "INSERT ON log", "NEW.seq > 3000");
    let mut import = gateway.site.command("import log.csv --decimal comma");
    import.env("SCOREGATE_URL", &gateway.url);
    let import = std::thread::spawn(move || Site::finish(&mut import));
    trap.wait_for_catch();
    gateway.kill();
    assert_has(&import.join().unwrap().exits(2).err, "running this again is safe");
    drop(trap);
    gateway.restart();

    let again = gateway.run("import log.csv --decimal comma --json").exits(2);
    assert_has(&again.err, "log.csv, line 5003: at");
    let [accepted, duplicate] =
        ["accepted", "duplicate"].map(|kind| again.json()["results"][kind].as_u64().unwrap());
    assert!(duplicate >= 2_000 && accepted + duplicate == 5_000, "{}", again.out);
    wait_until("each row counts once", || {
        column(&gateway.read("main/top")["entries"], "score") == ["1000"; 10].join(" ")
    });
}

#[test]
fn a_table_is_printed_and_exported_whole() {
    let gateway = Gateway::embedded(&format!("{SUM}{DAILY}then = [{{ stat = 'level' }}]\nsettle = 'manual'"));
    gateway.backfill((1..=2_100).map(|id| result(id, &format!("p{id}"), -id, id)).chain([result(
        0,
        "=cmd(), \"x\"",
        1,
        0,
    )]));
    gateway.read("main/top");
    let run = |line: &str| gateway.run(&format!("{line} --period 2026-01-01"));
    assert_has(&run("top main -n 2").exits(0).out, "main, 2026-01-01: 2,101 players");
    assert_like(&run("rank main p7 --json").exits(0).json(), json!({ "rank": 8, "score": -7 }));
    assert_has(&run("rank main p7").exits(0).out, "p7");
    assert_has(&run("rank main p7 --around 1").exits(0).out, "p8");
    assert_has(&run("rank main ghost").exits(2).err, "not listed");

    let live = run("export main").exits(0).out;
    let start = "rank,player,score,achieved_at,then_1\n1,\"'=cmd(), \"\"x\"\"\",1,2026-01-01T00:00:00.000Z,0\n2,p1,-1,";
    assert!(live.starts_with(start) && live.lines().count() == 2_102, "{live:.200}");
    run("export main --settled -o prizes.csv").exits(2);
    assert!(!gateway.site.path("prizes.csv").exists() && !gateway.site.path("prizes.csv.partial").exists());
    run("settle main").exits(0);
    assert_has(&run("export main --settled -o prizes.csv").exits(0).err, "revision 1 (NOT final), checksum ");
    assert!(gateway.site.read("prizes.csv") == live);
    run("export main -o table.jsonl").exits(0);
    let last = serde_json::from_str(gateway.site.read("table.jsonl").lines().last().unwrap()).unwrap();
    assert_like(&last, json!({ "rank": 2_101, "player": "p2100" }));
}

#[test]
fn every_name_comes_back_from_an_export() {
    let names = ["-dash", "@ana", " pad ", "pad", "'-dash", "' pad '", "'tis", " \"q\"", "=1\u{a0}"];
    for storage in Storage::BOTH {
        let [from, to] = [(); 2].map(|()| Site::new(storage, SUM).serve());
        from.submit_all((0..).zip(names).map(|(id, name)| result(id, name, -id, id)));
        from.read("main/top");
        let flags = "--column points=score --column at=achieved_at";
        let sheet = from.run("export main").exits(0).out;
        for row in csv::Reader::from_reader(sheet.as_bytes()).records() {
            assert!(!row.unwrap()[1].trim().starts_with(['=', '+', '-', '@']), "{sheet}");
        }
        to.site.write("table.csv", sheet);
        to.run(&format!("import table.csv {flags}")).exits(0);
        to.diff("default");
        assert_eq!(to.top(), from.top());

        to.site.write("table.jsonl", from.run("export main --json").exits(0).out);
        let replayed = to.run(&format!("replay table.jsonl --json {flags}")).exits(0).json();
        assert_eq!(rows(&replayed["boards"]["main"]), from.top());
    }
}
