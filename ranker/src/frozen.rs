//! One table in the exact encoding that never changes, sorted into a temporary file once it is large.

use std::borrow::Cow;

use grenad::{MergeFunction, ReaderCursor, Sorter};
use parking_lot::Mutex;
use scoregate_model::{Layout, Player, Position, Ranking, Ranks, Standing, TableKey};
use tempfile::SpooledTempFile;

use crate::store::{Anchor, Answer, Found, Probe, Query};
use crate::{Codec, Generation, Item, Member, RankerError, Result};

/// A row's key is one of these, then a member or a name. A member has its place and its index value.
const TABLE: u8 = 0;
const COMPANION: u8 = 1;
const NAMES: u8 = 2;

const RUN_BYTES: usize = 32 << 20;
const IN_MEMORY_MAX: usize = 1 << 20;
const PLACES_A_MARK: u64 = 256;

/// Keeps one of the rows that have the same key.
pub struct Distinct;

impl MergeFunction for Distinct {
    type Error = std::convert::Infallible;

    fn merge<'a>(&self, _: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Self::Error> {
        Ok(values[0].clone())
    }
}

fn unusable(error: impl ToString) -> RankerError {
    scoregate_ledger::LedgerError::temporary_file(error.to_string()).into()
}

fn key(kind: u8, rest: &[u8]) -> Vec<u8> {
    [&[kind], rest].concat()
}

/// Takes a table's rows in any order. Its calls can block.
pub struct Freezer {
    generation: Generation,
    table: TableKey,
    sorter: Sorter<Distinct>,
}

impl Freezer {
    pub fn new(ranking: &Ranking, layout: &Layout, table: &TableKey) -> Result<Self> {
        let mut sorter = Sorter::builder(Distinct);
        sorter.dump_threshold(RUN_BYTES).max_nb_chunks(usize::MAX);
        Ok(Self {
            generation: Generation::private(ranking, layout)?,
            table: table.clone(),
            sorter: sorter.build(),
        })
    }

    pub fn add(&mut self, player: &Player, standing: &Standing) -> Result<()> {
        let codec: &Codec = &self.generation.codec;
        let mut insert =
            |kind, rest: &[u8], value: &[u8]| self.sorter.insert(key(kind, rest), value).map_err(unusable);
        let item = codec.encode(player, standing);
        insert(TABLE, &item.member.bytes, &item.index)?;
        insert(NAMES, player.as_str().as_bytes(), &item.member.bytes[..codec.shape().prefix_len])?;
        if self.generation.ranks == Ranks::Dense {
            let (name, standing) = codec.marker(&codec.decode(&item).ok_or(RankerError::Lost)?.values());
            let marker = codec.encode(&name, &standing);
            insert(COMPANION, &marker.member.bytes, &marker.index)?;
        }
        Ok(())
    }

    /// A generation that can only be read, and about how much memory it takes.
    pub fn finish(self) -> Result<(Generation, usize)> {
        let mut rows = self.sorter.into_stream_merger_iter().map_err(unusable)?;
        let mut writer = grenad::Writer::new(tempfile::spooled_tempfile(IN_MEMORY_MAX));
        let (mut sets, mut bytes) = (<[Set; 2]>::default(), 0);
        while let Some((key, value)) = rows.next().map_err(unusable)? {
            bytes += key.len() + value.len() + 8;
            let Some(set) = sets.get_mut(usize::from(key[0])) else {
                writer.insert(key, value).map_err(unusable)?;
                continue;
            };
            set.marks.extend(set.total.is_multiple_of(PLACES_A_MARK).then(|| key.to_vec()));
            writer.insert(key, [&set.total.to_be_bytes(), value].concat()).map_err(unusable)?;
            set.total += 1;
        }
        let file = writer.into_inner().map_err(unusable)?;
        let rows = grenad::Reader::new(file).and_then(|reader| reader.into_cursor()).map_err(unusable)?;
        let frozen = Frozen { table: self.table, sets, rows: Mutex::new(rows) };
        // The marks, and the file's own index, come to about a fiftieth of it.
        Ok((self.generation.reading_from(frozen), bytes.min(IN_MEMORY_MAX) + bytes / 50))
    }
}

#[derive(Default)]
struct Set {
    total: u64,
    /// The key at every so many places.
    marks: Vec<Vec<u8>>,
}

type Rows = ReaderCursor<SpooledTempFile>;

pub(crate) struct Frozen {
    table: TableKey,
    sets: [Set; 2],
    rows: Mutex<Rows>,
}

