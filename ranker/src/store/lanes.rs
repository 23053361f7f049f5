//! Small reads of one table share calls to Redis, since starting a script costs more than a rank does.
//! A read never joins a call that has already been sent, so it is as fresh as if it had gone alone.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use scoregate_model::TableKey;
use tokio::sync::oneshot;

use super::redis::RedisStore;
use super::{Answer, Probe, Query, Shape, ShardKey};
use crate::{RankerError, Result};

const SHARED_ROWS_MAX: u64 = 100;
const READS_A_CALL: usize = 128;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Lane {
    shard: ShardKey,
    table: TableKey,
    shape: Shape,
    with_index: bool,
}

type Reply = oneshot::Sender<Result<Answer>>;

/// A lane is here for as long as a task is serving it.
#[derive(Default)]
pub(super) struct Lanes(Mutex<HashMap<Lane, VecDeque<(Probe, Reply)>>>);

impl Lanes {
    pub(super) fn takes(query: &Query<'_>) -> bool {
        matches!((query.tables, query.probes), ([_], [probe]) if probe.before + probe.after <= SHARED_ROWS_MAX)
    }

    pub(super) async fn read(
        &self,
        store: &Arc<RedisStore>,
        shard: &ShardKey,
        query: Query<'_>,
    ) -> Result<Answer> {
        let Query { tables, shape, with_index, probes } = query;
        let (reply, answer) = oneshot::channel();
        let waiting = (probes[0].clone(), reply);
        match self.0.lock().entry(Lane { shard: shard.clone(), table: tables[0].clone(), shape, with_index })
        {
            Entry::Occupied(lane) => lane.into_mut().push_back(waiting),
            Entry::Vacant(lane) => {
                tokio::spawn(serve(store.clone(), lane.key().clone()));
                lane.insert([waiting].into());
            }
        }
        answer.await.map_err(|_| RankerError::Unavailable("the gateway is stopping".into()))?
    }

    /// The next reads whose callers are still there. With none, the lane closes.
    fn next(&self, lane: &Lane) -> Option<(Vec<Probe>, Vec<Reply>)> {
        let mut lanes = self.0.lock();
        let queue = lanes.get_mut(lane)?;
        let wanted = std::iter::from_fn(|| queue.pop_front()).filter(|(_, reply)| !reply.is_closed());
        let (probes, replies): (Vec<_>, Vec<_>) = wanted.take(READS_A_CALL).unzip();
        if probes.is_empty() {
            lanes.remove(lane);
            return None;
        }
        Some((probes, replies))
    }
}

async fn serve(store: Arc<RedisStore>, lane: Lane) {
    while let Some((probes, replies)) = store.lanes.next(&lane) {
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
