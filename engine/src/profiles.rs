//! What is shown of players beside their entries. Reads are served from a copy, which a game's numbered changes keep true.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use scoregate_ledger::{GameLog, ProfileClock};
use scoregate_model::{IdHash, InvalidField, Player, limits};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::time::Instant;

use crate::base::{Memory, Result};

/// How long another gateway's change can go unseen.
const FRESH_FOR: Duration = Duration::from_millis(200);
/// Boards are read without the ledger, so one that is slow or gone holds up few reads, and briefly.
const WAIT_MAX: Duration = Duration::from_millis(100);
/// Past this many, starting over is cheaper.
const CHANGES_READ_MAX: i64 = 10_000;

/// A JSON object.
pub type ShownProfile = Arc<RawValue>;

/// All games' copies, each under a number that it changes to start over.
#[derive(Clone)]
pub(crate) struct ProfileCache(
    moka::sync::Cache<(u64, IdHash), Option<ShownProfile>, foldhash::fast::RandomState>,
    Arc<AtomicU64>,
);

impl ProfileCache {
    pub(crate) fn new(memory: Memory) -> Self {
        const ENTRY_BYTES: u32 = 256;
        let weigh = |_: &_, profile: &Option<ShownProfile>| {
            ENTRY_BYTES + profile.as_ref().map_or(0, |json| json.get().len() as u32)
        };
        let cache = moka::sync::Cache::builder()
            .max_capacity(memory.profiles())
            .eviction_policy(moka::policy::EvictionPolicy::lru());
        Self(cache.weigher(weigh).build_with_hasher(Default::default()), Arc::default())
    }

    fn next_number(&self) -> u64 {
        self.1.fetch_add(1, Relaxed) + 1
    }
}

#[derive(Clone, Copy, Default)]
struct Known {
    clock: ProfileClock,
    owner: u64,
    /// 0 while the game has never had a profile.
    version: u64,
    checked: Option<Instant>,
}

pub struct Profiles {
    log: GameLog,
    cache: ProfileCache,
    known: Mutex<Known>,
    checking: Arc<tokio::sync::Mutex<()>>,
}

fn shown(json: String) -> Option<ShownProfile> {
    RawValue::from_string(json).ok().map(Arc::from)
}

fn checked(profile: &Map<String, Value>) -> Result<String, InvalidField> {
    let (name, json) = (
        profile.get("name").and_then(Value::as_str).unwrap_or_default(),
        Value::Object(profile.clone()).to_string(),
    );
    if name.trim().is_empty() || name.len() > limits::TEXT_BYTES || name.contains(char::is_control) {
        Err(InvalidField::new(
            "name",
            format!("must be text of 1 to {} bytes, with no control characters", limits::TEXT_BYTES),
        ))
    } else if json.len() > limits::PROFILE_BYTES {
        Err(InvalidField::new(
            "body",
            format!("is over the limit of {} bytes for a profile", limits::PROFILE_BYTES),
        ))
    } else {
        Ok(json)
    }
}

impl Profiles {
    pub(crate) fn new(log: &GameLog, cache: &ProfileCache) -> Arc<Self> {
        Arc::new(Self {
            log: log.clone(),
            cache: cache.clone(),
            known: Mutex::default(),
            checking: Arc::default(),
        })
    }

    /// The player need have no result yet.
    pub async fn set(&self, player: &Player, profile: &Map<String, Value>) -> Result<()> {
        let (name, json) = (self.log.key().player(player), checked(profile)?);
        if self.log.read().await?.profiles(&[name]).await?[0].as_ref() != Some(&json) {
            self.log.set_profile(name, &json).await?;
        }
        let _turn = self.checking.lock().await;
        self.catch_up().await
    }

    /// False if they had none.
    pub async fn wipe(&self, player: &Player) -> Result<bool> {
        let mut session = self.log.write_in_background().await?;
        let had_one = session.wipe_profile(self.log.key().player(player)).await?;
        session.commit().await?;
        let _turn = self.checking.lock().await;
        self.catch_up().await.map(|()| had_one)
    }

    /// It changes whenever a profile does.
    pub async fn version(self: &Arc<Self>) -> u64 {
        let known = *self.known.lock();
        if known.checked.is_some_and(|checked| checked.elapsed() < FRESH_FOR) {
            return known.version;
        }
        if let Ok(turn) = self.checking.clone().try_lock_owned() {
            let own = self.clone();
            tokio::spawn(async move {
                own.catch_up().await.ok();
                own.known.lock().checked = Some(Instant::now());
                drop(turn);
            });
        }
        if tokio::time::timeout(WAIT_MAX, self.checking.lock()).await.is_err() {
            self.known.lock().checked = Some(Instant::now() + 4 * FRESH_FOR);
        }
        self.known.lock().version
    }

    async fn catch_up(&self) -> Result<()> {
        let mut known = *self.known.lock();
        let mut session = self.log.read().await?;
        let (old, clock) = (known.clock, session.profile_clock().await?);
        if clock == old {
            return Ok(());
        }
        if known.version > 0
            && clock.wiped == old.wiped
            && (0..CHANGES_READ_MAX).contains(&(clock.changed - old.changed))
        {
            for (name, json) in session.profiles_changed_since(old.changed).await? {
                self.cache.0.insert((known.owner, name), shown(json));
            }
        } else {
            let forgotten = std::mem::replace(&mut known.owner, self.cache.next_number());
            self.cache
                .0
                .iter()
                .filter(|(key, _)| key.0 == forgotten)
                .for_each(|(key, _)| self.cache.0.invalidate(&*key));
        }
        *self.known.lock() = Known { clock, version: self.cache.next_number(), ..known };
        Ok(())
    }

    /// One for each player. None at all in a game without profiles.
    pub async fn of(
        self: &Arc<Self>,
        players: impl Iterator<Item = &Player>,
    ) -> Result<Vec<Option<ShownProfile>>> {
        self.version().await;
        let Known { owner, version: 1.., .. } = *self.known.lock() else { return Ok(Vec::new()) };
        let names = players.map(|player| self.log.key().player(player)).collect_vec();
        let mut found = names.iter().map(|name| self.cache.0.get(&(owner, *name))).collect_vec();
        let missing = found.iter().positions(Option::is_none).collect_vec();
        if !missing.is_empty() {
            let unread = missing.iter().map(|&place| names[place]).collect_vec();
            let read = Box::pin(async { self.log.read().await?.profiles(&unread).await }).await?;
            for (place, json) in missing.into_iter().zip(read) {
                // A change that came meanwhile has put a newer one there.
                found[place] = Some(self.cache.0.get_with((owner, names[place]), || json.and_then(shown)));
            }
        }
        Ok(found.into_iter().map(Option::flatten).collect())
    }
}
