//! The reports that diffs leave.

use scoregate_model::{ReportId, limits};
use scoregate_shadow::Report;

use super::Verifier;
use crate::base::{EngineError, Kind, Result, within};
use crate::write::parsed;

impl Verifier {
    pub async fn report(&self, board: &str, id: ReportId) -> Result<Report> {
        let board = self.projections.view().board(board)?.id;
        let stored = self.log.read().await?.report(board, id).await?;
        parsed(stored.ok_or_else(|| EngineError::unknown(Kind::Report, id))?)
    }

    /// A layout's reports, newest first.
    pub async fn reports(
        &self,
        board: &str,
        layout: &str,
        before: Option<ReportId>,
        limit: u64,
    ) -> Result<Vec<Report>> {
        within("limit", limit, 1..=limits::REPORTS)?;
        let view = self.projections.view();
        let (board, layout) = view.layout(board, layout)?;
        let before = before.unwrap_or(ReportId(i64::MAX));
        let stored = self.log.read().await?.reports(board.id, layout.id, before, limit as i64).await?;
        stored.into_iter().map(parsed).collect()
    }

    /// The last report of each present shadow.
    pub async fn last_diffs(&self) -> Result<Vec<Report>> {
        let (catalog, mut last) = (self.projections.catalog(), Vec::new());
        for board in catalog.boards.values() {
            for shadow in board.shadows() {
                last.extend(self.reports(&board.name, &shadow.name, None, 1).await?);
            }
        }
        Ok(last)
    }
}
