//! Deliveries to an endpoint that the test runs on loopback.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::rig::*;
use crate::rules::CAP;

const SECRET: &str = "whsec_c2NvcmVnYXRlIHRlc3RzIHNpZ24gd2l0aCB0aGlz";

/// Keeps every attempt, with its id and whether it was taken.
pub(crate) struct Endpoint {
    attempts: Arc<Mutex<Vec<Value>>>,
    is_up: Arc<AtomicBool>,
    pub(crate) settings: String,
    _runtime: tokio::runtime::Runtime,
}

impl Endpoint {
    pub(crate) fn start(is_up: bool) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let (attempts, is_up) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(AtomicBool::new(is_up)));
        let (kept, up) = (attempts.clone(), is_up.clone());
        let receive = async move |headers: HeaderMap, body: String| {
            standardwebhooks::Webhook::new(SECRET).unwrap().verify(body.as_bytes(), &headers).unwrap();
            let (id, taken) = (headers["webhook-id"].to_str().unwrap(), up.load(Relaxed));
            kept.lock()
                .unwrap()
                .push(with(serde_json::from_str(&body).unwrap(), json!({ "id": id, "taken": taken })));
            if taken { StatusCode::NO_CONTENT } else { StatusCode::INTERNAL_SERVER_ERROR }
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let settings = format!(
            "[webhooks.risk]\nurl = 'http://{}/'\nsecret = '{SECRET}'\n",
            listener.local_addr().unwrap()
        );
        runtime.spawn(async { axum::serve(listener, axum::Router::new().fallback(receive)).await });
        Self { attempts, is_up, settings, _runtime: runtime }
    }

    /// Waits for so many different notices to have been taken.
    pub(crate) fn taken(&self, count: usize) -> Value {
        eventually("the notices arrive", || {
            let mut taken: Vec<_> = self
                .attempts
                .lock()
                .unwrap()
                .iter()
                .filter(|attempt| attempt["taken"] == true)
                .cloned()
                .collect();
            taken.dedup_by_key(|notice| notice["id"].clone());
            (taken.len() >= count).then(|| taken.into())
        })
    }
}

#[test]
fn cases_are_announced_in_order_signed_and_through_an_outage_and_a_crash() {
    for storage in Storage::BOTH {
        let endpoint = Endpoint::start(false);
        let mut gateway = Site::new(storage, &format!("{}{SUM}{CAP}", endpoint.settings)).serve();
        gateway.play("a=500 a=600 honest=1");
        gateway.decide("a", "ban");
        wait_until("it has been retried", || endpoint.attempts.lock().unwrap().len() >= 2);
        let waiting = r#"scoregate_webhook_waiting_timestamp_seconds{game="arena",webhook="risk"}"#;
        assert!(gateway.metric(waiting) > Some(1e9));
        gateway.restart();
        gateway.act("/cases/1/undo");
        endpoint.is_up.store(true, Relaxed);

        let opened = json!({ "type": "case.opened", "id": endpoint.attempts.lock().unwrap()[0]["id"], "data": { "game": "arena", "case": 1, "player": "a", "findings": [{ "rule": "cap" }] } });
        assert_like(
            &endpoint.taken(5),
            json!([opened, { "type": "case.decided", "data": { "status": "banned" } }, { "type": "player.banned" }, { "type": "case.reopened" }, { "type": "player.unbanned" }]),
        );
        wait_until("it is no longer behind", || gateway.metric(waiting) == Some(0.0));
    }
}

#[test]
fn an_endpoint_gets_only_the_events_that_it_names() {
    let endpoint = Endpoint::start(true);
    let gateway = Gateway::embedded(&format!("{}events = ['case.decided']\n{SUM}{CAP}", endpoint.settings));
    gateway.play("a=500");
    gateway.decide("a", "void");
    assert_eq!(column(&endpoint.taken(1), "type"), "case.decided");
    gateway.site.configure(&endpoint.settings.replace(SECRET, "whsec_short"));
    assert_has(&gateway.site.run("check").exits(2).err, "webhooks.risk.secret");
}

#[test]
fn a_failed_delivery_is_logged_with_its_cause() {
    let settings = Endpoint::start(true).settings;
    let gateway = Gateway::embedded(&format!("{settings}{SUM}{CAP}"));
    gateway.play("a=500");
    wait_until("it says why", || gateway.site.read("gateway.log").contains("Connection refused"));
}
