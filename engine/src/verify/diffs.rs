//! Diffs of layouts and of boards, and promoting a layout on a diff.

use std::sync::Arc;

use schemars::JsonSchema;
use scoregate_ledger::Job;
use scoregate_model::{Board, Layout, Promotion, ReportId, Seq, Transition, limits};
use scoregate_ranker::Generation;
use scoregate_shadow as shadow;
use scoregate_shadow::{Report, Side};
use serde::{Deserialize, Serialize};

use super::{PATIENCE, Verifier};
use crate::base::{Actor, EngineError, Result};
use crate::projection::{Follower, View};
use crate::query::latest_table;
use crate::write::scrub;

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

impl Verifier {
    /// Compares a shadow with the live layout, and keeps the report.
    pub async fn diff(&self, board: &str, layout: &str) -> Result<Arc<Report>> {
        let view = self.projections.fresh_view().await?;
        let (board, layout) = view.layout(board, layout)?;
        // The live layout has nothing to be compared with but the ledger.
        let live = Some(board.live()).filter(|live| live.id != layout.id);
        self.keep(board, layout, &self.compare(&view, board, live, layout).await).await
    }

    pub(crate) async fn diff_every_shadow(&self) -> Result<()> {
        for board in self.projections.catalog().boards.values() {
            for shadow in board.shadows() {
                self.diff(&board.name, &shadow.name).await?;
            }
        }
        Ok(self.log.finish_job(Job::Diffs, "").await?)
    }

    /// Shows who would move if `other` took the place of `board`. The report is not kept.
    pub async fn diff_boards(&self, board: &str, other: &str) -> Result<Report> {
        let view = self.projections.fresh_view().await?;
        let boards = shadow::Sides { live: view.board(board)?, candidate: view.board(other)? };
        let _turn = self.heavy_work.lock().await;
        let tables = shadow::Sides {
            live: latest_table(&self.log, boards.live).await?,
            candidate: latest_table(&self.log, boards.candidate).await?,
        };
        let report = shadow::compare_boards(&self.log, boards, tables).await;
        Ok(Report { created_at: self.log.now(), ..report })
    }

    async fn compare(&self, view: &View, board: &Board, live: Option<&Layout>, candidate: &Layout) -> Diffed {
        let _turn = self.heavy_work.lock().await;
        let (began_at, mut generations) = (self.projections.head(), Vec::new());
        for layout in [candidate].into_iter().chain(live) {
            match view.follower(layout).ready(PATIENCE).await {
                Ok(generation) => generations.push((view.follower(layout).clone(), generation)),
                Err(obstacle) => {
                    let report = Report::blank(board, live, candidate).unreadable(layout, obstacle);
                    return Diffed { report, began_at, generations };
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
            (Report { created_at: self.log.now(), ..diffed.report.clone() }, self.log.write().await?);
        if writer.held_head().erased_seq > diffed.began_at {
            scrub(&mut writer, board.id, &mut report).await?;
        }
        let json = serde_json::to_string(&report).expect("a report always serializes");
        report.id = Some(writer.keep_report(board.id, layout.id, report.created_at, &json).await?);
        let through = writer.held_head().catalog_seq;
        let named = writer.catalog_from(&self.projections.catalog(), through).await?.reports_of_promotions;
        writer.trim_reports(board.id, layout.id, limits::REPORTS_KEPT, &named).await?;
        writer.finish().await?;
        Ok(Arc::new(report))
    }

    /// Makes a shadow live, if a fresh diff opens the gate.
    pub async fn promote(
        &self,
        board: &str,
        layout: &str,
        accept: Option<ReportId>,
        actor: Actor,
    ) -> Result<Promoted> {
        let view = self.projections.fresh_view().await?;
        let (board, candidate) = view.layout(board, layout)?;
        let live = board.live();
        if candidate.id == live.id {
            return Err(EngineError::GateShut { reason: format!("{layout} is already live"), report: None });
        }
        let accepted = match accept {
            Some(id) => match self.report(&board.name, id).await {
                Err(error @ EngineError::Unknown { .. }) => {
                    let reason = format!("{error} of this board");
                    return Err(EngineError::GateShut { reason, report: None });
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
                let status = follower.status.get();
                status.error.is_none() && status.serves(diffed)
            })
        };
        let seq = self.writer.run(|admission| Box::pin(admission.promote(promotion, still_serving))).await?;
        let game = &self.projections.name;
        tracing::info!(game, board = board.name, from = live.name, to = candidate.name, "promoted");
        Ok(Promoted { seq, report })
    }
}
