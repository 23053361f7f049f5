//! Every player's tally in every table.

use std::ops::RangeInclusive;

use scoregate_model::{Board, BoardId, Catalog, Millis, Player, PlayerNumber, Standing, TableKey, Tally};

use crate::log::PLAYER_NAME;
use crate::sql::Param::{Int, Text};
use crate::sql::{Input, Insert, Lookup, Row, pack_tightly};
use crate::{LedgerError, Result, Session};

#[derive(Clone, Debug, PartialEq)]
pub struct TallyRow {
    pub board: BoardId,
    pub table: TableKey,
    pub player: PlayerNumber,
    /// None once all their results there have stopped counting.
    pub tally: Option<Tally>,
    pub listed: bool,
}

/// A row that a table shows.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedRow {
    pub table: TableKey,
    pub number: PlayerNumber,
    pub player: Player,
    pub standing: Standing,
}

pub(crate) fn insert(rows: &[TallyRow]) -> Insert {
    // In the index's order, each row is found near the last.
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_unstable_by_key(|row| (row.board, &row.table, row.player));
    let input = Input::default()
        .ints("board", rows.iter().map(|row| row.board.0))
        .texts("table_key", rows.iter().map(|row| row.table.as_str()))
        .ints("player", rows.iter().map(|row| row.player.0))
        .ints("listed", rows.iter().map(|row| i64::from(row.listed)))
        .blobs("tally", rows.iter().map(|row| row.tally.as_ref().map(pack_tightly)));
    let replace = "ON CONFLICT (game, board, table_key, player)
                       DO UPDATE SET listed = excluded.listed, tally = excluded.tally";
    Insert { table: "standings", input, on_conflict: replace }
}

const TALLY_COLUMNS: &str = "t.board, t.table_key, t.player, t.tally, t.listed";

fn tally_row(row: &Row) -> Result<TallyRow> {
    Ok(TallyRow {
        board: BoardId(row.get(0)?),
        table: row.get::<&str>(1)?.into(),
        player: PlayerNumber(row.get(2)?),
        tally: row.unpack_nullable(3)?,
        listed: row.get::<i64>(4)? != 0,
    })
}

/// Each segment is a table's key with no period.
pub(crate) fn insert_segments(segments: &[(BoardId, TableKey)]) -> Insert {
    let input = Input::default()
        .ints("board", segments.iter().map(|key| key.0.0))
        .texts("segment", segments.iter().map(|key| key.1.as_str()));
    Insert { table: "segments", input, on_conflict: "ON CONFLICT DO NOTHING" }
}

fn listed_row(row: &Row) -> Result<ListedRow> {
    let standing = row.unpack::<Tally>(3)?.standing();
    Ok(ListedRow {
        table: row.get::<&str>(0)?.into(),
        number: PlayerNumber(row.get(1)?),
        player: row.get::<&str>(2)?.into(),
        standing: standing.ok_or_else(|| LedgerError::Corrupt("a listed total is out of range".into()))?,
    })
}

/// One table's listed rows, a page at a time by player number. Only in one steady session are the pages of
/// one position.
pub struct Listing<'a> {
    board: BoardId,
    table: &'a TableKey,
    after: PlayerNumber,
}

impl<'a> Listing<'a> {
    pub fn of(board: BoardId, table: &'a TableKey) -> Self {
        Self { board, table, after: PlayerNumber(0) }
    }

    /// The last player so far.
    pub fn reached(&self) -> PlayerNumber {
        self.after
    }

    /// None past the end.
    pub async fn next_page(&mut self, session: &mut Session) -> Result<Option<Vec<ListedRow>>> {
        const ROWS_A_PAGE: i64 = 2_000;
        let sql = format!(
            "SELECT table_key, player, {PLAYER_NAME}, tally FROM standings t
             WHERE game = $1 AND board = $2 AND table_key = $3 AND player > $4 AND listed <> 0
             ORDER BY player LIMIT $5"
        );
        let params = [Int(self.board.0), Text(self.table.as_str()), Int(self.after.0), Int(ROWS_A_PAGE)];
        let page = session.query(&sql, &params).await?.iter().map(listed_row).collect::<Result<Vec<_>>>()?;
        let Some(last) = page.last() else { return Ok(None) };
        self.after = last.number;
        Ok(Some(page))
    }
}

