//! Deletes the recorded changes that name an erased player. Followers and long jobs need that name to take it out
//! of their sets, so they get a while. One that has not by then finds no way on, and starts again.

use std::collections::VecDeque;
use std::time::Duration;

use scoregate_model::Seq;
use tokio::time::Instant;

use super::Game;
use crate::base::Result;

/// Other gateways' followers get the first. This one's, and builds and diffs on any, get up to the second.
const GRACE_MIN: Duration = Duration::from_secs(1);
const GRACE_MAX: Duration = Duration::from_secs(45);

#[derive(Default)]
pub(super) struct Purging {
    last_erasure: Seq,
    /// Each with when it was first seen, so that a later one does not put it off.
    unpurged: VecDeque<(Seq, Instant)>,
}

impl Purging {
    /// True once no erasure is left to see to.
    pub(super) async fn step(&mut self, game: &Game) -> Result<bool> {
        let (projections, log) = (&game.projections, &game.projections.log);
        let erased = log.read().await?.head().await?.erased_seq;
        if std::mem::replace(&mut self.last_erasure, erased) != erased {
            game.boards.forget();
            // The ledger may have gone back.
            self.unpurged.retain(|&(seq, _)| seq < erased);
            self.unpurged.push_back((erased, Instant::now()));
        }
        let is_read = !self.unpurged.is_empty() && log.has_tail().await?;
        let is_ripe = |&&(seq, seen): &&(Seq, Instant)| {
            seen.elapsed() >= if is_read || !projections.have_passed(seq) { GRACE_MAX } else { GRACE_MIN }
        };
        if let Some(&(ripe, _)) = self.unpurged.iter().rfind(is_ripe) {
            game.boards.forget();
            projections.feed.forget_recent();
            // The purge also empties SQLite's write-ahead log, so it is repeated after the last wipe.
            let is_wiped = !log.has_unwiped().await?;
            if log.purge_commits(ripe).await? && is_wiped {
                self.unpurged.retain(|&(seq, _)| seq > ripe);
            }
        }
        Ok(self.unpurged.is_empty())
    }
}
