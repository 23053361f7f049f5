//! A player's entries, folded.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use scoregate_ledger::Session;
use scoregate_model::{
    Board, BoardId, Catalog, DecisionKind, Event, Millis, Opening, PlayerNumber, PlayerState, PlayerStatus,
    Probation, RecordedResult, ResultState, Ruling, Seq, TableKey, Tally, Terms,
};

use crate::Result;

const PLAYERS_A_PAGE: usize = 500;

/// Every player up to `last`, in as many at a time as it is fair to read the pasts of.
pub(crate) fn pages(last: PlayerNumber) -> impl Iterator<Item = Vec<PlayerNumber>> {
    (1..=last.0)
        .step_by(PLAYERS_A_PAGE)
        .map(move |first| (first..=last.0).take(PLAYERS_A_PAGE).map(PlayerNumber).collect())
}

/// What the log's entries alone say of a player.
#[derive(Clone, Default)]
pub(crate) struct Past {
    pub(crate) status: PlayerStatus,
    pub(crate) terms: Terms,
    pub(crate) last_entry: Seq,
    /// The decisions that have not been undone, each with its time.
    pub(crate) decisions: BTreeMap<Seq, (DecisionKind, Millis)>,
    pub(crate) results: BTreeMap<Seq, PastResult>,
    /// Results that a correction stands in for. Nothing may bring them back.
    pub(crate) replaced: BTreeSet<Seq>,
    pub(crate) openings: BTreeMap<(BoardId, TableKey), (Seq, Opening)>,
}

#[derive(Clone)]
pub(crate) struct PastResult {
    pub(crate) result: Box<RecordedResult>,
    pub(crate) state: ResultState,
    /// What the look-up column says, which should be the same.
    pub(crate) indexed_state: Option<ResultState>,
}

impl Past {
    pub(crate) async fn read(
        session: &mut Session,
        players: &[PlayerNumber],
    ) -> Result<HashMap<PlayerNumber, Self>> {
        let mut pasts: HashMap<PlayerNumber, Self> = HashMap::default();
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
                    past.results.insert(
                        entry.seq,
                        PastResult { state: result.verdict.into(), result, indexed_state },
                    );
                }
                Event::Decision(decision) => {
                    past.status = decision.effects.status.map_or(past.status, |step| step.to);
                    past.terms = decision.effects.terms.map_or(past.terms, |step| step.to);
                    match decision.kind {
                        DecisionKind::Undo(undone) => past.decisions.remove(&undone),
                        kind => past.decisions.insert(entry.seq, (kind, entry.time)),
                    };
                    for (seq, step) in decision.effects.results {
                        past.set_state(seq, step.to);
                        past.replaced.extend((decision.kind == DecisionKind::Replacement).then_some(seq));
                    }
                }
                Event::Opening(opening) => {
                    past.openings
                        .insert((opening.board, TableKey::new(opening.period, [])), (entry.seq, opening));
                }
                Event::Definition(_) | Event::Promotion(_) | Event::Period(_) | Event::Exemption(_) => {}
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

    pub(crate) fn line(&self, original: Seq) -> impl Iterator<Item = (Seq, &PastResult)> {
        let own = self
            .results
            .range(original..)
            .filter(move |(seq, past)| past.result.original.unwrap_or(**seq) == original);
        own.map(|(seq, past)| (*seq, past))
    }

    /// The other results of its line that count or are held. None may, beside it.
    pub(crate) fn rivals(&self, seq: Seq) -> Vec<Seq> {
        let line = self.line(self.original(seq));
        line.filter(|(other, past)| *other != seq && past.state.is_in_play())
            .map(|(other, _)| other)
            .collect()
    }

    /// The longest that any unvoided result gives.
    pub(crate) fn probation(&self) -> Probation {
        let unvoided = self.results.values().filter(|past| past.state != ResultState::Voided);
        unvoided.map(|past| past.result.probation_given()).fold(Probation::default(), Probation::or_longer)
    }

    /// Sets the probation afresh if any of these results, which were voided or brought back, gives one.
    pub(crate) fn review_probation(
        &self,
        mut changed: impl Iterator<Item = Seq>,
        state: &mut PlayerState,
        now: Millis,
    ) {
        if changed
            .any(|seq| self.results.get(&seq).is_some_and(|past| !past.result.probation_given().is_none()))
        {
            state.set_probation(self.probation(), now);
        }
    }

    /// Sets the bans to what the decisions in force come to.
    pub(crate) fn review_bans(&self, state: &mut PlayerState, now: Millis) {
        let mut folded = PlayerState::default();
        for &(kind, time) in self.decisions.values() {
            match kind {
                DecisionKind::Ban { until } | DecisionKind::InheritedBan { until } => folded.ban(until, time),
                DecisionKind::Case(Ruling::Ban) => folded.ban(None, time),
                DecisionKind::Unban => folded.unban(time),
                _ => {}
            }
        }
        folded.expire(now);
        (state.status.banned, state.status.banned_until) = (folded.status.banned, folded.status.banned_until);
        state.terms.served_ban = folded.terms.served_ban;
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
