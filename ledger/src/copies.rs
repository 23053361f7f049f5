//! Ranked copies of a period's tables: settlements' revisions, and snapshots.

use scoregate_model::{FamilyId, Millis, PlayerNumber, Seq, Span, Standing, TableKey};
use serde::{Deserialize, Serialize};

use crate::sql::Param::{Bytes, Int, MaybeInt, Text};
use crate::sql::{Input, Insert, pack_tightly};
use crate::{GameLog, Lease, LedgerError, Patch, Result, Session, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct CopyId(pub(crate) i64);

/// One series of copies.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    pub board: FamilyId,
    pub period: Option<Millis>,
    pub is_snapshot: bool,
}

/// One that is ready to be published.
pub struct NewCopy {
    pub id: CopyId,
    pub as_of_seq: Seq,
    pub checksum: String,
    /// The copy that holds its rows, which may be itself, and how it differs from that.
    pub base: CopyId,
    pub patch: Patch,
}

/// One that has been published.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct StoredCopy {
    pub id: CopyId,
    pub revision: i64,
    pub as_of_seq: Seq,
    pub published_at: Millis,
    pub checksum: String,
    /// The copy that holds its rows, which is an earlier one if it is stored as a patch.
    pub base: CopyId,
    pub patch_bytes: i64,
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
    /// The one under which a period's copies are made. Any that is left unpublished without it is swept.
    pub fn copying_lease(&self, Series { board, period, .. }: Series, lasts: Span) -> Lease {
        Lease::new(self, format!("copy {board} {}", TableKey::new(period, [])), lasts)
    }

    pub async fn begin_copy(&self, series: Series) -> Result<CopyId> {
        let sql = "INSERT INTO copies (game, board, period_key, is_snapshot, touched_at) VALUES ($1, $2, $3, $4, 0) RETURNING id";
        let (mut session, period) = (self.transaction().await?, TableKey::new(series.period, []));
        let params = [Int(series.board.0), Text(period.as_str()), Int(series.is_snapshot.into())];
        let id = session.column(sql, &params).await?.pop();
        session.commit().await?;
        id.ok_or_else(|| LedgerError::corrupt("a copy got no id"))
    }

    /// Fails as `WriteConflict` if the copy was given up.
    pub async fn extend_copy(&self, copy: CopyId, rows: &[(&TableKey, &CopiedRow)]) -> Result<()> {
        let input = Input::default()
            .ints("copy", rows.iter().map(|_| copy.0))
            .stored_keys(rows.iter().map(|(table, _)| *table))
            .ints("place", rows.iter().map(|(_, row)| row.place as i64))
            .ints("rank", rows.iter().map(|(_, row)| row.rank as i64))
            .ints("player", rows.iter().map(|(_, row)| row.number.0))
            .blobs("standing", rows.iter().map(|(_, row)| pack_tightly(&row.standing)));
        let lock =
            "UPDATE copies SET state = 0 WHERE id = $2 AND game = $1 AND state + 0 = 0 RETURNING game AS id";
        let (mut session, insert) =
            (self.transaction().await?, Insert { table: "copied_rows", input, on_conflict: "" });
        let is_kept = session.insert_if(lock, &[Int(copy.0)], vec![insert]).await?;
        if is_kept { session.commit().await } else { Err(LedgerError::WriteConflict) }
    }

    pub async fn discard_snapshot(&self, copy: CopyId) -> Result<()> {
        let sql = "UPDATE copies SET state = 2 WHERE id = $2 AND game = $1 AND is_snapshot = 1";
        self.write_one(sql, &[Int(copy.0)]).await.map(drop)
    }

    /// Deletes discarded copies, and unpublished ones whose lease was let go, or ran out before `cutoff`.
    pub async fn sweep_copies(&self, cutoff: Millis) -> Result<()> {
        let stale = "SELECT id FROM copies c WHERE state <> 1 AND game = $1 AND (state = 2 OR NOT EXISTS (
            SELECT 1 FROM leases WHERE game = $1 AND name = 'copy ' || c.board || ' ' || c.period_key AND held_until >= $2
        ))";
        let found = self.read().await?.column(stale, &[Int(cutoff.0)]).await?;
        for id in found {
            loop {
                let mut session = self.transaction().await?;
                let discard =
                    "UPDATE copies SET state = 2 WHERE id = $2 AND game = $1 AND state + 0 <> 1 RETURNING id";
                if !session.execute(discard, &[Int(id)]).await? {
                    break;
                }
                let own = "FROM copied_rows WHERE copy = $2 AND game = $1";
                let next =
                    format!("SELECT table_key, place {own} ORDER BY table_key, place LIMIT 1 OFFSET 5000");
                if let Some((table, place)) = session.query::<(String, i64)>(&next, &[Int(id)]).await?.pop() {
                    // The first bound is implied, but only it ends the walk of the index.
                    let sql = format!("DELETE {own} AND table_key <= $3 AND (table_key, place) < ($3, $4)");
                    session.execute(&sql, &[Int(id), Text(&table), Int(place)]).await?;
                } else {
                    session.execute(&format!("DELETE {own}"), &[Int(id)]).await?;
                    session.execute("DELETE FROM copies WHERE id = $2 AND game = $1", &[Int(id)]).await?;
                }
                session.commit().await?;
            }
        }
        Ok(())
    }
}

impl Writer {
    /// Fails as `WriteConflict` if the copy was given up meanwhile.
    pub async fn publish_copy(&mut self, copy: &NewCopy, revision: i64, now: Millis) -> Result<()> {
        let sql = "UPDATE copies SET state = 1, revision = $3, as_of_seq = $4, touched_at = $5, checksum = $6, base = $7, patch = $8
            WHERE id = $2 AND game = $1 AND state + 0 = 0 RETURNING id";
        let patch = pack_tightly(&copy.patch);
        let params = [
            Int(copy.id.0),
            Int(revision),
            Int(copy.as_of_seq.0),
            Int(now.0),
            Text(&copy.checksum),
            MaybeInt(Some(copy.base.0).filter(|_| copy.base != copy.id)),
            Bytes(&patch),
        ];
        self.execute(sql, &params).await?.then_some(()).ok_or(LedgerError::WriteConflict)
    }
}

impl Session {
    /// Newest first.
    pub async fn copies(&mut self, series: Series) -> Result<Vec<StoredCopy>> {
        let sql = "SELECT id, revision, as_of_seq, touched_at AS published_at, checksum, coalesce(base, id) AS base,
                CAST(coalesce(length(patch), 0) AS BIGINT) AS patch_bytes
            FROM copies WHERE board = $2 AND game = $1 AND period_key = $3 AND is_snapshot = $4 AND state + 0 = 1
            ORDER BY revision DESC";
        let period = TableKey::new(series.period, []);
        self.query(sql, &[Int(series.board.0), Text(period.as_str()), Int(series.is_snapshot.into())]).await
    }
}
