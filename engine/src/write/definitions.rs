//! Changes to a game's catalog: definitions and promotions.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use scoregate_ledger::{Writer, Writes};
use scoregate_model::{
    Board, Catalog, DefinitionChange, Entry, Event, FamilyId, GameDefinition, Millis, PlayerNumber,
    Promotion, Seasons, Seq, Span,
};
use serde::{Deserialize, Serialize};

use super::filling::{Displaced, Filling};
use super::seasons::Moves;
use super::state::Admission;
use super::{WriterHandle, seasons};
use crate::base::{Actor, EngineError, Result};

const FILLINGS_MAX: usize = 3;
const FILLER_POLL: Duration = Duration::from_millis(100);
/// Long enough for every gateway to learn that a board was relieved, and for the reads that began before.
const OFF_DUTY_KEPT: Span = Span(5_000);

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

#[derive(Clone)]
enum Wanted {
    /// It is sealed.
    Definition(Box<GameDefinition>, Apply),
    /// These, and no other board off duty.
    Understudies(Seasons),
}

impl Wanted {
    /// None if there is nothing to log.
    fn plan(&self, old: &Catalog) -> Result<Option<DefinitionChange>> {
        let (definition, apply) = match self {
            Self::Definition(definition, apply) => (definition, *apply),
            Self::Understudies(seasons) => {
                return Ok(Some(old.plan_understudies(seasons.clone())).filter(|own| !own.changes.is_empty()));
            }
        };
        let has_held = old.has_held(definition);
        if apply == Apply::IfNew && has_held {
            return Ok(None);
        }
        let change = old.plan(definition, matches!(apply, Apply::Prune | Apply::PruneFinal))?;
        // Even one that changes nothing is logged if it is new, so that it is known to have been held.
        Ok(Some(change).filter(|change| change.definition != old.definition || !has_held))
    }

    /// As if the change came after every result, none of which is then late on a new board.
    fn planned(&self, old: &Catalog, now: Millis) -> Result<Option<Catalog>> {
        let Some(change) = self.plan(old)? else { return Ok(None) };
        let (mut new, event) = (old.clone(), Event::Definition(Box::new(change)));
        new.record(&Entry { seq: Seq(i64::MAX), time: now, event })?;
        Ok(Some(new))
    }

    fn is_in_force(&self, catalog: &Catalog) -> bool {
        matches!(self, Self::Definition(definition, _) if **definition == catalog.definition)
    }
}

pub(super) fn only_in<'a>(catalog: &'a Catalog, other: &Catalog) -> impl Iterator<Item = &'a Board> {
    catalog.all().filter(|board| other.board_by_id(board.id).is_none())
}

/// Whether a board is gone whole, and not just one of its rankings.
fn lacks(catalog: &Catalog, family: FamilyId) -> bool {
    catalog.family(family).next().is_none()
}

impl WriterHandle {
    /// New boards and rankings are filled first, and the results that seasons move are found. Results go on being admitted meanwhile.
    pub(crate) async fn define(
        &self,
        definition: GameDefinition,
        apply: Apply,
        actor: Actor,
    ) -> Result<Defined> {
        let log = &self.projections.log;
        let definition =
            definition.sealed(log.key(), &self.projections.fresh_view().await?.catalog.definition);
        let wanted = &Wanted::Definition(Box::new(definition), apply);
        for _ in 0..FILLINGS_MAX {
            if let Some(defined) = self.commit_definition(wanted, (None, None), &actor).await? {
                return Ok(defined);
            }
            let mut lease = log.filling_lease();
            while !lease.hold().await? {
                tokio::time::sleep(FILLER_POLL).await;
            }
            if let Some(defined) = lease.release_after(self.prepare_and_commit(wanted, &actor)).await? {
                return Ok(defined);
            }
        }
        Err(EngineError::Refused(
            "other definitions kept being applied while its boards were filled; try again".into(),
        ))
    }

    /// For the holder of the filling lease. None if another definition has come between.
    async fn prepare_and_commit(&self, wanted: &Wanted, actor: &Actor) -> Result<Option<Defined>> {
        let mut moves = self.moves(wanted).await?;
        if let Some(seasons) = moves.as_ref().and_then(Moves::understudies_needed) {
            let understudies = &Wanted::Understudies(seasons);
            let filling = self.fill(understudies).await?;
            if self.commit_definition(understudies, (filling, None), actor).await?.is_none() {
                return Ok(None);
            }
            moves = self.moves(wanted).await?;
        }
        self.projections.build_understudies().await?;
        self.commit_definition(wanted, (self.fill(wanted).await?, moves), actor).await
    }

    async fn commit_definition(
        &self,
        wanted: &Wanted,
        (mut filling, mut moves): (Option<Filling>, Option<Moves>),
        actor: &Actor,
    ) -> Result<Option<Defined>> {
        // A change to a long career would have the filling's last step read all of it under the lock.
        let _turn = if filling.is_some() { Some(self.long_careers.lock().await) } else { None };
        if let Some(moves) = &mut moves {
            moves.catch_up(&self.projections).await?;
        }
        if let Some(filling) = &mut filling
            && let Err(Displaced) = filling.catch_up(&self.projections.log).await?
        {
            return Ok(None);
        }
        let (wanted, actor) = (wanted.clone(), actor.clone());
        self.run(move |admission| Box::pin(admission.define(wanted, (filling, moves), actor))).await
    }

