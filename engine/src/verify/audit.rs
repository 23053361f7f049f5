//! Recomputes standings from the log's entries, and checks the ledger's tables and every layout by them.

use std::sync::Arc;

use schemars::JsonSchema;
use scoregate_ledger::Job;
use scoregate_model::{Board, Change, Duty, Encoding, Layout, Millis, Player, RankBy, Rows, Seq};
use scoregate_shadow as shadow;
use scoregate_shadow::{Causes, DiffVerdict, Report, Side};
use serde::{Deserialize, Serialize};

use super::{PATIENCE, Verifier};
use crate::base::{Actor, Result};
use crate::players::{derive, pages};
use crate::projection::View;

const EXAMPLES: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    /// Of what was found, before any repair.
    pub verdict: DiffVerdict,
    pub as_of_seq: Seq,
    pub created_at: Millis,
    pub players: u64,
    /// Players and groups whose rows in the ledger's tables are not what the log gives.
    pub ledger_wrong: u64,
    pub ledger_examples: Vec<Player>,
    pub layouts: Vec<LayoutAudit>,
    pub repaired: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LayoutAudit {
    pub board: String,
    /// Given for one that is not live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranking: Option<String>,
    pub layout: String,
    pub live: bool,
    /// A shadow's encoding may misorder players by design, so only damage makes it `diverged`.
    pub verdict: DiffVerdict,
    pub reason: Option<String>,
    pub players: u64,
    pub wrong: u64,
    /// How many of the true top 100 are not in this layout's.
    pub top_100_churn: u64,
    pub causes: Causes,
    pub examples: Vec<Player>,
    pub rebuilt: bool,
}

/// A layout that counts exact members has no excuse for a wrong rank.
fn is_damaged(layout: &Layout, causes: &Causes) -> bool {
    let is_exact = (layout.encoding, layout.rank_by) == (Encoding::Exact, RankBy::Count);
    causes.keys().any(|&cause| cause.is_damage() || (is_exact && cause == shadow::Cause::RankEstimate))
}

impl Verifier {
    /// With `repair`, wrong rows are rewritten and damaged layouts are rebuilt.
    pub async fn audit(&self, board: Option<&str>, repair: Option<Actor>) -> Result<Arc<Audit>> {
        let head = self.projections.learn_head().await?;
        let view = self.projections.view();
        let only = board.map(|name| view.board(name)).transpose()?;
        let _turn = self.heavy_work.lock().await;

        let (mut wrong, mut corrections) = (Vec::new(), Vec::new());
        for numbers in pages(head.last_player) {
            let suspects =
                derive(&mut self.log.read_steadily().await?, &self.projections.catalog(), &numbers).await?;
            if !suspects.is_empty() {
                let suspects = suspects.iter().map(|suspect| suspect.player.number).collect();
                let actor = repair.clone();
                for mismatch in self
                    .writer
                    .run(|admission| Box::pin(admission.confirm_mismatches(suspects, actor)))
                    .await?
                {
                    wrong.push(mismatch.player.name);
                    corrections.extend(mismatch.changes.into_iter().filter(|_| repair.is_none()));
                }
            }
        }

        let serving = view.catalog.all().filter(|board| board.duty == Duty::Serving);
        for board in serving.filter(|board| matches!(board.rows, Rows::Groups { .. })) {
            let (groups, changes): (Vec<_>, Vec<_>) =
                self.wrong_groups(board).await?.into_iter().map(|own| (own.parts, own.correction)).unzip();
            self.projections.check_kept([board]).await?;
            wrong.extend(changes.iter().map(|change| change.player.clone()));
            match repair.clone().filter(|_| !groups.is_empty()) {
                Some(actor) => {
                    self.writer.run(|admission| Box::pin(admission.recount_groups(groups, actor))).await?
                }
                None => corrections.extend(changes),
            }
        }

        let mut layouts = Vec::new();
        for (board, layout) in view.catalog.layouts() {
            if board.duty == Duty::Serving && only.is_none_or(|only| only.family == board.family) {
                let mut found = self.audit_layout(&view, board, layout, &corrections).await;
                self.projections.check_kept([board]).await?;
                if repair.is_some() && is_damaged(layout, &found.causes) {
                    view.follower(layout).rebuild().await?;
                    found.rebuilt = true;
                }
                layouts.push(found);
            }
        }
        let verdicts = || layouts.iter().map(|layout| layout.verdict);
        // What could not be read must not hide what was found.
        let verdict = if !wrong.is_empty() || verdicts().any(|verdict| verdict == DiffVerdict::Diverged) {
            DiffVerdict::Diverged
        } else {
            verdicts().max().unwrap_or(DiffVerdict::Identical)
        };
        let audit = Arc::new(Audit {
            verdict,
            as_of_seq: head.position.seq,
            created_at: self.log.now(),
            players: head.last_player.0 as u64,
            ledger_wrong: wrong.len() as u64,
            repaired: repair.is_some() && (!wrong.is_empty() || layouts.iter().any(|layout| layout.rebuilt)),
            ledger_examples: wrong.into_iter().take(EXAMPLES).collect(),
            layouts,
        });
        if only.is_none() {
            let mut nameless = Audit { ledger_examples: Vec::new(), ..Audit::clone(&audit) };
            nameless.layouts.iter_mut().for_each(|layout| layout.examples.clear());
            let outcome = serde_json::to_string(&nameless).expect("an audit always serializes");
            self.log.finish_job(Job::Audit, &outcome).await?;
        }
        Ok(audit)
    }

    /// The last audit of the whole game, without its examples.
    pub async fn last_audit(&self) -> Result<Option<Audit>> {
        let last = self.log.read().await?.last_job(Job::Audit).await?;
        Ok(last.and_then(|(_, outcome)| serde_json::from_str(&outcome?).ok()))
    }

    async fn audit_layout(
        &self,
        view: &View,
        board: &Board,
        layout: &Layout,
        corrections: &[Change],
    ) -> LayoutAudit {
        let report = match view.follower(layout).ready(PATIENCE).await {
            Ok(generation) => {
                shadow::diff(&self.log, board, None, Side { layout, generation: &generation }, corrections)
                    .await
            }
            Err(obstacle) => Report::blank(board, None, layout).unreadable(layout, obstacle),
        };
        let (live, found) = (board.is_live() && layout.id == board.live().id, report.measures);
        let damaged = is_damaged(layout, &found.causes.candidate);
        let verdict = if report.cost.candidate.is_none() {
            DiffVerdict::Inconclusive
        } else if damaged || (live && found.wrong.candidate > 0) {
            DiffVerdict::Diverged
        } else {
            DiffVerdict::Identical
        };
        LayoutAudit {
            board: board.name.clone(),
            ranking: (!board.is_live()).then(|| board.ranking_name.clone()),
            layout: layout.name.clone(),
            live,
            verdict,
            reason: report.reason.filter(|_| verdict == DiffVerdict::Inconclusive),
            players: found.players,
            wrong: found.wrong.candidate,
            top_100_churn: found.top.get("100").copied().unwrap_or(0),
            causes: found.causes.candidate,
            examples: report.examples.into_iter().take(EXAMPLES).map(|example| example.player).collect(),
            rebuilt: false,
        }
    }
}
