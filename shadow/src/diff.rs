//! A whole diff: every table of a board, in two layouts and in the ledger.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::time::Duration;

use foldhash::HashSet;
use scoregate_ledger::{GameLog, Listing};
use scoregate_model::{Board, Change, Encoding, Layout, Millis, RankBy, Seq, Sharding, TableKey};
use scoregate_ranker::{Codec, Generation};
use tokio::time::Instant;

use crate::capture::{Capture, capture, read_listed, read_segments};
use crate::compare::{self, Stored};
use crate::history::History;
use crate::roster::Roster;
use crate::served::{self, Timings};
use crate::totals::Totals;
use crate::{Cost, Example, Report, Result, Sides, TableReport, Trouble};

const STALL_MAX: Duration = Duration::from_secs(5);
const NAMES_A_PAGE: usize = 1_000;
/// Past the first so many tables, only large ones and one in so many are asked for the ranks that they serve.
const TABLES_ASKED: u64 = 100;
const ONE_ASKED_IN: u64 = 250;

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
            let positions = self.generation.positions().await.map_err(|error| self.trouble(error))?;
            let lowest = positions.iter().map(|position| position.seq).min().unwrap_or_default();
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
    let sides = Sides { live, candidate: Some(candidate) };
    let (totals, timings) = (Totals::new(blank.clone()), Sides::default());
    match (Diffing { log, board, sides, corrections, totals, timings }).run().await {
        Ok(report) => report,
        Err(Trouble::Unreadable(layout, obstacle)) => blank.unreadable(&layout, obstacle),
        Err(trouble) => Report { reason: Some(trouble.to_string()), ..blank },
    }
}

struct Diffing<'a> {
    log: &'a GameLog,
    board: &'a Board,
    sides: Sides<Option<Side<'a>>>,
    corrections: &'a [Change],
    totals: Totals,
    timings: Sides<Timings>,
}

