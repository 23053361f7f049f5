//! Folds away the results that a decision or a correction leaves alone, so that working it out takes no longer for
//! a player who has very many.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_ledger::Segment;
use scoregate_model::{BoardId, Career, Catalog, Entry, Event, Millis, ResultState, Seq, TableKey, Tally};

use super::log::{PlayerLog, Restated};

/// What the results that were folded away come to, under one catalog.
#[derive(Clone)]
pub(crate) struct Digest {
    /// With the openings.
    pub(super) tallies: BTreeMap<(BoardId, TableKey), Tally>,
    pub(super) career: Career,
    pub(super) earliest_in_play: Option<Millis>,
    pub(super) held: Vec<Seq>,
    /// Whether they counted there or not.
    pub(super) segments: BTreeSet<Segment>,
    /// The first results of the lines of corrections that were kept whole.
    lines: BTreeSet<Seq>,
}

impl PlayerLog {
    /// Keeps the lines of corrections that the `named` results are in, the first result, and
    /// those that give a probation. Only the lines' may change state afterwards.
    pub(crate) fn digested(&self, catalog: &Catalog, named: &[Seq]) -> Self {
        let lines: BTreeSet<_> = named.iter().map(|&seq| self.original(seq)).collect();
        let first = self.results.keys().next();
        let (kept, rest): (Vec<_>, Vec<_>) = self.results.iter().partition(|&(seq, past)| {
            lines.contains(&past.result.original.unwrap_or(*seq))
                || Some(seq) == first
                || !past.result.probation_given().is_none()
        });
        let held =
            rest.iter().filter(|(_, past)| past.state == ResultState::Held).map(|(seq, _)| **seq).collect();
        let rest = || rest.iter().map(|(_, past)| *past);
        let counted = || rest().filter(|past| past.state == ResultState::Counted).map(|past| &*past.result);
        let tallies = catalog.tallied().flat_map(|board| self.fold_on(board, counted()));
        let digest = Digest {
            tallies: tallies.collect(),
            career: scoregate_rules::career_of(&catalog.rules, counted()),
            earliest_in_play: rest().filter(|past| past.state.is_in_play()).map(|past| past.result.at).min(),
            segments: self.segments(catalog),
            held,
            lines,
        };
        let results: BTreeMap<_, _> = kept.into_iter().map(|(seq, past)| (*seq, past.clone())).collect();
        let in_force = self.in_force.iter().map(|(seq, own)| {
            let results = own.results.iter().copied().filter(|(seq, _)| results.contains_key(seq)).collect();
            (*seq, Restated { results, ..*own })
        });
        Self {
            in_force: in_force.collect(),
            results,
            ties: self.ties.clone(),
            digest: Some(Box::new(digest)),
            bans: self.bans.clone(),
            replaced: self.replaced.clone(),
            displaced: self.displaced.clone(),
            excused: self.excused.clone(),
            corrections: self.corrections.clone(),
            openings: self.openings.clone(),
            placings: Vec::new(),
            parted_with: BTreeMap::new(),
            ..*self
        }
    }

    /// Whether these results can change state.
    pub(crate) fn can_restate(&self, mut results: impl Iterator<Item = Seq>) -> bool {
        self.digest
            .as_deref()
            .is_none_or(|digest| results.all(|seq| digest.lines.contains(&self.original(seq))))
    }

    /// As [`Self::note`]. False if the entry is a merge or an opening, or reaches what was folded away, which leaves this of no use.
    pub(crate) fn note_later(&mut self, entry: Entry, indexed_state: Option<ResultState>) -> bool {
        let fits = match &entry.event {
            Event::Result(result) => self.can_restate(result.original.into_iter()),
            Event::Decision(decision) => {
                decision.effects.merging.is_none() && self.can_restate(decision.effects.restated())
            }
            Event::Opening(_) => false,
            _ => true,
        };
        if let (Some(digest), Event::Result(result)) = (&mut self.digest, &entry.event) {
            digest.lines.insert(result.original.unwrap_or(entry.seq));
        }
        self.note_of_kin(entry, indexed_state);
        fits
    }
}
