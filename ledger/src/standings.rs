//! Every player's tally in every table.

use std::ops::RangeInclusive;

use scoregate_model::{BoardId, Player, PlayerNumber, Standing, TableKey, Tally};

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

fn listed_row(row: &Row) -> Result<ListedRow> {
    let standing = row.unpack::<Tally>(3)?.standing();
    Ok(ListedRow {
        table: row.get::<&str>(0)?.into(),
        number: PlayerNumber(row.get(1)?),
        player: row.get::<&str>(2)?.into(),
        standing: standing.ok_or_else(|| LedgerError::Corrupt("a listed total is out of range".into()))?,
    })
}

impl Session {
    /// These players' rows in one table of a board.
    pub async fn tallies(
        &mut self,
        board: BoardId,
        table: &TableKey,
        players: &[PlayerNumber],
    ) -> Result<Vec<TallyRow>> {
        let matching = "t.game = $1 AND t.board = $2 AND t.table_key = $3 AND t.player = i.player";
        let lookup =
            Lookup { select: "t.player, t.tally, t.listed", table: "standings", matching, first: "" };
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        let rows = self.lookup(lookup, &[Int(board.0), Text(table.as_str())], input).await?;
        let tallies = rows.iter().map(|row| {
            let (player, listed) = (PlayerNumber(row.get(0)?), row.get::<i64>(2)? != 0);
            Ok(TallyRow { board, table: table.clone(), player, tally: row.unpack_nullable(1)?, listed })
        });
        tallies.collect()
    }

    /// A page of a board's listed rows, by table and then player number, from after the row `after`.
    pub async fn listed(
        &mut self,
        board: BoardId,
        after: Option<&ListedRow>,
        limit: usize,
    ) -> Result<Vec<ListedRow>> {
        let (table, number) = after.map_or(("", 0), |row| (row.table.as_str(), row.number.0));
        let sql = format!(
            "SELECT table_key, player, {PLAYER_NAME}, tally FROM standings t
             WHERE game = $1 AND board = $2 AND (table_key, player) > ($3, $4) AND listed <> 0
             ORDER BY table_key, player LIMIT $5"
        );
        self.query(&sql, &[Int(board.0), Text(table), Int(number), Int(limit as i64)])
            .await?
            .iter()
            .map(listed_row)
            .collect()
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
        self.query("DELETE FROM standings WHERE game = $1 AND board = $2", &[Int(board.0)]).await.map(drop)
    }
}
