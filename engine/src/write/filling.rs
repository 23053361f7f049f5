//! Folds the log into new boards while writes go on. Their rows are true of one entry, which is moved up as the
//! filling proceeds, so that little is left for the commit that defines them.

use std::collections::{BTreeMap, BTreeSet};

use std::ops::Range;

use itertools::Itertools;
use scoregate_ledger::{Filler, GameLog, Session, TallyRow, Writer, Writes};
use scoregate_model::{
    BoardId, Catalog, DefinitionError, Event, PlayerNumber, PlayerStatus, Position, Seq, TableKey, Tally,
    Verdict, quoted,
};

use super::results::segments::Segments;
use crate::base::Result;
use crate::players::{PlayerLog, pages};

const ENTRIES_A_STEP: i64 = 2_000;
/// More than a commit of results holds, so that steps which take turns with those gain on them.
const ENTRIES_A_LOCKED_STEP: i64 = 8_000;

type Tallies = BTreeMap<(BoardId, TableKey), Tally>;

pub(super) struct Filling {
    /// With only the new boards.
    pub(super) catalog: Catalog,
    /// Each commit takes a new one, so that a ledger which loses any of them has another.
    filler: Filler,
    through: Seq,
    /// The head when the log was last read.
    seen: Position,
    /// The players who have no rows yet.
    unread: Range<i64>,
}

/// Another filling has taken the boards over, they were swept while this one stalled, or the ledger has gone back.
pub(super) struct Displaced;

impl Filling {
    /// `writer` has seen that no board has the ids of those in `catalog`.
    pub(super) async fn run(
        log: &GameLog,
        mut writer: Writer,
        catalog: Catalog,
    ) -> Result<Result<Self, Displaced>> {
        let (head, filler) = (writer.held_head(), log.new_filler());
        for board in catalog.boards.values() {
            writer.begin_filling(board.id, filler).await?;
        }
        writer.finish().await?;
        for board in catalog.boards.values() {
            if !log.empty_board(board.id, filler).await? {
                return Ok(Err(Displaced));
            }
        }
        let mut filling = Self {
            catalog,
            filler,
            through: head.position.seq,
            seen: head.position,
            unread: 1..head.last_player.0 + 1,
        };
        for numbers in pages(head.last_player) {
            let mut session = log.read().await?;
            let head = session.head().await?;
            // An erased player's tags thus go soon, however long the rest takes.
            let mut rows = filling.follow(&mut session, head.position, ENTRIES_A_STEP).await?;
            filling.unread.start += numbers.len() as i64;
            rows.extend(filling.rows(&mut session, numbers, BTreeMap::new()).await?);
            drop(session);
            if !filling.store(log, log.write().await?, rows).await? {
                return Ok(Err(Displaced));
            }
        }
        Ok(if filling.catch_up(log).await? { Ok(filling) } else { Err(Displaced) })
    }

    /// Only where results come faster than it reads them does it hold the writer back, a step at a time.
    async fn catch_up(&mut self, log: &GameLog) -> Result<bool> {
        let (mut last_lag, mut is_outrun) = (i64::MAX, false);
        loop {
            let head = log.read().await?.head().await?.position;
            let lag = head.seq.0 - self.through.0;
            if lag <= if is_outrun { ENTRIES_A_LOCKED_STEP } else { ENTRIES_A_STEP } {
                return Ok(true);
            }
            is_outrun |= lag >= std::mem::replace(&mut last_lag, lag);
            let (rows, writer) = if is_outrun {
                let mut writer = log.write().await?;
                (self.follow(&mut writer, head, ENTRIES_A_LOCKED_STEP).await?, writer)
            } else {
                let rows = self.follow(&mut log.read().await?, head, ENTRIES_A_STEP).await?;
                (rows, log.write().await?)
            };
            if !self.store(log, writer, rows).await? {
                return Ok(false);
            }
        }
    }

    /// For the commit that defines the boards.
    pub(super) async fn finish(
        mut self,
        writer: &mut Writer,
        writes: &mut Writes,
    ) -> Result<Result<(), Displaced>> {
        for board in self.catalog.boards.values() {
            if !writer.end_filling(board.id, self.filler).await? {
                return Ok(Err(Displaced));
            }
        }
        let head = writer.held_head().position;
        add(self.follow(writer, head, head.seq.0).await?, writes);
        Ok(Ok(()))
    }

    /// False if the boards are no longer this filling's.
    async fn store(&mut self, log: &GameLog, mut writer: Writer, rows: Vec<TallyRow>) -> Result<bool> {
        let last = std::mem::replace(&mut self.filler, log.new_filler());
        for board in self.catalog.boards.values() {
            if !writer.pass_filling(board.id, last, self.filler).await? {
                return Ok(false);
            }
        }
        // What was read beside the lock may be of entries that are gone.
        let head = writer.held_head();
        if writer.has_lost(self.seen, &head).await? {
            return Ok(false);
        }
        let (mut writes, time) = (Writes::default(), head.time);
        add(rows, &mut writes);
        Segments::default().record(&mut writer, &mut writes, None).await?;
        writer.commit(writes, time, log.now()).await?;
        Ok(true)
    }

