//! Players' tokens. Each says what it is for and is signed by its game, so none is stored.

use std::num::NonZeroU32;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use scoregate_engine::wall_time;
use scoregate_model::{HashKey, IdHash, Millis, Player};
use serde::{Deserialize, Serialize};

use super::keyring::Keys;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) player: Player,
    pub(crate) expires_at: Millis,
    /// The name of the one that asked for it, with which it ends. None on a gateway without keys.
    pub(crate) key: Option<String>,
}

impl Token {
    pub(crate) const PREFIX: &str = "sgt_";

    pub(crate) fn signed(&self, game: &HashKey) -> String {
        let text = URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("a token always serializes"));
        format!("{}{text}.{}", Self::PREFIX, URL_SAFE_NO_PAD.encode(game.signature(&text).as_bytes()))
    }

    /// None unless the game signed it.
    pub(crate) fn read(signed: &str, game: &HashKey) -> Option<Self> {
        let (text, signature) = signed.strip_prefix(Self::PREFIX)?.split_once('.')?;
        let is_signed = game.signature(text) == URL_SAFE_NO_PAD.decode(signature).ok()?[..];
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok().filter(|_| is_signed)?).ok()
    }

    pub(crate) fn is_in_force(&self, keys: &Keys) -> bool {
        self.expires_at > wall_time() && self.key.as_ref().map_or(keys.is_open(), |name| keys.is_active(name))
    }
}

/// One allowance for each player of each game, however many tokens they have.
pub(crate) struct TokenRates {
    pub(crate) each_second: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<IdHash>,
}

impl TokenRates {
    pub(crate) fn new(each_second: NonZeroU32) -> Self {
        Self {
            each_second,
            limiter: RateLimiter::keyed(Quota::per_second(each_second.min(super::keys::RATE_MAX))),
        }
    }

    pub(crate) fn allow(&self, player: IdHash) -> bool {
        self.limiter.check_key(&player).is_ok()
    }

    pub(crate) async fn forget_the_idle(&self) {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(10)).await;
            self.limiter.retain_recent();
        }
    }
}
