//! Metrics for Prometheus. Gauges are made afresh at each scrape, so a dropped layout's go with it.

use std::sync::LazyLock;
use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::future::{join, join_all};
use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use scoregate_engine::shadow::{DiffVerdict, Report};
use scoregate_engine::{Audit, EngineError, Game, Health, LayoutState, wall_time};
use scoregate_model::Millis;

use crate::http::{Described, Operation, Scraper};

/// A scrape must not hang on the very outage that it is to report.
const WAIT_MAX: Duration = Duration::from_secs(2);
const OPEN_CASES_COUNTED: u32 = 100_000;
const SECONDS: [f64; 11] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];
const SIZES: [f64; 7] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0];

static COUNTED: LazyLock<PrometheusHandle> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS);
    let builder = builder
        .and_then(|builder| builder.set_buckets_for_metric(Matcher::Suffix("_results".into()), &SIZES));
    let recorder = builder.expect("the buckets are not empty").build_recorder();
    let handle = recorder.handle();
    // A program that embeds the gateway may have its own, which then gets these.
    metrics::set_global_recorder(recorder).ok();
    describe_histogram!("scoregate_request_seconds", "How long requests took to answer.");
    describe_histogram!("scoregate_commit_results", "How many results shared a commit.");
    describe_histogram!(
        "scoregate_admission_wait_seconds",
        "How long each commit's oldest result was queued."
    );
    describe_counter!("scoregate_results_total", "Results answered, by verdict, duplicate or invalid.");
    describe_counter!("scoregate_findings_total", "Findings on new results.");
    describe_counter!("scoregate_unsegmented_total", "New results whose segment a board had no room for.");
    describe_counter!("scoregate_unscored_total", "New results on which a board's formula failed.");
    metrics::describe_gauge!("scoregate_streams", "Streams of top pages that are open.");
    metrics::gauge!("scoregate_streams").set(0.0);
    describe_counter!("scoregate_connections_refused_total", "Connections closed at the limit.");
    describe_counter!(
        "scoregate_refused_submissions_total",
        "Requests with results that got no receipts, by code."
    );
    describe_counter!(
        "scoregate_late_results_total",
        "New results that came after a board's period had closed."
    );
    describe_counter!(
        "scoregate_lost_entries_total",
        "Acknowledged entries that the ledger lost by going back."
    );
    describe_gauge!(
        "scoregate_webhook_waiting_timestamp_seconds",
        "The time of the oldest event that an endpoint has not taken, or 0."
    );
    handle
});

/// What an engine counts before this call is lost.
pub fn start_counting() {
    LazyLock::force(&COUNTED);
}

/// Folds samples into their buckets, where they would otherwise pile up unscraped.
pub(crate) async fn keep() {
    loop {
        COUNTED.run_upkeep();
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

pub(crate) struct Scrape(String);

impl IntoResponse for Scrape {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], self.0).into_response()
    }
}

impl Described for Scrape {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers::<String>("200", "Prometheus's text format", "text/plain");
    }
}

/// What is the same on every gateway.
struct FromLedger {
    diffs: Vec<Report>,
    audit: Option<Audit>,
    open_cases: u64,
    oldest_case: Option<Millis>,
}

async fn from_ledger(game: &Game) -> Option<FromLedger> {
    let read = async {
        Ok::<_, EngineError>(FromLedger {
            diffs: game.verifier.last_diffs().await?,
            audit: game.verifier.last_audit().await?,
            open_cases: game.desk.count_open_cases(OPEN_CASES_COUNTED).await?,
            oldest_case: game.desk.oldest_open_case().await?,
        })
    };
    tokio::time::timeout(WAIT_MAX, read).await.ok()?.ok()
}

/// `increase` cannot see the first count of a series that begins with it, and for an alert that one matters.
fn start_at_zero(game: &Game) {
    let labels = Labels::of(game);
    counter!("scoregate_lost_entries_total", &labels.0).increment(0);
    counter!("scoregate_results_total", &labels.and("verdict", "invalid").0).increment(0);
    counter!("scoregate_refused_submissions_total", "code" => "ledger_refused").increment(0);
    for board in game.catalog().boards.keys() {
        for name in
            ["scoregate_late_results_total", "scoregate_unsegmented_total", "scoregate_unscored_total"]
        {
            counter!(name, &labels.and("board", board).0).increment(0);
        }
    }
}

pub(crate) async fn scrape(Scraper(caller, ()): Scraper) -> Scrape {
    let (app, games) = (&caller.app, caller.app.engine.games());
    games.iter().for_each(|game| start_at_zero(game));
    let stored = join_all(games.iter().map(|game| join(game.writer.can_write(), from_ledger(game))));
    let (stored, rankers) = tokio::join!(stored, app.engine.stores().health());
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        for (game, (can_write, stored)) in games.iter().zip(stored) {
            let (labels, is_up) =
                (Labels::of(game), can_write && stored.is_some() && !game.writer.is_stalled());
            labels.set(
                "scoregate_ledger_up",
                "0 while the game's results are not being committed.",
                is_up.into(),
            );
            labels.set(
                "scoregate_admission_queue_fullness",
                "At 1, results are refused.",
                game.writer.queue_fullness(),
            );
            layouts(game);
            let Some(stored) = stored else { continue };
            labels.set(
                "scoregate_open_cases",
                "Cases that wait for a reviewer, up to 100,000.",
                stored.open_cases as f64,
            );
            let age = stored.oldest_case.map_or(0.0, |opened| seconds(wall_time()) - seconds(opened));
            labels.set("scoregate_oldest_case_age_seconds", "How long the oldest open case has waited.", age);
            diffs(game, &stored.diffs);
            stored.audit.inspect(|found| audit(game, found));
        }
        rankers.into_iter().for_each(|(name, health)| ranker(name, health.ok()));
    });
    let all = COUNTED.render() + &recorder.handle().render();
    // No label holds a user's text, so this finds only a game's.
    let game_of = |line| str::split_once(line, "game=\"").and_then(|(_, rest)| rest.split('"').next());
    Scrape(
        all.split_inclusive('\n')
            .filter(|line| game_of(line).is_none_or(|game| caller.reaches(game)))
            .collect(),
    )
}

