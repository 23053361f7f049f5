//! The console's sign-ins, kept here so that every gateway knows them. They belong to no game, so
//! `$1` carries a time.

use scoregate_model::Span;

use crate::sql::Param::{Bytes, Text};
use crate::{Ledger, Result, Session};

pub struct SignIns(pub Ledger);

impl SignIns {
    /// For a key, or with an empty hash, for a person.
    pub async fn begin(
        &self,
        token_hash: &[u8],
        (key_hash, person): (&[u8], &str),
        lasts: Span,
    ) -> Result<()> {
        // This also clears away those that have run out.
        self.end(token_hash).await?;
        let sql = "INSERT INTO sign_ins (expires_at, token_hash, key_hash, person) VALUES ($1, $2, $3, $4)";
        let session = Session::new(self.0.writer().await?, (self.0.host.now() + lasts).0);
        session.commit_one(sql, &[Bytes(token_hash), Bytes(key_hash), Text(person)]).await.map(drop)
    }

    /// As they were given to [`Self::begin`].
    pub async fn find(&self, token_hash: &[u8]) -> Result<Option<(Vec<u8>, String)>> {
        let sql =
            "SELECT key_hash, coalesce(person, '') FROM sign_ins WHERE expires_at > $1 AND token_hash = $2";
        let mut session = Session::new(self.0.reader().await?, self.0.host.now().0);
        Ok(session.query(sql, &[Bytes(token_hash)]).await?.pop())
    }

    pub async fn end(&self, token_hash: &[u8]) -> Result<()> {
        let sql = "DELETE FROM sign_ins WHERE expires_at <= $1 OR token_hash = $2";
        let session = Session::new(self.0.writer().await?, self.0.host.now().0);
        session.commit_one(sql, &[Bytes(token_hash)]).await.map(drop)
    }
}
