//! How each layout and ranking is doing, and taking cleared periods out of it.

use std::time::Duration;

use schemars::JsonSchema;
use scoregate_model::{Duty, Layout, Seq};
use serde::{Deserialize, Serialize};

use super::follower::{Follower, LayoutState, Status};
use super::{Projections, View};
use crate::base::{EngineError, Result};

/// One of a board's layouts or rankings, by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Candidate {
    Layout(String),
    Ranking(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rankings {
    pub live: String,
    /// Each as the live layout stores it.
    pub rankings: Vec<LayoutStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Layouts {
    pub live: String,
    pub layouts: Vec<LayoutStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LayoutStatus {
    pub name: String,
    pub settings: String,
    pub state: LayoutState,
    pub as_of_seq: Seq,
    /// In entries of the log.
    pub lag: u64,
    /// From 0 to 1, while this gateway is building it.
    pub progress: Option<f64>,
    pub error: Option<String>,
}

impl Projections {
    pub fn layouts(&self, board: &str) -> Result<Layouts> {
        let view = self.view();
        let board = view.board(board)?;
        let layouts = board.layouts.values().map(|layout| self.status(&view, layout));
        Ok(Layouts { live: board.live().name.clone(), layouts: layouts.collect() })
    }

    pub fn rankings(&self, board: &str) -> Result<Rankings> {
        let view = self.view();
        let board = view.board(board)?;
        let rankings = view.catalog.rankings(board).map(|own| LayoutStatus {
            name: own.ranking_name.clone(),
            settings: own.meaning(),
            ..self.status(&view, own.live())
        });
        let mut rankings: Vec<_> = rankings.collect();
        rankings.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Rankings { live: board.ranking_name.clone(), rankings })
    }

    fn status(&self, view: &View, layout: &Layout) -> LayoutStatus {
        let status = view.follower(layout).status.get().clone();
        LayoutStatus {
            name: layout.name.clone(),
            settings: layout.to_string(),
            state: status.state(),
            as_of_seq: status.position,
            lag: (self.head().0 - status.position.0).max(0) as u64,
            progress: status.progress,
            error: status.error,
        }
    }

    pub async fn check_candidate(&self, board: &str, candidate: &Candidate) -> Result<()> {
        self.fresh_view().await?.candidate(board, candidate).map(drop)
    }

    /// A board whose live layout cannot be read, if there is one.
    pub fn unready_board(&self) -> Option<(String, LayoutState)> {
        let view = self.view();
        view.catalog.boards.values().find_map(|board| {
            let status = view.follower(board.live()).status.get();
            (!status.is_readable()).then(|| (board.name.clone(), status.state()))
        })
    }

    /// Whether no follower that is at work still needs the changes up to an entry.
    pub(crate) fn have_passed(&self, seq: Seq) -> bool {
        self.view().followers.values().all(|follower| {
            let status = follower.status.get();
            status.state() == LayoutState::Failing || status.position >= seq
        })
    }

    /// Frees the commits that were kept for followers which have now passed them. True if none is left.
    pub(crate) fn forget_followed(&self) -> bool {
        let view = self.view();
        let ready = view.followers.values().filter_map(|follower| {
            let status = follower.status.get();
            (status.state() == LayoutState::Ready).then_some(status.position)
        });
        self.feed.forget_through(ready.min().unwrap_or(self.head()))
    }

    /// Waits for each layout to reach the head, unless it is failing after so long.
    pub(crate) async fn catch_up(&self, patience: Duration) {
        let (view, head) = (self.view(), self.head());
        let has_caught_up = |status: &Status| status.state() == LayoutState::Ready && status.position >= head;
        for Follower { status, .. } in view.followers.values().map(|follower| &**follower) {
            while !status.wait(patience, has_caught_up).await && status.get().error.is_none() {}
        }
    }

    /// Waits until each understudy could be read, or is dropped.
    pub(crate) async fn build_understudies(&self) -> Result<()> {
        const LOOK_AGAIN: Duration = Duration::from_secs(1);
        loop {
            let view = self.view();
            let understudies = view.catalog.off_duty().filter(|own| own.duty == Duty::Understudy);
            let with_sets = understudies.filter(|own| own.is_ranked() && !own.is_retired);
            let mut followers = with_sets.map(|board| view.follower(board.live()));
            let unready = followers.find(|own| own.status.get().state() != LayoutState::Ready).cloned();
            let Some(follower) = unready else { return Ok(()) };
            if let Err(reason) = follower.ready(LOOK_AGAIN).await
                && follower.status.get().state() == LayoutState::Failing
            {
                return Err(EngineError::BoardUnavailable { board: follower.board.name.clone(), reason });
            }
        }
    }

    /// Builds a new generation beside the one that serves, and returns once that has taken over.
    pub async fn rebuild(&self, board: &str, candidate: &Candidate) -> Result<()> {
        let view = self.view();
        view.follower(view.candidate(board, candidate)?.1).rebuild().await
    }

    /// Unlinks the sets of periods that the log has cleared.
    pub(crate) async fn drop_cleared_tables(&self) -> Result<()> {
        for follower in self.view().followers.values() {
            while follower.board.ranking.schedule.is_some() && self.drop_cleared_page(follower).await? {}
        }
        Ok(())
    }

    /// Looks at the next few periods in a layout's store, so that the cost does not grow with their number.
    /// True if it unlinked any. A store that is down is tried again next time, and holds up no other.
    async fn drop_cleared_page(&self, follower: &Follower) -> Result<bool> {
        const TABLES_A_PAGE: usize = 128;
        let Some(generation) = follower.status.get().serving.clone() else { return Ok(false) };
        let after = follower.searched.lock().clone();
        let Ok(tables) = generation.periods(&after, TABLES_A_PAGE).await else { return Ok(false) };
        *follower.searched.lock() = tables.get(TABLES_A_PAGE - 1).cloned().unwrap_or_default();
        let periods: Vec<_> =
            tables.iter().filter_map(|table| Some((follower.board.family, table.period()?))).collect();
        let mut cleared = self.log.read().await?.periods_among(&periods).await?;
        cleared.retain(|_, row| row.cleared_seq.is_some());
        for row in cleared.values() {
            if generation.drop_period(row.start).await.is_err() {
                return Ok(false);
            }
        }
        Ok(!cleared.is_empty())
    }
}
