//! Reads of a board's live layout. An answer is true of the position that it names, or is not given.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use scoregate_model::{Board, InvalidField, LayoutId, Millis, Player, Seq, TableKey, limits};
use scoregate_ranker::{Generation, Page, RankerError, Start};
use tokio::time::{Instant, timeout_at};

use crate::game::View;
use crate::{EngineError, Game, Result, cursor};

/// How long a read waits for its board to catch up or be rebuilt.
const PATIENCE: Duration = Duration::from_secs(2);
const CACHED_ROWS_MAX: u64 = 200_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoardEntry {
    pub rank: u64,
    pub player: Player,
    pub score: i64,
    pub then: Vec<i64>,
    /// None on a layout that does not store it.
    pub achieved_at: Option<Millis>,
    pub exact: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub as_of_seq: Seq,
    pub total: u64,
    pub entries: Vec<BoardEntry>,
    pub next: Option<String>,
    pub previous: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlayerRank {
    pub as_of_seq: Seq,
    pub total: u64,
    pub entry: BoardEntry,
}

impl PlayerRank {
    pub fn percentile(&self) -> f64 {
        100.0 * (self.total + 1).saturating_sub(self.entry.rank) as f64 / self.total as f64
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub as_of_seq: Seq,
    pub entries: Vec<BoardEntry>,
    pub absent: Vec<Player>,
}

/// Where a page begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Whence {
    Offset(u64),
    Cursor(String),
}

/// Pages by layout, offset and limit.
pub(crate) struct TopCache(Option<moka::future::Cache<(LayoutId, u64, u64), Arc<Table>>>);

impl TopCache {
    pub(crate) fn new(age_max: Duration) -> Self {
        let builder = moka::future::Cache::builder()
            .max_capacity(CACHED_ROWS_MAX)
            .weigher(|_, table: &Arc<Table>| table.entries.len() as u32 + 1);
        Self((!age_max.is_zero()).then(|| builder.time_to_live(age_max).build()))
    }

    pub(crate) fn clear(&self) {
        self.0.iter().for_each(|cache| cache.invalidate_all());
    }
}

pub(crate) fn within(
    field: &str,
    value: u64,
    allowed: std::ops::RangeInclusive<u64>,
) -> Result<(), InvalidField> {
    if allowed.contains(&value) {
        return Ok(());
    }
    Err(InvalidField::new(
        field,
        format!("must be from {} to the limit of {}", allowed.start(), allowed.end()),
    ))
}

impl Game {
    pub async fn top(
        &self,
        board: &str,
        whence: Whence,
        limit: u64,
        min_seq: Option<Seq>,
    ) -> Result<Arc<Table>> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.view_through(min_seq).await?;
        let board = view.board(board)?;
        let start = match whence {
            Whence::Cursor(cursor) => cursor::read(board.id, &cursor)?,
            Whence::Offset(offset)
                if offset > limits::SHARDED_OFFSET && board.live().sharding.shards() > 1 =>
            {
                let limit = limits::SHARDED_OFFSET;
                let reason =
                    format!("is over the limit of {limit} on a sharded layout; page with `cursor` instead");
                return Err(InvalidField::new("offset", reason).into());
            }
            Whence::Offset(offset) => Start::Offset(offset.min(u32::MAX.into())),
        };
        let read = || async {
            let page = |generation: Arc<Generation>| {
                let start = &start;
                async move { generation.page(&TableKey::OVERALL, start, limit).await }
            };
            Ok(Arc::new(table(board, self.read(&view, board, min_seq, page).await?)))
        };
        let (Some(cache), Start::Offset(offset)) = (&self.tops.0, &start) else { return read().await };
        let key = (board.live().id, *offset, limit);
        let cached = cache.try_get_with(key, read()).await.map_err(Arc::<EngineError>::unwrap_or_clone)?;
        if min_seq.is_none_or(|seq| cached.as_of_seq >= seq) {
            return Ok(cached);
        }
        let fresh = read().await?;
        cache.insert(key, fresh.clone()).await;
        Ok(fresh)
    }

    pub async fn rank(&self, board: &str, player: &Player, min_seq: Option<Seq>) -> Result<PlayerRank> {
        let view = self.view_through(min_seq).await?;
        let lookup = |generation: Arc<Generation>| async move {
            generation.lookup(&TableKey::OVERALL, std::slice::from_ref(player)).await
        };
        let page = self.read(&view, view.board(board)?, min_seq, lookup).await?;
        let (as_of_seq, total) = (page.as_of(), page.total);
        let entry = entries(page).pop().ok_or_else(|| EngineError::NotListed(player.clone()))?;
        Ok(PlayerRank { as_of_seq, total, entry })
    }

    /// As [`Self::around_hidden`], for their rank alone.
    pub async fn rank_hidden(
        &self,
        board: &str,
        player: &Player,
        min_seq: Option<Seq>,
    ) -> Result<Option<PlayerRank>> {
        let table = self.around_hidden(board, player, 0, min_seq).await?;
        Ok(table.and_then(|mut table| {
            Some(PlayerRank { as_of_seq: table.as_of_seq, total: table.total, entry: table.entries.pop()? })
        }))
    }

    pub async fn around(
        &self,
        board: &str,
        player: &Player,
        span: u64,
        min_seq: Option<Seq>,
    ) -> Result<Table> {
        within("span", span, 0..=limits::SPAN)?;
        let view = self.view_through(min_seq).await?;
        let board = view.board(board)?;
        let around = |generation: Arc<Generation>| async move {
            generation.around(&TableKey::OVERALL, player, span).await
        };
        let page = self.read(&view, board, min_seq, around).await?;
        if page.rows.is_empty() {
            Err(EngineError::NotListed(player.clone()))
        } else {
            Ok(table(board, page))
        }
    }

    /// What a hidden player would see around themselves if they were listed. None if they are not hidden.
    pub async fn around_hidden(
        &self,
        board: &str,
        player: &Player,
        span: u64,
        min_seq: Option<Seq>,
    ) -> Result<Option<Table>> {
        within("span", span, 0..=limits::SPAN)?;
        let view = self.view_through(min_seq).await?;
        let (board, mut session) = (view.board(board)?, self.log.read().await?);
        let hidden = session.players_by_name(&[player]).await?.pop().filter(|row| !row.state.status.listed());
        let tally = session
            .tallies(board.id, &TableKey::OVERALL, hidden.map(|row| row.number).as_slice())
            .await?
            .pop();
        let Some(standing) = &tally.and_then(|row| board.ranking.listed(&row.tally?)) else {
            return Ok(None);
        };
        // The board must have caught up with their hiding, or they would be on it twice.
        let hidden_by = session.head().await?.position.seq;
        drop(session);
        let around = |generation: Arc<Generation>| async move {
            generation.around_as_if(&TableKey::OVERALL, player, standing, span).await
        };
        Ok(Some(table(board, self.read(&view, board, Some(hidden_by), around).await?)))
    }

    pub async fn lookup(
        &self,
        board: &str,
        mut players: Vec<Player>,
        min_seq: Option<Seq>,
    ) -> Result<Lookup> {
        let mut named = BTreeSet::new();
        players.retain(|player| named.insert(player.clone()));
        let (view, asked) = (self.view_through(min_seq).await?, &players);
        let lookup =
            |generation: Arc<Generation>| async move { generation.lookup(&TableKey::OVERALL, asked).await };
        let page = self.read(&view, view.board(board)?, min_seq, lookup).await?;
        for row in &page.rows {
            named.remove(&row.entry.player);
        }
        players.retain(|player| named.contains(player));
        Ok(Lookup { as_of_seq: page.as_of(), entries: entries(page), absent: players })
    }

    /// The catalog as of at least `min_seq`, which may be another gateway's entry.
    async fn view_through(&self, min_seq: Option<Seq>) -> Result<Arc<View>> {
        if let Some(seq) = min_seq.filter(|&seq| seq > self.head()) {
            self.learn_head().await?;
            if seq > self.head() {
                return Err(InvalidField::new(
                    "min_seq",
                    format!("is past the log's last entry, {}", self.head()),
                )
                .into());
            }
        }
        Ok(self.view())
    }

    pub(crate) async fn read<F: Future<Output = Result<Page, RankerError>>>(
        &self,
        view: &View,
        board: &Board,
        min_seq: Option<Seq>,
        read: impl Fn(Arc<Generation>) -> F,
    ) -> Result<Page> {
        let (follower, min_seq) = (view.follower(board.live()), min_seq.unwrap_or_default());
        let unavailable = |reason| EngineError::BoardUnavailable { board: board.name.clone(), reason };
        let (mut statuses, deadline) = (follower.status.subscribe(), Instant::now() + PATIENCE);
        let mut failures = 0;
        loop {
            let (serving, reached) = {
                let status = statuses.borrow_and_update();
                (status.serving.clone(), status.reached)
            };
            if let Some(generation) = serving.filter(|_| reached >= min_seq) {
                match timeout_at(deadline, read(generation)).await {
                    Ok(Ok(page)) if page.as_of() >= reached => return Ok(page),
                    // The first failure may be only that of a connection which Redis had closed.
                    Ok(Err(RankerError::Unavailable(_))) if failures == 0 => {
                        failures += 1;
                        continue;
                    }
                    Ok(Err(error @ RankerError::Unavailable(_))) => {
                        return Err(unavailable(error.to_string()));
                    }
                    Ok(_) => follower.doubt(),
                    Err(_) => return Err(unavailable("its store is not answering".into())),
                }
            }
            follower.hurry.notify_one();
            if !matches!(timeout_at(deadline, statuses.changed()).await, Ok(Ok(()))) {
                return Err(unavailable(statuses.borrow().obstacle()));
            }
        }
    }
}

fn table(board: &Board, page: Page) -> Table {
    let last = page.rows.last().filter(|row| row.rank < page.total);
    let first = page.rows.first().filter(|row| row.rank > 1);
    Table {
        as_of_seq: page.as_of(),
        total: page.total,
        next: last.map(|row| cursor::write(board.id, true, &row.entry)),
        previous: first.map(|row| cursor::write(board.id, false, &row.entry)),
        entries: entries(page),
    }
}

fn entries(page: Page) -> Vec<BoardEntry> {
    let entries = page.rows.into_iter().map(|row| BoardEntry {
        rank: row.rank,
        player: row.entry.player,
        score: row.entry.score,
        then: row.entry.then.into_vec(),
        achieved_at: row.entry.achieved_at.and_then(|at| at.checked().ok()),
        exact: page.exact,
    });
    entries.collect()
}
