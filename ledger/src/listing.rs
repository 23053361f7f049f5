//! The rows of a board's tables, a page at a time.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use scoregate_model::{BoardId, Millis, Player, PlayerNumber, Standing, TableKey, Tally};

use crate::log::PLAYER_NAME;
use crate::sql::Param::{Int, Key};
use crate::sql::{Row, Session};
use crate::table_keys::{TABLE_KEY, table_key};
use crate::{LedgerError, PlayerRow, Result};

/// A row that a table shows.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedRow {
    pub table: TableKey,
    pub number: PlayerNumber,
    pub player: Player,
    pub standing: Standing,
}

fn listed_row(row: &Row) -> Result<ListedRow> {
    let standing = row.unpack::<Tally>(2)?.standing();
    Ok(ListedRow {
        table: table_key(row, 0)?,
        number: PlayerNumber(row.get(1)?),
        player: row.get::<&str>(3)?.into(),
        standing: standing.ok_or_else(|| LedgerError::Corrupt("a listed total is out of range".into()))?,
    })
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

    async fn next_rows(&mut self, session: &mut Session, more: &str, wanted: &str) -> Result<Vec<Row>> {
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
                "SELECT {TABLE_KEY}, player, tally {more} FROM standings t
                WHERE game = $1 AND board = $2 AND {wanted} AND {rest} LIMIT $5"
            );
            let rows = session.query(&sql, &params).await?;
            match (rows.last(), &self.segments) {
                (Some(last), _) => self.after = (table_key(last, 0)?, PlayerNumber(last.get(1)?)),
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
        let rows = self.next_rows(session, &format!(", {PLAYER_NAME}"), "listed <> 0").await?;
        (!rows.is_empty()).then(|| rows.iter().map(listed_row).collect()).transpose()
    }

    /// As [`Self::next_page`], but `standing` says who is on the page, whether they are listed or not.
    pub async fn next_page_by(
        &mut self,
        session: &mut Session,
        standing: impl Fn(&PlayerRow, &Tally) -> Option<Standing>,
    ) -> Result<Option<Vec<ListedRow>>> {
        let rows = self.next_rows(session, "", "tally IS NOT NULL").await?;
        let mut numbers = rows.iter().map(|row| row.get(1).map(PlayerNumber)).collect::<Result<Vec<_>>>()?;
        numbers.sort_unstable();
        numbers.dedup();
        let players = session.players_by_number(&numbers).await?;
        let players: HashMap<_, _> = players.iter().map(|player| (player.number, player)).collect();
        let mut page = Vec::with_capacity(rows.len());
        for row in &rows {
            let number = PlayerNumber(row.get(1)?);
            if let Some(player) = players.get(&number)
                && let Some(standing) = standing(player, &row.unpack(2)?)
            {
                page.push(ListedRow {
                    table: table_key(row, 0)?,
                    number,
                    player: player.name.clone(),
                    standing,
                });
            }
        }
        Ok((!rows.is_empty()).then_some(page))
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
        self.query(&sql, &params).await?.iter().map(listed_row).collect()
    }
}