fn ranker(name: &str, health: Option<Health>) {
    let labels = Labels(vec![("ranker", name.into())]);
    let is_up = health.as_ref().is_some_and(|health| health.takes_writes);
    labels.set("scoregate_ranker_up", "0 while a ranker is down, full or read-only.", is_up.into());
    for node in health.and_then(|health| health.nodes).into_iter().flatten() {
        let labels = labels.and("node", &node.address);
        labels.set("scoregate_redis_memory_bytes", "What Redis has allocated.", node.used_bytes as f64);
        labels.set("scoregate_redis_memory_max_bytes", "Its maxmemory, or 0.", node.max_bytes as f64);
        labels.set(
            "scoregate_redis_fragmentation_ratio",
            "Resident memory over allocated.",
            node.fragmentation,
        );
        labels.set(
            "scoregate_redis_unfit",
            "1 if a gateway would now refuse to start on it.",
            node.objection.is_some().into(),
        );
    }
}

#[derive(Clone)]
struct Labels(Vec<(&'static str, String)>);

impl Labels {
    fn of(game: &Game) -> Self {
        Self(vec![("game", game.name().into())])
    }

    fn and(&self, name: &'static str, value: impl ToString) -> Self {
        Self([&self.0[..], &[(name, value.to_string())]].concat())
    }

    fn set(&self, name: &'static str, help: &'static str, value: f64) {
        describe_gauge!(name, help);
        gauge!(name, &self.0).set(value);
    }

    fn set_verdict(&self, name: &'static str, help: &'static str, verdict: DiffVerdict) {
        for each in [DiffVerdict::Identical, DiffVerdict::Diverged, DiffVerdict::Inconclusive] {
            self.and("verdict", each).set(name, help, (each == verdict).into());
        }
    }
}

fn seconds(time: Millis) -> f64 {
    time.0 as f64 / 1e3
}

fn layouts(game: &Game) {
    Labels::of(game).set(
        "scoregate_log_entries",
        "The number of the log's last entry.",
        game.head().0 as f64,
    );
    for board in game.catalog().boards.keys() {
        let Ok(all) = game.projections.layouts(board) else { continue };
        for layout in all.layouts {
            let labels = Labels::of(game).and("board", board).and("layout", &layout.name);
            labels.set(
                "scoregate_layout_live",
                "1 for the layout that serves reads.",
                (layout.name == all.live).into(),
            );
            labels.set(
                "scoregate_layout_ready",
                "0 while it is building or failing.",
                (layout.state == LayoutState::Ready).into(),
            );
            labels.set("scoregate_layout_lag_entries", "How far it is behind the log.", layout.lag as f64);
        }
    }
}

fn diffs(game: &Game, reports: &[Report]) {
    for report in reports {
        let (labels, found) =
            (Labels::of(game).and("board", &report.board).and("layout", &report.layout), &report.measures);
        labels.set_verdict("scoregate_diff_verdict", "1 for the verdict of the last diff.", found.verdict);
        labels.set(
            "scoregate_diff_timestamp_seconds",
            "When the last diff ended.",
            seconds(report.created_at),
        );
        labels.set(
            "scoregate_diff_rank_changed_players",
            "Players whose rank differs from the live one.",
            found.rank_changed as f64,
        );
        labels.set("scoregate_diff_moved_players", "The fewest players who must move.", found.moved as f64);
        for (side, wrong) in ["live", "candidate"].into_iter().zip(found.wrong.each()) {
            labels.and("side", side).set(
                "scoregate_diff_wrong_players",
                "Players whom a side has wrong.",
                *wrong as f64,
            );
        }
    }
}

fn audit(game: &Game, audit: &Audit) {
    let labels = Labels::of(game);
    labels.set_verdict("scoregate_audit_verdict", "1 for the verdict of the last audit.", audit.verdict);
    labels.set("scoregate_audit_timestamp_seconds", "When the last audit ended.", seconds(audit.created_at));
    labels.set(
        "scoregate_audit_ledger_wrong_players",
        "Players whose rows in the ledger differ from the log.",
        audit.ledger_wrong as f64,
    );
    for layout in audit
        .layouts
        .iter()
        .filter(|layout| layout.ranking.is_none() && layout.verdict != DiffVerdict::Inconclusive)
    {
        let labels = labels.and("board", &layout.board).and("layout", &layout.layout);
        labels.set("scoregate_audit_wrong_players", "Players whom a layout has wrong.", layout.wrong as f64);
        labels.set(
            "scoregate_audit_top_100_churn",
            "Players of the true top 100 who are not in a layout's.",
            layout.top_100_churn as f64,
        );
    }
}
