//! Which table of a board a caller means.

use std::collections::BTreeMap;

use scoregate_ledger::GameLog;
use scoregate_model::{
    Board, InvalidField, Millis, Period, Player, Seq, TableKey, did_you_mean, limits, quoted,
};

use super::viewer::Guest;
use crate::base::{EngineError, Kind, Result};
use crate::projection::View;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Scope {
    /// `current` (the default), `previous`, a period's name, or an instant within one.
    pub period: Option<String>,
    /// A value for each tag that the board is segmented by, or none for the table of everybody.
    pub tags: BTreeMap<String, String>,
    /// The answer reflects at least this entry.
    pub min_seq: Option<Seq>,
    /// In place of the one that decides the period.
    pub ranking: Option<String>,
    /// In place of `tags`: the table of this player's bucket.
    pub bucket_of: Option<Player>,
    /// A player who is not to learn from the answer that they are hidden.
    pub viewer: Option<Player>,
}

#[derive(Clone)]
pub(crate) struct Target<'a> {
    pub(crate) board: &'a Board,
    pub(crate) period: Option<Period>,
    pub(crate) table: TableKey,
    pub(crate) guests: Vec<Guest>,
    /// What a viewer's answer must reflect, beside what was asked for.
    pub(crate) min_seq: Option<Seq>,
}

impl<'a> Target<'a> {
    pub(crate) fn of(board: &'a Board, table: &TableKey) -> Self {
        Self {
            board,
            period: table.period().and_then(|start| board.period_of(start)),
            table: table.clone(),
            guests: Vec::new(),
            min_seq: None,
        }
    }

    pub(crate) fn scope(&self) -> Scope {
        let tags = self.board.tags_of(&self.table);
        Scope {
            period: self.period.as_ref().map(|period| period.start.to_string()),
            tags,
            ..Scope::default()
        }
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
    /// The one table that it names, under its ranking.
    pub(crate) async fn find<'a>(&self, view: &'a View, board: &str, log: &GameLog) -> Result<Target<'a>> {
        let board = view.board(board)?;
        let target = match &self.bucket_of {
            Some(player) => Box::pin(self.bucket(board, player, log)).await?,
            None => self.target(board, log.now())?,
        };
        let mut target = self.ranked(view, target)?;
        if let Some(player) = &self.viewer {
            Box::pin(target.admit(log, &view.catalog, player)).await?;
        }
        Ok(target)
    }

    fn ranked<'a>(&self, view: &'a View, target: Target<'a>) -> Result<Target<'a>> {
        let board = match &self.ranking {
            Some(name) => view.ranking(target.board, name)?,
            None => view.catalog.in_period(target.board, target.table.period()),
        };
        Ok(Target { board, ..target })
    }

    async fn bucket<'a>(&self, board: &'a Board, player: &Player, log: &GameLog) -> Result<Target<'a>> {
        let refuse = |reason: String| InvalidField::new("bucket_of", reason);
        let places =
            board.places().ok_or_else(|| refuse(format!("the board {} has no buckets", board.name)))?;
        if !self.tags.is_empty() {
            return Err(refuse("cannot be given with tags".into()).into());
        }
        let (period, mut session) =
            (find_period(board, self.period.as_deref(), log.now())?, log.read().await?);
        let overall = TableKey::new(period.as_ref().map(|period| period.start), []);
        let wanted = match session.players_by_name(&[player]).await?.pop() {
            Some(row) => Some((places, overall, session.holder(row).await?.number)),
            None => None,
        };
        let table =
            session.tallies(wanted.as_slice()).await?.pop().and_then(|row| row.tally?.bucket().cloned());
        Ok(Target {
            board,
            period,
            guests: Vec::new(),
            min_seq: None,
            table: table.ok_or_else(|| EngineError::Unplaced(player.clone()))?,
        })
    }

    /// For a read of all of a period's tables: it names the table of everybody, whether the board has one or not.
    pub(crate) fn whole_period<'a>(&self, view: &'a View, board: &str, now: Millis) -> Result<Target<'a>> {
        let board = view.board(board)?;
        if self.bucket_of.is_some() {
            return Err(InvalidField::new("bucket_of", "does not apply to a read of every bucket").into());
        }
        if let Some(tag) = self.tags.keys().next() {
            let reason = "does not apply to a read of every segment";
            return Err(InvalidField::new(format!("tags.{tag}"), reason).into());
        }
        let period = find_period(board, self.period.as_deref(), now)?;
        self.ranked(
            view,
            Target {
                board,
                table: TableKey::new(period.as_ref().map(|period| period.start), []),
                period,
                guests: Vec::new(),
                min_seq: None,
            },
        )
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
            Some(_) if self.tags.is_empty() && !board.ranking.overall && board.places().is_some() => {
                let reason = format!("is required, since the board {} has only buckets", board.name);
                Err(InvalidField::new("bucket_of", reason).into())
            }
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
                    guests: Vec::new(),
                    min_seq: None,
                    period,
                })
            }
        }
    }
}

/// The start of the last period that has begun and has been played in, or else of the current one.
pub(crate) async fn latest_period(log: &GameLog, board: &Board) -> Result<Option<Millis>> {
    let (mut session, now) = (log.read().await?, log.now());
    // A season that was removed, or never came to be, may have left a row.
    let rows =
        session.periods(board.family, now, if board.seasons().is_empty() { 1 } else { i64::MAX }).await?;
    let begun = rows
        .iter()
        .map(|row| row.start)
        .find(|&start| board.period_of(start).is_some_and(|own| own.start == start));
    // A result also has a standing in the windows after its own.
    let played = match board.ranking.window() {
        1 => None,
        window => session.periods(board.family, Millis::MAX, window as i64).await?.pop().map(|row| row.start),
    };
    Ok(begun
        .map(|begun| played.map_or(begun, |played| played.min(begun)))
        .or_else(|| Some(board.period_of(now)?.start)))
}

/// The first table of the latest period.
pub(crate) async fn latest_table(log: &GameLog, board: &Board) -> Result<TableKey> {
    let overall = TableKey::new(latest_period(log, board).await?, []);
    if board.ranking.overall {
        return Ok(overall);
    }
    Ok(log.read().await?.segments_past(board.id, &overall, 1).await?.pop().unwrap_or(overall))
}
