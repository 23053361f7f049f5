//! Who belongs where: a group's members with their parts, and a player's bucket.

use std::collections::BTreeMap;

use scoregate_ledger::Listing;
use scoregate_model::{InvalidField, Player, limits};

use super::boards::Table;
use super::scope::Scope;
use super::sorted::Sorted;
use super::{BoardReader, cursor};
use crate::base::{EngineError, Paging, Result, Whence, within};

impl BoardReader {
    /// Those of a player's bucket in the scope's period, if they have one.
    pub async fn bucket_tags(
        &self,
        board: &str,
        scope: &Scope,
        player: &Player,
    ) -> Result<Option<BTreeMap<String, String>>> {
        let (view, scope) =
            (self.projections.view(), Scope { bucket_of: Some(player.clone()), ..scope.clone() });
        match scope.find(&view, board, &self.log).await {
            Err(EngineError::Unplaced(_)) => Ok(None),
            target => Ok(Some(target?.scope().tags)),
        }
    }

    /// Those who are not hidden, ranked among themselves, from the ledger.
    pub async fn members(
        &self,
        board: &str,
        scope: &Scope,
        group: &Player,
        Paging { whence, limit, .. }: Paging,
    ) -> Result<Table> {
        within("limit", limit, 1..=limits::PAGE)?;
        let view = self.projections.view_through(scope.min_seq).await?;
        let target = &cursor::pin(scope, &whence).find(&view, board, &self.log).await?;
        if !target.board.is_of_groups() {
            return Err(InvalidField::new(
                "board",
                format!("{board} has no `group_by`, so its entries have no members"),
            )
            .into());
        }
        let after = match whence {
            Whence::Offset(offset) => offset,
            Whence::Cursor(place) => cursor::read(target, &place)?,
        };
        let (parts, mut session) = (target.board.tallied(), self.log.read_steadily().await?);
        let as_of_seq = session.head().await?.position.seq;
        let listing = Listing::of(parts.id, &target.table.clone().and(group.as_str()));
        let mut sorted = Sorted::read(session, &parts, parts.live().ties, listing, None).await?;
        let (rows, last) = sorted.page(after, u64::MAX, limit)?;
        let next = last.map(|place| cursor::write(target, place));
        let entries = rows.into_iter().map(|row| sorted.entry(row)).collect();
        Ok(Table {
            as_of_seq,
            period: target.period.clone(),
            total: sorted.total,
            entries,
            next,
            ..Table::default()
        })
    }
}