impl Session {
    pub async fn tallies(&mut self, wanted: &[(BoardId, TableKey, PlayerNumber)]) -> Result<Vec<TallyRow>> {
        let matching =
            "t.game = $1 AND t.board = i.board AND t.table_key = i.table_key AND t.player = i.player";
        let input = Input::default()
            .ints("board", wanted.iter().map(|key| key.0.0))
            .texts("table_key", wanted.iter().map(|key| key.1.as_str()))
            .ints("player", wanted.iter().map(|key| key.2.0));
        self.lookup(Lookup { select: TALLY_COLUMNS, table: "standings", matching, first: "" }, &[], input)
            .await?
            .iter()
            .map(tally_row)
            .collect()
    }

    /// These players' rows in every table of every board.
    pub async fn all_tallies(
        &mut self,
        catalog: &Catalog,
        players: &[PlayerNumber],
    ) -> Result<Vec<TallyRow>> {
        let all_time = catalog.boards.values().filter(|board| board.ranking.schedule.is_none());
        let overall: Vec<_> = all_time
            .flat_map(|board| players.iter().map(|&player| (board.id, TableKey::OVERALL, player)))
            .collect();
        let mut rows = self.tallies(&overall).await?;
        let matching = "t.player = i.player AND t.game = $1 AND t.table_key <> ''";
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        for row in self
            .lookup(Lookup { select: TALLY_COLUMNS, table: "standings", matching, first: "" }, &[], input)
            .await?
        {
            rows.push(tally_row(&row)?);
        }
        Ok(rows)
    }

    /// The tables that have rows in one period, or on an all-time board.
    pub async fn tables(&mut self, board: BoardId, period: Option<Millis>) -> Result<Vec<TableKey>> {
        let sql = "SELECT table_key FROM standings WHERE game = $1 AND board = $2 AND table_key >= $3 ORDER BY table_key LIMIT 1";
        let (mut from, mut tables) = (TableKey::new(period, []).to_string(), Vec::new());
        while let Some(row) = self.query(sql, &[Int(board.0), Text(&from)]).await?.pop() {
            let table = TableKey::from(row.get::<&str>(0)?);
            if table.period() != period {
                break;
            }
            // No key holds a control character, so this comes before every later one.
            from = format!("{table}\u{1}");
            tables.push(table);
        }
        Ok(tables)
    }

    /// The tables that belong in the sorted sets.
    pub async fn uncleared_tables(&mut self, board: &Board) -> Result<Vec<TableKey>> {
        if board.ranking.schedule.is_none() {
            return self.tables(board.id, None).await;
        }
        let mut tables = Vec::new();
        for period in self.uncleared_periods(board.id).await? {
            tables.extend(self.tables(board.id, Some(period.start)).await?);
        }
        Ok(tables)
    }

    pub async fn segments(&mut self, board: BoardId) -> Result<Vec<TableKey>> {
        let rows = self
            .query(
                "SELECT segment FROM segments WHERE game = $1 AND board = $2 ORDER BY segment",
                &[Int(board.0)],
            )
            .await?;
        rows.iter().map(|row| Ok(row.get::<&str>(0)?.into())).collect()
    }

    /// One table's listed rows for a run of player numbers.
    pub async fn listed_among(
        &mut self,
        board: BoardId,
        table: &TableKey,
        players: RangeInclusive<PlayerNumber>,
    ) -> Result<Vec<ListedRow>> {
        let sql = format!(
            "SELECT table_key, player, {PLAYER_NAME}, tally FROM standings t
             WHERE game = $1 AND board = $2 AND table_key = $3 AND player BETWEEN $4 AND $5 AND listed <> 0"
        );
        let params = [Int(board.0), Text(table.as_str()), Int(players.start().0), Int(players.end().0)];
        self.query(&sql, &params).await?.iter().map(listed_row).collect()
    }

    pub async fn drop_board(&mut self, board: BoardId) -> Result<()> {
        for change in [
            "DELETE FROM standings",
            "DELETE FROM segments",
            "DELETE FROM periods",
            "UPDATE copies SET state = 2",
        ] {
            self.query(&format!("{change} WHERE game = $1 AND board = $2"), &[Int(board.0)]).await?;
        }
        Ok(())
    }
}
