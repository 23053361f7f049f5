//! Every Redis key is built here. A shard's keys share the hash tag in braces, so they share a slot.
//! Only a table's key can hold a user's text, and it comes last, where braces and colons mean nothing.

use scoregate_model::TableKey;

/// Names a game's registry of generations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegistryKey {
    /// The game's name, and a fingerprint that keeps two ledgers apart in one Redis.
    game: String,
}

impl RegistryKey {
    pub fn new(game: &str, fingerprint: u32) -> Self {
        Self { game: format!("{game}:{fingerprint:08x}") }
    }

    pub fn shard(&self, generation: &str, shard: usize) -> ShardKey {
        ShardKey(format!("scoregate:{{{}:{generation}:{shard}}}", self.game).into())
    }

    pub(super) fn of_copies(&self, realm: &str) -> Self {
        Self { game: format!("{}:{realm}", self.game) }
    }

    pub(super) fn name(&self) -> String {
        format!("scoregate:{}:generations", self.game)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShardKey(std::sync::Arc<str>);

impl ShardKey {
    pub(super) fn name(&self) -> &str {
        &self.0
    }

    pub(super) fn position(&self) -> String {
        [&*self.0, ":position"].concat()
    }

    /// A sorted set of the names of the tables that have members.
    pub(super) fn tables(&self) -> String {
        [&*self.0, ":tables"].concat()
    }

    /// A table's sorted set, and its index.
    pub(super) fn table(&self, table: &TableKey) -> [String; 2] {
        let separator = if table.as_str().is_empty() { "" } else { ":" };
        [":ranks", ":index"].map(|kind| [&*self.0, kind, separator, table.as_str()].concat())
    }
}
