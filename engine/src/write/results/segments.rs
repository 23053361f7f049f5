//! Makes a segment with its first counted result, and drops it with its last.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use scoregate_ledger::{Segment, Writer, Writes};
use scoregate_model::{Board, Catalog, RecordedResult};

use crate::base::Result;

const KNOWN_BYTES_MAX: usize = 16 << 20;

/// What admission knows of the ledger's segments, the commit under way included.
#[derive(Default)]
pub(crate) struct Segments {
    /// Some that exist. Those of the commit under way are always among them, so any other can be looked up beside it.
    newer: HashSet<Segment>,
    older: HashSet<Segment>,
    newer_bytes: usize,
    /// By each period's table of everybody.
    counts: HashMap<Segment, u64>,
}

/// The segments that a batch could make, and how many their periods have.
#[derive(Default)]
pub(crate) struct Room {
    absent: HashSet<Segment>,
    made: HashSet<Segment>,
    counts: HashMap<Segment, u64>,
}

fn period_of((board, table): &Segment) -> Segment {
    (*board, table.overall())
}

fn segment_of(board: &Board, result: &RecordedResult) -> Option<Segment> {
    Some((board.id, board.tables(result).find(|table| table.is_segment())?))
}

impl Room {
    /// The boards that have no room for a result's segment.
    pub(crate) fn lacking(&self, catalog: &Catalog, result: &RecordedResult) -> Vec<String> {
        let is_full = |board: &&Board| {
            segment_of(board, result).is_some_and(|segment| {
                self.absent.contains(&segment)
                    && !self.made.contains(&segment)
                    && self.counts[&period_of(&segment)] >= board.upkeep.max_segments
            })
        };
        // Or a rollback would find results missing from a segment that it had.
        let is_new = |board: &&Board| {
            let once_live = catalog.rankings(board).filter(|own| own.times_live() > 0);
            once_live.filter_map(|own| segment_of(own, result)).all(|segment| self.absent.contains(&segment))
        };
        let boards = catalog.boards.values().filter(|_| !self.absent.is_empty());
        boards.filter(is_full).filter(is_new).map(|board| board.name.clone()).collect()
    }

    /// For a result that counts.
    pub(crate) fn take(&mut self, catalog: &Catalog, result: &RecordedResult) {
        if self.absent.is_empty() {
            return;
        }
        for segment in catalog.boards.values().filter_map(|board| segment_of(board, result)) {
            if self.absent.contains(&segment) && self.made.insert(segment.clone()) {
                *self.counts.entry(period_of(&segment)).or_default() += 1;
            }
        }
    }
}

impl Segments {
    fn learn(&mut self, segment: Segment) {
        self.newer_bytes += size_of::<Segment>() + segment.1.as_str().len();
        self.newer.insert(segment);
    }

    /// Another gateway's results can make segments, but never drop one.
    pub(crate) fn forget_counts(&mut self) {
        self.counts.clear();
    }

    pub(crate) async fn survey(
        &mut self,
        writer: &mut Writer,
        wanted: impl Iterator<Item = Segment>,
    ) -> Result<Room> {
        if self.newer_bytes > KNOWN_BYTES_MAX {
            (self.older, self.newer_bytes) = (std::mem::take(&mut self.newer), 0);
        }
        let unknown = wanted.filter(|segment| !self.newer.contains(segment) && !self.older.contains(segment));
        let mut room = Room { absent: unknown.collect(), ..Room::default() };
        for found in writer.aside().segments_among(&Vec::from_iter(room.absent.iter().cloned())).await? {
            room.absent.remove(&found);
            self.learn(found);
        }
        for period in room.absent.iter().map(period_of) {
            if !self.counts.contains_key(&period) {
                self.counts.insert(period.clone(), writer.segment_count(period.0, &period.1).await?);
            }
            room.counts.insert(period.clone(), self.counts[&period]);
        }
        Ok(room)
    }

    /// Makes and drops the segments that `writes` calls for. `room` must cover each that it could make.
    pub(crate) async fn record(
        &mut self,
        writer: &mut Writer,
        writes: &mut Writes,
        mut room: Option<Room>,
    ) -> Result<()> {
        let left = writes.tallies.extract_if(.., |row| row.tally.is_none() && row.table.is_segment());
        let left: Vec<_> = left.map(|row| ((row.board, row.table), row.player)).collect();
        if !left.is_empty() {
            (*self, room) = Default::default();
            writer.leave_segments(&left).await?;
        }
        if room.as_ref().is_some_and(|room| room.absent.is_empty()) {
            return Ok(());
        }
        let joined = writes.tallies.iter().filter(|row| row.table.is_segment());
        let joined = joined.map(|row| (row.board, row.table.clone())).collect_vec();
        let mut room = match room {
            Some(room) => room,
            None => self.survey(writer, joined.iter().cloned()).await?,
        };
        for segment in joined.into_iter().filter(|segment| room.absent.remove(segment)) {
            self.counts.entry(period_of(&segment)).and_modify(|count| *count += 1);
            self.learn(segment.clone());
            writes.segments.push(segment);
        }
        Ok(())
    }
}
