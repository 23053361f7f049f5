//! What engineers do with layouts: watch, diff, promote and rebuild them.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use scoregate_ledger::{LedgerError, StoredReport};
use scoregate_model::{Board, Event, Layout, Promotion, ReportId, Seq, Transition, limits};
use scoregate_ranker::Generation;
use scoregate_shadow::{self as shadow, Report, Side};
use serde::{Deserialize, Serialize};

use crate::follower::Follower;
use crate::game::View;
use crate::{Actor, EngineError, Game, Kind, LayoutState, Result, wall_time};

/// How long a diff waits for a side that is not ready.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Layouts {
    pub live: String,
    pub layouts: Vec<LayoutStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LayoutStatus {
    pub name: String,
    pub settings: String,
    pub state: LayoutState,
    pub as_of_seq: Seq,
    /// In entries of the log.
    pub lag: u64,
    /// From 0 to 1, while this gateway is building it.
    pub progress: Option<f64>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Promoted {
    pub seq: Seq,
    /// The fresh diff that opened the gate.
    pub report: Arc<Report>,
}

/// A report, and the generations that it is about.
struct Diffed {
    report: Report,
    began_at: Seq,
    generations: Vec<(Arc<Follower>, Arc<Generation>)>,
}

impl Game {
    pub fn layouts(&self, board: &str) -> Result<Layouts> {
        let view = self.view();
        let board = view.board(board)?;
        let layouts = board.layouts.values().map(|layout| {
            let status = view.follower(layout).status.borrow().clone();
            LayoutStatus {
                name: layout.name.clone(),
                settings: layout.to_string(),
                state: status.state(),
                as_of_seq: status.position,
                lag: (self.head().0 - status.position.0).max(0) as u64,
                progress: status.progress,
                error: status.error,
            }
        });
        Ok(Layouts { live: board.live().name.clone(), layouts: layouts.collect() })
    }

    pub fn check_layout(&self, board: &str, layout: &str) -> Result<()> {
        self.view().layout(board, layout).map(drop)
    }

    /// A board whose live layout cannot be read, if there is one.
    pub fn unready_board(&self) -> Option<(String, LayoutState)> {
        let view = self.view();
        view.catalog.boards.values().find_map(|board| {
            let status = view.follower(board.live()).status.borrow();
            (!status.is_readable()).then(|| (board.name.clone(), status.state()))
        })
    }

    /// Compares a shadow with the live layout, and keeps the report.
    pub async fn diff(&self, board: &str, layout: &str) -> Result<Arc<Report>> {
        self.learn_head().await?;
        let view = self.view();
        let (board, layout) = view.layout(board, layout)?;
        // The live layout has nothing to be compared with but the ledger.
        let live = Some(board.live()).filter(|live| live.id != layout.id);
        self.keep(board, layout, &self.compare(&view, board, live, layout).await).await
    }

    /// Shows who would move if `other` took the place of `board`. The report is not kept.
    pub async fn diff_boards(&self, board: &str, other: &str) -> Result<Report> {
        self.learn_head().await?;
        let view = self.view();
        let boards = shadow::Sides { live: view.board(board)?, candidate: view.board(other)? };
        let _turn = self.heavy_work.lock().await;
        let tables = shadow::Sides {
            live: self.latest_table(boards.live).await?,
            candidate: self.latest_table(boards.candidate).await?,
        };
        let report = shadow::compare_boards(&self.log, boards, tables).await;
        Ok(Report { created_at: wall_time(), ..report })
    }

    async fn compare(&self, view: &View, board: &Board, live: Option<&Layout>, candidate: &Layout) -> Diffed {
        let _turn = self.heavy_work.lock().await;
        let (began_at, mut generations) = (self.head(), Vec::new());
        for layout in [candidate].into_iter().chain(live) {
            match view.follower(layout).ready(PATIENCE).await {
                Ok(generation) => generations.push((view.follower(layout).clone(), generation)),
                Err(obstacle) => {
                    return Diffed {
                        report: Report::blank(board, live, candidate).unreadable(layout, obstacle),
                        began_at,
                        generations,
                    };
                }
            }
        }
        let side = |layout, index: usize| Side { layout, generation: &generations[index].1 };
        let report =
            shadow::diff(&self.log, board, live.map(|live| side(live, 1)), side(candidate, 0), &[]).await;
        Diffed { report, began_at, generations }
    }

    async fn keep(&self, board: &Board, layout: &Layout, diffed: &Diffed) -> Result<Arc<Report>> {
        let (mut report, mut writer) =
            (Report { created_at: wall_time(), ..diffed.report.clone() }, self.log.write().await?);
        if writer.held_head().erased_seq > diffed.began_at {
            crate::erasure::scrub(&mut writer, board.id, &mut report).await?;
        }
        let json = serde_json::to_string(&report).expect("a report always serializes");
        report.id = Some(writer.keep_report(board.id, layout.id, report.created_at, &json).await?);
        let entries = writer.catalog_entries(Seq(i64::MAX)).await?;
        let named = entries.iter().flat_map(|entry| match &entry.event {
            Event::Promotion(promotion) => [Some(promotion.report), promotion.accepted],
            _ => [None; 2],
        });
        writer
            .trim_reports(board.id, layout.id, limits::REPORTS_KEPT, &named.flatten().collect::<Vec<_>>())
            .await?;
        writer.finish().await?;
        Ok(Arc::new(report))
    }

    pub async fn report(&self, board: &str, id: ReportId) -> Result<Report> {
        let board = self.view().board(board)?.id;
        parsed(
            self.log
                .read()
                .await?
                .report(board, id)
                .await?
                .ok_or_else(|| EngineError::unknown(Kind::Report, id))?,
        )
    }

    /// A layout's reports, newest first.
    pub async fn reports(
        &self,
        board: &str,
        layout: &str,
        before: Option<ReportId>,
        limit: u64,
    ) -> Result<Vec<Report>> {
        crate::boards::within("limit", limit, 1..=limits::REPORTS)?;
        let view = self.view();
        let (board, layout) = view.layout(board, layout)?;
        let before = before.unwrap_or(ReportId(i64::MAX));
        self.log
            .read()
            .await?
            .reports(board.id, layout.id, before, limit as i64)
            .await?
            .into_iter()
            .map(parsed)
            .collect()
    }

    /// The last report of each present shadow.
    pub async fn last_diffs(&self) -> Result<Vec<Report>> {
        let (catalog, mut last) = (self.catalog(), Vec::new());
        for board in catalog.boards.values() {
            for shadow in board.shadows() {
                last.extend(self.reports(&board.name, &shadow.name, None, 1).await?);
            }
        }
        Ok(last)
    }

    /// Makes a shadow live, if a fresh diff opens the gate.
    pub async fn promote(
        &self,
        board: &str,
        layout: &str,
        accept: Option<ReportId>,
        actor: Actor,
    ) -> Result<Promoted> {
        self.learn_head().await?;
        let view = self.view();
        let (board, candidate) = view.layout(board, layout)?;
        let live = board.live();
        if candidate.id == live.id {
            return Err(EngineError::GateShut { reason: format!("{layout} is already live"), report: None });
        }
        let accepted = match accept {
            Some(id) => match self.report(&board.name, id).await {
                Err(error @ EngineError::Unknown { .. }) => {
                    return Err(EngineError::GateShut {
                        reason: format!("{error} of this board"),
                        report: None,
                    });
                }
                found => Some(found?),
            },
            None => None,
        };
        let mut fresh = self.compare(&view, board, Some(live), candidate).await;
        if fresh.report.unreadable.as_ref() == Some(&live.name) {
            fresh = self.compare(&view, board, None, candidate).await;
        }
        let report = self.keep(board, candidate, &fresh).await?;
        if let Err(shut) = shadow::gate(&report, accepted.as_ref()) {
            return Err(EngineError::GateShut { reason: shut.to_string(), report: Some(report) });
        }
        let promotion = Promotion {
            board: board.id,
            layout: Transition { from: live.id, to: candidate.id },
            report: report.id.unwrap_or_default(),
            accepted: accept,
            by: actor.by,
        };
        let still_serving = move || {
            fresh.generations.iter().all(|(follower, diffed)| {
                let status = follower.status.borrow();
                status.error.is_none()
                    && status.serving.as_ref().is_some_and(|now| now.name() == diffed.name())
            })
        };
        let seq = self.record_promotion(promotion, still_serving).await?;
        tracing::info!(
            game = self.name(),
            board = board.name,
            from = live.name,
            to = candidate.name,
            "promoted"
        );
        Ok(Promoted { seq, report })
    }

    /// Builds a new generation beside the one that serves, and returns once that has taken over.
    pub async fn rebuild(&self, board: &str, layout: &str) -> Result<()> {
        let view = self.view();
        let follower = view.follower(view.layout(board, layout)?.1);
        follower.rebuild().await
    }
}

pub(crate) fn parsed(stored: StoredReport) -> Result<Report> {
    let report =
        serde_json::from_str(&stored.json).map_err(|error| LedgerError::Corrupt(error.to_string()))?;
    Ok(Report { id: Some(stored.id), ..report })
}
