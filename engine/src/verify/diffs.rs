//! Diffs of layouts, of rankings and of boards.

use std::sync::Arc;

use scoregate_ledger::Job;
use scoregate_model::{Board, Layout, LayoutId, Millis, Seq, limits};
use scoregate_ranker::Generation;
use scoregate_shadow as shadow;
use scoregate_shadow::{Report, Side, Sides};

use super::{PATIENCE, Verifier};
use crate::base::Result;
use crate::projection::{Candidate, Follower, View};
use crate::query::{latest_period, latest_table};
use crate::write::{scrub, unplaced};

/// A report, and the generations that it is about.
pub(super) struct Diffed {
    pub(super) report: Report,
    began_at: Seq,
    pub(super) generations: Vec<(Arc<Follower>, Arc<Generation>)>,
}

/// What a candidate's reports are kept under.
pub(super) fn report_key(candidate: &Candidate, (board, layout): (&Board, &Layout)) -> LayoutId {
    match candidate {
        Candidate::Layout(_) => layout.id,
        Candidate::Ranking(_) => Report::ranking_key(board),
    }
}

impl Verifier {
    /// Compares a shadow with what is live, and keeps the report. What is live has only the ledger to be compared with.
    pub async fn diff(&self, board: &str, candidate: &Candidate) -> Result<Arc<Report>> {
        let view = self.projections.fresh_view().await?;
        let (live, (board, layout)) = (view.board(board)?, view.candidate(board, candidate)?);
        let diffed = self.compare(&view, live, (board, layout)).await?;
        let report = self.keep(board, report_key(candidate, (board, layout)), &diffed).await?;
        self.explained(report, None).await.map(Arc::new)
    }

    /// Only of layouts, since a ranking is meant to differ.
    pub(crate) async fn diff_every_shadow(&self) -> Result<()> {
        for board in self.projections.catalog().boards.values() {
            for shadow in board.shadows() {
                self.diff(&board.name, &Candidate::Layout(shadow.name.clone())).await?;
            }
        }
        Ok(self.log.finish_job(Job::Diffs, "").await?)
    }

    /// Shows who would move if `other` took the place of `board`. The report is not kept.
    pub async fn diff_boards(&self, board: &str, other: &str) -> Result<Report> {
        let view = self.projections.fresh_view().await?;
        let boards = Sides { live: view.board(board)?, candidate: view.board(other)? };
        let _turn = self.heavy_work.lock().await;
        let tables = Sides {
            live: latest_table(&self.log, boards.live).await?,
            candidate: latest_table(&self.log, boards.candidate).await?,
        };
        let report = shadow::compare_boards(&self.log, boards, tables).await;
        self.projections.check_kept([boards.live, boards.candidate]).await?;
        Ok(Report { created_at: self.log.now(), ..report })
    }

    pub(super) async fn compare(
        &self,
        view: &View,
        live: &Board,
        (board, layout): (&Board, &Layout),
    ) -> Result<Diffed> {
        if board.id == live.id {
            return Ok(self
                .compare_layouts(view, board, Some(live.live()).filter(|live| live.id != layout.id), layout)
                .await);
        }
        let (_turn, boards) = (self.heavy_work.lock().await, Sides { live, candidate: board });
        let (began_at, period, follower) =
            (self.projections.head(), self.period_at_stake(live).await?, view.follower(layout));
        Ok(match follower.ready(PATIENCE).await {
            Ok(generation) => {
                let mut report = shadow::compare_rankings(
                    &self.log,
                    boards,
                    period,
                    Side { layout, generation: &generation },
                )
                .await;
                if let Some(movement) = &mut report.movement {
                    movement.unplaced = unplaced(&self.log, board).await?.len() as u64;
                    report.measures.verdict = if movement.unplaced > 0 {
                        shadow::DiffVerdict::Diverged
                    } else {
                        report.measures.verdict
                    };
                }
                Diffed { report, began_at, generations: vec![(follower.clone(), generation)] }
            }
            Err(obstacle) => {
                let reason = Some(format!("ranking {} cannot be read: {obstacle}", board.ranking_name));
                Diffed {
                    report: Report { reason, ..Report::of_rankings(boards) },
                    began_at,
                    generations: Vec::new(),
                }
            }
        })
    }

    /// The running one, unless it has no standing yet. A window can have one though nobody has played in its own period.
    async fn period_at_stake(&self, board: &Board) -> Result<Option<Millis>> {
        if let Some(running) = board.period_of(self.log.now())
            && self.log.read().await?.period(board.family, running.start).await?.changed_seq > Seq(0)
        {
            return Ok(Some(running.start));
        }
        latest_period(&self.log, board).await
    }

    pub(super) async fn compare_layouts(
        &self,
        view: &View,
        board: &Board,
        live: Option<&Layout>,
        candidate: &Layout,
    ) -> Diffed {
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

    pub(super) async fn keep(&self, board: &Board, key: LayoutId, diffed: &Diffed) -> Result<Report> {
        self.projections.check_kept([board]).await?;
        let (mut report, mut writer) =
            (Report { created_at: self.log.now(), ..diffed.report.clone() }, self.log.write().await?);
        let through = writer.held_head().catalog_seq;
        let catalog = writer.catalog_from(&self.projections.catalog(), through).await?;
        if writer.held_head().erased_seq > diffed.began_at {
            scrub(&mut writer, &catalog, board.family, &mut report).await?;
        }
        let json = serde_json::to_string(&report).expect("a report always serializes");
        report.id = Some(writer.keep_report(board.family, key, report.created_at, &json).await?);
        writer.trim_reports(board.family, key, limits::REPORTS_KEPT, &catalog.reports_of_promotions).await?;
        writer.finish().await?;
        Ok(report)
    }
}
