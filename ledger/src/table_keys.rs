//! A table's key as a column. It holds up to 16 tags, which is more than PostgreSQL can index.

use std::borrow::Cow;

use scoregate_model::TableKey;
use sha2::{Digest, Sha256};

use crate::sql::{Input, Session};

const INDEXED_BYTES_MAX: usize = 1_700;
const CHARS_KEPT: usize = 400;

/// The whole key of the row `t`.
pub(crate) const TABLE_KEY: &str = "coalesce(t.long_key, t.table_key)";

/// What PostgreSQL indexes. No tag holds a control character, so no other key has this form.
pub(crate) fn indexable(key: &str) -> Cow<'_, str> {
    if key.len() <= INDEXED_BYTES_MAX {
        return key.into();
    }
    format!("{}\u{1}{}", key.chars().take(CHARS_KEPT).collect::<String>(), hex::encode(Sha256::digest(key)))
        .into()
}

impl Input {
    /// The columns that store a table's key.
    pub(crate) fn stored_keys<'a>(self, tables: impl Iterator<Item = &'a TableKey> + Clone) -> Self {
        let keys = tables.map(TableKey::as_str);
        self.keys("table_key", keys.clone())
            .texts("long_key", keys.map(|key| Some(key).filter(|key| key.len() > INDEXED_BYTES_MAX)))
    }
}

impl Session {
    /// What tables are ordered by in this ledger.
    pub fn ordered_key<'a>(&self, table: &'a TableKey) -> Cow<'a, str> {
        if self.is_postgres() { indexable(table.as_str()) } else { table.as_str().into() }
    }
}
