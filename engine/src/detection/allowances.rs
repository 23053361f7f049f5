//! Divides the detectors' memory among a gateway's games: evenly, but what a small game leaves goes to the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::base::{Memory, Watched};

#[derive(Clone)]
pub(crate) struct Allowances {
    total: usize,
    /// By game.
    used: Arc<Watched<BTreeMap<String, usize>>>,
}

impl Allowances {
    pub(crate) fn new(memory: Memory) -> Self {
        Self { total: memory.detectors() as usize, used: Arc::default() }
    }

    pub(super) fn of(&self, game: &str) -> usize {
        let used = self.used.get();
        let others =
            used.iter().filter(|(name, _)| *name != game).map(|(_, &bytes)| bytes).sorted().collect_vec();
        let (mut left, mut claimants) = (self.total, others.len() + 1);
        for bytes in others {
            if bytes < left / claimants {
                (left, claimants) = (left - bytes, claimants - 1);
            }
        }
        left / claimants
    }

    pub(super) fn note(&self, game: &str, bytes: usize) {
        if self.used.get().get(game).copied().unwrap_or(0) != bytes {
            self.used.update(|used| _ = used.insert(game.into(), bytes));
        }
    }

    /// Ends when others have grown so much that this game must give some back.
    pub(super) async fn exceeded(&self, game: &str) {
        loop {
            let (changed, own) = (self.used.changed(), self.used.get().get(game).copied().unwrap_or(0));
            if own > 0 && own > self.of(game) {
                return;
            }
            changed.await;
        }
    }
}

#[test]
fn large_games_share_evenly_what_small_ones_leave() {
    let allowances = Allowances { total: 100, used: Arc::default() };
    for (game, bytes, left_for_a) in
        [("a", 100, 100), ("b", 10, 90), ("c", 70, 45), ("d", 40, 30), ("c", 0, 50)]
    {
        allowances.note(game, bytes);
        assert_eq!(allowances.of("a"), left_for_a);
    }
}
