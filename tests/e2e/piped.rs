//! `import -`, fed by a program that goes on running.

use std::io::Write;
use std::process::Stdio;

use crate::periods::DAILY;
use crate::rig::*;

fn importer(gateway: &Gateway, flags: &str) -> Child {
    let errors = std::fs::File::create(gateway.site.path("errors")).unwrap();
    Child::of(
        gateway
            .site
            .command(&format!("import - --url {} {flags}", gateway.url))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(errors),
    )
}

fn feed(importer: &mut Child, text: &str) {
    importer.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
}

fn shows(gateway: &Client, top: &str) {
    wait_until(top, || {
        Some(gateway.request("GET", "/boards/main/top", ""))
            .filter(|answer| answer.status == 200)
            .is_some_and(|answer| rows(&answer.body) == top)
    });
}

#[test]
fn lines_are_sent_as_they_come_through_bad_ones_new_keys_and_an_outage() {
    let mut gateway =
        Gateway::embedded(&format!("top_cache = '0s'\n{SUM}{}{DAILY}", SUM.replace("main", "daily")));
    let mut importer = importer(&gateway, "--live");
    let bad = r#"{"id":8,"player":"a","Player":"b"}"#;
    feed(
        &mut importer,
        &format!(
            "{bad}\n{}\n{}\n{{\"id\":2,",
            result(1, "a", 5, 0),
            with(result(9, "a", 0, 0), serde_json::json!({ "stats": { "points": 1.5 } }))
        ),
    );
    shows(&gateway, "1:a=5");
    feed(
        &mut importer,
        "\"player\":\"b\",\"stats\":{\"points\":7},\"tags\":{\"map\":\"dust\"}}\r\nnot JSON\n{\"id\":3,\"Player\":\"c\"}\n",
    );
    shows(&gateway, "1:b=7 2:a=5");
    assert_eq!(
        [&gateway.get("/results/1")["late"][0], &gateway.get("/results/2")["tags"]["map"]],
        ["daily", "dust"]
    );

    gateway.kill();
    feed(&mut importer, &format!("{}\n", result(4, "a", 5, 0)));
    let back = gateway
        .site
        .launch(&mut gateway.site.command(&format!("serve --listen {}", &gateway.url["http://".len()..])));
    shows(&back, "1:a=10 2:b=7");
    drop(importer.0.stdin.take());
    assert_eq!(importer.0.wait().unwrap().code(), Some(2));
    ["line 1", "line 3", "line 5", "line 6"]
        .iter()
        .for_each(|line| assert_has(&gateway.site.read("errors"), line));
}

#[test]
fn one_line_with_nested_stats_leaves_the_flat_ones_after_it_readable() {
    let gateway = Gateway::embedded(&format!("top_cache = '0s'\n{SUM}"));
    let mut importer = importer(&gateway, "--live");
    let flat = |id: i64| format!("{}\n", serde_json::json!({ "id": id, "player": "a", "points": 1 }));
    feed(&mut importer, &flat(1));
    shows(&gateway, "1:a=1");
    feed(&mut importer, &format!("{{\"id\":2,\"player\":\"b\",\"stats\":{{\"level\":3}}}}\n{}", flat(3)));
    shows(&gateway, "1:a=2");
}

#[test]
fn a_csv_stream_stops_at_a_number_of_another_scale_and_rows_without_ids_wait_for_the_end() {
    let gateway = Gateway::embedded(&format!("top_cache = '0s'\n{SUM}"));
    let mut with_ids = importer(&gateway, "");
    feed(&mut with_ids, "id,player,points\n1,a,5\n");
    shows(&gateway, "1:a=5");
    feed(&mut with_ids, "2,a,1\n3,a,1.5\n4,a,1\n");
    assert_eq!(with_ids.0.wait().unwrap().code(), Some(2));
    assert_has(&gateway.site.read("errors"), "stopped at line 4");
    shows(&gateway, "1:a=6");

    let mut without = importer(&gateway, "");
    feed(&mut without, "player,points\nb,1\n");
    wait_until("it says so", || gateway.site.read("errors").contains("once the input ends"));
    feed(&mut without, "b,1\n");
    drop(without.0.stdin.take());
    assert!(without.0.wait().unwrap().success());
    shows(&gateway, "1:a=6 2:b=2");
}
