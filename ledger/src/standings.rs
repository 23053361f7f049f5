//! Every player's tally in every table.

use scoregate_model::{Board, BoardId, Catalog, Millis, PlayerNumber, TableKey, Tally};

use crate::sql::Param::{Int, Key};
use crate::sql::{Input, Insert, Lookup, Packed, Param, pack_tightly};
use crate::table_keys::TABLE_KEY;
use crate::{Result, Session};

#[derive(Clone, Debug, PartialEq)]
pub struct TallyRow {
    pub board: BoardId,
    pub table: TableKey,
    pub player: PlayerNumber,
    /// None once all their results there have stopped counting.
    pub tally: Option<Tally>,
    pub listed: bool,
}

pub type RowKey = (BoardId, TableKey, PlayerNumber);

impl TallyRow {
    pub fn key(&self) -> RowKey {
        (self.board, self.table.clone(), self.player)
    }
}

pub(crate) fn insert(rows: &[TallyRow]) -> Insert {
    // In the index's order, each row is found near the last.
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_unstable_by_key(|row| (row.board, &row.table, row.player));
    let input = Input::default()
        .ints("board", rows.iter().map(|row| row.board.0))
        .stored_keys(rows.iter().map(|row| &row.table))
        .ints("player", rows.iter().map(|row| row.player.0))
        .ints("listed", rows.iter().map(|row| i64::from(row.listed)))
        .blobs("tally", rows.iter().map(|row| row.tally.as_ref().map(pack_tightly)));
    let replace = "ON CONFLICT (game, board, table_key, player)
                       DO UPDATE SET listed = excluded.listed, tally = excluded.tally";
    Insert { table: "standings", input, on_conflict: replace }
}

impl Session {
    async fn tallies_matching(
        &mut self,
        matching: &str,
        params: &[Param<'_>],
        input: Input,
    ) -> Result<Vec<TallyRow>> {
        let select = &format!("t.board, {TABLE_KEY}, t.player, t.tally, t.listed <> 0");
        let rows =
            self.lookup(Lookup { select, table: "standings", matching, first: "" }, params, input).await?;
        let rows = rows.into_iter().map(|(board, table, player, tally, listed)| TallyRow {
            board,
            table,
            player,
            tally: Option::map(tally, |Packed(tally)| tally),
            listed,
        });
        Ok(rows.collect())
    }

    pub async fn tallies(&mut self, wanted: &[RowKey]) -> Result<Vec<TallyRow>> {
        let matching =
            "t.game = $1 AND t.board = i.board AND t.table_key = i.table_key AND t.player = i.player";
        let input = Input::default()
            .ints("board", wanted.iter().map(|key| key.0.0))
            .keys("table_key", wanted.iter().map(|key| key.1.as_str()))
            .ints("player", wanted.iter().map(|key| key.2.0));
        self.tallies_matching(matching, &[], input).await
    }

    /// These players' rows in every table of every board.
    pub async fn all_tallies(
        &mut self,
        catalog: &Catalog,
        players: &[PlayerNumber],
    ) -> Result<Vec<TallyRow>> {
        let all_time = catalog.all().filter(|board| board.ranking.schedule.is_none());
        let overall: Vec<_> = all_time
            .flat_map(|board| players.iter().map(|&player| (board.id, TableKey::OVERALL, player)))
            .collect();
        let mut rows = self.tallies(&overall).await?;
        let matching = "t.player = i.player AND t.game = $1 AND t.table_key <> ''";
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        rows.extend(self.tallies_matching(matching, &[], input).await?);
        rows.retain(|row| catalog.board_by_id(row.board).is_some());
        Ok(rows)
    }

    /// These players' rows in one period of a board.
    pub async fn tallies_in(
        &mut self,
        board: &Board,
        start: Millis,
        players: &[PlayerNumber],
    ) -> Result<Vec<TallyRow>> {
        let overall = TableKey::new(Some(start), []);
        let mut rows = self
            .tallies(&players.iter().map(|&player| (board.id, overall.clone(), player)).collect::<Vec<_>>())
            .await?;
        if !board.ranking.segment_by.is_empty() || board.is_of_groups() {
            let matching = "t.player = i.player AND t.game = $1 AND t.table_key <> '' AND t.board + 0 = $2
                AND t.table_key || '' >= $3 AND t.table_key || '' < $4";
            let [first, end] = overall.segment_bounds();
            let input = Input::default().ints("player", players.iter().map(|player| player.0));
            let params = [Int(board.id.0), Key(first.as_str()), Key(end.as_str())];
            rows.extend(self.tallies_matching(matching, &params, input).await?);
        }
        Ok(rows)
    }
}
