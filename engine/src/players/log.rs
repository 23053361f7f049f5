//! A player's entries, folded.

use std::collections::{BTreeMap, BTreeSet};

use scoregate_ledger::{Segment, Session, StoredResult};
use scoregate_model::{
    Board, BoardId, Career, Catalog, DecisionKind, Entry, Event, FamilyId, Millis, Opening, Placing,
    PlayerNumber, PlayerState, PlayerStatus, Probation, RecordedResult, ResultState, Rows, Rule, Seq,
    TableKey, Tally, Terms,
};

use super::bans::Bans;
use super::digest::Digest;
use super::kin::{Kin, Ties};
use super::rows::Folded;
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
    /// Not counting a last decision together with its undo.
    pub(crate) last_entry: Seq,
    pub(crate) bans: Bans,
    pub(crate) results: BTreeMap<Seq, LoggedResult>,
    /// Each correction's original, and its own entry.
    pub(super) corrections: BTreeSet<(Seq, Seq)>,
    /// Results that a correction stands in for. Only disowning that brings them back.
    pub(crate) replaced: BTreeSet<Seq>,
    /// Those, and the ones that gave way when a decision counted their correction, with their states from before.
    pub(crate) displaced: BTreeMap<Seq, ResultState>,
    /// What the results whose lateness is excused were late on.
    pub(super) excused: BTreeMap<Seq, Vec<String>>,
    pub(crate) openings: BTreeMap<(FamilyId, TableKey), (Seq, Opening)>,
    /// Each after its own entry, and that of the result which gave it.
    pub(super) placings: Vec<(Seq, Seq, Placing)>,
    /// They are or were merged with another, so their own entries do not tell all.
    pub(crate) has_kin: bool,
    pub(super) ties: Option<std::sync::Arc<Ties>>,
    /// By their entries, the decisions that could still be undone.
    pub(crate) in_force: BTreeMap<Seq, Restated>,
    /// Results of their kin that are not theirs, but may have given them a place.
    pub(super) parted_with: BTreeMap<Seq, LoggedResult>,
    /// Of the results that are left out of `results`, if any may be.
    pub(super) digest: Option<Box<Digest>>,
}

