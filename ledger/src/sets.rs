//! The rows of sorted sets that are kept in SQL. The ranker gives their bytes a meaning.

use std::ops::Bound;

use scoregate_model::TableKey;

use crate::sql::Param::{Bytes, Int, Key, Text};
use crate::sql::{Input, Insert, Lookup};
use crate::table_keys::TABLE_KEY;
use crate::{GameLog, Result, Session};

const DROPS_A_COMMIT: i64 = 250;
const DELETES_A_COMMIT: i64 = 2_000;

/// Random, and so unique among all games.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SetId(pub i64);

impl SetId {
    /// The key of one of its rows. `kind` must be below 0xff.
    pub fn key(self, kind: u8, rest: &[u8]) -> Vec<u8> {
        [&self.0.to_be_bytes(), &[kind][..], rest].concat()
    }
}

#[derive(Clone)]
pub struct StoredSet {
    pub id: SetId,
    pub table: TableKey,
    pub root: Vec<u8>,
}

impl GameLog {
    /// Its sets are deleted later.
    pub async fn drop_shard(&self, shard: &str) -> Result<()> {
        self.write_one("DELETE FROM set_states WHERE name = $2 AND game = $1", &[Text(shard)]).await?;
        loop {
            let mut session = self.write_in_background().await?;
            let sql = "SELECT id FROM sets WHERE shard = $2 AND game = $1 ORDER BY table_key LIMIT $3";
            let ids: Vec<i64> = session.column(sql, &[Text(shard), Int(DROPS_A_COMMIT)]).await?;
            if ids.is_empty() {
                return Ok(());
            }
            session.drop_sets(ids.into_iter().map(SetId)).await?;
            session.commit().await?;
        }
    }

    /// In short commits.
    pub async fn delete_dropped_sets(&self) -> Result<()> {
        loop {
            let sql = "SELECT id FROM sets WHERE shard IS NULL AND game = $1 LIMIT $2";
            let ids: Vec<i64> = self.read().await?.column(sql, &[Int(DROPS_A_COMMIT)]).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let (mut session, mut room) = (self.write_in_background().await?, DELETES_A_COMMIT);
            for id in ids {
                let [first, end] = [0, 0xff].map(|kind| SetId(id).key(kind, &[]));
                let sql = "SELECT key FROM set_rows WHERE key >= $2 AND key < $3 AND game = $1 ORDER BY key LIMIT $4";
                let keys: Vec<Vec<u8>> =
                    session.column(sql, &[Bytes(&first), Bytes(&end), Int(room)]).await?;
                room -= keys.len() as i64;
                session.write_set_rows(keys.into_iter().map(|key| (key, None)).collect()).await?;
                if room == 0 {
                    break;
                }
                session.execute("DELETE FROM sets WHERE id = $2 AND game = $1", &[Int(id)]).await?;
            }
            session.commit().await?;
        }
    }
}

