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

async fn is_cleared(log: &GameLog, board: &Board, table: &TableKey) -> Result<bool> {
    let Some(start) = table.period() else { return Ok(false) };
    Ok(log.read().await?.period(board.id, start).await?.cleared_seq.is_some())
}

async fn fill(
    mut report: Report,
    log: &GameLog,
    board: &Board,
    sides: &Sides<Option<Side<'_>>>,
    corrections: &[Change],
) -> Result<Report> {
    let mut tables = BTreeSet::from_iter(log.read().await?.uncleared_tables(board).await?);
    tables.extend(board.ranking.schedule.is_none().then_some(TableKey::OVERALL));
    for side in sides.each().into_iter().flatten() {
        tables.extend(side.generation.tables().await.map_err(|error| side.trouble(error))?);
    }

    let (ranking, ties) = (&board.ranking, board.live().ties);
    let codec = |side: &Option<Side<'_>>| match side {
        Some(side) => side.generation.codec().clone(),
        None => Codec::of(ranking.orders().collect(), Encoding::Exact, Sharding::None, ties),
    };
    let mut timings = Sides::<Timings>::default();
    for table in tables.iter().rev() {
        if is_cleared(log, board, table).await? {
            continue;
        }
        let own = sides.map(|side| side.map(|side| (side.layout, side.generation.for_table(table))));
        let sides = &own.map(|side| side.as_ref().map(|(layout, generation)| Side { layout, generation }));
        let mut history = History::from_head(log, board.id, table).await?;
        let capture = capture(log, board.id, sides, corrections, &mut history).await?;
        let reference = block_in_place(|| compare::reference_order(&capture.roster, ranking, ties));
        let mut found = block_in_place(|| Sides {
            live: Stored::new(&capture.roster, &capture.damage.live, codec(&sides.live), &reference),
            candidate: Stored::new(
                &capture.roster,
                &capture.damage.candidate,
                codec(&sides.candidate),
                &reference,
            ),
        });
        for ((side, found), timings) in sides.each().into_iter().zip(found.each_mut()).zip(timings.each_mut())
        {
            let Some(side) = side else { continue };
            found.answers = served::check(
                side,
                ranking.ranks,
                (&capture, found.damage, &found.order),
                &mut history,
                timings,
            )
            .await?;
        }
        // Once it is cleared, its sets are rightly behind or gone.
        if is_cleared(log, board, table).await? {
            continue;
        }
        let (mut table, examples) =
            block_in_place(|| compare::report(table, &capture, ranking.order, &reference, &found));
        report.as_of_seq = capture.as_of;
        if tables.len() > 1 && table.measures.verdict != DiffVerdict::Diverged {
            (table.prize_ranks, table.bands, table.points) = Default::default();
        }
        report.tables.push(table);
        report.examples.extend(examples);
        // Damage in one table must not be crowded out by mere reordering in others.
        report.examples.sort_by_key(|example| {
            !example.sides.each().iter().any(|side| side.cause.is_some_and(crate::Cause::is_damage))
        });
        report.examples.truncate(EXAMPLES);
    }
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
