//! Sorted sets that another program keeps. Only commands that read are ever sent to them.

use std::collections::BTreeSet;

use redis::cmd;

use crate::store::Connection;
use crate::{Member, RankerError, Result};

const MEMBERS_A_CALL: usize = 2_000;

pub struct ForeignSets {
    connection: Connection,
    keys: Vec<String>,
}

impl ForeignSets {
    /// Each name is a key or, if there is no such key, a pattern of keys as `SCAN` takes it.
    pub async fn open(url: &str, names: &[String]) -> Result<Self> {
        let connection = Connection::new(url)?;
        let mut keys = BTreeSet::new();
        for name in names {
            let kind: String = cmd("TYPE").arg(name).query_async(&mut &connection).await?;
            let found = match kind.as_str() {
                "zset" => vec![name.clone()],
                "none" if url.contains("+cluster://") => {
                    return Err(RankerError::NoSet(format!("{name:?} (on a cluster, name each key)")));
                }
                "none" => matching(&connection, name).await?,
                other => return Err(RankerError::NoSet(format!("{name:?}, which is a {other}"))),
            };
            if found.is_empty() {
                return Err(RankerError::NoSet(format!("{name:?}")));
            }
            keys.extend(found);
        }
        Ok(Self { connection, keys: keys.into_iter().collect() })
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Gives each member with the place of its key. One that is there throughout comes at least once.
    pub async fn scan(&self, mut each: impl FnMut(usize, Member)) -> Result<()> {
        for (place, key) in self.keys.iter().enumerate() {
            let mut cursor = 0u64;
            loop {
                let mut command = cmd("ZSCAN");
                command.arg(key).arg(cursor).arg("COUNT").arg(MEMBERS_A_CALL);
                let (next, members): (u64, Vec<(Vec<u8>, f64)>) =
                    command.query_async(&mut &self.connection).await?;
                members
                    .into_iter()
                    .for_each(|(bytes, score)| each(place, Member { score, bytes: bytes[..].into() }));
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    /// As [`Self::scan`], for these members only.
    pub async fn fetch(&self, members: &[&[u8]], mut each: impl FnMut(usize, Member)) -> Result<()> {
        for members in members.chunks(MEMBERS_A_CALL) {
            for (place, key) in self.keys.iter().enumerate() {
                let scores: Vec<Option<f64>> =
                    cmd("ZMSCORE").arg(key).arg(members).query_async(&mut &self.connection).await?;
                for (&bytes, score) in members.iter().zip(scores) {
                    score.into_iter().for_each(|score| each(place, Member { score, bytes: bytes.into() }));
                }
            }
        }
        Ok(())
    }

    pub async fn memory_bytes(&self) -> Result<Option<u64>> {
        let each = self.keys.iter().map(|key| self.connection.memory_usage(key));
        Ok(futures_util::future::try_join_all(each).await?.into_iter().sum())
    }
}

async fn matching(mut connection: &Connection, pattern: &str) -> Result<Vec<String>> {
    let (mut cursor, mut keys) = (0u64, Vec::new());
    loop {
        let mut command = cmd("SCAN");
        command
            .arg(cursor)
            .arg("MATCH")
            .arg(pattern)
            .arg("COUNT")
            .arg(MEMBERS_A_CALL)
            .arg("TYPE")
            .arg("zset");
        let (next, found): (u64, Vec<String>) = command.query_async(&mut connection).await?;
        keys.extend(found);
        cursor = next;
        if cursor == 0 {
            return Ok(keys);
        }
    }
}
