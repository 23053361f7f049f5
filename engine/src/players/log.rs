//! A player's entries, folded.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_ledger::{Session, StoredResult};
use scoregate_model::{
    Board, BoardId, Catalog, DecisionKind, Event, Millis, Opening, PlayerNumber, PlayerState, PlayerStatus,
    Probation, RecordedResult, ResultState, Seq, TableKey, Tally, Terms,
};

use super::bans::Bans;
use crate::base::Result;

const PLAYERS_A_PAGE: usize = 500;

/// Every player up to `last`, in as many at a time as it is fair to read the pasts of.
pub(crate) fn pages(last: PlayerNumber) -> impl Iterator<Item = Vec<PlayerNumber>> {
    (1..=last.0)
        .step_by(PLAYERS_A_PAGE)
        .map(move |first| (first..=last.0).take(PLAYERS_A_PAGE).map(PlayerNumber).collect())
}

/// A rejected result counts for nothing already, but it may give a probation.
pub(crate) fn is_voidable(stored: &StoredResult) -> bool {
    stored.state.is_in_play()
        || (stored.state == ResultState::Rejected && !stored.result.probation_given().is_none())
}

/// What the log's entries alone say of a player.
#[derive(Clone, Default)]
pub(crate) struct PlayerLog {
    pub(crate) status: PlayerStatus,
    pub(crate) terms: Terms,
    pub(crate) last_entry: Seq,
    pub(crate) bans: Bans,
    pub(crate) results: BTreeMap<Seq, LoggedResult>,
    /// Results that a correction stands in for. Nothing may bring them back.
    pub(crate) replaced: BTreeSet<Seq>,
    pub(crate) openings: BTreeMap<(BoardId, TableKey), (Seq, Opening)>,
}

#[derive(Clone)]
pub(crate) struct LoggedResult {
    pub(crate) result: Box<RecordedResult>,
    pub(crate) state: ResultState,
    /// What the look-up column says, which should be the same.
    pub(crate) indexed_state: Option<ResultState>,
}

