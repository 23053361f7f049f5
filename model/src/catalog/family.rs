//! From one board's settings to its rankings and their layouts, keeping the ids of whatever is unchanged.

use std::collections::BTreeMap;

use super::{Board, Catalog, Duty, Rows};
use crate::definition::BoardSettings;
use crate::{
    BoardId, DefinitionError, FamilyId, GameDefinition, Layout, LayoutId, Millis, Ranking, Seq, did_you_mean,
    quoted,
};

impl Catalog {
    /// Adds all that one board is made of.
    pub(super) fn add_family(
        &mut self,
        name: &str,
        settings: &BoardSettings,
        old: &Self,
    ) -> Result<(), DefinitionError> {
        GameDefinition::check_name(name)?;
        let (old_live, ranking) = (old.boards.get(name), settings.ranking(&self.definition)?);
        if let Some(key) = old_live.and_then(|old| old.ranking.differing_shared_key(&ranking)) {
            let message = "would change what an existing board means; add a board under a new name";
            return Err(DefinitionError::new(message).at(key));
        }
        let old: Vec<_> = old_live
            .into_iter()
            .flat_map(|live| old.family(live.family))
            .filter(|own| own.is_ranked() && own.duty == Duty::Serving)
            .collect();
        let mut family = vec![self.ranked((name, Ranking::DEFAULT), settings, ranking, old_live, &old)?];
        for (own, overrides) in &settings.rankings {
            let ranked = match GameDefinition::check_name(own) {
                Ok(()) if own == Ranking::DEFAULT => {
                    Err(DefinitionError::new("is the board's own keys; give this ranking another name"))
                }
                checked => checked.and_then(|()| {
                    let settings = overrides.over(settings)?;
                    self.ranked(
                        (name, own),
                        &settings,
                        settings.ranking(&self.definition)?,
                        Some(&family[0]),
                        &old,
                    )
                }),
            };
            family.push(ranked.map_err(|error| error.at(own).at("rankings"))?);
        }
        if let Some(live) = old_live.filter(|live| family.iter().all(|own| own.id != live.id)) {
            let message = "is live, so it cannot be dropped; promote another ranking first";
            return Err(DefinitionError::new(message).at(&live.ranking_name).at("rankings"));
        }
        let has_periods_to_keep = |old: &&&Board| old.times_live() > 0 && old.ranking.schedule.is_some();
        for old in old.iter().filter(has_periods_to_keep) {
            if family.iter().all(|own| own.id != old.id) {
                let retired = self.retired(old, &family[0]);
                family.push(retired);
            }
        }
        self.others.extend(family[0].places().map(|id| Board {
            id,
            rows: Rows::Places,
            ..family[0].clone()
        }));
        for board in family {
            self.others.extend(board.is_of_groups().then(|| board.tallied().into_owned()));
            if board.is_live() {
                self.boards.insert(name.into(), board);
            } else {
                self.others.push(board);
            }
        }
        Ok(())
    }

    /// `kin` is another ranking of the board, unless this is its first. `old` are those that it had.
    fn ranked(
        &mut self,
        (name, ranking_name): (&str, &str),
        settings: &BoardSettings,
        ranking: Ranking,
        kin: Option<&Board>,
        old: &[&Board],
    ) -> Result<Board, DefinitionError> {
        let namesake = old.iter().copied().find(|old| old.ranking_name == ranking_name && !old.is_retired);
        let differing = namesake.and_then(|old| old.ranking.differing_key(&ranking));
        if let Some(key) = differing.filter(|_| namesake.is_some_and(Board::is_live)) {
            let message = "would change what an existing board means; add a ranking and promote it, or add a board under a new name";
            return Err(DefinitionError::new(message).at(key));
        }
        let same = namesake.filter(|_| differing.is_none());
        let id = same.map_or_else(|| BoardId(self.new_id()), |old| old.id);
        let layouts = self.lay_out(settings, &ranking, same).map_err(|error| error.at("layouts"))?;
        let live = live_layout(settings, &layouts, kin, same)?;
        let rows = match same {
            Some(old) => old.rows,
            None if ranking.group_by.is_some() => Rows::Groups { parts: BoardId(self.new_id()) },
            None => {
                let new = || ranking.buckets.as_ref().map(|_| BoardId(self.new_id()));
                Rows::Players { places: kin.map_or_else(new, Board::places) }
            }
        };
        let from_the_start = Vec::from_iter(kin.is_none().then_some(Millis(i64::MIN)..Millis::MAX));
        Ok(Board {
            id,
            first_id: same.map_or(id, |old| old.first_id),
            family: kin.map_or(FamilyId(id.0), |kin| kin.family),
            name: name.into(),
            ranking_name: ranking_name.into(),
            ranking,
            rows,
            tiers: settings.tiers.clone(),
            upkeep: settings.upkeep()?,
            added_at: kin.and_then(|kin| kin.added_at),
            added_seq: kin.and_then(|kin| kin.added_seq),
            filled_from: kin.map_or(Seq(0), |kin| kin.filled_from),
            reigns: same.map_or(from_the_start, |old| old.reigns.clone()),
            is_retired: false,
            duty: Duty::Serving,
            layouts,
            live,
        })
    }

