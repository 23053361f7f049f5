//! Ranked copies of a period's tables: settlements' revisions, and snapshots.

use scoregate_model::{BoardId, Millis, PlayerNumber, Seq, Standing, TableKey};
use serde::{Deserialize, Serialize};

use crate::sql::Param::{Bytes, Int, MaybeInt, Text};
use crate::sql::{Input, Insert, pack_tightly};
use crate::{GameLog, LedgerError, Patch, Result, Session, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyId(pub(crate) i64);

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
    /// The copy that holds its rows, which is an earlier one if it is stored as a patch.
    pub base: CopyId,
    pub patch_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopiedRow {
    /// Its position in its table, from 1, whatever the board's style of rank.
    pub place: u64,
    pub rank: u64,
    pub number: PlayerNumber,
    pub standing: Standing,
}

impl GameLog {
    pub async fn begin_copy(&self, series: Series, now: Millis) -> Result<CopyId> {
        let sql = "INSERT INTO copies (game, board, period_key, is_snapshot, touched_at) VALUES ($1, $2, $3, $4, $5) RETURNING id";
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
        rows: &[(&TableKey, &CopiedRow)],
        now: Millis,
    ) -> Result<()> {
        let input = Input::default()
            .ints("copy", rows.iter().map(|_| copy.0))
            .stored_keys(rows.iter().map(|(table, _)| *table))
            .ints("place", rows.iter().map(|(_, row)| row.place as i64))
            .ints("rank", rows.iter().map(|(_, row)| row.rank as i64))
            .ints("player", rows.iter().map(|(_, row)| row.number.0))
            .blobs("standing", rows.iter().map(|(_, row)| pack_tightly(&row.standing)));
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
                let own = "FROM copied_rows WHERE copy = $2 AND game = $1";
                let next =
                    format!("SELECT table_key, place {own} ORDER BY table_key, place LIMIT 1 OFFSET 5000");
                if let Some(kept) = session.query(&next, &[Int(id)]).await?.pop() {
                    // The first bound is implied, but only it ends the walk of the index.
                    let sql = format!("DELETE {own} AND table_key <= $3 AND (table_key, place) < ($3, $4)");
                    session.query(&sql, &[Int(id), Text(kept.get(0)?), Int(kept.get(1)?)]).await?;
                } else {
                    session.query(&format!("DELETE {own}"), &[Int(id)]).await?;
                    session.query("DELETE FROM copies WHERE id = $2 AND game = $1", &[Int(id)]).await?;
                }
                session.commit().await?;
            }
        }
        Ok(())
    }
}

impl Writer {
    /// Fails as `Outrun` if the copy was given up meanwhile.
    pub async fn publish_copy(&mut self, copy: &StoredCopy, patch: &Patch) -> Result<()> {
        let sql = "UPDATE copies SET state = 1, revision = $3, as_of_seq = $4, touched_at = $5, checksum = $6, base = $7, patch = $8
            WHERE id = $2 AND game = $1 AND state + 0 = 0 RETURNING id";
        let patch = pack_tightly(patch);
        let params = [
            Int(copy.id.0),
            Int(copy.revision),
            Int(copy.as_of_seq.0),
            Int(copy.touched_at.0),
            Text(&copy.checksum),
            MaybeInt(Some(copy.base.0).filter(|_| copy.base != copy.id)),
            Bytes(&patch),
        ];
        self.query(sql, &params).await?.pop().map(drop).ok_or(LedgerError::Outrun)
    }
}

impl Session {
    /// Newest first, with those that are still being made.
    pub async fn copies(&mut self, series: Series) -> Result<Vec<StoredCopy>> {
        let sql = "SELECT id, state, revision, as_of_seq, touched_at, checksum, coalesce(base, id), CAST(coalesce(length(patch), 0) AS BIGINT) FROM copies
                   WHERE board = $2 AND game = $1 AND period_key = $3 AND is_snapshot = $4 AND state < 2 ORDER BY id DESC";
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
                base: CopyId(row.get(6)?),
                patch_bytes: row.get::<i64>(7)? as u64,
            })
        });
        copies.collect()
    }
}
