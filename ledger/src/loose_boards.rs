//! Boards that have rows and are in no catalog: a new one until it is filled, and a dropped one until it is deleted.

use scoregate_model::{BoardId, Span};

use crate::sql::Param::{Int, Text};
use crate::{GameLog, Lease, Result, Session, Writer};

const ROWS_A_DELETE: i64 = 5_000;
const FILLING: &str = "filling";
const FILLING_LEASE: Span = Span(4_000);

/// Whose a loose board's rows are. Every write to them first checks that they still are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filler(i64);

const NOBODY: Filler = Filler(0);

impl Session {
    /// False unless it was `from`'s. Nobody else can take it until this transaction ends.
    pub async fn pass_filling(&mut self, board: BoardId, from: Filler, to: Filler) -> Result<bool> {
        let sql = "UPDATE loose_boards SET filler = $4 WHERE game = $1 AND board = $2 AND filler = $3 RETURNING board";
        self.execute(sql, &[Int(board.0), Int(from.0), Int(to.0)]).await
    }

    /// False if it was another's.
    pub async fn end_filling(&mut self, board: BoardId, filler: Filler) -> Result<bool> {
        let sql = "DELETE FROM loose_boards WHERE game = $1 AND board = $2 AND filler = $3 RETURNING board";
        self.execute(sql, &[Int(board.0), Int(filler.0)]).await
    }
}

impl Writer {
    /// No catalog may have the board.
    pub async fn begin_filling(&mut self, board: BoardId, filler: Filler) -> Result<()> {
        let sql = "INSERT INTO loose_boards (game, board, filler) VALUES ($1, $2, $3)
            ON CONFLICT (game, board) DO UPDATE SET filler = $3";
        self.execute(sql, &[Int(board.0), Int(filler.0)]).await.map(drop)
    }

    /// Its standings are deleted later.
    pub async fn drop_board(&mut self, board: BoardId) -> Result<()> {
        self.begin_filling(board, NOBODY).await
    }
}

impl GameLog {
    /// Keeps other fillers waiting, and the sweeper away.
    pub fn filling_lease(&self) -> Lease {
        Lease::new(self, FILLING.into(), FILLING_LEASE)
    }

    pub fn new_filler(&self) -> Filler {
        Filler(self.random() | 1)
    }

    /// Deletes a loose board's rows in short commits. False if it has passed to another.
    pub async fn empty_board(&self, board: BoardId, filler: Filler) -> Result<bool> {
        for (table, key) in [("standings", "table_key, player"), ("segments", "table_key, board")] {
            let own = format!("FROM {table} WHERE game = $1 AND board = $2 AND ({key}) > ($3, $4)");
            let mut past = Some((String::new(), 0));
            while let Some((name, number)) = past {
                let mut session = self.transaction().await?;
                if !session.pass_filling(board, filler, filler).await? {
                    return Ok(false);
                }
                let from = [Int(board.0), Text(&name), Int(number)];
                let last = format!("SELECT {key} {own} ORDER BY {key} LIMIT 1 OFFSET {ROWS_A_DELETE}");
                past = session.query::<(String, i64)>(&last, &from).await?.pop();
                let (bound, params) = match &past {
                    Some((name, number)) => (
                        format!("AND ({key}) <= ($5, $6)"),
                        [&from[..], &[Text(name), Int(*number)]].concat(),
                    ),
                    None => (String::new(), from.into()),
                };
                session.commit_one(&format!("DELETE {own} {bound}"), &params).await?;
            }
        }
        let mut session = self.transaction().await?;
        let is_own = session.pass_filling(board, filler, filler).await?;
        if is_own {
            session
                .execute("DELETE FROM segment_counts WHERE game = $1 AND board = $2", &[Int(board.0)])
                .await?;
        }
        session.commit().await.map(|()| is_own)
    }

    /// Deletes the boards that were dropped, or whose filler has fallen silent. True if there were any.
    pub async fn sweep_boards(&self) -> Result<bool> {
        let sql = "SELECT board, filler FROM loose_boards WHERE game = $1 AND (filler = 0 OR NOT EXISTS (
            SELECT 1 FROM leases WHERE game = $1 AND name = $2 AND held_until > $3
        ))";
        let found = self.read().await?.query(sql, &[Text(FILLING), Int(self.now().0)]).await?;
        for &(board, filler) in &found as &Vec<(BoardId, i64)> {
            let disown = "UPDATE loose_boards SET filler = 0 WHERE game = $1 AND board = $2 AND filler = $3";
            self.write_one(disown, &[Int(board.0), Int(filler)]).await?;
            if self.empty_board(board, NOBODY).await? {
                let mut session = self.transaction().await?;
                session.end_filling(board, NOBODY).await?;
                session.commit().await?;
            }
        }
        Ok(!found.is_empty())
    }
}
