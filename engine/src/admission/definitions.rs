//! Changes to a game's catalog: definitions and promotions.

use scoregate_ledger::{TallyRow, Writer, Writes};
use scoregate_model::{
    Board, Catalog, DefinitionError, Entry, Event, GameDefinition, PlayerNumber, Promotion, Seq, TableKey,
    quoted,
};
use serde::{Deserialize, Serialize};

use super::Actor;
use super::accounts::Past;
use super::state::Admission;
use crate::{EngineError, Result};

const PLAYERS_A_PAGE: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Apply {
    /// Only if the ledger has never held it, so that an old gateway's restart undoes nothing.
    IfNew,
    /// Adds and changes. What the definition leaves out stays.
    Merge,
    /// Also removes what the definition leaves out.
    Prune,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defined {
    /// The entry that put the present catalog in force.
    pub seq: Seq,
    /// One line for each thing that was added, changed or removed.
    pub changes: Vec<String>,
    /// False if what is in force is not exactly what was given.
    pub in_force: bool,
}

impl Admission {
    pub(super) async fn define(
        &mut self,
        definition: GameDefinition,
        apply: Apply,
        actor: Actor,
    ) -> Result<Defined> {
        let mut writer = self.begin().await?;
        let (old, definition) = (self.catalog.clone(), definition.sealed(self.game.log.key()));
        let unchanged = Defined { seq: old.seq, changes: Vec::new(), in_force: old.definition == definition };
        if apply == Apply::IfNew && old.has_held(&definition) {
            return Ok(unchanged);
        }
        let mut change = old.plan(&definition, apply == Apply::Prune)?;
        // Even one that changes nothing is logged if it is new, so that it is known to have been held.
        if change.definition == old.definition && old.has_held(&definition) {
            return Ok(unchanged);
        }
        change.by = actor.by;
        let event = Event::Definition(Box::new(change));
        let new = self.catalog_after(&writer, &event)?;
        let only_in = |a: &Catalog, b: &Catalog| -> Vec<Board> {
            a.boards.values().filter(|board| !b.boards.contains_key(&board.name)).cloned().collect()
        };
        for dropped in only_in(&old, &new) {
            writer.drop_board(dropped.id).await?;
        }
        fill(&mut writer, &only_in(&new, &old)).await?;
        let defined = Defined {
            seq: new.seq,
            changes: new.changes_since(&old),
            in_force: new.definition == definition,
        };
        self.commit_catalog(writer, event, new).await?;
        Ok(defined)
    }

    pub(super) async fn promote(
        &mut self,
        promotion: Promotion,
        still_holds: impl Fn() -> bool,
    ) -> Result<Seq> {
        let writer = self.begin().await?;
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
        let new = self.catalog_after(&writer, &event)?;
        self.commit_catalog(writer, event, new).await
    }

    fn catalog_after(&self, writer: &Writer, event: &Event) -> Result<Catalog> {
        let (head, mut catalog) = (writer.held_head(), Catalog::clone(&self.catalog));
        catalog.record(&Entry { seq: head.position.seq.next(), time: head.time, event: event.clone() })?;
        Ok(catalog)
    }

    async fn commit_catalog(&mut self, writer: Writer, event: Event, catalog: Catalog) -> Result<Seq> {
        let now = self.now(&writer.held_head());
        let head = self.commit(writer, Writes { events: vec![event], ..Writes::default() }, now).await?;
        self.switch_to(catalog);
        Ok(head.position.seq)
    }
}

/// Folds the log into new boards, in the transaction that adds them.
async fn fill(writer: &mut Writer, boards: &[Board]) -> Result<()> {
    let last = if boards.is_empty() { 0 } else { writer.held_head().last_player.0 };
    for first in (1..=last).step_by(PLAYERS_A_PAGE) {
        let numbers: Vec<_> = (first..=last).take(PLAYERS_A_PAGE).map(PlayerNumber).collect();
        let (players, pasts) =
            (writer.players_by_number(&numbers).await?, Past::read(writer, &numbers).await?);
        let mut rows = Vec::new();
        for board in boards {
            for (player, tally) in
                players.iter().filter_map(|player| Some((player, pasts.get(&player.number)?.tally(board)?)))
            {
                if tally.standing().is_none() {
                    let message =
                        format!("the total of {} would not fit in 64 bits", quoted(player.name.as_str()));
                    return Err(DefinitionError::new(message).at(&board.name).at("boards").into());
                }
                let listed = player.state.status.listed() && board.ranking.listed(&tally).is_some();
                rows.push(TallyRow {
                    board: board.id,
                    table: TableKey::OVERALL,
                    player: player.number,
                    tally: Some(tally),
                    listed,
                });
            }
        }
        writer.fill_tallies(&rows).await?;
    }
    Ok(())
}
