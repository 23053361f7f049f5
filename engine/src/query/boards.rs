//! Reads of a board: pages, a player's rank, their neighbours and their friends.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use scoregate_ledger::{Revision, Series};
use scoregate_model::{Board, InvalidField, Millis, Order, Period, Player, Seq, Standing, Tags, limits};
use scoregate_ranker::{Generation, Page, Ranked, Start};
use tokio::time::Instant;

use super::scope::{Scope, Target};
use super::source::Answer;
use super::{BoardReader, cursor};
use crate::base::{Between, Paging, Result, Whence, within};
use crate::projection::View;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoardEntry {
    pub rank: u64,
    pub player: Player,
    pub score: i64,
    pub then: Vec<i64>,
    /// None on a layout that does not store it.
    pub achieved_at: Option<Millis>,
    pub exact: bool,
    /// Given on a board with tiers: the first that it reaches, if any.
    pub tier: Option<Option<String>>,
    /// Given on a board that shows tags.
    pub tags: Option<Tags>,
    /// Given on a board with snapshots: the rank in the last one, if the player was in it.
    pub previous_rank: Option<Option<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub as_of_seq: Seq,
    pub period: Option<Period>,
    pub total: u64,
    pub entries: Vec<BoardEntry>,
    pub is_of_groups: bool,
    pub next: Option<String>,
    pub previous: Option<String>,
    /// For the caller, who then need render a cached page only once.
    pub rendered: Rendered,
}

/// One rendering of a page, for as long as the game's profiles stay as they were.
#[derive(Debug, Default)]
pub struct Rendered(parking_lot::Mutex<Option<(u64, Rendering)>>);

/// Its text, and a hash that tells it from others.
pub type Rendering = (Arc<str>, u128);

/// A copy is made in order to be changed.
impl Clone for Rendered {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Rendered {
    pub fn under(&self, profiles: u64) -> Option<Rendering> {
        self.0.lock().as_ref().filter(|own| own.0 == profiles).map(|own| own.1.clone())
    }

    pub fn keep(&self, profiles: u64, rendering: &Rendering) {
        *self.0.lock() = Some((profiles, rendering.clone()));
    }
}

impl Table {
    pub fn percentile(&self, rank: u64) -> f64 {
        100.0 * (self.total + 1).saturating_sub(rank) as f64 / self.total as f64
    }
}

pub(crate) fn has_more_in_the_ledger(board: &Board) -> bool {
    !board.ranking.show_tags.is_empty() || board.upkeep.snapshots.is_some()
}

/// Reaching a place on a sharded layout means merging all that comes before it.
fn reachable(target: &Target<'_>, field: &str, place: u64) -> Result<u64, InvalidField> {
    if place > limits::SHARDED_OFFSET && target.board.live().sharding.shards() > 1 {
        let limit = limits::SHARDED_OFFSET;
        let reason = format!("is over the limit of {limit} on a sharded layout; page with `cursor` instead");
        return Err(InvalidField::new(field, reason));
    }
    Ok(place.min(u32::MAX.into()))
}

/// A row's place under one ranking says nothing of another, so pages that began under one stay with it.
fn paged_under<'a>(view: &'a View, wanted: &'a Board, cursor: &str) -> Option<&'a Board> {
    let id = cursor::ranking(cursor)?;
    if id == wanted.first_id {
        Some(wanted)
    } else {
        view.catalog.rankings(wanted).find(|own| own.first_id == id && own.times_live() > 0)
    }
}

impl BoardReader {
    pub async fn top(&self, board: &str, scope: &Scope, paging: Paging) -> Result<Arc<Table>> {
        let Paging { whence, limit, between } = paging;
        let scope = &*cursor::pin(scope, &whence);
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let mut target = scope.find(&view, board, &self.log).await?;
        if let Whence::Cursor(cursor) = &whence {
            target.board = paged_under(&view, target.board, cursor).ok_or_else(cursor::not_of_this_table)?;
        }
        let target = &target;
        let start = &match whence {
            Whence::Cursor(cursor) => match cursor::read(target, &cursor)? {
                (true, row) => Start::After(row),
                (false, row) => Start::Before(row),
            },
            Whence::Offset(offset) => Start::Offset(reachable(target, "offset", offset)?),
        };
        if let Some(between) = between {
            return Box::pin(self.between(&view, target, scope, (start, limit), between)).await.map(Arc::new);
        }
        let read = || {
            Box::pin(async {
                let page = |generation: Arc<Generation>| async move {
                    generation.page(&target.table, start, limit).await
                };
                let answer = self.read(&view, target, scope.min_seq, page).await?;
                self.table(target, answer).await.map(|table| (Instant::now(), Arc::new(table)))
            })
        };
        let (Start::Offset(offset), false) = (start, self.top_age_max.is_zero() || !target.guests.is_empty())
        else {
            return Ok(read().await?.1);
        };
        let key = (self.owner(view.era), target.board.live().id, target.table.clone(), *offset, limit);
        let (_, cached) =
            self.caches.tops.get(&key, |(read_at, _)| read_at.elapsed() < self.top_age_max, read).await?;
        if scope.min_seq.max(target.min_seq).is_none_or(|seq| cached.as_of_seq >= seq) {
            return Ok(cached);
        }
        Ok(read().await.inspect(|fresh| self.caches.tops.put(&key, fresh))?.1)
    }

