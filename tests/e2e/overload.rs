//! Too much, too large and too slow.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Map, Value, json};

use crate::rig::*;

fn begin(gateway: &Gateway, request: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&gateway.url["http://".len()..]).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    stream.write_all(request).ok();
    stream
}

/// All that comes until the gateway hangs up, which it must.
fn rest(mut stream: TcpStream) -> String {
    let mut answer = Vec::new();
    let ended = stream.read_to_end(&mut answer).map_err(|error| error.kind());
    assert_ne!(ended, Err(std::io::ErrorKind::WouldBlock), "it was not cut off");
    String::from_utf8(answer).unwrap()
}

fn head(game: &str, length: usize) -> String {
    format!("POST /v1/games/{game}/batches HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

#[test]
fn slow_and_endless_requests_are_cut_off() {
    let gateway = Gateway::embedded(&format!("request_timeout = '1s'\n{SUM}"));
    let long_head = format!("GET /healthz HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(200_000));
    let begun = ["", "POST /v1/ga", &(head("arena", 100) + "{"), &head("arena", 1 << 40), &long_head];
    let answers = begun.map(|request| begin(&gateway, request.as_bytes())).map(rest);
    assert_eq!(
        answers.each_ref().map(|answer| answer.split(' ').nth(1).unwrap_or("")),
        ["", "", "408", "413", "431"]
    );
    assert_has(&answers[2], "request_timeout");
}

#[test]
fn a_result_that_the_ledger_sits_on_gets_a_503_and_counts_once() {
    let gateway = Gateway::on_servers(&format!("request_timeout = '1s'\n{SUM}"));
    let trap = Trap::set(&gateway.site, "INSERT ON log", "true");
    assert_eq!(gateway.try_post("/results", result(1, "a", 1, 0)).is(503)["code"], "ledger_unavailable");
    drop(trap);
    gateway.submit_until_taken(&result(1, "a", 1, 0));
    assert_eq!(gateway.top(), "1:a=1");
}

#[test]
fn every_limit_is_refused_under_a_memory_cap() {
    let site = Site::new(Storage::Embedded, &format!("{SUM}initial_layout = 'wide'\n{WIDE}"));
    let gateway =
        site.launch(&mut site.bash("ulimit -d 262144; TOKIO_WORKER_THREADS=2 exec scoregate serve"));
    // Each is as far over its limit as fits in a body.
    let many =
        |value: Value| (0..500_000).map(|name| (format!("n{name}"), value.clone())).collect::<Map<_, _>>();
    let changed = |change| with(result(1, "a", 1, 0), change).to_string();
    let (long, zeros) = ("x".repeat(8_000_000), "0,".repeat(4_000_000));
    let shards = json!({ "stats": ["points"], "boards": { "b": { "stat": "points", "operator": "sum", "layouts": { "w": { "sharding": "hash", "shards": 1u64 << 40 } } } } });
    let refusals = [
        ("POST", "/results", " ".repeat(30 << 20), 413, "8 MiB"),
        ("POST", "/batches", format!(r#"{{"results":[{zeros}0]}}"#), 413, "5000"),
        ("POST", "/boards/main/lookup", format!(r#"{{"players":[{zeros}0]}}"#), 413, "1000"),
        ("POST", "/results", changed(json!({ "id": long })), 422, "256"),
        ("POST", "/results", changed(json!({ "player": long })), 422, "256"),
        ("POST", "/results", changed(json!({ "match": long })), 422, "256"),
        ("POST", "/results", changed(json!({ "device": long })), 422, "256"),
        ("POST", "/results", changed(json!({ "tags": { "t": long } })), 422, "256"),
        ("POST", "/results", changed(json!({ "stats": many(json!(1)) })), 422, "32"),
        ("POST", "/results", changed(json!({ "tags": many(json!("x")) })), 422, "16"),
        ("GET", "/boards/main/top?limit=99999999999", String::new(), 422, "1000"),
        ("GET", "/boards/main/top?offset=99999999999", String::new(), 422, "10000"),
        ("GET", "/boards/main/players/a/around?span=99999999999", String::new(), 422, "100"),
        ("PUT", "/definition", shards.to_string(), 422, "256"),
    ];
    for (method, path, body, status, limit) in refusals {
        gateway.request(method, path, body).refuses(status, limit);
    }
    gateway.play("a=1");
    assert_eq!(gateway.top(), "1:a=1");
}

#[test]
fn a_flood_of_one_game_is_shed_and_leaves_another_alone() {
    let quiet = "[games.quiet]\nstats = ['points']\nboards.main = { stat = 'points', operator = 'sum' }";
    let gateway = Gateway::on_servers(&format!("{SUM}{quiet}"));
    let other = gateway.in_game("quiet");
    let batch = |number: i64, size: i64| json!({ "results": (0..size).map(|id| result(number * size + id, "a", 1, 0)).collect::<Vec<_>>() });

    let unfinished = head("arena", 8 << 20) + &" ".repeat((8 << 20) - 1);
    let mut hogs = Vec::from([(); 3].map(|()| begin(&gateway, unfinished.as_bytes())));
    let padded = " ".repeat(10_000);
    let is_full = || gateway.request("POST", "/batches", padded.clone()).status == 503;
    // Four fill it, but a probe can take the room that one's last bytes need, and that one is then shed.
    wait_until("the other game is served while this one's bodies fill their room", || {
        hogs.push(begin(&gateway, unfinished.as_bytes()));
        let was_full = is_full();
        other.post("/batches", batch(0, 1_000));
        was_full && is_full()
    });
    drop(hogs);
    wait_until("the room is given back", || {
        gateway.request("POST", "/batches", padded.clone()).status == 400
    });

    let trap = Trap::set(&gateway.site, "INSERT ON log", "NEW.game = 1");
    let (statuses, answered) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for number in 0..10 {
            let (client, statuses) = (gateway.client.clone(), statuses.clone());
            scope.spawn(move || statuses.send(client.try_post("/batches", batch(number, 5_000))));
        }
        assert_eq!(answered.recv().unwrap().is(503)["code"], "overloaded");
        other.post("/batches", batch(1, 1_000));
        assert_eq!(other.top(), "1:a=2000");
        drop(trap);
    });
    let taken = answered.try_iter().filter(|answer| answer.status == 200).count();
    assert_eq!(gateway.top(), format!("1:a={}", 5_000 * taken));
}

#[test]
fn a_connection_past_the_limit_is_closed_and_the_others_are_served() {
    let site = Site::new(Storage::Embedded, &format!("request_timeout = '5m'\n{SUM}"));
    let gateway = site.launch(&mut site.bash("ulimit -n 12000; ulimit -S -n 1024; exec scoregate serve"));
    // In a shell, which can raise its own limit on open files.
    let script = format!(
        r"ulimit -n 11000
        for _ in {{1..10001}}; do allowed=${{extra-}}; exec {{extra}}<>/dev/tcp/{}; done
        timeout 60 cat <&$extra
        printf 'GET /healthz HTTP/1.0\r\nhost: localhost\r\n\r\n' >&$allowed; timeout 60 cat <&$allowed",
        gateway.url["http://".len()..].replace(':', "/")
    );
    assert!(site.shell(&script).out.starts_with("HTTP/1.0 200"));
    wait_until("there is room again", || gateway.prepare("GET", "//healthz").send().is_ok());
    assert!(gateway.metric("scoregate_connections_refused_total") >= Some(1.0));
}
