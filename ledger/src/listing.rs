//! The rows of a board's tables, a page at a time.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use scoregate_model::{BoardId, Millis, Player, PlayerNumber, Standing, TableKey, Tally};

use crate::log::PLAYER_NAME;
use crate::sql::Param::{Int, Key};
use crate::sql::{Packed, Session};
use crate::table_keys::TABLE_KEY;
use crate::{LedgerError, PlayerRow, Result};

/// A row that a table shows.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedRow {
    pub table: TableKey,
    pub number: PlayerNumber,
    pub player: Player,
    pub standing: Standing,
}

type Stored = (TableKey, PlayerNumber, Packed<Tally>, Option<Player>);

fn listed_row((table, number, Packed(tally), player): Stored) -> Result<ListedRow> {
    let player = player.ok_or_else(|| LedgerError::corrupt("a listed row has no name"))?;
    Ok(ListedRow { table, number, player, standing: tally.standing() })
}

/// Pages go by table and then by player number. Only in one steady session are they of one position.
pub struct Listing {
    board: BoardId,
    /// The last row so far.
    after: (TableKey, PlayerNumber),
    /// The bounds of the segments that follow the first table, if those are wanted.
    segments: Option<[TableKey; 2]>,
    is_in_segments: bool,
}

impl Listing {
    pub const ROWS_A_PAGE: usize = 2_000;

    pub fn of(board: BoardId, table: &TableKey) -> Self {
        Self { board, after: (table.clone(), PlayerNumber(0)), segments: None, is_in_segments: false }
    }

    /// The table of everybody, and then every segment.
    pub fn of_period(board: BoardId, period: Option<Millis>) -> Self {
        let overall = TableKey::new(period, []);
        Self { segments: Some(overall.segment_bounds()), ..Self::of(board, &overall) }
    }

    /// The segments of a table's period that come after that table.
    pub fn past(board: BoardId, table: &TableKey) -> Self {
        let segments = table.overall().segment_bounds();
        let after =
            (table.max(&segments[0]).clone(), PlayerNumber(if table.is_segment() { i64::MAX } else { 0 }));
        Self { board, after, segments: Some(segments), is_in_segments: true }
    }

    /// For one that has not begun, and a table of its period.
    pub fn covers(&self, table: &TableKey) -> bool {
        self.segments.is_some() || self.after.0 == *table
    }

    async fn next_rows(&mut self, session: &mut Session, name: &str, wanted: &str) -> Result<Vec<Stored>> {
        loop {
            let (table, player) = &self.after;
            let mut params =
                vec![Int(self.board.0), Key(table.as_str()), Int(player.0), Int(Self::ROWS_A_PAGE as i64)];
            let rest = match self.segments.as_ref().filter(|_| self.is_in_segments) {
                Some([_, end]) => {
                    params.push(Key(end.as_str()));
                    "(table_key, player) > ($3, $4) AND table_key < $6 ORDER BY table_key, player"
                }
                None => "table_key = $3 AND player > $4 ORDER BY player",
            };
            let sql = format!(
                "SELECT {TABLE_KEY}, player, tally, {name} FROM standings t
                WHERE game = $1 AND board = $2 AND {wanted} AND {rest} LIMIT $5"
            );
            let rows: Vec<Stored> = session.query(&sql, &params).await?;
            match (rows.last(), &self.segments) {
                (Some((table, player, ..)), _) => self.after = (table.clone(), *player),
                (None, Some([first, _])) if !self.is_in_segments => {
                    (self.after, self.is_in_segments) = ((first.clone(), PlayerNumber(0)), true);
                    continue;
                }
                (None, _) => {}
            }
            return Ok(rows);
        }
    }

    /// None past the end.
    pub async fn next_page(&mut self, session: &mut Session) -> Result<Option<Vec<ListedRow>>> {
        let rows = self.next_rows(session, PLAYER_NAME, "listed <> 0").await?;
        (!rows.is_empty()).then(|| rows.into_iter().map(listed_row).collect()).transpose()
    }

    /// The tallies of those who are listed, or else of all who have one.
    pub async fn next_tallies(
        &mut self,
        session: &mut Session,
        only_listed: bool,
    ) -> Result<Option<Vec<(TableKey, PlayerNumber, Tally)>>> {
        let rows = self
            .next_rows(session, "NULL", if only_listed { "listed <> 0" } else { "tally IS NOT NULL" })
            .await?;
        let rows = rows.into_iter().map(|(table, number, Packed(tally), _)| (table, number, tally));
        Ok(Some(rows.collect::<Vec<_>>()).filter(|page| !page.is_empty()))
    }

    /// As [`Self::next_page`], but `standing` says who is on the page, whether they are listed or not.
    pub async fn next_page_by(
        &mut self,
        session: &mut Session,
        standing: impl Fn(&PlayerRow, &TableKey, &Tally) -> Option<Standing>,
    ) -> Result<Option<Vec<ListedRow>>> {
        let rows = self.next_rows(session, "NULL", "tally IS NOT NULL").await?;
        let numbers = BTreeSet::from_iter(rows.iter().map(|row| row.1));
        let players = session.players_by_number(&Vec::from_iter(numbers)).await?;
        let players: HashMap<_, _> = players.iter().map(|player| (player.number, player)).collect();
        let has_rows = !rows.is_empty();
        let page = rows.into_iter().filter_map(|(table, number, Packed(tally), _)| {
            let player = players.get(&number)?;
            Some(ListedRow {
                standing: standing(player, &table, &tally)?,
                table,
                number,
                player: player.name.clone(),
            })
        });
        Ok(has_rows.then(|| page.collect()))
    }
}

impl Session {
    /// One table's listed rows for a run of player numbers.
    pub async fn listed_among(
        &mut self,
        board: BoardId,
        table: &TableKey,
        players: RangeInclusive<PlayerNumber>,
    ) -> Result<Vec<ListedRow>> {
        let sql = format!(
            "SELECT {TABLE_KEY}, player, tally, {PLAYER_NAME} FROM standings t
            WHERE game = $1 AND board = $2 AND table_key = $3 AND player BETWEEN $4 AND $5 AND listed <> 0"
        );
        let params = [Int(board.0), Key(table.as_str()), Int(players.start().0), Int(players.end().0)];
        self.query(&sql, &params).await?.into_iter().map(listed_row).collect()
    }
}
