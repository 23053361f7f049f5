//! Choosing one of a board's tables, as the boards and the prize review both do.

use std::collections::BTreeMap;

use maud::{Markup, html};
use scoregate_engine::{Game, PeriodView, wall_time};
use scoregate_gateway::split_tags;
use scoregate_model::{Board, Millis};

use crate::frame::{Failure, Visitor};

const PERIODS_OFFERED: usize = 100;

pub(super) struct Periods {
    /// Newest first. They begin at the one that was asked for, if that is too old to be among the newest.
    pub(super) listed: Vec<PeriodView>,
    older: Option<PeriodView>,
    has_newer: bool,
}

impl Periods {
    pub(super) async fn of(game: &Game, board: &Board, asked: Option<&str>) -> Result<Self, Failure> {
        let page = async |cursor: Option<&str>| {
            game.settlements.periods(&board.name, cursor, PERIODS_OFFERED as u64 + 1).await
        };
        let mut listed = page(None).await?.periods;
        let asked = board.period_named(asked, wall_time());
        let too_old = asked.filter(|asked| {
            listed.get(PERIODS_OFFERED).is_some_and(|first_left_out| asked.start <= first_left_out.start)
        });
        if let Some(asked) = &too_old {
            listed = page(Some(&(asked.start.0 + 1).to_string())).await?.periods;
        }
        let older = (listed.len() > PERIODS_OFFERED).then(|| listed.remove(PERIODS_OFFERED));
        Ok(Self { listed, older, has_newer: too_old.is_some() })
    }

    pub(super) fn select(&self, shown: Option<&scoregate_model::Period>) -> Markup {
        let option = |start: Millis, label: &str| html! { option value=(start) selected[shown.is_some_and(|shown| shown.start == start)] { (label) } };
        html! { @if !self.listed.is_empty() { select name="period" aria-label="Period" {
            @if self.has_newer { option value="" { "Newest periods…" } }
            // Nobody has played in it.
            @if let Some(shown) = shown.filter(|shown| self.listed.iter().all(|own| own.start != shown.start)) { (option(shown.start, &shown.name)) }
            @for period in &self.listed { (option(period.start, &period.name)) }
            @if let Some(older) = &self.older { (option(older.start, &format!("{} and older…", older.name))) }
        } } }
    }
}

/// Those that the page was asked for with.
pub(super) fn tags(visitor: &Visitor) -> Result<BTreeMap<String, String>, Failure> {
    let mut tags = split_tags(&visitor.uri)?.1;
    tags.retain(|_, value| !value.is_empty());
    Ok(tags)
}

/// What to say in place of the table, if only some of a segment's tags are given.
pub(super) fn lacking(board: &Board, tags: &BTreeMap<String, String>) -> Option<Markup> {
    let by = &board.ranking.segment_by;
    let missing = by.iter().find(|tag| !tags.is_empty() && !tags.contains_key(*tag))?;
    Some(
        html! { p.empty { "This board has a table for each " (by.join(" and ")) ". Fill in the " (missing) " too." } },
    )
}
