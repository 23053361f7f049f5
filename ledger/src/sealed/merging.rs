//! Merging runs, so that their number grows with the logarithm of the log.

use itertools::Itertools;
use scoregate_model::{Millis, Seq};

use super::index::{Page, Span, horizon};
use crate::sql::Param::Int;
use crate::{Result, Session};

const RUNS_A_MERGE: usize = 8;
const PAGES_A_STEP: usize = 32;

#[derive(Clone, Copy, sqlx::FromRow)]
pub(super) struct Run {
    /// How many merges lie behind it.
    pub(super) level: i64,
    pub(super) first_seq: Seq,
    pub(super) last_seq: Seq,
    pub(super) last_at: Millis,
}

impl Run {
    pub(super) fn id(self) -> i64 {
        self.first_seq.0 * 32 + self.level
    }
}

impl Session {
    pub(super) async fn add_run(&mut self, run: Run) -> Result<()> {
        let sql = "INSERT INTO sealed_runs (game, id, level, first_seq, last_seq, last_at)
            VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (game, id) DO NOTHING";
        let values = [run.id(), run.level, run.first_seq.0, run.last_seq.0, run.last_at.0];
        self.execute(sql, &values.map(Int)).await.map(drop)
    }

    /// Moves the next keys of the lowest level that is full into one run above it. False if none is full.
    pub(super) async fn merge_some(&mut self) -> Result<bool> {
        let sql =
            "SELECT level, first_seq, last_seq, last_at FROM sealed_runs WHERE game = $1 ORDER BY level, id";
        let runs: Vec<Run> = self.query(sql, &[]).await?;
        let mut levels = runs.chunk_by(|run, next| run.level == next.level);
        let Some(sources @ [first, .., last]) = levels.find(|level| level.len() >= RUNS_A_MERGE) else {
            return Ok(false);
        };
        let last_at = sources.iter().map(|run| run.last_at).fold(last.last_at, Ord::max);
        let merged =
            Run { level: first.level + 1, first_seq: first.first_seq, last_seq: last.last_seq, last_at };
        self.add_run(merged).await?;

        let mut rest = Span::everything().within(merged.first_seq..=merged.last_seq);
        rest.from = self.last_key_of(merged.id()).await?.map_or(rest.from, |key| key.next());
        let mut old = self.pages_from(&[&rest], PAGES_A_STEP).await?.concat();
        let through = horizon(&old, PAGES_A_STEP);
        let is_moved = |key: &_| through.is_none_or(|through| *key <= through);
        old.retain(|page| page.keys.first().is_some_and(is_moved));

        let (mut moved, mut new) = (Vec::new(), Vec::new());
        for page in &old {
            let (taken, left) = page.keys.split_at(page.keys.partition_point(is_moved));
            moved.extend_from_slice(taken);
            new.push(Page { run: page.run, keys: left.to_vec() });
        }
        new.extend(Page::all_of(merged.id(), &moved.into_iter().sorted().collect_vec()));
        self.replace_pages(&old, &new).await?;
        if through.is_none() {
            self.execute("DELETE FROM sealed_runs WHERE game = $1 AND level = $2", &[Int(first.level)])
                .await?;
        }
        Ok(true)
    }
}
