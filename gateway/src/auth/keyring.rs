//! The keys that are in force: those of the file and of the ledger, less what the ledger says has ended.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use foldhash::HashMap;
use schemars::JsonSchema;
use scoregate_engine::{EngineError, KeyRow, Kind, StoredKeys, wall_time};
use scoregate_model::{DefinitionError, GameDefinition, InvalidField, Millis, quoted};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::keys::{FileKeys, Key, KeySettings, Role, new_secret};

const READ_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    Active,
    Expired,
    Revoked,
    /// It was in a configuration, and is not in this gateway's.
    Absent,
}

serde_plain::derive_display_from_serialize!(KeyState);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyView {
    pub name: String,
    pub roles: BTreeSet<Role>,
    /// Null for every game.
    pub games: Option<BTreeSet<String>>,
    pub requests_per_second: Option<NonZeroU32>,
    pub state: KeyState,
    pub in_file: bool,
    pub created_at: Millis,
    pub expires_at: Option<Millis>,
    pub revoked_at: Option<Millis>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `roles`")]
pub(crate) struct NewKey {
    name: String,
    roles: BTreeSet<Role>,
    /// Default: those of the key that asks.
    pub(crate) games: Option<BTreeSet<String>>,
    requests_per_second: Option<NonZeroU32>,
    expires_at: Option<Millis>,
}

#[derive(Default)]
struct Known {
    has_had_any: bool,
    /// Found by their hashes, so how long a look-up takes says nothing about a secret. Each has when it expires.
    by_hash: HashMap<[u8; 32], (Arc<Key>, Option<Millis>)>,
    hashes: HashMap<String, [u8; 32]>,
}

pub struct Keys {
    file: FileKeys,
    stored: StoredKeys,
    known: RwLock<Known>,
    /// Or a slow reading could put back a key that a later one found revoked.
    reading: tokio::sync::Mutex<()>,
}

fn json(settings: &KeySettings) -> String {
    serde_json::to_string(settings).expect("settings always serialize")
}

fn ever_after(at: Option<Millis>) -> bool {
    at.is_none_or(|at| at > wall_time())
}

impl Keys {
    pub async fn load(file: FileKeys, stored: StoredKeys) -> Result<Self, EngineError> {
        let known = stored.all().await?;
        let keys = Self { file, stored, known: RwLock::default(), reading: Default::default() };
        for (name, settings) in &keys.file.0 {
            match known.iter().find(|row| row.name == *name) {
                Some(row) if !row.in_file => {
                    return Err(DefinitionError::new(
                        "is the name of a key that was made by `key create`; choose another",
                    )
                    .at(name)
                    .at("keys")
                    .into());
                }
                Some(row) if row.revoked_at.is_some() => tracing::warn!(
                    key = name,
                    "this key of the configuration is revoked, and its name cannot be used again"
                ),
                Some(row) if row.settings == json(settings) => {}
                _ => drop(keys.stored.add(name, (&json(settings), None), true).await?),
            }
        }
        keys.read().await.map(|_| keys)
    }

    /// While the ledger cannot be read, the keys stay as they were.
    pub(crate) async fn keep_up(&self) {
        loop {
            tokio::time::sleep(READ_EVERY).await;
            if let Err(error) = self.read().await {
                tracing::debug!(%error, "could not read the keys");
            }
        }
    }

    /// Puts in force what the ledger has, and gives every key that there has been.
    pub(crate) async fn read(&self) -> Result<Vec<KeyView>, EngineError> {
        let _turn = self.reading.lock().await;
        let rows = self.stored.all().await?;
        let stored = |row: &KeyRow| serde_json::from_str::<KeySettings>(&row.settings).ok();
        // A revoked secret stays so under any name.
        let revoked: BTreeSet<_> = rows
            .iter()
            .filter(|row| row.revoked_at.is_some())
            .filter_map(|row| stored(row)?.hash())
            .collect();
        let mut known = self.known.write().expect("nothing panics under this lock");
        let (mut before, mut views) = (std::mem::take(&mut known.by_hash), Vec::new());
        known.has_had_any |= !rows.is_empty() || !self.file.is_empty();
        // A ledger that has gone back can lack a key of the file.
        let unlisted = self.file.0.iter().filter(|(name, _)| rows.iter().all(|row| row.name != **name));
        let unlisted: Vec<_> = unlisted
            .map(|(name, settings)| KeyRow {
                name: name.clone(),
                settings: json(settings),
                in_file: true,
                created_at: wall_time(),
                expires_at: None,
                revoked_at: None,
            })
            .collect();
        for row in rows.into_iter().chain(unlisted) {
            let own = self.file.0.get(&row.name).filter(|_| row.in_file).cloned();
            let is_absent = row.in_file && own.is_none();
            let Some((hash, settings)) =
                own.or_else(|| stored(&row)).and_then(|settings| Some((settings.hash()?, settings)))
            else {
                continue;
            };
            let KeyRow { name, in_file, created_at, expires_at, revoked_at, .. } = row;
            let state = match () {
                () if revoked_at.is_some() || revoked.contains(&hash) => KeyState::Revoked,
                () if !ever_after(expires_at) => KeyState::Expired,
                () if is_absent => KeyState::Absent,
                () => KeyState::Active,
            };
            if state == KeyState::Active {
                known.hashes.insert(name.clone(), hash);
                // Its limiter goes on counting.
                let same = before
                    .remove(&hash)
                    .map(|(key, _)| key)
                    .filter(|key| key.name == name && key.settings == settings);
                known.by_hash.insert(
                    hash,
                    (same.unwrap_or_else(|| Arc::new(Key::new(name.clone(), settings.clone()))), expires_at),
                );
            }
            let KeySettings { roles, games, requests_per_second, .. } = settings;
            views.push(KeyView {
                name,
                roles,
                games,
                requests_per_second,
                state,
                in_file,
                created_at,
                expires_at,
                revoked_at,
            });
        }
        Ok(views)
    }

    /// Until the ledger has had a key, whoever can connect may do anything.
    pub fn is_open(&self) -> bool {
        !self.known.read().expect("nothing panics under this lock").has_had_any
    }

    /// For a gateway that has another way in.
    pub(crate) fn never_open(&self) {
        self.known.write().expect("nothing panics under this lock").has_had_any = true;
    }

    pub(crate) fn is_active(&self, name: &str) -> bool {
        let hash = self.known.read().expect("nothing panics under this lock").hashes.get(name).copied();
        hash.and_then(|hash| self.by_hash(&hash)).is_some_and(|key| key.name == name)
    }

    pub fn find(&self, secret: &str) -> Option<Arc<Key>> {
        self.by_hash(&Sha256::digest(secret))
    }

    pub(crate) fn by_hash(&self, hash: &[u8]) -> Option<Arc<Key>> {
        let known = self.known.read().expect("nothing panics under this lock");
        known.by_hash.get(hash).filter(|(_, expires_at)| ever_after(*expires_at)).map(|(key, _)| key.clone())
    }

    pub(crate) async fn named(&self, name: &str) -> Result<KeyView, EngineError> {
        self.read()
            .await?
            .into_iter()
            .find(|key| key.name == name)
            .ok_or_else(|| EngineError::unknown(Kind::Key, name))
    }

    /// Returns it, and its secret.
    pub(crate) async fn create(
        &self,
        NewKey { name, roles, games, requests_per_second, expires_at }: NewKey,
    ) -> Result<(KeyView, String), EngineError> {
        let (secret, sha256) = new_secret();
        let settings = KeySettings { sha256, roles, games, requests_per_second };
        GameDefinition::check_name(&name).map_err(|error| InvalidField::new("name", error.message))?;
        settings.check().map_err(|error| InvalidField::new("roles", error.message))?;
        settings
            .games
            .iter()
            .flatten()
            .try_for_each(|game| GameDefinition::check_name(game))
            .map_err(|error| InvalidField::new("games", error.message))?;
        if !ever_after(expires_at) {
            return Err(InvalidField::new("expires_at", "is not in the future").into());
        } else if self.file.0.contains_key(&name)
            || !self.stored.add(&name, (&json(&settings), expires_at), false).await?
        {
            return Err(EngineError::Refused(format!(
                "there has been a key named {}, and a name is never used again",
                quoted(&name)
            )));
        }
        Ok((self.named(&name).await?, secret))
    }

    pub(crate) async fn expire(&self, key: &KeyView, at: Millis) -> Result<KeyView, EngineError> {
        self.record(key).await?;
        if key.state == KeyState::Revoked || !self.stored.expire(&key.name, at).await? {
            return Err(EngineError::Refused(format!(
                "the key {} has ended, and cannot be brought back",
                key.name
            )));
        }
        self.named(&key.name).await
    }

    pub(crate) async fn revoke(&self, key: &KeyView) -> Result<KeyView, EngineError> {
        self.record(key).await?;
        self.stored.revoke(&key.name).await?;
        self.named(&key.name).await
    }

    /// Makes sure that the ledger has a key of the file as this gateway does.
    async fn record(&self, key: &KeyView) -> Result<(), EngineError> {
        if let Some(settings) = self.file.0.get(&key.name) {
            self.stored.add(&key.name, (&json(settings), None), true).await?;
        }
        Ok(())
    }
}
