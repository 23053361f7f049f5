//! How sealed results are found: runs of sorted keys, in pages. Each key is in one run, and a search asks them all.

use std::ops::RangeInclusive;

use itertools::Itertools;
use scoregate_model::{IdHash, LinkHash, Millis, Seq};

use crate::sql::Param::Int;
use crate::sql::{Input, Insert, Lookup, Packed, pack_tightly};
use crate::{LedgerError, Result, Session, Stretch};

const KEYS_A_PAGE: usize = 64;
const PAGES_A_RUN_MAX: usize = 256;
const SPANS_A_QUERY: usize = 256;

/// The numbers are stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum By {
    Id = 0,
    Match = 1,
    Player = 2,
    Device = 3,
    Link = 4,
    /// In place of a player's or a device's, for one that was rejected when it was sealed. Rules skip these, and
    /// there can be floods of them. One that leaves that state is copied to the table.
    PlayerRejected = 5,
}

/// What it goes [`By`], the owner, `at` and seq. An id's hash takes the two in the middle, and a match has no `at`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key([i64; 4]);

impl Key {
    pub(super) fn new(by: By, owner: i64, at: Millis, seq: Seq) -> Self {
        Self([by as i64, owner, at.0, seq.0])
    }

    pub(super) fn of_id(id: IdHash, seq: Seq) -> Self {
        let hash = i128::from_be_bytes(id.0);
        Self::new(By::Id, (hash >> 64) as i64, Millis(hash as i64), seq)
    }

    /// Those that an erasure takes out.
    pub(super) fn erasable(
        (at, seq): (Millis, Seq),
        links: impl Iterator<Item = LinkHash>,
        game_match: Option<i64>,
    ) -> impl Iterator<Item = Self> {
        let links = links.map(move |link| Self::new(By::Link, link.0, at, seq));
        links.chain(game_match.map(|hash| Self::new(By::Match, hash, Millis(0), seq)))
    }

    pub(super) fn owner(self) -> i64 {
        self.0[1]
    }

    pub(super) fn seq(self) -> Seq {
        Seq(self.0[3])
    }

    pub(super) fn next(self) -> Self {
        let [by, owner, at, seq] = self.0;
        Self([by, owner, at, seq.saturating_add(1)])
    }

    /// In the same order.
    fn bytes(self) -> Vec<u8> {
        self.0.iter().flat_map(|part| (part ^ i64::MIN).to_be_bytes()).collect()
    }

    fn combined(self, other: Self, how: fn(i64, i64) -> i64) -> Self {
        Self(std::array::from_fn(|place| how(self.0[place], other.0[place])))
    }
}

/// The keys from one up to but not including another.
#[derive(Clone)]
pub(crate) struct Span {
    pub(super) from: Key,
    pub(super) to: Key,
    /// Runs with no entry among these, or no result played since, are not asked.
    pub(super) seqs: RangeInclusive<Seq>,
    played_since: Millis,
}

const ANY: RangeInclusive<Seq> = Seq(0)..=Seq(i64::MAX);

impl Span {
    pub(super) fn between(from: Key, to: Key) -> Self {
        Self { from, to, seqs: ANY, played_since: Millis(i64::MIN) }
    }

    pub(super) fn everything() -> Self {
        Self::between(Key([i64::MIN; 4]), Key([i64::MAX; 4]))
    }

    pub(crate) fn of_owners(by: By, owners: RangeInclusive<i64>) -> Self {
        let end = |owner: &i64, edge| Key([by as i64, *owner, edge, edge]);
        Self::between(end(owners.start(), i64::MIN), end(owners.end(), i64::MAX))
    }

    pub(crate) fn of_id(id: IdHash) -> Self {
        Self::between(Key::of_id(id, *ANY.start()), Key::of_id(id, *ANY.end()))
    }

    /// Between two entries, with neither.
    pub(crate) fn of_match(hash: i64, between: std::ops::Range<Seq>) -> Self {
        let key = |seq| Key::new(By::Match, hash, Millis(0), seq);
        Self::between(key(between.start).next(), key(between.end))
    }

    pub(crate) fn of_stretch(by: By, &Stretch { owner, from, to }: &Stretch) -> Self {
        let key = |(at, seq)| Key::new(by, owner, at, seq);
        Self { played_since: from.0, ..Self::between(key(from), key(to)) }
    }

    pub(super) fn past(self, key: Key) -> Self {
        Self { from: key.next(), ..self }
    }

