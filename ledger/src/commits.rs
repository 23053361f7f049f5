//! The standings that recent commits changed, which is all that followers read.

use scoregate_model::{Commit, Millis, Position, Seq};

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Packed, pack_tightly};
use crate::{GameLog, Result, Session};

pub(crate) fn insert(commit: &Commit, recorded_at: Millis) -> Insert {
    let commits = || [commit].into_iter().filter(|commit| commit.from != commit.to);
    let input = Input::default()
        .ints("from_seq", commits().map(|commit| commit.from.seq.0))
        .ints("from_token", commits().map(|commit| commit.from.token))
        .ints("to_seq", commits().map(|commit| commit.to.seq.0))
        .ints("to_token", commits().map(|commit| commit.to.token))
        .ints("recorded_at", commits().map(|_| recorded_at.0))
        .blobs("changes", commits().map(|commit| pack_tightly(&commit.changes)));
    Insert { table: "commits", input, on_conflict: "" }
}

impl Session {
    /// Whether a recorded commit begins at `from`, which shows that it is a position of this log.
    pub async fn leads_to_head(&mut self, from: Position) -> Result<bool> {
        let sql = "SELECT from_seq FROM commits WHERE game = $1 AND from_seq = $2 AND from_token = $3";
        self.execute(sql, &[Int(from.seq.0), Int(from.token)]).await
    }

    /// The commits that begin within `entries` of `from`; none at the head. Gives `None` if there is no
    /// way on from there: the position belongs to another log, or its commits have been trimmed.
    pub async fn commits_after(&mut self, from: Position, entries: i64) -> Result<Option<Vec<Commit>>> {
        if self.head().await?.position == from {
            return Ok(Some(Vec::new()));
        }
        let sql = "SELECT from_seq, from_token, to_seq, to_token, changes FROM commits
                   WHERE game = $1 AND from_seq >= $2 AND from_seq < $3 ORDER BY from_seq";
        let rows = self.query(sql, &[Int(from.seq.0), Int(from.seq.0.saturating_add(entries))]).await?;
        let commits = rows.into_iter().map(|(seq, token, to_seq, to_token, Packed(changes))| Commit {
            from: Position { seq, token },
            to: Position { seq: to_seq, token: to_token },
            changes,
        });
        let commits: Vec<_> = commits.collect();
        Ok(commits.first().is_some_and(|first| first.from == from).then_some(commits))
    }
}

impl GameLog {
    /// Forgets the changes of commits recorded before `cutoff`, oldest first. The log itself stays.
    /// Returns when the oldest that is left was recorded.
    pub async fn trim_commits(&self, cutoff: Millis) -> Result<Option<Millis>> {
        const COMMITS_A_STEP: i64 = 200;
        loop {
            let oldest = "SELECT to_seq, recorded_at FROM commits WHERE game = $1 ORDER BY from_seq LIMIT $2";
            let rows: Vec<(i64, Millis)> = self.read().await?.query(oldest, &[Int(COMMITS_A_STEP)]).await?;
            let Some(&(through, _)) = rows.iter().take_while(|(_, at)| *at < cutoff).last() else {
                return Ok(rows.first().map(|&(_, at)| at));
            };
            self.forget_commits(Seq(through)).await?;
        }
    }

    pub(crate) async fn forget_commits(&self, through: Seq) -> Result<()> {
        self.write_one("DELETE FROM commits WHERE game = $1 AND from_seq < $2", &[Int(through.0)])
            .await
            .map(drop)
    }
}
