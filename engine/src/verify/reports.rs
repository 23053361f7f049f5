//! The reports that diffs leave.

use scoregate_model::{ReportId, limits};
use scoregate_shadow::Report;

use super::Verifier;
use super::diffs::report_key;
use crate::base::{EngineError, Kind, Result, within};
use crate::projection::Candidate;
use crate::write::parsed;

impl Verifier {
    pub async fn report(&self, board: &str, id: ReportId) -> Result<Report> {
        let board = self.projections.view().board(board)?.family;
        let stored = self.log.read().await?.report(board, id).await?;
        parsed(stored.ok_or_else(|| EngineError::unknown(Kind::Report, id))?)
    }

    /// A layout's or a ranking's reports, newest first.
    pub async fn reports(
        &self,
        board: &str,
        candidate: &Candidate,
        before: Option<ReportId>,
        limit: u64,
    ) -> Result<Vec<Report>> {
        within("limit", limit, 1..=limits::REPORTS)?;
        let view = self.projections.view();
        let (board, layout) = view.candidate(board, candidate)?;
        let before = before.unwrap_or(ReportId(i64::MAX));
        let stored = self
            .log
            .read()
            .await?
            .reports(board.family, report_key(candidate, (board, layout)), before, limit as i64)
            .await?;
        stored.into_iter().map(parsed).collect()
    }

    /// The last report of each layout that is a shadow.
    pub async fn last_diffs(&self) -> Result<Vec<Report>> {
        let (catalog, mut last) = (self.projections.catalog(), Vec::new());
        for board in catalog.boards.values() {
            for shadow in board.shadows() {
                last.extend(
                    self.reports(&board.name, &Candidate::Layout(shadow.name.clone()), None, 1).await?,
                );
            }
        }
        Ok(last)
    }
}
