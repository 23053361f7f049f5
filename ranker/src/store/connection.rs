//! A connection to Redis, made when it is first needed and again after it fails.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::ConnectionLike;
use redis::{Cmd, Pipeline, RedisError, RedisFuture, RedisResult, Value};
use tokio::sync::OnceCell;

use super::address::{Address, Open};
use crate::Result;

/// For all the steps of finding a primary, or of a cluster's retries.
const WAIT_MAX: Duration = Duration::from_secs(5);
/// Errors that are about a request. Any other, such as READONLY, is about the server, and by now the
/// address may lead to a better one.
const REQUEST_ERRORS: [&str; 5] = ["ERR", "NOPERM", "NOSCRIPT", "OOM", "WRONGTYPE"];

pub(crate) struct Connection {
    address: Address,
    /// Holds a failed attempt too, so that callers who waited for it fail with it, not each in turn.
    attempt: parking_lot::Mutex<Arc<OnceCell<RedisResult<Open>>>>,
}

/// The client gives a server's error as a value.
fn faults_the_server(value: &Value) -> bool {
    matches!(value, Value::ServerError(error) if !REQUEST_ERRORS.contains(&error.code()))
}

/// Hosted Redis often forbids a command, or removes it.
pub(super) fn is_withheld(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOPERM" | "ERR"))
}

/// Boxed, since connecting has a large state that few requests need.
fn in_time<T>(reply: impl Future<Output = RedisResult<T>>) -> impl Future<Output = RedisResult<T>> {
    let reply = Box::pin(reply);
    async { tokio::time::timeout(WAIT_MAX, reply).await.map_err(io::Error::from)? }
}

impl Connection {
    pub(crate) fn new(url: &str) -> Result<Self> {
        Ok(Self { address: Address::parse(url)?, attempt: Default::default() })
    }

    pub(super) fn fork(&self) -> Self {
        Self { address: self.address.clone(), attempt: Default::default() }
    }

    /// Redis's estimate, from a sample of the key's members. None if it will not say.
    pub(crate) async fn memory_usage(&self, key: &str) -> Result<Option<u64>> {
        let mut usage = redis::cmd("MEMORY");
        match usage.arg(("USAGE", key, "SAMPLES", 500)).query_async::<Option<u64>>(&mut &*self).await {
            Err(error) if is_withheld(&error) => Ok(None),
            usage => Ok(Some(usage?.unwrap_or(0))),
        }
    }

    async fn send<T>(
        &self,
        request: impl AsyncFnOnce(Open) -> RedisResult<T>,
        is_unfit: impl FnOnce(&T) -> bool,
    ) -> RedisResult<T> {
        let attempt = self.attempt.lock().clone();
        let reply = match attempt.get_or_init(|| in_time(self.address.connect())).await.clone() {
            Ok(open @ Open::Single(_)) => request(open).await,
            Ok(open) => in_time(request(open)).await,
            Err(error) => Err(error),
        };
        if reply.as_ref().map_or(true, is_unfit) {
            let mut current = self.attempt.lock();
            if Arc::ptr_eq(&current, &attempt) {
                *current = Arc::default();
            }
        }
        reply
    }
}

impl ConnectionLike for &Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        let request = async move |open| match open {
            Open::Single(mut open) => open.req_packed_command(command).await,
            Open::Cluster(mut open) => open.req_packed_command(command).await,
        };
        Box::pin(self.send(request, faults_the_server))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        let request = async move |open| match open {
            Open::Single(mut open) => open.req_packed_commands(pipeline, offset, count).await,
            Open::Cluster(mut open) => open.req_packed_commands(pipeline, offset, count).await,
        };
        Box::pin(self.send(request, |values: &Vec<Value>| values.iter().any(faults_the_server)))
    }

    /// The client does not act on this.
    fn get_db(&self) -> i64 {
        0
    }
}
