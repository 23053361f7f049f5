//! A whole diff: every table of a board, in two layouts and in the ledger.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use scoregate_ledger::GameLog;
use scoregate_model::{Board, Change, Encoding, Layout, Seq, Sharding, TableKey};
use scoregate_ranker::{Codec, Generation};
use tokio::task::block_in_place;

use crate::capture::capture;
use crate::compare::{self, EXAMPLES, Stored};
use crate::history::History;
use crate::served::{self, Timings};
use crate::{Cost, DiffVerdict, Measures, Report, Result, Sides, Trouble};

const STALL_MAX: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub layout: &'a Layout,
    pub generation: &'a Generation,
}

impl Side<'_> {
    pub(crate) fn trouble(&self, obstacle: impl ToString) -> Trouble {
        Trouble::Unreadable(Box::new(self.layout.clone()), obstacle.to_string())
    }

    /// Waits until every shard is at or past `seq`, for as long as the slowest keeps moving.
    pub(crate) async fn reach(&self, seq: Seq) -> Result<()> {
        let (mut reached, mut moved_at) = (Seq(0), Instant::now());
        loop {
            let states = self.generation.states().await.map_err(|error| self.trouble(error))?;
            let lowest = states.iter().map(|state| state.position.seq).min().unwrap_or_default();
            if lowest >= seq {
                return Ok(());
            } else if lowest > reached {
                (reached, moved_at) = (lowest, Instant::now());
            } else if moved_at.elapsed() > STALL_MAX {
                return Err(self.trouble("it is not catching up with the log"));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// With no `live`, the reference order stands in for it. `corrections` override the ledger's tables
/// where an audit has found them wrong.
///
/// Whatever goes wrong makes the report `inconclusive`. Needs Tokio's multi-threaded runtime.
pub async fn diff(
    log: &GameLog,
    board: &Board,
    live: Option<Side<'_>>,
    candidate: Side<'_>,
    corrections: &[Change],
) -> Report {
    let blank = Report::blank(board, live.map(|live| live.layout), candidate.layout);
    match fill(blank.clone(), log, board, &Sides { live, candidate: Some(candidate) }, corrections).await {
        Ok(report) => report,
        Err(Trouble::Unreadable(layout, obstacle)) => blank.unreadable(&layout, obstacle),
        Err(trouble) => Report { reason: Some(trouble.to_string()), ..blank },
    }
}

async fn fill(
    mut report: Report,
    log: &GameLog,
    board: &Board,
    sides: &Sides<Option<Side<'_>>>,
    corrections: &[Change],
) -> Result<Report> {
    let mut tables = BTreeSet::from([TableKey::OVERALL]);
    for side in sides.each().into_iter().flatten() {
        let states = side.generation.states().await.map_err(|error| side.trouble(error))?;
        tables.extend(states.into_iter().flat_map(|state| state.tables));
    }
    let (ranking, ties) = (&board.ranking, board.live().ties);
    let codec = |side: &Option<Side<'_>>| match side {
        Some(side) => side.generation.codec().clone(),
        None => Codec::of(ranking.orders().collect(), Encoding::Exact, Sharding::None, ties),
    };
    let mut timings = Sides::<Timings>::default();
    for table in &tables {
        let mut history = History::from_head(log, board.id, table).await?;
        let capture = capture(log, board.id, sides, corrections, &mut history).await?;
        let reference = block_in_place(|| compare::reference_order(&capture.roster, ranking, ties));
        let mut found = block_in_place(|| Sides {
            live: Stored::new(&capture.roster, &capture.damage.live, codec(&sides.live)),
            candidate: Stored::new(&capture.roster, &capture.damage.candidate, codec(&sides.candidate)),
        });
        for ((side, found), timings) in sides.each().into_iter().zip(found.each_mut()).zip(timings.each_mut())
        {
            let Some(side) = side else { continue };
            found.answers =
                served::check(side, (&capture, found.damage, &found.order), &mut history, timings).await?;
        }
        let (table, examples) =
            block_in_place(|| compare::report(table, &capture, ranking.order, &reference, &found));
        report.as_of_seq = capture.as_of;
        report.tables.push(table);
        report.examples.extend(examples);
    }
    report.examples.truncate(EXAMPLES);
    report.measures = Measures::over(report.tables.iter().map(|table| &table.measures));
    if report.measures.verdict == DiffVerdict::Inconclusive {
        report.reason = Some("the board has no players yet".into());
    }
    for ((side, cost), timings) in sides.each().into_iter().zip(report.cost.each_mut()).zip(timings.each()) {
        let Some(side) = side else { continue };
        let memory_bytes = side.generation.memory_bytes().await.map_err(|error| side.trouble(error))?;
        *cost = Some(Cost { memory_bytes, latency: timings.latencies() });
    }
    Ok(report)
}
