//! Keys, their roles, and how fast each may call.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use foldhash::HashMap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use schemars::JsonSchema;
use scoregate_model::{DefinitionError, GameDefinition};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Submit,
    Read,
    Review,
    Metrics,
    Admin,
}

serde_plain::derive_display_from_serialize!(Role);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeySettings {
    /// The secret's hash in hex, as `scoregate key new` prints it.
    pub sha256: String,
    pub roles: BTreeSet<Role>,
    /// None for every game.
    pub games: Option<BTreeSet<String>>,
    /// On each gateway. Default: no limit.
    pub requests_per_second: Option<NonZeroU32>,
}

/// A secret, and the hash of it that the configuration holds.
pub fn new_secret() -> (String, String) {
    let secret = format!("sg_{}", hex::encode(rand::random::<[u8; 24]>()));
    let hash = hex::encode(Sha256::digest(&secret));
    (secret, hash)
}

pub struct Key {
    pub(crate) name: String,
    pub(crate) settings: KeySettings,
    pub(crate) limiter: Option<DefaultDirectRateLimiter>,
}

impl Key {
    pub fn has(&self, role: Role) -> bool {
        self.settings
            .roles
            .iter()
            .any(|&held| held == role || held == Role::Admin || (held, role) == (Role::Review, Role::Read))
    }

    pub(crate) fn reaches(&self, game: &str) -> bool {
        self.settings.games.as_ref().is_none_or(|games| games.contains(game))
    }
}

/// Found by their hashes, so how long a look-up takes says nothing about a secret.
#[derive(Clone, Default)]
pub struct Keys(HashMap<[u8; 32], Arc<Key>>);

impl Keys {
    pub fn new(keys: &BTreeMap<String, KeySettings>) -> Result<Self, DefinitionError> {
        let mut all = Self::default();
        for (name, settings) in keys {
            all.add(name, settings).map_err(|error| error.at(name).at("keys"))?;
        }
        Ok(all)
    }

    fn add(&mut self, name: &str, settings: &KeySettings) -> Result<(), DefinitionError> {
        GameDefinition::check_name(name)?;
        let mut hash = [0; 32];
        hex::decode_to_slice(&settings.sha256, &mut hash).map_err(|_| {
            DefinitionError::new(
                "must be the secret's SHA-256 in 64 hex digits; `scoregate key new` makes both",
            )
            .at("sha256")
        })?;
        if settings.roles.is_empty() {
            return Err(DefinitionError::new(
                "must name at least one of submit, read, review, metrics and admin",
            )
            .at("roles"));
        }
        let limiter = settings
            .requests_per_second
            .map(|rate| RateLimiter::direct(Quota::per_second(rate.min(RATE_MAX))));
        match self.0.insert(hash, Arc::new(Key { name: name.into(), settings: settings.clone(), limiter })) {
            Some(other) => {
                Err(DefinitionError::new(format!("is also that of the key {}", other.name)).at("sha256"))
            }
            None => Ok(()),
        }
    }

    /// With no keys, whoever can connect may do anything.
    pub fn is_open(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, secret: &str) -> Option<&Arc<Key>> {
        self.by_hash(&Sha256::digest(secret))
    }

    pub(crate) fn by_hash(&self, hash: &[u8]) -> Option<&Arc<Key>> {
        self.0.get(hash)
    }
}

/// The limiter counts in nanoseconds.
const RATE_MAX: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

#[test]
fn admin_holds_every_role_and_review_also_reads() {
    use Role::*;
    let all = [Submit, Read, Review, Metrics, Admin];
    let expected: [&[Role]; 5] = [&[Submit], &[Read], &[Read, Review], &[Metrics], &all];
    for (held, expected) in all.into_iter().zip(expected) {
        let (secret, sha256) = new_secret();
        let settings = KeySettings { sha256, roles: [held].into(), games: None, requests_per_second: None };
        let keys = Keys::new(&[("key".into(), settings)].into()).unwrap();
        let key = keys.find(&secret).unwrap();
        assert_eq!(Vec::from_iter(all.into_iter().filter(|&role| key.has(role))), expected);
        assert!(keys.find(&secret[1..]).is_none());
    }
}
