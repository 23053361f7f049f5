//! Rows that belong to no one player, and so are in no account: groups' totals, and leagues' counts.

use foldhash::HashMap;
use scoregate_ledger::{RowKey, Session, TallyRow, Writes};

use crate::base::Result;

#[derive(Default)]
pub(super) struct SharedRows(HashMap<RowKey, TallyRow>);

impl SharedRows {
    pub(super) fn written_by(writes: &Writes) -> Self {
        Self(
            writes
                .tallies
                .iter()
                .filter(|row| row.player.is_group())
                .map(|row| (row.key(), row.clone()))
                .collect(),
        )
    }

    /// These rows as the commit under way leaves them, which `self` is of. `session` need not wait for that.
    pub(super) async fn or_stored(
        &self,
        session: &mut Session,
        keys: Vec<RowKey>,
    ) -> Result<HashMap<RowKey, TallyRow>> {
        let (written, others): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| self.0.contains_key(key));
        let rows =
            session.tallies(&others).await?.into_iter().chain(written.iter().map(|key| self.0[key].clone()));
        Ok(rows.map(|row| (row.key(), row)).collect())
    }
}
