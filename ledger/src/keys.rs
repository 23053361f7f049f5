//! Keys, kept here so that every gateway knows them. They belong to no game, so `$1` carries the time.

use scoregate_model::Millis;

use crate::sql::Param::{self, Int, Text};
use crate::{Ledger, Result, Session};

#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct KeyRow {
    pub name: String,
    /// As the gateway wrote them.
    pub settings: String,
    /// Only a gateway whose configuration has it lets it in.
    pub in_file: bool,
    pub created_at: Millis,
    pub expires_at: Option<Millis>,
    pub revoked_at: Option<Millis>,
}

pub struct StoredKeys(pub Ledger);

impl StoredKeys {
    pub async fn all(&self) -> Result<Vec<KeyRow>> {
        let sql = "SELECT name, settings, in_file <> 0 AS in_file, created_at, expires_at, revoked_at FROM keys WHERE $1 <> 0 ORDER BY name";
        Session::new(self.0.reader().await?, 1).query(sql, &[]).await
    }

    async fn write(&self, sql: &str, params: &[Param<'_>]) -> Result<bool> {
        Session::new(self.0.writer().await?, self.0.host.now().0).commit_one(sql, params).await
    }

    /// False if the name is taken. A file's key takes the place of the same file's, unless that is revoked.
    pub async fn add(
        &self,
        name: &str,
        (settings, expires_at): (&str, Option<Millis>),
        in_file: bool,
    ) -> Result<bool> {
        let sql = "INSERT INTO keys (created_at, name, settings, in_file, expires_at) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (name) DO UPDATE SET settings = $3 WHERE keys.in_file = 1 AND $4 = 1 AND keys.revoked_at IS NULL RETURNING name";
        self.write(
            sql,
            &[Text(name), Text(settings), Int(in_file.into()), Param::MaybeInt(expires_at.map(|at| at.0))],
        )
        .await
    }

    /// False if it has expired already.
    pub async fn expire(&self, name: &str, at: Millis) -> Result<bool> {
        let sql = "UPDATE keys SET expires_at = $3 WHERE name = $2 AND (expires_at IS NULL OR expires_at > $1) RETURNING name";
        self.write(sql, &[Text(name), Int(at.0)]).await
    }

    pub async fn revoke(&self, name: &str) -> Result<()> {
        self.write("UPDATE keys SET revoked_at = $1 WHERE name = $2 AND revoked_at IS NULL", &[Text(name)])
            .await
            .map(drop)
    }
}
