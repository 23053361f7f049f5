//! A connection to one Redis or a cluster, made when it is first needed and again after it fails.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, IntoConnectionInfo, Pipeline, RedisFuture, RedisResult, Value,
};
use tokio::sync::OnceCell;

use crate::{RankerError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
enum Server {
    Single(Arc<Client>),
    Cluster(Arc<ClusterClient>),
}

#[derive(Clone)]
enum Open {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(crate) struct Connection {
    server: Server,
    /// Holds a failed attempt too, so that callers who waited for it fail with it, not each in turn.
    attempt: parking_lot::Mutex<Arc<OnceCell<RedisResult<Open>>>>,
}

impl Connection {
    pub(crate) fn new(url: &str) -> Result<Self> {
        let tcp = TcpSettings::default().set_nodelay(true);
        let server = match url.split_once("://") {
            Some(("redis" | "rediss", _)) => url
                .into_connection_info()
                .and_then(|info| Client::open(info.set_tcp_settings(tcp)))
                .map(|client| Server::Single(Arc::new(client))),
            Some((scheme @ ("redis+cluster" | "rediss+cluster"), rest)) => {
                let scheme = scheme.trim_end_matches("+cluster");
                let (login, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
                ClusterClient::builder(hosts.split(',').map(|host| format!("{scheme}://{login}{host}")))
                    .tcp_settings(tcp)
                    .connection_timeout(CONNECT_TIMEOUT)
                    .response_timeout(RESPONSE_TIMEOUT)
                    .retries(3)
                    .min_retry_wait(20)
                    .max_retry_wait(200)
                    .build()
                    .map(|client| Server::Cluster(Arc::new(client)))
            }
            _ => return Err(RankerError::Url(String::new())),
        };
        Ok(Self {
            server: server.map_err(|error| RankerError::Url(format!(" ({error})")))?,
            attempt: Default::default(),
        })
    }

    pub(super) fn fork(&self) -> Self {
        Self { server: self.server.clone(), attempt: Default::default() }
    }

    /// Redis's estimate, from a sample of the key's members.
    pub(crate) async fn memory_usage(&self, key: &str) -> Result<u64> {
        let usage: Option<u64> = redis::cmd("MEMORY")
            .arg("USAGE")
            .arg(key)
            .arg("SAMPLES")
            .arg(500)
            .query_async(&mut &*self)
            .await?;
        Ok(usage.unwrap_or(0))
    }

    async fn connect(&self) -> RedisResult<Open> {
        match &self.server {
            Server::Single(client) => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(CONNECT_TIMEOUT))
                    .set_response_timeout(Some(RESPONSE_TIMEOUT));
                client.get_multiplexed_async_connection_with_config(&config).await.map(Open::Single)
            }
            Server::Cluster(client) => client.get_async_connection().await.map(Open::Cluster),
        }
    }

    async fn send<T>(&self, request: impl AsyncFnOnce(Open) -> RedisResult<T>) -> RedisResult<T> {
        let attempt = self.attempt.lock().clone();
        let reply = match attempt.get_or_init(|| self.connect()).await.clone() {
            Ok(open) => request(open).await,
            Err(error) => Err(error),
        };
        if reply.is_err() {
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
        Box::pin(self.send(async move |open| match open {
            Open::Single(mut open) => open.req_packed_command(command).await,
            Open::Cluster(mut open) => open.req_packed_command(command).await,
        }))
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.send(async move |open| match open {
            Open::Single(mut open) => open.req_packed_commands(pipeline, offset, count).await,
            Open::Cluster(mut open) => open.req_packed_commands(pipeline, offset, count).await,
        }))
    }

    fn get_db(&self) -> i64 {
        match &self.server {
            Server::Single(client) => client.get_connection_info().redis_settings().db(),
            Server::Cluster(_) => 0,
        }
    }
}
