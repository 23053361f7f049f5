//! Fills new boards and rankings while writes go on. Their rows are true of one entry, which is moved up as the
//! filling proceeds, so that little is left for the commit that defines them.

mod folding;

use scoregate_ledger::{Filler, GameLog, Writer, Writes};
use scoregate_model::{BoardId, Catalog, PlayerNumber, Position, Ranking, Seq};

use self::folding::Folding;
use super::definitions::only_in;
use super::grouping::regroup;
use super::results::segments::Segments;
use super::shared::SharedRows;
use crate::base::Result;
use crate::players::pages;

const ENTRIES_A_STEP: i64 = 2_000;
/// More than a commit of results holds, so that steps which take turns with those gain on them.
const ENTRIES_A_LOCKED_STEP: i64 = 8_000;

pub(super) struct Filling {
    pub(super) began_at: Seq,
    added: Vec<Added>,
    folding: Folding,
    /// Each commit takes a new one, so that a ledger which loses any of them has another.
    filler: Filler,
    /// The head when the log was last read.
    seen: Position,
}

/// What a board's rows depend on. Those of a retired ranking go by when it was live.
type Added = (BoardId, Ranking, usize);

fn added(old: &Catalog, new: &Catalog) -> Vec<Added> {
    only_in(new, old).map(|board| (board.id, board.ranking.clone(), board.times_live())).collect()
}

/// Another filling has taken the boards over, they were swept while this one stalled, or the ledger has gone back.
pub(super) struct Displaced;

/// Unless it was displaced.
type Held<T = ()> = Result<Result<T, Displaced>>;

impl Filling {
    /// `writer` has seen that `old` is in force.
    pub(super) async fn run(log: &GameLog, mut writer: Writer, old: &Catalog, new: Catalog) -> Held<Self> {
        let (head, filler, added) = (writer.held_head(), log.new_filler(), added(old, &new));
        for (board, ..) in &added {
            writer.begin_filling(*board, filler).await?;
        }
        writer.finish().await?;
        for (board, ..) in &added {
            if !log.empty_board(*board, filler).await? {
                return Ok(Err(Displaced));
            }
        }
        let folding = Folding::new(log.key().clone(), (old, new), &head);
        let mut filling = Self { began_at: head.position.seq, added, folding, filler, seen: head.position };
        // It reads either the players' logs or, from its start, the game's.
        let mut unread = pages(PlayerNumber(filling.folding.unread.end - 1));
        loop {
            let players = unread.next();
            if players.is_none() && filling.folding.through >= filling.began_at {
                return Ok(filling.catch_up(log).await?.map(|()| filling));
            }
            let (mut session, mut writes) = (log.read().await?, Writes::default());
            filling.seen = session.head().await?.position;
            // An erased player's tags thus go soon, however long the rest takes.
            filling.folding.follow(&mut session, filling.seen.seq, ENTRIES_A_STEP, &mut writes).await?;
            filling.folding.read(&mut session, players.unwrap_or_default(), &mut writes).await?;
            drop(session);
            if filling.store(log, log.write().await?, writes).await?.is_err() {
                return Ok(Err(Displaced));
            }
        }
    }

    pub(super) fn is_of(&self, old: &Catalog, new: &Catalog) -> bool {
        self.added == added(old, new)
    }

    /// Passes the present head, and leaves little. Only where results come faster than it reads them does it hold the
    /// writer back, a step at a time.
    pub(super) async fn catch_up(&mut self, log: &GameLog) -> Held {
        let (mut last_lag, mut is_outrun, mut to_pass) = (i64::MAX, false, None);
        loop {
            let head = log.read().await?.head().await?.position;
            let lag = head.seq.0 - self.folding.through.0;
            let has_passed = self.folding.through >= head.seq.min(*to_pass.get_or_insert(head.seq));
            if has_passed && lag <= if is_outrun { ENTRIES_A_LOCKED_STEP } else { ENTRIES_A_STEP } {
                return Ok(Ok(()));
            }
            is_outrun |= lag >= std::mem::replace(&mut last_lag, lag);
            let mut writes = Writes::default();
            self.seen = head;
            let writer = if is_outrun {
                let mut writer = log.write().await?;
                self.folding.follow(&mut writer, head.seq, ENTRIES_A_LOCKED_STEP, &mut writes).await?;
                writer
            } else {
                self.folding.follow(&mut log.read().await?, head.seq, ENTRIES_A_STEP, &mut writes).await?;
                log.write().await?
            };
            if self.store(log, writer, writes).await?.is_err() {
                return Ok(Err(Displaced));
            }
        }
    }

    /// For the commit that defines the boards.
    pub(super) async fn finish(mut self, writer: &mut Writer, writes: &mut Writes) -> Held {
        for (board, ..) in &self.added {
            if !writer.end_filling(*board, self.filler).await? {
                return Ok(Err(Displaced));
            }
        }
        let head = writer.held_head().position.seq;
        self.folding.follow(writer, head, head.0, writes).await.map(Ok)
    }

    async fn store(&mut self, log: &GameLog, mut writer: Writer, mut writes: Writes) -> Held {
        let last = std::mem::replace(&mut self.filler, log.new_filler());
        for (board, ..) in &self.added {
            if !writer.pass_filling(*board, last, self.filler).await? {
                return Ok(Err(Displaced));
            }
        }
        // What was read beside the lock may be of entries that are gone.
        let head = writer.held_head();
        if writer.has_lost(self.seen, &head).await? {
            return Ok(Err(Displaced));
        }
        regroup(&mut writer, &self.folding.catalog, &SharedRows::default(), &mut writes).await?;
        // The boards have no followers yet.
        writes.changes.clear();
        Segments::default().record(&mut writer, &mut writes, None).await?;
        writer.commit(writes, head.time, log.now()).await?;
        Ok(Ok(()))
    }
}
