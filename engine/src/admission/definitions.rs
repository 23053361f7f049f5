//! Changes to a game's catalog: definitions, promotions and exemptions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use scoregate_ledger::{Writer, Writes};
use scoregate_model::{
    Action, Board, Catalog, DeviceHash, Entry, Event, Exempt, Exemption, GameDefinition, InvalidField,
    Millis, Player, Promotion, Seq, did_you_mean, quoted,
};
use serde::{Deserialize, Serialize};

use super::decisions::check_future;
use super::state::Admission;
use super::{Actor, filling};
use crate::{EngineError, Kind, Result};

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

#[derive(Clone, Debug, Default)]
pub struct NewExemption {
    pub player: Option<Player>,
    pub device: Option<String>,
    pub device_hash: Option<String>,
    /// Empty for every rule.
    pub rules: BTreeSet<String>,
    /// None withdraws the exemption.
    pub until: Option<Millis>,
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
        let mut change = old.plan(&definition, matches!(apply, Apply::Prune | Apply::PruneFinal))?;
        // Even one that changes nothing is logged if it is new, so that it is known to have been held.
        if change.definition == old.definition && old.has_held(&definition) {
            return Ok(unchanged);
        }
        change.by = actor.by;
        let changes = change.changes.clone();
        let event = Event::Definition(Box::new(change));
        let (new, now) = self.catalog_after(&writer, &event)?;
        let only_in = |a: &Catalog, b: &Catalog| -> Vec<Board> {
            a.boards.values().filter(|board| !b.boards.contains_key(&board.name)).cloned().collect()
        };
        for dropped in only_in(&old, &new) {
            let periods = writer.periods(dropped.id, Millis::MAX, i64::MAX).await?;
            let has_final = periods
                .iter()
                .flat_map(|row| &row.settlement)
                .any(|settled| settled.final_revision.is_some());
            if has_final && apply != Apply::PruneFinal {
                return Err(EngineError::Refused(format!(
                    "the board {} has a final settlement, which would go with it; --drop-final (drop_final=true) allows that",
                    dropped.name
                )));
            }
            writer.drop_board(dropped.id).await?;
        }
        let mut writes = Writes { events: vec![event], ..Writes::default() };
        if filling::seasons_reach_results(&old, &new, now)? {
            let kept = new.boards.values().filter(|board| old.boards.contains_key(&board.name));
            filling::refill(&mut writer, &new, &kept.collect::<Vec<_>>(), &mut writes).await?;
        }
        filling::fill(&mut writer, &only_in(&new, &old), &mut writes).await?;
        let defined = Defined { seq: new.seq, changes, in_force: new.definition == definition };
        self.commit_catalog(writer, writes, new, now).await?;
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
        let (new, now) = self.catalog_after(&writer, &event)?;
        self.commit_catalog(writer, Writes { events: vec![event], ..Writes::default() }, new, now).await
    }

    /// Also says whether a player who has had a probation is now past every rule that gives one.
    pub(super) async fn exempt(&mut self, asked: NewExemption, actor: Actor) -> Result<(Seq, bool)> {
        let (mut writer, mut has_probation) = (self.begin().await?, false);

        let exempt = match (asked.player, asked.device, asked.device_hash) {
            (Some(name), None, None) => {
                let row = writer.players_by_name(&[&name]).await?.pop();
                let row = row.ok_or_else(|| EngineError::unknown(Kind::Player, name))?;
                has_probation = row.state.probation_end().is_some();
                Exempt::Player(row.number)
            }
            (None, Some(device), None) => Exempt::Device(self.game.log.key().device(&device)),
            (None, None, Some(hex)) => Exempt::Device(
                DeviceHash::from_hex(&hex)
                    .ok_or_else(|| InvalidField::new("device_hash", "must be 16 hex digits"))?,
            ),
            _ => {
                return Err(InvalidField::new(
                    "player",
                    "give exactly one of player, device and device_hash",
                )
                .into());
            }
        };
        let was_exempt_from = |name: &String| {
            asked.until.is_none()
                && self
                    .catalog
                    .exemptions
                    .get(&exempt)
                    .into_iter()
                    .flatten()
                    .any(|old| old.rules.contains(name))
        };
        let names = || self.catalog.rules.iter().map(|rule| &rule.name);
        // A rule may have been removed since the exemption that is being withdrawn.
        if let Some(unknown) =
            asked.rules.iter().find(|&name| names().all(|known| known != name) && !was_exempt_from(name))
        {
            return Err(InvalidField::new(
                "rules",
                format!("{} is not a rule{}", quoted(unknown), did_you_mean(unknown, names())),
            )
            .into());
        }
        check_future(asked.until, self.now(&writer.held_head()))?;
        let exemption = Exemption {
            note: actor.note,
            exempt,
            rules: asked.rules,
            until: asked.until,
            by: actor.by,
            keeps_others: true,
        };
        let giving = || self.catalog.rules.iter().filter(|rule| rule.action == Action::Probation);
        let is_about_it = asked.until.is_some()
            && (exemption.rules.is_empty() || giving().any(|rule| exemption.covers(&rule.name)));
        let event = Event::Exemption(Box::new(exemption));
        let (new, now) = self.catalog_after(&writer, &event)?;
        let in_force =
            || new.exemptions.get(&exempt).into_iter().flatten().filter(|own| own.until > Some(now));
        let ends_probation =
            has_probation && is_about_it && giving().all(|rule| in_force().any(|own| own.covers(&rule.name)));
        let seq = self
            .commit_catalog(writer, Writes { events: vec![event], ..Writes::default() }, new, now)
            .await?;
        Ok((seq, ends_probation))
    }

    /// With the time that the entry must be committed at, since the catalog remembers it.
    fn catalog_after(&self, writer: &Writer, event: &Event) -> Result<(Catalog, Millis)> {
        let (head, mut catalog) = (writer.held_head(), Catalog::clone(&self.catalog));
        let now = self.now(&head);
        catalog.record(&Entry { seq: head.position.seq.next(), time: now, event: event.clone() })?;
        Ok((catalog, now))
    }

    async fn commit_catalog(
        &mut self,
        mut writer: Writer,
        mut writes: Writes,
        catalog: Catalog,
        now: Millis,
    ) -> Result<Seq> {
        super::periods::spare_cleared(&mut writer, &catalog, &mut writes, now).await?;
        let head = self.commit_as_it_is(writer, writes, now).await?;
        self.switch_to(catalog);
        Ok(head.position.seq)
    }
}
