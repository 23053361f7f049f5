//! What can go wrong in the ranker.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RankerError {
    #[error(
        "a ranker is \"memory\", redis://…, rediss://…, redis+cluster://host:port,host:port or redis+sentinel://host:port,host:port/name{0}"
    )]
    Url(String),
    /// A write that fails this way may or may not have happened.
    #[error("Redis is unavailable: {0}")]
    Unavailable(String),
    /// As the last, for sets that are kept in SQL or in a temporary file.
    #[error("{0}")]
    Ledger(String),
    /// It can still be read.
    #[error("Redis is full: {0}")]
    Full(String),
    #[error("Redis refuses the user or the password in its URL")]
    Denied,
    #[error("a shard is gone, or no longer holds what was written to it")]
    Lost,
    #[error("the shards are at different positions")]
    Unsettled,
    #[error("there is no sorted set at {0}")]
    NoSet(String),
}

impl From<redis::RedisError> for RankerError {
    fn from(error: redis::RedisError) -> Self {
        match error.code() {
            Some("WRONGTYPE") => Self::Lost,
            Some("OOM") => Self::Full(error.to_string()),
            Some("NOAUTH" | "WRONGPASS") => Self::Denied,
            _ if error.kind() == redis::ErrorKind::AuthenticationFailed => Self::Denied,
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<scoregate_ledger::LedgerError> for RankerError {
    fn from(error: scoregate_ledger::LedgerError) -> Self {
        Self::Ledger(error.to_string())
    }
}
