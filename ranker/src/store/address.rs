//! What a ranker's URL names, and how to connect to that.

use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{AsyncConnectionConfig, Client, ConnectionInfo, IntoConnectionInfo, RedisResult, TlsMode};

use crate::{RankerError, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
const SENTINEL_PORT: u16 = 26_379;

#[derive(Clone)]
pub(super) enum Address {
    Single(Arc<Client>),
    Cluster(Arc<ClusterClient>),
    Watched(Arc<Watched>),
}

/// A primary that sentinels know by a name.
pub(super) struct Watched {
    sentinels: Vec<ConnectionInfo>,
    name: String,
    primary: SentinelNodeConnectionInfo,
}

#[derive(Clone)]
pub(super) enum Open {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

fn tcp() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (login, hosts) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let address = match (scheme, kind) {
            ("redis" | "rediss", "") => url
                .into_connection_info()
                .and_then(|info| Client::open(info.set_tcp_settings(tcp())))
                .map(|client| Self::Single(Arc::new(client))),
            ("redis" | "rediss", "cluster") => {
                ClusterClient::builder(hosts.split(',').map(|host| format!("{scheme}://{login}{host}")))
                    .tcp_settings(tcp())
                    .connection_timeout(CONNECT_TIMEOUT)
                    .response_timeout(RESPONSE_TIMEOUT)
                    .retries(3)
                    .min_retry_wait(20)
                    .max_retry_wait(200)
                    .build()
                    .map(|client| Self::Cluster(Arc::new(client)))
            }
            ("redis" | "rediss", "sentinel") => {
                Ok(Self::Watched(Arc::new(Watched::parse(scheme, login, hosts)?)))
            }
            _ => return Err(RankerError::Url(String::new())),
        };
        address.map_err(bad_url)
    }

    pub(super) async fn connect(&self) -> RedisResult<Open> {
        let client = match self {
            Self::Cluster(client) => return client.get_async_connection().await.map(Open::Cluster),
            Self::Single(client) => Client::clone(client),
            Self::Watched(watched) => {
                let mut sentinels = Sentinel::build(watched.sentinels.clone())?;
                sentinels.async_master_for(&watched.name, Some(&watched.primary)).await?
            }
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_TIMEOUT))
            .set_response_timeout(Some(RESPONSE_TIMEOUT));
        client.get_multiplexed_async_connection_with_config(&config).await.map(Open::Single)
    }
}

fn bad_url(why: impl std::fmt::Display) -> RankerError {
    RankerError::Url(format!(" ({why})"))
}

impl Watched {
    /// `rest` is `HOST:PORT,HOST:PORT/NAME/DB?QUERY`. The login is the primary's, and the sentinels' is in the query.
    fn parse(scheme: &str, login: &str, rest: &str) -> Result<Self> {
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (name, db) = path.split_once('/').unwrap_or((path, ""));
        if name.is_empty() {
            return Err(bad_url("the name by which the sentinels know the primary is missing"));
        }
        let (mut user, mut password) = ("", "");
        for pair in query.split_terminator('&') {
            match pair.split_once('=') {
                Some(("sentinel_username", value)) => user = value,
                Some(("sentinel_password", value)) => password = value,
                _ => return Err(bad_url("its only parameters are sentinel_username and sentinel_password")),
            }
        }
        let sentinels = hosts.split(',').map(|host| {
            let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            let port = if has_port { String::new() } else { format!(":{SENTINEL_PORT}") };
            format!("{scheme}://{user}:{password}@{host}{port}").into_connection_info()
        });
        let settings = format!("redis://{login}primary/{db}").into_connection_info().map_err(bad_url)?;
        let primary = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(settings.redis_settings().clone())
            .set_tcp_settings(tcp());
        Ok(Self {
            sentinels: sentinels.collect::<RedisResult<_>>().map_err(bad_url)?,
            name: name.into(),
            primary: if scheme == "rediss" { primary.set_tls_mode(TlsMode::Secure) } else { primary },
        })
    }
}
