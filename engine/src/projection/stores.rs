//! The places where sorted sets are kept.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use scoregate_model::{Catalog, DefinitionError, did_you_mean, quoted};
use scoregate_ranker::RankerError;
use scoregate_ranker::store::{Health, Store};

use crate::base::Result;

/// The main ranker, and those that layouts name.
#[derive(Clone)]
pub struct Stores {
    main: Store,
    named: BTreeMap<String, Store>,
}

impl Stores {
    pub fn open(main: &str, named: &BTreeMap<String, String>) -> Result<Self, DefinitionError> {
        let open = |url| Store::open(url).map_err(|error| DefinitionError::new(error.to_string()));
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
        Self { main, named: BTreeMap::new() }
    }

    pub(crate) fn get(&self, name: Option<&String>) -> Option<&Store> {
        name.map_or(Some(&self.main), |name| self.named.get(name))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Store> {
        [&self.main].into_iter().chain(self.named.values())
    }

    /// What each store says of itself, by its name. The main one's is empty.
    pub async fn health(&self) -> Vec<(&str, Result<Health, RankerError>)> {
        let named = self.named.iter().map(|(name, store)| (name.as_str(), store));
        let stores = [("", &self.main)].into_iter().chain(named);
        join_all(stores.map(|(name, store)| async move { (name, store.health().await) })).await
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