impl Frozen {
    pub(crate) fn read(&self, query: Query<'_>) -> Result<Vec<Answer>> {
        let answer = |table: &TableKey| {
            let kind = if *table == self.table { TABLE } else { COMPANION };
            let found = query.probes.iter().map(|probe| self.probe(&mut self.rows.lock(), kind, probe));
            let found = found.collect::<Result<_, _>>().map_err(unusable)?;
            Ok(Answer { position: Position::default(), total: self.sets[usize::from(kind)].total, found })
        };
        query.tables.iter().map(answer).collect()
    }

    fn probe(&self, rows: &mut Rows, kind: u8, probe: &Probe) -> Result<Option<Found>, grenad::Error> {
        let set = &self.sets[usize::from(kind)];
        let sought = match &probe.anchor {
            Anchor::Offset(offset) => Err(set.total.min(*offset)),
            Anchor::Member(member) => Ok(member.bytes.to_vec()),
            Anchor::Past(member) => Ok([&member.bytes[..], &[0]].concat()),
            Anchor::Player(player) => {
                match rows.move_on_key_equal_to(key(NAMES, player.as_str().as_bytes()))? {
                    Some((name, prefix)) => Ok([prefix, &name[1..]].concat()),
                    None => return Ok(None),
                }
            }
        };
        let ahead = match sought {
            Ok(member) => {
                let next = rows.move_on_key_greater_than_or_equal_to(key(kind, &member))?;
                next.filter(|(key, _)| key[0] == kind).map_or(set.total, |row| parsed(row).0)
            }
            Err(offset) => offset,
        };
        let places = ahead.saturating_sub(probe.before)..set.total.min(ahead + probe.after);
        let (mut before, mut after) = (Vec::new(), Vec::new());
        if !places.is_empty() {
            let mut row = rows.move_on_key_equal_to(&set.marks[(places.start / PLACES_A_MARK) as usize])?;
            while let Some((place, item)) = row.filter(|(key, _)| key[0] == kind).map(parsed)
                && place < places.end
            {
                if place < ahead { &mut before } else { &mut after }
                    .extend((place >= places.start).then_some(item));
                row = rows.move_on_next()?;
            }
        }
        Ok(Some(Found { ahead, before, after }))
    }
}

fn parsed((key, value): (&[u8], &[u8])) -> (u64, Item) {
    let (place, index) = value.split_first_chunk().unwrap_or((&[0; 8], &[]));
    (
        u64::from_be_bytes(*place),
        Item { member: Member { score: 0.0, bytes: key[1..].into() }, index: index.into() },
    )
}

#[cfg(test)]
mod tests {
    use scoregate_model::{Catalog, Millis};

    use super::*;
    use crate::Start;

    #[tokio::test]
    async fn a_table_on_disk_answers_as_one_in_memory() {
        let board = r#"{ "stat": "points", "operator": "sum", "ranks": "dense" }"#;
        let definition = format!(r#"{{ "stats": ["points"], "boards": {{ "main": {board} }} }}"#);
        let catalog = Catalog::of(&serde_json::from_str(&definition).unwrap()).unwrap();
        let (board, table, at) = (&catalog.boards["main"], &TableKey::OVERALL, Position::default());
        let row = |n: i64| {
            let standing = Standing { score: n * 7 % 700, achieved_at: Millis(n % 3), ..Standing::default() };
            (Player::from(format!("{n:0100}").as_str()), standing)
        };
        let rows: Vec<_> = (0..5_000).map(row).collect();
        let (mut freezer, memory) = (
            Freezer::new(&board.ranking, board.live(), table).unwrap(),
            Generation::private(&board.ranking, board.live()).unwrap(),
        );
        rows.iter().for_each(|(player, standing)| freezer.add(player, standing).unwrap());
        let (frozen, bytes) = freezer.finish().unwrap();
        assert!(bytes > IN_MEMORY_MAX);
        memory.create(at).await.unwrap();
        memory.load(at, at, rows.iter().map(|(player, standing)| (table, player, standing))).await.unwrap();

        let answers = async |generation: &Generation, n: i64| {
            let starts =
                [Start::Offset(n as u64), generation.start_at_rank(table, n as u64 / 40 + 1).await.unwrap()];
            let mut pages = vec![generation.around(table, &row(n).0, 300).await.unwrap()];
            for start in starts {
                pages.push(generation.page(table, &start, 3).await.unwrap());
            }
            let mut seen = Vec::new();
            for page in pages {
                let players: Vec<_> =
                    page.rows.iter().map(|row| (row.rank, row.entry.player.clone())).collect();
                seen.push((page.total, players, generation.styled_ranks(table, &page).await.unwrap()));
            }
            seen
        };
        for n in [0, 1, 255, 256, 257, 2_500, 4_998, 4_999, 5_000] {
            assert!(answers(&frozen, n).await == answers(&memory, n).await, "{n}");
        }
    }
}
