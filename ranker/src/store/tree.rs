//! A B-tree in which each branch knows how many members are under it, so a rank takes one node of each level. It
//! does no I/O: whatever reaches a node that is not at hand notes that as wanted, and is to be tried again.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

use crate::member::Bytes;
use crate::{Item, Member};

/// A node of so many fits a database page several times. None is merged with another: it goes when it is empty.
const ENTRIES_MAX: usize = 64;
const ROOT: u64 = 0;

/// A member, and its index value or None to take it out.
pub(super) type Edit = (Bytes, Option<Bytes>);
pub(super) type Wanted = BTreeSet<u64>;

/// In a leaf, a member and its index value. Above, a child's first member, and its count and id.
type Entry = (Bytes, Bytes);

fn child((_, value): &Entry) -> (u64, u64) {
    let number = |bytes: &[u8]| u64::from_be_bytes(bytes.try_into().unwrap_or_default());
    let (count, id) = value.split_at(value.len() / 2);
    (number(count), number(id))
}

#[derive(Default)]
struct Node {
    /// 0 for a leaf.
    level: u8,
    entries: Vec<Entry>,
}

impl Node {
    fn count(&self, entries: Range<usize>) -> u64 {
        if self.level == 0 {
            entries.len() as u64
        } else {
            self.entries[entries].iter().map(|own| child(own).0).sum()
        }
    }

    fn total(&self) -> u64 {
        self.count(0..self.entries.len())
    }

    fn encode(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        bytes.push(self.level);
        for part in self.entries.iter().flat_map(|(key, value)| [key, value]) {
            bytes.extend((part.len() as u16).to_be_bytes());
            bytes.extend_from_slice(part);
        }
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let ((&level, mut rest), mut entries) = (bytes.split_first()?, Vec::with_capacity(ENTRIES_MAX));
        let part = |rest: &mut &[u8]| {
            let length = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
            rest.split_off(..usize::from(length)).map(Bytes::from_slice)
        };
        while !rest.is_empty() {
            entries.push((part(&mut rest)?, part(&mut rest)?));
        }
        (!entries.is_empty()).then_some(Self { level, entries })
    }
}

pub(super) struct Tree {
    nodes: HashMap<u64, Node>,
    last_id: u64,
    changed: BTreeSet<u64>,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            nodes: [(ROOT, Node::default())].into_iter().collect(),
            last_id: ROOT,
            changed: BTreeSet::new(),
        }
    }
}

impl Tree {
    pub(super) fn from_root(bytes: &[u8]) -> Option<Self> {
        let (last_id, root) = bytes.split_first_chunk()?;
        let mut tree = Self { last_id: u64::from_be_bytes(*last_id), ..Self::default() };
        tree.learn(ROOT, root).map(|()| tree)
    }

    pub(super) fn root(&self) -> Vec<u8> {
        self.nodes[&ROOT].encode(self.last_id.to_be_bytes().into())
    }

    pub(super) fn learn(&mut self, id: u64, bytes: &[u8]) -> Option<()> {
        Node::decode(bytes).map(|node| drop(self.nodes.insert(id, node)))
    }

    /// The nodes below the root that have been changed, with None for those that are gone.
    pub(super) fn changes(&self) -> impl Iterator<Item = (u64, Option<Vec<u8>>)> {
        self.changed.iter().map(|&id| (id, self.nodes.get(&id).map(|node| node.encode(Vec::new()))))
    }

    pub(super) fn total(&self) -> u64 {
        self.nodes[&ROOT].total()
    }

    fn node(&self, id: u64, wanted: &mut Wanted) -> Option<&Node> {
        let node = self.nodes.get(&id);
        wanted.extend(node.is_none().then_some(id));
        node
    }

    /// How many members are less than this one, and whether it is there itself.
    pub(super) fn rank(&self, member: &[u8], wanted: &mut Wanted) -> Option<(u64, bool)> {
        let (mut node, mut ahead) = (&self.nodes[&ROOT], 0);
        loop {
            let found = node.entries.binary_search_by(|(key, _)| key[..].cmp(member));
            if node.level == 0 {
                return Some((ahead + found.unwrap_or_else(|place| place) as u64, found.is_ok()));
            }
            let place = found.unwrap_or_else(|place| place.saturating_sub(1));
            ahead += node.count(0..place);
            node = self.node(child(&node.entries[place]).1, wanted)?;
        }
    }

    /// The members at these places, counted from 0.
    pub(super) fn items(&self, places: Range<u64>, wanted: &mut Wanted) -> Vec<Item> {
        let mut items = Vec::new();
        self.collect((ROOT, 0), &places, wanted, &mut items);
        items
    }

    fn collect(
        &self,
        (id, mut first): (u64, u64),
        places: &Range<u64>,
        wanted: &mut Wanted,
        items: &mut Vec<Item>,
    ) {
        let Some(node) = self.node(id, wanted) else { return };
        for entry in &node.entries {
            let (count, id) = if node.level == 0 { (1, ROOT) } else { child(entry) };
            match (places.start.max(first) < places.end.min(first + count), node.level) {
                (false, _) => {}
                (true, 0) => items.push(Item {
                    member: Member { score: 0.0, bytes: entry.0.clone() },
                    index: entry.1[..].into(),
                }),
                (true, _) => self.collect((id, first), places, wanted, items),
            }
            first += count;
        }
    }

    /// The edits are in order, and each has had its [`Self::rank`] answered.
    pub(super) fn edit(&mut self, edits: &[Edit]) {
        let mut root = self.edited(ROOT, edits);
        while root.entries.len() > ENTRIES_MAX {
            root = Node { level: root.level + 1, entries: self.keep(root, None) };
        }
        self.nodes.insert(ROOT, if root.entries.is_empty() { Node::default() } else { root });
    }

    /// Takes a node out, and returns it with any number of entries.
    fn edited(&mut self, id: u64, mut edits: &[Edit]) -> Node {
        let Node { level, entries: old } = self.nodes.remove(&id).unwrap_or_default();
        let (mut old, mut entries) = (old.into_iter().peekable(), Vec::new());
        if level == 0 {
            for (member, index) in edits {
                entries.extend(std::iter::from_fn(|| old.next_if(|(key, _)| key < member)));
                old.next_if(|(key, _)| key == member);
                entries.extend(index.clone().map(|index| (member.clone(), index)));
            }
            entries.extend(old);
            return Node { level, entries };
        }
        while let Some(entry) = old.next() {
            let end = old
                .peek()
                .map_or(edits.len(), |(next, _)| edits.partition_point(|(member, _)| member < next));
            let (own, id) = (edits.split_off(..end).unwrap_or_default(), child(&entry).1);
            if own.is_empty() {
                entries.push(entry);
            } else {
                self.changed.insert(id);
                let node = self.edited(id, own);
                entries.extend(self.keep(node, Some(id)));
            }
        }
        Node { level, entries }
    }

    /// Stores a node as even pieces that are not too large, and returns their parent's entries for them.
    fn keep(&mut self, Node { level, entries }: Node, mut free_id: Option<u64>) -> Vec<Entry> {
        let size = entries.len().div_ceil(entries.len().div_ceil(ENTRIES_MAX).max(1));
        let pieces = entries.chunks(size.max(1)).map(|entries| {
            self.last_id += u64::from(free_id.is_none());
            let (id, node) =
                (free_id.take().unwrap_or(self.last_id), Node { level, entries: entries.into() });
            let value = [node.total(), id].map(u64::to_be_bytes).as_flattened().into();
            self.changed.insert(id);
            self.nodes.insert(id, node);
            (entries[0].0.clone(), value)
        });
        pieces.collect()
    }
}
