//! Ranked copies of a period's tables: settlements' revisions, and snapshots.

use scoregate_model::{BoardId, Millis, Player, PlayerNumber, Seq, Standing, TableKey};

use crate::log::{PLAYER_NAME, name};
use crate::sql::Param::{Int, Text};
use crate::sql::{Input, Insert, Lookup, pack_tightly};
use crate::{GameLog, LedgerError, Result, Session, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyId(i64);

/// One series of copies.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub board: BoardId,
    pub period: Option<Millis>,
    pub is_snapshot: bool,
}

#[derive(Clone, Debug)]
pub struct StoredCopy {
    pub id: CopyId,
    pub is_published: bool,
    pub revision: i64,
    pub as_of_seq: Seq,
    /// When it was published, or last heard of.
    pub touched_at: Millis,
    pub checksum: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CopiedRow {
    /// Its position in its table, from 1, whatever the board's style of rank.
    pub place: u64,
    pub rank: u64,
    pub number: PlayerNumber,
    pub standing: Standing,
}

/// A row of one copy whose rank is another in a second copy, or that the second lacks.
#[derive(Clone, Debug)]
pub struct MovedRow {
    pub place: u64,
    pub player: Option<Player>,
    pub rank: u64,
    pub other_rank: Option<u64>,
}

impl GameLog {
    pub async fn begin_copy(&self, series: Series, now: Millis) -> Result<CopyId> {
        let sql = "INSERT INTO copies (game, board, period, is_snapshot, touched_at) VALUES ($1, $2, $3, $4, $5) RETURNING id";
        let (mut session, period) = (self.transaction().await?, TableKey::new(series.period, []));
        let row = session
            .query(
                sql,
                &[Int(series.board.0), Text(period.as_str()), Int(series.is_snapshot.into()), Int(now.0)],
            )
            .await?
            .pop();
        session.commit().await?;
        row.ok_or_else(|| LedgerError::Corrupt("a copy got no id".into()))?.get(0).map(CopyId)
    }

    /// Adds rows, and shows that the copy is still being made. Fails as `Outrun` if it was given up.
    pub async fn extend_copy(
        &self,
        copy: CopyId,
        table: &TableKey,
        rows: &[CopiedRow],
        now: Millis,
    ) -> Result<()> {
        let input = Input::default()
            .ints("copy", rows.iter().map(|_| copy.0))
            .texts("table_key", rows.iter().map(|_| table.as_str()))
            .ints("place", rows.iter().map(|row| row.place as i64))
            .ints("rank", rows.iter().map(|row| row.rank as i64))
            .ints("player", rows.iter().map(|row| row.number.0))
            .blobs("standing", rows.iter().map(|row| pack_tightly(&row.standing)));
        let touch = "UPDATE copies SET touched_at = $3 WHERE id = $2 AND game = $1 AND state + 0 = 0 RETURNING game AS id";
        let mut session = self.transaction().await?;
        let is_kept = session
            .insert_if(
                touch,
                &[Int(copy.0), Int(now.0)],
                vec![Insert { table: "copied_rows", input, on_conflict: "" }],
            )
            .await?;
        if is_kept { session.commit().await } else { Err(LedgerError::Outrun) }
    }

    /// Gives up a copy that is being made, or a snapshot. A published revision is never touched.
    pub async fn discard_copy(&self, copy: CopyId) -> Result<()> {
        let mut session = self.transaction().await?;
        session.query("UPDATE copies SET state = 2 WHERE id = $2 AND game = $1 AND (state + 0 = 0 OR is_snapshot = 1)", &[Int(copy.0)]).await?;
        session.commit().await
    }

