//! Folds the log into the rows of the boards that are being filled.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use scoregate_ledger::{Head, RowKey, Session, TallyRow, Writes};
use scoregate_model::{
    Board, BoardId, Catalog, DefinitionError, Event, FamilyId, HashKey, LatePlacing, PlayerNumber, Ranking,
    RecordedResult, Rows, Seq, Verdict, quoted,
};

use crate::base::{Result, compute_aside_if};
use crate::players::{Difference, Folded, PlayerLog, differences, folded, mark_period, stored_places};
use crate::write::definitions::only_in;
use crate::write::pasts::LONG_CAREER;
use crate::write::placing::{Placed, Placer};
use crate::write::shared::SharedRows;

pub(super) struct Folding {
    /// With only the new boards, and the places that those go by.
    pub(super) catalog: Catalog,
    new: BTreeSet<BoardId>,
    /// What to refuse the definition with, should one of these boards turn out to have an opening.
    against_openings: BTreeMap<FamilyId, DefinitionError>,
    key: HashKey,
    pub(super) through: Seq,
    /// The players who have no rows yet.
    pub(super) unread: Range<i64>,
}

/// What some players are to have: whether they are shown, and their tallies.
type Wanted = BTreeMap<PlayerNumber, (bool, Folded)>;
type Stored = HashMap<PlayerNumber, Vec<TallyRow>>;

fn against_openings(board: &Board, live: &Board) -> Option<(FamilyId, DefinitionError)> {
    let key = live.ranking.rescoring_key(&board.ranking).filter(|_| !board.is_retired)?;
    let error = DefinitionError::new(
        "would change the score of a board with openings, which are scores with no results behind them",
    )
    .at(key);
    let error = if board.ranking_name == Ranking::DEFAULT {
        error
    } else {
        error.at(&board.ranking_name).at("rankings")
    };
    Some((board.family, error.at(&board.name).at("boards")))
}

impl Folding {
    pub(super) fn new(key: HashKey, (old, mut catalog): (&Catalog, Catalog), head: &Head) -> Self {
        let added = only_in(&catalog, old).collect_vec();
        let against_openings =
            added.iter().filter_map(|board| against_openings(board, old.boards.get(&board.name)?)).collect();
        let (new, places): (BTreeSet<_>, Vec<_>) =
            added.iter().map(|board| (board.id, board.places())).unzip();
        // Buckets are given in the order of the log.
        let is_in_order = added.iter().any(|board| board.rows == Rows::Places);
        let (through, last_player) =
            if is_in_order { (Seq(0), 0) } else { (head.position.seq, head.last_player.0) };
        catalog.retain(|board| new.contains(&board.id) || places.contains(&Some(board.id)));
        Self { catalog, new, against_openings, key, through, unread: 1..last_player + 1 }
    }

    /// The first rows of the next of the unread players.
    pub(super) async fn read(
        &mut self,
        session: &mut Session,
        players: Vec<PlayerNumber>,
        writes: &mut Writes,
    ) -> Result<()> {
        self.unread.start += players.len() as i64;
        let has_places = self.catalog.all().any(|board| board.rows == Rows::Places);
        let stored = self.stored(session, if has_places { &players } else { &[] }).await?;
        let wanted = self.refold(session, &players, &stored, &mut Vec::new()).await?;
        self.write(session, wanted, stored, writes).await
    }