    /// Moves on by up to so many entries, and gives the rows that they change. A result is added to what is stored,
    /// and anything else has its player's log folded again.
    async fn follow(&mut self, session: &mut Session, head: Position, most: i64) -> Result<Vec<TallyRow>> {
        self.seen = head;
        let (mut played, mut refolded) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for entry in session.entries(self.through, most.min(head.seq.0 - self.through.0)).await? {
            self.through = entry.seq;
            match (entry.event.player().filter(|player| !self.unread.contains(&player.0)), entry.event) {
                (None, _) => {}
                (Some(player), Event::Result(result)) => played.entry(player).or_default().push(result),
                (Some(player), _) => _ = refolded.insert(player),
            }
        }
        played.retain(|player, _| !refolded.contains(player));
        let (touched, mut stored) =
            (played.keys().chain(&refolded).copied().collect_vec(), BTreeMap::<_, Vec<_>>::new());
        for row in session.all_tallies(&self.catalog, &touched).await? {
            stored.entry(row.player).or_default().push(row);
        }
        let mut rows = Vec::new();
        for (player, results) in played {
            let old = stored.remove(&player).unwrap_or_default();
            let mut tallies: Tallies = old
                .iter()
                .filter_map(|row| Some(((row.board, row.table.clone()), row.tally.clone()?)))
                .collect();
            for result in results.iter().filter(|result| result.verdict == Verdict::Accepted) {
                for board in self.catalog.boards.values() {
                    for key in board.tables(result).map(|table| (board.id, table)) {
                        let tally = board.ranking.fold(tallies.get(&key), result);
                        tallies.extend(tally.map(|tally| (key, tally)));
                    }
                }
            }
            rows.extend(self.differences((player, results[results.len() - 1].status), tallies, old));
        }
        rows.extend(self.rows(session, refolded.into_iter().collect(), stored).await?);
        self.check_range(session, rows).await
    }

    /// Those of these players' rows that are not as `stored`, from their logs.
    async fn rows(
        &self,
        session: &mut Session,
        players: Vec<PlayerNumber>,
        mut stored: BTreeMap<PlayerNumber, Vec<TallyRow>>,
    ) -> Result<Vec<TallyRow>> {
        let (pasts, mut rows) = (PlayerLog::read_through(session, &players, self.through).await?, Vec::new());
        // An erased player's results can take a while to be wiped.
        let named: BTreeSet<_> =
            session.players_by_number(&players).await?.iter().map(|row| row.number).collect();
        for (player, past) in pasts {
            let tallies = past.tallies(&self.catalog).into_iter().filter(|_| named.contains(&player));
            let tallies = tallies.map(|(board, table, tally)| ((board, table), tally)).collect();
            rows.extend(self.differences(
                (player, past.status),
                tallies,
                stored.remove(&player).unwrap_or_default(),
            ));
        }
        self.check_range(session, rows).await
    }

    fn differences(
        &self,
        (player, status): (PlayerNumber, PlayerStatus),
        tallies: Tallies,
        old: Vec<TallyRow>,
    ) -> Vec<TallyRow> {
        let gone = old.iter().filter(|row| !tallies.contains_key(&(row.board, row.table.clone())));
        let mut rows = gone.map(|row| TallyRow { tally: None, listed: false, ..row.clone() }).collect_vec();
        rows.extend(tallies.into_iter().map(|((board, table), tally)| {
            let listed = status.listed()
                && self.catalog.board_by_id(board).is_some_and(|own| own.ranking.listed(&tally).is_some());
            TallyRow { board, table, player, tally: Some(tally), listed }
        }));
        let old: BTreeMap<_, _> = old.iter().map(|row| ((row.board, &row.table), row)).collect();
        rows.into_iter().filter(|row| old.get(&(row.board, &row.table)) != Some(&row)).collect()
    }

    async fn check_range(&self, session: &mut Session, rows: Vec<TallyRow>) -> Result<Vec<TallyRow>> {
        let too_large =
            rows.iter().find(|row| row.tally.as_ref().is_some_and(|tally| tally.standing().is_none()));
        let Some((row, board)) = too_large.and_then(|row| Some((row, self.catalog.board_by_id(row.board)?)))
        else {
            return Ok(rows);
        };
        let whose = session
            .players_by_number(&[row.player])
            .await?
            .iter()
            .map(|own| quoted(own.name.as_str()))
            .join("");
        let error = DefinitionError::new(format!("the total of {whose} would not fit in 64 bits"));
        Err(error.at(&board.name).at("boards").into())
    }
}

/// The boards have no followers yet, so no changes are recorded.
fn add(rows: Vec<TallyRow>, writes: &mut Writes) {
    writes.periods.extend(rows.iter().filter_map(|row| Some(((row.board, row.table.period()?), true))));
    writes.tallies.extend(rows);
}