    async fn between(
        &self,
        view: &View,
        target: &Target<'_>,
        scope: &Scope,
        (start, limit): (&Start, u64),
        between: Between,
    ) -> Result<Table> {
        let between = &between;
        if let (Start::Offset(_), Between::Ranks(ranks)) = (start, between) {
            reachable(target, "from_rank", *ranks.start())?;
        }
        let page = |generation: Arc<Generation>| async move {
            let start = match (start, between) {
                (Start::Offset(_), Between::Ranks(ranks)) => {
                    let rank = (*ranks.start()).clamp(1, u32::MAX.into());
                    generation.start_at_rank(&target.table, rank).await?
                }
                (Start::Offset(_), Between::Scores(scores)) => {
                    let best =
                        if target.board.ranking.order == Order::Desc { scores.end() } else { scores.start() };
                    Start::Values { values: vec![*best], past: false }
                }
                (cursor, _) => cursor.clone(),
            };
            // One row more shows whether the range goes on.
            generation.page(&target.table, &start, limit + 1).await
        };
        let mut answer = self.read(view, target, scope.min_seq, page).await?;
        let mut rows: Vec<_> = answer.page.rows.drain(..).zip(answer.ranks.drain(..)).collect();
        rows.retain(|(row, rank)| match between {
            Between::Ranks(ranks) => ranks.contains(rank),
            Between::Scores(scores) => scores.contains(&row.entry.score),
        });
        let (goes_on, backwards) = (rows.len() as u64 > limit, matches!(start, Start::Before(_)));
        if goes_on {
            rows.remove(if backwards { 0 } else { limit as usize });
        }
        (answer.page.rows, answer.ranks) = rows.into_iter().unzip();
        let mut table = self.table(target, answer).await?;
        table.next.take_if(|_| !goes_on && !backwards);
        table.previous.take_if(|_| if backwards { !goes_on } else { matches!(start, Start::Offset(_)) });
        Ok(table)
    }

    /// The entries of those of `players` who are listed, in rank order, without cursors.
    pub async fn lookup(&self, board: &str, scope: &Scope, players: &[Player]) -> Result<Table> {
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &scope.find(&view, board, &self.log).await?;
        let distinct =
            (players.len() > 1).then(|| Vec::from_iter(BTreeSet::from_iter(players.iter().cloned())));
        let players = distinct.as_deref().unwrap_or(players);
        let lookup =
            |generation: Arc<Generation>| async move { generation.lookup(&target.table, players).await };
        self.rows(target, self.read(&view, target, scope.min_seq, lookup).await?).await
    }

    /// No entries if the player is not listed.
    pub async fn around(&self, board: &str, scope: &Scope, player: &Player, span: u64) -> Result<Table> {
        within("span", span, 0..=limits::SPAN)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &scope.find(&view, board, &self.log).await?;
        let around =
            |generation: Arc<Generation>| async move { generation.around(&target.table, player, span).await };
        self.table(target, self.read(&view, target, scope.min_seq, around).await?).await
    }

    /// The one entry that a newcomer would have with this score and these `then` columns, achieved now.
    pub async fn rank_of_score(
        &self,
        board: &str,
        scope: &Scope,
        score: i64,
        mut then: Vec<i64>,
    ) -> Result<Table> {
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &scope.find(&view, board, &self.log).await?;
        let columns = target.board.ranking.then.len();
        if then.len() > columns {
            let reason = format!("has more values than the board's {columns} tie-break column(s)");
            return Err(InvalidField::new("then", reason).into());
        }
        then.resize(columns, 0);
        let achieved_at = self.log.now().min(target.period.as_ref().map_or(Millis::MAX, |period| period.end));
        // It sorts after every name, and no name can be it.
        let rows = &[(&Player::from("\u{10ffff}\u{1}"), &Standing { score, then: then.into(), achieved_at })];
        let mut answer = self.would_rank(&view, target, scope.min_seq, rows).await?;
        answer.page.total += 1;
        Ok(plain_rows(target, answer))
    }

