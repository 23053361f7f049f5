//! The console's sign-ins. Each is a token that stands for a key, and the ledger holds only the hashes of both.

use std::sync::Arc;

use scoregate_engine::{EngineError, SignIns};
use scoregate_model::Span;
use sha2::{Digest, Sha256};

use super::keys::{Key, Keys, new_secret};

const SIGN_IN_LASTS: Span = Span(12 * 3_600_000);

pub struct Sessions {
    stored: SignIns,
    /// Stands in for a token on a gateway without keys.
    pub open_token: String,
}

impl Sessions {
    pub(crate) fn new(stored: SignIns) -> Self {
        Self { stored, open_token: new_secret().0 }
    }

    /// Returns the token for a key's secret.
    pub async fn begin(&self, secret: &str) -> Result<String, EngineError> {
        let (token, _) = new_secret();
        self.stored.begin(&Sha256::digest(&token), &Sha256::digest(secret), SIGN_IN_LASTS).await?;
        Ok(token)
    }

    pub async fn key(&self, token: &str, keys: &Keys) -> Result<Option<Arc<Key>>, EngineError> {
        Ok(self.stored.find(&Sha256::digest(token)).await?.and_then(|hash| keys.by_hash(&hash).cloned()))
    }

    pub async fn end(&self, token: &str) -> Result<(), EngineError> {
        Ok(self.stored.end(&Sha256::digest(token)).await?)
    }
}
