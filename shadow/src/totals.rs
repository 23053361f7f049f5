//! Adds up a diff's tables, in memory that does not grow with their number.

use std::cmp::Reverse;

use scoregate_model::TableKey;

use crate::compare::EXAMPLES;
use crate::{Cause, DiffVerdict, Example, Measures, Report, Result, Side, TableReport};

const TABLES_KEPT: usize = 1_000;
const TABLES_WEIGHED: usize = 32;

pub(crate) struct Totals {
    report: Report,
    /// The largest tables so far, with their players.
    largest: Vec<(TableKey, u64)>,
    /// The first of the others, which stand for them all.
    sample: Vec<(TableKey, u64)>,
}

impl Totals {
    pub(crate) fn new(report: Report) -> Self {
        Self { report, largest: Vec::new(), sample: Vec::new() }
    }

    pub(crate) fn tables(&self) -> u64 {
        self.report.table_verdicts.values().sum()
    }

    pub(crate) fn add(&mut self, table: TableReport, examples: Vec<Example>) {
        let place = self.largest.partition_point(|(_, players)| *players >= table.measures.players);
        self.largest.insert(place, (table.table.clone(), table.measures.players));
        if self.largest.len() > TABLES_WEIGHED {
            self.sample.extend(self.largest.pop());
            self.sample.truncate(TABLES_WEIGHED);
        }

        let report = &mut self.report;
        report.as_of_seq = table.as_of_seq;
        report.measures = Measures::over([&report.measures, &table.measures].into_iter());
        *report.table_verdicts.entry(table.measures.verdict).or_default() += 1;
        let has_diverged = |table: &TableReport| table.measures.verdict == DiffVerdict::Diverged;
        let place = report.tables.partition_point(|kept| has_diverged(kept) || !has_diverged(&table));
        if place < TABLES_KEPT {
            report.tables.insert(place, table);
            report.tables.truncate(TABLES_KEPT);
        }
        if !examples.is_empty() {
            report.examples.extend(examples);
            // Damage in one table must not be crowded out by mere reordering in others.
            let is_damage = |example: &Example| {
                example.sides.each().iter().any(|side| side.cause.is_some_and(Cause::is_damage))
            };
            let best_rank = |example: &Example| {
                example
                    .sides
                    .each()
                    .into_iter()
                    .chain([&example.reference])
                    .filter_map(|side| side.rank)
                    .min()
            };
            report.examples.sort_by_key(|example| (Reverse(is_damage(example)), best_rank(example)));
            report.examples.truncate(EXAMPLES);
        }
    }

    pub(crate) async fn memory_bytes(&self, side: &Side<'_>) -> Result<Option<u64>> {
        let weigh = async |tables: &[(TableKey, u64)]| {
            let (mut bytes, mut players) = (0, 0);
            for (table, own) in tables {
                let weight =
                    side.generation.memory_bytes(table).await.map_err(|error| side.trouble(error))?;
                let Some(weight) = weight else { return Ok(None) };
                (bytes, players) = (bytes + weight, players + own);
            }
            Result::<_>::Ok(Some((bytes, players)))
        };
        let weights = weigh(&self.largest).await?.zip(weigh(&self.sample).await?);
        Ok(weights.map(|((bytes, players), (sample_bytes, sample_players))| {
            bytes
                + sample_bytes * self.report.measures.players.saturating_sub(players) / sample_players.max(1)
        }))
    }

    pub(crate) fn into_report(self) -> Report {
        let (has_many, mut report) = (self.tables() > 1, self.report);
        for table in report
            .tables
            .iter_mut()
            .filter(|table| has_many && table.measures.verdict != DiffVerdict::Diverged)
        {
            (table.prize_ranks, table.bands, table.points) = Default::default();
        }
        if report.measures.verdict == DiffVerdict::Inconclusive {
            report.reason = Some("the board has no players yet".into());
        }
        report
    }
}
