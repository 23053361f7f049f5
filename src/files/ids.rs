//! Ids for rows that have none. Ids are stored, so this derivation must never change.

use foldhash::HashMap;
use scoregate_model::{ResultId, Submission};

use super::columns::{Columns, Target};
use super::record::Record;

pub(super) struct ContentIds {
    /// By place, the names of the columns that no field reads.
    ignored: Vec<Option<String>>,
    source: Option<String>,
    /// How often each row has been seen.
    seen: HashMap<[u8; 16], u32>,
}

impl ContentIds {
    pub(super) fn new(columns: &Columns, source: Option<String>) -> Self {
        let ignored = columns.all.iter().map(|column| {
            // A link's column counts as unread, since stored ids depend on that.
            let is_unread = !column.name.is_empty()
                && column.targets.iter().all(|target| matches!(target, Target::Link(_)));
            is_unread.then(|| column.name.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_"))
        });
        Self { ignored: ignored.collect(), source, seen: HashMap::default() }
    }

    /// Taken from the parsed values, so that saving the file another way changes no id.
    pub(super) fn next(&mut self, result: &Submission, record: &Record) -> ResultId {
        let ignored = record.cells().filter(|cell| !cell.is_blank()).filter_map(|cell| {
            Some((self.ignored.get(cell.place)?.as_ref()?, String::from_utf8_lossy(cell.bytes.trim_ascii())))
        });
        let mut ignored: Vec<_> = ignored.collect();
        ignored.sort_by_key(|(name, _)| *name);
        let fields = (
            &result.player,
            &result.at,
            &result.stats,
            &result.game_match,
            &result.duration_ms,
            &result.device,
            &result.account_created_at,
            &result.team,
            &result.outcome,
            &result.tags,
            &result.version,
        );
        let mut content =
            rmp_serde::to_vec(&((fields, ignored), &result.replaces)).expect("a result always serializes");
        content.extend(self.source.iter().flat_map(|source| source.bytes()));
        let hash = blake3::hash(&content);
        let before = self.seen.entry(std::array::from_fn(|index| hash.as_bytes()[index])).or_default();
        *before += 1;
        format!("row:{}:{}", &hash.to_hex()[..32], *before - 1).as_str().into()
    }
}

pub(super) fn is_first_of_its_kind(id: &ResultId) -> bool {
    id.as_str().ends_with(":0")
}
