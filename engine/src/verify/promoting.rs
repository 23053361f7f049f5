//! Making a layout or a ranking live, on a fresh diff.

use std::sync::Arc;

use schemars::JsonSchema;
use scoregate_model::{Promotion, ReportId, Seq, Transition};
use scoregate_shadow::Report;
use serde::{Deserialize, Serialize};

use super::diffs::report_key;
use super::{PATIENCE, Verifier};
use crate::base::{Actor, EngineError, Result};
use crate::projection::Candidate;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Promoted {
    pub seq: Seq,
    /// The fresh diff that opened the gate.
    pub report: Arc<Report>,
}

fn shut(reason: String) -> EngineError {
    EngineError::GateShut { reason, report: None }
}

impl Verifier {
    pub async fn promote(
        &self,
        board: &str,
        candidate: &Candidate,
        accept: Option<ReportId>,
        actor: Actor,
    ) -> Result<Promoted> {
        let view = self.projections.fresh_view().await?;
        let (live, (board, layout)) = (view.board(board)?, view.candidate(board, candidate)?);
        let (Candidate::Layout(name) | Candidate::Ranking(name)) = candidate;
        if layout.id == live.live().id {
            return Err(shut(format!("{name} is already live")));
        }
        let accepted = match accept {
            Some(id) => match self.report(&board.name, id).await {
                Err(error @ EngineError::Unknown { .. }) => {
                    return Err(shut(format!("{error} of this board")));
                }
                found => Some(found?),
            },
            None => None,
        };
        // They change layout with it, and may still decide periods that have ended.
        let others: Vec<_> =
            view.catalog.rankings(live).filter(|own| board.is_live() && !own.is_live()).collect();
        for own in others {
            let is_ready = view.follower(&own.layouts[&layout.name]).ready(PATIENCE).await;
            is_ready.map_err(|obstacle| {
                shut(format!("layout {name} of the ranking {} cannot be read: {obstacle}", own.ranking_name))
            })?;
        }
        let mut fresh = self.compare(&view, live, (board, layout)).await?;
        if board.is_live() && fresh.report.unreadable.as_ref() == Some(&live.live().name) {
            fresh = self.compare_layouts(&view, board, None, layout).await;
        }
        let report = Arc::new(self.keep(board, report_key(candidate, (board, layout)), &fresh).await?);
        if let Err(shut) = scoregate_shadow::gate(&report, accepted.as_ref()) {
            return Err(EngineError::GateShut { reason: shut.to_string(), report: Some(report) });
        }
        let promotion = Promotion {
            board: board.family,
            layout: Transition { from: live.live().id, to: layout.id },
            ranking: (!board.is_live()).then(|| name.clone()),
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
        if !board.is_live() {
            self.writer.place_unplaced(board).await?;
        }
        tracing::info!(
            game = self.projections.name,
            board = board.name,
            from = report.against,
            to = name,
            "promoted"
        );
        Ok(Promoted { seq, report })
    }
}
