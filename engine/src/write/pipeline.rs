//! How batches of results reach the log. Mostly this gateway is the only writer and the ids are new,
//! so a batch is judged on that assumption, while the one before it is still being committed. The
//! commit itself checks the assumption. If it was wrong, batches take the head lock for a while.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::MaybeDone;
use futures_util::{FutureExt, future};
use parking_lot::Mutex;
use scoregate_ledger::{Head, LedgerError};
use scoregate_model::{DeviceHash, IdHash, Player};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::pulse::Owed;
use super::results::{Judged, Touched};
use super::shared::SharedRows;
use super::state::Admission;
use super::{Receipts, Sent};
use crate::base::{EngineError, Result};

const CARE_LASTS: Duration = Duration::from_secs(2);
const RECENT_IDS: usize = 200_000;

/// Requests that share a commit.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) sent: Vec<Sent>,
    pub(super) replies: Vec<(oneshot::Sender<Result<Receipts>>, Owed)>,
}

impl Gathered {
    fn answer(self, outcome: Result<Vec<Receipts>>) {
        let replies = self.replies.into_iter();
        match outcome {
            Ok(answers) => replies.zip(answers).for_each(|((reply, owed), receipts)| {
                owed.settle();
                reply.send(Ok(receipts)).ok();
            }),
            Err(error) => replies.for_each(|(reply, owed)| {
                match &error {
                    EngineError::Ledger(cause) if cause.is_about_the_data() => owed.waive(),
                    EngineError::LongCareers(_) => owed.waive(),
                    _ => drop(owed),
                }
                reply.send(Err(error.clone())).ok();
            }),
        }
    }

    fn take_out(&mut self, is_taken: impl Fn(&Sent) -> bool) -> Self {
        let (Self { sent, replies }, mut taken) = (std::mem::take(self), Self::default());
        for (sent, reply) in sent.into_iter().zip(replies) {
            let side = if is_taken(&sent) { &mut taken } else { &mut *self };
            side.sent.push(sent);
            side.replies.push(reply);
        }
        taken
    }

    fn apart(self) -> impl Iterator<Item = Self> {
        self.sent
            .into_iter()
            .zip(self.replies)
            .map(|(sent, reply)| Self { sent: vec![sent], replies: vec![reply] })
    }
}

/// A retry mostly comes soon, so remembering the last ids spares a failed commit for each. Hashes are keyed
/// for each game, so all can share the newer and the older set.
#[derive(Clone, Default)]
pub(super) struct RecentIds(Arc<Mutex<[HashSet<IdHash>; 2]>>);

impl RecentIds {
    /// True if it has been noted before.
    pub(super) fn note(&self, id: &IdHash) -> bool {
        let [newer, older] = &mut *self.0.lock();
        if newer.len() == RECENT_IDS {
            std::mem::swap(newer, older);
            newer.clear();
        }
        !newer.insert(*id) || older.contains(id)
    }
}

struct Flight {
    from: Head,
    touched: Touched,
    /// Answers its requests if it commits, and otherwise hands them back.
    task: MaybeDone<JoinHandle<Result<(), (Gathered, LedgerError)>>>,
}

#[derive(Default)]
pub(super) struct Pipeline {
    careful_until: Option<Instant>,
    flight: Option<Flight>,
    no_rows: SharedRows,
}

impl Pipeline {
    /// Can be dropped at any point.
    pub(super) async fn flight_ended(&mut self) {
        if let Some(flight) = &mut self.flight {
            (&mut flight.task).await;
        }
    }

    /// Whether the commit under way may write any of this player's rows.
    pub(super) fn is_writing(&self, player: &Player) -> bool {
        self.flight.as_ref().is_some_and(|flight| flight.touched.players.contains(player))
    }

    pub(super) fn is_seating(&self, device: &DeviceHash) -> bool {
        self.flight.as_ref().is_some_and(|flight| flight.touched.devices.contains(device))
    }

    /// Those that the commit under way writes.
    pub(super) fn shared_rows(&self) -> &SharedRows {
        self.flight.as_ref().map_or(&self.no_rows, |flight| &flight.touched.shared)
    }

    pub(super) fn take_care(&mut self) {
        self.careful_until = Some(Instant::now() + CARE_LASTS);
    }
}

