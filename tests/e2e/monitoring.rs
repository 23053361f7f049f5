//! Metrics, alerts and the log.

use serde_json::{Value, json};

use crate::keys::add_key;
use crate::rig::*;
use crate::rules::CAP;

#[test]
fn metrics_count_what_happened_and_include_all_that_the_alerts_name() {
    let (endpoint, over) = (
        crate::webhooks::Endpoint::start(true),
        "[{ name = 's', start = '2026-01-01T00:00:00Z', end = '2026-01-02T00:00:00Z' }]",
    );
    let ended = format!("{}period = {{ seasons = {over} }}\n", SUM.replace("main", "ended"));
    let gateway = Gateway::on_servers(&format!("{}{SUM}{WIDE}{ended}{CAP}", endpoint.settings));
    gateway.play("a=1 b=2 c=500");
    gateway.submit(result(1, "a", 1, 1));
    endpoint.taken(1);
    gateway.request("POST", "/results", "{").is(400);
    gateway.diff("wide");
    gateway.act("/audits");
    for (name, value) in [
        (r#"scoregate_results_total{game="arena",verdict="accepted"}"#, 2.0),
        (r#"scoregate_results_total{game="arena",verdict="rejected"}"#, 1.0),
        (r#"scoregate_results_total{game="arena",verdict="duplicate"}"#, 1.0),
        (r#"scoregate_findings_total{game="arena",rule="cap"}"#, 1.0),
        (r#"scoregate_request_seconds_count{route="/v1/games/{game}/results",status="200"}"#, 4.0),
        (r#"scoregate_commit_results_bucket{game="arena",le="1"}"#, 4.0),
        (r#"scoregate_open_cases{game="arena"}"#, 1.0),
        (r#"scoregate_refused_submissions_total{code="unparseable"}"#, 1.0),
        (r#"scoregate_late_results_total{game="arena",board="ended"}"#, 3.0),
        (r#"scoregate_layout_lag_entries{game="arena",board="main",layout="wide"}"#, 0.0),
    ] {
        assert_eq!(gateway.metric(name), Some(value), "{name}");
    }
    assert!(gateway.metric(r#"scoregate_redis_memory_bytes{ranker="",node=""}"#) > Some(100_000.0));

    let exported = text(&gateway.get("//metrics"));
    for file in ["deploy/alerts.yml", "docs/operations.md"] {
        let content = std::fs::read_to_string(source(file)).unwrap();
        let words = content.split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .filter(|word| word.starts_with("scoregate_"))
            .for_each(|name| assert_has(&exported, &format!("\n{name}")));
    }
}

#[test]
fn the_log_is_json_with_request_ids_and_nothing_private() {
    let site = Site::new(Storage::Servers, &format!("{SUM}{CAP}"));
    let secret = add_key(&site, "admin", "");
    let mut gateway = site.launch(site.command("serve").env("RUST_LOG", "debug"));
    let (client, sent) = (gateway.with_key(&secret), json!({ "device": "private-device" }));
    let sent = with(result("private-id", "private-name", 500, 0), sent);
    let traced =
        client.send(client.prepare("POST", "/results").header("x-request-id", "trace-7").json(&sent));
    assert_eq!(traced.headers["x-request-id"], "trace-7");
    let refused = client.try_post("/results", with(sent, json!({ "device": "private-other" })));
    client.act("/players/private-name/ban");
    client.with_key("private-guess").request("GET", "/boards/main/players/private-name", "").is(401);
    gateway.stop();

    let log = site.read("gateway.log");
    assert!(!log.contains("private") && !log.contains(&secret), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line_of = |id: &str| lines.iter().find(|line| line["request_id"] == id).unwrap();
    assert_like(line_of("trace-7"), json!({ "route": "/v1/games/{game}/results", "status": 200 }));
    assert_like(
        line_of(refused.headers["x-request-id"].to_str().unwrap()),
        json!({ "level": "WARN", "code": "conflict" }),
    );
}