impl PlayerLog {
    pub(crate) async fn read(
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<BTreeMap<PlayerNumber, Self>> {
        let mut pasts = BTreeMap::<_, Self>::new();
        for (entry, indexed_state) in session.entries_of(players).await? {
            let Some(player) = entry.event.player() else { continue };
            let past = pasts.entry(player).or_default();
            past.last_entry = entry.seq;
            match entry.event {
                Event::Result(result) => {
                    if !result.probation.is_none() {
                        past.terms.probation =
                            past.terms.probation_given(&past.status).or_longer(result.probation);
                    }
                    past.status = result.status;
                    let state = result.verdict.into();
                    past.results.insert(entry.seq, LoggedResult { result, state, indexed_state });
                }
                Event::Decision(decision) => {
                    past.status = decision.effects.status.map_or(past.status, |step| step.to);
                    past.terms = decision.effects.terms.map_or(past.terms, |step| step.to);
                    past.bans.note(entry.seq, entry.time, &decision);
                    for (seq, step) in decision.effects.results {
                        past.set_state(seq, step.to);
                        past.replaced.extend((decision.kind == DecisionKind::Replacement).then_some(seq));
                    }
                }
                Event::Opening(opening) => {
                    past.openings
                        .insert((opening.board, TableKey::new(opening.period, [])), (entry.seq, opening));
                }
                _ => {}
            }
        }
        Ok(pasts)
    }

    pub(crate) async fn read_one(session: &mut Session, player: PlayerNumber) -> Result<Self> {
        Ok(Self::read(session, &[player]).await?.remove(&player).unwrap_or_default())
    }

    pub(crate) fn set_state(&mut self, seq: Seq, state: ResultState) {
        self.results.entry(seq).and_modify(|result| result.state = state);
    }

    /// The first result of the line of corrections that this one is in.
    pub(crate) fn original(&self, seq: Seq) -> Seq {
        self.results.get(&seq).and_then(|past| past.result.original).unwrap_or(seq)
    }

    pub(crate) fn line(&self, original: Seq) -> impl Iterator<Item = (Seq, &LoggedResult)> {
        let later = self.results.range(original..).map(|(seq, past)| (*seq, past));
        later.filter(move |(seq, past)| past.result.original.unwrap_or(*seq) == original)
    }

    /// The other results of its line that count or are held.
    pub(crate) fn rivals(&self, seq: Seq) -> impl Iterator<Item = (Seq, ResultState)> {
        let line = self.line(self.original(seq)).map(|(other, past)| (other, past.state));
        line.filter(move |(other, state)| *other != seq && state.is_in_play())
    }

    /// Whether it is in play although a later correction counts, or counts although an earlier result is in play.
    pub(crate) fn clashes(&self, seq: Seq) -> bool {
        let own = self.results.get(&seq).map(|past| past.state).filter(|state| state.is_in_play());
        own.is_some_and(|own| {
            self.rivals(seq)
                .any(|(other, theirs)| (if other > seq { theirs } else { own }) == ResultState::Counted)
        })
    }

    /// Counts a result in place of what it corrects. Returns the states from before.
    pub(crate) fn count_in_its_line(&mut self, seq: Seq) -> Vec<(Seq, ResultState)> {
        let mut before: Vec<_> = self.rivals(seq).filter(|(other, _)| *other < seq).collect();
        before.iter().for_each(|&(other, _)| self.set_state(other, ResultState::Voided));
        before.extend(self.results.get(&seq).map(|past| (seq, past.state)));
        self.set_state(seq, ResultState::Counted);
        before
    }

    fn first_seen(&self) -> Option<Millis> {
        let results = self.results.iter().map(|(seq, past)| (*seq, past.result.at));
        let first =
            results.chain(self.openings.values().map(|(seq, opening)| (*seq, opening.achieved_at))).min();
        let in_play = self.results.values().filter(|past| past.state.is_in_play()).map(|past| past.result.at);
        in_play.chain(first.map(|(_, at)| at)).min()
    }

    /// Sets the probation to the longest that any unvoided result gives.
    pub(crate) fn review_probation(&self, state: &mut PlayerState, now: Millis) {
        // An opening may have been replaced by a later one.
        state.first_seen = self
            .first_seen()
            .filter(|&at| self.openings.is_empty() || at < state.first_seen)
            .unwrap_or(state.first_seen);
        let so_far = state.terms.probation_given(&state.status).until;
        let unvoided = self.results.values().filter(|past| past.state != ResultState::Voided);
        // Format 1 forgot a probation once it had run out, and what it settled stands.
        let given = unvoided.filter_map(|past| {
            Some(past.result.probation_given()).filter(|own| {
                !past.result.probation.is_none() || own.until > Some(now) || own.until <= so_far
            })
        });
        state.set_probation(given.fold(Probation::default(), Probation::or_longer), now);
    }

    pub(crate) fn counted(&self) -> impl Iterator<Item = &RecordedResult> {
        self.results.values().filter(|past| past.state == ResultState::Counted).map(|past| &*past.result)
    }

    pub(crate) fn counted_in(
        &self,
        board: &Board,
        table: &TableKey,
    ) -> impl Iterator<Item = &RecordedResult> {
        self.counted().filter(move |result| board.tables(result).any(|own| own == *table))
    }

    pub(crate) fn tally(&self, board: &Board, table: &TableKey) -> Option<Tally> {
        board.ranking.fold_all(self.opening(board, table), self.counted_in(board, table))
    }

    fn opening(&self, board: &Board, table: &TableKey) -> Option<&Opening> {
        self.openings.get(&(board.id, table.clone())).map(|(_, opening)| opening)
    }

    pub(crate) fn tallies_on(&self, board: &Board) -> impl Iterator<Item = (BoardId, TableKey, Tally)> {
        let opened = self.openings.keys().filter(|key| key.0 == board.id);
        let mut by_table: BTreeMap<_, _> = opened.map(|key| (key.1.clone(), Vec::new())).collect();
        for result in self.counted() {
            board.tables(result).for_each(|table| by_table.entry(table).or_default().push(result));
        }
        by_table.into_iter().filter_map(move |(table, results)| {
            let tally = board.ranking.fold_all(self.opening(board, &table), results.into_iter())?;
            Some((board.id, table, tally))
        })
    }

    pub(crate) fn tallies(&self, catalog: &Catalog) -> Vec<(BoardId, TableKey, Tally)> {
        catalog.boards.values().flat_map(|board| self.tallies_on(board)).collect()
    }
}
