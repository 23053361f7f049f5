//! Changes to a game's catalog: definitions and promotions.

use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::{Writer, Writes};
use scoregate_model::{Board, Catalog, Entry, Event, GameDefinition, Millis, Promotion, Seq};
use serde::{Deserialize, Serialize};

use super::filling;
use super::state::Admission;
use crate::base::{Actor, EngineError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Apply {
    /// Only if the ledger has never held it, so that an old gateway's restart undoes nothing.
    IfNew,
    /// Adds and changes. What the definition leaves out stays.
    Merge,
    /// Also removes what the definition leaves out, but no board that has a final settlement.
    Prune,
    /// Removes those boards too.
    PruneFinal,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Defined {
    /// The entry that put the present catalog in force.
    pub seq: Seq,
    /// One line for each thing that was added, changed or removed.
    pub changes: Vec<String>,
    /// False if what is in force is not exactly what was given.
    pub in_force: bool,
}

impl Admission {
    pub(crate) async fn define(
        &mut self,
        definition: GameDefinition,
        apply: Apply,
        actor: Actor,
    ) -> Result<Defined> {
        let (mut writer, now) = self.begin().await?;
        let (old, definition) = (self.catalog.clone(), definition.sealed(self.log.key()));
        let unchanged = Defined { seq: old.seq, changes: Vec::new(), in_force: old.definition == definition };
        if apply == Apply::IfNew && old.has_held(&definition) {
            return Ok(unchanged);
        }
        let mut change = old.plan(&definition, matches!(apply, Apply::Prune | Apply::PruneFinal))?;
        // Even one that changes nothing is logged if it is new, so that it is known to have been held.
        if change.definition == old.definition && old.has_held(&definition) {
            return Ok(unchanged);
        }
        change.by = actor.by;
        let changes = change.changes.clone();
        let event = Event::Definition(Box::new(change));
        let new = self.catalog_after(&writer, &event, now)?;
        let only_in = |a: &Catalog, b: &Catalog| -> Vec<Board> {
            a.boards.values().filter(|board| !b.boards.contains_key(&board.name)).cloned().collect()
        };
        for dropped in only_in(&old, &new) {
            let periods = writer.periods(dropped.id, Millis::MAX, i64::MAX).await?;
            let mut settlements = periods.iter().flat_map(|row| &row.settlement);
            let has_final = settlements.any(|settled| settled.final_revision.is_some());
            if has_final && apply != Apply::PruneFinal {
                return Err(EngineError::Refused(format!(
                    "the board {} has a final settlement, which would go with it; --drop-final (drop_final=true) allows that",
                    dropped.name
                )));
            }
            writer.drop_board(dropped.id).await?;
        }
        let mut writes = Writes::of(event);
        if filling::seasons_reach_results(&old, &new, now)? {
            let kept = new.boards.values().filter(|board| old.boards.contains_key(&board.name));
            filling::refill(&mut writer, &new, &kept.collect_vec(), &mut writes).await?;
        }
        filling::fill(&mut writer, &only_in(&new, &old), &mut writes).await?;
        let defined = Defined { seq: new.seq, changes, in_force: new.definition == definition };
        self.commit_under(new, writer, writes, now).await.map(|_| defined)
    }

    /// `still_holds` is asked under the head lock, so it must not wait.
    pub(crate) async fn promote(
        &mut self,
        promotion: Promotion,
        still_holds: impl Fn() -> bool,
    ) -> Result<Seq> {
        let (writer, now) = self.begin().await?;
        let board = self.catalog.boards.values().find(|board| board.id == promotion.board);
        let as_diffed = board.is_some_and(|board| {
            board.live().id == promotion.layout.from
                && board.shadows().any(|shadow| shadow.id == promotion.layout.to)
        });
        if !as_diffed || !still_holds() {
            let reason = "a layout was changed, promoted or rebuilt while the diff ran; try again".into();
            return Err(EngineError::GateShut { reason, report: None });
        }
        let event = Event::Promotion(promotion);
        let new = self.catalog_after(&writer, &event, now)?;
        Ok(self.commit_under(new, writer, Writes::of(event), now).await?.position.seq)
    }

    /// The entry must be committed at `time`, since the catalog remembers that.
    pub(super) fn catalog_after(&self, writer: &Writer, event: &Event, time: Millis) -> Result<Arc<Catalog>> {
        let (seq, mut catalog) = (writer.held_head().position.seq.next(), Catalog::clone(&self.catalog));
        catalog.record(&Entry { seq, time, event: event.clone() })?;
        Ok(Arc::new(catalog))
    }
}
