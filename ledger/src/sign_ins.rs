//! The console's sign-ins, kept here so that every gateway knows them. They belong to no game, so
//! `$1` carries a time.

use scoregate_model::Span;

use crate::sql::Param::Bytes;
use crate::{Ledger, Result, Session};

pub struct SignIns(pub Ledger);

impl SignIns {
    pub async fn begin(&self, token_hash: &[u8], key_hash: &[u8], lasts: Span) -> Result<()> {
        // This also clears away those that have run out.
        self.end(token_hash).await?;
        let sql = "INSERT INTO sign_ins (expires_at, token_hash, key_hash) VALUES ($1, $2, $3)";
        let session = Session::new(self.0.writer().await?, (self.0.host.now() + lasts).0);
        session.commit_one(sql, &[Bytes(token_hash), Bytes(key_hash)]).await.map(drop)
    }

    /// The hash of the key that signed in.
    pub async fn find(&self, token_hash: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT key_hash FROM sign_ins WHERE expires_at > $1 AND token_hash = $2";
        let mut session = Session::new(self.0.reader().await?, self.0.host.now().0);
        Ok(session.column(sql, &[Bytes(token_hash)]).await?.pop())
    }

    pub async fn end(&self, token_hash: &[u8]) -> Result<()> {
        let sql = "DELETE FROM sign_ins WHERE expires_at <= $1 OR token_hash = $2";
        let session = Session::new(self.0.writer().await?, self.0.host.now().0);
        session.commit_one(sql, &[Bytes(token_hash)]).await.map(drop)
    }
}