    /// Deletes discarded copies, and those whose maker has not been heard of since `cutoff`.
    pub async fn sweep_copies(&self, cutoff: Millis) -> Result<()> {
        let stale = "SELECT id FROM copies WHERE state <> 1 AND game = $1 AND (state = 2 OR touched_at < $2)";
        let found = self.read().await?.query(stale, &[Int(cutoff.0)]).await?;
        for id in found.iter().map(|row| row.get(0)).collect::<Result<Vec<i64>>>()? {
            loop {
                let mut session = self.transaction().await?;
                if session.query("UPDATE copies SET state = 2 WHERE id = $2 AND game = $1 AND state + 0 <> 1 RETURNING id", &[Int(id)]).await?.is_empty() {
                    break;
                }
                let next = "SELECT table_key, place FROM copied_rows WHERE copy = $2 AND game = $1 ORDER BY table_key, place LIMIT 1";
                match session.query(next, &[Int(id)]).await?.pop() {
                    Some(first) => {
                        let sql = "DELETE FROM copied_rows WHERE copy = $2 AND game = $1 AND table_key = $3 AND place < $4 + 5000";
                        let (table, place): (String, _) = (first.get(0)?, first.get(1)?);
                        session.query(sql, &[Int(id), Text(&table), Int(place)]).await?
                    }
                    None => {
                        session.query("DELETE FROM copies WHERE id = $2 AND game = $1", &[Int(id)]).await?
                    }
                };
                session.commit().await?;
            }
        }
        Ok(())
    }
}

impl Writer {
    /// Fails as `Outrun` if the copy was given up meanwhile.
    pub async fn publish_copy(&mut self, copy: &StoredCopy) -> Result<()> {
        let sql = "UPDATE copies SET state = 1, revision = $3, as_of_seq = $4, touched_at = $5, checksum = $6
                   WHERE id = $2 AND game = $1 AND state + 0 = 0 RETURNING id";
        let params = [
            Int(copy.id.0),
            Int(copy.revision),
            Int(copy.as_of_seq.0),
            Int(copy.touched_at.0),
            Text(&copy.checksum),
        ];
        self.query(sql, &params).await?.pop().map(drop).ok_or(LedgerError::Outrun)
    }
}

impl Session {
    /// Newest first, with those that are still being made.
    pub async fn copies(&mut self, series: Series) -> Result<Vec<StoredCopy>> {
        let sql = "SELECT id, state, revision, as_of_seq, touched_at, checksum FROM copies
                   WHERE board = $2 AND game = $1 AND period = $3 AND is_snapshot = $4 AND state < 2 ORDER BY id DESC";
        let period = TableKey::new(series.period, []);
        let rows = self
            .query(sql, &[Int(series.board.0), Text(period.as_str()), Int(series.is_snapshot.into())])
            .await?;
        let copies = rows.iter().map(|row| {
            Ok(StoredCopy {
                id: CopyId(row.get(0)?),
                is_published: row.get::<i64>(1)? == 1,
                revision: row.get(2)?,
                as_of_seq: Seq(row.get(3)?),
                touched_at: Millis(row.get(4)?),
                checksum: row.get(5)?,
            })
        });
        copies.collect()
    }

    pub async fn copied_total(&mut self, copy: CopyId, table: &TableKey) -> Result<u64> {
        let sql = "SELECT place FROM copied_rows WHERE copy = $2 AND game = $1 AND table_key = $3 ORDER BY place DESC LIMIT 1";
        self.query(sql, &[Int(copy.0), Text(table.as_str())])
            .await?
            .first()
            .map_or(Ok(0), |row| row.get::<i64>(0).map(|place| place as u64))
    }

    /// Each with its player's name, unless that was erased.
    pub async fn copied_rows(
        &mut self,
        copy: CopyId,
        table: &TableKey,
        after: u64,
        limit: u64,
    ) -> Result<Vec<(CopiedRow, Option<Player>)>> {
        let sql = format!(
            "SELECT place, rank, player, standing, {PLAYER_NAME} FROM copied_rows t
             WHERE copy = $2 AND table_key = $3 AND place > $4 ORDER BY place LIMIT $5"
        );
        let rows = self
            .query(&sql, &[Int(copy.0), Text(table.as_str()), Int(after as i64), Int(limit as i64)])
            .await?;
        let copied = rows.iter().map(|row| {
            let (place, rank) = (row.get::<i64>(0)? as u64, row.get::<i64>(1)? as u64);
            Ok((
                CopiedRow { place, rank, number: PlayerNumber(row.get(2)?), standing: row.unpack(3)? },
                name(row, 4)?,
            ))
        });
        copied.collect()
    }

    pub async fn copied_ranks(
        &mut self,
        copy: CopyId,
        table: &TableKey,
        players: &[PlayerNumber],
    ) -> Result<Vec<(PlayerNumber, u64)>> {
        let matching = "t.player = i.player AND t.copy = $2 AND t.table_key = $3 AND t.game = $1";
        let lookup = Lookup { select: "t.player, t.rank", table: "copied_rows", matching, first: "" };
        let input = Input::default().ints("player", players.iter().map(|player| player.0));
        let rows = self.lookup(lookup, &[Int(copy.0), Text(table.as_str())], input).await?;
        rows.iter().map(|row| Ok((PlayerNumber(row.get(0)?), row.get::<i64>(1)? as u64))).collect()
    }

    /// With `only_absent`, just the rows that `other` lacks.
    pub async fn moved_rows(
        &mut self,
        [copy, other]: [CopyId; 2],
        table: &TableKey,
        only_absent: bool,
        (after, limit): (u64, u64),
    ) -> Result<Vec<MovedRow>> {
        let other_rank = "(SELECT o.rank FROM copied_rows o WHERE o.player = t.player AND o.copy = $3 AND o.table_key = $4)";
        let differs = if only_absent {
            format!("{other_rank} IS NULL")
        } else {
            format!("coalesce({other_rank}, 0) <> t.rank")
        };
        let sql = format!(
            "SELECT place, {PLAYER_NAME}, rank, {other_rank} FROM copied_rows t
             WHERE copy = $2 AND table_key = $4 AND place > $5 AND {differs} ORDER BY place LIMIT $6"
        );
        let rows = self
            .query(
                &sql,
                &[Int(copy.0), Int(other.0), Text(table.as_str()), Int(after as i64), Int(limit as i64)],
            )
            .await?;
        let moved = rows.iter().map(|row| {
            let other_rank = row.get::<Option<i64>>(3)?.map(|rank| rank as u64);
            Ok(MovedRow {
                place: row.get::<i64>(0)? as u64,
                player: name(row, 1)?,
                rank: row.get::<i64>(2)? as u64,
                other_rank,
            })
        });
        moved.collect()
    }
}
