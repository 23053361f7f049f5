//! Keys, their roles, and how fast each may call.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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

impl KeySettings {
    pub(super) fn hash(&self) -> Option<[u8; 32]> {
        let mut hash = [0; 32];
        hex::decode_to_slice(&self.sha256, &mut hash).ok().map(|()| hash)
    }

    pub(super) fn check(&self) -> Result<(), DefinitionError> {
        let (key, message) = match self.hash() {
            None => {
                ("sha256", "must be the secret's SHA-256 in 64 hex digits; `scoregate key new` makes both")
            }
            _ if self.roles.is_empty() => {
                ("roles", "must name at least one of submit, read, review, metrics and admin")
            }
            _ => return Ok(()),
        };
        Err(DefinitionError::new(message).at(key))
    }
}

/// A secret, and the hash of it that is kept.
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

/// The limiter counts in nanoseconds.
pub(super) const RATE_MAX: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

impl Key {
    pub(super) fn new(name: String, settings: KeySettings) -> Self {
        let limiter = settings
            .requests_per_second
            .map(|rate| RateLimiter::direct(Quota::per_second(rate.min(RATE_MAX))));
        Self { name, settings, limiter }
    }

    pub fn has(&self, role: Role) -> bool {
        self.settings
            .roles
            .iter()
            .any(|&held| held == role || held == Role::Admin || (held, role) == (Role::Review, Role::Read))
    }

    pub(crate) fn reaches(&self, game: &str) -> bool {
        self.settings.games.as_ref().is_none_or(|games| games.contains(game))
    }

    /// Whether a key for these games, or with None for all, reaches none that this does not.
    pub(crate) fn covers(&self, games: Option<&BTreeSet<String>>) -> bool {
        self.settings.games.as_ref().is_none_or(|own| games.is_some_and(|games| games.is_subset(own)))
    }
}

/// Those of a configuration, checked.
#[derive(Clone, Default)]
pub struct FileKeys(pub(super) BTreeMap<String, KeySettings>);

impl FileKeys {
    pub fn new(keys: &BTreeMap<String, KeySettings>) -> Result<Self, DefinitionError> {
        let mut names = BTreeMap::new();
        for (name, settings) in keys {
            let checked = GameDefinition::check_name(name).and_then(|()| settings.check()).and_then(|()| {
                match names.insert(settings.hash(), name) {
                    Some(other) => {
                        Err(DefinitionError::new(format!("is also that of the key {other}")).at("sha256"))
                    }
                    None => Ok(()),
                }
            });
            checked.map_err(|error| error.at(name).at("keys"))?;
        }
        Ok(Self(keys.clone()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[test]
fn admin_holds_every_role_and_review_also_reads() {
    use Role::*;
    let all = [Submit, Read, Review, Metrics, Admin];
    let expected: [&[Role]; 5] = [&[Submit], &[Read], &[Read, Review], &[Metrics], &all];
    for (held, expected) in all.into_iter().zip(expected) {
        let settings = KeySettings {
            sha256: new_secret().1,
            roles: [held].into(),
            games: None,
            requests_per_second: None,
        };
        let key = Key::new("key".into(), settings);
        assert_eq!(Vec::from_iter(all.into_iter().filter(|&role| key.has(role))), expected);
    }
}
