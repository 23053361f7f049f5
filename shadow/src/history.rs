//! What the ledger held for some tables at each position since their diff began.

use foldhash::HashMap;
use scoregate_ledger::{Changes, GameLog, Tail};
use scoregate_model::{BoardId, Player, Position, Seq, Standing, TableKey};

use crate::{Result, Trouble};

/// A touched player's first value, then each later one with the end of the commit that set it.
pub(crate) struct Values(Vec<(Seq, Option<Standing>)>);

impl Values {
    fn index_at(&self, seq: Seq) -> usize {
        self.0.partition_point(|value| value.0 <= seq) - 1
    }

    pub(crate) fn at(&self, seq: Seq) -> Option<&Standing> {
        self.0[self.index_at(seq)].1.as_ref()
    }

    /// The value at `seq`, and all later ones.
    pub(crate) fn since(&self, seq: Seq) -> impl ExactSizeIterator<Item = Option<&Standing>> {
        self.0[self.index_at(seq)..].iter().map(|value| value.1.as_ref())
    }
}

pub(crate) struct History<'a> {
    log: &'a GameLog,
    tail: Tail,
    pub(crate) start: Seq,
    pub(crate) end: Position,
    tables: HashMap<TableKey, HashMap<Player, Values>>,
}

impl<'a> History<'a> {
    pub(crate) async fn from_head(log: &'a GameLog, board: BoardId) -> Result<Self> {
        let end = log.read().await?.head().await?.position;
        Ok(Self { log, tail: Tail::start(log, board, end), start: end.seq, end, tables: HashMap::default() })
    }

    /// Each table must be named before the history is first extended.
    pub(crate) fn follow(&mut self, table: &TableKey) {
        self.tables.entry(table.clone()).or_default();
    }

    pub(crate) fn touched(&self, table: &TableKey) -> &HashMap<Player, Values> {
        &self.tables[table]
    }

    pub(crate) async fn extend_to_head(&mut self) -> Result<()> {
        let head = self.log.read().await?.head().await?.position;
        self.extend_to(head.seq).await
    }

    pub(crate) async fn extend_to(&mut self, seq: Seq) -> Result<()> {
        if self.end.seq < seq {
            let Changes { changes, end } = self.tail.take_through(seq).await?.ok_or(Trouble::ChangesGone)?;
            for (seq, change) in changes {
                if let Some(touched) = self.tables.get_mut(&change.table) {
                    let first = || Values(vec![(Seq(0), change.before)]);
                    touched.entry(change.player).or_insert_with(first).0.push((seq, change.after));
                }
            }
            self.end = end;
        }
        Ok(())
    }
}
