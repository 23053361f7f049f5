//! The places where sorted sets are kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use scoregate_model::{Catalog, DefinitionError, did_you_mean, quoted};
use scoregate_ranker::RankerError;
use scoregate_ranker::store::{Health, Store};

use crate::base::Result;

/// With so many, a large write to one layout seldom stands in front of a read of another.
const CONNECTIONS_A_STORE: usize = 8;

/// The main ranker, and those that layouts name.
#[derive(Clone)]
pub struct Stores {
    main: Arc<Shared>,
    named: BTreeMap<String, Arc<Shared>>,
}

/// A store, and the connections to it that layouts share.
struct Shared {
    store: Store,
    forks: [Store; CONNECTIONS_A_STORE],
    lent: AtomicUsize,
}

fn shared(store: Store) -> Arc<Shared> {
    Arc::new(Shared { forks: std::array::from_fn(|_| store.fork()), store, lent: AtomicUsize::new(0) })
}

impl Stores {
    pub fn open(main: &str, named: &BTreeMap<String, String>) -> Result<Self, DefinitionError> {
        let open =
            |url| Store::open(url).map(shared).map_err(|error| DefinitionError::new(error.to_string()));
        let named = named
            .iter()
            .map(|(name, url)| Ok((name.clone(), open(url).map_err(|error| error.at(name).at("rankers"))?)));
        Ok(Self {
            main: open(main).map_err(|error| error.at("ranker"))?,
            named: named.collect::<Result<_, _>>()?,
        })
    }

    /// With no other than the main one.
    pub fn of(main: Store) -> Self {
        Self { main: shared(main), named: BTreeMap::new() }
    }

    /// For a layout.
    pub(crate) fn lend(&self, name: Option<&String>) -> Option<Store> {
        let Shared { forks, lent, .. } = &**name.map_or(Some(&self.main), |name| self.named.get(name))?;
        Some(forks[lent.fetch_add(1, Ordering::Relaxed) % forks.len()].clone())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Store> {
        [&self.main].into_iter().chain(self.named.values()).map(|shared| &shared.store)
    }

    /// What each store says of itself, by its name. The main one's is empty.
    pub async fn health(&self) -> Vec<(&str, Result<Health, RankerError>)> {
        let named = self.named.iter().map(|(name, store)| (name.as_str(), store));
        let stores = [("", &self.main)].into_iter().chain(named);
        join_all(stores.map(|(name, shared)| async move { (name, shared.store.health().await) })).await
    }

    /// Refuses a Redis that cannot be right. One that is only down is waited for, since results commit without it.
    pub async fn vet(&self) -> Result<(), DefinitionError> {
        for (name, health) in self.health().await {
            let objection = match health.map(|health| health.nodes) {
                Ok(Some(nodes)) => nodes.into_iter().find_map(|node| node.objection),
                Ok(None) => {
                    tracing::warn!(
                        ranker = name,
                        "Redis does not allow INFO, so it could not be checked that it is 7.0 or later, \
                         and that its maxmemory-policy is noeviction"
                    );
                    None
                }
                Err(error) => (error == RankerError::Denied).then(|| error.to_string()),
            };
            if let Some(error) = objection.map(DefinitionError::new) {
                return Err(if name.is_empty() { error.at("ranker") } else { error.at(name).at("rankers") });
            }
        }
        Ok(())
    }

    /// Refuses a layout that names a ranker which is not among these.
    pub fn check(&self, catalog: &Catalog) -> Result<(), DefinitionError> {
        for (board, layout) in catalog.layouts() {
            if let Some(name) = layout.ranker.as_ref().filter(|name| !self.named.contains_key(*name)) {
                let hint = did_you_mean(name, self.named.keys());
                let error = DefinitionError::new(format!("{} is not under [rankers]{hint}", quoted(name)));
                return Err(error.at("ranker").at(&layout.name).at("layouts").at(&board.name).at("boards"));
            }
        }
        Ok(())
    }
}
