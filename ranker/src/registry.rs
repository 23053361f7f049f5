//! Which generation of each layout serves, and which is being built. It lives in the store beside
//! the data, so the two are lost together.
//!
//! Its fields: `generation:NAME` for each that may have keys, `serving:LAYOUT`, and `lease:LAYOUT`,
//! which keeps gateways from all building at once.

use std::collections::BTreeMap;
use std::time::Duration;

use scoregate_model::{Board, Layout, LayoutId};

use crate::store::{RegistryKey, Store, Swap};
use crate::{Generation, RankerError, Result};

const LEASE: Duration = Duration::from_secs(5);
pub(crate) const GENERATION: &str = "generation:";

#[derive(Clone)]
pub struct Registry {
    store: Store,
    key: RegistryKey,
}

struct Snapshot {
    fields: BTreeMap<String, String>,
    now: Duration,
}

impl Snapshot {
    fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }

    /// The generation that is being built, if its builder has been heard from lately.
    fn leased(&self, layout: LayoutId) -> Option<&str> {
        let (generation, until_ms) = self.get(&lease_field(layout))?.split_once(' ')?;
        (self.now.as_millis() < until_ms.parse().ok()?).then_some(generation)
    }

    fn lease_for(&self, generation: &str) -> String {
        format!("{generation} {}", (self.now + LEASE).as_millis())
    }
}

fn lease_field(layout: LayoutId) -> String {
    format!("lease:{layout}")
}

fn serving_field(layout: LayoutId) -> String {
    format!("serving:{layout}")
}

impl Registry {
    pub fn new(store: Store, game: &str, fingerprint: u32) -> Self {
        Self { store, key: RegistryKey::new(game, fingerprint) }
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        let (fields, now) = self.store.registry(&self.key).await?;
        Ok(Snapshot { fields: fields.into_iter().collect(), now })
    }

    fn generation(&self, name: &str, board: &Board, layout: &Layout) -> Generation {
        Generation::new(self.store.clone(), &self.key, name, &board.ranking, layout)
    }

    pub async fn serving(&self, board: &Board, layout: &Layout) -> Result<Option<Generation>> {
        Ok(self
            .snapshot()
            .await?
            .get(&serving_field(layout.id))
            .map(|name| self.generation(name, board, layout)))
    }

    /// Registers a generation to build, unless someone else is building one. `nonce` must be random.
    pub async fn begin_build(
        &self,
        board: &Board,
        layout: &Layout,
        nonce: u32,
    ) -> Result<Option<Generation>> {
        let snapshot = self.snapshot().await?;
        if snapshot.leased(layout.id).is_some() {
            return Ok(None);
        }
        let name = format!("{}:{}:{nonce:08x}", board.name, layout.name);
        let (lease, about) = (lease_field(layout.id), format!("{} {}", layout.id, layout.sharding.shards()));
        let fields =
            [(&*lease, Some(&*snapshot.lease_for(&name))), (&format!("{GENERATION}{name}"), Some(&about))];
        let begun = self
            .store
            .swap(&self.key, Swap { guard: &lease, expected: snapshot.get(&lease), fields: &fields })
            .await?;
        Ok(begun.then(|| self.generation(&name, board, layout)))
    }

    /// Keeps the sweeper and other builders away for a while longer.
    pub async fn renew(&self, generation: &Generation) -> Result<()> {
        self.as_builder(generation, true, None).await
    }

    /// Makes a finished generation the one that serves.
    pub async fn publish(&self, generation: &Generation) -> Result<()> {
        self.as_builder(generation, false, Some(generation.name())).await
    }

    /// Lets the next build start at once.
    pub async fn abandon(&self, generation: &Generation) -> Result<()> {
        self.as_builder(generation, false, None).await
    }

    async fn as_builder(&self, generation: &Generation, keep_lease: bool, serve: Option<&str>) -> Result<()> {
        let snapshot = self.snapshot().await?;
        if snapshot.leased(generation.layout()) != Some(generation.name()) {
            return Err(RankerError::Lost);
        }
        let (lease, serving) = (lease_field(generation.layout()), serving_field(generation.layout()));
        let renewed = keep_lease.then(|| snapshot.lease_for(generation.name()));
        let mut fields = vec![(lease.as_str(), renewed.as_deref())];
        fields.extend(serve.map(|name| (serving.as_str(), Some(name))));
        let swap = Swap { guard: &lease, expected: snapshot.get(&lease), fields: &fields };
        if self.store.swap(&self.key, swap).await? { Ok(()) } else { Err(RankerError::Lost) }
    }

    /// Unlinks the generations of dropped layouts, and those that neither serve nor are being built.
    pub async fn sweep(&self, is_dropped: impl Fn(LayoutId) -> bool) -> Result<()> {
        let snapshot = self.snapshot().await?;
        for (field, about) in &snapshot.fields {
            let parse = || {
                let (layout, shards) = about.split_once(' ')?;
                Some((field.strip_prefix(GENERATION)?, LayoutId(layout.parse().ok()?), shards.parse().ok()?))
            };
            let Some((name, layout, shards)) = parse() else { continue };
            let (serving, lease) = (serving_field(layout), lease_field(layout));
            let mut fields = vec![(field.as_str(), None)];
            if is_dropped(layout) {
                fields.extend([(serving.as_str(), None), (lease.as_str(), None)]);
            } else if [snapshot.get(&serving), snapshot.leased(layout)].contains(&Some(name)) {
                continue;
            }
            for shard in 0..shards {
                self.store.remove(&self.key.shard(name, shard)).await?;
            }
            self.store.swap(&self.key, Swap { guard: field, expected: Some(about), fields: &fields }).await?;
        }
        Ok(())
    }
}