    pub(crate) fn within(self, seqs: RangeInclusive<Seq>) -> Self {
        Self { seqs, ..self }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Page {
    pub(super) run: i64,
    /// In order, and never none.
    pub(super) keys: Vec<Key>,
}

impl Page {
    pub(super) fn last(&self) -> Key {
        self.keys.last().copied().unwrap_or_default()
    }

    pub(super) fn all_of(run: i64, sorted: &[Key]) -> impl Iterator<Item = Self> {
        sorted.chunks(KEYS_A_PAGE).map(move |keys| Self { run, keys: keys.to_vec() })
    }

    /// Each key is stored as its difference from the one before, which is mostly small.
    fn packed(&self) -> Vec<u8> {
        let steps = [Key::default()].into_iter().chain(self.keys.iter().copied()).tuple_windows();
        pack_tightly(
            &steps.flat_map(|(last, key)| Key::combined(key, last, i64::wrapping_sub).0).collect_vec(),
        )
    }

    fn unpacked(run: i64, steps: &[i64]) -> Self {
        let keys = steps.as_chunks().0.iter().scan(Key::default(), |last, &step| {
            *last = last.combined(Key(step), i64::wrapping_add);
            Some(*last)
        });
        Self { run, keys: keys.collect() }
    }
}

/// Up to which key these pages are all that there is, if some run may have more than the `asked`.
pub(super) fn horizon(pages: &[Page], asked: usize) -> Option<Key> {
    let runs = pages.chunk_by(|page, next| page.run == next.run);
    runs.filter_map(|run| run.get(asked - 1)).map(Page::last).min()
}

impl Session {
    /// For each span, by run, the first pages that end at its start or later. One statement reads a span's, so that
    /// no merge can move a key meanwhile.
    pub(super) async fn pages_from(&mut self, spans: &[&Span], a_run: usize) -> Result<Vec<Vec<Page>>> {
        let lookup = Lookup {
            select: "i.n, t.run, t.keys",
            table: "sealed_pages",
            matching:
                "r.last_at >= i.played_since AND r.last_seq >= i.first_seq AND r.first_seq <= i.last_seq
                AND t.game = $1 AND t.run = r.id AND t.last_key >= i.first_key",
            first: "ORDER BY t.last_key LIMIT $2",
        };
        let input = Input::default()
            .ints("n", 0..spans.len() as i64)
            .ints("played_since", spans.iter().map(|span| span.played_since.0))
            .ints("first_seq", spans.iter().map(|span| span.seqs.start().0))
            .ints("last_seq", spans.iter().map(|span| span.seqs.end().0))
            .blobs("first_key", spans.iter().map(|span| span.from.bytes()));
        let runs = "input i CROSS JOIN (SELECT * FROM sealed_runs WHERE game = $1) r";
        let mut pages = vec![Vec::new(); spans.len()];
        for (n, run, Packed::<Vec<i64>>(steps)) in
            self.lookup_from::<(i64, i64, _)>(runs, lookup, &[Int(a_run as i64)], input).await?
        {
            pages[n as usize].push(Page::unpacked(run, &steps));
        }
        pages.iter_mut().for_each(|own| own.sort_by_key(|page| (page.run, page.last())));
        Ok(pages)
    }

    /// For each span, its first `limit` keys in order.
    pub(super) async fn keys_in(&mut self, spans: &[Span], limit: usize) -> Result<Vec<Vec<Key>>> {
        let mut found = vec![Vec::new(); spans.len()];
        if spans.iter().all(|span| *span.seqs.start() >= self.seal_below) {
            return Ok(found);
        }
        for (spans, found) in spans.chunks(SPANS_A_QUERY).zip(found.chunks_mut(SPANS_A_QUERY)) {
            let (mut open, mut a_run) = (spans.iter().cloned().zip(found).collect_vec(), 1);
            while !open.is_empty() {
                let pages = self.pages_from(&open.iter().map(|(span, _)| span).collect_vec(), a_run).await?;
                let mut pages = pages.into_iter();
                open.retain_mut(|(span, found)| {
                    let pages = pages.next().unwrap_or_default();
                    let end = horizon(&pages, a_run).map_or(span.to, Key::next).min(span.to);
                    let keys = pages.into_iter().flat_map(|page| page.keys);
                    found.extend(keys.filter(|key| (span.from..end).contains(key)).sorted());
                    found.truncate(limit);
                    span.from = end;
                    end < span.to && found.len() < limit
                });
                a_run = PAGES_A_RUN_MAX.min(4 * a_run);
            }
        }
        Ok(found)
    }

    /// For whoever holds the seal's lock. New pages with no keys are left out.
    pub(super) async fn replace_pages(&mut self, old: &[Page], new: &[Page]) -> Result<()> {
        let named = |pages: &[&Page]| {
            Input::default()
                .ints("run", pages.iter().map(|page| page.run))
                .blobs("last_key", pages.iter().map(|page| page.last().bytes()))
        };
        self.delete_each("sealed_pages", named(&old.iter().collect_vec())).await?;
        let new = new.iter().filter(|page| !page.keys.is_empty()).collect_vec();
        let input = named(&new).blobs("keys", new.iter().map(|page| page.packed()));
        self.insert(Insert { table: "sealed_pages", input, on_conflict: "" }).await
    }

    pub(super) async fn last_key_of(&mut self, run: i64) -> Result<Option<Key>> {
        let sql = "SELECT keys FROM sealed_pages WHERE game = $1 AND run = $2 ORDER BY last_key DESC LIMIT 1";
        let last = self.column::<Packed<Vec<i64>>>(sql, &[Int(run)]).await?.pop();
        Ok(last.map(|steps| Page::unpacked(run, &steps.0).last()))
    }
}

pub(super) fn id_hash(bytes: Vec<u8>) -> Result<IdHash> {
    bytes.try_into().map(IdHash).map_err(|_| LedgerError::corrupt("an id's hash"))
}
