//! What is done to many of a player's results at once, after an incident.

use std::collections::BTreeSet;

use itertools::Itertools;
use scoregate_ledger::StoredResult;
use scoregate_model::{DecisionKind, ResultState, Seq};

use super::draft::Draft;
use crate::base::Result;
use crate::players::{PlayerLog, is_voidable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sweep {
    Void,
    /// Voids what a key should never have sent, and so also brings back what its corrections replaced.
    Disown,
    /// Counts held and rejected results.
    Count,
    /// Counts late results as if they had been in time.
    Excuse,
}

/// The sound result that a correction replaced, and that comes back when it is disowned.
pub(super) fn sound_original(
    past: &PlayerLog,
    disowned: &BTreeSet<Seq>,
    stored: &StoredResult,
) -> Option<Seq> {
    let line = past
        .line(past.original(stored.seq))
        .map(|(seq, _)| seq)
        .filter(|seq| *seq < stored.seq && !disowned.contains(seq));
    let sound = line.filter(|seq| past.displaced.get(seq).is_some_and(|was| was.is_in_play()));
    sound.last().filter(|_| stored.state == ResultState::Counted)
}

impl Draft<'_> {
    pub(super) async fn sweep(&mut self, sweep: Sweep, results: &[StoredResult]) -> Result<DecisionKind> {
        match sweep {
            Sweep::Void => self.void(results).await,
            Sweep::Disown => self.disown(results).await.map(|()| DecisionKind::Void),
            Sweep::Count => self.count(results).await.map(|()| DecisionKind::Restore),
            Sweep::Excuse => self.excuse(results).await.map(|()| DecisionKind::Restore),
        }
    }

    /// `results` are all of the player's that fit, voided or not, so that none of those comes back.
    async fn disown(&mut self, results: &[StoredResult]) -> Result<()> {
        let disowned: BTreeSet<_> = results.iter().map(|stored| stored.seq).collect();
        let mut past = self.past(&disowned.iter().copied().collect_vec()).await?;
        let mut originals = BTreeSet::new();
        for stored in results.iter().filter(|stored| is_voidable(stored)) {
            self.set_state(stored, ResultState::Voided);
            originals.extend(sound_original(&past, &disowned, stored));
        }
        for original in self.writer.results_at(&Vec::from_iter(originals)).await? {
            let state = self.revived(&original, past.displaced[&original.seq]).await?;
            self.set_state(&original, state);
        }
        self.refold(&mut past)
    }

    /// One that a later correction stands in for, or that would overdraw a balance, stays as it is.
    async fn count(&mut self, results: &[StoredResult]) -> Result<()> {
        let before = self.past(&results.iter().map(|stored| stored.seq).collect_vec()).await?;
        let mut past = before.clone();
        for stored in
            results.iter().filter(|stored| matches!(stored.state, ResultState::Held | ResultState::Rejected))
        {
            if !past.later_correction_counts(stored.seq) {
                self.account.count_late(self.catalog, &mut past, stored);
            }
        }
        past.review_probation(&mut self.account.row.state, self.now);
        self.note_states(&before, &past);
        Ok(())
    }

    async fn excuse(&mut self, results: &[StoredResult]) -> Result<()> {
        let late = results
            .iter()
            .filter(|stored| !stored.result.late.is_empty())
            .map(|stored| stored.seq)
            .collect_vec();
        let mut past = self.past(&late).await?;
        self.writer.set_excused(&late, true).await?;
        self.effects.excused = late;
        self.refold_with_checks(&mut past)
    }
}
