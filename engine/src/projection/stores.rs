//! The places where sorted sets are kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use scoregate_ledger::GameLog;
use scoregate_model::{Catalog, DefinitionError, Layout, did_you_mean, quoted};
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

    /// None if this gateway has no store that fits the layout.
    pub(crate) fn lend(&self, layout: &Layout, log: &GameLog) -> Option<Store> {
        self.check_layout(layout).ok()?;
        let name = layout.ranker.as_deref();
        let Some(shared) = name.map_or(Some(&self.main), |name| self.named.get(name)) else {
            return Some(Store::in_ledger(log));
        };
        let store = &shared.forks[shared.lent.fetch_add(1, Ordering::Relaxed) % CONNECTIONS_A_STORE];
        Some(
            layout
                .hot
                .map_or_else(|| store.clone(), |top| store.over_ledger(name.unwrap_or_default(), log, top)),
        )
    }

    /// By name. The main one's is empty.
    fn each(&self) -> impl Iterator<Item = (&str, &Store)> {
        let named = self.named.iter().map(|(name, shared)| (name.as_str(), &shared.store));
        [("", &self.main.store)].into_iter().chain(named)
    }

    /// Every store that has a registry of its own. Those in SQL are left out unless a ledger is given.
    pub(crate) fn all(&self, log: Option<&GameLog>) -> Vec<Store> {
        let mut all: Vec<_> = self.each().map(|(_, store)| store.clone()).collect();
        if let Some(log) = log {
            all.push(Store::in_ledger(log));
            all.extend(self.each().map(|(name, store)| store.over_ledger(name, log, 0)));
        }
        all
    }

    /// What each store says of itself, by its name. The main one's is empty.
    pub async fn health(&self) -> Vec<(&str, Result<Health, RankerError>)> {
        join_all(self.each().map(|(name, store)| async move { (name, store.health().await) })).await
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
        catalog.layouts().try_for_each(|(board, layout)| {
            self.check_layout(layout)
                .map_err(|error| error.at(&layout.name).at("layouts").at(&board.name).at("boards"))
        })
    }

    fn check_layout(&self, layout: &Layout) -> Result<(), DefinitionError> {
        let Some(name) = layout.ranker.as_ref().filter(|name| !self.named.contains_key(*name)) else {
            return Ok(());
        };
        let (key, message) = if !layout.names_the_ledger() {
            let hint = did_you_mean(name, self.named.keys().map(String::as_str).chain([Layout::LEDGER]));
            ("ranker", format!("{} is not under [rankers]{hint}", quoted(name)))
        } else if layout.hot.is_some() {
            ("hot", "needs another ranker than the ledger, to hold the top".into())
        } else if !layout.is_one_exact_set() {
            ("ranker", format!("the ledger {}", Layout::NOT_ONE_EXACT_SET))
        } else {
            return Ok(());
        };
        Err(DefinitionError::new(message).at(key))
    }
}
