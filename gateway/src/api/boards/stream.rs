//! A top page as server-sent events, each sent only if its entries or its period differ from the last.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use scoregate_engine::{Paging, Scope, Table};

use super::entries::Int64;
use super::query::{Scoped, StreamQuery};
use crate::api::PAGE_DEFAULT;
use crate::http::{Described, Operation, Result, Streams, Subscription, Viewer};

const EVENTS: &str = "text/event-stream";
/// Shorter than proxies keep an idle connection.
const SILENCE_MAX: Duration = Duration::from_secs(15);

pub(crate) struct Events(Body);

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        (
            [(header::CONTENT_TYPE, EVENTS), (header::CACHE_CONTROL, "private, no-store")],
            [("x-accel-buffering", "no")],
            self.0,
        )
            .into_response()
    }
}

impl Described for Events {
    fn describe(operation: &mut Operation<'_>) {
        operation.answers::<String>(
            "200",
            "An event whose `data` is a top page, at first and whenever its entries change",
            EVENTS,
        );
    }
}

struct Sender {
    viewer: Viewer,
    subscription: Subscription,
    scope: Scope,
    limit: u64,
    int64: Int64,
    /// The last frame could be sent to them. One that is older than their return to the board cannot.
    did_fit: bool,
    /// The last that was sent, with the version of its profiles and their hash.
    sent: Option<(Arc<Table>, u64, blake3::Hash)>,
}

impl Sender {
    async fn read(&self) -> Result<(Arc<Table>, u64)> {
        let (game, paging) = (&self.viewer.game, Paging::new(None, self.limit));
        let profiles = game.profiles.version().await;
        Ok((game.boards.top(self.viewer.path("board"), &self.scope, paging).await?, profiles))
    }

    async fn event(&mut self, (table, version): (Arc<Table>, u64)) -> Result<Option<Bytes>> {
        let is_as_sent = |sent: &Table| (&sent.entries, &sent.period) == (&table.entries, &table.period);
        if self.sent.as_ref().is_some_and(|(sent, known, _)| {
            table.as_of_seq < sent.as_of_seq || (*known == version && is_as_sent(sent))
        }) {
            return Ok(None);
        }
        let game = &self.viewer.game;
        let (text, _) = self.int64.rendered(game, &table, version).await?;
        // Most changes of profiles are to those of other players.
        let hash = blake3::hash(
            text.split_once("\"entries\":")
                .and_then(|(_, rest)| rest.rsplit_once("\"next\":"))
                .map_or(&*text, |(entries, _)| entries)
                .as_bytes(),
        );
        let is_new =
            self.sent.as_ref().is_none_or(|(sent, _, known)| *known != hash || sent.period != table.period);
        self.sent = Some((table, version, hash));
        Ok(is_new.then(|| format!("data: {text}\n\n").into()))
    }

    /// None once it is to close. A client then connects again, and is told why it cannot.
    async fn next(&mut self) -> Option<Bytes> {
        let silence = tokio::time::Instant::now() + SILENCE_MAX;
        loop {
            let is_silent = tokio::select! {
                () = self.viewer.app.streams.stopping.cancelled() => return None,
                () = tokio::time::sleep_until(silence) => true,
                changed = self.subscription.frames.changed() => changed.map(|()| false).ok()?,
            };
            if !self.viewer.is_in_force() {
                return None;
            } else if is_silent {
                return Some(Bytes::from_static(b":\n\n"));
            }
            let frame = self.subscription.frames.borrow_and_update().clone()?;
            let fits = self.scope.viewer.as_ref().is_none_or(|viewer| frame.fits.contains(viewer));
            let is_shared = std::mem::replace(&mut self.did_fit, fits) && fits;
            let page =
                if is_shared { (frame.table.clone(), frame.profiles) } else { self.read().await.ok()? };
            if let Some(event) = self.event(page).await.ok()? {
                return Some(event);
            }
        }
    }
}

pub(crate) async fn top(viewer: Viewer, Scoped(query, scope): Scoped<StreamQuery>) -> Result<Events> {
    let (scope, limit) = (viewer.scope(scope, query.viewer.as_deref())?, query.limit.unwrap_or(PAGE_DEFAULT));
    let key = (
        viewer.game.name().into(),
        viewer.path("board").into(),
        Scope { min_seq: None, ..scope.clone() },
        limit,
    );
    let subscription = Streams::subscribe(&viewer.app, &viewer.game, key, viewer.holder())?;
    let mut sender =
        Sender { viewer, subscription, scope, limit, int64: query.int64, did_fit: false, sent: None };
    let first = sender.event(sender.read().await?).await?;
    let later = stream::unfold(sender, |mut sender| async { Some((sender.next().await?, sender)) });
    Ok(Events(Body::from_stream(stream::iter(first).chain(later).map(Ok::<_, Infallible>))))
}
