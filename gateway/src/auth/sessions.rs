//! The console's sign-ins. Each is a token that stands for a key or a person. The ledger holds only hashes of the secrets.

use std::sync::Arc;

use scoregate_engine::{EngineError, SignIns};
use scoregate_model::Span;
use sha2::{Digest, Sha256};

use super::keyring::Keys;
use super::keys::{Key, new_secret};
use super::people::{Person, SsoSettings};

const SIGN_IN_LASTS: Span = Span(12 * 3_600_000);

pub struct Sessions {
    stored: SignIns,
    /// Stands in for a token on a gateway without keys.
    pub open_token: String,
    pub sso: Option<SsoSettings>,
}

impl Sessions {
    pub(crate) fn new(stored: SignIns, sso: Option<SsoSettings>) -> Self {
        Self { stored, open_token: new_secret().0, sso }
    }

    /// Returns the token for a key's secret.
    pub async fn begin(&self, secret: &str) -> Result<String, EngineError> {
        self.store((&Sha256::digest(secret), "")).await
    }

    pub async fn begin_as(&self, person: &Person) -> Result<String, EngineError> {
        self.store((&[], &serde_json::to_string(person).expect("a person always serializes"))).await
    }

    async fn store(&self, who: (&[u8], &str)) -> Result<String, EngineError> {
        let (token, _) = new_secret();
        self.stored.begin(&Sha256::digest(&token), who, SIGN_IN_LASTS).await?;
        Ok(token)
    }

    /// What the token may do, on a page of this game.
    pub async fn key(
        &self,
        token: &str,
        keys: &Keys,
        game: Option<&str>,
    ) -> Result<Option<Arc<Key>>, EngineError> {
        Ok(self.stored.find(&Sha256::digest(token)).await?.and_then(|(hash, person)| {
            match serde_json::from_str(&person) {
                Ok(person) => self.sso.as_ref()?.key(person, game).map(Arc::new),
                Err(_) => keys.by_hash(&hash),
            }
        }))
    }

    pub async fn end(&self, token: &str) -> Result<(), EngineError> {
        Ok(self.stored.end(&Sha256::digest(token)).await?)
    }
}