impl Diffing<'_> {
    async fn run(mut self) -> Result<Report> {
        for period in self.periods().await?.into_iter().rev() {
            if !self.is_cleared(period).await? {
                self.diff_period(period).await?;
            }
        }
        let mut costs = Sides::default();
        for ((side, cost), timings) in
            self.sides.each().into_iter().zip(costs.each_mut()).zip(self.timings.each())
        {
            let Some(side) = side else { continue };
            *cost = Some(Cost {
                memory_bytes: self.totals.memory_bytes(side).await?,
                latency: timings.latencies(),
            });
        }
        Ok(Report { cost: costs, ..self.totals.into_report() })
    }

    /// Those that the sorted sets should hold, and any others that they do.
    async fn periods(&self) -> Result<BTreeSet<Option<Millis>>> {
        let mut periods = BTreeSet::from_iter(self.log.read().await?.periods_in_sets(self.board).await?);
        for side in self.sides.each().into_iter().flatten() {
            let mut after = Some(TableKey::OVERALL);
            while let Some(last) = after {
                let page = side
                    .generation
                    .periods(&last, NAMES_A_PAGE)
                    .await
                    .map_err(|error| side.trouble(error))?;
                periods.extend(page.iter().map(TableKey::period));
                after = page.get(NAMES_A_PAGE - 1).cloned();
            }
        }
        Ok(periods)
    }

    async fn is_cleared(&self, period: Option<Millis>) -> Result<bool> {
        let Some(start) = period else { return Ok(false) };
        Ok(self.log.read().await?.period(self.board.family, start).await?.cleared_seq.is_some())
    }

    async fn diff_period(&mut self, period: Option<Millis>) -> Result<()> {
        let (overall, mut done) = (TableKey::new(period, []), HashSet::default());
        if self.board.ranking.overall {
            self.diff_table(&overall).await?;
        }
        let mut past = overall.clone();
        while !self.board.ranking.segment_by.is_empty() {
            let history = History::from_head(self.log, self.board.id).await?;
            let rosters = read_segments(self.log, self.board.id, &past).await?;
            let Some((last, _)) = rosters.last() else { break };
            past = last.clone();
            done.extend(rosters.iter().map(|(table, _)| table.clone()));
            self.diff_tables(rosters, history).await?;
        }
        // What the ledger did not list is new, or else should not be stored or is wrong in the ledger.
        let corrected = self.corrections.iter().filter(|change| change.board == self.board.id);
        let mut others: BTreeSet<_> = corrected.map(|change| change.table.clone()).collect();
        others.retain(|table| table.is_segment() && table.period() == period && !done.contains(table));
        let [first, end] = overall.segment_bounds();
        for side in self.sides.each().into_iter().flatten() {
            let mut from = Some(Bound::Included(first.clone()));
            while let Some(start) = from {
                let page =
                    side.generation.tables((start.as_ref(), Bound::Excluded(&end)), NAMES_A_PAGE).await;
                let page = page.map_err(|error| side.trouble(error))?;
                from = page.get(NAMES_A_PAGE - 1).cloned().map(Bound::Excluded);
                others.extend(page.into_iter().filter(|table| !done.contains(table)));
            }
        }
        for table in others {
            self.diff_table(&table).await?;
        }
        Ok(())
    }

    async fn diff_table(&mut self, table: &TableKey) -> Result<()> {
        let history = History::from_head(self.log, self.board.id).await?;
        self.diff_tables(vec![(table.clone(), read_listed(self.log, self.board, table).await?)], history)
            .await
    }

    /// The tables are of one period, and were read from the ledger after `history` began.
    async fn diff_tables(
        &mut self,
        mut rosters: Vec<(TableKey, Roster)>,
        mut history: History<'_>,
    ) -> Result<()> {
        for change in self.corrections.iter().filter(|change| change.board == self.board.id) {
            let own = rosters.iter_mut().filter(|(table, _)| *table == change.table);
            own.for_each(|(_, roster)| roster.set(&change.player, change.after.as_ref()));
        }
        let first = rosters[0].0.clone();
        let own = self
            .sides
            .map(|side| side.map(|side| (side.layout, side.generation.for_table(&first).into_owned())));
        let sides = &own.map(|side| side.as_ref().map(|(layout, generation)| Side { layout, generation }));
        let mut compared = Vec::new();
        for capture in capture(rosters, sides, &mut history).await? {
            let place = self.totals.tables() + compared.len() as u64;
            let is_sampled = place < TABLES_ASKED
                || place.is_multiple_of(ONE_ASKED_IN)
                || capture.roster.len() >= Listing::ROWS_A_PAGE;
            compared.push(self.compare(&capture, sides, &mut history, is_sampled).await?);
        }
        // Once it is cleared, its sets are rightly behind or gone.
        if !self.is_cleared(first.period()).await? {
            compared.into_iter().for_each(|(table, examples)| self.totals.add(table, examples));
        }
        Ok(())
    }

    async fn compare(
        &mut self,
        capture: &Capture,
        sides: &Sides<Option<Side<'_>>>,
        history: &mut History<'_>,
        is_sampled: bool,
    ) -> Result<(TableReport, Vec<Example>)> {
        let (ranking, ties, roster) = (&self.board.ranking, self.board.live().ties, &capture.roster);
        let codec = |side: &Option<Side<'_>>| match side {
            Some(side) => side.generation.codec().clone(),
            None => Codec::of(ranking.orders().collect(), Encoding::Exact, Sharding::None, ties),
        };
        let reference = roster.work(|| compare::reference_order(roster, ranking, ties));
        let mut found = roster.work(|| Sides {
            live: Stored::new(roster, &capture.damage.live, codec(&sides.live), &reference),
            candidate: Stored::new(roster, &capture.damage.candidate, codec(&sides.candidate), &reference),
        });
        // Both are asked or neither, since their wrong answers are compared.
        let is_asked =
            is_sampled || sides.each().into_iter().flatten().any(|side| side.layout.rank_by != RankBy::Count);
        for ((side, found), timings) in
            sides.each().into_iter().zip(found.each_mut()).zip(self.timings.each_mut())
        {
            let Some(side) = side else { continue };
            let stored = (capture, found.damage, &*found.order);
            found.answers = if is_asked {
                served::check(side, ranking.ranks, stored, history, timings).await?
            } else {
                served::unasked(side, ranking.ranks, stored)
            };
        }
        Ok(roster.work(|| compare::report(capture, ranking.order, &reference, &found)))
    }
}
