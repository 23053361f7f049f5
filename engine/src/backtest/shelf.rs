//! A map that puts what has not been used lately into a temporary file.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};
use scoregate_ledger::LedgerError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::Result;

const TABLE: TableDefinition<&[u8], &[u8]> = TableDefinition::new("shelf");
const CACHE_BYTES: usize = 8 << 20;
/// Estimates of what a value takes when it is new, and gains each time that it is used.
const BYTES_A_VALUE: usize = 400;
const BYTES_A_USE: usize = 64;

type Failure = Box<dyn std::error::Error>;
type Shelved = ReadOnlyTable<&'static [u8], &'static [u8]>;

pub(super) struct Shelf<K, V> {
    /// A key must be fetched before it is looked for here.
    pub(super) at_hand: HashMap<K, V>,
    /// About how much has come to hand since things were last put away.
    pub(super) bytes: usize,
    in_use: HashSet<K>,
    file: Option<(Shelved, Database)>,
}

impl<K, V> Default for Shelf<K, V> {
    fn default() -> Self {
        Self { at_hand: HashMap::default(), bytes: 0, in_use: HashSet::default(), file: None }
    }
}

impl<K: Hash + Eq + Clone + Serialize, V: Serialize + DeserializeOwned> Shelf<K, V> {
    pub(super) fn fetch(&mut self, key: &K) -> Result<()> {
        self.in_use.insert(key.clone());
        self.bytes += BYTES_A_USE;
        if !self.at_hand.contains_key(key) {
            let found = self.shelved(key).map_err(LedgerError::temporary_file)?;
            self.bytes += size_of::<V>() + BYTES_A_VALUE + found.as_ref().map_or(0, |own| 3 * own.1);
            self.at_hand.extend(found.map(|own| (key.clone(), own.0)));
        }
        Ok(())
    }

    pub(super) fn peek<T>(&self, key: &K, read: impl Fn(&V) -> T) -> Result<Option<T>> {
        match self.at_hand.get(key) {
            Some(value) => Ok(Some(read(value))),
            None => Ok(self.shelved(key).map_err(LedgerError::temporary_file)?.map(|own| read(&own.0))),
        }
    }

    /// With its length in the file.
    fn shelved(&self, key: &K) -> Result<Option<(V, usize)>, Failure> {
        let Some((table, _)) = &self.file else { return Ok(None) };
        let Some(found) = ReadableTable::get(table, &rmp_serde::to_vec(key)?[..])? else { return Ok(None) };
        Ok(Some((rmp_serde::from_slice(found.value())?, found.value().len())))
    }

    /// If it `is_full`, puts away all that has not been fetched since the last call.
    pub(super) fn tidy(&mut self, is_full: bool) -> Result<()> {
        if is_full {
            self.put_away().map_err(LedgerError::temporary_file)?;
        }
        self.in_use.clear();
        Ok(())
    }

    fn put_away(&mut self) -> Result<(), Failure> {
        let mut rows = Vec::new();
        for (key, value) in self.at_hand.extract_if(|key, _| !self.in_use.contains(key)) {
            rows.push((rmp_serde::to_vec(&key)?, rmp_serde::to_vec(&value)?));
        }
        self.bytes = 0;
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort_unstable();
        let database = match self.file.take() {
            Some((_, database)) => database,
            None => {
                let file = redb::backends::FileBackend::new(tempfile::tempfile()?);
                Database::builder().set_cache_size(CACHE_BYTES).create_with_backend(file)?
            }
        };
        let writing = database.begin_write()?;
        let mut table = writing.open_table(TABLE)?;
        rows.iter().try_for_each(|(key, value)| table.insert(&key[..], &value[..]).map(drop))?;
        drop(table);
        writing.commit()?;
        self.file = Some((database.begin_read()?.open_table(TABLE)?, database));
        Ok(())
    }
}
