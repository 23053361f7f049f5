//! The client crate and the load tool, against a real gateway.

use scoregate_client::{Batcher, Client, Error, Verdict};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::keys::add_key;
use crate::rig::{Gateway, SUM, Site, Storage, Trap, assert_has, assert_like, result, with};
use crate::rules::CAP;

#[test]
fn any_number_of_results_is_split_and_answered_in_order() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}"));
    let tags: serde_json::Map<_, _> =
        (0..16).map(|tag| (format!("t{tag}"), "x".repeat(256).into())).collect();
    let mut results: Vec<_> =
        (0..2_100).map(|id| with(result(id, "a", 1, 0), json!({ "tags": tags }))).collect();
    results.extend([result("bad", "", 1, 0), result("high", "b", 500, 0)]);
    let outcomes = Runtime::new()
        .unwrap()
        .block_on(Client::new(&gateway.url, "arena").unwrap().submit_all(&results))
        .unwrap();
    assert!(
        outcomes[..2_100].iter().zip(0..).all(|(outcome, id)| outcome.as_ref().unwrap().id == id.to_string())
    );
    assert_eq!(outcomes[2_100].as_ref().unwrap_err().code, "invalid");
    assert_eq!(outcomes[2_101].as_ref().unwrap().verdict, Verdict::Rejected);
}

#[test]
fn a_result_whose_answer_is_lost_is_retried_until_it_has_counted_once() {
    let mut gateway = Gateway::on_servers(SUM);
    let (runtime, client) = (Runtime::new().unwrap(), Client::new(&gateway.url, "arena").unwrap());
    let mut trap = Trap::set(&gateway.site, "INSERT ON log", "true");
    let sending = runtime.spawn(async move { client.submit(&result(1, "a", 5, 0)).await });
    trap.wait_for_catch();
    gateway.kill();
    drop(trap);
    let back = gateway
        .site
        .launch(&mut gateway.site.command(&format!("serve --listen {}", &gateway.url["http://".len()..])));
    let receipt = runtime.block_on(sending).unwrap().unwrap();
    assert_eq!(back.get(&format!("/boards/main/players/a?min_seq={}", receipt.seq))["score"], 5);
}

#[test]
fn retry_after_is_waited_out_and_a_refusal_is_not_retried() {
    let site = Site::new(Storage::Embedded, SUM);
    let secret = add_key(&site, "slow", "requests_per_second = 1\n");
    let scraper = add_key(&site, "scraper --roles metrics", "");
    let mut gateway = site.serve();
    gateway.client = gateway.with_key(&scraper);
    let client = Client::new(&gateway.url, "arena").unwrap();
    Runtime::new().unwrap().block_on(async {
        assert!(matches!(client.submit(&result(0, "a", 1, 0)).await, Err(Error::Refused(problem)) if problem.status == 401));
        let client = client.with_key(&secret);
        for id in 1..=3 {
            client.submit(&result(id, "a", 1, 0)).await.unwrap();
        }
    });
    let answered = |status| {
        gateway.metric(&format!(
            r#"scoregate_request_seconds_count{{route="/v1/games/{{game}}/results",status="{status}"}}"#
        ))
    };
    assert_eq!(answered(401), Some(1.0));
    assert!(answered(429) <= Some(2.0));
}

#[test]
fn a_batcher_puts_many_callers_in_few_requests() {
    let gateway = Gateway::embedded(SUM);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let answered = runtime.block_on(async {
        let (batcher, mut callers) =
            (Batcher::new(Client::new(&gateway.url, "arena").unwrap()), tokio::task::JoinSet::new());
        for (id, batcher) in (0..500).zip(std::iter::repeat(batcher)) {
            callers.spawn(async move {
                (id, batcher.submit(&result(id, if id == 7 { "" } else { "a" }, 1, 0)).await)
            });
        }
        callers.join_all().await
    });
    answered.into_iter().for_each(|(id, receipt)| {
        assert_eq!(receipt.ok().map(|receipt| receipt.id), (id != 7).then(|| id.to_string()))
    });
    assert!(
        gateway
            .metric(r#"scoregate_request_seconds_count{route="/v1/games/{game}/batches",status="200"}"#)
            .unwrap()
            < 20.0
    );
}

#[test]
fn the_load_tool_sends_every_kind_of_request_and_checks_the_board() {
    let gateway = Gateway::embedded(&format!("{SUM}{CAP}"));
    let load = |more: &str| {
        let traffic =
            "--board main --players 50 --points 100 --seconds 1 --connections 4 --cheaters 0.3 --retries 0.3";
        gateway.site.shell(&format!("scoregate-loadtest {} {traffic} {more}", gateway.url))
    };
    let found = load("--fill --rate 300 --batch 5 --plot latency.svg --json").json();
    assert_like(&found, json!({ "players_checked": 350, "shed": 0 }));
    assert!(
        found["results"]["rejected"].as_u64() > Some(0)
            && found["requests"]["rank"]["p99_ms"].as_f64() > Some(0.0),
        "{found}"
    );
    assert_has(&gateway.site.read("latency.svg"), "99.9%");
    assert_has(&load("--bare").out, "agrees with the receipts for all 350 players");
}