impl Admission {
    /// May return before the batch is committed, so [`Self::land`] must come before any other write.
    pub(super) async fn admit(&mut self, batch: Gathered) {
        let is_careful = self.pipeline.careful_until.is_some_and(|until| Instant::now() < until);
        let Some(from) = self.known.filter(|_| !is_careful && self.is_plain(&batch.sent)) else {
            self.land().await;
            return self.admit_under_lock(batch).await;
        };
        let judged = self.judge_batch(self.log.write_after(from), &batch.sent, false).await;
        if let Some(setback) = self.wait_for_flight().await {
            // This batch was judged as if that one had gone in.
            judged.into_iter().for_each(|judged| self.forget(&judged.touched));
            self.recover(setback).await;
            return self.admit_under_lock(batch).await;
        }
        let (mut prepared, answers, touched) = match judged {
            Ok(Judged { prepared: Some(prepared), answers, touched }) => (prepared, answers, touched),
            unwritten => return self.conclude(batch, unwritten.map(|judged| judged.answers)).await,
        };
        if let Err(error) = prepared.take_turn().await {
            self.forget(&touched);
            return batch.answer(Err(error.into()));
        }
        self.known = Some(prepared.head());
        let feed = self.projections.feed.clone();
        let mut commit = Box::pin(future::maybe_done(async move {
            match prepared.commit().await {
                Ok((_, commit)) => feed.publish(commit),
                Err(error) => return Err((batch, error)),
            }
            batch.answer(Ok(answers));
            Ok(())
        }));
        // Sent from here, since a new task would queue behind the last batch's replies.
        commit.as_mut().now_or_never();
        let task = tokio::spawn(async move {
            commit.as_mut().await;
            commit.as_mut().take_output().expect("it has just ended")
        });
        self.pipeline.flight = Some(Flight { from, touched, task: future::maybe_done(task) });
    }

    /// False where an answer would rest on an assumption that no commit goes on to check.
    fn is_plain(&self, batch: &[Sent]) -> bool {
        let (definition, now) = (&self.catalog.definition, self.log.now());
        batch.iter().all(|sent| {
            sent.items.iter().all(|item| {
                item.as_ref().map_or(!sent.flags.atomic, |item| {
                    item.replaces.is_none() && definition.admit(item, now, sent.flags.backfill).is_ok()
                })
            })
        })
    }

    /// Returns once every batch so far has been answered.
    pub(super) async fn land(&mut self) {
        if let Some(setback) = self.wait_for_flight().await {
            self.recover(setback).await;
        }
        self.log.rest().await;
    }

    async fn wait_for_flight(&mut self) -> Option<(Gathered, LedgerError)> {
        self.pipeline.flight_ended().await;
        let Flight { from, touched, mut task } = self.pipeline.flight.take()?;
        let setback =
            Pin::new(&mut task).take_output()?.expect("the writer is restarted if a commit panics").err()?;
        self.forget(&touched);
        self.known = Some(from);
        self.pipeline.take_care();
        Some(setback)
    }

    async fn recover(&mut self, (batch, error): (Gathered, LedgerError)) {
        match error {
            LedgerError::WriteConflict => self.admit_under_lock(batch).await,
            error => self.conclude(batch, Err(error.into())).await,
        }
    }

    async fn admit_under_lock(&mut self, batch: Gathered) {
        let outcome = self.commit_under_lock(&batch.sent).await;
        self.conclude(batch, outcome).await;
    }

    /// A request that the ledger will never take must not fail those that merely shared its commit.
    async fn conclude(&mut self, mut batch: Gathered, mut outcome: Result<Vec<Receipts>>) {
        while let Err(error @ EngineError::LongCareers(long)) = &outcome {
            batch.take_out(|sent| !sent.unread_among(long).is_empty()).answer(Err(error.clone()));
            if batch.sent.is_empty() {
                return;
            }
            outcome = self.commit_under_lock(&batch.sent).await;
        }
        if batch.sent.len() == 1 || !matches!(&outcome, Err(EngineError::Ledger(error)) if error.is_lasting())
        {
            return batch.answer(outcome);
        }
        for alone in batch.apart() {
            let outcome = self.commit_under_lock(&alone.sent).await;
            alone.answer(outcome);
        }
    }

    async fn commit_under_lock(&mut self, sent: &[Sent]) -> Result<Vec<Receipts>> {
        let (writer, _) = self.begin().await?;
        let Judged { prepared, answers, touched } = self.judge_batch(writer, sent, true).await?;
        if let Some(prepared) = prepared {
            let (head, commit) = prepared.commit().await.inspect_err(|_| self.forget(&touched))?;
            self.known = Some(head);
            self.projections.feed.publish(commit);
        }
        Ok(answers)
    }
}
