//! Open streams: how many there may be, and the one task that watches a page for all of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::http::StatusCode;
use foldhash::{HashMap, HashSet};
use scoregate_engine::{EngineError, Game, Paging, Scope, Table};
use scoregate_model::{Player, Seq};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{App, Problem, Result};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const STREAMS_A_PLAYER: usize = 8;

/// A game, a board, which of its tables, and how many rows.
pub(crate) type PageKey = (String, String, Scope, u64);

/// A page as everybody sees it.
pub(crate) struct Frame {
    pub(crate) table: Arc<Table>,
    /// The version of the game's profiles.
    pub(crate) profiles: u64,
    /// The viewers who were not hidden once it had been read, and so may be sent it.
    pub(crate) fits: HashSet<Player>,
}

struct Page {
    frames: watch::Sender<Option<Arc<Frame>>>,
    viewers: BTreeMap<Player, usize>,
}

#[derive(Default)]
struct Open {
    count: usize,
    pages: HashMap<PageKey, Page>,
    by_holder: HashMap<(String, Player), usize>,
}

pub(crate) struct Streams {
    /// Less than all connections, so that match servers find one.
    room: usize,
    open: Mutex<Open>,
    pub(crate) stopping: CancellationToken,
}

pub(crate) struct Subscription {
    app: App,
    key: PageKey,
    viewer: Option<Player>,
    holder: Option<(String, Player)>,
    pub(crate) frames: watch::Receiver<Option<Arc<Frame>>>,
}

impl Streams {
    pub(super) fn new(connections: usize) -> Self {
        Self { room: connections * 3 / 4, open: Mutex::default(), stopping: CancellationToken::new() }
    }

    fn open(&self) -> MutexGuard<'_, Open> {
        self.open.lock().expect("nothing panics under this lock")
    }

    pub(crate) fn subscribe(
        app: &App,
        game: &Arc<Game>,
        mut key: PageKey,
        holder: Option<&Player>,
    ) -> Result<Subscription> {
        let (viewer, holder) = (key.2.viewer.take(), holder.map(|player| (key.0.clone(), player.clone())));
        let mut open = app.streams.open();
        if open.count >= app.streams.room {
            return Err(Problem::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "overloaded",
                format!("this gateway is at its limit of {} streams", app.streams.room),
            ));
        } else if holder.as_ref().and_then(|holder| open.by_holder.get(holder)) >= Some(&STREAMS_A_PLAYER) {
            return Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "rate_limited",
                format!("this player is at the limit of {STREAMS_A_PLAYER} streams"),
            ));
        }
        open.count += 1;
        holder.iter().for_each(|holder| *open.by_holder.entry(holder.clone()).or_default() += 1);
        metrics::gauge!("scoregate_streams").set(open.count as f64);
        let page = open.pages.entry(key.clone()).or_insert_with(|| {
            tokio::spawn(watch_page(app.clone(), game.clone(), key.clone()));
            Page { frames: watch::Sender::new(None), viewers: BTreeMap::new() }
        });
        viewer.iter().for_each(|viewer| *page.viewers.entry(viewer.clone()).or_default() += 1);
        Ok(Subscription { app: app.clone(), key, viewer, holder, frames: page.frames.subscribe() })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let is_last =
            |count: Option<&mut usize>| count.is_some_and(|count| std::mem::replace(count, *count - 1) == 1);
        let Open { count, pages, by_holder } = &mut *self.app.streams.open();
        *count -= 1;
        metrics::gauge!("scoregate_streams").set(*count as f64);
        if let Some(holder) = &self.holder
            && is_last(by_holder.get_mut(holder))
        {
            by_holder.remove(holder);
        }
        if let Some((viewer, page)) = self.viewer.as_ref().zip(pages.get_mut(&self.key))
            && is_last(page.viewers.get_mut(viewer))
        {
            page.viewers.remove(viewer);
        }
    }
}

/// Until its last stream has closed. While the board cannot be read, nothing is sent.
async fn watch_page(app: App, game: Arc<Game>, key: PageKey) {
    let mut last = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let (frames, viewers) = {
            let pages = &mut app.streams.open().pages;
            match pages.get(&key).filter(|page| !page.frames.is_closed()) {
                Some(page) => (page.frames.clone(), Vec::from_iter(page.viewers.keys().cloned())),
                None => return drop(pages.remove(&key)),
            }
        };
        if let Ok(Some(frame)) = look(&game, &key, viewers, &mut last).await {
            frames.send_replace(Some(Arc::new(frame)));
        }
    }
}

/// What says that neither the page nor any viewer's status can have changed.
type Seen = (Seq, u64, Option<scoregate_model::Period>);

async fn look(
    game: &Game,
    (_, board, scope, limit): &PageKey,
    viewers: Vec<Player>,
    last: &mut Option<Seen>,
) -> Result<Option<Frame>, EngineError> {
    let (profiles, table) =
        (game.profiles.version().await, game.boards.top(board, scope, Paging::new(None, *limit)).await?);
    let seen = Some((table.as_of_seq, profiles, table.period.clone()));
    if *last == seen {
        return Ok(None);
    }
    let hidden = game.boards.hidden_among(&Vec::from_iter(&viewers)).await?;
    *last = seen;
    Ok(Some(Frame {
        table,
        profiles,
        fits: viewers.into_iter().filter(|viewer| !hidden.contains(viewer)).collect(),
    }))
}
