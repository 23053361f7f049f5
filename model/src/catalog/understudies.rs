//! A board's copy under other seasons, which is written beside it until one entry puts it in its place.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Board, Catalog, Duty, Rows};
use crate::{BoardId, GameDefinition, LayoutId, Period};

/// By the name of their board.
pub type Seasons = BTreeMap<String, Vec<Period>>;

impl Catalog {
    /// Those that are written and not read.
    pub fn off_duty(&self) -> impl Iterator<Item = &Board> {
        self.others.iter().filter(|board| board.duty != Duty::Serving)
    }

    /// One for each ranking. They go by the places that the board has given.
    pub(super) fn add_understudies(&mut self, name: &str, seasons: &[Period]) {
        let rankings = self.all().filter(|board| board.name == name && board.is_ranked());
        for mut board in rankings.cloned().collect::<Vec<_>>() {
            board.ranking.schedule = board.ranking.schedule.map(|own| own.with_seasons(seasons));
            (board.id, board.duty) = (BoardId(self.new_id()), Duty::Understudy);
            board.layouts.values_mut().for_each(|layout| layout.id = LayoutId(self.new_id()));
            if let Rows::Groups { parts } = &mut board.rows {
                *parts = BoardId(self.new_id());
                self.others.push(board.tallied().into_owned());
            }
            self.others.push(board);
        }
    }

    /// With each understudy that has the definition's seasons in its board's place, and no other off duty.
    pub(super) fn recast(&self, definition: &GameDefinition) -> Cow<'_, Self> {
        if self.off_duty().next().is_none() {
            return Cow::Borrowed(self);
        }
        let is_called = |board: &Board| {
            let wanted = definition.boards.get(&board.name).and_then(|own| own.ranking(definition).ok());
            board.duty == Duty::Understudy && wanted.is_some_and(|own| own.schedule == board.ranking.schedule)
        };
        let mut recast = self.clone();
        recast.others.retain(|board| board.duty == Duty::Serving || is_called(board));
        let families: Vec<_> = recast.off_duty().map(|board| board.family).collect();
        for board in recast.all_mut().filter(|own| families.contains(&own.family) && own.rows != Rows::Places)
        {
            board.duty = if board.duty == Duty::Serving { Duty::Relieved } else { Duty::Serving };
        }
        for called in recast.others.iter_mut().filter(|board| board.is_ranked() && board.is_live()) {
            if let Some(relieved) = recast.boards.get_mut(&called.name) {
                std::mem::swap(called, relieved);
            }
        }
        Cow::Owned(recast)
    }
}
