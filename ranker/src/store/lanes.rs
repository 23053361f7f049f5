//! Small reads of one table share calls to their store, since starting a script or a transaction costs more than a rank does.
//! A read never joins a call that has already been sent, so it is as fresh as if it had gone alone.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use scoregate_model::TableKey;
use tokio::sync::oneshot;

use super::{Answer, Probe, Query, Shape, ShardKey};
use crate::{RankerError, Result};

const SHARED_ROWS_MAX: u64 = 100;
const READS_A_CALL: usize = 128;
/// With so many waiting behind one call, a second goes out beside it.
const CROWD: usize = 16;
const CALLS_MAX: usize = 2;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    shard: ShardKey,
    table: TableKey,
    shape: Shape,
    with_index: bool,
}

type Reply = oneshot::Sender<Result<Answer>>;

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Probe, Reply)>,
    servers: usize,
}

/// A lane is here for as long as a task is serving it.
#[derive(Default)]
pub(super) struct Lanes(Mutex<HashMap<Lane, Queue>>);

/// A store whose small reads share calls.
pub(super) trait Laned: Send + Sync + Sized + 'static {
    fn lanes(&self) -> &Lanes;

    fn read_alone(
        &self,
        shard: &ShardKey,
        query: Query<'_>,
    ) -> impl Future<Output = Result<Vec<Answer>>> + Send;

    async fn read(self: &Arc<Self>, shard: &ShardKey, query: Query<'_>) -> Result<Vec<Answer>> {
        match (query.tables, query.probes) {
            ([_], [probe]) if probe.before + probe.after <= SHARED_ROWS_MAX => {
                Ok(vec![self.lanes().read(self, shard, query).await?])
            }
            _ => self.read_alone(shard, query).await,
        }
    }
}

impl Lanes {
    async fn read(&self, store: &Arc<impl Laned>, shard: &ShardKey, query: Query<'_>) -> Result<Answer> {
        let Query { tables, shape, with_index, probes } = query;
        let (reply, answer) = oneshot::channel();
        let lane = Lane { shard: shard.clone(), table: tables[0].clone(), shape, with_index };
        {
            let mut lanes = self.0.lock();
            let mut entry = match lanes.entry(lane) {
                Entry::Occupied(entry) => entry,
                Entry::Vacant(entry) => entry.insert_entry(Queue::default()),
            };
            let queue = entry.get_mut();
            queue.waiting.push_back((probes[0].clone(), reply));
            if queue.servers < CALLS_MAX && queue.waiting.len() > queue.servers * CROWD {
                queue.servers += 1;
                tokio::spawn(serve(store.clone(), entry.key().clone()));
            }
        }
        answer.await.map_err(|_| RankerError::Unavailable("the gateway is stopping".into()))?
    }

    /// The next reads whose callers are still there. With none, this server leaves the lane.
    fn next(&self, lane: &Lane) -> Option<(Vec<Probe>, Vec<Reply>)> {
        let mut lanes = self.0.lock();
        let queue = lanes.get_mut(lane)?;
        let wanted = std::iter::from_fn(|| queue.waiting.pop_front()).filter(|(_, reply)| !reply.is_closed());
        let (probes, replies): (Vec<_>, Vec<_>) = wanted.take(READS_A_CALL).unzip();
        if probes.is_empty() {
            queue.servers -= 1;
            if queue.servers == 0 {
                lanes.remove(lane);
            }
            return None;
        }
        Some((probes, replies))
    }
}

async fn serve(store: Arc<impl Laned>, lane: Lane) {
    while let Some((probes, replies)) = store.lanes().next(&lane) {
        let query = Query {
            tables: std::slice::from_ref(&lane.table),
            shape: lane.shape,
            with_index: lane.with_index,
            probes: &probes,
        };
        match store.read_alone(&lane.shard, query).await.map(|mut answers| answers.remove(0)) {
            Ok(Answer { position, total, found }) => {
                for (reply, found) in replies.into_iter().zip(found) {
                    reply.send(Ok(Answer { position, total, found: vec![found] })).ok();
                }
            }
            Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
        }
    }
}