    /// Moves on by up to so many entries. A result is added to what is stored, and anything else has its player's log
    /// folded again.
    pub(super) async fn follow(
        &mut self,
        session: &mut Session,
        head: Seq,
        most: i64,
        writes: &mut Writes,
    ) -> Result<()> {
        let (mut played, mut refolded, mut counted) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new(), Vec::new());
        for entry in session.entries(self.through, most.min(head.0 - self.through.0)).await? {
            self.through = entry.seq;
            match (entry.event.player().filter(|player| !self.unread.contains(&player.0)), entry.event) {
                (None, _) => {}
                (_, Event::Placing(late)) if self.new.contains(&late.placing.places) => {}
                (Some(player), Event::Result(result)) => {
                    counted.extend((result.verdict == Verdict::Accepted).then_some((entry.seq, player)));
                    played.entry(player).or_default().push(result);
                }
                (Some(player), event) => {
                    if let Event::Decision(decision) = event {
                        counted.extend(decision.effects.counted().map(|seq| (seq, player)));
                    }
                    refolded.insert(player);
                }
            }
        }
        played.retain(|player, _| !refolded.contains(player));
        let stored = self.stored(session, &played.keys().chain(&refolded).copied().collect_vec()).await?;
        let mut wanted = self.refold(session, &Vec::from_iter(refolded), &stored, &mut counted).await?;
        for (player, results) in played {
            let mut tallies = folded(stored.get(&player).into_iter().flatten());
            for result in results.iter().filter(|result| result.verdict == Verdict::Accepted) {
                for board in self.catalog.tallied() {
                    for key in board.tables(result).map(|table| (board.id, table)) {
                        let tally = board.ranking.fold(tallies.get(&key), result);
                        tallies.extend(tally.map(|tally| (key, tally)));
                    }
                }
            }
            wanted.insert(player, (results[results.len() - 1].status.listed(), tallies));
        }
        self.place(session, &counted, &mut wanted, writes).await?;
        self.write(session, wanted, stored, writes).await
    }

    async fn stored(&self, session: &mut Session, players: &[PlayerNumber]) -> Result<Stored> {
        let mut stored = Stored::default();
        session
            .all_tallies(&self.catalog, players)
            .await?
            .into_iter()
            .for_each(|row| stored.entry(row.player).or_default().push(row));
        Ok(stored)
    }

    /// From their logs. Places are taken as they are stored, since one that is ahead of `through` only comes sooner.
    /// `counted` gains the results that a merge may have brought a player.
    async fn refold(
        &self,
        session: &mut Session,
        players: &[PlayerNumber],
        stored: &Stored,
        counted: &mut Vec<(Seq, PlayerNumber)>,
    ) -> Result<Wanted> {
        let pasts = PlayerLog::read_through(session, players, self.through).await?;
        // An erased player's results can take a while to be wiped.
        let named: HashSet<_> =
            session.players_by_number(players).await?.iter().map(|row| row.number).collect();
        let mut wanted = Wanted::new();
        for (player, past) in pasts {
            let (mut tallies, is_shown) = (Folded::new(), past.status.listed());
            if named.contains(&player) {
                counted.extend(
                    past.counted().filter(|_| past.has_kin).filter_map(|result| Some((result.seq?, player))),
                );
                past.openings
                    .keys()
                    .find_map(|(family, _)| self.against_openings.get(family))
                    .cloned()
                    .map_or(Ok(()), Err)?;
                tallies = stored_places(&self.catalog, stored.get(&player).into_iter().flatten());
                tallies.extend(compute_aside_if(past.results.len() > LONG_CAREER, || {
                    { past }.tallies(&self.catalog)
                }));
            }
            wanted.insert(player, (is_shown, tallies));
        }
        Ok(wanted)
    }

    /// On new boards with buckets, for results in the order in which they came to count.
    async fn place(
        &self,
        session: &mut Session,
        counted: &[(Seq, PlayerNumber)],
        wanted: &mut Wanted,
        writes: &mut Writes,
    ) -> Result<()> {
        let boards = self
            .catalog
            .all()
            .filter(|board| board.places().is_some_and(|places| self.new.contains(&places)))
            .collect_vec();
        if boards.is_empty() {
            return Ok(());
        }
        let found =
            session.results_at(&counted.iter().map(|own| own.0).sorted().dedup().collect_vec()).await?;
        let named = session.players_by_number(&wanted.keys().copied().collect_vec()).await?;
        let named: HashSet<_> = named.iter().map(|row| row.number).collect();
        let found: HashMap<_, _> = found.iter().map(|own| (own.seq, &own.result)).collect();
        let counted = counted.iter().filter(|(_, player)| named.contains(player));
        let (counted, results): (Vec<_>, Vec<_>) = counted
            .filter_map(|&(seq, player)| {
                Some((seq, RecordedResult { player, ..(*found.get(&seq)?).clone() }))
            })
            .unzip();
        let results = results.iter().collect_vec();
        let is_placed =
            |(places, table, player): &RowKey| wanted[player].1.contains_key(&(*places, table.clone()));
        let placer = Placer { boards, key: &self.key, in_flight: &SharedRows::default() };
        let placed = placer.place(session, &results, is_placed, writes).await?;
        for Placed { result, placing, table, place } in placed {
            let player = results[result].player;
            wanted.entry(player).or_default().1.insert((placing.places, table), place);
            writes.events.push(Event::Placing(LatePlacing { player, result: counted[result], placing }));
        }
        Ok(())
    }

    async fn write(
        &self,
        session: &mut Session,
        wanted: Wanted,
        mut stored: Stored,
        writes: &mut Writes,
    ) -> Result<()> {
        for (player, (is_shown, tallies)) in wanted {
            let stored = stored.remove(&player).unwrap_or_default();
            for Difference { was_listed, new } in
                differences(&self.catalog, (player, is_shown), tallies, stored)
            {
                let Some(board) =
                    self.catalog.board_by_id(new.board).filter(|board| self.new.contains(&board.id))
                else {
                    continue;
                };
                if new
                    .tally
                    .as_ref()
                    .is_some_and(|tally| scoregate_rules::overflow(board, &new.table, tally).is_some())
                {
                    let whose = session
                        .players_by_number(&[player])
                        .await?
                        .iter()
                        .map(|own| quoted(own.name.as_str()))
                        .join("");
                    let error =
                        DefinitionError::new(format!("the total of {whose} would not fit in 64 bits"));
                    return Err(error.at(&board.name).at("boards").into());
                }
                if let Rows::Parts { .. } = board.rows {
                    writes
                        .former_parts
                        .entry((board.id, new.table.clone()))
                        .or_default()
                        .insert(player, was_listed);
                }
                if let Some(start) = new.table.period().filter(|_| board.is_retired) {
                    // Its rows are only moved, and its periods stay as they are.
                    writes.periods.entry((board.family, start)).or_default();
                } else {
                    mark_period(&self.catalog, (board.id, &new.table), writes);
                }
                writes.tallies.push(new);
            }
        }
        Ok(())
    }
}