impl Session {
    /// What is kept for a shard or a registry as a whole.
    pub async fn set_state(&mut self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self
            .column("SELECT state FROM set_states WHERE name = $2 AND game = $1", &[Text(name)])
            .await?
            .pop())
    }

    /// False unless it was `old`. Until this session ends, no other can swap it.
    pub async fn swap_set_state(&mut self, name: &str, old: Option<&[u8]>, new: &[u8]) -> Result<bool> {
        let Some(old) = old else {
            let sql = "INSERT INTO set_states (game, name, state) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING game";
            return self.execute(sql, &[Text(name), Bytes(new)]).await;
        };
        let sql =
            "UPDATE set_states SET state = $3 WHERE name = $2 AND game = $1 AND state = $4 RETURNING game";
        self.execute(sql, &[Text(name), Bytes(new), Bytes(old)]).await
    }

    /// Those of these tables that have members.
    pub async fn sets(
        &mut self,
        shard: &str,
        tables: impl Iterator<Item = &TableKey>,
    ) -> Result<Vec<StoredSet>> {
        let (select, matching) = (
            &format!("t.id, {TABLE_KEY}, t.root"),
            "t.shard = $2 AND t.table_key = i.table_key AND t.game = $1",
        );
        let input = Input::default().keys("table_key", tables.map(TableKey::as_str));
        let rows =
            self.lookup(Lookup { select, table: "sets", matching, first: "" }, &[Text(shard)], input).await?;
        Ok(rows.into_iter().map(|(id, table, root)| StoredSet { id: SetId(id), table, root }).collect())
    }

    pub async fn set_names(
        &mut self,
        shard: &str,
        (from, to): (Bound<&TableKey>, Bound<&TableKey>),
        limit: usize,
    ) -> Result<Vec<TableKey>> {
        let mut sql = format!("SELECT {TABLE_KEY} FROM sets t WHERE shard = $2 AND game = $1");
        let mut params = vec![Text(shard), Int(limit as i64)];
        for (bound, sign) in [(from, ">"), (to, "<")] {
            let (Bound::Included(table) | Bound::Excluded(table)) = bound else { continue };
            params.push(Key(table.as_str()));
            let or_equal = if matches!(bound, Bound::Included(_)) { "=" } else { "" };
            sql += &format!(" AND table_key {sign}{or_equal} ${}", params.len() + 1);
        }
        self.column(&(sql + " ORDER BY table_key LIMIT $3"), &params).await
    }

    pub async fn put_sets(&mut self, shard: &str, sets: Vec<StoredSet>) -> Result<()> {
        let input = Input::default()
            .ints("id", sets.iter().map(|set| set.id.0))
            .texts("shard", sets.iter().map(|_| shard))
            .stored_keys(sets.iter().map(|set| &set.table))
            .blobs("root", sets.into_iter().map(|set| set.root));
        self.insert(Insert {
            table: "sets",
            input,
            on_conflict: "ON CONFLICT (id) DO UPDATE SET root = excluded.root",
        })
        .await
    }

    /// Their rows are deleted later.
    pub async fn drop_sets(&mut self, ids: impl Iterator<Item = SetId>) -> Result<()> {
        let sql = format!(
            "UPDATE sets SET shard = NULL, table_key = '', long_key = NULL WHERE game = $1 AND id {}",
            self.among_input("id")
        );
        self.query_each::<()>(&sql, &[], Input::default().ints("id", ids.map(|id| id.0))).await.map(drop)
    }

    /// One value or None for each key.
    pub async fn set_rows(&mut self, keys: Vec<Vec<u8>>) -> Result<Vec<Option<Vec<u8>>>> {
        let mut values = vec![None; keys.len()];
        let lookup = Lookup {
            select: "i.n, t.value",
            table: "set_rows",
            matching: "t.key = i.key AND t.game = $1",
            first: "",
        };
        let input = Input::default().ints("n", 0..keys.len() as i64).blobs("key", keys.into_iter());
        for (place, value) in self.lookup::<(i64, _)>(lookup, &[], input).await? {
            values[place as usize] = Some(value);
        }
        Ok(values)
    }

    /// None deletes a row.
    pub async fn write_set_rows(&mut self, mut rows: Vec<(Vec<u8>, Option<Vec<u8>>)>) -> Result<()> {
        rows.sort_unstable();
        let gone = rows.extract_if(.., |row| row.1.is_none()).map(|row| row.0);
        let (gone, among) = (Input::default().blobs("key", gone), self.among_input("key"));
        self.query_each::<()>(&format!("DELETE FROM set_rows WHERE game = $1 AND key {among}"), &[], gone)
            .await?;
        let (keys, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let input = Input::default().blobs("key", keys.into_iter()).blobs("value", values.into_iter());
        let on_conflict = "ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        self.insert(Insert { table: "set_rows", input, on_conflict }).await
    }
}
