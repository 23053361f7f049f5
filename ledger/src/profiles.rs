//! What is shown of each player. It is beside the log, since no rank rests on it, and goes by the hash of a name.

use scoregate_model::IdHash;

use crate::sql::Param::{Bytes, Int, Text};
use crate::sql::{Input, Lookup};
use crate::{GameLog, Result, Session};

/// The numbers of the last change, and of the last that took a profile away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct ProfileClock {
    pub changed: i64,
    pub wiped: i64,
}

impl Session {
    pub async fn profile_clock(&mut self) -> Result<ProfileClock> {
        Ok(self
            .query("SELECT changed, wiped FROM profile_clocks WHERE game = $1", &[])
            .await?
            .pop()
            .unwrap_or_default())
    }

    /// In JSON, one for each name.
    pub async fn profiles(&mut self, names: &[IdHash]) -> Result<Vec<Option<String>>> {
        let lookup =
            Lookup { select: "i.n, t.body", table: "profiles", matching: "t.name_hash = i.hash", first: "" };
        let input = Input::default()
            .ints("n", 0..names.len() as i64)
            .blobs("hash", names.iter().map(|name| name.0.to_vec()));
        let mut found = vec![None; names.len()];
        for (place, body) in self.lookup::<(i64, String)>(lookup, &[], input).await? {
            found[place as usize] = Some(body);
        }
        Ok(found)
    }

    pub async fn profiles_changed_since(&mut self, change: i64) -> Result<Vec<(IdHash, String)>> {
        let rows = self
            .query::<(Vec<u8>, String)>(
                "SELECT name_hash, body FROM profiles WHERE game = $1 AND changed > $2",
                &[Int(change)],
            )
            .await?;
        Ok(rows.into_iter().filter_map(|(name, body)| Some((IdHash(name.try_into().ok()?), body))).collect())
    }

    /// Its row stays locked until the commit, so changes are numbered in the order in which they can be seen.
    async fn next_profile_change(&mut self) -> Result<i64> {
        let sql = "INSERT INTO profile_clocks (game, changed, wiped) VALUES ($1, 1, 0)
            ON CONFLICT (game) DO UPDATE SET changed = profile_clocks.changed + 1 RETURNING changed";
        Ok(self.column(sql, &[]).await?.pop().unwrap_or_default())
    }

    /// In a transaction. False if there was none.
    pub async fn wipe_profile(&mut self, name: IdHash) -> Result<bool> {
        if self.profiles(&[name]).await?[0].is_none() {
            return Ok(false);
        }
        let change = self.next_profile_change().await?;
        self.execute("UPDATE profile_clocks SET wiped = $2 WHERE game = $1", &[Int(change)]).await?;
        self.execute(
            "DELETE FROM profiles WHERE name_hash = $2 AND game + 0 = $1 RETURNING game",
            &[Bytes(&name.0)],
        )
        .await
    }
}

impl GameLog {
    pub async fn set_profile(&self, name: IdHash, json: &str) -> Result<()> {
        let mut session = self.write_in_background().await?;
        let change = session.next_profile_change().await?;
        let sql = "INSERT INTO profiles (game, changed, name_hash, body) VALUES ($1, $2, $3, $4)
            ON CONFLICT (name_hash) DO UPDATE SET changed = $2, body = $4";
        session.commit_one(sql, &[Int(change), Bytes(&name.0), Text(json)]).await.map(drop)
    }
}
