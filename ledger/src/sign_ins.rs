//! The console's sign-ins, kept here so that every gateway knows them. They belong to no game, so
//! `$1` carries a time.

use scoregate_model::Millis;

use crate::sql::Param::Bytes;
use crate::{Ledger, Result, Session};

impl Ledger {
    pub async fn sign_in(
        &self,
        token_hash: &[u8],
        key_hash: &[u8],
        now: Millis,
        expires_at: Millis,
    ) -> Result<()> {
        let mut session = Session::new(self.transaction().await?, now.0);
        session.query("DELETE FROM sign_ins WHERE expires_at <= $1", &[]).await?;
        session.game = expires_at.0;
        let sql = "INSERT INTO sign_ins (expires_at, token_hash, key_hash) VALUES ($1, $2, $3)";
        session.query(sql, &[Bytes(token_hash), Bytes(key_hash)]).await?;
        session.commit().await
    }

    /// The hash of the key that signed in.
    pub async fn signed_in(&self, token_hash: &[u8], now: Millis) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT key_hash FROM sign_ins WHERE expires_at > $1 AND token_hash = $2";
        let rows = Session::new(self.reader().await?, now.0).query(sql, &[Bytes(token_hash)]).await?;
        rows.first().map(|row| row.get(0)).transpose()
    }

    pub async fn sign_out(&self, token_hash: &[u8], now: Millis) -> Result<()> {
        let mut session = Session::new(self.transaction().await?, now.0);
        session
            .query("DELETE FROM sign_ins WHERE expires_at <= $1 OR token_hash = $2", &[Bytes(token_hash)])
            .await?;
        session.commit().await
    }
}
