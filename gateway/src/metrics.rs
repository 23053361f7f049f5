//! Gauges for Prometheus. They are made afresh at each scrape, so a dropped layout's go with it.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::PrometheusBuilder;
use scoregate_engine::shadow::DiffVerdict;
use scoregate_engine::{Game, LayoutState};
use scoregate_model::Millis;

use crate::App;

pub(crate) async fn scrape(State(app): State<App>) -> impl IntoResponse {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        for game in app.engine.games() {
            layouts(&game);
            diffs(&game);
            audit(&game);
        }
    });
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], recorder.handle().render())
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
        let Ok(all) = game.layouts(board) else { continue };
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

fn diffs(game: &Game) {
    for report in game.last_diffs() {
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

fn audit(game: &Game) {
    let Some(audit) = game.last_audit() else { return };
    let labels = Labels::of(game);
    labels.set_verdict("scoregate_audit_verdict", "1 for the verdict of the last audit.", audit.verdict);
    labels.set("scoregate_audit_timestamp_seconds", "When the last audit ended.", seconds(audit.created_at));
    labels.set(
        "scoregate_audit_ledger_wrong_players",
        "Players whose rows in the ledger differ from the log.",
        audit.ledger_wrong as f64,
    );
    for layout in audit.layouts.iter().filter(|layout| layout.verdict != DiffVerdict::Inconclusive) {
        let labels = labels.and("board", &layout.board).and("layout", &layout.layout);
        labels.set("scoregate_audit_wrong_players", "Players whom a layout has wrong.", layout.wrong as f64);
        labels.set(
            "scoregate_audit_top_100_churn",
            "Players of the true top 100 who are not in a layout's.",
            layout.top_100_churn as f64,
        );
    }
}
