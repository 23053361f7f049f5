//! A client that remembers its last write, so that its reads reflect it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{assert_has, eventually, items, result, rows, text, wait_until};

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) url: String,
    http: reqwest::blocking::Client,
    game: String,
    secret: Option<String>,
    last_seq: Arc<AtomicI64>,
    played: Arc<AtomicI64>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    /// 0 if none came.
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// A string, if it is not JSON.
    pub(crate) body: Value,
}

impl Answer {
    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.3000}", self.body.to_string());
        self.body
    }

    #[track_caller]
    pub(crate) fn refuses(self, status: u16, naming: &str) -> Value {
        assert_eq!(
            self.headers["content-type"],
            "application/problem+json",
            "{:.3000}",
            self.body.to_string()
        );
        let problem = self.is(status);
        assert_has(&text(&problem["detail"]), naming);
        problem
    }
}

impl Client {
    pub(crate) fn new(url: &str) -> Self {
        #[allow(deprecated, reason = "the same provider as the product's")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]);
        let http = http.redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(120));
        let (last_seq, played) = Default::default();
        Self {
            url: url.into(),
            http: http.build().unwrap(),
            game: "arena".into(),
            secret: None,
            last_seq,
            played,
        }
    }

    pub(crate) fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    pub(crate) fn with_key(&self, secret: &str) -> Self {
        Self { secret: Some(secret.into()), ..self.clone() }
    }

    pub(crate) fn in_game(&self, game: &str) -> Self {
        Self { game: game.into(), last_seq: Arc::default(), ..self.clone() }
    }

    pub(crate) fn last_seq(&self) -> i64 {
        self.last_seq.load(Relaxed)
    }

    /// `path` is under the game, or under the root if it begins with two slashes.
    pub(crate) fn prepare(&self, method: &str, path: &str) -> RequestBuilder {
        let url = match path.strip_prefix("//") {
            Some(path) => format!("{}/{path}", self.url),
            None => format!("{}/v1/games/{}{path}", self.url, self.game),
        };
        let request = self.http.request(method.parse().unwrap(), url);
        self.secret.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub(crate) fn send(&self, request: RequestBuilder) -> Answer {
        let answer = request.send().and_then(|response| {
            let (status, headers, text) =
                (response.status().as_u16(), response.headers().clone(), response.text()?);
            Ok(Answer { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) })
        });
        let answer = answer.unwrap_or_else(|error| Answer {
            status: 0,
            headers: HeaderMap::new(),
            body: format!("{error:?}").into(),
        });
        let receipts = answer.body["receipts"].as_array().into_iter().flatten();
        let written = receipts.chain([&answer.body]).filter_map(|receipt| receipt["seq"].as_i64());
        self.last_seq.fetch_max(written.max().unwrap_or(0), Relaxed);
        answer
    }

    pub(crate) fn request(
        &self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::blocking::Body>,
    ) -> Answer {
        self.send(self.prepare(method, path).body(body))
    }

    pub(crate) fn try_post(&self, path: &str, body: Value) -> Answer {
        self.request("POST", path, body.to_string())
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).is(200)
    }

    /// A POST that needs no body.
    #[track_caller]
    pub(crate) fn act(&self, path: &str) -> Value {
        self.post(path, json!({}))
    }

    /// `done` is the answer to a decision.
    pub(crate) fn try_undo(&self, done: &Value) -> Answer {
        self.try_post(&format!("/decisions/{}/undo", done["decision"]), json!({}))
    }

    #[track_caller]
    pub(crate) fn undo(&self, done: &Value) -> Value {
        self.try_undo(done).is(200)
    }

    #[track_caller]
    pub(crate) fn submit_until_taken(&self, sent: &Value) {
        super::wait_until("it is acknowledged", || self.try_post("/results", sent.clone()).status == 200);
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.request("GET", path, "").is(200)
    }

    /// Reads a board as of this client's last write, asking again while the answer is 503.
    pub(crate) fn try_read(&self, method: &str, path: &str, body: &str) -> Answer {
        eventually("the board can be read", || {
            let request =
                self.prepare(method, &format!("/boards/{path}")).query(&[("min_seq", self.last_seq())]);
            Some(self.send(request.body(body.to_owned()))).filter(|answer| answer.status != 503)
        })
    }

    #[track_caller]
    pub(crate) fn read(&self, path: &str) -> Value {
        self.try_read("GET", path, "").is(200)
    }

    #[track_caller]
    pub(crate) fn lookup(&self, board: &str, players: &[&str]) -> Value {
        self.try_read("POST", &format!("{board}/lookup"), &json!({ "players": players }).to_string()).is(200)
    }

    #[track_caller]
    pub(crate) fn top(&self) -> String {
        rows(&self.read("main/top"))
    }

    /// Every entry, by following cursors from `first_page`, which has a query.
    pub(crate) fn all_entries(&self, first_page: &str) -> Vec<Value> {
        let (mut entries, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.read(&format!("{first_page}{cursor}"));
            entries.extend_from_slice(items(&page["entries"]));
            let Some(next) = page["next"].as_str() else { return entries };
            cursor = format!("&cursor={next}");
        }
    }

    #[track_caller]
    pub(crate) fn submit(&self, result: Value) -> Value {
        self.post("/results", result)
    }

    /// Returns the receipts, of which none may be an error.
    pub(crate) fn submit_all(&self, results: impl IntoIterator<Item = Value>) -> Value {
        self.send_batches("/batches", results)
    }

    pub(crate) fn backfill(&self, results: impl IntoIterator<Item = Value>) -> Value {
        self.send_batches("/batches?backfill=true", results)
    }

    fn send_batches(&self, path: &str, results: impl IntoIterator<Item = Value>) -> Value {
        let (results, mut receipts): (Vec<_>, _) = (results.into_iter().collect(), Vec::new());
        for batch in results.chunks(2_000) {
            receipts.extend_from_slice(items(&self.post(path, json!({ "results": batch }))["receipts"]));
        }
        assert_eq!(receipts.iter().find(|receipt| receipt.get("error").is_some()), None);
        receipts.into()
    }

    /// Submits `a=5 b=3` one at a time and a second apart, with the ids 1, 2 and so on.
    pub(crate) fn play(&self, script: &str) -> Value {
        let receipts = script.split_whitespace().map(|turn| {
            let ((player, points), number) =
                (turn.split_once('=').unwrap(), self.played.fetch_add(1, Relaxed) + 1);
            self.submit(result(number, player, points.parse().unwrap(), number))
        });
        receipts.collect()
    }

    pub(crate) fn layout(&self, name: &str) -> Value {
        let all = self.get("/boards/main/layouts");
        items(&all["layouts"]).iter().find(|layout| layout["name"] == name).cloned().unwrap_or_default()
    }

    pub(crate) fn wait_for_layout(&self, name: &str) {
        let written = self.last_seq();
        wait_until("the layout has caught up", || {
            let layout = self.layout(name);
            layout["state"] == "ready" && layout["as_of_seq"].as_i64() >= Some(written)
        });
    }

    #[track_caller]
    pub(crate) fn diff(&self, layout: &str) -> Value {
        self.wait_for_layout(layout);
        self.act(&format!("/boards/main/layouts/{layout}/diffs"))
    }

    pub(crate) fn promote(&self, layout: &str, accept: &Value) -> Answer {
        self.try_post(&format!("/boards/main/layouts/{layout}/promote"), json!({ "accept": accept }))
    }

    pub(crate) fn open_case(&self, player: &str) -> Value {
        let page = self.get("/cases?status=open");
        items(&page["cases"]).iter().find(|case| case["player"] == player).cloned().unwrap_or_default()
    }

    /// Decides a player's open case.
    #[track_caller]
    pub(crate) fn decide(&self, player: &str, decision: &str) -> Value {
        let case = self.open_case(player);
        self.post(
            &format!("/cases/{}/decision", case["id"]),
            json!({ "decision": decision, "version": case["version"] }),
        )
    }
}