    /// Drops the boards that were relieved, and the understudies of a definition that failed. Returns when to look again.
    pub(crate) async fn drop_off_duty(&self) -> Result<Millis> {
        let due = |catalog: &Catalog| {
            catalog.off_duty().next().map_or(Millis::MAX, |_| catalog.defined_at + OFF_DUTY_KEPT)
        };
        let (log, at) = (&self.projections.log, due(&self.projections.catalog()));
        let work = async {
            if due(&self.projections.fresh_view().await?.catalog) <= log.now() {
                let none = &Wanted::Understudies(Seasons::new());
                self.commit_definition(none, (None, None), &Actor::default()).await?;
            }
            Ok(at)
        };
        if at > log.now() {
            return Ok(at);
        }
        let mut lease = log.filling_lease();
        if lease.hold().await? { lease.release_after(work).await } else { Ok(at) }
    }

    /// None if the definition now moves no result between seasons.
    async fn moves(&self, wanted: &Wanted) -> Result<Option<Moves>> {
        let (view, now) = (self.projections.fresh_view().await?, self.projections.log.now());
        match wanted.planned(&view.catalog, now)? {
            Some(new) if seasons::reach_results(&view.catalog, &new, now)? => {
                Moves::find(&self.projections, &view, new, self.moved_at_once).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// None if it now adds no board, or another filling has come between.
    async fn fill(&self, wanted: &Wanted) -> Result<Option<Filling>> {
        let log = &self.projections.log;
        let mut writer = log.write().await?;
        let in_force = writer.held_head().catalog_seq;
        let old = writer.catalog_from(&self.projections.catalog(), in_force).await?;
        let Some(new) = wanted.planned(&old, log.now())? else { return Ok(None) };
        if only_in(&new, &old).next().is_none() {
            return Ok(None);
        }
        // A filling that was given up may have left some.
        for family in
            new.boards.values().map(|board| board.family).filter(|&family| lacks(&old, family)).collect_vec()
        {
            writer.drop_periods(family).await?;
        }
        Ok(Filling::run(log, writer, &old, new).await?.ok())
    }
}

impl Admission {
    /// None if it adds other boards than have been filled, or moves results that have not been found.
    async fn define(
        &mut self,
        wanted: Wanted,
        (filling, moves): (Option<Filling>, Option<Moves>),
        actor: Actor,
    ) -> Result<Option<Defined>> {
        let ((mut writer, now), old) = (self.begin().await?, self.catalog.clone());
        let Some(mut change) = wanted.plan(&old)? else {
            return Ok(Some(Defined {
                seq: old.seq,
                changes: Vec::new(),
                in_force: wanted.is_in_force(&old),
            }));
        };
        (change.by, change.filled_from) = (actor.by, filling.as_ref().map(|filling| filling.began_at));
        let changes = change.changes.clone();
        let event = Event::Definition(Box::new(change));
        let new = self.catalog_after(&writer, &event, now)?;

        for dropped in old.boards.values().filter(|board| lacks(&new, board.family)) {
            let periods = writer.periods(dropped.family, Millis::MAX, i64::MAX).await?;
            let mut settlements = periods.iter().flat_map(|row| &row.settlement);
            let has_final = settlements.any(|settled| settled.final_revision.is_some());
            if has_final && !matches!(wanted, Wanted::Definition(_, Apply::PruneFinal)) {
                return Err(EngineError::Refused(format!(
                    "the board {} has a final settlement, which would go with it; --drop-final (drop_final=true) allows that",
                    dropped.name
                )));
            }
            writer.drop_periods(dropped.family).await?;
        }
        for dropped in only_in(&old, &new).collect_vec() {
            writer.drop_board(dropped.id).await?;
        }
        let (mut writes, changes_seasons) = (Writes::of(event), seasons::reach_results(&old, &new, now)?);
        if only_in(&new, &old).next().is_some() && writer.held_head().last_player > PlayerNumber(0) {
            let Some(filling) = filling.filter(|filling| filling.is_of(&old, &new)) else { return Ok(None) };
            if let Err(Displaced) = filling.finish(&mut writer, &mut writes).await? {
                return Ok(None);
            }
        }
        if changes_seasons && writer.held_head().last_player > PlayerNumber(0) {
            let Some(moves) = moves.filter(|moves| moves.is_from(self.projections.view().era, &old)) else {
                return Ok(None);
            };
            if !moves.finish(&mut writer, &mut writes).await? {
                return Ok(None);
            }
        }
        let defined = Defined { seq: new.seq, changes, in_force: wanted.is_in_force(&new) };
        self.commit_under(new, writer, writes, now).await.map(|_| Some(defined))
    }

    /// `still_holds` is asked under the head lock, so it must not wait.
    pub(crate) async fn promote(
        &mut self,
        promotion: Promotion,
        still_holds: impl Fn() -> bool,
    ) -> Result<Seq> {
        let (writer, now) = self.begin().await?;
        let board = self.catalog.boards.values().find(|board| board.family == promotion.board);
        let as_diffed = board.is_some_and(|board| {
            board.live().id == promotion.layout.from
                && self.catalog.layouts().any(|(_, layout)| layout.id == promotion.layout.to)
        });
        if !as_diffed || !still_holds() {
            let reason =
                "a layout or a ranking was changed, promoted or rebuilt while the diff ran; try again".into();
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