    pub(crate) async fn would_rank(
        &self,
        view: &View,
        target: &Target<'_>,
        min_seq: Option<Seq>,
        rows: &[(&Player, &Standing)],
    ) -> Result<Answer> {
        let would_rank =
            |generation: Arc<Generation>| async move { generation.would_rank(&target.table, rows).await };
        self.read(view, target, min_seq, would_rank).await
    }

    async fn table(&self, target: &Target<'_>, answer: Answer) -> Result<Table> {
        let (Page { rows, total, .. }, at) =
            (&answer.page, |forwards, row: &Ranked| cursor::write(target, (forwards, &row.entry)));
        let next = rows.last().filter(|row| row.rank < *total).map(|row| at(true, row));
        let previous = rows.first().filter(|row| row.rank > 1).map(|row| at(false, row));
        Ok(Table { next, previous, ..self.rows(target, answer).await? })
    }

    async fn rows(&self, target: &Target<'_>, answer: Answer) -> Result<Table> {
        let mut table = plain_rows(target, answer);
        if has_more_in_the_ledger(target.board) {
            Box::pin(self.add_from_the_ledger(target, &mut table.entries)).await?;
        }
        Ok(table)
    }

    pub(crate) async fn add_from_the_ledger(
        &self,
        Target { board, table, guests, .. }: &Target<'_>,
        entries: &mut [BoardEntry],
    ) -> Result<()> {
        let mut session = self.log.read().await?;
        let rows = session.entrants(board, &entries.iter().map(|entry| &entry.player).collect_vec()).await?;
        let numbers: HashMap<_, _> = rows.into_iter().map(|row| (row.name, row.number)).collect();
        let guest = |entry: &BoardEntry| guests.iter().find(|guest| guest.name == entry.player);
        if !board.ranking.show_tags.is_empty() {
            let wanted: Vec<_> = numbers.values().map(|&number| (board.id, table.clone(), number)).collect();
            let tallies = session.tallies(&wanted).await?;
            let mut tags: HashMap<_, _> =
                tallies.into_iter().filter_map(|row| Some((row.player, row.tally?.tags()))).collect();
            for entry in &mut *entries {
                let stored = numbers.get(&entry.player).and_then(|number| tags.remove(number));
                entry.tags =
                    Some(guest(entry).map(|guest| guest.tags.clone()).or(stored).unwrap_or_default());
            }
        }
        if let Some(snapshots) = board.upkeep.snapshots {
            let copies = session
                .copies(Series { board: board.family, period: table.period(), is_snapshot: true })
                .await?;
            let numbered = numbers.values().copied().collect();
            let ranks = match copies.first() {
                Some(last) => Revision::whole(last.id).ranks(&mut session, table, numbered).await?,
                None => Default::default(),
            };
            for entry in entries {
                // Snapshots leave a hidden viewer out, which they would notice.
                let is_overdue = guest(entry)
                    .is_some_and(|guest| guest.standing.achieved_at + snapshots.every < self.log.now());
                let unmoved = (is_overdue && !copies.is_empty()).then_some(entry.rank);
                entry.previous_rank = Some(
                    numbers.get(&entry.player).and_then(|number| ranks.get(number).copied()).or(unmoved),
                );
            }
        }
        Ok(())
    }
}

fn plain_rows(target: &Target<'_>, Answer { page, ranks, as_of_seq }: Answer) -> Table {
    let entries = page.rows.into_iter().zip(ranks).map(|(row, rank)| BoardEntry {
        rank,
        tier: target.board.tiers.name(rank, row.entry.score, page.total),
        player: row.entry.player,
        score: row.entry.score,
        then: row.entry.then.into_vec(),
        achieved_at: row.entry.achieved_at.and_then(|at| at.checked().ok()),
        exact: page.exact,
        tags: None,
        previous_rank: None,
    });
    let (period, total) = (target.period.clone(), page.total);
    Table {
        as_of_seq,
        period,
        total,
        entries: entries.collect(),
        is_of_groups: target.board.is_of_groups(),
        ..Table::default()
    }
}