#[derive(Clone)]
pub(crate) struct Restated {
    pub(crate) kind: DecisionKind,
    /// The player's last entry before it.
    pub(super) after: Seq,
    pub(crate) results: Vec<(Seq, ResultState)>,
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
        Self::read_through(session, players, Seq(i64::MAX)).await
    }

    /// As they stood at an entry.
    pub(crate) async fn read_through(
        session: &mut Session,
        players: &[PlayerNumber],
        through: Seq,
    ) -> Result<BTreeMap<PlayerNumber, Self>> {
        let mut pasts = Self::read_own(session, players, through).await?;
        for (&player, past) in pasts.iter_mut().filter(|(_, past)| past.has_kin) {
            *past = Kin::read(session, &[player], through).await?.log_of(player);
        }
        Ok(pasts)
    }

    /// With every result that has been theirs, for [`Self::keep_held_by`] to choose from.
    pub(crate) async fn read_with_kin(
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<BTreeMap<PlayerNumber, Self>> {
        let mut pasts = Self::read_own(session, players, Seq(i64::MAX)).await?;
        for (&player, past) in pasts.iter_mut().filter(|(_, past)| past.has_kin) {
            *past = Kin::read(session, &[player], Seq(i64::MAX)).await?.wide_log_of(player);
        }
        Ok(pasts)
    }

    async fn read_own(
        session: &mut Session,
        players: &[PlayerNumber],
        through: Seq,
    ) -> Result<BTreeMap<PlayerNumber, Self>> {
        let mut pasts = BTreeMap::<_, Self>::new();
        for (entry, indexed_state) in session.entries_of(players).await? {
            if let Some(player) = entry.event.filed_under().filter(|_| entry.seq <= through) {
                pasts.entry(player).or_default().note(entry, indexed_state);
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(pasts)
    }

    /// Takes in the player's next entry.
    pub(crate) fn note(&mut self, entry: Entry, indexed_state: Option<ResultState>) {
        let after = std::mem::replace(&mut self.last_entry, entry.seq);
        self.has_kin |= entry.event.merging().is_some();
        match entry.event {
            Event::Result(result) => {
                if !result.probation.is_none() {
                    self.terms.probation =
                        self.terms.probation_given(&self.status).or_longer(result.probation);
                }
                self.status = result.status;
                self.placings.extend(result.placings.iter().map(|&placing| (entry.seq, entry.seq, placing)));
                let state = result.verdict.into();
                self.add(entry.seq, LoggedResult { result, state, indexed_state });
            }
            Event::Decision(decision) => {
                self.status = decision.effects.status.map_or(self.status, |step| step.to);
                self.terms = decision.effects.terms.map_or(self.terms, |step| step.to);
                self.bans.note(entry.seq, entry.time, &decision);
                self.excuse(&decision.effects);
                if let DecisionKind::Undo(undone) = decision.kind {
                    let last = self.in_force.remove(&undone).filter(|_| undone == after);
                    self.last_entry = last.map_or(entry.seq, |last| last.after);
                } else if decision.kind.can_be_undone() {
                    let results =
                        decision.effects.results.iter().map(|(seq, step)| (*seq, step.to)).collect();
                    self.in_force.insert(entry.seq, Restated { kind: decision.kind, after, results });
                }
                let is_replacement = decision.kind == DecisionKind::Replacement;
                let counted: BTreeMap<_, _> =
                    decision.effects.counted().map(|seq| (self.original(seq), seq)).collect();
                for (seq, step) in decision.effects.results {
                    self.set_state(seq, step.to);
                    self.replaced.extend(is_replacement.then_some(seq));
                    if step.to.is_in_play() {
                        self.replaced.remove(&seq);
                        self.displaced.remove(&seq);
                    } else if is_replacement || counted.get(&self.original(seq)) > Some(&seq) {
                        self.displaced.insert(seq, step.from);
                    }
                }
            }
            Event::Placing(late) => self.placings.push((entry.seq, late.result, late.placing)),
            Event::Opening(opening) => {
                self.openings
                    .insert((opening.board, TableKey::new(opening.period, [])), (entry.seq, opening));
            }
            _ => {}
        }
    }

    /// Takes in what a decision does to results' lateness.
    pub(crate) fn excuse(&mut self, effects: &scoregate_model::Effects) {
        for seq in &effects.excused {
            self.excused
                .extend(self.results.get_mut(seq).map(|past| (*seq, std::mem::take(&mut past.result.late))));
        }
        for seq in &effects.unexcused {
            if let Some((past, late)) = self.results.get_mut(seq).zip(self.excused.remove(seq)) {
                past.result.late = late;
            }
        }
    }

    pub(crate) fn add(&mut self, seq: Seq, logged: LoggedResult) {
        self.corrections.extend(logged.result.original.map(|original| (original, seq)));
        self.results.insert(seq, logged);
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
        let later = self.corrections.range((original, original.next())..(original.next(), Seq(0)));
        let line = [original].into_iter().chain(later.map(|own| own.1));
        line.filter_map(|seq| Some((seq, self.results.get(&seq)?)))
    }

    /// The other results of its line that count or are held.
    pub(crate) fn rivals(&self, seq: Seq) -> impl Iterator<Item = (Seq, ResultState)> {
        let line = self.line(self.original(seq)).map(|(other, past)| (other, past.state));
        line.filter(move |(other, state)| *other != seq && state.is_in_play())
    }

    /// Whether it is voided for a later correction, and so cannot be restored.
    pub(crate) fn is_corrected(&self, seq: Seq) -> bool {
        let is_voided = self.results.get(&seq).is_some_and(|own| own.state == ResultState::Voided);
        is_voided && (self.replaced.contains(&seq) || self.later_correction_counts(seq))
    }

    pub(crate) fn later_correction_counts(&self, seq: Seq) -> bool {
        self.rivals(seq).any(|(other, state)| other > seq && state == ResultState::Counted)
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
        let digested = self.digest.as_ref().and_then(|digest| digest.earliest_in_play);
        in_play.chain(first.map(|(_, at)| at)).chain(digested).min()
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

    pub(crate) fn held(&self) -> BTreeSet<Seq> {
        let held =
            self.results.iter().filter(|(_, past)| past.state == ResultState::Held).map(|(seq, _)| seq);
        held.chain(self.digest.iter().flat_map(|digest| &digest.held)).copied().collect()
    }

    pub(crate) fn career(&self, rules: &[Rule]) -> Career {
        match &self.digest {
            Some(digest) => scoregate_rules::career_after(digest.career.clone(), rules, self.counted()),
            None => scoregate_rules::career_of(rules, self.counted()),
        }
    }

    /// Those that they have played in, whether that counts or not.
    pub(crate) fn segments(&self, catalog: &Catalog) -> BTreeSet<Segment> {
        let boards = catalog.all().filter(|board| {
            board.rows != Rows::Places && (!board.ranking.segment_by.is_empty() || board.is_of_groups())
        });
        let own = boards.flat_map(|board| {
            let tables = self.results.values().flat_map(|past| board.tables(&past.result));
            tables.filter(TableKey::is_segment).map(|table| (board.id, table))
        });
        own.chain(self.digest.iter().flat_map(|digest| digest.segments.iter().cloned())).collect()
    }

    /// Only for a log that is whole.
    pub(crate) fn counted_in(
        &self,
        board: &Board,
        table: &TableKey,
    ) -> impl Iterator<Item = &RecordedResult> {
        self.counted().filter(move |result| board.tables(result).any(|own| own == *table))
    }

    /// Only for a log that is whole.
    pub(crate) fn tally(&self, board: &Board, table: &TableKey) -> Option<Tally> {
        let opening = self
            .openings
            .get(&(board.family, table.clone()))
            .map(|(_, opening)| board.ranking.opened(opening));
        board.ranking.fold_all(opening, self.counted_in(board, table))
    }

    pub(crate) fn tallies_on(&self, board: &Board) -> impl Iterator<Item = (Segment, Tally)> {
        self.fold_on(board, self.counted())
    }

    /// What the openings, the digest and these results come to.
    pub(super) fn fold_on<'a>(
        &self,
        board: &Board,
        results: impl Iterator<Item = &'a RecordedResult>,
    ) -> impl Iterator<Item = (Segment, Tally)> {
        let opened = self
            .openings
            .iter()
            .filter(|((family, table), _)| *family == board.family && board.keeps(table.period()));
        let opened = opened.map(|(key, (_, opening))| (key.1.clone(), board.ranking.opened(opening)));
        let digested =
            self.digest.iter().flat_map(|digest| &digest.tallies).filter(|own| own.0.0 == board.id);
        let mut tallies: BTreeMap<_, _> =
            opened.chain(digested.map(|(key, tally)| (key.1.clone(), tally.clone()))).collect();
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        for result in results {
            board.tables(result).for_each(|table| by_table.entry(table).or_default().push(result));
        }
        for (table, results) in by_table {
            let tally = board.ranking.fold_all(tallies.remove(&table), results.into_iter());
            tallies.extend(tally.map(|tally| (table, tally)));
        }
        tallies.into_iter().map(|(table, tally)| ((board.id, table), tally))
    }

    pub(crate) fn tallies(&self, catalog: &Catalog) -> Folded {
        catalog.tallied().flat_map(|board| self.tallies_on(board)).collect()
    }

    /// Only for a log that is whole.
    pub(super) fn places(&self, catalog: &Catalog) -> impl Iterator<Item = (Segment, Tally)> {
        self.places_given(catalog)
            .map(|(_, placing, place)| ((placing.places, TableKey::new(placing.period, [])), place))
    }

    /// Places that came from the result of a former merged player who has been erased, so that only their rows say which they are.
    pub(super) fn places_of_the_erased(&self) -> impl Iterator<Item = (BoardId, TableKey)> {
        let is_wiped =
            |result: &Seq| self.parted_with.get(result).is_some_and(|own| own.result.text.is_none());
        self.placings
            .iter()
            .filter(move |(_, result, _)| is_wiped(result))
            .map(|(.., placing)| (placing.places, TableKey::new(placing.period, [])))
    }

    /// Each with the result that gave it.
    pub(crate) fn places_given(&self, catalog: &Catalog) -> impl Iterator<Item = (Seq, Placing, Tally)> {
        self.placings.iter().filter_map(|&(entry, result, placing)| {
            let board = catalog
                .board_by_id(placing.places)
                .filter(|board| board.rows == Rows::Places && entry > board.filled_from)?;
            let tags =
                &self.results.get(&result).or(self.parted_with.get(&result))?.result.text.as_ref()?.tags;
            Some((
                result,
                placing,
                Tally::of_bucket(board.bucket_table(placing.period, tags, placing.bucket)),
            ))
        })
    }
}
