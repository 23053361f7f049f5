//! Which segments exist. One does for as long as a counted result gives it a row in `standings`.

use std::collections::BTreeMap;

use scoregate_model::{BoardId, PlayerNumber, TableKey};

use crate::sql::Param::{Int, Key};
use crate::sql::{Input, Insert, Lookup, Session};
use crate::table_keys::TABLE_KEY;
use crate::{Result, Writer};

/// One segment of one period.
pub type Segment = (BoardId, TableKey);

/// Whether anybody is listed in the segment `t`.
const HAS_PLAYERS: &str = "(
    SELECT 1 FROM standings s
    WHERE s.game = $1 AND s.board = $2 AND s.table_key = t.table_key AND s.listed <> 0 LIMIT 1
) = 1";

/// The segments must be new.
pub(crate) fn insert(segments: &[Segment]) -> [Insert; 2] {
    let input = Input::default()
        .ints("board", segments.iter().map(|(board, _)| board.0))
        .keys("name", segments.iter().map(|(_, table)| table.segment()))
        .stored_keys(segments.iter().map(|(_, table)| table));
    [Insert { table: "segments", input, on_conflict: "ON CONFLICT DO NOTHING" }, count(segments, 1)]
}

fn count(segments: &[Segment], each: i64) -> Insert {
    let mut counts = BTreeMap::<_, i64>::new();
    segments.iter().for_each(|(board, table)| *counts.entry((*board, table.overall())).or_default() += each);
    let input = Input::default()
        .ints("board", counts.keys().map(|key| key.0.0))
        .texts("period_key", counts.keys().map(|key| key.1.as_str()))
        .ints("segments", counts.values().copied());
    let on_conflict = "ON CONFLICT (game, board, period_key) DO UPDATE SET segments = segment_counts.segments + excluded.segments";
    Insert { table: "segment_counts", input, on_conflict }
}

impl Session {
    /// Those of these that exist.
    pub async fn segments_among(&mut self, wanted: &[Segment]) -> Result<Vec<Segment>> {
        let matching = "t.game = $1 AND t.board = i.board AND t.table_key = i.table_key";
        let lookup =
            Lookup { select: &format!("t.board, {TABLE_KEY}"), table: "segments", matching, first: "" };
        let input = Input::default()
            .ints("board", wanted.iter().map(|(board, _)| board.0))
            .keys("table_key", wanted.iter().map(|(_, table)| table.as_str()));
        self.lookup(lookup, &[], input).await
    }

    /// How many segments lie beside a table of everybody.
    pub async fn segment_count(&mut self, board: BoardId, overall: &TableKey) -> Result<u64> {
        let sql = "SELECT segments FROM segment_counts WHERE game = $1 AND board = $2 AND period_key = $3";
        Ok(self.column::<i64>(sql, &[Int(board.0), Key(overall.as_str())]).await?.pop().unwrap_or(0) as u64)
    }

    /// The segments of a table's period that come after it, and in which somebody is listed.
    pub async fn segments_past(
        &mut self,
        board: BoardId,
        table: &TableKey,
        limit: u64,
    ) -> Result<Vec<TableKey>> {
        let [first, end] = table.overall().segment_bounds();
        let (from, past) = if table.is_segment() { (table, ">") } else { (&first, ">=") };
        let sql = format!(
            "SELECT {TABLE_KEY} FROM segments t
            WHERE game = $1 AND board = $2 AND table_key {past} $3 AND table_key < $4 AND {HAS_PLAYERS}
            ORDER BY table_key LIMIT $5"
        );
        let params = [Int(board.0), Key(from.as_str()), Key(end.as_str()), Int(limit as i64)];
        self.column(&sql, &params).await
    }

    /// As [`Self::segments_past`], over all periods, with each segment in just one of them.
    pub async fn segments_of_any_period(
        &mut self,
        board: BoardId,
        past: &TableKey,
        limit: u64,
    ) -> Result<Vec<TableKey>> {
        let in_bytes = if self.is_postgres() { r#"COLLATE "C""# } else { "" };
        let own = "FROM segments t WHERE t.board = $2 AND t.game + 0 = $1 AND t.name <> ''";
        // Each step is one probe, however many periods have the segment.
        let sql = format!(
            "WITH RECURSIVE found (step, name) AS (
                SELECT 0, CAST($3 AS TEXT) {in_bytes}
                UNION ALL
                SELECT step + 1, (SELECT t.name {own} AND t.name > found.name AND {HAS_PLAYERS} ORDER BY t.name LIMIT 1)
                FROM found WHERE found.name IS NOT NULL AND step < $4
            )
            SELECT (SELECT {TABLE_KEY} {own} AND t.name = found.name ORDER BY t.name LIMIT 1)
            FROM found WHERE step > 0 AND found.name IS NOT NULL ORDER BY step"
        );
        self.column(&sql, &[Int(board.0), Key(past.segment()), Int(limit as i64)]).await
    }
}

impl Writer {
    /// Deletes players' rows from segments, and each segment that this empties. It needs the head lock.
    pub async fn leave_segments(&mut self, rows: &[(Segment, PlayerNumber)]) -> Result<()> {
        let (own, mut emptied) = ("game = $1 AND board = $2 AND table_key = $3", Vec::new());
        for (segment @ (board, table), player) in rows {
            let params = [Int(board.0), Key(table.as_str()), Int(player.0)];
            self.execute(&format!("DELETE FROM standings WHERE {own} AND player = $4"), &params).await?;
            let sql = format!(
                "DELETE FROM segments WHERE {own} AND (SELECT 1 FROM standings WHERE {own} LIMIT 1) IS NULL RETURNING board"
            );
            emptied.extend(self.execute(&sql, &params[..2]).await?.then(|| segment.clone()));
        }
        self.insert(count(&emptied, -1)).await
    }
}
