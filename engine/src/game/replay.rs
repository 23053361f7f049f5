//! Runs a saved log of results through a game, and reports what came of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use scoregate_ledger::{Claims, QueueFilter};
use scoregate_model::{CaseId, CaseStatus, InvalidField, Receipt, Submission, Verdict, limits};
use scoregate_shadow::Report;
use serde::Serialize;
use tokio::sync::mpsc;

use super::Game;
use crate::base::{EngineError, Paging, Result};
use crate::projection::Candidate;
use crate::query::{Table, Target, latest_table};
use crate::review::CaseSummary;
use crate::write::Flags;

const ROWS_A_BATCH: usize = 5_000;
/// A layout that fails for this long is reported as it is.
const FAILURE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub accepted: u64,
    pub held: u64,
    pub rejected: u64,
    pub duplicate: u64,
    pub invalid: u64,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub results: Counts,
    /// How often each rule fired.
    pub rules: BTreeMap<String, u64>,
    /// The open cases that a detector has a part in, the riskiest first.
    pub suspects: Vec<CaseSummary>,
    /// Why each silent detector is so.
    pub silent: BTreeMap<String, String>,
    pub boards: BTreeMap<String, Table>,
    pub diffs: Vec<Arc<Report>>,
}

pub struct ReplayedRow {
    pub line: u64,
    pub result: Result<Submission, InvalidField>,
}

impl Counts {
    pub fn add(&mut self, receipt: &Receipt) {
        *match receipt.verdict {
            _ if receipt.duplicate => &mut self.duplicate,
            Verdict::Accepted => &mut self.accepted,
            Verdict::Held => &mut self.held,
            Verdict::Rejected => &mut self.rejected,
        } += 1;
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [accepted, held, rejected, duplicate, invalid] =
            [self.accepted, self.held, self.rejected, self.duplicate, self.invalid]
                .map(scoregate_model::grouped);
        write!(
            f,
            "Results: {accepted} accepted, {held} held, {rejected} rejected, {duplicate} duplicate, {invalid} invalid"
        )
    }
}

impl Summary {
    async fn scan(&mut self, game: &Game) -> Result<()> {
        for (rule, scanned) in game.desk.scan().await?.detectors {
            self.rules.insert(rule.clone(), scanned.findings);
            self.silent.extend(scanned.silent.map(|reason| (rule.clone(), reason)));
            let (rule, before) = (Some(rule), Some(CaseId(i64::MAX)));
            let mut filter =
                QueueFilter { status: CaseStatus::Open, rule, board: None, claims: Claims::Any, before };
            while filter.before.is_some() {
                let page = game.desk.queue(&filter, 0, limits::PAGE as u32).await?;
                filter.before = page.last().map(|case| case.id);
                self.suspects.extend(page);
            }
        }
        self.suspects.sort_by_key(|case| (std::cmp::Reverse(case.risk), case.id));
        self.suspects.dedup_by_key(|case| case.id);
        Ok(())
    }

    fn count(&mut self, receipt: Receipt) {
        self.results.add(&receipt);
        for finding in receipt.findings.into_iter().filter(|_| !receipt.duplicate) {
            *self.rules.entry(finding.rule).or_default() += 1;
        }
    }
}

/// Submits every row as a backfill, then reads the first `top` rows of each board and diffs each
/// shadow. `refused` is told the line of each row that is not recorded, and why.
pub async fn replay<E: From<EngineError> + Send + 'static>(
    game: &Game,
    mut rows: impl Iterator<Item = Result<ReplayedRow, E>> + Send + 'static,
    top: u64,
    mut refused: impl FnMut(u64, EngineError),
) -> Result<Summary, E> {
    let (sender, mut batches) = mpsc::channel(1);
    std::thread::spawn(move || {
        loop {
            let batch: Result<Vec<_>, E> = rows.by_ref().take(ROWS_A_BATCH).collect();
            if batch.as_ref().is_ok_and(Vec::is_empty) || sender.blocking_send(batch).is_err() {
                return;
            }
        }
    });
    let catalog = game.catalog();
    let mut summary = Summary {
        rules: catalog.rules.iter().map(|rule| (rule.name.clone(), 0)).collect(),
        ..Summary::default()
    };
    while let Some(batch) = batches.recv().await {
        let (lines, items): (Vec<_>, Vec<_>) = batch?.into_iter().map(|row| (row.line, row.result)).unzip();
        for (line, answer) in lines
            .into_iter()
            .zip(game.writer.submit(items, Flags { backfill: true, ..Flags::default() }).await?)
        {
            match answer {
                Ok(receipt) => summary.count(receipt),
                Err(error) => {
                    summary.results.invalid += 1;
                    refused(line, error);
                }
            }
        }
        game.writer.expire().await?;
    }
    game.projections.catch_up(FAILURE_PATIENCE).await;
    summary.scan(game).await?;
    // A detector may have hidden somebody.
    game.projections.catch_up(FAILURE_PATIENCE).await;
    for board in catalog.boards.values() {
        summary.boards.insert(board.name.clone(), first_rows(game, board, top).await?);
        let rankings =
            catalog.rankings(board).skip(1).map(|own| Candidate::Ranking(own.ranking_name.clone()));
        let shadows: Vec<_> =
            board.shadows().map(|own| Candidate::Layout(own.name.clone())).chain(rankings).collect();
        for shadow in shadows {
            summary.diffs.push(game.verifier.diff(&board.name, &shadow).await?);
        }
    }
    Ok(summary)
}

/// Of the board's last period.
async fn first_rows(game: &Game, board: &scoregate_model::Board, count: u64) -> Result<Table> {
    let scope = Target::of(board, &latest_table(&game.projections.log, board).await?).scope();
    let page = async |cursor, wanted: u64| {
        game.boards.top(&board.name, &scope, Paging::new(cursor, wanted.clamp(1, limits::PAGE))).await
    };
    let mut table = match page(None, count).await {
        // No result has given it a season or a segment.
        Err(EngineError::Unknown { .. } | EngineError::Invalid(_)) => Table::default(),
        found => Arc::unwrap_or_clone(found?),
    };
    while let Some(cursor) = table.next.take().filter(|_| (table.entries.len() as u64) < count) {
        let more = Arc::unwrap_or_clone(page(Some(cursor), count - table.entries.len() as u64).await?);
        table.entries.extend(more.entries);
        table.next = more.next;
    }
    table.entries.truncate(count as usize);
    Ok(table)
}
