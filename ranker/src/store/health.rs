//! What a Redis says of itself.

use redis::{InfoDict, Value};

use super::Connection;
use super::connection::is_withheld;
use crate::{RankerError, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub takes_writes: bool,
    /// None where INFO is not allowed.
    pub nodes: Option<Vec<NodeHealth>>,
}

/// One server, or one primary of a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeHealth {
    /// Empty unless it is one of a cluster.
    pub address: String,
    pub used_bytes: u64,
    /// 0 for no limit.
    pub max_bytes: u64,
    pub fragmentation: f64,
    /// Why boards must not be kept there.
    pub objection: Option<String>,
}

fn objection(info: &InfoDict, through_cluster: bool) -> Option<String> {
    let text = |name| info.get::<String>(name).unwrap_or_default();
    let (version, policy) = (text("redis_version"), text("maxmemory_policy"));
    if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7) {
        Some(format!("it is Redis {version}, and 7.0 or later is needed"))
    } else if policy.starts_with("allkeys") {
        // The volatile policies evict only keys with an expiry, which no key of a board has.
        Some(format!("its maxmemory-policy is {policy}, which would evict boards; set it to noeviction"))
    } else if text("cluster_enabled") == "1" && !through_cluster {
        Some("it is a node of a cluster, so its URL must begin with redis+cluster://".into())
    } else {
        None
    }
}

pub(super) async fn ask(connection: &Connection) -> Result<Health> {
    let nodes = match redis::cmd("INFO").query_async(&mut &*connection).await {
        Err(error) if is_withheld(&error) => None,
        info => Some(nodes(info?)?),
    };
    let probe = redis::Script::new(include_str!("lua/probe.lua"));
    Ok(Health { takes_writes: probe.invoke_async(&mut &*connection).await == Ok(true), nodes })
}

fn nodes(info: Value) -> Result<Vec<NodeHealth>> {
    let answers: Vec<(String, String)> = match info {
        of_each @ Value::Map(_) => redis::from_redis_value(of_each),
        one => redis::from_redis_value(one).map(|info| vec![(String::new(), info)]),
    }
    .map_err(|error| RankerError::Unavailable(error.to_string()))?;
    let nodes = answers.into_iter().map(|(address, info)| {
        let info = InfoDict::new(&info);
        NodeHealth {
            used_bytes: info.get("used_memory").unwrap_or(0),
            max_bytes: info.get("maxmemory").unwrap_or(0),
            fragmentation: info.get("mem_fragmentation_ratio").unwrap_or(0.0),
            objection: objection(&info, !address.is_empty()),
            address,
        }
    });
    Ok(nodes.collect())
}