    /// It retires under new ids, so that it is filled with its own periods alone, and the rest is deleted.
    fn retired(&mut self, old: &Board, kin: &Board) -> Board {
        let mut board = Board { is_retired: true, upkeep: kin.upkeep, ..old.clone() };
        board.ranking.schedule = kin.ranking.schedule.clone();
        if !old.is_retired {
            board.id = BoardId(self.new_id());
            board.first_id = board.id;
            if let Rows::Groups { parts } = &mut board.rows {
                *parts = BoardId(self.new_id());
            }
        }
        board
    }

    fn lay_out(
        &mut self,
        board: &BoardSettings,
        ranking: &Ranking,
        old: Option<&Board>,
    ) -> Result<BTreeMap<String, Layout>, DefinitionError> {
        let mut all = board.layouts.clone();
        if board.default_layout != Some(false) {
            all.entry(Layout::DEFAULT.into()).or_default();
        }
        if all.get(Layout::DEFAULT).is_some_and(|settings| *settings != Default::default()) {
            let message = "is always the exact encoding on one shard; give this layout another name";
            return Err(DefinitionError::new(message).at(Layout::DEFAULT));
        }
        let mut layouts = BTreeMap::new();
        for (name, settings) in all {
            let old = old.and_then(|old| old.layouts.get(&name));
            let mut layout = GameDefinition::check_name(&name)
                .and_then(|()| settings.layout(old.map(|old| old.id).unwrap_or_default(), &name, ranking))
                .map_err(|error| error.at(&name))?;
            if let Some(key) =
                layout.key_that_assumes_the_score(&settings).filter(|_| !board.rankings.is_empty())
            {
                let message = "was chosen for one score and order, so the board cannot have rankings; drop this layout first";
                return Err(DefinitionError::new(message).at(key).at(&name));
            }
            if old != Some(&layout) {
                layout.id = LayoutId(self.new_id());
            }
            layouts.insert(name, layout);
        }
        Ok(layouts)
    }

    pub(super) fn new_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}

fn live_layout(
    settings: &BoardSettings,
    layouts: &BTreeMap<String, Layout>,
    kin: Option<&Board>,
    old: Option<&Board>,
) -> Result<String, DefinitionError> {
    let initial = || settings.initial_layout.clone().unwrap_or_else(|| Layout::DEFAULT.into());
    let live = kin.map_or_else(initial, |kin| kin.live.clone());
    let is_changed = old.is_some_and(|old| layouts.get(&live) != Some(old.live()));
    match layouts.get(&live) {
        Some(_) if !is_changed => Ok(live),
        _ if kin.is_some() => {
            let message = "is live, so it cannot be changed or dropped; add a new layout and promote it";
            Err(DefinitionError::new(message).at(&live).at("layouts"))
        }
        _ if live == Layout::DEFAULT => {
            Err(DefinitionError::new("can be false only if `initial_layout` names another")
                .at("default_layout"))
        }
        _ => {
            let message = format!(
                "{} is not a layout of this board{}",
                quoted(&live),
                did_you_mean(&live, layouts.keys())
            );
            Err(DefinitionError::new(message).at("initial_layout"))
        }
    }
}
