//! Which table of a board a caller means.

use std::collections::BTreeMap;

use scoregate_ledger::GameLog;
use scoregate_model::{Board, InvalidField, Millis, Period, Seq, TableKey, did_you_mean, limits, quoted};

use crate::base::{EngineError, Kind, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// `current` (the default), `previous`, a period's name, or an instant within one.
    pub period: Option<String>,
    /// A value for each tag that the board is segmented by, or none for the table of everybody.
    pub tags: BTreeMap<String, String>,
    /// The answer reflects at least this entry.
    pub min_seq: Option<Seq>,
}

#[derive(Clone)]
pub(crate) struct Target<'a> {
    pub(crate) board: &'a Board,
    pub(crate) period: Option<Period>,
    pub(crate) table: TableKey,
}

impl<'a> Target<'a> {
    pub(crate) fn of(board: &'a Board, table: &TableKey) -> Self {
        Self { board, period: table.period().and_then(|start| board.period_of(start)), table: table.clone() }
    }

    pub(crate) fn scope(&self) -> Scope {
        let tags = self.board.tags_of(&self.table);
        Scope { period: self.period.as_ref().map(|period| period.start.to_string()), tags, min_seq: None }
    }
}

pub(crate) fn find_period(board: &Board, wanted: Option<&str>, now: Millis) -> Result<Option<Period>> {
    // An offset's plus sign arrives as a space unless it was percent-encoded.
    let wanted = wanted.unwrap_or("current").replace(' ', "+");
    let Some(schedule) = &board.ranking.schedule else {
        let reason = format!("the board {} is all-time, and has no periods", board.name);
        return if wanted == "current" { Ok(None) } else { Err(InvalidField::new("period", reason).into()) };
    };
    match (schedule.find(&wanted, now), schedule.seasons()) {
        (Some(period), _) => Ok(Some(period)),
        (None, Some(seasons)) => {
            Err(EngineError::unknown_among(Kind::Period, &wanted, seasons.iter().map(|season| &season.name)))
        }
        (None, None) => {
            let reason = format!("{} is not current, previous, a date or a time", quoted(&wanted));
            Err(InvalidField::new("period", reason).into())
        }
    }
}

impl Scope {
    /// For a read of all of a period's tables: it names the table of everybody, whether the board has one or not.
    pub(crate) fn whole_period<'a>(&self, board: &'a Board, now: Millis) -> Result<Target<'a>> {
        if let Some(tag) = self.tags.keys().next() {
            let reason = "does not apply to a read of every segment";
            return Err(InvalidField::new(format!("tags.{tag}"), reason).into());
        }
        let period = find_period(board, self.period.as_deref(), now)?;
        Ok(Target { board, table: TableKey::new(period.as_ref().map(|period| period.start), []), period })
    }

    pub(crate) fn target<'a>(&self, board: &'a Board, now: Millis) -> Result<Target<'a>> {
        let (period, by) = (find_period(board, self.period.as_deref(), now)?, &board.ranking.segment_by);
        let refuse = |tag: &str, reason: String| Err(InvalidField::new(format!("tags.{tag}"), reason).into());
        if let Some(tag) = self.tags.keys().find(|tag| !by.contains(tag)) {
            return refuse(
                tag,
                format!("the board {} is not segmented by this tag{}", board.name, did_you_mean(tag, by)),
            );
        } else if let Some((tag, _)) = self
            .tags
            .iter()
            .find(|(_, value)| value.len() > limits::TEXT_BYTES || value.contains(char::is_control))
        {
            return refuse(
                tag,
                format!("must be up to {} bytes, with no control characters", limits::TEXT_BYTES),
            );
        }
        match by.iter().find(|tag| !self.tags.contains_key(*tag)) {
            Some(tag) if !self.tags.is_empty() || !board.ranking.overall => refuse(
                tag,
                format!(
                    "is required, since the board {} has a table for each {}",
                    board.name,
                    by.join(" and ")
                ),
            ),
            _ => {
                let values = by.iter().filter_map(|tag| self.tags.get(tag).map(String::as_str));
                Ok(Target {
                    board,
                    table: TableKey::new(period.as_ref().map(|period| period.start), values),
                    period,
                })
            }
        }
    }
}

/// The first table of the last period that has begun and has had a standing.
pub(crate) async fn latest_table(log: &GameLog, board: &Board) -> Result<TableKey> {
    let mut session = log.read().await?;
    let last = session.periods(board.id, log.now(), 1).await?.pop().map(|row| row.start);
    let overall = TableKey::new(last.or_else(|| board.period_of(log.now()).map(|period| period.start)), []);
    if board.ranking.overall {
        return Ok(overall);
    }
    Ok(session.segments_past(board.id, &overall, 1).await?.pop().unwrap_or(overall))
}
